"""The Lean file of proof data, cut into theorems that each fit in memory."""

from collections.abc import Iterable, Iterator, Sequence

from netproof.exporting.lean.cost import BYTES_PER_THEOREM, Cost
from netproof.exporting.lean.packed.bounds import GridBounds
from netproof.exporting.lean.packed.nodes import InputRange, step_below
from netproof.exporting.lean.packed.steps import (
    Crossed,
    Focus,
    ProofNode,
    Reason,
    Refute,
    RegionProof,
    SplitAt,
    Tighten,
    Update,
)
from netproof.exporting.lean.statement import CLAIMS, listed, proof_file
from netproof.exporting.lean.words import BINARY32
from netproof.model.verdict import Arithmetic

_DECIDE = "(by decide +kernel)"
_MOST_STEPS = 200  # in one theorem, since the kernel recurses on them
_SOUNDNESS = {Arithmetic.REAL: "holdsExactly", Arithmetic.FLOAT32: "holdsInFloat32"}


def proof_source(proofs: Sequence[RegionProof], arithmetics: Iterable[Arithmetic]) -> str:
    roundings = sorted({_rounding(proof) for proof in proofs})
    parts = [
        f"theorem wellFormed_{rounding} : network.wellFormed {rounding} := by decide +kernel\n"
        for rounding in roundings
    ]
    parts += [_RegionWriter(f"part{k}", proof).source() for k, proof in enumerate(proofs)]
    parts += [_conclusion(proofs, arithmetic) for arithmetic in arithmetics]
    return proof_file("\n".join(parts))


def _rounding(proof: RegionProof) -> str:
    return str(Arithmetic.FLOAT32 in proof.arithmetics).lower()


def _conclusion(proofs: Sequence[RegionProof], arithmetic: Arithmetic) -> str:
    by_region = {
        proof.region: f"  .cons (part{k}.setup.{_SOUNDNESS[arithmetic]} network "
        f"region{proof.region} wellFormed_{_rounding(proof)} {_DECIDE} part{k}.safe) <|\n"
        for k, proof in enumerate(proofs)
        if arithmetic in proof.arithmetics
    }
    chain = "".join(by_region[region] for region in sorted(by_region))
    return f"theorem {arithmetic} : {CLAIMS[arithmetic]} network regions :=\n{chain}  .nil\n"


