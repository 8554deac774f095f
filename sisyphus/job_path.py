"""Files as the edges of the graph: a job that holds a Path depends on the job that creates it."""

import ast
import enum
import functools
import gzip
import os
import pickle
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from sisyphus import global_settings as gs
from sisyphus.delayed_ops import DelayedBase
from sisyphus.errors import SisyphusError, VariableNotSet
from sisyphus.files import write_atomically
from sisyphus.hash import sis_hash_helper
from sisyphus.registry import created_jobs

if TYPE_CHECKING:
    from typing import Self

    from sisyphus.job import Job

__all__ = ["AbstractPath", "NoBackup", "Path", "Variable", "VariableNotSet", "setup_path"]


class Role(enum.Enum):
    """What this process is doing. Only workers cache files."""

    SCRIPT = enum.auto()
    MANAGER = enum.auto()
    WORKER = enum.auto()


role = Role.SCRIPT


@functools.lru_cache(4096, typed=True)
def _serialised(creator: str | None, path: str) -> bytes:
    """The same few paths, such as a corpus or an interpreter, are arguments of most jobs."""
    return b"(Path, %b)" % sis_hash_helper((creator, path))


class AbstractPath(DelayedBase):
    """What Path and Variable share.

    Args:
        path: Relative to the creator's `output/`; without a creator, absolute or relative to the setup folder.
        creator: The job that writes the file.
        cached: In a worker, `str` and `os.fspath` go through `gs.file_caching`.
        hash_overwrite: Hashed in place of the location, so that moving the file changes no job id.
        available: Decides, given the path, whether jobs may read it yet.
    """

    _sis_path = True  # by this, RWTH's recipes recognise a path

    # Defaults on the class keep the many instances small.
    path = ""  # unpickling a cycle may put a path into a set before its attributes are restored
    creator: "Job | None" = None
    cached = False
    _hash_overwrite: "tuple[Job | str | None, str] | None" = None
    _tags: frozenset[str] = frozenset()
    _available: Callable[[Any], bool] | None = None

    def __init__(
        self,
        path: "str | os.PathLike[str]",
        creator: "Job | None" = None,
        cached: bool = False,
        hash_overwrite: "str | tuple[Job | str | None, str] | None" = None,
        tags: Iterable[str] | None = None,
        available: Callable[[Any], bool] | None = None,
    ) -> None:
        if isinstance(path, AbstractPath) or not isinstance(path, (str, os.PathLike)):
            raise SisyphusError(f"A {type(self).__name__} is made from a file name, not from {path!r}.")
        self.path = os.fspath(path)
        self.creator = creator
        if cached:
            self.cached = cached
        if hash_overwrite is not None:
            self.hash_overwrite = hash_overwrite
        if tags:
            self._tags = frozenset(tags)
        if available:
            self._available = available

    @property
    def hash_overwrite(self) -> Any:
        """None, or the pair (creator, path) that is hashed instead of the real one."""
        return self._hash_overwrite

    @hash_overwrite.setter
    def hash_overwrite(self, value: Any) -> None:
        if isinstance(value, str):
            value = (None, value)
        if value is not None and not (isinstance(value, tuple) and len(value) == 2):
            raise SisyphusError(f"hash_overwrite must be a string or a pair (job, string), not {value!r}.")
        self._hash_overwrite = value

    @property
    def tags(self) -> set[str]:
        """The tags of its creator, or else its own."""
        return set(self.creator._sis_tags if self.creator else self._tags)

    @property
    def users(self) -> "set[Job]":
        """The jobs of this process that have it as an input."""
        return {job for job in created_jobs.values() if self in job._sis_inputs}

    def rel_path(self) -> str:
        """The location as seen from the setup folder."""
        return os.path.join(self.creator._sis_path(gs.JOB_OUTPUT), self.path) if self.creator else self.path

    def get_path(self) -> str:
        """The absolute location."""
        return os.path.join(gs.BASE_DIR, self.rel_path())

    def get_cached_path(self) -> str:
        """As `get_path`, but in a worker the local copy of a path that is `cached`."""
        return gs.file_caching(self.get_path()) if self.cached and role is Role.WORKER else self.get_path()

    def available(self, debug_info: object = None) -> bool:
        """Whether jobs may read this file."""
        if self._available:
            return self._available(self)
        return self.creator.path_available(self) if self.creator else os.path.exists(self.get_path())

    def is_set(self) -> bool:
        """Whether the file exists."""
        return os.path.exists(self.get_path())

    def keep_value(self, value: int) -> "Self":
        """Set the keep value of the job that writes the file."""
        if self.creator:
            self.creator.keep_value(value)
        return self

    def _hashed_pair(self) -> tuple[str | None, str]:
        creator, path = self._hash_overwrite or (self.creator, self.path)
        return creator if creator is None or isinstance(creator, str) else f"{creator._sis_id()}/output", path

    def _sis_hash(self) -> bytes:
        creator, path = self._hashed_pair()
        serialise = _serialised if type(path) is str else _serialised.__wrapped__  # `hash_overwrite` may hold anything
        return serialise(creator, path)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (self.path, self.creator) == (other.path, other.creator)

    def __hash__(self) -> int:
        return hash((self.path, self.creator))

    def __lt__(self, other: "AbstractPath") -> bool:
        return self._sort_key() < other._sort_key()

    def _sort_key(self) -> str:
        return f"{self.creator._sis_id() if self.creator else None} {self.path}"

    def __fspath__(self) -> str:
        return self.get_cached_path()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.get_path()}>"

    def __copy__(self) -> "Self":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Self":
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        """A pickled path is absolute and has no creator, so a job's pickle does not drag the whole graph along."""
        detached = {"path": self.get_path(), "creator": None, "_available": None}
        return vars(self) | detached | {"_hash_overwrite": self._hashed_pair()}


