import gzip
import json

import pytest

from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    save,
    utterances_of,
)

NEMO = [
    {"audio_filepath": "a.wav", "duration": 1.5, "text": "Grüße / 😀"},
    {"audio_filepath": "a.wav", "offset": 2, "duration": "0.5", "text": "two", "speaker": 7, "lang": "en"},
]
FORMS = {
    "manifest.json": "\n".join(map(json.dumps, NEMO)),
    "manifest.jsonl.gz": gzip.compress("\r\n\r\n".join(map(json.dumps, NEMO)).encode("utf-16"), mtime=0),
    "list.json": json.dumps(NEMO, indent=1).replace("/", "\\/"),
    "list.py": repr(NEMO),
}


@pytest.mark.parametrize("name", FORMS)
def test_nemo_manifests_in_every_form(tmp_path, name):
    common = {"audio": f"{tmp_path}/a.wav", "recording": "a"}
    assert utterances_of(save(tmp_path / name, FORMS[name])) == [
        Utterance(tag="a", text="Grüße / 😀", duration=1.5, **common),
        Utterance(tag="a-00002000", text="two", start=2, duration=0.5, speaker="7", language="en", **common),
    ]
    fuzz_corpus(tmp_path / name)


def test_a_single_line_is_a_manifest_and_no_search_output(tmp_path):
    [utterance] = utterances_of(save(tmp_path / "one.json", [{"audio": {"path": "a.wav"}, "Sentence": "x", "ID": 1}]))
    assert (utterance.tag, utterance.text) == ("1", "x")


def test_all_faulty_lines_are_named(tmp_path):
    lines = ['{"audio": "a.wav", "text": ', '{"audio": "b.wav", "text": ["x"]}', '{"words": "x"}', "[" * 100_000, "3"]
    lines += ['{"audio": "c.wav", "duration": NaN}', '{"audio": "d.wav", "audio": "e.wav"}', '{"audio": "f.wav"}']
    utterances, problems = findings_of(save(tmp_path / "m.json", "\n".join(lines)))
    assert [utterance.tag for utterance in utterances] == ["f"]
    assert_problems(
        problems,
        "line 1: .*not one JSON object",
        "line 2: .*the text must be a string",
        "line 3: .*found 'words', but nothing for 'tag'",
        "line 4: .*nested too deep",
        "line 5: .*expected an object",
        "line 6: .*the duration must be a time",
        "line 7: .*a key occurs twice",
    )


def test_a_title_and_control_characters_are_named(tmp_path):
    manifest = save(tmp_path / "m.json", '# exported\n{"audio": "a.wav", "text": "a\\u0000"}')
    assert_problems(findings_of(manifest)[1], "line 1: .*not one JSON object", "line 2: .*no printable character")
