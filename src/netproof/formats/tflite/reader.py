"""Reading a `.tflite` model: which output, where its softmax is cut off, and what runs it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from netproof.formats.onnx.outputs import choice_hint, position_of
from netproof.formats.tflite.file import TfLiteFile
from netproof.formats.tflite.free_axes import require_rows_apart
from netproof.formats.tflite.operators import require_plain_softmax
from netproof.formats.tflite.walk import FULL_INTEGER, SUPPORTED, TfLiteWalk
from netproof.lowering.ending import Ending, Quantiser
from netproof.lowering.places import TensorRead
from netproof.lowering.steps import Signal, UnitNumbers
from netproof.lowering.walk import blaming
from netproof.model.errors import InputError
from netproof.model.integer.program import Coding, IntegerProgram
from netproof.model.integer.rules import FloatSoftmax
from netproof.model.network import Layer, Network
from netproof.runtimes.folding import assemble
from netproof.runtimes.model import Model
from netproof.runtimes.tflite.graph import LITERT, MICRO, TITLES, Tensor, TfLiteNode
from netproof.runtimes.tflite.interpreters import part_of
from netproof.runtimes.tflite.kernels import is_delegated
from netproof.runtimes.tflite.runtime import TfLiteRuntime, Traced

_VARIABLES = "ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"
_PASSING = "DEQUANTIZE", "EXPAND_DIMS", "QUANTIZE", "RESHAPE", "SQUEEZE"
_MOST_NAMED = 12
_MOST_STEPS = 2.0**30  # of a float input. Past 2^31, TFLite Micro's QUANTIZE overflows
_LEAST_WEIGHT, _GREATEST_WEIGHT = 2.0**-126, 2.0**24


def read_tflite(content: bytes, tensor: str | int | None = None, cuts: bool = True) -> Model:
    """`tensor` is the one output that is meant. With `cuts`, a final softmax is cut off."""
    file = TfLiteFile(content)
    names = tuple(output.name for output in file.outputs)
    position = None if tensor is None else position_of(names, tensor)
    outputs = file.outputs if position is None else (file.outputs[position],)
    try:
        with np.errstate(all="ignore"):
            model = _read(file, outputs, cuts, partial(read_tflite, content), position)
    except InputError as error:
        if len(outputs) == 1:
            raise
        raise InputError(f"{error}. {choice_hint(names)}") from error
    return replace(model, tensors=names, tensor=position)


def _read(
    file: TfLiteFile,
    outputs: Sequence[Tensor],
    cuts: bool,
    read: partial[Model],
    position: int | None,
) -> Model:
    _require_supported(file, nodes := file.feeding(outputs))
    softmax = _final_softmax(nodes, outputs) if cuts else None
    nodes = file.feeding(ends := [softmax[0]] if softmax else outputs)
    with blaming("the input"):
        walk = TfLiteWalk(file, entries := _entries(file, nodes))
    for node in nodes:
        walk.read(node)
    require_rows_apart(file.inputs, [*nodes, *filter(None, [softmax])])
    recorder, program = walk.recorder, None
    if b"OfflineMemoryAllocation" in file.metadata:
        walk.builder.refusals[MICRO] = "it has a memory plan of its own, which we do not check"
    if len(file.inputs) > 1:
        recorder.notes[_order_of(file.inputs)] = None
    recorder.node = walk.builder.node = "the output"
    with blaming(recorder.node):
        results = [walk.value(tensor) for tensor in ends]
        rows = [y.units.ravel() for y in results if isinstance(y, Signal)]
        if len(rows) < len(ends):
            raise InputError("it does not depend on the input")
        assembly = assemble(recorder, Signal(np.concatenate(rows)))
        # LiteRT flushes subnormal numbers to zero, which a layer with extra roundings allows for.
        layers = [replace(a, extra_roundings=a.extra_roundings or 1) for a in assembly.layers]
        if entries:
            program = _program(walk, entries, nodes, ends, layers)
            if program.kernels[1].multiplies_inputs:
                largest = _MOST_STEPS * float(program.inputs.step.min())
                layers[0] = replace(layers[0], largest_argument=largest)
        else:
            _refuse_flushed(walk, layers)
    numbers = [node.number for node in nodes], [tensor.number for tensor in file.inputs]
    traced = tuple(_traced(walk, nodes, assembly.places))
    refusal = recorder.float32_refusal or assembly.float32_refusal
    runtime = TfLiteRuntime(
        content=part_of(file.model, *numbers, [tensor.number for tensor in ends]),
        with_every_tensor=part_of(file.model, *numbers, [each.tensor.number for each in traced]),
        inputs=file.inputs,
        outputs=tuple(ends),
        traced=traced,
        program=program,
        refusals=dict.fromkeys(TITLES, refusal) if refusal else walk.builder.refusals,
        read=read,
        position=position,
        read_softmax=_alone(file, softmax) if softmax else None,
    )
    ending = _ending_of(softmax, outputs[0]) if softmax else None
    model = Model(
        Network(recorder.steps[0].units, tuple(layers)),
        runtime,
        head=ending.name if ending else None,
        ending=ending,
        assumptions=frozenset(recorder.assumptions),
        input_shapes=tuple(tensor.shape for tensor in file.inputs),
        output_shapes=tuple(tensor.shape for tensor in ends),
        notes=tuple(recorder.notes),
    )
    return runtime.covering(model, tuple(TITLES))


def _order_of(inputs: Sequence[Tensor]) -> str:
    """The converter need not keep the order that Keras had."""
    ends = np.cumsum([0, *(math.prod(tensor.shape) for tensor in inputs)]).tolist()
    parts = (
        f"x{first}{f' to x{stop - 1}' * (stop > first + 1)} from {tensor.name!r}"
        for tensor, first, stop in zip(inputs[:_MOST_NAMED], ends, ends[1:], strict=False)
    )
    return f"The inputs are in the file's order, which may not be Keras's: {', '.join(parts)}."


def _require_supported(file: TfLiteFile, nodes: Sequence[TfLiteNode]) -> None:
    if stateful := [node for node in file.nodes if node.name in _VARIABLES]:
        raise InputError(
            f"{stateful[0].place}: the model keeps variables between calls, as a streaming model "
            "does, which is not supported; convert it with that state as inputs and outputs"
        )
    unknown = {node.name: node for node in reversed(nodes) if node.name not in SUPPORTED}
    if unknown:
        named = [f"{name} (operator {node.number + 1})" for name, node in unknown.items()][::-1]
        unroll = " A recurrent layer needs `unroll=True`, or a fixed batch." * ("WHILE" in unknown)
        raise InputError(
            f"not supported: {', '.join(named[:_MOST_NAMED])}.{unroll} docs/tflite.md lists the "
            "operators that are"
        )
    for node in nodes:
        if any(
            tensor.kind == "int16" for tensor in (*filter(None, node.inputs[:1]), *node.outputs)
        ):
            raise InputError(f"{node.place}: int16 activations are not supported; {FULL_INTEGER}")


def _final_softmax(nodes: Sequence[TfLiteNode], outputs: Sequence[Tensor]) -> TfLiteNode | None:
    """The softmax of one row whose result is the only output, if there is one."""
    y = outputs[0]
    for node in reversed(nodes if len(outputs) == 1 else ()):
        with blaming(node.place):
            if node.outputs != (y,):
                continue
            if node.name == "SOFTMAX" and y.shape[-1:] == (math.prod(y.shape),) != (1,):
                require_plain_softmax(node)
                return node
            x = node[0]
            is_same = x.grid == y.grid or (x.has_codes and node.name == "DEQUANTIZE")
            is_same |= x.has_codes and y.has_codes and (x.scale, x.ends) == (y.scale, y.ends)
            if node.name not in _PASSING or not is_same or math.prod(x.shape) != math.prod(y.shape):
                return None
            y = x
    return None


def _ending_of(softmax: TfLiteNode, output: Tensor) -> Ending:
    quantiser = Quantiser(1 / 256, 0, 255, output.kind != "uint8")
    return Ending("Softmax", quantiser if softmax.output.has_codes else None)


def _alone(file: TfLiteFile, softmax: TfLiteNode) -> partial[Model]:
    ends = [softmax[0].number], [softmax.output.number]
    return partial(read_tflite, part_of(file.model, [softmax.number], *ends), None, False)


def _entries(file: TfLiteFile, nodes: Sequence[TfLiteNode]) -> list[Tensor]:
    """For an integer model, the tensor whose codes each input gets."""
    kinds = {tensor.kind for tensor in file.inputs}
    if not (kinds == {"float32"} or kinds <= {"int8", "uint8"}):
        raise InputError(f"it is {' and '.join(sorted(kinds))}; make it float32, int8 or uint8")
    if not all(math.prod(tensor.shape) for tensor in file.inputs):
        raise ValueError("it is empty")
    quantisers = [n for n in nodes if n.name == "QUANTIZE" and n[0] in file.inputs]
    if kinds != {"float32"} or not quantisers:
        return [*file.inputs] * (kinds != {"float32"})
    found = [[n.output for n in quantisers if n[0] is tensor] for tensor in file.inputs]
    if any(len({each.grid for each in own}) > 1 for own in found):
        raise InputError("it is quantised with two different scales, which is not supported")
    return [own[0] if own else quantisers[0].output for own in found]


def _coding(tensors: Sequence[Tensor]) -> Coding:
    each = np.array([(t.scale, -128 - t.ends[0], t.kind == "uint8") for t in tensors], np.float64)
    step, zero, is_unsigned = np.repeat(each, [math.prod(t.shape) for t in tensors], axis=0).T
    return Coding(step, zero.astype(np.int64), is_unsigned != 0)


def _program(
    walk: TfLiteWalk,
    entries: Sequence[Tensor],
    nodes: Sequence[TfLiteNode],
    ends: Sequence[Tensor],
    layers: Sequence[Layer],
) -> IntegerProgram:
    dequantised = {node.output: node[0] for node in nodes if node.name == "DEQUANTIZE"}
    if not all(dequantised.get(tensor, tensor).has_codes for tensor in ends):
        raise InputError(f"it is not made from codes; {FULL_INTEGER}")
    if layers[0].node != "the input":
        raise InputError("it does not depend on the input")
    results = np.concatenate([walk.slots[tensor].ravel() for tensor in ends])
    inputs = walk.file.inputs
    given = [replace(entry, shape=x.shape) for entry, x in zip(entries, inputs, strict=True)]
    codings = _coding(given), _coding([dequantised.get(tensor, tensor) for tensor in ends])
    program = walk.builder.program(results, *codings, len(layers), not inputs[0].has_codes)
    finishes = enumerate(program.kernels[1].finishes, start=1)
    loose = {number for number, finish in finishes if isinstance(finish.rule, FloatSoftmax)}
    for layer in program.network.layers[:-1]:
        if not loose.isdisjoint(layer.sources):
            walk.builder.refuse(LITERT, "the codes of a softmax go on into further operators")
    return program


def _refuse_flushed(walk: TfLiteWalk, layers: Sequence[Layer]) -> None:
    for layer in layers:
        sizes = np.abs(layer.map.values[layer.map.values != 0])
        if ((sizes < _LEAST_WEIGHT) | (sizes > _GREATEST_WEIGHT)).any():
            walk.builder.node = layer.node
            walk.builder.refuse(
                LITERT, "a weight is subnormal or above 2^24, and LiteRT flushes subnormals to zero"
            )
    if b"accfp16" in walk.file.metadata.get(b"reduced_precision_support", b""):
        walk.builder.refusals[LITERT] = "its metadata lets LiteRT compute in float16"


def _traced(walk: TfLiteWalk, nodes: Sequence[TfLiteNode], places: UnitNumbers) -> Iterator[Traced]:
    for node in nodes:
        for tensor in node.outputs:
            if not isinstance(y := walk.values[tensor], Signal):
                continue
            grid = (float(tensor.scale), tensor.zero) if tensor.has_codes else (None, 0)
            read = TensorRead(str(tensor.number), node.place, np.asarray(places[y.units]), *grid)
            if tensor.has_codes:
                yield Traced(tensor, read, walk.slots[tensor], is_delegated(node))
            else:
                yield Traced(tensor, read)
