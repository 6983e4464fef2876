"""Write a network as C, and with it what has been proved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from netproof.analyses import loading
from netproof.analyses.settings import Assumed, Number, Progress, search_options
from netproof.analyses.verify import Verified, verify
from netproof.exporting.c.remarks import SIGNATURE, origin_of, remarks_on
from netproof.formats.reading import keeping_copies
from netproof.model.errors import InputError
from netproof.model.specification import NUMBERED
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.tflite.graph import MICRO

_MET_BY_THE_C = {
    Assumption.EXACT_INTEGER_SUMS,
    Assumption.FLOAT_ACTIVATIONS,
    Assumption.STATE_RESET,
}


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]  # the source and its header; none if the claim was not proved
    name: str  # the functions are NAME_forward and NAME_in_proved_region
    verified: Verified | None
    has_integers: bool = False  # so that there is NAME_forward_codes too

    @property
    def has_regions(self) -> bool:
        """Whether NAME_in_proved_region is there. A loop or a pair has no region of inputs."""
        return self.verified is not None and not self.verified.problem.graph

    def __bool__(self) -> bool:
        """Whether the files were written."""
        return bool(self.files)


def export(
    model: loading.ModelSource,
    out: loading.FileName,
    specification: loading.SpecificationSource | None = None,
    *,
    tensor: loading.Tensor = None,
    timeout: float | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    progress: Progress | None = None,
    on_verdict: Callable[[Verified], None] = lambda _: None,
) -> Exported:
    """Write `out`, a C99 file that computes in the reference order, and a header beside it. A
    quantised model computes in integers, between a function for each end. Those of a .tflite model
    are TFLite Micro's, with its final softmax.

    With a specification, nothing is written unless it holds in float32. The files then record the
    claim, and have a function that tells whether an input lies in a proved region. `on_verdict` is
    called before anything is written. The other arguments are those of `verify`.

    Raises:
        InputError: a file or setting cannot be used, or the model has float64 weights.
    """
    from netproof.exporting.c.kernels import require_micro
    from netproof.exporting.c.source import c_name, to_c
    from netproof.formats.files import write_atomically
    from netproof.model.binary32 import require_binary32_weights

    options = search_options(timeout, jobs, function_error, progress=progress, assume=assume)
    path, problem, verified = Path(out), None, None
    with keeping_copies():
        if specification is not None:
            source = loading.without_hidden(specification, "export")
            problem = loading.load_problem(model, source, tensor, timeout, runtime)
            if problem.model.is_integer and not runtime:
                problem = loading.load_problem(model, source, tensor, timeout, MICRO)
        loaded = problem.model if problem else loading.load(model, tensor, runtime)
        name, header = c_name(path), path.with_suffix(".h")
        origins = origin_of(model), origin_of(specification)
    require_binary32_weights(loaded.network)
    if program := loaded.network.program:
        require_micro(program)  # before the search, and not after it
        if loaded.head and not (problem and problem.scores):
            loaded = loaded.with_softmax
    loading.require_inputs_spared([path, header], model, problem or loaded, specification)
    _refuse_to_replace_foreign(header)
    if problem:
        options = replace(options, assume=options.assume | _MET_BY_THE_C)
        on_verdict(verified := verify(problem, [Arithmetic.FLOAT32], options))
        if not verified:
            return Exported((), name, verified)
    exported = Exported((path, header), name, verified, loaded.network.is_quantised)
    regions = problem.specification if problem and exported.has_regions else None
    remarks = list(remarks_on(loaded, verified, *origins))
    names = problem.names if problem else NUMBERED
    files = to_c(loaded.network, path, remarks, regions, names, loaded.listed_values)
    write_atomically(path, files.source.encode())
    write_atomically(header, files.header.encode())
    return exported


def _refuse_to_replace_foreign(header: Path) -> None:
    """The user named only the source file, and may not expect a header to be written."""
    from netproof.formats.files import is_stream
    from netproof.formats.reading import MEBIBYTE, read_bytes
    from netproof.model.errors import naming

    with naming(header):
        is_kept = header.exists() and not is_stream(header)
        if is_kept and SIGNATURE.encode() not in read_bytes(header, 16 * MEBIBYTE):
            raise InputError("netproof did not write this header; move it, or choose another name")
