"""Serves an editor: starts its target, and moves through each launch as it asks."""

import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from ascend_emu.debug.dap import points
from ascend_emu.debug.dap.inbox import Inbox, Leave, Paused
from ascend_emu.debug.dap.inspector import Inspector
from ascend_emu.debug.dap.wire import Client, Json
from ascend_emu.debug.engine import Engine
from ascend_emu.debug.expressions import compiled
from ascend_emu.debug.prompt.commands import COMMANDS, Commands, Quit, command_named
from ascend_emu.debug.prompt.syntax import split_command
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.standards import Standard
from ascend_emu.errors import EmulatorError, InputError, KernelFault
from ascend_emu.runtime.launch import Launch

_FEATURES = (
    "ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints StepBack SteppingGranularity "
    "EvaluateForHovers ValueFormattingOptions ReadMemoryRequest ExceptionInfoRequest CompletionsRequest "
    "TerminateRequest"
)
_FILTERS = {"nan": "NaN or inf from finite values", "end": "The end of each launch"}


class Adapter:
    """Each `on_` method answers one request. What it leaves in `_afterwards` runs once the answer is out."""

    def __init__(self, requests: Iterable[Json], client: Client) -> None:
        self._client, self._inbox = client, Inbox(requests, client)
        self._points, self._filters = points.Requests(), set[str]()
        self._first_line = self._first_column = 1
        self._launch: Json | None = None  # the request, until it has been answered
        self._commands: Commands | None = None
        self._inspector: Inspector | None = None
        self._afterwards: Callable[[], None] | None = None
        self._is_configured = self._is_over = False

    def wait_for_launch(self) -> Json:
        """The arguments of the editor's `launch`."""
        self._serve(lambda: self._launch is not None)
        assert self._launch
        arguments: Json = self._launch.get("arguments") or {}
        self._inbox.wants_stop = bool(arguments.get("stopOnEntry"))
        return arguments

    def started(self) -> None:
        if self._launch:
            self._client.respond(self._launch)
            self._launch = None

    def debug(self, launch: Launch, limit: int, standard: Standard, commands: list[str]) -> None:
        """Serves requests until the editor has run past the launch's end, and then gives the target its results.

        `commands` are the prompt's, and are used up.
        """
        earlier = self._engine.session if self._commands else None
        engine = None
        while engine is None:  # a pause within the kernel ends its recording; one elsewhere waits for the first stop
            with suppress(Paused), self._inbox.pausable():
                engine = Engine(launch, limit, standard)
        self._commands, self._inspector, self._is_over = Commands(engine), None, False
        self._points.move(earlier, engine.session)
        self.started()
        for each in self._points:
            self._client.tell("breakpoint", reason="changed", breakpoint=each.state(self._first_line))
        self._client.print(f"Debugging {launch.name} on {launch.settings.chip.name}, block_dim {launch.blocks}.\n")
        self._serve(lambda: self._is_configured)
        self._client.print(engine.stop.output, "stdout")
        engine.restart()
        while commands:
            try:
                self._client.print(f"{self._commands.run(commands.pop(0))}\n")
            except InputError as error:
                self._client.print(f"{error}\n", "stderr")
            except Quit:
                raise Leave from None
        has_moved = engine.session.position != engine.session.positions.first
        if engine.stop.faults or engine.stop.reasons or has_moved or self._inbox.wants_stop:
            self._stopped("entry")
        else:
            self._move(engine.cont)
        self._serve(lambda: self._is_over)
        engine.session.hand_back()

    def finish(self, status: int, error: str = "") -> None:
        """The target has ended, or could not start. Answers what is still asked, until the editor leaves."""
        self._commands = None
        self._inbox.rest()
        if self._launch and error:
            self._client.refuse(self._launch, error, loudly=True)
        else:
            self.started()
            self._client.print(error and f"{error}\n", "stderr")
            self._client.tell("exited", exitCode=status)
        self._client.tell("terminated")
        while not self._inbox.has_left:
            with suppress(Leave, KeyboardInterrupt):
                self._serve(lambda: False)

    def _serve(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            request = self._inbox.take()
            if request.get("command") == "launch" and not self._launch and not self._commands:
                self._launch = request
            else:
                self._answer(request)

    def _answer(self, request: Json) -> None:
        name, self._afterwards = f"on_{request.get('command')}", None
        try:
            if not hasattr(Adapter, name) and not hasattr(Inspector, name):
                raise InputError(f"the request {request.get('command')!r} is not supported here")
            handler = getattr(self if hasattr(Adapter, name) else self._inspecting(), name)
            self._client.respond(request, handler(request.get("arguments") or {}))
        except EmulatorError as error:
            self._client.refuse(request, str(error))
        except Exception as error:  # a malformed request, or a bug of the debugger's, must not cost the session
            self._client.refuse(request, "".join(traceback.format_exception_only(error)).strip())
        else:
            if self._afterwards:
                self._afterwards()

    @property
    def _engine(self) -> Engine:
        if not self._commands:
            raise InputError("no kernel is being debugged")
        return self._commands.debugger

    def _inspecting(self) -> Inspector:
        self._inspector = self._inspector or Inspector(self._engine, self._first_line, self._first_column)
        return self._inspector

    def on_initialize(self, arguments: Json) -> Json:
        self._first_line, self._first_column = (int(arguments.get(f"{k}StartAt1", True)) for k in ("lines", "columns"))
        self._afterwards = partial(self._client.tell, "initialized")
        filters = [{"filter": name, "label": label, "default": False} for name, label in _FILTERS.items()]
        return {f"supports{each}": True for each in _FEATURES.split()} | {"exceptionBreakpointFilters": filters}

    def on_configurationDone(self, arguments: Json) -> None:
        self._is_configured = True

    def on_threads(self, arguments: Json) -> Json:
        return self._inspecting().on_threads(arguments) if self._commands else {"threads": []}

    def _set(self, name: str, wanted: list[tuple[str, str | None, int | None]]) -> Json:
        made = self._points.replace(name, wanted, self._engine.session if self._commands else None)
        return {"breakpoints": [each.state(self._first_line) for each in made]}

    def on_setBreakpoints(self, arguments: Json) -> Json:
        path, wanted = arguments["source"]["path"], arguments.get("breakpoints") or []
        lines = [each["line"] + 1 - self._first_line for each in wanted]
        return self._set(path, [(f"{path}:{n}", b.get("condition"), n) for b, n in zip(wanted, lines, strict=True)])

    def on_setFunctionBreakpoints(self, arguments: Json) -> Json:
        return self._set(points.FUNCTIONS, [(b["name"], b.get("condition"), None) for b in arguments["breakpoints"]])

    def on_setDataBreakpoints(self, arguments: Json) -> Json:
        return self._set(points.DATA, [(b["dataId"], b.get("condition"), None) for b in arguments["breakpoints"]])

    def on_setExceptionBreakpoints(self, arguments: Json) -> None:
        self._filters = {*arguments["filters"]}
        self._set(points.NAN, [("nan", None, None)] * ("nan" in self._filters))

    def on_continue(self, arguments: Json) -> Json:
        self._inbox.wants_stop, self._afterwards = False, partial(self._move, self._engine.cont)
        return {"allThreadsContinued": True}

    def on_reverseContinue(self, arguments: Json) -> None:
        self._afterwards = partial(self._move, self._engine.reverse_continue, "entry", forward=False)

    def on_next(self, arguments: Json) -> None:
        self._step(arguments, self._engine.step if _by_instruction(arguments) else self._engine.next)

    def on_stepIn(self, arguments: Json) -> None:
        self._step(arguments, self._engine.step if _by_instruction(arguments) else self._engine.step_in)

    def on_stepOut(self, arguments: Json) -> None:
        self._step(arguments, self._engine.finish)

    def on_stepBack(self, arguments: Json) -> None:
        self._step(arguments, self._engine.back if _by_instruction(arguments) else self._engine.reverse_next, False)

    def _step(self, arguments: Json, move: Callable[[], object], forward: bool = True) -> None:
        if (core := arguments["threadId"] - 1) != self._engine.stop.core:
            self._engine.core(core)
        self._inbox.wants_stop, self._afterwards = True, partial(self._move, move, forward=forward)

    def _move(self, move: Callable[[], object], reason: str = "step", *, forward: bool = True) -> None:
        engine = self._engine
        if engine.ended and forward:
            self._is_over = True
            return
        try:
            with self._inbox.pausable():
                move()
        except Paused:
            engine.stay()
            reason = "pause"
        self._client.print(engine.stop.output, "stdout")
        error = engine.session.history.outcome.error
        has_failed = error is not None and not isinstance(error, KernelFault)
        if engine.ended and not (has_failed or engine.stop.faults or engine.stop.reasons or "end" in self._filters):
            self._is_over = True
        else:
            self._stopped("exception" if engine.ended and has_failed else reason)

    def _stopped(self, reason: str) -> None:
        engine, self._inspector = self._engine, None
        stop, hit = engine.stop, [each.point for each in engine.session.hits if each.point]
        asked = [each for each in self._points if any(each.point is point for point in hit)]
        if stop.faults:
            reason = "exception"
        elif stop.reasons and not (reason == "step" and engine.session.position == engine.session.goal):
            reason = asked[0].reason if asked else "breakpoint"
        text = "\n".join([*stop.reasons, *map(str, stop.faults)])
        if reason in ("exception", "data breakpoint") or engine.ended:
            self._client.print(f"{text or stop.report}\n", "stderr" if reason == "exception" else "console")
        details = {"text": text} if text else {}
        ids = [each.id for each in asked if each.list != points.NAN]
        self._client.tell(
            "stopped", reason=reason, threadId=stop.core + 1, allThreadsStopped=True, hitBreakpointIds=ids, **details
        )

    def on_evaluate(self, arguments: Json) -> Json:
        inspector, engine = self._inspecting(), self._engine
        scope, text = inspector.scope(arguments), arguments["expression"]
        if arguments.get("context") != "repl" or not _is_command(text, scope):
            return inspector.on_evaluate(arguments)
        assert self._commands
        chosen, stop = engine.session.scope, engine.stop
        if scope.position == chosen.position:
            engine.session.scope = scope  # the command means the editor's frame
        try:
            with self._inbox.pausable():
                report = self._commands.run(text)
        except Paused:
            report = engine.stay().report
        except Quit:
            self._afterwards = _leave
            return {"result": "", "variablesReference": 0}
        finally:
            if engine.stop is not stop or all(engine.session.scope is not each for each in (scope, chosen)):
                self._afterwards = partial(self._stopped, "step")
            else:
                engine.session.scope = chosen
        return {"result": str(report), "variablesReference": 0}

    def on_completions(self, arguments: Json) -> Json:
        names = [*COMMANDS, *self._inspecting().scope(arguments)]
        return {"targets": [{"label": name} for name in dict.fromkeys(names)]}


def _leave() -> None:
    raise Leave


def _by_instruction(arguments: Json) -> bool:
    return arguments.get("granularity") == "instruction"


def _is_command(text: str, scope: Scope) -> bool:
    """A variable hides the command that it would abbreviate, as long as the line is an expression."""
    word = split_command(text)[0]
    try:
        compiled(text)
    except InputError:
        return True
    with suppress(InputError):
        return not scope.has(word) and bool(command_named(word))
    return False
