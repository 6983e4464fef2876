"""The options that say how a row's inputs move, which `certify` and `train` share."""

import re
from collections.abc import Iterable
from typing import Annotated

from typer import Option

from netproof.model.errors import InputError, quoted

Norm = Annotated[
    str,
    Option(metavar="1|2|inf", help="The ball around a row. With inf, each input moves by itself."),
]
Integers = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Columns of whole numbers, which move only by whole steps."),
]
OneHot = Annotated[
    list[str] | None,
    Option(
        metavar="NAME[=A,B]",
        help="Columns of which exactly one is 1; by default those called NAME_... They do not "
        "move. May be repeated.",
    ),
]


def radius_in(lists: list[str]) -> list[str] | dict[str, str]:
    """What `--radius` was given, each time: numbers, or a number for each of some columns.

    >>> radius_in(["0.1,0.2"]), radius_in(["income=2000, net debt = 0.02", "sex=any"])
    (['0.1', '0.2'], {'income': '2000', 'net debt': '0.02', 'sex': 'any'})
    """
    if any("=" in text for text in lists):
        items = [item.strip() for text in lists for item in text.split(",") if item.strip()]
        for item in (item for item in items if "=" not in item):
            raise InputError(
                f"the radius {quoted(item)} has no column's name, but another has; write each as "
                "NAME=R, with a decimal point and no thousands separator"
            )
        return _by_name((item.rpartition("=")[::2] for item in items), "--radius")
    for text in lists:
        if re.fullmatch(r"[0-9]+,[0-9]+", text.strip()):
            raise InputError(
                f"the radius {text} could be one number or two; write {text.replace(',', '.')}, "
                "or give --radius twice"
            )
        if re.search(r"(^|[,\s])0[0-9]", text):
            raise InputError(f"the radius {text} seems to have decimal commas; write points")
    return [radius for text in lists for radius in text.replace(",", " ").split()]


def groups_in(lists: list[str] | None) -> dict[str, list[str]]:
    """What `--one-hot` was given, each time. A group without columns is found by its name.

    >>> groups_in(["sex=female,male", "home,purpose"])
    {'sex': ['female', 'male'], 'home': [], 'purpose': []}
    """
    pairs = list[tuple[str, str]]()
    for text in lists or ():
        pairs += [text.partition("=")[::2]] if "=" in text else [(x, "") for x in text.split(",")]
    groups = _by_name(pairs, "--one-hot")
    return {name: [x.strip() for x in text.split(",") if text] for name, text in groups.items()}


def _by_name(pairs: Iterable[tuple[str, str]], option: str) -> dict[str, str]:
    found = {}
    for name, value in pairs:
        if name.strip() in found:
            raise InputError(f"{option} names {quoted(name.strip())} twice")
        found[name.strip()] = value.strip()
    return found
