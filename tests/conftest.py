import gc
import logging
import sys

import pytest

from tests.slurm_cluster import running_cluster
from tests.support import ROOT, missing


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds third-party audio and sample files."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        missing("needs the folder ../shared with audio and sample files")
    return folder


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """A tiny labelled corpus: see tests/tiny.py."""
    from tests.tiny import write_tones

    return write_tones(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="session")
def slurm():
    """A real two-node Slurm. Add its `environment` to that of the processes that use it."""
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def in_process():
    """Undoes what a command does to its process."""
    handlers, level = logging.root.handlers[:], logging.getLogger("runtime").level
    yield
    logging.root.handlers[:] = handlers
    logging.getLogger("runtime").setLevel(level)


@pytest.fixture
def quick_tracing(monkeypatch):
    """torch describes each step of an export if this logger has a handler, and pytest gives it one."""
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "addHandler", lambda _: None)


@pytest.fixture(autouse=True)
def _undo_global_modes():
    """Tasks expect a process of their own, and tests call parts of them directly."""
    yield
    gc.unfreeze()
    if torch := sys.modules.get("torch"):
        torch.set_grad_enabled(True)
        torch.set_flush_denormal(False)
