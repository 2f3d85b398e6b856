"""Run a C++ program or a script with every launch checked, or an operator against its reference.

examples:
  ascend-emu run add.asc --chip Ascend910B1 -I include -- its arguments
  ascend-emu run my_op/ float16:64x1000 limit=2.5
  ascend-emu run silu_grad float16:64x1000 float32:1000
  ascend-emu run pow x.npy 2.5 -o y.npy
  ascend-emu run silu input_x.bin:float16:8x2048 --expect golden.bin
  ascend-emu run my_kernel.py --chip Ascend910B1
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_emu.cli import options, settings, tile
from ascend_emu.cli.output import print_json, print_rows
from ascend_emu.cli.session import session
from ascend_emu.errors import Fault, InputError
from ascend_emu.saving import check_outputs

if TYPE_CHECKING:
    from ascend_emu.cli.program import Program
    from ascend_emu.cli.target import OperatorCall, Script
    from ascend_emu.dtypes import Spec
    from ascend_emu.runtime.launch import Launch
    from ascend_emu.testing.inputs.files import Stored

_RECORDING_BYTES = 128 << 20  # past this, the split across cores is not shown
_SHARES_SHOWN = 6


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    add = parser.add_argument
    add("-o", "--output", action="append", default=[], type=Path, metavar="FILE", help="a .npy, .safetensors or .bin")
    add("--expect", action="append", default=[], metavar="FILE", help="compare with this, not with the reference")
    add("--no-compare", action="store_true", help="do not compute the reference")
    add("--walk", action="store_true", help="check only an operator's addresses, so that shapes may be of any size")
    options.add_reference(parser)
    options.add_tolerance(parser)
    options.add_chip(parser)
    settings.add_settings(parser)
    add("--threads", type=int, metavar="N", help="host threads (default: all)")
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    faults: list[Fault] = []
    report = None
    try:
        with session(args) as target:
            report = _run(target, args, faults)
    finally:
        for fault in () if args.json and report else faults:
            print(fault, file=sys.stderr)
    if args.json:
        print_json({**report, "faults": faults})
        return 0 if report["ok"] else 1
    for line in report["unused_waivers"]:
        print(line, file=sys.stderr)
    if "launches" in report:
        waived = sum(fault.severity == "waived" for fault in faults)
        counts = f"launches: {len(report['launches'])}, faults or warnings: {len(faults) - waived}"
        print(f"ascend-emu: {counts}" + f", waived: {waived}" * bool(waived), file=sys.stderr)
    else:
        _print(report)
    return 0 if report["ok"] else 1


def _run(target: "OperatorCall | Script | Program", args: argparse.Namespace, faults: list[Fault]) -> dict[str, Any]:
    from ascend_emu.cli.progress import launch_progress
    from ascend_emu.cli.target import OperatorCall
    from ascend_emu.core.stream import waivers
    from ascend_emu.runtime.settings import current_settings
    from ascend_emu.testing.verdicts.case import collecting

    with collecting(faults):
        if isinstance(target, OperatorCall):
            with launch_progress():
                report = _walk(target, args) if args.walk else _run_operator(target, args)
        else:
            report = _run_launches(target, args)
    chosen, used = current_settings(), [(fault.kind, fault.waiver) for fault in faults]
    return report | {
        "unused_waivers": waivers.unused([*chosen.waivers, *waivers.known()], used) if chosen.check else []
    }


def _run_launches(target: "Script | Program", args: argparse.Namespace) -> dict[str, Any]:
    from ascend_emu.cli.progress import launch_progress
    from ascend_emu.runtime.launch import intercept

    if args.output or args.expect or args.tolerance or args.walk:
        raise InputError(
            f"-o, --expect, --walk and --tolerance are for operators; a {target.noun}'s own options go after --"
        )
    launches = []

    def run(launch: "Launch") -> None:
        launches.append({"kernel": launch.name, "chip": launch.settings.chip.name, "block_dim": launch.blocks})
        with launch_progress():
            launch.run()

    with intercept(run, whole_process=True):
        target.run()
    if not launches and target.noun == "script":  # more likely a file of operators
        raise target.launched_nothing()
    return {"ok": True, target.noun: target.path, "launches": launches}


def _walk(target: "OperatorCall", args: argparse.Namespace) -> dict[str, Any]:
    from ascend_emu.testing.verdicts.walks import prepare_walk, walk

    if args.output or args.expect:
        raise InputError("--walk computes nothing, so -o and --expect have nothing to go on")
    report = tile.describe(target)
    cores = walk(prepare_walk(target.op, target.call, target.chip)) if report["block_dim"] else 0
    against = f"its addresses alone, with {cores} cores followed to their ends"
    return {"ok": True, **report, "split": [], "written": [], "against": against, "comparisons": [], "command": ""}


def _run_operator(target: "OperatorCall", args: argparse.Namespace) -> dict[str, Any]:
    from ascend_emu.testing.inputs.files import check_format, save
    from ascend_emu.testing.verdicts.case import debug_command
    from ascend_emu.testing.verdicts.trial import Trial
    from ascend_emu.testing.verdicts.writers import split

    report = tile.describe(target)
    compares = bool(args.expect or (target.op.reference and not args.no_compare))
    trial = Trial(target.op, target.arrays(with_reference=compares), target.attrs)
    files = _shared_out(args.output, list(trial.outputs), "-o")
    for path, names in files.items():
        check_format(path, [trial.outputs[name].dtype for name in names])
    golden = _expected(args.expect, dict(zip(trial.outputs, report["outputs"], strict=True)))
    check_outputs({"-o": args.output}, [*target.call.files(), *(each.path for each in golden), *args.waivers])
    expected = [each.array() for each in golden]

    recording = trial.run(keep_bytes=_RECORDING_BYTES)
    report["split"] = split(trial.launch, recording) if trial.launch and recording else []
    for path, names in files.items():
        save(path, {name: trial.outputs[name] for name in names})
    found = trial.judge(args.tolerance, expected or None) if compares else []
    ok = all(each.ok for each in found)
    against = ", ".join(args.expect) or ("the reference" if compares else None)
    command = "" if ok else debug_command(target.target, target.call, target.chip, found)
    return {"ok": ok, **report, "written": list(files), "against": against, "comparisons": found, "command": command}


def _shared_out(files: list[Any], names: list[str], option: str) -> dict[Any, list[str]]:
    """One file for all the outputs, or one for each."""
    if len(files) > 1 and len(set(files)) != len(names):
        raise InputError(
            f"the outputs are {', '.join(names)}: give {option} another file for each, or one .safetensors"
        )
    return {file: names if len(files) == 1 else [name] for file, name in zip(files, names, strict=False)}


def _expected(files: list[str], outputs: dict[str, "Spec"]) -> list["Stored"]:
    """Opened before the run, so that a wrong file costs no time."""
    from ascend_emu.dtypes import FLOATS
    from ascend_emu.testing.inputs.files import open_tensor

    found = []
    for file, names in _shared_out(files, list(outputs), "--expect").items():
        if len(names) > 1 and not file.lower().endswith((".safetensors", ".pt", ".pth")):
            raise InputError(f"the outputs are {', '.join(names)}: give --expect a file for each, or one .safetensors")
        for name in names:
            stored = open_tensor(f"{file}:{name}" if len(names) > 1 else file, name=name, like=outputs[name])
            given, wanted = stored.spec, outputs[name]
            wider = (given.dtype in FLOATS) == (wanted.dtype in FLOATS) and given.dtype.itemsize > wanted.dtype.itemsize
            if given.shape != wanted.shape or not (given.dtype == wanted.dtype or wider):
                raise InputError(f"{file} holds {given}, but the output {name} is {wanted}")
            found.append(stored)
    return found


def _print(report: dict[str, Any]) -> None:
    rows = tile.rows(report)
    if shares := report["split"]:
        more = [f"... and {len(shares) - _SHARES_SHOWN} more"] if len(shares) > _SHARES_SHOWN else []
        rows.append(("split", "\n".join([*map(_share, shares[:_SHARES_SHOWN]), *more])))
    rows += [("wrote", path) for path in report["written"]]
    rows += [
        ("against", report["against"] or "nothing"),
        *(("error", each) for each in report["comparisons"] if each.ok),
    ]
    print_rows(rows)
    for each in report["comparisons"]:
        if not each.ok:
            print(f"\nMISMATCH {each}")
    if report["command"]:
        print(f"reproduce: {report['command']}")


def _share(share: dict[str, int]) -> str:
    who = "core {first}:" if share["first"] == share["last"] else "cores {first} to {last}: each"
    return (who + " {elements:,} elements in {tiles} tile" + "s" * (share["tiles"] != 1)).format_map(share)
