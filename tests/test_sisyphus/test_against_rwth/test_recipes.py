"""Other people's code under both managers."""

import subprocess
import sys
import sysconfig
import venv
from xml.etree import ElementTree

from tests.support import ROOT
from tests.test_sisyphus.test_against_rwth import graphs

#: These two clone repositories.
ONLINE = "test_create_bpe_lexicon or test_sclite_job"


def test_real_graphs_have_the_same_jobs_with_the_same_inputs(recipes, rwth_root, tmp_path):
    graphs.prepare(tmp_path, recipes)
    built = [graphs.build(root, tmp_path, graphs.GRAPHS) for root in (ROOT, rwth_root)]
    for name, ours, theirs in zip(graphs.GRAPHS, *built, strict=True):
        assert ours["inputs"].keys() == theirs["inputs"].keys(), name
        assert [job for job, inputs in theirs["inputs"].items() if ours["inputs"][job] != inputs] == [], name
    assert sum(len(graph["inputs"]) for graph in built[0]) > 17000


def python_with(package_root, folder):
    """An interpreter in which that `sisyphus` is installed. Some tests tell that from being on PYTHONPATH."""
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": folder, "platbase": folder})
    with open(f"{packages}/packages.pth", "w") as file:
        print(package_root, *(entry for entry in sys.path if entry != str(ROOT)), sep="\n", file=file)
    return folder / "bin" / "python"


def test_the_tests_of_i6_core_pass(recipes, rwth_root, tmp_path):
    (tmp_path / "i6_core").symlink_to(recipes / "i6_core")
    (tmp_path / "returnn").symlink_to((recipes / "returnn").resolve().parent)
    passed = []
    for name, root in {"ours": ROOT, "theirs": rwth_root}.items():
        python = python_with(root, tmp_path / name)
        (tmp_path / "settings.py").write_text(f"RETURNN_PYTHON_EXE = {str(python)!r}")
        environment = graphs.environment_with(root) | {
            "PYTHONPATH": str(tmp_path / "returnn"),
            "GIT_ALLOW_PROTOCOL": "file",
        }
        options = ["-q", "-k", f"not ({ONLINE})", f"--junitxml={name}.xml", "-p", "no:cacheprovider"]
        command = [python, "-m", "pytest", *options, "i6_core/tests"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
        cases = ElementTree.parse(tmp_path / f"{name}.xml").iter("testcase")
        passed.append([case.get("name") for case in cases if case.find("skipped") is None])
    assert passed[0] == passed[1] and len(passed[0]) >= 55
