"""What the server tells, and whom, about a setup whose manager has ended."""

import os
import shutil
import stat

import psutil
import pytest

from tests.test_sisyphus.harness import TWO_SLOTS, Setup
from tests.test_sisyphus.test_web.support import View, states

PRIVATE = "not for the view"
CONFIG = """
with tk.block("data"), tk.block("text"):
    first = Step("first", code="print('first says hello')", rqmt={"mem": "512M", "time": 2}).add_alias("data/first")
array = target("array", [first.out], code="print('part', *args); assert args != (1,), 'bad part'", args=range(3))
target("last", [array.out, tk.Path("absent.txt")])
tk.register_output("length", first.out_length)
tk.register_callback(lambda path: note("callback"), first.out)
target("linked_log", code="1 / 0")
target("imported")
"""


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """Its `work` is a link to scratch space, beside which lies what must not be served."""
    root = tmp_path_factory.mktemp("web")
    setup = Setup(root / "my 100% setup")
    (root / "scratch").mkdir()
    (setup.path / "work").symlink_to(root / "scratch")
    setup.settings(TWO_SLOTS, "JOB_AUTO_CLEANUP = True")
    setup.config(CONFIG)
    setup.run(status=1)

    (root / "scratch-too").mkdir()
    private = root / "scratch-too" / "learning_rates"
    private.write_text(PRIVATE)
    (setup.job("first") / "output" / "file").symlink_to(private)
    (setup.job("first") / "output" / "folder").symlink_to(private.parent)
    (setup.job("first") / "output" / "page.html").write_text("<script>alert(1)</script>")
    os.mkfifo(setup.job("first") / "output" / "pipe")
    (setup.job("linked_log") / "log.run.1").unlink()
    (setup.job("linked_log") / "log.run.1").symlink_to(private)
    setup.job("imported").symlink_to(shutil.move(setup.job("imported"), root / "imported"))
    yield setup
    setup.stop()


def files_of(setup):
    folders = [setup.path / name for name in ("work/toy", "work/.sources", "output", "alias", "log")]
    return {path: path.lstat().st_mtime_ns for folder in folders for path in [folder, *folder.rglob("*")]}


@pytest.fixture(scope="module")
def view(setup):
    """Afterwards, checks that nothing that the tests have looked at was changed, and that no callback was called."""
    before = files_of(setup), setup.events()
    yield View(setup.start("web", "--port", "0"))
    assert (files_of(setup), setup.events()) == before


def test_the_graph_with_its_states(view):
    found = view.get("setup")
    assert states(found) == {
        "first": "finished",
        "array": "error",
        "last": "waiting",
        "linked_log": "error",
        "imported": "finished",
    }
    assert found["jobs"][:2] == [
        {"id": "toy/Step.first", "aliases": ["data/first"], "block": ["data", "text"], "outputs": ["length"]},
        {"id": "toy/Step.array", "inputs": [0], "outputs": ["array"]},
    ]
    assert found["activities"]["1"] == {"task": "run", "error": "AssertionError: bad part"}
    assert "callbacks" in found["notes"][0] and "absent.txt" in found["notes"][1]
    assert "jobs" not in view.get("setup", known=found["version"])


def test_a_packed_job(view):
    details = view.get("job", job="toy/Step.first")
    [worker] = details["tasks"][0]["workers"]
    assert worker["requested"] == {"cpu": 1, "gpu": None, "mem": 0.5, "time": 2}
    assert worker["used"]["mem"] > 0 and worker["used"]["time"] > 0
    assert [output["value"] for output in details["outputs"]] == ["first", "5"]
    assert "first says hello" in view.get("text", job="toy/Step.first", name=details["logs"][0]["name"])["text"]
    assert view.request("/api/text", job="toy/Step.first", name="log.run.2").status == 404
    assert [(entry["title"], entry["value"]) for entry in view.get("outputs", q="LENG")["entries"]] == [("length", "5")]


def test_a_failed_array_and_the_job_that_waits_for_it(view):
    details = view.get("job", job="toy/Step.array")
    assert [worker["state"] for worker in details["tasks"][0]["workers"]] == ["finished", "error", "finished"]
    assert [log["kind"] for log in details["logs"]] == ["latest", "failed", "latest"]
    assert "--retry" in details["advice"]
    inputs = view.get("arguments", job="toy/Step.array")["parts"][1]
    assert (inputs["name"], inputs["parts"][0]["job"]) == ("inputs", "toy/Step.first")


