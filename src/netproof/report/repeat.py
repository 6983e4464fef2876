"""The files that a report is about, and the commands that repeat it in one folder.

No folder of the user's is named, since a report is made to be passed on.
"""

import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from netproof.claims.statement import Statement
from netproof.formats.reading import opened, sha256_of
from netproof.report.examples import as_argument
from netproof.runtimes.model import Model

_APART = "second-model/"  # for the other model's files, if a name is taken
_OTHER = re.compile(rb"""\s*["']?other["']?\s*=""")


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str | None = None  # None if the caller gave an object instead of a file


@dataclass(frozen=True)
class Sources:
    model: Source
    claim: Source
    more: Sequence[Source] = ()  # external weights, and the claim's other model
    moved: str | None = None  # the other model's name here, if the claim looks for it elsewhere
    line: int | None = None  # where the claim does so, if that is one line of plain text
    networks: Sequence[str] = ()  # NAME=FILE for each, if a query's are given by name


def sources_of(
    model: Path | None, claim: Path | None, other: Path | None, models: Sequence[Model]
) -> Sources:
    """`other` is the claim's second model."""
    first, *rest = models
    files = _files_of(model, first.side_files) if model else [Source("the network")]
    stated = _hashed(claim, claim.name) if claim else Source("The specification")
    if other is None:
        return Sources(files[0], stated, files[1:])
    others = _files_of(other, rest[0].side_files if rest else ())
    taken = {file.name: file for file in [*files, stated]}
    if any(taken.get(file.name, file) != file for file in others):
        others = [replace(file, name=_APART + file.name) for file in others]
    sources = Sources(files[0], stated, list(dict.fromkeys(files + others))[1:])
    if claim is None:
        return sources
    line, path = _statement_of_other(claim)
    is_found = path is not None and Path(path) == Path(others[0].name)
    return sources if is_found else replace(sources, moved=others[0].name, line=line)


def with_networks(sources: Sources, statement: Statement, models: Sequence[Model]) -> Sources:
    """The models that the claim's terms call are named too."""
    called = zip(statement.networks.values(), models[statement.own_models :], strict=True)
    own = (_files_of(path, model.side_files) for path, model in called if isinstance(path, Path))
    return replace(sources, more=list(dict.fromkeys(chain(sources.more, *own))))


def with_named(sources: Sources, named: Mapping[str, tuple[Path | None, Model]]) -> Sources:
    """A query's models. One whose file's name is taken goes in a folder with its number."""
    files, networks = dict[str, Source](), []
    for number, (name, (path, model)) in enumerate(named.items(), start=1):
        if path is None:
            return sources
        own = _files_of(path, model.side_files)
        if any(files.get(file.name, file) != file for file in own):
            own = [replace(file, name=f"model-{number}/{file.name}") for file in own]
        files |= {file.name: file for file in own}
        networks.append(f"{name}={own[0].name}")
    first, *more = files.values()
    return replace(sources, model=first, more=more, networks=networks)


def _files_of(model: Path, side_files: Sequence[Path]) -> list[Source]:
    """External weights are named from the model's own folder, as the model names them."""
    weights = [_hashed(path, os.path.relpath(path, model.parent)) for path in side_files]
    return [_hashed(model, model.name), *weights]


def _hashed(path: Path, name: str) -> Source:
    return Source(name, sha256_of(path))


def _statement_of_other(claim: Path) -> tuple[int | None, str | None]:
    """The number of the line with the key `other`, and its value. The key precedes any table."""
    for number, line in enumerate(opened(claim).readlines(), start=1):
        if _OTHER.match(line):
            try:
                return number, str(tomllib.loads(line.decode().strip())["other"])
            except ValueError:
                break
    return None, None


def commands(
    sources: Sources,
    for_all: Sequence[str],
    for_search: Sequence[str],
    for_check: Sequence[str] | None,
    for_report: Sequence[str],
) -> list[str]:
    """The lists are options. The search is that of `verify` and of `report`, and `for_check` is
    None if there is no proof."""
    if not (sources.model.sha256 and sources.claim.sha256):
        return []
    lines, claim = [], as_argument(sources.claim.name)
    if sources.moved and sources.line:
        copy = as_argument(f"local-{sources.claim.name}")
        lines, claim = [f"sed {_redirection(sources.line, sources.moved)} {claim} > {copy}"], copy
    files = [claim] if sources.networks else [as_argument(sources.model.name), claim]
    for_all = [*(shlex.quote(f"--network={each}") for each in sources.networks), *for_all]
    search = ["netproof verify", *files, *for_all, *for_search]
    if for_check is not None:
        lines += [" ".join([*search, "--certificate proof.cert"])]
        lines += [" ".join(["netproof check", *files, "proof.cert", *for_all, *for_check])]
    else:
        lines += [" ".join(search)]
    return [*lines, " ".join(["netproof report", *search[1:], *for_report, "--out report.html"])]


def _redirection(line: int, name: str) -> str:
    """A script for sed that makes the line give `other` this name."""
    in_toml = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\u{ord(found[0]):04x}", name)
    in_sed = re.sub(r"[\\&|]", r"\\\g<0>", in_toml)
    return shlex.quote(f'{line}s|.*|other = "{in_sed}"|')
