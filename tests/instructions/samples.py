"""A call of each instruction in the table. Each sample takes a `Kit` to draw its operands from."""

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import F16, F32, S8, S16, S32, U8, U16, U32
from ascend_emu.isa.compound import CONVERSIONS
from ascend_emu.isa.instruction import INSTRUCTIONS
from ascend_emu.isa.registers import name_of

N = 128


def _type_of(types):
    return next(each for each in (F32, S32, S16, F16) if each in types)


def _mull(k):
    ae.Mull(ae.PopStackBuffer(S32), k.dst(S32), k.src(S32), k.src(S32), N)


def _quantize(k):
    ae.SetDeqScale(2.0**-8, 1, True)
    ae.CastDequant(k.dst(S8), k.src(S16), N, isVecDeq=False, halfBlock=False)


def _lanewise(row):
    src = _type_of(row.dtypes_on(3510))
    dst = min((to for source, to in CONVERSIONS.get(row, [(src, src)]) if source == src), key=str)
    scalar = [2] if row.scalar and "scale" not in row.summary else []
    call = getattr(ae, row.name.removesuffix(".Tensor"))
    return lambda k: call(k.dst(dst), *(k.src(src) for name in row.sources if name != "dst"), *scalar, N)


def _lanewise_in_registers(row):
    dtype, call = _type_of(row.in_registers), getattr(Reg, name_of(row).removeprefix("Reg."))
    return lambda k: call(
        k.dst(dtype), *(k.src(dtype) for name in row.sources if name != "dst"), *[2] * row.scalar, k.mask
    )


def _copy_by_threads(to, source):
    to[ae.threadIdx.x] = source[ae.threadIdx.x]


def _rows(tensor):
    return [tensor[16 * row] for row in range(16)]


def _merge(k):
    lists = ae.MrgSortSrcList(k.src(F32), k.src(F32))
    ae.MrgSort(k.dst(F32), lists, ae.MrgSort4Info([8, 8, 0, 0], False, 3, 1))


def _through_the_compare_register(k):
    ae.SetCmpMask(k.src(U8))
    ae.GetCmpMask(k.dst(U8))


def _load_stream(k):
    held, source = Reg.UnalignRegForLoad(), k.src_pointer(F32) + 1
    Reg.LoadUnAlignPre(held, source)
    Reg.LoadUnAlign(k.dst(F32), held, source)


def _store_stream(count):
    def sample(k):
        waiting, target = Reg.UnalignRegForStore(), k.dst_pointer(F32)
        Reg.StoreUnAlign(target, k.src(F32), waiting, count)
        Reg.StoreUnAlignPost(target, waiting, 0)

    return sample


_TO_HALF = Reg.CastTrait(Reg.RegLayout.ZERO, Reg.SatMode.NO_SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_RINT)

