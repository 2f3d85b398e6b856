"""Runs a few calls on one core, with arrays laid out in UB."""

import numpy as np

import ascend_emu as ae
from ascend_emu.core.stream.ops import records
from ascend_emu.runtime.launch import prepare_launch
from ascend_emu.runtime.settings import current_settings

A950, A910, A310B, A310P = "Ascend950PR", "Ascend910B1", "Ascend310B1", "Ascend310P3"


def _in_ub(body, dtypes):
    def kernel(*arrays):
        tensors, top = [], 0
        for array in arrays:
            tensors.append(ae.LocalTensor(ae.TPosition.VECCALC, top, array.GetSize(), np.uint8))
            ae.DataCopy(tensors[-1], array, array.GetSize())
            top += array.GetSize()
        ae.PipeBarrier(ae.PIPE_ALL)
        body(*(tensor.ReinterpretCast(dtype) for tensor, dtype in zip(tensors, dtypes, strict=True)))
        ae.PipeBarrier(ae.PIPE_ALL)
        for array, tensor in zip(arrays, tensors, strict=True):
            ae.DataCopy(array, tensor, array.GetSize())

    return kernel


def _whole_blocks(array):
    return np.pad(np.ascontiguousarray(array).reshape(-1).view(np.uint8), (0, -array.nbytes % 32))


def on_core(body, *arrays, chip=A950, **options):
    """Calls `body` with a UB tensor that holds each array, and returns what each holds afterwards."""
    buffers = [_whole_blocks(array) for array in arrays]
    ae.launch(_in_ub(body, [array.dtype for array in arrays]), *buffers, chip=chip, **options)
    return [buffer[: a.nbytes].view(a.dtype).reshape(a.shape) for buffer, a in zip(buffers, arrays, strict=True)]


def issued(body, *arrays, chip=A950):
    """The op and the fields of each record that `body` issues."""
    kernel = _in_ub(body, [array.dtype for array in arrays])
    launch = prepare_launch(kernel, [*map(_whole_blocks, arrays)], 1, current_settings(chip=chip))
    outcome = launch.attempt(keep_bytes=np.inf)
    launch.conclude(outcome)
    words = b"".join(segment.words for segment in outcome.recording.segments())
    return [(op, op.fields(words, at)) for op, at in records(words)][len(arrays) + 1 : -len(arrays) - 2]


def bits(array):
    """For comparing floats exactly: signed zeros differ, and all NaNs are alike."""
    array = np.asarray(array)
    if array.dtype.kind in "iub":
        return array
    return np.where(np.isnan(array), array.dtype.type(np.nan), array).view(f"u{array.dtype.itemsize}")
