"""Generated cases pass a transformer's operators, and catch each bug that is planted in them."""

import llm_ops
import pytest
import stateful_ops

from ascend_emu.testing import cases

CHIP = "Ascend910B1"
BUGS = [
    (llm_ops.add_rms_norm, "truncates", "toward zero: check the rounding mode"),
    (llm_ops.add_rms_norm, "forgets eps", "outside the bound"),
    (llm_ops.add_rms_norm, "writes zeros for bfloat16", "outside the bound"),
    (llm_ops.add_rms_norm, "takes empty rows", "ZeroDivisionError"),
    (llm_ops.add_rms_norm, "drops a column of wide rows", "outside the bound"),
    (llm_ops.add_rms_norm, "spoils its weights in the third wide row", "only from tile 2 of a core onwards"),
    (llm_ops.layer_norm, "restarts its sum in the third part", "outside the bound"),
    (llm_ops.layer_norm, "races between wide rows", "race"),
    (llm_ops.scatter_cache, "has no cores for no rows", "block_dim"),
    (llm_ops.scatter_cache, "stops after two wide rows", "only elements that were never written"),
    (llm_ops.embedding, "repeats its fourth row", "only tile 4 of a core"),
    (llm_ops.bias_grad, "keeps its second sum", "outside the bound"),
    (llm_ops.sgd, "takes members to be alike", "bounds"),
    (llm_ops.sgd, "stops at an empty member", "weights[2]"),
]
RIGHT = [make() for make in dict.fromkeys(make for make, *_ in BUGS)]


@pytest.mark.parametrize("op", [*RIGHT, stateful_ops.append, stateful_ops.scale_all], ids=repr)
def test_a_right_operator_passes(op):
    assert {case.verify().status for case in cases(op, chip=CHIP)} == {"passed"}


@pytest.mark.parametrize("make, bug, report", BUGS, ids=[bug for _, bug, _ in BUGS])
def test_a_planted_bug_fails(make, bug, report):
    def cost(case):
        return max(each.spec.size // max(each.spec.shape[-1], 1) for each in case.call.tensors()), case.size

    results = (case.run() for case in sorted(cases(make(bug), chip=CHIP), key=cost))
    assert any(report in str(result) for result in results if result.bad)
