"""A fitted scikit-learn estimator or pipeline, through skl2onnx."""

import copy
import json
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from netproof.formats.data.names import listed
from netproof.formats.objects.export import MOST_ROWS, ObjectExport, failing_as, library
from netproof.formats.objects.faithful import require_faithful
from netproof.formats.onnx.labels import COLUMNS_KEY
from netproof.lowering.operation import BOOL, FLOAT, INT64, STRING
from netproof.model.errors import InputError, quoted
from netproof.model.maps import Floats
from netproof.runtimes.model import Model

_NOTE = (
    "The verdicts are about the estimator's ONNX export, whose weights are rounded to float32. It "
    "gave the estimator's outputs at trial points."
)
_WHOLE = "As in the example, only whole numbers count in {}."
_TYPES = {FLOAT: "Float", INT64: "Int64", STRING: "String"}
_DTYPES = {BOOL: np.bool_, INT64: np.int64}


class _Columns(NamedTuple):
    names: tuple[str, ...] | None
    elements: tuple[int, ...]  # ONNX's types
    rows: Floats


def export_estimator(given: Any, example: Any) -> ObjectExport:
    """Only a copy of the estimator is run."""
    converter = library("skl2onnx", "exporting a scikit-learn estimator")
    with failing_as("the estimator cannot be used"):
        estimator = copy.deepcopy(given)
        import_module("sklearn.utils.validation").check_is_fitted(estimator)
        require_faithful(estimator)
    with failing_as("the example is no table"):
        columns = _columns_of(estimator, example)
    with failing_as("skl2onnx cannot export the estimator"):
        model = _converted(converter, estimator, columns)
    notes = [_NOTE]
    if columns.names:
        model.metadata_props.add(key=COLUMNS_KEY, value=json.dumps(columns.names))
        pairs = zip(columns.names, columns.elements, strict=True)
        if whole := [name for name, element in pairs if element == INT64]:
            notes.append(_WHOLE.format(listed(whole)))
    run, meant = partial(_run, estimator, columns), partial(_meant, estimator)
    return ObjectExport(model.SerializeToString(), columns.rows, run, meant, tuple(notes))


def _columns_of(estimator: Any, example: Any) -> _Columns:
    """Only a data frame's types say that a column is of whole numbers, since `[[0, 0]]` and
    `np.zeros(2, int)` are written without meaning that."""
    fitted = tuple(map(str, getattr(estimator, "feature_names_in_", ()))) or None
    if hasattr(example, "columns"):
        keys, is_named = list(example.columns), all(isinstance(x, str) for x in example.columns)
        names = tuple(keys) if is_named else fitted
        cells = [np.asarray(example[key])[:MOST_ROWS] for key in keys]
        elements = [_element(column) for column in cells]
    else:
        names, cells = fitted, list(np.atleast_2d(np.array(example, object))[:MOST_ROWS].T)
        elements = [STRING if _element(column) == STRING else FLOAT for column in cells]
    if fitted and names != fitted:
        raise InputError(
            f"the estimator was fitted on the columns {listed(fitted)}, in that order, but the "
            f"example has {listed(names or ())}; give `example[estimator.feature_names_in_]`"
        )
    if len(cells) != (wanted := getattr(estimator, "n_features_in_", len(cells))):
        found = f"the example has {len(cells):,}"
        raise InputError(f"the estimator takes {wanted:,} columns, but {found}")
    if not cells or cells[0].ndim != 1 or not len(cells[0]):
        raise InputError("the example must have one or more rows, as [rows, columns]")
    pairs = zip(cells, elements, strict=True)
    rows = np.column_stack([np.zeros(len(x)) if e == STRING else x.astype(float) for x, e in pairs])
    return _Columns(names, tuple(elements), np.nan_to_num(rows, posinf=0, neginf=0))


def _element(column: Any) -> int:
    if any(isinstance(cell, str) for cell in column):
        return STRING
    return {"b": BOOL, "i": INT64, "u": INT64}.get(column.dtype.kind, FLOAT)


