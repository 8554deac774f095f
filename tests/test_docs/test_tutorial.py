"""The tutorial, on tones and with a shrunken model."""

import json
import os
import shutil
import subprocess
import sys

from runtime.formats.corpus import Corpus
from tests.support import ROOT
from tests.test_docs.pages import TUTORIAL, blocks

SHRINKING = """
MODEL = MODEL.replace(encoder=ConvNext(layers=1, dim=16, kernel=3))
TRAINING = TRAINING.replace(epochs=4, batch_seconds=2)
"""


def run_module(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "SIS_GPUS": "0"}
    subprocess.run([sys.executable, "-m", *arguments], cwd=folder, env=environment, check=True, timeout=900)


def write_data(folder, tones):
    [example] = blocks(TUTORIAL, "csv")
    header = example.code.splitlines()[0]
    (folder / "wav").mkdir(parents=True)
    for name, corpus in {"train": tones.train, "dev": tones.dev, "test": tones.dev, "new": tones.dev}.items():
        rows = []
        for utterance in Corpus(corpus):
            shutil.copy(utterance.audio, folder / f"wav/{utterance.tag}.wav")
            rows.append(f"wav/{utterance.tag}.wav,{utterance.text},anna")
        if name == "new":
            rows[2] = rows[2].replace("wav/", "wav/misspelt-")
        (folder / f"{name}.csv").write_text("\n".join([header, *rows]) + "\n")
    shutil.copy(folder / "wav/dev-0.wav", folder / "wav/7_theo_0.wav")


def test_the_tutorial_shows_the_shipped_setup():
    assert (ROOT / "setups/own_data.py").read_text().endswith(blocks(TUTORIAL, "python")[0].code)


def test_the_tutorial_from_a_csv_file_to_a_transcript(tones, tmp_path):
    run_module(tmp_path, "sisyphus", "init", "my-asr")
    setup = tmp_path / "my-asr"
    write_data(setup / "data", tones)
    with open(setup / "setups/own_data.py", "a") as file:
        file.write(SHRINKING)
    run_module(setup, "tests.test_docs.follow_tutorial")

    transcript = json.loads((setup / "transcript.json").read_text())
    assert [(line.split()[1], status) for line, status, _ in transcript] == [
        *[("dump", 0), ("manager", 0)],
        *[("why", 0), ("manager", 0)],
        *[("manager", 1), ("log", 0), ("manager", 0)],
        ("transcribe", 0),
    ], transcript
    printed = {line.split()[1]: output for line, _, output in transcript}
    assert printed["why"].partition(" to run")[0] in TUTORIAL.read_text()
    assert "new.csv, line 4: missing audio" in printed["log"]
    assert "trigram" in printed["manager"]
    assert printed["transcribe"].startswith("data/wav/7_theo_0.wav\t")

    rows = json.loads((setup / "output/own_data/results.json").read_text())["rows"]
    assert {(row["system"], row["test_set"]) for row in rows} == {
        (system, test_set) for system in ("greedy", "trigram") for test_set in ("test", "new")
    }
    assert "<audio" in (setup / "output/own_data/report.html").read_text()
    assert len(list(setup.glob("work/jobs/training/Train.*"))) == 2
    assert len(list(setup.glob("work/jobs/training/InitModel.*"))) == 1
