"""The C API's calls that read or set one special register, and the instructions that then take it as an operand."""

from ascend_emu.cpp.declare.rows import Row

_NEWEST = (3510,)
_TURNS = "ub_addr8_t dst, ub_addr8_t src, u8 repeat, u16 dstRep, u16 srcRep"
_SIZES = "u32 n0, u32 n1, u32 n2, u32 n3, u32 n4"
_ENTIRE = "raw.clean_cache()"


def _transposes(bits: int, parameters: str, halves: str) -> list[Row]:
    python = f"raw.transpose_listed(int(dst), int(src), 'uint{bits}', ({halves}, repeat, dstRep, srcRep))"
    return [
        Row(f"asc_transto5hd_b{bits} scatter_vnchwconv_b{bits}", f"({parameters})", python),
        Row(f"asc_transto5hd_b{bits}_sync", f"({parameters})", f"({python}, ae.PipeBarrier(ae.PIPE_ALL))"),
    ]


def _loops(name: str, direction: str) -> list[Row]:
    python = f"raw.set_loops(ae.DataCopyMVType.{direction}, %s)"
    return [
        Row(f"asc_set_{name}_loop_size", "(u64 one, u64 two)", python % "loop1Size=one, loop2Size=two", _NEWEST),
        *(
            Row(
                f"asc_set_{name}_loop{k}_stride",
                "(u64 src, u64 dst)",
                python % f"loop{k}SrcStride=src, loop{k}DstStride=dst",
                _NEWEST,
            )
            for k in (1, 2)
        ),
    ]


ROWS = [
    # Results that vector instructions leave.
    Row("asc_get_acc_val get_acc_val", "() -> i64", "raw.read_special('asc_get_acc_val', 'last_sum')"),
    Row("asc_get_reduce_max_cnt asc_get_reduce_min_cnt", "<T>(Out<T> value, Out<u32> index)", "raw.last_extreme(T)"),
    Row("get_max_min_cnt", "() -> i64", "raw.extreme_word()"),
    Row("get_vms4_sr", "() -> i64", "raw.merged_counts()"),
    # The settings of a dequantisation.
    Row("asc_set_deq_scale", "(float scale, i16 offset, bool signMode)", "ae.SetDeqScale(...)"),
    Row(
        "asc_set_deq_scale",
        "(Ub<u64> table, Array<float, 16> scales, Array<i16, 16> offsets, Array<bool, 16> signs)",
        "ae.SetDeqScale(table, (scales, offsets, signs))",
    ),
    # Lists of rows.
    Row(
        "asc_set_va_reg set_va_reg_sb", "<T>(ub_addr8_t name, Array<T, 8> rows)", "raw.keep(('rows', int(name)), rows)"
    ),
    *_transposes(8, f"{_TURNS}, bool toHigh, bool fromHigh", "toHigh, fromHigh"),
    *(row for bits in (16, 32) for row in _transposes(bits, _TURNS, "False, False")),
    # Copies.
    *_loops("gm2ub", "OUT_TO_UB"),
    *_loops("ub2gm", "UB_TO_OUT"),
    Row("asc_set_gm2ub_pad", "(u32 bits)", "ae.SetPadValue(bits, 'uint32')", _NEWEST),
    *(
        Row(f"asc_set_ndim_loop{k}_stride", "(u64 dst, u64 src)", f"raw.keep(('axis', {k}), (src, dst))", _NEWEST)
        for k in range(5)
    ),
    Row("asc_set_ndim_pad_count", "(__PadCounts counts)", "raw.keep('pad counts', counts)", _NEWEST),
    Row("asc_set_ndim_pad_value", "<T>(T value)", "raw.keep('pad value', cpp.to_bits(value, T))", _NEWEST),
    Row(
        "asc_ndim_copy_gm2ub",
        f"<T>(Ub<T> dst, Gm<T> src, {_SIZES}, u8 left, u8 right, bool constant, __CacheHint _l2)",
        "raw.copy_axes(dst, src, (n0, n1, n2, n3, n4), left, right, constant)",
        _NEWEST,
    ),
    Row("asc_ndim_copy_dci", "()", "ae.NdDmaDci()", _NEWEST),
    # The scalar unit.
    Row("asc_dcci_entire_all asc_dcci_entire_out", "()", _ENTIRE),
    Row("asc_dcci_entire_ub asc_dcci_entire_atomic", "()", "None"),
    Row("asc_ub_dcci_single", "<T>(Ub<T> dst)", "ae.DataCacheCleanAndInvalid(dst)"),
    Row("asc_datacache_preload", "<T>(T _address, i64 _offset)", "ae.DataCachePreload()"),
    Row("asc_icache_preload", "<T>(T _address, i64 _length = 0)", "ae.ICachePreLoad()"),
    Row("asc_get_icache_preload_status", "() -> i64", "ae.GetICachePreloadStatus()"),
]
