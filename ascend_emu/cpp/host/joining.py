"""Joins the device code of several files. LLVM may abort, so this file is also the script of a process that runs it."""

import sys

from ascend_emu.cpp import cache, markers
from ascend_emu.cpp.host.system import run_tool
from ascend_emu.ir import read


def joined(own: str, *others: str) -> str:
    """The first IR; with the others, if its kernels use anything that they define."""
    if not others:
        return own
    module = read(own)
    reached = module.reachable(module.annotated(markers.KERNEL))
    wanted = {
        name
        for name in reached
        if name not in module.functions and "external" in module.variables.get(name, "external")
    }
    if not any(wanted & {*each.functions, *each.variables} for each in map(read, others)):
        return own
    key = cache.key_of([__name__, own, *others])
    if not (entry := cache.load(key)):
        entry = cache.Entry(run_tool([sys.executable, "-P", __file__], "\0".join([own, *others])), {})
        cache.store(key, entry)
    return entry.text


if __name__ == "__main__":
    import llvmlite.binding as llvm

    first, *others = map(llvm.parse_assembly, sys.stdin.buffer.read().decode().split("\0"))
    for other in others:
        first.link_in(other)
    sys.stdout.buffer.write(str(first).encode())
