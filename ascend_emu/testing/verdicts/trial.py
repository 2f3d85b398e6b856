"""Judging an operator's outputs against its reference."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.errors import EmulatorError
from ascend_emu.runtime.arrays import operands
from ascend_emu.runtime.launch import Launch, defaults
from ascend_emu.runtime.operator import Operator
from ascend_emu.runtime.recording import Recording
from ascend_emu.testing.inputs.calls import several
from ascend_emu.testing.inputs.files import as_array
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.bounds import Close, Rule
from ascend_emu.testing.numerics.compare import compare
from ascend_emu.testing.numerics.report import Comparison
from ascend_emu.testing.verdicts.allowances import allowance
from ascend_emu.testing.verdicts.writers import attribute
from ascend_emu.tolerance import Tolerance

Rules = Rule | tuple[Rule, ...]  # for every output, or for each

OWN_ATOL = "the operator's own atol"


def reference(op: Operator, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> tuple[Array, ...]:
    assert op.reference
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), np.errstate(all="ignore"):
        return tuple(map(as_array, several(op.reference(*inputs, **attrs))))


class Trial:
    """One call of an operator. Its kernel runs afresh, never from a replay."""

    def __init__(self, op: Operator, inputs: Sequence[Any], attrs: Mapping[str, Any], **settings: Any) -> None:
        self.op, self.inputs, self.attrs = op, operands(inputs), attrs
        self.chip = defaults[-1].override(settings.get("chip"), None, None).chip
        self.launch: Launch | None = None  # an empty result needs none
        specs = several(op.outputs(*self.inputs, **attrs))
        if any(spec.size for spec in specs):
            launch = self.launch = op.prepare(*self.inputs, **settings, **attrs)
            self.outputs: dict[str, Array] = {launch.names[k]: launch.arguments[k] for k in launch.outputs}
        else:
            self.outputs = {f"y{k or ''}": np.empty(spec.shape, spec.dtype) for k, spec in enumerate(specs)}

    def run(self, keep_bytes: float = 0) -> Recording | None:
        if not self.launch:
            return None
        for output in self.outputs.values():  # without checks, what is left unwritten might hold an earlier result
            output.reshape(-1).view(np.uint8).fill(JUNK_BYTE)
        outcome = self.launch.attempt(keep_bytes=keep_bytes)
        self.launch.conclude(outcome)
        return outcome.recording

    def judge(
        self, rules: Rules = None, expected: Sequence[Array] | None = None, trace: bool = True
    ) -> list[Comparison]:
        """Compare each output with `expected`, or else the reference, under `rules`, or else the operator's own.

        `trace` finds out who wrote the wrong elements.
        """
        op, inputs, attrs = self.op, self.inputs, self.attrs
        wanted = reference(op, inputs, attrs) if expected is None else expected
        if len(wanted) != len(self.outputs):
            raise EmulatorError(f"{op.name} has {len(self.outputs)} outputs, but its reference gives {len(wanted)}")
        named = {name: value for name, value in zip(op.inputs, inputs, strict=False) if value is not None}
        found = []
        for number, (name, output) in enumerate(self.outputs.items()):
            rule = _of_output(self._declared if rules is None else rules, number)
            judge = partial(compare, output, wanted[number], rule, inputs=named, name=name)
            result = judge()
            if result.outside and not result.ok and (wider := self._widening(rule, number, output, wanted[number])):
                result = judge(slack=wider[0])
                result.bound += f" + {wider[1]}"
            found.append(result)
        if trace and self.launch:
            attribute(self.launch, found)
        return found

    @cached_property
    def _declared(self) -> Rules:
        if not callable(self.op.tolerance):
            return self.op.tolerance
        with np.errstate(all="ignore"):
            return self.op.tolerance(*self.inputs, chip=self.chip, **self.attrs)

    def _widening(self, rule: Rule, number: int, output: Array, expected: Array) -> tuple[Any, str] | None:
        """What a bound that nobody chose for this operator is widened by, and the name of that."""
        if not self.op.reference:
            return None
        if rule in (None, "default"):
            slack = allowance(
                output, expected, self.inputs, lambda given: reference(self.op, given, self.attrs)[number]
            )
            return slack, "what cancellation and flushing explain"
        # The vendor's references work in float32, and so overflow and cancel where its kernels do. Ours do not.
        if (
            isinstance(rule, Close)
            and rule.rtol is None
            and isinstance(own := _of_output(self._declared, number), Tolerance)
        ):
            return None if own.atol is None else (own.atol, OWN_ATOL)
        return None


def _of_output(rules: Rules, number: int) -> Rule:
    return rules[min(number, len(rules) - 1)] if isinstance(rules, tuple) else rules
