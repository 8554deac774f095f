import pytest

from runtime.errors import DataError
from runtime.specs import Vocabulary
from runtime.tasks import run_task
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from runtime.text.unknown_labels import UnknownLabels
from runtime.text.vocabulary_building import build_vocabulary
from tests.tiny import train_config

TEXT = ["so <unk> we ran back up the hill", "the <unk> duck sank under a trunk, we saw"] * 4
UNITS = [("char", None), ("bpe", 10), ("sentencepiece", 40), ("word", None)]


def built(folder, unit, size, unknown_label="<unk>"):
    codes = folder / "codes" if unit == "bpe" else None
    vocabulary = Vocabulary(file=folder / "vocab", unit=unit, bpe_file=codes, unknown_label=unknown_label)
    build_vocabulary(TEXT, vocabulary, size)
    return load_tokenizer(vocabulary)


@pytest.mark.parametrize("unknown_label", ["<unk>", None])
@pytest.mark.parametrize(("unit", "size"), UNITS)
def test_a_literal_unknown_is_one_label(tmp_path, unit, size, unknown_label):
    tokenizer = built(tmp_path, unit, size, unknown_label)
    assert [label for label in tokenizer.labels if "<" in label] == ["<unk>"]
    for text in ["so <unk> we ran", "<unk>", "<unk> <unk> we <unk>"]:
        assert tokenizer.split(text).count("<unk>") == text.count("<unk>")
        assert tokenizer.decode(tokenizer.encode(text)) == text
    if unit != "word":
        assert tokenizer.encode("so <UNK>, we") == tokenizer.encode("so <unk>, we")


def test_an_unknown_label_of_letters_is_not_found_within_words():
    tokenizer = Tokenizer.from_labels(["unk", " ", *"trunk"], "char", unknown_label="unk")
    assert tokenizer.split("trunk unk") == [*"trunk ", "unk"]


@pytest.mark.parametrize(("unit", "size"), UNITS)
def test_text_in_another_case_is_wholly_unknown(tmp_path, unit, size):
    labels = UnknownLabels(built(tmp_path, unit, size))
    labels.add("WE RAN UP")
    assert labels.share == 1


def test_a_small_share_is_reported(caplog):
    labels = UnknownLabels(Tokenizer.from_labels(["<unk>", " ", *"ab"], "char", "<unk>"))
    labels.add("ab ab <unk> abx ab")
    labels.report("train", refuse=True)
    assert "In train, 20.00% of the labels are unknown to the vocabulary: '<unk>', 'x'" in caplog.text


def test_training_on_unknown_labels_is_refused(tones, tmp_path):
    vocabulary = Vocabulary(file=tmp_path / "vocab", unit="char", unknown_label="<unk>")
    build_vocabulary(["LOW MID HIGH"], vocabulary, None)
    with pytest.raises(DataError, match="In the train data, 100.00% of the labels are unknown"):
        run_task(train_config(tones, tmp_path, vocabulary=vocabulary))
