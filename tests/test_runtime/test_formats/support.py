"""What the tests of file formats share."""

import contextlib
import json
import os
import random
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from runtime.corpus.readers.entries import Problem, ReadOptions
from runtime.corpus.readers.sources import read_source
from runtime.errors import DataError
from runtime.formats.audio import write_audio
from runtime.formats.corpus import Corpus
from runtime.specs.configs.import_corpus import ImportCorpusConfig
from runtime.tasks import import_corpus

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

_SPLINTERS = [b"", b"\0", b"\n", b"'", b'"', b"\\", b",", b";", b"(", b"[", b"{", b"}", b"<", b"&", b"-", b"$", b"\xff"]
_SPLINTERS += [b"nan", b"inf", b"None", b"null", b"true", b"[]", b"{}", b"1e999", b"9" * 30, b" ", b"\t", b"\\ud800"]


def sample(shared, name):
    """A file that RETURNN or i6_core wrote, and what those programs read from it."""
    folder = shared / "compat" / "returnn-samples"
    return folder / name, json.loads((folder / "expected.json").read_text())[name]


def ask_returnn(script):
    """The value that `script` leaves in `answer`, run by the Python that RETURNN_PYTHON names."""
    python = os.environ.get("RETURNN_PYTHON") or pytest.skip("set RETURNN_PYTHON to a Python that has RETURNN")
    code = textwrap.dedent(script).strip() + "\nimport json; print(json.dumps(answer, default=bytes.decode))"
    result = subprocess.run([python, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def damaged_copies(data, count):
    """`data` with a few stretches replaced, removed or repeated, or with its end cut off."""
    rng = random.Random(0)
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            start, other = rng.randint(0, len(copy)), rng.randint(0, len(copy))
            length = rng.choice([0, 1, 1, 2, 5, 12, len(copy) if rng.random() < 0.3 else 3])
            copy[start : start + length] = rng.choice([*rng.sample(_SPLINTERS, 3), rng.randbytes(1), copy[other:][:20]])
        yield bytes(copy)


def fuzz(read, path, count=200):
    """Damage the file at `path` in many ways: `read` must succeed or raise a DataError, and sometimes raise.

    The file must hold no time of day and no temporary path, or each run would try other cases.
    For a longer campaign, set FUZZ_FACTOR to how many times as many cases to try.
    """
    count *= int(os.environ.get("FUZZ_FACTOR", 1))
    original = path.read_bytes()
    accepted = 0
    for data in damaged_copies(original, count):
        path.write_bytes(data)
        try:
            with contextlib.suppress(DataError):
                read(path)
                accepted += 1
        except Exception as error:
            pytest.fail(f"{error!r} on {data[:2000]!r}")
    path.write_bytes(original)
    assert accepted < count


def write_tone(path, seconds=1.0, channels=1, rate=8000):
    """Audio whose channel c has the amplitude (c + 1) / 10."""
    time = np.arange(round(seconds * rate)) / rate
    write_audio(path, np.outer(np.sin(2 * np.pi * 440 * time), np.arange(1, channels + 1) / 10), rate)
    return str(path)


def save(path, content):
    """Write text, bytes, or a list of dicts as JSON lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def findings_of(path, **options):
    """The utterances that a corpus in any format lists, and its problems as strings."""
    findings = list(read_source(str(path), ReadOptions(**options)))
    problems = [str(finding) for finding in findings if isinstance(finding, Problem)]
    return [finding.utterance for finding in findings if not isinstance(finding, Problem)], problems


def utterances_of(path, **options):
    utterances, problems = findings_of(path, **options)
    assert problems == []
    return utterances


def imported(source, **options):
    """The corpus that an import makes, in a hidden folder beside the source."""
    folder = Path(tempfile.mkdtemp(prefix=".", dir=source.parent))
    with mock.patch.object(import_corpus, "plot_lengths"):  # slow; the test of the job looks at it
        import_corpus.run(ImportCorpusConfig(source=source, output_dir=folder, **options))
    return Corpus(folder / "corpus.jsonl")


def assert_problems(problems, *patterns):
    assert len(problems) == len(patterns), problems
    for problem, pattern in zip(problems, patterns, strict=True):
        assert re.search(pattern, problem), problem


def fuzz_corpus(source, file=None):
    """Damage `file`, by default the source itself. Reading must end in findings or a DataError."""

    def read(_):
        if problems := findings_of(source)[1]:
            raise DataError(problems[0])

    fuzz(read, file or source, count=100)
