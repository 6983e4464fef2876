"""Reading an ONNX model: which output, which opset, and how much to fold or cut off."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from netproof.formats.onnx import outputs
from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.functions import expanded
from netproof.formats.onnx.nodes import operations_of, require_supported, running_order
from netproof.formats.onnx.schema import STANDARD_DOMAINS
from netproof.formats.onnx.walk import Plan, free_inputs, input_shape, read_graph
from netproof.lowering import batches
from netproof.lowering.constants import Constants, Precision
from netproof.lowering.node import NotInOpsetError
from netproof.lowering.operators import heads
from netproof.model.errors import InputError
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime import propagation
from netproof.runtimes.onnxruntime.runtime import OnnxRuntime, file_of

OLDEST_OPSET = 6
NEWEST_OPSET = 25  # the newest tested; later ones are read unless they add an attribute
_USUAL = Plan()


def read_onnx(
    content: bytes, folder: Path | None, tensor: str | int | None = None, plan: Plan = _USUAL
) -> Model:
    """`folder` is where side files may be, and `tensor` the one output that is meant."""
    file = ModelFile(content)
    names = tuple(outputs.output_names(file.model.graph))
    position = None if tensor is None else outputs.position_of(names, tensor)
    whole, flat = file, expanded(file)
    file = outputs.narrowed(flat, position)
    is_whole = file is whole
    try:
        require_supported(file.model.graph)
        file, side_files = file.with_side_files(folder)
        model = _read_somehow(file, plan)
        refusal, runnable = propagation.refusal(flat.model.graph, file.model.graph), file_of(model)
        assert runnable is not None
        uncut = None if is_whole else _with_side_files(whole, folder)
        given = file.content if is_whole else uncut or content
        return replace(
            model,
            runtime=OnnxRuntime(replace(runnable, whole=uncut, as_given=given)),
            float32_refusal=model.float32_refusal or refusal,
            side_files=side_files,
            tensors=names,
            tensor=position,
        )
    except InputError as error:
        if len(names) == 1 or position is not None:
            raise
        raise InputError(f"{error}. {outputs.choice_hint(names)}") from error


def _with_side_files(file: ModelFile, folder: Path | None) -> bytes | None:
    """None if one is missing, since then no runtime loads the whole model."""
    with suppress(InputError):
        return file.with_side_files(folder)[0].content
    return None


def _read_somehow(file: ModelFile, plan: Plan) -> Model:
    """A fixed batch is cut to a row, and then a final softmax computed, only if it must be."""
    try:
        return _read(file, plan)
    except InputError:
        if row := _one_row(file, plan):
            return row
        graph = file.model.graph
        if not heads.final_softmaxes(operations_of(graph), running_order(graph.node)):
            raise
    return _read(file, plan._replace(cuts_softmax=False))


def one_row_of(model: Model) -> Model | None:
    """What the model does to each row of its fixed batch, if it has one and treats all alike."""
    file = file_of(model)
    if not file or model.head or not batches.fixed_size(model.input_shapes):
        return None
    row = _one_row(ModelFile(file.content))
    if not row or not (own := file_of(row)):
        return None
    kept = {name: getattr(model, name) for name in ("side_files", "tensors", "tensor")}
    refusal = row.float32_refusal or model.float32_refusal
    runtime = OnnxRuntime(replace(own, as_given=file.as_given))
    return replace(row, runtime=runtime, float32_refusal=refusal, **kept)


def earlier_reading(model: Model) -> Model | None:
    """As netproof 0.2 read the model, if that differs: with no room for the biases that onnxruntime
    quantises, and so for the reals alone."""
    if not ((file := file_of(model)) and model.network.is_quantised):
        return None
    with suppress(InputError):
        earlier = read_onnx(file.as_given, None, model.tensor, Plan(covers_float_biases=False))
        return earlier if earlier.digest != model.digest else None
    return None


def with_onnx_tensor(model: Model, position: int) -> Model:
    """One of the several outputs of a model that was read before."""
    content = (file.whole or file.content) if (file := file_of(model)) else b""
    if tuple(outputs.output_names(ModelFile(content).model.graph)) != model.tensors:
        raise InputError(
            f"load the model with tensor={model.tensors[position]!r}, or give its file"
        )
    return replace(read_onnx(content, None, position), side_files=model.side_files)


def _one_row(file: ModelFile, plan: Plan = _USUAL) -> Model | None:
    with suppress(InputError):
        shapes = [input_shape(info) for info in free_inputs(file.model.graph)]
        if batch := batches.fixed_size(shapes):
            return _read(file, plan._replace(batch=batch))
    return None


def _read_whole(content: bytes) -> Model:
    return _read(ModelFile(content), Plan(cuts_softmax=False))


def _read(file: ModelFile, plan: Plan) -> Model:
    """Where the opset is imported twice, ONNX means the highest and onnxruntime takes the last."""
    versions = [
        entry.version for entry in file.model.opset_import if entry.domain in STANDARD_DOMAINS
    ]
    if max(versions, default=0) < OLDEST_OPSET:
        raise InputError(
            f"it needs the ONNX opset {OLDEST_OPSET} or later, but names {versions}; "
            "export it again, or use onnx.version_converter"
        )
    readings, errors = [], []
    for opset in sorted({max(versions), max(versions[-1], OLDEST_OPSET)}, reverse=True):
        try:
            readings.append(_read_folding_least(file, opset, plan))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    # A refusal under one opset may be of a meaning that differs, unless the graph is invalid there.
    doubts = [error for error in errors if not isinstance(error.__cause__, NotInOpsetError)]
    if doubts or (readings[1:] and readings[0].digest != readings[1].digest):
        raise InputError(
            f"it imports the opsets {versions}, which give it different meanings; keep only one"
        )
    return readings[0]


def _read_folding_least(
    file: ModelFile, opset: int, plan: Plan, allows_jumps: bool = False
) -> Model:
    """Arithmetic on constants stays in the model, rounding as written, if the graph allows.
    Where it gives a weight and cannot be folded exactly, it is multiplied as any computed value.
    A comparison is read as a jump only if all of that fails."""
    tried = list[Constants]()

    def read(precision: Precision, allows_products: bool = False) -> Model:
        tried.append(Constants(precision, allows_products, allows_jumps))
        return read_graph(file, opset, plan, tried[-1], _read_whole)

    try:
        for precision in Precision:
            try:
                return read(precision)
            except InputError:
                if not tried[-1].left_unfolded or precision is Precision.BINARY64:
                    if any(constants.wanted_product for constants in tried):
                        break
                    raise
        return read(Precision.BINARY32, allows_products=True)
    except InputError:
        if not any(constants.wanted_jump for constants in tried):
            raise
    return _read_folding_least(file, opset, plan, allows_jumps=True)
