"""The keys `integers` and `[one_hot]`, joined with what the model says of its inputs."""

from collections.abc import Collection
from dataclasses import replace

from netproof.claims.statement import Kind, Statement, Symbol
from netproof.claims.vocabulary import Vocabulary
from netproof.claims.whole_inputs import IS_TRUNCATED, with_model_names
from netproof.formats.toml import values
from netproof.formats.toml.boxes import as_name
from netproof.formats.toml.values import Table
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Names
from netproof.runtimes.model import Model, WholeInput


def read_discrete(
    document: Table, words: Vocabulary, names: Names, is_loop: bool, model: Model | None
) -> tuple[Names, list[Symbol]]:
    """The names with their groups and categories, and all that is a whole number, in order."""
    kinds = (Kind.STATE, Kind.DISTURBANCE) if is_loop else (Kind.INPUT,)
    with naming("integers"):
        whole = set(_symbols(document.get("integers", []), words, kinds))
    with naming("one_hot"):
        if (stated := values.table(document.get("one_hot", {}))) and is_loop:
            raise InputError("a loop has no groups; keep the category as one of its integers")
    owners: dict[int, str] = {}
    groups = []
    for title, members in stated.items():
        with naming(f"one_hot.{title if title.isidentifier() else quoted(title)}"):
            if words.knows(title) or not title.isidentifier():
                raise InputError("a group needs a name of its own, made of letters, digits and _")
            for _, i in (symbols := _symbols(members, words, kinds)):
                if i in owners:
                    raise InputError(f"{names.input(i)} is already in the group {owners[i]}")
                owners[i] = title
            if not symbols[1:]:
                raise InputError("a group needs two inputs or more; list a flag under integers")
        groups.append((title, tuple(sorted(i for _, i in symbols))))
    names = replace(names, groups=tuple(groups))
    if model:
        names = with_model_names(names, model)
        names = replace(names, groups=tuple((as_name(title), g) for title, g in names.groups))
        whole |= {Symbol(Kind.INPUT, i) for i in model.whole_inputs}
    return names, sorted(whole | {Symbol(Kind.INPUT, i) for _, g in names.groups for i in g})


def unlisted_inputs(
    document: Table, words: Vocabulary, model: Model | None
) -> dict[int, WholeInput]:
    """The model's whole inputs that the claim does not list under `integers`."""
    if not (model and model.whole_inputs):
        return {}
    listed = {i for _, i in _symbols(document.get("integers", []), words, (Kind.INPUT,))}
    return {i: taken for i, taken in model.whole_inputs.items() if i not in listed}


def require_unread(statement: Statement, truncated: Collection[int]) -> None:
    """A claim about whole values covers the fractions between them only if nothing sees those."""
    for i in truncated if statement.other else ():
        raise InputError(f"other: {statement.names.input(i)}: {IS_TRUNCATED}")
    for term in (*statement.terms, *statement.definitions.values()) if truncated else ():
        for word, ((kind, i), _) in term.uses.items():
            if kind is Kind.INPUT and i in truncated:
                raise InputError(f"{term.key}: {quoted(term.text)}: {word}: {IS_TRUNCATED}")


def _symbols(value: object, words: Vocabulary, kinds: tuple[Kind, ...]) -> list[Symbol]:
    symbols = []
    for name in values.names(value if isinstance(value, list) else [value]) if value != [] else ():
        if (symbol := words.symbol(name)).kind not in kinds:
            raise InputError(f"{quoted(name)} is {symbol.kind}, not {' or '.join(kinds)}")
        symbols.append(symbol)
    return symbols
