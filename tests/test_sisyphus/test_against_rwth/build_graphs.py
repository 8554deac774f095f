"""Builds other people's graphs with whichever `sisyphus` is importable. Each argument names the configs of one graph.

Prints a line of JSON for each. No job runs, and a config can start no program and open no connection.
"""

import builtins
import gc
import importlib
import json
import os
import sys
import time
import traceback

from settings_hooks import forbid_programs_and_connections

#: Imported once, and not for each graph.
COMMON = ["sisyphus", "torch", "torchaudio", "returnn.frontend", "i6_core.returnn", "i6_core.meta", "i6_core.text"]
COMMON += ["librosa.filters", "i6_core.corpus", "i6_core.lexicon", "i6_core.recognition"]


class ImportClock:
    """Adds up the CPU time of importing the recipes, on which a manager has no influence."""

    def __init__(self):
        self.seconds = 0.0
        self.running = False
        builtins.__import__ = self.timed(builtins.__import__)
        importlib.import_module = self.timed(importlib.import_module)

    def timed(self, function):
        def call(*args, **kwargs):
            if self.running:
                return function(*args, **kwargs)
            self.running, start = True, time.process_time()
            try:
                return function(*args, **kwargs)
            finally:
                self.running = False
                self.seconds += time.process_time() - start

        return call


def build(configs):
    from sisyphus import tk
    from sisyphus.loader import config_manager

    imports, start = ImportClock(), time.process_time()
    config_manager.load_configs(configs)
    jobs = tk.sis_graph.jobs()
    times = {"seconds": time.process_time() - start, "import_seconds": imports.seconds}
    return times | {"inputs": {job._sis_id(): sorted(path.rel_path() for path in job._sis_inputs) for job in jobs}}


def main():
    sys.path.append(os.path.abspath("recipe"))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # recipes print
    for name in COMMON:
        importlib.import_module(name)
    gc.freeze()
    for graph in sys.argv[1:]:
        if not (pid := os.fork()):
            sys.addaudithook(forbid_programs_and_connections)
            try:
                print(json.dumps(build(graph.split())), file=answers, flush=True)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)  # RWTH's leaves threads behind
        if os.waitpid(pid, 0)[1]:
            sys.exit(f"{graph} could not be built")


if __name__ == "__main__":
    main()
