"""From the settings that users give to those that the search takes."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from fractions import Fraction
from typing import TYPE_CHECKING

from netproof.claims.numbers import parse_number
from netproof.model.errors import InputError, naming
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Assumption

if TYPE_CHECKING:
    from netproof.runtimes.model import Model
    from netproof.search.options import Options

Number = Fraction | int | float | str
Assumed = Iterable[str] | str | None  # names, as for `--assume`
Progress = Callable[[float, int], None]  # the share of the regions proved, and the cells seen


def exact(number: Number) -> Fraction:
    """The number as it was written: 0.2 and "0.2" are both 1/5."""
    return number if isinstance(number, Fraction) else parse_number(str(number))


def arithmetics_for(
    choice: str | None, claim: Specification | None = None, models: Iterable["Model"] = ()
) -> tuple[Arithmetic, ...]:
    """By default a VNN-LIB 2.0 query gets its element type, an integer model its own arithmetic,
    and any other claim both."""
    if choice is None and claim and claim.float32_query is not None:
        return (Arithmetic.FLOAT32 if claim.float32_query else Arithmetic.REAL,)
    if choice is None and any(model.is_integer for model in models):
        return (Arithmetic.FLOAT32,)
    if choice is None or choice == "both":
        return tuple(Arithmetic)
    if choice not in tuple(Arithmetic):
        raise InputError(f"there is no arithmetic {choice!r}: choose real, float32 or both")
    return (Arithmetic(choice),)


def search_options(
    timeout: float | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    assume: Assumed = (),
) -> "Options":
    from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
    from netproof.search.options import Options

    if timeout is not None and not timeout >= 0:
        raise InputError(f"the timeout must be 0 seconds or more, not {timeout}")
    if jobs < 1:
        raise InputError(f"the number of jobs must be 1 or more, not {jobs}")
    with naming("the function error"):
        error = DEFAULT_FUNCTION_ERROR if function_error is None else exact(function_error)
    if not 0 <= error <= 1:
        raise InputError(f"the function error must be between 0 and 1, not {function_error}")
    return Options(timeout, jobs, error, assumptions_named(assume), executor, progress)


def assumptions_named(names: Assumed) -> frozenset[Assumption]:
    """A name is spelled as after `--assume`, or as results list it."""
    known = {assumption.flag: assumption for assumption in Assumption}
    listed = [names] if isinstance(names, str) else names or ()
    flags = [
        re.sub(r"[ _]", "-", n.strip().lower()) for name in listed for n in str(name).split(",")
    ]
    if unknown := [flag for flag in flags if flag not in known]:
        raise InputError(f"there is no assumption {unknown[0]!r}: choose {', '.join(known)}")
    return frozenset(known[flag] for flag in flags)
