"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, number or setting cannot be used. The message names it, the cause and the cure."""


class NoAnswer(InputError):
    """A job that has no `unknown` among its results could not give one of them."""
