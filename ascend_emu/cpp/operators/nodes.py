"""A call of an operator as its host code sees it: each tensor with a dtype, two formats and two shapes."""

import json
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.cpp.operators.codes import DTYPES, LAYOUTS, dtype_numbered
from ascend_emu.cpp.operators.definition import Column, Definition, Operand
from ascend_emu.cpp.operators.host import Field
from ascend_emu.dtypes import U8, Spec, as_dtype
from ascend_emu.errors import InputError, NeedsData
from ascend_emu.runtime.arrays import as_on_device, contiguous
from ascend_emu.runtime.lists import spread

Shape = tuple[int, ...]

# The keywords that describe a call's tensors. Each has an entry for each tensor, in which None leaves it as usual.
LAYOUT = ("formats", "ori_formats", "ori_shapes")
DESCRIPTIONS = (
    *(f"{side}_{each}" for side in ("input", "output") for each in LAYOUT),
    "output_shapes",
    "output_dtypes",
)
BITS = "uint1"  # an array holds eight of these in each uint8, along its last axis
_MOST_SHOWN = 12


class Tensor(NamedTuple):
    dtype: str
    shape: Shape
    format: str = "ND"
    ori_format: str = "ND"
    ori_shape: Shape = ()
    values: bytes | None = None

    @property
    def spec(self) -> Spec:
        if self.dtype != BITS:
            return Spec(self.shape, self.dtype)
        return Spec((*self.shape[:-1], -(-self.shape[-1] // 8)) if self.shape else (), U8)

    def fields(self) -> Iterator[Field]:
        yield from (DTYPES.index(self.dtype), LAYOUTS.index(self.ori_format), LAYOUTS.index(self.format))
        yield from (len(self.ori_shape), *self.ori_shape, len(self.shape), *self.shape)
        yield from (0,) if self.values is None else (1, self.values)


Groups = tuple[tuple[Tensor, ...], ...]  # for each input or output: no tensor, one, or a list's


class Node(NamedTuple):
    type: str
    inputs: Groups
    outputs: Groups
    attributes: tuple[tuple[Field, ...], ...]
    column: Column

    def fields(self) -> Iterator[Field]:
        yield self.type
        for groups in self.inputs, self.outputs:
            yield len(groups)
            for group in groups:
                yield from (len(group), *(field for each in group for field in each.fields()))
        yield from (len(self.attributes), *(field for each in self.attributes for field in each))


Infer = Callable[[str, Node], Sequence[bytes]]


class Describing:
    """Makes the node of one call. What the call leaves unsaid comes from the OpDef, and then from its inference."""

    def __init__(
        self, definition: Definition, operands: Sequence[Any], keywords: Mapping[str, Any], in_place: Mapping[int, int]
    ) -> None:
        """`in_place` has the input of each output that is one."""
        self.definition, self.keywords, self.in_place = definition, keywords, in_place
        self.groups = [[] if each is None else spread([each]) for each in operands]

    def identity(self) -> Hashable:
        """All that the node depends on."""
        tensors = tuple(
            tuple((each.shape, each.dtype, self._values(operand, each)) for each in group)
            for operand, group in zip(self.definition.inputs, self.groups, strict=True)
        )
        described = repr([self.keywords.get(each) for each in DESCRIPTIONS])
        return tensors, self._attributes, described, tuple(self.in_place.items())

    @cached_property
    def _attributes(self) -> tuple[tuple[Field, ...], ...]:
        return tuple(tuple(x.fields(self.keywords.get(x.parameter, x.default))) for x in self.definition.attributes)

    def node(self, infer: Infer) -> Node:
        definition, columns, attributes = self.definition, self._columns(), self._attributes

        def node_of(column: Column) -> Node:
            return Node(
                definition.type, inputs := self._inputs(column), self._outputs(column, inputs), attributes, column
            )

        node, first = node_of(columns[0]), len(definition.inputs)
        if definition.infers_dtypes and len({each.dtypes[first:] for each in columns}) > 1:
            wanted = iter([dtype_numbered(int(each)) for each in infer("dtypes", node)])
            inferred = [[next(wanted) for _ in group][:1] for group in node.outputs]
            node = node_of(
                max(columns, key=lambda x: sum([a] == b for a, b in zip(x.dtypes[first:], inferred, strict=True)))
            )
        return self._shaped(node, infer)

    def _entries(self, keyword: str, counts: Sequence[int]) -> list[list[Any]]:
        """For each input or output, an entry for each of its tensors. One that is left out has a place too."""
        given = self.keywords.get(keyword)
        if isinstance(given, str):
            given = [given] * sum(max(count, 1) for count in counts)
        if not isinstance(given, list | tuple | None):
            raise InputError(f"{keyword} has an entry for each tensor, and cannot be {given!r}")
        rest = iter(given or ())
        return [[_checked(keyword, next(rest, None)) for _ in range(max(count, 1))] for count in counts]

    @cached_property
    def counts(self) -> list[int]:
        """How many tensors each output has."""
        outputs, shapes = self.definition.outputs, self.keywords.get("output_shapes")
        lists = [each for each in outputs if each.is_list]
        members = next((len(x) for each, x in zip(self.definition.inputs, self.groups, strict=True) if each.is_list), 1)
        if lists and isinstance(shapes, list | tuple) and len(shapes) >= len(outputs):
            members = (len(shapes) - len(outputs)) // len(lists) + 1
        counts = [members if each.is_list else 1 for each in outputs]
        counts = [len(self.groups[self.in_place[k]]) if k in self.in_place else n for k, n in enumerate(counts)]
        stated = self._entries("output_shapes", counts)
        return [
            0 if x.is_optional and shapes and s == [None] else n
            for x, n, s in zip(outputs, counts, stated, strict=True)
        ]

    def _columns(self) -> list[Column]:
        """Those that fit the call, the likeliest first."""
        definition, sizes = self.definition, list(map(len, self.groups))
        dtypes = [group[0].dtype.name if group else None for group in self.groups]
        dtypes += [each[0] for each in self._entries("output_dtypes", self.counts)]
        formats = [
            each[0] for each in (*self._entries("input_formats", sizes), *self._entries("output_formats", self.counts))
        ]
        found = [each for each in definition.columns if all(map(_stands_for, dtypes, each.dtypes))]
        if not found and self.keywords.get("output_dtypes"):
            usual = definition.columns[0]
            found = [usual._replace(dtypes=tuple(a or b for a, b in zip(dtypes, usual.dtypes, strict=True)))]
        if not found:
            raise InputError(self._no_column(dtypes))

        def unlikeliness(column: Column) -> tuple[int, ...]:
            return (
                sum(a not in (None, b) for a, b in zip(dtypes, column.dtypes, strict=True)),
                sum((a or "ND") != b for a, b in zip(formats, column.formats, strict=True)),
                sum(each != dtypes[0] for each in column.dtypes[len(sizes) :]),
            )

        return sorted(found, key=unlikeliness)

    def _no_column(self, dtypes: Sequence[str | None]) -> str:
        definition, present = self.definition, [k for k, group in enumerate(self.groups) if group]
        rows = list(dict.fromkeys(", ".join(each.dtypes[k] for k in present) for each in definition.columns))
        given = ", ".join(f"{definition.inputs[k].name} in {dtypes[k]}" for k in present)
        more = f" and {len(rows) - _MOST_SHOWN} more" if len(rows) > _MOST_SHOWN else ""
        return f"{definition.type} does not take {given}; its OpDef has {'; '.join(rows[:_MOST_SHOWN])}{more}"

    def _layouts(self, side: str, counts: Sequence[int]) -> Iterator[list[tuple[Any, ...]]]:
        columns = (self._entries(f"{side}_{each}", counts) for each in LAYOUT)
        return (list(zip(*entries, strict=True)) for entries in zip(*columns, strict=True))

    def _inputs(self, column: Column) -> Groups:
        layouts = self._layouts("input", list(map(len, self.groups)))
        return tuple(
            tuple(
                _tensor(dtype if each.dtype == U8 else each.dtype.name, each.shape, format, *layout)._replace(
                    values=self._values(operand, each)
                )
                for each, layout in zip(group, entries, strict=False)
            )
            for operand, group, dtype, format, entries in zip(
                self.definition.inputs, self.groups, column.dtypes, column.formats, layouts, strict=False
            )
        )

    def _values(self, operand: Operand, given: Any) -> bytes | None:
        if not operand.is_read:
            return None
        if isinstance(given, Spec) and given.size:
            what = f"the host code of {self.definition.type} reads the values of {operand.name}"
            raise NeedsData(f"{what}, so that needs a real array in place of a Spec")
        return np.asarray(as_on_device(contiguous(given))).tobytes() if given.size else b""

    def _outputs(self, column: Column, inputs: Groups) -> Groups:
        """Those whose shapes are not stated get that of an input for now."""
        first, places = len(inputs), {each.name: k for k, each in enumerate(self.definition.inputs)}
        stated, layouts = self._entries("output_shapes", self.counts), self._layouts("output", self.counts)
        found = []
        for k, (operand, shapes, entries) in enumerate(zip(self.definition.outputs, stated, layouts, strict=True)):
            dtype, format = column.dtypes[first + k], column.formats[first + k]
            models = next(
                (each for each in inputs if len(each) == self.counts[k]), (Tensor(dtype, ()),) * self.counts[k]
            )
            models = inputs[places[name]] if (name := operand.facts.get("shape_of")) in places else models
            made = (
                _tensor(dtype, shape, format, *layout)
                if shape is not None
                else _tensor(dtype, model.shape, format, layout[0], layout[1], None)._replace(
                    shape=model.shape, ori_shape=model.ori_shape
                )
                for shape, model, layout in zip(shapes, models, entries, strict=False)
            )
            if k in self.in_place:
                made = (_viewed(*pair) for pair in zip(inputs[self.in_place[k]], shapes, strict=False))
            found.append(tuple(made))
        return tuple(found)

    def _shaped(self, node: Node, infer: Infer) -> Node:
        stated = self._entries("output_shapes", self.counts)
        unknown = {(k, m) for k, x in enumerate(node.outputs) for m in range(len(x)) if stated[k][m] is None}
        unknown = {(k, m) for k, m in unknown if k not in self.in_place}
        if not unknown or not self.definition.infers_shapes:
            return node
        blank = tuple(tuple(each._replace(shape=(), ori_shape=()) for each in group) for group in node.outputs)
        inferred = iter([tuple(json.loads(each)) for each in infer("shapes", node._replace(outputs=blank))])
        outputs = [[(each, next(inferred)) for each in group] for group in node.outputs]
        for k, m in sorted(unknown):
            if min(shape := outputs[k][m][1], default=0) < 0:
                what = f"the InferShape of {node.type} gives {self.definition.outputs[k].name} the shape {shape}"
                raise InputError(f"{what}; state the largest that it can be, with output_shapes=")
        return node._replace(
            outputs=tuple(
                tuple(x._replace(shape=s, ori_shape=s) if (k, m) in unknown else x for m, (x, s) in enumerate(group))
                for k, group in enumerate(outputs)
            )
        )


def _viewed(input: Tensor, shape: Shape | None) -> Tensor:
    """An output that is an input may see the same elements in another shape."""
    if shape is not None and shape != input.shape and math.prod(shape) == math.prod(input.shape):
        input = input._replace(shape=shape, ori_shape=shape)
    return input._replace(values=None)


def _stands_for(given: str | None, declared: str) -> bool:
    return given in (None, declared) or (given, declared) == (U8.name, BITS)


def _checked(keyword: str, entry: Any) -> Any:
    if entry is None:
        return None
    if keyword.endswith("dtypes"):
        return entry if entry == BITS else as_dtype(entry).name
    if keyword.endswith("shapes"):
        if not isinstance(entry, list | tuple):
            raise InputError(f"{keyword} has a shape for each tensor, as in [(64, 8)], and {entry!r} is none")
        return Spec(entry, U8).shape
    if str(entry).upper() not in (known := {each.upper(): each for each in LAYOUTS if each != "-"}):
        raise InputError(f"{keyword} has the unknown format {entry!r}; choose from {', '.join(known.values())}")
    return known[str(entry).upper()]


def _tensor(dtype: str, shape: Shape, usual: str, format: str | None, ori_format: str | None, ori_shape: Any) -> Tensor:
    """`shape` is that of the array."""
    if dtype == BITS and shape:
        is_alike = ori_shape and Tensor(BITS, ori_shape).spec.shape == shape
        shape = ori_shape if is_alike else (*shape[:-1], 8 * shape[-1])
    return Tensor(
        dtype, shape, format or usual, ori_format or format or usual, shape if ori_shape is None else ori_shape
    )
