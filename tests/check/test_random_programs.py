"""The race detector against a brute-force oracle."""

import random
from collections import Counter
from functools import partial

import numpy as np
import pytest
from check.kit import F32, faults, load, ramp, ub
from check.oracle import ALL, MTE2, MTE3, Event, S, V, cache_races, cells, races_between, races_within
from harness import A910, A950

import ascend_emu as ae

UB_ITEMS, GM_ITEMS = 96, 160
LINES = [cells("GM", start, 16) for start in range(0, GM_ITEMS, 16)]
NAMES = ["S", "V", "MTE2", "MTE3"]


def whole_blocks(count):
    return -(-count // 8) * 8


def work(rng, core):
    """An instruction: its event, and a function of (tile, gm) that issues it."""
    count, rows, kind = rng.randint(1, 12), rng.randint(1, 2), rng.choice("vvviiooarwRWF")
    at, other = (8 * rng.randrange(8) for _ in range(2))
    far, gap = rng.randrange(40) + 40 * core * rng.choice([1, 2, 2]) % 120, rng.randrange(6)
    there, bursts = cells("GM", far, count, rows, count + gap), (rows, 4 * count)
    if kind == "v":
        other = at if abs(at - other) < 16 else other
        event = Event(V, reads=cells("UB", other, count), writes=cells("UB", at, count))
        return event, lambda tile, gm: ae.Adds(tile[at], tile[other], rng.random(), count)
    if kind == "i":
        event = Event(MTE2, reads=there, writes=cells("UB", at, rows * whole_blocks(count)))
        padding = (True, 0, -count % 8, 1)
        return event, lambda tile, gm: ae.DataCopyPad(tile[at], gm[far], (*bursts, 4 * gap, 0), padding)
    if kind in "oa":

        def send(tile, gm):
            ae.SetAtomicAdd(F32) if kind == "a" else None
            ae.DataCopyPad(gm[far], tile[at], (*bursts, 0, 4 * gap))
            ae.DisableDmaAtomic()

        return Event(
            MTE3, reads=cells("UB", at, count, rows, whole_blocks(count)), writes=there, atomic=kind == "a"
        ), send
    index, space = (at + count, "UB") if kind.islower() else (far, "GM")
    line = cells("GM", index // 16 * 16, 16 * (space == "GM"))
    if kind == "F":
        size = rng.choice(list(ae.CacheLine))
        event = Event(S, "flush", lines=-1 if size else line)
        return event, lambda tile, gm: ae.DataCacheCleanAndInvalid(gm[index], entireType=size)
    if kind in "rR":
        return Event(S, reads=cells(space, index, 1), lines=line), lambda *both: both[space == "GM"].GetValue(index)
    event = Event(S, writes=cells(space, index, 1), lines=line)
    return event, lambda *both: both[space == "GM"].SetValue(index, rng.random())


def handover(rng, source, target):
    """Steps that often, but not always, order `target` after `source`."""
    chance = rng.random()
    if chance < 0.25:
        return [(Event(ALL, "barrier"), lambda *_: ae.PipeBarrier(ae.PIPE_ALL))]
    if source == target:
        barrier = [ae.PIPE_V, ae.PIPE_MTE2, ae.PIPE_MTE3][source - 1]
        return [(Event(source, "barrier"), lambda *_: ae.PipeBarrier(barrier))] if source and chance < 0.9 else []
    if chance < 0.4:
        third = rng.choice([pipe for pipe in range(4) if pipe not in (source, target)])
        return handover(rng, source, third) + handover(rng, third, target)
    event = ae.HardEvent[f"{NAMES[source]}_{NAMES[target]}"]
    return [
        (Event(source, "signal", event), lambda *_: ae.SetFlag(event, 1)),
        (Event(target, "wait", event), lambda *_: ae.WaitFlag(event, 1)),
    ] * (chance < 0.92)


def program(rng, core, phases):
    steps, last = [], V
    for phase in range(phases):
        steps += [(Event(ALL, "SyncAll"), lambda *_: ae.SyncAll())] * (phase > 0)
        for _ in range(rng.randint(2, 8)):
            step = work(rng, core)
            between = handover(rng, last, step[0].pipe)
            early = len(steps) - (
                len(between) == 2 and rng.random() < 0.15 and bool(steps) and steps[-1][0].role == "work"
            )
            steps[early:early] = between[:1]  # a flag that is set one instruction too soon
            steps += [*between[1:], step]
            last = step[0].pipe
    return steps


def kernel(programs, seeds, gm):
    tile = load(ub(0, UB_ITEMS), seeds[ae.GetBlockIdx() * UB_ITEMS], UB_ITEMS)
    for _, issue in programs[ae.GetBlockIdx()]:
        issue(tile, gm)


def could_agree(a, b):
    """Plain copies out that overlap only there may carry the same bytes."""
    return a is not b and a.pipe == b.pipe == MTE3 and not a.atomic and not b.atomic


@pytest.mark.parametrize("auto_sync", [True, False])
@pytest.mark.parametrize(("chip", "cores"), [(A910, 1), (A950, 1), (A910, 2), (A950, 3)])
def test_the_detector_agrees_with_the_oracle(chip, cores, auto_sync):
    verdicts = Counter()
    for seed in range(150):
        rng = random.Random(seed)
        phases = rng.randint(1, 2)
        programs = [program(rng, core, phases) for core in range(cores)]
        events = [[event for event, _ in steps] for steps in programs]
        races = [race for each in events for race in races_within(each, auto_sync=auto_sync, orders_v=chip == A950)]
        races += races_between(events) + [(each, each) for each in cache_races(events, LINES, auto_sync=auto_sync)]
        arrays = ramp(cores * UB_ITEMS) + 0.5, -ramp(GM_ITEMS)
        found = faults(partial(kernel, programs), *arrays, block_dim=cores, chip=chip, auto_sync=auto_sync)
        errors = [fault for fault in found if fault.severity == "error"]
        assert {fault.kind for fault in errors} <= {"race"}
        if races and not errors and all(could_agree(*race) for race in races):
            verdicts["equal bytes"] += 1
            continue
        assert bool(errors) == bool(races), (seed, races, errors)
        verdicts[bool(races)] += 1
    assert min(verdicts[True], verdicts[False]) >= 15
    assert verdicts["equal bytes"] <= 2


def test_every_byte_of_a_block_has_its_own_history():
    def kernel(x, read, written):
        tile = load(ub(0, 64, np.uint8), x, 64)
        ae.DataCopyPad(x, tile, (1, read, 0, 0))
        tile.SetValue(written, 1)

    for read, written in [(end, end - back) for end in (1, 31, 32, 33, 63) for back in (0, 1)]:
        found = faults(kernel, np.zeros(64, np.uint8), read, written, auto_sync=False)
        assert [fault.bytes for fault in found] == ([(written, read)] if written < read else [])


@pytest.mark.parametrize("seed", range(100))
def test_masked_writes_race_exactly_on_their_lanes(seed):
    rng = random.Random(seed)
    masks = [
        rng.getrandbits(64) & rng.choice([-1, rng.getrandbits(64), 0x5555_5555_5555_5555, 2**50 - 1]) for _ in range(3)
    ]
    writes = [
        (rng.choice(masks), 8 * rng.randrange(4), rng.randint(1, 3), rng.choice([2, 8, 9]))
        for _ in range(rng.choice([1, 3, 80]))
    ]
    fenced, index = rng.randint(0, len(writes) - 1), rng.randrange(200)

    def kernel():
        tile = ub(0, 256)
        for number, (mask, start, repeats, stride) in enumerate(writes):
            number == fenced and ae.PipeBarrier(ae.PIPE_ALL)
            ae.Duplicate(tile[start], 1, [mask, 0], repeats, 1, stride)
        tile.SetValue(index, 2)

    is_written = any(
        0 <= (lane := index - start - 8 * stride * repeat) < 64 and mask >> lane & 1
        for mask, start, repeats, stride in writes[fenced:]
        for repeat in range(repeats)
    )
    assert [fault.bytes for fault in faults(kernel, auto_sync=False)] == [(4 * index, 4 * index + 4)] * is_written
