import errno
import pathlib

import pytest

from sisyphus.cli import main
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("in_process")


def test_a_new_setup_has_the_template_and_says_what_comes_next(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", "new/my setup"]) == 0
    text = capsys.readouterr().out
    for file in [ROOT / "settings.py", *ROOT.glob("recipe/*.py"), *ROOT.glob("setups/*.py")]:
        copy = "new/my setup" / file.relative_to(ROOT)
        assert copy.read_bytes() == file.read_bytes() and f"wrote {copy}\n" in text
    assert "  cd 'new/my setup'\n" in text and text.endswith(" manager -r setups/quickstart.py\n")
    assert not list(tmp_path.rglob("__pycache__"))


def test_nothing_of_the_users_is_overwritten(tmp_path, capsys):
    (tmp_path / "settings.py").write_text("MINE = 1")
    (tmp_path / ".gitignore").symlink_to("elsewhere")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "settings.py").read_text() == "MINE = 1" and not (tmp_path / "elsewhere").exists()
    text = capsys.readouterr().out
    assert f"kept  {tmp_path}/settings.py, which differs from the template\n" in text
    assert "fresh copies" in text and "quickstart" not in text.splitlines()[-1]

    (tmp_path / "recipe/lm.py").unlink()
    assert main(["init", str(tmp_path)]) == 0
    assert [line for line in capsys.readouterr().out.splitlines() if "wrote " in line] == [
        f"wrote {tmp_path}/recipe/lm.py"
    ]


def test_setups_that_are_added_beside_another_recipe_come_with_a_warning(tmp_path, capsys):
    main(["init", str(tmp_path)])
    for recipe, warns in ((ROOT / "recipe/asr.py").read_text(), False), ("# of an earlier release", True):
        (tmp_path / "recipe/asr.py").write_text(recipe)
        (tmp_path / "setups/an4.py").unlink()
        main(["init", str(tmp_path)])
        assert ("need the fresh recipe/" in capsys.readouterr().out) == warns


def test_an_empty_name_is_not_the_current_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", ""]) == 1
    assert "DIR is empty" in capsys.readouterr().err and list(tmp_path.iterdir()) == []


def test_a_file_in_the_way_stops_it_before_it_writes(tmp_path, capsys):
    (tmp_path / "setups").touch()
    assert main(["init", str(tmp_path)]) == 1
    assert "setups is no folder" in capsys.readouterr().err
    assert [entry.name for entry in tmp_path.iterdir()] == ["setups"]


@pytest.mark.parametrize(("number", "message"), [(errno.ENOSPC, "the disk is full"), (errno.EACCES, "permissions")])
def test_a_failed_write_leaves_no_fragment(number, message, tmp_path, monkeypatch, capsys):
    def refuse(file, content):
        raise OSError(number, "refused", str(file))

    monkeypatch.setattr(pathlib.Path, "write_bytes", refuse)
    assert main(["init", str(tmp_path)]) == 1
    text = capsys.readouterr().err
    assert message in text and "Traceback" not in text and list(tmp_path.iterdir()) == []
