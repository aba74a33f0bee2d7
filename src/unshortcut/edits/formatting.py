"""Formatting concepts, such as capitals and brackets, which are normalized and not deleted.

A pattern is recognized by its matches in a text of nonsense words. So a user's pattern, and one in
a stored model, are treated like those of the pack `format`.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from random import Random
from typing import NamedTuple

import polars as pl

from unshortcut.concepts.matching import Spans
from unshortcut.concepts.rules import RegexRule
from unshortcut.edits.spans import (
    MAX_INSERTION_WORD_INDEX,
    replace_spans,
    split_at_pair_separators,
    trim_partial_words,
)

# The second has no capitals and other word lengths, for patterns that the first does not detect.
_PROBES = ("Zexqjv vjeqwz qzejxv. Xeqzjv jqevxz.", "zex vjeq qzejx xeqzjvjeqwzq jqev.")
_WORD = re.compile(r"[^\W\d_]{3,}")
# Each is an opening half and a closing half. Angle brackets are absent: a tag is a cue.
_BRACKETS = ("()", "[]", "{}", "\uff08\uff09", "\u3010\u3011")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019", "\u201e\u201c", "\u00ab\u00bb")
_EMPHASIS = ("****", "**", "____", "__", "~~~~", "``")
_DELIMITERS = (*_BRACKETS, *_QUOTES, *_EMPHASIS)


class Edit(NamedTuple):
    """A replacement of the characters from `start` to `end`. An empty one erases them."""

    start: int
    end: int
    replacement: str


class Format(NamedTuple):
    """One way to format a text.

    Attributes:
        apply: Formats a text, or a random word of it.
        normalize: Returns the edits that undo it within a match, or None if it does not apply.
    """

    apply: Callable[[str, Random], str]
    normalize: Callable[[str], list[Edit] | None]


@cache
def detect_formats(pattern: str) -> tuple[Format, ...]:
    """Return the formats that make `pattern` match, whatever the words are."""
    return next(filter(None, (_detect_in_probe(pattern, probe) for probe in _PROBES)), ())


def normalize_spans(text: str, spans: Spans, formats: Sequence[Format]) -> str:
    """Undo `formats` within `spans`. A span that none of them applies to is erased."""
    return _apply_edits(text, _build_edits(text, spans, formats))


def _detect_in_probe(pattern: str, probe: str) -> tuple[Format, ...]:
    formatted_probes = [text_format.apply(probe, Random(0)) for text_format in FORMATS]
    probe_spans, *spans = RegexRule(pattern).find_spans(pl.Series([probe, *formatted_probes]))
    if probe_spans:
        return ()
    return tuple(
        text_format
        for text_format, text, matches in zip(FORMATS, formatted_probes, spans, strict=True)
        if matches and _is_undone(text, matches, text_format)
    )


def _build_edits(text: str, spans: Spans, formats: Sequence[Format]) -> list[Edit]:
    edits = []
    for start, end in spans:
        results = (text_format.normalize(text[start:end]) for text_format in formats)
        if span_edits := next(filter(None, results), None):
            edits += [
                Edit(start + edit.start, start + edit.end, edit.replacement) for edit in span_edits
            ]
        else:
            pieces = split_at_pair_separators(text, [(start, end)])
            edits += [Edit(*span, "") for span in trim_partial_words(text, pieces)]
    return edits


def _apply_edits(text: str, edits: Sequence[Edit]) -> str:
    spans = [(edit.start, edit.end) for edit in edits]
    return replace_spans(text, spans, (edit.replacement for edit in edits))


def _is_undone(probe: str, spans: Spans, text_format: Format) -> bool:
    """Return whether `text_format` normalizes every one of `spans`, so that no word is erased."""
    return all(text_format.normalize(probe[start:end]) for start, end in spans)


def _format_word(transform: Callable[[str], str], text: str, rng: Random) -> str:
    words = list(_WORD.finditer(text))[:MAX_INSERTION_WORD_INDEX]
    if not words:
        return text
    word = rng.choice(words)
    return text[: word.start()] + transform(word[0]) + text[word.end() :]


def _replace_space(whitespace: str, text: str, rng: Random) -> str:
    return text.replace(" ", whitespace, 1)


def _add_delimiters(delimiters: str, word: str) -> str:
    width = len(delimiters) // 2
    return delimiters[:width] + word + delimiters[width:]


def _strip_delimiters(delimiters: str, match: str) -> list[Edit] | None:
    width = len(delimiters) // 2
    content = match.strip()
    if len(content) < len(delimiters) or content[:width] + content[-width:] != delimiters:
        return None
    start = len(match) - len(match.lstrip())
    end = start + len(content)
    return [Edit(start, start + width, ""), Edit(end - width, end, "")]


def _convert_to_lowercase(match: str) -> list[Edit] | None:
    return [Edit(0, len(match), match.lower())] if match != match.lower() else None


def _add_capital(match: str) -> list[Edit] | None:
    index = next((index for index, letter in enumerate(match) if letter.islower()), None)
    return None if index is None else [Edit(index, index + 1, match[index].title())]


def _add_full_stop(match: str) -> list[Edit] | None:
    return [Edit(0, len(match), f"{match.rstrip()}.")]


def _remove_accents(match: str) -> list[Edit] | None:
    return [Edit(0, len(match), _strip_accents(match))] if match.isalpha() else None


def _strip_accents(text: str) -> str:
    """Remove the accents of Latin letters. In other scripts a mark can be part of the letter."""
    decomposed = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", decomposed)


def _erase_whitespace(match: str) -> list[Edit] | None:
    return [Edit(0, len(match), "")] if match.isspace() else None


FORMATS = (
    Format(partial(_format_word, str.upper), _convert_to_lowercase),
    Format(partial(_format_word, str.capitalize), _convert_to_lowercase),
    Format(lambda text, _: text.upper(), _convert_to_lowercase),
    Format(lambda text, _: text.lower(), _add_capital),
    Format(lambda text, _: text.rstrip(".!? \n"), _add_full_stop),
    Format(partial(_format_word, lambda word: word.replace("e", "\u00e9")), _remove_accents),
    Format(partial(_replace_space, "\n"), _erase_whitespace),
    Format(partial(_replace_space, "  "), _erase_whitespace),
    Format(lambda text, _: f" {text} ", _erase_whitespace),
    *(
        Format(
            partial(_format_word, partial(_add_delimiters, delimiters)),
            partial(_strip_delimiters, delimiters),
        )
        for delimiters in _DELIMITERS
    ),
)
