"""Settings found by benchmarks/tune_learning.py, as changes to Fahlman's experiments."""

from typing import Any

_S = ("2-2-1", "2-1-1", "2-4-1")
TUNED: dict[str, dict[str, dict[str, Any]]] = {
    "irprop": {
        s: dict(method="irprop", rate=1, grow=1.3, shrink=0.5, offset=0.05, radius=r, limit=30)
        for s, r in zip(_S, (2, 5, 6))
    },
    "adam": {
        s: dict(
            method="adam",
            error="cross-entropy",
            rate=1.5,
            beta1=0.7,
            beta2=0.9,
            offset=0.02,
            radius=r,
            limit=25,
        )
        for s, r in zip(_S, (2, 5, 6))
    },
    "lm": {
        s: dict(
            method="levenberg-marquardt",
            error="squared",
            damping=0.002,
            factor=3,
            offset=0.02,
            radius=r,
            limit=15,
        )
        for s, r in zip(_S, (2.5, 5, 6))
    },
    "best": {
        s: dict(
            method="gauss-newton", error="squared", damping=a, goal=b, offset=c, radius=r, limit=n
        )
        for s, (a, b, c, r, n) in zip(
            _S,
            (
                (0.012, 0.586, 0.0316, 2.29, 16),
                (0.00263, 0.724, 0.00717, 6.93, 11),
                (0.0182, 1.2, 0.00464, 6.23, 23),
            ),
        )
    },
}
