"""Exact numbers from text, and back."""

import math
import re
import sys
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

from netproof.model.errors import InputError, quoted

MAX_CHARACTERS = 1200  # any double fits, written out in full
MAX_EXPONENT = 1000
MAX_BITS = 8192
_LARGEST = int(sys.float_info.max)
_PLAIN = re.compile(r"(-?[0-9]{1,30})(?:\.([0-9]{1,30}))?")  # the usual kind, read faster
_POWERS_OF_TEN = [10**places for places in range(31)]
_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?", re.ASCII)
_COMMA = re.compile(r"[+-]?[\d.]+,[\d.,]+")


class TooManyBits(InputError):
    """A number that was written or worked out is too long."""


@lru_cache(maxsize=1024)  # the pixels of an image have few different values
def parse_number(text: str) -> Fraction:
    """The exact value of an integer, a decimal with or without an exponent, or a ratio `p/q`.

    >>> parse_number("0.2"), parse_number("-2e-1"), parse_number("1/5")
    (Fraction(1, 5), Fraction(-1, 5), Fraction(1, 5))
    """
    if plain := _PLAIN.fullmatch(text):
        whole, places = plain.groups("")
        return Fraction(int(whole + places), _POWERS_OF_TEN[len(places)])
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{quoted(text)} is longer than the limit of {MAX_CHARACTERS} characters")
    if "/" not in text:
        return _decimal(text, text)
    top, bottom = (_decimal(part, text) for part in text.split("/", 1))
    if not bottom:
        raise InputError(f"{quoted(text)} divides by zero")
    return within_limits(top / bottom)


def _decimal(part: str, text: str) -> Fraction:
    match = _DECIMAL.fullmatch(part.strip().replace("\N{MINUS SIGN}", "-"))
    if not match:
        if _COMMA.fullmatch(part.strip()):
            raise InputError(f"{quoted(text)} has a comma; write numbers with a decimal point only")
        raise InputError(f"{quoted(text)} is not a finite number; write one like 0.2, 2e-1 or 1/5")
    sign, whole, places, exponent = match.groups("0")
    if abs(int(exponent)) > MAX_EXPONENT:
        raise InputError(f"the exponent of {quoted(text)} is past the limit of ±{MAX_EXPONENT}")
    digits, shift = int(sign + whole + places), int(exponent) - len(places)
    return within_limits(
        Fraction(digits, 10**-shift) if shift < 0 else Fraction(digits * 10**shift)
    )


def within_limits(number: Fraction) -> Fraction:
    """Refuse a number that would make later arithmetic slow, or that no double can bound."""
    top, bottom = number.as_integer_ratio()
    if top.bit_length() < 1024 and bottom.bit_length() < 1024:
        return number
    if max(top.bit_length(), bottom.bit_length()) > MAX_BITS:
        raise TooManyBits(
            f"a number needs more than the limit of {MAX_BITS} bits; use fewer digits"
        )
    if abs(number) > _LARGEST:
        raise InputError("a number is past the limit of ±1.8e308, the largest double")
    return number


def number_text(number: Fraction) -> str:
    """Exact text that `parse_number` reads: a decimal if it is not much longer than the ratio.

    >>> [number_text(Fraction(n)) for n in ("1/5", "1/3", "-7", "1e-9", "1/1048576")]
    ['0.2', '1/3', '-7', '0.000000001', '1/1048576']
    """
    ratio = str(number)
    places = number.denominator.bit_length()
    scaled, rest = divmod(abs(number.numerator) * 10**places, number.denominator)
    if rest or places > 3 * MAX_CHARACTERS:
        return ratio
    digits = str(scaled).zfill(places + 1)
    decimal = "-" * (number < 0) + f"{digits[:-places]}.{digits[-places:]}".rstrip("0").rstrip(".")
    return decimal if len(decimal) <= len(ratio) + 4 else ratio


def approximate(number: Fraction | float, digits: int = 6, rounding: str | None = None) -> str:
    """A short decimal. Bounds pass `decimal.ROUND_FLOOR` or `ROUND_CEILING` to stay bounds."""
    if isinstance(number, float) and not math.isfinite(number):
        return str(number)
    numerator, denominator = number.as_integer_ratio()
    context = Context(prec=digits, rounding=rounding)
    return f"{context.divide(Decimal(numerator), Decimal(denominator)):g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
