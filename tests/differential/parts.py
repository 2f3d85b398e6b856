"""What the random kernels call: each of these has a fast path of its own."""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg

LANES = 128


@ae.Formula
def scaled_sum(v, a, b):
    return a * 900 + b


def formula_of(factor):
    """Formulas that differ only in what they capture."""
    return ae.Formula(lambda v, a: a * factor)


@ae.vector_function
def scale(dst, src, factor, count):
    x, left = Reg.RegTensor(np.float16), Reg.Counter(count)
    for i in Reg.range((count + LANES - 1) // LANES):
        mask = Reg.UpdateMask(left, np.float16)
        Reg.LoadAlign(x, src + LANES * i)
        Reg.Muls(x, x, factor, mask)
        Reg.StoreAlign(dst + LANES * i, x, mask)


@ae.vector_function
def sum_then_overwrite(dst, src, count, fenced):
    """The last store does not depend on the loop's loads, so only a barrier keeps it behind them."""
    x, total, ones = (Reg.RegTensor(np.float16) for _ in range(3))
    mask = Reg.CreateMask(np.float16)
    Reg.Duplicate(total, 0)
    for i in Reg.range(count // LANES):
        Reg.LoadAlign(x, src + LANES * i)
        Reg.Max(total, total, x, mask)
        Reg.Duplicate(ones, 1)
        Reg.StoreAlign(dst + LANES * i, total, mask)
    if fenced:
        Reg.LocalMemBar(Reg.MemType.VEC_LOAD, Reg.MemType.VEC_STORE)
    Reg.StoreAlign(src, ones, mask)


def post(flag, value):
    flag.SetValue(0, value)
    ae.DataCacheCleanAndInvalid(flag)


def wait_for(flag):
    while not flag.GetValue(0):
        ae.DataCacheCleanAndInvalid(flag)
