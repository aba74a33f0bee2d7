"""Schemas of the summary that opens a study's report."""

from typing import Any

from pydantic import Field, field_validator

from unshortcut.stored.findings import Decision
from unshortcut.stored.mapping import ResultSchema
from unshortcut.stored.migrations import add_quote_cues


class ChartSchema(ResultSchema):
    """A bar chart. Each group has a title, and bars of a name, a percentage and a verdict."""

    title: str
    groups: list[tuple[str, list[tuple[str, float, str]]]]


class TableRowSchema(ResultSchema):
    """A row of formatted cells. `status` is a verdict, which sets a color."""

    cells: list[str]
    status: str
    is_folded: bool


class TableSchema(ResultSchema):
    """A table whose first `text_column_count` columns hold text."""

    header: list[str]
    rows: list[TableRowSchema]
    title: str
    caption: str
    text_column_count: int


class OpeningSchema(ResultSchema):
    """The file `report/opening.json`. Each quote is a text, a note and a cue to highlight."""

    decision: Decision
    headline: str
    why: str
    cost: str
    step: str
    harms: list[str] = Field(default_factory=list)
    quotes: list[tuple[str, str, str]] = Field(default_factory=list)
    picture: ChartSchema | None = None
    warning: str = ""
    tables: list[TableSchema] = Field(default_factory=list)

    @field_validator("quotes", mode="before")
    @classmethod
    def _migrate_quotes(cls, quotes: Any) -> Any:
        return add_quote_cues(quotes) if isinstance(quotes, list) else quotes
