"""An integer program as C99, with the rules of TFLite Micro, so that every code is the same."""

from collections.abc import Iterator

import numpy as np

from netproof.exporting.c.layers import Array, loop
from netproof.exporting.c.quantised import CodeFunctions, WholeForward, narrowest
from netproof.exporting.c.stages import CodeEnds
from netproof.exporting.c.tables import Tables
from netproof.model.errors import InputError
from netproof.model.integer import rules
from netproof.model.integer.program import IntegerProgram
from netproof.model.maps import Numbers
from netproof.model.network import Layer
from netproof.runtimes.tflite.graph import MICRO


def require_micro(program: IntegerProgram) -> None:
    if program.kernels[0].runtime != MICRO:
        raise InputError("the exported C follows TFLite Micro; leave out --runtime")


class _ProgramForward(WholeForward):
    def __init__(self, program: IntegerProgram, tables: Tables) -> None:
        require_micro(program)
        self._program, zeros = program, narrowest(program.inputs.zero)
        inputs = Array("input", less=lambda index: tables.number("input_zero", zeros, index))
        super().__init__(program.network, tables, inputs)

    def _layer(self, number: int, layer: Layer, *_: bool) -> Iterator[str]:
        target, (rule, least, greatest) = (
            self._arrays[number],
            self._program.kernels[0].finishes[number - 1],
        )

        def own(name: str, values: Numbers) -> str:
            return self.tables.number(f"{name}{number}", narrowest(values), "i")

        if layer.larger_of is not None:
            body, result = (yield from self._pair(number, layer, "int")), "a > b ? a : b"
        else:
            sums = yield from self._sums(number, layer, "sum += (int32_t){} * {};".format)
            body = [f"int32_t sum = {own('bias', layer.bias) if layer.bias.any() else 0};", *sums]
            result = "sum"
        if number == len(self._network.layers):
            result = f"(int8_t)({result} + {own('zero', self._program.outputs.zero)})"
        elif isinstance(rule, rules.SoftmaxRule) or layer.larger_of is not None:
            result = f"(int16_t)({result})"
        else:
            result = f"clamped({self._applied(number, rule)}, {least}, {greatest})"
        yield from loop("i", layer.units, *body, target.store("i", result))
        if isinstance(rule, rules.SoftmaxRule):
            powers = self.tables.stored(f"powers{number}", rule.powers.astype(np.int32))
            call = f"softmax({target.name} + i * {rule.width}, {rule.width}, {powers});"
            yield from loop("i", layer.units // rule.width, call)

    def _applied(self, number: int, rule: rules.Rule) -> str:
        """An expression in `sum` and `i`."""

        def each(name: str) -> str:
            return self.tables.number(f"{name}{number}", narrowest(getattr(rule, name)), "i")

        def table(name: str, values: Numbers) -> str:
            return self.tables.stored(f"{name}{number}", narrowest(values))

        match rule:
            case rules.Added(left=left, right=right):
                both = f"{table('left', left)}[sum / 256] + {table('right', right)}[sum % 256]"
                return f"rounded_twice({both}, {each('multiplier')}, {each('shift')})"
            case rules.RoundTwice():
                return f"rounded_twice(sum, {each('multiplier')}, {each('shift')})"
            case rules.Average(zero=zero):
                return f"averaged(sum, {each('count')}, {zero})"
            case rules.Table(codes, first):
                return f"{table('codes', codes)}[sum - ({first})]"
            case rules.Interpolated(values, is_tanh, factor, shift):
                x = f"(int32_t)clamped(sum, -32768, 32767) * {factor} + {1 << shift >> 1}"
                x = f"floored({x}, {shift})"
                return f"interpolated({x}, {int(is_tanh)}, {table('sigmoids', values)})"
        assert type(rule) is rules.Rule
        return "sum"


def program_functions(name: str, program: IntegerProgram) -> CodeFunctions:
    entry, exit = (CodeEnds(own.step, own.zero) for own in (program.inputs, program.outputs))
    codes = _ProgramForward(program, Tables())
    return CodeFunctions(name, codes, entry, exit, None, None, "nearest_code_away")
