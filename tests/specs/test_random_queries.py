"""Random queries about several networks, hidden tensors and products, against other readers of
their text: z3 with exact models over the reals, and onnxruntime with NumPy in float32."""

import operator
import random
import re
from functools import reduce

import numpy as np
import pytest
import z3
from specs.networks import Tiny, assignment_in, box, declared, write

from netproof.formats.vnnlib.syntax import forms_of

VARIABLE = re.compile(r"\b([A-Z]\w*)\[(\d)\]")
OPERATIONS = {"and": operator.and_, "or": operator.or_, "==": operator.eq, "!=": operator.ne}
OPERATIONS |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATIONS |= {"+": operator.add, "-": operator.sub, "*": operator.mul}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def solver_for(models, assertions):
    text = VARIABLE.sub(r"\1_\2", "".join(f"(assert {a})" for a in assertions))
    text = re.sub(r"(?<=\s)-([\d.]+)", r"(- \1)", text).replace("==", "=").replace("!=", "distinct")
    names = {name: z3.Real(name) for name in re.findall(r"[XHY]\w_\d", text)}
    solver = z3.Solver()
    solver.add(z3.parse_smt2_string(text, decls=names))
    solver.add(*(relation for name, model in models.items() for relation in model.relations(name)))
    return solver


def random_tie(rng, name, earlier, i):
    own, other = f"X{name}[{i}]", f"X{earlier}[{i}]"
    bounded = f"(and (>= {own} -0.5) (<= {own} 1))"
    return rng.choice(
        [
            *[f"(== {own} {other})"] * 4,
            f"(== (- {own} {other}) 0.25)",
            f"(and (<= {other} {own}) (<= {own} (+ {other} 0.5)))",
            f"(and (< {other} {own}) {bounded})",
            f"(or (== {own} {other}) (== {own} (- {other} 0.5)))",
            f"(or (== {own} {other}) (and (== {own} {other}) (> {other} 0)))",
            f"(== (* 2 {own}) Y{earlier}[{i}])",
            f"(== {own} X{earlier}[{1 - i}])",
            f"(== {own} 0.5)",
            bounded,
        ]
    )


def random_condition(rng, variables, has_products, depth=2):
    if depth and rng.random() < 0.6:
        parts = (random_condition(rng, variables, has_products, depth - 1) for _ in range(2))
        return f"({rng.choice(['and', 'and', 'or'])} {' '.join(parts)})"
    a, b, c = rng.choices(variables, k=3)
    terms = [a, f"(- {a} {c})", f"(+ (* 0.5 {a}) {c})"]
    left = rng.choice(terms + [f"(* {a} {c})", f"(* (+ {a} 0.1) {c} 2)"] * has_products)
    right = rng.choice([b, f"(+ {b} 0.7)", f"(+ {b} 1.3)", "2.1"])
    relations = [">", ">", ">=", ">=", "<", *["!="] * ("(* " not in left)]
    return f"({rng.choice(relations)} {left} {right})"


def random_query(seed, element="real"):
    rng, first = random.Random(seed), Tiny(seed)
    models, declarations, assertions = {"f": first}, [declared("f", "", element, 2)], box("f")
    for name in "gk"[: rng.choice([0, 1, 1, 1, 2])]:
        relation = rng.choice(["(equal-to f)", "(isomorphic-to f)", ""])
        model = first if "equal" in relation else Tiny(seed + ord(name), 2 if relation else 3)
        earlier = rng.choice(list(models))
        assertions += [random_tie(rng, name, earlier, i) for i in range(2)]
        if element == "float32" and (earlier != "f" or "Y" in "".join(assertions[-2:])):
            assertions += box(name, -4, 4)  # no bound follows through these roundings
        declarations.append(declared(name, relation, element, model.width))
        models[name] = model
    letters = rng.choice(["XYY", "Y", "XHYY"])
    variables = [f"{c}{name}[{i}]" for c in letters for name in models for i in range(2)]
    has_products = len(models) == 1 or (len(models) == 2 and rng.random() < 0.3)
    assertions += [random_condition(rng, variables, has_products) for _ in range(2)]
    return models, write(declarations, *assertions), assertions


@pytest.mark.parametrize("seed", range(40))
def test_verdicts_and_assignments_agree_with_z3(cli, seed):
    models, query, assertions = random_query(seed)
    networks = [f"--network={name}={model.path}" for name, model in models.items()]
    ran = cli("verify", query, *networks, "--certificate=proof.cert", "--timeout=20")
    solver = solver_for(models, assertions)
    assert ran.out.split()[:1] == [str(solver.check())], ran.err
    if ran.status == 0:
        assert cli("check", query, "proof.cert", *networks).status == 0
        return
    values = assignment_in(ran.out)
    assert list(values) == [letter + name for name in models for letter in "XHY"]
    solver.add(*(z3.Real(f"{n}_{i}") == v for n, own in values.items() for i, v in enumerate(own)))
    assert solver.check() == z3.sat


def judged(models, assertions, inputs):
    """As VNN-COMP does it: onnxruntime runs each model, and NumPy the assertions in binary32."""
    values = {}
    for name, model in models.items():
        values[f"X{name}"] = x = np.float32(inputs(name, values))
        values[f"Y{name}"], values[f"H{name}"] = (y[0] for y in model.run(None, {"x": x[None]}))

    def value_of(node):
        if isinstance(node, str):
            element = VARIABLE.fullmatch(node)
            return values[element[1]][int(element[2])] if element else np.float32(node)
        first, *rest = map(value_of, node[1:])
        return reduce(OPERATIONS[node[0]], rest, first)

    return all(value_of(form[1]) for a in assertions for form in forms_of(f"(assert {a})"))


@pytest.mark.parametrize("seed", range(100, 130))
def test_float32_answers_agree_with_onnxruntime_and_numpy(cli, seed):
    models, query, assertions = random_query(seed, "float32")
    networks = [f"--network={name}={model.path}" for name, model in models.items()]
    ran = cli("verify", query, *networks, "--timeout=20")
    sessions = {name: model.session() for name, model in models.items()}
    if ran.status == 1:
        found = assignment_in(ran.out)
        assert judged(sessions, assertions, lambda name, _: list(map(float, found[f"X{name}"])))
        return
    assert ran.out == "unsat\n", ran.err
    rng = random.Random(seed)

    def near_ties(_, known):
        def near(i):
            x, y = (rng.choice([v for n, v in known.items() if n[0] == c]) for c in "XY")
            return rng.choice([*[x[i]] * 6, x[1 - i], x[i] + 0.25, x[i] - 0.5, y[i] / 2, 0.5])

        return [near(i) if known else rng.randint(-10, 10) / 10 for i in range(2)]

    assert not any(judged(sessions, assertions, near_ties) for _ in range(100))
