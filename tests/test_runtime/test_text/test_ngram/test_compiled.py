import contextlib
import os
import random

import pytest

from runtime.errors import DataError
from runtime.formats.arpa import write_arpa
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel, compile_arpa
from tests.test_runtime.test_text.test_ngram.support import random_sentences

SENTENCES = [*random_sentences(0, 50), ["größe", "a\u2028b"]]


def compiled(folder, order=3):
    write_arpa(folder / "lm.arpa", estimate(SENTENCES, order))
    compile_arpa(folder / "lm.arpa", folder / "lm.bin")
    return folder / "lm.arpa", folder / "lm.bin"


def is_mapped(model):
    return not model.tables.arcs.flags.owndata


@pytest.mark.parametrize("order", [1, 4])
def test_the_compiled_model_is_the_one_that_was_read(tmp_path, order):
    read, mapped = map(NgramModel.load, compiled(tmp_path, order))
    assert is_mapped(mapped) and not is_mapped(read)
    assert (mapped.order, mapped.words, mapped.tree.tolist()) == (order, read.words, read.tree.tolist())
    assert list(map(mapped.score, SENTENCES)) == list(map(read.score, SENTENCES))


def test_tables_stand_in_only_for_the_file_that_they_were_made_from(tmp_path, caplog):
    arpa, tables = compiled(tmp_path)
    os.utime(arpa, (0, 0))  # as a copy does
    assert is_mapped(NgramModel.load(arpa, tables))
    assert not is_mapped(NgramModel.load(arpa, tmp_path / "removed"))
    arpa.write_bytes(arpa.read_bytes().replace(b"w1", b"v1"))
    assert "v1" in NgramModel.load(arpa, tables)
    assert "has changed" in caplog.text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:30], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "damaged"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "later Merope"),
    ],
)
def test_unusable_tables_are_refused_by_name(tmp_path, damage, message):
    _, tables = compiled(tmp_path)
    tables.write_bytes(damage(tables.read_bytes()))
    with pytest.raises(DataError, match=f"lm.bin.*{message}"):
        NgramModel.load(tables)


def test_an_arpa_file_with_jumbled_lines_is_read_or_refused(tmp_path):
    arpa, _ = compiled(tmp_path)
    rng, original = random.Random(0), arpa.read_bytes().splitlines(keepends=True)
    headings = [row for row, line in enumerate(original) if line.startswith((b"\\", b"ngram"))]
    for _ in range(150):
        lines = list(original)
        source, target = (rng.choice(rng.choice([headings, range(len(lines))])) for _ in range(2))
        lines[target : target + rng.randrange(2)] = [lines[source]] * rng.randrange(2)
        arpa.write_bytes(b"".join(lines))
        with contextlib.suppress(DataError):
            assert NgramModel.load(arpa).score(SENTENCES[0]) < 0
