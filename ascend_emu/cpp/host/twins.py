"""Host and device may each have a function of one name and signature. Here both are compiled at once."""

import re
from collections.abc import Collection, Iterator

from ascend_emu.cpp.diagnostics import CompileError, is_ours
from ascend_emu.cpp.host.chevrons import Survey, tokens_of
from ascend_emu.cpp.markers import KERNEL
from ascend_emu.ir import read

_ON_DEVICE = re.compile(rb"__(?:aicore|global|sim[dt]_(?:vf|callee))__")
_REDEFINED = re.compile(r"redefinition of '(\w+)'\n(.*)\n.*previous definition is here\n(.*)")  # with both lines


def set_apart(error: CompileError, survey: Survey) -> str | None:
    """If what was redefined is a twin, renames the device's in the survey's texts. Returns the old name."""
    found = _REDEFINED.search(str(error))
    if not found or sum(bool(_ON_DEVICE.search(line.encode())) for line in found.groups()[1:]) != 1:
        return None
    texts = {path: survey.changed.get(path) or path.read_bytes() for path in sorted(survey.files)}
    changed = {path: new for path, text in texts.items() if (new := _renamed(text, found[1].encode())) != text}
    survey.changed.update(changed)
    return found[1] if changed else None


def refuse_crossing(ir: str, names: Collection[str]) -> None:
    """A call in a macro's body, or in a function that is not marked for the device, has not been renamed."""
    if not names:
        return
    module = read(ir)
    for symbol in module.reachable(module.annotated(KERNEL)):
        if symbol in module.functions and (number := module.functions[symbol].subprogram) is not None:
            node = module.debug[number]
            if (name := (node["name"] or "").partition("<")[0]) in names and not is_ours(node.file):
                message = f"a kernel would call this, the host's {name}, through a macro or an unmarked function"
                cure = f"give the device's {name} a name of its own"
                raise CompileError(f"{node.file}:{node['line']}: error: {message}; {cure}", node.file, node["line"])


def _renamed(text: bytes, name: bytes) -> bytes:
    ends = [*_calls_on_device(text, name)] if name in text else []
    return b"_on_device".join(text[start:stop] for start, stop in zip([0, *ends], [*ends, len(text)], strict=True))


def _calls_on_device(text: bytes, name: bytes) -> Iterator[int]:
    """Where the name ends, in the heads and bodies of device functions."""
    tokens, depth = tokens_of(text), None  # of braces, within such a function
    for before, token, after in zip([None, *tokens], tokens, tokens[1:], strict=False):
        word, previous = token[0], before and before[0]
        if depth is None:
            depth = 0 if _ON_DEVICE.fullmatch(word) and b"__host__" not in (previous, after[0]) else None
        elif word == name and after[0] in (b"(", b"<") and previous not in (b".", b"->"):
            yield token.end()
        else:
            depth += (word == b"{") - (word == b"}")
            depth = None if word in (b"}", b";") and not depth else depth
