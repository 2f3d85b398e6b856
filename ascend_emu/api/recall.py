"""A routine that is called again on the same operands issues the same records, so they need encoding only once."""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary

from ascend_emu.core.stream.scalar_unit import Grid, ScalarUnit
from ascend_emu.core.stream.sites import here

_MOST_CALLS = 1024
_launches: WeakKeyDictionary[Grid, dict[Hashable, list[bytes]]] = WeakKeyDictionary()


def issue_or_recall(core: ScalarUnit, key: Hashable, routine: Callable[..., None], *arguments: Any) -> None:
    """`key` must hold all that the routine's records depend on within a launch, besides the core's mode and line."""
    known, records = _launches.setdefault(core.grid, {}), core.records
    key = (key, core.ops.mode, here())
    recalled = known.get(key)
    if recalled is not None and len(records) + len(recalled) < core.limit:
        if core.witness:
            core.witness.see_again(recalled)
        records += recalled
        return
    first, handed_in = len(records), core.handed_in
    routine(*arguments)
    if core.handed_in == handed_in and len(known) < _MOST_CALLS:
        known[key] = records[first:]
