"""Time every feature beside its peers. docs/benchmarks.md has the method and the results."""

import argparse
import os
import re
import sys
import warnings

from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.races._race import RACES, THREADS, measure


def run(name: str, with_peers: bool) -> dict:
    """Return a row of the table, and report each runner as it finishes."""
    race = RACES[name]()
    seconds, errors = {}, {}
    for runner, job in ({"zaptree": race.ours} | (race.peers if with_peers else {})).items():
        seconds[runner], result = measure(job)
        errors[runner] = race.error(result) if race.error else "–"
        print(f"{name}, {runner}: {seconds[runner]:.4g} s, {errors[runner]}", file=sys.stderr)
    ours = seconds.pop("zaptree")
    row = {"race": name, "zaptree, s": ours, "error": errors["zaptree"]}
    if not seconds:
        return row
    peer = min(seconds, key=seconds.__getitem__)
    return row | {
        "fastest peer": peer,
        "peer, s": seconds[peer],
        "peer's error": errors[peer],
        "ratio": seconds[peer] / ours,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the races that this matches")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    names = [name for name in RACES if re.search(options.pattern, name, re.IGNORECASE)]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(THREADS)  # for R
    with threadpool_limits(THREADS), warnings.catch_warnings(action="ignore"):
        print_table([run(name, not options.alone) for name in names])


if __name__ == "__main__":
    main()
