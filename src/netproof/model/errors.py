"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, number or setting cannot be used. The message names it, the cause and the cure."""
