"""`sis console`: a Python prompt with the graph loaded."""

from typing import Any

import sisyphus
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.imports import expose_setup
from sisyphus.interactive import helpers
from sisyphus.loader import config_manager


def main(argv: list[str]) -> int:
    """Open a Python prompt with the graph loaded.

    The prompt is IPython's, and has tk, gs and config_files. Where a helper of tk takes one job, it also takes one of
    the job's outputs, or any name that `sis log` takes.

    Examples:
      sis console setups/digits.py
      sis console --script -c "print(tk.find_job('Train'))"
    """
    parser = new_parser("console", main)
    add_configs(parser)
    parser.add_argument("--load", action="append", default=[], metavar="JOBDIR", help="put this job into `jobs`")
    parser.add_argument("--skip_config", action="store_true", help="load no config")
    parser.add_argument("-c", dest="code", action="append", default=[], help="run this code first")
    parser.add_argument("-s", "--script", action="store_true", help="leave after running the code")
    options = parser.parse_intermixed_args(argv)

    expose_setup()
    if not (options.skip_config or options.load):
        config_manager.load_configs(or_last_configs(options.configs))
    names = {name: getattr(sisyphus, name) for name in sisyphus.__all__}
    names["config_files"] = config_manager.loaded
    names["jobs"] = [helpers.load_job(folder) for folder in options.load]
    for code in options.code:
        exec(code, names)
    if not options.script:
        _prompt(names)
    return 0


def _prompt(names: dict[str, Any]) -> None:
    import IPython

    vars(sisyphus.tk).update({name: getattr(helpers, name) for name in helpers.__all__})  # for tab completion
    print(f"`tk.sis_graph` is the graph. Add ? to a helper for its help: tk.{', tk.'.join(helpers.__all__)}")
    IPython.start_ipython(argv=["--no-banner"], user_ns=names)
