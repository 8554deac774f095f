"""Prints what the hooks of settings.py return, with whichever `sisyphus` is importable. It can start no program."""

import json
import os
import sys


def forbid_programs_and_connections(event, _):
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "socket.connect"):
        raise PermissionError(f"Settings are only loaded here: {event}")


def main():
    sys.addaudithook(forbid_programs_and_connections)
    from sisyphus import Job, Task, gs

    if hasattr(sys.modules["sisyphus"], "IMPLEMENTATION"):
        from sisyphus.unsupported import check_settings

        check_settings()

    def tasks(self):
        yield Task("prepare", mini_task=True)
        yield Task("run", rqmt={"cpu": 2, "mem": 4, "time": 500})
        yield Task("train", rqmt={"gpu": 1, "gpu_mem": 24, "mem": 16, "time": 8})

    methods = {"tasks": tasks, **dict.fromkeys(["prepare", "run", "train"], lambda self: None)}
    answers = []
    for name in ("ReturnnTrainingJob", "AdvancedTreeSearchJob", "ScliteJob"):  # the hooks go by these names
        job = type(Job)(name, (Job,), {"__module__": "recipe.toy", **methods})()
        for task in job._sis_tasks():
            engine = gs.engine()
            if hasattr(engine, "engines"):
                engine = engine.get_used_engine_by_rqmt(task.rqmt())
            rqmt = gs.check_engine_limits(dict(task.rqmt()), task)
            call = gs.worker_wrapper(job, task.name(), ["python", "sis", "worker", "folder", task.name()])
            answers.append([type(engine).__name__, rqmt, call])
    print(json.dumps(answers), flush=True)
    os._exit(0)  # RWTH's leaves threads behind


if __name__ == "__main__":
    main()
