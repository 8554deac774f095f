"""`sis launcher`, which the local engine starts."""

from sisyphus.commands.arguments import new_parser
from sisyphus.worker.launcher import launch_workers


def main(argv: list[str]) -> int:
    """Serve a manager. Returns in the launcher when the manager has gone, and in each worker when it is done."""
    new_parser("launcher", main).parse_args(argv)
    return launch_workers()
