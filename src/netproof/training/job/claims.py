"""The claim that a run of `train` is given, before and after it has met a model."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from netproof.analyses import loading
from netproof.claims.logic.boxes import Box
from netproof.claims.problem import Problem
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.writer import to_onnx
from netproof.formats.specifications import ClaimFile
from netproof.model.errors import InputError
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.specification import Specification
from netproof.runtimes.model import Model
from netproof.training.claim import TrainingClaim
from netproof.training.samples import require_learnable
from netproof.training.xor import parity_specification, xor_specification

MOST_BITS = 10


class GivenClaim:
    """`inputs` and `outputs` are None where it leaves the count to the model."""

    def __init__(self, problem: loading.SpecificationSource) -> None:
        claim = _built_in(problem) or problem
        path = Path(claim) if isinstance(claim, str | PathLike) else None
        if path and not path.suffix and not path.exists():
            raise InputError(
                f"{problem}: no such problem; give xor, parity-N, a TOML or a CSV file"
            )
        self._source = loading.without_hidden(claim, "train")
        read = loading.read_claim(self._source)
        stated = read if isinstance(read, Specification) else read.alone
        self.inputs, self.outputs = stated.inputs, stated.outputs
        self.names = read.naming if isinstance(read, Specification) else read.alone.names

    def on(self, model: Model) -> Problem:
        """As `verify` would read it."""
        return loading.load_problem(model, self._source)

    def on_new_model(
        self, inputs: int | None, outputs: int | None, metadata: dict[str, str]
    ) -> Problem:
        """On a stand-in, which has the sizes and the metadata that the trained model will."""
        if not (inputs and outputs):
            with loading.naming_source(self._source):
                raise InputError(
                    "there is no model to take the sizes from; state inputs and outputs"
                )
        layer = Layer((0,), Dense(np.ones((outputs, inputs))), np.zeros(outputs))
        return self.on(read_onnx(to_onnx(Network(inputs, (layer,)), metadata), Path()))

    def to_train(self, problem: Problem) -> TrainingClaim:
        with loading.naming_source(self._source):
            claim = TrainingClaim.of(problem)
            require_learnable(claim.rows)
        return claim

    def domain_for(self, model: Model) -> Box | None:
        source = self._source
        return source.domain_for(model.inputs, model) if isinstance(source, ClaimFile) else None


def _built_in(problem: loading.SpecificationSource) -> Specification | None:
    name = problem.strip().lower() if isinstance(problem, str) else ""
    if name == "xor":
        return xor_specification()
    if match := re.fullmatch(r"parity[-_ ]?([0-9]{1,9})", name):
        if not 1 <= int(match[1]) <= MOST_BITS:
            raise InputError(f"{problem}: parity is trained for 1 to {MOST_BITS} bits")
        return parity_specification(int(match[1]))
    return None
