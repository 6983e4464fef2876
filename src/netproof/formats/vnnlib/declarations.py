"""The variables of a query: `X_0` and `Y_0` in version 1.0, tensors of networks in 2.0.

Inputs have the keys 0, 1, ... and outputs ~0, ~1, ..., as in `Linear`. They are counted network by
network in row-major order, with a network's hidden tensors after its outputs.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import prod

from netproof.formats.vnnlib.syntax import Form, LineError, operator_of
from netproof.model.errors import InputError, quoted

MAX_VARIABLES = 10_000_000
MAX_NETWORKS = 64
_SCALAR = re.compile(r"([XY])_?([0-9]{1,9})", re.IGNORECASE)
_INDEXED = re.compile(r"([A-Za-z][\w-]*)\s*(?:\[([0-9,\s]{0,400})\])?", re.ASCII)
_EQUAL, _ISOMORPHIC = "equal-to", "isomorphic-to"


class Scalars:
    """Variables declared one by one."""

    def __init__(self) -> None:
        self._keys: dict[str, int] = {}
        self._names: dict[int, str] = {}

    def declare(self, form: Form) -> None:
        match form[1:]:
            case [str(name), str(sort)] | [str(name), [], str(sort)]:
                pass
            case _:
                raise InputError("expected (declare-const X_0 Real) or (declare-fun X_0 () Real)")
        parts = _SCALAR.fullmatch(name.strip("|"))
        if not parts:
            raise InputError(f"{quoted(name)} must be named X_0, X_1, ... or Y_0, Y_1, ...")
        if sort.lower() != "real":
            raise InputError(f"the sort {quoted(sort)} is not supported; declare {name} as Real")
        key = int(parts[2]) if parts[1] in "Xx" else ~int(parts[2])
        if key in self._names:
            raise InputError(f"{name} is declared twice; remove one declaration")
        self._names[key] = parts[0]
        self._keys[parts[0].upper()] = key

    def key(self, name: str) -> int:
        key = self._keys.get(name.strip("|").upper())
        if key is None:
            raise InputError(f"{quoted(name)} is not a number or a variable declared above")
        return key

    def name(self, key: int) -> str:
        return self._names[key]

    def as_interfaces(self) -> "Interfaces":
        """One network, with a real tensor of one element for each variable."""
        inputs, outputs = self.sizes()
        x, y = (
            tuple(DeclaredTensor(self._names[key], "real", ()) for key in keys)
            for keys in (range(inputs), range(-1, ~outputs, -1))
        )
        (interfaces := Interfaces()).add(Interface("model", x, (), y))
        return interfaces

    def sizes(self) -> tuple[int, int]:
        inputs = sum(key >= 0 for key in self._names)
        outputs = len(self._names) - inputs
        for letter, keys in ("X", range(inputs or 1)), ("Y", range(-1, ~(outputs or 1), -1)):
            for index, key in enumerate(keys):
                if key not in self._names:
                    raise InputError(
                        f"{letter}_{index} is not declared; declare every input and output, from 0"
                    )
        return inputs, outputs


@dataclass(frozen=True)
class DeclaredTensor:
    name: str
    element_type: str  # in lower case
    shape: tuple[int, ...]
    node: str | None = None  # the name that a hidden tensor has in the model's file

    @property
    def size(self) -> int:
        return prod(self.shape)

    def offset(self, indices: tuple[int, ...]) -> int:
        """The place of an element in row-major order."""
        if len(indices) != len(self.shape) or any(map(int.__ge__, indices, self.shape)):
            raise InputError(
                f"{self.name}{list(indices)} does not fit the shape {list(self.shape)}; "
                "give one index for each dimension, counting from 0"
            )
        offset = 0
        for index, extent in zip(indices, self.shape, strict=True):
            offset = offset * extent + index
        return offset

    def element(self, offset: int) -> str:
        indices: list[str] = []
        for extent in reversed(self.shape):
            offset, place = divmod(offset, extent)
            indices.insert(0, str(place))
        return self.name + (f"[{','.join(indices)}]" if indices else "")


def size_of(tensors: Sequence[DeclaredTensor]) -> int:
    return sum(tensor.size for tensor in tensors)


@dataclass(frozen=True)
class Interface:
    """A `declare-network`."""

    name: str
    inputs: tuple[DeclaredTensor, ...]
    hidden: tuple[DeclaredTensor, ...]
    outputs: tuple[DeclaredTensor, ...]
    equal_to: str | None = None
    isomorphic_to: str | None = None
    initialized: bool = False
    first_input: int = 0  # among those of all networks
    first_output: int = 0

    @property
    def tensors(self) -> tuple[DeclaredTensor, ...]:
        """In the order of an assignment."""
        return *self.inputs, *self.hidden, *self.outputs

    @property
    def source(self) -> str:
        """The network whose model it has."""
        return self.equal_to or self.name

    @property
    def input_keys(self) -> range:
        return range(self.first_input, self.first_input + size_of(self.inputs))

    @property
    def output_keys(self) -> range:
        """Those of the hidden tensors come last."""
        first = ~self.first_output
        return range(first, first - size_of(self.outputs + self.hidden), -1)

    @property
    def shapes(self) -> list[list[tuple[int, ...]]]:
        return [[tensor.shape for tensor in side] for side in (self.inputs, self.outputs)]


class Interfaces:
    """Variables declared as the tensors of networks."""

    def __init__(self) -> None:
        self.networks: dict[str, Interface] = {}
        self._tensors: dict[str, tuple[DeclaredTensor, int, bool]] = {}  # its start; is an output
        self._starts = [0], [0]  # of each input tensor and each other one, and then the end
        self._owners: tuple[list[tuple[Interface, DeclaredTensor]], ...] = [], []
        self._with_hidden_used: set[str] = set()  # by `source`
        self._inputs_used: set[int] = set()

    @property
    def is_float32(self) -> bool:
        return self._owners[0][0][1].element_type == "float32"

    @property
    def uses_hidden(self) -> bool:
        return bool(self._with_hidden_used)

    def declare(self, form: Form) -> None:
        self.add(_interface(form, *self.sizes()))

    def add(self, network: Interface) -> None:
        if network.name in self.networks:
            raise InputError(f"the network {quoted(network.name)} is declared twice; rename one")
        if len(self.networks) >= MAX_NETWORKS:
            raise InputError(f"past the limit of {MAX_NETWORKS} networks")
        self._require_relation(network)
        self.networks[network.name] = network
        for side, tensors in enumerate([network.inputs, network.outputs + network.hidden]):
            for tensor in tensors:
                if tensor.name in self._tensors:
                    raise InputError(f"two tensors have the same name, {tensor.name}; rename one")
                self._tensors[tensor.name] = tensor, self._starts[side][-1], bool(side)
                self._starts[side].append(self._starts[side][-1] + tensor.size)
                self._owners[side].append((network, tensor))
        if max(self.sizes()) > MAX_VARIABLES:
            raise InputError(f"past the limit of {MAX_VARIABLES:,} inputs, or as many outputs")
        types = {tensor.element_type for tensor, _, _ in self._tensors.values()}
        if types not in ({"real"}, {"float32"}):
            raise InputError(
                f"the element type {' with '.join(map(quoted, sorted(types)))} is not supported; "
                "declare all tensors real, or all float32"
            )

    def _require_relation(self, network: Interface) -> None:
        if (name := network.equal_to or network.isomorphic_to) is None:
            return
        place = f"({_EQUAL if network.equal_to else _ISOMORPHIC} {name})"
        if (other := self.networks.get(name)) is None:
            raise InputError(f"{place}: no network of that name is declared above")
        if original := other.equal_to or other.isomorphic_to:
            raise InputError(f"{place}: {name} itself refers to {original}; refer to that one")
        if network.shapes != other.shapes:
            raise InputError(f"{place}: declare inputs and outputs of the shapes that {name} has")

    def key(self, element: str) -> int:
        name, indices = _indexed(element)
        if name not in self._tensors:
            raise InputError(f"{quoted(name)} is not declared; check its spelling and letter case")
        tensor, start, is_output = self._tensors[name]
        place = start + tensor.offset(indices)
        if tensor.node is not None:
            self._with_hidden_used.add(self.locate(~place)[0].source)
        if not is_output:
            self._inputs_used.add(place)
        return ~place if is_output else place

    def require_inputs_used(self) -> None:
        """A short file can declare millions, which must not cost as much to refuse."""
        if (key := next(k for k in count() if k not in self._inputs_used)) < self.sizes()[0]:
            raise InputError(
                f"the input {self.name(key)} is unbounded: no assertion has it; give every input "
                "a lower and an upper bound"
            )

    def locate(self, key: int) -> tuple[Interface, DeclaredTensor, int]:
        """A variable's network and tensor, and its place in that."""
        place, starts = max(key, ~key), self._starts[key < 0]
        number = bisect_right(starts, place) - 1
        return *self._owners[key < 0][number], place - starts[number]

    def name(self, key: int) -> str:
        _, tensor, offset = self.locate(key)
        return tensor.element(offset)

    def sizes(self) -> tuple[int, int]:
        return self._starts[0][-1], self._starts[1][-1]

    def hidden_read(self, network: Interface) -> tuple[DeclaredTensor, ...]:
        """What its model must give after its own outputs: nothing, unless an assertion uses a
        hidden tensor, and then those of all the networks that have that model."""
        if network.source not in self._with_hidden_used:
            return ()
        found: dict[str | None, DeclaredTensor] = {}
        for each in (n for n in self.networks.values() if n.source == network.source):
            for tensor in each.hidden:
                if found.setdefault(tensor.node, tensor).shape != tensor.shape:
                    raise InputError(f"{tensor.name} and {found[tensor.node].name} differ in shape")
        return tuple(found.values())


