"""What the user asked for. Only the jobs that some target needs are run."""

import logging
import os
import pprint
import time
from collections.abc import Callable, Iterable
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.delayed_ops import DelayedBase
from sisyphus.files import point_link, write_atomically
from sisyphus.job_path import AbstractPath
from sisyphus.private_api import lacks
from sisyphus.tools import extract_paths

log = logging.getLogger(__name__)

#: What this process has put behind each link under `output/`.
_linked: dict[str, AbstractPath] = {}


@lacks("required_full_list")
class Target:
    """Needs some paths, and acts once all of them are available."""

    #: Seconds between calls of `refresh` until then; None for never.
    refresh_period: float | None = None

    def __init__(self, name: str, required: Iterable[AbstractPath]) -> None:
        self.name = name
        self.required = list(required)

    def complete(self) -> None:
        """Called by the manager, once."""

    def refresh(self) -> None:
        """Show what is known so far."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class OutputLink(Target):
    """A link under `output/`."""

    def __init__(self, name: str, path: AbstractPath) -> None:
        super().__init__(name, [path])
        self.path = self._sis_path = path  # RWTH's recipes read the second
        self.prefix = gs.ALIAS_AND_OUTPUT_SUBDIR

    def links(self) -> list[str]:
        """One for each prefix under which the path's job was constructed, relative to the setup folder."""
        prefixes = self.path.creator._sis_alias_prefixes if self.path.creator else (self.prefix,)
        return [os.path.join(gs.OUTPUT_DIR, prefix, self.name) for prefix in prefixes]

    def complete(self) -> None:
        for link in self.links():
            earlier, _linked[link] = _linked.get(link, self.path), self.path
            if earlier is not self.path and earlier.get_path() != self.path.get_path():
                log.warning(
                    f"Warning: {link} is registered for both {earlier.rel_path()} and {self.path.rel_path()}. "
                    "It now leads to the second. Give each a name of its own."
                )
            if point_link(os.path.join(gs.BASE_DIR, link).rstrip("/"), self.path.get_path()):
                _note_finished(f"Finished output: {link} (-> {self.path.rel_path()})")


class Report(Target):
    """A text file under `output/` that shows values as they come in."""

    def __init__(self, name: str, values: Any, template: Any, required: Any, update_frequency: float) -> None:
        super().__init__(name, extract_paths(values if required is None else required))
        self.values = values
        self.template = template
        self.refresh_period = update_frequency
        self.file = os.path.join(gs.BASE_DIR, gs.OUTPUT_DIR, gs.ALIAS_AND_OUTPUT_SUBDIR, name)

    def text(self) -> str:
        if callable(self.template):
            return str(self.template(self.values))
        if self.template is not None:
            return self.template.format(**self.values)
        if callable(self.values) and not isinstance(self.values, DelayedBase):
            return str(self.values())
        return pprint.pformat(_current(self.values), width=120) + "\n"

    def refresh(self) -> None:
        os.makedirs(os.path.dirname(self.file), exist_ok=True)
        write_atomically(self.file, self.text())

    def complete(self) -> None:
        self.refresh()


class Callback(Target):
    """A function that the manager calls, and that may register further targets."""

    def __init__(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any], name: str = "") -> None:
        super().__init__(name or f"callback {getattr(function, '__name__', function)}", extract_paths((args, kwargs)))
        self._call = (function, args, kwargs)
        self.called = False
        self._error: Exception | None = None

    def call(self) -> None:
        """Only the first time has an effect. An exception is kept for `complete`."""
        if not self.called:
            self.called = True
            function, args, kwargs = self._call
            try:
                function(*args, **kwargs)
            except Exception as error:
                self._error = error

    def complete(self) -> None:
        self.call()
        if self._error:
            raise self._error


def _current(value: Any) -> Any:
    """The value with everything delayed filled in; None stands for what is not set yet."""
    if isinstance(value, DelayedBase):
        return value.get() if value.is_set() else None
    if isinstance(value, dict):
        return {key: _current(item) for key, item in value.items()}
    return type(value)(map(_current, value)) if type(value) in (list, tuple) else value


def _note_finished(message: str) -> None:
    path = os.path.join(gs.BASE_DIR, gs.FINISHED_LOG)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a", encoding="utf-8") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')}: {message}\n")
