"""Corpora that are not in UTF-8. chardet is not offered ENCODING, so only naming it gives the right words."""

import json

import numpy as np
import pytest
import soundfile

from jobs import ImportCorpus
from runtime.cli import main
from runtime.formats.corpus import Corpus
from runtime.specs import SpecError
from runtime.specs.configs.import_corpus import ImportCorpusConfig
from runtime.tasks import import_corpus

WORDS, ENCODING = "ačiū už žinutę", "cp1257"
BLISS = '<corpus name="c"><recording name="r" audio="a.wav"><segment><orth>{}</orth></segment></recording></corpus>'


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": f"audio,text\na.wav,{WORDS}"},
        {"a.jsonl": json.dumps({"audio": "a.wav", "text": WORDS}, ensure_ascii=False)},
        {"a.json": json.dumps([{"audio": "a.wav", "text": WORDS}], ensure_ascii=False)},
        {"a.xml": BLISS.format(WORDS)},
        {"a.txt": WORDS},
        {"wav.scp": "a a.wav", "text": f"a {WORDS}"},
    ],
    ids=" ".join,
)
def test_import_and_dump(tmp_path, capsys, files):
    source = tmp_path / "source"
    source.mkdir()
    soundfile.write(source / "a.wav", np.zeros(800), 8000)
    for name, content in files.items():
        (source / name).write_text(content, encoding=ENCODING)
    assert main(["dump", str(source), "--encoding", ENCODING]) == 0
    assert json.loads(capsys.readouterr().out)["text"] == WORDS
    import_corpus.run(ImportCorpusConfig(source=str(source), encoding=ENCODING, output_dir=str(tmp_path)))
    assert [utterance.text for utterance in Corpus(tmp_path / "corpus.jsonl")] == [WORDS]


@pytest.mark.parametrize(
    ("encoding", "sentences"),
    [
        ("cp1252", "déjà vu, naïve, très bien, à côté de l’église, il a été là, une fenêtre fermée"),
        ("cp1252", "perché no, il treno è già partito, domani andiamo in città, ci vediamo più tardi, lui non può"),
        ("cp1252", "você é, não sei, está lá, a estação é ali, três irmãos, às vezes"),
        ("cp1252", "på torget, två öl, här är jag, så länge, för många år, går det"),
        ("cp1250", "cześć, dzień dobry, proszę bardzo, już idę, gdzie są, mały żółw"),
        ("cp1251", "да, нет, привет, как дела, это я, до свидания"),
    ],
    ids=["French", "Italian", "Portuguese", "Swedish", "Polish", "Russian"],
)
def test_the_short_transcripts_of_a_folder_are_detected_together(tmp_path, capsys, encoding, sentences):
    """chardet misreads the first sentence of each Western language by itself."""
    texts = [*sentences.split(", "), "plain", "saved anew: ñ"]
    for number, text in enumerate(texts):
        soundfile.write(tmp_path / f"{number}.wav", np.zeros(800), 8000)
        (tmp_path / f"{number}.txt").write_text(text, encoding="utf-8" if text is texts[-1] else encoding)
    assert main(["dump", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert [json.loads(line)["text"] for line in printed.out.splitlines()] == texts
    assert printed.err.count("Reading") == 1


@pytest.mark.parametrize(("name", "layout"), [("text", "u1 {}"), ("a.trn", "{} (u1)"), ("a.csv", "id,text\nu1,{}")])
def test_score(tmp_path, capsys, name, layout):
    legacy, modern = str(tmp_path / name), str(tmp_path / "utf8")
    (tmp_path / name).write_text(layout.format(WORDS), encoding=ENCODING)
    (tmp_path / "utf8").write_text(f"u1 {WORDS}", encoding="utf-8")
    for arguments in [legacy, modern, "--encoding"], [modern, legacy, "--hyp-encoding"]:
        assert main(["score", "--json", *arguments, ENCODING]) == 0
        assert json.loads(capsys.readouterr().out)["wer"] == 0


def test_the_job_passes_it_on_and_refuses_an_unknown_one(tmp_path):
    assert ImportCorpus(str(tmp_path), encoding=ENCODING).config().encoding == ENCODING
    with pytest.raises(SpecError, match="no encoding 'ansi-pl'"):
        ImportCorpus(str(tmp_path), encoding="ansi-pl")
