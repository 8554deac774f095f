"""`sis shortcut`: console helpers as commands, under the names that RWTH's Sisyphus gives them."""

import argparse

from sisyphus import cleaner
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs, load_graph
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.commands.web import load_folders, show
from sisyphus.errors import SisyphusError
from sisyphus.inspection.removal import MODES
from sisyphus.interactive import helpers
from sisyphus.web.listener import port_number


def main(argv: list[str]) -> int:
    """Run a console helper without the console.

    Examples:
      sis shortcut clean_jobs
      sis shortcut import_from_dir --dir ../old/work setups/digits.py
    """
    options, unknown = _parser().parse_known_args(argv)
    if flags := [word for word in unknown if word.startswith("-")]:
        raise SisyphusError(f"{flags[0]} is not supported. `sis shortcut {options.name} --help` lists what is.")
    configs = options.configs + unknown
    if options.name == "show_jobs_in_webserver":
        show(options.port, lambda: load_folders(options.job) if options.job else load_graph(configs))
    load_graph(or_last_configs(configs))
    if options.name == "clean_unused":
        cleaner.cleanup_unused(mode=options.mode)
    elif options.name == "clean_jobs":
        cleaner.cleanup_jobs()
    elif options.name == "clean_by_keep_value":
        cleaner.cleanup_keep_value(options.keep_value, mode=options.mode)
    elif options.name == "import_from_dir":
        helpers.import_work_directory(options.dir, options.mode, options.use_alias)
    else:
        helpers.remove_job_and_descendants(_matches(options.job, options.path), options.mode)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("shortcut", main)
    shortcuts = parser.add_subparsers(dest="name", metavar="NAME", required=True)

    def add(name: str, help: str, modes: tuple[str, ...] = (), example: str = "") -> argparse.ArgumentParser:
        description = f"{help.capitalize()}.\n\nExample:\n  sis shortcut {name} {example}setups/digits.py"
        shortcut = shortcuts.add_parser(name, help=help, description=description)
        add_configs(shortcut)
        if modes:
            shortcut.add_argument("--mode", choices=modes, default=modes[0], help="default: %(default)s")
        return shortcut

    add("clean_unused", "remove the jobs that no config needs", MODES, "--mode dryrun ")
    add("clean_jobs", "delete the work/ of finished jobs, and pack their logs")
    by_value = add("clean_by_keep_value", "remove finished jobs with a low keep value", MODES, "--keep_value 30 ")
    by_value.add_argument("--keep_value", type=int, required=True, help="the lowest that stays")
    import_modes = ("symlink", "copy", "hardlink", "dryrun")
    importing = add("import_from_dir", "take over finished jobs", import_modes, "--dir ../old/work ")
    importing.add_argument("--dir", action="append", required=True, help="another work folder; may be repeated")
    importing.add_argument("--use_alias", action="store_true", help="it is an alias folder")
    removing = add("remove_job_and_descendants", "remove jobs and all that depend on them", MODES, "--job Recog ")
    removing.add_argument("--job", action="append", default=[], help="text in a job's id or alias")
    removing.add_argument("--path", action="append", default=[], help="text in the location of a file")
    showing = add("show_jobs_in_webserver", "as `sis web`; with --job, of saved jobs instead of a config's")
    showing.add_argument("--port", type=port_number, help="as for `sis web`")
    showing.add_argument("--job", action="append", default=[], help="a job's folder; may be repeated")
    return parser


def _matches(job_texts: list[str], path_texts: list[str]) -> list[helpers.JobLike]:
    found: list[helpers.JobLike] = [job for text in job_texts for job in helpers.find_job(text)]
    found += [path for text in path_texts for path in helpers.find_path(text)]
    if not found:
        raise SisyphusError("Nothing matches. Give --job or --path a text that `sis status --all` shows.")
    return found
