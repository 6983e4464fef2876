"""`netproof.certify`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from netproof.analyses.certify.kinds import Column, OneHotGroups
from netproof.analyses.certify.movement import RadiusSetting
from netproof.analyses.certify.result import Certified
from netproof.analyses.certify.run import Certification, CertifySettings
from netproof.analyses.loading import FileName, ModelSource
from netproof.analyses.settings import Assumed, Number
from netproof.formats.objects.reader import read_if_object


def certify(
    model: ModelSource,
    inputs: ArrayLike | FileName,
    labels: ArrayLike,
    radius: RadiusSetting,
    *,
    example: object = None,
    norm: Number = "inf",
    tolerance: Number | None = None,
    integers: Sequence[Column] = (),
    one_hot: OneHotGroups = (),
    relative: bool | Iterable[Number] = False,
    domain: Sequence[Number] | None = None,
    columns: Sequence[str | int] | None = None,
    classes: Sequence[object] | None = None,
    threshold: Number | None = None,
    ignore: Sequence[str] = (),
    arithmetic: str | None = None,
    timeout: float | None = 10,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    out: FileName | None = None,
    certificates: FileName | None = None,
    html: FileName | None = None,
    image: Sequence[int] | None = None,
    fresh: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Certified:
    """For each labelled row, prove that its class stays on top, or a regressor's error within the
    tolerance, while the inputs move by up to the radius; or find a counterexample. A row that is
    wrong as it stands is violated.

    Args:
        inputs: an array with a row for each example, a data frame, or the path of a CSV file.
            A number means its shortest digits, so 0.1 is 1/10.
        labels: the class or the values of each row, or the names of the columns that have them.
        radius: one, or several for a curve; or a dictionary with one for each column that moves.
            Categories stay, unless that gives them the radius "any".
        example: an input of the model, if that is a PyTorch module or a scikit-learn estimator.
        norm: 1, 2 or "inf". Each axis of the ball is scaled by its column's radius.
        tolerance: the largest error of a regressor that counts as right.
        integers: columns that move only by whole steps, beside those that the model knows of.
        one_hot: groups of columns of which exactly one is 1, as `{"sex": ["sex_f", "sex_m"]}`,
            or as `["sex"]` for the columns whose names start so.
        relative: measure the radius in each column's standard deviations, or in these scales.
        domain: the lowest and the highest value that an input can be moved to.
        columns: the only inputs that move, by name or by place.
        classes: the labels in the order of the outputs, if the model does not name them.
        threshold: the value above which a single output means the second class. By default it is
            1/2 for a probability and 0 for a logit.
        ignore: columns that are neither an input nor the label.
        arithmetic: "real", "float32" or "both", which is the default.
        timeout: seconds of search for each row and radius that bounds leave open.
        function_error: the assumed error of a binary32 sigmoid or the like.
        assume: what the runtime is set up to meet, as for `verify`.
        runtime: for a .tflite model, the one runtime to cover, as for `verify`.
        jobs: how many processes to use.
        scheduler: the address of a Dask cluster to use instead.
        out: a CSV file for the result of each row. An earlier run's is resumed, unless `fresh`.
        certificates: a folder for each row's claim and certificate.
        html: where to write a page.
        image: height and width, if the page should draw a flat row of inputs as a picture.
        progress: called now and then with the number of rows done, and of all rows.

    Raises:
        InputError: a file, a cell or a setting cannot be used, or an output cannot be written.
    """
    settings = CertifySettings(
        radius=radius,
        norm=norm,
        tolerance=tolerance,
        integers=[integers] if isinstance(integers, str) else integers,
        one_hot=[one_hot] if isinstance(one_hot, str) else one_hot,
        relative=relative,
        domain=domain,
        columns=[columns] if isinstance(columns, str) else columns,
        classes=classes,
        threshold=threshold,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        arithmetic=arithmetic,
        timeout=timeout,
        function_error=function_error,
        assume=assume,
        runtime=runtime,
        jobs=jobs,
        scheduler=scheduler,
        out=out,
        certificates=certificates,
        html=html,
        image=image,
        fresh=fresh,
    )
    model = read_if_object(model, example)
    work = Certification(model, inputs, labels, settings)
    found = run_with_page(work, progress or (lambda done, rows: None))
    work.writes.require_success()
    return found


def run_with_page(work: Certification, progress: Callable[[int, int], None]) -> Certified:
    """What cannot be written is left in `work.writes`."""
    found = work.run(progress)
    if (page := work.settings.html) is not None:
        from netproof.report.rows_page import write_rows_page

        with work.writes.attempt(page):
            write_rows_page(Path(page), found, work)
    return found
