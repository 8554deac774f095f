import contextlib
import http.client
import io
import json
import math
import select
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import openai
import pytest
import soundfile
import torch

from runtime.cli import main
from runtime.deploy.serving.app import open_server
from runtime.deploy.serving.batcher import Batcher
from runtime.deploy.standalone import find_checkpoint, load_standalone
from runtime.deploy.transcriber import Transcriber
from runtime.errors import MeropeError
from runtime.formats.corpus import Corpus
from runtime.specs import BeamSearch
from runtime.specs._render import render_config
from runtime.specs.configs.tools import Service
from tests.support import ROOT
from tests.tiny import train_config

SERVICE = Service(port=0, max_bytes=100_000, max_seconds=2, max_requests=6)


@pytest.fixture(scope="module")
def transcriber(job):
    return Transcriber(*load_standalone(find_checkpoint(job), torch.device("cpu"), False), BeamSearch(size=4))


@contextlib.contextmanager
def serving(transcriber, **limits):
    server = open_server(transcriber, SERVICE.replace(**limits))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield server.port
    finally:
        server.shutdown()


@pytest.fixture(scope="module")
def port(transcriber):
    with serving(transcriber) as port:
        yield port


def ask(port, body=None, path="/transcribe", method="POST", **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def audio(samples, rate=8000, format="WAV", **options):
    soundfile.write(file := io.BytesIO(), np.asarray(samples, float), rate, format=format, **options)
    return file.getvalue()


def test_audio_goes_in_as_the_body_or_as_a_form_and_nbest_comes_out(port, tones):
    utterance = Corpus(tones.dev)[0]
    data = Path(utterance.audio).read_bytes()
    status, result = ask(port, data, Content_Type="application/x-www-form-urlencoded")  # as curl sends it
    scores = [hypothesis["score"] for hypothesis in result["nbest"]]
    assert (status, result["text"], result["duration"]) == (200, utterance.text, utterance.duration)
    assert len(scores) > 1 and scores == sorted(scores, reverse=True)
    form = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n' + data + b"\r\n--x--\r\n"
    shortened = ask(port, form, "/?nbest=1", Content_Type="multipart/form-data; boundary=x")
    assert shortened == (200, {**result, "nbest": result["nbest"][:1]})
    assert ask(port, None, "/", "GET")[1]["limits"]["max_seconds"] == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ({"body": b""}, 400, "holds no audio"),
        ({"body": b"no audio"}, 415, "not WAV"),
        ({"body": audio([])}, 422, "no samples"),
        ({"body": audio([0, math.nan], subtype="FLOAT")}, 422, "NaN"),
        ({"body": audio(np.zeros((9, 9)))}, 422, "8 channels"),
        ({"body": audio(np.zeros(99 * 8000), format="FLAC")}, 413, "2 seconds"),
        ({"body": bytes(100_001)}, 413, "100,000 bytes"),
        ({"body": [bytes(60_000)] * 2}, 413, "100,000 bytes"),
        ({"path": "/transcribe?nbest=x"}, 400, "whole number"),
        ({"path": "/transcribe?beam=3"}, 400, "no parameter 'beam'"),
        ({"body": b"--x--\r\n", "Content_Type": "multipart/form-data; boundary=x"}, 400, "one file"),
        ({"path": "/other"}, 404, "not found"),
        ({"method": "GET"}, 405, "not allowed"),
        ({"Host": "other.invalid"}, 400, "not trusted"),
    ],
)
def test_a_bad_request_gets_a_clear_answer(port, arguments, status, message):
    found, result = ask(port, **arguments)
    assert found == status and message in result["error"]


def test_requests_that_come_together_are_batched_and_too_many_are_turned_away(transcriber, tones, monkeypatch):
    gate, sizes, submitted = threading.Event(), [], []
    recognize, submit = Transcriber.recognize, Batcher.submit

    def held_up(self, recordings, timed):
        sizes.append(len(recordings))
        gate.wait()
        return recognize(self, recordings, timed)

    def counted(self, item):
        future = submit(self, item)
        submitted.append(item)
        return future

    monkeypatch.setattr(Transcriber, "recognize", held_up)
    monkeypatch.setattr(Batcher, "submit", counted)
    utterances = list(Corpus(tones.dev))
    with serving(transcriber) as port, ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(ask, port, Path(each.audio).read_bytes()) for each in utterances]
        try:
            while len(submitted) < 6 and not any(answer.done() for answer in answers):
                time.sleep(0.01)
            assert ask(port, b"")[0] == 429
        finally:
            gate.set()
        assert [answer.result()[1]["text"] for answer in answers] == [each.text for each in utterances]
    assert len(sizes) <= 2 and sum(sizes) == 6


@pytest.fixture
def client(port):
    http_client = openai.DefaultHttpxClient(trust_env=False)  # no proxy
    with openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=0, http_client=http_client
    ) as client:
        yield client


