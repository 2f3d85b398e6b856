"""From a case file of any format to a suite."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ascend_emu.chips import Chip
from ascend_emu.cpp.operators.folder import plain
from ascend_emu.errors import InputError
from ascend_emu.testing.casefiles.atk import read_atk
from ascend_emu.testing.casefiles.binding import bind
from ascend_emu.testing.casefiles.json_records import Record, parse_cases
from ascend_emu.testing.casefiles.listing import BadValue, Listing, NoCase
from ascend_emu.testing.casefiles.msopst import read_msopst
from ascend_emu.testing.casefiles.ttk import read_ttk
from ascend_emu.testing.inputs.targets import Target, installed
from ascend_emu.testing.verdicts.case import Case, Suite
from ascend_emu.testing.verdicts.results import Result

Binder = Callable[[Listing, Target, Chip, str, int], Case | Result]

_MOST_BYTES = 64 << 20


def is_case_file(name: str) -> bool:
    if name.lower().endswith((".xlsx", ".xls")):
        raise InputError(f"{name}: save the sheet as CSV UTF-8")
    return name.lower().endswith((".csv", ".tsv", ".txt", ".json"))


@dataclass(frozen=True)
class CaseFile:
    """It carries the file's text, so that any worker can read it."""

    path: Path
    text: str

    @classmethod
    def open(cls, path: Path, encoding: str = "utf-8-sig") -> "CaseFile":
        try:
            if path.stat().st_size > _MOST_BYTES:
                raise InputError(f"{path} is larger than {_MOST_BYTES >> 20} MiB")
            return cls(path, path.read_text(encoding))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path}: {error}; save it as UTF-8, or give --encoding (gbk, utf-16 ...)") from None

    @property
    def name(self) -> str:
        return self.path.name

    def listings(self, chip: Chip, seed: int = 0) -> Iterator[Listing | NoCase]:
        if self.path.suffix.lower() != ".json":
            yield from read_ttk(self.path, self.text, chip)
            return
        cases = parse_cases(self.path, self.text)
        keys = {key.strip().lower() for case in cases if isinstance(case, dict) for key in case}
        if cases and not keys & {"inputs", "input_desc"}:
            raise InputError(f"{self.path} is not a case file: no entry has ATK's inputs or msOpST's input_desc")
        for number, case in enumerate(cases, 1):
            try:
                record = Record(f"{self.path}, entry {number}", case)
                if "input_desc" in keys and "inputs" not in record.fields:
                    yield from read_msopst(record, number, seed, self.path.parent)
                else:
                    yield from read_atk(record, number, seed)
            except (BadValue, RecursionError) as error:
                yield NoCase(f"case {number}", "error", str(error))

    def suite(
        self, chip: Chip, seed: int = 0, operators: Mapping[str, Target] | None = None, binder: Binder = bind
    ) -> Suite:
        """A case for each that is listed, or a result if it is bad or left out. `operators` adds to those installed.

        This runs the operators' own code.
        """
        own = {target.load().name: target for target in (operators or {}).values()} | dict(operators or {})
        theirs = {name: Target(name, name) for name in installed()}
        offers = [{plain(name): target for name, target in each.items()} for each in (own, theirs)]
        suite = Suite(self.name)
        for each in titled(self.listings(chip, seed)):
            title = each.title
            if isinstance(each, NoCase):
                suite.cases.append(Result(suite.name, title, each.status, [each.reason]))
            elif target := next((o[plain(n)] for o in offers for n in each.operators if plain(n) in o), None):
                suite.cases.append(binder(each, target, chip, suite.name, seed))
                suite.notes += [note for note in each.notes if note not in suite.notes]
            else:
                problem = (
                    f"{each.operator_where or each.where}: unknown operator {each.operators[0]!r}; "
                    f"there are {', '.join(own | theirs)}; "
                    f"name yours with --operator {each.operators[0]}=FILE.py:NAME"
                )
                suite.cases.append(Result(suite.name, title, "error", [problem]))
        return suite


def titled(listings: Iterable[Listing | NoCase]) -> Iterator[Listing | NoCase]:
    """With a number after each title that has been used before."""
    times = Counter[str]()
    for each in listings:
        times[each.title] += 1
        title = each.title + (f" #{times[each.title]}" if times[each.title] > 1 else "")
        yield each._replace(title=title) if isinstance(each, NoCase) else replace(each, title=title)
