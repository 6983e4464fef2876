"""Fitting a claim to a model that takes whole numbers or declares one-hot groups."""

import math
from dataclasses import replace
from fractions import Fraction

from netproof.claims.logic.boxes import NoWholeNumber, on_whole_numbers
from netproof.claims.logic.regions import NEVER, below_box
from netproof.claims.numbers import number_text
from netproof.model.curve import Interval
from netproof.model.errors import InputError, caused_by, naming, quoted
from netproof.model.specification import Names, Region, Specification
from netproof.runtimes.model import Model, WholeInput

IS_TRUNCATED = (
    "the model takes it as a float, and cuts off any fraction; to make the claim about whole "
    "numbers only, list it under `integers` in a TOML claim of version 2"
)


def require_taken(taken: WholeInput, ends: Interval | None, is_whole: bool) -> None:
    wanted = f"the model takes only whole numbers from {taken.least:,} to {taken.most:,} there"
    if not (ends and is_whole):
        raise InputError(f"{wanted}; make the term of argmax, if, whole constants and integers")
    if ends[0] < taken.least or ends[1] > taken.most:
        raise InputError(f"{wanted}, but it can be {number_text(ends[ends[0] >= taken.least])}")


def require_categories(taken: WholeInput, ends: Interval | None, source: WholeInput | None) -> None:
    """Of a term that a model is given. `source` is how the claim's own model takes the input that
    the term is, if it is one."""
    if source and source.categories and taken.categories not in ((), source.categories):
        raise InputError("the two models list its categories differently")
    if taken.values and ends:
        listed = source and source.values
        if set(listed) - set(taken.values) if listed else _has_gap(taken, *ends):
            raise InputError(f"it must be {taken.wording}, but may be a number between those")


def require_stated(taken: WholeInput, ends: Interval, is_query: bool = False) -> None:
    """An encoder may take numbers that it does not list, and those are not read. So bounds go from
    one category to another, and a query, which knows no categories, may span no gap."""
    if taken.is_cast and (ends[0] % 1 or ends[1] % 1):
        raise InputError("the model truncates it to an index, so give it whole numbers as bounds")
    if taken.values and (low := math.ceil(ends[0])) <= (high := math.floor(ends[1])):
        if not (taken.takes(low) and taken.takes(high)):
            raise InputError(f"it is {taken.wording}, so give it those as bounds")
        if is_query and _has_gap(taken, low, high):
            raise InputError(f"it is {taken.wording}, so give each of those a disjunct of its own")


def _has_gap(taken: WholeInput, low: Fraction | int, high: Fraction | int) -> bool:
    return sum(low <= value <= high for value in taken.values) <= high - low


def with_model_names(names: Names, model: Model) -> Names:
    """With the model's categories, and those of its groups that the claim does not state again."""
    stated = {group for _, group in names.groups}
    declared = ((title, tuple(sorted(group))) for title, group in model.one_hot.items())
    groups = [(title, group) for title, group in declared if group not in stated]
    for title, group in groups:
        for own, members in names.groups:
            if own == title or not set(members).isdisjoint(group):
                raise InputError(f"one_hot.{own}: it differs from the model's {quoted(title)}")
    whole = sorted(model.whole_inputs.items())
    categories = tuple((i, taken.categories) for i, taken in whole if taken.categories)
    return replace(names, groups=(*names.groups, *groups), categories=categories)


def on_model_inputs(claim: Specification, model: Model) -> Specification:
    """Only the points that the model can take. A disjunct that has none is left out. A query is
    about every real number within its bounds, so the groups of a model's floats play no part."""
    model = replace(model, one_hot={}) if claim.disjuncts and model.one_hot else model
    if not (model.whole_inputs or model.one_hot):
        return claim
    names, regions = with_model_names(claim.naming, model), list[Region]()
    for number, region in enumerate(claim.regions, start=1):
        with naming(region.name):
            try:
                regions.append(_narrowed(region, names, model, claim.disjuncts))
            except InputError as error:
                is_last = not regions and number == len(claim.regions)
                is_required = is_last and claim.float32_query is None
                if is_required or not (claim.disjuncts and caused_by(error, NoWholeNumber)):
                    raise
    if claim.regions and not regions:
        regions = [_narrowed(_without_points(model), names, model)]
    has_names = claim.names or names.groups or names.categories
    return replace(claim, regions=tuple(regions), names=names if has_names else None)


def _without_points(model: Model) -> Region:
    """A VNN-LIB 2.0 query that no input meets is `unsat`, with a certificate like any other."""
    whole = model.whole_inputs
    x = tuple(Fraction(whole[i].least if i in whole else 0) for i in range(model.inputs))
    return Region("region 1", x, x, (NEVER,), (below_box(x),))


def _narrowed(region: Region, names: Names, model: Model, is_query: bool = False) -> Region:
    groups = tuple(dict.fromkeys([*region.one_hot, *(group for _, group in names.groups)]))
    integers = tuple(sorted({*region.integers, *model.whole_inputs}.union(*groups)))
    box = list(zip(region.lower, region.upper, strict=True))
    read = set(region.ball.inputs if region.ball else ())
    if any(taken.is_cast for taken in model.whole_inputs.values()):
        read |= {
            i for rows in (region.constraints, *region.cases) for r in rows for i, _ in r.inputs
        }
    for i, taken in model.whole_inputs.items():
        with naming(names.input(i)):
            if taken.is_cast and i in read and i not in region.integers and box[i][0] < box[i][1]:
                raise InputError(IS_TRUNCATED)
            require_stated(taken, box[i], is_query)
    lower, upper = zip(*on_whole_numbers(box, integers, names.groups, names.input), strict=True)
    for i, taken in model.whole_inputs.items():
        with naming(names.input(i)):
            require_taken(taken, (lower[i], upper[i]), True)
    if (lower, upper) == (region.lower, region.upper):  # which others may tell by identity
        lower, upper = region.lower, region.upper
    return replace(region, lower=lower, upper=upper, integers=integers, one_hot=groups)
