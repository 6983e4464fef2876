"""A statement in plain words, with its terms as they were written."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from netproof.claims.graph import ClaimGraph
from netproof.claims.logic.boxes import Box
from netproof.claims.numbers import counted, number_text
from netproof.claims.statement import Loop, StatedRegion, Statement, Term
from netproof.formats.wording.rows import ball_text, box_texts, class_text, scores_text
from netproof.model.curve import Interval
from netproof.model.specification import NUMBERED


class Section(NamedTuple):
    title: str
    lists: list[tuple[str, list[str]]]  # a heading, and lines that are joined by "and"


def topic_of(statement: Statement) -> str:
    """To follow "a claim about"."""
    if statement.loop:
        kind = "a closed loop" + " in continuous time" * statement.is_continuous
        return f"{kind} with {counted(len(statement.loop.state), 'state variable')}"
    if statement.is_query and statement.networks:
        return "several networks"
    if statement.other:
        return f"a run of the model and a run of {statement.other.name}"
    return "two runs of the model" if statement.is_pair else "one run of the model"


def sections_of(statement: Statement) -> Iterator[Section]:
    names, loop = statement.names, statement.loop
    lists = [("takes", [", ".join(names.inputs)]), ("gives", [", ".join(names.outputs)])]
    if loop:
        lists[0] = "takes", [", ".join(_plain(term) for term in loop.observe)]
    if loop and loop.period:
        lists.append(("runs", [f"every {number_text(loop.period)}, and its outputs are held"]))
    if statement.tensor is not None:
        lists.append(("in its output", [str(statement.tensor)]))
    if statement.scores is not None:
        lists.append(("as outputs", [scores_text(statement.scores)]))
    if said := [(heading, lines) for heading, lines in lists if any(lines)]:
        yield Section("The model", said)
    if statement.networks and not statement.is_query:
        paths = ((n, p) for n, p in statement.networks.items() if isinstance(p, Path))
        if called := [f"{name} is {path.name}" for name, path in paths]:
            yield Section("Further networks", [("here", called)])
    if defined := [f"{name} = {_plain(term)}" for name, term in statement.definitions.items()]:
        yield Section("Definitions", [("let", defined)])
    if loop:
        yield Section(
            "At every instant" if loop.period else "At each step", list(_loop_lists(loop))
        )
    for part in statement.parts:
        yield Section(part.name, [entry for entry in _part_lists(statement, part) if entry[1]])


def meaning_of_primes(statement: Statement) -> list[str]:
    if statement.is_continuous:
        has_primes = any(term.has_prime for term in statement.terms)
        return ["A prime (') means the value at the next sample."] * has_primes
    if statement.loop:
        return ["A prime (') means the value at the next step."]
    has_primes = statement.is_pair and not statement.is_query  # which has names for both runs
    second = f", which uses {statement.other.name}" if statement.other else ""
    return [f"A prime (') means the value in the second run{second}."] * has_primes


def input_names(graph: ClaimGraph) -> tuple[str, ...]:
    statement = graph.statement
    if loop := statement.loop:
        later = (
            f"{name} at step {n}" for n in range(graph.network.inputs) for name in loop.disturbances
        )
        return tuple(islice(chain(loop.state, later), graph.network.inputs))
    names = list(map(statement.names.input, range(graph.models[0].inputs)))
    first, second = graph.states[0], graph.states[-1]
    anew = {names[i] for part in statement.parts for i in part.anew}
    moved = (name for name in names if first[name] != second[name])
    further = (f"{name}'" if name in anew else f"the change of {name}" for name in moved)
    return (*names, *statement.unknowns, *further)


def _loop_lists(loop: Loop) -> Iterator[tuple[str, list[str]]]:
    if loop.disturbances:
        name, whole = loop.disturbances.__getitem__, loop.whole_disturbances
        yield "for any", list(box_texts(loop.disturbance_box, name, whole))
    pairs = zip(loop.state, loop.next, strict=True)
    if loop.period:
        yield "the plant is", [f"d{name}/dt = {_plain(term)}" for name, term in pairs]
    else:
        yield "next", [f"{name}' = {_plain(term)}" for name, term in pairs]


def _part_lists(statement: Statement, part: StatedRegion) -> Iterator[tuple[str, list[str]]]:
    claimed = _texts(part.conditions)
    if part.label is not None:
        claimed.insert(0, class_text(part.label, part.margin, statement.names))
    ball = [ball_text(part.ball, statement.name_in_box)] if part.ball else []
    region = _bounds(statement, part.box) + ball + _texts(part.where)
    yield "starting from" if statement.loop else "wherever", region
    if part.change:
        yield "changed by", _changes(statement, part.change, part.anew)
    if not statement.loop:
        yield "always", claimed
    elif part.steps is None:
        yield "forever", claimed
    elif period := statement.loop.period:
        end = number_text(part.steps * period)
        yield f"from time 0 to {end}", claimed
        yield f"at time {end}", _texts(part.at_last)
        yield "at some sample", _texts(part.eventually)
    else:
        yield f"at steps 0 to {part.steps:,}", claimed
        yield f"at step {part.steps:,}", _texts(part.at_last)
        yield "at some step", _texts(part.eventually)


def _bounds(statement: Statement, box: Box) -> list[str]:
    whole = statement.integers
    is_alike = len(box) > 3 and len(set(box)) == 1 and len(whole) in (0, len(box))
    is_plain = not (statement.loop or statement.names.groups or statement.names.categories)
    if is_plain and (statement.inputs is None or is_alike):
        return list(box_texts(box[:1], lambda _: "every input", whole))
    names = NUMBERED if statement.loop else statement.names
    return list(box_texts(box, statement.name_in_box, whole, names))


def _changes(statement: Statement, box: Box, anew: Mapping[int, Interval]) -> list[str]:
    def text(i: int, name: str) -> str:
        low, high = map(number_text, box[i])
        return f"{low if low == high else f'{low} to {high}'} in {name}"

    if len(set(box)) == 1 and (statement.inputs is None or box[1:]) and not anew:
        return [text(0, "every input")]
    names, moved = statement.names, (i for i, ends in enumerate(box) if any(ends))
    grouped = {i for _, group in names.groups for i in group} | dict(names.categories).keys()
    titles = [title for title, group in names.groups if group[0] in anew]
    titles += [names.input(i) for i, _ in names.categories if i in anew]
    ranges = (
        f"any whole number from {low} to {high} for {names.input(i)}"
        for i, (low, high) in anew.items()
        if i not in grouped
    )
    steps = [text(i, names.input(i)) for i in moved if i not in anew]
    return [*steps, *(f"any category for {title}" for title in titles), *ranges]


def _texts(conditions: Iterable[Term]) -> list[str]:
    """The parts of one condition each keep its whole text."""
    return list(dict.fromkeys(map(_plain, conditions)))


def _plain(term: Term) -> str:
    return " ".join(term.text.split())
