"""A self-contained Lake project: the claim, its proof and a copy of the library."""

from collections.abc import Sequence
from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.lean import statement
from netproof.lean.proof import proof_source
from netproof.lean.steps import RegionProof
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic

_LIBRARY = Path(__file__).parent / "library"
_LAKEFILE = """\
# Written by netproof.
name = "claim"
defaultTargets = ["Claim"]

[[require]]
name = "netproof"
path = "library"

[[lean_lib]]
name = "Claim"
# The kernel recurses on the variables, so large networks need a deep stack.
weakLeanArgs = ["--tstack=400000"]
"""
_OURS = ("lakefile.toml", "lean-toolchain", "Claim.lean", "Claim", "library")
_OTHER_PROJECTS = ("lakefile.lean", "lake-manifest.json")


def library_sources() -> dict[str, bytes]:
    files = [_LIBRARY / name for name in ("lakefile.toml", "lean-toolchain", "Netproof.lean")]
    files += sorted((_LIBRARY / "Netproof").rglob("*.lean"))
    return {path.relative_to(_LIBRARY).as_posix(): path.read_bytes() for path in files}


def write_files(directory: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        write_atomically(directory / name, content)


def require_room(directory: Path) -> None:
    """A project may replace an earlier one of ours, but nobody else's files."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory}: this is a file; name a folder for the Lean project")
    lakefile, signature = directory / "lakefile.toml", _LAKEFILE.splitlines()[0].encode()
    if lakefile.is_file() and lakefile.read_bytes().startswith(signature):
        return
    for name in (*_OURS, *_OTHER_PROJECTS):
        if (directory / name).exists():
            raise InputError(f"{directory}: already has {name}; name a new or empty folder")


def write_project(
    directory: Path,
    network: Network,
    specification: Specification,
    proofs: Sequence[RegionProof],
    arithmetics: Sequence[Arithmetic],
) -> None:
    library = library_sources()
    sources = {
        "lakefile.toml": _LAKEFILE,
        "Claim.lean": statement.claim_source(arithmetics),
        "Claim/Network.lean": statement.network_source(network),
        "Claim/Specification.lean": statement.specification_source(specification),
        "Claim/Proof.lean": proof_source(proofs, arithmetics),
    }
    write_files(directory, {name: text.encode() for name, text in sources.items()})
    write_files(directory, {"lean-toolchain": library["lean-toolchain"]})
    write_files(directory / "library", library)
