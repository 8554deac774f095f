"""What only the source text has: the descriptions of fields and constants, and types as they were written."""

import ast
import dataclasses
import functools
import inspect
import itertools
import re
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("sisyphus", "jobs", "runtime", "recipe")
_WIDTH = 88

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclasses.dataclass(frozen=True)
class Assignment:
    name: str
    annotation: str
    value: ast.expr | None
    description: str


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] in PACKAGES


@functools.cache
def _lines(file: str) -> list[str]:
    return Path(file).read_text(encoding="utf-8").splitlines()


@functools.cache
def parse(file: str) -> ast.Module:
    return ast.parse("\n".join(_lines(file)))


def file_of(value: Any) -> str:
    return str(sys.modules[value.__module__].__file__)


def definition(value: Any) -> Any:
    """The node of a class, function or method. Of overloads, the last."""
    node: Any = parse(file_of(value))
    for name in value.__qualname__.split("."):
        node = [child for child in node.body if getattr(child, "name", "") == name][-1]
    return node


def docstring(value: Any) -> str:
    """Its own: neither a base's, nor what `dataclass` makes up."""
    return ast.get_docstring(definition(value)) or ""


def assignments(body: list[ast.stmt], file: str) -> Iterator[Assignment]:
    """Each is described by the string after it, or else by the comment above it."""
    for node, following in itertools.pairwise([*body, None]):
        match node:
            case ast.AnnAssign(target=target, annotation=hint, value=value):
                annotation = code(hint)
            case ast.Assign(targets=[target], value=value):
                annotation = ""
            case ast.If():
                yield from assignments(node.body + node.orelse, file)
                continue
            case _:
                continue
        match following:
            case ast.Expr(value=ast.Constant(value=str(text))):
                description = inspect.cleandoc(text).strip()
            case _:
                description = _comment_above(node.lineno, file)
        for each in target.elts if isinstance(target, ast.Tuple) else [target]:
            yield Assignment(ast.unparse(each), annotation, value, description)


def _comment_above(line_number: int, file: str) -> str:
    above = map(str.strip, reversed(_lines(file)[: line_number - 1]))
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), above))
    return " ".join(line.lstrip("#: ") for line in reversed(comments))


def attributes(cls: type) -> dict[str, Assignment]:
    """What the bodies of `cls` and its bases annotate. One that is declared again keeps its earlier description."""
    found: dict[str, Assignment] = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        for each in assignments(definition(base).body, file_of(base)):
            if each.annotation:
                earlier = found.get(each.name, each)
                annotation = _with_choices(each.annotation, sys.modules[base.__module__])
                found[each.name] = Assignment(
                    each.name, annotation, each.value, each.description or earlier.description
                )
    return found


def _with_choices(annotation: str, module: Any) -> str:
    """An alias of a Literal is spelled out, since it has no entry to look its values up in."""

    def spelled_out(name: re.Match[str]) -> str:
        value = vars(module).get(name[0])
        is_choice = typing.get_origin(value) is typing.Literal
        return code(ast.parse(f"Literal{list(typing.get_args(value))}", mode="eval").body) if is_choice else name[0]

    return re.sub(r"\b[A-Z]\w+|_[A-Z]\w+", spelled_out, annotation)


def constant(module: Any, name: str) -> tuple[Any, Assignment] | None:
    """The module that assigns `module.name`, to which imports are followed, and the assignment."""
    tree = parse(module.__file__)
    for each in assignments(tree.body, module.__file__):
        if each.name == name:
            return module, each
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] in PACKAGES:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return constant(sys.modules[str(node.module)], alias.name)
    return None


def code(node: ast.expr) -> str:
    """With double quotes, as the project writes strings."""
    text = ast.unparse(node)
    return text if '"' in text else text.replace("'", '"')


def parameters(function: Function) -> list[str]:
    """As in its `def`, without `self`."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
    found = [_parameter(each, default) for each, default in zip(positional, defaults, strict=True)]
    if arguments.posonlyargs:
        found.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg or arguments.kwonlyargs:
        found.append("*" + (_parameter(arguments.vararg, None) if arguments.vararg else ""))
    found += map(_parameter, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        found.append("**" + _parameter(arguments.kwarg, None))
    return [each for each in found if each not in ("self", "cls")]


def _parameter(argument: ast.arg, default: ast.expr | None) -> str:
    text = f"{argument.arg}: {_type(argument.annotation)}" if argument.annotation else argument.arg
    return text if default is None else f"{text} = {code(default)}"


def _type(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else code(node)


def returns(function: Function) -> str:
    return "" if function.returns is None or code(function.returns) == "None" else f" -> {_type(function.returns)}"


def call_text(name: str, arguments: list[str], result: str = "") -> str:
    """On one line if it fits."""
    if len(line := f"{name}({', '.join(arguments)}){result}") <= _WIDTH:
        return line
    return "\n".join([f"{name}(", *(f"    {argument}," for argument in arguments), f"){result}"])


def unwrapped(annotation: str, wrapper: str) -> str:
    """`int` for `ClassVar[int]`."""
    return re.sub(rf"^{wrapper}\[(.*)\]$", r"\1", annotation)
