"""Excerpts of texts, which show a candidate to a reviewer."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import polars as pl

from unshortcut.concepts.matching import Spans
from unshortcut.concepts.rules import KeywordRule, LinearRule, Rule
from unshortcut.data.text_pairs import PAIR_SEPARATOR, SEGMENTS
from unshortcut.search.relevance import TOPIC_WORD_COUNT
from unshortcut.stored.mapping import map_to_key

EXCERPT_COUNT = 2
EXCERPT_LENGTH = 400


@dataclass(frozen=True)
class Excerpt:
    """A part of a text.

    Attributes:
        text: The part, with an ellipsis where it was cut.
        spans: The candidate's spans in `text`.
        label: The label that the two probabilities refer to, if the text was edited.
        probability_with: Its probability in percent, with the candidate.
        probability_without: The same without the candidate.
    """

    text: str
    spans: Spans
    label: str | None = None
    probability_with: Annotated[float | None, map_to_key("chance_with")] = None
    probability_without: Annotated[float | None, map_to_key("chance_without")] = None

    @property
    def pieces(self) -> list[str]:
        """The text split at its spans, so that every second piece is a span."""
        offsets = [0, *(offset for span in self.spans for offset in span), len(self.text)]
        return [self.text[start:end] for start, end in pairwise(offsets)]


def build_excerpts(texts: pl.Series, rule: Rule) -> list[Excerpt]:
    """Return the part of each of `texts` around the first span of `rule`."""
    if isinstance(rule, LinearRule):  # a topic has no spans, so its characteristic words are marked
        rule = KeywordRule(rule.words[:TOPIC_WORD_COUNT])
    span_lists = rule.find_spans(texts) if rule.has_spans else [[] for _ in texts]
    return [
        _truncate_pair(text, spans)
        if PAIR_SEPARATOR in text
        else _truncate(text, spans, EXCERPT_LENGTH)
        for text, spans in zip(texts, span_lists, strict=True)
    ]


def _truncate(text: str, spans: Spans, length: int) -> Excerpt:
    start = spans[0][0] - length // 3 if spans else 0
    start = max(min(start, len(text) - length), 0)
    end = start + length
    prefix = "\u2026" if start else ""
    suffix = "\u2026" if end < len(text) else ""
    return Excerpt(prefix + text[start:end] + suffix, _shift_spans(spans, start, end, len(prefix)))


def _truncate_pair(text: str, spans: Spans) -> Excerpt:
    """Return both segments, each with a heading and truncated by itself."""
    result = ""
    result_spans = []
    matches = re.finditer(rf"(?:^|{PAIR_SEPARATOR})\s*([^{PAIR_SEPARATOR}]*)", text)
    for segment, match in zip(SEGMENTS, matches, strict=False):
        segment_spans = _shift_spans(spans, *match.span(1), 0)
        excerpt = _truncate(match[1].rstrip(), segment_spans, EXCERPT_LENGTH // 2)
        result += f"\n{segment.capitalize()} text: " if result else f"{segment.capitalize()} text: "
        result_spans += _shift_spans(excerpt.spans, 0, len(excerpt.text), len(result))
        result += excerpt.text
    return Excerpt(result, result_spans)


def _shift_spans(spans: Spans, start: int, end: int, new_start: int) -> Spans:
    """Return the spans that begin between `start` and `end`, with `start` moved to `new_start`."""
    shift = new_start - start
    return [
        (span_start + shift, min(span_end, end) + shift)
        for span_start, span_end in spans
        if start <= span_start < end
    ]
