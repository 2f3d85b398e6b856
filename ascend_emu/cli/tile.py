"""Show an operator's tiling for any shapes, without allocating them.

examples:
  ascend-emu tile my_op/ float16:64x1000 limit=2.5
  ascend-emu tile lerp float16:1000000x70000 float16:70000 float16:1
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from ascend_emu.cli import options
from ascend_emu.cli.output import print_json, print_rows
from ascend_emu.errors import InputError

if TYPE_CHECKING:
    from ascend_emu.cli.target import OperatorCall


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser, programs=False)
    options.add_chip(parser)
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    from ascend_emu.cli.program import is_program
    from ascend_emu.cli.target import OperatorCall, load

    if is_program(args.target):
        raise InputError(f"tile takes an operator, and {args.target} is a program")
    target = load(args)
    if not isinstance(target, OperatorCall):
        raise InputError(f"tile takes an operator, not a script; name one as {args.target}:NAME")
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        report = describe(target)
    if args.json:
        print_json({"ok": True, **report})
    else:
        fields = [(f"  {name}", value) for name, value in _flattened(report["tiling"])]
        size = f"{len(report['tiling_hex']) // 2} bytes"
        print_rows([*rows(report), ("workspace", f"{report['workspace']} bytes"), ("tiling data", size), *fields])
    return 0


def _flattened(struct: dict[str, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        yield from _flattened(value, f"{within}{name}.") if isinstance(value, dict) else [(within + name, value)]


def describe(target: "OperatorCall") -> dict[str, Any]:
    """A call and its plan, as `--json` prints them."""
    from ascend_emu.testing.inputs.calls import several

    op, specs = target.op, target.specs()
    outputs = several(op.outputs(*specs, **target.attrs))
    plan = op.tiling(*specs, chip=target.chip, **target.attrs) if any(each.size for each in outputs) else None
    return {
        "operator": op.name,
        "chip": target.chip.name,
        "cores": target.chip.cores,
        "inputs": dict(zip(op.inputs, target.call.specs(), strict=False)),
        "attributes": target.attrs,
        "outputs": outputs,
        "key": plan and plan.key,
        "meaning": op.meaning(plan) if plan else "the result is empty, so nothing is launched",
        "block_dim": plan.block_dim if plan else 0,
        "workspace": plan.workspace if plan else 0,
        "tiling": plan.data.to_dict() if plan else {},
        "tiling_hex": bytes(plan.data).hex() if plan else "",
    }


def rows(report: dict[str, Any]) -> list[tuple[str, object]]:
    inputs = {name: f"[{', '.join(map(str, x))}]" if isinstance(x, list) else x for name, x in report["inputs"].items()}
    given = ", ".join(f"{name}={value}" for name, value in (inputs | report["attributes"]).items())
    return [
        ("call", f"{report['operator']}({given}) -> {', '.join(map(str, report['outputs']))}"),
        ("chip", report["chip"]),
        ("key", f"{report['key']}  {report['meaning']}".rstrip()),
        ("cores", f"{report['block_dim']} of {report['cores']}"),
    ]
