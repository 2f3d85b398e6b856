"""The same SiLU job for Triton's interpreter, which needs its kernel at the top level of a module."""

import triton
import triton.language as tl


@triton.jit
def kernel(x: tl.tensor, y: tl.tensor, tile: tl.constexpr) -> None:
    at = tl.program_id(0) * tile + tl.arange(0, tile)
    values = tl.load(x + at)
    tl.store(y + at, values / (1 + tl.exp(-values)))
