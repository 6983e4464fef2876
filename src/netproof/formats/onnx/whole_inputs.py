"""Inputs that are integers, truth values or text, and the values at which a reading is right."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from netproof.lowering import whole_numbers
from netproof.lowering.node import NodeValue, Whole
from netproof.lowering.operation import BOOL, INT8, INT32, INT64, STRING, UINT8
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError
from netproof.runtimes.model import WholeInput
from netproof.runtimes.onnxruntime.codes import WholeCoding

_NAMES = {BOOL: "?", INT8: "i1", UINT8: "u1", INT32: "i4", INT64: "i8", STRING: "U"}
_NAMES |= {4: "u2", 5: "i2", 12: "u4", 13: "u8"}  # no stored tensor may have these
WHOLE_TYPES = {element: np.dtype(name) for element, name in _NAMES.items()}
UNREAD = ("any",)  # the one category of a column of text that nothing reads
_CAST = "The model casts {} to integers. This is only about whole values of {}."
_MOST_LISTED = 8


def whole_inputs(
    recorder: Recorder, inputs: Sequence[NodeValue], outputs: Signal
) -> dict[int, WholeInput]:
    """Once the graph has been read."""
    facts, cast = recorder.wholes, whole_numbers.truncated_inputs(recorder, outputs)
    if len(cast):
        names = [f"x{unit}" for unit in cast[:_MOST_LISTED]] + ["others"][
            : len(cast) > _MOST_LISTED
        ]
        recorder.notes[_CAST.format(", ".join(names), "those" if names[1:] else "it")] = None
    for unit in sorted(facts.missing.keys() - facts.imputed):
        raise InputError(f"a LabelEncoder knows only one category of x{unit}; list them all")
    tensors = [x for x in inputs if isinstance(x, Whole)]
    for x in tensors:
        if x.is_text:
            facts.categories |= dict.fromkeys(
                {*x.units.ravel().tolist()} - facts.categories.keys(), UNREAD
            )
    units = np.sort(np.concatenate([cast, *(x.units.ravel() for x in tensors)]))
    ends = whole_numbers.bounds(recorder, Signal(units)).astype(np.int64).T.tolist()
    are_cast, found = set(cast.tolist()), {}
    of_types = {unit: _ends_of(x.dtype) for x in tensors for unit in x.units.ravel().tolist()}
    for unit, (least, most) in zip(units.tolist(), ends, strict=True):
        true_ends = {*of_types.get(unit, ()), *facts.table_ends.get(unit, ())}
        goes_on = least not in true_ends, most not in true_ends
        values = tuple(int(v) for v in facts.values.get(unit, ()) if least <= v <= most)
        if unit in facts.values and not values:
            raise InputError(f"the encoders of x{unit} have no category in common")
        if values and any(goes_on):
            raise InputError(f"x{unit} has categories that are too large for its other uses")
        if categories := facts.categories.get(unit, ()):
            least, most, goes_on = 0, len(categories) - 1, (False, False)
        least, most = (values[0], values[-1]) if values else (least, most)
        # A number that is clamped on its way to a table, such as a count, is no category.
        is_index, is_cast = unit in facts.table_ends and not any(goes_on), unit in are_cast
        is_category = bool(
            unit in facts.looked_up and (is_index or is_cast or categories or values)
        )
        found[unit] = WholeInput(least, most, categories, values, is_category, is_cast, goes_on)
    if gaps := [f"x{unit} is {one.wording}" for unit, one in found.items() if one.values]:
        listed = "; ".join(gaps[:_MOST_LISTED]) + "; and so on" * (len(gaps) > _MOST_LISTED)
        recorder.notes[f"This is only about the categories that the model lists: {listed}."] = None
    return found


@cache
def _ends_of(dtype: np.dtype) -> tuple[int, int]:
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)


def whole_coding(x: Whole, wholes: dict[int, WholeInput]) -> WholeCoding:
    names = [wholes[unit].categories for unit in x.units.ravel().tolist()] if x.is_text else []
    return WholeCoding(x.dtype, tuple(names))
