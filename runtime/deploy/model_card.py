"""The README of a model folder, with the header that the Hugging Face hub reads."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from runtime import __version__
from runtime.formats.text import FilePath
from runtime.scoring.results import describe, read_score
from runtime.text.normalization import name_normalization

_TASK = "automatic-speech-recognition"
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~$&]")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Card:
    """What only the author knows. The fields are those of the job `PackModel`."""

    name: str
    scores: Mapping[str, FilePath]
    data: str = ""
    credit: str = ""
    base_models: Sequence[str] = ()
    languages: Sequence[str] = ()
    license: str = ""


class Facts(NamedTuple):
    """What the model tells, by the heading of its line."""

    lines: Mapping[str, str]
    needs_code: bool
    recognizes: bool


def render_card(card: Card, facts: Facts) -> str:
    results = {name: _read_result(file) for name, file in card.scores.items()}
    sections = [
        _header(card, results),
        f"# {_text(card.name)}",
        f"A model for Merope {__version__} or later.",
        "\n".join(f"- {heading}: {_text(line)}" for heading, line in facts.lines.items()),
        _usage(facts.needs_code) if facts.recognizes else "",
        f"## Data\n\n{_text(card.data) or 'Not stated.'}",
        f"## Results\n\n{_table(results) if results else 'Not stated.'}",
        f"## Credits\n\n{_credits(card)}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _read_result(file: FilePath) -> dict[str, Any]:
    utterances, normalization = read_score(file)
    result = describe(utterances, normalization or {})
    return result | {"normalization": name_normalization(normalization)}


def _header(card: Card, results: Mapping[str, Mapping[str, Any]]) -> str:
    """YAML, of which JSON is a part."""
    evaluations = [
        {
            "task": {"type": _TASK},
            "dataset": {"name": name, "type": name},
            "metrics": [
                {"type": key, "value": round(result[key], 2)} for key in ("wer", "cer") if result[key] is not None
            ],
        }
        for name, result in results.items()
    ]
    entries = {
        "library_name": "merope",
        "pipeline_tag": _TASK,
        "language": list(card.languages),
        "license": card.license,
        "base_model": list(card.base_models),
        "model-index": evaluations and [{"name": card.name, "results": evaluations}],
    }
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entries.items() if value]
    return "\n".join(["---", *lines, "---"])


def _usage(needs_code: bool) -> str:
    flag, argument = (" --trust-code", ", trust_code=True") if needs_code else ("", "")
    warning = "\n\nIt runs Python code of its author's. Read the `.py` and config files here first."
    return f"""\
## Use

`MODEL` is this folder, or its name on the hub.{warning * needs_code}

```sh
merope transcribe MODEL speech.wav{flag}
```

```python
from runtime.deploy import SpeechRecognizer

print(SpeechRecognizer("MODEL"{argument}).transcribe("speech.wav").text)
```"""


def _table(results: Mapping[str, Mapping[str, Any]]) -> str:
    rows = ["| Test set | WER % | 95% interval | Words | Normalisation |", "|---|---|---|---|---|"]
    for name, result in results.items():
        low, high = result["wer_interval"]
        cells = _text(name), f"{result['wer']:.2f}", f"{low:.2f} to {high:.2f}", f"{result['words']:,}"
        rows.append(f"| {' | '.join(cells)} | {_text(result['normalization'])} |")
    return "\n".join(rows)


def _credits(card: Card) -> str:
    lines = [card.credit, *(f"It builds on {name}, whose terms apply too." for name in card.base_models)]
    return "\n\n".join(map(_text, filter(None, lines))) or "Not stated."


def _text(text: str) -> str:
    """On one line, and with nothing that Markdown would take for markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
