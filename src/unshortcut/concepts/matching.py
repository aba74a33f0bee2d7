r"""Matching keywords and patterns in texts, for tagging, scanning and editing alike.

A keyword matches whole words and whole grapheme clusters, under NFKC and Unicode case folding. A
final `*` matches any ending. polars' regex engine has no lookaround, so the boundaries that `\b`
misses are written into the text, as marker characters that NFKC has removed from it.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

import polars as pl

from unshortcut.concepts.tokens import (
    CLUSTERED_SCRIPTS,
    EMOJI_PATTERN,
    UNSPACED_SCRIPTS,
    normalize_texts,
    transform_non_ascii,
)
from unshortcut.errors import InputError

Spans = list[tuple[int, int]]  # half-open character ranges of one text, in order

# The regex engine limits the size of a pattern, in which each group of keywords is large.
MAX_MIXED_KEYWORDS = 50
MAX_GROUP_KEYWORDS = 2_000
MIN_PREFILTER_ROW_COUNT = 250  # for fewer texts, a second pattern costs more than it saves

_SCRIPT_MARKER = "\uff5c"
_CLUSTER_MARKER = "\uff0f"
_MATCH_MARKER = "\uff03"
# Hangul has spaces, but its particles attach to foreign words.
_SCRIPT_RUN = f"[{UNSPACED_SCRIPTS}\uac00-\ud7a3]+"
_CLUSTER = rf"{EMOJI_PATTERN}|[{CLUSTERED_SCRIPTS}][\p{{gcb=Extend}}\p{{gcb=SpacingMark}}]*"
_NORMALIZATION_UNIT = r"(?s).[\p{M}\p{Emoji_Modifier}\u1160-\u11ff\uff9e\uff9f]*"
# The case foldings that change a length, and that NFKC does not make: sharp s, and iota subscript.
_EXPANSIONS = {
    letter: unicodedata.normalize("NFKC", letter.casefold())
    for letter in ["\u00df", "\u1e9e", *map(chr, range(0x1F80, 0x2000))]
    if len(unicodedata.normalize("NFKC", letter.casefold())) > 1 and letter.isalpha()
}
# I is the capital of both i and the Turkish dotless i, which are different letters. So it is not
# lowercased, and matches either. A pattern that ignores case would be far slower.
_I_PLACEHOLDER = "\u2170"
_CASE_FOLDING = (
    pl.first()
    .str.replace_many(["I", "\u0130"], [_I_PLACEHOLDER, "i"])
    .str.to_lowercase()
    .str.replace_many([_I_PLACEHOLDER, "\u03c2"], ["I", "\u03c3"])
)
_CHARACTER_CLASSES = {"i": "[iI]", "\u0131": "[\u0131I]", "I": "[i\u0131I]"}
_SUFFIXES = ("n't",)  # keywords that begin with a letter, but never begin a word
_HYPHEN = "[-\u2010-\u2013]"
SOFT_HYPHEN = "\u00ad"


class Spacing(NamedTuple):
    """The patterns that may separate the words of a keyword, and its characters."""

    between_words: str
    between_characters: str = ""


WHITESPACE = Spacing(r"\s+")
HYPHENATED = Spacing(rf"(?:\s+|\s*{_HYPHEN}\s*)")
SOFT_HYPHENATED = Spacing(
    rf"(?:[\s{SOFT_HYPHEN}]+|{SOFT_HYPHEN}*{_HYPHEN}{SOFT_HYPHEN}*)", f"{SOFT_HYPHEN}*"
)


class _Keyword(NamedTuple):
    """A keyword in searchable form, with what it requires on each side."""

    stem: str
    starts_word: bool
    ends_word: bool
    is_wildcard: bool


def to_searchable(texts: pl.Series) -> pl.Series:
    """Return `texts` in the form in which keywords are matched."""
    return _apply_case_folding(_normalize(texts))


def contains_keywords(
    searchable_texts: pl.Series, keywords: Iterable[str], spacing: Spacing = WHITESPACE
) -> pl.Series:
    """Return whether each of `searchable_texts` has any of `keywords`."""
    # A Unicode word boundary disables the regex engine's DFA on non-ASCII texts, and this does not.
    patterns = _build_patterns(tuple(keywords), spacing, r"(?:\A|\W)", r"(?:\W|\z)")
    masks = [searchable_texts.str.contains(pattern) for pattern in patterns]
    return masks[0] if len(masks) == 1 else pl.select(pl.any_horizontal(masks)).to_series()


def extract_keywords(searchable_texts: pl.Series, keywords: Iterable[str]) -> pl.Series:
    """Return the list of matches in each of `searchable_texts`, as lowercase words."""
    patterns = _build_patterns(tuple(keywords), WHITESPACE, r"\b", r"\b")
    matches = pl.select(pl.concat_list(map(searchable_texts.str.extract_all, patterns))).to_series()
    return matches.list.eval(_strip_markers(pl.element()))


def find_keyword_spans(
    texts: pl.Series, keywords: Iterable[str], spacing: Spacing = WHITESPACE
) -> dict[int, Spans]:
    """Return the spans of `keywords` in the original texts, for each row that has any.

    Of overlapping matches, the leftmost and then the longest counts.
    """
    keywords = tuple(keywords)
    normalized_texts = _normalize(texts)
    searchable_texts = _apply_case_folding(normalized_texts)
    rows = pl.int_range(len(texts), eager=True)
    if len(texts) >= MIN_PREFILTER_ROW_COUNT:
        rows = contains_keywords(searchable_texts, keywords, spacing).arg_true()
    matches: dict[int, Spans] = defaultdict(list)
    # ASCII word boundaries are much faster, and are exact without other word characters.
    needs_unicode = searchable_texts.gather(rows).str.contains(r"[\w--\p{ASCII}]")
    for mask, boundary in [(needs_unicode, r"\b"), (~needs_unicode, r"(?-u:\b)")]:
        selected_rows = rows.filter(mask)
        if selected_rows.is_empty():
            continue
        selected_texts = searchable_texts.gather(selected_rows)
        for pattern in _build_patterns(keywords, spacing, boundary, boundary):
            marked_texts = _mark_matches(selected_texts, pattern, _MATCH_MARKER)
            marked_texts = marked_texts.str.replace_all(f"[{_SCRIPT_MARKER}{_CLUSTER_MARKER}]", "")
            for row, text in zip(selected_rows, marked_texts.to_list(), strict=True):
                if _MATCH_MARKER in text:
                    matches[row] += _read_spans(text, _MATCH_MARKER)
    spans_by_row = {row: _select_leftmost_longest(matches[row]) for row in sorted(matches)}
    if spans_by_row and normalized_texts is not texts:
        _restore_offsets(spans_by_row, texts, normalized_texts)
    return spans_by_row


def find_unmatched(searchable_texts: pl.Series, keywords: Collection[str]) -> list[str]:
    """Return the `keywords` that no text has, not even inside the match of a longer one."""
    remaining = list(dict.fromkeys(keywords))
    while remaining:
        matches = extract_keywords(searchable_texts, remaining)
        searchable_texts = searchable_texts.filter(matches.list.len() > 0)
        keys = set(to_match_keys(matches.explode().drop_nulls().unique()))
        prefixes = {f"{key[:end]}*" for key in keys for end in range(1, len(key) + 1)}
        keyword_keys = to_match_keys(pl.Series(remaining, dtype=pl.String))
        unmatched = [
            keyword
            for keyword, key in zip(remaining, keyword_keys, strict=True)
            if key not in keys and key.replace(" *", "*") not in prefixes
        ]
        if len(unmatched) == len(remaining):
            break
        remaining = unmatched
    return remaining


def is_keyword_match(match: str, keyword: str) -> bool:
    """Return whether `keyword` matches all of the string `match`."""
    return find_keyword_spans(pl.Series([match]), [keyword]) == {0: [(0, len(match))]}


def to_match_keys(phrases: pl.Series) -> pl.Series:
    """Return a key that is equal for a keyword and for each phrase that it matches."""
    keys = pl.select(_strip_markers(pl.lit(to_searchable(phrases)))).to_series()
    return keys.str.replace_all("\u0131", "i").str.replace_all(r"\p{Emoji_Modifier}", "")


def replace_inner_hyphens(phrase: str) -> str:
    """Return `phrase` with a space for each hyphen between words, to be matched as `HYPHENATED`."""
    return re.sub(rf"(?<=\w)\s*{_HYPHEN}\s*(?=\w)", " ", phrase)


def contains_pattern(texts: pl.Series, pattern: str, location: str) -> pl.Series:
    """Return whether each text matches the regex `pattern`, which `location` names in an error."""
    try:
        return texts.str.contains(pattern)
    except pl.exceptions.ComputeError as error:
        reasons = re.findall(r"(?m)^error: (.*)", str(error)) or ["it is too large"]
        raise InputError(f"{location} cannot be used: {reasons[0]}. Rewrite it.") from None


def find_pattern_spans(texts: pl.Series, pattern: str) -> list[Spans]:
    """Return the spans of the regex `pattern` in each of `texts`, which must have no null."""
    marked_texts = _mark_matches(texts.str.replace_all("\x00", " "), pattern, "\x00")
    return [merge_spans(_read_spans(text, "\x00")) for text in marked_texts]


def merge_spans(spans: Iterable[tuple[int, int]]) -> Spans:
    """Sort `spans`, merge those that overlap, and drop the empty ones."""
    merged: Spans = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    return merged


def _normalize(texts: pl.Series) -> pl.Series:
    """Apply each step of `to_searchable` that changes the offsets."""
    return transform_non_ascii(
        texts, lambda subset: normalize_texts(subset).str.replace_many(_EXPANSIONS)
    )


def _apply_case_folding(normalized_texts: pl.Series) -> pl.Series:
    # One query has less fixed overhead than three, which matters for a single text.
    texts = normalized_texts.to_frame().select(_CASE_FOLDING).to_series()

    def mark_boundaries(subset: pl.Series) -> pl.Series:
        subset = _mark_matches(subset, _SCRIPT_RUN, _SCRIPT_MARKER)
        return _mark_matches(subset, _CLUSTER, _CLUSTER_MARKER)

    return transform_non_ascii(texts, mark_boundaries)


def _mark_matches(texts: pl.Series, pattern: str, marker: str) -> pl.Series:
    # Without the group, polars 1 treats a plain word as a literal and does not expand ${0}.
    return texts.str.replace_all(f"(?:{pattern})", f"{marker}${{0}}{marker}")


def _strip_markers(phrases: pl.Expr) -> pl.Expr:
    phrases = phrases.str.replace_many([_SCRIPT_MARKER, _CLUSTER_MARKER, "I"], ["", "", "i"])
    phrases = phrases.str.replace_all(r"\x{3C3}\b", "\u03c2")  # a word's final sigma
    return phrases.str.replace_all(r"\s+", " ").str.strip_chars()


def _read_spans(marked_text: str, marker: str) -> Spans:
    offsets = list(accumulate(map(len, marked_text.split(marker))))[:-1]
    return list(zip(offsets[::2], offsets[1::2], strict=True))


def _select_leftmost_longest(spans: Spans) -> Spans:
    selected: Spans = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not selected or start >= selected[-1][1]:
            selected.append((start, end))
    return selected


def _restore_offsets(
    spans_by_row: dict[int, Spans], texts: pl.Series, normalized_texts: pl.Series
) -> None:
    """Convert `spans_by_row` in place, from offsets in `normalized_texts` to those in `texts`."""
    rows = pl.Series(list(spans_by_row), dtype=pl.Int64)
    # These replacements keep the offsets, and are the most frequent part of normalization.
    comparable_texts = texts.gather(rows).str.replace_many(["\u2019", "\u00a0"], ["'", " "])
    rows = rows.filter(comparable_texts != normalized_texts.gather(rows))
    if rows.is_empty():
        return
    unit_lists = texts.gather(rows).str.extract_all(_NORMALIZATION_UNIT)
    distinct_units = unit_lists.explode().unique()
    lengths = dict(zip(distinct_units, _normalize(distinct_units).str.len_chars(), strict=True))
    for row, units in zip(rows, unit_lists.to_list(), strict=True):
        offsets = [0, *accumulate(map(len, units))]
        normalized_offsets = [0, *accumulate(map(lengths.__getitem__, units))]
        spans = [
            (
                offsets[bisect_right(normalized_offsets, start) - 1],
                offsets[bisect_left(normalized_offsets, end)],
            )
            for start, end in spans_by_row[row]
        ]
        spans_by_row[row] = list(dict.fromkeys(spans))  # a double exclamation mark has two matches


@lru_cache(maxsize=256)
def _build_patterns(
    keywords: tuple[str, ...], spacing: Spacing, word_start: str, word_end: str
) -> list[str]:
    """Return alternations of `keywords`, longest first, that each fit the regex engine."""
    parsed = sorted(set(_parse_keywords(keywords)), key=lambda item: (-len(item.stem), item))
    batches = [parsed]
    if len(parsed) > MAX_MIXED_KEYWORDS:
        groups = defaultdict(list)
        for keyword in parsed:
            groups[keyword[1:]].append(keyword)
        size = MAX_GROUP_KEYWORDS // (4 if spacing.between_characters else 1)
        batches = [
            group[start : start + size]
            for group in groups.values()
            for start in range(0, len(group), size)
        ]
    gap = spacing.between_characters
    any_ending = rf"(?:{gap}\w)*" if gap else r"\w*"
    patterns = []
    for batch in batches:
        alternatives = []
        for (starts_word, ends_word, is_wildcard), group in groupby(batch, lambda item: item[1:]):
            stems = "|".join(_build_stem_pattern(keyword.stem, spacing) for keyword in group)
            prefix = word_start if starts_word else ""
            suffix = any_ending if is_wildcard else word_end if ends_word else ""
            alternatives.append(f"{prefix}(?:{stems}){suffix}")
        patterns.append("|".join(alternatives) or r"[^\s\S]")
    return patterns


def _parse_keywords(keywords: tuple[str, ...]) -> Iterator[_Keyword]:
    stems = [" ".join((keyword.rstrip("* ") or keyword).split()) for keyword in keywords]
    searchable_stems = to_searchable(pl.Series(stems, dtype=pl.String))
    for keyword, raw_stem, stem in zip(keywords, stems, searchable_stems, strict=True):
        if stem := stem.strip(_SCRIPT_MARKER):
            has_star = keyword.endswith("*") and not raw_stem.endswith("*")
            is_unspaced = re.match(f"[{UNSPACED_SCRIPTS}{_CLUSTER_MARKER}]", stem[-1])
            is_wildcard = has_star and not is_unspaced
            starts_word = stem not in _SUFFIXES and _has_word_boundary(stem[0])
            ends_word = not is_wildcard and _has_word_boundary(stem[-1])
            yield _Keyword(stem, starts_word, ends_word, is_wildcard)


def _build_stem_pattern(stem: str, spacing: Spacing) -> str:
    return spacing.between_words.join(
        spacing.between_characters.join(map(_build_character_pattern, word))
        for word in re.split(r"\s+", stem)
    )


@cache
def _build_character_pattern(character: str) -> str:
    """Return the regex for `character`. An emoji also matches in any skin tone."""
    pattern = _CHARACTER_CLASSES.get(character) or pl.escape_regex(character)
    is_symbol = unicodedata.category(character) in ("So", "Cn")
    return pattern + r"\p{Emoji_Modifier}?" if is_symbol else pattern


@cache
def _has_word_boundary(character: str) -> bool:
    """Return False for a symbol, as in `$` and `c++`, and for a script without spaces."""
    is_mark = unicodedata.category(character).startswith("M")
    is_word_character = character.isalnum() or character == "_" or is_mark
    return is_word_character and not re.match(f"[{UNSPACED_SCRIPTS}]", character)
