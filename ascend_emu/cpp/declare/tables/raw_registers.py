"""The C API on registers."""

from collections.abc import Iterator
from itertools import product

from ascend_emu.cpp.declare.rows import Namespace, Row
from ascend_emu.cpp.declare.tables.raw import RELATIONS, ROUNDINGS, c_name
from ascend_emu.cpp.declare.tables.registers import POINTS_TO_R
from ascend_emu.dtypes import ALL, BF16, E8M0, F16, F32, RARE, S4, S16, DType
from ascend_emu.isa.casts import IN_REGISTERS, may_saturate
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.lanes import bits_of

_MASK = "const vector_bool& mask"
_ONE, _TWO = "R& dst, const S& src", "R& dst, const R& src0, const S& src1"
_PAIRS = "R& dst0, R& dst1, const R& src0, const R& src1"
_UPDATE = "postMode=ae.Reg.PostLiteral.POST_MODE_UPDATE"
_STRIDES = f"u16 blockStride, u16 repeatStride, {_MASK}"
_WIDTHS = (8, 16, 32)
_VECTORS = {"float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2", "hifloat8": "hif8", "int4": "s4x2"}
_VECTORS |= {"float4_e2m1fn": "f4e2m1x2", "float4_e1m2": "f4e1m2x2"}

