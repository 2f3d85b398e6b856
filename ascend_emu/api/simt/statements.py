"""Reads a Python thread's function, and all that it calls, into one function of IR."""

import ast
import inspect
import linecache
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ascend_emu.api.python.source import parsed
from ascend_emu.api.simt.expressions import OPERATORS, Expressions, Frame
from ascend_emu.api.simt.merging import MISSING, Path, model_of
from ascend_emu.api.simt.values import Address, Number, Refused, as_number, is_known
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.simt.code import Binding, ThreadCode, Variable, failure
from ascend_emu.core.simt.plan import simplify
from ascend_emu.core.stream.sites import SOURCES, Site
from ascend_emu.dtypes import FLOATS, U8, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.ir import Constant, Function, Instruction, Local, Parameter, Value
from ascend_emu.ir.types import I64, VOID

_MOST_DEPTH, _MOST_PASSES, _MOST_UNROLLED = 32, 32, 1024


def _definition(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    tree = parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef | ast.Lambda) and getattr(node, "name", "<lambda>") == code.co_name:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            if first == code.co_firstlineno:
                return node
    raise Refused(f"the source of {code.co_name} cannot be read: define it in a file or a notebook, with def")


def _show(value: Any, read: Callable[[int, int], bytes], pointer: Callable[..., Any]) -> Any:
    if is_known(value):
        return value
    if not (data := read(0, value.value.type.size)):
        return None
    if isinstance(value, Address):
        return pointer(int.from_bytes(data, "little", signed=True), value.dtype)
    return np.frombuffer(data, value.dtype)[0].item() if value.is_weak else np.frombuffer(data, value.dtype)[0]


