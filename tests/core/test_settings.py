import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.runtime.launch import intercept
from ascend_emu.runtime.settings import process_settings

CHIPS = ["Ascend910B1", "Ascend310B1"]
X = np.ones(64, np.float32)


def chip_of_a_launch():
    seen = []
    ae.launch(lambda: seen.append(ae.GetChip().name))
    return seen[0] if seen else None


def test_each_thread_has_its_own():
    both = Barrier(2, timeout=60)

    def work(chip):
        with ae.settings(chip=chip):
            both.wait()
            seen = chip_of_a_launch()
            both.wait()
        return seen

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, CHIPS)) == CHIPS


def test_each_task_has_its_own():
    async def work(chip):
        with ae.settings(chip=chip):
            await asyncio.sleep(0)
            return chip_of_a_launch()

    async def both():
        return await asyncio.gather(*map(work, CHIPS))

    assert asyncio.run(both()) == CHIPS


def test_only_those_of_a_command_reach_other_threads():
    with ThreadPoolExecutor(1) as pool:
        with process_settings(chip=CHIPS[0]), ae.settings(chip=CHIPS[1]), intercept(lambda launch: None):
            assert pool.submit(chip_of_a_launch).result() == CHIPS[0]
        with intercept(lambda launch: None, whole_process=True):
            assert pool.submit(chip_of_a_launch).result() is None
        assert pool.submit(chip_of_a_launch).result() == "Ascend950PR"


def reads_too_soon(x, y, workspace, tiling):
    t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 64, np.float32)
    ae.DataCopy(t, x, 64)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.Abs(t, t, 64)
    t.GetValue(0)  # needs V_S, unless the compiler inserts it
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, t, 64)


def operator(outputs=lambda x: x, **options):
    kernels = {0: reads_too_soon}
    return ae.Operator("op", outputs=outputs, tiling=lambda x, **_: ae.Plan(0, 1), kernels=kernels, **options)


@pytest.mark.parametrize(
    "declared, ambient, called, races",
    [
        (None, None, None, False),
        (False, None, None, True),
        (None, False, None, True),
        (None, None, False, True),
        (False, True, None, False),
        (False, False, True, False),
    ],
)
def test_the_call_outranks_the_settings_and_those_the_operator(declared, ambient, called, races):
    op = operator(auto_sync=declared, replay=True)
    op(X, chip=CHIPS[0], auto_sync=True)  # whose replay must not answer for a stricter call
    with ae.settings(chip=CHIPS[0], auto_sync=ambient):
        if races:
            with pytest.raises(ae.KernelFault, match="race"):
                op(X, auto_sync=called)
        else:
            assert (op(X, auto_sync=called) == X).all()


def test_an_attribute_keeps_a_name_that_a_setting_has_too():
    assert operator().prepare(X, deterministic=True).settings.deterministic
    op = operator(lambda x, *, deterministic=False: ae.Spec(3 if deterministic else 64, x.dtype))
    launch = op.prepare(X, deterministic=True)
    assert (launch.arguments[1].size, launch.settings.deterministic) == (3, None)


def test_a_word_is_not_taken_for_true():
    with pytest.raises(ae.InputError, match="auto_sync must be True or False, not 'off'"):
        ae.launch(lambda: None, auto_sync="off")
