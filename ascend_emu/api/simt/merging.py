"""Where the paths of a Python thread meet, its variables become `phi`s of one type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ascend_emu.api.simt.values import Address, Builder, Number, Refused, as_number, common, is_known
from ascend_emu.core.simt.code import type_of
from ascend_emu.ir import Constant, Instruction
from ascend_emu.ir.types import I64

Variables = dict[str, Any]
Path = tuple[str, Variables]  # the block that it ends in, which has no jump yet
MISSING = type("Missing", (), {})()


def model_of(values: Sequence[Any]) -> Any:
    """A value of a type that holds them all. It is MISSING if there is none."""
    given = [each for each in values if each is not MISSING]
    if all(isinstance(each, tuple) and len(each) == len(given[0]) for each in given) and given:
        parts = tuple(map(model_of, zip(*given, strict=True)))
        return MISSING if any(each is MISSING for each in parts) else parts
    if all(isinstance(each, Address) for each in given) and given:
        models = {replace(each, value=Constant(0, I64)) for each in given}
        return models.pop() if len(models) == 1 else MISSING
    try:
        dtype, is_weak = common(*map(as_number, given))
    except Refused:
        return given[0] if all(each is given[0] for each in given) and is_known(given[0]) else MISSING
    return Number(Constant(0, type_of(dtype)), dtype, is_weak)


class Merger(Builder):
    def phi(self, model: Any) -> Any:
        if isinstance(model, tuple):
            return tuple(map(self.phi, model))
        return model if is_known(model) else replace(model, value=self.emit("phi", model.value.type))

    def feed(self, phi: Any, value: Any, target: str) -> None:
        """From the block in hand."""
        if isinstance(phi, tuple):
            for k, part in enumerate(phi):
                self.feed(part, value[k] if isinstance(value, tuple) else MISSING, target)
        elif not is_known(phi):
            if value is MISSING or isinstance(value, Address) != isinstance(phi, Address):
                given = self.emit("unset", phi.value.type)
            else:
                given = value.value if isinstance(value, Address) else self.cast(value, phi.dtype).value
            made: Instruction = next(each for each in self.blocks[target] if each.result == phi.value)
            made.operands.append(given)
            made.labels.append(self.label or "")

    def enter(self, paths: Sequence[Path], target: str, phis: Variables) -> None:
        for self.label, variables in paths:
            for name, phi in phis.items():
                self.feed(phi, variables.get(name, MISSING), target)
            self.jump(target)

    def join(self, paths: Sequence[Path]) -> Variables:
        """Goes on where they meet. A variable that has no one type there is lost."""
        if len(paths) < 2:
            self.label, variables = paths[0] if paths else (None, {})
            return variables
        same, phis = Variables(), Variables()
        self.label = target = self.new_block()
        for name in dict.fromkeys(name for _, variables in paths for name in variables):
            values = [variables.get(name, MISSING) for _, variables in paths]
            if all(each is values[0] for each in values):
                same[name] = values[0]
            elif (model := model_of(values)) is not MISSING:
                phis[name] = self.phi(model)
        self.enter(paths, target, phis)
        self.label = target
        return same | phis
