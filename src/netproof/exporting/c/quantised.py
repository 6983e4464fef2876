"""A quantised network as C99: integers between the first codes and the last, and floats apart."""

from collections.abc import Iterator

import numpy as np

from netproof.exporting.c.helpers import helpers_for
from netproof.exporting.c.layers import Add, Array, Forward, loop
from netproof.exporting.c.stages import CodeEnds, Lookup, Requantise, Stages, split_into_stages
from netproof.exporting.c.tables import Tables, float_literal, function
from netproof.model.convolution import Convolution
from netproof.model.maps import NOTHING, Integers, Numbers
from netproof.model.network import Layer, Network


class WholeForward(Forward):
    """`lines` read and write int8 codes, and keep `room` int16 numbers at `work`."""

    def _weight(self, name: str, values: Numbers, index: str) -> str:
        """Weights with a zero point are stored without it, so that each takes one byte."""
        low, high = int(values.min()), int(values.max())
        zero = low + 128 if high - low < 256 and not -128 <= low <= high < 128 else 0
        stored = self.tables.stored(name, narrowest(values - zero))
        return f"({stored}[{index}] + {zero})" if zero else f"{stored}[{index}]"

    def _convolution(
        self, number: int, form: Convolution, x: Array, columns: Integers, add: Add
    ) -> Iterator[str]:
        """Integers add up to the same in any order, so each spot is looked up only once."""
        groups, outputs, channels, offsets = form.values.shape
        places, tables = form.windows.shape[1], self.tables
        spot = tables.position(f"windows{number}", form.windows, f"offset * {places} + place")
        by_channel = columns[0, 0, :, 0] - columns[0, 0, 0, 0]
        if (columns != columns[:, :, :1] + by_channel[:, None]).any():
            yield from super()._convolution(number, form, x, columns, add)
            return
        first = f"i / {places * outputs} * {columns.shape[3]} + spot"
        index = f"(kernel * {channels} + channel) * {offsets} + offset"
        term = x.at(f"first + {tables.position(f'channels{number}', by_channel, 'channel')}")
        yield f"const long kernel = i / {places} % {groups * outputs}, place = i % {places};"
        yield from loop(
            "offset",
            offsets,
            f"const long spot = {spot};",
            "(void)place;  /* a table of one entry needs no index */",
            f"if (spot == {NOTHING}) continue;",
            f"const long first = {tables.position(f'columns{number}', columns[:, :, 0], first)};",
            *loop(
                "channel", channels, add(self._weight(f"weights{number}", form.values, index), term)
            ),
        )

    def _listed_weight(self, name: str, values: Numbers, index: str) -> str:
        return self.tables.number(name, narrowest(values), index)


class _StagesForward(WholeForward):
    def __init__(self, stages: Stages, tables: Tables) -> None:
        self._finishes = stages.finishes
        super().__init__(stages.integers, tables)

    def _layer(self, number: int, layer: Layer, *_: bool) -> Iterator[str]:
        finish, target = self._finishes.get(number), self._arrays[number]
        if layer.larger_of is not None:
            body, result = (yield from self._pair(number, layer, "int")), "a > b ? a : b"
        else:
            is_wide = isinstance(finish, Requantise) and finish.multipliers is None
            kind = "int64_t" if is_wide else "int32_t"
            sums = yield from self._sums(number, layer, f"sum += ({kind}){{}} * {{}};".format)
            body, result = [f"{kind} sum = 0;", *sums], self._result(number, layer, finish)
        cast = "int8_t" if number == len(self._network.layers) else "int16_t"
        yield from loop("i", layer.units, *body, target.store("i", f"({cast})({result})"))

    def _result(self, number: int, layer: Layer, finish: Requantise | Lookup | None) -> str:
        def own(name: str, values: Numbers) -> str:
            return self.tables.number(f"{name}{number}", narrowest(values), "i")

        if finish is None:
            return f"sum + {own('zero', layer.bias)}"
        if isinstance(finish, Lookup):
            table = self.tables.stored(f"codes{number}", narrowest(finish.table))
            return f"{table}[{own('start', finish.starts)} + sum]"
        total = "sum"
        if finish.multipliers is not None:
            total = f"(int64_t)sum * {own('multiplier', finish.multipliers)}"
        ends = f"{own('least', finish.least)}, {own('greatest', finish.greatest)}"
        return f"requantised({total} + {own('offset', finish.offsets)}, {finish.shift}, {ends})"


def narrowest(values: Numbers) -> Numbers:
    """Whole numbers, in the first type that holds them."""
    size = max(-int(values.min(initial=0)) - 1, int(values.max(initial=0)))
    return values.astype(np.min_scalar_type(-size - 1))


