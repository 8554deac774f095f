import dataclasses
import json
import random

import pytest

from jobs import (
    ConcatCorpora,
    FilterCorpus,
    HoldOutSpeakers,
    NormalizeCorpus,
    NormalizeText,
    PseudoLabel,
    SubsetCorpus,
)
from recipe import corpora
from runtime.formats import nist
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.search_output import write_best
from runtime.specs import Normalization, SpecError
from tests.one_process import run_jobs, with_inputs

PLAIN = Normalization(ignore_case=True, strip_punctuation=True, drop_bracketed=True)
CALLS = [
    Utterance(tag="a", text="Hello, World!", duration=1.0, speaker="anna", language="en", attributes={"age": 31.0}),
    Utterance(tag="b", text="[noise]", duration=0.5, speaker="ben", language="en"),
    Utterance(tag="c", text="Grüße aus Köln 4711", duration=4.0, speaker="84", language="de"),
    Utterance(tag="d", text="far too many words for so short a time", duration=1.0, speaker="anna"),
]


@pytest.fixture
def saved(tmp_path):
    def save(utterances, name="corpus"):
        write_corpus(tmp_path / f"{name}.jsonl", utterances)
        return str(tmp_path / f"{name}.jsonl")

    return save


@pytest.fixture
def refusal(run, capsys):
    def message(job):
        with pytest.raises(Exception, match="ended without writing"):
            run(job)
        return capsys.readouterr().err

    return message


def tags(path):
    return [utterance.tag for utterance in Corpus(path.get_path())]


def reasons(job):
    with open(job.out_dropped.get_path()) as lines:
        return {entry["tag"]: entry["reason"] for entry in map(json.loads, lines)}


def test_normalising_changes_only_the_text_and_says_what_it_dropped(run, saved):
    job = run(NormalizeCorpus(saved(CALLS), PLAIN))
    assert Corpus(job.out_corpus.get_path())[0] == dataclasses.replace(CALLS[0], text="hello world")
    assert reasons(job) == {"b": "no words"}
    with open(job.out_summary.get_path()) as file:
        summary = json.load(file)
    assert summary["kept"] == {"utterances": 3, "hours": round(6 / 3600, 6)}
    assert summary["dropped"] == {"no words": {"utterances": 1, "hours": round(0.5 / 3600, 6)}}
    assert tags(run(NormalizeCorpus(saved(CALLS), PLAIN, keep_empty=True)).out_corpus) == list("abcd")
    with open(run(NormalizeText(saved(CALLS[:3]), PLAIN)).out_text.get_path()) as text:
        assert text.read() == "hello world\ngrüße aus köln 4711\n"


