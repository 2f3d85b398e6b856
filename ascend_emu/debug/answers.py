"""What the debugger's questions return: plain data that shows itself as text."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.text import Text

from ascend_emu.debug import views
from ascend_emu.debug.rounding import Culprit
from ascend_emu.debug.why import Link

_MOST_CULPRITS = 8


class Report(str):
    """Text that a notebook or a terminal shows in colour."""

    styled: Text

    @classmethod
    def of(cls, lines: Iterable[Text]) -> "Report":
        styled = Text("\n").join(lines)
        report = cls(styled.plain)
        report.styled = styled
        return report

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        console = Console(file=io.StringIO(), record=True, force_jupyter=False)
        console.print(self.styled, soft_wrap=True)
        return console.export_html(inline_styles=True, code_format="<pre>{code}</pre>")


class Answer:
    def lines(self) -> Iterator[Text]:
        raise NotImplementedError

    @property
    def report(self) -> Report:
        return Report.of(self.lines())

    def __repr__(self) -> str:
        return self.report

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Chain(Answer, list[Link]):
    """The links behind a value."""

    @property
    def inputs(self) -> dict[str, np.generic]:
        """The elements of the launch's inputs that it comes from."""
        return {link.element: link.value for link in self if link.is_input}

    def lines(self) -> Iterator[Text]:
        return views.chain(self)


@dataclass(repr=False)
class Errors(Answer):
    """The lines at which an element's error enters, the worst first."""

    element: Link
    exact: float | None  # what its chain gives in float64, if that can be known
    expected: float | None
    culprits: list[Culprit]
    is_whole: bool  # the chain was followed to its ends

    @property
    def is_explained(self) -> bool:
        """Whether float64 would have come much nearer to what is expected, or may have."""
        if self.exact is None:
            return True
        if self.expected is None or not np.isfinite(self.expected):
            return self.expected is None or str(self.exact) == str(self.expected)
        return bool(np.isfinite(self.exact)) and not (
            abs(self.exact - self.expected) > abs(float(self.element.value) - self.expected) / 2
        )

    @property
    def headline(self) -> str:
        """The top line's story, or else that rounding is not to blame; empty if neither is known."""
        name = self.element.element
        if self.culprits and self.is_explained:
            top = self.culprits[0]
            return f"the error of {name} enters at {top.file}:{top.line}: {top.instruction}, {top.reason}"
        if self.is_explained or not self.is_whole:
            return ""
        return f"rounding is not the cause: in float64 too, the instructions behind {name} give {self.exact:.7g}"

    def lines(self) -> Iterator[Text]:
        wanted = "" if self.expected is None else f", and {self.expected:.7g} is expected"
        exact = "" if self.exact is None else f". In float64 it would be {self.exact:.7g}"
        yield Text(f"{self.element.element} is {self.element.text}{exact}{wanted}.")
        if self.exact is None:
            yield Text("The scalar unit's values are too far off to say what float64 would give.", "dim")
        if not self.is_explained:
            yield Text(f"Rounding does not explain that; `why {self.element.element}` shows what is computed.", "red")
        yield from views.table(
            (f"#{k}", f"adds {each.error:.2g}", Text(each.instruction or "", "bold"), _place(each), each.reason)
            for k, each in enumerate(self.culprits[:_MOST_CULPRITS], 1)
        )
        if not self.is_whole:
            yield Text("The chain is too long to follow whole, so its earliest values are taken as exact.", "dim")


@dataclass(repr=False)
class Divergence(Answer):
    """Where a kernel parts from a good version of it."""

    element: Link  # of an output,
    expected: Link  # and of the good version's
    wrong: Link  # the first wrong value behind it
    counterpart: Link | None

    def lines(self) -> Iterator[Text]:
        yield Text(f"{self.element.element} is {self.element.text}, and the good version gives {self.expected.text}.")
        if self.wrong.position is None and self.counterpart:
            given = f"{self.wrong.element} = {self.wrong.text}, and the good version has {self.counterpart.text}"
            yield Text(f"The inputs differ already: {given}.", "red")
        elif self.wrong.position is None:
            yield Text("Nothing wrote it.", "red")
        sides = ("first wrong value:", self.wrong), ("its counterpart:", self.counterpart)
        yield from views.table(
            (title, f"{link.element} = {link.text}", Text(link.instruction, "bold"), _place(link), _from(link))
            for title, link in sides
            if link and link.instruction
        )
        if all(link and [each.is_input for each in link.sources] == [True] for _, link in sides):
            store = _place(self.element)
            yield Text.assemble("If that is the right input to read, the store at ", store, " goes to the wrong place.")


def _from(link: Link) -> str:
    sources = [*(f"{each.element} = {each.text}" for each in link.sources), *link.notes]
    return f"from {', '.join(sources)}" if sources else ""


def _place(link: Link) -> Text:
    return Text(f"{os.path.basename(link.file)}:{link.line}", "green")
