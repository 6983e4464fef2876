"""Exit statuses. Scripts rely on them, so a failure of our own must never look like a verdict."""

import os
import sys
import traceback
from collections.abc import Callable
from enum import IntEnum
from functools import wraps

import typer

from netproof.cli.output import warn
from netproof.model.errors import InputError


class Status(IntEnum):
    DONE = 0  # holds, accepted or done
    REFUTED = 1  # violated or rejected
    BAD_INPUT = 2
    UNKNOWN = 3
    FAILED = 70  # EX_SOFTWARE of sysexits.h
    INTERRUPTED = 130  # 128 + SIGINT
    OUTPUT_CLOSED = 141  # 128 + SIGPIPE


def status_of(verdict: str) -> Status:
    return {"holds": Status.DONE, "violated": Status.REFUTED, "unknown": Status.UNKNOWN}[verdict]


def guarded(command: Callable[..., Status | None]) -> Callable[..., None]:
    """Make a command exit with the status that it returns, or the one that its failure means."""

    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            status = command(**arguments) or Status.DONE
            sys.stdout.flush()
        except (typer.Exit, typer.BadParameter):
            raise
        except Exception as error:
            status = report_failure(error)
        raise typer.Exit(status)

    return run


def report_failure(error: Exception) -> Status:
    if isinstance(error, InputError):
        warn(f"error: {error}")
        return Status.BAD_INPUT
    if isinstance(error, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return Status.OUTPUT_CLOSED
    traceback.print_exception(error)
    warn("error: netproof itself failed. This says nothing about the model or the claim.")
    return Status.FAILED
