"""CPU time of building real graphs of rwth-i6/i6_experiments, beside RWTH's Sisyphus. Any NAME is one of graphs.txt.

    python -m benchmarks.manager.graphs SISYPHUS RECIPES [NAME ...]

Both are folders, as RWTH_SISYPHUS and RWTH_RECIPES in docs/from-sisyphus.md. Run it twice on a new machine:
the first run also compiles the recipes.
"""

import argparse
import tempfile
from pathlib import Path

from tests.support import ROOT
from tests.test_sisyphus.test_against_rwth import graphs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sisyphus", type=Path)
    parser.add_argument("recipes", type=Path)
    parser.add_argument("names", nargs="*", default=list(graphs.GRAPHS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        graphs.prepare(Path(folder), options.recipes.resolve())
        ours, theirs = (graphs.build(root, Path(folder), options.names) for root in (ROOT, options.sisyphus.resolve()))
    print("| Graph | Jobs | Merope, s | Sisyphus, s | Faster | Faster without imports |\n|---|---|---|---|---|---|")
    for name, *pair in zip(options.names, ours, theirs, strict=True):
        whole = [run["seconds"] for run in pair]
        own = [run["seconds"] - run["import_seconds"] for run in pair]
        ratios = f"{whole[1] / whole[0]:.1f}x | {own[1] / own[0]:.1f}x"
        print(f"| {name} | {len(pair[0]['inputs']):,} | {whole[0]:.2f} | {whole[1]:.2f} | {ratios} |")


if __name__ == "__main__":
    main()
