"""CSV, and other delimited text.

The parser is the standard library's, which reports each row's line and number of fields. polars
pads short rows and merges rows at a stray quote, without an error.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from statistics import mode
from typing import Any

import polars as pl

from unshortcut.data import limits
from unshortcut.data.reader import layout
from unshortcut.data.table import Table
from unshortcut.errors import InputError, format_count, format_values

_SEPARATORS = "\t,;|"
_BATCH_SIZE = 2_000  # small enough for a batch to stay in the processor's cache
_UNCLOSED_TSV_QUOTE = re.compile(rb'(?:\A|[\t\r\n])"(?!(?:[^"\t\r\n]|"")*+"(?:[\t\r\n]|\Z))')


def read_delimited(name: str, data: bytes, expected_names: Collection[str], header: bool) -> Table:
    """Read the UTF-8 text `data`. A row with too few or too many fields is an error."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.TEXT_CHARACTERS))
    dialect = _choose_dialect(data, expected_names if header else ())
    records = _parse_records(name, data, dialect)
    sample = list(islice(records, layout.SAMPLE_ROW_COUNT))
    rows = [fields for _, fields in sample]
    if not any(map(layout.count_filled, rows)):
        if any(layout.count_filled(fields) for _, fields in records):
            raise InputError(f"{name} starts with many blank lines. Remove them.")
        raise InputError(f"{name} is empty. Check that the export finished.")
    notes = []
    if header:
        start = layout.find_header(rows, expected_names) + 1
        notes += layout.describe_title_rows(rows[: start - 1], "line")
        header_fields = rows[start - 1]
        width = _count_columns(header_fields, rows[start:])
    else:
        start = 0
        header_fields = [""] * len(next(filter(layout.count_filled, rows)))
        width = len(header_fields)
    names = layout.build_column_names(header_fields[:width])

    records = chain(sample[start:], records)
    frames = []
    lines: list[int] = []
    rejoined_lines = []
    while batch := list(islice(records, _BATCH_SIZE)):
        batch_lines, batch_rows = zip(*batch, strict=True)
        for line, fields in batch if set(map(len, batch_rows)) != {width} else ():
            if layout.count_filled(fields[width:]) and len(fields) <= len(header_fields):
                last_field = dialect["delimiter"].join(fields[width - 1 :])
                fields[width - 1 :] = [last_field.rstrip(dialect["delimiter"])]
                rejoined_lines.append(line)
            fields[:] = _fit_to_width(fields, width, f"{name}, line {line}")
        columns = zip(names, zip(*batch_rows, strict=True), strict=True)
        frames.append(pl.DataFrame([pl.Series(*column, pl.String) for column in columns]))
        lines += batch_lines
    if rejoined_lines:
        notes.append(
            f"In {format_count(len(rejoined_lines), 'row')}, {names[-1]!r} continues in columns "
            f"that have no name, and was joined with them: line {format_values(rejoined_lines)}."
        )
    frame = pl.concat(frames) if frames else pl.DataFrame()
    return layout.build_table(name, frame, lines, "line", notes)


def _choose_dialect(data: bytes, expected_names: Collection[str]) -> dict[str, Any]:
    """Return the options of `csv.reader` under which the header has the most `expected_names`."""
    samples = {separator: _sample_rows(data, separator) for separator in _SEPARATORS}

    def score_separator(separator: str) -> tuple[int, float, int]:
        widths = list(map(len, samples[separator])) or [0]
        width = mode(widths)
        consistency = widths.count(width) / len(widths) if width > 1 else 0
        return layout.count_header_matches(samples[separator], expected_names), consistency, width

    separator = max(samples, key=score_separator)
    rows = [row for row in samples[separator] if len(row) > 1]
    header = rows[layout.find_header(rows, expected_names)] if rows else ["", ""]
    has_literal_quotes = separator == "\t" and _is_unquoted_tsv(data)
    return {
        "delimiter": separator,
        "quoting": csv.QUOTE_NONE if has_literal_quotes else csv.QUOTE_MINIMAL,
        "skipinitialspace": all(cell.startswith(" ") for cell in header[1:]),
    }


def _is_unquoted_tsv(data: bytes) -> bool:
    """Return whether each line is a whole row, and some field starts with an unmatched quote.

    TSV has two dialects. In the one that IANA registers, a quote is an ordinary character.
    """
    if not _UNCLOSED_TSV_QUOTE.search(data):
        return False
    tab_counts = {line.count(b"\t") for line in data.splitlines() if line.strip()}
    return len(tab_counts) == 1 and tab_counts != {0}


def _sample_rows(data: bytes, separator: str) -> list[list[str]]:
    reader = csv.reader(_open_text(data), delimiter=separator)
    try:
        return list(filter(layout.count_filled, islice(reader, layout.SAMPLE_ROW_COUNT)))
    except csv.Error:
        return []


def _open_text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=None)


def _parse_records(
    name: str, data: bytes, dialect: dict[str, Any]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the fields of each row."""
    reader = csv.reader(_open_text(data), strict=True, **dialect)
    line = 1
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + 1
    except csv.Error:
        problem = "a quoted field is not closed properly"
        if len(data) > csv.field_size_limit():  # the csv module has one error for both
            problem += f", or is over the limit of {limits.TEXT_CHARACTERS:,} characters"
        raise InputError(
            f'{name}, line {line}: {problem}. Close it, and write a quote inside it as "".'
        ) from None


def _count_columns(header_fields: list[str], rows: list[list[str]]) -> int:
    """Return the width without the trailing columns that have no name and are mostly empty."""
    width = len(header_fields)
    while not header_fields[width - 1].strip():
        if 2 * sum(layout.count_filled(row[width - 1 : width]) for row in rows) > len(rows):
            break
        width -= 1
    return width


def _fit_to_width(fields: list[str], width: int, location: str) -> list[str]:
    """Accept a blank line and empty trailing fields. Any other mismatch can shift values."""
    if not layout.count_filled(fields):
        return [""] * width
    if len(fields) >= width and not layout.count_filled(fields[width:]):
        return fields[:width]
    raise InputError(
        f"{location}: found {format_count(len(fields), 'field')} where the other rows have "
        f"{width}. Put quotes around a text that holds a separator or a line break, fill in what "
        "is missing, or remove the line."
    )
