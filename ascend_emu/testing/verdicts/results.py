"""The verdict on one case."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ascend_emu.errors import Fault
from ascend_emu.testing.numerics.report import Comparison

Status = Literal["passed", "failed", "error", "skipped"]

_DEFERRED = (
    "failed in a way that the older emulator did not test, which counts once the baseline is updated; "
    "mend the kernel, refuse such calls in `outputs`, or declare dtypes= or tolerance="
)


@dataclass
class Result:
    suite: str
    name: str
    status: Status = "passed"
    problems: list[str] = field(default_factory=list)  # other than faults and mismatches; or why it was skipped
    operator: str = ""
    key: int | None = None
    digest: str = ""
    cycles: int | None = None
    seconds: float = 0
    outputs: list[Comparison] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    command: str = ""  # that reproduces a failure in the debugger
    shrunk: "Result | None" = None
    version_1_digests: list[str] = field(default_factory=list)

    @property
    def bad(self) -> bool:
        return self.status in ("failed", "error")

    def fail(self, problem: str, status: Status = "failed") -> "Result":
        self.status = self.status if self.bad else status
        self.problems.append(problem)
        return self

    def run(self, **_: bool) -> "Result":
        """A row that was judged as it was read stands among the cases, and answers as they do."""
        return self

    def verify(self, **_: bool) -> "Result":
        __tracebackhide__ = True
        if self.bad:
            raise AssertionError(f"{self.suite} {self.name}\n{self}".lstrip())
        return self

    @property
    def headline(self) -> str:
        faults = sorted(self.faults, key=lambda fault: fault.severity != "error")
        causes = [
            *(f"{each.name}: {each.reasons[0]}" for each in self.outputs if not each.ok),
            *(problem.splitlines()[0] for problem in self.problems),
            *(f"{fault.kind}: {fault.message}" for fault in faults),
        ]
        return causes[0] if causes else self.status

    def defer(self) -> None:
        """Tell of its failure without counting it."""
        self.notes.append(f"it fails with {self.headline}")
        self.status, self.problems, self.outputs, self.faults = "skipped", [_DEFERRED], [], []
        self.digest, self.command, self.shrunk = "", "", None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "version_1_digests"}

    def __str__(self) -> str:
        parts = [*self.problems, *map(str, self.faults), *(str(each) for each in self.outputs if not each.ok)]
        parts += [f"note: {note}" for note in self.notes if self.bad]
        if self.command:
            parts.append(f"reproduce: {self.command}")
        if self.shrunk:
            worst = [each.worst[0].describe(each.name) for each in self.shrunk.outputs if each.worst]
            worst += [each.cause for each in self.shrunk.outputs if each.cause]
            lines = [f"shrunk to {self.shrunk.name}", self.shrunk.headline, *worst, f"reproduce: {self.shrunk.command}"]
            parts.append("\n".join(lines).replace("\n", "\n  "))
        return "\n".join(parts)
