"""Seeded random kernels, right and faulty, as source text."""

import importlib.util
import random
import re
from typing import NamedTuple

import numpy as np
from harness import A310B, A910, A950

TILE = 512

_TEMPLATE = """
import numpy as np
from differential.parts import formula_of, post, scale, scaled_sum, sum_then_overwrite, wait_for

import ascend_emu as ae

F16, TILE, SHARE = np.float16, {tile}, {share}


{decorator}
def share(x, y):
    pipe, spare = ae.TPipe(), ae.TBuf()
    inputs, outputs = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inputs, {buffers}, 2 * TILE)
    pipe.InitBuffer(outputs, {buffers}, 2 * TILE)
    pipe.InitBuffer(spare, 2 * TILE)
    t = spare.Get(F16)
    ae.Duplicate(t, 3, TILE)  # fill
    for at in range(0, SHARE, TILE):
        a = inputs.AllocTensor(F16)
        ae.DataCopy(a, x[at], TILE)
        inputs.EnQue(a); a = inputs.DeQue(F16)  # hand in
        b = outputs.AllocTensor(F16)
        ae.Abs(b, a, TILE)  # first
        ae.PipeBarrier(ae.PIPE_V)
{steps}
        inputs.FreeTensor(a)  # free
        outputs.EnQue(b); b = outputs.DeQue(F16)  # hand out
        ae.DataCopy(y[at], b, TILE)  # store
        outputs.FreeTensor(b)
    ae.SetSaturationFlag(ae.SaturationMode.FLOAT, False)
    {leaving}


def kernel(x, y, workspace=None, tiling=None):
    first = ae.GetBlockIdx() * SHARE
    {before}
    share(x[first], y[first])  # call
    {after}
"""

_STEPS = [
    "ae.Adds(b, b, {number}, TILE)",
    "ae.Add(t, t, a, TILE)",
    "ae.Max(b, b, t, {count})",
    "ae.Silu(t, b, TILE)",
    "scaled_sum(b, a, t, count=TILE)",
    "formula_of({number} + at // TILE)(b, a, count=TILE)",
    "ae.SetSaturationFlag(ae.SaturationMode.FLOAT, at // TILE % 2 == 1); scaled_sum(b, a, t, count=TILE)",
    "ae.Adds(b, b, ae.GetBlockIdx(), TILE)",
    "ae.PipeBarrier(ae.PIPE_ALL); ae.Adds(b, b, float(a.GetValue({count} - 1) > 0), TILE)",
    "ae.Adds(b, b, float(a.numpy()[0] > 0), TILE)",
]
_REGISTER_STEPS = [
    "scale(b.GetPhyAddr(), a.GetPhyAddr(), {number}, {count})",
    "scale(t.GetPhyAddr(), b.GetPhyAddr(), 0.5, TILE)",
    "sum_then_overwrite(b.GetPhyAddr(), t.GetPhyAddr(), TILE, True)",
]
_SET, _WAIT = (f"ae.{name}(ae.HardEvent.V_MTE3, 3)" for name in ("SetFlag", "WaitFlag"))
_ADD_AGAIN = "ae.PipeBarrier(ae.PIPE_ALL); ae.SetAtomicAdd(F16); ae.DataCopy(y, t, TILE); ae.DisableDmaAtomic()"
# Each core waits for the one before it to raise a flag, and then reads what that one wrote.
_LOWER = "flags = workspace.ReinterpretCast(np.int32)[16 * ae.GetBlockIdx()]; post(flags[16], 0); ae.SyncAll()"
_TAKE_TURN = "ae.GetBlockIdx() and (wait_for(flags), y.GetValue(first - 1))"
_SURROUNDINGS = [  # what comes before the share, ends it, and follows it
    *[("", "", "")] * 4,
    ("", _SET, _WAIT),
    (_SET, _WAIT, f"{_WAIT}; {_SET}"),  # a pipe may wait before the flag's setter is issued
    ("", _ADD_AGAIN, ""),
    (f"{_LOWER}; {_TAKE_TURN}", "", "ae.PipeBarrier(ae.PIPE_ALL); post(flags[16], 1)"),
    ("", "ae.PipeBarrier(ae.PIPE_ALL); y.SetValue(3, 1)", ""),
]
_READ_INPUT = {A950: "scale(b.GetPhyAddr(), a.GetPhyAddr(), 2, TILE)", A910: "ae.Muls(b, a, 2, TILE)"}


def _slips(chip):
    """Each replaces some text. Whether that makes a fault depends on the rest of the kernel."""
    return {
        "no queue on the way in": ("inputs.EnQue(a); a = inputs.DeQue(F16)", "pass"),
        "no queue on the way out": ("outputs.EnQue(b); b = outputs.DeQue(F16)", "pass"),
        "use after free": ("# free", f"; {_READ_INPUT.get(chip, _READ_INPUT[A910])}"),
        "overrun": ("ae.Abs(b, a, TILE)", "ae.Abs(b, a, TILE + 16 * (at > 0))"),
        "junk": ("ae.Duplicate(t, 3, TILE)  # fill", "ae.Duplicate(t, 3, TILE - 8)"),
        "shares overlap": ("y[first])  # call", "y[max(first - 16, 0)])"),
        "last core overruns": ("y[first])  # call", "y[first + 16])"),
        "one core's share steps back": ("y[first])  # call", "y[first - 8 * (ae.GetBlockIdx() == 1)])"),
        "no wait": ("wait_for(flags)", "flags.GetValue(0)"),
        "no barrier": ("ae.PipeBarrier(ae.PIPE_V)", "pass"),
        "no fence": ("TILE, True)", "TILE, False)"),
    }


class Program(NamedTuple):
    source: str
    chip: str
    cores: int
    auto_sync: bool
    size: int

    def load(self, path):
        """Its kernel, from a module of its own."""
        path.write_text(self.source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.kernel

    def data(self, seed):
        return np.random.default_rng(seed).normal(0, 50, self.size).astype(np.float16)


def program(seed):
    rng = random.Random(seed)
    chip, cores, share = rng.choice([A950, A950, A910, A310B]), rng.randint(2, 4), TILE * rng.randint(2, 4)
    cores += 3 * (seed % 8 > 3)  # enough for a rehearsal
    steps = rng.choices(_STEPS + 3 * _REGISTER_STEPS * (chip == A950), k=rng.randint(1, 4))
    steps = [each.format(number=rng.randint(1, 5), count=rng.choice([TILE, 200])) for each in steps]
    before, leaving, after = rng.choice([each for each in _SURROUNDINGS if chip != A310B or "SyncAll" not in each[0]])
    source = _TEMPLATE.format(
        tile=TILE,
        share=share,
        decorator="@ae.relocatable" * (rng.random() < 0.8),
        buffers=rng.choice([1, 1, 2]),
        steps="\n".join(f"        {each}\n        ae.PipeBarrier(ae.PIPE_V)" for each in steps),
        before=before,
        leaving=leaving,
        after=after,
    )
    if chip == A310B:  # it has no such flag
        source = re.sub(r"ae.SetSaturationFlag\(.*?\)", "pass", source)
    if seed % 2:
        source = source.replace(*rng.choice([slip for slip in _slips(chip).values() if slip[0] in source]))
    return Program(source, chip, cores, rng.random() < 0.5, cores * share)
