"""Train a network so that it can be proved, or repair one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from netproof.analyses.certify.kinds import Column, OneHotGroups
from netproof.analyses.loading import FileName, ModelSource, SpecificationSource
from netproof.analyses.settings import Assumed, Number
from netproof.training.job.inputs import TrainJob
from netproof.training.job.result import Training
from netproof.training.job.run import run
from netproof.training.job.settings import TrainSettings


def train(
    problem: SpecificationSource | ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    radius: Number | Mapping[Any, Number] | None = None,
    norm: Number = "inf",
    integers: Sequence[Column] = (),
    one_hot: OneHotGroups = (),
    categories: Sequence[str] = (),
    relative: bool = False,
    domain: Sequence[Number] | None = None,
    columns: Sequence[str | int] | None = None,
    specification: SpecificationSource | None = None,
    start: ModelSource | None = None,
    task: str | None = None,
    classes: Sequence[object] | None = None,
    threshold: Number | None = None,
    inputs: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    holdout: float | None = None,
    test: FileName | tuple[ArrayLike, ArrayLike] | None = None,
    tolerance: Number | None = None,
    hidden: int | Sequence[int] | None = None,
    steps: int | None = None,
    seed: int = 7,
    rate: float | None = None,
    until_proved: bool = False,
    attempts: int = 30,
    timeout: float | None = None,
    assume: Assumed = (),
    out: FileName | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Training:
    """Train a ReLU network against the bound that proves it, on rows, on a claim or on both.

    >>> train("xor", until_proved=True).proved
    True
    >>> rows, labels = [[0.1], [0.2], [0.8], [0.9]], ["low", "low", "high", "high"]
    >>> train(rows, labels, radius=0.1, holdout=0, steps=100).network.outputs
    2

    Args:
        problem: rows, as an array, a data frame or the path of a CSV file. Or a claim: "xor",
            which is the default, "parity-N", a file or a specification.
        labels: each row's class or values, or the names of the columns that have them.
        radius, norm, relative, domain, columns, integers: the box or ball around each row, as for
            `certify`. The radius is one number, or a dictionary with one for each column.
        one_hot: groups of columns of which exactly one is 1, as for `certify`.
        categories: columns to read as categories, beside those of text. Each becomes such a group.
        specification: a claim about one run or two, to train for until it is proved; see
            `Training.proved`.
        start: a model to go on from. With a claim and no radius, it changes as little as it can.
        task: "classification" or "regression". By default, text and up to 20 whole numbers are
            classes.
        classes: the labels in the order of the outputs. By default they are sorted.
        threshold: above which the single output of `start` means the second class.
        inputs: the columns to learn from. By default, all but any that numbers the rows.
        ignore: columns that are neither an input nor a label.
        holdout: the share of the rows to measure on, not train on: a tenth, up to 1,000 rows.
        test: rows to measure on instead, as a file or a pair of inputs and labels.
        tolerance: the error within which a regressor counts as right.
        hidden: the width of the hidden layer, or of each.
        steps, rate: of Adam, in one round. Their defaults depend on the problem.
        seed: the same one gives the same file.
        until_proved: go on, and start again up to `attempts` times, until `problem` is proved.
        timeout: seconds for a proof: 60 for the claim, and 1 for each held-out row.
        assume: what the runtime is set up to meet, as for `verify`.
        out: where to save the model, as ONNX.
        progress: told the share done of a round of steps, and a few words.

    Raises:
        InputError: a file, a cell or a setting cannot be used.
    """
    settings = TrainSettings(
        radius=radius,
        norm=norm,
        integers=[integers] if isinstance(integers, str) else integers,
        one_hot=[one_hot] if isinstance(one_hot, str) else one_hot,
        categories=[categories] if isinstance(categories, str) else categories,
        relative=relative,
        domain=domain,
        columns=[columns] if isinstance(columns, str) else columns,
        specification=specification,
        start=start,
        task=task,
        classes=classes,
        threshold=threshold,
        inputs=[inputs] if isinstance(inputs, str) else inputs,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        holdout=holdout,
        test=test,
        tolerance=tolerance,
        hidden=hidden,
        steps=steps,
        seed=seed,
        rate=rate,
        until_proved=until_proved,
        attempts=attempts,
        timeout=timeout,
        assume=assume,
        out=out,
    )
    training = run(job := TrainJob(problem, labels, settings), progress)
    job.writes.require_success()
    return training
