"""From a request to samples, within the limits of the service.

An upload goes to a temporary file, and takes a place only once it is complete. Uploads are then unpacked one at a
time, block by block, so that memory holds little more than the mono samples of the requests that have a place.
"""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Generic, NamedTuple, TypeVar

import flask
from werkzeug import exceptions
from werkzeug.datastructures import MultiDict
from werkzeug.formparser import FormDataParser

from runtime.deploy.serving.connections import ENVIRON_KEY, Connection
from runtime.errors import DataError, MeropeError
from runtime.formats.audio import layout_of, stream_audio
from runtime.formats.audio_decoder import Samples
from runtime.formats.corpus import Utterance
from runtime.longform.transcribing import require_finite
from runtime.specs.configs.tools import Service

MAX_SAMPLE_RATE, MAX_CHANNELS = 192_000, 8  # with the duration, they bound the work of unpacking a small file

_MOST_FORM_PARTS, _MOST_FIELD_BYTES = 1000, 500_000

Options = TypeVar("Options")


class Upload(NamedTuple, Generic[Options]):
    blocks: list[Samples]
    options: Options


class Admission:
    def __init__(self, service: Service, sample_rate: int) -> None:
        self._service, self._sample_rate = service, sample_rate
        self._places, self._unpacking = threading.BoundedSemaphore(service.max_requests), threading.Lock()
        self._held_bytes: dict[object, int] = {}  # of the samples of each request

    @contextlib.contextmanager
    def admit(self, read_form: Callable[[MultiDict[str, str]], Options]) -> Iterator[Upload[Options]]:
        """The audio of the present request, and what `read_form` makes of its other fields."""
        connection: Connection = flask.request.environ[ENVIRON_KEY]
        with contextlib.ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="merope-")))
            self._receive(connection, folder / "body")
            held.enter_context(connection.being_served())
            if not self._places.acquire(blocking=False):
                raise _busy(f"{self._service.max_requests} requests are under way")
            held.callback(self._places.release)
            held.callback(self._held_bytes.pop, connection, None)
            with self._unpacking:
                file, options = _unpack_form(folder / "body", read_form)
                blocks = self._decode(file, connection)
            yield Upload(blocks, options)

    def _receive(self, connection: Connection, file: Path) -> None:
        service = self._service
        too_large = exceptions.RequestEntityTooLarge(
            f"A request may have {service.max_bytes:,} bytes. Cut or compress the audio."
        )
        try:
            with open(file, "wb") as body:
                shutil.copyfileobj(flask.request.stream, body)
        except exceptions.RequestEntityTooLarge:
            raise too_large from None
        except exceptions.ClientDisconnected:
            if not connection.is_late:
                raise
            raise exceptions.RequestTimeout(
                f"The upload was too slow. It may take {service.max_upload_seconds:g} seconds, and less if it stalls "
                "or many others wait. Compress the audio, or try again."
            ) from None
        if file.stat().st_size > service.max_bytes:
            raise too_large

    def _decode(self, file: Path, request: object) -> list[Samples]:
        """No more than the limits allow is ever unpacked, whatever the header says."""
        service, blocks, count = self._service, [], 0
        if not file.stat().st_size:
            raise exceptions.BadRequest(
                "The request holds no audio. Send a file, as in curl --data-binary @speech.wav."
            )
        for block in _blocks(file, self._sample_rate):
            count += len(block)
            if count > service.max_seconds * self._sample_rate + 1:  # resampling rounds
                raise exceptions.RequestEntityTooLarge(
                    f"Audio may last {service.max_seconds:g} seconds. Cut it into parts."
                )
            self._held_bytes[request] = count * block.itemsize
            held = list(self._held_bytes.values())
            if sum(held) > service.max_memory and len(held) > 1:  # alone, waiting would not help it
                raise _busy(f"The audio of the requests under way may take {service.max_memory:,} bytes in all")
            try:
                blocks.append(require_finite(block, "The audio"))
            except DataError as error:
                raise exceptions.UnprocessableEntity(f"{error}.") from None
        if not count:
            raise exceptions.UnprocessableEntity("The audio has no samples.")
        return blocks


def _busy(cause: str) -> exceptions.HTTPException:
    return exceptions.TooManyRequests(f"{cause}. Try again.", retry_after=1)


def _unpack_form(body: Path, read_form: Callable[[MultiDict[str, str]], Options]) -> tuple[Path, Options]:
    """The body itself is the audio, unless it is a form."""
    request, audio = flask.request, body.with_name("audio")
    if request.mimetype != "multipart/form-data":
        return body, read_form(MultiDict())
    with contextlib.ExitStack() as files:

        def open_part(*_: Any, **__: Any) -> IO[bytes]:
            if audio.exists():
                raise exceptions.BadRequest("A form must hold one file, and this holds more.")
            return files.enter_context(open(audio, "w+b"))

        parser = FormDataParser(open_part, _MOST_FIELD_BYTES, max_form_parts=_MOST_FORM_PARTS)
        stream = files.enter_context(open(body, "rb"))
        _, form, found = parser.parse(stream, request.mimetype, body.stat().st_size, request.mimetype_params)
    if not found:
        raise exceptions.BadRequest("A form must hold one file, and this holds none.")
    body.unlink()
    return audio, read_form(form)


def _blocks(file: Path, sample_rate: int) -> Iterator[Samples]:
    try:
        rate, channels = layout_of(str(file))
        if rate > MAX_SAMPLE_RATE or channels > MAX_CHANNELS:
            raise exceptions.UnprocessableEntity(
                f"Audio may have at most {MAX_CHANNELS} channels at {MAX_SAMPLE_RATE} Hz."
            )
        yield from stream_audio(Utterance(tag="upload", audio=str(file)), sample_rate)
    except MeropeError as error:
        cause = str(error).replace(str(file), "the upload") if isinstance(error, DataError) else ""
        formats = "WAV, FLAC, Ogg, MP3, SPHERE or, with the server's extra audio, M4A or WebM"
        raise exceptions.UnsupportedMediaType(f"This is damaged, or not {formats}. {cause}".strip()) from None
