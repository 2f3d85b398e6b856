"""Reads the kernel's own source, for what it calls a tensor."""

import ast
import linecache
import threading
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import Any

from ascend_emu.core.stream.sites import Site

_LONGEST_NAME = 40
_parsing = threading.Lock()  # Python 3.11 raises SystemError if two threads parse at once


def site_in_source(code: CodeType, offset: int, *, in_routine: bool) -> Site:
    line, end_line, _, end_column = next(islice(code.co_positions(), offset // 2, None))
    site = Site(code.co_filename, line or code.co_firstlineno, code.co_qualname.rpartition("<locals>.")[2])
    call = None if in_routine else _call_at(code.co_filename, end_line, end_column)
    site = site._replace(in_routine=in_routine)
    return site._replace(**_spelling(call)) if call else site


@lru_cache(16)
def parsed(text: str) -> ast.Module | None:
    try:
        with _parsing:
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _call_at(file: str, line: int | None, column: int | None) -> ast.Call | None:
    """The call that ends there, if its source is to be had."""
    nodes: list[ast.AST] = [*filter(None, [parsed("".join(linecache.getlines(file)))])]
    for node in nodes:
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (line, column):
            return node
        nodes += [child for child in ast.iter_child_nodes(node) if _spans(child, line or 0)]
    return None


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
