"""The jobs: their arguments, outputs and resources."""

import ast
import dataclasses
import sys
import typing
from collections.abc import Iterator
from typing import Any

import jobs
from jobs import RuntimeJob
from manual.reference import source
from manual.reference.entries import Entry, Page, Row, Table
from manual.reference.fields import field_rows
from manual.reference.interfaces import member_rows, promised
from runtime.specs import Config
from runtime.specs.configs import unhashed_keys

_MODULES = {
    ("jobs-data", "Data jobs"): {
        "Corpora": ["corpus"],
        "Operations on corpora": ["corpus_operations", "rooms", "statistics"],
        "Text and lexicons": ["text", "lexicon"],
    },
    ("jobs-models", "Model jobs"): {
        "Training": ["training", "checkpoints", "hyper_params"],
        "Pretrained models": ["pretrained"],
        "Language models": ["lm"],
        "Deployment": ["export"],
    },
    ("jobs-results", "Decoding and scoring jobs"): {
        "Decoding": ["recognition", "tuning"],
        "Lattices": ["lattices"],
        "Alignment": ["alignment"],
        "Scoring": ["scoring", "reports"],
        "Model outputs": ["forward"],
    },
}
"""The modules of `jobs` in each section of each page."""

_INTRODUCTION = """\
Import these from `jobs`. Arguments are given in this order or by name. Files are in the job's `output/`, where every
job also writes `config.py` (`out_config`) and `provenance.json` (`out_provenance`). The settings `GPUS` and `RESOURCES`
override the resources. Options are config keys that are no part of the id, as in `job.set_options(log_verbosity=4)`."""


def job_classes() -> list[type[RuntimeJob]]:
    """In the order of their files."""
    public = [getattr(jobs, name) for name in jobs.__all__]
    classes = [cls for cls in public if isinstance(cls, type) and issubclass(cls, RuntimeJob) and cls.kind]
    return sorted(classes, key=lambda cls: source.definition(cls).lineno)


def config_class(job: type[RuntimeJob]) -> type[Config]:
    """`Config` itself if the job's task is a function."""
    return typing.get_type_hints(job.config)["return"]


def pages() -> list[Page]:
    def entries(modules: list[str]) -> list[Entry]:
        return [_entry(cls) for module in modules for cls in job_classes() if cls.__module__ == f"jobs.{module}"]

    return [
        Page(name, title, _INTRODUCTION, {heading: entries(modules) for heading, modules in sections.items()})
        for (name, title), sections in _MODULES.items()
    ]


def _entry(job: type[RuntimeJob]) -> Entry:
    config = config_class(job)
    options = [key for key in unhashed_keys(config) if key not in unhashed_keys(Config)]
    return Entry(
        job.__name__,
        source.docstring(job),
        names=[f"jobs.{job.__name__}", job.__name__],
        tables=[Table("Argument", field_rows(job)), Table("Output", _outputs(job), "File"), _methods(job)],
        facts={
            "Resources": _resources(job),
            "Options": ", ".join(f"`{key}`" for key in options),
            "Needs the extra": job.extra and f"`{job.extra}`",
            "Task": f"`{job.builds or config.task}`",
            "Kind": f"`{job.kind}`",
        },
    )


def _resources(job: type[RuntimeJob]) -> str:
    units = {"cpu": "CPU", "gpu": "GPU", "mem": "GiB", "time": "h"}
    parts = [f"{amount:g} {units[name]}" for name, amount in job.default_rqmt.items()]
    if job.runs_model and "gpu" not in job.default_rqmt:
        parts.append("GPUs as in `GPUS`")
    if job.mini_task:
        parts.append("on the manager's machine")
    return ", ".join(parts)


def _methods(job: type[RuntimeJob]) -> Table:
    own = [name for name in promised()[f"jobs.{job.__name__}"] if hasattr(job, name) and not hasattr(RuntimeJob, name)]
    return Table("Method", member_rows(job, own))


def _outputs(job: type[RuntimeJob]) -> list[Row]:
    rows: dict[str, Row] = {}
    for module, each in _output_assignments(job):
        name = each.name.removeprefix("self.")
        assert each.value is not None
        files = list(_files(each.value, vars(module)))
        used = [rows[node.attr].value for node in ast.walk(each.value) if _is_output(node) and node.attr in rows]
        kind = each.annotation or _output_type(name, each.value)
        row = Row(name, kind, ", ".join([f"`{file}`" for file in files] or used), each.description)
        if isinstance(each.value, ast.GeneratorExp):  # out_train, out_dev = (self.output_path(f"{part}/...") for ...)
            row = dataclasses.replace(row, value=row.value.replace("PART", name.removeprefix("out_")))
        rows.setdefault(name, row)
    return list(rows.values())


def _is_output(node: ast.AST) -> typing.TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and node.attr.startswith("out_")


def _output_assignments(job: type[RuntimeJob]) -> Iterator[tuple[Any, source.Assignment]]:
    """With the module of each. Those of every job are left out."""
    for base in reversed(job.__mro__[: job.__mro__.index(RuntimeJob)]):
        for method in source.definition(base).body:
            if isinstance(method, ast.FunctionDef):
                for each in source.assignments(method.body, source.file_of(base)):
                    if each.name.startswith("self.out_"):
                        yield sys.modules[base.__module__], each


def _files(value: ast.expr, constants: dict[str, Any]) -> Iterator[str]:
    """The names that `value` gives to `output_path` and `output_var`. A folder's ends in a slash."""
    for node in ast.walk(value):
        match node:
            case ast.Call(func=ast.Attribute(attr="output_path" | "output_var"), args=[name, *_]):
                is_folder = any(keyword.arg == "directory" for keyword in node.keywords)
                yield from (each + "/" * is_folder for each in _spellings(name, constants))


def _spellings(name: ast.expr, constants: dict[str, Any]) -> list[str]:
    """A variable inside a name is shown in capitals."""
    match name:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.JoinedStr(values=parts):
            texts = [part.value if isinstance(part, ast.Constant) else ast.unparse(part).upper() for part in parts]
            return ["".join(str(text).strip("{}") for text in texts)]
        case ast.Name(id=constant) if constant in constants:
            return [constants[constant]]
        case ast.Subscript(value=ast.Name(id=table)) if table in constants:
            return list(dict.fromkeys(constants[table].values()))
    return []


def _output_type(name: str, value: ast.expr) -> str:
    match value:
        case ast.IfExp(body=present):
            return f"{_output_type(name, present)} | None"
        case ast.GeneratorExp(elt=item):
            return _output_type(name, item)
        case ast.Dict() | ast.DictComp():
            return "dict[str, tk.Path]"
        case ast.Call(func=ast.Attribute(attr="output_path")):
            return "tk.Path"
        case ast.Call(func=ast.Attribute(attr="output_var")):
            return "tk.Variable"
        case ast.Call(func=ast.Name(id=cls)) if cls[0].isupper():
            return cls
    return "TrainedModel" if name == "out_model" else ""
