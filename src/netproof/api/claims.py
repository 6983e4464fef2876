"""Where a version 2 claim meets its model, and becomes a network and linear rows."""

from dataclasses import replace

from netproof.formats.claims.compiler import compiled, linear_specification
from netproof.formats.claims.statement import Statement
from netproof.formats.models import as_claimed, fitted_to, load_network
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.reading import naming
from netproof.formats.specifications import check_fit
from netproof.formats.toml.draft import Draft
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification


def bound(draft: Draft, model: Network) -> tuple[Network, Specification]:
    """The model itself if the claim is linear and about one run, and otherwise a `Graph`."""
    from netproof.search.probes import doubts_about

    statement, models = stated(draft, model)
    with draft.naming():
        if specification := linear_specification(statement):
            check_fit(specification, network := as_claimed(specification, models[0]))
            return network, specification
        graph, specification = compiled(statement, models)
        return graph, replace(specification, notes=doubts_about(graph, specification))


def stated(draft: Draft, model: Network) -> tuple[Statement, tuple[Network, ...]]:
    """The claim at the model's sizes; and the model, with any other."""
    with draft.naming():
        model = fitted_to(draft.alone.inputs or model.inputs, model)
        if draft.alone.outputs not in (None, model.outputs) and _has_choice(model):
            raise InputError(
                f"outputs: the claim has {draft.alone.outputs}, but the model has "
                f"{model.outputs}. {choice_hint(model.tensors)}, or with the key tensor"
            )
        if draft.alone.outputs not in (None, model.outputs) and model.head == "ArgMax":
            raise InputError(
                f"outputs: the claim has {draft.alone.outputs}, but the model's final ArgMax "
                f"chooses among {model.outputs} scores, and its index is not supported in terms; "
                "name each score, and state a class or put `scores = true` at the top of the claim"
            )
        statement = draft.statement(model.inputs, model.outputs)
        return statement, (model, *_other(statement, model))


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
