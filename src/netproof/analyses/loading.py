"""Every job takes its model, specification and certificate as paths or as loaded objects."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from netproof.claims.compiled_problem import CompiledProblem, compile_problem
from netproof.claims.compiler import linear_specification
from netproof.claims.endings import require_scores
from netproof.claims.graph import GraphRows
from netproof.claims.problem import Problem
from netproof.claims.statement import Statement
from netproof.claims.syntax import calls_in
from netproof.formats import specifications
from netproof.formats.data.names import require_same_places
from netproof.formats.files import require_distinct
from netproof.formats.models import fitted_to, load_model, model_from, with_tensor
from netproof.formats.objects.reader import LibraryModel, read_if_object
from netproof.formats.onnx.labels import labels_of, require_same_order
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.toml.draft import Draft, not_linear, read_dictionary
from netproof.formats.vnnlib.claim import QueryDraft, ReducedQuery
from netproof.formats.vnnlib.networks import QueryModels, require_names
from netproof.model import clock
from netproof.model.certificate import Certificate
from netproof.model.clock import time_limit
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Specification
from netproof.runtimes.model import Model
from netproof.runtimes.tflite.runtime import on_runtime


@runtime_checkable
class Serialisable(Protocol):
    def SerializeToString(self) -> bytes: ...


FileName = str | PathLike[str]
ModelSource = Model | FileName | bytes | Serialisable | LibraryModel
ModelSources = ModelSource | Mapping[str, ModelSource]  # by name, for a query's networks
Tensor = str | int | None  # the name or the position of the model's output that is meant
ParsedClaim = Specification | Draft | specifications.ClaimFile
SpecificationSource = ParsedClaim | FileName | Mapping[str, Any]
CertificateSource = Certificate | FileName


def load(
    model: ModelSources,
    tensor: Tensor = None,
    runtime: str | None = None,
    *,
    example: object = None,
) -> Model:
    """Read a model from an ONNX, .tflite or .nnet file, from bytes, a `ModelProto` or an
    `ONNXProgram`. With an `example` of its input, it may be a PyTorch module or a fitted
    scikit-learn estimator.

    Of a model with several outputs, `tensor` is the name or the position of the one that is
    meant, and only what feeds it is read. Verdicts on a .tflite model cover both of its runtimes,
    unless `runtime` names one. Without either, a loaded model is returned as it is.
    """
    model = read_if_object(model, example, tensor)
    return on_runtime([_loaded(model, tensor)], runtime)[0]


def _loaded(model: ModelSources, tensor: Tensor) -> Model:
    if isinstance(model, Model):
        return model if tensor is None else with_tensor(model, tensor)
    if isinstance(model, bytes | bytearray | memoryview):
        return model_from(bytes(model), tensor)
    if isinstance(model, Serialisable):
        return model_from(model.SerializeToString(), tensor)
    if isinstance(model, Mapping):
        raise InputError("only the networks of a VNN-LIB 2.0 query have names; give one model")
    if not isinstance(model, str | PathLike):
        raise InputError(
            f"a {type(model).__name__} is no model; give a path, ONNX bytes, a ModelProto, a "
            "PyTorch module or a scikit-learn estimator"
        )
    return load_model(Path(model), tensor)


def load_specification(
    specification: SpecificationSource, network: ModelSources | None = None
) -> ParsedClaim:
    """Read a claim from a VNN-LIB or TOML file or a dictionary and, given a model, see that it
    fits. One that needs its model to become linear rows is only good for passing to a job."""
    claim = read_claim(specification := parsed(specification))
    problem = None if network is None else load_problem(network, specification)
    if (query := query_in(specification)) and not query.is_whole:
        return specification
    if isinstance(claim, Specification) or claim.alone.tensor is not None:
        return claim
    if problem:
        return claim if problem.graph else problem.specification
    with claim.naming():
        return linear_specification(claim.whole()) or claim


def load_linear(specification: SpecificationSource) -> Specification:
    """For jobs that have no model yet."""
    claim = read_claim(specification)
    if isinstance(claim, Specification):
        return claim
    with claim.naming():
        return claim.linear()


def parsed(specification: SpecificationSource, needs_claim: bool = True) -> ParsedClaim:
    """For a job that looks at it more than once. Without `needs_claim`, a region may have no
    conditions."""
    if isinstance(specification, Specification) and not specification.regions:
        raise InputError("the claim has no regions; if it was not compiled in time, give its file")
    if isinstance(specification, GraphRows | QueryDraft):
        raise InputError("these rows are a claim's compiled form; give its file or dictionary")
    if isinstance(specification, Mapping):
        specification = read_dictionary(specification, needs_claim)
    if isinstance(specification, Draft):
        return specifications.ClaimFile(None, specification.claim(), specification.alone.domain)
    if isinstance(specification, Specification | specifications.ClaimFile):
        return specification
    if not isinstance(specification, str | PathLike):
        kind = type(specification).__name__
        raise InputError(f"a {kind} is no claim; give a path, or a dictionary with TOML's keys")
    return specifications.read_claim_file(Path(specification), needs_claim)


def read_claim(
    specification: SpecificationSource, needs_claim: bool = True
) -> Specification | Draft:
    found = parsed(specification, needs_claim)
    return found.claim if isinstance(found, specifications.ClaimFile) else found


def query_in(source: ParsedClaim) -> ReducedQuery | None:
    return source.query if isinstance(source, specifications.ClaimFile) else None


def without_hidden(specification: SpecificationSource, job: str) -> ParsedClaim:
    """For a job that writes the claim's model, which would have them as further outputs."""
    if (query := query_in(source := parsed(specification))) and query.query.interfaces.uses_hidden:
        with naming_source(source):
            raise InputError(f"{job} takes no assertions on hidden tensors; remove them")
    return source


