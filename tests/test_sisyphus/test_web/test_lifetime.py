"""The view beside a manager, and across edits."""

import contextlib
import os
import subprocess
import urllib.request

import psutil

from tests.test_sisyphus.harness import SIS, TIMEOUT, is_alive, wait_until
from tests.test_sisyphus.test_web.support import View, states


def server_of(manager):
    """Its only fork. Other children come and go, and look like forks until they have started their program."""
    process = psutil.Process(manager.process.pid)

    def only_fork():
        with contextlib.suppress(psutil.Error):
            forks = [child.pid for child in process.children() if child.cmdline() == process.cmdline()]
            return len(forks) == 1 and forks[0]

    return wait_until(only_fork)


def test_a_managers_view_grows_with_the_graph_and_ends_with_it(setup):
    setup.config("""
        first = target("first", code="until('go')")
        def add_more(path):
            note(f"callback, with flask: {'flask' in sys.modules}")
            target("added", [path], code="until('end')")
        tk.register_callback(add_more, first.out)
    """)
    view = View(setup.start("manager", "-r", "--http", "0"))
    found = view.wait_for(lambda found: states(found) == {"first": "running"})
    assert found["manager"]["pid"] == view.running.process.pid
    setup.write("go")
    view.wait_for(lambda found: states(found) == {"first": "finished", "added": "running"})
    server = server_of(view.running)
    assert "Another manager" in setup.run(status=1)
    setup.write("end")
    assert "All done" in view.running.finish()
    assert not is_alive(server)
    assert [event for event in setup.events() if "callback" in event] == ["callback, with flask: False"]


def test_the_view_does_not_outlive_a_killed_manager(setup):
    setup.config("""target("a", code="until('never')")""")
    view = View(setup.start("manager", "-r", "--http", "0"))
    setup.wait_for_event("start a")
    server = server_of(view.running)
    view.running.kill()
    wait_until(lambda: not is_alive(server))


def test_the_address_comes_first_and_at_once_through_a_pipe_and_goes_nowhere_else(setup):
    setup.config("""target("a", code="note(dict(os.environ)); until('go')")""")
    setup.environment.pop("PYTHONUNBUFFERED", None)
    command = [*SIS, "--log_level", "10", "manager", "-r", "--http", "0"]
    options = {"cwd": setup.path, "env": setup.environment, "stdout": subprocess.PIPE, "text": True}
    with open(setup.path / "stderr", "w") as log, subprocess.Popen(command, stderr=log, **options) as manager:
        try:
            address = manager.stdout.readline().split()[-1]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=TIMEOUT) as page:
                assert b"main.js" in page.read()
        finally:
            setup.write("go")
        rest = manager.stdout.read()
    assert "whoever reads this output can open the view" in rest and "All done" in setup.read("stderr")
    files = [file.read_text(errors="replace") for file in setup.path.rglob("*") if file.is_file()]
    assert address.partition("token=")[2] not in "".join([rest, *files])


def edit(setup, text, step):
    """In one step, at a time that any file system tells from the last, and that is long past."""
    draft = setup.write("draft", f"from toy import *\n{text}")
    os.utime(draft, (10 * step, 10 * step))
    draft.replace(setup.path / "config.py")


def test_the_view_follows_edits_at_the_same_address_and_loses_no_request(setup):
    edit(setup, "target('old')", 1)
    view = View(setup.start("web", "--port", "0"))
    (setup.path / "config.py").unlink()  # as editors do while they save
    assert states(view.get("setup")) == {"old": "runnable"}
    edit(setup, "target('new'", 2)
    assert "SyntaxError" in view.get("setup")["notes"][0]
    edit(setup, "target('new')", 3)
    found = view.get("setup")
    assert (states(found), found["notes"]) == ({"new": "runnable"}, [])
    assert not any((setup.path / name).exists() for name in ("work", "log", "output", "alias"))


def test_a_file_that_is_saved_during_the_loading_is_loaded_again_but_not_for_ever(setup):
    setup.write("recipe/generated.py", "NAME = 'x'")
    setup.config("""
        import generated
        target(generated.NAME)
        Path(generated.__file__).write_text(f"NAME = '{generated.NAME}x'")
        os.utime(generated.__file__, ns=(time.time_ns(),) * 2)  # a file system's clock may lag
    """)
    assert states(View(setup.start("web", "--port", "0")).get("setup")) == {"xx": "runnable"}


def test_the_view_follows_the_settings_and_outlives_broken_ones(setup):
    edit(setup, "target(getattr(gs, 'NAME', 'old'))", 1)
    view = View(setup.start("web", "--port", "0"))
    for mistake, words in [("NAME = (", "SyntaxError"), ("raise SystemExit", "exit()")]:
        setup.settings(mistake)
        found = view.wait_for(lambda found, words=words: words in "".join(found["notes"]))
        assert states(found) == {"old": "runnable"}
    setup.settings("NAME = 'new'")
    assert view.wait_for(lambda found: states(found) == {"new": "runnable"})["notes"] == []


def test_the_view_finds_new_modules_and_outlives_a_config_that_exits(setup):
    edit(setup, "target('old'); sys.exit()", 1)
    view = View(setup.start("web", "--port", "0"))
    assert "config.py:2: The config calls exit" in view.get("setup")["notes"][0]
    assert "config.py:2: The config calls exit" in setup.sis("status", status=1)
    edit(setup, "from lab.names import NAME; target(NAME)", 2)
    assert "No module named 'lab'" in view.get("setup")["notes"][0]
    (setup.path / "recipe/lab").mkdir()
    assert "No module named 'lab.names'" in view.get("setup")["notes"][0]
    setup.write("recipe/lab/names.py")
    assert "cannot import name 'NAME'" in view.get("setup")["notes"][0]
    setup.write("recipe/lab/names.py", "NAME = 'new'")
    view.wait_for(lambda found: states(found) == {"new": "runnable"})
    edit(setup, "raise SystemExit(3)", 3)
    assert "exit(3)" in view.get("setup")["notes"][0]
