"""Turn arguments into float arrays, or say what is wrong with them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.errors import InputError

Array = NDArray[np.float64]


def real(name: str, value: object) -> Array:
    """`value` as an array of floats, which may be infinite or NaN."""
    try:
        array = np.asarray(value)
        # NumPy would read None as NaN and "1" as 1, and drop an imaginary part.
        if value is not None and array.dtype.kind in "iufO":
            return array.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"must be a number or an array of numbers, not {value!r}", name)


def checked(name: str, value: object, wanted: str, holds: Callable[[Array], Any]) -> Array:
    """`value` as an array of finite floats, all of which are `wanted`."""
    array = real(name, value)
    good = np.isfinite(array) & holds(array)
    if not good.all():
        raise InputError(f"must be {wanted}, not {array[~good][0]:g}", name)
    return array


def finite(name: str, value: object) -> Array:
    return checked(name, value, "finite", np.isfinite)


def finite_number(name: str, value: object) -> float:
    array = finite(name, value)
    if array.shape:
        raise InputError("must be a single number, not an array", name)
    return float(array)


def positive(name: str, value: object) -> Array:
    return checked(name, value, "finite and positive", lambda x: x > 0)


def non_negative(name: str, value: object) -> Array:
    return checked(name, value, "finite and at least 0", lambda x: x >= 0)


def common_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which the named arguments broadcast."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"these shapes do not broadcast together: {listing}") from None
