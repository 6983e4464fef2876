"""Every tensor that onnxruntime computes for a model: as it is written, and once optimised."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from netproof.formats.onnx.schema import ModelProto, fresh_prefix, operator_name
from netproof.lowering.operation import INT8
from netproof.lowering.operators.catalogue import supported
from netproof.lowering.places import PairedProducts, TensorRead
from netproof.model.errors import Unrunnable
from netproof.model.maps import Numbers
from netproof.model.verdict import Assumption
from netproof.runtimes.comparison import Computed
from netproof.runtimes.onnxruntime.codes import FLOAT_ENDS, CodedEnds
from netproof.runtimes.onnxruntime.sessions import SETTINGS, Optimisation, Session

# What an optimised graph may hold besides the operators that we read. docs/models.md gives the
# budget of each, and tests/models/test_fused_operators.py has onnxruntime make each one.
FUSED = {
    "SimplifiedLayerNormalization",
    *(
        f"com.microsoft.{name}"
        for name in (
            *("FusedConv", "FusedGemm", "FusedMatMul", "SkipLayerNormalization"),
            *("MatMulIntegerToFloat", "NhwcMaxPool", "QLinearConv"),
        )
    ),
    *(
        f"com.microsoft.nchwc.{name}"
        for name in (
            *("AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"),
            *("ReorderInput", "ReorderOutput", "Upsample"),
        )
    ),
}
_WITH_FLOAT_ACTIVATIONS = "com.microsoft.MatMulNBits"
_INTEGER_SUMS = {"QLinearConv", "QLinearMatMul", "com.microsoft.QGemm"}
_EXACT_SUMS = SETTINGS[Assumption.EXACT_INTEGER_SUMS]
_KEEP_INT8 = "session.qdqisint8allowed"  # the default on Arm; x86 renames int8 codes as uint8


@dataclass(frozen=True, eq=False, repr=False)
class OnnxFile:
    """What onnxruntime is given, and what ties its tensors to our network's variables."""

    content: bytes  # it gives the network's outputs
    whole: bytes | None = None  # the user's file, if that has more nodes
    as_given: bytes = b""  # the user's file, with its ending, its batch and every output
    is_one_row: bool = False  # of a fixed batch, which `content` fills with copies of it
    ends: CodedEnds = FLOAT_ENDS  # of `content`
    tensors_read: tuple[TensorRead, ...] = ()
    # Every sum that is assumed to be an exact integer sum; None if some are not known.
    paired_products: tuple[PairedProducts, ...] | None = None


class _Probe(NamedTuple):
    """A graph with as many of the file's tensors among its outputs as it has."""

    session: Session
    outputs: tuple[str, ...]
    operators: frozenset[str]

    def trace(
        self, points: Numbers, ends: CodedEnds, only: Collection[str] | None = None
    ) -> Computed:
        names = [name for name in self.session.outputs if only is None or name in only]
        runs = [self.session.run(row, ends, names)[1] for row in points] if names else []
        stacks = map(np.array, zip(*runs, strict=True))
        tensors, outputs = dict(zip(names, stacks, strict=True)), self.outputs
        if outputs and any(ends.outputs):  # their own names stay with the codes
            values = ends.meant([tensors[name] for name in outputs])
            outputs = tuple(f"{max(tensors, key=len)}/{n}" for n in range(len(values)))
            tensors |= zip(outputs, values, strict=True)
        return Computed(outputs, tensors, self.operators)


def as_written(file: OnnxFile, points: Numbers, needs_exact_sums: bool) -> Computed:
    """With optimisations off. Integer kernels that the file itself names must still sum exactly,
    which takes an optimiser; since every tensor is an output, it fuses nothing."""
    probe = _probe(file.content, names := tuple(tensor.name for tensor in file.tensors_read))
    if needs_exact_sums and probe.operators & _INTEGER_SUMS:
        with suppress(Unrunnable):  # its rewrite fails on int8 codes, and on shared weights
            probe = _probe(file.content, names, (_EXACT_SUMS,))
    return probe.trace(points, file.ends)


