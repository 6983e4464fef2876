"""Loops in continuous time for tests, and an integrator that shares nothing with the product."""

import math

import numpy as np
from claims.plants import CONTROLLER
from problems import as_model
from proofs.subjects import chain
from scipy.integrate import solve_ivp

COPY = as_model(chain(([[1]], [0])))
FUNCTIONS = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "tanh")},
    **{"atan": math.atan, "pi": math.pi, "clip": lambda x, low, high: min(max(x, low), high)},
    "choose": lambda test, a, b: a if test else b,
}


def plant(derivative, bounds, period, steps, disturbance=None, observe=None, **region):
    """Around `COPY`, whose output `u` is the first state unless it is to `observe` something."""
    loop = {"state": list(derivative), "derivative": derivative, "period": period}
    loop |= {"observe": observe or [next(iter(derivative))], "disturbance": disturbance or {}}
    return {"outputs": ["u"], "loop": loop, "region": [{"bounds": bounds, "steps": steps} | region]}


def cart(period=0.5, steps=8, push="u", **region):
    """A double integrator around `CONTROLLER`."""
    bounds = region.pop("bounds", {"p": [0.4, 0.5], "v": [0.2, 0.25]})
    return plant({"p": "v", "v": push}, bounds, period, steps, observe=["p", "v"], **region)


def saturated(p, v):
    """What `CONTROLLER` computes."""
    return min(max(-2 * p - 1.5 * v, -1), 1)


def verdicts(verified):
    return [str(result.verdict) for result in verified.results.values()]


def value_of(text, values):
    return eval(text.replace("^", "**").replace("if(", "choose("), FUNCTIONS | values)


def integrated(claim, x, times, disturbances=None, reads=16):
    """Each value by name, at `reads` instants from each of the times to the next, and at the last.
    Every sample must be among the times, and `disturbances` has the values from each."""
    loop, found = claim["loop"], []
    names, state = loop["state"], np.array(x, float)
    for n, start in enumerate(map(float, times)):
        given = {name: float(d) for name, d in (disturbances[n] if disturbances else {}).items()}
        if abs(start / loop["period"] - round(start / loop["period"])) < 1e-9:
            now = dict(zip(names, state, strict=True)) | given
            seen = [value_of(text, now) for text in loop["observe"]]
            held = {"u": saturated(*seen) if seen[1:] else seen[0]}
        given |= held
        if n == len(times) - 1:
            return [*found, dict(zip(names, state, strict=True)) | given]

        def rate(_, y, given=given):
            values = dict(zip(names, y, strict=True)) | given
            return [value_of(text, values) for text in loop["derivative"].values()]

        instants = np.linspace(start, float(times[n + 1]), reads + 1)
        run = solve_ivp(rate, instants[[0, -1]], state, "DOP853", instants, rtol=1e-12, atol=1e-13)
        found += (dict(zip(names, y, strict=True)) | given for y in run.y.T[:-1])
        state = run.y[:, -1]


def end_of(claim, trace):
    """The values at the end of a counterexample, worked out anew from what it chose."""
    chosen = [{name: row[name] for name in claim["loop"]["disturbance"]} for row in trace.run]
    return integrated(claim, trace.input, trace.times, chosen, reads=1)[-1]


def model_for(claim):
    return CONTROLLER if claim["loop"]["observe"][1:] else COPY
