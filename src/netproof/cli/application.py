"""The commands. Only the module of the one that was asked for is imported."""

from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from netproof.cli.output import say, warn
from netproof.cli.status import Finished, Status, guarded, report_failure
from netproof.jit.status import on_compiling

# The command NAME is the function NAME of the module netproof.cli.NAME.
_JOBS = {
    "Start here": {
        "demo": "Train XOR, prove it, and leave the files to play with.",
    },
    "Prove a claim": {
        "verify": "Prove a claim about a model, or find a counterexample.",
        "certify": "Prove that the rows of a test set keep their class within a radius.",
        "range": "Prove bounds on each output.",
        "margin": "Find the least slack of a claim, and where it is.",
        "radius": "Find the widest band or ball that can be proved.",
    },
    "Confirm a proof": {
        "check": "Check a certificate, without searching.",
        "lean": "Have Lean check a proof, in its kernel or compiled.",
    },
    "Look at a model": {
        "show": "Describe a model or a specification in plain words.",
        "infer": "Run a model at one point.",
        "compare": "Compare the reference order with the runtime.",
        "report": "Write a page that explains a verdict.",
    },
    "Train and ship": {
        "train": "Train a network so that it can be proved, or repair one.",
        "export": "Write a model as C.",
    },
    "Run benchmarks": {
        "learn": "Run the classic XOR and parity learning benchmarks.",
        "batch": "Verify every row of an instances.csv.",
        "supports": "List capabilities, as the VNN-LIB 2.0 standard asks.",
    },
}
_COMPILING = "First run: compiling kernels for this machine. Later runs start at once."
COMMANDS = {name: summary for job in _JOBS.values() for name, summary in job.items()}


class _ListedByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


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

    Exit status: 0 holds, accepted or done; 1 violated or rejected; 2 bad input or usage;
    3 unknown.
    """


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        cls=_ListedByJob,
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


def run_command_line(arguments: Sequence[str]) -> int:
    try:
        with on_compiling(cache(partial(warn, _COMPILING))):
            _application(arguments)(list(arguments), prog_name="netproof")
    except Finished as end:
        return end.status
    except SystemExit as end:
        if end.code == Status.REFUTED:  # only a command can say so
            return report_failure(end.__context__ or end)
        return int(end.code or 0)
    except Exception as error:
        return report_failure(error)
    return 0
