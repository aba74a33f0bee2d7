"""Two texts that are classified together, such as a passage and a question, as one string.

A third text can follow as context, such as the question that both segments answer.
"""

from dataclasses import replace
from typing import Literal

import polars as pl

from unshortcut.data.table import Table
from unshortcut.errors import InputError, suggest

PAIR_SEPARATOR = "\u241e"  # the picture of a record separator: visible, and not part of a word
_ESCAPED_SEPARATOR = "[RS]"

Segment = Literal["first", "second"]
SEGMENTS: tuple[Segment, Segment] = ("first", "second")


def get_other_segment(segment: Segment) -> Segment:
    """Return the segment that is not `segment`."""
    return "second" if segment == "first" else "first"


def join_segments(
    first: pl.Series, second: pl.Series, context: pl.Series | None = None
) -> pl.Series:
    """Join the segments and any `context`. The result is null only if both segments are."""
    inputs = [first, second] if context is None else [first, second, context]
    escaped_parts = [
        part.str.replace_all(PAIR_SEPARATOR, _ESCAPED_SEPARATOR).fill_null("") for part in inputs
    ]
    pairs = escaped_parts[0]
    for part in escaped_parts[1:]:
        pairs = pairs + f" {PAIR_SEPARATOR} " + part
    return pairs.set(first.is_null() & second.is_null(), None)


def split_parts(text: str) -> list[str]:
    """Return the segments and any context of a pair, or else `text` alone."""
    return [part.strip() for part in text.split(PAIR_SEPARATOR, 2)]


def split_segments(text: str) -> tuple[str, str] | None:
    """Return the two segments of `text`, or None if it is not a pair."""
    first, *rest = split_parts(text)
    return (first, rest[0]) if rest else None


def to_network_segments(text: str) -> tuple[str, str] | None:
    """Return the two inputs of a network, with any context before the first, or None."""
    first, *rest = split_parts(text)
    return ("\n".join([*rest[1:], first]), rest[0]) if rest else None


def has_pairs(texts: pl.Series) -> bool:
    """Return whether most of `texts` are pairs."""
    return 2 * int(texts.str.contains(PAIR_SEPARATOR).sum()) > texts.count()


def get_segment(texts: pl.Series, segment: Segment) -> pl.Series:
    """Return `segment` of each pair, and null for any other text."""
    return _get_part(texts, SEGMENTS.index(segment)).set(
        ~texts.str.contains(PAIR_SEPARATOR).fill_null(False), None
    )


def find_segment_offsets(texts: pl.Series, segment: Segment) -> pl.Series:
    """Return the character offset at which `segment` starts in each text."""
    prefix_pattern = "^" if segment == "first" else f"^[^{PAIR_SEPARATOR}]*{PAIR_SEPARATOR} ?"
    return texts.str.extract(prefix_pattern, 0).str.len_chars().fill_null(0)


def replace_segments(texts: pl.Series, **inputs: pl.Series) -> pl.Series:
    """Return the pairs with the `first` or `second` segment replaced, and the same context."""
    first, second = (
        inputs.get(segment, _get_part(texts, index)) for index, segment in enumerate(SEGMENTS)
    )
    return join_segments(first, second) + (f" {PAIR_SEPARATOR} " + _get_part(texts, 2)).fill_null(
        ""
    )


def swap_segments(texts: pl.Series) -> pl.Series:
    """Return the pairs with their segments in the other order."""
    return replace_segments(texts, first=_get_part(texts, 1), second=_get_part(texts, 0))


def _get_part(texts: pl.Series, index: int) -> pl.Series:
    """Return the part at `index`, exactly as `join_segments` received it."""
    return (
        texts.str.replace_all(f" ?{PAIR_SEPARATOR} ?", PAIR_SEPARATOR)
        .str.splitn(PAIR_SEPARATOR, 3)
        .struct[index]
    )


def parse_pair_columns(name: str) -> list[str]:
    """Return the columns that `premise,hypothesis` or `first,second,question` names, or nothing."""
    parts = [part.strip() for part in name.split(",")]
    return parts if len(parts) in (2, 3) and all(parts) else []


def add_pair_column(table: Table, name: str) -> Table:
    """Replace the columns that `name` lists by one column of pairs, unless `table` has `name`."""
    parts = parse_pair_columns(name)
    headers = [header for part in parts if (header := table.find(part))]
    if not headers or table.find(name):
        return table
    if len(set(headers)) < len(parts):
        missing_name = next((part for part in parts if not table.find(part)), None)
        problem = (
            f"no column {missing_name!r}"
            if missing_name
            else f"{max(headers, key=headers.count)!r} only once"
        )
        raise InputError(
            f"{name!r} names a pair of texts, but {table.name} has {problem}. "
            f"{suggest(missing_name or name, table.frame.columns)}"
        )
    for header in table.non_text_columns.intersection(headers):
        raise InputError(
            f"{table.locate_column(header)} holds lists or objects. Convert it to text."
        )
    pairs = join_segments(*(table.frame[header] for header in headers)).rename(name)
    return replace(table, frame=table.frame.with_columns(pairs).drop(headers))
