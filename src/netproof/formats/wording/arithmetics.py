"""What a result's arithmetic is called, and what it covers.

Options and JSON know every model's own arithmetic as `float32`. For an integer model that is its
runtimes' integer arithmetic, so people read "int8" and the runtimes' names.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from netproof.formats.onnx.coded_ends import REAL_UNITS
from netproof.model.integer.program import Coding
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Model
from netproof.runtimes.tflite.graph import TITLES
from netproof.runtimes.tflite.runtime import TfLiteRuntime

_IN_BINARY32 = "in binary32, for any order of the sums, and every value stays finite"
_MOST_CODINGS = 4


@dataclass(frozen=True)
class ArithmeticWords:
    """For results about some models. Keys that are no arithmetic, such as "both", are kept."""

    integer_runtimes: str = ""  # by their titles, if a model is an integer program
    has_floats: bool = True  # whether any other model is there

    @staticmethod
    def of(models: Sequence[Model]) -> "ArithmeticWords":
        integer = [model for model in models if model.is_integer]
        return ArithmeticWords(runtime_titles(integer), len(integer) < len(models))

    def name(self, key: str) -> str:
        """As in a table: "real", "float32" or "int8"."""
        if key != Arithmetic.FLOAT32 or not self.integer_runtimes:
            return str(key)
        return "int8/float32" if self.has_floats else "int8"

    def names(self, keys: Iterable[str]) -> str:
        return " and ".join(map(self.name, keys))

    def noun(self, key: str) -> str:
        """As in a sentence: "the reals", "binary32" or "int8"."""
        return "the reals" if key == Arithmetic.REAL else self.name(key).replace("float", "binary")

    def phrase(self, key: str) -> str:
        """Such as "over the reals" or "in binary32"."""
        return f"{'over' if key == Arithmetic.REAL else 'in'} {self.noun(key)}"

    def heading(self, key: str) -> str:
        return self.phrase(key).capitalize()

    def meaning(self, key: str) -> str:
        """Of a proof, to follow "true"."""
        if key == Arithmetic.REAL:
            ideal = ", with ideal rounding to codes" * bool(self.integer_runtimes)
            return f"at every real point of every region, in exact arithmetic{ideal}"
        if not self.integer_runtimes:
            return _IN_BINARY32
        other = f" for the integer .tflite model, and otherwise {_IN_BINARY32}" * self.has_floats
        return f"in the integer arithmetic of {self.integer_runtimes}{other}"


def covered_runtimes(models: Iterable[Model]) -> list[str]:
    """Those that a verdict covers for the `.tflite` files among the models, as for `--runtime`."""
    own = (model.runtime for model in models)
    return [*dict.fromkeys(name for r in own if isinstance(r, TfLiteRuntime) for name in r.covered)]


def runtime_titles(models: Iterable[Model]) -> str:
    return " and ".join(TITLES[name] for name in covered_runtimes(models))


def runtime_options(models: Iterable[Model]) -> list[str]:
    """What a command needs to be about the same runtimes."""
    covered = covered_runtimes(models)
    return [f"--runtime {covered[0]}"] if len(covered) == 1 else []


def runtime_notes(models: Sequence[Model], arithmetics: Collection[Arithmetic]) -> Iterator[str]:
    """On the runtimes of `.tflite` models that results in these arithmetics leave out."""
    if Arithmetic.REAL in arithmetics and any(model.is_integer for model in models):
        yield (
            "Over the reals, an integer model rounds ideally. That result is not about any "
            "runtime, whose outputs may be many codes away."
        )
    if Arithmetic.FLOAT32 in arithmetics and runtime_options(models):
        name = ArithmeticWords.of(models).name(Arithmetic.FLOAT32)
        yield f"The {name} result covers {runtime_titles(models)} alone (--runtime)."


def seen_notes(
    models: Sequence[Model], arithmetics: Collection[Arithmetic], what: str
) -> Iterator[str]:
    """For a result that shows `what` was seen in runs, and does not say whose they were."""
    integer = [model for model in models if model.is_integer]
    if Arithmetic.FLOAT32 in arithmetics and len(covered_runtimes(integer)) > 1:
        yield f"The int8 result covers {runtime_titles(integer)}, which may differ. {what}."


def units_notes(models: Sequence[Model]) -> list[str]:
    """How the codes at the ends of integer programs stand for numbers."""
    notes = []
    for model, whose in zip(models, ("the", "the other model's"), strict=False):
        if program := model.network.program:
            outputs = "scores" if model.head else "outputs"
            notes.append(
                f"{whose.capitalize()} inputs have {_coding_text(program.inputs)}, and "
                f"{whose} {outputs} {_coding_text(program.outputs)}."
            )
    return [" ".join([*notes, REAL_UNITS])] if notes else []


def units_notes_of(model: Model) -> list[str]:
    """For a model of any format, if its inputs or outputs are codes."""
    return [*(note for note in model.notes if note.endswith(REAL_UNITS)), *units_notes([model])]


def _coding_text(coding: Coding) -> str:
    kinds = dict.fromkeys(zip(coding.step.astype(np.float32), coding.file_zero, strict=True))
    texts = [f"scale {step!s} and zero point {zero}" for step, zero in kinds]
    more = [f"{len(texts) - _MOST_CODINGS:,} more"] * (len(texts) > _MOST_CODINGS)
    return ", then ".join(texts[:_MOST_CODINGS] + more)
