"""The example operators against NumPy, and what a GetValue for each row costs."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np

import ascend_emu as ae
from bench.measure import best, show

ROWS, COLS = 512, 4096


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def rms_norm(x, gamma):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gamma


def swiglu(x):
    gate, value = np.split(x, 2, -1)
    return gate / (1 + np.exp(-gate)) * value


def dynamic_quant(x):
    return np.rint(x * (127 / np.abs(x).max(-1, keepdims=True))).astype(np.int8)


def rotary_embedding(x, cos, sin):
    first, second = np.split(x, 2, -1)
    return x * cos + np.concatenate([-second, first], -1) * sin


def in_float32(function, *inputs):
    return function(*(each.astype(np.float32) for each in inputs)).astype(np.float16)


def against_numpy():
    x = np.random.default_rng(0).normal(size=(ROWS, COLS)).astype(np.float16)
    heads = x.reshape(32, -1, 128)
    for plain, chip, inputs in [
        (softmax, "Ascend910B1", [x]),
        (softmax, "Ascend950PR", [x]),
        (rms_norm, "Ascend950PR", [x, x[0]]),
        (swiglu, "Ascend950PR", [x]),
        (dynamic_quant, "Ascend910B1", [x]),
        (rotary_embedding, "Ascend910B1", [heads, heads[0], heads[1]]),
    ]:
        name = plain.__name__
        op = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))[name]
        numpy = best(partial(in_float32, plain, *inputs), 3)
        times = (best(partial(op, *inputs, chip=chip, check=check, threads=1), 3) for check in (True, False))
        yield name, chip, *(time / numpy for time in times)


def scale_rows(reads):
    row, top = (ae.LocalTensor(ae.TPosition.VECCALC, at, COLS, np.float32) for at in (0, 4 * COLS))
    ae.Duplicate(row, 1, COLS)
    for _ in range(ROWS):
        ae.ReduceMax(top, row, top, COLS)
        ae.Muls(row, row, top.GetValue(0) if reads else 1, COLS)


def main():
    columns = ["operator", "chip", "checked", "unchecked"]
    show(f"Time over NumPy's, float16 {ROWS}x{COLS}, one thread", columns, against_numpy())
    reading, plain = (best(partial(ae.launch, scale_rows, reads, chip="Ascend910B1")) for reads in (True, False))
    show("ReduceMax and Muls on each row", ["with a GetValue between, over without"], [[reading / plain]])


if __name__ == "__main__":
    main()