# The C API's names, with Python's call less its first arguments.
_UNARIES = {
    **{name.lower(): f"{name}(...)" for name in ("Abs", "Exp", "Ln", "Neg", "Not", "Relu", "Sqrt", "Duplicate")},
    **{
        f"{name}_histogram_bin{k}": f"Histograms(..., mode={k}, type={n})"
        for n, name in enumerate(("frequency", "cumulative"))
        for k in (0, 1)
    },
    "copy": "Move(...)",
    "squeeze": "vec.on_bits(ae.Reg.Squeeze, ...)",
    "squeeze_v2 squeeze_with_status": "vec.on_bits(ae.Reg.Squeeze, ..., store=ae.Reg.GatherMaskMode.STORE_REG)",
    "pair_reduce_sum": "PairReduceElem(...)",
    **{f"reduce_{kind.lower()}": f"Reduce{kind}(...)" for kind in ("Sum", "Max", "Min")},
    **{f"reduce_{kind.lower()}_datablock": f"Reduce{kind}WithDataBlock(...)" for kind in ("Sum", "Max", "Min")},
    **{
        name: f"Truncate(..., roundMode=ae.RoundMode.CAST_{name.upper()})"
        for name in ("ceil", "floor", "rint", "round", "trunc")
    },
}
_BINARIES = {
    **{name.lower(): f"{name}(...)" for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Xor", "Prelu", "Select")},
    **{name.lower(): f"vec.on_bits(ae.Reg.{name}, ...)" for name in ("And", "Or")},
    **{name.lower(): f"{name}(...)" for name in ("ShiftLeft", "ShiftRight")},
    "abs_sub": "AbsSub(...)",
    "madd": "MulDstAdd(...)",
}
_WITH_SCALARS = {
    **{f"{name.lower()}_scalar": f"{name}s(...)" for name in ("Add", "Mul", "Max", "Min")},
    "axpy": "Axpy(...)",
    "leakyrelu": "LeakyRelu(...)",
}
# The endings of loads and stores, with their distributions. B stands for the width of an element.
_LOADS = {
    "": "NORM",
    "_brc _brc_elem": "BRC_B",
    "_brc_v2 _brc_datablock": "BLK",
    "_brc_v3 _brc_elem2datablock": "E2B_B",
    "_upsample": "US_B",
    "_downsample": "DS_B",
    "_unpack": "UNPACK_B",
    "_unpack_v2 _unpack4": "UNPACK4_B8",
    "_deintlv": "DINTLV_B",
}
_STORES = {
    "": "NORM",
    "_pack": "PACK_B",
    "_pack_v2 _pack_quarter": "PACK4_B32",
    "_1st": "FIRST_ELEMENT_B",
    "_intlv": "INTLV_B",
}


_PLAIN = ("::__ae::has_plain_lanes<R>", "it takes no 64-bit or complex lanes; use the call of AscendC::Reg")
_POINTS_TO_R = (f"{POINTS_TO_R[0]} || (__is_same(T, int4b_t) && __is_same(R, vector_int4x2_t))", POINTS_TO_R[1])


def _row(names: str, signature: str, call: str) -> Row:
    """Loads and stores want a pointer to their register's type. The rest compute, on lanes of up to 32 bits."""
    rules = [_POINTS_TO_R] if signature.startswith("<T, R") else [_PLAIN] * signature.startswith("<R")
    python = call if call.startswith("vec.") else f"ae.Reg.{call}"
    return Row(" ".join(f"asc_{name}" for name in names.split()), signature, python, asserts=rules)


def _dist(enum: str, name: str) -> str:
    return (
        f"dist=vec.sized(ae.Reg.{enum}, '{name[:-2]}', T)" if name.endswith("_B") else f"dist=ae.Reg.{enum}.DIST_{name}"
    )


def _addressed(stem: str, endings: str, signature: str, call: str, offset: str = "address + offset") -> Iterator[Row]:
    """A load or store in its four ways of naming the address. Both texts have a place for that and for the offset."""
    names = [f"{stem}{ending}" for ending in endings.split() or [""]]
    moving = " ".join(name.replace("_v", "_postupdate_v") if "_v" in name else f"{name}_postupdate" for name in names)
    yield _row(" ".join(names), signature.format("T* address", ""), call.format("address", "", ""))
    yield _row(" ".join(names), signature.format("T* address", ", i32 offset"), call.format(offset, "", ""))
    yield _row(
        " ".join(names), signature.format("T* address", ", addr_reg offset"), call.format("address", ", offset", "")
    )
    yield _row(
        moving,
        signature.format("Moving<T> address", ", i32 offset"),
        call.format("address", ", offset", f", {_UPDATE}"),
    )


def _aligned() -> Iterator[Row]:
    for endings, name in _LOADS.items():
        declared, passed = ("R& dst0, R& dst1", "dst0, dst1") if "INTLV" in name else ("R& dst", "dst")
        call = f"LoadAlign({passed}, {{}}{{}}, {_dist('LoadDist', name)}{{}})"
        yield from _addressed("loadalign", endings, f"<T, R>({declared}, {{}}{{}})", call)
    for endings, name in _STORES.items():
        declared, passed = (
            ("const R& src0, const R& src1", "src0, src1") if "INTLV" in name else ("const R& src", "src")
        )
        given, mask = ("", "ae.Reg.CreateMask(T)") if endings in ("_1st", "_intlv") else (f", {_MASK}", "mask")
        call = f"StoreAlign({{}}, {passed}{{}}, {mask}, {_dist('StoreDist', name)}{{}})"
        yield from _addressed("storealign", endings, f"<T, R>({{}}, {declared}{{}}{given})", call)
    in_bytes = "address.ReinterpretCast('uint8') + offset"
    for endings, name in (("", "NORM"), ("_upsample", "US"), ("_downsample", "DS")):
        call = f"LoadAlign(dst, {{}}{{}}, {_dist('MaskDist', name)}{{}})"
        yield from _addressed("loadalign", endings, "<T>(vector_bool& dst, {}{})", call, in_bytes)
    for endings, name in (("", "NORM"), ("_pack", "PACK")):
        call = f"StoreAlign({{}}, src{{}}, {_dist('MaskDist', name)}{{}})"
        yield from _addressed("storealign", endings, "<T>({}, const vector_bool& src{})", call, in_bytes)
    for ending, address in (("", "T*"), ("_postupdate", "Moving<T>")):
        for name, operands in (("Load", f"R& dst, {address} src"), ("Store", f"{address} dst, const R& src")):
            call = f"vec.copy_blocks(ae.Reg.{name}Align, ..., updates={bool(ending)})"
            yield _row(f"{name.lower()}align{ending}", f"<T, R>({operands}, {_STRIDES})", call)


def _vector(dtype: DType) -> str:
    return f"vector_{_VECTORS.get(dtype.name) or c_name(dtype) + '_t' * (dtype not in (F16, F32))}"


def _casts() -> Iterator[Row]:
    """The ending _v2 takes the second part of each wide lane, and so on."""
    for (src, dst), modes in IN_REGISTERS.items():
        if {src, dst} - {*ALL, *RARE} or E8M0 in (src, dst) or (src, dst) == (S16, S4):
            continue
        source, target = (c_name(each).replace("int4", "int4x2") for each in (src, dst))
        parts = range(max(bits_of(src), bits_of(dst)) // min(bits_of(src), bits_of(dst)))
        roundings = sorted(modes - {RoundMode.CAST_NONE}) or [RoundMode.CAST_NONE]
        for mode, saturates, part in product(roundings, {False, may_saturate(src, dst)}, parts):
            name = f"{source}2{target}{ROUNDINGS[mode][0]}{'_sat' * saturates}{f'_v{part + 1}' * bool(part)}"
            # The vendor's source has this one round up, whatever its name says.
            done = RoundMode.CAST_CEIL if (src, dst, mode) == (BF16, F16, RoundMode.CAST_RINT) else mode
            trait = f"vec.cast_trait({part}, {saturates}, ae.RoundMode.{done.name})"
            yield _row(name, f"({_vector(dst)}& dst, const {_vector(src)}& src, {_MASK})", f"Cast(..., {trait})")


C_ROWS = [
    *(_row(names, f"<R, S>({_ONE}, {_MASK})", call) for names, call in _UNARIES.items()),
    *(_row(names, f"<R, S>({_TWO}, {_MASK})", call) for names, call in _BINARIES.items()),
    *(_row(names, f"<R>(R& dst, const R& src, Lane<R> value, {_MASK})", call) for names, call in _WITH_SCALARS.items()),
    *(
        row
        for name in RELATIONS
        for row in (
            _row(
                name,
                f"<R>(vector_bool& dst, const R& a, const R& b, {_MASK})",
                f"Compare(..., mode=ae.CMPMODE.{name.upper()})",
            ),
            _row(
                f"{name}_scalar",
                f"<R>(vector_bool& dst, const R& a, Lane<R> b, {_MASK})",
                f"Compares(..., mode=ae.CMPMODE.{name.upper()})",
            ),
        )
    ),
    _row("shiftleft_scalar", f"<R>(R& dst, const R& src, i16 value, {_MASK})", "ShiftLefts(...)"),
    _row("shiftright_scalar", f"<R>(R& dst, const R& src, i16 value, {_MASK})", "ShiftRights(...)"),
    _row("exp_sub", f"<R, S>({_ONE}, const S& src1, {_MASK})", "ExpSub(...)"),
    _row("exp_sub_v2", f"<R, S>({_ONE}, const S& src1, {_MASK})", "ExpSub(..., layout=ae.Reg.RegLayout.ONE)"),
    *(_row(name.lower(), f"<R, S>(vector_bool& carry, {_TWO}, {_MASK})", f"{name}(...)") for name in ("Add", "Sub")),
    *(
        _row(name.lower(), f"<R, S>(vector_bool& carry, {_TWO}, const vector_bool& carrySrc, {_MASK})", f"{name}(...)")
        for name in ("AddC", "SubC")
    ),
    _row("muls", f"<R, S>({_ONE}, float value, {_MASK})", "MulsCast(...)"),
    _row("muls_v2", f"<R, S>({_ONE}, float value, {_MASK})", "MulsCast(..., layout=ae.Reg.RegLayout.ONE)"),
    _row("copy", "<S>(vector_bool& dst, const S& src, i16 part)", "MaskGenWithRegTensor(dst, src, offset=part)"),
    _row("mull", f"<R>({_PAIRS}, {_MASK})", "Mull(...)"),
    _row("duplicate_scalar", f"<R>(R& dst, Lane<R> value, [{_MASK}])", "Duplicate(...)"),
    _row("arange", "<R>(R& dst, Lane<R> value)", "Arange(...)"),
    _row("arange_descend", "<R>(R& dst, Lane<R> value)", "Arange(..., order=ae.Reg.IndexOrder.DECREASE_ORDER)"),
    _row("copy", "(vector_bool& dst, const vector_bool& src)", "Move(...)"),
    _row("unsqueeze", f"<R>(R& dst, {_MASK})", "Unsqueeze(...)"),
    _row("pack pack_to_low", f"<R, S>({_ONE})", "Pack(...)"),
    _row("pack_v2 pack_to_high", f"<R, S>({_ONE})", "Pack(..., part=ae.Reg.HighLowPart.HIGHEST)"),
    _row("unpack_lower", f"<R, S>({_ONE})", "UnPack(...)"),
    _row("unpack_upper", f"<R, S>({_ONE})", "UnPack(..., part=ae.Reg.HighLowPart.HIGHEST)"),
    *(
        _row(
            f"{name}{f'_b{bits}' * bool(bits)}", f"<R>({_PAIRS})", f"{python}(...{f''', 'uint{bits}' ''' * bool(bits)})"
        )
        for name, python in (("intlv", "Interleave"), ("deintlv", "DeInterleave"))
        for bits in (0, *_WIDTHS)
    ),
    *(
        row
        for bits in _WIDTHS
        for row in (
            _row(f"update_mask_b{bits}", "(Counter count) -> vector_bool", f"UpdateMask(count, 'uint{bits}')"),
            _row(f"create_mask_b{bits}", "(__Pattern pattern) -> vector_bool", f"CreateMask('uint{bits}', pattern)"),
            _row(f"get_mask_spr_b{bits}", "() -> vector_bool", f"MoveMask('uint{bits}')"),
        )
    ),
    _row("clear_ar_spr", "()", "ClearSpr()"),
    _row("gather", f"<R, T, S>(R& dst, T* src, const S& index, {_MASK})", "vec.gather(...)"),
    _row("gather", f"<R, S>({_TWO})", "Gather(...)"),
    _row("gather_datablock", f"<T, R, S>(R& dst, T* src, const S& index, {_MASK})", "GatherB(...)"),
    _row("gather_datablock", "<T, R, S>(R& dst, T* src, const S& index)", "GatherB(..., ae.Reg.CreateMask('uint32'))"),
    _row("scatter", f"<T, R, S>(T* dst, const R& src, const S& index, {_MASK})", "Scatter(...)"),
    _row("scatter", f"<T, R, S>(const R& src, T* dst, const S& index, {_MASK})", "Scatter(dst, src, index, mask)"),
    _row("load", "<T, R>(R& dst, T* src)", "Load(...)"),
    _row("store", "<T, R>(T* dst, const R& src, [u32 count])", "Store(...)"),
    _row("loadunalign_pre", "<T>(Loading ureg, T* src, [addr_reg offset])", "LoadUnAlignPre(...)"),
    _row("loadunalign", "<T, R>(R& dst, Loading ureg, T* src)", "LoadUnAlign(...)"),
    _row(
        "loadunalign_postupdate", "<T, R>(R& dst, Loading ureg, T* src, addr_reg offset, u32 inc)", "LoadUnAlign(...)"
    ),
    _row("loadunalign_postupdate", "<T, R>(R& dst, Loading ureg, Moving<T> src, u32 count)", "LoadUnAlign(...)"),
    _row(
        "storeunalign",
        "<T, R>(T* dst, Storing ureg, const R& src, u32 count)",
        "StoreUnAlign(dst + 0, src, ureg, count)",
    ),
    _row(
        "storeunalign_postupdate",
        "<T, R>(Moving<T> dst, Storing ureg, const R& src, u32 count)",
        "StoreUnAlign(vec.unmoved_if_minifloat(dst), src, ureg, count)",
    ),
    _row(
        "storeunalign_postupdate",
        "<T, U>(T* dst, Storing ureg, const AscendC::Reg::RegTensor<U>& src)",
        "StoreUnAlign(dst, src, ureg)",
    ),
    _row(
        "storeunalign_postupdate",
        "<T, R>(T* dst, Storing ureg, const R& src, addr_reg offset)",
        "StoreUnAlign(dst, src, ureg, offset)",
    ),
    _row(
        "storeunalign_postupdate",
        "<T>(Moving<T> dst, Storing ureg, const vector_bool& src)",
        "StoreUnAlign(dst, src, ureg)",
    ),
    _row("storeunalign_post", "<T>(T* dst, Storing ureg, [addr_reg offset])", "StoreUnAlignPost(...)"),
    _row("storeunalign_post", "<T>(T* dst, Storing ureg, i32 offset)", "StoreUnAlignPost(dst + offset, ureg, 0)"),
    _row(
        "storeunalign_post_postupdate",
        "<T>(Moving<T> dst, Storing ureg, i32 offset)",
        "StoreUnAlignPost(vec.unmoved_if_minifloat(dst), ...)",
    ),
    _row("mem_bar", "(__Fence fence)", "vec.fence(*fence)"),
    *_aligned(),
    *_casts(),
]

C_REGISTERS = Namespace("ae_c_reg.h", "__ae::builtin", "ae", C_ROWS)
