"""Results go to standard output, all else to standard error. Users' text is never markup."""

import io
import json
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from netproof.model.errors import InputError

_COLOURS = {"holds": "green", "accepted": "green", "violated": "red", "rejected": "red"}
_WIDTH_OF_A_FILE = 200
_CONTROLS = {
    code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if chr(code) not in "\n\t"
}


class OutputError(InputError):
    """Standard output takes no more."""


class _Results(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            raise OutputError(f"standard output cannot be written: {error.strerror}") from error


class _Messages(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError:
            return len(content)


def prepare_streams() -> None:
    """A message that cannot be shown, or an odd name, must not cost a verdict or its status."""
    for name, kind in ("stdout", _Results), ("stderr", _Messages):
        old = getattr(sys, name)  # None if the caller closed it
        file = kind(old.fileno() if old else os.open(os.devnull, os.O_WRONLY), "w", closefd=False)
        text = io.TextIOWrapper(
            io.BufferedWriter(file), old and old.encoding, "backslashreplace", line_buffering=True
        )
        setattr(sys, name, text)
    warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return text.translate(_CONTROLS)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def warn(text: str) -> None:
    typer.echo(printable(text), err=True)


def say_verdict(verdict: str, rest: str = "", indent: int = 0) -> None:
    """A line that starts with a verdict, coloured on a terminal."""
    word = typer.style(verdict, _COLOURS.get(verdict, "yellow"), bold=True)
    typer.echo(" " * indent + word + printable(rest))


def print_json(value: object) -> None:
    """One object on standard output. A Fraction becomes a string that `Fraction` reads."""
    typer.echo(json.dumps(value, default=str))


def line_width() -> int:
    from rich.console import Console

    return Console().width if sys.stdout.isatty() else _WIDTH_OF_A_FILE


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    folds: bool = True,
) -> None:
    """Unless it `folds`, every cell stays on one line, however wide that makes the table."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        cells = [printable(str(cell)) for cell in row]
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in cells))
    if title:
        say(title)
    console = Console(width=line_width() if folds else sys.maxsize)
    with console.capture() as drawn:  # Rich itself would exit 1 if the reader has gone
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))
