"""Markers: token sequences that are far more frequent at the edge of a line than within it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from unshortcut.search.naming import describe_term
from unshortcut.search.settings import SEARCH

NUMBER_TOKEN = "0"  # stands for any number


@dataclass(frozen=True)
class Marker:
    """A marker with its occurrences.

    Attributes:
        tokens: Its lowercase tokens, in reading order.
        is_at_end: Whether it is near the end of lines, as opposed to their start.
        offsets: By the index of each line that has it, the tokens between it and the edge.
    """

    tokens: tuple[str, ...]
    is_at_end: bool
    offsets: dict[int, int]

    @property
    def pattern(self) -> str:
        """A regular expression for the marker in any letter case and spacing."""
        parts = [
            r"\d+" if token == NUMBER_TOKEN else pl.escape_regex(token) for token in self.tokens
        ]
        start = r"\b" if self.tokens[0].isalnum() else ""
        end = r"\b" if self.tokens[-1].isalnum() else ""
        return "(?i:" + start + r"\s*".join(parts) + end + ")"

    def select_lines(self, lines: pl.Series) -> pl.Series:
        """Return those of `lines` that have the marker."""
        return lines.gather(list(self.offsets))

    def describe(self, lines: pl.Series) -> str:
        """Return its most frequent spelling in `lines`, with N for a number and no outer marks."""
        spellings = self.select_lines(lines).str.extract(self.pattern, 0).drop_nulls()
        spellings = spellings.str.replace_all(r"\b\d+\b", "N").str.replace_all(r"\s+", " ")
        spelling = min(spellings.mode(), default=" ".join(self.tokens))
        return spelling.replace('"', "").strip(" .,:-\u2013\u2014") or describe_term(spelling)


def find_markers(
    lines: pl.Series,
    rows: np.ndarray,
    is_at_end: bool,
    window: int,
    is_valid: Callable[[Marker], bool] = lambda marker: True,
) -> list[Marker]:
    """Return the markers by decreasing frequency. Each is mostly in lines without earlier ones.

    Args:
        lines: The lines to search.
        rows: The text that each line belongs to.
        is_at_end: Search the end of the lines, as opposed to their start.
        window: The number of positions, counted from the edge, at which a marker can start.
        is_valid: A further condition on a marker.
    """
    occurrences = _find_enriched_ngrams(lines, rows, is_at_end, window)
    markers = []
    covered_lines: set[int] = set()
    for ngram, offsets in occurrences.items():
        if 2 * len(offsets.keys() & covered_lines) >= len(offsets):
            continue
        longest = _extend_ngram(ngram, occurrences, window)
        tokens = longest[::-1] if is_at_end else longest
        marker = Marker(tokens, is_at_end, occurrences[longest])
        if is_valid(marker):
            markers.append(marker)
            covered_lines |= offsets.keys()
    return markers


def _find_enriched_ngrams(
    lines: pl.Series, rows: np.ndarray, is_at_end: bool, window: int
) -> dict[tuple[str, ...], dict[int, int]]:
    """Return the offsets by line of each enriched n-gram, whose tokens are read from the edge."""
    # U+0130 lowercases to two characters, which no case-insensitive pattern would match.
    lowercase_lines = lines.str.to_lowercase().str.replace_all("i\u0307", "\u0130")
    tokens = lowercase_lines.str.replace_all(r"\b\d+\b", NUMBER_TOKEN).str.extract_all(
        r"\w+|[^\w\s]"
    )
    frame = pl.DataFrame({"token": tokens.list.reverse() if is_at_end else tokens, "row": rows})
    length = pl.col("token").list.len()
    frame = frame.with_row_index("line").with_columns(window=(length // 4).clip(1, window))
    edge_ngrams = _list_ngrams(frame, pl.lit(0))
    middle_ngrams = _list_ngrams(frame.filter(length > 1), length // 2)

    min_count = max(SEARCH.min_row_count, SEARCH.min_marker_prevalence * len(np.unique(rows)))
    middle_counts = middle_ngrams.group_by("ngram").agg(middle_count=pl.len())
    expected_count = pl.col("middle_count").fill_null(0) + 1
    enriched = (
        edge_ngrams.group_by("ngram")
        .agg("line", "offset", row_count=pl.col("row").n_unique(), line_count=pl.len())
        .filter(pl.col("row_count") >= min_count)
        .join(middle_counts, on="ngram", how="left")
        .filter(pl.col("line_count") >= SEARCH.marker_enrichment * expected_count)
        .sort("line_count", "ngram", descending=[True, False])
    )
    return {
        tuple(ngram.split(" ")): dict(zip(line_indices, offsets, strict=True))
        for ngram, line_indices, offsets in enriched.select("ngram", "line", "offset").rows()
    }


def _list_ngrams(frame: pl.DataFrame, start: pl.Expr) -> pl.DataFrame:
    """Return the first occurrence of each n-gram in each line's window, which begins at `start`."""
    token = pl.col("token")
    line = pl.col("line")
    frame = frame.with_columns(token.list.slice(start, pl.col("window") + SEARCH.max_marker_length))
    frame = frame.with_columns(offset=pl.int_ranges(token.list.len())).explode("token", "offset")
    parts = []
    for length in range(1, SEARCH.max_marker_length + 1):
        ngram = pl.concat_str([token.shift(-shift) for shift in range(length)], separator=" ")
        is_valid = (line.shift(1 - length) == line) & (pl.col("offset") < pl.col("window"))
        parts.append(frame.with_columns(ngram=ngram).filter(is_valid).drop_nulls("ngram"))
    return pl.concat(parts).unique(["line", "ngram"], keep="first", maintain_order=True)


def _extend_ngram(
    ngram: tuple[str, ...], occurrences: dict[tuple[str, ...], dict[int, int]], window: int
) -> tuple[str, ...]:
    """Return the longest n-gram that nearly all lines with `ngram` share."""
    lines = occurrences[ngram].keys()
    companions = [
        other
        for other, offsets in occurrences.items()
        if len(offsets.keys() & lines) >= SEARCH.containment * len(lines)
    ]

    def get_median_offset(other: tuple[str, ...]) -> float:
        return float(np.median(list(occurrences[other].values())))

    extensions = [other for other in companions if set(ngram) <= set(other)]
    longest = max(extensions, key=lambda other: (len(other), len(occurrences[other]), other))
    if window == 1 or get_median_offset(longest):
        return longest
    # Lines that start with one template may continue it beyond the length of a marker.
    return max(
        companions, key=lambda other: (get_median_offset(other) + len(other), len(other), other)
    )
