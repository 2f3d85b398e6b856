"""No speed-up changes what the user is told: neither a bit of the result nor a fault."""

import os

import pytest
from differential import ways
from differential.programs import program

SEEDS = range(int(os.environ.get("ASCEND_EMU_SEEDS", 80)))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_gives_the_plain_answer(seed, tmp_path):
    made = program(seed)
    launch = made.load(tmp_path / f"random_{seed}.py"), made.cores, made.data(seed)
    options = {"chip": made.chip, "auto_sync": made.auto_sync}
    for check, others in [
        (True, [ways.cold, ways.fused, ways.threaded, ways.replayed]),
        ("warn", [ways.cold, ways.fused, ways.replayed, ways.debugged]),
    ]:
        expected = ways.plain(*launch, check=check, **options)
        for way in others:
            found, told = way(*launch, check=check, **options), f"{way.__name__}, check={check}, {options}"
            assert found.faults == expected.faults, told
            assert found.bits == expected.bits, told
    if not seed % 2:
        assert not expected.faults
    unchecked = ways.plain(*launch, check=False, **options) if seed % 2 else expected
    assert ways.fused(*launch, check=False, **options) == unchecked


def test_the_slips_make_faults_of_every_kind(tmp_path):
    kinds = set()
    for seed in range(1, 80, 2):
        made = program(seed)
        kernel = made.load(tmp_path / f"random_{seed}.py")
        answer = ways.cold(kernel, made.cores, made.data(seed), chip=made.chip, auto_sync=made.auto_sync)
        kinds |= {kind for kind, *_ in answer.faults}
    assert kinds >= {"race", "bounds", "uninitialized"}
