"""The view of work that no local manager of ours does."""

import tarfile

from tests.test_sisyphus.schedulers import use_slurm, wrap
from tests.test_sisyphus.test_web.browser import chromium, page_of, visit
from tests.test_sisyphus.test_web.support import View, states


def test_jobs_on_slurm_and_a_queue_that_cannot_be_read(setup, slurm, request):
    request.addfinalizer(slurm.cancel_all)
    use_slurm(setup, slurm)
    wrap(setup, "squeue", 'if [ -e down ]; then echo "no controller" >&2; exit 1; fi; real "$@"')
    setup.config("""
        target("busy", code="until('go')")
        target("too_long", rqmt={"partition": "brief", "time": 1})
    """)
    manager, view = setup.start("manager", "-r"), View(setup.start("web", "--port", "0"))
    view.wait_for(lambda found: states(found) == {"busy": "running", "too_long": "queue_error"})
    view.wait_for(lambda found: "PartitionTimeLimit" in found["activities"]["1"]["error"])  # at first PartitionConfig
    manager.kill()
    setup.write("down")
    view.wait_for(lambda found: "no controller" in "".join(found["notes"]))
    assert "no controller" not in view.running.text
    (setup.path / "down").unlink()
    setup.write("go")
    view.wait_for(lambda found: states(found)["busy"] == "finished" and not found["notes"])


def test_the_page_shows_what_slurm_has_refused_holds_or_has_ended(setup, slurm, request):
    request.addfinalizer(slurm.cancel_all)
    use_slurm(setup, slurm)
    setup.config("""
        target("later", [Step("refused", rqmt={"partition": "absent"}).out])
        target("held", rqmt={"sbatch_args": "--hold"})
        target("cancelled", code="print('ordinary', flush=True); until('never')")
    """)
    manager = setup.start("manager", "-r")
    manager.wait_for("Slurm refuses it")
    setup.wait_for_event("start cancelled")
    manager.kill()
    slurm.run("scancel", "--name", "toy.Step.cancelled.run")
    view = View(setup.start("web", "--port", "0"))
    with chromium() as browser, page_of(browser, view) as page:
        page.wait_for_selector(".job-list a:has(.queue_error):has-text('invalid partition')")
        page.wait_for_selector(".job-list a:has(.blocked):has-text('later')")
        page.wait_for_selector(".job-list a:has(.interrupted_not_resumable):has-text('CANCELLED')")
        visit(page, "job=toy/Step.refused", ".failure:has-text('Slurm refuses it')")
        assert "--retry" not in page.inner_text(".failure")
        setup.config("target('other')")
        visit(page, "", ".job-list a:has(.queue):has(.stray-mark):has-text('JobHeldUser')")


def test_a_work_folder_of_rwths_sisyphus(setup, shared, tmp_path):
    with tarfile.open(shared / "compat" / "sisyphus-workdir.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    setup.path = tmp_path / "setup"
    view = View(setup.start("web", "--port", "0"))
    assert view.get("setup")["states"] == ["finished", "finished", "finished", "error", "waiting"]
    tasks = view.get("job", job="mini/jobs/Shard.EfudmJFBJb3M")["tasks"]
    assert [(task["name"], len(task["workers"])) for task in tasks] == [("prepare", 1), ("run", 3)]
    assert tasks[1]["workers"][2]["requested"]["mem"] == 0.5 > tasks[1]["workers"][2]["used"]["mem"] > 0
    packed_log = view.get("text", job="mini/jobs/Uppercase.6cpzrAfAgRzO", name="log.run.1")
    assert "Job finished successfully" in packed_log["text"]
