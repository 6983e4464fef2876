"""`MODEL SPEC`, or a VNN-LIB 2.0 `QUERY` with a `--network NAME=PATH` for each of its networks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from netproof.model.errors import InputError, quoted

ModelOrQuery = Annotated[
    Path, Argument(metavar="MODEL", help="ONNX, .tflite or .nnet; with --network, the query.")
]
SpecIfAny = Annotated[
    Path | None, Argument(metavar="SPEC", help="The claim: a VNN-LIB or TOML file.")
]
Networks = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=PATH", help="The model of a VNN-LIB 2.0 query's network. May be repeated."
    ),
]


def usage_of(command: str, rest: str = "") -> str:
    return f"write `{command} MODEL SPEC{rest}`, or `{command} QUERY{rest} --network NAME=PATH`"


def models_and_claim(
    first: Path, second: Path | None, networks: list[str] | None, usage: str
) -> tuple[Path | dict[str, Path], Path]:
    """A MODEL may also be a list of networks, as VNN-COMP gives one to its scripts."""
    from netproof.formats.instances import by_name, is_network_list, locate_models

    if second is not None and not networks:
        return locate_models(str(first), Path()) if is_network_list(str(first)) else first, second
    if second is not None or not networks:
        raise InputError(usage)
    pairs = [(name.strip(), path) for name, _, path in (n.partition("=") for n in networks)]
    if lone := [text for text, pair in zip(networks, pairs, strict=True) if not all(pair)]:
        raise InputError(f"--network {quoted(lone[0])}: write NAME=PATH, with the query's NAME")
    return {name: Path(path).expanduser() for name, path in by_name(pairs).items()}, first
