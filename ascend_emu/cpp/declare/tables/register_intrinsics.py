"""The compiler's intrinsics on registers."""

from collections.abc import Iterator

from ascend_emu.cpp.declare.rows import Namespace, Row
from ascend_emu.cpp.declare.tables.raw import RELATIONS

_MASK = "const vector_bool& mask"
_MODE = f"{_MASK}, __MergeMode mode = MODE_ZEROING"
# Spelling out the register keeps these apart from the intrinsics over UB, which have the same names.
_R, _S = "AscendC::Reg::RegTensor<T>", "AscendC::Reg::RegTensor<U>"
_ONE, _TWO = f"{_R}& dst, const {_R}& src", f"{_R}& dst, const {_R}& src0, const {_R}& src1"
_OTHER, _PAIRS = f"{_R}& dst, const {_S}& src", "R& dst0, R& dst1, const R& src0, const R& src1"
_UPDATE = "postMode=ae.Reg.PostLiteral.POST_MODE_UPDATE"
_POST = "__PostUpdate _update"
_WIDTHS = (8, 16, 32)


def _rows(pairs: str, signature: str, arguments: str = "...", through: str = "") -> list[Row]:
    """Each pair is `intrinsic=Call`. `through` names a function of `vec` that is given the call and its arguments."""
    named = (pair.split("=") for pair in pairs.split())
    form = f"vec.{through}(ae.Reg.{{}}, {{}})" if through else "ae.Reg.{}({})"
    return [Row(name, signature, form.format(call, arguments)) for name, call in named]


def _governed(pairs: str, signature: str) -> list[Row]:
    return _rows(pairs, signature, "..., mode=mode")


def _masks() -> Iterator[Row]:
    for bits in _WIDTHS:
        lane = f"'uint{bits}'"
        yield from _rows(f"plt_b{bits}=UpdateMask", f"(Counter count, {_POST}) -> vector_bool", f"count, {lane}")
        patterns = f"pset_b{bits}=CreateMask pge_b{bits}=CreateMask"
        yield from _rows(patterns, "(__Pattern pattern) -> vector_bool", f"{lane}, pattern")
        yield from _rows(f"pintlv_b{bits}=Interleave pdintlv_b{bits}=DeInterleave", f"<R>({_PAIRS})", f"..., {lane}")
        yield from _rows(f"movp_b{bits}=MoveMask" * (bits > 8), "() -> vector_bool", lane)
    yield from _rows("movvp=MaskGenWithRegTensor", f"<T>(vector_bool& dst, const {_R}& src, i16 k)", "..., offset=k")
    yield from _rows("pand=And por=Or pxor=Xor psel=Select", f"<R>(R& dst, const R& src0, const R& src1, {_MASK})")
    yield from _rows("pnot=Not", f"<R>(R& dst, const R& src, {_MASK})")
    yield from _rows("pmov=Move", f"<R>(R& dst, const R& src, [{_MASK}])")
    yield from _rows("ppack=Pack punpack=UnPack", "<R>(R& dst, const R& src, __Half part)", "..., part=part")
    for name in RELATIONS:
        for pair, other in ((f"vcmp_{name}=Compare", f"const {_R}&"), (f"vcmps_{name}=Compares", "Like<T>")):
            signature = f"<T>(vector_bool& dst, const {_R}& a, {other} b, {_MASK})"
            yield from _rows(pair, signature, f"..., mode=ae.CMPMODE.{name.upper()}")


def _aligned() -> Iterator[Row]:
    """Each names its address by an offset, a post-update or an address register. A mask's offset counts bytes."""
    one, two = f"const {_R}& src", f"const {_R}& src0, const {_R}& src1"
    of_vectors, of_masks = "dist=dist", "dist=vec.of_masks(dist)"
    for stem, registers, rest, call in (
        ("vld", f"{_R}& dst", "__Load dist", f"LoadAlign(dst, {{}}{{}}, {of_vectors}"),
        ("vld", f"{_R}& dst0, {_R}& dst1", "__Load dist", f"LoadAlign(dst0, dst1, {{}}{{}}, {of_vectors}"),
        ("pld", "vector_bool& dst", "D dist", f"LoadAlign(dst, {{}}{{}}, {of_masks}"),
        ("vst", one, f"__Store dist, {_MASK}", f"StoreAlign({{}}, src{{}}, mask, {of_vectors}"),
        ("vst", two, f"__Store dist, {_MASK}", f"StoreAlign({{}}, src0, src1{{}}, mask, {of_vectors}"),
        ("pst", "const vector_bool& src", "D dist", f"StoreAlign({{}}, src{{}}, {of_masks}"),
    ):
        head = f"<T, D>({registers}" if stem[0] == "p" else f"<T>({registers}"
        moved = "address.ReinterpretCast('uint8') + offset" if stem[0] == "p" else "address + offset"
        apart = f"ae.Reg.{call.format('address', ', offset')}"
        yield Row(f"{stem}s", f"{head}, T* address, i32 offset, {rest})", f"ae.Reg.{call.format(moved, '')})")
        yield Row(f"{stem}s", f"{head}, Moving<T> address, i32 offset, {rest}, {_POST})", f"{apart}, {_UPDATE})")
        yield Row(stem, f"{head}, T* address, vector_address offset, {rest})", f"{apart})")
    for address, post in (("T*", ""), ("Moving<T>", f", {_POST}")):
        rest, updates = f"{address} address, i32 strides, {_MASK}{post}", f"updates={bool(post)}"
        yield from _rows("vsldb=LoadAlign", f"<T>({_R}& dst, {rest})", f"..., {updates}", "copy_blocks")
        yield from _rows("vsstb=StoreAlign", f"<T>({one}, {rest})", f"address, ..., {updates}", "copy_blocks")


