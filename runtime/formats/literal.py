"""A parser for the Python literals that RETURNN writes and reads with `eval`. Nothing is executed here.

`ast.literal_eval` does not do: these files hold `nan`, `float('inf')` and `np.float32(...)`, and a syntax tree
takes a hundred times the memory of the text.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from runtime.errors import DataError
from runtime.formats.text import FilePath

MAX_DEPTH = 50

STRING = r"""'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+\""""
_TOKEN = re.compile(
    rf"""(?:\s++|\#[^\n]*+)*+(?:
        (?P<mark>[\[\](){{}},:=+-])
      | [ub]?(?P<string>{STRING})
      | (?P<number>(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)L?
      | (?P<name>[A-Za-z_][\w.]*+)
      | (?P<end>\Z)
      | (?P<other>.)
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_ESCAPED_CHARACTERS = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"/": "/"}  # JSON has the last

_CONSTANTS = {"None": None, "True": True, "False": False, "nan": math.nan, "inf": math.inf}
_CONSTANTS |= {"null": None, "true": True, "false": False, "NaN": math.nan, "Infinity": math.inf}  # JSON's spellings
_SCALAR_TYPES: dict[str, Callable[..., Any]] = {"float": float, "float16": float, "float32": float, "float64": float}
_SCALAR_TYPES |= {"int16": int, "int32": int, "int64": int}

Constructors = Mapping[str, Callable[..., Any]]


def parse_literal(text: str, name: FilePath, constructors: Constructors | None = None) -> Any:
    """The value that `text` spells. `constructors` are the calls to allow besides scalars; `name` is for messages."""
    parser = _Parser(text, name, constructors or {})
    value = parser.value(depth=0)
    parser.expect_end()
    return value


def parse_list_items(text: str, name: FilePath) -> Iterator[tuple[int, Any]]:
    """The items of the list that `text` spells, one at a time, each after the number of its line."""
    parser = _Parser(text, name, {})
    parser.expect("[")
    for _ in parser.items_until("]"):
        yield parser.line(), parser.value(depth=1)
    parser.expect_end()


def unquote(token: str) -> str:
    """The text of a quoted string that matches STRING."""
    if "\\" not in token:
        return token[1:-1]
    text = _ESCAPE.sub(_unescape, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins JSON's surrogate pairs


def format_scalar(value: object) -> str:
    """Spell a number, string or None so that a plain `eval` reads it too. NumPy scalars become Python's."""
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED_CHARACTERS.get(code, match[0])


def _numpy_string(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError("it takes a string")
    return text


class _Parser:
    """Recursive descent with one token of look-ahead, held in `kind` and `token`."""

    def __init__(self, text: str, name: FilePath, constructors: Constructors) -> None:
        self._text = text
        self._name = name
        self._constructors = {**_SCALAR_TYPES, "str_": _numpy_string, **constructors}
        self._matches = _TOKEN.finditer(text)
        self._line, self._counted_until = 1, 0
        self.token = ""
        self._advance()

    def value(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(f"values are nested more than {MAX_DEPTH} deep")
        if self.kind == "string":
            return self._string()
        if self.kind == "number":
            return self._number()
        if self.kind == "name":
            return self._named(self._advance(), depth)
        if self._accept("{"):
            return self._dict(depth)
        if self._accept("["):
            return [self.value(depth + 1) for _ in self.items_until("]")]
        if self._accept("("):
            return self._parenthesised(depth)
        if self.token in ("-", "+"):
            return self._signed(depth)
        raise self._unexpected("a value")

    def items_until(self, closing: str) -> Iterator[None]:
        """Stop before each item of a comma-separated series, for the caller to parse it."""
        while not self._accept(closing):
            yield
            if self.token != closing and not self._accept(","):
                raise self._unexpected(f"',' or {closing!r}")

    def line(self) -> int:
        """The number of the current token's line."""
        position = self._match.start(self.kind)
        self._line += self._text.count("\n", self._counted_until, position)
        self._counted_until = position
        return self._line

    def expect(self, mark: str) -> None:
        if not self._accept(mark):
            raise self._unexpected(repr(mark))

    def expect_end(self) -> None:
        if self.kind != "end":
            raise self._unexpected("the end of the file")

    def _string(self) -> str:
        pieces = []
        while self.kind == "string":  # pprint breaks long strings into adjacent ones
            pieces.append(unquote(self._advance()))
        return "".join(pieces)

    def _number(self) -> float:
        token = self._advance()
        return int(token) if token.isdigit() and len(token) < 100 else float(token)

    def _signed(self, depth: int) -> float:
        sign = self._advance()
        number = self.value(depth + 1)
        if not isinstance(number, int | float):
            raise self._error(f"{sign!r} is not followed by a number")
        return -number if sign == "-" else number

    def _parenthesised(self, depth: int) -> Any:
        items = tuple(self.value(depth + 1) for _ in self.items_until(")"))
        return items[0] if len(items) == 1 and isinstance(items[0], str | int | float) else items

    def _dict(self, depth: int) -> dict[Any, Any]:
        result = {}
        for _ in self.items_until("}"):
            key = self.value(depth + 1)
            if not isinstance(key, str | int):
                raise self._error("a key is neither a string nor an integer")
            if key in result:
                raise self._error(f"{key!r} occurs twice. Remove one of the two entries")
            self.expect(":")
            result[key] = self.value(depth + 1)
        return result

    def _named(self, name: str, depth: int) -> Any:
        """A constant such as `nan` or a call such as `np.float32(1.5)`, of which `name` has been read."""
        short_name = name.removeprefix("np.").removeprefix("numpy.")
        if short_name in _CONSTANTS:
            return _CONSTANTS[short_name]
        if short_name not in self._constructors:
            raise self._error(f"{name[:40]!r} is not plain data, and code in data files is never run")
        self.expect("(")
        positional, keywords = self._arguments(depth + 1)
        try:
            return self._constructors[short_name](*positional, **keywords)
        except (TypeError, ValueError, OverflowError) as error:
            raise self._error(f"wrong arguments for {name}: {error}") from None

    def _arguments(self, depth: int) -> tuple[list[Any], dict[str, Any]]:
        if depth > MAX_DEPTH:
            raise self._error(f"values are nested more than {MAX_DEPTH} deep")
        positional, keywords = [], {}
        for _ in self.items_until(")"):
            name = self._advance() if self.kind == "name" else None
            if name is None:
                positional.append(self.value(depth))
            elif self._accept("="):
                keywords[name] = self.value(depth)
            else:
                positional.append(self._named(name, depth))
        return positional, keywords

    def _accept(self, mark: str) -> bool:
        if self.token != mark:
            return False
        self._advance()
        return True

    def _advance(self) -> str:
        """Move on by one token, and return the one left behind."""
        previous = self.token
        self._match = next(self._matches)
        self.kind = self._match.lastgroup or "end"
        self.token = self._match[self.kind]
        return previous

    def _unexpected(self, wanted: str) -> DataError:
        if self.kind == "end":
            return self._error(f"expected {wanted}, but the file ends. Was it cut short?")
        if self.token in ("'", '"'):
            return self._error("a string is not closed")
        return self._error(f"expected {wanted}, found {self.token[:40]!r}")

    def _error(self, cause: str) -> DataError:
        return DataError(f"{self._name}, line {self.line()}: {cause}")
