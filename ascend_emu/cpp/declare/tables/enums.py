"""What C++ has of enums beyond Python's. Passing such a member to a call is refused by name."""

_BYTE_WIDE = "CMPMODE DataFormat HardEvent Hardware MaskMode PaddingMode SELMODE TPosition TransposeType"
BYTE_WIDE = frozenset(f"ae.{name}" for name in _BYTE_WIDE.split())

# A member without a value follows the one before it.
MORE_MEMBERS = {
    "ae.Pipe": "M MTE1 FIX",
    "ae.TPosition": "A1=1 A2 B1 B2 C1 C2 CO1 CO2 LCM=VECCALC SPM SHM=SPM TSCM C2PIPE2GM C2PIPE2LOCAL MAX",
    "ae.HardEvent": "MTE2_MTE1=0 MTE1_MTE2 MTE1_M M_MTE1 M_V=8 V_M MTE3_MTE1=11 MTE1_MTE3 MTE1_V MTE2_M M_MTE2 V_MTE1 "
    "M_FIX FIX_M MTE2_FIX=27 FIX_MTE2 FIX_S M_S FIX_MTE3 MTE1_FIX FIX_MTE1 FIX_FIX MAX",
    "ae.Hardware": "L1 L0A L0B L0C BIAS FIXBUF MAX",
    "ae.RoundMode": "CAST_HYBRID=7",
    "ae.ReduceType": "NONE=-1",
    "ae.DataFormat": "NCDHW=5 NDC1HWC0 FRACTAL_Z_3D",
    "ae.TransposeType": "TRANSPOSE_ND2NZ_WITH_INTLV=16",
    "ae.ReducePattern": "R=2 ARA ARAR ARARA ARARAR ARARARA ARARARAR ARARARARA RAR RARA RARAR RARARA RARARAR RARARARA",
    "ae.Reg.LoadDist": "DIST_BDINTLV DIST_SPLT4CHN_B8 DIST_SPLT2CHN_B8 DIST_SPLT2CHN_B16",
    "ae.Reg.StoreDist": "DIST_MRG4CHN_B8 DIST_MRG2CHN_B8 DIST_MRG2CHN_B16",
}

_ONE_ULP = "INTRINSIC PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE"
_GRAINS = "PER_TENSOR PER_CHANNEL PER_TOKEN PER_GROUP"
_GROUPS = "PER_CHANNEL_PER_GROUP PER_TOKEN_PER_GROUP"
# Once Python has one of these, its members are Python's and then any others named here.
MORE_ENUMS = {
    "ae": {
        **dict.fromkeys(("LogAlgo", "Log2Algo", "Log10Algo"), _ONE_ULP),
        **dict.fromkeys(("QuantizePolicy", "DequantizePolicy", "AntiQuantizePolicy"), _GRAINS),
        "AscendQuantPolicy": f"{_GRAINS} {_GROUPS}",
        "AscendDeQuantPolicy": f"PER_TOKEN PER_GROUP {_GROUPS}",
        "AscendAntiQuantPolicy": f"{_GRAINS} {_GROUPS}",
        "AtomicDtype": "ATOMIC_NONE ATOMIC_F32 ATOMIC_F16 ATOMIC_S16 ATOMIC_S32 ATOMIC_S8 ATOMIC_BF16",
        "AtomicOp": "ATOMIC_SUM",
        "BlockMode": "BLOCK_MODE_NORMAL BLOCK_MODE_MATRIX BLOCK_MODE_VECTOR BLOCK_MODE_SMALL_CHANNEL",
        "DeqScale": "DEQ_NONE DEQ VDEQ DEQ8 VDEQ8 DEQ16 VDEQ16",
        "EngineType": "AIC=1 AIV",
        "GatherMaskMode": "VERSION_V1 VERSION_V2",
        "PipeMode": "SCALAR_MODE MTE3_MODE",
        "TBufState": "FREE OCCUPIED ENQUE DEQUE",
        "TopKAlgo": "RADIX_SELECT MERGE_SORT",
        "TopKOrder": "UNSET LARGEST SMALLEST",
    },
    "ae.Reg": {
        "HistogramsBinType": "BIN0 BIN1 BIN2 BIN3 BIN4 BIN5 BIN6 BIN7",
        "HistogramsType": "FREQUENCY ACCUMULATE",
        "RoundControl": "NO_ROUND ROUND",
        "StoreMode": "NOSTORED STORED",
    },
}

# The graph engine's numbers for dtypes and formats, from 0 on.
DATA_TYPES = (
    "FLOAT FLOAT16 INT8 INT32 UINT8 - INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING DUAL_SUB_INT8 DUAL_SUB_UINT8 "
    "COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF DUAL VARIANT BF16 UNDEFINED INT4 "
    "UINT1 INT2 UINT2 COMPLEX32 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E8M0 FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1 "
    "FLOAT4_E1M2 MAX"
)
FORMATS = (
    "NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 - - NC1HWC0_C04 FRACTAL_Z_C04 "
    "CHWN - HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK - - - - - C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN "
    "NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC - FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN NYUV "
    "NYUV_A NCL"
)