# Those that write a result, of which element 0 is examined.
OVER_UB = {
    "Cast": lambda k: ae.Cast(k.dst(F16), k.src(F32), ae.RoundMode.CAST_RINT, N),
    "Truncate": lambda k: ae.Truncate(k.dst(F32), k.src(F32), N, roundMode=ae.RoundMode.CAST_CEIL),
    "Compare": lambda k: ae.Compare(k.dst(U8), k.src(F32), k.src(F32), ae.CMPMODE.LT, N),
    "Compares": lambda k: ae.Compares(k.dst(U8), k.src(F32), 1.0, ae.CMPMODE.LT, N),
    "Select": lambda k: ae.Select(k.dst(F32), k.src(U8), k.src(F32), k.src(F32), ae.SELMODE.VSEL_TENSOR_TENSOR_MODE, N),
    "Copy": lambda k: ae.Copy(k.dst(F32), k.src(F32), 64, 2, ae.CopyRepeatParams(1, 1, 8, 8)),
    "CreateVecIndex": lambda k: ae.CreateVecIndex(k.dst(S32), 5, N),
    "ReduceSum": lambda k: ae.ReduceSum(k.dst(F32), k.src(F32), k.spare(F32), N),
    "ReduceMax": lambda k: ae.ReduceMax(k.dst(F32), k.src(F32), k.spare(F32), N),
    "ReduceMin": lambda k: ae.ReduceMin(k.dst(F32), k.src(F32), k.spare(F32), N),
    "ReduceRepeat": lambda k: ae.WholeReduceSum(k.dst(F32), k.src(F32), 64, 2, 1, 1, 8),
    "ReduceDataBlock": lambda k: ae.BlockReduceMax(k.dst(F32), k.src(F32), 2, 64, 1, 1, 8),
    "ReducePairElem": lambda k: ae.PairReduceSum(k.dst(F32), k.src(F32), 2, 64, 1, 1, 8),
    "Brcb": lambda k: ae.Brcb(k.dst(F32), k.src(F32), 2, ae.BrcbRepeatParams(1, 8)),
    "Gather": lambda k: ae.Gather(k.dst(F32), k.src(F32), k.ramp(4), 0, N),
    "Gatherb": lambda k: ae.Gatherb(k.dst(U32), k.src(U32), k.ramp(32), 1, ae.GatherRepeatParams(1, 8)),
    "Scatter": lambda k: ae.Scatter(k.dst(F32), k.src(F32), k.ramp(4), 0, N),
    "GatherMask": lambda k: ae.GatherMask(k.dst(F32), k.src(F32), 1, False, 0, ae.GatherMaskParams(1, 2, 8, 0)),
    "Interleave": lambda k: ae.Interleave(k.dst(F32), k.spare(F32), k.src(F32), k.src(F32), N),
    "DeInterleave": lambda k: ae.DeInterleave(k.dst(F32), k.spare(F32), k.src(F32), k.src(F32), N),
    "Transpose": lambda k: ae.Transpose(k.dst(F16), k.src(F16)),
    "Transpose.Ext": lambda k: ae.Transpose(
        k.dst(F16), k.src(F16), k.spare(U8), ae.TransposeParamsExt(1, 2, 4, 8, ae.TransposeType.TRANSPOSE_NCHW2NHWC)
    ),
    "TransDataTo5HD": lambda k: ae.TransDataTo5HD(_rows(k.dst(F16)), _rows(k.src(F16)), ae.TransDataTo5HDParams()),
    "Sort32": lambda k: ae.Sort32(k.dst(F32), k.src(F32), k.ramp(1), 1),
    "MrgSort": _merge,
    "GetCmpMask": _through_the_compare_register,
    "DataCopy": lambda k: ae.DataCopy(k.dst(F32), k.src(F32), N),
    "DataCopyPad": lambda k: ae.DataCopyPad(k.dst(F32), k.gm(F32), (1, 20, 0, 0), (True, 0, 3, 0)),
    "DataCopy.NdDma": lambda k: ae.DataCopy(
        k.dst(F32), k.gm(F32), ae.NdDmaParams(ae.NdDmaLoopInfo([2], [1], [16], [0], [0]))
    ),
    "SetValue": lambda k: k.dst(F32).SetValue(0, 2.0),
    "Mull": _mull,
    "CastDequant.Bytes": _quantize,
}
IN_REGISTERS = {
    "Cast": lambda k: Reg.Cast(k.dst(F16), k.src(F32), k.mask, _TO_HALF),
    "Truncate": lambda k: Reg.Truncate(k.dst(F32), k.src(F32), k.mask, roundMode=ae.RoundMode.CAST_CEIL),
    "Compare": lambda k: Reg.Compare(k.dst(bool), k.src(F32), k.src(F32), k.mask),
    "Compares": lambda k: Reg.Compares(k.dst(bool), k.src(F32), 1.0, k.mask),
    "Select": lambda k: Reg.Select(k.dst(F32), k.src(F32), k.src(F32), k.mask),
    "Reg.Mull": lambda k: Reg.Mull(Reg.RegTensor(S32), k.dst(S32), k.src(S32), k.src(S32), k.mask),
    "Reg.AddC": lambda k: Reg.AddC(Reg.MaskReg(), k.dst(S32), k.src(S32), k.src(S32), k.mask, k.mask),
    "Reg.SubC": lambda k: Reg.SubC(k.dst(bool), Reg.RegTensor(S32), k.src(S32), k.src(S32), k.mask, k.mask),
    "MulsCast": lambda k: Reg.MulsCast(k.dst(F16), k.src(F32), 2.0, k.mask),
    "Reg.Histograms": lambda k: Reg.Histograms(
        k.dst(U16), k.src(U8), k.mask, mode=Reg.HistogramsBinType.BIN1, type=Reg.HistogramsType.ACCUMULATE
    ),
    "Reg.Reduce": lambda k: Reg.Reduce(k.dst(F32), k.src(F32), k.mask),
    "Reg.ReduceDataBlock": lambda k: Reg.ReduceDataBlock(k.dst(F32), k.src(F32), k.mask),
    "Reg.PairReduceElem": lambda k: Reg.PairReduceElem(k.dst(F32), k.src(F32), k.mask),
    "Reg.Arange": lambda k: Reg.Arange(k.dst(S32), 5),
    "Reg.Pack": lambda k: Reg.Pack(k.dst(U16), k.src(U32)),
    "Reg.UnPack": lambda k: Reg.UnPack(k.dst(S16), k.src(S8)),
    "Reg.Interleave": lambda k: Reg.Interleave(Reg.RegTensor(F32), k.dst(F32), k.src(F32), k.src(F32)),
    "Reg.DeInterleave": lambda k: Reg.DeInterleave(k.dst(F32), Reg.RegTensor(F32), k.src(F32), k.src(F32)),
    "Reg.Squeeze": lambda k: Reg.Squeeze(k.dst(F32), k.src(F32), k.mask),
    "Reg.Unsqueeze": lambda k: Reg.Unsqueeze(k.dst(S32), k.src(bool)),
    "Reg.MaskGenWithRegTensor": lambda k: Reg.MaskGenWithRegTensor(k.dst(bool), k.src(U32), offset=1),
    "Reg.MoveMask": lambda k: Reg.Move(k.dst(bool), Reg.MoveMask(F32)),
    "Reg.CreateMask": lambda k: Reg.Move(k.dst(bool), Reg.CreateMask(F32)),
    "Reg.UpdateMask": lambda k: Reg.Move(k.dst(bool), Reg.UpdateMask(Reg.Counter(3), F32)),
    "Reg.Gather": lambda k: Reg.Gather(k.dst(F32), k.src_pointer(F32), k.ramp(1), k.mask),
    "Reg.GatherB": lambda k: Reg.GatherB(k.dst(F32), k.src_pointer(F32), k.ramp(32), k.mask),
    "Reg.Scatter": lambda k: Reg.Scatter(k.dst_pointer(F32), k.src(F32), k.ramp(1), k.mask),
    "Reg.LoadAlign": lambda k: Reg.LoadAlign(k.dst(F32), k.src_pointer(F32), dist=Reg.LoadDist.DIST_BRC_B32),
    "Reg.StoreAlign": lambda k: Reg.StoreAlign(k.dst_pointer(F32), k.src(F32), k.mask),
    "Reg.Load": lambda k: Reg.Load(k.dst(F32), k.src_pointer(F32) + 1),
    "Reg.Store": lambda k: Reg.Store(k.dst_pointer(F32), k.src(F32), 5),
    "Reg.LoadUnAlign": _load_stream,
    "Reg.StoreUnAlign": _store_stream(20),
    "Reg.StoreUnAlignPost": _store_stream(3),
}
for _row in INSTRUCTIONS.values():
    if _row.lane and _row.dtypes_on(3510) and _row.name not in OVER_UB:
        OVER_UB[_row.name] = _lanewise(_row)
    if _row.lane and _row.in_registers and _row.name not in IN_REGISTERS:
        IN_REGISTERS[_row.name] = _lanewise_in_registers(_row)