class Path(AbstractPath):
    """A file or folder."""

    def get(self) -> str:
        return self.get_path()

    def __str__(self) -> str:
        return self.get_cached_path()

    def copy(self) -> "Self":
        return self.__copy__()

    def copy_append(self, suffix: str) -> "Self":
        """The path with `suffix` added to its name."""
        longer = self.copy()
        longer.path += suffix
        if self._hash_overwrite:
            creator, path = self._hash_overwrite
            longer.hash_overwrite = (creator, path + suffix)
        return longer

    def join_right(self, other: str) -> "Self":
        """A file inside this folder."""
        return self.copy_append("/" + other)

    def size(self) -> int:
        """In bytes."""
        return os.path.getsize(self.get_path())

    def is_zipped(self) -> bool:
        """Whether the file is gzipped, judged by its content."""
        with open(self.get_path(), "rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def lines(self) -> int:
        """The number of lines, also of a gzipped file."""
        with (gzip.open if self.is_zipped() else open)(self.get_path(), "rb") as file:
            return sum(1 for _ in file)

    def estimate_text_size(self) -> int:
        """Bytes after unpacking, at the ratio that gzip usually reaches on text."""
        return int(self.size() * 3.5) if self.is_zipped() else self.size()


class NoBackup:
    """As a Variable's backup: reading it too early is an error."""


class Variable(AbstractPath):
    """A Python value that a job computes, stored as its `repr`, or with `pickle=True` as a gzipped pickle."""

    def __init__(self, path: str, creator: "Job | None" = None, pickle: bool = False, backup: Any = NoBackup) -> None:
        super().__init__(path, creator)
        self.pickle = pickle
        self.backup = backup

    def get(self) -> Any:
        """The value, or until it is set the `backup`. The file is parsed, never evaluated."""
        if not self.is_set():
            if self.backup is NoBackup:
                raise VariableNotSet(f"{self.rel_path()} is not set yet. Read it in a task of a job that takes it.")
            return self.backup
        with open(self.get_path(), "rb") as file:
            content = file.read()
        if self.pickle:
            return pickle.loads(gzip.decompress(content))
        try:
            return parse_literal(content.decode("utf-8-sig"))
        except (ValueError, SyntaxError) as error:
            raise SisyphusError(
                f"{self.rel_path()} holds {content[:60]!r}, which is no plain Python value. "
                "Store numbers, strings, lists and dicts, or declare the variable with pickle=True."
            ) from error

    def set(self, value: Any) -> None:
        """Store the value. A task of the creator calls this."""
        write_atomically(self.get_path(), gzip.compress(pickle.dumps(value)) if self.pickle else f"{value!r}\n")

    def __str__(self) -> str:
        return str(self.get()) if self.is_set() or self.backup is not NoBackup else f"<unset {self.rel_path()}>"


class _PlainNumbers(ast.NodeTransformer):
    """Rewrites the numbers whose `repr` is no literal: nan, inf and numpy's `np.float64(0.5)`."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float(node.id)) if node.id in ("nan", "inf") else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_numpy_scalar = ast.unparse(node.func).startswith("np.") and len(node.args) == 1
        return self.visit(node.args[0]) if is_numpy_scalar else node


def parse_literal(text: str) -> Any:
    """The value whose `repr` is `text`. Nothing is executed."""
    return ast.literal_eval(_PlainNumbers().visit(ast.parse(text.strip(), mode="eval")))


class RelPath:
    """Makes paths inside one folder, hashed independently of where that folder is."""

    def __init__(self, origin: str, hash_overwrite: str | None = None) -> None:
        self.origin = origin
        self.hash_overwrite = hash_overwrite

    def __call__(self, path: str, *args: Any, **kwargs: Any) -> Path:
        if self.hash_overwrite and len(args) < 3:
            kwargs.setdefault("hash_overwrite", os.path.join(self.hash_overwrite, path))
        return Path(os.path.join(self.origin, path), *args, **kwargs)


def setup_path(package: str | None) -> RelPath:
    """`Path = setup_path(__package__)` gives a recipe the files that lie beside it."""
    if not package:
        raise SisyphusError("setup_path needs the name of a package. Move this module into a folder under recipe/.")
    folders = __import__(package, fromlist=["__path__"]).__path__
    return RelPath(next(iter(folders)), hash_overwrite=package.replace(".", "/"))


def creators(paths: Iterable[AbstractPath]) -> list["Job"]:
    """The jobs that write these paths, each once, in a fixed order."""
    return sorted({path.creator for path in paths if path.creator})
