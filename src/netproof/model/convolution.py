"""A convolution as a linear map: one kernel, and tables that say where it is applied."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import NOTHING, Integers, Map, Numbers, Sparse, distinct, frozen

_CACHED = 2**16  # numbers that are gathered at once
_PRODUCTS_IN_A_MOVE = 6  # that BLAS makes in the time that copying a number takes


class _Field(NamedTuple):
    """Some units as a small image, and their receptive field."""

    shape: tuple[int, ...]  # batch, groups, outputs, and places with a last one of zeros
    rows: Integers  # of each unit in that image
    outputs: Integers
    windows: Integers  # [offsets, spots of the field]: a place of the image, or NOTHING
    columns: Integers  # rising
    order: Integers | None  # of those in the result, unless they are in order


@dataclass(frozen=True, eq=False)
class Convolution(Map):
    """One kernel, applied at many places. Unit (b, g, o, p), in row-major order, is the sum of

        values[g, o, c, k] · x[columns[b, g, c, windows[k, p]]]

    over the channels c and the offsets k. Any rank, stride, padding or dilation is only another
    table of windows, and so are a transposed convolution and the sum in an average pool.
    """

    columns: Integers  # [batch, groups, channels, spots], all different
    windows: Integers  # [offsets, places]: a spot or NOTHING. No spot is twice in a row or column
    width: int

    def __post_init__(self) -> None:
        for name, dtype in ("values", np.float64), ("columns", np.int64), ("windows", np.int64):
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        groups, _, channels, offsets = self.values.shape
        spots = self.columns.shape[3]
        if not (
            self.columns.shape[1:3] == (groups, channels)
            and len(self.windows) == offsets
            and 0 <= self.columns.min() <= self.columns.max() < self.width
            and NOTHING <= self.windows.min() <= self.windows.max() < spots
            and np.bincount(self.columns.ravel()).max() == 1
            and (self.reversed_windows != NOTHING).sum() == (self.windows != NOTHING).sum()
            and self.term_order is not None
        ):
            raise InputError("the tables of a convolution do not fit together")

    @property
    def shape(self) -> tuple[int, int]:
        groups, outputs = self.values.shape[:2]
        return len(self.columns) * groups * outputs * self.windows.shape[1], self.width

    @property
    def products(self) -> int:
        return len(self.columns) * self.values[..., 0].size * int((self.windows >= 0).sum())

    @property
    def layout(self) -> tuple[Integers, ...]:
        return self.columns, self.windows

    @cached_property
    def reversed_windows(self) -> Integers:
        """[offsets, spots]: the place that reads each spot at each offset, or NOTHING."""
        places = np.full((len(self.windows), self.columns.shape[3]), NOTHING)
        offsets, readers = np.nonzero(self.windows != NOTHING)
        places[offsets, self.windows[offsets, readers]] = readers
        return places

    @cached_property
    def term_order(self) -> Integers | None:
        """[terms, 2]: each channel and offset, in an order by which every unit's columns rise."""
        channels, offsets = np.meshgrid(*map(np.arange, self.values.shape[2:]), indexing="ij")
        for by_offset in (offsets, offsets[:, ::-1]):
            pairs = np.stack([channels, by_offset], axis=-1)
            for order in (pairs.reshape(-1, 2), pairs.swapaxes(0, 1).reshape(-1, 2)):
                if self._rises(order):
                    return order
        return None

    def _rises(self, order: Integers) -> bool:
        latest = np.full((*self.columns.shape[:2], self.windows.shape[1]), NOTHING)
        for channel, offset in order.tolist():
            spots = self.windows[offset]
            read = self.columns[:, :, channel, spots]
            if ((read <= latest) & (spots != NOTHING)).any():
                return False
            latest = np.where(spots != NOTHING, read, latest)
        return True

    def _image(self, x: Numbers) -> Numbers:
        """[batch, groups, channels, spots + 1, n], with a last spot of zeros that NOTHING reads."""
        image = x.take(self._padded_columns, axis=0)
        image[:, :, :, NOTHING] = 0
        return image

    @cached_property
    def _padded_columns(self) -> Integers:
        return np.concatenate([self.columns, self.columns[..., :1]], axis=3)

    def apply(self, x: Numbers) -> Numbers:
        return _convolve(self._like(x), self.windows, self._image(x)).reshape(-1, x.shape[1])

    def apply_in_order(self, x: Numbers) -> Numbers:
        assert self.term_order is not None
        kernel, image = self._like(x), self._image(x)
        shape = len(image), *kernel.shape[:2], self.windows.shape[1], x.shape[1]
        sums = np.zeros(shape, x.dtype)  # no sum is ever -0, so adding a zero changes no bit
        for c, k in self.term_order.tolist():
            sums += kernel[:, :, c, k, None, None] * image[:, :, c, self.windows[k]][:, :, None]
        return sums.reshape(-1, x.shape[1])

    def transposed(self, units: Integers, m: Numbers) -> tuple[Integers, Numbers]:
        """The transposed convolution of m, [units, n], on these units' receptive field alone."""
        field, lanes = self._planned(self._field_of, units), m.shape[1]
        image = np.zeros((math.prod(field.shape), lanes), m.dtype)
        image[field.rows] = m
        kernel = self._like(m).swapaxes(1, 2)[:, :, field.outputs]
        g = _convolve(kernel, field.windows, image.reshape(*field.shape, lanes)).reshape(-1, lanes)
        return field.columns, g if field.order is None else g.take(field.order, axis=0)

    def _field_of(self, units: Integers) -> _Field:
        planes, places = np.divmod(units, self.windows.shape[1])
        kept, places = distinct(places, self.windows.shape[1])
        outputs = np.arange(self.values.shape[1])
        if self.columns.shape[:2] == (1, 1):  # one image and one group: leave out unused channels
            outputs, planes = distinct(planes, len(outputs))
        renumbered = np.full(self.windows.shape[1] + 1, NOTHING)
        renumbered[kept] = np.arange(len(kept))
        read = self.windows[:, kept]
        spots, _ = distinct(read[read != NOTHING], self.columns.shape[3])
        columns = self.columns[..., spots].ravel()
        order = None if (columns[1:] > columns[:-1]).all() else np.argsort(columns, kind="stable")
        return _Field(
            (*self.columns.shape[:2], len(outputs), len(kept) + 1),
            planes * (len(kept) + 1) + places,
            outputs,
            renumbered[self.reversed_windows[:, spots]],
            frozen(columns if order is None else columns[order], np.int64),
            order,
        )

    def rows(self, units: Integers) -> "Sparse":
        shape = len(self.columns), *self.values.shape[:2], self.windows.shape[1]
        batch, group, output, place = np.array(np.unravel_index(units, shape))[:, :, None]
        channel, offset = np.indices(self.values.shape[2:]).reshape(2, -1)
        spots = self.windows[offset, place]
        columns = np.where(spots == NOTHING, NOTHING, self.columns[batch, group, channel, spots])
        return Sparse.gathering(columns, self.values[group, output, channel, offset], self.width)


