"""The worked examples of the vendor's manual. Those whose id starts with `adv-` are high-level routines."""

import json
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from harness import A910, A950

import ascend_emu as ae
from ascend_emu.dtypes import FLOATS, as_dtype

FILE = Path(__file__).resolve().parents[3] / "shared" / "data" / "doc_vectors.jsonl"
VECTORS = [json.loads(line) for line in FILE.read_text(encoding="utf-8").splitlines()] if FILE.exists() else []
# Where the vendor's source and its sample contradict the manual. CumSum gives the last row, not each row's total.
OVERRULED = {"adv-cumsum-last-axis": {"lastRow": [1, 2, 3, 4, 5, 6, 7, 8]}}


def as_array(values, dtype):
    if dtype in FLOATS:
        with np.errstate(over="ignore"):
            return np.array([0.0 if value is None else float(value) for value in values]).astype(dtype)
    return np.array([value or 0 for value in values], dtype)


def storage(tensor):
    """The tensor's elements, in whole blocks."""
    dtype = as_dtype(tensor["dtype"])
    values = as_array(tensor["data"], dtype) if "data" in tensor else np.zeros(tensor["size"], dtype)
    return np.pad(values, (0, -values.nbytes % 32 // dtype.itemsize))


def argument(given, tensors):
    if isinstance(given, list):
        return [argument(each, tensors) for each in given]
    if not isinstance(given, dict):
        return float(given) if isinstance(given, str) else given
    if "tensor" in given:
        return tensors[given["tensor"]]
    if "enum" in given:
        return reduce(getattr, given["enum"].split("."), ae)
    return getattr(ae, given["struct"])(*argument(given["fields"], tensors))


def run(vector):
    """What each expected tensor holds after the call."""
    arrays, results = {name: storage(tensor) for name, tensor in vector["tensors"].items()}, {}

    def kernel(*in_gm):
        pipe, tensors = ae.TPipe(), dict(zip(arrays, in_gm, strict=True))
        for name, tensor in vector["tensors"].items():
            if tensor["where"] == "ub":
                pipe.InitBuffer(buffer := ae.TBuf(), arrays[name].nbytes)
                source, tensors[name] = tensors[name], buffer.Get(arrays[name].dtype)
                if "data" in tensor:
                    ae.DataCopy(tensors[name], source, len(arrays[name]))
        ae.PipeBarrier(ae.PIPE_ALL)
        template = {name: argument(value, tensors) for name, value in vector.get("template", {}).items()}
        getattr(ae, vector["api"])(*argument(vector["args"], tensors), **template)
        results.update({name: tensors[name].numpy() for name in vector["expect"]})

    ae.launch(kernel, *arrays.values(), chip={"2201": A910, "3510": A950}[vector["arch"]])
    return results


def test_the_examples_are_there(shared_data):
    assert VECTORS


@pytest.mark.parametrize("vector", VECTORS, ids=[vector["id"] for vector in VECTORS])
def test_example(vector):
    wanted = vector["expect"] | OVERRULED.get(vector["id"], {})
    for name, result in run(vector).items():
        cared = np.flatnonzero([value is not None for value in wanted[name]])
        actual, expected = result[cared], as_array(wanted[name], result.dtype)[cared]
        if result.dtype not in FLOATS:
            np.testing.assert_array_equal(actual, expected, name)
            continue
        actual, expected = actual.astype(float), expected.astype(float)
        np.testing.assert_allclose(actual, expected, vector["rtol"], vector["atol"], err_msg=name)
        if vector["id"].startswith("edge-"):
            np.testing.assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]), name)
