"""Few different words make many alignments tie, and ties are where scorers disagree."""

import collections
import itertools
import random

import pytest

from runtime.formats import nist
from runtime.formats.corpus import Utterance, write_corpus
from runtime.formats.search_output import write_best
from runtime.scoring.outputs import write_outputs
from runtime.scoring.results import describe
from runtime.scoring.transcripts import read_references
from tests.test_runtime.test_scoring.support import kinds, sclite, scored, sctk


def words(rng, vocabulary="a b c", least=0, most=10):
    return " ".join(rng.choices(vocabulary.split(), k=rng.randint(least, most)))


def trn_files(folder, make_reference, make_hypothesis=words, count=600):
    rng = random.Random(0)
    for name, make in {"ref": make_reference, "hyp": make_hypothesis}.items():
        nist.write_trn(folder / f"{name}.trn", {f"s{index % 3}-{index}": make(rng) for index in range(count)})
    return folder / "ref.trn", folder / "hyp.trn"


def with_alternatives(rng, least=1, depth=2):
    if not depth:
        return words(rng, least=least, most=2) or "@"
    choices = " / ".join(with_alternatives(rng, least, rng.randrange(depth)) for _ in range(rng.randint(2, 3)))
    return f"{words(rng, most=2)} {{ {choices} }} {words(rng, most=2)}"


@pytest.mark.parametrize(
    "make_reference, flags, options",
    [
        (words, ["-s"], {}),
        (lambda rng: words(rng, "a A b B é"), ["-s"], {}),
        (lambda rng: words(rng, "a A b B é"), [], {"ignore_case": True}),
        (lambda rng: words(rng, "a b c (a) (b)"), [], {}),
        (lambda rng: words(rng, "a b c (a) (b)"), ["-D"], {"optional_words": True}),
        (with_alternatives, [], {}),
        (lambda rng: with_alternatives(rng, least=0), [], {}),
    ],
    ids=["plain", "case", "no case", "parentheses", "optional words", "alternatives", "empty alternatives"],
)
def test_alignments_are_equal(tmp_path, make_reference, flags, options):
    files = trn_files(tmp_path, make_reference)
    assert {each.tag: kinds(each) for each in scored(*files, **options)} == sclite(*files, *flags)


@pytest.mark.parametrize(
    "make, flags",
    [
        (lambda rng: with_alternatives(rng, least=0), []),
        (lambda rng: words(rng, "a b c (a) (b)"), ["-D"]),
        (lambda rng: words(rng, r"a b @ a;x b;;y a\;x a* a** \b {a/b} {a/} {c}"), []),
    ],
    ids=["alternatives", "optional words", "tags and the like"],
)
def test_hypotheses_have_the_same_notation(tmp_path, make, flags):
    files = trn_files(tmp_path, make, make, count=150)
    assert {each.tag: kinds(each) for each in scored(*files, bool(flags))} == sclite(*files, *flags)


def test_split_characters_give_sclites_mixed_error_rate(tmp_path):
    def mixed(rng):
        return words(rng, "我们 我 们ok ok 好 コー", most=6)

    files = trn_files(tmp_path, mixed, mixed, count=150)
    ours = {each.tag: kinds(each) for each in scored(*files, split_characters=True)}
    assert ours == sclite(*files, "-s", "-c", "NOASCII")


def test_timed_alternatives_and_names_in_another_case(tmp_path):
    rng = random.Random(3)
    segments, lines = [], []
    for recording in range(10, 50):
        segments += [nist.Segment(f"r{recording}", "a", "s", at, at + 4, words(rng, most=5)) for at in (0, 4, 8)]
        track = f"R{recording} A"
        for start in range(0, 12, 3):
            choices = [
                "".join(
                    f"{track} {start + at} 0.5 {word}\n" for at, word in enumerate(words(rng, "a b c", 1, 3).split())
                )
                for _ in range(rng.randint(1, 3))
            ]
            joined = f"{track} * * <ALT>\n".join(choices)
            lines.append(f"{track} * * <ALT_BEGIN>\n{joined}{track} * * <ALT_END>\n" if choices[1:] else joined)
    files = tmp_path / "ref.stm", tmp_path / "hyp.ctm"
    nist.write_stm(files[0], segments)
    files[1].write_text("".join(lines))
    assert list(map(kinds, scored(*files))) == list(sclite(*files).values())


