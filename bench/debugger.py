"""The debugger: how long each command takes on 4 million elements, and its memory at 8192 x 7168."""

import resource
import runpy
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ascend_emu as ae
from ascend_emu import kernels
from ascend_emu.debug.debugger import Debugger
from bench.measure import once, show

COUNT, TILE = 1 << 22, 1024
ROOT = Path(__file__).parents[1]
CHIPS = ("Ascend950PR", "Ascend910B1")


def operator(name: str) -> Any:
    return getattr(kernels, name, None) or runpy.run_path(str(ROOT / "examples" / f"{name}.py"))[name]


def inputs_of(name: str, rows: int, columns: int) -> list[np.ndarray]:
    """They are drawn by rows, so that drawing sets no peak of memory."""
    random, count = np.random.default_rng(0), {"lerp": 3, "pow": 2}.get(name, 1)
    arrays = [np.empty((rows, columns), np.float16) for _ in range(count)]
    for row in (row for each in arrays for row in each):
        row[:] = random.uniform(0.5, 2, columns)
    return arrays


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
    for command in (
        "break nan",
        "watch $y[0]",
        "continue",
        "delete",
        "continue",
        "why y[0]",
        "errors y[0]",
    ):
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
    debugger.watch(f"$y[{COUNT - 1}]")
    conditions = ms("continue")
    return [1e3 * start, start / plain, step, back, whole, conditions, why, errors]


def child_seconds(*arguments: str) -> float:
    """The CPU time of a process and its children: the least of three runs, of which the first may fill caches."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-m", "ascend_emu", *arguments]
    return min(
        once(lambda: subprocess.run(command, check=True, capture_output=True, cwd=ROOT), spent) for _ in range(3)
    )


def from_the_shell() -> None:
    targets = [["examples/leaky_relu.asc", "--", str(COUNT)], ["silu", f"float32:{COUNT}"]]
    targets += [["pow", *[f"float32:{COUNT}"] * 2], ["examples/softmax.py:softmax", "float16:1024x4096"]]
    rows = [[each[0], *(child_seconds("debug", "--batch", "--chip", x, *each) for x in CHIPS)] for each in targets]
    show("From the shell to the first prompt, on 4 million elements: CPU s", ["target", *CHIPS], rows)


def peak(name: str, chip: str) -> None:
    """Prints the most MB that this process has held beyond the launch's arrays, with Python and the emulator."""
    inputs = inputs_of(name, 8192, 7168)
    debugger, last = ae.debug(operator(name), *inputs, chip=chip), inputs[0].size - 1
    for command in (
        "continue",
        "why y[1234]",
        f"why y[{last // 2}]",
        "back 3000",
        f"watch $y[{last // 3}]",
        "rc",
        "run",
    ):
        debugger.execute(command)
    arrays = sum(each.nbytes for each in debugger.session.launch.arrays)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) - arrays >> 20)


def memory() -> None:
    def megabytes(name: str, chip: str) -> str:
        return subprocess.check_output(
            [sys.executable, "-m", "bench.debugger", name, chip], cwd=ROOT, text=True
        ).strip()

    rows = [[name, *(megabytes(name, chip) for chip in CHIPS)] for name in ("silu", "lerp", "softmax")]
    show("The peak resident memory beyond the arrays, at 8192 x 7168 float16: MB", ["operator", *CHIPS], rows)


def commands() -> None:
    x = np.random.default_rng(0).uniform(0.5, 2, COUNT).astype(np.float32)
    y, rows = np.empty_like(x), []
    for cores in (1, 32):
        call = (scale, x, y, COUNT // TILE // cores)
        run, debug = (lambda f=f, call=call, cores=cores: f(*call, block_dim=cores) for f in (ae.launch, ae.debug))
        rows.append([f"scale, {cores} cores", *measure(run, debug)])
    for name in ("silu", "lerp", "pow", "softmax"):
        op, inputs = operator(name), inputs_of(name, 1024, 4096)
        for chip in CHIPS:
            figures = measure(
                lambda op=op, inputs=inputs, chip=chip: op.prepare(*inputs, chip=chip).run(),
                lambda op=op, inputs=inputs, chip=chip: ae.debug(op, *inputs, chip=chip),
            )
            rows.append([f"{name}, {chip[6:]}", *figures])
    columns = ["launch", "to prompt", "/ checked run", "step", "back", "continue", "nan + watch", "why", "errors"]
    show("The debugger on 4 million elements: CPU ms, the slowest of several", columns, rows)


def main() -> None:
    memory()  # first, since a child's peak starts at its parent's
    from_the_shell()
    commands()


if __name__ == "__main__":
    peak(*sys.argv[1:]) if sys.argv[1:] else main()
