"""The row that defines an instruction. Execution, checks, tracing, timing and the reference all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from ascend_emu.dtypes import BF16, INTEGERS, DType
from ascend_emu.isa.enums import Pipe
from ascend_emu.isa.junk import JunkRule, any_source, upward
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.mode import REGISTER_ARCH, Mode

ARCHES = (2002, 2201, 3002, REGISTER_ARCH)
INSTRUCTIONS: dict[str, "Instruction"] = {}


class Unit(Enum):
    """What carries an instruction out."""

    UB = auto()  # the vector unit, over UB
    REG = auto()  # the vector unit, over registers
    THREADS = auto()  # the vector unit, running a SIMT function
    DMA = auto()
    SCALAR = auto()
    SYNC = auto()
    MARKER = auto()  # nothing: it marks the structure of a stream


class Family(Enum):
    """How a result follows from the sources."""

    COMPUTE = auto()
    BITWISE = auto()  # each bit from the same bit of the sources
    REDUCE = auto()
    MOVE = auto()  # each result is one of the sources, of whatever type


@dataclass(frozen=True, eq=False)
class Instruction:
    name: str
    summary: str
    cost: str  # its class in the timing tables
    dtypes: frozenset[DType] = frozenset()  # over UB on 2201
    added: frozenset[DType] = frozenset()  # what 3510 adds to those
    in_registers: frozenset[DType] = frozenset()
    on_2002: frozenset[DType] | None = None  # its types there, unless they are 2201's less bfloat16
    on_3002: frozenset[DType] | None = None
    pipe: Pipe = Pipe.V
    arches: tuple[int, ...] = ARCHES
    unit: Unit = Unit.UB  # an op may take a row over UB to the registers
    family: Family = Family.COMPUTE
    # The rest is for instructions that work lane by lane.
    lane: Callable[..., Lanes] | None = None  # takes the sources, then the scalar, then any options by keyword
    sources: tuple[str, ...] = ()  # "dst" among them means that the old result is read
    scalar: bool = False
    junk: JunkRule = any_source
    accumulates: bool = False  # later repeats may read, as src1, what earlier ones wrote

    def __post_init__(self) -> None:
        if INSTRUCTIONS.setdefault(self.name, self) is not self:
            raise ValueError(f"the instruction {self.name} is defined twice")

    def junk_rule(self, mode: Mode, dtype: DType) -> JunkRule:
        """Junk in a float, or in an integer that may saturate, can change any bit of the result."""
        wraps = dtype in INTEGERS and not mode.saturates_integers
        return any_source if self.junk is upward and not wraps else self.junk

    def dtypes_on(self, arch: int) -> frozenset[DType]:
        """Its element types over UB."""
        if arch not in self.arches:
            return frozenset()
        if arch == REGISTER_ARCH:
            return self.dtypes | self.added
        listed = {2201: self.dtypes, 2002: self.on_2002, 3002: self.on_3002}[arch]
        return self.dtypes - {BF16} if listed is None else listed