def test_openais_client_gets_each_format(client, tones):
    utterance = max(Corpus(tones.dev), key=lambda each: len(each.text))
    words = utterance.text.split()

    def create(**options):
        return client.audio.transcriptions.create(model="whisper-1", file=Path(utterance.audio), **options)

    assert create(language="en", temperature=0, prompt="tones").text == utterance.text
    assert create(response_format="text") == f"{utterance.text}\n"
    assert create(response_format="srt").startswith("1\n00:00:00,") and utterance.text in create(response_format="srt")
    assert create(response_format="vtt").startswith("WEBVTT\n")
    verbose = create(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    type(verbose).model_validate(verbose.to_dict())  # the client itself checks nothing
    assert (verbose.duration, [each.text for each in verbose.segments]) == (utterance.duration, [utterance.text])
    assert [(word.word, int(word.start / 0.22 + 0.25)) for word in verbose.words] == list(
        zip(words, range(3), strict=True)
    )
    assert [event.type for event in create(stream=True)] == ["transcript.text.delta", "transcript.text.done"]
    assert [model.id for model in client.models.list()] == ["merope"]


def test_openais_client_may_send_m4a(client, tones):
    utterance = Corpus(tones.dev)[0]
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(soundfile.read(utterance.audio, dtype="float32")[0][None], "flt", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    text = client.audio.transcriptions.create(model="x", file=("a.m4a", file.getvalue())).text
    assert set(text.split()) == set(utterance.text.split())  # the codec adds silence, which this model has not learnt


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"file": b"no audio"}, 415, "not WAV"),
        ({"file": audio(np.zeros(3 * 8000))}, 413, "2 seconds"),
        ({"file": audio([0]), "response_format": "diarized_json"}, 400, "must be one of json"),
        ({"file": audio([0]), "response_format": "srt", "stream": True}, 400, "without stream"),
    ],
)
def test_openais_client_is_told_what_is_wrong(client, options, status, message):
    with pytest.raises(openai.APIStatusError) as refusal:
        client.audio.transcriptions.create(model="x", **options)
    assert refusal.value.status_code == status and message in refusal.value.body["message"]
    assert "/" not in refusal.value.body["message"]


def begin_upload(port):
    connection = socket.create_connection(("127.0.0.1", port), timeout=300)
    connection.sendall(b"POST /transcribe HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\nRIFF")
    return connection


def test_slow_uploads_lock_nobody_out_and_the_oldest_makes_room(transcriber, tones, monkeypatch):
    monkeypatch.setattr("runtime.deploy.serving.connections._FEWEST_PENDING", 20)
    utterance = Corpus(tones.dev)[0]
    with serving(transcriber) as port, contextlib.ExitStack() as stack:
        slow = [stack.enter_context(begin_upload(port)) for _ in range(32)]
        status, result = ask(port, Path(utterance.audio).read_bytes())
        assert (status, result["text"]) == (200, utterance.text)
        ended, _, _ = select.select(slow, [], [], 25)
        assert ended and slow[-1] not in ended


def test_an_upload_that_trickles_is_ended(transcriber):
    with serving(transcriber, max_upload_seconds=0.5) as port, begin_upload(port) as connection:
        while not select.select([connection], [], [], 0.05)[0]:
            connection.sendall(b"x")
        assert connection.recv(99).startswith(b"HTTP/1.1 408")


def test_a_small_file_of_many_samples_takes_little_memory(transcriber):
    body = audio(np.zeros((5 * 192_000, 8), np.int8), 192_000, format="FLAC")  # 31 MB as floats
    with serving(transcriber, max_seconds=5) as port:
        ask(port, audio(np.zeros(8000)))  # imports and compiles
        tracemalloc.start()
        try:
            assert ask(port, body)[1]["duration"] == 5
            assert tracemalloc.get_traced_memory()[1] < 15_000_000
        finally:
            tracemalloc.stop()


def test_the_audio_of_all_requests_is_bounded(transcriber, monkeypatch):
    entered, gate, recognize = threading.Event(), threading.Event(), Transcriber.recognize
    monkeypatch.setattr(Transcriber, "recognize", lambda *given: (entered.set(), gate.wait(), recognize(*given))[-1])
    second = audio(np.zeros(8000))  # 32,000 bytes as floats
    with serving(transcriber, max_memory=20_000) as port, ThreadPoolExecutor(1) as pool:
        lone = pool.submit(ask, port, second)
        try:
            assert entered.wait(300)
            status, result = ask(port, second)
            assert status == 429 and "20,000 bytes in all" in result["error"]
        finally:
            gate.set()
        assert lone.result()[0] == ask(port, second)[0] == 200


def test_a_request_that_fails_takes_no_other_with_it():
    gate = threading.Event()
    batcher = Batcher(lambda numbers: gate.wait() and [6 // number for number in numbers])
    futures = [batcher.submit(number) for number in (1, 2, 0, 3)]
    gate.set()
    assert [type(future.exception()) if future.exception() else future.result() for future in futures] == [
        6,
        3,
        ZeroDivisionError,
        2,
    ]


def test_a_port_in_use_is_named(transcriber, port):
    with pytest.raises(MeropeError, match=f"port {port}: Address already in use"):
        open_server(transcriber, SERVICE.replace(port=port))


def test_the_command_listens_on_loopback_and_ends_cleanly(job, tones):
    command = [sys.executable, "-m", "runtime", "serve", job, "--port", "0", "--beam", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, _, port = server.stdout.readline().rpartition(":")
            assert address == "Listening on http://127.0.0.1"
            utterance = Corpus(tones.dev)[1]
            assert ask(int(port), Path(utterance.audio).read_bytes())[1]["text"] == utterance.text
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.mark.parametrize("task", ["search_server", "server", "daemon"])
def test_returnns_three_tasks_are_this_service(job, tones, tmp_path, monkeypatch, task):
    served = []
    monkeypatch.setattr("runtime.tasks.search_server.serve", lambda *arguments: served.extend(arguments))
    (tmp_path / "config.py").write_text(render_config(train_config(tones, job / "output/models")))
    assert main(["run", str(tmp_path / "config.py"), "++task", task, "++web_server_port", "0"]) == 0
    transcriber, service, _ = served
    utterance = Corpus(tones.dev)[0]
    assert service == Service(port=0)
    [found] = transcriber.recognize([soundfile.read(utterance.audio, dtype="float32")[0]], timed=False)
    assert found.nbest[0].text == utterance.text
