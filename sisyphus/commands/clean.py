"""`sis clean`"""

import contextlib
import sys
from collections.abc import Iterator

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs, load_graph, print_json
from sisyphus.inspection.removal import check_decided, listing, remove_jobs, total
from sisyphus.inspection.unused import Unused, find_unused
from sisyphus.loader import config_manager
from sisyphus.manager.messages import command_line


def main(argv: list[str]) -> int:
    """List the job folders that no target needs, with their sizes. Only --delete deletes them.

    Examples:
      sis clean setups/digits.py setups/quickstart.py
      sis clean --delete setups/digits.py setups/quickstart.py
    """
    parser = new_parser("clean", main)
    add_configs(parser)
    parser.add_argument("--delete", action="store_true", help="delete them, without a further question")
    parser.add_argument("--linked", action="store_true", help="include those that only a link in output/ keeps")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    options = parser.parse_intermixed_args(argv)
    load_graph(options.configs)
    with contextlib.redirect_stdout(sys.stderr):  # callbacks may print
        unused = find_unused(keep_linked=not options.linked)
    if not options.json:
        print(*_lines(unused), sep="\n", flush=True)
    if options.delete and unused.removable:
        check_decided(unused.undecided)
        remove_jobs([folder.job for folder in unused.removable])
    if options.json:
        print_json(vars(unused) | {"deleted": options.delete})
    elif unused.removable and options.delete:
        print(f"Deleted {total(unused.removable)}.")
    elif unused.removable:
        print(f"`{command_line('clean', '--delete', *['--linked'] * options.linked)}` deletes these.")
    return 0


def _lines(unused: Unused) -> Iterator[str]:
    configs = ", ".join(config_manager.loaded)
    sections = {
        "Not needed, but kept because they are queued or running, or read by such a job": unused.live,
        f"Not needed, but kept because a link in {gs.OUTPUT_DIR}/ depends on them; see --linked": unused.linked,
        f"Not needed by {configs}": unused.removable,
    }
    for heading, folders in sections.items():
        if folders:
            yield "\n".join([f"{heading} ({total(folders)}):", *listing(folders)])
    if not unused.removable:
        yield "There is nothing to delete."
    elif unused.undecided:
        yield f"Some of them may yet be needed: {unused.undecided[0]} waits for a job."
