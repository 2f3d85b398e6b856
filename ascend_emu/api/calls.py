"""Makes the public function of an elementwise instruction from its row. The commonest calls take a short cut."""

from collections.abc import Callable
from typing import Any

from ascend_emu.api.forms import (
    PLAIN,
    Options,
    binary_strides,
    issue_plain,
    place_scalar,
    plain_op,
    publish,
    repeating,
    unary_strides,
)
from ascend_emu.api.masks import Mask
from ascend_emu.api.params import BinaryRepeatParams, UnaryRepeatParams
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa.instruction import Instruction

_FORMS = """

    Give a `count` of elements; or a `mask` (a number of lanes, or two words of bits with the low one first),
    a `repeatTime` and {params}. With `isSetMask=False` the core's mask register applies.
    """


def algorithm(config: Any) -> Options:
    """What the `config` of Exp, Sqrt and their kin asks: here only whether subnormals are flushed."""
    algo = config[0] if isinstance(config, tuple) else getattr(config, "algo", config)
    return (("flush", False),) if algo.name.endswith(("FTZ_FALSE", "FAST_INVERSE")) else ()


def unary(instruction: Instruction) -> Callable[..., None]:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Mask | None = None,
        repeatTime: int | None = None,
        repeatParams: UnaryRepeatParams | None = None,
        *,
        mask: Mask | None = None,
        isSetMask: bool = True,
        config: Any = None,
    ) -> None:
        given = count if mask is None else mask
        if config is None and (isSetMask or repeatTime is not None):
            core = current()
            op = core.ops[plain_op, instruction, repeatTime is not None, (), dst.dtype, src.dtype]
            rest = (
                (count,)
                if repeatTime is None
                else repeating(op, given, isSetMask, repeatTime, unary_strides(repeatParams))
            )
            core.issue(op, dst.ref, src.ref, 0, 0, 0, *rest)
            return
        options = () if config is None else algorithm(config)
        issue_plain(instruction, options, (dst, src), 0, given, repeatTime, unary_strides(repeatParams), isSetMask)

    return publish(call, instruction, _FORMS.format(params="UnaryRepeatParams"))


def binary(instruction: Instruction) -> Callable[..., None]:
    reads_dst = "dst" in instruction.sources

    def call(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Mask | None = None,
        repeatTime: int | None = None,
        repeatParams: BinaryRepeatParams | None = None,
        *,
        mask: Mask | None = None,
        isSetMask: bool = True,
        config: Any = None,
    ) -> None:
        given = count if mask is None else mask
        if config is None and (isSetMask if repeatTime is None else not reads_dst):
            core = current()
            op = core.ops[plain_op, instruction, repeatTime is not None, (), dst.dtype, src0.dtype, src1.dtype]
            rest = (
                (count,)
                if repeatTime is None
                else repeating(op, given, isSetMask, repeatTime, binary_strides(repeatParams))
            )
            refs = (dst.ref, src0.ref, src1.ref) if reads_dst else (src0.ref, src1.ref, 0)
            core.issue(op, dst.ref, *refs, 0, *rest)
            return
        options = () if config is None else algorithm(config)
        issue_plain(
            instruction, options, (dst, src0, src1), 0, given, repeatTime, binary_strides(repeatParams), isSetMask
        )

    return publish(call, instruction, _FORMS.format(params="BinaryRepeatParams"))


def with_scalar(instruction: Instruction) -> Callable[..., None]:
    reads_dst = "dst" in instruction.sources

    def call(
        dst: LocalTensor,
        src: Any,
        scalarValue: Any,
        count: Mask | None = None,
        repeatTime: int | None = None,
        repeatParams: UnaryRepeatParams | None = None,
        *,
        mask: Mask | None = None,
        isSetMask: bool = True,
        config: Any = None,
    ) -> None:
        given, usual = count if mask is None else mask, type(src) is LocalTensor is not type(scalarValue)
        if usual and (isSetMask if repeatTime is None else not reads_dst):
            core = current()
            op = core.ops[plain_op, instruction, repeatTime is not None, (), dst.dtype, src.dtype]
            rest = (
                (count,)
                if repeatTime is None
                else repeating(op, given, isSetMask, repeatTime, unary_strides(repeatParams))
            )
            a, b = (dst.ref, src.ref) if reads_dst else (src.ref, 0)
            core.issue(op, dst.ref, a, b, 0, scalarValue, *rest)
            return
        src, scalar, placing = place_scalar(instruction.name, src, scalarValue, config)
        options = () if placing is PLAIN else (("placing", placing),)
        issue_plain(instruction, options, (dst, src), scalar, given, repeatTime, unary_strides(repeatParams), isSetMask)

    placings = "On 3510 the scalar may come first, or be the first element of a tensor, on the side that `config` says."
    return publish(call, instruction, _FORMS.format(params="UnaryRepeatParams") + placings)
