#!/usr/bin/env bash
# Runs the tests at one end of the versions that pyproject.toml allows.
#
#   benchmarks/versions.sh lowest python3.11 [PYTEST ARGUMENT]...
#   benchmarks/versions.sh newest python3.15 [PYTEST ARGUMENT]...
#
# The virtual environment is temporary, unless VENV names a folder to keep it in. It sees the
# packages of the given Python, so a CPU build of torch there saves downloading the CUDA one.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $# -lt 2 || ! $1 =~ ^(lowest|newest)$ ]]; then
    echo "usage: $0 lowest|newest PYTHON [PYTEST ARGUMENT]..." >&2
    exit 2
fi
end=$1 python=$2
shift 2

if [[ -z ${VENV:-} ]]; then
    VENV=$(mktemp -d)
    trap 'rm -rf "$VENV"' EXIT
fi
"$python" -m venv --system-site-packages "$VENV"

if [[ $end == lowest ]]; then
    grep -oP '"\K[\w.-]+>=[\d.]+' pyproject.toml | sed 's/>=/==/' >"$VENV/floors.txt"
    choice=(--constraint "$VENV/floors.txt")
else
    choice=(--upgrade --upgrade-strategy eager)
fi
"$VENV/bin/python" -m pip install --quiet --no-compile "${choice[@]}" --editable '.[test]'

"$VENV/bin/python" --version
"$VENV/bin/python" -m pip list --format freeze | xargs
"$VENV/bin/python" -m pytest "$@"
