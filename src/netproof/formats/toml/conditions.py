"""Version 1's conditions, such as `y1 - y0 >= 1/4 or y2 < 0`, which are linear."""

import re

from netproof.formats.claims.syntax import parse
from netproof.formats.logic.formula import Formula, Rows
from netproof.formats.reading import naming, quoted
from netproof.formats.vnnlib.assertions import Assertions
from netproof.formats.vnnlib.syntax import LineError
from netproof.model.errors import InputError

_VARIABLE = re.compile(r"([xy])[_\[]?([0-9]{1,9})\]?")


class Conditions:
    def __init__(self, inputs: int, outputs: int, rows: Rows) -> None:
        self._sizes = {"x": inputs, "y": outputs}
        self._assertions = Assertions(self._key, rows)

    def formula(self, text: str, true: bool) -> Formula:
        """The formula that says the condition is true, or that it is false."""
        with naming(quoted(text)):
            try:
                return self._assertions.formula(parse(text.lower()), true)
            except LineError as error:
                is_newer = "not linear" in error.cause or "in a term" in error.cause
                cure = ", or put version = 2 at the top of the file" * is_newer
                raise InputError(error.cause + cure) from error

    def _key(self, name: str) -> int:
        parts = _VARIABLE.fullmatch(name)
        if not parts:
            raise InputError(f"{quoted(name)} is not an input x0, x1, ... or an output y0, y1, ...")
        letter, index = parts[1], int(parts[2])
        if index >= self._sizes[letter]:
            raise InputError(f"there is no {name}: the last is {letter}{self._sizes[letter] - 1}")
        return index if letter == "x" else ~index
