"""vendor_cases.jsonl holds figures computed by the unmodified host code of hicann/ops-nn and hicann/ops-math."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.tiling import lerp, pow, relu_v2, silu_grad

MODULES = {module.KEYS.name: module for module in (lerp, pow, relu_v2, silu_grad)}
CASES = [json.loads(line) for line in Path(__file__).with_name("vendor_cases.jsonl").read_text().splitlines()]


def tile(case):
    specs = [ae.Spec(each["shape"], each["dtype"]) for each in case["inputs"]]
    return MODULES[case["op"]].tiling(*specs, chip=ae.chip(**case["platform"]))


def overflows_ub(case):
    """Whether the six int32 queue buffers of the vendor's pow tiling exceed UB."""
    is_int32_pow = case["op"] == "pow" and case["key"] // 10**14 == 7
    return is_int32_pow and 6 * 4 * case["tiling"]["elemNum"] > case["platform"]["ub_bytes"]


REFUSED = [case for case in CASES if "refused" in case]
OVERFLOWING = [case for case in CASES if "refused" not in case and overflows_ub(case)]
SOUND = [case for case in CASES if "refused" not in case and not overflows_ub(case)]


def test_the_cases_cover_the_vendors_56_keys():
    ours = {
        (name, key) for name, module in MODULES.items() for key, (route, _) in module.KEYS.table.items() if route.on_950
    }
    assert {(case["op"], case["key"]) for case in SOUND} == ours
    assert (len(ours), len(CASES), len(OVERFLOWING)) == (56, 400, 2)


@pytest.mark.parametrize("op", MODULES)
def test_every_field_and_byte_is_the_vendors(op):
    for case in (case for case in SOUND if case["op"] == op):
        plan = tile(case)
        assert (plan.key, plan.block_dim, plan.workspace) == (case["key"], case["block_dim"], case["workspace"]), case
        assert list(plan.data.to_dict().items()) == list(case["tiling"].items()), case
        numbers = np.hstack(list(case["tiling"].values()))
        layout = "<qii7qQ" if op == "relu_v2" else f"<{len(numbers)}q"
        assert bytes(plan.data) == struct.pack(layout, *numbers), case


def test_what_the_vendor_refuses_is_refused():
    for case in REFUSED:
        with pytest.raises(ae.InputError):
            tile(case)


@pytest.mark.parametrize("case", OVERFLOWING)
def test_int32_pow_stays_within_ub_where_the_vendors_does_not(case):
    plan = tile(case)
    assert (plan.key, plan.data.elemNum) == (case["key"], 10560)
    assert case["tiling"]["elemNum"] == 10624
