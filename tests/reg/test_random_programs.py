"""Random vector functions give the same bits and faults whichever way they run."""

import random
from functools import partial

import numpy as np
import pytest
from reg.registers import UPDATE, calling, every_way, loaded, random_lanes, store, with_specials

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import F32

MERGING = Reg.MaskMergeMode.MERGING
SIZE = 2048

# Each takes three registers, two masks, a source, a target and a scalar.
STEPS = (
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, x),
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, y),
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, x + 1, dist=Reg.LoadDist.DIST_BRC_B32),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m, dist=Reg.StoreDist.DIST_PACK_B32),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m, dist=Reg.StoreDist.DIST_FIRST_ELEMENT_B32),
    lambda a, b, c, m, n, x, y, k: Reg.Add(a, b, c, m, mode=MERGING),
    lambda a, b, c, m, n, x, y, k: Reg.MulAddDst(a, b, c, m),
    lambda a, b, c, m, n, x, y, k: Reg.Adds(a, b, k, m),
    lambda a, b, c, m, n, x, y, k: Reg.Select(a, b, c, m),
    lambda a, b, c, m, n, x, y, k: Reg.Compare(n, a, b, m, mode=ae.CMPMODE.LT),
    lambda a, b, c, m, n, x, y, k: Reg.ReduceMax(a, b, m),
    lambda a, b, c, m, n, x, y, k: Reg.Duplicate(a, b, m),
    lambda a, b, c, m, n, x, y, k: Reg.Interleave(a, b, c, a),
    lambda a, b, c, m, n, x, y, k: Reg.MaskPack(n, m),
)


def random_block(rng, depth):
    """Statements are (count, stride, takes a mask, block) for a loop, and else (step, registers, mask, advances)."""
    return tuple(
        (
            rng.choice([0, 1, 3, 3, 4]),
            rng.choice([0, 64, 64, 64, 72, 256]),
            rng.random() < 0.5,
            random_block(rng, depth + 1),
        )
        if rng.random() < (0.7, 0.2, 0)[depth]
        else (rng.choice(STEPS), tuple(rng.sample(range(4), 3)), rng.randrange(3), rng.random() < 0.1)
        for _ in range(rng.randint(2, 5))
    )


def run_block(block, registers, masks, x, y, cursor, index, left):
    for statement in block:
        if callable(statement[0]):
            step, chosen, mask, advances = statement
            step(*(registers[k] for k in chosen), masks[mask], masks[2], x, y, index)
            if advances:
                Reg.StoreAlign(cursor, registers[chosen[0]], 8, masks[mask], postMode=UPDATE)
        else:
            run_loop(*statement, partial(run_block, registers=registers, cursor=cursor, left=left), masks, x, y, left)


def run_loop(count, stride, takes_mask, block, run, masks, x, y, left):
    for i in Reg.range(count):
        inner = (masks[0], Reg.UpdateMask(left, F32), masks[2]) if takes_mask else masks
        run(block, masks=inner, x=x + i * stride, y=y + i * stride, index=i)


def program(y, x, z, block, count):
    registers = [loaded(x + 64 * k) for k in range(4)]
    masks = (Reg.CreateMask(F32), Reg.CreateMask(F32), Reg.CreateMask(F32, Reg.MaskPattern.M3))
    run_block(block, registers, masks, x, y, z + 256, count, Reg.Counter(count))
    for k, each in enumerate(registers[:2]):
        store(z + 64 * k, each)


def check(seed):
    block, rng = random_block(random.Random(seed), 0), np.random.default_rng(seed)
    arrays = (with_specials(rng, random_lanes(rng, F32, SIZE)) for _ in range(3))
    return every_way(calling(program, block, int(rng.choice([200, 600, 5000]))), *arrays)


@pytest.mark.parametrize("seed", [*range(4), 17])
def test_random_programs(seed):
    assert check(seed).how != "plain"
