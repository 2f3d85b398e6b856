"""Arguments that are lists of arrays. A launch knows only single arrays, so each list is spread out."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

from ascend_emu.dtypes import Spec
from ascend_emu.runtime.arrays import is_tensor
from ascend_emu.runtime.relaunch import identified, identity_of


class TensorList(list[Any]):
    """A list that is one argument. Its type tells it from a list of numbers, even when it is empty."""


def marking_lists(arguments: Iterable[Any]) -> list[Any]:
    return [TensorList(each) if _holds_tensors(each) else each for each in arguments]


def _holds_tensors(argument: Any) -> bool:
    return type(argument) in (list, tuple) and any(isinstance(each, Spec) or is_tensor(each) for each in argument)


def spread(arguments: Iterable[Any]) -> list[Any]:
    return [each for argument in arguments for each in (argument if type(argument) is TensorList else [argument])]


def spread_names(names: Iterable[str], arguments: Iterable[Any]) -> list[str]:
    return [
        each
        for name, argument in zip(names, arguments, strict=False)
        for each in ([f"{name}[{k}]" for k in range(len(argument))] if type(argument) is TensorList else [name])
    ]


def grouped(values: Iterable[Any], like: Iterable[Any]) -> list[Any]:
    """The inverse of `spread`: values in lists as long as those of `like`."""
    rest = iter(values)
    return [TensorList(next(rest) for _ in each) if type(each) is TensorList else next(rest) for each in like]


def map_tensors(function: Callable[[Any], Any], arguments: Iterable[Any]) -> list[Any]:
    return [TensorList(map(function, each)) if type(each) is TensorList else function(each) for each in arguments]


def taking_spread(function: Callable[..., Any], places: Sequence[Any]) -> Callable[..., Any]:
    """The kernel as a function of the spread arguments. `places` says where each of its own is among them."""
    if list(places) == list(range(len(places))):
        return function

    @wraps(getattr(function, "func", function))
    def with_lists(*values: Any) -> Any:
        return function(*[values[at] if isinstance(at, int) else [values[k] for k in at] for at in places])

    identity = identity_of(function)
    return (
        identified(with_lists, identity, *(at if isinstance(at, int) else (*at,) for at in places))
        if identity
        else with_lists
    )
