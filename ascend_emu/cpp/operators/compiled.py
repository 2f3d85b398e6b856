"""An operator that is built for one family of chips: its definition, its host code and its kernel."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.cpp.diagnostics import CompileError, is_ours
from ascend_emu.cpp.kernels import stamp
from ascend_emu.cpp.operators.building import build
from ascend_emu.cpp.operators.definition import Definition
from ascend_emu.cpp.operators.host import Answer, Host
from ascend_emu.cpp.operators.kernel import Kernel, variant_of
from ascend_emu.cpp.operators.nodes import Describing, Node
from ascend_emu.cpp.operators.structs import HostData, HostStructs
from ascend_emu.cpp.operators.surroundings import Surroundings
from ascend_emu.errors import EmulatorError, InputError, Note
from ascend_emu.runtime.plan import Plan

_MOST_ANSWERS = 4096


@dataclass(frozen=True)
class HostPlan(Plan):
    node: Any = field(default=None, compare=False, repr=False)
    wraps: Sequence[Note] = field(default=(), compare=False, repr=False)  # where an integer of the tiling lost its top
    ub_bytes: int = field(default=0, repr=False)  # as SetLocalMemorySize or SetDynUBufSize has it
    clears: bool = field(default=False, repr=False)  # SetNeedAtomic: the outputs and the workspace start as zeros

    def to_dict(self) -> dict[str, Any]:
        return self.figures() | {"data": self.data.to_dict()}

    def figures(self) -> dict[str, Any]:
        return {"key": self.key, "block_dim": self.block_dim, "workspace": self.workspace, "data": self.data.words()}


class Compiled:
    def __init__(self, around: Surroundings, type: str, chip: Chip) -> None:
        self.around, self.type, self.chip = around, type, chip
        self._build()

    def _build(self) -> None:
        built = build(self.around, self.type, self.chip)
        self._host = Host(self.type, built.executable)
        facts, structs = map(json.loads, self._host.ask("describe", self.chip).fields)
        if self.type not in facts:
            raise InputError(f"the OP_ADD of {self.type} is not compiled for {self.chip}")
        self.definition = Definition.of(self.type, facts[self.type], self.chip)
        self._lacks, self._answers = built.lacks, dict[Any, Answer | EmulatorError]()
        self._nodes: dict[Hashable, Node] = {}
        self._stamps = {each: stamp(each) for each in built.files if not is_ours(each)}
        self.kernel = Kernel(self.around, self.definition, HostStructs(*structs), self.chip)

    def refresh(self) -> None:
        """Builds the host code again if any of its files has changed."""
        if any(stamp(file) != known for file, known in self._stamps.items()):
            self._build()

    def _ask(self, topic: str, node: Node, chip: Chip, *more: int) -> Answer:
        if (question := (topic, node, chip, *more)) not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
                self._nodes.clear()
            try:
                self._answers[question] = self._host.ask(topic, chip, *node.fields(), *more)
            except EmulatorError as error:
                self._answers[question] = error
        if isinstance(answer := self._answers[question], EmulatorError):
            raise answer.with_traceback(None)
        return answer

    def node(self, operands: Sequence[Any], keywords: Mapping[str, Any], in_place: Mapping[int, int]) -> Node:
        if self._lacks and not keywords.get("output_shapes"):
            raise CompileError(f"{self._lacks}\n  note: without its InferShape, a call must give output_shapes=")
        describing = Describing(self.definition, operands, keywords, in_place)
        if not (node := self._nodes.get(call := describing.identity())):
            node = self._nodes[call] = describing.node(lambda topic, node: self._ask(topic, node, self.chip).fields)
        return node

    def plan(self, node: Node, chip: Chip, deterministic: bool) -> HostPlan:
        if not self.definition.tiles:
            raise CompileError(
                f"{self.type} has no tiling for {chip}: none of its sources calls SetTiling or IMPL_OP_OPTILING"
            )
        answer = self._ask("tile", node, chip, int(deterministic))
        key, blocks, workspace, ub_bytes, clears = map(int, answer.fields[1:])
        data = HostData(answer.fields[0], partial(self.kernel.module, variant_of(node), key, chip))
        return HostPlan(key, blocks, workspace, data, node, answer.wraps, ub_bytes, bool(clears))
