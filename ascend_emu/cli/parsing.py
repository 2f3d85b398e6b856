"""Reading one command's arguments."""

import argparse
import sys
from types import ModuleType
from typing import NoReturn

from ascend_emu.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise InputError(message)


def arguments(name: str, command: ModuleType, words: list[str]) -> argparse.Namespace:
    """Each command has a parser of its own, since subparsers would refuse an option that stands between two inputs."""
    if hasattr(command, "parse"):
        return command.parse(words)
    parser = _Parser(
        f"ascend-emu {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args([*map(_shielded, words[:end])])
    args.passed_on = words[end + 1 :]
    if hasattr(args, "inputs"):
        args.inputs = [word.removeprefix(" ") for word in args.inputs]
    elif args.passed_on:
        parser.error(f"unrecognized arguments: {' '.join(args.passed_on)}")
    return args


def _shielded(word: str) -> str:
    """A space in front keeps argparse from taking a number such as -1e-3 or -inf for an option."""
    try:
        float(word)
    except ValueError:
        return word
    return f" {word}" if word.startswith("-") else word
