"""The kernel's variables at one position: for expressions to use, and to call addresses by."""

import linecache
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.machine.state import GM, IN_GM, IN_REGISTERS, REGION_BITS, REGISTER_COUNT, REGISTERS, REPEAT
from ascend_emu.core.stream.stacks import Frame, Stack
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.copies import Copy, View, leaves, rebuild
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.expressions import CONSTANTS, LAUNCH, UnknownName, compiled, hint, names_in
from ascend_emu.debug.positions import Position
from ascend_emu.debug.threads.runs import Run
from ascend_emu.debug.threads.variables import as_seen
from ascend_emu.dtypes import U8, DType
from ascend_emu.errors import InputError

_OWN = ("core", "ub", "registers", "GetBlockIdx", "GetBlockNum")  # names that the debugger adds


class Named(NamedTuple):
    """A tensor, pointer or register, with its bytes."""

    name: str
    view: View
    start: int
    stop: int
    is_mentioned: bool = False  # by the current line


def innermost(stack: Stack) -> int:
    """The depth of the user's own innermost frame."""
    return max((depth for depth, frame in enumerate(stack) if not frame.site.in_routine), default=0)


def source_of(frame: Frame, line: int = 0) -> str:
    return linecache.getline(frame.file, line or frame.line, frame.module).rstrip()