def optimised(
    file: OnnxFile, points: Numbers, assumed: frozenset[Assumption], is_quantised: bool
) -> Iterator[Computed]:
    """The graph of a session with default settings, but for those of the assumptions.

    Nodes that feed none of our outputs can change how the others are optimised, so the whole file
    follows. Changes of layout and of the codes' type rename tensors, so a graph without them does.
    """
    names = tuple(tensor.name for tensor in file.tensors_read if not tensor.may_be_quantised)
    settings = tuple(sorted(SETTINGS[name] for name in assumed))
    probe = _optimised_probe(file.content, names, settings, Optimisation.ALL)
    yield (trace := probe.trace(points, file.ends))
    if file.whole and not file.is_one_row:
        with suppress(Unrunnable):  # then no session runs the user's file
            whole = _optimised_probe(file.whole, names, settings, Optimisation.ALL)
            yield whole._replace(outputs=(), operators=frozenset()).trace(
                points, file.ends, {*names}
            )
    if is_quantised or any(".nchwc." in name for name in trace.operators):
        # Kernels on int8 codes sum exactly as they are, and have no form with the setting.
        for tried in dict.fromkeys([settings, tuple(s for s in settings if s != _EXACT_SUMS)]):
            with suppress(Unrunnable):
                probe = _optimised_probe(
                    file.content, names, (*tried, _KEEP_INT8), Optimisation.EXTENDED
                )
                yield probe.trace(points, file.ends)
                return


def unknown_operators(trace: Computed, assumed: frozenset[Assumption]) -> list[str]:
    """Those for which we have no rounding budget."""
    extra = [_WITH_FLOAT_ACTIVATIONS] * (Assumption.FLOAT_ACTIVATIONS in assumed)
    return sorted(trace.operators - _known() - {*extra})


@lru_cache(maxsize=1)
def _known() -> frozenset[str]:
    return frozenset({*supported(), *FUSED})


@lru_cache(maxsize=4)
def _probe(model: bytes, names: tuple[str, ...], settings: tuple[str, ...] = ()) -> _Probe:
    return _exposing(
        model, names, settings, Optimisation.EXTENDED if settings else Optimisation.OFF
    )


@lru_cache(maxsize=4)
def _optimised_probe(
    model: bytes, names: tuple[str, ...], settings: tuple[str, ...], level: Optimisation
) -> _Probe:
    """Further outputs would prevent fusions, so they are added to the graph that was saved."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "optimised.onnx")
        try:
            Session(model, settings, level, saved_as=path)
        except Unrunnable:
            if _EXACT_SUMS not in settings:
                raise
            Session(_unshared(model), settings, level, saved_as=path)
        return _exposing(path.read_bytes(), names, (), Optimisation.OFF)


def _unshared(content: bytes) -> bytes:
    """Each use of a stored int8 tensor gets a copy. The setting for exact sums fails on one that
    kernels share, such as tf2onnx's zero points, though a default session runs the model."""
    model, seen = ModelProto.FromString(content), set[str]()
    graph, prefix = model.graph, fresh_prefix(model.graph)
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == INT8}
    for node in graph.node:
        for place, name in enumerate(node.input):
            if name in stored and name in seen:
                (copy := graph.initializer.add()).CopyFrom(stored[name])
                copy.name = node.input[place] = f"{prefix}{len(graph.initializer)}"
            seen.add(name)
    return bytes(model.SerializeToString())


def _exposing(
    content: bytes, names: tuple[str, ...], settings: tuple[str, ...], level: Optimisation
) -> _Probe:
    graph = ModelProto.FromString(content).graph
    own = tuple(info.name for info in graph.output)
    made = {name for node in graph.node for name in node.output} - {*own}
    further = ModelProto()
    for name in filter(made.__contains__, names):
        further.graph.output.add(name=name)
    # Protobuf merges messages that follow each other.
    session = Session(content + further.SerializeToString(), settings, level)
    return _Probe(session, own, frozenset(map(operator_name, graph.node)))