@pytest.mark.parametrize(
    ("conditions", "dropped"),
    [
        ({"min_seconds": 1, "max_seconds": 1}, {"b": "min_seconds", "c": "max_seconds"}),
        ({"min_words": 2, "max_words": 4}, {"b": "min_words", "d": "max_words"}),
        (
            {"min_characters_per_second": 4.1, "max_characters_per_second": 14},
            {"c": "min_characters_per_second", "d": "max_characters_per_second"},
        ),
        ({"keep_text": "o\u0308|World", "drop_text": r"\d"}, {"b": "keep_text", "c": "drop_text", "d": "keep_text"}),
        ({"keep": {"language": ["en", "de"]}, "drop": {"speaker": [84]}}, {"c": "drop speaker", "d": "keep language"}),
        ({"drop": {"age": [31], "tag": ["b", "absent"]}}, {"a": "drop age", "b": "drop tag"}),
    ],
)
def test_filters_name_the_condition_that_failed(run, saved, conditions, dropped):
    job = run(FilterCorpus(saved(CALLS), **conditions))
    assert reasons(job) == dropped
    assert list(Corpus(job.out_corpus.get_path())) == [each for each in CALLS if each.tag not in dropped]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda corpus: FilterCorpus(corpus, min_seconds=9), "No utterance is left (min_seconds: 4 utterances"),
        (lambda corpus: FilterCorpus(corpus, drop={"speakers": ["anna"]}), "Did you mean 'speaker'?"),
        (lambda corpus: HoldOutSpeakers(corpus, ["anna", "Ben"]), "has no speaker 'Ben'. It has '84', 'anna', 'ben'"),
        (lambda corpus: SubsetCorpus(corpus, hours=1), "so no subset has 1"),
        (lambda corpus: SubsetCorpus(corpus, share=0.5, by="recording"), "'a' has no recording"),
    ],
)
def test_what_the_corpus_cannot_give_is_an_error(refusal, saved, make, message):
    assert message in refusal(make(saved(CALLS)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: FilterCorpus("c", min_words=3, max_words=2),
        lambda: FilterCorpus("c", drop_text="[noise"),
        lambda: FilterCorpus("c", keep={"speaker": "anna"}),
        lambda: SubsetCorpus("c"),
        lambda: SubsetCorpus("c", share=10),
        lambda: HoldOutSpeakers("c", "anna"),
        lambda: ConcatCorpora([]),
        lambda: PseudoLabel("c", "best", min_confidence=0.5),
        lambda: PseudoLabel("c", "best", "ctm", min_confidence=90),
    ],
)
def test_wrong_arguments_are_refused_in_the_graph(make):
    with pytest.raises(SpecError):
        make()


def test_subsets_are_seeded_nested_and_independent_of_the_order(run, saved):
    rng = random.Random(0)
    many = [Utterance(tag=f"u{i}", duration=rng.uniform(10, 60), speaker=f"s{i % 20}") for i in range(200)]
    corpus = saved(many)
    tenth, half = run(SubsetCorpus(corpus, share=0.1)), run(SubsetCorpus(corpus, share=0.5))
    assert (len(tags(tenth.out_corpus)), len(tags(half.out_corpus))) == (20, 100)
    assert set(tags(tenth.out_corpus)) < set(tags(half.out_corpus))
    assert sorted(tags(half.out_corpus) + tags(half.out_rest)) == sorted(each.tag for each in many)
    assert tags(run(SubsetCorpus(saved(many[::-1], "back"), share=0.1)).out_corpus) == tags(tenth.out_corpus)[::-1]
    assert tags(run(SubsetCorpus(corpus, share=0.1, seed=1)).out_corpus) != tags(tenth.out_corpus)
    assert len(tags(run(SubsetCorpus(corpus, share=1)).out_corpus)) == 200
    assert 3600 <= Corpus(run(SubsetCorpus(corpus, hours=1)).out_corpus.get_path()).durations.sum() < 3660
    drawn = Corpus(run(SubsetCorpus(corpus, share=0.21, by="speaker")).out_corpus.get_path())
    assert (len(drawn), len({each.speaker for each in drawn})) == (50, 5)


def test_named_speakers_are_held_out(run, saved):
    job = run(HoldOutSpeakers(saved(CALLS), ["anna", 84]))
    assert (tags(job.out_corpus), tags(job.out_held_out)) == (["b"], ["a", "c", "d"])


def test_joined_corpora_never_have_a_tag_twice(run, saved, refusal):
    first, second = saved(CALLS[:3], "first"), saved(CALLS[2:], "second")
    job = run(ConcatCorpora([first, second]))
    assert (list(Corpus(job.out_corpus.get_path())), reasons(job)) == (CALLS, {"c": "duplicate"})
    other = saved([Utterance(tag="a", text="other", recording="r")], "other")
    assert "Give the corpora as a dict" in refusal(ConcatCorpora([first, other]))
    named = Corpus(run(ConcatCorpora({"y": other, "x": first})).out_corpus.get_path())
    assert [each.tag for each in named] == ["x/a", "x/b", "x/c", "y/a"]
    assert (named[3].recording, named[0].attributes) == ("y/r", {"age": 31, "corpus": "x"})


