"""Comparisons of the two segments of a pair. Each is null for a text that is not a pair."""

import polars as pl

from unshortcut.concepts.tokens import tokenize
from unshortcut.data.text_pairs import SEGMENTS, Segment, get_other_segment, get_segment


def compute_length_ratio(texts: pl.Series, segment: Segment) -> pl.Series:
    """Return the log of the length of `segment` over that of the other."""
    length, other_length = (
        get_segment(texts, name).str.len_chars() + 1
        for name in (segment, get_other_segment(segment))
    )
    return length.log() - other_length.log()


def compute_word_overlap(texts: pl.Series) -> pl.Series:
    """Return the proportion of the second segment's words that the first has too."""
    first, second = (_extract_words(texts, segment) for segment in SEGMENTS)
    shared_count = second.list.set_intersection(first).list.len()
    return shared_count / second.list.n_unique().clip(1)


def is_contained(texts: pl.Series, segment: Segment) -> pl.Series:
    """Return whether the words of `segment` are a contiguous part of the other segment."""
    inner_text, outer_text = (
        " " + _extract_words(texts, name).list.join(" ") + " "
        for name in (segment, get_other_segment(segment))
    )
    return pl.select(
        pl.lit(outer_text).str.contains(pl.lit(inner_text), literal=True)
    ).to_series() & (inner_text.str.len_chars() > 2)


def _extract_words(texts: pl.Series, segment: Segment) -> pl.Series:
    return tokenize(get_segment(texts, segment)).list.eval(
        pl.element().filter(pl.element().str.contains(r"^\w"))
    )
