"""Configs, settings, and what `sis` says about mistakes in them."""

import shutil
import sys

import pytest

from sisyphus.errors import SisyphusError
from sisyphus.loader import parse_config
from tests.support import ROOT
from tests.test_sisyphus.harness import TWO_SLOTS


@pytest.mark.parametrize(
    ("config", "parts"),
    [
        ("config.py", ("config", None, ())),
        ("./config/a.py", ("config.a", None, ())),
        ("recipe/exp/a.py", ("exp.a", None, ())),
        ("setups/digits.py", ("setups.digits", None, ())),
        ("config.main", ("config", "main", ())),
        ("config/a.f()", ("config.a", "f", ())),
        ('config.a.f(1.5, "x/(y)")', ("config.a", "f", (1.5, "x/(y)"))),
    ],
)
def test_config_names(config, parts):
    assert parse_config(config) == parts


@pytest.mark.parametrize("config", ["config", "../a.py", "config.f(os)", ""])
def test_bad_config_names(config):
    with pytest.raises(SisyphusError):
        parse_config(config)


def test_default_config_with_packages_from_the_setup_folder(setup):
    setup.settings(TWO_SLOTS, 'DEFAULT_CONFIG = "setups/mine.py"; COLOUR = "red"; SIZE = 1')
    setup.environment |= {"SIS_SIZE": "[2]", "PYTHONPATH": str(ROOT)}  # which has a recipe/ and setups/ of its own
    setup.write("setups/mine.py", "from recipe.toy import *\ndef py(): target('a', code='note((gs.COLOUR, gs.SIZE))')")
    setup.run()
    assert setup.events() == ["start a", "('red', [2])", "end a"]


def test_user_error_is_one_message_with_the_users_line(setup):
    setup.write("recipe/check.py", "class Bad(Exception):\n    user_error = True\n")
    setup.config("import check\nraise check.Bad('too few layers')")
    assert setup.run(status=1) == "sis: config.py:3: too few layers\n    raise check.Bad('too few layers')\n"

    setup.config("""target("a", code="import check; raise check.Bad('no audio')")""")
    text = setup.run(status=1)
    assert "recipe/toy.py:" in text and ": no audio" in text and "Traceback" not in text


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("config.py", "x = 1\nundefined", "config.py:2: NameError: name 'undefined' is not defined\n    undefined\n"),
        ("config.py", "def f(:", "config.py:1: SyntaxError: invalid syntax\n    def f(:\n"),
        ("config.py", "from sisyphus import Tasks", "sisyphus has no 'Tasks'. Did you mean 'Task'?"),
        ("config.py", "def py(size): pass", "does not fit py(size): missing a required argument"),
        ("recipe/toy.py", "1 / 0", "by zero\n    1 / 0\n  called from config.py:1\n    from toy import *\n"),
        ("work", "", "work is no folder"),
        ("log", "", "log is no folder"),
        ("config.py", "import absent", "No module named 'absent'"),
        ("config.py", "", "registers no output"),
        ("config.py", "from toy import *\nStep()", "config.py:2: Step(): missing a required argument: 'name'"),
        ("settings.py", "SLURM = {'partion': 'a'}", "Did you mean 'partition'?"),
        ("settings.py", "JOB_USE_TAGS_IN_PATH = True", "JOB_USE_TAGS_IN_PATH = True is not supported"),
        ("settings.py", "def engine():\n  import sisyphus.son_of_grid_engine", "Grid Engine is not supported"),
    ],
)
def test_mistakes_in_setup_files(setup, file, text, message):
    setup.config('target("a")')
    setup.write(file, text)
    output = setup.run(status=1)
    assert message in output and "Traceback" not in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 / 0", "sis: settings.py:1: ZeroDivisionError"),
        ("DEFAULT_CONFIG = ['a.py']", "DEFAULT_CONFIG must be the name of one config, not ['a.py']"),
        ("IMPORT_PATHS = 'recipe'", "IMPORT_PATHS must be a list"),
        ("engine = 3", "engine must be a function"),
    ],
)
def test_broken_settings(setup, text, message):
    setup.write("settings.py", text)
    output = setup.run(status=1)
    assert message in output and "Traceback" not in output


def test_the_debug_level_shows_the_traceback(setup):
    setup.config("undefined")
    assert "Traceback" in setup.sis("--log_level", "10", "manager", status=1)


def test_a_folder_that_is_no_setup_stays_empty(setup):
    shutil.rmtree(setup.path)
    setup.path.mkdir()
    assert "sis init DIR" in setup.run(status=1)
    assert list(setup.path.iterdir()) == []


def test_unknown_configs_commands_and_flags(setup):
    setup.write("setups/mine.py", "def first(): pass")
    assert "There is no config setups/typo.py" in setup.run("setups/typo.py", status=1)
    assert "Did you mean setups/mine.py?" in setup.run("mine", status=1)
    assert "has no function 'frist', which the config setups.mine.frist names. It has first." in setup.run(
        "setups.mine.frist", status=1
    )
    assert "--fs is not supported" in setup.run("--fs", "mount", status=1)
    assert "Known: manager" in setup.sis("typo", status=1)


def test_users_package_that_shadows_ours_is_used_and_named(setup):
    setup.write("recipe/jobs/__init__.py", "from toy import *\nclass Mine(Step): pass")
    setup.config("import jobs\ntk.register_output('a', jobs.Mine('a').out)")
    assert "recipe/jobs shadows Merope's package `jobs`" in setup.run()


def test_a_plain_folder_does_not_hide_our_package(setup):
    setup.write("jobs/submit.py")
    setup.config("from jobs import Train")
    assert "jobs is ignored in favour of Merope's package `jobs`" in setup.sis("console", "--script")


def test_command_from_another_package(setup):
    setup.write("site/extra.py", 'def greet(argv):\n    "Say hello."\n    print("hello", *argv)\n    return 3')
    setup.write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    setup.write("site/extra-1.dist-info/entry_points.txt", "[sisyphus.commands]\ngreet = extra:greet\n")
    setup.environment["PYTHONPATH"] = str(setup.path / "site")
    assert setup.sis("greet", "--you", status=3) == "hello --you\n"
    assert "greet     Say hello." in setup.sis("--help")


def test_workers_import_the_managers_copy_and_a_foreign_one_is_noticed(setup, tmp_path):
    copy = shutil.copytree(ROOT / "sisyphus", tmp_path / "copy" / "sisyphus")
    program = [sys.executable, str(copy / "__main__.py")]
    setup.settings(TWO_SLOTS, "worker_wrapper = lambda job, task_name, call: ['env', *call]")
    setup.config('target("a", code="note(gs.__file__)")')
    setup.sis("manager", "-r", program=program)
    assert setup.events()[1] == str(copy / "global_settings.py")

    (copy / "__init__.py").write_text("")
    assert "installed over Merope's" in setup.sis("manager", program=program, status=1)
