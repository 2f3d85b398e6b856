"""Operators that update their inputs, and that take or give lists of tensors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stateful_ops import append, scale_all

import ascend_emu as ae
from ascend_emu.testing.inputs.calls import Call


def test_an_input_is_updated_in_place_and_returned():
    cache = np.arange(32, dtype=np.float32).reshape(4, 8)
    expected = cache.copy()
    expected[2] = -1
    old, updated = append(cache, np.full(8, -1, np.float32), row=2)
    assert updated is cache
    assert_array_equal(cache, expected)
    assert_array_equal(old, np.arange(16, 24))


def test_a_strided_input_is_updated_too():
    whole = np.zeros((4, 16), np.float32)
    append(whole[:, ::2], np.ones(8, np.float32), row=1)
    assert_array_equal(np.argwhere(whole), [(1, column) for column in range(0, 16, 2)])


def test_a_torch_tensor_is_updated():
    torch = pytest.importorskip("torch")
    cache = torch.zeros(4, 8)
    old, updated = append(cache, torch.ones(8), row=3)
    assert updated is cache
    assert (cache.sum(1).tolist(), old.tolist()) == ([0, 0, 0, 8], [0] * 8)


def test_only_a_call_changes_the_input():
    cache, new = np.zeros((4, 8), np.float32), np.ones(8, np.float32)
    assert append.reference(cache, new)[1].sum() == 8
    assert append.estimate(cache, new).cycles > 0
    launch = append.prepare(cache, new)
    launch.run()
    assert (launch.arguments[0].sum(), launch.afresh().arguments[0].sum(), cache.sum()) == (8, 0, 0)


@pytest.mark.parametrize("cache, words", [(np.broadcast_to(np.float32(0), (4, 8)), "read-only"), ([[0.0]], "not list")])
def test_an_input_that_cannot_be_updated_is_refused(cache, words):
    with pytest.raises(ae.InputError, match=words):
        append(cache, np.ones(8, np.float32))


@pytest.mark.parametrize("in_place, words", [(["y"], "its inputs are x"), ({"x": 1}, "output 1 needs its shape")])
def test_a_wrong_declaration_is_named(in_place, words):
    with pytest.raises(ae.InputError, match=words):
        ae.Operator("op", outputs=lambda x: x, tiling=None, kernels={}, in_place=in_place)(np.ones(1))


@pytest.mark.parametrize("sizes", [(), (5,), (5, 0, 64)])
def test_lists_go_in_and_come_out(sizes):
    xs = [np.arange(size, dtype=np.float32) for size in sizes]
    ys = scale_all(xs, np.float32([3]))
    assert type(ys) is list
    assert [y.tolist() for y in ys] == [(3 * x).tolist() for x in xs]


@pytest.mark.parametrize("word", ["float32:5,float32:2x3:-1..1,nan,float32:", "float32:5", "[]"])
def test_a_list_is_one_word_on_the_command_line(word):
    call = Call.parse(scale_all, [word, "2"])
    assert call.words() == [word, "2"]
    assert len(call.arrays(scale_all)[0]) == word.count("float32")
