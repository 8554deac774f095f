import random

import numpy as np
import pytest

from runtime.formats.fields import ABSENT, Fields, word_table


def random_bytes(rng, alphabet, longest):
    return bytes(rng.choices(alphabet, k=rng.randint(0, longest)))


def test_fields_and_lines_are_those_of_split():
    rng = random.Random(0)
    for _ in range(300):
        text = random_bytes(rng, b"ab\0\x08\x0e\x1c\x85\xa0 \t\r\x0b\x0c\n\n", 20)
        fields = Fields(text)
        assert fields.per_line.tolist() == [len(line.split()) for line in text.split(b"\n") if line.split()]
        assert fields.texts(np.arange(fields.per_line.sum())) == text.split()


def test_numbers_are_those_of_float_to_the_last_bit():
    rng = random.Random(0)
    texts = [b"%.*f" % (rng.randint(0, 20), rng.uniform(-99, 9)) for _ in range(1000)]
    texts += [random_bytes(rng, b"0019..-+e", 5) or b"-inf" for _ in range(1000)]
    for text in texts:
        try:
            expected = float(text)
        except ValueError:
            with pytest.raises(ValueError, match="could not convert"):
                Fields(text).numbers(np.arange(1))
        else:
            assert Fields(text).numbers(np.arange(1))[0].hex() == expected.hex()


@pytest.mark.parametrize("size", [0, 1, 4, 200])
def test_words_are_found_as_in_a_dict(size):
    rng = random.Random(size)
    queries = [b"a" + random_bytes(rng, b"ab\0\xff", 4) for _ in range(1000)]
    positions = {word: position for position, word in enumerate(list(dict.fromkeys(queries))[:size])}
    found = Fields(b" ".join(queries)).look_up(np.arange(len(queries)), word_table(list(positions)))
    assert found.tolist() == [positions.get(word, ABSENT) for word in queries]
