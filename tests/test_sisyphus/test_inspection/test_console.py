import pytest

CHAIN = """
    a = Step("a", [tk.Path("settings.py")])
    b = Step("b", [a.out]).add_alias("middle")
    target("c", [b.out])
    target("apart")
"""


def test_finding_inspecting_and_running(lab):
    lab.config(CHAIN)
    text = lab.console("""
        (b,) = tk.find_job("middle")
        assert tk.sis_graph.find("Step.b") == [b, b.out_length, b.out]
        assert tk.sis_graph.find("Step.b", mode="job") == [b] and tk.find_path("b/output/out") == [b.out]
        tk.run(b.out, quiet=True)
        states = tk.sis_graph.get_jobs_by_status()
        assert {state: len(found) for state, found in states.items()} == {"finished": 2, "runnable": 2, "input_path": 1}
        assert tk.load_job("work/toy/Step.b").name == "b"
        tk.job_info(b)
        tk.print_graph(required_inputs=b.out)
        assert tk.start_manager(start_computations=True) == 0
    """)
    assert "State: finished" in text and "  inputs = [Step.a/out.txt]\n" in text
    assert "Outputs:\n  work/toy/Step.b/output/length\n" in text
    assert "toy/Step.c\n  <- work/toy/Step.b/output/out.txt\n" in text and "toy/Step.apart\n  <-" not in text
    assert lab.events()[:4] == ["start a", "end a", "start b", "end b"] and len(lab.events()) == 8


def test_the_prompt(lab, tmp_path):
    lab.config(CHAIN)
    lab.environment["IPYTHONDIR"] = str(tmp_path / "ipython")
    assert "found 4 in ['config.py']" in lab.sis(
        "c", answers="print('found', len(tk.find_job('')), 'in', config_files)\n"
    )


def test_a_task_under_the_debugger(lab):
    lab.config("""target("later", [target("a", code="assert Path(gs.BASE_DIR, 'mended').exists()").out])""")
    lab.run(status=1)
    text = lab.console("tk.run_job('a', debug=True)", answers="p os.getcwd()\ncontinue\n", status=1)
    assert f"(Pdb) '{lab.job('a')}/work'" in text and lab.worker("a").has("error")
    assert "cannot run yet" in lab.console("tk.run_job('later')", status=1)

    lab.write("mended")
    lab.console("""
        import os
        before = os.getcwd(), dict(os.environ)
        tk.run_job(tk.find_job("Step.a")[0], "run", 1)
        assert (os.getcwd(), dict(os.environ)) == before and not tk.running_in_worker()
    """)
    assert "force_resume=True" in lab.console("tk.run_job('a')", status=1)
    lab.run()
    assert lab.events().count("end a") == lab.events().count("end later") == 1


def test_removing_a_job_with_its_descendants(lab):
    lab.config(CHAIN)
    lab.run()
    assert "3 folders" in lab.console("tk.remove_job_and_descendants('settings.py', mode='dryrun')", answers="y\n")
    lab.sis("shortcut", "remove_job_and_descendants", "--job", "middle", answers="y\n")
    assert lab.folders() == ["Step.a", "Step.apart"] and not (lab.path / "output/c").is_symlink()
    lab.run()
    assert [lab.events().count(f"end {name}") for name in ("a", "b", "c", "apart")] == [1, 2, 2, 1]


@pytest.mark.parametrize("mode", ["symlink", "copy", "hardlink"])
def test_importing_another_work_directory(lab, new_lab, mode):
    other = new_lab("other")
    other.config("target('b', [Step('a').out])")
    other.run()
    files = {path: path.lstat().st_mtime_ns for path in other.path.rglob("*")}
    lab.config("target('c', [Step('b', [Step('a').out]).out])")
    assert "taken over: 2" in lab.console("tk.import_work_directory('../other/work')") and lab.folders() == []

    lab.sis("shortcut", "import_from_dir", "--dir", "../other/work", "--mode", mode)
    lab.run()
    assert lab.events() == ["start c", "end c"] and lab.read("output/c") == "abc"
    assert lab.job("a").is_symlink() == (mode == "symlink")
    lab.console("tk.remove_job_and_descendants('Step.a')", answers="y\n")
    assert lab.folders() == [] and {path: path.lstat().st_mtime_ns for path in other.path.rglob("*")} == files


def test_migrating_results_to_new_ids(lab):
    lab.config("output('a', Use(Make('old name').out).out)")
    lab.run()
    lab.console("tk.export_graph('graph.json')")
    lab.edit("config.py", "old name", "new name")
    text = lab.console("""
        old = tk.load_job(__import__("glob").glob("work/lab/Use.*")[0])
        tk.compare_graph(old, "a")
        tk.migrate_graph("graph.json", mode="copy")
    """)
    assert "Make: value 'old name' -> 'new name'" in text
    assert lab.json("status")["counts"] == {"finished": 2}
