"""A query's statement, on only the whole numbers that its models take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from netproof.claims.logic.boxes import NoWholeNumber, whole_part
from netproof.claims.statement import StatedRegion, Statement
from netproof.claims.whole_inputs import require_stated
from netproof.formats.vnnlib.runs import Arrangement
from netproof.formats.vnnlib.statements import FALSE
from netproof.model.errors import InputError, naming
from netproof.runtimes.model import Model, WholeInput


def on_whole_inputs(statement: Statement, found: Arrangement, models: Sequence[Model]) -> Statement:
    """`models` has one for each run. The compiler refuses any whole input that this leaves real."""
    places, whole = {key: place for place, key in enumerate(found.free)}, dict[int, WholeInput]()
    for number, (run, model) in enumerate(zip(found.runs, models, strict=True)):
        for i, taken in model.whole_inputs.items():
            if found.is_pair and any(each.whole_inputs.get(i) != taken for each in models):
                continue
            place = places.get(run.network.first_input + i)
            is_own = not (number and found.is_pair)
            if place is not None and is_own and not taken.is_cast:
                whole[place] = taken
    if not whole:
        return statement
    parts = tuple(filter(None, (_narrowed(part, whole, statement) for part in statement.parts)))
    if not parts and statement.float32_query is None:
        raise InputError("its bounds leave no whole number for an input that a model takes as one")
    if not parts:
        return replace(statement, parts=(replace(statement.parts[0], where=(FALSE,)),))
    return replace(statement, parts=parts, integers=tuple(sorted(whole)))


def _narrowed(
    part: StatedRegion, whole: Mapping[int, WholeInput], statement: Statement
) -> StatedRegion | None:
    box, change, anew = list(part.box), list(part.change or ()), dict(part.anew)
    for i, taken in whole.items():
        with naming(statement.name_in_box(i)):
            try:
                for ends in box[i], anew.get(i, box[i]):
                    require_stated(taken, ends, is_query=True)
                box[i] = whole_part(box[i])
                change[i : i + 1] = map(whole_part, change[i : i + 1])
                anew |= {i: whole_part(anew[i])} if i in anew else {}
            except NoWholeNumber:
                return None
    return replace(part, box=box, change=change or None, anew=anew)
