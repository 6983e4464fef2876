"""Random claims with whole numbers, groups and choices, and their meaning for z3 and for fractions.

Nothing here shares code with the product.
"""

import itertools
import operator
import random
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np
import z3
from problems import as_model
from proofs.subjects import activate, random_network

from netproof.model.network import Activation

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"==": operator.eq, "!=": operator.ne}
INPUTS = ["r", "n", "f", "a", "b", "c"]  # a real, a whole number, a flag and a group
BOUNDS = {"r": [-1, 1], "n": [-1, 2], "f": [0, 1]}


class Exact:
    number, choose = Fraction, staticmethod(lambda test, a, b: a if test else b)
    both, either, negate = operator.and_, operator.or_, operator.not_


class Symbolic:
    number, choose = staticmethod(z3.RealVal), staticmethod(z3.If)
    both, either, negate = map(staticmethod, (z3.And, z3.Or, z3.Not))


def whole_term(draw, names, depth):
    """One from 0 to 2."""
    match draw.randrange(3) if depth else 3:
        case 0:
            return ("argmax", *(term(draw, names, depth - 1) for _ in range(3)))
        case 1:
            return (
                "if",
                condition(draw, names, depth - 1),
                "2",
                whole_term(draw, names, depth - 1),
            )
    return draw.choice(["f", "1", ("+", "f", "f")])


def term(draw, names, depth):
    def inner():
        return term(draw, names, depth - 1)

    match draw.randrange(8) if depth else 8:
        case 0 | 1:
            return ("if", condition(draw, names, depth - 1), inner(), inner())
        case 2:
            return ("pick", whole_term(draw, names, depth - 1), inner(), inner(), inner())
        case 3:
            return whole_term(draw, names, depth)
        case 4:
            return (draw.choice(["sign", "abs"]), inner())
        case 5 | 6:
            return (draw.choice(["+", "-", "max"]), inner(), inner())
    return draw.choice([*names, *names, "0", "0.5", "1", "-0.3"])


def condition(draw, names, depth):
    match draw.randrange(6) if depth else 6:
        case 0 | 1:
            parts = (condition(draw, names, depth - 1) for _ in range(2))
            return (draw.choice(["and", "or"]), *parts)
        case 2:
            return ("not", condition(draw, names, depth - 1))
    return (draw.choice(list(RELATIONS)), term(draw, names, depth), term(draw, names, 0))


def text(tree):
    if isinstance(tree, str):
        return tree
    name, parts = tree[0], [f"({text(part)})" for part in tree[1:]]
    if name in ("+", "-", "and", "or", *RELATIONS):
        return f" {name} ".join(parts)
    return f"{name}({', '.join(parts)})"


def value(tree, known, how):
    if isinstance(tree, str):
        return known[tree] if tree in known else how.number(Fraction(tree))
    name, parts = tree[0], [value(part, known, how) for part in tree[1:]]
    choose, number, first = how.choose, how.number, parts[0]
    plain = RELATIONS | {"+": operator.add, "-": operator.sub, "if": choose}
    plain |= {"and": how.both, "or": how.either, "not": how.negate}
    match name:
        case "abs":
            return choose(first < 0, -first, first)
        case "max":
            return choose(first < parts[1], parts[1], first)
        case "sign":
            return choose(first > 0, number(1), choose(first < 0, number(-1), number(0)))
        case "pick":
            return choose(first == 0, parts[1], choose(first == 1, parts[2], parts[3]))
        case "argmax":
            later = choose(parts[1] >= parts[2], number(1), number(2))
            return choose(how.both(first >= parts[1], first >= parts[2]), number(0), later)
    return plain[name](*parts)


def outputs(network, x, how, rounded=lambda v: v):
    h = list(map(rounded, x))
    for layer in network.layers:
        reads = [h[j] for j in network.columns(layer)]
        for unit, weights in enumerate(layer.map.dense()):
            terms = (
                rounded(how.number(Fraction(w)) * v) for w, v in zip(weights, reads, strict=True)
            )
            z = reduce(lambda a, b: rounded(a + b), terms, how.number(Fraction(layer.bias[unit])))
            h.append(activate(layer, unit, z, how.choose, how.number))
    return h[-network.outputs :]


