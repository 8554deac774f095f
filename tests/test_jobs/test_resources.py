"""Which jobs get GPUS, with today's settings.py and with a copy that 0.1.0 made."""

import json
import tarfile

import pytest

import jobs
from tests.support import ROOT
from tests.test_sisyphus.harness import Setup
from tests.test_sisyphus.schedulers import use_gateway, wrap

GRAPH = """
import json
import jobs
from runtime.specs import Blstm, Ctc, Greedy, Vocabulary
from sisyphus import gs, tk

class Mine(jobs.Recog, kind="test-mine/1"):
    pass

corpus = tk.Path("/corpus.jsonl")
start = jobs.InitModel(Ctc(encoder=Blstm(layers=1, dim=8)), Vocabulary(file="/vocab.txt", unit="word"))
model = start.out_model
made = [start, jobs.Recog(model, corpus, Greedy()), Mine(model, corpus, Greedy()), jobs.Forward(model, corpus)]
answer = {type(job).__name__: job.rqmt.get("gpu") for job in made}
answer["kept"] = sorted(gs.DEFAULT_ENVIRONMENT_KEEP & {"https_proxy", "HF_HOME", "MEROPE_FILE_CACHE_DIR", "OTHER"})
open("answer.json", "w").write(json.dumps(answer))
"""


def settings_of_0_1_0():
    with tarfile.open(ROOT / "tests/test_releases/setup-0.1.0.tar.xz") as archive:
        [member] = [member for member in archive if member.name.removeprefix("./") == "settings.py"]
        return archive.extractfile(member).read().decode()


def test_the_jobs_that_run_a_model_are_those_that_0_1_0_listed():
    old = {"DEFAULT_ENVIRONMENT_KEEP": set()}
    exec(settings_of_0_1_0(), old)
    assert all(getattr(jobs, name).runs_model for name in old["RESOURCES"]) and len(old["RESOURCES"]) == 11


@pytest.mark.parametrize("settings", [settings_of_0_1_0, (ROOT / "settings.py").read_text], ids=["0.1.0", "present"])
def test_a_job_that_runs_a_model_gets_gpus_unless_resources_say_otherwise(tmp_path, settings):
    setup = Setup(tmp_path / "setup")
    setup.write("settings.py", settings() + '\nRESOURCES["Forward"] = {"gpu": 0}\n')
    setup.write("config.py", GRAPH)
    setup.environment |= {"SIS_GPUS": "2", "https_proxy": "unused", "HF_HOME": "unused", "OTHER": "unused"}
    setup.sis("status", "config.py")
    kept = ["HF_HOME", "MEROPE_FILE_CACHE_DIR", *([] if settings is settings_of_0_1_0 else ["OTHER"]), "https_proxy"]
    expected = {"InitModel": None, "Recog": 2, "Mine": 2, "Forward": 0, "kept": kept}
    assert json.loads(setup.read("answer.json")) == expected


@pytest.mark.parametrize("cluster_has_gpus", [True, False])
def test_a_login_node_without_a_gpu_sends_no_model_to_cpus_in_silence(tmp_path, slurm, cluster_has_gpus):
    setup = Setup(tmp_path / "setup")
    setup.environment |= slurm.environment | {"SIS_SLURM": "True", "CUDA_VISIBLE_DEVICES": ""}
    if not cluster_has_gpus:
        wrap(setup, "sinfo", 'real "$@" | sed "s/gpu:2/(null)/"')
    setup.write("config.py", GRAPH + "made[1].update()")

    def outcome(settings):
        setup.write("settings.py", settings)
        warns = "run on the cluster's CPUs" in setup.sis("status", "config.py")
        return json.loads(setup.read("answer.json"))["Recog"], warns

    with_torch = (ROOT / "settings.py").read_text() + "import importlib.metadata as m; m.version = lambda name: "
    assert outcome(with_torch + "'2.13.0'") == (cluster_has_gpus, False)
    assert outcome(with_torch + "'2.13.0+cpu'") == (0, cluster_has_gpus)
    assert outcome(settings_of_0_1_0()) == (0, cluster_has_gpus)
    assert outcome(settings_of_0_1_0() + "\nGPUS = 0\n") == (0, False)


@pytest.mark.parametrize("slurm_setting", [None, True, {"gateway": "login"}], ids=["local", "slurm", "gateway"])
def test_the_modules_and_variables_of_a_site_reach_the_tasks_of_a_new_setup(tmp_path, slurm, slurm_setting):
    setup = Setup(tmp_path / "setup")
    use_gateway(setup)
    names = "LD_LIBRARY_PATH NCCL_IB_HCA CC TRITON_CACHE_DIR HDF5_USE_FILE_LOCKING MEROPE_KERNELS HF_HOME EBROOTCUDA"
    passed = {name: f"/opt/a b/{name}" for name in names.split()}
    left = {"SSH_AUTH_SOCK": "/none", "RANK": "3", "OMP_NUM_THREADS": "7"}
    setup.environment |= slurm.environment | passed | left | {"SBATCH_EXPORT": "NONE"}
    setup.write("settings.py", (ROOT / "settings.py").read_text() + f"SLURM = {slurm_setting}")
    setup.config("""target("a", code="import json; note(json.dumps(dict(os.environ)))")""")
    setup.run("config.py")
    found = json.loads(setup.events()[1])
    assert passed.items() <= found.items() and found["PATH"].startswith(setup.environment["PATH"])
    assert [found.get(name) for name in left] == [None, None, "1"]
