"""What the adapter's tests debug. The argument names the launches."""

import sys
from pathlib import Path

import numpy as np

import ascend_emu as ae

sys.path.insert(0, str(Path(__file__).parents[1]))
from debug import samples


def racing(x):
    t = samples.local(0)
    ae.DataCopy(t, x, 64)  # load
    ae.printf("{loaded}\n")
    ae.Exp(t, t, 64)  # race


def inner(y):
    ae.Duplicate(y, 1, 64)


def hiding(y):
    t = samples.local(0)
    inner(t)
    samples.fence()
    ae.DataCopy(y, t, 64)


def raising(x):
    ae.Duplicate(samples.local(0), 1, 64)
    raise ValueError("no such tile")


for name in sys.argv[1:]:
    x = np.arange(5120, dtype=np.float32) / 1024
    y = np.zeros_like(x)
    if name == "queued":
        ae.launch(samples.exp_twice, x, y, 3, block_dim=2)
    elif name == "registers":
        ae.launch(samples.through_registers, x, y, 256)
    elif name == "sleeping":
        print("asleep")
        __import__("time").sleep(1000)
    else:
        ae.launch(globals()[name], x)
    print(f"{name} gave {y[0]}")
