"""Reads the expressions of a Python thread. What is the same for all threads is worked out here and now."""

import ast
import builtins
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ascend_emu.api.simt import calls
from ascend_emu.api.simt.merging import MISSING, Merger, Path, Variables
from ascend_emu.api.simt.values import Address, Number, Refused, as_number, is_known
from ascend_emu.dtypes import BOOL, S32
from ascend_emu.ir.types import I32

OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Not: "not_",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


@dataclass
class Frame:
    """One call of a function, which is inlined."""

    function: FunctionType
    variables: Variables
    callers: tuple[tuple["Frame", int], ...]  # with their lines, innermost first
    returns: list[Path] = field(default_factory=list)
    loops: list[tuple[list[Path], list[Path]]] = field(default_factory=list)  # the breaks and continues of each
    line: int = 0


@dataclass(frozen=True)
class Method:
    meaning: Callable[..., Any]


class Expressions(Merger):
    frame: Frame

    def inline(self, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._items(items))
            case ast.NamedExpr(target, value):
                self.assign(target, made := self.evaluate(value))
                return made
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript(base, index):
                return self._item(self.evaluate(base), self.evaluate(index))
            case ast.BinOp(left, op, right):
                return self.apply(OPERATORS[type(op)], self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(op, operand):
                return self._unary(OPERATORS[type(op)], self.evaluate(operand))
            case ast.Compare(left, ops, others):
                return self._chain(self.evaluate(left), ops, others)
            case ast.BoolOp(op, [first, *rest]):
                x = self.evaluate(first)
                more = partial(self.evaluate, ast.BoolOp(op, rest) if rest[1:] else rest[0])
                return self.choose(x, more, lambda: x) if isinstance(op, ast.And) else self.choose(x, lambda: x, more)
            case ast.IfExp(test, body, other):
                return self.choose(self.evaluate(test), partial(self.evaluate, body), partial(self.evaluate, other))
            case ast.Call(callee, arguments, keywords) if all(each.arg for each in keywords):
                function, given = self.evaluate(callee), self._items(arguments)
                return self._call(function, given, {str(each.arg): self.evaluate(each.value) for each in keywords})
        raise Refused(f"a thread cannot evaluate `{ast.unparse(node)}`")

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        parts = (
            self.evaluate(each.value) if isinstance(each, ast.Starred) else [self.evaluate(each)] for each in nodes
        )
        return [item for part in parts for item in part]

    def _look_up(self, name: str) -> Any:
        function = self.frame.function
        if name in self.frame.variables:
            return self.frame.variables[name]
        if name in function.__code__.co_varnames:
            raise Refused(f"`{name}` has no value here, or has values of different kinds on the paths that lead here")
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return cells[name].cell_contents
        for names in (function.__globals__, vars(builtins), calls.NAMES):
            if name in names:
                return names[name]
        raise Refused(f"the name `{name}` is not defined")

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, calls.Axes) and name in ("x", "y", "z"):
            return Number(self.emit("builtin", I32, detail=(owner.name, "xyz".index(name))), S32)
        if not isinstance(owner, Number | Address) or name == "dtype":
            return getattr(owner, name)
        if name == ("view" if isinstance(owner, Number) else "ReinterpretCast"):
            return Method(partial(calls.view, owner))
        if name == "astype" and isinstance(owner, Number):
            return Method(lambda b, dtype: calls.cast(dtype, b, owner))
        hint = "; pass its size as an argument" if isinstance(owner, Address) else ""
        raise Refused(f"a thread's {'pointer' if hint else 'number'} has no `{name}`{hint}")

    def _item(self, base: Any, index: Any) -> Any:
        if not isinstance(base, Address) and is_known(index):
            return base[index]
        if isinstance(base, np.ndarray | tuple | list) and is_known(base):
            base = self.table(np.ascontiguousarray(base))
        address, is_number = self.element(base, index)
        return self.load(address) if is_number else address

    def table(self, values: np.ndarray[Any, Any]) -> Address:
        raise NotImplementedError

    def apply(self, name: str, left: Any, right: Any) -> Any:
        return getattr(operator, name)(left, right) if is_known((left, right)) else self.binary(name, left, right)

    def _unary(self, name: str, x: Any) -> Any:
        if is_known(x) or name == "pos":
            return getattr(operator, name)(x) if is_known(x) else x
        if name == "neg":
            return self.negate(x)
        if name == "not_" or as_number(x).dtype == BOOL:
            return self.compare("eq", x, 0)
        return self.binary("xor", x, self.cast(-1, x.dtype, is_asked=True))

    def _chain(self, left: Any, ops: list[ast.cmpop], others: list[ast.expr]) -> Any:
        op, right = ops[0], self.evaluate(others[0])
        if isinstance(op, ast.Is | ast.IsNot):
            holds = (left is right) == isinstance(op, ast.Is)
        elif isinstance(op, ast.In | ast.NotIn):
            holds = False
            for each in right:
                holds = self.apply("or_", holds, self._relate("eq", left, each))
            holds = holds if isinstance(op, ast.In) else self._unary("not_", holds)
        else:
            holds = self._relate(OPERATORS[type(op)], left, right)
        return self.choose(holds, partial(self._chain, right, ops[1:], others[1:]), lambda: False) if ops[1:] else holds

    def _relate(self, name: str, left: Any, right: Any) -> Any:
        return getattr(operator, name)(left, right) if is_known((left, right)) else self.compare(name, left, right)

    def choose(self, condition: Any, *arms: Callable[[], Any]) -> Any:
        """Runs one of two arms, which may be statements."""
        if is_known(condition):
            return arms[not condition]()
        frame, labels, paths = self.frame, (self.new_block(), self.new_block()), list[Path]()
        self.jump(*labels, condition=self.cast(condition, BOOL).value)
        before = frame.variables
        for self.label, arm in zip(labels, arms, strict=True):
            frame.variables = dict(before)
            value = arm()
            paths += [(self.label, frame.variables | {"": value})] if self.label else []
        frame.variables = self.join(paths)
        if (value := frame.variables.pop("", MISSING)) is MISSING and paths:
            raise Refused("the two sides have values of different kinds")
        return value

    def _call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        is_fixed = is_known((*arguments, *keywords.values()))
        is_ours = str(getattr(function, "__module__", "")).startswith("ascend_emu.api")
        meaning = function.meaning if isinstance(function, Method) else calls.MEANINGS.get(function)
        if meaning and (is_ours or function is print or not is_fixed):
            return meaning(self, *arguments, **keywords)
        if isinstance(function, type) and issubclass(function, np.generic) and not is_fixed:
            return calls.cast(function, self, *arguments)
        body = getattr(function, "__wrapped__", function)
        if isinstance(body, FunctionType) and not body.__module__.startswith(("numpy", "ascend_emu.api")):
            return self.inline(body, arguments, keywords)
        if function is len and isinstance(arguments[0], tuple):
            return len(arguments[0])
        if not is_fixed or is_ours:
            raise Refused(f"a thread cannot call {getattr(function, '__name__', function)}")
        return function(*arguments, **keywords)
