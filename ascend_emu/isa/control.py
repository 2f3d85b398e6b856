"""The instructions that move data, order pipes and set modes."""

from functools import partial

from ascend_emu.isa.enums import Pipe
from ascend_emu.isa.instruction import Family, Instruction, Unit
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.isa.types import ANY, INT64, NUMBER

_ONLY_3510 = (REGISTER_ARCH,)
_COMPARING = (2002, 2201, REGISTER_ARCH)  # these have a compare register
_SIGNALLING = (2201, REGISTER_ARCH)  # and these, flags between cores
transfer = partial(Instruction, cost="transfer", dtypes=ANY, pipe=Pipe.MTE2, unit=Unit.DMA, family=Family.MOVE)
sync = partial(Instruction, cost="sync", pipe=Pipe.S, unit=Unit.SYNC)
setting = partial(Instruction, cost="mask", unit=Unit.SCALAR)
scalar = partial(Instruction, cost="scalar", pipe=Pipe.S, unit=Unit.SCALAR)
structure = partial(Instruction, cost="none", arches=_ONLY_3510, unit=Unit.MARKER)
in_registers = partial(Instruction, arches=_ONLY_3510, in_registers=NUMBER, unit=Unit.REG)

DATA_COPY = transfer("DataCopy", "copies whole 32-byte blocks")
DATA_COPY_PAD = transfer(
    "DataCopyPad",
    "copies any number of bytes between GM and UB",
    arches=(2201, 3002, REGISTER_ARCH),
    on_3002=ANY - INT64,
)
NDDMA = transfer("DataCopy.NdDma", "copies from GM to UB over up to five strided axes", arches=_ONLY_3510)
NDDMA_DCI = setting("NdDmaDci", "empties the cache that NDDMA reads through", pipe=Pipe.S, arches=_ONLY_3510)
SET_PAD_VALUE = setting(
    "SetPadValue", "sets what DataCopyPad pads with", dtypes=ANY, pipe=Pipe.S, arches=(2201, REGISTER_ARCH)
)
L2_CACHE_HINT = setting("SetL2CacheHint", "lets copies of a GM tensor bypass L2", dtypes=ANY, pipe=Pipe.S)
SET_ATOMIC = setting("SetAtomicAdd", "makes copies to GM combine with what is there", pipe=Pipe.S)
SCALAR_ATOMIC = scalar("AtomicAdd", "updates one element of GM at once", arches=_ONLY_3510)
SET_LOOP_MODE = setting(
    "SetLoopModePara", "wraps two loops round each copy in one direction", pipe=Pipe.S, arches=_ONLY_3510
)
GET_VALUE = scalar("GetValue", "reads one element into the scalar unit", dtypes=ANY)
SET_VALUE = scalar("SetValue", "writes one element from the scalar unit", dtypes=ANY)

SET_FLAG = sync("SetFlag", "sets a flag once the setting pipe has finished its earlier work")
WAIT_FLAG = sync("WaitFlag", "holds the waiting pipe until the flag is set, and clears it")
PIPE_BARRIER = sync("PipeBarrier", "lets a pipe, or all, finish earlier work before starting more")
SYNC_ALL = sync("SyncAll", "waits until every core has come here", arches=(2002, 2201, REGISTER_ARCH))
POST = sync("CrossCoreSetFlag", "tells other cores that a pipe has finished its earlier work", arches=_SIGNALLING)
TAKE = sync("CrossCoreWaitFlag", "waits until other cores have signalled", arches=_SIGNALLING)
CLEAN_CACHE = sync("DataCacheCleanAndInvalid", "writes back and drops the scalar unit's copy of GM")
DATA_SYNC_BARRIER = sync(
    "DataSyncBarrier", "lets the scalar unit finish its accesses to memory", arches=(2201, 3002, REGISTER_ARCH)
)
LOCK = sync("Mutex.Lock", "holds a pipe until the mutex's last holder has unlocked it", arches=_ONLY_3510)
UNLOCK = sync("Mutex.Unlock", "releases a mutex once the pipe has finished its earlier work", arches=_ONLY_3510)
ALLOC_TENSOR = sync("AllocTensor", "takes a queue's next free buffer, once its last reader has finished")
ENQUE = sync("EnQue", "hands a buffer on, once its writer has finished")
DEQUE = sync("DeQue", "takes the oldest buffer that was handed on")
FREE_TENSOR = sync("FreeTensor", "gives a buffer back, once its reader has finished")
FREE_ALL_EVENT = sync("FreeAllEvent", "waits until a free buffer's last reader has finished", arches=(2002, 2201, 3002))
RESET_PIPE = sync("TPipe.Reset", "forgets the layout of UB")

RESET_MODES = setting("InitSocState", "resets the mask, atomic mode and loop mode", pipe=Pipe.S)
SET_VECTOR_MASK = setting("SetVectorMask", "sets the mask register")
RESET_MASK = setting("ResetMask", "enables every lane")
SET_MASK_COUNT = setting("SetMaskCount", "makes the mask a count of elements")
SET_CMP_MASK = setting("SetCmpMask", "loads the compare register from UB", arches=_COMPARING)
GET_CMP_MASK = setting("GetCmpMask", "stores the compare register to UB", arches=_COMPARING)
SET_MASK_NORM = setting("SetMaskNorm", "makes the mask a bit for each lane")

LOAD_ALIGN = in_registers("Reg.LoadAlign", "loads a register from UB", "load")
STORE_ALIGN = in_registers("Reg.StoreAlign", "stores a register's active lanes to UB", "store")
UPDATE_MASK = in_registers("Reg.UpdateMask", "enables as many lanes as a counter has left, and counts it down", "mask")
CREATE_MASK = in_registers("Reg.CreateMask", "enables lanes by a fixed pattern", "mask")
LOCAL_MEM_BAR = in_registers("Reg.LocalMemBar", "orders a vector function's loads and stores", "sync")

# These mark the structure of a stream, and are no instructions of the device.
CALL = structure("vector function", "runs a traced vector function")
ENTER = structure("vector function entry", "opens the records of a vector function that runs plainly")
LEAVE = structure("vector function exit", "closes them")
LOOP = structure("Reg.range", "opens a hardware loop")
DECLARE = structure("Reg.RegTensor", "makes a register hold junk")
EXPECT = structure("expected value", "ends a replay if the last GetValue read something else", pipe=Pipe.S)
ARITHMETIC = structure("arithmetic", "counts what C++ has computed since its last call", pipe=Pipe.S)
END = structure("the kernel's end", "checks what a kernel leaves behind", pipe=Pipe.S)
