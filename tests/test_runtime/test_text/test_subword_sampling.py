import random
from collections import Counter

import pytest
import sentencepiece

from runtime.specs import SampleSubwords, Vocabulary
from runtime.testing import check_transform
from runtime.text.subword_sampling import subword_sampler
from runtime.text.tokenizer import load_tokenizer
from runtime.text.vocabulary_building import build_vocabulary

RNG = random.Random(0)
WORDS = ["".join(RNG.choices(["an", "na", "b", "ä", "a", "nn"], k=RNG.randint(1, 4))) for _ in range(60)]
LINES = [" ".join(RNG.choices(WORDS, k=6)) for _ in range(200)]


@pytest.fixture(scope="module", params=["bpe", "unigram", "sentencepiece-bpe"])
def vocabulary(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    options = {"unknown_label": "<unk>", "user_defined_symbols": ["[ban]"]}
    if request.param == "bpe":
        spec = Vocabulary(file=folder / "bpe.vocab", unit="bpe", bpe_file=folder / "codes", **options)
    else:
        spec = Vocabulary(file=folder / f"{request.param}.model", unit="sentencepiece", **options)
    if request.param == "sentencepiece-bpe":
        keys = {"model_type": "bpe", "vocab_size": 30, "user_defined_symbols": ["[ban]"], "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(LINES), model_prefix=str(folder / request.param), **keys
        )
    else:
        build_vocabulary(LINES, spec, 30)
    return spec


def test_samples_spell_the_same_words_in_other_pieces(vocabulary):
    tokenizer = load_tokenizer(vocabulary)
    sample, draw, changed = subword_sampler(tokenizer, 0.2, 0.1), random.Random(0).random, 0
    for line in LINES[:50]:
        labels = tokenizer.encode(f"{line} [ban] anxna <unk>")
        sampled = sample(labels, draw)
        assert tokenizer.decode(sampled) == tokenizer.decode(labels)
        assert all(sampled.count(each) == labels.count(each) for each in map(tokenizer.index_of, ["[ban]", "<unk>"]))
        changed += sampled != labels
    assert changed > 35
    check_transform(SampleSubwords(), vocabulary=vocabulary)


def test_without_chance_the_labels_stay(vocabulary):
    tokenizer = load_tokenizer(vocabulary)
    sample = subword_sampler(tokenizer, dropout=0, alpha=1e4)
    for labels in map(tokenizer.encode, LINES[:50]):
        assert sorted(sample(labels, RNG.random)) == sorted(labels)  # a unigram model ties on the order of pieces


@pytest.mark.parametrize("vocabulary", ["unigram"], indirect=True)
def test_unigram_samples_are_distributed_as_sentencepieces(vocabulary):
    tokenizer, peer = load_tokenizer(vocabulary), sentencepiece.SentencePieceProcessor(str(vocabulary.file))
    sample, draw, count = subword_sampler(tokenizer, 0, 0.1), random.Random(0).random, 20000
    labels = tokenizer.encode("banana nanna")
    ours = Counter(tuple(sample(labels, draw)) for _ in range(count))
    theirs = Counter(
        tuple(peer.encode("banana nanna", enable_sampling=True, alpha=0.1, nbest_size=-1)) for _ in range(count)
    )
    assert len(ours) > 4
    assert max(abs(ours[each] - theirs[each]) for each in ours | theirs) < 0.03 * count