def to_codes(ends: CodeEnds, tables: Tables, values: str, rounding: str) -> Iterator[str]:
    """A NaN gets the zero point."""
    step, zero = _stored(ends, tables, "input")
    yield from loop(
        "i",
        len(ends.zeros),
        f"const float code = {rounding}({values}[i] / {step}, -128.0f - {zero}, 127.0f - {zero});",
        f"codes[i] = (int8_t)((code == code ? (int)code : 0) + {zero});",
    )


def from_codes(ends: CodeEnds, tables: Tables, target: str) -> Iterator[str]:
    step, zero = _stored(ends, tables, "output")
    yield from loop("i", len(ends.zeros), f"{target}[i] = (float)(codes[i] - {zero}) * {step};")


def _stored(ends: CodeEnds, tables: Tables, name: str) -> tuple[str, str]:
    zeros = tables.number(f"{name}_zero", narrowest(ends.zeros), "i")
    return tables.number(f"{name}_step", ends.steps, "i"), zeros


def quantised_functions(name: str, network: Network) -> "CodeFunctions":
    stages = split_into_stages(network)
    codes, ends = _StagesForward(stages, Tables()), (stages.entry, stages.exit)
    return CodeFunctions(name, codes, *ends, stages.before, stages.after, "nearest_code")


class CodeFunctions:
    """`integers` define NAME_forward_codes, with no float in them. `floats` define the rest."""

    def __init__(
        self,
        name: str,
        codes: WholeForward,
        entry: CodeEnds,
        exit: CodeEnds,
        before: Network | None,
        after: Network | None,
        rounding: str,
    ) -> None:
        """`before` and `after` are the float layers at each end, and `rounding` is a helper."""
        upper = name.upper()
        on_codes = f"void {name}_forward_codes(const int8_t *input, int8_t *output)"
        with_work = (
            f"void {name}_forward_codes_in(const int8_t *input, int8_t *output, int16_t *work)"
        )
        quantise = f"void {name}_quantise(const float *input, int8_t *codes)"
        dequantise = f"void {name}_dequantise(const int8_t *codes, float *output)"
        forward = f"void {name}_forward(const float *input, float *output)"
        self.room = codes.room
        self.declarations = [
            *_macros(f"{upper}_INPUT", entry),
            *_macros(f"{upper}_OUTPUT", exit),
            "",
            "/* In integers alone. The arrays must not overlap, and threads may share it. */",
            f"{on_codes};",
            "",
            f"/* The same, with its {upper}_WORK numbers at work and not on the stack. */",
            f"{with_work};",
            "",
            f"/* Both ends, then all three steps. {upper}_NO_FLOAT leaves out all that follows. */",
            *(f"{signature};" for signature in (quantise, dequantise, forward)),
        ]
        self.integers = [
            *codes.tables.definitions,
            *helpers_for(codes.lines),
            function(with_work, ["(void)work;  /* not every network needs it */", *codes.lines]),
            function(
                on_codes,
                [f"int16_t work[{upper}_WORK];", f"{name}_forward_codes_in(input, output, work);"],
            ),
        ]
        tables = Tables("end_")
        self.ends, first = list[Forward](), list[str]()
        if before:
            self.ends.append(Forward(before, tables))
            block = _block(self.ends[0], "float *const output = values;")
            first = [f"float values[{upper}_INPUT_CODES];", *block]
        first += to_codes(entry, tables, "values" if before else "input", rounding)
        last = list(from_codes(exit, tables, "input" if after else "output"))
        if after:
            self.ends.append(Forward(after, tables))
            last = [f"float input[{upper}_OUTPUT_CODES];", *last, *_block(self.ends[-1])]
        steps = [
            f"int8_t first[{upper}_INPUT_CODES], last[{upper}_OUTPUT_CODES];",
            f"{name}_quantise(input, first);",
            f"{name}_forward_codes(first, last);",
            f"{name}_dequantise(last, output);",
        ]
        self.floats = [
            *tables.definitions,
            *helpers_for([*first, *last]),
            *map(function, (quantise, dequantise, forward), (first, last, steps)),
        ]


def _macros(prefix: str, ends: CodeEnds) -> Iterator[str]:
    yield f"#define {prefix}_CODES {len(ends.zeros)}"
    if len({*zip(*ends, strict=True)}) == 1:
        yield "/* A code stands for (code - ZERO_POINT) * SCALE. */"
        yield f"#define {prefix}_SCALE {float_literal(float(ends.steps[0]))}"
        yield f"#define {prefix}_ZERO_POINT ({ends.zeros[0]})"


def _block(steps: Forward, *first: str) -> list[str]:
    return [*first, *[f"float work[{steps.room}];"] * bool(steps.room), *steps.lines]
