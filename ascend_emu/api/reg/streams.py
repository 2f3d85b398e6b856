"""The device has four unaligned registers for loads and four for stores. Its compiler cannot spill them."""

from weakref import WeakKeyDictionary

from ascend_emu.api.registers import Scope, scope
from ascend_emu.core.machine.diagnostics import Misuse

MOST_STREAMS = 4


class Lifetimes:
    """When each register of one kind has held a stream. Time counts their uses."""

    def __init__(self, kind: str) -> None:
        self._kind, self.time = kind, 0
        self._spans: dict[int | None, tuple[int, int]] = {}  # by ref
        self._open: set[int | None] = set()

    def use(self, ref: int | None, *, starts: bool = False, ends: bool = False) -> None:
        """None is the register within Load or Store."""
        self.time += 1
        goes_on = ref in self._open and not starts
        self._spans[ref] = self._spans[ref][0] if goes_on else self.time, self.time
        (self._open.discard if ends else self._open.add)(ref)
        spans = self._spans.values()
        if goes_on and len(spans) > MOST_STREAMS:
            live = max(sum(first <= start <= last for first, last in spans) for start, _ in spans)
            if live > MOST_STREAMS:
                message = f"{live} streams of unaligned {self._kind}s are open at once; the most is {MOST_STREAMS}"
                raise Misuse("resource", message, f"end one first; Reg.{self._kind.title()} takes one too")

    def go_round(self, start: int) -> None:
        """For a loop that is seen only once: the streams that it took over at `start` last into its next turn."""
        for ref in [ref for ref in self._open if self._spans[ref][0] <= start < self._spans[ref][1]]:
            self.use(ref)


_by_call: WeakKeyDictionary[Scope, tuple[Lifetimes, Lifetimes]] = WeakKeyDictionary()


def of_this_call() -> tuple[Lifetimes, Lifetimes]:
    return _by_call.get(scope()) or _by_call.setdefault(scope(), (Lifetimes("load"), Lifetimes("store")))


def loads() -> Lifetimes:
    return of_this_call()[0]


def stores() -> Lifetimes:
    return of_this_call()[1]
