"""An integer model as the programs of `Statement/Program.lean`, one for each runtime. This is
trusted."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.exporting.lean.models import gates
from netproof.exporting.lean.outcome import NotChecked
from netproof.exporting.lean.terms import Call, LeanValue, call
from netproof.model.integer import rules
from netproof.model.integer.program import Finish, IntegerProgram, RuntimeKernels
from netproof.model.network import Layer, Network
from netproof.model.specification import Region

_Sum = tuple[LeanValue, LeanValue, int]  # its terms, its pairs and its bias
_Quantiser = tuple[float | Fraction, int, int]  # its factor, and its least and greatest code
_NO_END = 2**31 - 1
_MOST_WORK = 2 * 10**9  # instructions, at about a microsecond each
_TERMS_IN_AN_INSTRUCTION = 64  # by the time that they take
_CODES = np.arange(-255, 256)
_ALONE = (
    "Lean takes linear claims about one run of an integer model, and this claim has other terms, "
    "a second run or a loop."
)


def program_terms(network: Network, regions: Sequence[Region] = ()) -> list[LeanValue]:
    """If Lean can run them at every code of these regions."""
    reach = max((abs(end) for r in regions for end in (*r.lower, *r.upper)), default=0)
    writers = [_Writer(network, runtime, reach) for runtime in network.runtimes]
    terms = [writer.term() for writer in writers]
    if sum(writer.work(region) for writer in writers for region in regions) > _MOST_WORK:
        raise NotChecked(
            "Lean runs an integer program at every code of the region's box, and this claim has "
            "too many: that would take more than half an hour. Let fewer inputs vary."
        )
    return terms


def _count_codes(quantiser: _Quantiser, low: Fraction, high: Fraction) -> int:
    """Within two roundings of a tie, Lean runs both codes."""
    factor, least, most = quantiser
    low, high = low * Fraction(factor), high * Fraction(factor)
    first = math.ceil(low - abs(low) / 2**22 - Fraction(1, 2))
    last = math.floor(high + abs(high) / 2**22 + Fraction(1, 2))
    return min(max(last, least), most) - min(max(first, least), most) + 1


class _Writer:
    """The network is a program, or several in a row with layers between that only pick values."""

    def __init__(self, network: Network, runtime: str, reach: Fraction | int) -> None:
        self._network, self._runtime, self._reach = network, runtime, reach
        self._tables: dict[tuple[int, ...], int] = {}
        self._instructions: list[LeanValue] = []
        # By the network's variable: the input that it is, or else its code's variable and step.
        self._inputs = {i: i for i in range(network.inputs)}
        self._codes: dict[int, tuple[int, np.float32]] = {}
        self._quantisers: list[_Quantiser] = []

    def term(self) -> LeanValue:
        network, source = self._network, 1
        while source < len(network.widths):
            layer, program = network.layers[source - 1], network.programs.get(source)
            if program:
                self._require_saturation(layer)
                source += program.span - 1
                codes = self._run(program, network.columns(layer).tolist())
                steps = program.outputs.step.astype(np.float32)
                self._codes |= enumerate(zip(codes, steps, strict=True), network.starts[source])
            else:
                self._pick(layer, network.starts[source])
            source += 1
        outputs = [self._codes.get(i) for i in range(*network.starts[-2:])]
        if None in outputs:
            raise NotChecked(_ALONE)
        ends = [(code, *_dyadic(step)) for code, step in filter(None, outputs)]
        return list(map(list, self._tables)), [*self._quantisers], self._instructions, ends

    def work(self, region: Region) -> int:
        """About how many instructions Lean runs for the region, once `term` has been called."""
        counts = map(_count_codes, self._quantisers, region.lower, region.upper)
        terms = sum(len(terms) + len(pairs) for terms, pairs, *_ in self._instructions)
        return math.prod(counts) * (len(self._instructions) + terms // _TERMS_IN_AN_INSTRUCTION)

    def _require_saturation(self, layer: Layer) -> None:
        """The statement's quantiser saturates, as a runtime's does until it overflows."""
        steps = [Fraction(float(step)) for _, step in self._codes.values()]
        reach = max(steps) * int(_CODES[-1]) if steps else self._reach
        if reach * Fraction(2**23 + 1, 2**23) > layer.largest_argument:
            raise NotChecked("An input may be so large that a runtime's quantiser overflows.")

    def _pick(self, layer: Layer, first: int) -> None:
        """A layer that rounds what it picks changes nothing: a program does that to its inputs."""
        for i, gate in enumerate(gates(self._network, layer), first):
            if gate.curve.name != "identity" or gate.bias or [w for _, w in gate.terms] != [1]:
                raise NotChecked(_ALONE)
            if (read := gate.terms[0][0]) in self._inputs:
                self._inputs[i] = self._inputs[read]
            else:
                self._codes[i] = self._codes[read]

    def _run(self, program: IntegerProgram, reads: list[int]) -> list[int]:
        """The variables of its outputs."""
        kernels, own = program.kernels_of(self._runtime), program.network
        variables = self._entered(program, kernels, reads)
        for number, (layer, finish) in enumerate(zip(own.layers, kernels.finishes, strict=True)):
            sums = [
                (
                    [(variables[j], int(w)) for j, w in gate.terms],
                    [(variables[a], variables[b]) for a, b in gate.pairs],
                    int(gate.bias),
                )
                for gate in gates(own, layer)
            ]
            if layer.activation == "relu":  # the excess of one code over another, in a max pool
                finish = Finish(rules.Rule(), 0, _NO_END)
            elif number == len(own.layers) - 1:
                finish = Finish(rules.Rule(), -_NO_END, _NO_END)
            variables += list(self._layer(sums, finish))
        return variables[own.starts[-2] :]

    def _entered(
        self, program: IntegerProgram, kernels: RuntimeKernels, reads: list[int]
    ) -> list[int]:
        if not self._quantisers and [self._inputs.get(i) for i in reads] == [
            *range(self._network.inputs)
        ]:
            steps, zeros = program.inputs.step.astype(np.float32), program.inputs.zero.tolist()
            for step, zero in zip(steps, zeros, strict=True):
                factor = float(1 / step) if kernels.multiplies_inputs else 1 / Fraction(float(step))
                self._quantisers.append((factor, -128 - zero, 127 - zero))
            return list(range(len(reads)))
        if not all(i in self._codes for i in reads):
            raise NotChecked(_ALONE)
        codes, sizes = zip(*(self._codes[i] for i in reads), strict=True)
        tables = program.quantise(np.outer(sizes, _CODES.astype(np.float32)), kernels)
        return [
            self._add(([(code, 1)], [], 0), call("table", self._table(table), int(_CODES[0])))
            for code, table in zip(codes, tables, strict=True)
        ]

    def _layer(self, sums: Sequence[_Sum], finish: Finish) -> Iterator[int]:
        rule, ends = finish.rule, (int(finish.least), int(finish.greatest))
        if isinstance(rule, rules.SoftmaxRule):
            name = "fixedSoftmax" if isinstance(rule, rules.FixedSoftmax) else "floatSoftmax"
            powers, _ = _on_one_grid(rule.powers.tolist())
            scores = [self._add(each, call("exact")) for each in sums]
            for unit, score in enumerate(scores):
                row = scores[unit - unit % rule.width :][: rule.width]
                yield self._add(([(score, 1)], [], 0), call(name, self._table(powers), row), *ends)
            return
        fields = vars(rule).items()
        tables = {k: self._table(v) for k, v in fields if k in ("left", "right", "codes", "values")}
        for unit, each in enumerate(sums):
            own = {k: np.resize(v, len(sums))[unit].item() for k, v in fields if k not in tables}
            yield self._add(each, _rule_term(type(rule), own | tables), *ends)

    def _add(self, total: _Sum, rule: Call, least: int = -_NO_END, most: int = _NO_END) -> int:
        self._instructions.append((*total, rule, least, most))
        return self._network.inputs + len(self._instructions) - 1

    def _table(self, values: Any) -> int:
        return self._tables.setdefault(tuple(map(int, values)), len(self._tables))


def _rule_term(kind: type[rules.Rule], own: dict[str, Any]) -> Call:
    """`own` has one unit's numbers, and the places of the tables."""
    if kind is rules.InBinary32:
        (factor, after), shift = _on_one_grid([own["factor"], float(np.float32(own["after"]))])
        return call("inBinary32", own["before"], factor, after, shift, own["zero"])
    name, *fields = {
        rules.Rule: ("exact",),
        rules.RoundTwice: ("roundTwice", "multiplier", "shift"),
        rules.Added: ("added", "multiplier", "shift", "left", "right"),
        rules.Average: ("average", "count", "zero"),
        rules.Table: ("table", "codes", "first"),
        rules.Interpolated: ("interpolated", "values", "is_tanh", "factor", "shift"),
    }[kind]
    return call(name, *(own[field] for field in fields))


def _dyadic(number: np.float32) -> tuple[int, int]:
    (mantissa,), shift = _on_one_grid([float(number)])
    return mantissa, shift


def _on_one_grid(numbers: Sequence[float]) -> tuple[list[int], int]:
    """Whole numbers, and the shift that they share."""
    unit = max(number.as_integer_ratio()[1] for number in numbers)
    return [int(Fraction(number) * unit) for number in numbers], unit.bit_length() - 1
