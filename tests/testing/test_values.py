import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_emu import InputError
from ascend_emu.dtypes import ALL, Spec
from ascend_emu.testing.inputs.values import FILLS, Filled, Range, specials

numbers = st.integers(-(2**63), 2**63 - 1) | st.floats()
fills = st.sampled_from(FILLS) | st.builds(Range, numbers, numbers, st.lists(numbers, max_size=2).map(tuple))
inputs = st.builds(Filled, st.builds(Spec, st.lists(st.integers(0, 5), max_size=4), st.sampled_from(ALL)), fills)


def array(text, seed=0, position=0):
    return Filled.parse(text).array(seed, position)


@given(inputs)
def test_the_spelling_of_an_input_gives_the_same_bits(filled):
    values = filled.array(3, 1)
    assert Spec(values.shape, values.dtype) == filled.spec
    assert array(str(filled), 3, 1).tobytes() == values.tobytes()


def test_values_follow_from_the_raw_bits_and_not_from_numpys_distributions():
    bits = np.random.PCG64([7, 1, 5]).random_raw(5).tolist()
    assert array("float64:5", 7, 1).tolist() == [(word >> 24) / 2**37 - 4 for word in bits]


def test_shuffled_indices_are_each_there_once():
    indices = array("int32:10x30:shuffled").ravel().tolist()
    assert indices != sorted(indices) == list(range(300))


def test_each_seed_and_input_has_its_own_values():
    digests = {hashlib.sha1(array("float16:99", *pair)).digest() for pair in itertools.product(range(3), repeat=2)}
    assert len(digests) == 9


def test_special_inputs_meet_in_every_combination():
    count = len(specials(np.dtype("float16")))
    three = [array(f"float16:{count**3}:special", 0, position).view(np.uint16) for position in range(3)]
    assert len(set(zip(*three, strict=True))) == count**3
    assert {0x0000, 0x8000, 0x0001, 0x03FF, 0x7BFF, 0xFBFF, 0x7C00, 0xFC00, 0x7E00} <= set(three[0].tolist())


def test_a_range_plants_its_bounds_and_extras_in_a_quarter_of_the_places():
    values = array("float32:40000:-1..1,nan,inf")
    for planted in (values == -1, values == 1, np.isnan(values), np.isinf(values)):
        assert planted.mean() == pytest.approx(1 / 16, abs=0.005)
    assert np.isnan(array("float32:5:-1..1,nan,inf")).any()


def test_a_whole_range_covers_every_magnitude():
    decades = np.log10(np.abs(array("float32:4000:-3.4e38..3.4e38")))
    assert np.histogram(decades, bins=range(-35, 40, 5))[0].min() > 100


def test_constants_are_exact():
    assert np.signbit(array("float16:9:-0.0")).all()
    assert array("int64:2:9223372036854775807").tolist() == [2**63 - 1] * 2


@pytest.mark.parametrize("text, cause", [("float17:4", "dtype"), ("half:4x", "not a shape"), ("half:4:big", "fill")])
def test_a_bad_spec_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Filled.parse(text)