def _flags(k):
    ae.SetFlag(ae.HardEvent.V_MTE3, 0)
    ae.WaitFlag(ae.HardEvent.V_MTE3, 0)


def _across_cores(k):
    ae.CrossCoreSetFlag(0, ae.PIPE_MTE3, 1)
    ae.CrossCoreWaitFlag(1)


def _mutex(k):
    ae.Mutex.Lock(ae.PIPE_V, 1)
    ae.Mutex.Unlock(ae.PIPE_V, 1)


def _queue(k):
    pipe, queue = ae.TPipe(), ae.TQue(ae.TPosition.VECIN, 1)
    pipe.InitBuffer(queue, 1, 32)
    queue.EnQue(queue.AllocTensor(F32))
    queue.FreeTensor(queue.DeQue(F32))
    pipe.Reset()


def _mask_modes(k):
    ae.SetMaskCount()
    ae.SetVectorMask(5, dtype=F32)
    ae.SetMaskNorm()
    ae.ResetMask()
    ae.InitSocState()


def _copy_modes(k):
    ae.SetPadValue(1.0, F32)
    ae.SetAtomicAdd(F32)
    ae.DisableDmaAtomic()
    ae.SetLoopModePara(ae.LoopModeParams(1, 1), ae.DataCopyMVType.OUT_TO_UB)
    ae.ResetLoopModePara(ae.DataCopyMVType.OUT_TO_UB)


