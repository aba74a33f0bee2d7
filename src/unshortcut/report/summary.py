"""The first screen of a page: the decision, its reason and the next step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

from unshortcut.evidence.gate import Decision
from unshortcut.report.tables import Table
from unshortcut.stored.mapping import ResultSchema, map_to_key
from unshortcut.stored.opening import OpeningSchema


class Quote(NamedTuple):
    """An example text with a note. `cue` is a substring of `text` to highlight."""

    text: str
    note: str
    cue: str = ""


class Bar(NamedTuple):
    """A bar of a chart. `status` is a verdict, which sets its color."""

    name: str
    value: float
    status: str = ""


@dataclass(frozen=True)
class Chart:
    """A bar chart. Each of `groups` has a name and its bars, and all share one scale."""

    title: str
    groups: Sequence[tuple[str, Sequence[Bar]]]

    @property
    def max_value(self) -> float:
        """The value of a full-length bar."""
        return max([1, *(bar.value for _, bars in self.groups for bar in bars)])


@dataclass(frozen=True)
class Summary:
    """The content of a first screen.

    Attributes:
        decision: Whether to ship the model.
        headline: The main result.
        reason: The reason for `decision`.
        next_step: What to do. Backticks mark code.
        accuracy: A sentence on the model's accuracy, unless `tables` has it.
        effects: A sentence on the effect of each shortcut.
        quotes: Examples of the first shortcut.
        chart: Its effect, in percent.
        warning: A weakness of the model that does not affect `decision`.
        tables: The tables that follow the reason.
    """

    stored_schema: ClassVar[type[ResultSchema]] = OpeningSchema

    decision: Decision
    headline: str
    reason: Annotated[str, map_to_key("why")]
    next_step: Annotated[str, map_to_key("step")]
    accuracy: Annotated[str, map_to_key("cost")] = ""
    effects: Annotated[Sequence[str], map_to_key("harms")] = ()
    quotes: Sequence[Quote] = ()
    chart: Annotated[Chart | None, map_to_key("picture")] = None
    warning: str = ""
    tables: Sequence[Table] = ()


def replace_summary(page: str, summary_html: str) -> str:
    """Return `page` with another first screen. Users' texts are escaped, so none has the marks."""
    before, _, remainder = page.partition("<!--opening-->")
    return before + summary_html + remainder.partition("<!--/opening-->")[2]
