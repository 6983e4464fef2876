"""A `torch.nn.Module`, through `torch.export` and `torch.onnx.export`."""

import copy
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from netproof.formats.models import model_from
from netproof.formats.objects.export import MOST_ROWS, ObjectExport, failing_as, library
from netproof.formats.onnx.free_batch import gives_each_row, rows_to_read
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.walk import Plan
from netproof.model.errors import InputError, quoted
from netproof.model.maps import Floats
from netproof.runtimes.model import Model

_NOTE = "The verdicts are about the module's ONNX export, which gave its outputs at trial points."
_SCALES = 0.1, 1.0, 10.0  # of random rows


def export_module(given: Any, example: Any, tensor: str | int | None) -> ObjectExport:
    """Only copies of the module are run."""
    library("onnxscript", "exporting a torch.nn.Module")
    with failing_as("the module cannot be copied"):
        module = _copy(given)
    with failing_as("the example is no tensor, or tuple of tensors"):
        batch = _arguments(module, example)
    with failing_as("the module fails on the example"):
        _require_steady(module, batch)
    rows = _rows_of(module, batch)
    content = _exported(module, rows[0])
    if len(rows) > 1 and not _graph_keeps_rows_apart(module, batch, content, tensor):
        rows, content = [batch], _exported(module, batch)
    values = np.array([np.concatenate(list(map(_flat, row))) for row in rows])
    return ObjectExport(content, values, partial(_run, module, rows[0]), notes=(_NOTE,))


def _exported(module: Any, arguments: tuple[Any, ...]) -> bytes:
    torch = import_module("torch")
    with _quiet(), failing_as("PyTorch cannot export the module"):
        captured = _capture(_copy(module).eval(), arguments)
        if any(part.training for part in module.modules()):
            _require_same_in_training(module, arguments, captured)
        program = torch.onnx.export(captured, dynamo=True, verbose=False)
        return bytes(program.model_proto.SerializeToString())


def _copy(module: Any) -> Any:
    """PyTorch refuses to copy a tensor that was computed, as `weight_norm` keeps one."""
    torch = import_module("torch")
    kept = (value for part in module.modules() for value in vars(part).values())
    computed = {id(x): x.detach().clone() for x in kept if torch.is_tensor(x) and not x.is_leaf}
    return copy.deepcopy(module, computed).cpu()


def _arguments(module: Any, example: Any) -> tuple[Any, ...]:
    """Tensors keep their types. Other numbers get that of the weights, but an integer array stays
    one: `[[0, 0]]` does not say that the inputs are whole numbers."""
    torch = import_module("torch")
    floats = (x.dtype for x in module.parameters() if x.is_floating_point())
    usual, arguments = next(floats, torch.float32), []
    for each in example if isinstance(example, tuple) else (example,):
        if torch.is_tensor(each):
            arguments.append(each.detach().cpu().clone())
        elif isinstance(each, np.ndarray) and each.dtype.kind in "iub":
            arguments.append(torch.tensor(each))
        else:
            arguments.append(torch.tensor(np.array(each, np.float64), dtype=usual))
    if not arguments or not all(x.numel() for x in arguments):
        raise InputError("the example is empty")
    return tuple(arguments)


def _require_steady(module: Any, arguments: Sequence[Any]) -> None:
    """A call must leave its parameters and buffers as they were. In training mode, the comparison
    with `eval` has the better message."""
    torch, trial = import_module("torch"), _copy(module).eval()
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise InputError("the module has lazy weights, which are not made yet; call it once first")
    _call(trial, arguments)
    before, after = (dict((*m.named_parameters(), *m.named_buffers())) for m in (module, trial))
    for name, value in after.items():
        if name not in before or not np.array_equal(_flat(before[name]), _flat(value), True):
            raise InputError(
                f"a call of the module changes its {quoted(name)}, and an export would freeze "
                "that; make the state an input and an output"
            )


