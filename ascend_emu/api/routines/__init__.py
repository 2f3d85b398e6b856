"""High-level routines, written as sequences of primitives as the vendor's are."""

from ascend_emu.api.routines.activations import (
    FasterGelu,
    FasterGeluV2,
    GeGLU,
    Gelu,
    ReGlu,
    Sigmoid,
    Silu,
    SwiGLU,
    Swish,
)
from ascend_emu.api.routines.antiquantizing import AntiQuantShapeInfo, AscendAntiQuant, AscendAntiQuantConfig
from ascend_emu.api.routines.arithmetic import (
    Ceil,
    ClampMax,
    ClampMin,
    Floor,
    Fma,
    Fmod,
    FmodAlgo,
    FmodConfig,
    Frac,
    Hypot,
    Log,
    Log2,
    Log10,
    Rint,
    Round,
    Sign,
    Trunc,
)
from ascend_emu.api.routines.batches import BatchNorm, GroupNorm
from ascend_emu.api.routines.cumulative import Arange, CumSum, CumSumAlgorithm, CumSumConfig, CumSumInfo
from ascend_emu.api.routines.filtering import (
    DropOut,
    DropOutShapeInfo,
    SelectWithBytesMask,
    SelectWithBytesMaskShapeInfo,
)
from ascend_emu.api.routines.flash import SoftmaxFlash, SoftmaxFlashV2
from ascend_emu.api.routines.gamma import Digamma, Lgamma
from ascend_emu.api.routines.gradients import LayerNormGrad, LayerNormGradBeta
from ascend_emu.api.routines.layouts import TransData, TransDataConfig, TransDataParams
from ascend_emu.api.routines.logic import (
    BitwiseAnd,
    BitwiseNot,
    BitwiseOr,
    BitwiseXor,
    Clamp,
    IsFinite,
    IsInf,
    IsNan,
    LogicalAnd,
    LogicalAnds,
    LogicalAndsConfig,
    LogicalNot,
    LogicalOr,
    LogicalOrs,
    LogicalXor,
    Where,
    Xor,
)
from ascend_emu.api.routines.merging import GetSortLen, GetSortOffset
from ascend_emu.api.routines.normalizing import (
    LNCFG_NORM,
    NLCFG_NOBETA,
    NLCFG_NOGAMMA,
    NLCFG_NOOPT,
    NLCFG_NORM,
    DeepNorm,
    LayerNorm,
    LayerNormConfig,
    LayerNormPara,
    Normalize,
    NormalizeConfig,
    NormalizePara,
    RmsNorm,
)
from ascend_emu.api.routines.philox import PhiloxRandom, PhiloxRandomParams
from ascend_emu.api.routines.pointwise import ReuseConfig
from ascend_emu.api.routines.quantizing import (
    AscendDequant,
    AscendDeQuantConfig,
    AscendQuant,
    AscendQuantConfig,
    DeQuantMode,
    DequantParams,
)
from ascend_emu.api.routines.reducing import (
    Pattern,
    ReduceAll,
    ReduceAny,
    ReduceMean,
    ReducePattern,
    ReduceProd,
)
from ascend_emu.api.routines.rescaling import (
    AntiQuantize,
    AntiQuantizeConfig,
    AntiQuantizeParams,
    AntiQuantizePolicy,
    AscendAntiQuantParam,
    AscendAntiQuantPolicy,
    AscendDeQuantParam,
    AscendDeQuantPolicy,
    AscendQuantParam,
    AscendQuantPolicy,
    Dequantize,
    DequantizeConfig,
    DequantizeParams,
    DequantizePolicy,
    Quantize,
    QuantizeConfig,
    QuantizeParams,
    QuantizePolicy,
)
from ascend_emu.api.routines.shaping import (
    BroadCast,
    Broadcast,
    BroadcastTiling,
    Fill,
    GetBroadcastTilingInfo,
    Pad,
    PadParams,
    UnPad,
    UnPadParams,
)
from ascend_emu.api.routines.shared_names import Axpy, Exp, MrgSort, ReduceMax, ReduceMin, ReduceSum, Select, Transpose
from ascend_emu.api.routines.shifted_flash import SoftmaxFlashV3, SoftMaxParams
from ascend_emu.api.routines.sines import Cos, CosAlgo, CosConfig, Sin, SinAlgo, SinConfig, SinCos, Tan
from ascend_emu.api.routines.softmax import (
    AdjustSoftMaxRes,
    LogSoftMax,
    SimpleSoftMax,
    SoftMax,
    SoftmaxGrad,
    SoftmaxGradFront,
)
from ascend_emu.api.routines.softmax_rows import SoftmaxConfig, SoftmaxMode
from ascend_emu.api.routines.sorts import DEFAULT_SORT_CONFIG, Concat, Extract, Sort, SortConfig, SortType
from ascend_emu.api.routines.special import Erf, ErfAlgo, Erfc, ErfConfig
from ascend_emu.api.routines.sums import Mean, MeanParams, ReduceXorSum, Sum, SumParams
from ascend_emu.api.routines.tilings import SoftMaxShapeInfo
from ascend_emu.api.routines.top_k import TopK, TopKAlgo, TopKConfig, TopKInfo, TopKMode, TopKOrder
from ascend_emu.api.routines.transposing import ConfusionTranspose
from ascend_emu.api.routines.trigonometry import (
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    AtanAlgo,
    AtanConfig,
    Atanh,
    Cosh,
    Sinh,
    Tanh,
    TanhAlgo,
    TanhConfig,
)
from ascend_emu.api.routines.welford import (
    WFFINALIZE_DEFAULT_CFG,
    WFUPDATE_DEFAULT_CFG,
    WelfordFinalize,
    WelfordFinalizeConfig,
    WelfordFinalizePara,
    WelfordUpdate,
    WelfordUpdateConfig,
    WelfordUpdateParam,
)
from ascend_emu.sizes.structs import (
    BatchNormTiling,
    ConfusionTransposeTiling,
    DeepNormTiling,
    GroupNormTiling,
    LayerNormGradBetaTiling,
    LayerNormGradTiling,
    LayerNormSeparateTiling,
    LayerNormTiling,
    LogSoftMaxTiling,
    PadTiling,
    RmsNormTiling,
    SoftMaxTiling,
    TopkTiling,
    UnPadTiling,
)

ArithProgression, InitGlobalMemory = Arange, Fill
LogicalOrsConfig = LogicalAndsConfig
BitwiseAndConfig = BitwiseOrConfig = BitwiseXorConfig = BitwiseNotConfig = ReuseConfig
LogicalAndConfig = LogicalOrConfig = LogicalXorConfig = LogicalNotConfig = ReuseConfig
ClampConfig = FmaConfig = IsInfConfig = IsNanConfig = RintConfig = SinCosConfig = ReuseConfig

__frames__ = "routine"
