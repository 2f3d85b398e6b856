"""The kernels of a compiled file, as Python functions that a launch can run."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, wraps
from typing import Any

from ascend_emu import ir
from ascend_emu.api.python.frames import site_of, unwound
from ascend_emu.api.simt.starting import Grid
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.faults import place_of
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.core.stream.sites import Site, chained, intern, stack_of
from ascend_emu.cpp import markers
from ascend_emu.cpp.arguments import Parameter, Passer
from ascend_emu.cpp.inspection import Inspector
from ascend_emu.cpp.prepare import needs_threads, prepare
from ascend_emu.cpp.runtime.pointers import STATE, AddressMap
from ascend_emu.cpp.runtime.storage import Storage
from ascend_emu.cpp.source.sites import Sites
from ascend_emu.cpp.source.spelling import in_cpp, in_python
from ascend_emu.cpp.translate.variables import place
from ascend_emu.cpp.translation import Translation
from ascend_emu.errors import EmulatorError, NotEmulated
from ascend_emu.ir.debug import SourceType
from ascend_emu.runtime.arguments import Workspace
from ascend_emu.runtime.relaunch import identified


@dataclass(frozen=True)
class Kernel:
    symbol: str
    name: str  # with any template arguments
    file: str
    line: int
    parameters: tuple[Parameter, ...]
    has_cube_cores: bool
    task_ratio: int  # vector cores to a block


class Program:
    def __init__(self, text: str, of_threads: Sequence[str] = ()) -> None:
        """From Clang's IR. See `prepare`."""
        self.text = prepare(text, of_threads)
        self._for_threads = cache(lambda symbol: self if self._needs_threads(symbol) else Program(text, [symbol]))
        self.module = ir.read(self.text)
        defined = [each for each in self.module.annotated(markers.KERNEL) if each in self.module.functions]
        self.kernels = {symbol: self._kernel(symbol) for symbol in defined}
        self._passer, self._needs_threads = cache(self._new_passer), cache(partial(needs_threads, self.module))
        self._initializers = [name for name in self.module.functions if name.startswith(markers.STATIC_INITIALIZER)]

    @cached_property
    def translation(self) -> Translation:
        return Translation(self.module, Sites(self.module))

    @cached_property
    def _for_debugger(self) -> Translation:
        made = Translation(self.module, self.translation.sites, for_debugger=True)
        made.namespace["__inspect__"] = Inspector(made)
        return made

    @cached_property
    def _for_estimate(self) -> Translation:
        return Translation(self.module, self.translation.sites, for_estimate=True)

    def _kernel(self, symbol: str) -> Kernel:
        debug, function = self.module.debug, self.module.functions[symbol].parse()
        if function.subprogram is None:
            raise NotEmulated(f"the kernel {symbol} was compiled without debug information")
        node = debug[function.subprogram]
        variables = (debug[each.detail[0]] for each in function.instructions() if each.opcode.startswith("dbg_"))
        names = {each["arg"]: each["name"] for each in variables if each["scope"] is node}
        types = enumerate(list(node["type"]["types"])[1:], 1)
        parameters = tuple(Parameter(names.get(k) or f"argument{k}", SourceType.of(type)) for k, type in types)
        mix = [count for annotation, count in markers.MIXES.items() if symbol in self.module.annotated(annotation)]
        return Kernel(symbol, node["name"], node.file, node["line"], parameters, bool(mix), mix[0] if mix else 1)

    def function(self, symbol: str) -> Callable[..., None]:
        """It takes arrays for pointers, numbers for scalars, and a TilingData or bytes for a struct."""
        parameters = self.kernels[symbol].parameters
        made = self._entry(
            symbol, AddressMap(), lambda passer, state, given: passer.from_python(state, parameters, given)
        )
        vars(made)["__signature__"] = inspect.Signature(
            [inspect.Parameter(in_python(each.name), inspect.Parameter.POSITIONAL_ONLY) for each in parameters]
        )
        return identified(made, self, symbol)

    def bound(self, symbol: str, arguments: Sequence[bytes], addresses: Sequence[int]) -> Callable[..., None]:
        """For a host program, which has the bytes of each parameter of the IR. It takes the arrays at `addresses`."""
        return self._entry(symbol, AddressMap(addresses), lambda passer, state, _: passer.from_bytes(state, arguments))

    def _new_passer(self, symbol: str, storage: Storage) -> Passer:
        return Passer(self.kernels[symbol].name, self.module.functions[symbol].parameters, storage)

    def _entry(
        self, symbol: str, addresses: AddressMap, convert: Callable[..., list[Any]], grid: Grid | None = None
    ) -> Callable[..., None]:
        kernel, in_ub = self.kernels[symbol], self.translation.in_ub.of(symbol)
        if not kernel.task_ratio:
            raise NotEmulated(f"{kernel.file}:{kernel.line}: {kernel.name} is not emulated: it runs only on cube cores")

        def run(*arguments: Any, is_launched: bool = True) -> None:
            core = current()
            if kernel.has_cube_cores:
                _leave_out_cube(core, kernel)
            translation = (
                self._for_debugger if core.listener else self._for_estimate if core.is_timed else self.translation
            )
            passer = self._passer(symbol, translation.constants.storage)
            state = translation.new_state()
            state.start(core, addresses, place(in_ub, core, grid))
            STATE.set(state)
            state.reset()
            state.idle = {each.region: each for each in arguments if type(each) is Workspace and each.unfilled}
            passing = partial(convert, passer, state, arguments)
            values = passer.once(state, passing) if is_launched else passing()
            try:
                for name in self._initializers:
                    translation.callable(name)(state)
                state.threads = grid
                (translation.starter if grid else translation.callable)(symbol)(state, *values)
            except Exception as error:
                raise _as_fault(error).with_traceback(error.__traceback__) from None
            state.finish()
            translation.idle.append(state)

        run.__name__ = run.__qualname__ = kernel.name
        run.__site__ = Site(kernel.file, kernel.line, kernel.name, spell=in_cpp)  # type: ignore[attr-defined]
        if not grid:
            vars(run)["needs_threads"] = self._needs_threads(symbol)
            vars(run)["__on_grid__"] = lambda grid: wraps(run)(
                self._for_threads(symbol)._entry(symbol, addresses, convert, grid)
            )
        return run


