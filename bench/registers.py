"""Row-wise vector functions against NumPy. Run: python -m bench.registers"""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg
from bench.measure import best, show

TILE, ELEMENTS = 24 * 1024, 1 << 21
MERGING = Reg.MaskMergeMode.MERGING


@ae.vector_function
def softmax(y: Reg.Pointer, x: Reg.Pointer, rows: int, cols: int) -> None:
    v, top, total = (Reg.RegTensor(np.float32) for _ in range(3))
    full, strips = Reg.CreateMask(np.float32), (cols + 63) // 64
    for row in Reg.range(rows):
        Reg.Duplicate(top, -np.inf)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            Reg.LoadAlign(v, x + row * cols + 64 * i)
            Reg.Max(top, top, v, mask, mode=MERGING)
        Reg.ReduceMax(top, top, full)
        Reg.Duplicate(top, top, full)
        Reg.Duplicate(total, 0.0)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            Reg.LoadAlign(v, x + row * cols + 64 * i)
            Reg.ExpSub(v, v, top, mask)
            Reg.Add(total, total, v, full)
            Reg.StoreAlign(y + row * cols + 64 * i, v, mask)
        Reg.ReduceSum(total, total, full)
        Reg.Duplicate(total, total, full)
        Reg.LocalMemBar(Reg.MemType.VEC_STORE, Reg.MemType.VEC_LOAD)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            Reg.LoadAlign(v, y + row * cols + 64 * i)
            Reg.Div(v, v, total, mask)
            Reg.StoreAlign(y + row * cols + 64 * i, v, mask)


@ae.vector_function
def rms_norm(y: Reg.Pointer, x: Reg.Pointer, rows: int, cols: int) -> None:
    v, total = Reg.RegTensor(np.float32), Reg.RegTensor(np.float32)
    full, strips = Reg.CreateMask(np.float32), (cols + 63) // 64
    for row in Reg.range(rows):
        Reg.Duplicate(total, 0.0)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            Reg.LoadAlign(v, x + row * cols + 64 * i)
            Reg.Mul(v, v, v, mask)
            Reg.Add(total, total, v, full)
        Reg.ReduceSum(total, total, full)
        Reg.Muls(total, total, 1 / cols, full)
        Reg.Sqrt(total, total, full)
        Reg.Duplicate(total, total, full)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            Reg.LoadAlign(v, x + row * cols + 64 * i)
            Reg.Div(v, v, total, mask)
            Reg.StoreAlign(y + row * cols + 64 * i, v, mask)


def numpy_softmax(x: np.ndarray) -> np.ndarray:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def numpy_rms_norm(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x * x).mean(axis=1, keepdims=True))


def by_rows(x: ae.GlobalTensor, y: ae.GlobalTensor, function, cols: int) -> None:
    pipe, inq, outq = ae.TPipe(), ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 1, 4 * TILE)
    pipe.InitBuffer(outq, 1, 4 * TILE)
    tile = TILE // cols * cols
    for at in range(0, x.GetSize(), tile):
        count, src = min(tile, x.GetSize() - at), inq.AllocTensor(np.float32)
        ae.DataCopy(src, x[at], count)
        inq.EnQue(src)
        src, dst = inq.DeQue(np.float32), outq.AllocTensor(np.float32)
        function(dst.GetPhyAddr(), src.GetPhyAddr(), count // cols, cols)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(np.float32)
        ae.DataCopy(y[at], dst, count)
        outq.FreeTensor(dst)


def compare(function, model, cols: int) -> list[object]:
    x = np.random.default_rng(0).standard_normal((ELEMENTS // cols, cols), np.float32)
    y = np.empty_like(x)
    checked, unchecked = (
        best(lambda check=check: ae.launch(by_rows, x, y, function, cols, check=check, threads=1), 3)
        for check in (True, False)
    )
    np.testing.assert_allclose(y, model(x), rtol=1e-5)
    numpy = best(lambda: model(x), 3)
    return [function.__name__, cols, unchecked / x.size * 1e9, numpy / checked, numpy / unchecked]


def main() -> None:
    pairs = (softmax, numpy_softmax), (rms_norm, numpy_rms_norm)
    show(
        "Row-wise vector functions, float32, one thread",
        ("function", "columns", "ns an element, unchecked", "times NumPy's speed, checked", "unchecked"),
        [compare(*pair, cols) for pair in pairs for cols in (64, 200, 1000, 4096)],
    )


if __name__ == "__main__":
    main()
