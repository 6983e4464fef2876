"""Networks from and to files: ONNX or `.nnet`, either perhaps gzipped."""

from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.formats.nnet import read_nnet
from netproof.formats.onnx.file import check_start
from netproof.formats.onnx.reader import one_row_of, read_onnx
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.reading import MEBIBYTE, naming, read_bytes, read_text
from netproof.model.errors import InputError
from netproof.model.network import Network

__all__ = ["fitted_to", "load_network", "save_network", "to_onnx"]

MAX_ONNX_BYTES = 512 * MEBIBYTE
MAX_NNET_BYTES = 32 * MEBIBYTE


def load_network(path: Path, tensor: str | int | None = None) -> Network:
    """`tensor` is the name or the position of the one output that is meant."""
    with naming(path):
        if path.name.lower().endswith((".nnet", ".nnet.gz")):
            if tensor not in (None, 0, "0"):
                raise InputError(f"it has one output, at position 0, so {tensor!r} names none")
            return read_nnet(read_text(path, MAX_NNET_BYTES))
        return read_onnx(read_bytes(path, MAX_ONNX_BYTES, check_start), path.parent, tensor)


def fitted_to(inputs: int, network: Network) -> Network:
    """One row of the network's fixed batch, if that has so many inputs. Otherwise the network."""
    row = one_row_of(network) if inputs < network.inputs else None
    return row if row is not None and row.inputs == inputs else network


def save_network(network: Network, path: Path) -> None:
    write_atomically(path, to_onnx(network))
