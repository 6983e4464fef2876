"""Numbers and users' text as pieces of C."""

import math
import re
from collections.abc import Iterable
from urllib.parse import quote

from netproof.model.network import Floats

_PER_LINE = 5


def double_literal(value: float) -> str:
    """Hexadecimal, which a compiler must read exactly."""
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return re.sub(r"\.?0*p", "p", value.hex())


def float_literal(value: float) -> str:
    return double_literal(value) + "f" * math.isfinite(value)


def table(name: str, values: Floats) -> str:
    """The definition of a constant vector or matrix of binary32 numbers."""
    if values.ndim == 1:
        body = _wrapped(values.tolist(), "    ")
    else:
        body = ",\n    ".join(f"{{{_wrapped(row, '     ')}}}" for row in values.tolist())
    sizes = "".join(f"[{size}]" for size in values.shape)
    return f"static const float {name}{sizes} = {{\n    {body}\n}};\n"


def _wrapped(values: list[float], indent: str) -> str:
    words = [float_literal(value) for value in values]
    lines = (", ".join(words[at : at + _PER_LINE]) for at in range(0, len(words), _PER_LINE))
    return f",\n{indent}".join(lines)


def comment(lines: Iterable[str]) -> str:
    """Whatever could end the comment, or splice lines within it, is written as %XX."""
    safe = (quote(line, safe=" !\"#$&'()*+,/:;<=>@[]^`{|}", errors="replace") for line in lines)
    inert = (re.sub(r"(?<=\*)/|/(?=\*)", "%2F", line) for line in safe)
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in inert) + " */\n"
