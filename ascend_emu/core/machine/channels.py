"""How a SIGNAL or WAIT record names the channel that it meets on."""

from ascend_emu.core.jit.native import inlined
from ascend_emu.core.machine.state import OpRow

FIRST_CHANNEL, CHANNEL_STEP = 0, 1  # options of a SIGNAL or WAIT


def channels(first: int, step: int = 1) -> dict[int, int]:
    return {FIRST_CHANNEL: first, CHANNEL_STEP: step}


@inlined
def channel_of(op: OpRow, index: int) -> int:
    """What a SIGNAL or WAIT record meets on, given its first field."""
    return op.options[FIRST_CHANNEL] + op.options[CHANNEL_STEP] * index
