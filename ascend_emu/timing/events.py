"""What the model knows of one instruction. `observer` lists these, `l2` prices their traffic and `pipes` times them."""

from ctypes import Structure, c_float, c_int8, c_int32
from enum import IntEnum, auto
from typing import Annotated, Any

from ascend_emu.core.jit.structs import numba_type, numpy_type, struct
from ascend_emu.timing.figures import Real

Byte = Annotated[Any, c_int8]
Index = Annotated[Any, c_int32]
Amount = Annotated[Any, c_float]

S, V, MTE2, MTE3 = range(4)
PIPES = ("scalar", "vec", "mte2", "mte3")
L2, HBM, LAUNCH = range(4, 7)
RESOURCES = (*PIPES, "l2", "hbm", "launch")


class Kind(IntEnum):
    SET_UP = 0  # a block starts
    SETTING = auto()
    HINT = auto()
    ACCESS = auto()  # the scalar unit touches UB
    FETCH = auto()  # or GM
    COMPUTE = auto()  # or does arithmetic
    VECTOR = auto()
    LOAD = auto()
    STORE = auto()
    SIGNAL = auto()
    WAIT = auto()
    BARRIER = auto()  # within one pipe
    DRAIN = auto()  # of all pipes
    MEET = auto()  # of all cores
    POST = auto()  # a signal to other cores
    TAKE = auto()
    END = auto()
    # Ops of the remaining kinds leave no event of their own.
    NOTHING = auto()
    CALL = auto()
    ENTER = auto()
    LEAVE = auto()
    REGISTER = auto()
    REGISTER_LOAD = auto()
    REGISTER_STORE = auto()
    REGISTER_FENCE = auto()
    LOOP = auto()


WAITING = (Kind.WAIT, Kind.DRAIN, Kind.MEET, Kind.TAKE, Kind.END)  # these hold a pipe, and do no work


@struct
class Event(Structure):
    start: Real  # in nanoseconds
    end: Real
    place: int  # in GM; or the number of a vector function's walk, or of a meeting between cores
    pitch: int
    nbytes: Index  # in a burst
    count: Index
    op: Index
    site: Index
    after: Index  # how many events back lies one that must end first, or 0
    cause: Index  # the event that it could start no sooner than; or `~k`, for the scalar unit's coming to event k
    region: Index  # a copy's array; or with `other`, the two tensors of a bank conflict
    other: Index
    work: Amount  # cycles of the vector pipe or the scalar unit, or bytes through a copy's pipe
    stall: Amount  # cycles that bank conflicts add
    latency: Amount  # cycles that may overlap the next call
    busy: Amount  # nanoseconds that it added to its pipe's time
    idle: Amount  # and for which its pipe stood waiting; or if it is awaited, the scalar unit
    assumed: Amount  # the share of its cost that no measurement backs
    missed: Amount  # bytes read from HBM
    evicted: Amount  # and written to it
    misses: Amount  # bursts that went to HBM
    straddles: Amount  # those of them that touch a sector more than their length needs
    kind: Byte
    pipe: Byte
    queued: Byte
    awaited: Byte  # the scalar unit issues nothing more until it ends
    bypass: Byte  # it goes past a cache; or it stands for a poll, and so is no signal of the hardware's
    lockstep: Byte
    limit: Byte  # L2 or HBM, if that held a copy up
    is_new: Byte  # its core has not run its code before
    opens: Byte  # it is its core's first


EVENT, EVENT_DTYPE = numba_type(Event), numpy_type(Event)
