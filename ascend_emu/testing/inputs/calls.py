"""An operator's inputs and attributes, as the command line spells them."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_emu.errors import InputError
from ascend_emu.runtime.lists import TensorList, grouped, map_tensors, spread
from ascend_emu.testing.inputs.files import Stored, is_file, open_tensor
from ascend_emu.testing.inputs.memory import require_memory
from ascend_emu.testing.inputs.values import Filled, Range, number

if TYPE_CHECKING:
    from ascend_emu.runtime.operator import Operator

Input = Filled | Stored | TensorList | float | None

_MOST_REMADE = 1 << 26  # elements that are drawn just to learn what an input maker does to a few of them
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Call:
    inputs: tuple[Input, ...]
    attrs: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    @classmethod
    def parse(cls, op: "Operator", words: Iterable[str], seed: int = 0) -> "Call":
        pairs = [re.fullmatch(r"(?:([^\W\d]\w*)=)?(.*)", word, re.DOTALL) for word in words]
        named = {pair[1]: pair[2] for pair in pairs if pair and pair[1]}
        unnamed = [pair[2] for pair in pairs if pair and not pair[1]]
        places = [name for name in op.inputs if name not in named]
        if len(unnamed) > len(places):
            raise InputError(f"{op.name} takes only the inputs {', '.join(op.inputs)}")
        texts = dict(zip(places, unnamed, strict=False)) | named
        inputs = tuple((_list if name in op.lists else _input)(texts.get(name, "none"), name) for name in op.inputs)
        call = cls(inputs, {name: _attribute(text) for name, text in named.items() if name not in op.inputs}, seed)
        needed = required(op)
        if missing := [name for name in op.inputs if name in needed and name not in texts]:
            raise InputError(
                f"{op.name} also needs {', '.join(missing)}; give a file, or a spec such as float16:64x1024"
            )
        return call

    def words(self) -> list[str]:
        """The inverse of `parse`, but for the seed."""
        return [*map(spelled, self.inputs), *(f"{name}={value!r}" for name, value in self.attrs.items())]

    def tensors(self) -> list[Filled | Stored]:
        """The inputs that are tensors, with the members of each list in its place."""
        return [each for each in spread(self.inputs) if isinstance(each, Filled | Stored)]

    def files(self) -> list[Path]:
        return [each.path for each in self.tensors() if isinstance(each, Stored)]

    def with_tensors(self, tensors: Iterable[Filled | Stored]) -> "Call":
        """The same call with others in the places of `tensors()`."""
        rest = iter(tensors)
        inputs = map_tensors(lambda each: next(rest) if isinstance(each, Filled | Stored) else each, self.inputs)
        return replace(self, inputs=tuple(inputs))

    def specs(self) -> list[Any]:
        return map_tensors(lambda each: each.spec if isinstance(each, Filled | Stored) else each, self.inputs)

    def outline(self, op: "Operator") -> list[Any]:
        """As `specs`, but with arrays for the inputs whose values the operator's host code reads."""
        specs = self.specs()
        if op.reads:
            is_made = op.maker and sum(each.spec.size for each in self.tensors()) <= _MOST_REMADE
            arrays = self._made(op) if is_made else self._drawn(op.reads, op)
            specs = [a if name in op.reads else s for name, a, s in zip(op.inputs, arrays, specs, strict=False)]
        return specs

    def arrays(self, op: "Operator", *, with_reference: bool = False) -> list[Any]:
        tensors = [*(each.spec for each in self.tensors()), *several(op.outputs(*self.outline(op), **self.attrs))]
        # A reference holds each tensor in float64, and a temporary or two.
        judging = with_reference * 8 * (sum(each.size for each in tensors) + 2 * max([0, *(t.size for t in tensors)]))
        require_memory(sum(each.nbytes for each in tensors), "this call")
        require_memory(sum(each.nbytes for each in tensors) + judging, "comparing this call's result")
        if with_reference:
            op.expect_reference()
        return self._made(op)

    def _made(self, op: "Operator") -> list[Any]:
        arrays = self._drawn(None, op)
        if not op.maker or self.files():
            return arrays
        fills = (getattr(next(iter(spread([each])), None), "fill", "") for each in self.inputs)
        return op.made_inputs(
            arrays, self.attrs, [(x.low, x.high) if isinstance(x, Range) else x or None for x in fills]
        )

    def _drawn(self, names: Sequence[str] | None, op: "Operator") -> list[Any]:
        """The inputs of these names, or all of them."""
        wanted = [names is None or op.inputs[k] in names for k, each in enumerate(self.inputs) for _ in spread([each])]
        arrays = (self._array(k, each) if wanted[k] else None for k, each in enumerate(spread(self.inputs)))
        return grouped(arrays, self.inputs)

    def _array(self, position: int, given: Input) -> Any:
        if isinstance(given, Filled):
            return given.array(self.seed, position)
        return given.array() if isinstance(given, Stored) else given


def several(outputs: Any) -> tuple[Any, ...]:
    """Each tensor of an operator's outputs, however many there are and whether or not they stand in lists."""
    return tuple(t for each in outputs for t in several(each)) if isinstance(outputs, tuple | list) else (outputs,)


def spelled(given: Any) -> str:
    """An input or its Spec as one word."""
    if isinstance(given, list):
        return ",".join(map(str, given)) or "[]"
    return "none" if given is None else str(given)


def required(op: "Operator") -> set[str]:
    """The inputs and attributes that have no default."""
    parameters = op.signature.parameters
    return {name for name, each in parameters.items() if each.default is each.empty}


def _list(text: str, name: str) -> Input:
    """Commas part its tensors. Those within a shape or a fill are followed by a number, and part nothing."""
    if text.lower() == "none":
        return None
    members: list[str] = []
    for piece in filter(None, map(str.strip, text.removeprefix("[").removesuffix("]").split(","))):
        if not members or is_file(piece) or re.match(r"[^\W\d]\w*:", piece):
            members.append(piece)
        else:
            members[-1] += f",{piece}"
    return TensorList(_input(each, f"{name}[{k}]") for k, each in enumerate(members))


def _input(text: str, name: str) -> Input:
    if text.lower() == "none":
        return None
    if is_file(text):
        return open_tensor(text, name=name)
    if ":" in text:
        return Filled.parse(text)
    try:
        return number(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not an input; give a spec such as float16:64x1024, a number, "
            "or a .npy, .safetensors, .bin or .pt file"
        ) from None


def _attribute(text: str) -> Any:
    for read in (ast.literal_eval, float):
        try:
            return read(text)
        except (ValueError, SyntaxError):
            continue
    return _WORDS.get(text.lower(), text)
