"""Running a `.tflite` model, or a part of one, on LiteRT and on TFLite Micro."""

import copy
import importlib
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from netproof.model.errors import InputError, Unrunnable
from netproof.model.maps import Numbers
from netproof.runtimes.tflite.graph import MICRO, TITLES

_INSTALL = "run `pip install ai-edge-litert`, which is all that the extra netproof[tflite] adds"
_LOCK = threading.RLock()  # an interpreter holds its tensors, and the process has one stderr


def litert(module: str) -> Any:
    try:
        return importlib.import_module(f"ai_edge_litert.{module}")
    except ImportError as error:
        raise InputError(f"reading a .tflite file needs LiteRT: {_INSTALL}") from error


def schema() -> Any:
    return litert("schema_py_generated")


def is_installed(runtime: str) -> bool:
    return runtime != MICRO or find_spec("tflite_micro") is not None


def part_of(
    model: Any,
    operators: Sequence[int],
    inputs: Sequence[int],
    outputs: Sequence[int],
    shapes: Mapping[int, Sequence[int]] = {},
) -> bytes:
    """A file with only these operators of the schema's `ModelT`, and the tensors that they use."""
    import flatbuffers

    whole, graph = model.subgraphs[0], schema().SubGraphT()
    part = schema().ModelT()
    part.version, part.subgraphs, part.buffers = model.version, [graph], [schema().BufferT()]
    part.operatorCodes, graph.tensors, graph.operators = [], [], []
    places = {-1: -1}

    def renumbered(numbers: Sequence[int] | None) -> list[int]:
        for number in (numbers := [] if numbers is None else list(map(int, numbers))):
            if number not in places:
                places[number] = len(graph.tensors)
                graph.tensors.append(tensor := copy.copy(whole.tensors[number]))
                tensor.shape, tensor.shapeSignature = shapes.get(number, tensor.shape), None
                tensor.name = str(number)  # LiteRT fails on a name that is not UTF-8
                part.buffers.append(model.buffers[tensor.buffer])
                tensor.buffer = len(part.buffers) - 1
        return [places[number] for number in numbers]

    graph.inputs = renumbered(inputs)
    for number in operators:
        graph.operators.append(operator := copy.copy(whole.operators[number]))
        part.operatorCodes.append(model.operatorCodes[operator.opcodeIndex])
        operator.opcodeIndex = len(part.operatorCodes) - 1
        for name in "inputs", "outputs", "intermediates":
            setattr(operator, name, renumbered(getattr(operator, name)))
    graph.outputs = renumbered(outputs)
    builder = flatbuffers.Builder(0)
    builder.Finish(part.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@contextmanager
def _quietly(runtime: str) -> Iterator[None]:
    """Both runtimes log to stderr, and neither has a setting for it."""
    with _LOCK, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        except (RuntimeError, ValueError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise Unrunnable(f"{TITLES[runtime]} does not run the model ({cause})") from error
        finally:
            os.dup2(kept, 2)
            os.close(kept)


class Interpreter:
    """With default settings. Each run starts from the reset state."""

    def __init__(self, runtime: str, content: bytes) -> None:
        self._runtime = runtime
        graph = schema().Model.GetRootAs(content).Subgraphs(0)
        self._outputs = range(graph.OutputsLength())
        if not is_installed(runtime):
            raise Unrunnable("TFLite Micro is not installed: run `pip install tflite-micro`")
        with _quietly(runtime):
            if runtime == MICRO:
                shapes = (graph.Tensors(n).ShapeAsNumpy() for n in range(graph.TensorsLength()))
                arena = 2**20 + sum(1024 + 16 * math.prod(np.ravel(s).tolist()) for s in shapes)
                micro = importlib.import_module("tflite_micro").runtime
                self._own = micro.Interpreter.from_bytes(content, arena_size=arena)
            else:
                self._own = litert("interpreter").Interpreter(model_content=content)
                self._own.allocate_tensors()
                details = self._own.get_input_details(), self._own.get_output_details()
                self._ends = [[entry["index"] for entry in each] for each in details]

    def run(self, inputs: Sequence[Numbers]) -> list[Numbers]:
        with _LOCK:
            try:
                return self._on_micro(inputs) if self._runtime == MICRO else self._on_litert(inputs)
            except (RuntimeError, ValueError) as error:
                raise Unrunnable(f"{TITLES[self._runtime]} fails on the model: {error}") from error

    def _on_micro(self, inputs: Sequence[Numbers]) -> list[Numbers]:
        self._own.reset()
        for place, x in enumerate(inputs):
            self._own.set_input(x, place)
        self._own.invoke()
        return [np.array(self._own.get_output(place)) for place in self._outputs]

    def _on_litert(self, inputs: Sequence[Numbers]) -> list[Numbers]:
        self._own.reset_all_variables()
        for index, x in zip(self._ends[0], inputs, strict=True):
            self._own.set_tensor(index, x)
        self._own.invoke()
        return list(map(self._own.get_tensor, self._ends[1]))

    def delegated_outputs(self) -> list[bool]:
        """Whether LiteRT has handed the operator of each output to XNNPACK."""
        nodes = [node for node in self._own._get_ops_details() if node["op_name"] == "DELEGATE"]
        given = {int(index) for node in nodes for index in node["outputs"]}
        return [index in given for index in self._ends[1]]


interpreter_for = lru_cache(maxsize=8)(Interpreter)
