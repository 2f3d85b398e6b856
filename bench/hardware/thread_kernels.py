"""SIMT kernels that make the same accesses as those behind thread_runs.jsonl. Each maker gives a `Setting`."""

import math
from typing import Any, NamedTuple

import numpy as np

import ascend_emu as ae
from ascend_emu import Simt, blockDim, blockIdx, gridDim, threadIdx

F16, F32, S32, U32 = np.float16, np.float32, np.int32, np.uint32
wide = ae.simt_function(launch_bounds=2048)


class Setting(NamedTuple):
    kernel: Any
    arguments: list
    blocks: int
    threads: Any = None  # of a whole SIMT kernel
    scale: float = 1  # by which its long loop is cut short


def _first():
    return blockIdx.x * blockDim.x + threadIdx.x


def _stride():
    return gridDim.x * blockDim.x


def _called(function, threads, times=1):
    def kernel(*arguments):
        for _ in range(times):
            ae.asc_vf_call(function, ae.dim3(threads), *arguments)

    return kernel


def _either(name, function, arguments, blocks, threads, times=1):
    if "hybrid" in name:
        return Setting(_called(function, threads, times), arguments, blocks)
    return Setting(function, arguments, blocks, threads)


@wide
def _nothing():
    pass


def launch(name, number):
    blocks = (1, 32, 64, 128, 1024, 32, 64, 1024)[int(number) - 1]
    return _either(name, _nothing, [], blocks, 2048, 1 + (int(number) > 5))


@wide
def _gather(y, x, at, size, n):
    for i in range(_first(), n, _stride()):
        k = at[i]
        y[i] = x[k if k < size else 0]


