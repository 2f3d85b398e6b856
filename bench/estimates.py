"""What an estimate costs, against running the same call, and how that grows with the number of tiles.

Run `python -m bench.estimates`.
"""

from functools import partial

import numpy as np

import ascend_emu as ae
from ascend_emu.kernels import lerp, pow, relu_v2, silu, silu_grad
from bench.measure import best, once, show

CHIPS = ("Ascend950PR", "Ascend910B1")
ELEMENTS = 1 << 22


def operators() -> None:
    array, rows = np.ones(ELEMENTS, np.float32), []
    spec = ae.Spec(array.shape, array.dtype)
    for chip in CHIPS:
        for op in (silu, silu_grad, lerp, pow, relu_v2):
            specs, arrays = [spec] * len(op.inputs), [array] * len(op.inputs)
            seconds, checked = (best(partial(op.estimate, *specs, chip=chip, check=each)) for each in (False, True))
            run = best(op.prepare(*arrays, chip=chip, threads=1).run, rounds=2)
            instructions = len(op.estimate(*specs, chip=chip).work.events)
            rows.append((chip, op.name, instructions, 1e3 * seconds, 1e3 * checked, seconds / run))
    columns = ("chip", "operator", "instructions", "ms", "ms with checks", "against a checked run without replay")
    show(f"An estimate for {ELEMENTS:,} float32 elements", columns, rows)


def growth() -> None:
    rows = []
    for power in (10, 22, 26, 30, 33):
        estimate = partial(silu.estimate, ae.Spec((1 << power,), "float32"), check=False)
        seconds = best(estimate, rounds=3) if power < 30 else once(estimate)
        rows.append((f"2^{power}", 1e3 * seconds, 1e9 * seconds / (1 << power)))
    show("An estimate of silu, by size", ("elements", "ms", "ns an element"), rows)


if __name__ == "__main__":
    operators()
    growth()
