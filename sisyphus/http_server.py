"""The one function of RWTH's web server that recipes import."""

import html
from typing import Any

from sisyphus.job import Job
from sisyphus.job_path import AbstractPath

__all__ = ["object_to_html"]


def object_to_html(obj: Any) -> str:
    """A value as nested HTML lists, with all text escaped."""
    if isinstance(obj, dict):
        return _list([f"{html.escape(str(key))}: {object_to_html(value)}" for key, value in obj.items()])
    if isinstance(obj, (list, tuple, set, frozenset)):
        return _list([object_to_html(item) for item in obj])
    if isinstance(obj, AbstractPath):
        return html.escape(obj.rel_path())
    return html.escape(obj.job_id() if isinstance(obj, Job) else str(obj))


def _list(items: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{item}</li>' for item in items)}</ul>"
