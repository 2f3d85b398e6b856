"""Makes routines of formulas: the checks and the signatures that the elementwise ones share."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ascend_emu.api.formula import Formula
from ascend_emu.api.routines.overloads import MOST, Form, Scratch, has_registers, named, require_types, routine, up
from ascend_emu.api.scalars import from_bits, to_bits
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType
from ascend_emu.isa.types import FLOAT


@dataclass
class ReuseConfig:
    """The `config` of the routines whose only option is reserved."""

    isReuseSource: bool = False


def as_element(value: Any, dtype: DType) -> Any:
    """A number as C++ converts it to an element; a tensor as it is."""
    return value if isinstance(value, LocalTensor) else from_bits(to_bits(value, dtype), dtype)


def apply(
    name: str,
    formula: Formula,
    results: Sequence[LocalTensor],
    sources: Sequence[Any],
    scratch: Scratch,
    count: int | None,
    *,
    in_place: bool = False,
    **constants: Hashable,
) -> None:
    """Without a count, the first source's size applies. `in_place` says that the manual lets a result replace it."""
    tensors = [each for each in sources if isinstance(each, LocalTensor)]
    count = tensors[0].GetSize() if count is None else int(count)
    if count < 0:
        raise Misuse("parameter", f"{name}: the count is {count}, which is negative")
    if count > (size := min(each.GetSize() for each in (*results, *tensors))):
        raise Misuse("bounds", f"{name}: the count is {count}, but an operand holds {size} elements")
    shared = [_check_overlap(name, dst, src, count, in_place) for dst in results for src in tensors]
    if not any(shared) and _is_its_own_scratch(formula, results, sources, count, constants):
        scratch = results[0]
    formula(tuple(results), *sources, count=count, scratch=scratch, **constants)


def _is_its_own_scratch(
    formula: Formula, results: Sequence[LocalTensor], sources: Sequence[Any], count: int, constants: dict[str, Any]
) -> bool:
    """Whether the destination can hold the one value that is live at a time, so that a full UB does no harm."""
    dst, dtypes = results[0], [each.dtype if isinstance(each, LocalTensor) else None for each in sources]
    if results[1:] or set(dtypes) - {dst.dtype, None} or dst.GetSize() < up(count, BLOCK):
        return False
    return formula.scratch_bits(current().grid.chip, dst.dtype, *dtypes, **constants) == 8 * dst.dtype.itemsize


def _check_overlap(name: str, dst: LocalTensor, src: LocalTensor, count: int, in_place: bool) -> bool:
    """Whether the two are the same elements."""
    ahead = int(dst.GetPhyAddr()) - int(src.GetPhyAddr())
    if not -count * dst.dtype.itemsize < ahead < count * src.dtype.itemsize:
        return False
    cure = "give it a separate destination"
    if ahead or dst.dtype.itemsize > src.dtype.itemsize:
        raise Misuse("overlap", f"{name}'s destination overlaps part of a source", cure)
    if not in_place:
        core, message = current(), f"the manual does not let {name} work in place; the device's may give wrong values"
        core.complain(Misuse("overlap", message, cure), warning=True)
    return True


def _algorithm(name: str, config: Any) -> dict[str, bool]:
    """Each routine's second algorithm is its more accurate one, which only arch 3510 has."""
    algo = config[0] if isinstance(config, tuple | list) and config else getattr(config, "algo", 0)
    if isinstance(algo, bool) or not algo:
        return {}
    if not has_registers():
        message = f"only arch 3510 has {name}'s {getattr(algo, 'name', algo)}"
        raise Misuse("parameter", message, "leave `config` out")
    return {"precise": True}


def _count(calCount: int | None, count: int | None) -> int | None:
    return calCount if count is None else count


def unary(
    name: str,
    formula: Formula,
    arches: Collection[int] = MOST,
    dtypes: Collection[DType] = FLOAT,
    *,
    added: Collection[DType] = (),
    in_place: bool = False,
    **constants: Hashable,
) -> Form:
    """`added` are the types that only arch 3510 takes. The vendor calls the count `calCount` or `count`."""

    def call(
        dstTensor: LocalTensor,
        srcTensor: LocalTensor,
        sharedTmpBuffer: Scratch = None,
        calCount: int | None = None,
        *,
        count: int | None = None,
        isReuseSource: bool = False,
        config: Any = None,
    ) -> None:
        require_types(name, {*dtypes, *(added if has_registers() else ())}, dstTensor, srcTensor)
        count, options = _count(calCount, count), constants | _algorithm(name, config)
        apply(name, formula, [dstTensor], [srcTensor], sharedTmpBuffer, count, in_place=in_place, **options)

    return routine(arches=arches)(named(call, name, _help(formula, constants)))


def binary(name: str, formula: Formula, arches: Collection[int] = MOST, dtypes: Collection[DType] = FLOAT) -> Form:
    def call(
        dstTensor: LocalTensor,
        src0Tensor: LocalTensor,
        src1Tensor: LocalTensor,
        sharedTmpBuffer: Scratch = None,
        calCount: int | None = None,
        *,
        count: int | None = None,
        isReuseSource: bool = False,
        config: Any = None,
    ) -> None:
        require_types(name, dtypes, dstTensor, src0Tensor, src1Tensor)
        sources, count = [src0Tensor, src1Tensor], _count(calCount, count)
        apply(name, formula, [dstTensor], sources, sharedTmpBuffer, count, **_algorithm(name, config))

    return routine(arches=arches)(named(call, name, _help(formula, {})))


def _help(formula: Formula, constants: dict[str, Hashable]) -> str:
    summary = (formula.__doc__ or "").format(**constants)
    return f"{summary}\n\nWithout a count the whole source is computed; without scratch the free UB is used."
