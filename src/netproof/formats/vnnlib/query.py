"""A whole VNN-LIB file: what its commands declare and assert."""

import re
from functools import cached_property

from netproof.claims.logic.formula import Formula, RowPool, joined
from netproof.formats.vnnlib.assertions import Assertions
from netproof.formats.vnnlib.binary32 import Binary32Assertions
from netproof.formats.vnnlib.declarations import Interfaces, Scalars
from netproof.formats.vnnlib.nonlinear import NonlinearTerms
from netproof.formats.vnnlib.syntax import Form, LineError, forms_of, operator_of, unwrapped
from netproof.model.errors import InputError, quoted

# Commands that ask for the answer or tune a solver, and change nothing about the claim.
_SETTINGS = frozenset({"set-logic", "set-info", "set-option"})
_REQUESTS = frozenset({"check-sat", "get-model", "get-value", "exit"})


def parse_query(text: str) -> "Query":
    query = Query()
    for form in forms_of(text):
        query.run(form)
    if not query.asserted:
        raise InputError("nothing is asserted; a query needs declarations and (assert ...) lines")
    if query.is_version_2 and any(n.initialized for n in query.interfaces.networks.values()):
        raise InputError("an initialized input is not supported; give its value with assertions")
    return query


class Query:
    """What the commands so far declare, and assert to be unsafe."""

    def __init__(self) -> None:
        self.variables: Scalars | Interfaces = Scalars()
        self.rows, self.terms = RowPool(), NonlinearTerms()
        self.asserted: list[Formula] = []
        self._assertions = Assertions(self.variables.key, self.rows, self.terms)
        self._started = self._answered = False

    @property
    def is_version_2(self) -> bool:
        return isinstance(self.variables, Interfaces)

    @property
    def is_float32(self) -> bool | None:
        """None in version 1.0, which has no element types."""
        return self.variables.is_float32 if isinstance(self.variables, Interfaces) else None

    @cached_property
    def interfaces(self) -> Interfaces:
        variables = self.variables
        return variables if isinstance(variables, Interfaces) else variables.as_interfaces()

    @cached_property
    def formula(self) -> Formula:
        return joined(self.asserted, every=True)

    def run(self, form: Form) -> None:
        try:
            self._command(form)
        except LineError:
            raise
        except InputError as error:
            raise LineError(form.line, error) from error

    def _command(self, form: Form) -> None:
        if isinstance(inner := unwrapped(form), Form):
            form = inner
        command = operator_of(form)
        if command in _SETTINGS or command in _REQUESTS:
            self._answered |= command in _REQUESTS
        elif self._answered:
            raise InputError(
                f"{quoted(command)} follows check-sat or exit; put one query in a file"
            )
        elif command == "vnnlib-version":
            if len(form) != 2 or not re.fullmatch(r"<?[12]\.\d+>?", str(form[1])):
                raise InputError("this VNN-LIB version is not supported; only 1.0 and 2.x are")
        else:
            self._state(command, form)
            self._started = True

    def _state(self, command: str, form: Form) -> None:
        takes_networks = not self._started or (self.is_version_2 and not self.asserted)
        if command == "assert":
            if len(form) != 2:
                raise InputError("assert takes one condition; check the parentheses, or use 'and'")
            self.asserted.append(self._assertions.formula(form[1]))
        elif command in ("declare-const", "declare-fun") and isinstance(self.variables, Scalars):
            self.variables.declare(form)
        elif command == "declare-network" and takes_networks:
            self._declare_network(form)
        elif command in ("declare-network", "declare-const", "declare-fun"):
            raise InputError(
                "every declare-network must come before the assertions, and without declare-const"
            )
        else:
            raise InputError(f"the command {quoted(command)} is not supported")

    def _declare_network(self, form: Form) -> None:
        if not isinstance(self.variables, Interfaces):
            self.variables = Interfaces()
        self.variables.declare(form)
        reader = Binary32Assertions if self.variables.is_float32 else Assertions
        self._assertions = reader(self.variables.key, self.rows, self.terms)
