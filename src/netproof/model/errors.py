"""The one error that users are meant to see, and how its message names a place."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, number or setting cannot be used. The message names it, the cause and the cure."""


class NoAnswer(InputError):
    """A job that has no `unknown` among its results could not give one of them."""


class Unrunnable(InputError):
    """A runtime does not take the model."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file, line or key in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def quoted(text: str) -> str:
    """A piece of a user's file, cut short and escaped for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def caused_by(error: BaseException | None, kind: type[InputError]) -> bool:
    """Whether it is of that kind, or was before `naming` put a place in front of it."""
    return error is not None and (isinstance(error, kind) or caused_by(error.__cause__, kind))
