"""What stored work depends on: the ids of the shipped setups' jobs, and every default that an id leaves out.

A difference here renames users' finished jobs. After adding a setup, a job or an option, record it with
`python -m tests.test_releases.test_ids`, and check that the file only gained lines.

Before changing the ids of a released setup, copy it into `earlier_setups/`, under the name that it has in the record.
"""

import importlib
import itertools
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.test_releases import earlier_setups

RECORD = Path(__file__).with_name("ids.json")


def setup_ids():
    import setups
    from sisyphus.graph import creators, graph, with_ancestors

    ids = {}
    earlier = [module.name for module in pkgutil.iter_modules(earlier_setups.__path__)]
    for module in pkgutil.iter_modules(setups.__path__):
        names = itertools.chain([module.name], (f"{module.name}_{version}" for version in itertools.count(2)))
        for name in names:  # each earlier version keeps its name, and the shipped one takes the first that is free
            graph.targets.clear()
            source = f"{earlier_setups.__name__}.{name}" if name in earlier else f"setups.{module.name}"
            importlib.import_module(source).py()
            last = [job for target in graph.targets for job in creators(target.required)]
            ids[name] = sorted(job.job_id() for job in with_ancestors(last, set()))
            if name not in earlier:
                break
    return ids


def defaults():
    import jobs
    from jobs._identity import plain
    from runtime import specs
    from runtime.specs._base import field_defaults

    exported = [getattr(package, name) for package in (jobs, specs) for name in package.__all__]
    classes = sorted((cls for cls in exported if getattr(cls, "kind", "")), key=lambda cls: cls.kind)
    assert len({cls.kind for cls in classes}) == len(classes), "two classes have one kind"
    return {
        cls.kind: {name: repr(plain(value, name)) for name, value in field_defaults(cls).items()} for cls in classes
    }


@pytest.fixture(scope="module")
def present():
    """From a process of its own, whose graph no other test has added to."""
    return json.loads(subprocess.check_output([sys.executable, "-m", __name__, "--print"], cwd=ROOT))


@pytest.mark.parametrize("part", ["defaults", "setups"])
def test_nothing_that_ids_depend_on_has_changed(present, part):
    assert present[part] == json.loads(RECORD.read_text())[part]


if __name__ == "__main__":
    text = json.dumps({"defaults": defaults(), "setups": setup_ids()}, indent=1) + "\n"
    sys.stdout.write(text) if "--print" in sys.argv else RECORD.write_text(text)
