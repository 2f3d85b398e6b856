import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu.tune import space


@pytest.mark.parametrize(
    "typed", ["t=2,4,8", " t = 2, 4, 8, ", "t=2;4;8", "t=2 4 8", "t=2..8x2", "t=2 .. 15 X 2", "t=2..8*2", "t=2,4..8+4"]
)
def test_values_as_people_type_them(typed):
    assert space.parse([typed]) == {"t": [2, 4, 8]}


def test_values_need_not_be_integers():
    assert space.parse(["a=0.5,True,half", "b=1..3"]) == {"a": [0.5, True, "half"], "b": [1, 2, 3]}


@pytest.mark.parametrize("typed", ["t", "t=", "=1", "a b=1", "t=4..1", "t=0..8x2", "t=1..8x1", "t=1..8+0", "t=1..x"])
def test_a_bad_list_is_named(typed):
    with pytest.raises(ae.InputError, match=re.escape(typed.split("=")[-1] or typed)):
        space.parse([typed])


def test_an_endless_range_is_refused():
    with pytest.raises(ae.InputError, match="10000 values"):
        space.checked(space.parse([f"t=1..{10**15}"]))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 300))
def test_the_budget_is_spent_on_different_choices(lengths, budget):
    values, tried = {f"p{k}": list(range(length)) for k, length in enumerate(lengths)}, []
    space.explore(values, budget, lambda choice: tried.append(tuple(choice.values())) or sum(choice.values()) % 5)
    assert len(set(tried)) == len(tried) == min(budget, math.prod(lengths))


def test_a_valley_is_found_among_many_more_choices_than_the_budget():
    tried = []

    def cost(choice):
        tried.append(choice)
        return abs(choice["a"] - 7) + abs(choice["b"] - 13) + abs(choice["c"] - 2)

    space.explore({name: list(range(20)) for name in "abc"}, 300, cost)
    assert {"a": 7, "b": 13, "c": 2} in tried
