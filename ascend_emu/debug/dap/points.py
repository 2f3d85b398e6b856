"""The breakpoints that an editor has asked for. They outlast a launch, and are set anew in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from ascend_emu.debug.breakpoints import Point
from ascend_emu.debug.dap.wire import Json
from ascend_emu.debug.session import Session
from ascend_emu.errors import InputError

FUNCTIONS, DATA, NAN = "<function>", "<data>", "<nan>"  # lists, besides one for each source file
_REASONS = {FUNCTIONS: "function breakpoint", DATA: "data breakpoint", NAN: "exception"}


@dataclass
class Request:
    id: int
    list: str
    where: str  # as the prompt's `break` or `watch` takes it
    condition: str | None
    line: int | None = None
    point: Point | None = None
    refusal: str = "no kernel has been launched yet"

    @property
    def reason(self) -> str:
        return _REASONS.get(self.list, "breakpoint")

    def place(self, session: Session) -> None:
        add = session.add_watch if self.list == DATA else session.add_breakpoint
        try:
            self.point = add(self.where, self.condition, None)
        except InputError as error:
            self.point, self.refusal = None, str(error)

    def state(self, first_line: int) -> Json:
        state: Json = {"id": self.id, "verified": self.point is not None}
        if self.line is not None:
            line = int(self.point.what.rpartition(":")[2]) if self.point else self.line
            state |= {"line": line - 1 + first_line, "source": {"path": self.list}}
        return state if self.point else state | {"message": self.refusal}


class Requests:
    def __init__(self) -> None:
        self._lists: dict[str, list[Request]] = {}
        self._ids = count(1)

    def __iter__(self) -> Iterator[Request]:
        return (each for requests in self._lists.values() for each in requests)

    def replace(
        self, name: str, wanted: Sequence[tuple[str, str | None, int | None]], session: Session | None
    ) -> list[Request]:
        """Each is a place, a condition and, in a file, the line."""
        if session:
            _withdraw(self._lists.get(name, []), session)
        made = [Request(next(self._ids), name, where, condition or None, line) for where, condition, line in wanted]
        for each in made if session else ():
            each.place(session)  # type: ignore[arg-type]
        self._lists[name] = made
        return made

    def move(self, earlier: Session | None, session: Session) -> None:
        """Breakpoints that were typed in the console carry over too. Watched bytes end with their launch."""
        if earlier:
            _withdraw(list(self), earlier)
            session.inherit(earlier)
        for each in self:
            if each.list == DATA and earlier:
                each.point, each.refusal = None, "its launch has ended"
            else:
                each.place(session)


def _withdraw(requests: Sequence[Request], session: Session) -> None:
    session.points[:] = [point for point in session.points if all(point is not each.point for each in requests)]
