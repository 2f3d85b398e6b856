"""The three places where a jitted function's syntax means something that no operator overloading can give it."""

import ast
import inspect
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

from ascend_emu.errors import InputError
from ascend_emu.pyasc import numbers

# Each is reached as a variable of an enclosing scope, so that the program's globals stay as they are.
_HELPERS: dict[str, Callable[..., Any]] = {
    "range": numbers.range,
    "__run_time__": numbers.at_run_time,
    "__And__": lambda *sides: numbers.number(all(sides), numbers.BIT),
    "__Or__": lambda *sides: numbers.number(any(sides), numbers.BIT),
    "__Not__": lambda *sides: numbers.number(not any(sides), numbers.BIT),
}


class _Rewriter(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return self._call("__run_time__", node, [self.generic_visit(node)])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self._call(f"__{type(node.op).__name__}__", node, [self.visit(side) for side in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return self._call("__Not__", node, [self.visit(node.operand)])
        return self.generic_visit(node)

    def _call(self, helper: str, node: ast.expr, arguments: list[Any]) -> ast.AST:
        return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), arguments, []), node)


def as_pyasc_reads_it(function: FunctionType) -> FunctionType:
    """The same function, under the same file name and lines, but for `range`, `a if c else b`, `and`, `or`, `not`."""
    code = function.__code__
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        raise InputError(f"asc.jit needs the source of {function.__name__}; define it in a file") from None
    indented = lines[0][0].isspace()
    parsed: Any = ast.increment_lineno(ast.parse("if 1:\n" * indented + "".join(lines)), first - 1 - indented).body[0]
    cells = {name: CellType(helper) for name, helper in _HELPERS.items() if name not in function.__globals__}
    cells |= dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    module: Any = ast.parse(f"def scope({', '.join(cells)}): pass")
    definition = _Rewriter().visit(parsed.body[0] if indented else parsed)
    definition.name, module.body[0].body = "rewritten", [definition]
    scope = _inner(compile(ast.fix_missing_locations(module), code.co_filename, "exec"), "scope")
    rewritten = _inner(scope, "rewritten").replace(co_name=code.co_name, co_qualname=code.co_qualname)
    closure = tuple(cells[name] for name in rewritten.co_freevars)
    result = FunctionType(rewritten, function.__globals__, code.co_name, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _inner(code: CodeType, name: str) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)
