"""Random vector functions, right and faulty, give the same bits and faults whichever way they run."""

import random
from functools import partial

import numpy as np
import pytest
from reg.registers import UPDATE, every_way, loaded, on_copies, random_lanes, store, with_specials

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import F32, U32

MERGING, Load, Store = Reg.MaskMergeMode.MERGING, Reg.LoadDist, Reg.StoreDist
LOAD, STORE = Reg.MemType.VEC_LOAD, Reg.MemType.VEC_STORE
SIZE, NUMBERS = 2048, 4


def through_a_new_register(a, b, c, m, n, x, y, k):
    Reg.Abs(new := Reg.RegTensor(F32), a, m)
    Reg.StoreAlign(y, new, m)


def merge_into_junk(a, b, c, m, n, x, y, k):
    Reg.Max(new := Reg.RegTensor(F32), b, c, m, mode=MERGING)
    Reg.Move(a, new)


def stream_out(a, b, c, m, n, x, y, k):
    held, at = Reg.UnalignRegForStore(), y + 3
    for each in (a, b):
        Reg.StoreUnAlign(at, each, held, 21)
    Reg.StoreUnAlignPost(at, held, 0)


def gather(a, b, c, m, n, x, y, k):
    Reg.Arange(index := Reg.RegTensor(np.int32), 2, order=Reg.IndexOrder.DECREASE_ORDER)
    Reg.Gather(a, y, index.ReinterpretCast(U32), m)


# Each takes three registers, two masks, a source, a target and a scalar.
COMMON = (
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, x),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m),
    lambda a, b, c, m, n, x, y, k: Reg.Sub(a, b, loaded(x), m),
    through_a_new_register,
)
STEPS = (
    *COMMON * 3,
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, y),
    lambda a, b, c, m, n, x, y, k: Reg.Load(a, x + 5),
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, x + 1, dist=Load.DIST_BRC_B32),
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, x, dist=Load.DIST_UNPACK_B16),
    lambda a, b, c, m, n, x, y, k: Reg.LoadAlign(a, b, x, dist=Load.DIST_DINTLV_B32),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m, dist=Store.DIST_PACK_B32),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, m, dist=Store.DIST_FIRST_ELEMENT_B32),
    lambda a, b, c, m, n, x, y, k: Reg.Add(a, b, c, m, mode=MERGING),
    lambda a, b, c, m, n, x, y, k: Reg.MulAddDst(a, b, c, m),
    lambda a, b, c, m, n, x, y, k: Reg.Adds(a, b, k, m),
    lambda a, b, c, m, n, x, y, k: [Reg.Sqrt(a, b, m), Reg.Neg(a, a, m)],
    lambda a, b, c, m, n, x, y, k: Reg.Move(a, b),
    lambda a, b, c, m, n, x, y, k: Reg.Select(a, b, c, m),
    lambda a, b, c, m, n, x, y, k: Reg.Compare(n, a, b, m, mode=ae.CMPMODE.LT),
    lambda a, b, c, m, n, x, y, k: Reg.ReduceMax(a, b, m),
    lambda a, b, c, m, n, x, y, k: Reg.Duplicate(a, b, m),
    lambda a, b, c, m, n, x, y, k: Reg.Duplicate(a, 2.0, m),
    lambda a, b, c, m, n, x, y, k: Reg.Interleave(a, b, c, a),
    lambda a, b, c, m, n, x, y, k: Reg.MaskPack(n, m),
)
RARE = (
    merge_into_junk,
    stream_out,
    gather,
    lambda a, b, c, m, n, x, y, k: Reg.Store(y + 1, a, 9),
    lambda a, b, c, m, n, x, y, k: Reg.StoreAlign(y, a, 8, m, postMode=UPDATE),
)


def random_block(rng, depth):
    """Statements are (count, stride, takes a mask, block) for a loop, and else (step, registers, mask)."""

    def statement():
        if rng.random() < (0.6, 0.15, 0)[depth]:
            return rng.randrange(NUMBERS), rng.randrange(NUMBERS), rng.random() < 0.5, random_block(rng, depth + 1)
        step = rng.choice(RARE if rng.random() < 0.05 else STEPS)
        return step, tuple(rng.sample(range(4), 3)), rng.choice([0, 1, 1, 1, 2, 3])

    return tuple(statement() for _ in range(rng.randint(2, 4)))


