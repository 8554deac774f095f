import math

import pytest

from runtime.formats.corpus import Utterance, write_corpus
from runtime.specs import SpecError, Vocabulary
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.tasks import run_task
from runtime.text.ngram.model import NgramModel

SENTENCES = ["a bé", "bé a", "a bé"]


def train(text, **options):
    run_task(TrainNgramConfig(text=text, order=3, output_file=text.with_name("lm.arpa.gz"), **options))
    return NgramModel.load(text.with_name("lm.arpa.gz"))


def test_a_corpus_and_its_text_give_the_same_model_of_words(tmp_path):
    (tmp_path / "text").write_text("\r\n\r\n".join(SENTENCES), encoding="utf-16")
    write_corpus(tmp_path / "corpus.jsonl", [Utterance(tag=str(n), text=text) for n, text in enumerate(SENTENCES)])
    from_text, from_corpus = train(tmp_path / "text"), train(tmp_path / "corpus.jsonl")
    assert from_text.words == from_corpus.words == ["<unk>", "<s>", "</s>", "a", "bé"]
    assert from_text.score(["a", "bé"]) == from_corpus.score(["a", "bé"]) > from_text.score(["bé", "a"])


def test_a_model_of_labels_covers_the_space_and_unseen_ones(tmp_path):
    (tmp_path / "text").write_text("\n".join(SENTENCES), encoding="utf-8")
    (tmp_path / "labels").write_text("{' ': 0, 'a': 1, 'b': 2, 'é': 3, 'z': 4}", encoding="utf-8")
    model = train(tmp_path / "text", vocabulary=Vocabulary(file=tmp_path / "labels", unit="char"))
    assert [model.words[token] for token in model.tokens(" az")] == ["<space>", "a", "z"]
    assert model.score("a bé") > model.score("abé") > model.score("azé") > -math.inf


def test_pruning_leaves_out_what_is_rare(tmp_path):
    (tmp_path / "text").write_text("\n".join(SENTENCES), encoding="utf-8")
    assert len(train(tmp_path / "text", prune=[0, 1]).tables.arcs) == 5 + 3 + 2


@pytest.mark.parametrize(("prune", "message"), [((1, 0), "must not fall"), ((0,) * 4, "order is 3"), ((-1,), "least")])
def test_impossible_pruning_is_refused(tmp_path, prune, message):
    with pytest.raises(SpecError, match=message):
        train(tmp_path / "text", prune=prune)


def test_a_text_without_sentences_is_refused(tmp_path):
    (tmp_path / "text").write_text("\n \n")
    with pytest.raises(ValueError, match="text holds no sentences"):
        train(tmp_path / "text")
