"""`merope average`, where i6_core's AverageTorchCheckpointsJob expects RETURNN's tool."""

import sys

from runtime.cli import main

if __name__ == "__main__":
    sys.exit(main(["average", *sys.argv[1:]]))