def _leave_out_cube(core: ScalarUnit, kernel: Kernel) -> None:
    core.grid.task_ratio = kernel.task_ratio
    if not core.index:
        message = f"{kernel.name} has cube cores, which are not emulated, so nothing under `if ASCEND_IS_AIC` is run"
        misuse = Misuse("parameter", message, "mark it __vector__ if it needs only the vector cores")
        misuse.site = intern(Site(kernel.file, kernel.line, kernel.name))
        core.complain(misuse, warning=True)


def _as_fault(error: Exception) -> Exception:
    """Whatever Python raises under C++ is said of the C++ line."""
    is_explained = isinstance(error, AttributeError) and error.name in ("ref", "dtype")
    if is_explained or (isinstance(error, EmulatorError) and not isinstance(error, NotEmulated)):
        return error
    site = site_of(unwound(error.__traceback__), through_roots=True)
    if isinstance(error, NotEmulated):
        file, line, *_ = place_of(site)
        return error if re.match(r".+:\d+: ", str(error)) else NotEmulated(f"{file}:{line}: {error}")
    if not isinstance(error, RecursionError):
        return Misuse("parameter", str(error) or type(error).__name__)
    stack = stack_of(site)
    lines = [*{each[:3]: each for each in reversed(stack)}.values()][::-1]
    misuse = Misuse("resource", f"endless recursion: calls are nested {len(stack)} deep", "give the recursion an end")
    misuse.site = intern(chained(lines, 0))
    return misuse
