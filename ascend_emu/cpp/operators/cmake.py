"""Reads the commands of CMake files, without running them. Conditions are not followed."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|#\[\[.*?\]\]|#[^\n]*', re.DOTALL)
_COMMAND = re.compile(r'(\w+)\s*\(((?:"[^"]*"|[^()"])*)\)')
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KEYWORD = re.compile(r"(?!(?:TRUE|FALSE|ON|OFF|YES|NO)$)[A-Z_]+")


class Command(NamedTuple):
    name: str
    words: list[str]

    def after(self, keyword: str) -> list[str]:
        """The words from a keyword up to the next."""
        rest = self.words[self.words.index(keyword) + 1 :] if keyword in self.words else []
        return rest[: next((k for k, word in enumerate(rest) if _KEYWORD.fullmatch(word)), None)]


def text_of(path: Path) -> str:
    """Only the ASCII of a source matters here, so any encoding will do."""
    return path.read_text("utf-8-sig", errors="replace")


def commands(files: Iterable[Path]) -> Iterator[Command]:
    variables: dict[str, str] = {}

    def value_of(found: re.Match[str]) -> str:
        return variables.get(found[1], "")

    for file in filter(Path.is_file, files):
        variables |= dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), str(file.parent))
        for name, arguments in _COMMAND.findall(_STRING_OR_COMMENT.sub(r"\1", text_of(file))):
            words = (_VARIABLE.sub(value_of, quoted + bare) for quoted, bare in _WORD.findall(arguments))
            command = Command(name.lower(), [each for word in words for each in word.split(";") if each])
            if command.name == "set" and command.words:
                variables[command.words[0]] = ";".join(command.words[1:])
            yield command


def is_true(word: str) -> bool:
    return word.lower() not in ("false", "off", "no", "0")