def load_networks(
    model: ModelSources, source: ParsedClaim, tensor: Tensor = None, runtime: str | None = None
) -> dict[str, Model]:
    """By the names of a query's networks. One model will do if only one of them needs any."""
    query = query_in(source)
    with naming_source(source):
        if query is None:
            raise InputError("there is no declare-network; write `verify MODEL SPEC`")
        needed = require_names(query.query, model if isinstance(model, Mapping) else None)
    given = model if isinstance(model, Mapping) else {needed[0]: model}
    loaded = on_runtime([load(each, tensor) for each in given.values()], runtime)
    return dict(zip(given, loaded, strict=True))


def models_of_query(
    model: ModelSources, source: ParsedClaim, tensor: Tensor, runtime: str | None
) -> tuple[Model, ...]:
    """Those that its claim takes, once all of its networks are seen to fit theirs."""
    given, query = load_networks(model, source, tensor, runtime), query_in(source)
    assert query is not None
    with naming_source(source):
        return tuple(map(QueryModels(query.query, given).of, query.networks))


def load_problem(
    model: ModelSources,
    specification: SpecificationSource,
    tensor: Tensor = None,
    timeout: float | None = None,
    runtime: str | None = None,
) -> Problem:
    """With the `timeout` of the job that will get it. If compiling the claim takes all of that,
    the problem has no regions, and its verdict is `unknown`."""
    claim = read_claim(source := parsed(specification))
    if query_in(source):
        models = models_of_query(model, source, tensor, runtime)
    elif isinstance(claim, Specification):
        models = (load(model, tensor, runtime),)
    else:
        models = models_for(claim, load_for(claim, model, tensor), runtime)
    if isinstance(claim, Draft):
        return bound(claim, models, timeout)
    with naming_source(source):
        return specifications.problem_of(claim, models[0])


def load_for(draft: Draft, model: ModelSources, tensor: Tensor) -> Model:
    """The output that the claim or the caller names; if both do, they must agree."""
    stated = draft.alone.tensor
    return load(load(model, stated if tensor is None else tensor), stated)


def load_direct(
    model: ModelSource,
    specification: SpecificationSource,
    tensor: Tensor = None,
    job: str = "this",
    runtime: str | None = None,
) -> Problem:
    """For a job that needs the rows to be on the model itself."""
    problem = load_problem(model, specification, tensor, runtime=runtime)
    if problem.graph:
        with naming_source(specification):
            raise not_linear(problem.graph.statement, job)
    return problem


def naming_source(source: SpecificationSource) -> AbstractContextManager[None]:
    path = source.path if isinstance(source, specifications.ClaimFile) else source
    return naming(path) if isinstance(path, str | PathLike) else nullcontext()


def require_inputs_spared(outputs: Iterable[FileName | None], *sources: object) -> None:
    """Refuse outputs that would replace a source's file, a model's side file, or each other."""
    sources += tuple(m for each in sources if isinstance(each, Mapping) for m in each.values())
    inputs = [Path(source) for source in sources if isinstance(source, str | PathLike)]
    problems = [source for source in sources if isinstance(source, Problem)]
    models = [
        m for m in (*sources, *(m for p in problems for m in p.models)) if isinstance(m, Model)
    ]
    inputs += [path for model in models for path in model.side_files]
    inputs += [path for p in problems if p.graph for path in p.graph.statement.files]
    require_distinct([Path(output) for output in outputs if output is not None], inputs)


