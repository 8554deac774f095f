"""Finding a model by its path or by its name on the hub, and reading a model folder. This imports no torch."""

import contextlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from runtime.deploy.carrying import unpack_search
from runtime.errors import DataError, MeropeError
from runtime.extras import import_extra
from runtime.formats.text import FilePath, read_text
from runtime.formats.versions import check_version
from runtime.specs import Greedy, HuggingFace, Search
from runtime.specs._extras import install_command

MANIFEST, WEIGHTS, CARD, CODE = "merope.json", "model.safetensors", "README.md", "code"
FORMAT_VERSION = 1

Source: TypeAlias = Path | HuggingFace

_HUB_NAME = re.compile(r"(?P<repository>(?P<owner>\w[\w-]*)/\w[\w.-]*)(?:@(?P<revision>\S+))?")
_CHECKPOINTS = ("*.pt", "model*/*.pt", "output/*.pt", "output/model*/*.pt")  # these go before an export
_FILE_SUFFIXES = (".pt", ".pth", ".onnx", ".safetensors")
_TRANSFORMERS_CONFIG, _TRANSFORMERS_WEIGHTS = "config.json", ("model*.safetensors", "pytorch_model*.bin")


def locate(model: FilePath, trust_code: bool) -> Source:
    """The weights of a model folder, which is fetched if need be, a job's export, or a model of transformers.

    Any other path stays as it is.
    """
    path = _download(name, trust_code) if (name := _hub_name(model)) else Path(model)
    if isinstance(path, HuggingFace):
        return path
    for folder in (path, path / "model", path / "output/model"):  # the latter two of a job
        if (folder / MANIFEST).is_file():
            return folder / WEIGHTS
    if (path / _TRANSFORMERS_CONFIG).is_file() and _holds(path, _TRANSFORMERS_WEIGHTS):
        return HuggingFace(folder=path)
    if not _holds(path, _CHECKPOINTS):
        return next((file for file in (path / "model.onnx", path / "output/model.onnx") if file.is_file()), path)
    return path


def carried_search(source: Source) -> Search | None:
    """That of the model folder which the weights belong to, if any."""
    if isinstance(source, HuggingFace):
        return Greedy()  # as transformers decodes
    manifest = source.with_name(MANIFEST) if source.name == WEIGHTS else None
    if manifest is None or not manifest.is_file():
        return None
    return unpack_search(_read_manifest(manifest).get("search"), manifest)


def _holds(folder: Path, patterns: Iterable[str]) -> bool:
    return any(file for pattern in patterns for file in folder.glob(pattern))


def _read_manifest(file: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file} is damaged ({error}). Correct it, or copy it again.") from None
    check_version(file, manifest.get("version") if isinstance(manifest, dict) else None, FORMAT_VERSION)
    files = manifest.get("files")
    if not isinstance(files, list) or not all(map(_is_inside, files)):
        raise DataError(f'{file} is damaged: "files" must list the files in its folder. Copy it again.')
    return manifest


def _is_inside(name: object) -> bool:
    return isinstance(name, str) and not PurePosixPath(name).is_absolute() and ".." not in PurePosixPath(name).parts


def _hub_name(model: FilePath) -> re.Match[str] | None:
    """A mistyped path is not sent to the hub, as far as it can be told from a name."""
    if not isinstance(model, str) or model.endswith(_FILE_SUFFIXES) or not (name := _HUB_NAME.fullmatch(model)):
        return None
    return None if os.path.lexists(model) or (os.path.exists(name["owner"]) and not name["revision"]) else name


def _download(name: re.Match[str], trust_code: bool) -> Source:
    """The folder in the hub client's cache. Only the files that the model needs are fetched, all of one commit."""
    try:
        hub, repository = import_extra("huggingface_hub", "hub"), name["repository"]
    except MeropeError:  # without the client, nothing tells which kind of model this is
        raise MeropeError(
            f'There is no file or folder {name.string}. To load it from the hub, install the extra "hf": '
            f'{install_command("hf")}\nFor a folder of merope pack, the smaller extra "hub" is enough.'
        ) from None

    def fetch(file: str, revision: str | None) -> Path:
        try:
            return Path(hub.hf_hub_download(repository, file, revision=revision))
        except hub.errors.RemoteEntryNotFoundError:
            raise DataError(
                f"{repository} on the hub has no {file}. Name a folder of merope pack, or a model of transformers."
            ) from None
        except Exception as error:  # the client's errors share no base class
            cause = str(error).strip().partition("\n")[0]
            raise DataError(
                f"There is no file or folder {name.string}, and the hub does not give it: {cause}"
            ) from None

    try:
        manifest = fetch(MANIFEST, name["revision"])
    except DataError:
        with contextlib.suppress(DataError):
            fetch(_TRANSFORMERS_CONFIG, name["revision"])
            return HuggingFace(name=repository, revision=name["revision"])  # transformers fetches the rest
        raise
    for file in _read_manifest(manifest)["files"]:
        if trust_code or PurePosixPath(file).parts[:1] != (CODE,):
            fetch(file, revision=manifest.parent.name)  # the cache names a folder by its commit
    return manifest.parent
