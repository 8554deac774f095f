"""`sis console`: a Python prompt with the graph loaded."""

import argparse
import os

import sisyphus
from sisyphus.imports import expose_setup
from sisyphus.loader import config_manager
from sisyphus.workdir import JobFolder


def main(argv: list[str]) -> int:
    """Open a Python prompt with the graph loaded."""
    parser = argparse.ArgumentParser(prog="sis console", description=main.__doc__)
    parser.add_argument("configs", nargs="*")
    parser.add_argument("--load", action="append", default=[], metavar="JOBDIR", help="put this job into `jobs`")
    parser.add_argument("--skip_config", action="store_true", help="load no config")
    parser.add_argument("-c", dest="code", action="append", default=[], help="run this code first")
    parser.add_argument("-s", "--script", action="store_true", help="leave after running the code")
    options = parser.parse_intermixed_args(argv)

    expose_setup()
    if not (options.skip_config or options.load):
        config_manager.load_configs(options.configs)
    names = {name: getattr(sisyphus, name) for name in sisyphus.__all__}
    names["config_files"] = config_manager.loaded
    names["jobs"] = [JobFolder(os.path.abspath(folder)).load_job() for folder in options.load]
    for code in options.code:
        exec(code, names)
    if not options.script:
        import IPython

        IPython.start_ipython(argv=[], user_ns=names)
    return 0
