"""Compile C++ as the vendor's compiler does, into programs that run on the emulator.

examples:
  ascend-emu cc add.asc -o demo --npu-arch=dav-2201 && ./demo
  ascend-emu cc test_add.cpp add.cpp -o tests --npu-soc=Ascend910B1 -lgtest_main -lgtest
  cmake .. -DCMAKE_PREFIX_PATH=$(ascend-emu cc --cmake-dir)

options:
  --npu-arch=dav-N     2201, 3510, 2002 or 3002 (default 3510)
  --npu-soc=NAME       one chip of it; also --chip NAME
  --cce-auto-sync=off  do not assume the ordering that the vendor's compiler inserts
  -o FILE              the output
  -c, -dc              make an object; with -dc its kernels may call device code of other files
  -shared, -lib        make a shared or a static library
  -x asc               what follows is AscendC, whatever its suffix
  --cmake-dir          print the folder that holds the CMake package

Clang's and the linker's usual options work too: -I, -D, -U, -include, -std, -O, -MD, -l, -L and others.
"""

import argparse
import sys


def parse(words: list[str]) -> argparse.Namespace:
    """A compiler's options are joined to their values and depend on their order, which argparse cannot express."""
    return argparse.Namespace(words=words)


def execute(args: argparse.Namespace) -> int:
    if {"-h", "-help", "--help"} & set(args.words):
        print(f"usage: ascend-emu cc [OPTION ...] FILE ...\n\n{__doc__}", end="")
        return 0
    from ascend_emu.cli.progress import build_progress
    from ascend_emu.cpp.host import build, flags, home, system

    with build_progress():
        if args.words == ["--cmake-dir"]:
            print(home.lasting_path())
        elif args.words in (["--version"], ["-v"]):
            print(system.run_tool([*system.zig(), "clang", "--version"]), end="")
        else:
            sys.stderr.write(build.build(flags.parse(args.words)))
    return 0
