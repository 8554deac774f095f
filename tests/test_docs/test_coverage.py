"""The manual names every job, spec, option, task and config key."""

import dataclasses
import re

import jobs
from runtime import specs
from runtime.specs.configs import config_classes
from tests.support import ROOT
from tests.test_docs.pages import PAGES, blocks, inline_code


def words(*pages):
    code = [text for page in pages for text in (*inline_code(page), *(block.code for block in blocks(page)))]
    return set(re.findall(r"\w+", " ".join(code)))


def fields(cls):
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def test_every_public_job_and_spec_is_named_with_its_options():
    known = words(*PAGES)
    public = {name: getattr(package, name) for package in (jobs, specs) for name in package.__all__}
    assert [name for name in public if name not in known] == []
    assert [f"{name}.{field}" for name, cls in public.items() for field in fields(cls) if field not in known] == []


def test_every_job_is_on_the_page_of_jobs():
    known = words(ROOT / "docs/jobs.md")
    assert [name for name in jobs.__all__ if name not in known] == []


def test_every_task_is_named_with_its_keys():
    known = words(ROOT / "docs/runtime.md", ROOT / "docs/keys.md")
    tasks = {task: cls for task, cls in config_classes().items() if cls.__module__.startswith("runtime.")}
    del tasks["config"], tasks["function"]  # their fields come from `task = "config:NAME"` and "module:function"
    known.add("reload")  # the loader provides it
    assert [task for task in tasks if task not in known] == []
    assert [f"{task}: {key}" for task, cls in tasks.items() for key in fields(cls) if key not in known] == []
