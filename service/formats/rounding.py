"""Recognizes stored numbers and text after a spreadsheet has read and written them."""

import math
from contextlib import suppress

import numpy as np

from grape_core.space import Array
from service.domain.parameter_space import SPREADSHEET_PRECISION

# Significant digits. A spreadsheet keeps 15, but may save only those that it displays.
MIN_SETTING_DIGITS = 9  # with fewer, the setting of an open trial is recorded as what was really set
MIN_DISPLAYED_DIGITS = 6
MIN_SCIENTIFIC_DIGITS = 3  # displayed in scientific notation, as in 1.23E-05


def is_rounded(given: float, exact: float, *, is_final: bool) -> bool:
    """Return whether `given` is `exact`, rounded by a spreadsheet. `is_final` is true if `exact` cannot be changed."""
    if abs(given - exact) <= SPREADSHEET_PRECISION * abs(exact):
        return not exact.is_integer() or abs(exact) >= 1e15 or given == exact
    if exact.is_integer() and abs(exact) < 1e15:
        return False
    is_scientific = not 1e-4 <= abs(exact) < 1e15
    min_digits = (MIN_SCIENTIFIC_DIGITS if is_scientific else MIN_DISPLAYED_DIGITS) if is_final else MIN_SETTING_DIGITS
    return any(given == float(f"{exact:.{digits}g}") for digits in range(min_digits, 15))


def restore_digits(given: Array | None, exact: Array | None, *, is_final: bool) -> Array | None:
    """Return `given`, with each entry that `is_rounded` from the same entry of `exact` replaced by that one."""
    if given is None or exact is None or given.tobytes() == exact.tobytes():
        return given
    numbers = given.tolist()
    for index, (number, original) in enumerate(zip(numbers, exact.tolist(), strict=False)):
        if number != original and math.isfinite(number - original) and is_rounded(number, original, is_final=is_final):
            numbers[index] = original
    return np.array(numbers)


def is_same_value(given: object, exact: object) -> bool:
    """Return whether `given` is `exact`, up to white space and a spreadsheet's conversion to a number."""
    if given == exact or not all(isinstance(value, str | int | float) for value in (given, exact)):
        return bool(given == exact)
    given_text, exact_text = (" ".join(str(value).split()) for value in (given, exact))
    if exact_text.lower() in {"true", "false"}:
        return given_text.lower() == exact_text.lower()
    with suppress(ValueError):
        return given_text == exact_text or is_rounded(
            float(given_text.replace(",", ".")), float(exact_text), is_final=True
        )
    return False
