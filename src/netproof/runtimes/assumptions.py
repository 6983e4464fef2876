"""What each assumption rules out, and what a user can do about it."""

from collections.abc import Collection, Iterable

from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.onnxruntime.sessions import SETTINGS

_EXACT_SUMS, _FLOATS, _RESET = Assumption
BROKEN = {
    _EXACT_SUMS: "on x86 without VNNI, onnxruntime may saturate pairs of the model's products at "
    "16 bits",
    _FLOATS: "onnxruntime may quantise the activations that it multiplies by 8-bit weights",
    _RESET: "the model's LSTM keeps its state from one call to the next",
}
_AVOIDED = {
    _EXACT_SUMS: "quantise with reduce_range or uint8 weights",
    _FLOATS: "quantise the activations in the file",
}
_RESETTING = "reset the interpreter before each call"


def needed_in(
    arithmetics: Collection[Arithmetic], assumptions: frozenset[Assumption]
) -> frozenset[Assumption]:
    """A kept state changes the answer over the reals too."""
    if Arithmetic.FLOAT32 in arithmetics:
        return assumptions
    return assumptions & {_RESET} if arithmetics else frozenset()


def assumed_notes(assumptions: Iterable[Assumption]) -> list[str]:
    return [
        f"The float32 result assumes {name} (--assume {name.flag}). Unless {SETTINGS[name]} is 1, "
        f"{BROKEN[name]}."
        if name in SETTINGS
        else f"The result assumes {name} (--assume {name.flag}). Unless you {_RESETTING}, "
        f"{BROKEN[name]}."
        for name in sorted(assumptions)
    ]


def missing_assumptions(assumptions: Iterable[Assumption]) -> str:
    """Why there is no verdict without them, and what to do about it."""
    return "; and ".join(
        f"{BROKEN[name]}: set {SETTINGS[name]} to 1 in its session and pass --assume {name.flag}, "
        f"or {_AVOIDED[name]}"
        if name in SETTINGS
        else f"{BROKEN[name]}: {_RESETTING}, and pass --assume {name.flag}"
        for name in sorted(assumptions)
    )
