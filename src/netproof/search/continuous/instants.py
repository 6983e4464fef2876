"""Small networks that give a loop's derivative, held values and slacks at single instants."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from netproof.claims.compiler import Compilation
from netproof.claims.continuous.conditions import Requirement, When, breakable
from netproof.claims.continuous.field import VectorField, lasting_facts
from netproof.claims.continuous.nodes import PlantProgram, copied
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.facts import Facts
from netproof.claims.logic import linear
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.scopes import Scope
from netproof.claims.statement import Loop, Symbol
from netproof.model.network import Network


class SlackNetwork(NamedTuple):
    """It reads the state and the disturbances three times: at a sample, at a later instant of that
    period, and at the next sample. It gives each requirement's slack, and last that of `where`."""

    requirements: list[Requirement]
    network: Network


def field_network(field: VectorField) -> Network:
    program, inputs = PlantProgram(), field.states + field.disturbances + len(field.held)
    return program.network(
        inputs, copied(field.program.nodes, field.rates, program, lambda key: {key: ONE})
    )


def control_network(problem: ContinuousProblem) -> Network:
    """From the state and the disturbances at a sample, to the held terms and the outputs."""
    held = problem.plant.field.held
    return _Instants(problem).network(1, lambda now, _: [*map(now.factor_of, held), *now.outputs])


def slack_network(problem: ContinuousProblem, region: int) -> SlackNetwork:
    part = problem.graph.statement.parts[region]
    requirements = breakable(part, problem.model.outputs)

    def slacks(now: Scope, later: Scope) -> list[Linear]:
        found = [(later if when is When.ALWAYS else now).slack(term) for term, when in requirements]
        inside = now.slack(*part.where) if part.where else linear.constant(ONE)
        return [*found, inside]

    return SlackNetwork(requirements, _Instants(problem).network(3, slacks))


def values_network(problem: ContinuousProblem, symbols: Sequence[Symbol]) -> Network:
    """Their values at the later instant. Its inputs are those of a `SlackNetwork`."""
    return _Instants(problem).network(3, lambda _, later: list(map(later.value, symbols)))


class _Instants(Compilation):
    def __init__(self, problem: ContinuousProblem) -> None:
        self._plant = problem.plant
        self._width = problem.plant.field.states + problem.plant.field.disturbances
        super().__init__(problem.graph.statement, problem.models, keeps_slack=False)

    def _new_facts(self) -> Facts:
        return lasting_facts(self._statement, self.program.nodes, 3)

    def _disturbance(self, loop: Loop, step: int, number: int) -> Linear:
        return {2 * step * self._width + len(loop.state) + number: ONE}

    def network(self, copies: int, outputs: Callable[[Scope, Scope], Sequence[Linear]]) -> Network:
        loop, width = self._plant.loop, self._width
        first, within, last = (
            [Linear({n * width + i: ONE}) for i in range(len(loop.state))] for n in range(3)
        )
        now, _ = self._step(loop, 0, first), self._step(loop, 1, last)
        later = now.holding(within, lambda number: {width + len(loop.state) + number: ONE})
        stored = list(map(self.program.stored, outputs(now, later)))
        return self._layout(copies * width).lay_out(stored)
