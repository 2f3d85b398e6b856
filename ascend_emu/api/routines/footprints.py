"""What the vendor's elementwise routines do besides their arithmetic: their scratch, their order and their barriers."""

from typing import NamedTuple

from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F32, DType
from ascend_emu.sizes import pointwise as sizes


class Footprint(NamedTuple):
    """Over UB, the scratch is split into planes, and a round is as many elements as they hold."""

    planes: int = 0  # bytes for each element of a round
    step: int = 32  # a round is a multiple of so many elements
    tight: bool = False  # the planes are no longer than the count
    fixed: int = 0  # bytes besides the planes
    idle: int = 0  # bytes of `planes` that are set aside and never written
    stated: int = 0  # the least scratch that the host's function gives
    rereads: tuple[int, ...] = ()  # the sources that are read after the destination is first written
    grain: int = 1  # the count is rounded up to a multiple of this
    spends: bool = False  # the first source serves as a plane
    opens: bool = False  # with a barrier
    closes: bool = True


NO_FOOTPRINT = Footprint()

# Where the kernels differ from the host's functions: the bytes of planes for float16, and for float32.
_PLANES = {
    "Acos": (12, 16),
    "Asin": (12, 16),
    "Acosh": (8, 4),
    "Asinh": (12, 12),
    "Erfc": (24, 20),
    ("Round", 2201): (4, 0),
    ("Round", 2002): (8, 4),
}
_IDLE: dict[tuple[object, ...], int] = {("Acos", 4): 8, ("Asin", 4): 8, ("Round", 2, 2002): 4}
_IDLE |= {(name, 4, 2201): 4 for name in ("Ceil", "Fmod", "Trunc")}
_STEPS = {"Sigmoid": 1, "Exp": 0, "GeGLU": 0, "SwiGLU": 0}  # 0 is a block
_REREAD_ALWAYS = dict.fromkeys(("Acos", "Asin", "Sign", "Silu", "Swish"), (0,)) | {"Xor": (0, 1)}
_REREAD_OF_FLOAT32: dict[str, tuple[int, ...]] = dict.fromkeys(("Digamma", "Frac", "ReGlu"), (0,)) | dict.fromkeys(
    ("Fmod", "GeGLU", "SwiGLU"), (0, 1)
)
_TIGHT = {"Acosh", "Asinh", "Atanh", "Fmod", "GeGLU", "SwiGLU", "Tan"}
_OPENING = {"Fmod", "Sigmoid"}
_OPEN_ENDED = {"Acos", "ClampMax", "ClampMin", "Log", "Log10"}
_OPEN_ENDED_OF = {2: {"Atanh", "Lgamma"}, 4: {"Floor", "Log2", "Round"}}  # by the size of an element


def footprint(name: str, dtype: DType, isReuseSource: bool = False) -> Footprint:
    """That of a routine over UB. In registers most have none."""
    mode, size = current().ops.mode, dtype.itemsize
    if mode.has_registers:
        return NO_FOOTPRINT
    is_sized, arch = name in sizes.PLANES or name == "Round", mode.arch
    planes = size * sizes.planes(name, arch, size, isReuseSource) if is_sized else 0
    spends = is_sized and planes < size * sizes.planes(name, arch, size)
    if special := _PLANES.get(name) or _PLANES.get((name, arch)):
        planes = special[dtype == F32]
    rereads = _REREAD_ALWAYS.get(name) or (_REREAD_OF_FLOAT32.get(name, ()) if dtype == F32 else ())
    open_ended = name in _OPEN_ENDED or (
        name in _OPEN_ENDED_OF[size] and (arch != 2002 or name not in ("Floor", "Round"))
    )
    return Footprint(
        planes,
        _STEPS.get(name, 32) or BLOCK // size,
        name in _TIGHT,
        idle=_IDLE.get((name, size)) or _IDLE.get((name, size, arch), 0),
        stated=sizes.bounds(name, arch, 1, size, isReuseSource).minValue if is_sized else 0,
        rereads=(0,) if spends else rereads,
        grain=8 if name == "Digamma" else 1,
        spends=spends,
        opens=name in _OPENING,
        closes=not open_ended and (arch != 3002 or name in ("Silu", "Swish")),
    )
