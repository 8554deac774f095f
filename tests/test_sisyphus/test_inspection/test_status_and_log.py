import json
import subprocess

from tests.test_sisyphus.harness import SIS


def test_status_beside_a_manager(lab):
    lab.config("""
        done = target("done", [Step("first").out])
        target("slow", [done.out], code="until('go')").add_alias("my/slow")
        broken = target("broken", code="assert args != (2,), 'bad luck'", args=[1, 2])
        target("blocked", [broken.out, tk.Path("absent.txt")])
        target("blocked-too", [broken.out])
        target("held").hold()
    """)
    before = set(lab.path.rglob("*"))
    assert lab.json("status")["counts"] == {"runnable": 2, "waiting": 4, "hold": 1}
    assert all("__pycache__" in path.parts for path in set(lab.path.rglob("*")) - before)

    manager = lab.start("manager", "-r")
    lab.wait_for_event("start slow")
    manager.wait_for("bad luck")
    lab.wait_for_event("end broken 1")
    answer = lab.json("status")
    states = {row["id"].removeprefix("toy/Step."): row["state"] for row in answer["jobs"]}
    assert states == {
        **{"first": "finished", "done": "finished", "slow": "running", "broken": "error"},
        **{"blocked": "waiting", "blocked-too": "waiting", "held": "hold"},
    }
    assert [name for name, complete in answer["targets"].items() if complete] == ["done"]
    assert answer["manager"]["pid"] == manager.process.pid
    text = lab.sis("status")
    for expected in ("running  my/slow (toy/Step.slow), task run", "AssertionError: bad luck", "Missing input: /"):
        assert expected in text
    assert "Step.first" not in text and "Step.first" in lab.sis("status", "--all")
    lab.write("go")
    manager.finish(1)

    (lab.job("done") / "output/out.txt").unlink()
    assert "--repair" in lab.json("status")["damage"][0]


def test_a_config_that_prints_does_not_spoil_the_json(lab):
    lab.config("print('hello'); target('a')")
    done = subprocess.run([*SIS, "status", "--json"], cwd=lab.path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["counts"] == {"runnable": 1} and done.stderr == "hello\n"


def test_every_way_to_name_a_job(lab):
    lab.config("""
        gs.ALIAS_AND_OUTPUT_SUBDIR = "study"
        step = Step("abcdef", code="print('I am the one')").add_alias("my/step")
        output("result.txt", step.out)
        output("both", Use([Make(1).out, Make(2).out]).out)
    """)
    lab.run()
    names = ["toy/Step.abcdef", "Step.abcdef", "Step.ab", "abcde", "Step", "toy/Step", "my/step", "study/my/step"]
    names += ["alias/study/my/step/", "result.txt", "output/study/result.txt", "work/toy/Step.abcdef/"]
    names += [str(lab.job("abcdef") / "output")]
    code = f"from sisyphus.inspection.lookup import find_job_id; print(set(map(find_job_id, {names})))"
    assert lab.console(code) == "{'toy/Step.abcdef'}\n"
    assert "'Make' fits 2 jobs" in lab.sis("log", "Make", status=1)
    assert "Did you mean Step?" in lab.sis("log", "Stepp", status=1)

    lab.config("1 / 0")
    for name in ("abc", "study/my/step"):
        assert "I am the one" in lab.sis("log", name)


def test_logs_of_an_array_with_tries(lab):
    lab.config("""
        broken = target("broken", code="print('index', *args); assert args != (2,)", args=[1, 2], tries=2)
        target("later", [broken.out])
    """)
    lab.run(status=1)
    text = lab.sis("log", "broken")
    assert text.count("index 2") == 1 and "index 1" not in text
    text = lab.sis("log", "broken", "--all")
    assert text.count("index 2") == 2 and "index 1" in text
    assert lab.sis("log", "broken", "-t", "run.1", "-n", "1").splitlines()[1].endswith("Finished")
    assert "only of run.1, run.2" in lab.sis("log", "broken", "-t", "walk", status=1)
    assert "no task has started" in lab.sis("log", "later", status=1)


def test_following_a_log_through_its_packing(lab):
    lab.config("""target("a", code="print('before'); until('go'); print('after')")""")
    follower = lab.start("log", "a", "--follow")
    manager = lab.start("manager", "-r")
    follower.wait_for("before")
    lab.write("go")
    manager.finish()
    text = follower.finish()
    assert text.count("before") == text.count("after") == 1
    assert not (lab.job("a") / "log.run.1").exists() and lab.sis("log", "a") == text


def test_status_shows_the_error_of_a_program_rather_than_its_exit_status(lab):
    lab.config("""
        code = "print('merope: error: no such file'); import jobs; raise jobs._launcher.JobError('see above')"
        target("a", code=code)
    """)
    lab.run(status=1)
    assert "merope: error: no such file" in lab.sis("status")


def test_an_error_that_announces_a_list_is_shown_with_its_first_entry(setup):
    setup.config("""target("a", code="raise ValueError('2 problems:' + chr(10) + '  one' + chr(10) + '  two')")""")
    setup.run(status=1)
    assert "ValueError: 2 problems: one\n" in setup.sis("status")
