import functools
import http.server
import threading
from types import SimpleNamespace

import pytest


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        super().do_GET()

    def copyfile(self, source, outputfile):
        outputfile.write(source.read(10) if "hangs-up" in self.path else source.read())


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a folder on loopback. It hangs up early on files with "hangs-up" in their name."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("runtime.corpus.catalog.transfer.PAUSES", (0, 0))
    folder = tmp_path / "served"
    folder.mkdir()
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as httpd:
        httpd.requests = []
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{httpd.server_port}", requests=httpd.requests)
        httpd.shutdown()
