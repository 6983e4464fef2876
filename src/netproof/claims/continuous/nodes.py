"""The nodes of a plant by itself: walking them, copying them, and making a network of them."""

from collections.abc import Callable, Iterable, Sequence

from netproof.claims.layers import Layout, is_partial
from netproof.claims.logic import linear
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.program import PRODUCT, Node, Program, keys_of, only_key, scaled
from netproof.model.network import Network


class Formulas(Program):
    """Nodes that are only ever copied, so their coefficients stay as they are."""

    def guards(self) -> list[Linear]:
        """The values that may be undefined, which count even if they cancel."""
        return [{~n: ONE} for n, node in enumerate(self.nodes) if is_partial(node)]

    def stored(self, form: Linear) -> Linear:
        return form

    def _factor(self, form: Linear) -> Linear:
        return form if only_key(form) is not None else self.curve("identity", form)


class PlantProgram(Program):
    """An operand of a product is not marked as a factor, so the search leaves it to interval
    arithmetic. That is enough within one short step, from a state whose bounds are tight."""

    def curve(self, name: str, operand: Linear, *parameters: float) -> Linear:
        if name == "identity":  # as a division, it shares a layer with those
            return super().curve("divide", operand, 1.0)
        return super().curve(name, operand, *parameters)

    def _factor(self, form: Linear) -> Linear:
        return (
            own if only_key(own := self.stored(form)) is not None else self.curve("identity", own)
        )

    def network(self, inputs: int, outputs: Sequence[Linear]) -> Network:
        """It also computes every node that may be undefined."""
        stored = list(map(self.stored, outputs)) or [{}]
        return Layout(self.nodes, max(inputs, 1), [], {}).lay_out(stored)


class StepProgram(PlantProgram):
    """The search narrows the argument of every curve, at the price of a pass through all earlier
    steps. So a sine and a cosine share theirs, and a square in a higher term is a product."""

    is_higher = False

    def __init__(self) -> None:
        super().__init__()
        self._squared: list[Linear] = []

    def curve(self, name: str, operand: Linear, *parameters: float) -> Linear:
        if name == "square" and operand not in self._squared:
            if self.is_higher:
                return self._node(PRODUCT, (self._factor(operand),) * 2)
            self._squared.append(operand)
        if name in ("sin", "cos") and len(keys_of([operand])) > 1:
            operand = super().curve("factor", operand)
        return super().curve(name, operand, *parameters)


def reached(nodes: Sequence[Node], forms: Iterable[Linear]) -> list[int]:
    """The keys that the forms depend on: the inputs, then the nodes in the order of computing."""
    found = set(waiting := keys_of(forms))
    while waiting:
        if (key := waiting.pop()) < 0:
            waiting += (new := set(keys_of(nodes[~key].operands)) - found)
            found |= new
    return sorted(found, reverse=True)


def substituted(form: Linear, values: dict[int, Linear]) -> Linear:
    return linear.total({None: c} if k is None else scaled(values[k], c) for k, c in form.items())


def copied(
    nodes: Sequence[Node], forms: Sequence[Linear], into: Program, given: Callable[[int], Linear]
) -> list[Linear]:
    """The same forms in another program, where `given` has the value of each input."""
    values: dict[int, Linear] = {}
    for key in reached(nodes, forms):
        if key >= 0:
            values[key] = given(key)
            continue
        node = nodes[~key]
        operands, into.place = [substituted(form, values) for form in node.operands], node.place
        if node.kind == PRODUCT:
            values[key] = into.times(*operands)
        elif node.kind == "identity":
            values[key] = operands[0]
        else:
            values[key] = into.curve(node.kind, operands[0], *node.parameters)
    return [substituted(form, values) for form in forms]
