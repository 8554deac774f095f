import itertools
import json
import pickle
import random
from collections import Counter

import pytest
import sentencepiece

from runtime.errors import DataError
from runtime.formats.vocabulary import write_vocabulary
from runtime.specs import Vocabulary
from runtime.text.bpe import BpeSplitter, learn_merges
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from runtime.text.vocabulary_building import build_vocabulary
from tests.test_runtime.test_formats.support import ask_returnn

WORDS = ["the", "then", "there", "other", "café", "it's", "a", "nether", "heather", "[noise]"]
SIZES = {"word": None, "char": None, "bpe": 8, "sentencepiece": 28}


def sentences(seed, count):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(0, 7))) for _ in range(count)]


def build(folder, unit, size, lines, **options):
    bpe_file = folder / "codes" if unit == "bpe" else None
    spec = Vocabulary(file=folder / "vocabulary", unit=unit, bpe_file=bpe_file, **options)
    build_vocabulary(lines, spec, size)
    return load_tokenizer(spec)


@pytest.fixture(scope="module", params=SIZES)
def tokenizer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return build(folder, request.param, SIZES[request.param], sentences(1, 100), user_defined_symbols=["[noise]"])


def test_decoding_undoes_encoding(tokenizer):
    for sentence in sentences(2, 50):
        assert tokenizer.decode(tokenizer.encode(sentence)) == sentence


def test_word_spans_agree_with_decoding_for_any_labels(tokenizer):
    rng = random.Random(3)
    for _ in range(200):
        indices = rng.choices(range(len(tokenizer)), k=rng.randint(0, 9))
        spans = tokenizer.word_spans(indices)
        assert [word for word, _, _ in spans] == tokenizer.decode(indices).split()
        assert all(tokenizer.decode(indices[begin:end]) == word for word, begin, end in spans)


def test_state_and_pickle_give_the_same_tokenizer(tokenizer):
    for copy in Tokenizer.from_state(json.loads(json.dumps(tokenizer.state()))), pickle.loads(pickle.dumps(tokenizer)):
        assert copy.fingerprint == tokenizer.fingerprint
        assert copy.encode("the other café") == tokenizer.encode("the other café")


def test_decomposed_accents_and_extra_spaces_make_no_difference(tokenizer):
    assert tokenizer.encode("  the\tcafe\u0301 ") == tokenizer.encode("the café")


def test_user_defined_symbols_stay_whole(tokenizer):
    assert "[noise]" in tokenizer.split("a [noise] a")


def test_unknown_symbols_are_listed(tokenizer):
    assert tokenizer.unknown_symbols("the z") == ["z"]


def test_an_unknown_symbol_is_named_unless_a_label_stands_for_it():
    with pytest.raises(DataError, match="lacks 'c', in 'a c'"):
        Tokenizer.from_labels("ab").encode("a c")
    assert Tokenizer.from_labels("ab?", unknown_label="?").encode("a c") == [0, 2]
    with pytest.raises(DataError, match="'UNK' is not in the vocabulary"):
        Tokenizer.from_labels("ab", unknown_label="UNK")


def test_fingerprints_tell_order_and_unit():
    tokenizers = [Tokenizer.from_labels("ab"), Tokenizer.from_labels("ba"), Tokenizer.from_labels("ab", "char")]
    assert len({each.fingerprint for each in tokenizers}) == 3


def test_of_labels_that_share_an_index_the_last_in_sort_order_is_printed():
    tokenizer = Tokenizer.from_state({"unit": "word", "indices": {"<s>": 0, "</s>": 0, "a": 1}})
    assert tokenizer.labels == ["<s>", "a"]
    assert tokenizer.encode("a </s>") == [1, 0]


def test_a_size_keeps_the_most_frequent_words(tmp_path):
    assert build(tmp_path, "word", 3, ["d c c b", "b a"], unknown_label="<unk>").labels == ["<unk>", "b", "c"]


