"""Models from and to files: ONNX, `.tflite` or `.nnet`, each perhaps gzipped."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.formats.nnet import read_nnet
from netproof.formats.onnx.file import check_start
from netproof.formats.onnx.outputs import position_of
from netproof.formats.onnx.reader import one_row_of, read_onnx, with_onnx_tensor
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.reading import MEBIBYTE, read_bytes, read_text
from netproof.model.binary32 import Singles
from netproof.model.errors import InputError, naming
from netproof.model.evidence import Granted, Objections
from netproof.model.maps import Numbers
from netproof.model.network import Network
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.model import UNCHECKED, Model, Runtime
from netproof.runtimes.onnxruntime.sessions import run_model
from netproof.runtimes.tflite.runtime import TfLiteRuntime

MAX_ONNX_BYTES = 512 * MEBIBYTE
MAX_NNET_BYTES = 32 * MEBIBYTE


def load_model(path: Path, tensor: str | int | None = None) -> Model:
    """`tensor` is the name or the position of the one output that is meant."""
    with naming(path):
        if not path.name.lower().endswith((".nnet", ".nnet.gz")):
            return _read(read_bytes(path, MAX_ONNX_BYTES, _check_start), path.parent, tensor)
        network, notes = read_nnet(read_text(path, MAX_NNET_BYTES))
        unchecked = f"{UNCHECKED}: none reads a .nnet file. `netproof show` prints its layers."
        model = replace(model_of(network), notes=(*notes, unchecked))
        return model if tensor is None else with_tensor(model, tensor)


def model_from(content: bytes, tensor: str | int | None = None) -> Model:
    """From an ONNX or `.tflite` model in memory."""
    with naming("the model"):
        if len(content) > MAX_ONNX_BYTES:
            raise InputError(f"larger than the limit of {MAX_ONNX_BYTES // MEBIBYTE} MiB")
        return _read(content, None, tensor)


def _is_tflite(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def _check_start(start: bytes) -> None:
    if not _is_tflite(start):
        check_start(start)


def _read(content: bytes, folder: Path | None, tensor: str | int | None) -> Model:
    if not _is_tflite(content):
        return read_onnx(content, folder, tensor)
    from netproof.formats.tflite.reader import read_tflite

    return read_tflite(content, tensor)


def with_tensor(model: Model, tensor: str | int) -> Model:
    """The one output that is meant, of a model that was read before."""
    position = position_of(model.tensors or ["output"], tensor)
    if len(model.tensors) < 2 or model.tensor == position:
        return model
    if model.tensor is not None:
        raise InputError(
            f"both {model.tensors[model.tensor]!r} and {model.tensors[position]!r} are "
            "named as the model's output; name only one"
        )
    if isinstance(runtime := model.runtime, TfLiteRuntime):
        return runtime.with_tensor(position)
    return with_onnx_tensor(model, position)


def model_of(network: Network) -> Model:
    """For layers that no runtime has read from a file."""
    return Model(network, _OurOwnOnnx(network))


def fitted_to(inputs: int, model: Model) -> Model:
    """One row of the model's fixed batch, if that has so many inputs. Otherwise the model."""
    row = one_row_of(model) if inputs < model.inputs else None
    return row if row is not None and row.inputs == inputs else model


def save_network(network: Network, path: Path) -> None:
    write_atomically(path, to_onnx(network))


@dataclass(frozen=True, eq=False)
class _OurOwnOnnx(Runtime):
    """onnxruntime, on the layers as we would save them."""

    network: Network
    name, reads_file = "onnxruntime", False

    @cached_property
    def _content(self) -> bytes:
        return to_onnx(self.network)

    def run(self, row: Numbers, assumed: frozenset[Assumption]) -> tuple[Numbers, Numbers]:
        return run_model(self._content, row, assumed)

    def check_reading(
        self, model: Model, points: Singles, arithmetics: Collection[Arithmetic], granted: Granted
    ) -> Objections:
        return Objections({})