def _converted(converter: Any, estimator: Any, columns: _Columns) -> Any:
    """With an input for each column, in their order, unless all are floats in one matrix."""
    types, helper = import_module("skl2onnx.common.data_types"), import_module("onnx.helper")
    elements, count = columns.elements, len(columns.elements)
    spare = [f"column {k + 1}" for k in range(count)]  # skl2onnx makes no name with a space
    names, own = columns.names or spare, spare if columns.names else [f"x{k}" for k in range(count)]

    def typed(element: int, width: int) -> Any:
        return getattr(types, f"{_TYPES[element]}TensorType")([None, width])

    is_by_column = STRING in elements or _picks_columns(estimator)
    inner = [INT64 if element == BOOL else element for element in elements]
    initial = [(name, typed(element, 1)) for name, element in zip(names, inner, strict=True)]
    initial = initial if is_by_column else [("X", typed(FLOAT, count))]
    # A pipeline would pass this class the option of a map of classes, which it does not have.
    options: dict[type, object] = {import_module("sklearn.svm").LinearSVC: {}}
    model = converter.convert_sklearn(estimator, "estimator", initial, options=options)
    if not is_by_column and set(elements) == {FLOAT}:
        return model
    # skl2onnx takes neither truth values nor a matrix of mixed types, so each gets a cast.
    graph, taken = model.graph, [info.name for info in model.graph.input]
    if is_by_column:
        front = [
            helper.make_node("Cast", [a], [b], to=INT64)
            if element == BOOL
            else helper.make_node("Identity", [a], [b])
            for a, b, element in zip(own, taken, elements, strict=True)
        ]
    else:
        front = [helper.make_node("Cast", [name], [f"{name} cast"], to=FLOAT) for name in own]
        front.append(helper.make_node("Concat", [x.output[0] for x in front], taken, axis=1))
    nodes = [*front, *map(copy.copy, graph.node)]
    del graph.input[:], graph.node[:]
    graph.node.extend(nodes)
    for name, element in zip(own, elements, strict=True):
        graph.input.append(helper.make_tensor_value_info(name, element, [None, 1]))
    return model


def _picks_columns(estimator: Any) -> bool:
    while steps := getattr(estimator, "steps", None):
        estimator = steps[0][1]
    return isinstance(estimator, import_module("sklearn.compose").ColumnTransformer)


def _run(estimator: Any, columns: _Columns, model: Model, points: Floats) -> list[Floats]:
    cells = []
    for i, (values, element) in enumerate(zip(points.T, columns.elements, strict=True)):
        if element == STRING:
            cells.append(np.array(model.whole_inputs[i].categories, object)[values.astype(int)])
        else:
            cells.append(values.astype(_DTYPES.get(element, np.float64)))
    if hasattr(estimator, "feature_names_in_"):
        pandas = library("pandas", "an estimator that was fitted on named columns")
        table = pandas.DataFrame(dict(zip(columns.names or (), cells, strict=True)))
    else:
        table = np.column_stack(cells)
    if not hasattr(estimator, "predict"):
        result = estimator.transform(table)
        outputs = [result.toarray() if hasattr(result, "toarray") else result]
    elif not hasattr(estimator, "classes_"):
        outputs = [estimator.predict(table)]
    else:
        scores = getattr(estimator, "predict_proba", None) or estimator.decision_function
        outputs = [_positions(estimator, estimator.predict(table)), scores(table)]
    return [np.asarray(y, float).reshape(len(points), -1) for y in outputs]


def _meant(estimator: Any, outputs: Sequence[Any]) -> Sequence[Any]:
    """A classifier's label as its position. Two classes have a single decision function."""
    if not hasattr(estimator, "classes_"):
        return outputs
    labels, (scores,) = outputs
    scores = list(scores.values()) if isinstance(scores, dict) else scores
    is_single = len(scores) == 2 and not hasattr(estimator, "predict_proba")
    return [_positions(estimator, labels), scores[1:] if is_single else scores]


def _positions(estimator: Any, labels: Any) -> list[int]:
    classes = np.asarray(estimator.classes_).tolist()
    for label in (found := np.ravel(labels).tolist()):
        if label not in classes:
            raise InputError(f"the export gives the class {quoted(str(label))}, which is unknown")
    return list(map(classes.index, found))