def test_an_empty_text_is_refused(tmp_path):
    with pytest.raises(DataError, match="no words"):
        build(tmp_path, "char", None, ["", " "])


def test_bpe_spells_unseen_words_of_known_letters(tmp_path):
    tokenizer = build(tmp_path, "bpe", 50, sentences(1, 100))
    assert tokenizer.decode(tokenizer.encode("theft nothere")) == "theft nothere"


def test_a_foreign_sentencepiece_model_with_byte_pieces(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(1, 100)),
        model_prefix=tmp_path / "foreign",
        vocab_size=280,
        byte_fallback=True,
        minloglevel=2,
    )
    tokenizer = load_tokenizer(Vocabulary(file=tmp_path / "foreign.model", unit="sentencepiece"))
    indices = sentencepiece.SentencePieceProcessor(str(tmp_path / "foreign.model")).encode("the žluť 猫")
    assert tokenizer.encode("the žluť 猫") == indices
    assert tokenizer.decode([*indices, tokenizer.labels.index("</s>")]) == "the žluť 猫"
    with pytest.raises(DataError, match="no SentencePiece model"):
        load_tokenizer(Vocabulary(file=tmp_path / "foreign.vocab", unit="sentencepiece"))


def test_each_learned_merge_is_the_most_frequent_pair():
    rng = random.Random(4)
    counts = Counter("".join(rng.choices("abc", k=rng.randint(1, 8))) for _ in range(150))
    merges, labels = learn_merges(counts, 30)
    assert labels == {label for word in counts for label in BpeSplitter(merges, None, detached_end=False).split(word)}
    assert len(merges) == 30
    for done, merge in enumerate(merges):
        splitter = BpeSplitter(merges[:done], None, detached_end=False)
        pairs = Counter()
        for word in counts.elements():
            symbols = (" ".join(splitter.split(word)).replace("@@", "") + "</w>").split()
            pairs.update(itertools.pairwise(symbols))
        assert pairs[merge] == max(pairs.values())


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ("#version: 0.2\nl o\nlo w</w>\n", "low lo@@ w@@ l", "low lo@@ w@@ l"),
        ("#version: 0.2\nl o\nlo w</w>\n", "l@@ o@@ w w@@ l", "l@@ o@@ w l@@ o@@ w@@ l"),
        ("l o\nlo w\nlow </w>\n", "low low@@ l", "low low@@ l"),
        ("l o\nlo w\nlow </w>\n", "lo@@ w w@@ l", "lo@@ w lo@@ w@@ l"),
    ],
)
def test_bpe_files_of_both_versions_and_pieces_that_the_vocabulary_lacks(tmp_path, codes, labels, expected):
    (tmp_path / "codes").write_text(codes)
    (tmp_path / "labels").write_text("\n".join(labels.split()))
    tokenizer = load_tokenizer(Vocabulary(file=tmp_path / "labels", unit="bpe", bpe_file=tmp_path / "codes"))
    assert tokenizer.split("low lowl") == expected.split()


def test_returnn_splits_words_as_we_do(tmp_path):
    rng = random.Random(5)
    words = ["".join(rng.choices("abcé", k=rng.randint(1, 9))) for _ in range(600)]
    labels = build(tmp_path, "bpe", 80, words[:300]).labels
    kept = [label for label in labels if len(label.removesuffix("@@")) == 1 or rng.random() < 0.7]
    write_vocabulary(tmp_path / "fewer", kept)
    script = f"""
        from returnn.datasets.util.vocabulary import BytePairEncoding
        bpe = BytePairEncoding(vocab_file="{tmp_path}/fewer", bpe_file="{tmp_path}/codes", unknown_label=None)
        answer = bpe.get_seq({" ".join(words)!r})
    """
    tokenizer = load_tokenizer(Vocabulary(file=tmp_path / "fewer", unit="bpe", bpe_file=tmp_path / "codes"))
    assert ask_returnn(script) == tokenizer.encode(" ".join(words))
