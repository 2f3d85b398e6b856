"""The compiler's intrinsics on registers."""

from ascend_emu.cpp.declare.rows import Namespace, Row
from ascend_emu.cpp.declare.tables.raw import RELATIONS

_MASK = "const vector_bool& mask"
_MODE = f"{_MASK}, __MergeMode mode = MODE_ZEROING"
# Spelling out the register keeps these apart from the intrinsics over UB, which have the same names.
_R, _S = "AscendC::Reg::RegTensor<T>", "AscendC::Reg::RegTensor<U>"
_ONE, _TWO = f"{_R}& dst, const {_R}& src", f"{_R}& dst, const {_R}& src0, const {_R}& src1"
_OTHER, _PAIRS = f"{_R}& dst, const {_S}& src", "R& dst0, R& dst1, const R& src0, const R& src1"
_UPDATE = "postMode=ae.Reg.PostLiteral.POST_MODE_UPDATE"
_WIDTHS = (8, 16, 32)


def _rows(pairs: str, signature: str, arguments: str = "...") -> list[Row]:
    """Each pair is `intrinsic=Call`."""
    named = (pair.split("=") for pair in pairs.split())
    return [Row(name, signature, f"ae.Reg.{call}({arguments})") for name, call in named]


ROWS = [
    *(
        row
        for bits in _WIDTHS
        for row in (
            *_rows(
                f"plt_b{bits}=UpdateMask",
                "(Counter count, __PostUpdate _update) -> vector_bool",
                f"count, 'uint{bits}'",
            ),
            *_rows(
                f"pset_b{bits}=CreateMask pge_b{bits}=CreateMask",
                "(__Pattern pattern) -> vector_bool",
                f"'uint{bits}', pattern",
            ),
            *_rows(f"pintlv_b{bits}=Interleave pdintlv_b{bits}=DeInterleave", f"<R>({_PAIRS})", f"..., 'uint{bits}'"),
        )
    ),
    Row("asc_dump asc_dump_gm asc_dump_ubuf", "<T>(const T* source, u32 desc, u32 count)", "raw.dump(...)"),
    Row("asc_dump asc_dump_reg", f"<T>(const {_R}& source, u32 desc, u32 count)", "raw.dump(...)"),
    Row("mem_bar", "(__Fence fence)", "ae.Reg.LocalMemBar(*fence)"),
    *_rows("vbr=Duplicate vci=Arange", "<R>(R& dst, Lane<R> value)"),
    *_rows("vdup=Duplicate", f"<R>(R& dst, Lane<R> value, {_MASK}, __MergeMode mode)", "..., mode=mode"),
    *_rows(
        "vabs=Abs vneg=Neg vrelu=Relu vnot=Not vexp=Exp vln=Ln vsqrt=Sqrt vcmax=ReduceMax vcmin=ReduceMin "
        "vcgmax=ReduceMaxWithDataBlock vcgmin=ReduceMinWithDataBlock vcpadd=PairReduceSum",
        f"<T>({_ONE}, {_MODE})",
        "..., mode=mode",
    ),
    *_rows("vcadd=ReduceSum vcgadd=ReduceSumWithDataBlock", f"<T, U>({_OTHER}, {_MODE})", "..., mode=mode"),
    *_rows(
        "vadd=Add vsub=Sub vmul=Mul vdiv=Div vmax=Max vmin=Min vand=And vor=Or vxor=Xor vmula=MulAddDst "
        "vmadd=MulDstAdd vabsdif=AbsSub vprelu=Prelu",
        f"<T>({_TWO}, {_MODE})",
        "..., mode=mode",
    ),
    *_rows(
        "vadds=Adds vmuls=Muls vmaxs=Maxs vmins=Mins vaxpy=Axpy vlrelu=LeakyRelu",
        f"<T>({_ONE}, Like<T> value, {_MODE})",
        "..., mode=mode",
    ),
    *_rows("vshls=ShiftLefts vshrs=ShiftRights", f"<T>({_ONE}, i16 value, {_MODE})", "..., mode=mode"),
    *_rows("vshl=ShiftLeft vshr=ShiftRight", f"<T, U>({_ONE}, const {_S}& by, {_MODE})", "..., mode=mode"),
    *(
        row
        for name in RELATIONS
        for intrinsic, other in ((f"vcmp_{name}=Compare", f"const {_R}&"), (f"vcmps_{name}=Compares", "Like<T>"))
        for row in _rows(
            intrinsic,
            f"<T>(vector_bool& dst, const {_R}& a, {other} b, {_MASK})",
            f"..., mode=ae.CMPMODE.{name.upper()}",
        )
    ),
    *_rows("vsel=Select", f"<T>({_TWO}, {_MASK})"),
    *_rows("vmov=Move", f"<T>({_ONE})"),
    *_rows("vmov=Move", f"<T>({_ONE}, {_MASK}, __MergeMode mode)", "..., mode=mode"),
    *_rows("vintlv=Interleave vdintlv=DeInterleave", f"<R>({_PAIRS})"),
    *_rows("vmull=Mull", f"<R>({_PAIRS}, {_MASK})"),
    *_rows("vaddc=Add vsubc=Sub", f"<T>(vector_bool& carry, {_TWO}, {_MASK})"),
    *_rows("vaddcs=AddC vsubcs=SubC", f"<T>(vector_bool& carry, {_TWO}, const vector_bool& carrySrc, {_MASK})"),
    *_rows("vselr=Gather", f"<T, U>({_ONE}, const {_S}& index)"),
    *_rows("vgather2=Gather", f"<T, U, V>({_R}& dst, V* base, const {_S}& index, {_MASK})"),
    *_rows(
        "vscatter=Scatter", f"<T, U>(const {_R}& src, T* base, const {_S}& index, {_MASK})", "base, src, index, mask"
    ),
    *_rows("pand=And por=Or pxor=Xor psel=Select", f"<R>(R& dst, const R& src0, const R& src1, {_MASK})"),
    *_rows("pnot=Not", f"<R>(R& dst, const R& src, {_MASK})"),
    *_rows("pmov=Move", f"<R>(R& dst, const R& src, [{_MASK}])"),
    *_rows(
        "ppack=Pack punpack=UnPack vpack=Pack vunpack=UnPack",
        "<R, S>(R& dst, const S& src, __Half part)",
        "..., part=part",
    ),
    *_rows("vlds=LoadAlign", f"<T>({_R}& dst, T* src, i32 offset, __Load dist)", "dst, src + offset, dist=dist"),
    *_rows(
        "vlds=LoadAlign",
        f"<T>({_R}& dst, Moving<T> src, i32 offset, __Load dist, __PostUpdate _update)",
        f"..., dist=dist, {_UPDATE}",
    ),
    *_rows(
        "vsts=StoreAlign",
        f"<T>(const {_R}& src, T* dst, i32 offset, __Store dist, {_MASK})",
        "dst + offset, src, mask, dist=dist",
    ),
    *_rows(
        "vsts=StoreAlign",
        f"<T>(const {_R}& src, Moving<T> dst, i32 offset, __Store dist, {_MASK}, __PostUpdate _update)",
        f"dst, src, offset, mask, dist=dist, {_UPDATE}",
    ),
    # Its settings differ in number and order from one pair of types to another, but each is of its own enum.
    Row("vcvt", f"<T, U, A, B>({_OTHER}, {_MASK}, A a, B b)", "raw.convert(...)"),
    Row("vcvt", f"<T, U, A, B, C>({_OTHER}, {_MASK}, A a, B b, C c)", "raw.convert(...)"),
    Row("vcvt", f"<T, U, A, B, C, D>({_OTHER}, {_MASK}, A a, B b, C c, D d)", "raw.convert(...)"),
    Row("vcvt", f"<T, U, A>({_OTHER}, {_MASK}, A a)", "raw.convert(...)"),
]

REGISTER_INTRINSICS = Namespace("ae_reg_intrinsics.h", "__ae::builtin", "ae", ROWS)
