"""How a handler rearranges single elements. While they are sound and nobody asks `why`, each is a plain copy.

Ask `is_watched` of the sources, `carry` each element, then declare what was written with `arrived`.
"""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, item, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.diagnostics import problem, report_field
from ascend_emu.core.machine.memory import feed, probed, read_bits, touch
from ascend_emu.core.machine.shadow import is_suspect, mark_sound, origin_of, review
from ascend_emu.core.machine.state import BLOCK, OP_ROW, READ, SHADOW, WRITE, Machine

SHARES_MEMORY = problem(
    "overlap",
    "{name}: the destination overlaps {operand} ({tensor}), at its bytes {low} to {high}",
    "this instruction cannot work in place: give the destination memory of its own",
    ranged=True,
)


@inlined
def store_element(address: int, bits: int, width: int) -> None:
    if width == 4:
        poke(address, np.uint32(bits))
    elif width == 2:
        poke(address, np.uint16(bits))
    elif width == 8:
        poke(address, np.int64(bits))
    else:
        poke(address, np.uint8(bits))


@inlined
def copy_element(to: int, source: int, width: int) -> None:
    """Between addresses, not places."""
    if width == 4:
        poke(to, peek(source, np.uint32))
    elif width == 2:
        poke(to, peek(source, np.uint16))
    elif width == 8:
        poke(to, peek(source, np.int64))
    else:
        poke(to, peek(source, np.uint8))


@inlined
def _copy_each(to: int, to_step: int, source: int, step: int, count: int, width: int) -> None:
    for _ in range(count):
        copy_element(to, source, width)
        to, source = to + to_step, source + step


@native
def copy_elements(to: int, to_step: int, source: int, step: int, count: int, width: int) -> None:
    """Between addresses. Each width gets code of its own."""
    if to_step == step == width and count * width >= BLOCK:
        copy_bytes(to, source, count * width)
    elif width == 4:
        _copy_each(to, to_step, source, step, count, 4)
    elif width == 2:
        _copy_each(to, to_step, source, step, count, 2)
    else:
        _copy_each(to, to_step, source, step, count, width)


@inlined
def spread_bits(bits: int, width: int) -> int:
    """A word full of one element, whose `bits` have no sign."""
    return bits * (
        0x100000001 if width == 4 else 0x1000100010001 if width == 2 else 0x101010101010101 if width == 1 else 1
    )


@native
def is_watched(m: Machine, ref: int, place: int, nbytes: int) -> bool:
    """Declares that these bytes are read, and says whether moving them takes more than a copy."""
    touch(m, ref, READ, place, nbytes, 0, 1)
    return m.probe >= 0 or (m.checking != 0 and is_suspect(m, place, nbytes))


@inlined
def carry(m: Machine, watched: bool, ref: int, to: int, source: int, width: int) -> None:
    """Moves one element of the operand `ref`."""
    copy_element(address_of(m) + to, address_of(m) + source, width)
    if watched:
        follow(m, ref, to, source, source, width)


@native
def carry_run(
    m: Machine, watched: bool, ref: int, to: int, to_step: int, source: int, step: int, count: int, width: int
) -> None:
    """Moves elements that lie evenly apart."""
    if m.executing:
        copy_elements(address_of(m) + to, to_step, address_of(m) + source, step, count, width)
    for k in range(count if watched else 0):
        follow(m, ref, to + k * to_step, source + k * step, source + k * step, width)


@native
def follow(m: Machine, ref: int, to: int, source: int, home: int, width: int) -> None:
    """Hands on the junk of an element, and names it to `why`. It lies at `home`, if `source` is only a copy."""
    if probed(m, to, width):
        feed(m, home + m.probe - to, 1)
    if m.checking:
        junk = read_bits(m, SHADOW + source, width)
        store_element(address_of(m) + SHADOW + to, junk, width)
        if junk:
            m.suspect[to // BLOCK], m.origin[to // BLOCK] = 1, origin_of(m, source, ref)


@native
def arrived(m: Machine, watched: bool, ref: int, place: int, nbytes: int) -> None:
    """Declares that all these bytes were carried."""
    touch(m, ref, WRITE, place, nbytes, 0, 1)
    if m.checking and watched:
        review(m, place, nbytes)
    elif m.checking:
        mark_sound(m, place, nbytes)


@native
def keep_apart(m: Machine, to: int, written: int, ref: int, source: int, nbytes: int) -> None:
    """Reports the bytes that a destination shares with the source `ref`."""
    start, stop = max(to, source), min(to + written, source + nbytes)
    if start < stop:
        report_field(m, SHARES_MEMORY, ref, _source_word(m, ref), start, stop, 0, 0)


@native
def _source_word(m: Machine, ref: int) -> int:
    """Where the record holds `ref` as a source. In a call in place, it is the destination too."""
    op = item(OP_ROW, m.ops, m.op)
    for k in range(op.check_count):
        check = op.checks[k]
        if check.spaces and not check.writes and peek(m.record + 8 * check.word, np.int64) == ref:
            return check.word
    return 0