def _convolve(kernel: Numbers, windows: Integers, image: Numbers) -> Numbers:
    """From [batch, groups, channels, spots + 1, n] to [batch, groups, outputs, places, n], by the
    method that moves and multiplies fewer numbers."""
    (_, outputs, channels, offsets), spots = kernel.shape, image.shape[3]
    longest = (windows != NOTHING).sum(axis=0).max(initial=0)
    each = offsets * channels * outputs / _PRODUCTS_IN_A_MOVE
    gathering = windows.shape[1] * (2 * offsets * channels + each)
    spreading = spots * (offsets * outputs + each) + windows.shape[1] * 2 * longest * outputs
    if spreading < gathering and longest:
        return _multiply_then_gather(kernel, windows, image, longest)
    return _gather_then_multiply(kernel, windows, image)


def _gather_then_multiply(kernel: Numbers, windows: Integers, image: Numbers) -> Numbers:
    """im2col."""
    batch, groups, channels, _, lanes = image.shape
    matrix, (offsets, places) = kernel.reshape(*kernel.shape[:2], -1), windows.shape
    sums = np.empty((batch, groups, kernel.shape[1], places * lanes), image.dtype)
    step = max(_CACHED // (batch * groups * channels * offsets * lanes), 256 // lanes, 1)
    for start in range(0, places, step):
        terms = image.take(windows[:, start : start + step], axis=3, mode="wrap")
        own = sums[..., start * lanes : (start + step) * lanes]
        np.matmul(matrix, terms.reshape(batch, groups, channels * offsets, -1), out=own)
    return sums.reshape(*sums.shape[:3], places, lanes)


def _multiply_then_gather(
    kernel: Numbers, windows: Integers, image: Numbers, longest: int
) -> Numbers:
    """col2im: what each spot gives at each offset, of which a place adds at most `longest`. It
    suits few outputs, and a stride that leaves most of each window empty."""
    batch, groups, channels, spots, lanes = image.shape
    outputs, (offsets, places) = kernel.shape[1], windows.shape
    terms = np.arange(offsets)[:, None] * spots + windows
    terms = np.sort(np.where(windows == NOTHING, offsets * spots - 1, terms), axis=0)[:longest]
    sums = np.empty((batch, groups, outputs, places, lanes), image.dtype)
    step = max(_CACHED // (batch * groups * offsets * spots * lanes), 64 // offsets, 1)
    for start in range(0, outputs, step):
        matrix = kernel[:, start : start + step].swapaxes(2, 3).reshape(groups, -1, channels)
        given = matrix @ image.reshape(batch, groups, channels, -1)
        given = given.reshape(batch, groups, -1, offsets * spots, lanes)
        own = sums[:, :, start : start + step]
        given.take(terms[0], axis=3, out=own, mode="wrap")
        for more in terms[1:]:
            own += given.take(more, axis=3)
    return sums
