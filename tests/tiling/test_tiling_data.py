import ctypes
import json
import struct
from typing import Annotated

import numpy as np
import pytest

import ascend_emu as ae


class Inner(ae.TilingData):
    flag: np.uint8
    scale: np.float32 = 1.5


class Outer(ae.TilingData):
    tag: np.int16
    rows: "np.uint64"
    dims: (np.int32, 3)
    inner: Inner
    pair: "(Inner, 2)"
    grid: Annotated[tuple, np.uint8, 2, 2]
    last: Annotated[int, np.int8]


class CInner(ctypes.Structure):
    _fields_ = (("flag", ctypes.c_uint8), ("scale", ctypes.c_float))


class COuter(ctypes.Structure):
    _fields_ = (
        ("tag", ctypes.c_int16),
        ("rows", ctypes.c_uint64),
        ("dims", ctypes.c_int32 * 3),
        ("inner", CInner),
        ("pair", CInner * 2),
        ("grid", ctypes.c_uint8 * 2 * 2),
        ("last", ctypes.c_int8),
    )


VALUES = (-2, 2**63 + 5, (1, 2), (3, 0.1), ((4, 2.0), (5, -1.0)), ((6, 7), (8, 9)), -7)


def test_the_bytes_are_those_of_the_c_struct():
    assert bytes(Outer(*VALUES)) == bytes(COuter(*VALUES))


def test_integers_read_as_python_ints_and_floats_keep_their_width():
    data = Outer(np.int64(3), inner=Inner(scale=0.1))
    assert type(data.tag) is int
    assert type(data.inner.scale) is np.float32
    assert data.inner.scale == np.float32(0.1)


def test_missing_fields_take_their_default_or_zero():
    assert bytes(Inner()) == struct.pack("<B3xf", 0, 1.5)
    assert Outer(dims=[7]).dims == (7, 0, 0)


def test_a_subclass_appends_its_fields():
    class Longer(Inner):
        more: np.uint32

    assert bytes(Longer(1, 2, 3)) == struct.pack("<B3xfI", 1, 2, 3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tag": 40000}, "Outer.tag is int16, which cannot hold 40000"),
        ({"rows": -1}, "cannot hold -1"),
        ({"rows": 2.0}, "takes a whole number"),
        ({"dims": (1, 2, 3, 4)}, "at most 3"),
        ({"dims": 1}, "takes a sequence"),
        ({"inner": (0, 1e39)}, "Inner.scale is float32, which cannot hold"),
        ({"inner": (0, "1")}, "takes a number"),
        ({"inner": 3}, "takes a Inner"),
        ({"colums": 3}, "no field 'colums'"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(fields, message):
    with pytest.raises(ae.InputError, match=message):
        Outer(**fields)
    with pytest.raises(ae.InputError, match=message):
        setattr(Outer(), *next(iter(fields.items())))


def test_miscounted_values_are_refused():
    with pytest.raises(ae.InputError, match="2 fields, but 3 values"):
        Inner(1, 2, 3)
    with pytest.raises(ae.InputError, match="given twice"):
        Inner(1, flag=2)


def test_an_annotation_without_a_c_type_is_refused():
    with pytest.raises(ae.InputError, match=r"Bad\.name is annotated"):

        class Bad(ae.TilingData):
            name: str


def test_a_plan_survives_json():
    plan = ae.Plan(3, 2, 0, Outer(*VALUES))
    read = json.loads(json.dumps(plan.to_dict()))
    assert ae.Plan(**read | {"data": Outer(**read["data"])}) == plan
    assert plan.data.replace(last=1) != plan.data
    assert repr(Inner(1, 2)) == "Inner(flag=1, scale=2.0)"


@pytest.mark.parametrize("fields", [(-1, 1), (0, 0), (0, 1.5), (0, 1, -1), (0, 1, 0, {"rows": 1})])
def test_a_malformed_plan_is_refused(fields):
    with pytest.raises(ae.InputError, match="a plan's"):
        ae.Plan(*fields)
