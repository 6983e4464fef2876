"""A model's local functions, written out at each call as onnxruntime does."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from netproof.formats.onnx.file import MAX_NODES, ModelFile
from netproof.formats.onnx.schema import STANDARD_DOMAINS, Message, ModelProto, fresh_prefix
from netproof.model.errors import InputError

MAX_DEPTH = 50
MAX_EXPANDED_BYTES = 2**27
_BUILT_IN = "ai.onnx", "com.microsoft", "com.ms."  # how the domains of a runtime's own start
_STABLE_FROM = 13  # from this opset on, an operator that we read changes only with its operands


def expanded(file: ModelFile) -> ModelFile:
    """The same model with no functions."""
    if not file.model.functions:
        return file
    model = ModelProto.FromString(file.content)
    nodes = list(_Expansion(model).nodes(model.graph.node))
    del model.graph.node[:]
    del model.functions[:]
    model.graph.node.extend(nodes)
    return ModelFile(model.SerializeToString())


def _domain(name: str) -> str:
    return "" if name in STANDARD_DOMAINS else name


class _Expansion:
    def __init__(self, model: Message) -> None:
        self._model, self._prefix = model, fresh_prefix(model.graph)
        self._versions = {_domain(entry.domain): entry.version for entry in model.opset_import}
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._calls, self._nodes, self._bytes = count(), 0, 0
        if len(self._functions) < len(model.functions):
            raise InputError("it defines a function twice; export the model again")
        for function in model.functions:
            if not function.domain or function.domain.startswith(_BUILT_IN):
                raise InputError(
                    f"its function {function.name!r} is in the domain {function.domain!r}, where "
                    "a runtime may take an operator of its own instead; give it another domain"
                )

    def nodes(self, nodes: Sequence[Message], depth: int = 0) -> Iterator[Message]:
        for position, node in enumerate(nodes):
            if not (function := self._functions.get((node.domain, node.op_type, node.overload))):
                (copy := type(node)()).CopyFrom(node)
                yield copy
            elif depth < MAX_DEPTH:
                place = node.name or f"{node.op_type}#{position + 1}"
                yield from self.nodes(list(self._body(function, node, place)), depth + 1)
            else:
                raise InputError(
                    f"its function {function.name!r} calls itself, or lies deeper than the limit "
                    f"of {MAX_DEPTH} calls"
                )

    def _body(self, function: Message, call: Message, place: str) -> Iterator[Message]:
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise InputError(f"node {place!r} does not fit its function; export the model again")
        self._count(function)
        self._import_for(function)
        prefix = f"{self._prefix}{next(self._calls)}/"
        names = dict.fromkeys(["", *function.input], "")
        names |= zip(function.input, call.input, strict=False)
        passed_on = []  # outputs that are inputs too, or are given twice
        for own, outer in zip(function.output, call.output, strict=False):
            if outer and names.setdefault(own, outer) != outer:
                passed_on.append(type(call)(op_type="Identity", input=[names[own]], output=[outer]))
        given = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        for position, stored in enumerate(function.node):
            (node := type(stored)()).CopyFrom(stored)
            node.name = f"{place}/{stored.name or position + 1}"
            for tensors in node.input, node.output:
                tensors[:] = [names.get(name, prefix + name) for name in tensors]
            self._bind(node, given)
            self._count(node)
            yield node
        yield from passed_on

    def _bind(self, node: Message, given: Mapping[str, Message]) -> None:
        """An attribute that refers to one which was left out is left out too."""
        for place, attribute in reversed(list(enumerate(node.attribute))):
            name, reference = attribute.name, attribute.ref_attr_name
            if reference in given:
                self._count(given[reference], is_node=False)
                attribute.CopyFrom(given[reference])
                attribute.name = name
            elif reference:
                del node.attribute[place]

    def _import_for(self, function: Message) -> None:
        """Its nodes are read in the model's opsets."""
        for entry in function.opset_import:
            if (domain := _domain(entry.domain)) not in self._versions:
                self._versions[domain] = entry.version
                self._model.opset_import.append(entry)
            versions = sorted({self._versions[domain], entry.version})
            if not domain and len(versions) > 1 and versions[0] < _STABLE_FROM:
                raise InputError(
                    f"it and its function {function.name!r} import the opsets {versions}, in "
                    "which operators differ; export the model again"
                )

    def _count(self, part: Message, is_node: bool = True) -> None:
        """A call counts as a node, since it may expand to none."""
        self._nodes, self._bytes = self._nodes + is_node, self._bytes + part.ByteSize()
        if self._nodes > 3 * MAX_NODES or self._bytes > MAX_EXPANDED_BYTES:
            raise InputError(
                f"written out, its functions pass the limit of {MAX_NODES:,} nodes or "
                f"{MAX_EXPANDED_BYTES:,} bytes"
            )
