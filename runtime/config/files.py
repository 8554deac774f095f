"""Executing config files, in one namespace."""

import __future__

import ast
import builtins
import os
import re
import symtable
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runtime.config.dialect import Dialect
from runtime.config.overrides import parse_override
from runtime.errors import MeropeError
from runtime.file_cache import cf
from runtime.formats.literal import parse_literal
from runtime.formats.text import FilePath, read_text
from runtime.frontend import Dim
from runtime.specs import SpecError

_JSON_START = re.compile(r"(\s*#[^\n]*\n)*\s*\{")
_SLASH_COMMENT = re.compile(r"^([ \t]*)//", re.MULTILINE)
_GETTERS = {"value", "typed_value", "int", "float", "bool", "has", "is_true", "get"}


class ConfigView:
    """`config` inside a file: the keys as they stand, with defaults for those that are not set."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.typed_dict = values

    def has(self, key: str) -> builtins.bool:
        return key in self.typed_dict

    def typed_value(self, key: str, default: Any = None) -> Any:
        return self.typed_dict.get(key, default)

    def value(self, key: str, default: Any = None) -> Any:
        return self._converted(key, default, str)

    def int(self, key: str, default: Any = None) -> Any:
        return self._converted(key, default, int)

    def float(self, key: str, default: Any = None) -> Any:
        return self._converted(key, default, float)

    def bool(self, key: str, default: Any = None) -> Any:
        return self._converted(key, default, bool)

    def is_true(self, key: str, default: Any = False) -> Any:
        return self.bool(key, default)

    def _converted(self, key: str, default: Any, kind: type) -> Any:
        return default if self.typed_dict.get(key) is None else kind(self.typed_dict[key])


class ConfigFiles:
    """What the files assign, the later ones winning, and the overrides winning over all.

    Overrides are put back after each statement, so that whatever a file derives from a key follows its override.
    """

    def __init__(self, files: Sequence[FilePath], overrides: Mapping[str, str], dialect: Dialect) -> None:
        self.dialect = dialect
        self._overrides = {key: parse_override(text) for key, text in overrides.items()}
        self._read_names: set[str] = set()
        self._module = types.ModuleType("__merope_config__")
        self._values = vars(self._module)
        self._values.update(cf=cf, config=ConfigView(self._values))
        sys.modules[self._module.__name__] = self._module  # where pickle and dataclasses look for a file's classes
        dialect.begin(self._values)
        self._apply_overrides()
        for file in files:
            self._execute(os.fspath(file))
        dialect.check_values(self._values, os.fspath(files[-1]))

    @property
    def values(self) -> dict[str, Any]:
        return {name: value for name, value in self._values.items() if not name.startswith("_")}

    def is_read(self, name: str) -> bool:
        """Whether the files use the name themselves, so that it need not be a key."""
        return name in self._read_names or isinstance(self._values.get(name), types.ModuleType | Dim | ConfigView)

    def _execute(self, file: str) -> None:
        if not os.path.isfile(file):
            raise SpecError(f"There is no config file {file}")
        text = read_text(file)
        self._values["__file__"] = os.path.abspath(file)
        if _JSON_START.match(as_json := _SLASH_COMMENT.sub(r"\1#", text)):
            self._values.update({str(key): value for key, value in parse_literal(as_json, file).items()})
            self._apply_overrides()
            return
        tree = _parse(text, file, self.dialect)
        self.dialect.check_code(tree, file)
        flags = compile(tree, file, "exec").co_flags & __future__.annotations.compiler_flag
        self._read_names.update(_read_globals(symtable.symtable(text, file, "exec")), _bound_in_passing(tree))
        self._read_names.update(_keys_asked_for(tree))
        for statement in tree.body:
            try:
                exec(compile(ast.Module([statement], []), file, "exec", flags), self._values)
            except MeropeError as error:
                raise SpecError(f"{file}, line {statement.lineno}: {error}") from None
            self._apply_overrides()
            self._extend_module_search()

    def _extend_module_search(self) -> None:
        """At once, since the next statement may import a spec from there."""
        if isinstance(folders := self._values.get("import_paths"), list | tuple):
            sys.path += [folder for folder in map(str, folders) if folder not in sys.path]

    def _apply_overrides(self) -> None:
        for key, override in self._overrides.items():
            self._values[key] = override.in_place_of(self._values.get(key))


def _parse(text: str, file: str, dialect: Dialect) -> ast.Module:
    try:
        compile(tree := ast.parse(text, file), file, "exec")  # which finds more, such as a stray `return`
        return tree
    except (SyntaxError, ValueError) as error:
        dialect.check_text(text, file)
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise SpecError(f"{file}, line {line}: {cause}. A config is Python, or JSON that begins with {{.") from None


def _read_globals(scope: symtable.SymbolTable) -> Iterator[str]:
    """A function's own variables do not count. A class can read a global name that it then binds, as in `dim = dim`."""
    for symbol in scope.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or not isinstance(scope, symtable.Function)):
            yield symbol.get_name()
    for child in scope.get_children():
        yield from _read_globals(child)


def _bound_in_passing(node: ast.AST) -> Iterator[str]:
    """The global names that an import, a loop or `with` binds."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return
        case ast.alias():
            yield node.asname or node.name
        case ast.For(target=target) | ast.withitem(optional_vars=ast.expr() as target):
            yield from (part.id for part in ast.walk(target) if isinstance(part, ast.Name))
    for child in ast.iter_child_nodes(node):
        yield from _bound_in_passing(child)


def _keys_asked_for(tree: ast.Module) -> Iterator[str]:
    """As in `config.int("key")`, `globals().get("key")` and `globals()["key"]`."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr=method), args=[ast.Constant(value=str(key)), *_]) if (
                method in _GETTERS
            ):
                yield key
            case ast.Subscript(
                value=ast.Call() | ast.Attribute(attr="typed_dict"), slice=ast.Constant(value=str(key)), ctx=ast.Load()
            ):
                yield key