def test_character_errors_are_equal(tmp_path):
    files = trn_files(tmp_path, *2 * [lambda rng: words(rng, "ab bä cab 語 a")], count=200)
    theirs = {
        tag: (len(edits) - edits.count("I"), len(edits) - edits.count("C"))
        for tag, edits in sclite(*files, "-c").items()
    }
    assert {each.tag: (each.characters, each.character_errors) for each in scored(*files)} == theirs


@pytest.mark.parametrize("step", [0.25, 0.01])
def test_timed_words_go_to_the_same_segments(tmp_path, step):
    """Words fall in gaps, on borders, in overlaps and in ignored stretches, and some channels have none."""
    rng = random.Random(1)
    segments, timed = [], []
    for recording, channel in itertools.product(range(40), "AB"):
        track = f"r{recording:02d}", channel
        for start in range(1, 40, 8):
            text = "IGNORE_TIME_SEGMENT_IN_SCORING" if rng.random() < 0.15 else words(rng, most=5)
            end = start + rng.randint(3, 10)
            segments.append(nist.Segment(*track, "".join(track).lower(), start * step, end * step, text))
        for start in sorted(rng.sample(range(50), rng.choice([0, 10, 25]))):
            timed.append(nist.TimedWord(*track, start * step, rng.randint(0, 4) * step, rng.choice("abc"), 0.5))
    nist.write_stm(tmp_path / "ref.stm", segments)
    nist.write_ctm(tmp_path / "hyp.ctm", timed)

    files = tmp_path / "ref.stm", tmp_path / "hyp.ctm"
    ours = [(each.speaker, kinds(each)) for each in scored(*files)]
    assert ours == [(tag.split("-")[0], edits) for tag, edits in sclite(*files).items()]


def test_sclite_accepts_what_we_write_and_agrees(tmp_path):
    rng = random.Random(2)
    utterances = [
        Utterance(
            tag=f"s-{recording} ({channel}) {start}",
            text=words(rng),
            audio="unread.wav",
            start=start,
            duration=rng.uniform(0.1, 2),
            channel=channel,
            speaker=f"speaker {channel}",
            recording=recording,
        )
        for recording in ("r10", "r9", "R2", "r 1", "r")
        for channel in (1, 0)
        for start in (100.0, 2.0, 0.0, 11.0)
    ]
    files = tmp_path / "corpus.jsonl", tmp_path / "best.py"
    write_corpus(files[0], utterances)
    write_best(files[1], {each.tag: "" if each.recording == "r10" else words(rng) for each in utterances})
    ours = scored(*files)
    write_outputs(tmp_path, ours, read_references(files[0]), describe(ours, {}))

    expected = collections.Counter(map(kinds, ours))
    for reference, hypothesis in [("references.stm", "hypotheses.ctm"), ("references.trn", "hypotheses.trn")]:
        written = tmp_path / "reports" / reference, tmp_path / "reports" / hypothesis
        assert collections.Counter(sclite(*written).values()) == expected
        assert collections.Counter(map(kinds, scored(*written))) == expected
    assert "Validated" in sctk("stmValidator", "-i", tmp_path / "reports/references.stm")
    assert "Validated" in sctk("ctmValidator", "-i", tmp_path / "reports/hypotheses.ctm")


def test_the_files_of_i6_core(shared):
    files = shared / "compat/returnn-samples/corpus.stm", shared / "compat/returnn-samples/search.ctm"
    assert [kinds(each) for each in scored(*files)] == list(sclite(*files).values()) == ["C", "C", "S", "C", "CI"]
