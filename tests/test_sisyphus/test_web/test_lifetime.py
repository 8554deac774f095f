"""The view beside a manager, and across edits."""

import os

import psutil

from tests.test_sisyphus.harness import is_alive, wait_until
from tests.test_sisyphus.test_web.support import View, states


def views_of(manager):
    process = psutil.Process(manager.process.pid)
    return [child.pid for child in process.children() if child.cmdline() == process.cmdline()]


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
    [server] = views_of(view.running)
    assert "Another manager" in setup.run(status=1)
    setup.write("end")
    assert "All done" in view.running.finish()
    assert not is_alive(server)
    assert [event for event in setup.events() if "callback" in event] == ["callback, with flask: False"]


def test_the_view_does_not_outlive_a_killed_manager(setup):
    setup.config("""target("a", code="until('never')")""")
    view = View(setup.start("manager", "-r", "--http", "0"))
    setup.wait_for_event("start a")
    [server] = views_of(view.running)
    view.running.kill()
    wait_until(lambda: not is_alive(server))


def test_the_view_follows_edits_at_the_same_address(setup):
    def edit(text):
        """In one step, and at a time that any file system tells from the last."""
        later = (setup.path / "config.py").stat().st_mtime + 10
        draft = setup.write("draft", f"from toy import *\n{text}")
        os.utime(draft, (later, later))
        draft.replace(setup.path / "config.py")

    setup.config("target('old')")
    view = View(setup.start("web", "--port", "0"))
    edit("target('new'")
    view.wait_for(lambda found: "SyntaxError" in "".join(found["notes"]))
    edit("target('new')")
    assert view.wait_for(lambda found: states(found) == {"new": "runnable"})["notes"] == []
    assert not any((setup.path / name).exists() for name in ("work", "log", "output", "alias"))
