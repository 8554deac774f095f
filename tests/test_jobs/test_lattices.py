import pytest

from jobs import (
    ImportLattices,
    LatticeConfidences,
    LatticeNBest,
    LatticeOracle,
    Recog,
    Rescore,
    RescoreLattices,
    ScaleTuning,
    Score,
    TakeBest,
)
from runtime.errors import DataError
from runtime.formats.lattice_files import read_lattices
from runtime.formats.nist import read_ctm
from runtime.formats.search_output import read_best, read_nbest, write_best
from runtime.specs import Attention, BeamSearch, Greedy, Ngram, SpecError, TransformerDecoder, Windows
from tests.test_jobs.test_recognition import LM, TRAINED, run_here  # noqa: F401
from tests.test_runtime.test_formats.test_slf import HTK
from tests.test_runtime.test_search.conftest import corpus, letters  # noqa: F401
from tests.test_runtime.test_search.support import assert_same_lists, untrained, write_ngram
from tests.tiny import BLSTM, MODEL

SEARCH = BeamSearch(size=6, scales={"length": 1.0})


def test_what_gives_no_lattices_is_refused_while_the_graph_is_built():
    attention = Attention(encoder=BLSTM, decoder=TransformerDecoder(layers=1, dim=8, heads=2))
    for model, search, message in [
        (TRAINED.replace(model_def=attention), SEARCH, "This Attention cannot give lattices"),
        (TRAINED, Greedy(), "Use a BeamSearch"),
        (TRAINED, SEARCH.replace(windows=Windows()), "in windows"),
    ]:
        with pytest.raises(SpecError, match=message):
            Recog(model, "/corpus.jsonl", search, lattices=True)


def test_the_graph_knows_the_scores_of_lattices():
    lattices = Recog(TRAINED, "/corpus.jsonl", SEARCH, lattices=True).out_lattices
    assert list(LatticeNBest(RescoreLattices(lattices, "big", LM).out_lattices).out_scores) == ["am", "length", "big"]
    assert list(LatticeNBest("/theirs").out_scores) == ["am", "lm", "words"]
    with pytest.raises(SpecError, match="no score 'lm'"):
        LatticeConfidences(lattices, scales={"lm": 1})
    with pytest.raises(SpecError, match="language model"):
        RescoreLattices(lattices, "other", TRAINED)
    with pytest.raises(SpecError, match="number of words"):
        RescoreLattices(lattices, "words", LM)


def test_from_a_search_in_shards_to_tuned_confidences(run_here, corpus, letters, tmp_path):  # noqa: F811
    recog = Recog(untrained(MODEL, letters, tmp_path), corpus, SEARCH, lattices=True)
    run_here(recog.set_options(shards=2))
    lists = run_here(LatticeNBest(recog.out_lattices, size=6))
    assert_same_lists(read_nbest(lists.out_nbest.get_path()), read_nbest(recog.out_nbest.get_path()))

    lm = Ngram(file=write_ngram(tmp_path / "lm.arpa", "ab a", "ab ba a"))
    rescored = run_here(RescoreLattices(recog.out_lattices, "lm", lm))
    lists = run_here(LatticeNBest(rescored.out_lattices, size=1000))
    as_sentences = run_here(Rescore(lists.out_scores, "again", lm)).out_nbest
    assert_same_lists(read_nbest(lists.out_scores["lm"].get_path()), read_nbest(as_sentences.get_path()))
    assert read_best(rescored.out_best.get_path()) == read_best(lists.out_best.get_path())

    scales = run_here(ScaleTuning(lists.out_scores, corpus, fixed={"am": 1})).out_tuned
    final = run_here(LatticeConfidences(rescored.out_lattices, corpus, scales=scales))
    best = read_best(final.out_best.get_path())
    from_lattices = read_nbest(run_here(LatticeNBest(rescored.out_lattices, scales=scales)).out_nbest.get_path())
    assert best == {tag: found[0][1] for tag, found in from_lattices.items()}
    # A list has one path for each sentence. Under other scales, one with more or fewer stray spaces may be better.
    for tag, found in read_nbest(run_here(TakeBest(lists.out_scores, scales)).out_nbest.get_path()).items():
        assert from_lattices[tag][0][0] >= found[0][0] - 1e-6
    timed = read_ctm(final.out_ctm.get_path())
    assert [word.word for word in timed] == " ".join(best.values()).split()
    assert all(0 < word.confidence <= 1 for word in timed)

    oracle = run_here(LatticeOracle(recog.out_lattices, corpus))
    assert oracle.out_wer.get() == pytest.approx(run_here(Score(oracle.out_best, corpus)).out_wer.get())
    assert oracle.out_wer.get() < run_here(Score(recog.out_best, corpus)).out_wer.get()


def test_another_tools_lattices_are_imported_and_must_fit_the_references(run_here, tmp_path):  # noqa: F811
    (tmp_path / "u.lat").write_text(HTK)
    lattices = run_here(ImportLattices(tmp_path / "u.lat", case="upper", non_words=["'em"])).out_lattices
    assert dict(read_lattices(lattices.get_path()))["u"].scales == {"am": 1, "lm": 12, "words": -5}
    lists = run_here(LatticeNBest(lattices, scales={"lm": 1}))
    assert read_nbest(lists.out_nbest.get_path()) == {"u": [(-14, ""), (-16, "IT'S")]}
    write_best(tmp_path / "references.py", {"u": "IT'S", "v": "GONE"})
    with pytest.raises(DataError, match="lacks 1 utterances"):
        run_here(LatticeOracle(lattices, tmp_path / "references.py"))


@pytest.mark.parametrize(("scales", "kept"), [(None, "a"), ({"am": 0.1}, "b"), ({"lm": 10}, "b")])
def test_rescoring_prunes_under_the_given_scales(run_here, tmp_path, scales, kept):  # noqa: F811
    links = "J=0 S=0 E=1 W=a a=-10 l=-9\nJ=1 S=0 E=1 W=b a=-40 l=-1\n"
    (tmp_path / "u.lat").write_text(f"VERSION=1.0\nN=2 L=2\nI=0 t=0\nI=1 t=1\n{links}")
    lm = Ngram(file=write_ngram(tmp_path / "lm.arpa", "a b", "b a"))
    rescored = run_here(RescoreLattices(tmp_path / "u.lat", "lm", lm, scales=scales, threshold=2))
    [(_, lattice)] = read_lattices(rescored.out_lattices.get_path())
    assert {link.word for link in lattice.links if link.word} == {kept}
