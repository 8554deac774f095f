import hashlib
import http.server
import random
import socket
import threading

import pytest

from runtime.corpus.catalog import an4, cmudict, digits, transfer
from runtime.corpus.catalog.download import download
from runtime.errors import DataError, MeropeError
from runtime.specs.configs.corpora import PrepareDigitsConfig
from runtime.tasks import fetch_cmudict, prepare_an4, prepare_digits

CONTENT = random.Random(0).randbytes(1000)


class Flaky(http.server.BaseHTTPRequestHandler):
    """Knows ranges. Each request meets the next of the server's `faults`: a status, "stall", or a count of bytes."""

    def do_GET(self):
        content, fault = self.server.content, next(self.server.faults, None)
        etag = f'"{hashlib.md5(content).hexdigest()}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == etag else 0
        self.server.starts.append(start)
        if fault == "503":
            return self.send_error(503)
        self.send_response(206 if start else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Length", len(content) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start:][: 100 if fault == "stall" else fault])
        if fault == "stall":
            self.rfile.read()  # until the client gives up

    def log_message(self, *_):
        pass


@pytest.fixture
def flaky(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 2)
    with http.server.HTTPServer(("127.0.0.1", 0), Flaky) as httpd:

        def fetch(*faults, content=CONTENT, md5=None):
            """Returns the byte at which each request began."""
            httpd.content, httpd.faults, httpd.starts = content, iter(faults), []
            download(f"http://127.0.0.1:{httpd.server_port}/a", tmp_path / "a", setting="A_PATH", md5=md5)
            assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]
            return httpd.starts

        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        fetch.server = httpd
        yield fetch
        httpd.shutdown()


def test_a_download_goes_on_for_as_long_as_it_gets_further(flaky):
    md5 = hashlib.md5(CONTENT).hexdigest()
    assert flaky("503", 100, "stall", "503", 300, 0, 100, md5=md5) == [0, 0, 100, 200, 200, 500, 500, 600]


@pytest.mark.parametrize(("content", "start"), [(CONTENT, 400), (CONTENT[::-1], 0)], ids=["same", "changed"])
def test_a_later_run_goes_on_unless_the_file_has_changed(flaky, content, start):
    with pytest.raises(MeropeError, match="from the 400 bytes"):
        flaky(400, "503", "503")
    assert flaky(content=content) == [start]


TASKS = {
    an4: lambda out: prepare_an4.run(None, out / "train", out / "dev", out / "test", out / "lexicon"),
    cmudict: lambda out: fetch_cmudict.run(None, False, out / "lexicon"),
    digits: lambda out: prepare_digits.run(PrepareDigitsConfig(train_passes=1, dev_passes=1, output_dir=out)),
}


@pytest.mark.parametrize("corpus", TASKS, ids=lambda module: module.SETTING)
def test_a_retried_task_resumes_its_download_and_keeps_no_faulty_one(flaky, tmp_path, monkeypatch, corpus):
    server = flaky.server
    server.content, server.faults, server.starts = CONTENT, iter([400, "503", "503"]), []
    monkeypatch.setattr(corpus, "URL", f"http://127.0.0.1:{server.server_port}/a")
    monkeypatch.setattr(cmudict, "_packaged", lambda: None)
    with pytest.raises(MeropeError, match="from the 400 bytes"):
        TASKS[corpus](tmp_path)
    with pytest.raises(DataError, match="cannot be unpacked|not the expected version"):
        TASKS[corpus](tmp_path)
    assert server.starts == [0, 400, 400, 400]
    assert not list(tmp_path.iterdir())


def test_a_download_logs_its_progress(flaky, monkeypatch, caplog):
    monkeypatch.setattr("runtime.progress._SECONDS_BETWEEN_LINES", -1)
    with caplog.at_level("INFO", "runtime"):
        flaky(400)
    assert any(message.startswith("40% of the bytes") for message in caplog.messages)


def test_a_file_with_another_md5_sum_is_not_kept(flaky, tmp_path):
    with pytest.raises(MeropeError, match=f"MD5 sum {hashlib.md5(CONTENT).hexdigest()}, not 123"):
        flaky(md5="123")
    assert not list(tmp_path.iterdir())


def test_a_file_is_fetched_once(server, tmp_path):
    (server.folder / "a.tar").write_bytes(b"content")
    for _ in range(2):
        download(f"{server.url}/a.tar", tmp_path / "a.tar", setting="A_PATH")
    assert (tmp_path / "a.tar").read_bytes() == b"content"
    assert server.requests == ["/a.tar"]


@pytest.mark.parametrize("name, cause", [("hangs-up.tar", "90 bytes before the end"), ("absent.tar", "not found")])
def test_a_failed_download_that_cannot_be_resumed_leaves_nothing(server, tmp_path, name, cause):
    (server.folder / "hangs-up.tar").write_bytes(bytes(100))
    with pytest.raises(MeropeError, match=cause):
        download(f"{server.url}/{name}", tmp_path / "out" / name, setting="A_PATH")
    assert not list((tmp_path / "out").iterdir())


def test_offline_the_error_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(MeropeError, match=r"refused.*settings\.py \(A_PATH = .*SIS_A_PATH="):
            download(f"http://127.0.0.1:{closed.getsockname()[1]}/a.tar", tmp_path / "a.tar", setting="A_PATH")
