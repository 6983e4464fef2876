"""A PyTorch module, a fitted scikit-learn estimator or an `ONNXProgram` as a model."""

import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from netproof.formats.models import model_from
from netproof.model.errors import InputError
from netproof.model.specification import Region
from netproof.runtimes.model import Model


class Estimator(Protocol):
    def get_params(self) -> Any: ...


LibraryModel = Callable[..., Any] | Estimator  # modules and programs can be called
Source = TypeVar("Source")
RegionCheck = Callable[[Sequence[Region]], None]


def read_if_object(
    source: Source, example: object, tensor: str | int | None = None
) -> Source | Model:
    """Any other source is returned as it is."""
    return read_with_check(source, example, tensor)[0]


def read_with_check(
    source: Source, example: object, tensor: str | int | None
) -> tuple[Source | Model, RegionCheck]:
    """`read_if_object`, and a function that compares an object with its export in regions."""
    if _is_a(source, "torch.onnx", "ONNXProgram"):  # which is ONNX already, and runs as that
        content = getattr(source, "model_proto").SerializeToString()  # noqa: B009
        return model_from(content, tensor), lambda _: None
    is_module = _is_a(source, "torch.nn", "Module")
    if not (is_module or _is_a(source, "sklearn.base", "BaseEstimator")):
        if example is not None:
            raise InputError("`example` is only for a PyTorch module or a scikit-learn estimator")
        return source, lambda _: None
    if example is None:
        form = "a tensor, or a tuple of its arguments" if is_module else "an array or a data frame"
        raise InputError(
            f"a {type(source).__name__} needs an example of its input, as {form}; give it as "
            "`example=` to `verify`, `assert_holds` or `certify`, or else to `netproof.load`"
        )
    from netproof.formats.objects.export import ExportComparison
    from netproof.formats.objects.pytorch import export_module
    from netproof.formats.objects.scikit_learn import export_estimator

    # The warnings are about the exporters' insides, and our trial points.
    with warnings.catch_warnings(action="ignore"):
        if is_module:
            export = export_module(source, example, tensor)
        else:
            export = export_estimator(source, example)
        model = model_from(export.content, tensor)
        comparison = ExportComparison(export, model, "module" if is_module else "estimator")
        comparison.require_same_outputs()

    def check(regions: Sequence[Region]) -> None:
        with warnings.catch_warnings(action="ignore"):
            comparison.require_same_in(regions)

    return replace(model, notes=(*model.notes, *export.notes)), check


def _is_a(source: object, module: str, name: str) -> bool:
    """If the library has not been imported, nothing is one of its objects."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(source, kind)
