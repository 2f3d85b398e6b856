"""An operator's inputs and attributes, as the command line spells them."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ascend_emu.dtypes import Spec
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.files import Stored, is_file, open_tensor
from ascend_emu.testing.inputs.memory import require_memory
from ascend_emu.testing.inputs.values import Filled, number

if TYPE_CHECKING:
    from ascend_emu.runtime.operator import Operator

Input = Filled | Stored | float | None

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
        inputs = tuple(_input(texts.get(name, "none"), name) for name in op.inputs)
        call = cls(inputs, {name: _attribute(text) for name, text in named.items() if name not in op.inputs}, seed)
        needed = required(op)
        if missing := [name for name in op.inputs if name in needed and name not in texts]:
            raise InputError(
                f"{op.name} also needs {', '.join(missing)}; give a file, or a spec such as float16:64x1024"
            )
        return call

    def words(self) -> list[str]:
        """The inverse of `parse`, but for the seed."""
        inputs = ["none" if each is None else str(each) for each in self.inputs]
        return [*inputs, *(f"{name}={value!r}" for name, value in self.attrs.items())]

    def specs(self) -> list[Any]:
        return [each.spec if isinstance(each, Filled | Stored) else each for each in self.inputs]

    def arrays(self, op: "Operator", *, with_reference: bool = False) -> list[Any]:
        specs = self.specs()
        tensors = [each for each in (*specs, *several(op.outputs(*specs, **self.attrs))) if isinstance(each, Spec)]
        largest = max((each.size for each in tensors), default=0)
        # A reference and a tolerance hold a few float64 temporaries for each tensor; this fits the five operators'.
        judging = with_reference * (16 + 20 * len(tensors)) * largest
        require_memory(sum(each.nbytes for each in tensors), "this call")
        require_memory(sum(each.nbytes for each in tensors) + judging, "comparing this call's result")
        return [self._array(position, each) for position, each in enumerate(self.inputs)]

    def _array(self, position: int, given: Input) -> Any:
        if isinstance(given, Filled):
            return given.array(self.seed, position)
        return given.array() if isinstance(given, Stored) else given


def several(outputs: Any) -> tuple[Any, ...]:
    """An operator's outputs as a tuple, even if it has only one."""
    return tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)


def required(op: "Operator") -> set[str]:
    """The inputs and attributes that have no default."""
    parameters = op.signature.parameters
    return {name for name, each in parameters.items() if each.default is each.empty}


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
