"""Intermediate bounds by branch and bound: a small tree for each side of a hidden unit.

On a deep network the looseness is in those bounds, so α,β-CROWN tightens them with a MIP (Wang et
al., 2021). Here each tree grows best first, and its worst leaf gives the bound. The proof splits
the unit at that bound, and the tree shows the far part to be empty.
"""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers, Numbers
from netproof.search.engine.alpha_beta import BETA
from netproof.search.engine.bounder import Bounder
from netproof.search.engine.vectors import LANES
from netproof.search.options import Deadline

_FIRST_RATES, _RATES = np.geomspace(0.4, 0.03, 24), np.geomspace(0.3, 0.05, 8)
_CANDIDATES = 4
_NODE_WORK = 4e-5  # outside the kernels


class _Duals(NamedTuple):
    alphas: Numbers  # [optimised], as `Bounder.start_from` takes them
    betas: Numbers  # [splits]
    slopes: Numbers  # [chosen], as a step gives them


@dataclass(eq=False, slots=True)
class _Node:
    tree: int
    splits: Integers  # [splits, 3]: a place in `optimised`, and its first and last corner
    bound: float = -np.inf
    multipliers: _Duals | None = None
    choice: tuple[int, int, int, int] | None = None  # a place, and its first, split and last corner
    halves: "tuple[_Node, _Node] | None" = None

    def __lt__(self, other: "_Node") -> bool:
        return self.bound < other.bound


class Forest:
    """The trees of up to LANES sides, at which the bounder is aimed and optimised."""

    def __init__(self, bounder: Bounder, enough: Floats) -> None:
        """A tree stops growing once its bound exceeds `enough`, [sides]."""
        self._bounder, self._enough = bounder, enough
        self._roots = [_Node(tree, np.zeros((0, 3), np.int64)) for tree in range(len(enough))]
        self._evaluate(self._roots)
        self._leaves = [[root] for root in self._roots]  # a heap for each tree

    @property
    def bounds(self) -> Floats:
        return np.array([leaves[0].bound for leaves in self._leaves])

    def grow(self, splits: int, deadline: Deadline) -> None:
        """Split each tree's worst leaf so many times."""
        for _ in range(splits):
            deadline.notice()
            parents = [
                heapq.heappop(leaves)
                for leaves, enough in zip(self._leaves, self._enough, strict=True)
                if leaves[0].bound <= enough and leaves[0].choice
            ]
            halves = [half for parent in parents for half in self._halve(parent)]
            for start in range(0, len(halves), LANES):
                self._evaluate(halves[start : start + LANES])
            for half in halves:
                heapq.heappush(self._leaves[half.tree], half)

    def _halve(self, parent: _Node) -> tuple[_Node, _Node]:
        assert parent.choice and parent.multipliers
        place, first, corner, last = parent.choice
        others, top = parent.splits[:, 0] != place, self._bounder.split_at(place, corner)[1]
        start = parent.multipliers._replace(betas=np.append(parent.multipliers.betas[others], 0))
        below, above = (
            _Node(parent.tree, np.concatenate([parent.splits[others], [own]]), parent.bound, start)
            for own in ((place, first, corner), (place, top, last))
        )
        parent.halves = below, above
        return parent.halves

    def _evaluate(self, nodes: list[_Node]) -> None:
        bounder, state, lanes = self._bounder, self._bounder.state, np.arange(len(nodes))
        trees, counts = [node.tree for node in nodes], [len(node.splits) for node in nodes]
        owners, splits = np.repeat(lanes, counts), np.concatenate([node.splits for node in nodes])
        bounder.unsplit()
        bounder.narrow(np.column_stack([owners, splits]))
        bounder.rows.weights[:] = 0
        bounder.rows.weights[trees, lanes] = 1
        if starts := [node.multipliers for node in nodes if node.multipliers]:
            state[splits[:, 0], BETA, owners] = np.concatenate([start.betas for start in starts])
            bounder.start_from(np.array([start.alphas for start in starts]).T)
        enough = np.r_[self._enough[trees], np.full(LANES - len(nodes), -np.inf)]
        bounds = bounder.ascend(_RATES if starts else _FIRST_RATES, enough).tolist()
        alphas, slopes = bounder.alphas(lanes).T.copy(), bounder.slopes(lanes).T.astype(np.float16)
        betas = np.split(state[splits[:, 0], BETA, owners], np.cumsum(counts)[:-1])
        ends = bounder.ends_after(owners, splits)
        choices = bounder.choose_splits(ends, _CANDIDATES).tolist()
        bounder.work += 2e-4 + len(nodes) * _NODE_WORK
        for lane, node in enumerate(nodes):
            node.bound, (place, corner) = bounds[lane], choices[lane]
            node.multipliers = _Duals(alphas[lane], betas[lane], slopes[lane])
            if place >= 0:
                first, last = ends[place, lane].tolist()
                node.choice = place, first, corner, last

    def proof(self, tree: int, side: int, bound: float) -> list[c.Proof]:
        """Steps that leave the cell with this bound, which is below the tree's."""
        bounder, sign, variables = (
            self._bounder,
            1 - 2 * (side % 2),
            len(self._bounder.wiring.units),
        )
        kind = c.SPLIT_BELOW_FIRST if sign > 0 else c.SPLIT_ABOVE_FIRST
        steps, due = (
            [c.one_step(variables, kind, 0, [side // 2], sign * bound)],
            [self._roots[tree]],
        )
        while due:
            node = due.pop()
            assert node.multipliers
            if node.halves and node.choice and node.bound <= bound:
                place, _, corner, _ = node.choice
                value = bounder.split_at(place, corner)[0]
                steps.append(
                    c.one_step(variables, c.SPLIT_BELOW_FIRST, 0, [bounder.optimised[place]], value)
                )
                due += node.halves[::-1]
            else:
                units = [*bounder.optimised[node.splits[:, 0]], side // 2]
                offsets, slopes = [*node.multipliers.betas, sign], node.multipliers.slopes
                steps.append(
                    c.one_step(variables, c.REFUTE_BY_SLOPES, c.EVERY_CASE, units, offsets, slopes)
                )
        return steps
