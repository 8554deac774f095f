"""Creating a job: from the arguments of a call to its id, and from the id to its single instance."""

import functools
import inspect
import re
import sys
from typing import TYPE_CHECKING, Any

from sisyphus import global_settings as gs
from sisyphus.block import active_block
from sisyphus.errors import HashError, SisyphusError
from sisyphus.registry import created_jobs, newly_aliased, reusable_jobs, worker_wrappers
from sisyphus.walks import copy_arguments, inputs_among, paths_in

if TYPE_CHECKING:
    from sisyphus.job import Job

_VALID_HASH = re.compile(r"[0-9A-Za-z._/-]+")


class JobSingleton(type):
    """Makes `SomeJob(...)` return the existing job when the arguments hash alike. This class's name is hashed."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        tags = kwargs.pop("sis_tags", None)
        job_id = _job_id(cls, _bind(cls, args, kwargs))
        job = reusable_jobs.get(job_id)
        if job is None:
            job = created_jobs[job_id] = reusable_jobs[job_id] = _create(cls, job_id, args, kwargs, tags)
        elif type(job) is not cls and not _is_stand_in(cls) and _definition(type(job)) != _definition(cls):
            raise SisyphusError(
                f"Two classes claim the job id {job_id}: {_definition(type(job))} and {_definition(cls)}. "
                "They would share one folder. Rename one of them."
            )
        if gs.ALIAS_AND_OUTPUT_SUBDIR not in job._sis_alias_prefixes:
            job._sis_alias_prefixes += (gs.ALIAS_AND_OUTPUT_SUBDIR,)
            if job._sis_aliases:
                newly_aliased.append(job)
        if block := active_block.get():
            block.jobs[job_id] = job
        return job


@functools.cache
def _signature(init: Any) -> inspect.Signature:
    """The parameters of an `__init__`, without `self`."""
    signature = inspect.signature(init, follow_wrapped=False)
    parameters = list(signature.parameters.values())
    has_self = parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL
    return signature.replace(parameters=parameters[has_self:])


@functools.cache
def _plain_parameters(init: Any) -> tuple[dict[str, Any], list[str], frozenset[str]] | None:
    """The defaults in order, what can go by position, and what must be given. None with `*args` and the like."""
    parameters = _signature(init).parameters.values()
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters):
        return None
    defaults = {each.name: each.default for each in parameters}
    positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    return defaults, positional, frozenset(each.name for each in parameters if each.default is each.empty)


def _bind(cls: Any, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    """All arguments by name, defaults included. A correct call of a plain signature is spared the slow `inspect`."""
    if parameters := _plain_parameters(cls.__init__):
        defaults, positional, required = parameters
        given = dict(zip(positional, args, strict=False)) | kwargs
        arguments = defaults | given
        if len(given) == len(args) + len(kwargs) and len(arguments) == len(defaults) and given.keys() >= required:
            return arguments
    try:
        call = _signature(cls.__init__).bind(*args, **kwargs)
    except TypeError as error:
        names = ", ".join(_signature(cls.__init__).parameters) or "no arguments"
        raise JobArgumentError(f"{cls.__name__}(): {error}. It takes {names}.") from None
    call.apply_defaults()
    return call.arguments


class JobArgumentError(SisyphusError, TypeError):
    """A job was called with arguments that its `__init__` does not take."""


def _job_id(cls: Any, arguments: dict[str, Any]) -> str:
    try:
        digest = cls.hash(arguments)
    except HashError as error:
        raise HashError(f"{cls.__name__}(): {error}") from None
    if not isinstance(digest, str) or not _VALID_HASH.fullmatch(digest) or ".." in digest.split("/")[1:]:
        raise HashError(f"{cls.__name__}.hash returned {digest!r}. Use only letters, digits and the characters .-_/")
    module = cls.__module__.removeprefix(gs.RECIPE_PREFIX + ".")
    return f"{module.replace('.', '/')}/{cls.__name__}.{digest}"


def id_by_present_code(job: "Job") -> str | None:
    """The id that a saved job's arguments get from the code that is loaded; None if they do not fit it."""
    try:
        saved = copy_arguments(job._sis_kwargs, {}, [])  # `hash` may change them
        parameters = _signature(type(job).__init__).parameters
        return _job_id(type(job), {name: saved.get(name, each.default) for name, each in parameters.items()})
    except Exception:
        return None


def _create(cls: Any, job_id: str, args: tuple, kwargs: dict[str, Any], tags: Any) -> "Job":
    path_holders: list[Any] = []
    args, kwargs = copy_arguments((args, kwargs), {}, path_holders)
    # Defaults are not copied: `__init__` may recognise one by its identity.
    arguments = _bind(cls, args, kwargs)
    path_holders += [default for name, default in _defaults_with_paths(cls.__init__) if arguments[name] is default]
    held: list[Job] = []
    paths = paths_in(path_holders, held)  # now, since `__init__` may take some out
    job = cls.__new__(cls)
    job._sis_init(job_id, arguments, tags)
    _keep_present_settings(job)
    job.__init__(*args, **kwargs)
    paths |= paths_in([vars(job)], held)
    if held:
        of_held = inputs_among(held) - paths - job._sis_inputs
        job._sis_files_of_held_jobs = frozenset(path for path in of_held if path.creator is None)
        paths |= of_held
    job._sis_inputs |= paths - {path for path in paths if path.creator is job}
    if tags is None:
        inherited = [path.creator._sis_tags if path.creator else path._tags for path in job._sis_inputs]
        if any(inherited):
            job._sis_tags = frozenset().union(*inherited)
    return job


def _keep_present_settings(job: "Job") -> None:
    """Configs change these for the jobs that follow, and a worker reads only settings.py."""
    if gs.worker_wrapper is not gs._no_wrapper:
        worker_wrappers[job._sis_job_id] = gs.worker_wrapper
    if gs.CLEANUP_ENVIRONMENT and gs._environment_of_settings != gs.DEFAULT_ENVIRONMENT_SET:
        for name, value in gs.DEFAULT_ENVIRONMENT_SET.items():
            if value != gs._environment_of_settings.get(name):
                job.set_env(name, value, verbatim=False)


@functools.cache
def _defaults_with_paths(init: Any) -> list[tuple[str, Any]]:
    return [(name, each.default) for name, each in _signature(init).parameters.items() if inputs_among([each.default])]


def _is_stand_in(cls: type) -> bool:
    """Whether the class was given another's name on purpose, to refer to that one's jobs by their ids."""
    return cls.__qualname__.rpartition(".")[2] != cls.__name__


def _definition(cls: type) -> str:
    """Where a class is written. `recipe.a.B` and `a.B` are two imports of one class, and rightly share their ids."""
    module = sys.modules.get(cls.__module__)
    return f"{cls.__qualname__} in {getattr(module, '__file__', cls.__module__)}"