class Scope(Mapping[str, Any]):
    """A name is sought in the chosen frame, its callers, its callees, the launch's arguments, and the module."""

    def __init__(
        self, checkpoints: Checkpoints, position: Position, depth: int | None = None, run: Run | None = None
    ) -> None:
        """In a SIMT function, `run` may be that of another thread than the followed one."""
        self.run = run or checkpoints.positions.run(position)
        self.checkpoints, self.position, self.positions = checkpoints, position, checkpoints.positions
        self.stack, self.regions = self.positions.stack(position, run=run), self.positions.history.regions
        self.depth = innermost(self.stack) if depth is None else min(depth, max(len(self.stack) - 1, 0))
        self.frame = self.stack[self.depth] if self.stack else None
        self.core = self.positions.core(position)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        launch = self.positions.history.launch
        arrays = {k: View(n + 1, self.checkpoints.heap.arrays[n].dtype) for n, k in enumerate(launch.positions)}
        return {
            name: arrays.get(k, each)
            for k, (name, each) in enumerate(zip(launch.names, launch.arguments, strict=False))
        }

    @cached_property
    def variables(self) -> dict[str, Any]:
        has_ended = self.position == self.positions.end and not self.positions.history.last_stack
        found = dict(self.arguments) if has_ended else {}  # a kernel may have rebound them to one core's share
        for frame in (*self.stack[self.depth :: -1], *self.stack[self.depth + 1 :]):
            for name, value in zip(frame.names, frame.values, strict=True):
                found.setdefault(name, value)
        return found | {name: value for name, value in self.arguments.items() if name not in found}

    @cached_property
    def _members(self) -> dict[str, Any]:
        """Of C++'s `this`, which need not be written."""
        this, hidden = self.variables.get("this"), self.frame.names if self.frame else ()
        return {name: each for name, each in vars(this).items() if name not in hidden} if type(this) is Copy else {}

    def __iter__(self) -> Iterator[str]:
        return iter([*(self.variables | self._members), *_OWN])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, name: str) -> Any:
        if name in self._members:
            return self.live(name, self._members[name])
        if name in self.variables:
            return self.live(name, self.variables[name])
        if name in _OWN:
            return self._own(name)
        return self.frame.module[name] if self.frame and name in self.frame.module else CONSTANTS[name]

    def _own(self, name: str) -> Any:
        if name == "core":
            return self.core
        if name == "ub":
            return self.ub()
        if name == "registers":
            return [self.elements(f"registers[{k}]", REGISTERS + k * REPEAT, REPEAT, U8) for k in range(REGISTER_COUNT)]
        return lambda: self.core if name == "GetBlockIdx" else self.positions.history.launch.block_dim

    def _of_launch(self, name: str) -> Any:
        """An argument, an array by its number from 1, or one of the debugger's own names."""
        if name in self.arguments:
            return self.live(name, self.arguments[name])
        if name.isdigit() and 0 < int(name) <= len(arrays := self.checkpoints.heap.arrays):
            return self.live(f"${name}", View(int(name), arrays[int(name) - 1].dtype))
        if name in _OWN:
            return self._own(name)
        raise InputError(f"the launch has no argument {name}; it has {', '.join(self.arguments)}")

    def evaluate(self, expression: str) -> Any:
        try:
            values = {name: self[name] for name in names_in(expression) if self.has(name) or name in CONSTANTS}
            with np.errstate(all="ignore"):
                return eval(compiled(expression), values | {"__builtins__": CONSTANTS, LAUNCH: self._of_launch})
        except NameError as error:
            advice = hint(error.name or "", list(self)) or "; `info locals` lists what there is"
            raise UnknownName(f"there is no variable {error.name} in scope here{advice}") from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{expression.strip()}: {type(error).__name__}: {error}") from None

    def has(self, name: str) -> bool:
        known = name in self.variables or name in self._members or name in _OWN
        return known or bool(self.frame and name in self.frame.module)

    def expression_for(self, argument: str) -> str:
        """What reaches an argument of the launch. Its name may mean something else here, or be no name."""
        given, meant = self.arguments[argument], self._members.get(argument, self.variables[argument])
        if not argument.isidentifier():
            return f"${given.ref}" if type(given) is View else ""
        if type(given) is View and type(meant) is View:
            given, meant = (self._named("", each)[2:4] for each in (given, meant))
            return argument if given == meant else f"${argument}"
        return argument if given is meant else f"${argument}"

    def live(self, name: str, value: Any) -> Any:
        """A variable, with the values that its tensors have now."""
        names = {id(leaf): path for path, leaf in reversed(list(leaves(name, value)))}

        def change(each: Any) -> Any:
            if type(each) is not View:
                return rebuild(each, lambda members: map(change, members))
            _, view, start, stop, _ = self._named(name, each)
            array = self.checkpoints.heap.arrays[start // GM - 1] if start >= GM else None
            whole = array is not None and array.nbytes == stop - start and array.dtype == view.dtype
            shape = array.shape if array is not None and whole else ()
            made = self.elements(names.get(id(each), name), start, stop - start, view.dtype, shape)
            return made.as_mask(self.mask_width(made)) if each.is_mask else made

        return change(value)

    def ub(self) -> Elements:
        return self.elements("ub", 0, self.checkpoints.machine.ub_bytes, U8)

    def elements(self, name: str, place: int, nbytes: int, dtype: DType, shape: tuple[int, ...] = ()) -> Elements:
        self.checkpoints.seek(self.position)
        held = self.checkpoints.bytes_at(place, max(nbytes, 0))
        return Elements(
            name, place, *(as_seen(self.run, self.position.inner, place, *held) if self.run else held), dtype, shape
        )

    def mask_width(self, elements: Elements) -> int:
        """A mask register has a bit for each byte; it is shown by the widest lanes that lose none of them."""
        hinted = [
            each.view.dtype.itemsize
            for each in self.named
            if not each.view.is_mask and each.start >= REGISTERS and each.start < GM
        ]
        set_at = np.flatnonzero((elements.numpy() & 1) & ~elements.is_junk())
        return next(width for width in (8, 4, 2, 1) if width <= max(hinted, default=4) and not (set_at % width).any())

    def _named(self, name: str, view: View) -> Named:
        extent, offset = self.regions[view.ref], view.ref >> REGION_BITS
        if view.is_untyped and extent.space == IN_GM:
            dtype = self.checkpoints.heap.arrays[extent.start // GM - 1].dtype
            view = view if offset % dtype.itemsize else View(view.ref, dtype)
        size = offset + REPEAT if extent.space == IN_REGISTERS else min(extent.size, view.end or extent.size)
        inside = min(max(offset, 0), size)
        return Named(name, view, extent.start + inside, extent.start + (size if offset >= 0 else 0))

    @cached_property
    def named(self) -> list[Named]:
        """Every tensor, pointer and register. Those that the current line mentions come first, in its order."""
        lines = self.stack[self.depth : max(self.depth, innermost(self.stack)) + 1]
        words = re.findall(r"[\w.]+", " ".join(map(source_of, reversed(lines))))
        found = [
            self._named(path, leaf)
            for name, value in self.variables.items()
            for path, leaf in leaves(name, value)
            if type(leaf) is View
        ]
        ranks = {word: rank for rank, word in reversed(list(enumerate(words)))}
        ranked = sorted(
            (ranks.get(each.name.removeprefix("this.").partition("[")[0], len(words)), k)
            for k, each in enumerate(found)
        )
        return [found[k]._replace(is_mentioned=rank < len(words)) for rank, k in ranked]

    def _named_soon(self, place: int) -> list[Named]:
        """A register that a call returns has its name only at the next instruction."""
        if not REGISTERS <= place < GM or any(each.start <= place < each.stop for each in self.named):
            return self.named
        return Scope(self.checkpoints, self.positions.shifted(self.position, 1), self.depth).named

    def holder(self, place: int, dtype: DType | None = None) -> Named | None:
        """The variable that best names a byte. A byte of GM goes by the launch's own array."""
        if place >= GM:
            number = place // GM
            return self._named(self.regions[number].label, View(number, self.checkpoints.heap.arrays[number - 1].dtype))
        holders = [each for each in self._named_soon(place) if each.start <= place < each.stop]
        return min(holders, key=lambda each: each.view.dtype != dtype, default=None)

    def element_name(self, place: int, dtype: DType, count: int = 1) -> str:
        """Such as `y[12]`. Bytes that no variable holds as this type go by an expression that reaches them."""
        held = self.holder(place, dtype)
        if held and (held.view.dtype.itemsize == dtype.itemsize or held.view.is_mask):
            name, start = held.name, held.start
        elif held:
            name, start = f"{held.name}.view({dtype.name})", held.start
        elif place >= REGISTERS:
            name, start = (
                f"registers[{(place - REGISTERS) // REPEAT}].view({dtype.name})",
                place - (place - REGISTERS) % REPEAT,
            )
        else:
            name, start = f"ub.view({dtype.name})", 0
        index = (place - start) // dtype.itemsize
        return f"{name}[{index}:{index + count}]" if count > 1 else f"{name}[{index}]"

    def address_of(self, elements: Elements) -> str:
        """An expression for the bytes that some elements span, which means the same in every frame."""
        start, stop = (elements.origin + each for each in elements.span())
        if start >= GM:
            whole, base = f"${start // GM}", start - start % GM
        elif start >= REGISTERS:
            whole, base = f"$registers[{(start - REGISTERS) // REPEAT}]", start - (start - REGISTERS) % REPEAT
        else:
            whole, base = "$ub", 0
        size = elements.dtype.itemsize
        return f"{whole}.view({elements.dtype.name})[{(start - base) // size}:{(stop - base) // size}]"

    def operand_holder(self, ref: int) -> Named | None:
        """The variable that an operand is, or is a part of."""
        extent = self.regions[ref]
        place = extent.start + (ref >> REGION_BITS)
        same = [each for each in self._named_soon(place) if self.regions[each.view.ref] is extent]
        holders = [each for each in same if each.start <= place < each.stop or each.view.ref == ref]
        if not holders and extent.space == IN_GM:
            return self.holder(extent.start)
        return min(holders, key=lambda each: not each.is_mentioned and each.start != place, default=None)

    def operand_name(self, ref: int) -> str:
        held, place = self.operand_holder(ref), self.regions[ref].start + (ref >> REGION_BITS)
        if held is None:
            return f"registers[{(place - REGISTERS) // REPEAT}]" if place >= REGISTERS else f"ub[{place}:]"
        nbytes = (ref >> REGION_BITS) - (held.view.ref >> REGION_BITS)
        index, rest = divmod(nbytes, held.view.dtype.itemsize)
        return f"{held.name}.view(uint8)[{nbytes}:]" if rest else f"{held.name}[{index}:]" if index else held.name
