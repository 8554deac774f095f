"""What `import returnn` gives: RETURNN if it is installed, and otherwise the names that Merope implements."""

import importlib
import importlib.abc
import sys
import types
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec

from runtime import frontend
from runtime.errors import MeropeError
from runtime.specs._extras import install_command
from runtime.specs.ref import import_target


def _from(module: str, names: str) -> dict[str, str]:
    return {name: f"runtime.{module}:{name}" for name in names.split()}


_TENSORS = _from("frontend", "Dim FeatureDim SpatialDim Tensor TensorDict batch_dim")
_MARKS = _from("returnn.stand_ins.tensors", "ImplicitDynSizeDim ImplicitSparseDim single_step_dim")
_WRITER = _from("returnn.stand_ins.hdf_writer", "SimpleHDFWriter")
_MINI_CONTEXT = "returnn.torch.context"

STAND_INS: Mapping[str, Mapping[str, str]] = {
    **{f"returnn{name}": {} for name in ("", ".datasets", ".datasets.util", ".tf", ".tf.util", ".torch", ".util")},
    "returnn.config": _from("returnn.stand_ins.config", "Config get_global_config"),
    "returnn.datasets.hdf": _WRITER,
    "returnn.datasets.util.hdf": _WRITER,
    "returnn.datasets.util.vocabulary": _from(
        "returnn.stand_ins.vocabularies", "BytePairEncoding CharacterTargets SentencePieces Vocabulary"
    ),
    "returnn.forward_iface": _from("frontend", "ForwardCallbackIface"),
    "returnn.frontend": _from("frontend", " ".join(frontend.__all__))
    | _from("returnn.stand_ins.tensors", "convert_to_tensor select_backend_torch"),
    "returnn.log": _from("returnn.stand_ins.config", "log"),
    "returnn.tensor": _TENSORS | _MARKS,
    "returnn.tensor.dim": _TENSORS | _MARKS,
    "returnn.tensor.marked_dim": _MARKS,
    "returnn.tensor.tensor": _TENSORS,
    "returnn.tensor.tensor_dict": _TENSORS,
    "returnn.tf.util.data": _TENSORS | _MARKS,
    _MINI_CONTEXT: _from("returnn.mini_context", "Loss RunCtx get_run_ctx"),
    "returnn.util.basic": {"cf": "runtime.file_cache:cf", "get_login_username": "getpass:getuser"},
}
"""The code behind each name of each module. It is imported when the name is first used."""


def provide() -> None:
    """From now on, `import returnn` succeeds."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def is_installed(module: str = "returnn") -> bool:
    """Whether the module is their own. MiniReturnn, for one, has no `returnn.frontend`."""
    provide()
    try:
        return not isinstance(importlib.import_module(module), _StandIn)
    except _NoModule:
        return False
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return False


def install_advice() -> str:
    return f"install RETURNN beside Merope, which then uses it: {install_command('returnn')}"


def _lacking(name: str) -> str:
    return f"Merope has no stand-in for {name}. Do without it, or {install_advice()}"


class _NoModule(MeropeError, ImportError):
    pass


class NoAttribute(MeropeError, AttributeError):
    """A plain message for the user, and still what `hasattr` expects."""


class _StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> object:
        if (full_name := f"{self.__name__}.{name}") in STAND_INS:
            return importlib.import_module(full_name)
        if name not in STAND_INS[self.__name__]:
            raise NoAttribute(_lacking(full_name))
        setattr(self, name, found := import_target(STAND_INS[self.__name__][name]))
        return found


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Each stand-in is a package, so that `from returnn.x import y` asks here for a `y` that it lacks."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "returnn":
            return None
        is_in_stand_in = isinstance(sys.modules.get(name.rpartition(".")[0]), _StandIn)
        # MiniReturnn's context belongs to its engine, whose place we take.
        if not is_in_stand_in and name != _MINI_CONTEXT and (theirs := self._theirs(name, path)):
            return theirs
        if name in STAND_INS:
            return ModuleSpec(name, self, is_package=True)
        if is_in_stand_in:
            raise _NoModule(_lacking(name))
        return None

    def _theirs(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """A mere folder of that name, which Python would take for a package, does not count."""
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        return next((spec for spec in specs if spec and spec.origin), None)

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


_FINDER = _Finder()
