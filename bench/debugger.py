"""The debugger on launches of 4 million elements: how long each command takes, and how much history it keeps."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.debug.debugger import Debugger
from bench.measure import once, show

COUNT, TILE = 1 << 22, 1024


def scale(x: ae.GlobalTensor, y: ae.GlobalTensor, tiles: int) -> None:
    """Small tiles, so that the kernel's Python is most of the work."""
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 2, TILE * 4)
    pipe.InitBuffer(outq, 2, TILE * 4)
    for i in range(tiles):
        at = (ae.GetBlockIdx() * tiles + i) * TILE
        src = inq.AllocTensor(np.float32)
        ae.DataCopy(src, x[at], TILE)
        inq.EnQue(src)
        src, dst = inq.DeQue(np.float32), outq.AllocTensor(np.float32)
        ae.Muls(dst, src, 2.0, TILE)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(np.float32)
        ae.DataCopy(y[at], dst, TILE)
        outq.FreeTensor(dst)


def measure(run: Callable[..., Any], debug: Callable[[], Debugger]) -> list[object]:
    run()
    plain = once(run)
    warm = debug()
    for command in ("break nan", "watch y[0]", "continue", "delete", "continue", "why y[0]", "errors y[0]"):
        warm.execute(command)
    made: list[Debugger] = []
    start = once(lambda: made.append(debug()))
    debugger = made.pop()

    def ms(command: str, times: int = 1) -> float:
        return 1e3 * max(once(lambda: debugger.execute(command)) for _ in range(times))

    whole, why = ms("continue"), max(ms(f"why y[{index}]") for index in (1234, COUNT // 2, COUNT - 1))
    errors = ms("errors y[1234]")
    debugger.back(2000)
    back, step = ms("back", 30), ms("step", 30)
    debugger.restart()
    debugger.break_at("nan")
    debugger.watch(f"y[{COUNT - 1}]")
    conditions = ms("continue")
    tracemalloc.start()
    held = debug()
    held.cont()
    megabytes = tracemalloc.get_traced_memory()[0] >> 20
    tracemalloc.stop()
    return [1e3 * start, start / plain, step, back, whole, conditions, why, errors, megabytes]


def main() -> None:
    x = np.random.default_rng(0).uniform(0.5, 2, COUNT).astype(np.float32)
    y, rows = np.empty_like(x), []
    for cores in (1, 32):
        call = (scale, x, y, COUNT // TILE // cores)
        run, debug = (lambda f=f, call=call, cores=cores: f(*call, block_dim=cores) for f in (ae.launch, ae.debug))
        rows.append([f"scale, {cores} cores", *measure(run, debug)])
    for name, inputs in (("silu", [x]), ("lerp", [x.astype(np.float16)] * 3), ("pow", [x, x])):
        for chip in ("Ascend950PR", "Ascend910B1"):
            op = getattr(kernels, name)
            figures = measure(
                lambda op=op, inputs=inputs, chip=chip: op.prepare(*inputs, chip=chip).run(),
                lambda op=op, inputs=inputs, chip=chip: ae.debug(op, *inputs, chip=chip),
            )
            rows.append([f"{name}, {chip[6:]}", *figures])
    columns = ["launch", "to prompt", "/ checked run", "step", "back", "continue", "nan + watch", "why", "errors"]
    columns += ["MB"]
    show("The debugger on 4 million elements: CPU ms, the slowest of several", columns, rows)


if __name__ == "__main__":
    main()
