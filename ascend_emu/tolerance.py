"""How far an operator's result may lie from its reference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_emu.errors import InputError


@dataclass(frozen=True)
class Tolerance:
    """An element passes if it is correctly rounded, or within `ulps * ulp + rtol * abs(expected) + atol`.

    With none of the three given, the dtype's default bound applies; otherwise those left out are 0. Each may be an
    array that broadcasts to the output. An element whose `atol` is infinite is not judged, not even for NaN.
    """

    ulps: Any = None
    rtol: Any = None
    atol: Any = None
    bias: bool = True  # whether rounding that always goes one way fails, though each element is within the bound
    signed_zeros: bool = False  # whether -0.0 differs from 0.0

    def __post_init__(self) -> None:
        for name in ("ulps", "rtol", "atol"):
            value = getattr(self, name)
            if value is not None and (np.asarray(value).dtype.kind not in "iuf" or not np.all(np.asarray(value) >= 0)):
                raise InputError(
                    f"a tolerance's {name} must be made of numbers that are not negative or NaN: {value!r}"
                )

    @staticmethod
    def per_element(rule: Callable[..., "Tolerance"], *arrays: Any) -> "PerElement":
        """`rule(*arrays)`, worked out for a few elements at a time, so that a large output costs no memory.

        The arrays broadcast to the output, and `rule` gets the same elements of each, as flat arrays.
        """
        return PerElement(rule, arrays)


@dataclass(frozen=True)
class PerElement:
    rule: Callable[..., Tolerance]
    arrays: tuple[Any, ...]
