"""`merope tune-scales` beside RETURNN's tool: wall time, peak memory and errors of the whole process.

    python benchmarks/scale_tuning.py --returnn CHECKOUT [--returnn-python PYTHON]

RETURNN's `tools/torch_scale_tuning.py` is in its repository, not in its package. It needs torch and dm-tree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

NAMES = ["am", "lm", "prior"]
FLAGS = (
    "--names am lm prior --scores am.py lm.py prior.py --ref ref.py --evaluation edit_distance --fixed-scales am 1 "
    "--negative-scales prior --scale-relative-to prior lm --output-real-scales scales.json"
)
MEROPE = [sys.executable, "-m", "runtime", "tune-scales"]
TARGET_SPEED, TARGET_MEMORY = 20, 3


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    scales: dict


def make_lists(folder, utterances):
    subprocess.run(
        [sys.executable, Path(__file__).with_name("make_nbest.py"), folder, "1", str(utterances)], check=True
    )


def measure(command, folder):
    start = time.perf_counter()
    process = subprocess.Popen([*command, *FLAGS.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed")
    scales = json.loads((folder / "scales.json").read_text())
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, scales)


def median_of_three(command, folder):
    return sorted((measure(command, folder) for _ in range(3)), key=lambda run: run.seconds)[1]


def errors(folder, scales):
    """Counted plainly, and for both tools alike."""
    # Imported after the measurements, because a child's peak memory counts from its parent's.
    from rapidfuzz.distance import Levenshtein

    from runtime.formats.search_output import read_best, read_nbest

    lists = {name: read_nbest(folder / f"{name}.py") for name in NAMES}
    count = 0
    for tag, reference in read_best(folder / "ref.py").items():
        hypotheses = lists["am"][tag]
        totals = [sum(scales[name] * lists[name][tag][n][0] for name in NAMES) for n in range(len(hypotheses))]
        count += Levenshtein.distance(reference.split(), hypotheses[totals.index(max(totals))][1].split())
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--returnn", type=Path, metavar="CHECKOUT", help="without it, only Merope is measured")
    parser.add_argument("--returnn-python", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--utterances", type=int, default=2700)
    parser.add_argument("--lists", type=Path, metavar="FOLDER", help="keep the generated lists here for the next run")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        small, large = ((arguments.lists or Path(scratch)) / str(arguments.utterances * n) for n in (1, 10))
        for folder in (small, large):
            if not folder.exists():
                make_lists(folder, folder.name)
        ours, tenfold = median_of_three(MEROPE, small), measure(MEROPE, large)
        rows = {"merope": (ours, small), "merope, tenfold": (tenfold, large)}
        if arguments.returnn:
            tool = arguments.returnn.resolve() / "tools" / "torch_scale_tuning.py"
            make_lists(Path(scratch), 3)
            measure([arguments.returnn_python, tool], Path(scratch))  # Its first run compiles C++, for minutes.
            rows["RETURNN"] = (measure([arguments.returnn_python, tool], small), small)
        for name, (run, folder) in rows.items():
            cost = f"{run.seconds:6.2f} s, {run.cpu_seconds:6.2f} CPU s, {run.megabytes:4.0f} MB"
            print(f"{name:16} {cost}, {errors(folder, run.scales):5} errors")

    print(f"ten times the size takes {tenfold.seconds / ours.seconds:.1f}x the time")
    if arguments.returnn:
        theirs, _ = rows["RETURNN"]
        print(f"RETURNN takes {theirs.seconds / ours.seconds:.1f}x the time (target {TARGET_SPEED}x)")
        print(f"RETURNN takes {theirs.megabytes / ours.megabytes:.1f}x the memory (target {TARGET_MEMORY}x)")


if __name__ == "__main__":
    main()
