"""pyasc's basic calls: each is a primitive under pyasc's parameter names. `binding.Overload` explains the notation."""

from collections.abc import Callable
from typing import Any

from ascend_emu import api
from ascend_emu.pyasc.binding import bind, native
from ascend_emu.pyasc.dtypes import DataType
from ascend_emu.pyasc.dtypes import KnownTypes as Types
from ascend_emu.pyasc.numbers import Number, at_run_time, number
from ascend_emu.pyasc.params import PipeID
from ascend_emu.pyasc.session import SESSION
from ascend_emu.pyasc.tensors import GlobalAddress

_REPEATS = "mask repeat_times repeat_params is_set_mask="
_STRIDES = "dst_rep_stride src_blk_stride src_rep_stride"


def _elementwise(target: Callable[..., Any], operands: str, count: str = "count is_set_mask=-") -> Any:
    return bind(target, f"{operands} {count}", f"{operands} {_REPEATS}")


def _unary(target: Callable[..., Any]) -> Any:
    return _elementwise(target, "dst src")


def _binary(target: Callable[..., Any]) -> Any:
    return _elementwise(target, "dst src0 src1")


def _with_scalar(target: Callable[..., Any]) -> Any:
    return _elementwise(target, "dst src scalar", "count is_set_mask=")


def _setting(target: Callable[..., Any], *signatures: str, result: DataType | None = None) -> Any:
    return bind(target, *signatures, result=result, moves_data=False)


def _reduction(target: Callable[..., Any], index: str = "") -> Any:
    operands = "dst src shared_tmp_buffer"
    return bind(target, f"{operands} count {index}", f"{operands} mask repeat_time src_rep_stride {index}")


