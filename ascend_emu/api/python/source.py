"""Reads the kernel's own source: what it calls a tensor, and whether it is waiting for a value to change."""

import ast
import inspect
import linecache
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from ascend_emu.core.stream.sites import SITES, Site, Spot, intern

_LONGEST_NAME = 40


def site_of_function(function: Callable[..., Any]) -> int:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return intern(Site(Spot(code, 0))) if code else 0


@lru_cache(16)
def _parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _path_to_call(spot: Spot | None) -> list[ast.AST]:
    """The nodes from the module down to the call at a spot; none if its source is not to be had."""
    node: ast.AST | None = spot and _parse("".join(linecache.getlines(spot.file)))
    if not spot or not node:
        return []
    _, line, _, column = next(islice(spot.code.co_positions(), spot.offset // 2, None))
    paths: list[list[ast.AST]] = [[node]]
    for path in paths:
        node = path[-1]
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (line, column):
            return path
        paths += [[*path, child] for child in ast.iter_child_nodes(node) if _spans(child, line or 0)]
    return []


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", 0) <= line <= getattr(node, "end_lineno", line))


@lru_cache(1024)
def argument_names(site: int, callee: str) -> tuple[str, ...]:
    """What the user's call of `callee` passes by position, without offsets; for a method, its object comes first."""
    path = _path_to_call(None if SITES[site].routine else SITES[site].user)
    call = path[-1] if path else None
    if not isinstance(call, ast.Call) or ast.unparse(call.func).rpartition(".")[2] != callee.rpartition(".")[2]:
        return ()
    if callee in ("GetValue", "SetValue") and isinstance(call.func, ast.Attribute):
        return (_name(call.func.value),)
    return () if any(isinstance(each, ast.Starred) for each in call.args) else tuple(map(_name, call.args))


def _name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.BinOp):
        node = node.value if isinstance(node, ast.Subscript) else node.left
    text = ast.unparse(node)
    return text if len(text) <= _LONGEST_NAME else ""


@lru_cache(1024)
def is_poll(site: int) -> bool:
    """Whether the value of the call at a site decides when a loop ends. Without the source it is taken to."""
    path = _path_to_call(SITES[site].routine or SITES[site].user)
    if not path:
        return True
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