def _register_state(k):
    def body(source):
        Reg.ClearSpr()
        Reg.LocalMemBar(Reg.MemType.VEC_STORE, Reg.MemType.VEC_LOAD)
        Reg.LoadUnAlignPre(Reg.UnalignRegForLoad(), source)

    ae.asc_vf_call(body, k.src(F32).GetPhyAddr())


# Those that order the pipes, set a mode, or give the scalar unit a value.
WITHOUT_RESULT = {
    **dict.fromkeys(("SetFlag", "WaitFlag"), _flags),
    **dict.fromkeys(("CrossCoreSetFlag", "CrossCoreWaitFlag"), _across_cores),
    **dict.fromkeys(("Mutex.Lock", "Mutex.Unlock"), _mutex),
    **dict.fromkeys(("AllocTensor", "EnQue", "DeQue", "FreeTensor", "TPipe.Reset"), _queue),
    **dict.fromkeys(("SetMaskCount", "SetVectorMask", "SetMaskNorm", "ResetMask", "InitSocState"), _mask_modes),
    **dict.fromkeys(("SetPadValue", "SetAtomicAdd", "SetLoopModePara"), _copy_modes),
    **dict.fromkeys(("Reg.ClearSpr", "Reg.LocalMemBar", "Reg.LoadUnAlignPre"), _register_state),
    "asc_vf_call.Simt": lambda k: ae.asc_vf_call(_copy_by_threads, ae.dim3(N), k.dst(F32), k.src(F32)),
    "SetCmpMask": _through_the_compare_register,
    "PipeBarrier": lambda k: ae.PipeBarrier(ae.PIPE_V),
    "SyncAll": lambda k: ae.SyncAll(),
    "DataSyncBarrier": lambda k: ae.DataSyncBarrier(),
    "DataCacheCleanAndInvalid": lambda k: ae.DataCacheCleanAndInvalid(k.gm(F32)),
    "NdDmaDci": lambda k: ae.NdDmaDci(),
    "SetL2CacheHint": lambda k: k.gm(F32).SetL2CacheHint(ae.CacheMode.CACHE_MODE_DISABLE),
    "AtomicAdd": lambda k: ae.AtomicAdd(k.gm(S32), 1),
    "GetValue": lambda k: k.src(F32).GetValue(0),
    "GetSpr": lambda k: (OVER_UB["ReduceSum"](k), ae.GetReduceRepeatSumSpr(F32)),
}