_CALLS = {
    "abs": _unary(api.Abs),
    "bitwise_not": _unary(api.Not),
    "exp": _unary(api.Exp),
    "ln": _unary(api.Ln),
    "reciprocal": _unary(api.Reciprocal),
    "relu": _unary(api.Relu),
    "rsqrt": _unary(api.Rsqrt),
    "sqrt": _unary(api.Sqrt),
    "add": _binary(api.Add),
    "add_deq_relu": _binary(api.AddDeqRelu),
    "add_relu": _binary(api.AddRelu),
    "add_relu_cast": _binary(api.AddReluCast),
    "bitwise_and": _binary(api.And),
    "bitwise_or": _binary(api.Or),
    "div": _binary(api.Div),
    "fused_mul_add": _binary(api.FusedMulAdd),
    "fused_mul_add_relu": _binary(api.FusedMulAddRelu),
    "max": _binary(api.Max),
    "min": _binary(api.Min),
    "mul": _binary(api.Mul),
    "mul_add_dst": _binary(api.MulAddDst),
    "mul_cast": _binary(api.MulCast),
    "sub": _binary(api.Sub),
    "sub_relu": _binary(api.SubRelu),
    "sub_relu_cast": _binary(api.SubReluCast),
    "adds": _with_scalar(api.Adds),
    "axpy": _with_scalar(api.Axpy),
    "leaky_relu": _with_scalar(api.LeakyRelu),
    "maxs": _with_scalar(api.Maxs),
    "mins": _with_scalar(api.Mins),
    "muls": _with_scalar(api.Muls),
    "shift_left": _with_scalar(api.ShiftLeft),
    "shift_right": _with_scalar(api.ShiftRight),
    "cast": _elementwise(api.Cast, "dst src round_mode"),
    "cast_deq": _elementwise(api.CastDeq, "dst src"),
    "set_deq_scale": _setting(api.SetDeqScale, "scale"),
    "duplicate": bind(
        api.Duplicate,
        "dst scalar count",
        "dst scalar mask repeat_times dst_block_stride dst_repeat_stride is_set_mask=",
    ),
    "compare": bind(
        api.Compare,
        "dst src0 src1 cmp_mode count",
        f"dst src0 src1 cmp_mode {_REPEATS}",
        "src0 src1 cmp_mode mask repeat_params is_set_mask=",
    ),
    "compare_scalar": _elementwise(api.CompareScalar, "dst src0 src1_scalar cmp_mode"),
    "get_cmp_mask": bind(api.GetCmpMask, "dst"),
    "set_cmp_mask": bind(api.SetCmpMask, "src"),
    "select": bind(
        api.Select,
        "dst sel_mask src0 src1 sel_mode count",
        f"dst sel_mask src0 src1 sel_mode {_REPEATS}",
        "dst sel_mask src0 repeat_times repeat_params",
        "dst src0 src1 repeat_times=repeatTime repeat_params= sel_mode=",
    ),
    "reduce_max": _reduction(api.ReduceMax, "cal_index="),
    "reduce_min": _reduction(api.ReduceMin, "cal_index="),
    "reduce_sum": _reduction(api.ReduceSum),
    "whole_reduce_max": bind(api.WholeReduceMax, f"dst src mask repeat_time {_STRIDES} order= is_set_mask="),
    "whole_reduce_min": bind(api.WholeReduceMin, f"dst src mask repeat_time {_STRIDES} order= is_set_mask="),
    "whole_reduce_sum": bind(api.WholeReduceSum, f"dst src mask repeat_time {_STRIDES} is_set_mask="),
    "block_reduce_max": bind(api.BlockReduceMax, f"dst src repeat mask {_STRIDES}"),
    "block_reduce_min": bind(api.BlockReduceMin, f"dst src repeat mask {_STRIDES}"),
    "block_reduce_sum": bind(api.BlockReduceSum, f"dst src repeat mask {_STRIDES}"),
    "pair_reduce_sum": bind(api.PairReduceSum, f"dst src repeat_time mask {_STRIDES} is_set_mask="),
    "repeat_reduce_sum": bind(
        api.RepeatReduceSum,
        "dst src repeat_time mask dst_blk_stride src_blk_stride dst_rep_stride src_rep_stride is_set_mask=",
    ),
    "brcb": bind(api.Brcb, "dst src0 repeat_times repeat_params"),
    "copy": bind(api.Copy, "dst src mask repeat_time repeat_params is_set_mask="),
    "gather": bind(
        api.Gather, "dst src src_offset src_base count", "dst src src_offset src_base mask repeat_times dst_rep_stride"
    ),
    "gatherb": bind(api.Gatherb, "dst src0 offset repeat_times repeat_params"),
    "gather_mask": bind(
        api.GatherMask, "dst src0 src1_pattern reduce_mode mask params gather_mask_mode=-", result=Types.uint64
    ),
    "scatter": bind(
        api.Scatter, "dst src dst_offset dst_base count", "dst src dst_offset dst_base mask repeat_times src_rep_stride"
    ),
    "transpose": bind(api.Transpose, "dst src", "dst src shared_tmp_buffer params"),
    "bilinear_interpolation": bind(
        api.BilinearInterpolation,
        "dst src0 src0_offset src1 mask h_repeat repeat_mode dst_blk_stride v_r_offset v_repeat shared_tmp_buffer",
    ),
    "sort32": bind(api.Sort32, "dst src0 src1 repeat_time"),
    "sort": bind(api.Sort, "dst concat index tmp repeat_time is_full_sort="),
    "data_copy": bind(
        api.DataCopy,
        "dst src count",
        "dst src repeat_params",
        "dst src intri_params",
        "dst src slice_list1 slice_list2 dim_value?",
    ),
    "data_copy_pad": bind(api.DataCopyPad, "dst src data_copy_params pad_params?"),
    "data_cache_clean_and_invalid": bind(
        api.DataCacheCleanAndInvalid, "entire_type= dst dcci_dst=", "entire_type= dcci_dst= dst"
    ),
    "set_atomic_add": _setting(api.SetAtomicAdd, "dtype"),
    "set_atomic_max": _setting(api.SetAtomicMax, "dtype"),
    "set_atomic_min": _setting(api.SetAtomicMin, "dtype"),
    "set_atomic_type": _setting(api.SetAtomicType, "dtype"),
    "set_atomic_none": _setting(api.SetAtomicNone),
    "set_mask_count": _setting(api.SetMaskCount),
    "set_mask_norm": _setting(api.SetMaskNorm),
    "set_vector_mask": _setting(api.SetVectorMask, "mask_high mask_low dtype= mode=", "length dtype= mode="),
    "reset_mask": _setting(api.ResetMask),
    "init_soc_state": _setting(api.InitSocState),
    "data_sync_barrier": _setting(api.DataSyncBarrier, "arg0"),
    "sync_all": _setting(
        api.SyncAll, "is_aiv_only=isAIVOnly", "gm_workspace ub_workspace used_cores= is_aiv_only=isAIVOnly"
    ),
    "ib_set": _setting(api.IBSet, "gm_workspace ub_workspace block_idx event_id is_aiv_only=isAIVOnly"),
    "ib_wait": _setting(api.IBWait, "gm_workspace ub_workspace block_idx event_id is_aiv_only=isAIVOnly"),
    "cross_core_set_flag": _setting(api.CrossCoreSetFlag, "flag_id= mode_id= pipe="),
    "cross_core_wait_flag": _setting(api.CrossCoreWaitFlag, "flag_id= mode_id= pipe="),
    "get_block_idx": _setting(api.GetBlockIdx, result=Types.int32),
    "get_block_num": _setting(api.GetBlockNum, result=Types.int32),
    "get_sub_block_idx": _setting(api.GetSubBlockIdx, result=Types.int64),
    "get_sub_block_num": _setting(api.GetSubBlockNum, result=Types.uint64),
    "get_task_ratio": _setting(api.GetTaskRatio, result=Types.int64),
    "get_data_block_size_in_bytes": _setting(api.GetDataBlockSizeInBytes, result=Types.int32),
    "get_shape_size": _setting(api.GetShapeSize, "shape_info", result=Types.int32),
    "scalar_get_sff_value": _setting(api.ScalarGetSFFValue, "value_in count_value", result=Types.int64),
    "scalar_get_count_of_value": _setting(api.ScalarGetCountOfValue, "value_in count_value", result=Types.int64),
    "scalar_count_leading_zero": _setting(api.ScalarCountLeadingZero, "value_in", result=Types.int64),
    "count_bits_cnt_same_as_sign_bit": _setting(api.CountBitsCntSameAsSignBit, "value_in", result=Types.int64),
    "set_sys_workspace": _setting(api.SetSysWorkspace, "workspace"),
    "dump_acc_chk_point": bind(api.DumpAccChkPoint, "tensor index count_off dump_size"),
    "dump_tensor": bind(api.DumpTensor, "tensor desc dump_size shape_info?"),
}
for _name, _call in _CALLS.items():
    _call.__name__ = _call.__qualname__ = _name
