"""The models that a query's networks stand for, and whether they are what it declares."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from itertools import islice

from netproof.formats.models import fitted_to
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.onnx.structure import wiring_of, with_hidden_outputs
from netproof.formats.vnnlib.declarations import DeclaredTensor, Interface, size_of
from netproof.formats.vnnlib.query import Query
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Shape
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of


def require_names(query: Query, given: Collection[str] | None) -> list[str]:
    """Returns the networks that need a model. None stands for one model without a name."""
    networks = query.interfaces.networks
    needed = [name for name, network in networks.items() if not network.equal_to]
    cure = "give " + " ".join(f"--network {name}=PATH" for name in needed)
    cure += ", or in Python a dictionary of models"
    if given is not None and not query.is_version_2:
        raise InputError("there is no declare-network; write `verify MODEL SPEC`")
    if stray := [name for name in given or () if name not in networks]:
        raise InputError(f"no network {quoted(str(stray[0]))} is declared; {cure}")
    if missing := needed[1:] if given is None else [name for name in needed if name not in given]:
        raise InputError(f"the network {missing[0]} has no model; {cure}")
    return needed


class QueryModels:
    """`given` has a model for each network, which one that is `equal-to` another may lack."""

    def __init__(self, query: Query, given: Mapping[str, Model]) -> None:
        self._query, self._given = query, given
        self._read: dict[tuple[str, tuple[DeclaredTensor, ...]], Model] = {}
        for network in query.interfaces.networks.values():
            with self._naming(network):
                self._require_relation(network)

    def of(self, network: Interface) -> Model:
        """With the outputs that the assertions are about."""
        return self.with_hidden(network, self._query.interfaces.hidden_read(network))

    def with_hidden(self, network: Interface, hidden: tuple[DeclaredTensor, ...]) -> Model:
        if (key := (network.source, hidden)) not in self._read:
            with self._naming(network):
                self._read[key] = self._fitted(network, hidden)
        return self._read[key]

    def values(self, network: Interface, run: Callable[[Model], list[Fraction]]) -> list[Fraction]:
        """Its outputs, then its hidden tensors. Unless those are read, they take another run."""
        read, count = self._query.interfaces.hidden_read(network), size_of(network.outputs)
        outputs = exposed = run(self.of(network))
        if network.hidden and not read:
            exposed = run(self.with_hidden(network, read := network.hidden))
        rest = iter(exposed[count:])
        by_node = {tensor.node: list(islice(rest, tensor.size)) for tensor in read}
        return outputs[:count] + [value for each in network.hidden for value in by_node[each.node]]

    def _naming(self, network: Interface) -> AbstractContextManager[None]:
        is_alone = len(self._query.interfaces.networks) == 1
        return nullcontext() if is_alone else naming(f"network {network.name}")

    def _fitted(self, network: Interface, hidden: tuple[DeclaredTensor, ...]) -> Model:
        model, outputs = self._given[network.source], network.outputs + hidden
        # A softmax that was cut off stands for all the outputs, its scores among them.
        if hidden or (model.head and len(outputs) > 1 and self._query.is_version_2):
            model = with_hidden_outputs(model, [str(tensor.node) for tensor in hidden])
        model = fitted_to(inputs := size_of(network.inputs), model)
        require_sizes(inputs, size_of(outputs), model)
        if self._query.is_version_2:
            require_shapes([t.shape for t in network.inputs], [t.shape for t in outputs], model)
        return model

    def _require_relation(self, network: Interface) -> None:
        if not (name := network.equal_to or network.isomorphic_to):
            return
        other = self._given[name]
        own = self._given.get(network.name, other)
        if network.equal_to and _identity(own) != _identity(other):
            raise InputError(f"it is declared equal-to {name}, but is another model; leave it out")
        if _layers(own) != _layers(other) and (wiring_of(own) or 0) != wiring_of(other):
            raise InputError(
                f"it is declared isomorphic-to {name}, but their graphs differ; correct the "
                "models, or remove that declaration"
            )


def _identity(model: Model) -> object:
    file = file_of(model)
    return model.digest, model.head, model.ending, file and file.as_given


def _layers(model: Model) -> object:
    layers = model.network.layers
    return model.network.widths, [(layer.sources, layer.activation) for layer in layers], model.head


def require_sizes(inputs: int, outputs: int, model: Model) -> None:
    if (inputs, outputs) != (model.inputs, model.outputs):
        raise InputError(
            f"the sizes do not fit: the specification has {inputs} inputs and "
            f"{outputs} outputs, but the model has {model.inputs} and "
            f"{model.outputs}; check that the two belong together{_tensor_hint(model)}"
        )


def _tensor_hint(model: Model) -> str:
    if model.head == "ArgMax":
        return f". Its final ArgMax chooses among {model.outputs} scores, which a claim counts"
    return f". {choice_hint(model.tensors)}" if model.has_choice else ""


def require_shapes(inputs: Sequence[Shape], outputs: Sequence[Shape], model: Model) -> None:
    """Axes of size 1 may differ, as a batch of one is often left out."""
    if model.head == "ArgMax":
        raise InputError(
            "the model's output is the index that its final ArgMax chooses, not the declared "
            "tensor; export the model without it, or state the claim in TOML, as a class"
        )
    sides = ("inputs", inputs, model.input_shapes), ("outputs", outputs, model.output_shapes)
    for kind, declared, stored in sides:
        if stored and list(map(_long_axes, stored)) != list(map(_long_axes, declared)):
            own, actual = (" and ".join(str(list(s)) for s in side) for side in (declared, stored))
            raise InputError(
                f"the query declares {kind} of shape {own}, but the model has {actual}; declare "
                "each of the model's tensors, in its order"
            )


def _long_axes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]