def test_why_is_the_answer_of_the_command(setup, view):
    assert view.get("why", job="toy/Step.last")["lines"] == setup.sis("why", "toy/Step.last").splitlines()


@pytest.mark.parametrize(
    "route", ["setup", "outputs", "job", "arguments", "why", "curves", "folder", "stamp", "text", "file"]
)
def test_no_data_without_the_token(view, route):
    for header in ["", "Bearer", f"Bearer {view.token[:-1]}", f"Bearer {view.token}0", "Bearer ä"]:
        answer = view.request(f"/api/{route}", headers={"Authorization": header}, job="toy/Step.first", name="info")
        assert (answer.status, b"Step" in answer.body) == (401, False)


def test_the_page_is_refused_without_the_token_and_holds_no_data_either_way(view):
    answers = [view.request("/", headers={}, **query) for query in ({}, {"token": "wrong"}, {"token": view.token})]
    assert [answer.status for answer in answers] == [401, 401, 200]
    assert len({answer.body for answer in answers}) == 1 and b"Step" not in answers[0].body


def test_the_token_stays_private(view):
    process = psutil.Process(view.running.process.pid)
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert view.token not in " ".join(process.cmdline())
    assert stat.S_IMODE(view.running.log.stat().st_mode) & 0o077 == 0
    page = view.request("/", token=view.token)
    assert "Set-Cookie" not in page.headers and page.headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert view.running.text.count(view.token) == 1


def test_only_reading_and_only_under_the_names_of_loopback(view):
    assert {view.request("/api/setup", method).status for method in ("POST", "PUT", "DELETE", "OPTIONS")} == {405}
    for host, status in [("localhost:1234", 200), ("example.invalid", 400), ("localhost.example.invalid", 400)]:
        headers = {"Host": host, "Authorization": f"Bearer {view.token}"}
        assert [view.request(path, headers=headers).status for path in ("/", "/api/setup")] == [status, status]


def test_a_files_key_opens_that_file_alone_and_no_script_in_it_runs(view):
    entries = view.get("folder", job="toy/Step.first", name="output")["entries"]
    key = next(entry["key"] for entry in entries if entry["name"] == "output/page.html")
    page = view.request("/api/file", headers={}, job="toy/Step.first", name="output/page.html", key=key)
    assert page.body == b"<script>alert(1)</script>" and "; sandbox;" in page.headers["Content-Security-Policy"]
    assert view.request("/api/file", headers={}, job="toy/Step.first", name="output/out.txt", key=key).status == 401


def test_nothing_outside_the_work_folder_is_served(setup, view):
    private = setup.path.parent / "scratch-too" / "learning_rates"
    names = ["output/file", "output/folder", "output/folder/learning_rates", "../../../scratch-too", str(private), "\0"]
    refused = [("first", name) for name in names] + [("linked_log", "log.run.1"), ("imported", "output/out.txt")]
    for step, name in refused:
        for route in ("text", "folder", "stamp"):
            assert view.request(f"/api/{route}", job=f"toy/Step.{step}", name=name).status == 403, (route, name)
    entries = {entry["name"]: entry for entry in view.get("folder", job="toy/Step.first", name="output")["entries"]}
    assert entries["output/file"]["kind"] == "outside"
    for name in ("output/file", "output/pipe"):
        assert view.request("/api/file", job="toy/Step.first", name=name, key=entries[name]["key"]).status == 403
    assert view.request("/api/text", job="../scratch-too", name="learning_rates").status == 404
    assert view.request("/static/../app.py").status == 404
    assert "outside the work folder" in view.get("job", job="toy/Step.imported")["problem"]
    for route in ("setup", "job", "why"):  # each quotes the log of a failure
        assert PRIVATE not in str(view.get(route, job="toy/Step.linked_log"))


def test_a_port_in_use(setup, view):
    assert f"Port {view.port} is in use" in setup.sis("web", "--port", str(view.port), status=1)


def test_the_shortcut_shows_saved_jobs(setup):
    options = ["--port", "0", "--job", "alias/data/first", "--job", "work/toy/Step.array"]
    saved = View(setup.start("shortcut", "show_jobs_in_webserver", *options))
    assert states(saved.get("setup")) == {"first": "finished", "array": "error"}
    assert [output["value"] for output in saved.get("job", job="toy/Step.first")["outputs"]] == ["first", "5"]
    assert saved.get("arguments", job="toy/Step.first")["parts"][0]["text"] == "'first'"