def _unaligned() -> Iterator[Row]:
    load, one, store = f"<T>({_R}& dst, Loading ureg", f"const {_R}& src", "address, src, ureg"
    yield from _rows("vldas=LoadUnAlignPre", "<T>(Loading ureg, T* address)")
    yield from _rows("vlda=LoadUnAlignPre", "<T>(Loading ureg, T* address, vector_address offset)")
    yield from _rows("vldus=LoadUnAlign", f"{load}, T* address)")
    yield from _rows("vldus=LoadUnAlign", f"{load}, Moving<T> address, u32 count, {_POST})")
    yield from _rows(
        "vldu=LoadUnAlign", f"{load}, vector_address offset, T* address, u32 _inc)", "..., address, offset"
    )
    for pair, parameters, arguments in (
        ("vstus=StoreUnAlign", f"u32 count, {one}, T* address", "address + 0, src, ureg, count"),
        ("vstus=StoreUnAlign", f"u32 count, {one}, Moving<T> address, {_POST}", f"{store}, count"),
        ("vstu=StoreUnAlign", f"vector_address offset, {one}, T* address, {_POST}", f"{store}, offset"),
        ("vstur=StoreUnAlign", f"{one}, T* address, {_POST}", store),
        ("pstu=StoreUnAlign", "const vector_bool& src, Moving<T> address", store),
        ("vstas=StoreUnAlignPost", "T* address, i32 offset", "address + offset, ureg, 0"),
        ("vstas=StoreUnAlignPost", f"Moving<T> address, i32 offset, {_POST}", "address, ureg, offset"),
        ("vsta=StoreUnAlignPost", "T* address, vector_address offset", "address, ureg, offset"),
        ("vstar=StoreUnAlignPost", "T* address", "address, ureg"),
    ):
        yield from _rows(pair, f"<T>(Storing ureg, {parameters})", arguments)


def _casts() -> Iterator[Row]:
    """The settings differ in number and order from one pair of types to another, but each is of its own enum."""
    for count in range(1, 5):
        kinds = "ABCD"[:count]
        signature = f"<T, U, {', '.join(kinds)}>({_OTHER}, {_MASK}, {', '.join(f'{k} {k.lower()}' for k in kinds)})"
        yield Row("vcvt vcvt_s42f16 vcvt_s42bf16 vcvt_s42s16 vcvt_s162s4 vcvt_f162s4", signature, "vec.convert(...)")


