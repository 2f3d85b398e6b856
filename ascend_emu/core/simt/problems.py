"""What can go wrong in a thread."""

from ascend_emu.core.jit.intrinsics import item, trailing_zeros
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report_field
from ascend_emu.core.simt.state import POINT, WARP, Block, machine_of, named, site_of

_VERBS = ("reads", "writes", "", "atomically updates")  # by the kind of access
_INDEX = "test the index first: it may come from data, or from a thread that the last block has to spare"


def _for_each_access(kind: str, message: str, cure: str, **details: object) -> tuple[int, ...]:
    return tuple((verb and problem(kind, f"{{thread}} {verb} {message}", cure, **details)) or 0 for verb in _VERBS)  # type: ignore[arg-type]


_BYTES = "bytes {low} to {high} of {tensor}, "
PAST_ARRAY = _for_each_access("bounds", _BYTES + "an array of {size} bytes", _INDEX, ranged=True, fatal=True)
PAST_TENSOR = _for_each_access("bounds", _BYTES + "which holds {size}", _INDEX, ranged=True)
PAST_UB = _for_each_access("bounds", _BYTES + "which holds {size}, and so leaves UB", _INDEX, ranged=True, fatal=True)
PAST_VARIABLE = _for_each_access(
    "bounds",
    "at byte {a} of a variable that has {b}",
    "keep the index within the variable",
    note="it is declared here",
    fatal=True,
)
NULL = _for_each_access("bounds", "through a null pointer, at byte {a}", "test the pointer first", fatal=True)
WILD = _for_each_access("bounds", "through a pointer into no tensor or array", "", fatal=True)
READ_ONLY = _for_each_access(
    "bounds", "{tensor}, which is read-only", "write to an output or the workspace", fatal=True
)
CONSTANT = _for_each_access(
    "parameter", "a constant, or a variable of the scalar unit", "threads can write only to GM and UB", fatal=True
)
MISALIGNED = _for_each_access(
    "alignment",
    "{tensor} at an address that is {a} past a multiple of {b}",
    "keep a pointer aligned to its type, which for a short vector is its whole size",
)
WIDE_ATOMIC = problem("parameter", "{thread} makes a 64-bit atomic update of {tensor}, in UB", "those work only in GM")
OWN_ATOMIC = problem("parameter", "{thread} makes an atomic update of its own variable", "atomics work on GM and UB")
ODD_WIDTH = problem("parameter", "{thread} shuffles in groups of {a}", "the width is a power of two, up to 32")

SKIPPED = problem(
    "sync",
    "deadlock: {thread} does not come to this barrier, at which {a} of the block's {b} threads wait",
    "every thread must reach it: put no return before it, and no condition round it that differs between threads",
    note="it waits at this other barrier",
    fatal=True,
)
SPINS = problem(
    "sync",
    "deadlock: {thread} spins in this loop, and nothing that it reads will change",
    "see that a thread of another warp ends the wait: the lanes of one warp take the arms of a branch in turn",
    fatal=True,
)
_ENDLESS = "see that the loop's condition can become false, and that its counter is wide enough"
IDLES = problem(
    "resource", "endless loop: {thread} still runs, and its block has long changed no memory", _ENDLESS, fatal=True
)
ENDLESS = problem(
    "resource",
    "endless loop: {thread} still runs after {a} instructions of warps",
    _ENDLESS,
    fatal=True,
)

# Junk: where it is used, and what it came of.
AS_ADDRESS, AS_CONDITION, AS_RESULT = range(3)
UNSET, UNWRITTEN, IDLE_LANE, BY_ZERO, HALF_ATOMIC, CAUSES = range(6)
_CAUSES = (
    ("a variable that was never set", "it is declared here", "give it a value on every path"),
    (
        "memory that was never written",
        "that was read here",
        "write that memory first, with a barrier if others read it",
    ),
    ("a lane that is not active", "this shuffle took it", "have every source lane make the same shuffle"),
    ("a division by zero", "that is here", "test the divisor first"),
    ("an atomic on a 16-bit float", "that is here", "the device returns no usable value: update a pair, or a float"),
)
JUNK = tuple(
    problem("uninitialized", f"{{thread}} {use}, which comes of {cause}", cure, note=note)
    for use in ("makes an address of junk", "branches on junk", "stores junk to {tensor}")
    for cause, note, cure in _CAUSES
)


@native
def complain(b: Block, code: int, point: int, thread: int, region: int, first: int, second: int, other: int) -> None:
    """`other` is the point of its note, or -1."""
    m = machine_of(b)
    site, m.site, b.faults = m.site, site_of(b, point), b.faults + 1
    note = site_of(b, other) if other >= 0 else 0
    report_field(m, code, region or NO_OPERAND, 0, first, second, named(b, thread), note)
    m.site = site


@native
def spoil(b: Block, point: int, lanes: int, cause: int) -> None:
    """Remembers where these lanes have got junk."""
    origins = item(WARP, b.frame, 0).origins
    while lanes:
        origins[trailing_zeros(lanes)], lanes = point * CAUSES + cause, lanes & lanes - 1


@inlined
def blame_junk(b: Block, point: int, lanes: int, use: int, region: int) -> None:
    lane, m = trailing_zeros(lanes), machine_of(b)
    origin, unset = item(WARP, b.frame, 0).origins[lane], item(POINT, b.points, point).unset
    if m.checking and not m.faulted:
        code, source = JUNK[use * CAUSES + origin % CAUSES], origin // CAUSES if origin else unset
        complain(b, code, point, b.first_thread + lane, region, 0, 0, source)


@native
def branch_on_junk(b: Block, point: int, lanes: int) -> None:
    blame_junk(b, point, lanes, AS_CONDITION, 0)


@native
def fail(b: Block, point: int, lanes: int, code: int) -> None:
    complain(b, code, point, b.first_thread + trailing_zeros(lanes), 0, 0, 0, -1)
    b.has_failed = machine_of(b).faulted = 1
