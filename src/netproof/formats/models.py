"""Networks from and to files: ONNX or `.nnet`, either perhaps gzipped."""

from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.formats.logic.softmax import row_beyond_order
from netproof.formats.nnet import read_nnet
from netproof.formats.onnx.file import check_start
from netproof.formats.onnx.probabilities import with_softmax
from netproof.formats.onnx.reader import one_row_of, read_onnx, with_tensor
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.reading import MEBIBYTE, naming, read_bytes, read_text
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification

__all__ = ["fitted_to", "load_network", "save_network", "to_onnx", "with_tensor"]

MAX_ONNX_BYTES = 512 * MEBIBYTE
MAX_NNET_BYTES = 32 * MEBIBYTE


def load_network(path: Path, tensor: str | int | None = None) -> Network:
    """`tensor` is the name or the position of the one output that is meant."""
    with naming(path):
        if path.name.lower().endswith((".nnet", ".nnet.gz")):
            network = read_nnet(read_text(path, MAX_NNET_BYTES))
            return network if tensor is None else with_tensor(network, tensor)
        return read_onnx(read_bytes(path, MAX_ONNX_BYTES, check_start), path.parent, tensor)


def network_from(content: bytes, tensor: str | int | None = None) -> Network:
    """The same for an ONNX model in memory."""
    with naming("the model"):
        if len(content) > MAX_ONNX_BYTES:
            raise InputError(f"larger than the limit of {MAX_ONNX_BYTES // MEBIBYTE} MiB")
        return read_onnx(content, None, tensor)


def as_claimed(claim: Specification, network: Network) -> Network:
    """The reading that a claim is about: one row of a batch, or with its softmax computed."""
    network = fitted_to(claim.inputs, network)
    has_softmax = claim.after_head and network.head in ("Softmax", "LogSoftmax")
    return with_softmax(network) if has_softmax and row_beyond_order(claim) else network


def fitted_to(inputs: int, network: Network) -> Network:
    """One row of the network's fixed batch, if that has so many inputs. Otherwise the network."""
    row = one_row_of(network) if inputs < network.inputs else None
    return row if row is not None and row.inputs == inputs else network


def save_network(network: Network, path: Path) -> None:
    write_atomically(path, to_onnx(network))
