"""Each promised speed beside its baseline, in one run: `make bench`. Keep the machine idle.

    python -m benchmarks.speed [WORD ...] [--keep FOLDER]

Words choose groups of rows. It needs Mosquitto and InfluxDB; docs/figures.md explains the rows.
"""

import argparse
import logging
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, intake, judging, live, long_record, modelling, stations
from benchmarks.table import HEAD

BY_CPU = {"training": modelling.whole_dam, "models": modelling.one_instrument}
GROUPS = BY_CPU | {
    "judging": judging.rows,
    "mqtt": intake.rows,
    "backlog": live.backlog,
    "live": live.large_dam,
    "long": long_record.rows,
    "commands": commands.rows,
}


def run(words):
    """The long records take minutes to store, so that is done beside the rows of CPU time."""
    with ProcessPoolExecutor(1) as pool:
        built = pool.submit(long_record.build, stations.kept) if "long" in words else None
        for word in words:
            if built and word not in BY_CPU:
                built.result()
            yield from GROUPS[word]()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help=", ".join(GROUPS))
    parser.add_argument("--keep", type=Path, help="keep the models and long records, for next time")
    options = parser.parse_args()
    if unknown := set(options.words) - GROUPS.keys():
        sys.exit(f"there are no rows for {', '.join(unknown)}; choose from {', '.join(GROUPS)}")
    logging.disable()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch:
        stations.kept = options.keep or Path(scratch)
        stations.kept.mkdir(exist_ok=True)
        print(HEAD, flush=True)
        for row in run([word for word in GROUPS if word in (options.words or GROUPS)]):
            print(row, flush=True)


if __name__ == "__main__":
    main()
