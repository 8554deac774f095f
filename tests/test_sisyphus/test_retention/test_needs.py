"""What any config or live job needs survives every command that removes."""

import gzip
import os
import shutil

import pytest

from sisyphus.retention.names import folders_listed_in
from tests.test_sisyphus.harness import wait_until

KEEP_VALUE = ("shortcut", "clean_by_keep_value", "--keep_value", "20", "config.py")
LISTS_AUDIO = """Path(self.out).with_name('list').write_text(f'{{"audio": "{self.inputs[0]}"}}')"""


def other_config(lab, name, text):
    return lab.write(name, f"from toy import *\n{text}\n")


def test_other_configs_count_whether_or_not_they_ran_under_their_name(lab):
    lab.config("target('mine')")
    other_config(lab, "config2/f.py", "def main(name): target('held', [Step(name).out]).hold()")
    other_config(lab, "tries/old.py", "def py(): target('held2', [Step('renamed').out]).hold()")
    other_config(lab, "gone.py", "def py(): target('held3', [Step('dropped').out]).hold()")
    lab.run("config2.f.main('called')", "tries/old.py", "gone.py")
    lab.run()
    (lab.path / "tries/old.py").rename(lab.path / "tries/new.py")
    lab.write("gone.py", "def py(): 1 / 0")
    assert "gone.py cannot be loaded" in lab.sis("clean", "--delete", "--linked", status=1)
    (lab.path / "gone.py").unlink()
    assert "kept for other configs" in lab.sis("clean", "--delete", "--linked")
    assert lab.folders() == ["Step.called", "Step.mine", "Step.renamed"]
    assert "Name those to keep" in lab.sis("clean", "--delete", "--only", status=1)
    lab.sis("clean", "--delete", "--only", "config.py")
    assert lab.folders() == ["Step.mine"]


def test_every_way_of_naming_a_file_keeps_its_job(lab):
    ways = ["text", "object", "alias", "link", "listed", "packed", "folder"]
    lab.config(f"output('all', Step('all', [Step(name).add_alias(name).out for name in {ways}]).out)")
    lab.run()
    (lab.path / "output/all").unlink()
    (lab.path / "shortcut").symlink_to("work/toy/Step.link/output/out.txt")
    lab.write("data/list.csv", "a,../work/toy/Step.listed/output/out.txt,hello\n")
    (lab.path / "data/list.gz").write_bytes(gzip.compress(f'"{lab.job("packed")}/output/out.txt"'.encode()))
    lab.write("kaldi/wav.scp", "a work/toy/Step.folder/output/out.txt\n")
    lab.config("""
        import types
        files = ["alias/alias/output/out.txt", "shortcut", "data/list.csv", "data/list.gz", "kaldi"]
        step = target("new", [tk.Path(file) for file in files], code="open('work/toy/Step.text/output/out.txt')")
        step.options = types.SimpleNamespace(file=Path(gs.BASE_DIR, "work/toy/Step.object/output/out.txt"))
    """)
    lab.sis("clean", "--delete")
    assert lab.folders() == sorted(f"Step.{name}" for name in ways)


def test_a_live_job_on_another_disk_keeps_what_it_reads_by_name(lab, tmp_path):
    (tmp_path / "disk").mkdir()
    (lab.path / "work").mkdir()
    (lab.path / "work/toy").symlink_to(tmp_path / "disk")
    lab.config("output('made', Make(1).out)")
    lab.run()
    made = (lab.path / "output/made").resolve()
    (lab.path / "output/made").unlink()
    lab.config(f"target('slow', [{str(made)!r}], code='until(\"go\")')")
    manager = lab.start("manager", "-r")
    lab.wait_for_event("start slow")
    manager.kill()
    lab.config("target('other', [Make(1).set_keep_value(1).out]); Step('other').hold()")
    assert "is queued or running" in lab.console("tk.remove_job_and_descendants('Make')", answers="y\n", status=1)
    lab.config("target('other')")
    assert "nothing to delete" in lab.sis("clean", "--delete")
    lab.write("go")
    wait_until(lambda: not lab.live_workers())
    assert lab.worker("slow").has("finished")

    (tmp_path / "disk").rename(tmp_path / "unmounted")
    assert "Mount that disk" in lab.sis("clean", "--delete", status=1) and made.exists()


@pytest.mark.parametrize(("uid", "reason"), [(os.getuid() + 1, "the user with the id"), (os.getuid(), "of slurm")])
def test_a_job_in_a_queue_that_cannot_be_seen_counts_as_live(lab, uid, reason):
    lab.config("target('queued', [Step('corpus').out]).hold()")
    lab.run()
    lab.console("tk.setup_job_directory('queued')")
    lab.write("work/toy/Step.queued/submit_log.run", f"([1], {{'engine_name': 'slurm', 'uid': {uid}}})\n")
    assert reason in lab.console("tk.remove_job_and_descendants('corpus')", answers="y\n", status=1)
    lab.config("target('other')")
    assert "nothing to delete" in lab.sis("clean", "--delete")


