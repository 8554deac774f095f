import os
import subprocess
import sys
from pathlib import Path

import pytest

from runtime.file_cache import cf
from runtime.returnn.loading import load_config
from tests.support import ROOT

HOLD = "import sys; from runtime.file_cache import cf; print(cf(sys.argv[1]), flush=True); sys.stdin.read()"
CHURN = """
import sys
from runtime.file_cache import cf
for name in sys.argv[1:]:
    assert open(cf(name), "rb").read() == open(name, "rb").read()
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Six files of 1000 bytes, and a cache with room for two."""
    monkeypatch.setenv("MEROPE_FILE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MEROPE_FILE_CACHE_GB", "2.5e-6")
    paths = [tmp_path / f"{number}.bin" for number in range(6)]
    for path in paths:
        path.write_text(path.stem * 1000)
    return [str(path) for path in paths]


def job(script, *arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=ROOT, stdin=pipe, stdout=pipe, text=True)


def cached(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").glob("*/*"))


def test_a_copy_is_reused_until_the_original_changes(files, tmp_path):
    copy = cf(files[0])
    inode = os.stat(copy).st_ino
    assert Path(copy).is_relative_to(tmp_path / "cache")
    assert cf(files[0]) == cf(copy) == copy
    assert os.stat(copy).st_ino == inode
    Path(files[0]).write_text("new")
    assert Path(cf(files[0])).read_text() == "new"


def test_only_copies_that_no_job_uses_are_evicted(files, tmp_path):
    with job(HOLD, files[0]) as running:
        running.stdout.readline()
        job(HOLD, files[1]).communicate()
        assert cf(files[2]) != files[2]
        assert cached(tmp_path) == ["0.bin", "2.bin"]
        assert cf(files[3]) == files[3]
    assert cf(files[3]) != files[3]
    assert cached(tmp_path) == ["2.bin", "3.bin"]


def test_concurrent_jobs_get_whole_files_within_the_limit(files, tmp_path):
    jobs = [job(CHURN, *files[start:], *files[:start]) for start in (0, 0, 1, 3, 4)]
    for each in jobs:
        each.communicate()
    assert [each.returncode for each in jobs] == [0] * 5
    assert len(cached(tmp_path)) == 2


def test_falling_back_to_the_original(files, tmp_path, monkeypatch, caplog):
    Path(files[0]).write_text("x" * 3000)
    assert cf(files[0]) == files[0]
    assert "larger than the cache" in caplog.text
    assert cf(tmp_path) == str(tmp_path)
    monkeypatch.setenv("MEROPE_FILE_CACHE_DIR", files[1] + "/not-a-folder")
    assert cf(files[2]) == files[2]
    monkeypatch.delenv("MEROPE_FILE_CACHE_DIR")
    assert cf(files[2]) == files[2]


def test_a_sites_own_command(files, monkeypatch):
    monkeypatch.setenv("MEROPE_FILE_CACHE_COMMAND", """sh -c 'cp "$0" "$0.local" && echo "$0.local"'""")
    assert cf(files[0]) == files[0] + ".local"
    for faulty in "false", "echo nonsense", "no-such-command":
        monkeypatch.setenv("MEROPE_FILE_CACHE_COMMAND", faulty)
        assert cf(files[0]) == files[0]


def test_configs_know_cf(files, tmp_path):
    (tmp_path / "config.py").write_text(f"task = 'corpus_text'\ncorpus = cf({files[0]!r})\noutput_file = 'text'")
    assert load_config([tmp_path / "config.py"]).corpus == Path(cf(files[0])) != Path(files[0])
