"""Certificates that were made when a model was read as other layers."""

from netproof.analyses.loading import SpecificationSource, load_problem
from netproof.claims.problem import Problem
from netproof.formats.onnx.reader import earlier_reading
from netproof.model.certificate import Certificate


def as_certified(
    problem: Problem, specification: SpecificationSource, proof: Certificate
) -> Problem:
    """The problem on the earlier reading of its model, if the certificate is about that."""
    if not problem.network.is_quantised or problem.has_network_of(proof):
        return problem
    model = earlier_reading(problem.model)
    earlier = load_problem(model, specification) if model else problem
    return earlier if earlier.has_network_of(proof) else problem