def _rows_of(module: Any, batch: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """Batches of one, if the example is a batch whose rows the module seems to keep apart."""
    sizes = {len(x) if x.dim() else 0 for x in batch}
    if len(sizes) > 1 or (size := sizes.pop()) < 2 or all(x.dim() < 2 for x in batch):
        return [batch]
    trial, places = _copy(module).eval(), np.linspace(0, size - 1, min(size, MOST_ROWS), dtype=int)
    for arguments in (batch, *_random_batches(batch)):
        try:
            together = _call(trial, arguments)
        except Exception:  # it may refuse random values, as the indices of a table
            continue
        if not _gives_rows_alone(trial, arguments, together, places.tolist()):
            return [batch]
    return [_row(batch, k) for k in places.tolist()]


def _row(batch: Sequence[Any], k: int) -> tuple[Any, ...]:
    return tuple(x[k : k + 1].clone() for x in batch)


def _random_batches(batch: Sequence[Any]) -> Iterator[list[Any]]:
    """Equal rows, as in an example of zeros, hide any mixing. Integers become 0 or 1, which nearly
    any table or mask takes."""
    torch, random = import_module("torch"), np.random.default_rng(0)

    def like(x: Any, scale: float) -> Any:
        shape = tuple(x.shape)
        if x.is_floating_point():
            return torch.tensor(random.normal(0, scale, shape)).to(x.dtype)
        return torch.tensor(random.integers(2, size=shape)).to(x.dtype)

    return ([like(x, scale) for x in batch] for scale in _SCALES)


def _gives_rows_alone(
    module: Any, batch: Sequence[Any], together: Sequence[Floats], places: list[int]
) -> bool:
    with suppress(Exception):
        apart = zip(*(_call(module, _row(batch, k)) for k in places), strict=True)
        for whole, alone in zip(together, map(np.array, apart), strict=True):
            own = whole.reshape(len(batch[0]), -1)[places]
            slack = 1e-4 * np.abs(own[np.isfinite(own)]).max(initial=0.1)
            if own.shape != alone.shape or not np.allclose(own, alone, 1e-3, slack, True):
                return False
        return True
    return False


def _graph_keeps_rows_apart(
    module: Any, batch: tuple[Any, ...], of_one: bytes, tensor: str | int | None
) -> bool:
    """Rows may mix only slightly, or only at values that no trial had. So the export of several
    rows must be the same function of each row as the export of one."""
    one = model_from(of_one, tensor)
    count = min(rows_to_read(one), len(batch[0]))
    position = one.tensor  # the two exports may name their outputs differently
    with suppress(InputError, ValueError):
        of_many = _exported(module, tuple(x[:count].clone() for x in batch))
        many = model_from(of_many, position)
        if one.head != many.head or many.inputs == one.inputs:
            whole = Plan(cuts_softmax=False)
            one, many = (read_onnx(each, None, position, whole) for each in (of_one, of_many))
        return gives_each_row(one, many, 1 if many.inputs == one.inputs else count)
    return False


def _capture(module: Any, arguments: tuple[Any, ...]) -> Any:
    """`torch.export` refuses a branch on a tensor's value. Given the module itself, some releases
    of the ONNX exporter would fall back on tracing, which freezes the branch."""
    torch = import_module("torch")
    try:
        return torch.export.export(module, tuple(x.clone() for x in arguments), strict=False)
    except Exception as error:
        if "DataDependent" not in type(error).__name__:
            raise
        raise InputError(
            "the module's control flow depends on its input's values, and an export would follow "
            "only the example's branch; write the choice with torch.where"
        ) from error


def _require_same_in_training(module: Any, arguments: tuple[Any, ...], in_eval: Any) -> None:
    """By the graphs, since trial points could miss a rare dropout."""
    with suppress(Exception):  # batch normalisation does not train on one row
        if _capture(_copy(module), arguments).graph_module.code == in_eval.graph_module.code:
            return
    raise InputError(
        "the module is in training mode, where it may compute something else, as dropout and "
        "batch normalisation do; call its eval() first"
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter logs its missing extras, and prints half a graph when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _run(module: Any, like: Sequence[Any], _: Model, points: Floats) -> list[Floats]:
    torch, each = import_module("torch"), []
    starts = np.cumsum([x.numel() for x in like[:-1]], dtype=int)
    for point in points:
        parts = zip(np.split(point, starts), like, strict=True)
        each.append(_call(module, [torch.tensor(v).to(x.dtype).reshape(x.shape) for v, x in parts]))
    return list(map(np.array, zip(*each, strict=True)))


def _call(module: Any, arguments: Sequence[Any]) -> list[Floats]:
    """It leaves the user's random numbers as they were."""
    torch = import_module("torch")
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        return list(map(_flat, _tensors_in(module(*(x.clone() for x in arguments)))))


def _tensors_in(result: Any) -> Iterator[Any]:
    if isinstance(result, Mapping | tuple | list):
        for part in result.values() if isinstance(result, Mapping) else result:
            yield from _tensors_in(part)
    elif result is not None:
        yield result


def _flat(tensor: Any) -> Floats:
    return np.asarray(tensor.detach().double().numpy()).ravel()
