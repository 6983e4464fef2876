"""TOML text to tables, and their values to exact numbers, with every key accounted for."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from os import PathLike, fspath
from typing import Any

import numpy as np

from netproof.claims.numbers import MAX_CHARACTERS, number_text, parse_number, within_limits
from netproof.model.errors import InputError, quoted

Table = dict[str, object]
_DEEPEST = 8

# tomllib needs quadratic memory for a long dotted key, and much of it for a long number.
_OVERSIZED = re.compile(
    rf"""(?<!\w)\w{{{MAX_CHARACTERS + 1}}}
      | (?:\.[ \t]*+(?:[\w-]++|'[^'\n]*+'|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*")[ \t]*+){{32}}""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Float:
    """A float as it was typed, since a double would not be exact."""

    text: str


def parse_tables(text: str) -> Table:
    if oversized := _OVERSIZED.search(text):
        line = text.count("\n", 0, oversized.start()) + 1
        raise InputError(
            f"line {line}: past the limit of {MAX_CHARACTERS} characters in a word or number, "
            "or of 32 parts in a dotted key"
        )
    try:
        return tomllib.loads(text, parse_float=_Float)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"this is not valid TOML: {error}{_advice(text, str(error))}") from error
    except RecursionError:
        raise InputError("lists are nested too deeply; a specification needs two levels") from None


def table_of(claim: Mapping[str, Any]) -> Table:
    """Python's values as TOML would give them. A float means its shortest decimal."""
    return {str(key): _as_parsed(value, str(key), 1) for key, value in claim.items()}


def _as_parsed(value: object, key: str, depth: int) -> object:
    if depth > _DEEPEST:
        raise InputError(f"{key}: it is nested past the limit of {_DEEPEST}")
    if isinstance(value, Mapping):
        return {str(k): _as_parsed(v, key, depth + 1) for k, v in value.items()}
    if isinstance(value, np.ndarray):
        value = list(value) if value.ndim else value[()]
    if isinstance(value, list | tuple):
        return [_as_parsed(item, key, depth + 1) for item in value]
    if isinstance(value, float | np.floating | Decimal):
        return _Float(str(value))
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, PathLike | str):
        return str(fspath(value))
    return value


def _advice(text: str, message: str) -> str:
    """Show the line, since the fault is often a character that cannot be seen."""
    place = re.search(r"at line (\d+), column (\d+)", message)
    if not place:
        return "; check that every bracket and quote is closed"
    start = max(int(place[2]) - 20, 0)
    shown = text.split("\n")[int(place[1]) - 1][start:]
    return (
        f", in {quoted(shown)}; use plain spaces, straight quotes around text and ratios, as in "
        '"1/5", and decimals like 0.2'
    )


def refuse_unknown_keys(table: Table, known: Collection[str], elsewhere: Collection[str]) -> None:
    for key in table:
        if key in known:
            continue
        if key in elsewhere:
            raise InputError(
                f"the key '{key}' is in the wrong place; the keys here are {', '.join(known)}"
            )
        close = get_close_matches(key[:40].lower(), known, n=1)
        cure = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(known)}"
        raise InputError(f"unknown key {quoted(key)}; {cure}")


def number(value: object) -> Fraction:
    if isinstance(value, _Float):
        return parse_number(value.text.replace("_", ""))
    if isinstance(value, str):
        return parse_number(value)
    if type(value) is int or isinstance(value, Fraction):
        return within_limits(Fraction(value))
    raise InputError('expected a number, such as 0.2 or "1/5"')


def norm(value: object) -> int | None:
    """1 or 2, or None for the largest of the sizes."""
    stated = value.text if isinstance(value, _Float) else str(value)
    known = {"1": 1, "1.0": 1, "2": 2, "2.0": 2, "inf": None, "infinity": None}
    if (word := stated.strip().lower().removeprefix("l")) not in known:
        raise InputError('expected 1, 2 or "inf"')
    return known[word]


def whole_number(value: object, least: int, most: int) -> int:
    exact = number(value)
    if exact.denominator != 1 or not least <= exact <= most:
        raise InputError(f"expected a whole number from {least} to {most:,}")
    return int(exact)


def texts(value: object) -> list[str]:
    """A list of strings, or one alone."""
    values: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise InputError('expected conditions in quotes, such as ["y1 - y0 >= 1/4"]')
    return values


def text(value: object) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise InputError("expected text in quotes")
    return value


def term(value: object) -> str:
    """Text, or a number."""
    if isinstance(value, _Float | int | Fraction):
        return number_text(number(value))
    if not isinstance(value, str):
        raise InputError('expected a term in quotes, such as "2*x0 + 1"')
    return value


def terms(value: object) -> list[str]:
    """A list of them, or one alone."""
    return list(map(term, value if isinstance(value, list) else [value]))


def names(value: object) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
        raise InputError('expected a list of names in quotes, such as ["height", "speed"]')
    return tuple(value)


def table(value: object) -> Table:
    if not isinstance(value, dict):
        raise InputError("expected a table, with an entry for each name")
    return value


def entries(value: object, count: int, noun: str = "inputs") -> list[object]:
    if not isinstance(value, list) or len(value) != count:
        found = f", not {len(value)}" if isinstance(value, list) else ""
        raise InputError(f"expected a list with one entry for each of the {count} {noun}{found}")
    return value


def interval(value: object) -> tuple[Fraction, Fraction]:
    """A pair `[low, high]`."""
    if not isinstance(value, list) or len(value) != 2:
        raise InputError("expected a pair [low, high], with a point, not a comma, in decimals")
    return number(value[0]), number(value[1])
