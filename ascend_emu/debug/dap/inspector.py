"""The requests that look at a stopped launch. Each `on_` method takes a request's arguments and returns the body."""

import base64
import os
from contextlib import suppress
from functools import partial
from typing import Any

from ascend_emu.core.machine.state import GM, REGISTER_COUNT, REGISTERS, REPEAT
from ascend_emu.debug.dap.variables import Node, Tree
from ascend_emu.debug.dap.wire import Json
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.engine import Engine
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scope import Scope
from ascend_emu.errors import InputError

_MOST_BYTES = 1 << 20  # of memory in one answer


class Inspector:
    """It lasts for one stop. Thread n is core n - 1, since editors take thread 0 for none."""

    def __init__(self, engine: Engine, first_line: int, first_column: int) -> None:
        self._engine, self._session, self._tree = engine, engine.session, Tree()
        self._first_line, self._first_column = first_line, first_column
        self._frames: list[tuple[Position, int]] = []

    def scope(self, arguments: Json) -> Scope:
        """That of the request's frame, or else the chosen one."""
        if not (number := arguments.get("frameId")):
            return self._session.scope
        if not 0 < number <= len(self._frames):
            raise InputError(f"there is no frame {number} at this stop")
        return Scope(self._session.checkpoints, *self._frames[number - 1])

    def on_threads(self, arguments: Json) -> Json:
        return {"threads": [{"id": core + 1, "name": f"core {core}"} for core in range(self._session.launch.block_dim)]}

    def on_stackTrace(self, arguments: Json) -> Json:
        """Another core is shown where stepping it would start. The frame that execution stopped for comes first."""
        session = self._session
        at = session.place_of(arguments["threadId"] - 1)
        scope, frames = session.scope if at == session.position else Scope(session.checkpoints, at), []
        for depth, frame in reversed(list(enumerate(scope.stack[: scope.depth + 1]))):
            self._frames.append((at, depth))
            source = {"name": os.path.basename(frame.file), "path": os.path.abspath(frame.file)}
            frames.append(
                {"id": len(self._frames), "name": frame.site.function, "column": self._first_column}
                | {"line": frame.line - 1 + self._first_line}
                | ({"source": source} if os.path.isfile(frame.file) else {})
                | ({"presentationHint": "subtle"} if frame.site.in_routine else {})
            )
        asked = frames[arguments.get("startFrame") or 0 :][: arguments.get("levels") or None]
        return {"stackFrames": asked, "totalFrames": len(frames)}

    def on_scopes(self, arguments: Json) -> Json:
        return {"scopes": [*self._tree.scopes(self._session, self.scope(arguments))]}

    def on_variables(self, arguments: Json) -> Json:
        paging = arguments.get("filter"), arguments.get("start") or 0, arguments.get("count") or 0
        return {"variables": [*self._tree.children(arguments["variablesReference"], *paging, _style(arguments))]}

    def on_evaluate(self, arguments: Json) -> Json:
        shown = self._tree.describe(self._node(arguments["expression"], self.scope(arguments)), _style(arguments))
        return {"result": shown.pop("value"), **shown}

    @staticmethod
    def _node(expression: str, scope: Scope) -> Node:
        text = expression.strip()
        reaches = text if text.replace(".", "").isidentifier() or text.endswith("]") else f"({text})"
        return Node(text, partial(scope.evaluate, text), reaches)

    def on_dataBreakpointInfo(self, arguments: Json) -> Json:
        name, reference = arguments["name"], arguments.get("variablesReference")
        with suppress(InputError):
            node = self._tree.child(reference, name) if reference else self._node(name, self.scope(arguments))
            if isinstance(value := node.read(), Elements) and len(value):
                place, meant = self._session.scope.address_of(value), None
                with suppress(InputError):  # a watch is set in the chosen frame, where the name may mean other bytes
                    meant = self._session.scope.evaluate(node.expression)
                if isinstance(meant, Elements) and self._session.scope.address_of(meant) == place:
                    place = node.expression
                return {"dataId": place, "description": node.expression, "accessTypes": ["write"], "canPersist": False}
        return {"dataId": None, "description": "Only elements of tensors and registers can be watched."}

    def on_readMemory(self, arguments: Json) -> Json:
        """An address is a byte of UB or of the registers above it, or lies in one of the launch's arrays."""
        base, count = int(arguments["memoryReference"], 0), min(max(arguments["count"], 0), _MOST_BYTES)
        place, (low, high) = base + (arguments.get("offset") or 0), self._space_of(base)
        if not low <= place < high:
            return {"address": hex(max(place, 0)), "unreadableBytes": min(count, low - place) if place < low else count}
        self._session.checkpoints.seek(self._session.position)
        data = self._session.checkpoints.bytes_at(place, min(count, high - place))[0].tobytes()
        return {"address": hex(place), "data": base64.b64encode(data).decode(), "unreadableBytes": count - len(data)}

    def _space_of(self, place: int) -> tuple[int, int]:
        arrays, number = self._session.history.heap.arrays, place // GM
        if number:
            return GM * number, GM * number + (arrays[number - 1].nbytes if 0 < number <= len(arrays) else 0)
        in_ub = (0, self._session.launch.settings.chip.whole_ub_bytes)
        return in_ub if place < REGISTERS else (REGISTERS, REGISTERS + REGISTER_COUNT * REPEAT)

    def on_exceptionInfo(self, arguments: Json) -> Json:
        stop, error = self._engine.stop, self._session.history.outcome.error
        if stop.faults:
            name, text = stop.faults[0].kind, "\n".join(map(str, stop.faults))
        elif error and self._engine.ended:
            name, text = type(error).__name__, str(error)  # type: ignore[assignment]
        else:
            name, text = "stop", "\n".join(stop.reasons)  # type: ignore[assignment]
        return {"exceptionId": name, "description": text, "breakMode": "always"}


def _style(arguments: dict[str, Any]) -> str:
    return "x" if (arguments.get("format") or {}).get("hex") else ""
