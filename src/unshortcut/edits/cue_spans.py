"""Locating the cues that an edit may delete, for a column of texts at once."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import polars as pl

from unshortcut.concepts import matching
from unshortcut.concepts.matching import Spans, merge_spans
from unshortcut.concepts.rules import RegexRule, Rule
from unshortcut.edits.spans import has_words, split_at_pair_separators, trim_partial_words

# A zero-width joiner before a pictograph is part of an emoji.
_INVISIBLE = re.compile(
    "[\u00ad\u200b\u200c\u200e\u200f\u2060-\u2064\ufeff]"
    "|\u200d(?![\u2190-\u2bff\U0001f000-\U0001faff])"
)
_MAYBE_INVISIBLE = "[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]"
_PROBE = "zqx vjq qzj"
_ARBITRARY_TEXTS = (_PROBE, f"{_PROBE}.\n\n{_PROBE}.\n\n{_PROBE}.", " ".join([_PROBE] * 200))
_FOREIGN_TEXT = "\u0436\u0449\u0446 \u0449\u0446\u0436"


def get_keywords(rule: Rule) -> list[str]:
    """Return the keywords of `rule`, or the words of its pack members in every sense."""
    return rule.words if rule.has_spans else []


def find_cue_spans(
    texts: pl.Series, keywords: Sequence[str], patterns: Sequence[str]
) -> dict[int, Spans]:
    """Return the merged spans of `keywords` and `patterns`, for each row that has any.

    A span never includes part of a word, or the separator of a text pair.
    """
    spans_by_row: dict[int, Spans] = {}
    sources = [_find_keyword_spans(texts, keywords)]
    sources += [_find_pattern_spans(texts, pattern) for pattern in patterns]
    for source in sources:
        for row, spans in source:
            if spans:
                spans_by_row.setdefault(row, []).extend(spans)
    return {row: merge_spans(spans) for row, spans in sorted(spans_by_row.items())}


def find_rule_spans(texts: pl.Series, rule: Rule) -> dict[int, Spans]:
    """Return `find_cue_spans` for the keywords and patterns of `rule`."""
    return find_cue_spans(texts, get_keywords(rule), rule.patterns)


@cache
def is_positional(pattern: str) -> bool:
    """Return whether `pattern` matches arbitrary words by position, as "the first line" does."""
    return pl.Series(_ARBITRARY_TEXTS).str.contains(pattern).any()


@cache
def has_deletable_spans(pattern: str) -> bool:
    """Return False for a pattern that matches all of an arbitrary text, or part of any word."""
    probe_spans = RegexRule(pattern).find_spans(pl.Series(_ARBITRARY_TEXTS))
    return not any(
        spans == [(0, len(probe))] or trim_partial_words(probe, spans) != spans
        for probe, spans in zip(_ARBITRARY_TEXTS, probe_spans, strict=True)
    )


def _find_keyword_spans(texts: pl.Series, keywords: Sequence[str]) -> Iterator[tuple[int, Spans]]:
    """Match phrases across hyphens. An invisible character may join words or separate them."""
    if not keywords:
        return
    spellings = _list_spellings(tuple(keywords))
    invisible_rows = texts.str.contains(_MAYBE_INVISIBLE).arg_true()
    if invisible_rows.is_empty():
        yield from matching.find_keyword_spans(texts, spellings, matching.HYPHENATED).items()
        return
    other_texts = texts.clone().scatter(invisible_rows, "")
    yield from matching.find_keyword_spans(other_texts, spellings, matching.HYPHENATED).items()
    # One character replaces one, so that the offsets stay valid.
    hyphenated_texts = pl.Series(
        _INVISIBLE.sub(matching.SOFT_HYPHEN, text) for text in texts.gather(invisible_rows)
    )
    spans_by_index = matching.find_keyword_spans(
        hyphenated_texts, spellings, matching.SOFT_HYPHENATED
    )
    yield from ((invisible_rows[index], spans) for index, spans in spans_by_index.items())


@lru_cache(maxsize=64)
def _list_spellings(keywords: tuple[str, ...]) -> tuple[str, ...]:
    """Return `keywords` with spaces for their inner hyphens, and without invisible characters."""
    spellings = (
        matching.replace_inner_hyphens(_INVISIBLE.sub(replacement, keyword))
        for keyword in keywords
        for replacement in ("", " ")
    )
    return tuple(dict.fromkeys(spellings))


def _find_pattern_spans(texts: pl.Series, pattern: str) -> Iterator[tuple[int, Spans]]:
    if not has_deletable_spans(pattern):
        return
    rows = texts.str.contains(pattern).arg_true()
    if rows.is_empty():
        return
    matching_texts = texts.gather(rows)
    matches = RegexRule(pattern).find_spans(matching_texts)
    for row, text, spans in zip(rows, matching_texts, matches, strict=True):
        spans = trim_partial_words(text, split_at_pair_separators(text, spans))
        if not _is_fully_covered(text, spans) or not _is_content_pattern(pattern, text):
            yield row, spans


def _is_fully_covered(text: str, spans: Spans) -> bool:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return not any(has_words(text[start:end]) for start, end in zip(starts, ends, strict=True))


def _is_content_pattern(pattern: str, text: str) -> bool:
    """Return whether `pattern` covers more than a cue, as `.*pizza.*` does."""
    probes = [_FOREIGN_TEXT, f"{_PROBE} {text} {_PROBE}"]
    return any(map(_is_fully_covered, probes, RegexRule(pattern).find_spans(pl.Series(probes))))
