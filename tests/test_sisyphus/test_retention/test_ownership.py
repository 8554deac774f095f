"""No command changes a folder that this setup only links to."""

import shutil

import pytest

CONFIG = "target('b', [Step('a', [tk.Path('data.txt')]).out])"


def files_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if ".sources" not in path.parts}


@pytest.fixture
def original(new_lab):
    original = new_lab("original")
    original.config(CONFIG)
    original.write("data.txt", "1")
    return original


@pytest.mark.parametrize(("linked", "is_old"), [("work", False), ("work/toy", True)])
def test_a_copy_that_shares_folders_leaves_them_alone(original, new_lab, tmp_path, linked, is_old):
    (disk := tmp_path / "disk").mkdir()
    (original.path / linked).parent.mkdir(exist_ok=True)
    (original.path / linked).symlink_to(disk)
    original.settings()
    original.run()
    for note in disk.rglob("origin.json") if is_old else ():
        note.unlink()
    copy = new_lab("copy")
    shutil.copytree(original.path, copy.path, symlinks=True, dirs_exist_ok=True)
    before = files_of(disk)

    copy.write("data.txt", "22")
    assert f"belongs to {original.path}" in copy.run("--repair", status=1)
    assert "All done" in copy.run("--accept_inputs")
    copy.sis("shortcut", "clean_jobs")
    for code in ("tk.remove_job_and_descendants('Step.a')", "tk.run_job('b', force_resume=True)"):
        assert "belongs to" in copy.console(code, answers="y\n", status=1)
    copy.config("target('other')")
    assert "nothing to delete" in copy.sis("clean", "--delete", "--linked")
    assert files_of(disk) == before

    shutil.rmtree(original.path)
    assert "Deleted 2 folders" in copy.sis("clean", "--delete", "--linked")


def test_an_imported_job_runs_here_once_its_original_is_gone_or_unfinished(original, lab):
    original.settings()
    original.run()
    lab.config(CONFIG)
    lab.write("data.txt", "22")
    lab.sis("shortcut", "import_from_dir", "--dir", "../original/work")
    before = files_of(original.path)
    assert "All done" in lab.run("--accept_inputs") and files_of(original.path) == before

    shutil.rmtree(original.job("a"))
    for marker in ("finished", "finished.run.1", "log.run.1"):
        (original.job("b") / marker).unlink()
    before = files_of(original.path)
    lab.run()
    assert lab.read("output/b") == "22ab" and files_of(original.path) == before


def test_running_a_task_by_hand_does_not_write_into_the_original(original, new_lab, lab):
    original.settings()
    original.run()
    copy = new_lab("copy")
    shutil.copytree(original.path, copy.path, symlinks=True, dirs_exist_ok=True)
    lab.config(CONFIG)
    lab.sis("shortcut", "import_from_dir", "--dir", "../original/work", "--mode", "hardlink")
    before = files_of(original.path)
    assert "would write there" in copy.sis("worker", "--force_resume", "work/toy/Step.b", "run", status=1)
    copy.console("tk.run_job('b', force_resume=True)")
    assert "shares its files" in lab.console("tk.run_job('b', force_resume=True)", status=1)
    assert files_of(original.path) == before
