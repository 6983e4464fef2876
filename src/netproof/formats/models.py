"""Networks from and to files: ONNX or `.nnet`, either perhaps gzipped."""

import gzip
import zlib
from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.writer import to_onnx
from netproof.model.errors import InputError
from netproof.model.network import Network

__all__ = ["load_network", "save_network", "to_onnx"]

MAX_FILE_BYTES = 2**28


def load_network(path: Path) -> Network:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        return read_onnx(content, path.parent)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from error


def save_network(network: Network, path: Path) -> None:
    write_atomically(path, to_onnx(network))
