"""Where a version 2 claim meets its model, and becomes a network and linear rows."""

from dataclasses import replace

from netproof.formats.claims.compiler import compiled, linear_specification
from netproof.formats.claims.graph import Graph
from netproof.formats.claims.statement import Statement
from netproof.formats.models import fitted_to, load_network
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.reading import naming
from netproof.formats.toml.draft import Draft
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification


def bound(draft: Draft, model: Network) -> tuple[Network, Specification]:
    """The model itself if the claim is linear and about one run, and otherwise a `Graph`."""
    with draft.naming():
        model = fitted_to(draft.alone.inputs or model.inputs, model)
        if draft.alone.outputs not in (None, model.outputs) and _has_choice(model):
            raise InputError(
                f"outputs: the claim has {draft.alone.outputs}, but the model has "
                f"{model.outputs}. {choice_hint(model.tensors)}, or with the key tensor"
            )
        statement = draft.statement(model.inputs, model.outputs)
        if specification := linear_specification(statement):
            return model, specification
        return graph_of(statement, (model, *_other(statement, model)))


def graph_of(
    statement: Statement, models: tuple[Network, ...], horizon: int = 1, must_return: bool = True
) -> tuple[Graph, Specification]:
    from netproof.search.probes import doubts_about

    graph, specification = compiled(statement, models, horizon, must_return)
    return graph, replace(specification, notes=doubts_about(graph, specification))


def _has_choice(model: Network) -> bool:
    return len(model.tensors) > 1 and model.tensor is None and not model.head


def _other(statement: Statement, model: Network) -> list[Network]:
    if statement.other is None:
        return []
    with naming("other"):
        tensor = model.tensor if statement.tensor is None else statement.tensor
        other = fitted_to(model.inputs, load_network(statement.other, tensor))
        if (other.inputs, other.outputs) != (model.inputs, model.outputs):
            raise InputError(
                f"{statement.other} has {other.inputs} inputs and {other.outputs} outputs, but "
                f"the model has {model.inputs} and {model.outputs}"
            )
    return [other]
