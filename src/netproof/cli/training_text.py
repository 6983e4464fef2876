"""The result of `train` as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from netproof.analyses.certify.figures import percent
from netproof.analyses.verify import Verified
from netproof.claims.numbers import counted, number_text
from netproof.cli.output import print_table, say, say_verdict
from netproof.cli.verdicts import print_notes
from netproof.formats.data.names import listed
from netproof.model.errors import quoted
from netproof.model.verdict import Arithmetic, Verdict
from netproof.training.job.result import HeldOut, Training
from netproof.training.job.settings import TrainSettings

_ARITHMETICS = {Arithmetic.REAL: "over the reals", Arithmetic.FLOAT32: "in binary32"}
_MOST_INPUTS = 40
_LEAVE_ROOM = (
    "It is proved over the reals. In binary32 each run may round in its own way, so leave the "
    "claim more room, as in y0' >= y0 - 0.001."
)
_PLACES = {"data": "On the data", "outside": "Around the regions", "inside": "In the regions"}


def training_json(training: Training) -> dict[str, object]:
    held, moved, verification = training.held_out, training.moved, training.verification
    shares = held and {"accuracy": held.accuracy, "proved_accuracy": held.proved_accuracy}
    return {
        "widths": training.network.network.widths,
        "loss": training.loss,
        "steps": training.steps,
        "restarts": training.restarts,
        "counterexamples": training.counterexamples,
        "verdict": None if verification is None else verification.verdict,
        "rows": training.rows,
        "columns": training.columns,
        "one_hot": training.one_hot,
        "classes": training.classes,
        "held_out": held and shares and asdict(held) | shares,
        "moved": moved and {place: asdict(movement) for place, movement in moved.items()},
        "weights_moved": training.weights_moved,
        "notes": training.notes,
    }


def print_training(training: Training, settings: TrainSettings) -> None:
    for line in _what_was_done(training, settings):
        say(line)
    if training.moved and training.steps:
        _print_movement(training)
    if training.held_out:
        _print_held_out(training.held_out, training.radius_wording, settings)
    elif training.rows and (training.classes or training.moved is None):
        say("No row was held out, so accuracy was not measured.")
    if training.verification is not None:
        _print_verdict(training.verification, training)
    elif training.specification:
        say("Nothing is proved yet: run `netproof verify`, or train with --until-proved.")
    print_notes(training.notes)


def _what_was_done(training: Training, settings: TrainSettings) -> Iterator[str]:
    shape, effort = (
        "-".join(map(str, training.network.network.widths)),
        counted(training.steps, "step"),
    )
    if training.verification is not None:
        if not training.rows and training.moved is None:
            effort += f", {counted(training.restarts, 'restart')}"
        if training.counterexamples:
            effort += f" and {counted(training.counterexamples, 'counterexample')} added"
    on_rows = f" on {counted(training.rows, 'row')}" if training.rows else ""
    if training.moved is not None and training.proved and not training.steps:
        yield f"{settings.start!s} needs no repair, so its weights are unchanged."
    elif training.moved is not None:
        share = f"{float(f'{100 * (training.weights_moved or 0):.2g}'):g}%"
        yield f"Trained {settings.start!s}{on_rows} with {effort}. Its weights moved by {share}."
    elif training.rows:
        kind = "classifier" if training.classes else "regressor"
        yield f"Trained a {shape} ReLU {kind}{on_rows} with {effort}."
        if training.columns:
            yield f"Its inputs are {_inputs(training.columns)}."
        if training.one_hot:
            groups = listed(list(training.one_hot))
            yield f"The categories of {groups} are one-hot: a row's own is 1, and the others are 0."
        if training.classes and training.network.outputs == 1:
            below, above = map(quoted, training.classes)
            yield f"Its output is a score: above 0 it means {above}, and below it {below}."
        elif training.classes:
            yield f"Its outputs are the classes {listed(training.classes)}, in that order."
    else:
        regions = training.specification.regions if training.specification else ()
        loss = "Mean squared error" if any(r.label is not None for r in regions) else "Loss"
        yield f"Trained a {shape} ReLU network with {effort}. {loss}: {training.loss:.3g}."


def _inputs(columns: Sequence[str]) -> str:
    if len(columns) > _MOST_INPUTS:
        return f"{len(columns):,} columns, which --json lists in full: {listed(columns)}"
    return ", ".join(map(quoted, columns))


def _print_movement(training: Training) -> None:
    moved = training.moved or {}
    header = ["Outputs moved", "Points", "Mean", "Largest"]
    header += ["Classes changed"] * any(m.classes_changed is not None for m in moved.values())
    rows = [
        [_PLACES[place], f"{m.points:,}", f"{m.mean:.3g}", f"{m.largest:.3g}", m.classes_changed]
        for place, m in moved.items()
    ]
    say()
    print_table(header, [row[: len(header)] for row in rows])
    say()
    if (data := moved.get("data")) and data.worse is not None:
        worse, better = "the error grew on", "shrank on"
        if training.classes:
            worse, better = "it went from right to wrong on", "from wrong to right on"
        rows_given = counted(data.points, "labelled row")
        say(f"Of {rows_given}, {worse} {data.worse:,}, and {better} {data.better:,}.")


def _print_held_out(held: HeldOut, wording: str | None, settings: TrainSettings) -> None:
    def share(count: int) -> str:
        return f"{percent(count, held.rows):>6}  {count:{len(f'{held.rows:,}')},}"

    source = f" of {settings.test}" if settings.test else ""
    novelty = (
        " that it did not train on" if settings.start is None else " left out of this training"
    )
    if held.trained_on:
        share_seen = "all" if held.trained_on == held.rows else f"{held.trained_on:,}"
        novelty = f", {share_seen} of which it trained on, so that new rows may do worse"
    say(f"On {counted(held.rows, 'row')}{source}{novelty}:")
    right = "right"
    if held.tolerance is not None:
        say(f"  mean error       {held.mean_error:.3g}")
        right = f"within {number_text(held.tolerance)} of the label"
    chosen = held.tolerance is not None and settings.tolerance is None
    say(f"  accuracy         {share(held.correct)} {right}" + " (see --tolerance)" * chosen)
    if held.holds is None:
        say("  Give a --radius to train for, and to prove, robustness too.")
        return
    unit = " standard deviations" * settings.relative
    radius = f"while {wording}" if wording else f"throughout a radius of {settings.radius}{unit}"
    say(f"  proved accuracy  {share(held.holds)} {right} {radius}")
    if held.unknown:
        say(f"  unknown          {share(held.unknown)} neither proved nor refuted; see --timeout")


def _print_verdict(verification: Verified, training: Training) -> None:
    if training.proved:
        where = " and ".join(_ARITHMETICS[arithmetic] for arithmetic in verification.results)
        say_verdict("holds", f": proved {where}, and the certificate checked.")
    elif verification.verdict is Verdict.UNKNOWN:
        reason = next(r.reason for r in verification.results.values() if r.reason)
        say_verdict("unknown", f": the saved network is neither proved nor refuted: {reason}.")
        if Arithmetic.REAL in verification.proved and verification.problem.graph:
            say(_LEAVE_ROOM)
    else:
        found = verification.counterexample
        assert found is not None and training.specification is not None
        region = training.specification.regions[found.region].name
        say_verdict("violated", f": no attempt was proved; the saved network fails in {region}.")
        if Arithmetic.REAL in verification.proved and verification.problem.graph:
            say(_LEAVE_ROOM)
            return
        advice = "more --steps" + " or --hidden units" * (training.moved is None)
        say(f"See that the claim can be met at all; then try {advice}, or a smaller margin.")
