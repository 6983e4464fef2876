"""An ONNX file, parsed, with its weights left where they lie."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError

from netproof.formats.kinds import kind_of
from netproof.formats.onnx import wire
from netproof.formats.onnx.schema import Message, Model
from netproof.formats.onnx.tensors import EXTERNAL, SideFiles
from netproof.model.errors import InputError

_NOT_ONNX = (
    "this is not a whole ONNX model; if it was cut short, copy it again, "
    "and if it is a checkpoint, export it to ONNX"
)


def check_start(start: bytes) -> None:
    """Refuse a file whose start shows that it is no model, or has too many parts."""
    _refuse_other_formats(start)
    try:
        wire.check_size(start, is_whole=False)
    except DecodeError as error:
        raise InputError(_NOT_ONNX) from error


def _refuse_other_formats(content: bytes) -> None:
    if kind := kind_of(content):
        raise InputError(f"this is {kind.name}, not an ONNX model; {kind.to_model}")


class ModelFile:
    """`weights` has the raw data of each initializer, which `model` lacks."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        _refuse_other_formats(content)
        try:
            wire.check_size(content)
            structure, self.weights = wire.without_weights(content)
            self.model = Model.FromString(structure)
        except DecodeError:
            self.model = Model()
        if not self.model.graph.output or not self.model.opset_import:
            raise InputError(_NOT_ONNX)
        if self.model.functions:
            raise InputError(
                f"it defines the function {self.model.functions[0].name!r}; "
                "expand it with onnx.inliner.inline_local_functions"
            )

    def with_side_files(self, folder: Path | None) -> tuple["ModelFile", tuple[Path, ...]]:
        """The model with all its data inside, and the files that this came from."""
        if all(tensor.data_location != EXTERNAL for tensor in _tensors(self.model)):
            return self, ()
        if folder is None:
            raise InputError("its weights are in side files, so give the path of its own file")
        model, side_files = Model.FromString(self.content), SideFiles(folder)
        for tensor in _tensors(model):
            with blaming(f"tensor {tensor.name!r}"):
                side_files.embed(tensor)
        return ModelFile(model.SerializeToString()), tuple(side_files.paths)


def _tensors(model: Message) -> Iterator[Message]:
    yield from model.graph.initializer
    yield from (attribute.t for node in model.graph.node for attribute in node.attribute)


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except (ValueError, IndexError, OverflowError, TypeError) as error:  # NumPy's checks of shapes
        raise InputError(f"{place} is malformed ({error}); export the model again") from error
