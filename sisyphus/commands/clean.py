"""`sis clean`"""

import contextlib
import sys
from collections.abc import Iterator

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs, load_graph, print_json
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.errors import SisyphusError
from sisyphus.inspection.removal import listing, remove_jobs, total
from sisyphus.inspection.unused import Unused, find_unused
from sisyphus.manager.messages import command_line
from sisyphus.manager.session import only_manager
from sisyphus.retention.rule import check_decided

_JSON_HELP = (
    "print the list as JSON: `removable`, and the kept `live`, `linked`, `foreign` and `other_configs`, each a list "
    "of folders with `job` and `size` in bytes"
)


def main(argv: list[str]) -> int:
    """List the job folders that no config needs, with their sizes. Only --delete deletes them.

    Examples:
      sis clean setups/digits.py setups/quickstart.py
      sis clean --delete setups/digits.py setups/quickstart.py
    """
    parser = new_parser("clean", main)
    add_configs(parser)
    parser.add_argument(
        "--delete", action="store_true", help="delete them and the links to them, without a further question"
    )
    parser.add_argument("--linked", action="store_true", help="include those that only a link in output/ keeps")
    parser.add_argument("--only", action="store_true", help="include those that only configs not named here need")
    parser.add_argument("--json", action="store_true", help=_JSON_HELP)
    options = parser.parse_intermixed_args(argv)
    if options.only and not options.configs:
        raise SisyphusError("--only deletes the work of all configs that are not named. Name those to keep.")
    load_graph(or_last_configs(options.configs))
    with contextlib.redirect_stdout(sys.stderr):  # callbacks may print
        unused = find_unused(keep_linked=not options.linked, keep_other_configs=not options.only)
    if not options.json:
        print(*_lines(unused, options.only), sep="\n", flush=True)
    if options.delete and unused.removable:
        check_decided(unused.configs)
        with only_manager():
            remove_jobs([folder.job for folder in unused.removable])
    if options.json:
        folders = {name: value for name, value in vars(unused).items() if name != "configs"}
        print_json(folders | {"undecided": _undecided(unused), "deleted": options.delete})
    elif unused.removable and options.delete:
        print(f"Deleted {total(unused.removable)}.")
    elif unused.removable:
        flags = ["--linked"] * options.linked + ["--only"] * options.only
        print(f"`{command_line('clean', '--delete', *flags)}` deletes these.")
    return 0


def _undecided(unused: Unused) -> list[str]:
    return [name for needs in unused.configs for name in needs.undecided]


def _lines(unused: Unused, only: bool) -> Iterator[str]:
    configs = unused.configs[0].configs
    sections = {
        "Not needed, but kept because they are queued or running, or read by such a job": unused.live,
        f"Not needed, but kept because a link in {gs.OUTPUT_DIR}/ depends on them; see --linked": unused.linked,
        "Not needed, but kept because a setup that shares them has made or read them": unused.foreign,
        f"Not needed by {configs}, but kept for other configs; see --only": unused.other_configs,
        f"Not needed by {configs}{'' if only else ' or any other config'}": unused.removable,
    }
    for heading, folders in sections.items():
        if folders:
            yield "\n".join([f"{heading} ({total(folders)}):", *listing(folders)])
    if not unused.removable:
        yield "There is nothing to delete."
    elif undecided := _undecided(unused):
        yield f"Some of them may yet be needed: {undecided[0]} waits for a job."
