"""The Lean files that say what is claimed: the network, the specification and the theorems."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from netproof.exporting.lean.models import Gate, NamedCurve, activation, gates
from netproof.exporting.lean.outcome import GRAPH_THEOREMS, THEOREMS
from netproof.exporting.lean.terms import as_source
from netproof.exporting.lean.words import format_of
from netproof.formats.wording.rows import case_text, row_text
from netproof.model.network import Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic

CLAIMS = {Arithmetic.REAL: "HoldsExactly", Arithmetic.FLOAT32: "HoldsInFloat32"}
# Beyond this, raw literals and no compiled code make the file four times quicker to read.
_MOST_COMPILED_WEIGHTS = 1000
# Long lists of numbers need more than Lean's default limits.
LIMITS = "set_option maxHeartbeats 0\nset_option maxRecDepth 100000\n"


def listed(items: Iterable[object], joint: str = ", ") -> str:
    return f"[{joint.join(map(str, items))}]"


def network_source(network: Network) -> str:
    words = format_of(network)
    numbers = range(1, len(network.layers) + 1)
    is_large = network.dense_weights > _MOST_COMPILED_WEIGHTS
    keyword, literal = ("noncomputable def", "nat_lit ") if is_large else ("def", "")
    layers = "\n".join(_layer(network, number, keyword, literal) for number in numbers)
    return f"""\
import Netproof.Statement.Network
/-! The network, in {words.name} words. Each line is a neuron: its activation, bias and weights.
Its digest, as in certificates, is {network.digest}. -/
namespace Claim
open Netproof
{LIMITS}
{layers}
{keyword} network : Network where
  format := .{words.name}
  inputs := {network.inputs}
  outputs := {network.outputs}
  neurons := List.flatten {listed(f"layer{number}" for number in numbers)}

end Claim
"""


def _layer(network: Network, number: int, keyword: str, literal: str) -> str:
    layer, words = network.layers[number - 1], format_of(network)
    reads = " ++ ".join(
        f"List.range' {network.starts[source]} {network.widths[source]}" for source in layer.sources
    )
    neurons = ",\n".join(
        f"  ⟨reads{number}, {as_source(activation(layer.activation, p, words))}, {bias}, "
        f"{listed(literal + word for word in words.words(weights))}⟩"
        for p, bias, weights in zip(
            layer.parameters, words.words(layer.bias), layer.map.dense(), strict=True
        )
    )
    return (
        f"def reads{number} : List Nat := {reads}\n\n"
        f"/-- Variables {network.starts[number]} to {network.starts[number + 1] - 1}. -/\n"
        f"{keyword} layer{number} : List Neuron := [\n{neurons}]\n"
    )


def graph_source(network: Network, function_error: Fraction) -> str:
    layers, curves = [], dict[NamedCurve, str]()

    def source(gate: Gate) -> str:
        terms, pairs, bias, _, extra = map(as_source, gate.term)
        curve = curves.setdefault(gate.curve, f"curve{len(curves)}")
        return f"⟨{terms}, {pairs}, {bias}, {curve}, {extra}⟩"

    for number, layer in enumerate(network.layers, start=1):
        own = listed(map(source, gates(network, layer)), ",\n   ")
        layers.append(
            f"/-- Variables {network.starts[number]} to {network.starts[number + 1] - 1}. -/\n"
            f"def layer{number} : List Gate :=\n  {own}\n"
        )
    named = "".join(
        f'def {own} : Curve :=\n  (Curve.named "{curve.name}" {as_source(list(curve.parameters))})'
        ".get (by decide +kernel)\n"
        for curve, own in curves.items()
    )
    body = "\n".join([named, *layers])
    return f"""\
import Netproof.Statement.Graph
/-! The graph. Each line is a gate: its terms, pairs, bias, curve and extra roundings.
Its digest, as in certificates, is {network.digest}. -/
namespace Claim
open Netproof
{LIMITS}
{body}
def graph : Graph where
  inputs := {network.inputs}
  outputs := {network.outputs}
  roundsInputs := {as_source(network.rounds_inputs)}
  functionError := {as_source(function_error)}
  gates := List.flatten {listed(f"layer{k + 1}" for k in range(len(layers)))}

end Claim
"""


def specification_source(specification: Specification) -> str:
    regions = "\n".join(_region(k, region) for k, region in enumerate(specification.regions))
    names = listed(f"region{k}" for k in range(len(specification.regions)))
    return f"""\
import Netproof.Statement.Regions
/-! The regions of input, each with the cases that must not occur there. -/
namespace Claim
open Netproof
{LIMITS}
{regions}
def regions : List Region := {names}

end Claim
"""


def _region(number: int, region: Region) -> str:
    box = listed(f"({low}, {high})" for low, high in zip(region.lower, region.upper, strict=True))
    lines = [_comment(region.name), f"def region{number} : Region where", f"  box := {box}"]
    if region.constraints:
        constraints = [(row_text(row), _row(row)) for row in region.constraints]
        lines += _commented_list("constraints", constraints)
    cases = [(case_text(case), listed(map(_row, case), ",\n     ")) for case in region.cases]
    return "\n".join([*lines, *_commented_list("unsafeCases", cases), ""])


def _commented_list(field: str, items: Sequence[tuple[str, str]]) -> Iterator[str]:
    yield f"  {field} := [" + "]" * (not items)
    for count, (comment, item) in enumerate(items, start=1):
        yield f"    {_comment(comment)}"
        yield f"    {item}{']' if count == len(items) else ','}"


def _comment(text: str) -> str:
    """A line comment ends only at a line break, so users' text cannot get out of it."""
    return "-- " + re.sub(r"\s+", " ", "".join(c if c.isprintable() else " " for c in text))


def _row(row: Row) -> str:
    fields = [
        f"{name} := {_terms(terms)}"
        for name, terms in (("outputs", row.outputs), ("inputs", row.inputs))
        if terms
    ]
    fields += [f"constant := {row.constant}", f"strict := {str(row.strict).lower()}"]
    return f"{{ {', '.join(fields)} }}"


def _terms(terms: Iterable[tuple[int, Fraction]]) -> str:
    return listed(f"({index}, {coefficient})" for index, coefficient in terms)


def proof_file(body: str) -> str:
    return f"""\
import Netproof
import Claim.Network
import Claim.Specification
/-! Proof data. Nothing here has to be read or trusted. -/
namespace Claim.Proof
open Netproof
{LIMITS}set_option Elab.async false
noncomputable section

{body}
end
end Claim.Proof
"""


def _theorem(arithmetic: Arithmetic, is_graph: bool) -> str:
    theorem = (GRAPH_THEOREMS if is_graph else THEOREMS)[arithmetic]
    claim = f"{CLAIMS[arithmetic]} network"
    if is_graph:
        claim = f"graph.Holds (rounds := {as_source(arithmetic is Arithmetic.FLOAT32)})"
    return (
        f"{textwrap.fill(f'/-- {theorem.meaning} -/', 100)}\n"
        f"theorem {theorem.name} : {claim} regions := Proof.{arithmetic}\n"
    )


def claim_source(arithmetics: Iterable[Arithmetic], is_graph: bool = False) -> str:
    theorems = "\n".join(_theorem(arithmetic, is_graph) for arithmetic in arithmetics)
    return f"""\
import Claim.Network
import Claim.Specification
import Claim.Proof
/-!
What is claimed. `lake build` checks it.

To know what it means, read `Claim/Network.lean`, `Claim/Specification.lean` and the files in
`library/Netproof/Statement/`. Everything else is proof.
-/
open Netproof Claim

{theorems}"""