def test_keep_values_spare_listed_files_and_what_another_config_will_read(lab):
    lab.config(f"""
        audio, plain, shared = (Step(name).set_keep_value(10) for name in ("audio", "plain", "shared"))
        manifest = Step("manifest", [audio.out], code={LISTS_AUDIO!r})
        target("done", [plain.out, shared.out, manifest.out])
        target("train", [manifest.output_path("list")]).hold()
    """)
    other_config(lab, "other.py", "def py(): target('later', [Step('shared').out])")
    lab.run()
    question = lab.sis(*KEEP_VALUE, answers="y\n")
    assert f"KiB, in {lab.path}/work? [y/N]" in question and "KiB  work/toy/Step.plain\n" in question
    assert lab.folders() == ["Step.audio", "Step.done", "Step.manifest", "Step.shared"]


def test_repair_brings_back_listed_files(lab):
    lab.config(f"""
        manifest = Step("manifest", [Step("audio").out], code={LISTS_AUDIO!r})
        code = "import json; until('go'); open(json.loads(Path(self.inputs[0]).read_text())['audio'])"
        train = target("train", [manifest.output_path("list")], code=code)
        if not os.path.exists("go"):
            train.hold()
    """)
    lab.run()
    lab.job("audio").rename(lab.path / "lost")
    lab.write("go")
    lab.run(status=1)
    assert "All done" in lab.run("--repair") and lab.events().count("end manifest") == 1


def test_removing_a_job_takes_the_results_of_other_configs_along(lab):
    lab.config("target('a')")
    other_config(lab, "by_path.py", "target('c', [Step('b', [Step('a').out]).out])")
    other_config(lab, "by_name.py", "target('d', [tk.Path('output/a')])")
    lab.run("config.py", "by_path.py", "by_name.py")
    lab.sis("shortcut", "remove_job_and_descendants", "--job", "Step.a", "config.py", answers="y\n")
    assert lab.folders() == [] and not list((lab.path / "output").iterdir())


def test_removing_a_job_reaches_results_behind_a_folder_that_is_gone(lab):
    lab.config("target('a')")
    other_config(lab, "other.py", "target('c', [Step('b', [Step('a').out]).out]); target('apart')")
    lab.run("config.py", "other.py")
    shutil.rmtree(lab.job("b"))
    lab.sis("shortcut", "remove_job_and_descendants", "--job", "Step.a", "config.py", answers="y\n")
    assert lab.folders() == ["Step.apart"]


def test_results_of_a_repaired_job_are_done_only_if_what_they_read_is_known_to_be_the_same(lab):
    lab.config("""
        a = target("a", code="Path(self.output_path('random')).write_text(os.urandom(4).hex())")
        target("own", [a.out])
    """)
    for name, file in [("same", "length"), ("differs", "random"), ("lost", "out.txt")]:
        other_config(lab, f"{name}.py", f"target('{name}', [tk.Path('{file}', creator=Step('a'))])")
    lab.run("config.py", "same.py", "differs.py", "lost.py")
    (lab.job("a") / "output/out.txt").unlink()
    assert "come from a job that runs again" in lab.run("--repair")
    text = lab.run("same.py", "differs.py", "lost.py", status=1)
    assert "output/random was made anew" in text and "Step.lost read it" in text and "Step.same" not in text
    assert "All done" in lab.run("--accept_inputs", "lost.py")
    assert "All done" in lab.run("--repair", "same.py", "differs.py", "lost.py")
    assert [lab.events().count(f"end {name}") for name in ("own", "same", "lost", "differs")] == [1, 1, 1, 2]


def test_clearing_a_failed_job_clears_what_has_read_its_early_output(lab):
    lab.write("recipe/early.py", "from toy import *\nclass Early(Step):\n    path_available = lambda _, p: p.is_set()")
    lab.config("""
        from early import Early
        code = "Path(self.out).write_text(os.urandom(4).hex()); until('output/read'); open(gs.BASE_DIR + '/fix')"
        first = Early("first", code=code)
        output("length", first.out_length)
        target("read", [first.out])
    """)
    lab.run(status=1)
    lab.write("fix")
    lab.run("-co")
    assert lab.events().count("end read") == 2


def test_packing_spares_a_work_folder_that_a_job_will_read(setup):
    setup.config("target('a', code='first_time()'); target('b')")
    setup.run()
    other_config(setup, "other.py", "def py(): target('c', [tk.Path('work/toy/Step.a/work/attempted')])")
    setup.sis("shortcut", "clean_jobs")
    assert (setup.job("a") / "work/attempted").exists() and not (setup.job("b") / "work").exists()


def test_a_list_is_read_to_its_end_and_other_files_are_not(tmp_path):
    (tmp_path / "list").write_text("first/a.wav hello\n" * 100_000 + "last/b.wav")
    (tmp_path / "weights").write_bytes(b"\0 some/name")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(os.urandom(1000))[:100])
    assert folders_listed_in(str(tmp_path)) == {"first/", "last/"}
