"""How a kernel turns exact sums, [units, n], into codes. Codes count from their zero point, and a
parameter that is an array has a row for each unit, or one for all."""

from dataclasses import dataclass

import numpy as np

from netproof.model.integer.fixed_point import nearest_away, reciprocal_of_one_plus, shifted, times
from netproof.model.maps import Floats, Integers, Numbers


@dataclass(frozen=True, eq=False)
class Rule:
    """The sums as they are."""

    def __call__(self, sums: Integers) -> Numbers:
        return sums


@dataclass(frozen=True, eq=False)
class RoundTwice(Rule):
    """`sum·multiplier / 2^31` with ties up, and then `/ 2^shift` with ties away from zero."""

    multiplier: Integers
    shift: Integers

    def __call__(self, sums: Integers) -> Numbers:
        return shifted(times(sums, self.multiplier), self.shift)


@dataclass(frozen=True, eq=False)
class Added(RoundTwice):
    """For two codes that are each rescaled first. The sum is `256·i + j`, for their places in the
    two tables."""

    left: Integers
    right: Integers

    def __call__(self, sums: Integers) -> Numbers:
        return super().__call__(self.left[sums >> 8] + self.right[sums & 255])


@dataclass(frozen=True, eq=False)
class InBinary32(Rule):
    """`(sum + before)·factor + after` in binary32, rounded with ties to even, less `zero`."""

    factor: Numbers
    before: int = 0
    after: float = 0.0
    zero: int = 0

    def __call__(self, sums: Integers) -> Numbers:
        scaled = (sums + self.before if self.before else sums).astype(np.float32) * self.factor
        return np.asarray(np.rint(scaled + np.float32(self.after)) - self.zero)


@dataclass(frozen=True, eq=False)
class Average(Rule):
    """The mean of so many codes with this zero point. Ties go away from the code 0."""

    count: Integers
    zero: int

    def __call__(self, sums: Integers) -> Numbers:
        total = sums + self.count * self.zero
        size = (np.abs(total) + self.count // 2) // self.count
        return np.asarray(np.sign(total) * size - self.zero)


@dataclass(frozen=True, eq=False)
class Table(Rule):
    """A code for each sum from `first` on. A sum beyond either end counts as that end."""

    codes: Integers
    first: int

    def __call__(self, sums: Integers) -> Numbers:
        return self.codes.take(sums - self.first, mode="clip")


@dataclass(frozen=True, eq=False)
class Interpolated(Rule):
    """A sigmoid or a tanh in steps of 2^-15, of a sum that saturates at 16 bits. Both interpolate
    in 256 values of 2^16·sigmoid(i/24), at `sum·factor / 2^shift`, which is 3·2^12 times x."""

    values: Integers
    is_tanh: bool
    factor: int = 3
    shift: int = 0

    def __call__(self, sums: Integers) -> Numbers:
        x = sums.clip(-(2**15), 2**15 - 1) * self.factor + (1 << self.shift >> 1) >> self.shift
        bits = 8 if self.is_tanh else 9
        place, rest = np.abs(x) >> bits, np.abs(x) & (1 << bits) - 1
        low, high = (self.values.take(i, mode="clip") for i in (place, place + 1))
        y = (low << bits) + rest * (high - low)
        if self.is_tanh:
            y = np.where(place < 255, y, 0xFFFF << 8) - 2**23
            return np.asarray(np.where(x < 0, 127 - y, y + 128) >> 8)
        y = np.where(place < 255, y, 0x7FFF << 10)
        return np.asarray(np.where(x < 0, 2**25 + 511 - y, y + 512) >> 10)


@dataclass(frozen=True, eq=False)
class SoftmaxRule(Rule):
    """Of each `width` units in turn, in steps of 1/256. `powers[d]` is the exponential for a score
    that is d codes below the highest."""

    powers: Numbers
    width: int

    def _powers_of(self, scores: Integers) -> Numbers:
        rows = scores.reshape(-1, self.width, scores.shape[1])
        return np.asarray(self.powers[rows.max(axis=1, keepdims=True) - rows])


@dataclass(frozen=True, eq=False)
class FixedSoftmax(SoftmaxRule):
    """The powers are in steps of 2^-31, and are added in steps of 2^-19."""

    def __call__(self, sums: Integers) -> Numbers:
        powers = self._powers_of(sums)
        total = shifted(powers, 12).sum(axis=1, keepdims=True)
        bits = np.frexp(total)[1].astype(np.int64)
        inverse = reciprocal_of_one_plus((total << 32 - bits) - 2**31)
        return shifted(times(inverse, powers), bits + 3).reshape(sums.shape)


@dataclass(frozen=True, eq=False)
class FloatSoftmax(SoftmaxRule):
    """In binary32, with the C library's exp. Its last bit is not known, so near a tie both codes
    are possible. No later layer may read these."""

    def __call__(self, sums: Integers) -> Numbers:
        return nearest_away(self._shares(sums))

    def bounds(self, sums: Integers) -> tuple[Integers, Integers]:
        shares, error = self._shares(sums), (self.width + 12) * 2.0**-24
        return nearest_away(shares * (1 - error)), nearest_away(shares * (1 + error))

    def _shares(self, sums: Integers) -> Floats:
        powers = self._powers_of(sums)
        return np.asarray(256 * powers / powers.sum(axis=1, keepdims=True)).reshape(sums.shape)