ROWS = [
    Row("asc_dump asc_dump_gm asc_dump_ubuf", "<T>(const T* source, u32 desc, u32 count)", "raw.dump(...)"),
    Row("asc_dump asc_dump_reg", f"<T>(const {_R}& source, u32 desc, u32 count)", "raw.dump(...)"),
    Row("mem_bar", "(__Fence fence)", "vec.fence(*fence)"),
    *_rows("sprclr=ClearSpr", "(AscendC::Reg::SpecialPurposeReg spr)"),
    *_rows("vbr=Duplicate vci=Arange", "<R>(R& dst, Lane<R> value)"),
    *_rows("vci=Arange", "<R>(R& dst, Lane<R> value, __Order order)", "..., order=order"),
    *_rows("vdup=Duplicate", f"<R>(R& dst, Lane<R> value, {_MASK}, __MergeMode mode)", "..., mode=mode"),
    *_rows("vdup=Duplicate", f"<T>({_ONE}, {_MASK}, __Half pos, __MergeMode mode)", "..., pos=pos, mode=mode"),
    *_governed("vabs=Abs vneg=Neg vrelu=Relu vexp=Exp vln=Ln vsqrt=Sqrt", f"<T>({_ONE}, {_MODE})"),
    *_governed(
        "vadd=Add vsub=Sub vmul=Mul vdiv=Div vmax=Max vmin=Min vmula=MulAddDst vmadd=MulDstAdd vabsdif=AbsSub "
        "vprelu=Prelu",
        f"<T>({_TWO}, {_MODE})",
    ),
    *_governed(
        "vadds=Adds vmuls=Muls vmaxs=Maxs vmins=Mins vaxpy=Axpy vlrelu=LeakyRelu",
        f"<T>({_ONE}, Like<T> value, {_MODE})",
    ),
    *_governed("vshls=ShiftLefts vshrs=ShiftRights", f"<T>({_ONE}, i16 value, {_MODE})"),
    *_governed("vshl=ShiftLeft vshr=ShiftRight", f"<T, U>({_ONE}, const {_S}& by, {_MODE})"),
    *_rows("vtrc=Truncate", f"<T>({_ONE}, __Round rounding, {_MODE})", "..., roundMode=rounding, mode=mode"),
    *_rows("vnot=Not", f"<T>({_ONE}, {_MODE})", "..., mode=mode", "on_bits"),
    *_rows("vand=And vor=Or vxor=Xor", f"<T>({_TWO}, {_MODE})", "..., mode=mode", "on_bits"),
    *_rows("vexpdif=ExpSub", f"<T, U>({_OTHER}, const {_S}& other, {_MASK}, __Part part)", "..., layout=part"),
    *_rows("vmulscvt=MulsCast", f"<T, U>({_OTHER}, float value, {_MASK}, __Part part)", "..., layout=part"),
    *_rows("vsel=Select", f"<T>({_TWO}, {_MASK})"),
    *_rows("vmov=Move", f"<T>({_ONE})", through="on_bits"),
    *_rows("vmov=Move", f"<T>({_ONE}, {_MASK}, __MergeMode mode)", "..., mode=mode", "on_bits"),
    *_rows("vmull=Mull", f"<R>({_PAIRS}, {_MASK})"),
    *_rows("vaddc=Add vsubc=Sub", f"<T>(vector_bool& carry, {_TWO}, {_MASK})"),
    *_rows("vaddcs=AddC vsubcs=SubC", f"<T>(vector_bool& carry, {_TWO}, const vector_bool& carrySrc, {_MASK})"),
    *_governed("vcmax=ReduceMax vcmin=ReduceMin vcpadd=PairReduceSum", f"<T>({_ONE}, {_MODE})"),
    *_governed("vcgmax=ReduceMaxWithDataBlock vcgmin=ReduceMinWithDataBlock", f"<T>({_ONE}, {_MODE})"),
    *_governed("vcadd=ReduceSum vcgadd=ReduceSumWithDataBlock", f"<T, U>({_OTHER}, {_MODE})"),
    *_rows("dhistv2=Histograms", f"<T, U>({_OTHER}, {_MASK}, __Bins bins)", "..., mode=bins, type=0"),
    *_rows("chistv2=Histograms", f"<T, U>({_OTHER}, {_MASK}, __Bins bins)", "..., mode=bins, type=1"),
    *_rows("vintlv=Interleave vdintlv=DeInterleave", f"<R>({_PAIRS})"),
    *_rows("vpack=Pack vunpack=UnPack", f"<T, U>({_OTHER}, __Half part, [__MergeMode _mode])", "..., part=part"),
    *_rows("vsqz=Squeeze", f"<T>({_ONE}, {_MASK}, __Stored store)", "..., store=store", "on_bits"),
    *_rows("vusqz=Unsqueeze", f"<T>({_R}& dst, {_MASK})"),
    *_rows("vselr=Gather", f"<T, U>({_ONE}, const {_S}& index)"),
    Row("vgather2", f"<T, U, V>({_R}& dst, V* base, const {_S}& index, {_MASK})", "vec.gather(...)"),
    *_rows("vgatherb=GatherB", f"<T, U>({_R}& dst, T* base, const {_S}& index, {_MASK})"),
    *_rows("vgatherb=GatherB", f"<T, U>({_R}& dst, T* base, const {_S}& index)", "..., ae.Reg.CreateMask('uint32')"),
    *_rows("vscatter=Scatter", f"<T, U>(const {_R}& src, T* base, const {_S}& index, {_MASK})", "base, ..."),
    *_masks(),
    *_aligned(),
    *_unaligned(),
    *_casts(),
]

REGISTER_INTRINSICS = Namespace("ae_reg_intrinsics.h", "__ae::builtin", "ae", ROWS)
