"""The table that the pages and the terminal both display, and its text form."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from unshortcut.errors import format_count
from unshortcut.report.text import escape_controls

_FILE_WIDTH = 120  # columns, if the output is not a terminal
# Only a line of hyphens under the header, which every encoding has.
_HEADER_RULE = box.Box("\n".join(["    ", "    ", " -- ", *["    "] * 5]), ascii=True)
STYLES = {
    "shortcut": "bold red",
    "suspect": "bold red",
    "worse": "bold red",
    "new shortcut": "bold red",
    "clear": "green",
    "better": "green",
    "winner": "green",
    "inconclusive": "yellow",
    "accepted": "yellow",
}


@dataclass(frozen=True)
class Row:
    """A table row.

    Attributes:
        cells: The formatted values. A number's confidence interval can be on a second line.
        status: A verdict or an outcome, which sets the color of the second cell.
        is_folded: Whether the terminal omits the row, and a page shows it only on request.
    """

    cells: Sequence[str]
    status: str = ""
    is_folded: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first `text_column_count` columns hold text, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Row]
    title: str = ""
    caption: str = ""
    text_column_count: int = 1

    @property
    def visible_rows(self) -> list[Row]:
        """The rows that are not folded."""
        return [row for row in self.rows if not row.is_folded]


def create_console(file: StringIO | None = None) -> Console:
    """Return a console for `file`, or for standard output, that prints users' text literally."""
    is_terminal = file is None and sys.stdout.isatty()
    return Console(
        file=file,
        markup=False,
        highlight=False,
        emoji=False,
        force_jupyter=False,
        color_system="auto" if is_terminal else None,
        width=None if is_terminal else _FILE_WIDTH,
    )


def print_tables(tables: Iterable[Table], console: Console | None = None) -> None:
    """Print the visible rows of each of `tables`, between its title and its caption."""
    console = console or create_console()
    for table in tables:
        console.print()
        if table.title:
            console.print(Text(escape_controls(table.title), "bold"))
        console.print(_build_rich_table(table))
        if folded_count := len(table.rows) - len(table.visible_rows):
            console.print(f"The HTML report has {format_count(folded_count, 'more row')}.")
        if table.caption:
            console.print(Text(escape_controls(table.caption), "dim"))


def format_tables(tables: Iterable[Table]) -> str:
    """Return `tables` as `print_tables` prints them, without color."""
    buffer = StringIO()
    print_tables(tables, create_console(buffer))
    return "\n".join(line.rstrip() for line in buffer.getvalue().strip("\n").split("\n"))


def _build_rich_table(table: Table) -> RichTable:
    rich_table = RichTable(box=_HEADER_RULE, padding=(0, 1, 0, 0), show_edge=False)

    def build_cell(index: int, value: str, style: str = "") -> Text:
        lines = [value] if index < table.text_column_count else value.split("\n")
        return Text("\n".join(map(escape_controls, lines)), style)

    for index, heading in enumerate(table.header):
        is_text = index < table.text_column_count
        rich_table.add_column(
            build_cell(index, heading), justify="left" if is_text else "right", overflow="fold"
        )
    for row in table.visible_rows:
        rich_table.add_row(
            *(
                build_cell(index, value, STYLES.get(row.status, "") if index == 1 else "")
                for index, value in enumerate(row.cells)
            )
        )
    return rich_table
