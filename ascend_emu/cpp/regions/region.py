"""Calling a region: as one record of a trace where it can have one, and else plainly."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.keys import key_of
from ascend_emu.api.python.symbols import Symbol, Untraceable
from ascend_emu.api.python.tracer import Call, trace
from ascend_emu.api.reg.function import require_registers, run_plainly
from ascend_emu.api.tensors import GlobalTensor, LocalTensor
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.cpp.markers import marker_of
from ascend_emu.cpp.regions import variants
from ascend_emu.cpp.regions.calling import ENDLESS, Fixed
from ascend_emu.cpp.regions.registers import RegisterFile
from ascend_emu.cpp.regions.staging import Staging
from ascend_emu.cpp.regions.symbolic import Numbers, steady, term_of
from ascend_emu.cpp.regions.tracing import run_twice
from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.pointers import Address
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.unset import UNSET, Unset
from ascend_emu.cpp.translate.context import Context
from ascend_emu.cpp.translate.function import FunctionWriter
from ascend_emu.cpp.translate.liveness import prune
from ascend_emu.dtypes import U8
from ascend_emu.ir import Function, Instruction, Local

_MOST_TRACES = 256
_MOST_VERDICTS = 4096
_NUMBERS = frozenset({int, float, Address})
_PLACES = (Pointer, LocalTensor, GlobalTensor)


class Trace:
    def __init__(self, call: Call, numbers: Numbers, results: Sequence[Any]) -> None:
        self.call, self.numbers, self.results = call, numbers, results
        self.deciding = itemgetter(*numbers.arguments()) if numbers.arguments() else len  # what `verdicts` depend on
        self.verdicts: dict[Any, bool] = {}

    def holds_for(self, words: list[Any]) -> bool:
        if len(self.verdicts) > _MOST_VERDICTS:
            self.verdicts.clear()
        return self.verdicts.setdefault(self.deciding(words), self.numbers.hold_for(words))


class Region:
    def __init__(self, context: Context, function: Function, constants: dict[str, Any], own: set[str]) -> None:
        """`constants` are the parameters whose values are known; `own` those that are its own variables."""
        self._context, self._function, self._constants, self._own = context, function, constants, own
        function.parameters = [each for each in function.parameters if each.name not in constants]
        self.name = context.module.debug.location(function.subprogram or 0).scope.function
        self.traces: dict[Hashable, Trace | Untraceable] = {}
        self.reasons: Counter[str] = Counter()  # of its plain calls

    def _writer(self, function: Function, constants: dict[str, Any], *, is_counted: bool = False) -> FunctionWriter:
        return FunctionWriter(self._context, function, constants, is_counted=is_counted)

    def _form_of(self, call: Instruction) -> str:
        if marker_of(call.callee) not in ("effect", "pure"):
            return ""
        form = call.operands[1]
        address = self._folded[form.name] if type(form) is Local else self._context.constants.value(form)
        return self._context.text_at(address)

    @cached_property
    def _folded(self) -> dict[str, Any]:
        writer = self._writer(variants.plain(self._function, {}), self._constants)
        with self._context.lock:
            writer.code()
        return writer.constants

    @cached_property
    def _staging(self) -> Staging:
        return Staging(self._function, prune(self._function), self._form_of, self._own)

    @cached_property
    def _split(self) -> variants.Split:
        return variants.Split(self._staging, self._folded, for_debugger=self._context.for_debugger)

    @cached_property
    def _prologue(self) -> Callable[..., Any]:
        if self._staging.refusal:
            return partial(_refuse, self._staging.refusal)
        return self._context.compile(self._writer(self._split.prologue(), self._constants).code)

    @cached_property
    def _tracing(self) -> Callable[..., Any]:
        return self._context.compile(self._writer(self._split.tracing(), self._folded).code)

    @cached_property
    def _plain(self) -> Callable[..., Any]:
        function = variants.plain(self._function, self._staging.loops)
        return self._context.compile(self._writer(function, self._constants, is_counted=True).code)

    @cached_property
    def _varying_results(self) -> list[tuple[int, int]]:
        """The place and the width of each."""
        results = next((each.operands for each in self._function.instructions() if each.opcode == "ret"), [])
        found = [(k, each.type) for k, each in enumerate(results) if self._staging.sources([each])]
        return [(k, type.bits if type.kind == "int" else 64) for k, type in found]

    def call(self, state: State, *inputs: Any) -> Any:
        core = state.core
        if core.scope is not None:
            return self._plain(state, *inputs)
        if core.limit == 1:  # a Python debugger is watching
            return self._call_plainly(state, inputs, "")
        words: list[Any] = []
        path: list[Any] = []
        counts: list[int] = []
        try:
            state.is_sealed = True
            results = self._prologue(state, words, path, counts, *inputs)
            kinds = (*map(type, words),)
            if not _NUMBERS.issuperset(kinds):
                kinds, words = _taken_apart(words)
            key = (core.ops.mode, kinds, len(path), *path, *map(bool, counts))
            words += counts
            found = self.traces.get(key)
            if type(found) is not Trace:
                found = self._find(state, key, words, kinds, path, counts)
            if not (found.verdicts.get(found.deciding(words)) or found.holds_for(words)):
                raise Untraceable("an index or an offset in it wraps round")
        except (Untraceable, Exception) as error:  # if it is the kernel's, the plain call meets it in its turn
            reason = str(error)
        else:
            core.issue(found.call, *words)
            return self._completed(results, found, words) if results else results
        finally:
            state.is_sealed = False
        return self._call_plainly(state, inputs, reason)

    def _completed(self, results: tuple[Any, ...], found: Trace, words: list[Any]) -> list[Any]:
        values = list(results)
        for k, bits in self._varying_results:
            values[k] = signed(found.numbers.span(term_of(found.results[k]), words)[0], bits)
        return values

    def _find(self, state: State, key: Any, words: list[Any], *layout: Sequence[Any]) -> Trace:
        """Python may need the values of some words. The trace is then one of several, each for its own values."""
        fixed: frozenset[int] = frozenset()
        while True:
            if key not in self.traces:
                if len(self.traces) >= _MOST_TRACES:
                    raise Untraceable(f"it has been traced for {_MOST_TRACES} sets of branches and counts")
                try:
                    self.traces[key] = self._trace(state, words, fixed, *layout)
                except Untraceable as refusal:
                    self.traces[key] = refusal.with_traceback(None)
            found = self.traces[key]
            if isinstance(found, Trace):
                return found
            if found.arguments <= fixed:
                raise Untraceable(str(found))
            fixed |= found.arguments
            key = (key, *(repr(words[k]) for k in sorted(fixed)))

    def _trace(self, state: State, words: list[Any], fixed: frozenset[int], *layout: Sequence[Any]) -> Trace:
        (kinds, path, counts), outcome = layout, list[Any]()
        require_registers(state.core)

        def body(*given: Any) -> None:
            numbers = [each.ref if type(each) is Pointer else each for each in given]
            values = [
                kind.rebuilt(each) if type(kind) is _Kind else each for kind, each in zip(kinds, numbers, strict=False)
            ]
            totals = [total if count else None for total, count in zip(numbers[len(kinds) :], counts, strict=True)]
            ranges, results = run_twice(self._tracing, state, values, path, totals)
            for total in totals:
                ranges.require(total if total is not None else 0, 0, ENDLESS - 1)
            outcome.extend((ranges, results))

        body.__name__ = self.name
        given = [each if type(each) is float else Pointer(int(each), U8) for each in words]
        call = trace(body, given, {}, fixed, state.core, closed=True)
        for k, _ in self._varying_results:
            if type(result := outcome[1][k]) not in (int, Symbol) or steady(term_of(result)) is None:
                raise Untraceable("a value that it computes from registers or loop indices is used after it")
        return Trace(call, *outcome)

    def _call_plainly(self, state: State, inputs: Sequence[Any], reason: str) -> Any:
        core: ScalarUnit = state.core
        require_registers(core)
        self.reasons[reason] += 1
        results = []

        def body() -> None:
            state.registers = RegisterFile()
            results.append(self._plain(state, *inputs))
            state.registers = None

        body.__name__ = self.name
        run_plainly(core, body, (), {}, reason)
        return results[0]


def _refuse(reason: str, *_: Any) -> None:
    raise Untraceable(reason)


class _Kind(tuple[Any, ...]):
    """All of a value but its word: a key that tells it from others, and how to make it again."""

    rebuilt: Callable[[Any], Any]


def _kind(key: Any, rebuilt: Callable[[Any], Any]) -> _Kind:
    made = _Kind((key,))
    made.rebuilt = rebuilt
    return made


def _taken_apart(words: list[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    kinds, numbers = [], []
    for each in words:
        kind: Any = type(each)
        if kind in _PLACES:
            make = kind if kind is Pointer else kind.at
            kind, each = _kind((kind, each.dtype), partial(make, dtype=each.dtype)), each.ref
        elif kind not in _NUMBERS:
            value = each.value if kind is Fixed else each
            key = None if kind is Unset else key_of((value,))
            kind, each = _kind(key, lambda _, value=UNSET if key is None else value: value), 0  # type: ignore[misc]
        kinds.append(kind)
        numbers.append(each)
    return tuple(kinds), numbers
