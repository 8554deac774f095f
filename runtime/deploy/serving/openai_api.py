"""The requests and answers of OpenAI's route for transcriptions."""

import json
import math
import statistics
import sys
import zlib
from typing import Any, NamedTuple

import flask
from werkzeug import exceptions
from werkzeug.datastructures import MultiDict

from runtime.longform.transcript import Segment, Transcript
from runtime.longform.writing import render

PREFIX = "/v1/"
MODELS = {"object": "list", "data": [{"id": "merope", "object": "model", "created": 0, "owned_by": "merope"}]}

_FORMATS = ("json", "text", "verbose_json", "srt", "vtt")
_GRANULARITIES = ("segment", "word")


class Options(NamedTuple):
    format: str
    granularities: frozenset[str]
    language: str
    is_streamed: bool

    @property
    def needs_times(self) -> bool:
        return self.format not in ("json", "text")


def read_options(form: MultiDict[str, str]) -> Options:
    """`model`, `prompt`, `temperature` and the like are ignored: the server has one model and one search."""
    format = _choice("response_format", form.get("response_format", "json"), _FORMATS)
    asked = [*form.getlist("timestamp_granularities[]"), *form.getlist("timestamp_granularities")]
    granularities = frozenset(_choice("timestamp_granularities", each, _GRANULARITIES) for each in asked or ["segment"])
    is_streamed = _choice("stream", form.get("stream", "false").lower(), ("true", "false")) == "true"
    options = Options(format, granularities, form.get("language", "unknown")[:40], is_streamed)
    if is_streamed and options.needs_times:
        raise exceptions.BadRequest(f"A stream has text alone. Ask for {format} without stream.")
    return options


def _choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise exceptions.BadRequest(f"{name} must be one of {', '.join(choices)}, not {value[:40]!r}.")
    return value


def answer(transcript: Transcript, options: Options) -> flask.Response:
    text = transcript.text
    if options.is_streamed:  # in one piece
        events = {"type": "transcript.text.delta", "delta": text}, {"type": "transcript.text.done", "text": text}
        return flask.Response(
            "".join(f"data: {json.dumps(event)}\n\n" for event in events), mimetype="text/event-stream"
        )
    if options.format in ("text", "srt", "vtt"):
        return flask.Response(render(transcript, options.format.replace("text", "txt")), mimetype="text/plain")
    result: dict[str, Any] = {"text": text, "usage": {"type": "duration", "seconds": math.ceil(transcript.duration)}}
    if options.format == "verbose_json":
        result |= {"task": "transcribe", "language": options.language, "duration": transcript.duration}
        if "segment" in options.granularities:
            result["segments"] = [_segment(*each) for each in enumerate(transcript.segments())]
        if "word" in options.granularities:
            result["words"] = [
                {"word": word.text, "start": round(word.start, 3), "end": round(word.end, 3)}
                for word in transcript.words
            ]
    return flask.jsonify(result)


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    text = segment.text.encode()
    log_probs = [math.log(max(word.confidence, sys.float_info.min)) for word in segment.words]
    return {
        "id": number,
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": segment.text,
        "avg_logprob": statistics.fmean(log_probs),  # for each word
        "compression_ratio": len(text) / len(zlib.compress(text)),
        # Clients require these, which only Whisper's own decoding has.
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }


def error_body(message: str | None, status: int) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    return {"message": message, "type": kind, "param": None, "code": None}
