"""The CTRL register, and the state that a kernel starts from."""

from ascend_emu.api.atomics import set_atomic_bits
from ascend_emu.api.masks import SetMaskCount, SetMaskNorm, mask_state
from ascend_emu.core import sync
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.ops import Op, ops_of
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.isa import control
from ascend_emu.isa.enums import OverrideStrategy, SaturationMode
from ascend_emu.isa.features import CTRL_FIELDS, SATURATION_BITS, Feature
from ascend_emu.isa.mode import Mode

# The bit of CTRL, and the value of it that saturates.
_SATURATION = {
    SaturationMode.FLOAT: (48, 0),
    SaturationMode.FLOAT8: (50, 0),
    SaturationMode.INT: (53, 1),
    SaturationMode.CAST: (59, 0),
}
_OVERRIDE_BIT = 60
_DEFAULTS = 1 << _OVERRIDE_BIT
_ATOMIC_BIT, _COUNTER_BIT = 6, 56
_ATOMIC = 0b11111 << _ATOMIC_BIT  # kept apart from the mode, since no op depends on it


def _field(startBit: int, endBit: int) -> int:
    if not 0 <= startBit <= endBit < 64:
        raise Misuse("parameter", f"CTRL has no bits {startBit} to {endBit}")
    return (2 << endBit) - (1 << startBit)


def read_ctrl(startBit: int = 0, endBit: int = 63) -> int:
    core, field = current(), _field(startBit, endBit)
    atomic = core.private.atomic << _ATOMIC_BIT if field & _ATOMIC else 0
    counts = mask_state()[0] << _COUNTER_BIT if field >> _COUNTER_BIT & 1 and not core.scope else 0
    return ((core.ops.mode.ctrl | atomic | counts) & field) >> startBit


def write_ctrl(value: int, startBit: int = 0, endBit: int = 63) -> None:
    """Any bits, as the compiler's `set_ctrl` may."""
    core, field = current(), _field(startBit, endBit)
    if value << startBit & ~field:
        raise Misuse("parameter", f"{value} does not fit bits {startBit} to {endBit} of CTRL")
    old = core.ops.mode.ctrl | (core.private.atomic << _ATOMIC_BIT if field & _ATOMIC else 0)
    new = old & ~field | value << startBit
    core.ops = ops_of(core.ops.mode._replace(ctrl=new & ~_ATOMIC & ~(1 << _COUNTER_BIT)))
    if field >> _COUNTER_BIT & 1 and not core.scope:
        (SetMaskCount if new >> _COUNTER_BIT & 1 else SetMaskNorm)()
    if (old ^ new) & _ATOMIC:
        set_atomic_bits((new & _ATOMIC) >> _ATOMIC_BIT)


def _require_field(name: str, startBit: int, endBit: int) -> None:
    arch = current().ops.mode.arch
    if arch not in CTRL_FIELDS:
        raise Misuse("parameter", f"arch {arch} has no {name}")
    if not any(first <= startBit <= endBit <= last for first, last in CTRL_FIELDS[arch]):
        fields = ", ".join(f"{first} to {last}" if first < last else str(first) for first, last in CTRL_FIELDS[arch])
        message = f"{name} does not take bits {startBit} to {endBit} on arch {arch}"
        raise Misuse("parameter", message, f"it takes {fields}; see also SetSaturationFlag")


def GetCtrlSpr(startBit: int, endBit: int) -> int:
    """Bits `startBit` to `endBit` of the CTRL register, both included."""
    if not current().ops.mode.has_registers:
        _require_field("GetCtrlSpr", startBit, endBit)
    return read_ctrl(startBit, endBit)


def SetCtrlSpr(startBit: int, endBit: int, value: int) -> None:
    """Sets bits of CTRL. 48: 16-bit floats do not saturate. On 3510 also 6 to 10: atomic mode; 53: integer arithmetic
    saturates; 59: casts to integers do not; 60: bits 48 and 59 count, rather than a cast's own mode."""
    _require_field("SetCtrlSpr", startBit, endBit)
    write_ctrl(value, startBit, endBit)


def ResetCtrlSpr(startBit: int, endBit: int) -> None:
    """Gives bits of CTRL their defaults. A launch starts with those, but for bit 48, which it has set."""
    if not (mode := current().ops.mode).has_registers:
        raise Misuse("parameter", f"arch {mode.arch} has no ResetCtrlSpr")
    _require_field("ResetCtrlSpr", startBit, endBit)
    write_ctrl((_DEFAULTS & _field(startBit, endBit)) >> startBit, startBit, endBit)


def _offered(bit: int, what: str) -> tuple[int, int]:
    if bit not in SATURATION_BITS.get(arch := current().ops.mode.arch, ()):
        raise Misuse("parameter", f"arch {arch} has no {what}")
    return bit, bit


def SetSaturationFlag(mode: SaturationMode, enableSat: bool) -> None:
    """Whether 16-bit floats (FLOAT), integer arithmetic (INT) or casts to integers (CAST) saturate."""
    bit, saturating = _SATURATION[mode := SaturationMode(mode)]
    write_ctrl(saturating if enableSat else 1 - saturating, *_offered(bit, f"SetSaturationFlag for {mode.name}"))


def GetSaturationFlag(mode: SaturationMode) -> bool:
    """What SetSaturationFlag has set. At launch only casts to integers saturate."""
    bit, saturating = _SATURATION[mode := SaturationMode(mode)]
    return read_ctrl(*_offered(bit, f"GetSaturationFlag for {mode.name}")) == saturating


def SetSaturationStrategy(strategy: OverrideStrategy) -> None:
    """Whether a register cast follows its own SatMode, or the core's flags."""
    write_ctrl(OverrideStrategy(strategy), *_offered(_OVERRIDE_BIT, "SetSaturationStrategy"))


def GetSaturationStrategy() -> OverrideStrategy:
    """What SetSaturationStrategy has set; USE_GLOBAL at launch."""
    return OverrideStrategy(read_ctrl(*_offered(_OVERRIDE_BIT, "GetSaturationStrategy")))


def _reset_op(mode: Mode, name: str) -> Op:
    return Op(control.RESET_MODES, sync.reset_modes, name=name, options={sync.MASK_TOO: mode.has(Feature.RESETS_MASK)})


def reset_modes(core: ScalarUnit, name: str) -> None:
    mode = core.ops.mode
    if mode.has_registers:
        core.ops = ops_of(mode._replace(ctrl=mode.ctrl & 1 << _SATURATION[SaturationMode.FLOAT][0] | _DEFAULTS))
    core.forget_modes()
    if not core.is_fresh:
        core.issue(core.ops[_reset_op, name])


def InitSocState() -> None:
    """Ends atomic mode. On 2201 and 3510 it also resets the mask and its mode; on 3510 also loop mode, the scale of
    SetDeqScale, and CTRL but for bit 48. Making or resetting a TPipe does the same."""
    reset_modes(current(), "InitSocState")
