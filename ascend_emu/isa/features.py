"""What sets the architectures apart, besides the calls and types that the instructions' rows list."""

from enum import IntFlag, auto


class Feature(IntFlag):
    REGISTERS = auto()  # vector registers; the calls over UB are vector functions, and leave the mask alone
    SIMT = auto()
    ORDERED_VECTOR = auto()  # vector instructions need no barrier between them
    FUSED_MULTIPLY_ADD = auto()  # a product is not rounded before it is added
    IEEE_SPECIALS = auto()  # NaN is unequal to everything, and rounding keeps the sign of zero
    EXACT_RECIPROCAL = auto()  # Reciprocal and Rsqrt divide, rather than estimate
    FLUSHES_SUBNORMALS = auto()  # in Div, Exp, Ln and Sqrt
    COMPACT_PADDING = auto()
    WIDE_STRIDES = auto()  # of DataCopyPad in GM
    LOOP_MODE = auto()  # of copies
    COUNTS_BY_MASK = auto()  # the vendor's kernels cover a count in counter mode, not with a tail mask
    KEEPS_IDLE_RESULTS = auto()  # a block or pair with no active lane leaves its result as it was
    SEQUENTIAL_SUM = auto()  # the count form of ReduceSum adds the repeats' sums one after another
    SHORT_GATHER_OFFSETS = auto()  # Gather and Scatter of narrow elements index with 16 bits
    CROSS_CORE_FLAGS = auto()
    DESTROY_CLEANS_CACHE = auto()  # the end of a TPipe sends the scalar unit's cache back to GM


FEATURES = {
    2002: Feature.COUNTS_BY_MASK | Feature.KEEPS_IDLE_RESULTS | Feature.DESTROY_CLEANS_CACHE,
    2201: Feature.COUNTS_BY_MASK | Feature.KEEPS_IDLE_RESULTS | Feature.SEQUENTIAL_SUM | Feature.CROSS_CORE_FLAGS,
    3002: Feature.SHORT_GATHER_OFFSETS,
    3510: Feature.REGISTERS
    | Feature.SIMT
    | Feature.ORDERED_VECTOR
    | Feature.FUSED_MULTIPLY_ADD
    | Feature.IEEE_SPECIALS
    | Feature.EXACT_RECIPROCAL
    | Feature.FLUSHES_SUBNORMALS
    | Feature.COMPACT_PADDING
    | Feature.WIDE_STRIDES
    | Feature.LOOP_MODE
    | Feature.SHORT_GATHER_OFFSETS
    | Feature.CROSS_CORE_FLAGS,
}
