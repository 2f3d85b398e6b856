"""Checks the launch behind an estimate, since a kernel with a race often looks faster than its mended form."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from ascend_emu.api.python.unseen import run_unseen
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.core.stream.sites import stack_of
from ascend_emu.dtypes import Spec
from ascend_emu.errors import Fault, KernelFault
from ascend_emu.isa.control import SET_FLAG, WAIT_FLAG
from ascend_emu.runtime.launch import Launch, Outcome
from ascend_emu.timing.model import on_scratch

MOST_BYTES = 1 << 30


class Unchecked(Exception):
    """It says why."""


class _Dropper:
    """A listener that keeps the flags at some sites out of the stream.

    C++ is translated again for a listener, and its sites then have other numbers. So they are told by what they hold.
    """

    def __init__(self, sites: Collection[int]) -> None:
        self._sites, self._stack_of = [*map(stack_of, sites)], cache(stack_of)

    def attach(self, core: ScalarUnit) -> None:
        core.listener = self if self._sites else None

    def hear(self, op: Op, site: int, fields: tuple[Any, ...]) -> bool:
        return op.instruction in (SET_FLAG, WAIT_FLAG) and self._stack_of(site) in self._sites

    def memo(self, count: int) -> None:
        pass

    def hear_again(self, memo: None) -> None:
        pass

    def new_sampler(self) -> None:
        pass


def faults_of(launch: Launch, without: Collection[int] = ()) -> list[Fault]:
    """The errors of a run on copies of its arrays, were the flags at these sites left out."""
    if not launch.settings.check:
        raise Unchecked("checks are off")
    if sum(each.nbytes for each in launch.arrays) > MOST_BYTES:
        raise Unchecked(f"its arrays hold more than {MOST_BYTES >> 30} GiB")
    copy, outcomes = replace(on_scratch(launch), settings=launch.settings.override(check=True)), list[Outcome]()
    run_unseen(copy.kernel, copy.as_passed(), lambda _: outcomes.append(copy.attempt(prepare=_Dropper(without).attach)))
    if not outcomes or not isinstance(outcomes[0].error, KernelFault | None):
        raise Unchecked("its Python cannot run a second time unnoticed")
    # Zeros are no fair indices: a scatter by them leaves junk behind.
    doubts_data = outcomes[0].execution.data_dependent and Spec in map(type, launch.arrays)
    errors = (each for each in outcomes[0].faults if each.severity == "error")
    return [each for each in errors if not doubts_data or each.kind in ("race", "sync")]
