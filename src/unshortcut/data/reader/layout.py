"""Finding a table in a grid of cells: its header row, its column names and its blank rows."""

from collections.abc import Collection, Iterable, Sequence
from statistics import mode

import polars as pl

from unshortcut.data import limits
from unshortcut.data.table import Table, to_header_key
from unshortcut.errors import InputError, format_count, format_values

SAMPLE_ROW_COUNT = 50  # the header must be among these first rows
_MAX_HEADER_LENGTH = 200
Row = Sequence[str | None]


def count_filled(row: Row) -> int:
    """Return the number of cells in `row` that are not blank."""
    return sum(1 for cell in row if cell and cell.strip())


def count_header_matches(rows: Iterable[Row], expected_names: Collection[str]) -> int:
    """Return the largest number of `expected_names` that one of `rows` has."""
    keys = set(map(to_header_key, expected_names))
    row_keys = (
        {to_header_key(cell) for cell in row if cell and len(cell) < _MAX_HEADER_LENGTH}
        for row in rows
    )
    return max(map(len, map(keys.intersection, row_keys)), default=0)


def find_header(rows: Sequence[Row], expected_names: Collection[str]) -> int:
    """Return the index of the row with the most `expected_names`, or of the first full row."""
    cell_counts = list(map(count_filled, rows))
    typical_count = mode([count for count in cell_counts if count] or [0])
    first_full_index = next(i for i, count in enumerate(cell_counts) if count >= typical_count)
    match_counts = [count_header_matches([row], expected_names) for row in rows]
    index = match_counts.index(max(match_counts))
    # A single match below a full row is a data cell, such as the text "label".
    min_match_count = 1 if index <= first_full_index else 2
    return index if match_counts[index] >= min_match_count else first_full_index


def build_column_names(header: Row) -> list[str]:
    """Return unique names. A blank header becomes its position, and a repeat `label (2)`."""
    names: list[str] = []
    for position, cell in enumerate(header, start=1):
        base_name = " ".join((cell or "").split()) or f"{position}"
        name = base_name
        count = 1
        while name in names:
            count += 1
            name = f"{base_name} ({count})"
        names.append(name)
    return names


def describe_title_rows(rows: Sequence[Row], unit: str) -> list[str]:
    """Return a note on the `rows` above the header, if any is filled."""
    title_count = sum(1 for row in rows if count_filled(row))
    return [f"Skipped {format_count(title_count, unit)} above the header."] if title_count else []


def check_header(table: Table, expected_names: Collection[str]) -> None:
    """Raise an InputError if the header has none of `expected_names`, and recurs as data."""
    if not expected_names or count_header_matches([table.frame.columns], expected_names):
        return
    sample = table.frame.head(1000)
    if any((column.str.strip_chars() == column.name).any() for column in sample):
        raise InputError(
            f"{table.name} seems to have no header row: it starts with "
            f"{format_values(sample.columns, 3)}. Add one, or pass --no-header (data.header: "
            "false in params.yaml) and name the columns by position, counting from 1."
        )


def build_table(
    name: str, frame: pl.DataFrame, positions: Sequence[int], unit: str, notes: Sequence[str] = ()
) -> Table:
    """Return `frame` as a table, with its blank cells as null and without its blank rows."""
    limits.check_row_count(frame.height, name)
    position_column = pl.Series(positions, dtype=pl.Int64)
    if frame.is_empty():
        return Table(name, frame, position_column, unit, tuple(notes))
    columns = map(pl.nth, range(frame.width))
    frame = frame.with_columns(
        pl.when(column.str.strip_chars_start() != "").then(column) for column in columns
    )
    is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if blank_count := int((~is_filled).sum()):
        notes = [*notes, f"Skipped {format_count(blank_count, 'blank row')}."]
        frame = frame.filter(is_filled)
        position_column = position_column.filter(is_filled)
    return Table(name, frame, position_column, unit, tuple(notes))
