import socket

import pytest

from runtime.corpus.catalog.download import download
from runtime.errors import MeropeError


def test_a_file_is_fetched_once(server, tmp_path):
    (server.folder / "a.tar").write_bytes(b"content")
    for _ in range(2):
        download(f"{server.url}/a.tar", tmp_path / "a.tar", setting="A_PATH")
    assert (tmp_path / "a.tar").read_bytes() == b"content"
    assert server.requests == ["/a.tar"]


@pytest.mark.parametrize("name, cause", [("hangs-up.tar", "90 bytes before the end"), ("absent.tar", "not found")])
def test_a_failed_download_leaves_nothing(server, tmp_path, name, cause):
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
