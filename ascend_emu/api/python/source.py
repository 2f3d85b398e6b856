"""Reads the kernel's own source: what it calls a tensor, and whether it is waiting for a value to change."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from types import CodeType
from typing import Any

from ascend_emu.core.stream.sites import Site

_LONGEST_NAME = 40


def site_in_source(code: CodeType, offset: int, *, in_routine: bool) -> Site:
    line, end_line, _, end_column = next(islice(code.co_positions(), offset // 2, None))
    site = Site(code.co_filename, line or code.co_firstlineno, code.co_qualname.rpartition("<locals>.")[2])
    path = _path_to_call(code.co_filename, end_line, end_column) if not in_routine else []
    site = site._replace(in_routine=in_routine)
    return site._replace(**_spelling(path[-1]), is_poll=partial(_is_poll, path)) if path else site


@lru_cache(16)
def _parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _path_to_call(file: str, line: int | None, column: int | None) -> list[Any]:
    """The nodes from the module down to the call that ends there; none if its source is not to be had."""
    node: ast.AST | None = _parse("".join(linecache.getlines(file)))
    if not node:
        return []
    paths: list[list[ast.AST]] = [[node]]
    for path in paths:
        node = path[-1]
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (line, column):
            return path
        paths += [[*path, child] for child in ast.iter_child_nodes(node) if _spans(child, line or 0)]
    return []


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", 0) <= line <= getattr(node, "end_lineno", line))


def _spelling(call: ast.Call) -> dict[str, Any]:
    """What a call passes by position, without offsets; for GetValue and SetValue, their object."""
    callee, operands = ast.unparse(call.func).rpartition(".")[2], call.args
    if callee in ("GetValue", "SetValue") and isinstance(call.func, ast.Attribute):
        operands = [call.func.value]
    is_unpacked = any(isinstance(each, ast.Starred) for each in operands)
    return {"callee": callee, "operand_names": () if is_unpacked else tuple(map(_name, operands))}


def _name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.BinOp):
        node = node.value if isinstance(node, ast.Subscript) else node.left
    text = ast.unparse(node)
    return text if len(text) <= _LONGEST_NAME else ""


def _is_poll(path: list[ast.AST]) -> bool:
    """Whether the value of a call decides when a loop ends."""
    functions = [node for node in path if isinstance(node, ast.FunctionDef)]
    scope = functions[-1] if functions else path[0]
    deciding = _deciding(scope)
    if functions and path[-1] in _feeding(scope, [node for node in ast.walk(scope) if isinstance(node, ast.Return)]):
        called = {getattr(node, "id", None) or getattr(node, "attr", None) for node in _deciding(path[0])}
        return functions[-1].name in called or path[-1] in deciding
    return path[-1] in deciding


def _deciding(scope: ast.AST) -> set[ast.AST]:
    return _feeding(scope, [test for loop in ast.walk(scope) for test in _exit_tests(loop)])


def _exit_tests(loop: ast.AST) -> Iterator[ast.AST]:
    if isinstance(loop, ast.While):
        yield loop.test
    for branch in ast.walk(loop) if isinstance(loop, ast.While | ast.For) else ():
        if isinstance(branch, ast.If) and any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(branch)):
            yield branch.test


def _feeding(scope: ast.AST, roots: list[ast.AST]) -> set[ast.AST]:
    """The nodes of `roots`, and of whatever is assigned to the variables in them."""
    sources: dict[str, list[ast.AST]] = {}
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in ast.walk(node):
                if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                    sources.setdefault(target.id, []).append(node.value)
        elif isinstance(node, ast.If):  # `if value: done = True`
            for target in ast.walk(node):
                if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                    sources.setdefault(target.id, []).append(node.test)
    found: set[ast.AST] = set()
    while roots:
        for node in ast.walk(roots.pop()):
            found.add(node)
            roots += sources.pop(node.id, []) if isinstance(node, ast.Name) else []
    return found
