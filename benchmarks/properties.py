"""The two property tests of tests/judging, at length.

    python -m benchmarks.properties [--scenarios 3000] [--histories 800] [--seed 0] [--jobs N]

It exits 1, with the failing case, if either fails. A TMPDIR in memory makes it quicker.
"""

import argparse
import logging

from joblib import Parallel, delayed

from tests.judging import histories, promise

PART = 250


def scenarios(count, seed):
    logging.disable()
    promise.check(count, seed)
    return count


def mended(seeds):
    logging.disable()
    return [histories.check(seed, whole_line=seed % 4 == 0) for seed in seeds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"scenarios": 3000, "histories": 800, "seed": 0, "jobs": -1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    run, first = Parallel(options.jobs), options.seed * 10**6

    starts = range(0, options.scenarios, PART)
    done = run(delayed(scenarios)(min(PART, options.scenarios - at), first + at) for at in starts)
    print(f"The promise holds in {sum(done):,} scenarios.", flush=True)

    seeds = range(first, first + options.histories)
    parts = run(delayed(mended)(seeds[at : at + PART]) for at in range(0, len(seeds), PART))
    found = [each for part in parts for each in part]
    print(
        f"The invariant holds in {len(found):,} histories. Of those,"
        f" {sum(left > 0 for left, _ in found):,} end with an open alarm, and in"
        f" {sum(withdrawn > 0 for _, withdrawn in found):,} an alarm was withdrawn on the way."
    )


if __name__ == "__main__":
    main()
