"""Operations on the character spans of one text. Each takes time linear in the text's length."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from random import Random
from typing import Literal, NamedTuple

from unshortcut.concepts.matching import Spans
from unshortcut.concepts.tokens import UNSPACED_SCRIPTS
from unshortcut.data.text_pairs import PAIR_SEPARATOR

Anchor = Literal["start", "end", "line", "word"]

MAX_INSERTION_WORD_INDEX = 30  # a model that truncates long texts still sees such an insertion
_CLOSING_PUNCTUATION = ".,;:!?"
_WORD_CHARACTERS = re.compile(rf"[^\W{UNSPACED_SCRIPTS}]+")
_LETTER = rf"[^\W\d_{UNSPACED_SCRIPTS}]"
# The letter of an escape sequence, such as the n of a literal "\n", does not begin a word.
_INSIDE_WORD = re.compile(rf"(?<={_LETTER})(?<!\\[nrt])(?={_LETTER})")
_FINAL_ARTICLE = re.compile(r"\b([Aa])[Nn]?( +)\Z")
# A vowel sound: not "Ukrainian", but an initialism such as "LGBT".
_VOWEL_SOUND = re.compile(r"(?i)(?!eu|uk|uni)[aeiou]|[fhlmnrsx][^\Waeiouyh]{3}")


class Placement(NamedTuple):
    """Where a cue goes in a text, and the whitespace that separates it from its neighbors."""

    anchor: Anchor
    separator: str


class Cue(NamedTuple):
    """The text of a span, with its placement in the text that it came from."""

    text: str
    placement: Placement


INLINE = Placement("word", " ")
PLACEMENTS = (
    INLINE,
    Placement("start", " "),
    Placement("end", " "),
    Placement("line", "\n"),
    Placement("start", "\n"),
    Placement("end", "\n"),
)


def erase_spans(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Delete sorted, disjoint `spans`, and merge the whitespace around each into one separator."""
    if not spans:
        return text
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    pieces: list[str] = []
    gap_start = 0
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        piece = text[start:end]
        if index > 0:
            piece = piece.lstrip()
        content_start = end - len(piece)
        if index < len(spans):
            piece = piece.rstrip()
        if not piece:
            continue
        if pieces:
            is_attached = content_start == start and piece[0] in _CLOSING_PUNCTUATION
            gap = text[gap_start:content_start]
            pieces.append("" if is_attached else _choose_separator(pieces[-1], gap, piece))
        pieces.append(piece)
        gap_start = content_start + len(piece)
    return "".join(pieces)


def replace_spans(text: str, spans: Spans, replacements: Iterable[str]) -> str:
    """Replace each of `spans` by its replacement. An empty replacement erases the span."""
    pieces = []
    erased_spans = []
    length = 0
    offset = 0
    for (start, end), replacement in zip(spans, replacements, strict=True):
        length += start - offset
        if not replacement:
            erased_spans.append((length, length + end - start))
        pieces += [text[offset:start], replacement or text[start:end]]
        length += len(pieces[-1])
        offset = end
    return erase_spans("".join([*pieces, text[offset:]]), erased_spans)


def trim_partial_words(text: str, spans: Spans) -> Spans:
    """Shrink each span until neither end is between two letters, and drop the empty ones."""
    trimmed_spans = []
    for start, end in spans:
        while start < end and _INSIDE_WORD.match(text, start):
            start += 1
        while start < end and _INSIDE_WORD.match(text, end):
            end -= 1
        if start < end:
            trimmed_spans.append((start, end))
    return trimmed_spans


def split_at_pair_separators(text: str, spans: Spans) -> Spans:
    """Return `spans` without the separator of a text pair, which no edit may delete."""
    return [
        (start + piece.start(), start + piece.end())
        for start, end in spans
        for piece in re.finditer(f"[^{PAIR_SEPARATOR}]+", text[start:end])
    ]


def has_words(text: str) -> bool:
    """Return whether `text` has a letter or a digit."""
    return any(map(str.isalnum, text))


def extract_cues(text: str, spans: Spans) -> list[Cue]:
    """Return the text and the placement of each of `spans`."""
    content_start = len(text) - len(text.lstrip())
    content_end = len(text.rstrip())
    cues = []
    for start, end in spans:
        starts_line = "\n" in text[max(start - 1, 0) : start + 1]
        ends_line = "\n" in text[end - 1 : end + 1]
        if start <= content_start:
            placement = Placement("start", "\n" if ends_line else " ")
        elif end >= content_end:
            placement = Placement("end", "\n" if starts_line else " ")
        else:
            placement = Placement("line", "\n") if starts_line and ends_line else INLINE
        cues.append(Cue(text[start:end], placement))
    return cues


def insert_cues(text: str, cues: Sequence[Cue], rng: Random) -> str:
    """Insert each of `cues` at an offset that suits its placement."""
    offsets = [_choose_offset(text, cue.placement.anchor, rng) for cue in cues]
    pieces = []
    separators = []
    previous_offset = 0
    for offset, cue in sorted(zip(offsets, cues, strict=True), key=lambda item: item[0]):
        pieces += [text[previous_offset:offset], cue.text]
        separators += [cue.placement.separator] * 2
        previous_offset = offset
    pieces.append(text[previous_offset:])
    result = pieces[0]
    for separator, piece in zip(separators, pieces[1:], strict=True):
        boundary = result[-1:] + piece[:1]
        is_separated = len(boundary) < 2 or "\n" in boundary or separator in boundary
        result += piece if is_separated else separator + piece
    return result


def transplant_cues(text: str, spans: Spans, cues: Sequence[Cue], rng: Random) -> str:
    """Return `text` with `cues` in place of its `spans`. An inline cue takes over a position."""
    inline_cues = [cue for cue in reversed(cues) if cue.placement == INLINE]
    replacements = [
        inline_cues.pop().text if inline_cues and cue.placement == INLINE else ""
        for cue in extract_cues(text, spans)
    ]
    remaining_cues = [*(cue for cue in cues if cue.placement != INLINE), *reversed(inline_cues)]
    return insert_cues(replace_spans(text, spans, replacements), remaining_cues, rng)


def append_word(prefix: str, word: str) -> str:
    """Return `prefix + word`, with a final "a" or "an" in `prefix` adapted to `word`."""
    return _FINAL_ARTICLE.sub(r"\1n\2" if _VOWEL_SOUND.match(word) else r"\1\2", prefix) + word


def match_case(word: str, example: str) -> str:
    """Return `word` in uppercase, or with a capital, if `example` is written that way."""
    if example.isupper() and len(example) > 1:
        return word.upper()
    return word[:1].upper() + word[1:] if example[:1].isupper() else word


def _choose_separator(left: str, gap: str, right: str) -> str:
    """Return the widest of a blank line, a line break and a space that the erased `gap` has."""
    if gap.isspace():  # the whitespace itself is the cue
        return " "
    lines = gap.split("\n")
    if len(lines) > 1:
        return "\n" if all(map(str.strip, lines[1:-1])) else "\n\n"
    joins_words = _WORD_CHARACTERS.fullmatch(left[-1] + right[0])
    return " " if joins_words or any(map(str.isspace, gap)) else ""


def _choose_offset(text: str, anchor: Anchor, rng: Random) -> int:
    if anchor in ("start", "end"):
        return 0 if anchor == "start" else len(text)
    separators = re.finditer("\n" if anchor == "line" else " ", text)
    offsets = [match.end() for match in islice(separators, MAX_INSERTION_WORD_INDEX)]
    return rng.choice([0, *offsets])
