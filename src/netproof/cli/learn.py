"""netproof learn"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from netproof.cli.options import Jobs, Json
from netproof.cli.output import print_json, say
from netproof.cli.progress import progress
from netproof.formats.files import require_distinct
from netproof.model.errors import InputError

_METHODS = (
    "backprop, pattern-backprop, quickprop, delta-bar-delta, irprop, adam, bfgs, "
    "levenberg-marquardt or gauss-newton."
)


def _option(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words)


def learn(
    preset: Annotated[
        str, Argument(metavar="PRESET", help="A preset such as fahlman-2-2-1; all; list; custom.")
    ],
    trials: Annotated[int, _option("N", "How many trials to run.")] = 100,
    seed: Annotated[int, _option("S", "With its index, this decides a trial.")] = 0,
    jobs: Jobs = 1,
    bits: Annotated[int | None, _option("N", "Parity of N inputs, by 2N hidden units.")] = None,
    hidden: Annotated[int | None, _option("H", "Hidden units.")] = None,
    shortcuts: Annotated[bool | None, Option(help="Join the inputs to the output too.")] = None,
    activation: Annotated[str | None, _option("NAME", "logistic or symmetric.")] = None,
    error: Annotated[str | None, _option("NAME", "squared, atanh or cross-entropy.")] = None,
    inputs: Annotated[str | None, _option("LOW,HIGH", "The inputs' false and true.")] = None,
    targets: Annotated[str | None, _option("LOW,HIGH", "The targets' false and true.")] = None,
    bias: Annotated[float | None, _option("X", "The value of the bias unit.")] = None,
    offset: Annotated[float | None, _option("X", "Added to the sigmoid's derivative.")] = None,
    radius: Annotated[float | None, _option("R", "Weights start uniform in ±R.")] = None,
    method: Annotated[str | None, _option("NAME", _METHODS)] = None,
    rate: Annotated[float | None, _option("X", "The learning rate, or epsilon.")] = None,
    momentum: Annotated[float | None, _option("X", "Backprop's momentum.")] = None,
    mu: Annotated[float | None, _option("X", "Quickprop's largest growth of a step.")] = None,
    split: Annotated[bool | None, Option(help="Divide the rate by each unit's fan-in.")] = None,
    criterion: Annotated[
        str | None, _option("NAME", "40-20-40, tolerance or average-error.")
    ] = None,
    tolerance: Annotated[float | None, _option("X", "For the last two criteria.")] = None,
    limit: Annotated[int | None, _option("EPOCHS", "For one draw of weights.")] = None,
    failure: Annotated[
        str | None, _option("NAME", "At the limit: restart, count, discard or twice-median.")
    ] = None,
    no_restart: Annotated[
        bool, Option("--no-restart", help="A trial fails when it first reaches the limit.")
    ] = False,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other setting.")
    ] = None,
    as_json: Json = False,
    csv: Annotated[Path | None, _option("FILE", "A row a trial; for all, a row a preset.")] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw a .png, .svg or .pdf.")] = None,
    html: Annotated[Path | None, _option("PAGE.html", "For all: write a page with plots.")] = None,
    save: Annotated[Path | None, _option("MODEL.onnx", "Save the first solved network.")] = None,
    save_spec: Annotated[
        Path | None, _option("SPEC.toml", "Write 40-20-40 on bands of input, for `verify`.")
    ] = None,
    band: Annotated[str, _option("SHARE", "Each band's share of the input range.")] = "1/5",
) -> None:
    """Run a classic XOR or parity learning benchmark, and compare it with the published figure.

    `learn all` runs every preset and `learn list` names them. Options replace a preset's
    settings; `custom` starts from plain backprop on 2-2-1.
    """
    options = dict(locals())

    from netproof.api import learn as api
    from netproof.cli import learning_text
    from netproof.experiments.presets import preset_name

    name, settings = preset_name(preset), _settings(options)
    require_distinct([csv, plot, html, save, save_spec])
    learning_text.require_picture_format(plot)
    if name in ("all", "list") and (settings or no_restart or save or save_spec):
        raise InputError(f"`learn {name}` keeps every preset as it is: name one to change or save")
    if name == "list" and (csv or plot):
        raise InputError("`learn list` runs nothing, so there is nothing to write: use `learn all`")
    if html and name != "all":
        raise InputError("--html is for `learn all`: use --plot for one preset")

    if name == "list":
        learning_text.print_presets(as_json)
    elif name == "all":
        with progress("Learning") as update:
            rows = api.learn_all(trials=trials, seed=seed, jobs=jobs, progress=update)
        learning_text.print_comparisons(rows, as_json)
        learning_text.write_comparisons(rows, csv, plot, html)
    else:
        if no_restart:
            settings = _without_restarts(name, settings)
        api.band_width(band)
        with progress("Learning") as update:
            run = api.learn(name, trials=trials, seed=seed, jobs=jobs, progress=update, **settings)
        if as_json:
            print_json(learning_text.learning_json(run))
        else:
            learning_text.print_learning(run)
        learning_text.write_learning(run, csv, plot)
        if save:
            run.save(save)
        if save_spec:
            run.save_specification(save_spec, band)
    written = [str(path) for path in (csv, plot, html, save, save_spec) if path]
    if written and not as_json:
        say(f"Saved {', '.join(written)}.")


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given: by an option of the same name, or by --set."""
    from netproof.experiments.experiment import SETTING_NAMES, setting_name

    settings = {n: v for n, v in options.items() if n in SETTING_NAMES and v is not None}
    for assignment in options["assignments"] or ():
        name, equals, value = assignment.partition("=")
        if not equals or setting_name(name) not in SETTING_NAMES:
            raise InputError(
                f"--set {assignment}: expected NAME=VALUE, with a name from "
                f"{', '.join(sorted(SETTING_NAMES))}"
            )
        settings[setting_name(name)] = value
    return settings


def _without_restarts(preset: str, settings: dict[str, Any]) -> dict[str, Any]:
    from netproof.experiments.choices import Failure
    from netproof.experiments.presets import experiment_named

    if experiment_named(preset).changed(settings).failure is not Failure.RESTART:
        return settings
    if "failure" in settings:
        raise InputError("--no-restart contradicts --failure restart: leave one out")
    return settings | {"failure": Failure.COUNT}