def run_block(block, registers, masks, x, y, index, left, numbers, fenced):
    for statement in block:
        if callable(statement[0]):
            step, chosen, mask = statement
            step(*(registers[k] for k in chosen), masks[mask], masks[2], x, y + 0, index)
            continue
        inner = partial(run_block, statement[3], registers, left=left, numbers=numbers, fenced=fenced)
        run_loop(numbers[statement[0]], numbers[NUMBERS + statement[1]], statement[2], inner, masks, x, y, left)
        for orders in fenced:
            Reg.LocalMemBar(*orders)


def run_loop(count, stride, takes_mask, run, masks, x, y, left):
    for i in Reg.range(count):
        inner = (masks[0], Reg.UpdateMask(left, F32), *masks[2:]) if takes_mask else masks
        run(masks=inner, x=x + i * stride, y=y + i * stride, index=i)


@ae.vector_function
def program(y, x, z, block, fenced, count, row, *numbers):
    registers = [loaded(z + 64 * k) for k in range(4)]
    full, third = Reg.CreateMask(F32), Reg.CreateMask(F32, Reg.MaskPattern.M3)
    masks = (full, Reg.CreateMask(F32), third, Reg.UpdateMask(Reg.Counter(row), F32))
    run_block(block, registers, masks, x, y, count, Reg.Counter(count), numbers, fenced)
    for k, each in enumerate(registers):
        Reg.StoreAlign(z + 64 * k, each, masks[3]) if k % 2 else store(z + 64 * k, each)


def random_kernel(rng, block, fenced):
    """One call, on a queue's buffer that may be short, half filled, freed, or in the hands of MTE2."""
    counts = [rng.choice([0, 1, 2, 3, 5, 5, 7]) for _ in range(NUMBERS)]
    strides = [rng.choice([64] * 8 + [0, 8, 40, 72, 128, 256, -64, 3]) for _ in range(NUMBERS)]
    scalars = (rng.choice([100, 200, 600, 5000]), rng.choice([0, 8, 40, 64]), *counts, *strides)
    size, filled, shift = rng.choice([SIZE] * 5 + [296]), rng.choice([SIZE] * 5 + [200]), rng.choice([0, 0, 0, 8, 64])
    trouble, at = rng.choice(["", "", "", "in place", "freed", "before", "after"]), 8 * rng.randrange(36)

    def kernel(*arrays):
        pipe, queues = ae.TPipe(), [ae.TQue(ae.TPosition.VECIN, 1) for _ in arrays]
        for queue, count in zip(queues, (SIZE, size, SIZE), strict=True):
            pipe.InitBuffer(queue, 1, 4 * count)
        y, x, z = tensors = [queue.AllocTensor(F32) for queue in queues]
        counts = SIZE, min(size, filled), SIZE
        for each in zip(tensors, arrays, counts, strict=True):
            ae.DataCopy(*each)
        ae.PipeBarrier(ae.PIPE_ALL)
        target, source = x[shift] if trouble == "in place" else y, x.GetPhyAddr()
        if trouble == "freed":
            queues[1].FreeTensor(x)
        if trouble == "before":
            ae.DataCopy(x[at], arrays[2], 8)
        program(target.GetPhyAddr(), source, z.GetPhyAddr(), block, fenced, *scalars)
        if trouble == "after":
            ae.DataCopy(x[at], arrays[2], 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        for queue, array, tensor, count in zip(queues, arrays, tensors, counts, strict=True):
            if tensor is not x or trouble != "freed":
                ae.DataCopy(array, tensor, count)
                queue.FreeTensor(tensor)

    return kernel


def check(seed, calls):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    block = random_block(rng, 0)
    fenced = tuple(each for each in [(STORE, LOAD), (LOAD, STORE), (STORE, STORE)] if rng.random() < 0.7)
    arrays = [with_specials(values, random_lanes(values, F32, SIZE)) for _ in range(3)]
    kernels = [random_kernel(rng, block, fenced) for _ in range(calls)]
    return [every_way(lambda each=each: each, *arrays, launch=on_copies) for each in kernels]


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(seed):
    assert "plain" not in {each.how for each in check(seed, 12)}
