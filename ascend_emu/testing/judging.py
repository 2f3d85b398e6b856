"""Judging an operator's outputs against its reference."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ascend_emu.core.machine import JUNK_BYTE
from ascend_emu.dtypes import BF16, F16, F32, F64, FLOATS
from ascend_emu.errors import EmulatorError
from ascend_emu.runtime.arrays import operands
from ascend_emu.runtime.launch import Launch, defaults
from ascend_emu.runtime.operator import Operator
from ascend_emu.runtime.recording import Recording
from ascend_emu.testing.bounds import Close, Rule
from ascend_emu.testing.calls import several
from ascend_emu.testing.comparing import compare
from ascend_emu.testing.comparison import Comparison
from ascend_emu.testing.files import as_array
from ascend_emu.testing.values import Array
from ascend_emu.testing.writers import attribute
from ascend_emu.tolerance import Tolerance

Rules = Rule | tuple[Rule, ...]  # for every output, or for each

# By how many of its own ulps an input may be off. Kernels compute bfloat16 in float32, and may chain several steps.
_INPUT_ULPS = {F16: 1, BF16: 8 * 2.0**-16, F32: 8}
_NUDGES = 4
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
            if result.outside and not result.ok and (allowance := self._allowance(rule, number, output)):
                result = judge(slack=allowance[0])
                result.bound += f" + {allowance[1]}"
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

    def _allowance(self, rule: Rule, number: int, output: Array) -> tuple[Any, str] | None:
        """What a bound that nobody chose for this operator is widened by, and the name of that."""
        if output.dtype not in FLOATS or not self.op.reference:
            return None
        if rule in (None, "default"):
            return _sensitivity(self.op, self.inputs, self.attrs, number), "the reference's sensitivity to its inputs"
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


@np.errstate(all="ignore")
def _sensitivity(op: Operator, inputs: Sequence[Any], attrs: Mapping[str, Any], output: int) -> Array:
    """How far the reference moves when each input moves by its last bit.

    Where terms cancel, no kernel is accurate in ulps of the result; this tells such elements from wrong ones.
    The smaller of two opposite moves counts, so that a step, as at a threshold, excuses nothing.
    """
    centre = reference(op, inputs, attrs)[output].astype(F64)
    source, total = np.random.PCG64(0), np.zeros(centre.shape)

    def moved(position: int, towards: Array) -> Array:
        nudged = [*inputs]
        nudged[position] = np.asarray(np.nextafter(inputs[position], towards.astype(inputs[position].dtype)))
        return np.abs(reference(op, nudged, attrs)[output].astype(F64) - centre)

    for position, given in enumerate(inputs):
        if isinstance(given, np.ndarray) and given.dtype in _INPUT_ULPS:
            bits, most = source.random_raw(given.size).reshape(given.shape), np.zeros(centre.shape)
            for nudge in range(_NUDGES):
                towards = np.where(bits >> nudge & 1, np.inf, -np.inf)
                most = np.fmax(most, np.minimum(moved(position, towards), moved(position, -towards)))
            total += _INPUT_ULPS[given.dtype] * np.where(np.isfinite(most), most, 0)
    return total
