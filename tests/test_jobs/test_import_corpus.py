import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jobs import BuildVocabulary, ImportCorpus
from runtime.config.loading import load_config
from runtime.formats.corpus import Corpus
from runtime.specs import SpecError
from sisyphus import tk
from tests.support import ROOT
from tests.test_runtime.test_formats.support import save, write_tone

SETUP = """
from jobs import CorpusText
from recipe import corpora
from sisyphus import tk

def py():
    data = corpora.own_data("mine", "recordings", dev="dev.csv", shards=2)
    tk.register_output("train", data.train)
    tk.register_output("dev", data.dev)
    tk.register_output("vocabulary", data.vocabulary.file)
    cached = CorpusText(tk.Path(data.dev.path, creator=data.dev.creator, cached=True))
    tk.register_output("config", cached.out_config)
"""


def digest(source, name=None, **options):
    return ImportCorpus.hash({"source": source, "name": name, **options})


def test_a_name_gives_the_same_id_on_every_site():
    assert digest("/a/train.csv", "n") == digest(tk.Path("/b/corpus"), "n", audio_root="/b/audio")
    others = [digest("/a", "n"), digest("/a", "m"), digest("/a", "n", drop_faulty=True), digest("/a"), digest("/b")]
    assert len(set(others)) == len(others)


def test_a_source_that_a_job_makes_stays_in_the_id():
    first, second = (BuildVocabulary(text, "word").out_file for text in ("/a", "/b"))
    assert digest(first, "n") != digest(second, "n")


def test_two_sources_cannot_share_a_name():
    assert ImportCorpus("/a.csv", "shared name") is ImportCorpus(source=Path("/a.csv"), name="shared name")
    with pytest.raises(SpecError, match="Both /a.csv and /b.csv are imported as 'shared name'"):
        ImportCorpus("/b.csv", "shared name")


def test_own_data_through_the_manager_with_array_tasks_and_the_file_cache(tmp_path):
    for number in range(4):
        write_tone(tmp_path / f"recordings/{number}.wav", 0.1)
        save(tmp_path / f"recordings/{number}.txt", "a b")
    save(tmp_path / "dev.csv", "Audio;Text\nrecordings/0.wav;c")
    save(tmp_path / "experiment.py", SETUP)
    shutil.copy(ROOT / "settings.py", tmp_path)
    shutil.copytree(ROOT / "recipe", tmp_path / "recipe")
    env = os.environ | {"PYTHONPATH": str(ROOT), "MEROPE_FILE_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "sisyphus", "manager", "-r", "experiment.py"]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr

    assert [len(Corpus(tmp_path / "output" / part)) for part in ("train", "dev")] == [3, 1]
    assert (tmp_path / "output/vocabulary").read_text() == "{\n'<unk>': 0,\n' ': 1,\n'a': 2,\n'b': 3,\n}\n"
    imported = tmp_path / "alias/mine/corpora/train/output"
    assert json.loads((imported / "statistics.json").read_text())["utterances"] == 4
    assert (imported / "lengths.png").read_bytes().startswith(b"\x89PNG")
    assert load_config([tmp_path / "output/config"]).corpus.is_relative_to(tmp_path / "cache")
