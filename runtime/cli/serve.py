"""Recognise audio that is sent over HTTP.

  merope serve model.pt
  curl --data-binary @speech.wav http://127.0.0.1:12380/transcribe

The body is an audio file, or a form with one. The answer is JSON with text, duration and nbest; ?nbest=N shortens
the list. GET / states the limits. There is neither authentication nor TLS.

OpenAI's clients work with the base URL http://127.0.0.1:12380/v1. POST /v1/audio/transcriptions answers as json, text,
srt, vtt or verbose_json. A stream comes in one piece. A request's model, language, prompt and temperature are ignored.

An error is {"error": "..."}, or under /v1 in OpenAI's form, with the status:

  400  no audio, a bad parameter or, on loopback, a Host header that is not the local machine's
  408  an upload that exceeds --max-upload-seconds, stalls for 30 s, or is the oldest of too many (128 by default)
  413  more than --max-bytes or --max-seconds
  415  not audio
  422  no samples, samples that are not finite, more than 8 channels or 192 kHz
  429  more than --max-requests or --max-memory; an upload counts once it is complete
"""

import argparse

from runtime.cli._model import add_model_arguments, add_recognition_arguments, load_transcriber
from runtime.specs._base import field_defaults
from runtime.specs.configs.tools import Service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_recognition_arguments(parser)
    helps = {
        "host": "the address to listen on",
        "port": "0 takes a free one",
        "max_bytes": "the largest request",
        "max_seconds": "the longest audio in a request",
        "max_requests": "how many may be served or wait at one time",
        "max_upload_seconds": "how long a request may take to arrive",
        "max_memory": "bytes for the audio of all requests under way",
    }
    for name, default in field_defaults(Service).items():
        flag = f"--{name.replace('_', '-')}"
        metavar = "N" if name.startswith("max_") else None
        parser.add_argument(
            flag, type=type(default), default=default, metavar=metavar, help=f"{helps[name]} (default: {default})"
        )


def main(arguments: argparse.Namespace) -> None:
    service = Service(**{name: getattr(arguments, name) for name in field_defaults(Service)})
    from runtime.deploy.serving.app import serve

    recognizer, search = load_transcriber(arguments)
    serve(recognizer, service, search.windows)
