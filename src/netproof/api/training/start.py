"""The model that training starts from, and how far it has moved since."""

from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import numpy as np

from netproof.api.certify.question import threshold_of
from netproof.api.loading import ModelSource, load
from netproof.api.training.result import Movement
from netproof.formats.models import MAX_ONNX_BYTES, fitted_to, to_onnx
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.weights import StoredWeights
from netproof.formats.reading import naming, read_bytes
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.training.given_networks import require_trainable

_BLOCK = 1024


class Start:
    def __init__(self, source: ModelSource) -> None:
        self._source, self.network = source, load(source)
        self._path = Path(source) if isinstance(source, str | PathLike) else None

    def fit_to(self, inputs: int) -> None:
        self.network = fitted_to(inputs, self.network)

    def read(self, content: bytes) -> Network:
        """A version of the model, read as the model was."""
        return fitted_to(self.network.inputs, read_onnx(content, Path()))

    def stored_weights(self) -> StoredWeights:
        """A loaded network has lost any softmax, so the file is read again if there is one."""
        network, path = self.network, self._path
        with naming(path) if path else nullcontext():
            require_trainable(network)
            if path and network.onnx:
                return StoredWeights(read_bytes(path, MAX_ONNX_BYTES), path.parent, self.read)
            if isinstance(self._source, Network) or path:
                return StoredWeights(network.onnx or to_onnx(network), Path(), self.read)
            serialised = getattr(self._source, "SerializeToString", lambda: self._source)()
            return StoredWeights(bytes(serialised), Path(), self.read)

    def moved(
        self, to: Network, places: Mapping[str, Floats], is_classifier: bool
    ) -> dict[str, Movement]:
        moved = {}
        for name, points in places.items():
            if len(points):
                old, new = outputs_of(self.network, points), outputs_of(to, points)
                changed = int((chosen(self.network, old) != chosen(to, new)).sum())
                change = np.abs(new - old)
                figures = float(change.mean()), float(change.max())
                moved[name] = Movement(len(points), *figures, changed if is_classifier else None)
        return moved

    def weights_moved(self, to: Network) -> float:
        pairs = [
            pair
            for old, new in zip(self.network.layers, to.layers, strict=True)
            for pair in ((old.weights, new.weights), (old.bias, new.bias))
            if (pair[0] != pair[1]).any()
        ]
        change = sum(float(((new - old) ** 2).sum()) for old, new in pairs)
        return float(np.sqrt(change / (sum(float((old**2).sum()) for old, _ in pairs) or 1)))


def outputs_of(network: Network, points: Floats) -> Floats:
    """In binary64, [rows, outputs]."""
    outputs = []
    for block in np.array_split(points, len(points) // _BLOCK + 1):
        values = [block.T]
        for layer in network.layers:
            sums = layer.map.apply(np.vstack([values[source] for source in layer.sources]))
            values.append(layer.curve.values(sums.T + layer.bias, layer.parameters.T).T)
        outputs.append(values[-1].T)
    return np.vstack(outputs)


def chosen(network: Network, outputs: Floats) -> Floats:
    """The class of each row."""
    threshold = threshold_of(network)
    return np.asarray(outputs.argmax(1) if threshold is None else outputs[:, 0] > float(threshold))
