import json

import numpy as np
import pytest

from runtime.corpus import shards as corpus_shards
from runtime.errors import DataError
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.hdf import write_hdf
from runtime.specs import Vocabulary
from runtime.specs.configs.import_corpus import ImportCorpusConfig, SplitCorpusConfig
from runtime.tasks import import_corpus, run_task
from tests.test_runtime.test_formats.support import assert_problems, save, write_tone

SOUND = [
    "id,audio,text,start,end,channel",
    "whole,mono.wav,one,,,",
    "right,stereo.flac,two one,0.5,2.04,1",
    "accent,é.wav,two,,,",
]
FAULTY = {
    "gone,none.wav,one,,,": "line 5: missing audio: 'gone': there is no file .*none.wav",
    "cut,cut.wav,one,,,": "line 6: unreadable audio: 'cut': .*truncated",
    "whole,mono.wav,two,,,": "line 7: duplicate id: 'whole' is also in .*line 2",
    "late,mono.wav,one,0.5,1.5,": "line 8: segment past the end: 'late': it lasts until 1.50 s, .* ends at 1.00 s",
    "silent,mono.wav,,,,": "line 9: empty transcript",
    "odd,mono.wav,one drei,,,": "line 10: unknown symbol: 'odd': the vocabulary lacks 'drei'",
    "third,stereo.flac,one,,,2": "line 11: missing channel",
    "nothing,mono.wav,one,0.5,0.5,": "line 12: empty audio",
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(import_corpus, "plot_lengths", lambda *_: None)  # slow; the test of the job looks at it
    write_tone(tmp_path / "mono.wav")
    write_tone(tmp_path / "e\u0301.wav", 0.25)
    write_tone(tmp_path / "stereo.flac", 2, channels=2, rate=16000)
    save(tmp_path / "cut.wav", (tmp_path / "mono.wav").read_bytes()[:5000])
    return ImportCorpusConfig(
        source=save(tmp_path / "manifest.csv", "\n".join([*SOUND, *FAULTY])),
        vocabulary=Vocabulary(file=save(tmp_path / "vocab", "one\ntwo"), unit="word"),
        output_dir=tmp_path / "out",
    )


def test_all_problems_are_reported_at_once_and_no_corpus_is_written(config):
    with pytest.raises(DataError, match="8 problems beside 3 sound utterances") as raised:
        run_task(config)
    lines = (config.output_dir / "problems.txt").read_text().splitlines()
    assert_problems(lines, *FAULTY.values())
    assert all(line in str(raised.value) for line in lines)
    assert [path.name for path in config.output_dir.iterdir()] == ["problems.txt"]


def test_faulty_entries_are_left_out_on_request_and_counted(config):
    run_task(config.replace(drop_faulty=True))
    corpus = Corpus(config.output_dir / "corpus.jsonl")
    assert {each.tag: each.duration for each in corpus} == {"whole": 1, "right": 1.5, "accent": 0.25}
    assert [np.abs(read_audio(each, 8000)).max() for each in corpus] == pytest.approx([0.1, 0.2, 0.1], abs=0.02)
    statistics = json.loads((config.output_dir / "statistics.json").read_text())
    assert (statistics["utterances"], statistics["words"], statistics["seconds"]["total"]) == (3, 4, 2.75)
    assert statistics["sample_rates"] == {"8000": 2, "16000": 1}
    assert sum(statistics["seconds"]["histogram"]["counts"]) == 3
    assert sum(statistics["problems"].values()) == 8


def test_empty_transcripts_and_unknown_symbols_can_be_allowed(config):
    run_task(
        config.replace(drop_faulty=True, keep_empty=True, vocabulary=config.vocabulary.replace(unknown_label="one"))
    )
    assert [each.tag for each in Corpus(config.output_dir / "corpus.jsonl")][3:] == ["silent", "odd"]


def test_shards_give_the_same_files_even_if_one_did_not_run(config, monkeypatch):
    def outputs():
        return {path.name: path.read_bytes() for path in config.output_dir.iterdir()}

    monkeypatch.setattr(corpus_shards, "PART_ENTRIES", 2)
    config = config.replace(drop_faulty=True, shards=3)
    run_task(config)
    unsharded = outputs()
    run_task(config.replace(step="list"))
    for shard in 3, 1:
        run_task(config.replace(step="check", shard=shard))
    assert len(list(config.output_dir.glob("parts/checked.*"))) == 4
    run_task(config)
    assert outputs() == unsharded


def test_after_a_failure_the_corrected_source_is_read(config):
    run_task(config.replace(step="list"))
    with pytest.raises(DataError):
        run_task(config)
    save(config.source, "\n".join(SOUND))
    run_task(config)
    assert len(Corpus(config.output_dir / "corpus.jsonl")) == 3


def test_a_corpus_without_utterances_is_refused(config):
    save(config.source, SOUND[0])
    with pytest.raises(DataError, match="lists no utterances"):
        run_task(config)


def test_an_hdf_file_is_refused_with_what_to_do_instead(config):
    write_hdf(config.source, [("a", {"data": [1]})])
    with pytest.raises(DataError, match="is an HDF file.*skip the import.*extern_data"):
        run_task(config)


def test_commands_run_only_when_allowed(config, tmp_path):
    save(tmp_path / "data/train/wav.scp", "a echo >> ran; cat mono.wav |\nb echo sorry >&2; false |")
    config = config.replace(source=tmp_path / "data/train", keep_empty=True, drop_faulty=True)
    with pytest.raises(DataError, match="is not run"):
        run_task(config)
    assert not (tmp_path / "ran").exists()
    run_task(config.replace(run_commands=True))
    [utterance] = Corpus(config.output_dir / "corpus.jsonl")
    assert len(read_audio(utterance, 8000)) == 8000
    assert "failed with status 1: sorry" in (config.output_dir / "problems.txt").read_text()


def test_splitting_keeps_groups_together_and_loses_nothing(tmp_path):
    utterances = [Utterance(tag=f"u{number}", speaker=f"s{number % 10}", duration=0) for number in range(50)]
    write_corpus(tmp_path / "all.jsonl", utterances)
    config = SplitCorpusConfig(
        corpus=tmp_path / "all.jsonl", dev=0.15, test=0.1, by="speaker", random_seed=0, output_dir=tmp_path
    )
    run_task(config)
    parts = [Corpus(tmp_path / part / "corpus.jsonl") for part in ("train", "dev", "test")]
    assert [len(part) for part in parts] == [35, 10, 5]
    assert [len({each.speaker for each in part}) for part in parts] == [7, 2, 1]
    assert {each for part in parts for each in part} == set(utterances)
    with pytest.raises(DataError, match="too few to leave any for training"):
        run_task(config.replace(dev=0.85))
    with pytest.raises(DataError, match="'u0' has no recording"):
        run_task(config.replace(by="recording"))
