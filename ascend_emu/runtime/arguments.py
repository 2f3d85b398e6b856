"""A kernel's arguments, of which each core has its own copy."""

from functools import partial
from typing import Any

import numpy as np

from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import U8, Spec
from ascend_emu.runtime.plan import TilingData, by_value


class Workspace(GlobalTensor):
    """Filled with junk when a kernel first names it. Most never do, and it can be large."""

    __slots__ = ("region", "unfilled")

    def __init__(self, region: int, unfilled: list[Array | Spec]) -> None:
        """`unfilled` holds the array until then, and all cores share it."""
        self.region, self.unfilled, self.dtype, self.traits = region, unfilled, U8, None

    def __getattr__(self, name: str) -> int:
        if name != "ref":
            raise AttributeError(name)
        self.ref = self.region
        if self.unfilled and isinstance(array := self.unfilled.pop(), np.ndarray):
            array.fill(JUNK_BYTE)
        return self.ref


def for_one_core(kernel: partial[Any], addresses: list[Any]) -> partial[Any]:
    """Its tensors join `addresses`."""
    arguments = list(kernel.args)
    for k, each in enumerate(arguments):
        if type(each) is GlobalTensor:
            arguments[k] = copy = object.__new__(GlobalTensor)
            copy.ref, copy.dtype, copy.traits = each.ref, each.dtype, each.traits
            addresses.append(copy)
        elif type(each) is Workspace:
            arguments[k] = Workspace(each.region, each.unfilled)
            addresses.append(arguments[k])
        elif isinstance(each, TilingData):
            arguments[k] = by_value(each)
    return partial(kernel.func, *arguments, **kernel.keywords)
