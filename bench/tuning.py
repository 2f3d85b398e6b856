"""What a search of a hundred candidates costs, against a hundred checked runs of the same call.

Run `python -m bench.tuning`.
"""

from functools import partial

import numpy as np

import ascend_emu as ae
from ascend_emu.kernels import lerp, silu
from bench.measure import best, once, show

if __name__ == "__main__":
    rows = []
    for name in ("Ascend950PR", "Ascend910B1"):
        chip = ae.chip(name)
        vary = {"cores": range(chip.cores - 36, chip.cores + 1, 4), "ub_bytes": range(48 << 10, 193 << 10, 16 << 10)}
        for op, elements in ((silu, 1 << 16), (silu, 1 << 22), (lerp, 1 << 22)):
            arrays = [np.random.default_rng(0).random(elements, np.float32)] * len(op.inputs)
            run = best(op.prepare(*arrays, chip=chip, threads=1).run, rounds=2)
            ae.tune(op, *arrays, vary=vary, budget=1, chip=chip)
            seconds = once(partial(ae.tune, op, *arrays, vary=vary, chip=chip, threads=1))
            rows.append((name, op.name, elements, seconds, seconds / run / 100))
    show("A hundred candidates", ("chip", "operator", "elements", "seconds", "against checked runs"), rows)