def gather(name, number):
    which = int(number) - (9 if "hybrid" in name else 6)
    blocks, n = (1024, 64, 32, 4, 8, 16, 32, 64)[which], 2048 * (1024 if which < 3 else 8)
    at = np.random.default_rng(0).integers(0, 2_100_000, n, S32)
    arguments = [np.zeros(n, F32), np.zeros(2_100_000, F32), at, 2_100_000, n]
    return _either(name, _gather, arguments, blocks, min(2048, n // blocks))


def _floored(z, x, y, i):
    divisor = y[i]
    rest = S32(U32(x[i]) % U32(divisor))
    z[i] = rest + divisor if (rest < 0) != (divisor < 0) and rest != 0 else rest


@ae.simt_function
def _floor_in_gm(z, x, y, n):
    for i in range(_first(), n, _stride()):
        _floored(z, x, y, i)


@ae.simt_function
def _floor_in_ub(z, x, y, step, pitch):
    for k in range(8):
        _floored(z, x, y, threadIdx.x * pitch + k * step)


def _tiled(function, threads, count, tiles, *settings):
    """Copies tiles of each input in, and of the first array out, through pairs of buffers."""

    def kernel(*arrays):
        pipe, queues = (
            ae.TPipe(),
            [ae.TQue(ae.TPosition.VECIN if k else ae.TPosition.VECOUT, 2) for k in range(len(arrays))],
        )
        for queue in queues:
            pipe.InitBuffer(queue, min(tiles, 2), 4 * count)
        for tile in range(tiles):
            at = (ae.GetBlockIdx() * tiles + tile) * count
            for queue, array in zip(queues[1:], arrays[1:], strict=True):
                ae.DataCopy(held := queue.AllocTensor(array.dtype), array[at], count)
                queue.EnQue(held)
            result, given = queues[0].AllocTensor(arrays[0].dtype), [each.DeQue(arrays[0].dtype) for each in queues[1:]]
            ae.asc_vf_call(function, ae.dim3(threads), result, *given, *settings)
            queues[0].EnQue(result)
            for queue, held in zip(queues[1:], given, strict=True):
                queue.FreeTensor(held)
            ae.DataCopy(arrays[0][at], result := queues[0].DeQue(arrays[0].dtype), count)
            queues[0].FreeTensor(result)

    return kernel


def floormod(name, number):
    arrays = [np.ones(n := 64 * 8192 * 32, S32) for _ in range(3)]
    if number == "0":
        return Setting(_called(_floor_in_gm, 1024), [*arrays, n], 64, scale=4)
    return Setting(_tiled(_floor_in_ub, 1024, 8192, 32, *((1, 8) if number == "2" else (1024, 1))), arrays, 64, scale=4)


@wide
def _divide(y, x, by, shift):
    if _first() < 1 << 23:
        y[threadIdx.x] = x[threadIdx.x] // by if shift is None else Simt.UintDiv(x[threadIdx.x], by, shift)


def intdiv(name, number):
    settings = ae.GetUintDivMagicAndShift(7) if number == "1" else (U32(7), None)
    return Setting(_tiled(_divide, 2048, 2048, 1, *settings), [np.ones(1 << 20, U32) for _ in range(2)], 512, scale=8)


@wide
def _copy(y, x, n, parts):
    for i in range(_first(), n, _stride()):
        for k in range(parts):
            y[i * parts + k] = x[i * parts + k]


@wide
def _turn(y, x, side):
    for i in range(_first(), side * side, _stride()):
        row = U32(i) // U32(side)
        y[(i - row * side) * side + row] = x[i]


def _turn_tiles(pitch, together, buffers):
    @wide
    def turn(y, x, side):
        tile, own, row, turn = Simt.shared((together * buffers, 32, pitch), F32), threadIdx.y >> 5, threadIdx.y & 31, 0
        for number in range(blockIdx.x * together, 1024, gridDim.x * together):
            top = U32(number + own) // U32(side >> 5)
            left = number + own - top * (side >> 5)
            tile[own + turn, row, threadIdx.x] = x[(top * 32 + row) * side + left * 32 + threadIdx.x]
            Simt.asc_syncthreads()
            y[(left * 32 + row) * side + top * 32 + threadIdx.x] = tile[own + turn, threadIdx.x, row]
            if buffers == 1 and gridDim.x < 512:
                Simt.asc_syncthreads()
            turn = buffers - 1 - turn

    return turn


def transpose(name, number):
    arrays, number = [np.zeros(1 << 20, F32) for _ in range(2)], int(number)
    if number < 3:
        return Setting(
            *((_turn, [*arrays, 1024]) if number == 2 else (_copy, [*arrays, 1 << 20, 1])),
            64,
            1024 if number == 1 else 2048,
        )
    together = 2 if number < 5 else 1
    kernel = _turn_tiles(34 if number > 5 else 32, together, 1 + (number == 7))
    return Setting(kernel, [*arrays, 1024], 512 if number == 3 else 64, ae.dim3(32, 32 * together))


@ae.simt_function
def _look_up(y, x, table, n, size):
    for i in range(threadIdx.x, n, blockDim.x):
        angle = Simt.fmodf(abs(x[i]), 2 * math.pi)
        at = (F32(2 * math.pi) - angle if angle >= math.pi else angle) * F32(size) / math.pi
        k = min(S32(at), size - 1)
        low = table[k]
        high = table[0] if k + 1 >= size else table[k + 1]
        y[i] = low + (at - F32(k)) * (high - low)


def sintable(name, number):
    x = (2 * np.pi * np.arange(65536) / 8192).astype(F32)
    return Setting(_look_up, [np.zeros_like(x), x, np.zeros(8192, F32), 65536, 8192], 1, 1024)


@ae.simt_function
def _add(z, x, y, n):
    for i in range(_first(), n, _stride()):
        z[i] = x[i] + y[i]


def add(name, number):
    arrays = [np.zeros(1 << 22, F16).view(F16 if number == "1" else F32) for _ in range(3)]
    return Setting(_add, [*arrays, len(arrays[0])], 64, 1024, 4)


def structcopy(name, number):
    """A struct goes in parts as wide as its alignment, up to 8 bytes. The compiler joins those of the larger ones."""
    size = int(number.removeprefix("Misalign").removeprefix("Align")) if "U" not in number else 4
    width = min(size, 8) if size > 4 or number.startswith("Align") else 1 if number == "Misalign4" else 2
    arrays = [np.zeros((1 << 22) // width, f"u{width}") for _ in range(2)]

    @wide
    def copy(y, x, n):
        for i in range(_first(), n, _stride()):
            for k in parts:
                y[i * len(parts) + k] = x[i * len(parts) + k]

    parts = tuple(range(size // width))
    return Setting(copy, [*arrays, (1 << 22) // size], 1, 2048, 128)


@ae.simt_function
def _sines(sines, cosines, x):
    for k in range(16):
        i = (blockIdx.x * 16 + k) * 512 + threadIdx.x
        sines[i], cosines[i] = Simt.sinf(x[i]), Simt.cosf(x[i])


def sincos(name, number):
    return Setting(_sines, [np.arange(393216, dtype=F32) * F32(1.2) for _ in range(3)], 48, 512)


def atomic(name, number):
    number = int(number)
    blocks, threads = (48, 256) if number > 8 else (8 if number in (3, 4) else 1, 1024 if number < 5 else 2048)
    count = 1 if number < 9 else 1024 if number > 16 else (12288, 1024, 32, 1)[(number - 9) % 4]
    in_ub, is_used = number in (2, 4, 7, 8), number in (5, 7, 19, 20) or 9 <= number <= 16

    @wide
    def update(counters):
        kept, target = Simt.local(1, counters.dtype), Simt.shared(1, S32) if in_ub else counters + _first() % count
        old = Simt.asc_atomic_add(target, 1)
        if is_used:
            kept[0] = old
        if number == 4:
            Simt.asc_syncthreads()
            if threadIdx.x == 0:
                Simt.asc_atomic_add(counters, target[0])

    return Setting(update, [np.zeros(count, np.int64 if number in (13, 14, 15, 16, 18, 20) else S32)], blocks, threads)


@ae.simt_function
def _histogram(y, x, n):
    own, warps = Simt.shared((32, 108), S32), blockDim.x >> 5
    for warp in range(warps):
        for k in range(Simt.laneid(), 108, 32):
            own[warp, k] = 0
    Simt.asc_syncthreads()
    for i in range(_first(), n, _stride()):
        if 0 <= (value := x[i]) <= 1:
            Simt.asc_atomic_add(own[threadIdx.x >> 5] + min(S32(value * 100), 99), 1)
    Simt.asc_syncthreads()
    if threadIdx.x < 100:
        total = S32(0)
        for warp in range(warps):
            total += own[warp, threadIdx.x]
        Simt.asc_atomic_add(y + threadIdx.x, total)


def histogram(name, number):
    blocks, threads = (4, 1024) if number in "12" else (32 if number == "3" else int(number[1:]), 512)
    return Setting(
        _histogram, [np.zeros(100, S32), np.random.default_rng(0).random(10**6, F32), 10**6], blocks, threads
    )


FAMILIES = {
    each.__name__: each
    for each in (launch, gather, floormod, intdiv, transpose, sintable, add, structcopy, sincos, atomic, histogram)
}
