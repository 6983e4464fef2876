"""A network as C99 that computes in the reference order."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from netproof.exporting.c.helpers import helpers_for
from netproof.exporting.c.kernels import program_functions
from netproof.exporting.c.layers import Forward
from netproof.exporting.c.quantised import CodeFunctions, quantised_functions
from netproof.exporting.c.regions import membership_function
from netproof.exporting.c.tables import Tables, comment, function
from netproof.formats.formulas import LIBRARY
from netproof.model.binary32 import require_binary32_weights
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import NUMBERED, Names, Specification

_GUARDS = """\
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) \\
    || defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This network needs IEEE arithmetic: compile it without -ffast-math and its parts."
#endif
#if !defined(FLT_EVAL_METHOD) || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)
#error "This network needs C99 without excess precision: on x86, use -msse2 -mfpmath=sse."
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || FLT_MAX_EXP != 128 || DBL_MANT_DIG < DOUBLE_BITS
#error "This network needs IEEE binary32 floats, and binary64 doubles where it uses doubles."
#endif
"""


class Files(NamedTuple):
    header: str
    source: str


def c_name(path: Path) -> str:
    """What the functions in this file are named after."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*\.c", path.name):
        raise InputError(
            f"{path}: the functions are named after the file, so name it like net.c: "
            "a letter, then letters, digits, _ or -"
        )
    return re.sub(r"[.-]", "_", path.stem)


def to_c(
    network: Network,
    path: Path,
    remarks: Sequence[str] = (),
    proved: Specification | None = None,
    names: Names = NUMBERED,
    listed: Mapping[int, Sequence[int]] | None = None,
) -> Files:
    """The text for `path` and for its header. `remarks` are the lines of a comment in both, and
    `listed` has the values of each input whose categories have gaps."""
    require_binary32_weights(network)
    name = c_name(path)
    functions = _functions(name, network)
    declarations = [
        *_places(f"{name.upper()}_INPUT", names.inputs),
        *_places(f"{name.upper()}_OUTPUT", names.outputs),
        *functions.declarations,
    ]
    definitions = list(functions.floats)
    if proved is not None:
        membership = f"int {name}_in_proved_region(const float *input)"
        declarations += ["", "/* 1 if the claim is proved at this input, else 0. */"]
        declarations += [f"{membership};"]
        definitions.append(membership_function(membership, proved, listed or {}))
    body = "\n".join(definitions)
    calls = {title: names for steps in functions.ends for title, names in steps.calls.items()}
    remarks = [*remarks, *_about_library(calls)]
    top = comment(remarks) + "\n" if remarks else ""
    includes = "#include <float.h>\n"
    if set().union(*calls.values()) - {"nearest_code"} or re.search(r"\bINFINITY\b", body):
        includes += "#include <math.h>\n"
    if "memcpy(" in body:
        includes += "#include <string.h>\n"
    # Some small targets have 32-bit doubles, which matters only to code that has doubles in it.
    uses_doubles = re.search(r"[ (]double[ )]", body) or "switch (region)" in body
    body = f"{includes}\n{_GUARDS.replace('DOUBLE_BITS', '53' if uses_doubles else '24')}\n{body}"
    if functions.integers:
        body = "\n".join(
            [*functions.integers, f"#ifndef {name.upper()}_NO_FLOAT", body, "#endif\n"]
        )
    header = _header(name, network, max(functions.room, 1), declarations)
    return Files(top + header, f'{top}#include "{path.stem}.h"\n\n{body}')


def _functions(name: str, network: Network) -> "CodeFunctions | _FloatFunctions":
    if network.program:
        return program_functions(name, network.program)
    return (quantised_functions if network.is_quantised else _FloatFunctions)(name, network)


def _places(prefix: str, names: Sequence[str]) -> list[str]:
    """A macro for the index of each name. One that C cannot spell is told in a comment."""
    lines = [
        f"#define {prefix}_{name} {place}"
        if re.fullmatch("[A-Za-z0-9_]+", name)
        else comment([f"{prefix} {place} is {name}"]).rstrip()
        for place, name in enumerate(names)
    ]
    return [*lines, ""] if lines else []


def _about_library(by_title: dict[str, set[str]]) -> list[str]:
    """IEEE 754 fixes the result of a root, but not those of these functions."""
    inexact = {title: calls & {*LIBRARY.values()} for title, calls in by_title.items()}
    parts = [
        ", ".join(sorted(calls)) + f" (in {title})" * (calls != {title})
        for title, calls in sorted(inexact.items())
        if calls
    ]
    text = (
        "The outputs depend on the last bit of these functions of the C library, in binary64, so "
        f"another library may now and then give other bits: {'; '.join(parts)}."
    )
    return ["", *textwrap.wrap(text, 92)] if parts else []


def _header(name: str, network: Network, room: int, declarations: list[str]) -> str:
    functions, types = "\n".join(declarations), "\n#include <stdint.h>\n" * network.is_quantised
    return f"""\
#ifndef NETPROOF_{name}_H
#define NETPROOF_{name}_H
{types}
#define {name.upper()}_INPUTS {network.inputs}
#define {name.upper()}_OUTPUTS {network.outputs}
#define {name.upper()}_WORK {room}

#ifdef __cplusplus
extern "C" {{
#endif

{functions}

#ifdef __cplusplus
}}
#endif

#endif
"""


class _FloatFunctions:
    def __init__(self, name: str, network: Network) -> None:
        forward = f"void {name}_forward(const float *input, float *output)"
        forward_in = f"void {name}_forward_in(const float *input, float *output, float *work)"
        steps = Forward(network, Tables())
        self.ends, self.room, self.integers = [steps], steps.room, list[str]()
        self.declarations = [
            "/* The arrays must not overlap. There is no state, so threads may share it. */",
            f"{forward};",
            "",
            f"/* The same, with its {name.upper()}_WORK floats at work and not on the stack. */",
            f"{forward_in};",
        ]
        unused = "(void)input, (void)work;  /* not every network needs both */"
        on_stack = f"float work[{name.upper()}_WORK];", f"{name}_forward_in(input, output, work);"
        self.floats = [
            *steps.tables.definitions,
            *helpers_for(steps.lines),
            function(forward_in, [unused, *steps.lines]),
            function(forward, on_stack),
        ]