def test_pseudo_labels_get_their_own_confidences_where_segments_overlap(run, saved, tmp_path):
    spoken = {  # start, and each word with its confidence
        "sure": (0.0, {"good": 1.0, "morning": 0.9}),
        "over": (0.5, {"um": 0.2, "what": 0.4}),
        "late": (5000.0, {"good": 0.8}),
        "mute": (9.0, {}),
    }
    utterances = [Utterance(tag=tag, start=start, duration=2, recording="a b") for tag, (start, _) in spoken.items()]
    write_best(tmp_path / "best.py", {tag: " ".join(words) for tag, (_, words) in spoken.items()})
    timed = [
        nist.framed_word(utterance, word, position, position + 1, confidence)
        for utterance in utterances
        for position, (word, confidence) in enumerate(spoken[utterance.tag][1].items())
    ]
    nist.write_ctm(tmp_path / "search.ctm", timed)
    corpus = saved([*utterances, Utterance(tag="unheard", duration=1)])
    job = run(PseudoLabel(corpus, tmp_path / "best.py", tmp_path / "search.ctm", min_confidence=0.8))
    assert [(each.text, each.attributes) for each in Corpus(job.out_corpus.get_path())] == [
        ("good morning", {"confidence": 0.95}),
        ("good", {"confidence": 0.8}),
    ]
    assert reasons(job) == {"over": "min_confidence", "mute": "no words", "unheard": "no hypothesis"}
    assert tags(run(PseudoLabel(corpus, tmp_path / "best.py")).out_corpus) == ["sure", "over", "late"]


def test_pseudo_labels_refuse_two_hypotheses_for_one_tag(refusal, saved, tmp_path):
    (tmp_path / "best.py").write_text("{\n'a': 'one',\n'a': 'two',\n}\n")
    assert "'a' occurs twice" in refusal(PseudoLabel(saved(CALLS), tmp_path / "best.py"))


def test_own_data_reads_its_text_in_the_named_encoding(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "lm.txt").write_text("Déjà vu\n", encoding="cp1252")  # chardet takes it for Cyrillic
    data = corpora.own_data("encoded", "/recordings", text="~/lm.txt", text_encoding="cp1252")
    run_jobs([data.text.creator])
    with open(data.text, encoding="utf-8") as text:
        assert text.read() == "Déjà vu\n"
    with pytest.raises(SpecError, match="no encoding 'ansi-fr'"):
        corpora.own_data("encoded", "/recordings", text="~/lm.txt", text_encoding="ansi-fr")


def test_own_data_splits_no_characters_in_training_transcripts():
    plain, split = (
        corpora.own_data("unsplit", "/recordings", normalization=PLAIN.replace(split_characters=each))
        for each in (False, True)
    )
    assert split == plain


def test_own_data_joins_and_normalises_its_sources(run, tones, tmp_path, monkeypatch):
    monkeypatch.setattr("runtime.tasks.import_corpus.plot_lengths", lambda path, _: path.touch())
    for number, utterance in enumerate(Corpus(tones.dev)[:2]):
        (tmp_path / f"{number}.csv").write_text(f"id,audio,text\nu{number},{utterance.audio},Tone {number}!\n")
    (tmp_path / "lm.txt").write_text("Some, Text.\n")
    both = [tmp_path / "0.csv", tmp_path / "1.csv"]
    data = corpora.own_data("joined", both, {"x": both[0]}, both[1], text=tmp_path / "lm.txt", normalization=PLAIN)
    run_jobs(with_inputs(path.creator for path in (data.train, data.dev, data.tests["test"], data.text)))
    found = [[(each.tag, each.text) for each in Corpus(path)] for path in (data.train, data.dev, data.tests["test"])]
    assert found == [[("u0", "tone 0"), ("u1", "tone 1")], [("x/u0", "tone 0")], [("u1", "Tone 1!")]]
    with open(data.text) as text:
        assert text.read() == "some text\n"
