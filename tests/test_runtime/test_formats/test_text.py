import gzip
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
        ("é\n".encode() + "é\n".encode("cp1252"), "line 2: the file mixes UTF-8"),
        ("é\n".encode("cp1252") + "é\n".encode(), "line 2: the file mixes UTF-8"),
        ("ok\nпривет".encode("cp1251"), "line 2: the text is in neither"),
        (b"RIFF\0\0\0\0WAVE", "line 1: this is binary"),
        (gzip.compress(b"some words\n" * 100, mtime=0)[:-12], "cut short"),
    ],
    ids=["UTF-8 first", "UTF-8 last", "Cyrillic", "binary", "cut gzip"],
)
def test_what_is_ambiguous_or_damaged_is_refused(tmp_path, data, message):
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