def load_certificate(certificate: CertificateSource) -> Certificate:
    if isinstance(certificate, Certificate):
        return certificate
    if not isinstance(certificate, str | PathLike):
        raise InputError("there is no certificate; a result has one only for what it has proved")
    from netproof.formats import certificates

    return certificates.load_certificate(Path(certificate))


def bound(draft: Draft, models: tuple[Model, ...], timeout: float | None = None) -> Problem:
    """On the model itself if the claim is linear and about one run, and otherwise on a graph."""
    model, began = models[0], clock.now()
    try:
        with draft.naming(), specifications.without_collection(), time_limit(timeout):
            statement = draft.statement(*models)
            if claim := linear_specification(statement):
                problem = specifications.problem_of(claim, model)
            else:
                from netproof.search.probes import require_sense

                problem = compiled = _compiled(statement, models)
                require_sense(compiled.graph, compiled.specification)
    except TimeoutError:
        nothing = Problem.of(model, Specification(model.inputs, model.outputs, ()))
        problem = replace(nothing, models=models)
    return replace(problem, seconds_spent=clock.now() - began)


def _compiled(statement: Statement, models: Sequence[Model]) -> CompiledProblem:
    if not statement.is_continuous:
        return compile_problem(statement, models)
    from netproof.claims.continuous.problem import continuous_problem

    return continuous_problem(statement, models)


def models_for(draft: Draft, model: Model, runtime: str | None = None) -> tuple[Model, ...]:
    """The model, or a row of its batch; any other; and those that terms call."""
    stated = draft.alone
    with draft.naming():
        model = fitted_to(stated.inputs or model.inputs, model)
        if stated.outputs not in (None, model.outputs):
            sizes = f"outputs: the claim has {stated.outputs}, but the model"
            if model.has_choice:
                hint = choice_hint(model.tensors)
                raise InputError(f"{sizes} has {model.outputs}. {hint}, or with the key tensor")
            if model.head == "ArgMax":
                raise InputError(
                    f"{sizes}'s final ArgMax chooses among {model.outputs} scores, and terms "
                    "cannot use its index; name each score, and state a class or put "
                    "`scores = true` at the top of the claim"
                )
        models = (model, *_other(stated, model))
        observed = [term.text for term in stated.loop.observe] if stated.loop else []
        for each in models:
            require_scores(each, stated.scores)
            require_same_order(observed or stated.names.inputs, stated.names.outputs, each)
        called = [_called(name, source, stated.scores) for name, source in stated.networks.items()]
        if called:
            _require_calls_in_order(stated, called)
    return on_runtime((*models, *called), runtime)


def _called(name: str, source: Path | Model, scores: bool | None) -> Model:
    with naming(f"networks.{name}"):
        require_scores(model := load(source), scores)
        return model


def _require_calls_in_order(statement: Statement, called: Sequence[Model]) -> None:
    """An operand that has the name of one of the network's inputs must be in that one's place."""
    labels = dict(zip(statement.networks, map(labels_of, called), strict=True))
    for term in *statement.terms, *statement.definitions.values():
        for name, operands in calls_in(term.tree):
            words = [each.rstrip("'") if isinstance(each, str) else "" for each in operands]
            known = labels[name].columns or labels[name].inputs
            with naming(f"{term.key}: {quoted(term.text)}"):
                require_same_places(words, known, "the model's inputs")


def _other(statement: Statement, model: Model) -> list[Model]:
    if statement.other is None:
        return []
    with naming("other"):
        tensor = model.tensor if statement.tensor is None else statement.tensor
        other = fitted_to(model.inputs, load_model(statement.other, tensor))
        if (other.inputs, other.outputs) != (model.inputs, model.outputs):
            raise InputError(
                f"{statement.other} has {other.inputs} inputs and {other.outputs} outputs, but "
                f"the model has {model.inputs} and {model.outputs}"
            )
        for i in model.whole_inputs.keys() | other.whole_inputs.keys():
            taken = model.whole_inputs.get(i), other.whole_inputs.get(i)
            if len({(one.categories, one.values) if one else ((), ()) for one in taken}) > 1:
                raise InputError(f"the two models list the categories of input {i} differently")
        own = labels_of(model)
        require_same_order(own.columns or own.inputs or (), own.of_outputs(model), other)
    return [other]
