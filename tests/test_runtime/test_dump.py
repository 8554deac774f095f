import json
import math

import pytest

from runtime.cli import main
from runtime.formats.hdf import write_hdf
from runtime.formats.search_output import write_nbest
from tests.test_runtime.test_formats.support import sample, save, write_tone


@pytest.fixture
def dump(capsys, in_process):
    def run(*arguments):
        status = main(["dump", *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()], err

    return run


@pytest.mark.parametrize(
    ("name", "first_tag", "count"),
    [
        ("dense_sparse.hdf", "seq-0", 4),
        ("simple_multi.hdf", "demo/rec0/1", 3),
        *((name, "fsdd/0_jackson_0/1", 5) for name in ["corpus.xml.gz", "fsdd5.ogg.zip", "nbest.py.gz", "best.py.gz"]),
    ],
)
def test_formats_are_recognised_by_content(shared, tmp_path, dump, name, first_tag, count):
    nameless = save(tmp_path / "file", sample(shared, name)[0].read_bytes())
    status, records, _ = dump(nameless)
    assert (status, records[0]["tag"], len(records)) == (0, first_tag, count)
    status, [summary], _ = dump(nameless, "--stats")
    assert (status, summary["utterances"]) == (0, count)


def test_numbers_that_json_lacks(tmp_path, dump):
    write_nbest(tmp_path / "nbest.py", {"u": [(-math.inf, "NaN"), (-1.0, "b")]})
    hypotheses = [{"score": "-inf", "text": "NaN"}, {"score": -1.0, "text": "b"}]
    assert dump(tmp_path / "nbest.py")[1] == [{"tag": "u", "text": "b", "hypotheses": hypotheses}]
    write_hdf(tmp_path / "a.hdf", [("u", {"data": [[math.nan, 1.0]], "tag": [3]})])
    assert dump(tmp_path / "a.hdf")[1] == [{"tag": "u", "data": [["nan", 1.0]], "tag_": [3]}]


@pytest.mark.parametrize(
    "text", ['{"u1": "a b", "text": "c"}', "{'u1': 'a b', 'text': 'c'}", '{\n"u1": "a b", "text": "c"}']
)
def test_a_dict_of_words_is_search_output_however_it_is_quoted(tmp_path, dump, text):
    assert dump(save(tmp_path / "best", text))[1] == [{"tag": "u1", "text": "a b"}, {"tag": "text", "text": "c"}]


def test_audio_is_measured_where_it_is_found_and_checked_on_request(tmp_path, dump):
    write_tone(tmp_path / "sound/a.wav", 0.5)
    arguments = [save(tmp_path / "m.csv", "wav,Satz\na.wav,one\nb.wav,two"), "--column", "text=Satz"]
    arguments += ["--audio-root", tmp_path / "sound"]
    status, records, _ = dump(*arguments)
    assert (status, [(each["text"], each["duration"]) for each in records]) == (0, [("one", 0.5), ("two", None)])
    status, records, errors = dump(*arguments, "--check")
    assert (status, len(records)) == (1, 1)
    assert "m.csv, line 3: missing audio" in errors


@pytest.mark.parametrize("content", [b"", b"just words\n", bytes(range(256)), b"{1: 2}", b"\x89HDF and no more"])
def test_other_files_get_one_message(tmp_path, dump, content):
    status, records, errors = dump(save(tmp_path / "file", content))
    assert (status, records, errors.count("\n")) == (2, [], 1)
    assert str(tmp_path / "file") in errors


def test_a_remedy_is_named_as_a_flag_too(tmp_path, dump):
    status, _, error = dump(save(tmp_path / "ru.csv", "Файл;Текст;Диктор\na.wav;да;Ира\n".encode()))
    assert status == 2 and "columns={'audio'" in error and "--column FIELD=NAME" in error


def test_a_terminal_gets_a_line_for_each_key_of_the_summary(tmp_path, dump, capsys, monkeypatch):
    write_nbest(tmp_path / "nbest.py", {"u": [(-1.0, "b")]})
    _, [summary], _ = dump(tmp_path / "nbest.py", "--stats")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    main(["dump", str(tmp_path / "nbest.py"), "--stats"])
    text = capsys.readouterr().out
    assert json.loads(text) == summary and len(text.splitlines()) == len(summary)
