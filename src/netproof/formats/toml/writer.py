"""A specification as TOML text that reads back as the same claim."""

import json
from collections.abc import Iterable, Iterator
from fractions import Fraction

from netproof.claims.logic.classes import class_claim
from netproof.claims.numbers import number_text
from netproof.formats.wording.rows import requirement_text, row_text
from netproof.model.errors import InputError
from netproof.model.specification import Region, Specification


def toml_text(specification: Specification) -> str:
    regions = specification.regions
    has_sets = any(region.has_sets for region in regions)
    lines = [
        f"version = {1 + has_sets}",
        f"inputs = {specification.inputs}",
        f"outputs = {specification.outputs}",
    ]
    if specification.scores is not None:
        lines.append(f"scores = {json.dumps(specification.scores)}")
    if len({(region.integers, region.one_hot) for region in regions}) > 1:
        raise InputError("its regions have different whole numbers, which TOML cannot state")
    if has_sets and regions[0].integers:
        lines.append(f"integers = {_inputs(regions[0].integers)}")
        groups = enumerate(regions[0].one_hot, start=1)
        lines += ["", "[one_hot]", *(f"group{n} = {_inputs(group)}" for n, group in groups)]
    for region in regions:
        lines += ["", "[[region]]", *_region_lines(region, specification.outputs)]
    return "\n".join(lines) + "\n"


def _region_lines(region: Region, outputs: int) -> Iterator[str]:
    yield f"name = {_string(region.name)}"
    pairs = zip(region.lower, region.upper, strict=True)
    yield f"bounds = {_list(_list(map(_number, pair)) for pair in pairs)}"
    if ball := region.ball:
        for key, numbers in ("point", ball.centre), ("radius", ball.radii):
            entries = (f"x{i} = {_number(n)}" for i, n in zip(ball.inputs, numbers, strict=True))
            yield f"{key} = {{ {', '.join(entries)} }}"
        yield f"norm = {ball.norm}"
    if region.constraints:
        yield f"where = {_list(_string(row_text(row)) for row in region.constraints)}"
    cases = region.cases
    if claim := class_claim(region, outputs):
        margin, cases = claim
        yield f"class = {region.label}"
        if margin is not None:
            yield f"margin = {_number(margin)}"
    if cases:
        yield f"conditions = {_list(_string(requirement_text(case)) for case in cases)}"


def _inputs(places: Iterable[int]) -> str:
    return _list(f'"x{i}"' for i in places)


def _list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _string(text: str) -> str:
    """JSON's escapes are TOML's too, but JSON leaves the delete character bare."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _number(number: Fraction) -> str:
    text = number_text(number)
    return _string(text) if "/" in text else text
