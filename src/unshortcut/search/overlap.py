"""Whether the spans of one rule lie within those of others."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unshortcut.concepts.rules import Rule
from unshortcut.edits.cue_spans import find_cue_spans, get_keywords

MAX_TEXT_COUNT = 40
MAX_CHARACTER_COUNT = 20_000


def compute_span_coverage(rule: Rule, containers: Sequence[Rule], texts: pl.Series) -> float:
    """Return the proportion of the characters of `rule` that are within spans of `containers`.

    Args:
        rule: A rule with spans.
        containers: Any rules. One for a segment of a pair counts only for the same segment.
        texts: Texts that match `rule`. The first few are compared.
    """
    containers = [
        item for item in containers if item.has_spans and item.segment in (None, rule.segment)
    ]
    if not containers or texts.is_empty():
        return 0.0
    texts = texts.head(MAX_TEXT_COUNT)
    fitting_count = int((texts.str.len_chars().cum_sum() <= MAX_CHARACTER_COUNT).sum())
    texts = texts.head(max(fitting_count, 5))
    is_covered = _build_character_mask(containers, texts)
    if not is_covered.any():
        return 0.0
    mask = _build_character_mask([rule], texts)
    return float(is_covered[mask].mean()) if mask.any() else 0.0


def find_covered_keywords(keywords: Sequence[str], containers: Sequence[Rule]) -> list[bool]:
    """Return whether the keywords of `containers` match the whole of each of `keywords`."""
    rule_keywords = [keyword for rule in containers for keyword in get_keywords(rule)]
    spans = find_cue_spans(pl.Series(keywords, dtype=pl.String), rule_keywords, [])
    return [
        keyword in rule_keywords or spans.get(index) == [(0, len(keyword))]
        for index, keyword in enumerate(keywords)
    ]


def _build_character_mask(rules: Sequence[Rule], texts: pl.Series) -> np.ndarray:
    """Return which characters of the concatenated `texts` an edit of `rules` would delete."""
    keywords = [keyword for rule in rules for keyword in get_keywords(rule)]
    patterns = [pattern for rule in rules for pattern in rule.patterns]
    offsets = np.cumsum([0, *texts.str.len_chars()])
    mask = np.zeros(offsets[-1], bool)
    for row, spans in find_cue_spans(texts, keywords, patterns).items():
        for start, end in spans:
            mask[offsets[row] + start : offsets[row] + end] = True
    return mask