def single(number):
    return Fraction(float(np.float32(float(number))))


@dataclass
class Trial:
    """The claim is that a term stays at most some level: in one run, in two, or through a loop."""

    seed: int

    def __post_init__(self):
        draw = random.Random(self.seed)
        self.kind = ["one", "pair", "loop"][self.seed % 3]
        widths = (3 if self.kind == "loop" else 6, 4, 2)
        self.network = random_network(self.seed, widths, kinds=[Activation.RELU])
        self.model = as_model(self.network)
        names = [*INPUTS[: widths[0]], "y0", "y1", "y0", "y1"]
        self.next = term(draw, names, 2), whole_term(draw, names, 2)
        self.moves = draw.choice(
            [{"g": "any"}, {"n": "any"}, {"n": [0, 1], "g": "any"}, {"f": "any"}]
        )
        names += ["y0'", "y1'", "n'", "a'"] * (self.kind == "pair")
        self.term = ("+", term(draw, names, 3), "y1'" if self.kind == "pair" else "y1")
        self.where = [("<=", ("+", "n", "f"), "1")] * (draw.random() < 0.3)

    def claim(self, level):
        region = {"bounds": BOUNDS, "conditions": [f"{text(self.term)} <= {level}"]}
        region["where"] = list(map(text, self.where))
        claim = {"integers": ["n", "f"], "region": [region]}
        if self.kind == "loop":
            region["steps"] = 2
            return claim | {"loop": {"state": INPUTS[:3], "next": [*map(text, self.next), "1 - f"]}}
        if self.kind == "pair":
            region["change"] = self.moves
        return claim | {"inputs": INPUTS, "one_hot": {"g": INPUTS[3:]}}

    def points(self, reals):
        """Each is the inputs of a first run and of a second."""
        groups = [list(map(Fraction, row)) for row in np.eye(3, dtype=int).tolist()]
        moves = self.moves if self.kind == "pair" else {}
        for r, n, f, g in itertools.product(reals, range(-1, 3), range(2), groups):
            if self.where and n + f > 1:
                continue
            ns = range(-1, 3) if moves.get("n") == "any" else range(n, n + 1 + ("n" in moves))
            seconds = ns, range(2) if "f" in moves else [f], groups if "g" in moves else [g]
            for m, e, h in itertools.product(*seconds):
                yield [r, Fraction(n), Fraction(f), *g], [r, Fraction(m), Fraction(e), *h]

    def values(self, x, second, how=Exact, rounded=lambda v: v):
        def scope(point, prime=""):
            named = [*point, *outputs(self.network, point, how, rounded)]
            names = [*INPUTS[: len(point)], "y0", "y1"]
            return {name + prime: v for name, v in zip(names, named, strict=True)}

        if self.kind != "loop":
            return [value(self.term, scope(x) | scope(second, "'"), how)]
        found, state = [], x[:3]
        for _ in range(3):
            found.append(value(self.term, known := scope(state), how))
            state = [*(value(tree, known, how) for tree in self.next), 1 - state[2]]
        return found

    def is_true(self, level):
        """Over the reals, by z3."""
        solver, r = z3.Solver(), z3.Real("r")
        x, second = ([r, *(z3.ToReal(z3.Int(n + p)) for n in INPUTS[1:])] for p in ("", "'"))
        listed = [
            z3.And([v == int(c) for v, c in zip(x[1:] + second[1:], a[1:] + b[1:], strict=True)])
            for a, b in self.points([0])
        ]
        broken = [v > z3.RealVal(level) for v in self.values(x, second, Symbolic)]
        solver.add(r >= -1, r <= 1, z3.Or(listed), z3.Or(broken))
        return solver.check() == z3.unsat
