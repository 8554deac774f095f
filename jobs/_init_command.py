"""`sis init`: a new setup folder from the template."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from sisyphus.commands.arguments import new_parser
from sisyphus.errors import SisyphusError

_PACKAGE = Path(__file__).resolve().parent
_ENTRIES = ("settings.py", "recipe", "setups")
_GITIGNORE = b"__pycache__/\n/alias/\n/log/\n/output/\n/work/\n"
_NEEDS_RECIPE = (
    "The added setups may need the fresh recipe/. Update yours or delete them: "
    "while one fails to load, neither jobs nor checkpoints are cleaned up."
)


def main(argv: list[str]) -> int:
    """Make a setup folder with settings, recipes and experiments to start from.

    Example:
      sis init my-experiments

    No file is ever overwritten, so in an existing setup it adds what is missing.
    """
    parser = new_parser("init", main)
    parser.add_argument("folder", metavar="DIR", help="is created if need be; . is the current folder")
    if not (given := parser.parse_args(argv).folder):
        raise SisyphusError("DIR is empty. Is a shell variable not set? The current folder is `.`")
    folder = Path(given)
    files = _template()
    _check_folders(folder, files)
    missing = [name for name in files if not os.path.lexists(folder / name)]
    for name, content in files.items():
        print(_place(folder / name, content))
    if Path("settings.py") not in missing:
        print(f"\nFor fresh copies to compare yours with, run `{_sis_command()} init` on a new folder.")
        has_own_recipe = any(not _holds(folder / name, files[name]) for name in files if name.parts[0] == "recipe")
        if has_own_recipe and any(name.parts[0] == "setups" for name in missing):
            print(_NEEDS_RECIPE)
        return 0
    print("\nTo train and score a first recogniser, in a few minutes:")
    if not folder.samefile("."):
        print(f"  cd {shlex.quote(str(folder))}")
    print(f"  {_sis_command()} manager -r setups/quickstart.py")
    return 0


def _template() -> dict[Path, bytes]:
    """The build puts the template into this package. In a checkout, the originals lie beside it."""
    root = _PACKAGE / "_template" if (_PACKAGE / "_template").is_dir() else _PACKAGE.parent
    if absent := [entry for entry in _ENTRIES if not (root / entry).exists()]:
        raise SisyphusError(f"The template in {root} lacks {', '.join(absent)}. Install Merope again.")
    paths = [path for entry in _ENTRIES for path in [root / entry, *sorted((root / entry).rglob("*"))]]
    files = {path.relative_to(root): path for path in paths if path.is_file() and path.parent.name != "__pycache__"}
    return {name: path.read_bytes() for name, path in files.items()} | {Path(".gitignore"): _GITIGNORE}


def _check_folders(folder: Path, files: dict[Path, bytes]) -> None:
    for parent in sorted({parent for name in files for parent in (folder / name).parents}):
        if os.path.lexists(parent) and not parent.is_dir():
            raise SisyphusError(f"{parent} is no folder, so nothing was written. Move it away, or name another DIR.")


def _place(file: Path, content: bytes) -> str:
    """Write `file` unless it exists, and say which."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        return f"kept  {file}" if _holds(file, content) else f"kept  {file}, which differs from the template"
    try:
        file.write_bytes(content)
    except BaseException:
        file.unlink()  # or the next run would keep the fragment as the user's
        raise
    return f"wrote {file}"


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.read_bytes() == content


def _sis_command() -> str:
    """An environment that has not been activated needs the whole path."""
    script, on_path = Path(sys.argv[0]), shutil.which("sis")
    if script.name != "sis":
        return shlex.join([sys.executable, "-m", "sisyphus"])
    return "sis" if on_path and script.samefile(on_path) else shlex.quote(os.path.abspath(script))
