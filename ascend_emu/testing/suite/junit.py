"""Results as JUnit XML, which CI services display."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ascend_emu.core.stream.waivers import brief, label
from ascend_emu.errors import InputError
from ascend_emu.saving import replacing
from ascend_emu.testing.verdicts.results import Result

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_replaceable(path: Path) -> None:
    """Cases name many more files than the command line does, and none of those is XML."""
    if path.is_file() and path.suffix.lower() != ".xml":
        with suppress(OSError), path.open("rb") as stream:
            if not b"<?xml".startswith(stream.read(5)):
                raise InputError(f"--junit would overwrite {path}, which is not a report; name another file")


def write_junit(path: Path, results: list[Result], unused_waivers: Sequence[str] = ()) -> None:
    root = Element("testsuites", _totals(results), name="ascend-emu regress")
    for title in dict.fromkeys(result.suite for result in results):
        own = [result for result in results if result.suite == title]
        suite = SubElement(root, "testsuite", _totals(own), name=_text(title))
        for result in own:
            names = {"classname": _text(title), "name": _text(result.name)}
            case = SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
            if let_through := [fault for fault in result.faults if fault.severity != "error" or not result.bad]:
                properties = SubElement(case, "properties")
                for fault in let_through:
                    SubElement(properties, "property", name=label(fault), value=_text(brief(fault)))
            if result.status in _TAGS:
                SubElement(case, _TAGS[result.status], message=_text(result.headline)).text = _text(str(result))
            if said := [*result.notes, *map(str, let_through)]:
                SubElement(case, "system-out").text = _text("\n".join(said))
    if unused_waivers and len(root):
        SubElement(root[-1], "system-out").text = _text("\n".join(unused_waivers))
    indent(root)
    with replacing(path) as draft:
        ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)


def _totals(results: list[Result]) -> dict[str, str]:
    count = Counter(result.status for result in results)
    totals = {"tests": len(results), "failures": count["failed"], "errors": count["error"], "skipped": count["skipped"]}
    return {name: str(value) for name, value in totals.items()} | {"time": f"{sum(r.seconds for r in results):.3f}"}


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
