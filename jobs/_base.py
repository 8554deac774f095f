"""The base of our jobs and of users': typed arguments, a safe id, a config file and a call of the runtime."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, dataclass_transform

from jobs import _forking, _function_task, _gpu, _installation, _launcher, _provenance
from jobs._config import resolve_arguments, write_config, write_text
from jobs._identity import canonical_arguments, changed_fields
from jobs._resources import site_gpus, site_rqmt
from runtime.specs import SpecError
from runtime.specs._base import claim_kind, field_types, field_values, walk
from runtime.specs.configs import Config, DeviceConfig, unhashed_keys, unhashed_options
from runtime.specs.configs.function import FunctionConfig
from runtime.specs.configs.training import TrainConfig
from sisyphus import Job, Task, tk

_installation.warn_of_overwritten_sisyphus()


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
class RuntimeJob(Job):
    """Subclass as `class Count(RuntimeJob, kind="lab-count/1", builds="recipe.counting:count")`, with typed fields.

    A subclass declares its outputs in `declare`, as attributes named `out_...`. Its task is the function that `builds`
    names or is, which takes the fields and the outputs by name. Or else it is the Ref in a field `task`, or the Config
    that `config` returns.
    The version in `kind` goes up when the same arguments give other results.

    A job that ends without one of its outputs fails at once. It computes with as many threads as it has cores, less
    one for each data loader process.
    """

    kind: ClassVar[str] = ""
    """Stands for the class and its version in ids."""
    builds: ClassVar[str] = ""
    """The task's function, as "module:name"."""
    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 2, "time": 1}
    """Overridden by `RESOURCES[class name]` in the settings, and then by changes to `job.rqmt`."""
    runs_model: ClassVar[bool] = False
    """Whether it asks for the setting GPUS, unless `default_rqmt` or RESOURCES give a number."""
    mini_task: ClassVar[bool] = False
    """Whether the work is light enough for the manager's own machine."""
    extra: ClassVar[str] = ""
    """The extra of `pyproject.toml` that the work needs, whatever the arguments."""

    def __init_subclass__(cls, kind: str = "", builds: str | Callable[..., object] = "") -> None:
        super().__init_subclass__()
        if kind:
            claim_kind(cls, kind)
            cls.kind = kind
        if builds:
            cls.builds = _function_task.target_of(builds, cls.__name__)
        dataclasses.dataclass(cls, eq=False, repr=False)
        if cls._calls_function():
            _function_task.check_fields(cls, RuntimeJob)
        elif builds:
            raise SpecError(f"{cls.__name__} has both builds= and a method config(). Name its task in one of them.")

    @classmethod
    def _calls_function(cls) -> bool:
        return cls.config is RuntimeJob.config

    @classmethod
    def hash(cls, parsed_args: dict[str, Any]) -> str:
        if not cls.kind:
            raise SpecError(f'{cls.__name__} needs a kind, as in class {cls.__name__}(RuntimeJob, kind="mylab-name/1")')
        arguments = canonical_arguments(cls, parsed_args)
        if cls._calls_function():
            _function_task.refuse_unhashed(cls, arguments)
        return super().hash({"kind": cls.kind, "arguments": changed_fields(cls, arguments)})

    def __post_init__(self) -> None:
        for name, value in canonical_arguments(type(self), field_values(self)).items():
            setattr(self, name, value)
        gpus = {"gpu": site_gpus()} if self.runs_model else {}
        self.rqmt: dict[str, Any] = {**gpus, **self.default_rqmt, **site_rqmt(type(self), RuntimeJob)}
        self.options: dict[str, Any] = {}
        self.out_config = self.output_path("config.py")
        self.out_provenance = self.output_path("provenance.json")
        self.declare()
        if self._calls_function():
            _function_task.check_signature(self._function_config())
        self._warn_of_extras()

    def declare(self) -> None:
        """Check that the arguments fit together, and set the `out_...` attributes."""
        raise NotImplementedError

    def config(self) -> Config:
        """The work to do. It may hold paths and Variables, which are filled in when the file is written."""
        return self._function_config()

    def task_arguments(self) -> dict[str, Any]:
        """What the function of `builds` is given. Extend it to pass on something else, such as a setting."""
        return field_values(self) | _function_task.output_files(self)

    def finish(self) -> None:
        """Runs after the runtime has succeeded: the place to set Variables from the files that it wrote."""

    def set_options(self, **options: Any) -> Self:
        """Set config keys that no result depends on, such as `log_verbosity`. The job keeps its id."""
        fields = unhashed_keys(type(self)) if self._calls_function() else {}
        for name, value in unhashed_options(unhashed_keys(type(self.config())) | fields, options).items():
            if name in fields:
                setattr(self, name, value)
            else:
                self.options[name] = value
        self._warn_of_extras()
        return self

    def update(self) -> None:
        """The manager calls this once the inputs are there: the last moment to spare a hopeless job the queue."""
        if missing := self._missing_extras():
            raise _launcher.JobError(_installation.extra_advice(type(self).__name__, missing[0]))
        if self.rqmt.get("gpu") and "device" not in self.options and not os.path.exists(self.out_provenance.get_path()):
            _gpu.warn_if_unusable()  # it takes seconds, so only for a job that has yet to start
        if self.runs_model and not (self.rqmt.get("gpu") or self.mini_task or site_gpus()):
            _gpu.warn_if_passed_over()

    def tasks(self) -> Iterator[Task]:
        yield Task("run", resume="run", rqmt=self.rqmt, mini_task=self.mini_task)

    def run(self) -> None:
        self.launch(self.config())
        self.finish()
        self.check_outputs()

    def launch(self, config: Config, file: tk.Path | None = None) -> None:
        """Write `config` to `file`, by default `output/config.py`, and run it."""
        file = file or self.out_config
        self._write_provenance()
        config = config.replace(**self._site_keys(config), **self.options)
        if isinstance(config, FunctionConfig):
            config = resolve_arguments(config, field_types(type(self)))
        write_config(file, config)
        loaders = getattr(config, "num_workers", 0)  # each takes one of the job's cores
        threads = int(self.rqmt.get("cpu", 1)) - loaders
        _launcher.launch(file.get_path(), threads=threads, preload=self._preloaded_libraries(config))

    def check_outputs(self) -> None:
        """Fail now, rather than in the job that needs it, if an output was not written."""
        outputs = [value for name, value in vars(self).items() if name.startswith("out_")]
        paths = [value.get_path() for value in walk(outputs) if isinstance(value, tk.AbstractPath)]
        if absent := [path for path in dict.fromkeys(paths) if not os.path.exists(path)]:
            raise _launcher.JobError(f"{type(self).__name__} ended without writing {', '.join(absent)}")

    def source_files(self) -> list[str]:
        """The user's files whose code this job runs. Edits to them are reported as drift."""
        parts: list[object] = [field_values(self)]
        if self._calls_function() or not self.config.__module__.startswith("jobs."):  # the task may be the user's
            with contextlib.suppress(Exception):  # a config may need values that only a worker can read
                parts.append(self.config())
        return _provenance.referenced_sources(parts)

    def _preloaded_libraries(self, config: Config) -> Sequence[str]:
        """None for a training or on a GPU, nor for a user's task, which may set variables before it imports them."""
        task = config.function_target if isinstance(config, FunctionConfig) else config.builds
        if self.rqmt.get("gpu") or isinstance(config, TrainConfig) or not task.startswith("runtime."):
            return []
        return _forking.FOR_MODELS if self.runs_model else _forking.FOR_TEXT

    def _function_config(self) -> FunctionConfig:
        device = "auto" if self.runs_model else "cpu"
        return _function_task.function_config(type(self).__name__, self.builds, self.task_arguments(), device)

    def _missing_extras(self) -> list[str]:
        return _installation.missing_extras(self, self.extra, field_values(self) | self.options)

    def _warn_of_extras(self) -> None:
        for extra in self._missing_extras():
            _installation.warn_of_extra(type(self).__name__, extra)

    def _site_keys(self, config: Config) -> dict[str, Any]:
        keys: dict[str, Any] = {"import_paths": _launcher.task_import_paths(), "provenance": self.out_provenance}
        if isinstance(config, DeviceConfig) and "device" not in self.options:
            if self.rqmt.get("gpu"):
                keys["device"] = _gpu.device()
            elif config.device == "auto":
                keys["device"] = _gpu.device_without()
        if self.rqmt.get("gpu") and self.options.get("device") != "cpu" and "num_workers" not in self.options:
            keys |= _loaders_beside_gpu(config, int(self.rqmt.get("cpu", 1)))
        return keys

    def _write_provenance(self) -> None:
        record = {**_provenance.describe_run(self.source_files()), "kind": self.kind, "rqmt": self.rqmt}
        write_text(self.out_provenance, json.dumps(record, indent=1, default=str) + "\n")


def _loaders_beside_gpu(config: Config, cores: int) -> dict[str, int]:
    """One core drives the GPU, and the others read data, unless the job's config has chosen a number."""
    defaults = {field.name: field.default for field in dataclasses.fields(config)}
    if "num_workers" not in defaults or field_values(config)["num_workers"] != defaults["num_workers"]:
        return {}
    return {"num_workers": max(field_values(config)["num_workers"], cores - 1)}
