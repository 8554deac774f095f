"""What programs written against a release rely on: public names, arguments, outputs, config keys, flags and routes.

After adding to them, record it with `python -m tests.test_releases.test_interface`. Nothing may go from interface.txt,
and a new argument comes last and has a default.
"""

import argparse
import ast
import contextlib
import dataclasses
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

from tests.support import ROOT

RECORD = Path(__file__).with_name("interface.txt")
PACKAGES = ("sisyphus", "jobs", "runtime", "recipe")
REACHED_BY_VALUE = {"get_run_ctx": "runtime.frontend.context:RunContext", "tk.sis_graph": "sisyphus.graph:Graph"}
SET_BY_THE_LOADER = {"reload", "function_name", "function_to_call", "function_target", "function_arguments"}
# The other methods of these classes and their subclasses are for our own modules.
OPEN_METHODS = {
    "RuntimeJob": {"set_options", "model_at", "from_results"},
    "Spec": {"replace"},
    "EngineBase": set(),
    "Range": set(),
    "Decoding": set(),
    "Corpus": set(),
    "NeedsStatistics": {"forward"},
    "Graph": {"jobs", "find", "get_jobs_by_status"},
    "Task": {"name", "rqmt", "task_ids"},
    "Dataset": {"load", "attributes", "text"},
    "Batch": {"audio", "audio_lengths", "targets", "target_lengths", "to"},
}
FOR_SUBCLASSES = {
    "BatchEngine": {
        "read_queue",
        "submit_array",
        "cancel_command",
        "max_array_index",
        "command_environment",
        "run",
        "ceilings",
        "has_gpus",
    },
    "SlurmEngine": {"options"},
    "RuntimeJob": {"set_options", "declare", "config", "finish", "task_arguments", "launch", "check_outputs"},
}


def public_names():
    """Those of each `__all__`. In a recipe without one, whatever it defines without an underscore is public."""
    for file in sorted(file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        parts, text = file.relative_to(ROOT).with_suffix("").parts, file.read_text()
        if parts[0] == "recipe" or re.search(r"^__all__ = ", text, re.MULTILINE):
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            defined = [getattr(node, "name", "_") for node in ast.parse(text).body]
            for name in sorted(getattr(module, "__all__", None) or (n for n in defined if not n.startswith("_"))):
                yield f"{module.__name__}.{name}".replace("interactive.helpers", "tk"), getattr(module, name)
    for name, location in REACHED_BY_VALUE.items():
        yield name, pkgutil.resolve_name(location)


def is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] in PACKAGES


def arguments(function):
    """As in a `def`, with `=` for a default. Values and types are left out, since their text depends on Python's."""
    bare = [
        inspect.Parameter(name, each.kind, default=each.empty if each.default is each.empty else ...)
        for name, each in inspect.signature(function).parameters.items()
        if name not in ("self", "cls")
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def members(cls):
    """Its methods, properties and outputs, with those of bases that are not recorded by themselves."""
    open_methods = FOR_SUBCLASSES.get(cls.__name__) or next(
        (OPEN_METHODS[base.__name__] for base in cls.__mro__ if base.__name__ in OPEN_METHODS), None
    )
    for base in filter(is_ours, cls.__mro__):
        if base is not cls and base.__name__ in ("Job", "AbstractPath", "DelayedBase"):
            return
        for name, value in vars(base).items():
            if name.startswith("_") or (open_methods is not None and name not in open_methods):
                continue
            if inspect.isfunction(value := getattr(value, "__func__", value)):
                yield name + arguments(value)
            elif isinstance(value, property):
                yield name
        yield from re.findall(r"self\.(out_\w+)", inspect.getsource(base))


def new_ones_last(head, names):
    """Names whose order is free: as the line that begins with `head` has them, so that a line grows only at its end."""
    line = next((line for line in RECORD.read_text().splitlines() if line.startswith(head)), "")
    recorded, names = re.findall(r"[\w-]+", line.removeprefix(head)), sorted(names)
    return [name for name in recorded if name in names] + [name for name in names if name not in recorded]


def constructor(name, cls):
    """A spec takes its fields by name only, so their order is free."""
    if any(base.__name__ == "Spec" for base in cls.__mro__) and cls.__name__ != "Ref":
        fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        return f"(*, {', '.join(new_ones_last(f'{name}(*,', (field.name for field in fields)))})"
    if hasattr(cls, "_fields"):
        return f"({', '.join(cls._fields)})"
    return arguments(cls.__init__) if is_ours(cls.__init__) else ""


def python_interface():
    described = {}
    for name, value in public_names():
        if not (inspect.isclass(value) or inspect.isfunction(value)) or not is_ours(value):
            yield name
        elif not name.startswith("recipe.") and described.setdefault(value, name) != name:
            yield f"{name} is {described[value]}"
        elif inspect.isfunction(value):
            yield name + arguments(value)
        else:
            yield name + constructor(name, value)
            yield from (f"    {member}" for member in sorted(set(members(value))))


def settings():
    from sisyphus import gs

    names = (name for name in sorted(vars(gs)) if name.isupper() and not name.startswith(("_", "TYPE_CHECKING")))
    yield from (f"setting {name}" for name in names)
    hooks = "engine worker_wrapper update_engine_rqmt check_engine_limits file_caching on_job_failure on_job_finished"
    yield from (f"setting {name}{arguments(getattr(gs, name))}" for name in hooks.split())


def config_keys():
    from runtime.specs.configs import config_classes

    for task, cls in sorted(config_classes().items()):
        yield f"task {task}: {' '.join(new_ones_last(f'task {task}:', cls.key_types().keys() - SET_BY_THE_LOADER))}"


def function_tasks():
    """Stored configs name them."""
    import jobs

    for target in sorted({getattr(getattr(jobs, name), "builds", "") for name in jobs.__all__} - {""}):
        yield f"task {target}{arguments(pkgutil.resolve_name(target))}"


def flags():
    from tests.test_commands import EVERY_COMMAND, MAINS

    for command in EVERY_COMMAND:
        program, *words = command.split()
        spy = mock.patch.object(argparse.ArgumentParser, "format_help", autospec=True, return_value="")
        with spy as format_help, contextlib.suppress(SystemExit), contextlib.redirect_stdout(None):
            MAINS[program]([*words, "--help"])
        [parser] = format_help.call_args.args
        options = [flag for action in parser._actions for flag in action.option_strings]
        yield f"{command}: {' '.join(new_ones_last(f'{command}:', options))}"


def routes():
    from runtime.deploy.serving.app import Service, create_app

    for rule in create_app(mock.Mock(), Service()).url_map.iter_rules():
        yield f"merope serve: {' '.join(sorted(rule.methods - {'HEAD', 'OPTIONS'}))} {rule}"


def test_the_interface_is_the_recorded_one():
    """From a process of its own, which no other test has patched."""
    present = subprocess.check_output([sys.executable, "-m", __name__, "--print"], cwd=ROOT, text=True)
    assert present.splitlines() == RECORD.read_text().splitlines()


if __name__ == "__main__":
    parts = (python_interface, settings, config_keys, function_tasks, flags, routes)
    text = "".join(f"{line}\n" for part in parts for line in part())
    sys.stdout.write(text) if "--print" in sys.argv else RECORD.write_text(text)
