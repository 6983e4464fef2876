"""netproof supports: the capabilities that the VNN-LIB 2.0 standard lets tools ask about."""

import typer

from netproof.cli.output import say
from netproof.model.errors import InputError

CONTEXT_SETTINGS = {"ignore_unknown_options": True, "allow_extra_args": True}


def supports(context: typer.Context) -> None:
    """Print one capability, a value on each line, as the VNN-LIB 2.0 standard asks.

    \b
    --onnx-opset-versions               --onnx-element-types
    --onnx-operators                    --vnnlib-versions
    --hidden-node-theories              --multiple-input-output-theories
    --multiple-network-theories         --multiple-node-comparison-theories
    --arithmetic-complexity-theories    --optimised-disjunctive-reasoning
    --serialise-assignments
    """
    capabilities = _capabilities()
    if len(context.args) != 1 or context.args[0] not in capabilities:
        raise InputError(f"ask for one of {', '.join(capabilities)}")
    for line in capabilities[context.args[0]]:
        say(line)


def _capabilities() -> dict[str, list[str]]:
    from netproof.formats.onnx.reader import NEWEST_OPSET, OLDEST_OPSET
    from netproof.lowering.operators.catalogue import short_name, supported

    return {
        "--onnx-opset-versions": [str(OLDEST_OPSET), str(NEWEST_OPSET)],
        "--onnx-element-types": ["float32", "real"],
        "--onnx-operators": sorted(set(map(short_name, supported()))),
        "--vnnlib-versions": ["1.0", "2.0"],
        "--hidden-node-theories": ["NH", "H"],
        "--multiple-input-output-theories": ["SIO", "MIO"],
        "--multiple-network-theories": ["SNET", "MENET", "MINET", "MNET"],
        "--multiple-node-comparison-theories": ["SNC", "MNC"],
        "--arithmetic-complexity-theories": ["BND", "OUTC", "LIN", "POLY"],
        "--optimised-disjunctive-reasoning": ["true"],
        "--serialise-assignments": ["false"],
    }
