"""The model that training starts from."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from netproof.analyses.loading import ModelSource, load
from netproof.formats.models import fitted_to
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.weights import StoredWeights
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.wording.arithmetics import covered_runtimes
from netproof.model.errors import InputError, naming
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.training.given_networks import require_trainable


class Start:
    def __init__(self, source: ModelSource) -> None:
        self._path = Path(source) if isinstance(source, str | PathLike) else None
        self.model = load(source)
        if covered_runtimes([self.model]):
            raise InputError(
                "training cannot start from a .tflite model, since it saves ONNX, and a proof of "
                "that says nothing of TFLite Micro or LiteRT; start from the float model as ONNX, "
                "convert the result, and verify that file"
            )

    def fit_to(self, inputs: int) -> None:
        self.model = fitted_to(inputs, self.model)

    def read(self, content: bytes) -> Model:
        """A version of the model, read as the model was."""
        return fitted_to(self.model.inputs, read_onnx(content, Path(), self.model.tensor))

    def stored_weights(self) -> StoredWeights:
        network, path = self.model.network, self._path
        with naming(path) if path else nullcontext():
            require_trainable(network)
            content = file.as_given if (file := file_of(self.model)) else to_onnx(network)
            return StoredWeights(content, lambda version: self.read(version).network)
