#!/usr/bin/env python3
"""Measure a bare `sis why` against `sis status`, after edits to a large setup that has finished. Linux only.

    why.py [--jobs 10000] [--repeats 3] [--small]

All jobs are of one class, which is the hardest case: any of them may be the one that a new job has replaced.
Prints one JSON line for each edit, with the least CPU time of each command. Fails if `why` misses the edit, or takes
more than twice as long.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from run import HERE, measure

SIS = [sys.executable, "-m", "sisyphus"]
TARGET = 2
TIMEOUT = 900
#: By the value of BENCH_EDIT, how many causes there are. An added experiment has another name and seed too.
CAUSES = {"all": 2, "one": 2, "new": None}


def compare(directory, env, repeats):
    seconds = {"status": [], "why": []}
    for _ in range(repeats):
        for command, times in seconds.items():
            times.append(measure([*SIS, command], directory, env, TIMEOUT)["cpu_s"])
    answer = (directory / "bench.log").read_text()
    is_right = "'adamw' -> 'lion'" in answer and CAUSES[env["BENCH_EDIT"]] in (None, answer.count("->"))
    status, why = min(seconds["status"]), min(seconds["why"])
    return {"status_s": round(status, 2), "why_s": round(why, 2), "ratio": round(why / status, 2), "right": is_right}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=10000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="jobs with few arguments, which load more quickly")
    args = parser.parse_args()

    env = dict(os.environ, BENCH_SHAPE="experiments", BENCH_N=str(args.jobs), BENCH_SMALL=str(int(args.small)))
    failed = False
    with tempfile.TemporaryDirectory(prefix="whybench-") as name:
        directory = Path(shutil.copytree(HERE / "setup", name, dirs_exist_ok=True))
        measure([*SIS, "status"], directory, dict(env, BENCH_PREFILL="1", BENCH_SAVED="1"), TIMEOUT)
        for edit in CAUSES:
            result = compare(directory, dict(env, BENCH_EDIT=edit), args.repeats)
            failed |= result["ratio"] > TARGET or not result["right"]
            print(json.dumps({"edit": edit, **result}), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
