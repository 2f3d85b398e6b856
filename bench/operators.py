"""The five operators against NumPy and PyTorch, with checks on and one thread.

Run `python -m bench.operators`, optionally with the names of the tables wanted.
"""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu import kernels
from bench.measure import best, once, show

SIZE = 4_000_000
FLOATS = [np.dtype(each) for each in (np.float32, np.float16, ml_dtypes.bfloat16)]
CHIPS = ["Ascend950PR", "Ascend910B1", "Ascend310B1"]
RANGES = {
    "silu": [(-6, 6)],
    "silu_grad": [(-2, 2), (-6, 6)],
    "lerp": [(-4, 4), (-4, 4), (0, 1)],
    "pow": [(0.1, 6), (-4, 4)],
    "relu_v2": [(-6, 6)],
}
_fresh = defaultdict[Any, Iterator[int]](partial(itertools.count, 1))


def _silu_grad(dy: Any, x: Any) -> Any:
    s = 1 / (1 + np.exp(-x))
    return dy * (s * (1 + (1 - s) * x))


FORMULAS: dict[str, Callable[..., Any]] = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "silu_grad": _silu_grad,
    "lerp": lambda start, end, weight: start + weight * (end - start),
    "pow": np.power,
    "relu_v2": lambda x: (np.maximum(x, 0), np.packbits(x > 0, bitorder="little")),
}


def inputs_of(name: str, dtype: Any, shapes: Sequence[Any] = (SIZE,) * 3) -> list[Any]:
    rng = np.random.default_rng(0)
    return [
        np.asarray(rng.uniform(*limits, shape)).astype(dtype)
        for limits, shape in zip(RANGES[name], shapes, strict=False)
    ]


def in_numpy(name: str, inputs: Sequence[Any]) -> Any:
    """The formula in float32, with the result in the inputs' dtype."""
    result = FORMULAS[name](*(each.astype(np.float32, copy=False) for each in inputs))
    return (result[0] if name == "relu_v2" else result).astype(inputs[0].dtype, copy=False)


def in_torch(name: str, inputs: Sequence[Any]) -> Callable[[], Any]:
    import torch

    torch.set_num_threads(1)
    dtype = getattr(torch, inputs[0].dtype.name)
    tensors = [torch.from_numpy(each.astype(np.float32)).to(dtype) for each in inputs]
    # Its outputs are made once, because its allocator would now and then add page faults, in our favour.
    y, mask = torch.empty_like(tensors[0]), torch.empty_like(tensors[0], dtype=torch.bool)
    native = {
        "silu": partial(torch.ops.aten.silu.out, out=y),
        "silu_grad": partial(torch.ops.aten.silu_backward.grad_input, grad_input=y),
        "lerp": partial(torch.lerp, out=y),
        "pow": partial(torch.pow, out=y),
        "relu_v2": lambda x: (torch.clamp_min(x, 0, out=y), torch.gt(x, 0, out=mask)),
    }
    return partial(native[name], *tensors)


def repeated(name: str, inputs: Sequence[Any], chip: str = CHIPS[0]) -> float:
    return best(partial(getattr(kernels, name), *inputs, chip=chip, threads=1))


def never_seen(name: str, inputs: Sequence[Any], chip: str = CHIPS[0]) -> float:
    """Each call is a few elements shorter than any before it."""

    def call() -> None:
        cut = 8 * next(_fresh[name, inputs[0].dtype, inputs[0].size, chip])
        getattr(kernels, name)(*(each[:-cut] for each in inputs), chip=chip, threads=1)

    return min(once(call) for _ in range(4))


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    columns = list(zip(*rows, strict=True))[1:]
    return [*rows, ["geometric mean", *(geometric_mean(x for x in column if x != "") for column in columns)]]


def large() -> list[list[Any]]:
    has_torch, rows = importlib.util.find_spec("torch"), []
    for name, dtype in itertools.product(RANGES, FLOATS):
        inputs = inputs_of(name, dtype)
        ours, numpy = repeated(name, inputs), best(partial(in_numpy, name, inputs), 3)
        rows.append([f"{name} {dtype}", ours / SIZE * 1e9, numpy / ours, numpy / never_seen(name, inputs)])
        rows[-1] += [best(in_torch(name, inputs), 3) / ours] if has_torch else []
    columns = [
        "",
        "ns an element",
        "repeated vs NumPy",
        "new shape vs NumPy",
        *["repeated vs PyTorch"] * bool(has_torch),
    ]
    show("4 million elements on the 950: times as fast", columns, with_mean(rows))
    return with_mean(rows)


