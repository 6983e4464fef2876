"""A claim as TOML text or as a dictionary, as described in docs/specifications.md."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from netproof.claims.compiler import linear_specification
from netproof.claims.statement import Statement
from netproof.claims.vocabulary import are_plain_names
from netproof.formats.toml.boxes import as_name
from netproof.formats.toml.tables import read_statement
from netproof.formats.toml.values import Table, parse_tables, table_of
from netproof.model.errors import InputError, naming
from netproof.model.specification import Specification
from netproof.runtimes.model import Model


class Draft:
    """A claim that has not yet met its model."""

    def __init__(self, document: Table, path: Path | None, needs_claim: bool) -> None:
        self._document, self._path, self._needs_claim = document, path, needs_claim
        self.alone = self._read(document, None)  # so that mistakes are found before a model is

    def statement(self, model: Model, *further: Model) -> Statement:
        """A claim that does not name the inputs takes the model's names, if it uses any or if the
        model has categories."""
        alone, document = self.alone, self._document
        is_discrete = bool(model.whole_inputs or model.one_hot) and not alone.loop
        if not (is_discrete or alone.lacking):
            is_sized = (model.inputs, model.outputs) == (alone.inputs, alone.outputs)
            return alone if is_sized else self._read(document, model)
        if not alone.names.inputs and alone.inputs in (None, model.inputs):
            document = document | self._named_by(model)
        return self._read(document, model)

    def _named_by(self, model: Model) -> Table:
        from netproof.formats.onnx.labels import labels_of

        labels, defined = labels_of(model), self._document.get("define")
        names = list(map(as_name, labels.columns or labels.inputs or ()))
        own = {*self.alone.names.outputs, *(defined if isinstance(defined, dict) else ())}
        fits = len(names) == model.inputs and are_plain_names(names) and own.isdisjoint(names)
        return {"inputs": names} if fits else {}

    def _read(self, document: Table, model: Model | None) -> Statement:
        folder = (self._path.parent if self._path else Path()).absolute()
        return read_statement(document, folder, model, self._needs_claim)

    def whole(self) -> Statement:
        """For jobs that have no model to ask."""
        if self.alone.lacking:
            raise InputError(self.alone.lacking)
        return self.alone

    def claim(self) -> "Specification | Draft":
        """What jobs take. Version 1 means the same for every model, so it is compiled at once."""
        return self.linear() if self.alone.version == 1 else self

    def naming(self) -> AbstractContextManager[None]:
        return naming(self._path) if self._path else nullcontext()

    def linear(self) -> Specification:
        statement = self.whole()
        if not (statement.loop or statement.is_pair or (statement.inputs and statement.outputs)):
            raise InputError("there is no model to take the sizes from; state inputs and outputs")
        if specification := linear_specification(statement, self._needs_claim):
            return specification
        raise not_linear(statement, "this")


def read_toml(text: str, path: Path | None = None, needs_claim: bool = True) -> Draft:
    """Without `needs_claim`, a region may have no conditions."""
    document = parse_tables(text)
    if not document:
        raise InputError("the file is empty; it needs inputs, outputs and a [[region]]")
    return Draft(document, path, needs_claim)


def read_dictionary(claim: Mapping[str, Any], needs_claim: bool = True) -> Draft:
    """A dictionary is version 2 unless it says otherwise."""
    return Draft({"version": 2, **table_of(claim)}, None, needs_claim)


def not_linear(statement: Statement, job: str) -> InputError:
    return InputError(
        f"the claim {statement.subject}, and {job} takes only linear claims about one run of the "
        "model; use verify, check, margin, range, lean, report, export or batch"
    )