class Reader(Expressions):
    def __init__(self, site: Site, carried: dict[Any, Any]) -> None:
        """`carried` has the type of each variable of each loop, as far as earlier passes have found it."""
        super().__init__()
        self._carried, self._loops, self.is_settled = carried, 0, True
        self._places: list[tuple[tuple[Frame, int], ...]] = []
        self._tables: dict[Any, Value] = {}
        self.arrays: list[tuple[str, int]] = []  # the name and bytes of each that is shared
        self._naming = ""
        function = Function(site.function, [], VOID, self.blocks)
        self.code = ThreadCode(site.function, site, function, self._sites, self._scopes, self._globals)

    def _sites(self, each: Instruction) -> list[Site]:
        codes = [(frame.function.__code__, line) for frame, line in self._chain_of(each)]
        return [Site(code.co_filename, line, code.co_qualname.rpartition("<locals>.")[2]) for code, line in codes]

    def _scopes(self, each: Instruction) -> list[list[int]]:
        return [[id(frame)] for frame, _ in self._chain_of(each)]

    def _globals(self, each: Instruction) -> list[dict[str, Any]]:
        return [frame.function.__globals__ for frame, _ in self._chain_of(each)]

    def _chain_of(self, each: Instruction) -> Sequence[tuple[Frame, int]]:
        return () if each.location is None else self._places[each.location]

    def _at(self, line: int) -> None:
        self.frame.line, self.location = line, len(self._places)
        self._places.append(((self.frame, line), *self.frame.callers))

    def parameter(self, type: Any) -> Local:
        self.code.function.parameters.append(made := Parameter(f"p{len(self.code.function.parameters)}", type))
        return Local(*made[:2])

    def shared(self, nbytes: int) -> Value:
        self.arrays.append((self._naming, nbytes))
        return self.parameter(I64)

    def local(self, nbytes: int) -> Value:
        self.emit("declare", VOID, detail=len(self.code.variables))
        return self.code.add(Variable(self._naming, nbytes))

    def table(self, values: np.ndarray[Any, Any]) -> Address:
        if (data := values.tobytes()) not in self._tables:
            self._tables[data] = self.code.add(Variable("", len(data), data))
        return Address(self._tables[data], as_dtype(values.dtype), values.shape[1:])

    def text(self, value: str) -> Address:
        return self.table(np.frombuffer(value.encode() + b"\0", U8))

    def inline(self, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        caller: Frame | None = getattr(self, "frame", None)
        callers = ((caller, caller.line), *caller.callers) if caller else ()
        if len(callers) > _MOST_DEPTH:
            raise Refused("a thread cannot recur: all its calls are inlined")
        node, bound = _definition(function), inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        SOURCES.add(function.__code__.co_filename)
        self.frame = frame = Frame(function, {}, callers)
        self.location = None  # the debugger has no step for the parameters
        for name, value in bound.arguments.items():
            self.assign(ast.Name(name), value)
        self._run([ast.Return(node.body, lineno=node.lineno)] if isinstance(node, ast.Lambda) else node.body)
        result = self.join([*frame.returns, *([(self.label, {"": None})] if self.label else [])]).get("", MISSING)
        if result is MISSING and self.label:
            raise Refused(f"{function.__name__} returns values of different kinds")
        if caller:
            self.frame, self.label = caller, self.label or self.new_block()
            self._at(caller.line)
        return result

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.frame.variables[name] = value
                if is_known(value) or not isinstance(value, tuple):
                    operand = Constant(0, I64) if is_known(value) else value.value
                    self.emit("bind", VOID, operand, detail=Binding(name, id(self.frame), partial(_show, value)))
            case ast.Tuple(targets) | ast.List(targets):
                if not isinstance(value, tuple | list) or len(value) != len(targets):
                    raise Refused(f"this needs {len(targets)} values to unpack")
                for pair in zip(targets, value, strict=True):
                    self.assign(*pair)
            case ast.Subscript():
                self.store(self._place(target), value)
            case _:
                raise Refused(f"a thread cannot assign to `{ast.unparse(target)}`")

    def _place(self, target: ast.Subscript) -> Address:
        if not isinstance(base := self.evaluate(target.value), Address):
            raise Refused("a thread can store only through a pointer; make an array with local or shared")
        address, is_number = self.element(base, self.evaluate(target.slice))
        if not is_number:
            raise Refused("a thread stores one number at a time, and this is a row")
        return address

    def _run(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            if self.label:
                self._at(node.lineno)
                self._statement(node)

    def _leave(self, paths: list[Path], variables: dict[str, Any]) -> None:
        paths += [(self.label, variables)] if self.label else []
        self.label = None

    def _statement(self, node: ast.stmt) -> None:
        frame = self.frame
        match node:
            case ast.Assign(targets, value):
                self._naming = ast.unparse(targets[0])
                made = self.evaluate(value)
                for target in targets:
                    self.assign(target, made)
            case ast.AnnAssign(target, _, value) if value:
                self._statement(ast.Assign([target], value))
            case ast.AugAssign(ast.Subscript() as target, op, value):
                address = self._place(target)
                self.store(address, self.binary(OPERATORS[type(op)], self.load(address), self.evaluate(value)))
            case ast.AugAssign(target, op, value):
                self.assign(target, self.apply(OPERATORS[type(op)], self.evaluate(target), self.evaluate(value)))
            case ast.Expr(value):
                self.evaluate(value)
            case ast.If(test, body, other):
                self.choose(self.evaluate(test), partial(self._run, body), partial(self._run, other))
            case ast.While(test):
                self._loop(node, partial(self.evaluate, test), lambda: None)
            case ast.For():
                self._for(node)
            case ast.Break() | ast.Continue():
                self._leave(frame.loops[-1][isinstance(node, ast.Continue)], frame.variables)
            case ast.Return(value):
                self._leave(frame.returns, {"": value and self.evaluate(value)})
            case ast.Assert(test):
                self.choose(self.evaluate(test), lambda: None, partial(self._fail, f"fails `{ast.unparse(node)}`"))
            case ast.Raise(error):
                self._fail(f"raises {ast.unparse(error) if error else 'an exception'}")
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise Refused(f"a thread cannot run `{ast.unparse(node).splitlines()[0]}`")

    def _fail(self, message: str) -> None:
        self.emit("fail", VOID, detail=failure(message))
        self.emit("ret", VOID)
        self.label = None

    def _for(self, node: ast.For) -> None:
        """A range becomes a loop, and anything else is unrolled."""
        frame, source = self.frame, node.iter
        if not (isinstance(source, ast.Call) and self.evaluate(source.func) is range):
            if not hasattr(items := self.evaluate(source), "__len__") or len(items) > _MOST_UNROLLED:
                raise Refused(f"a thread loops over a range, or over up to {_MOST_UNROLLED} items of a tuple")
            frame.loops.append((breaks := list[Path](), continues := list[Path]()))
            for item in items:
                if self.label:
                    self.assign(node.target, item)
                    self._run(node.body)
                    self._leave(continues, frame.variables)
                    frame.variables, continues[:] = self.join(continues), []
            self._end_loop(node, breaks)
            return
        given = [self.evaluate(each) for each in source.args]
        if not 0 < len(given) < 4 or any(as_number(each).dtype in FLOATS for each in given) or given[2:] == [0]:
            raise Refused("range takes one to three whole numbers, and a step that is not 0")
        start, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
        counter = f"{len(frame.loops)}"
        frame.variables[counter] = start

        def goes_on() -> Any:
            up, down = (partial(self.compare, relation, frame.variables[counter], stop) for relation in ("lt", "gt"))
            return self.choose(step > 0 if is_known(step) else self.compare("gt", step, 0), up, down)

        def begin() -> None:
            self.assign(node.target, frame.variables[counter])
            frame.variables[counter] = self.binary("add", frame.variables[counter], step)

        self._loop(node, goes_on, begin, counter)
        frame.variables.pop(counter, None)

    def _loop(self, node: ast.For | ast.While, test: Callable[[], Any], begin: Callable[[], None], *own: str) -> None:
        frame, self._loops = self.frame, self._loops + 1
        number, before = self._loops, frame.variables
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
        entry, header = [(self.label or "", before)], self.new_block()
        self.label, phis, models = header, {}, {}
        for name in dict.fromkeys([*names, *own]):
            values = [before.get(name, MISSING), self._carried.get((number, name), MISSING)]
            if any(each is not MISSING for each in values) and (model := model_of(values)) is not MISSING:
                phis[name], models[name] = self.phi(model), model
        self.enter(entry, header, phis)
        self.label, frame.variables = header, {name: before[name] for name in before if name not in names} | phis

        frame.loops.append((breaks := list[Path](), continues := list[Path]()))
        ends = list[Path]()
        self.choose(test(), lambda: None, lambda: self._leave(ends, frame.variables))
        if self.label:
            begin()
            self._run(node.body)
        self._leave(continues, frame.variables)
        self._at(node.lineno)
        for name in dict.fromkeys([*names, *own]):
            values = [models.get(name, MISSING), *(variables.get(name, MISSING) for _, variables in continues)]
            if all(each is MISSING for each in values[1:]):
                continue
            if (model := model_of(values)) is MISSING and name in before:
                raise Refused(f"`{name}` changes its kind in this loop")
            if model is not MISSING and model is not values[0] and (is_known(model) or model != values[0]):
                self._carried[number, name], self.is_settled = model, False
        self.enter(continues, header, phis)
        frame.variables = self.join(ends)
        self._end_loop(node, breaks)

    def _end_loop(self, node: ast.For | ast.While, breaks: list[Path]) -> None:
        self.frame.loops.pop()
        self._run(node.orelse)
        self._leave(breaks, self.frame.variables)
        self.frame.variables = self.join(breaks)


def read(function: FunctionType, kinds: Sequence[Any]) -> Reader:
    """A `Number` or an `Address` among `kinds` stands for an argument of its type; any other is that constant."""
    carried: dict[Any, Any] = {}
    site = Site(function.__code__.co_filename, function.__code__.co_firstlineno, function.__name__)
    for _ in range(_MOST_PASSES):
        reader = Reader(site, carried)
        given = [each if is_known(each) else _passed(reader, each) for each in kinds]
        try:
            reader.inline(function, given, {})
        except (
            Refused,
            Misuse,
            InputError,
            ArithmeticError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            frame = getattr(reader, "frame", None)
            file, line = (frame.function.__code__.co_filename, frame.line) if frame else site[:2]
            raise InputError(f"{file}:{line}: {error}\n    {linecache.getline(file, line).strip()}") from None
        if reader.is_settled:
            reader.location = None
            if reader.label:
                reader.emit("ret", VOID)
            simplify(reader.code.function)
            return reader
    raise InputError(f"the types of the variables in the loops of {function.__name__} do not settle")


def _passed(reader: Reader, kind: Number | Address) -> Number | Address:
    return type(kind)(reader.parameter(kind.value.type), *[*vars(kind).values()][1:])