class _RegionWriter:
    def __init__(self, name: str, proof: RegionProof) -> None:
        self._name, self._proof = name, proof
        self._variables = len(proof.start)
        self._numbers: dict[ProofNode, int] = {}

    def source(self) -> str:
        proof, scale = self._proof, self._proof.scale
        sizes = ", ".join(f"{name} := {value:#x}" for name, value in vars(scale).items())
        return "\n".join(
            [
                f"namespace {self._name}",
                f"def setup : Setup := ⟨{_rounding(proof)}, {{ {sizes} }},",
                f"  {listed(map(_range, proof.ranges))}⟩",
                f"def problem : Problem := setup.problem network region{proof.region}",
                f"def start : List Update := {_lines(map(self._update, proof.start[::-1]))}",
                *reversed(list(self._theorems())),
                f"end {self._name}\n",
            ]
        )

    def _theorems(self) -> Iterator[str]:
        """Each theorem, before those that it rests on."""
        waiting: list[ProofNode | None] = [None]
        while waiting:
            goal = waiting.pop()
            top = goal or self._proof.root
            steps, goals = _piece(top, Cost() if goal else self._proof.start_cost)
            waiting += goals
            lines = [self._definition(step, goals) for step in reversed(steps)]
            known = listed(f"goal{self._number(step)}" for step in goals)
            proved = "".join(f"⟨closed{self._number(step)}, " for step in goals)
            ending = f"{self._reference(top, goals)} {_DECIDE} {proved}trivial{'⟩' * len(goals)}"
            if goal is None:
                lines.append(f"theorem safe : problem.Safe := problem.safe {known} start {ending}")
            else:
                n, bounds = self._number(goal), _lines(map(_bounds, goal.bounds[::-1]))
                lines.append(f"def goal{n} : Goal := ⟨{bounds}, {listed(goal.cases)}⟩")
                lines.append(
                    f"theorem closed{n} : problem.Proves goal{n} :=\n"
                    f"  problem.proves {known} goal{n} {ending}"
                )
            yield "\n".join(lines)

    def _number(self, step: ProofNode) -> int:
        return self._numbers.setdefault(step, len(self._numbers))

    def _reference(self, step: ProofNode, goals: list[ProofNode]) -> str:
        if step.action is None:
            return ".done"
        return f"(.goal {goals.index(step)})" if step in goals else f"step{self._number(step)}"

    def _definition(self, step: ProofNode, goals: list[ProofNode]) -> str:
        match step.action:
            case Tighten(updates):
                items = (f"some {self._update(u)}" if u else "none" for u in reversed(updates))
                head = f".tighten {_lines(items)}"
            case SplitAt(variable, value):
                head = f".split {self._variables - 1 - variable} ({_integer(value)})"
            case Focus(case):
                head = f".focus {case}"
            case Refute(case, weights, multipliers):
                head = ".empty" if case is None else f".refute {case}"
                head += f" {listed(map(hex, weights))} {self._packed(multipliers):#x}"
            case Crossed() | None:
                head = ".crossed"
        children = (self._reference(child, goals) for child in step.children)
        return " ".join([f"def step{self._number(step)} : Proof := {head}", *children])

    def _update(self, update: Update) -> str:
        reasons = f"{self._reason(update.for_lower)}, {self._reason(update.for_upper)}"
        return f"⟨{_bounds(update.bounds)}, {reasons}⟩"

    def _reason(self, reason: Reason | None) -> str:
        if reason is None:
            return _natural(0)
        return _natural(reason.factor + self._proof.scale.digit * self._packed(reason.multipliers))

    def _packed(self, multipliers: Sequence[int]) -> int:
        bits = self._proof.scale.digit.bit_length() - 1
        return sum((2 * abs(m) + (m < 0)) << (bits * i) for i, m in enumerate(multipliers) if m)


def _piece(top: ProofNode, spent: Cost) -> tuple[list[ProofNode], list[ProofNode]]:
    """The steps from `top` down that fit in one theorem, and the steps left for others."""
    steps: list[ProofNode] = []
    goals, waiting = [], [top]
    while waiting:
        step = waiting.pop()
        if step.action is None:
            continue
        is_full = (spent + step.cost).bytes > 1.1 * BYTES_PER_THEOREM or len(steps) == _MOST_STEPS
        if spent.bytes and is_full:
            goals.append(step)
        else:
            steps.append(step)
            spent += step.cost
            waiting += step.children
    return steps, goals


def _lines(items: Iterable[str]) -> str:
    return listed(items, ",\n  ")


def _natural(value: int) -> str:
    return f"(nat_lit {value:#x})"


def _integer(value: int) -> str:
    return f".ofNat {_natural(value)}" if value >= 0 else f".negSucc {_natural(-value - 1)}"


def _bounds(bounds: GridBounds) -> str:
    return f"⟨{_integer(bounds.lower)}, {_integer(bounds.upper)}, {_natural(bounds.slack)}⟩"


def _range(bounds: InputRange) -> str:
    fields = f"lower := {_integer(bounds.lower)}, upper := {_integer(bounds.upper)}"
    if bounds.rounded_ends:
        low, high = bounds.rounded_ends
        low_word, high_word = BINARY32.words([low, high])
        fields += f", lowWord := {low_word}, lowStep := {step_below(low)}"
        fields += f", highWord := {high_word}, highStep := {step_below(-high)}"
    return f"{{ {fields} }}"
