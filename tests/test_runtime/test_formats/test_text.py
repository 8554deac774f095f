import gzip
import random
import unicodedata

import pytest

from runtime.errors import DataError
from runtime.formats import text
from runtime.formats.text import read_lines, read_text, write_lines
from tests.test_runtime.test_formats.support import fuzz

LINES = ["plain", "", "grüße, it’s 5 €", "naïve"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_way_of_saving_gives_the_same_lines(tmp_path, encoding, line_end, pack):
    path = tmp_path / "text"
    path.write_bytes(pack(line_end.join(LINES).encode(encoding)))
    assert list(read_lines(path)) == read_text(path).splitlines() == LINES


def test_accents_are_composed_and_only_line_ends_end_lines(tmp_path):
    path = tmp_path / "text.gz"
    write_lines(path, [unicodedata.normalize("NFD", "naïve"), "a\u2028b\x0cc", "\ufeffjoined"])
    assert list(read_lines(path)) == ["naïve", "a\u2028b\x0cc", "joined"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("é\n".encode() * 100_000 + "é\n".encode("cp1252"), "line 100001: .* not in utf-8.*encoding="),
        (b"RIFF\0\0\0\0WAVE", "line 1: this is binary"),
        (gzip.compress(b"some words\n" * 100, mtime=0)[:-12], "cut short"),
    ],
    ids=["two encodings", "binary", "cut gzip"],
)
def test_what_is_damaged_is_refused(tmp_path, data, message):
    (tmp_path / "text").write_bytes(data)
    for read in read_text, lambda path: list(read_lines(path)):
        with pytest.raises(DataError, match=message):
            read(tmp_path / "text")


def test_limits_hold_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 1000)
    (tmp_path / "bomb").write_bytes(gzip.compress(b"a" * 2000))
    with pytest.raises(DataError, match="more than 1,000 bytes"):
        read_text(tmp_path / "bomb")
    with pytest.raises(DataError, match="longer than 1,000 characters"):
        list(read_lines(tmp_path / "bomb"))


@pytest.mark.parametrize("data", ["\n".join(LINES).encode("utf-16"), gzip.compress("\n".join(LINES).encode(), mtime=0)])
def test_damaged_files(tmp_path, data):
    (tmp_path / "text").write_bytes(data)
    fuzz(lambda path: list(read_lines(path)), tmp_path / "text")


def test_windows_1252_that_is_partly_valid_utf_8(tmp_path):
    lines = ["er sagte „groß“", "ich weiß…", "«\xa0café\xa0»"]
    (tmp_path / "saved.txt").write_bytes("\n".join(lines).encode("cp1252"))
    assert list(read_lines(tmp_path / "saved.txt")) == lines


SENTENCES = [
    ("cp1250", "łódź"),
    ("iso8859-2", "zażółć gęślą jaźń"),
    ("cp1250", "příliš žluťoučký kůň"),
    ("cp1251", "привет, как дела"),
    ("koi8-r", "привет, как дела"),
    ("cp1254", "ışık çok güzel değil"),
    ("cp932", "今日はとても良い天気ですね"),
    ("cp1252", "schöne grüße"),
    ("cp1252", "où est la bibliothèque"),
    ("cp1252", "café"),
    ("utf-16", "łódź"),
]


@pytest.mark.parametrize(("encoding", "sentence"), SENTENCES)
@pytest.mark.parametrize(("ascii_lines", "repeats"), [(1, 1), (30_000, 2000)])
def test_other_encodings_are_read_and_logged_once(tmp_path, caplog, encoding, sentence, ascii_lines, repeats):
    lines = ["a.wav,text"] * ascii_lines + [sentence] * repeats
    path = tmp_path / "text"
    path.write_bytes("\n".join(lines).encode(encoding))
    assert list(read_lines(path)) == read_text(path).splitlines() == lines
    (message,) = caplog.messages
    logged = message.removeprefix(f"Reading {path} as ").split()[0].rstrip(",.")
    assert sentence.encode(encoding).decode(logged) == sentence  # "café" is the same in several code pages


@pytest.mark.parametrize(
    "start", ["", "BM", "ID3 ", "\x1b[0m", "# coding: cp1250\n", "a\n" * 4095 + "a", "a\n" * 10**5], ids=len
)
def test_utf_8_is_read_in_silence_whatever_it_resembles(tmp_path, caplog, start):
    (tmp_path / "text").write_bytes(f"{start}łódź".encode())
    assert read_text(tmp_path / "text") == f"{start}łódź"
    assert not caplog.messages


def test_a_named_encoding_overrides_detection(tmp_path, caplog):
    (tmp_path / "text").write_bytes("ačiū".encode("cp1257"))
    assert list(read_lines(tmp_path / "text", encoding="cp1257")) == ["ačiū"]
    assert not caplog.messages
    with pytest.raises(DataError, match="line 1: .* not in utf-8"):
        read_text(tmp_path / "text", encoding="utf-8")


@pytest.mark.parametrize("start", ["plain", "grüße"])
def test_lines_come_before_the_file_is_read_to_its_end(tmp_path, start):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(f"{start}\n".encode() * 10**5)[:-12])
    assert next(read_lines(tmp_path / "cut.gz")) == start


def test_lines_are_those_of_pythons_own_reader_wherever_blocks_end(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 3)
    generator, path = random.Random(0), tmp_path / "text"
    for _ in range(300):
        path.write_bytes("".join(generator.choices("aaé\r\n", k=generator.randrange(12))).encode())
        with open(path, encoding="utf-8") as file:
            expected = [line.removesuffix("\n") for line in file]
        assert list(read_lines(path)) == list(read_lines(path, "utf-8")) == expected
