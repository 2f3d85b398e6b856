"""The C++ lines of translated code, and what a fault says of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ascend_emu.core.stream.faults import note_at
from ascend_emu.core.stream.sites import SOURCES, Site, chained, intern
from ascend_emu.cpp.diagnostics import is_ours
from ascend_emu.cpp.source.influence import Influence, Place
from ascend_emu.cpp.source.spelling import call_at, in_cpp, read_source
from ascend_emu.errors import Fault
from ascend_emu.ir import Function, Instruction, Module
from ascend_emu.ir.debug import Location

_MOST_NOTES = 3


class Sites:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._lines, self._is_ours = cache(Influence(module).lines), cache(is_ours)
        files = {node.file for node in module.debug.all("DIFile") if not is_ours(node.file)}
        SOURCES.update(files)
        for file in files:
            read_source(file)

    def chain(self, location: int | None, function: Function | None = None) -> list[tuple[Location, Site]]:
        """The line, and then those that it was inlined into. Functions that the compiler wrote have none.

        A `__VEC_SCOPE__` is a function of its own, which is called from its first line.
        """
        debug = self._module.debug
        found = [(each, self._site(each)) for each in debug.chain(location)]
        if found and function and function.subprogram and debug[function.subprogram].kind == "DILocation":
            del found[max(len(found) + 1 - len(debug.chain(function.subprogram)), 1) :]
            found[-1] = found[-1][0], found[-1][1]._replace(function=f"{found[-1][1].function}::__VEC_SCOPE__")
        return [pair for pair in found if "Artificial" not in str([*pair[0].scope.scopes()][-1]["flags"])]

    def _site(self, at: Location) -> Site:
        return Site(at.file, at.line, at.scope.function, in_routine=self._is_ours(at.file), spell=in_cpp)

    def of(self, function: Function, instruction: Instruction) -> list[Site]:
        if not (chain := self.chain(instruction.location, function)):
            return []
        (at, first), callers = chain[0], [site for _, site in chain[1:]]
        callee, names = ("", ()) if first.in_routine else call_at(at.file, at.line, at.column)
        return [first._replace(callee=callee, operand_names=names), *callers]

    def declaration(self, location: int | None) -> Callable[[], int]:
        return lambda: next((intern(site) for _, site in self.chain(location) if not site.in_routine), 0)

    def with_wraps(self, core: int, wraps: dict[Place, tuple[int, str]], fault: Fault) -> Fault:
        """Adds a note for each wrap or narrowing on the core that may have led to the fault."""
        if fault.core != core or fault.kind == "sync":
            return fault
        lines = {(fault.file, fault.line), *((each.file, each.line) for each in fault.notes)}
        earlier = [place for place, (step, _) in wraps.items() if fault.step < 0 or step <= fault.step]
        causes = [place for place in earlier if self._lines(place) & lines][:_MOST_NOTES]
        notes = (note for place in causes for note in note_at(self._site_of(place), wraps[place][1]))
        return replace(fault, notes=(*fault.notes, *notes))

    def _site_of(self, place: Place) -> int:
        location = self._module.functions[place[0]].parse().definitions()[place[1]].location
        return intern(chained([site for _, site in self.chain(location)], 0))
