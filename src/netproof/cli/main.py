"""The `netproof` command. Only the module of the command that was asked for is imported."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from netproof.cli.output import say
from netproof.cli.status import guarded, report_failure

# The command NAME is the function NAME of the module netproof.cli.NAME.
COMMANDS = {
    "demo": "Train XOR, prove it, and leave the files to play with.",
    "verify": "Prove a claim about a model, or find a counterexample.",
    "check": "Check a certificate, without searching.",
    "margin": "Find the least slack of a claim, and where it is.",
    "batch": "Verify every row of an instances.csv.",
    "radius": "Find the widest band or ball that can be proved.",
    "show": "Describe a model or a specification in plain words.",
    "infer": "Run a model at one point.",
    "compare": "Compare the reference order with onnxruntime.",
    "train": "Train a network, until it is proved if you wish.",
    "learn": "Run the classic XOR and parity learning benchmarks.",
    "lean": "Write a proof as theorems for Lean to check.",
    "report": "Write a page that explains a verdict.",
    "export": "Write a model as C.",
    "supports": "List capabilities, as the VNN-LIB 2.0 standard asks.",
}


def _print_name(asked: bool) -> None:
    if asked:
        say("netproof")
        raise typer.Exit


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(version("netproof"))
        raise typer.Exit


def _netproof(
    name: Annotated[
        bool, typer.Option("--name", callback=_print_name, help="Print the name and exit.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Train small neural networks and prove them right, over the reals and in binary32.

    Start with `netproof demo`. Exit status: 0 holds, accepted or done; 1 violated or rejected;
    2 bad input or usage; 3 unknown.
    """


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_netproof)
    asked = next((word for word in arguments if not word.startswith("-")), None)
    for name, summary in COMMANDS.items():
        if name == asked:
            module = import_module(f"netproof.cli.{name}")
            settings = getattr(module, "CONTEXT_SETTINGS", None)
            register = application.command(name, short_help=summary, context_settings=settings)
            register(guarded(getattr(module, name)))
        else:
            application.command(name, short_help=summary)(lambda: None)
    return application


def run(arguments: Sequence[str]) -> int:
    """Run one command line in this process and return its exit status."""
    try:
        _application(arguments)(list(arguments), prog_name="netproof")
    except SystemExit as end:
        return int(end.code or 0)
    except Exception as error:
        return report_failure(error)
    return 0


def main() -> NoReturn:
    # The matrices are small: idle BLAS threads would only spin on cores that --jobs can use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.set_int_max_str_digits(0)  # exact outputs can be long; the readers limit their own numbers
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an odd name must not cost a verdict
    gc.set_threshold(50_000)  # importing Numba makes many objects and little garbage
    status = run(sys.argv[1:])
    # CPython remembers a Ctrl-C inside exec(), as in a dataclass's import, even if it was handled,
    # and would die of SIGINT instead of giving our status. The next exec() clears that.
    exec("")
    gc.freeze()  # or Python would search all of them for cycles as it exits
    sys.exit(status)
