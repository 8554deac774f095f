from tests.test_sisyphus.harness import wait_until


def names(folders):
    return sorted(folder["job"].removeprefix("toy/Step.") for folder in folders)


def test_only_what_nothing_needs_is_deleted_and_only_on_request(lab):
    lab.config("""
        big = Step("big", code="Path(self.out).with_name('weights').write_bytes(os.urandom(2**21))").add_alias("big")
        output("result", Step("old", [big.out]).out)
        target("other", [Step("behind-other").out])
        target("by-name")
    """)
    lab.run()
    lab.config("""output("result", Step("new", [tk.Path("work/toy/Step.by-name/output/out.txt")]).out)""")
    lab.run()
    lab.write("work/toy/notes.txt", "mine")
    everything = lab.folders()

    assert "2.0 MiB  work/toy/Step.big\n" in lab.sis("clean")
    answer = lab.json("clean")
    assert (names(answer["removable"]), names(answer["linked"])) == (["big", "old"], ["behind-other", "other"])
    assert lab.folders() == everything

    assert "Deleted 2 folders" in lab.sis("clean", "--delete")
    assert set(everything) - set(lab.folders()) == {"Step.big", "Step.old"}
    assert not (lab.path / "alias/big").is_symlink()
    lab.sis("clean", "--delete", "--linked")
    assert lab.folders() == ["Step.by-name", "Step.new", "notes.txt"]
    assert sorted(path.name for path in (lab.path / "output").iterdir()) == ["by-name", "result"]

    lab.config("")
    assert "No output is registered" in lab.sis("clean", "--delete", "--linked", status=1)


def test_nothing_live_is_deleted(lab):
    lab.config("""target("slow", [Step("read").out], code="until('go')"); target("broken", code="1 / 0")""")
    manager = lab.start("manager", "-r")
    lab.wait_for_event("start slow")
    manager.wait_for("ZeroDivisionError")
    lab.config("target('new')")
    assert "holds the lock" in lab.sis("clean", "--delete", status=1)
    manager.kill()

    answer = lab.json("clean", "--delete")
    assert (names(answer["removable"]), names(answer["live"])) == (["broken"], ["read", "slow"])
    code = "tk.remove_job_and_descendants(tk.load_job('work/toy/Step.slow'))"
    assert "is queued or running" in lab.console(code, answers="y\n", status=1)
    assert lab.folders() == ["Step.read", "Step.slow"]
    lab.write("go")
    wait_until(lambda: not lab.live_workers())
    assert lab.worker("slow").has("finished")


def test_jobs_that_are_added_at_run_time_are_needed(lab):
    lab.config("""
        first = Step("first")
        tk.register_callback(lambda _: target("by-callback"), first.out)
        Step.update = lambda self: self.name == "grows" and self.add_input(Step("by-update").out)
        target("grows")
    """)
    lab.run()
    assert len(lab.folders()) == 4 and "nothing to delete" in lab.sis("clean", "--delete", "--linked")

    lab.edit("config.py", '"first"', '"another"')
    assert "the graph may not be complete" in lab.sis("clean", "--delete", "--linked", status=1)
    assert len(lab.folders()) == 4


def test_keep_values(lab):
    lab.config("""
        cheap, linked = Step("cheap").set_keep_value(10), Step("linked").set_keep_value(10)
        chooser = Step("chooser", [linked.out], code="os.symlink(self.inputs[0], Path(self.out).with_name('best'))")
        target("end", [cheap.out, chooser.out]).set_keep_value(10)
    """)
    lab.run()
    shortcut = ("shortcut", "clean_by_keep_value", "--keep_value", "20")
    assert "Nothing was changed" in lab.sis(*shortcut) and len(lab.folders()) == 4
    lab.sis(*shortcut, answers="y\n")
    assert lab.folders() == ["Step.chooser", "Step.end", "Step.linked"]
    lab.run()
    assert lab.events().count("start cheap") == 1


def test_packing_and_putting_aside(setup):
    setup.config("target('a'); target('b', code='1 / 0')")
    setup.run(status=1)
    setup.sis("shortcut", "clean_jobs")
    assert (setup.job("a") / "finished.tar.gz").exists() and not (setup.job("a") / "work").exists()
    assert (setup.job("b") / "work").exists()

    setup.config("target('a')")
    assert "--used_path is not supported" in setup.sis("s", "clean_unused", "--used_path", "x", status=1)
    setup.sis("s", "clean_unused", "--mode", "move", answers="y\n")
    assert not setup.job("b").exists() and setup.job("b.cleared.0001").exists()
    setup.sis("console", "-s", "-c", "tk.cleaner.cleanup_unused(filter_unused=['Step.b'])", answers="y\n")
    assert [path.name for path in setup.job("a").parent.iterdir()] == ["Step.a"]


def test_the_original_of_a_job_that_was_migrated_as_a_link_is_needed_and_found_after_a_move(lab):
    lab.config("output('result', Step('old').out)")
    lab.run()
    lab.console("tk.export_graph('graph.json')")
    lab.edit("config.py", "old", "new")
    lab.console("tk.migrate_graph('graph.json', mode='symlink')")
    lab.path = lab.path.rename(lab.path.with_name("elsewhere"))
    lab.run()
    assert "nothing to delete" in lab.sis("clean", "--delete", "--linked")
    assert lab.read("output/result") == "old"
