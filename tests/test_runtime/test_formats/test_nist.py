import random

from runtime.formats import nist
from runtime.formats.corpus import Utterance

WORDS = ["a", "<unk>", "[noise]", "(uh)", "größe", "語", "it's", "3,5"]


def test_files_read_back_as_written(tmp_path):
    rng = random.Random(0)
    texts = {f"r{index:03d}": " ".join(rng.choices(WORDS, k=rng.randint(0, 3))) for index in range(200)}
    segments = [nist.Segment(tag, "A", "ann", rng.randrange(99) / 8, 20.125, text) for tag, text in texts.items()]
    words = [nist.TimedWord(tag, "2", 1.5, 0.25, rng.choice(WORDS), rng.choice([None, 0.5])) for tag in texts]
    nist.write_trn(tmp_path / "a.trn", texts)
    nist.write_stm(tmp_path / "a.stm.gz", reversed(segments))
    nist.write_ctm(tmp_path / "a.ctm", reversed(words))
    assert nist.read_trn(tmp_path / "a.trn") == list(texts.items())
    assert nist.read_stm(tmp_path / "a.stm.gz") == segments
    assert nist.read_ctm(tmp_path / "a.ctm") == words


def test_word_times_count_from_the_start_of_the_recording(tmp_path):
    utterance = Utterance(tag="t", start=10, duration=2, channel=1, recording="call 7")
    nist.write_ctm(tmp_path / "a.ctm", [nist.timed_word(utterance, "hello", 0.5, 0.25, confidence=0.9)])
    assert (tmp_path / "a.ctm").read_text() == "call_7 2 10.500 0.250 hello 0.9000\n"


def test_decimal_commas(tmp_path):
    (tmp_path / "a.stm").write_text("r\t1\tann\t0,5\t1,25\tone, two\n")
    assert nist.read_stm(tmp_path / "a.stm") == [nist.Segment("r", "1", "ann", 0.5, 1.25, "one, two")]