def _interface(form: Form, first_input: int, first_output: int) -> Interface:
    if len(form) < 2 or not isinstance(form[1], str):
        raise InputError("declare-network needs a name")
    tensors: dict[str, list[DeclaredTensor]] = {
        f"declare-{k}": [] for k in ("input", "hidden", "output")
    }
    relations, initialized = dict[str, str](), False
    for entry in form[2:]:
        kind = operator_of(entry) if isinstance(entry, Form) else entry
        if isinstance(entry, str) or kind not in (*tensors, _EQUAL, _ISOMORPHIC):
            raise InputError(f"{quoted(kind)} is not supported inside declare-network")
        try:
            if kind in tensors:
                tensors[kind].append(_tensor(entry, kind))
            elif relations or len(entry) != 2 or not isinstance(entry[1], str):
                raise InputError(f"a network may have one ({_EQUAL} NAME) or ({_ISOMORPHIC} NAME)")
            else:
                relations[kind] = entry[1]
        except InputError as error:
            raise LineError(entry.line, error) from error
        initialized |= kind == "declare-input" and entry[-1] == "initialized"
    inputs, hidden, outputs = map(tuple, tensors.values())
    if not (inputs and outputs):
        raise InputError("a network needs a declare-input and a declare-output")
    related = relations.get(_EQUAL), relations.get(_ISOMORPHIC)
    return Interface(
        form[1], inputs, hidden, outputs, *related, initialized, first_input, first_output
    )


def _tensor(entry: Form, kind: str) -> DeclaredTensor:
    match kind, entry[1:]:
        case (
            ("declare-input" | "declare-output", [str(name), str(layout)])
            | ("declare-input", [str(name), str(layout), "initialized"])
            | ("declare-hidden", [str(name), str(layout), str()])
        ) if _INDEXED.fullmatch(name) and "[" not in name and "[" in layout:
            element_type, shape = _indexed(layout)
        case _:
            raise InputError(f"expected a name, a type and a shape, as in ({kind} X real [1,2])")
    if not 0 < prod(shape) <= MAX_VARIABLES:
        raise InputError(f"{name} must have between 1 and the limit of {MAX_VARIABLES:,} elements")
    node = re.sub(r"\\(.)", r"\1", str(entry[3]).strip('"')) if kind == "declare-hidden" else None
    return DeclaredTensor(name, element_type.lower(), shape, node)


def _indexed(text: str) -> tuple[str, tuple[int, ...]]:
    parts = _INDEXED.fullmatch(text)
    if not parts:
        raise InputError(f"{quoted(text)} is not a name with whole numbers, such as X[0,1]")
    return parts[1], tuple(map(int, (parts[2] or "").replace(",", " ").split()))