globals().update(_CALLS)
__all__ = [
    *_CALLS,
    "ascend_is_aic",
    "ascend_is_aiv",
    "get_mrg_sort_result",
    "get_sys_workspace",
    "mrg_sort",
    "pipe_barrier",
    "printf",
    "scalar_cast",
    "set_aipp_functions",
    "set_flag",
    "set_pad_value",
    "trans_data_to_5hd",
    "wait_flag",
]


# `insert_sync` deletes the program's own synchronisation.


def set_flag(event: api.HardEvent, event_id: Any = 0) -> None:
    if not SESSION.get().insert_sync:
        api.SetFlag(event, native(event_id))


def wait_flag(event: api.HardEvent, event_id: Any = 0) -> None:
    if not SESSION.get().insert_sync:
        api.WaitFlag(event, native(event_id))


def pipe_barrier(pipe: PipeID) -> None:
    if not SESSION.get().insert_sync:
        api.PipeBarrier(pipe.native)


def _transpose_lists(dst: Any, src: Any, params: Any) -> None:
    # pyasc takes the element type from the tensor whose address was asked for.
    of_addresses = not isinstance(dst, list) or isinstance(dst[0], int)
    api.TransDataTo5HD(dst, src, params, dtype=SESSION.get().last_addressed if of_addresses else None)


trans_data_to_5hd = bind(_transpose_lists, "dst_list src_list params", "dst src params")
mrg_sort = bind(
    api.MrgSort,
    "dst sort_list params",
    "dst sort_list element_count_list sorted_num valid_bit repeat_time is_exhausted_suspension=",
)


def get_sys_workspace() -> GlobalAddress:
    return GlobalAddress.around(api.GetSysWorkSpacePtr())


def get_mrg_sort_result() -> tuple[Number, ...]:
    return tuple(number(each, Types.uint16) for each in api.GetMrgSortResult())


def set_pad_value(padding_value: Any, pos: Any = None) -> None:
    typed = at_run_time(padding_value)
    api.SetPadValue(typed.native, typed.dtype.native)


def scalar_cast(value_in: Any, dtype: DataType, round_mode: api.RoundMode) -> Number:
    return number(api.ScalarCast(native(value_in), dtype.native, round_mode), dtype)


def printf(desc: str, *params: Any) -> None:
    api.printf(desc, *native(params))


def ascend_is_aiv() -> Number:
    return number(True, Types.bit)


def ascend_is_aic() -> Number:
    return number(False, Types.bit)


def set_aipp_functions(*_: Any, **__: Any) -> None:
    """Configures load_image_to_local, which is the cube unit's, and so changes nothing here."""