def new_shapes() -> None:
    rows = []
    for name, dtype in itertools.product(RANGES, FLOATS):
        inputs, few = inputs_of(name, dtype), inputs_of(name, dtype, (64_000,) * 3)
        numpy = best(partial(in_numpy, name, inputs), 3)
        rows.append([f"{name} {dtype}", *(numpy / never_seen(name, inputs, chip) for chip in CHIPS[:2])])
        rows[-1].append(never_seen(name, few) / best(partial(in_numpy, name, few), 3))
    columns = ["", "950, times as fast", "910B, times as fast", "950, 64,000 elements, times as long"]
    show("Shapes never seen before, against NumPy", columns, with_mean(rows))


def small() -> None:
    x = np.ones(64, np.float32)
    add = best(partial(np.add, x, x))
    rows = [
        [name, *(repeated(name, inputs_of(name, x.dtype, [64] * 3), chip) / add for chip in CHIPS)] for name in RANGES
    ]
    show("64 float32 elements, repeated: times as long as np.add", ["", *CHIPS], rows)


def _calls_on_every_chip() -> Iterator[tuple[str, str, list[Any]]]:
    for name, dtype in itertools.product(RANGES, FLOATS[:2]):
        yield f"{name} {dtype}", name, inputs_of(name, dtype)
    for dtype in ("int8", "int32"):
        yield f"pow {dtype}", "pow", [abs(each) for each in inputs_of("pow", dtype)]
        yield f"relu_v2 {dtype}", "relu_v2", inputs_of("relu_v2", dtype)


def chips() -> None:
    rows = []
    for label, name, inputs in _calls_on_every_chip():
        times = [[timer(name, inputs, chip) for chip in CHIPS] for timer in (repeated, never_seen)]
        rows.append([label, *(older / first for first, *rest in times for older in rest)])
    columns = ["", "910B repeated", "310B repeated", "910B new shape", "310B new shape"]
    show("4 million elements on the older chips: times as long as on the 950", columns, with_mean(rows))


def broadcasts() -> None:
    rows = []
    for shapes in (
        [(100_000, 3), (100_000, 3), (100_000, 1)],
        [(1_000_000, 3), (3,), (1_000_000, 1)],
        [(2000, 2000), (2000, 2000), ()],
        [(2000, 2000), (2000,), (2000, 1)],
        [(64, 1, 32, 1, 5, 1, 7), (1, 16, 1, 3, 1, 2, 1), (64, 16, 1, 1, 5, 2, 7)],
    ):
        inputs = inputs_of("lerp", np.float32, shapes)
        numpy = best(partial(in_numpy, "lerp", inputs), 3)
        rows.append(
            [
                " ".join(str(list(shape)) for shape in shapes),
                *(numpy / repeated("lerp", inputs, chip) for chip in CHIPS),
            ]
        )
    show("lerp with broadcasting, float32, repeated: times as fast as NumPy", ["", *CHIPS], rows)


def _in_new_process(code: str, **environment: str) -> str:
    prelude = "import resource, sys, numpy as np; from ascend_emu import kernels; "
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True).stdout


def memory() -> None:
    code = (
        "x = np.ones(100_000_000, np.float32); op = kernels.{name}; "
        "results = op(*[x] * len(op.inputs), chip='{chip}'); "
        "arrays = x.nbytes + sum(each.nbytes for each in (results if type(results) is tuple else [results])); "
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == 'darwin' else 1024) - arrays)"
    )
    rows = [
        [name, *(int(_in_new_process(code.format(name=name, chip=chip))) / 1e6 for chip in CHIPS)] for name in RANGES
    ]
    show("100 million float32 elements: the process's peak in MB, less the arrays", ["", *CHIPS], rows)


def starts() -> None:
    rows = []
    for name, chip in [*itertools.product(RANGES, CHIPS[:1]), ("pow", CHIPS[1])]:
        code = f"op = kernels.{name}; op(*[np.ones(64_000, np.float16)] * len(op.inputs), chip='{chip}')"
        with tempfile.TemporaryDirectory() as cache:
            start = partial(_in_new_process, code, NUMBA_CACHE_DIR=cache)
            rows.append([f"{name} on {chip}", *(once(start, lambda: sum(os.times()[2:4])) for _ in range(2))])
    show("CPU seconds from starting Python to a first result", ["", "nothing compiled", "compiled"], rows)


TABLES = {table.__name__: table for table in (large, new_shapes, small, chips, broadcasts, memory, starts)}

if __name__ == "__main__":
    for wanted in sys.argv[1:] or TABLES:
        TABLES[wanted]()
