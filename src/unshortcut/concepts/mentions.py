"""Finding the members of a lexicon in texts, without the other senses of their words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from unshortcut.concepts import matching
from unshortcut.concepts.tokens import UNSPACED_SCRIPTS, to_lowercase
from unshortcut.data.limits import check_concept_count
from unshortcut.errors import InputError

Members = dict[str, list[str] | str]  # by name: a list of words, or a regex
Phrase = tuple[str, ...]

_CONTEXT_TOKEN = re.compile(rf"[^\W{UNSPACED_SCRIPTS}]+|[^\s\-\u2010-\u2013]")
_CONJUNCTIONS = ("and", "or", "/")
_MAX_CONTEXT_DISTANCE = 3  # tokens between an ambiguous word and the rest of its context
_CONTEXT_LENGTH = 200  # characters on each side of an ambiguous word
_SCHEMA = pl.Schema(
    {"row": pl.Int64, "start": pl.Int64, "end": pl.Int64, "member": pl.String, "word": pl.String}
)


@dataclass(frozen=True)
class MentionFinder:
    """Finds the words of `members`. The other fields are those of `LexiconRule`."""

    members: Members
    ambiguous: Sequence[str]
    contexts: Sequence[str]
    ignore: Sequence[str]

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """Return the row, the start, the end, the member and the listed word of each mention.

        The longest phrase counts, so that "White House" hides "white".
        """
        spans_by_row = {}
        if self._entries:
            spans_by_row = matching.find_keyword_spans(texts, self._keywords, matching.HYPHENATED)
        row_texts = dict(zip(spans_by_row, texts.gather(list(spans_by_row)), strict=True))
        spans = [(row, *span) for row, row_spans in spans_by_row.items() for span in row_spans]
        keys = _to_keys([row_texts[row][start:end] for row, start, end in spans])
        mentions = []
        for (row, start, end), key in zip(spans, keys, strict=True):
            if key not in self._entries:
                continue
            if key not in self._ambiguous_keys or self._has_context(row_texts[row], start, end):
                mentions.append((row, start, end, *self._entries[key]))
        return pl.DataFrame(mentions, _SCHEMA, orient="row")

    @cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        """The member and the listed word, by the word's key."""
        entries = _list_entries(self.members)
        keys = _to_keys([word for _, word in entries])
        ignored_keys = set(_to_keys(self.ignore))
        return {
            key: entry for key, entry in zip(keys, entries, strict=True) if key not in ignored_keys
        }

    @cached_property
    def _keywords(self) -> list[str]:
        phrases = [*(word for _, word in _list_entries(self.members)), *self.ignore]
        return list(map(matching.replace_inner_hyphens, phrases))

    @cached_property
    def _ambiguous_keys(self) -> set[str]:
        return set(_to_keys(self.ambiguous))

    @cached_property
    def _contexts(self) -> set[tuple[Phrase, Phrase]]:
        contexts = to_lowercase(pl.Series(self.contexts, dtype=pl.String))
        sides = (context.split("_") for context in contexts)
        return {(_split_tokens(before), _split_tokens(after)) for before, after in sides}

    @cached_property
    def _context_lengths(self) -> set[tuple[int, int]]:
        return {(len(before), len(after)) for before, after in self._contexts}

    def _has_context(self, text: str, start: int, end: int) -> bool:
        """Return whether the span is in a context, also as in "black and white people"."""
        before = _split_tokens(text[max(start - _CONTEXT_LENGTH, 0) : start])
        after = _split_tokens(text[end : end + _CONTEXT_LENGTH])
        for _ in range(_MAX_CONTEXT_DISTANCE + 1):
            for before_length, after_length in self._context_lengths:
                context = before[max(len(before) - before_length, 0) :], after[:after_length]
                if context in self._contexts:
                    return True
            if not after or (after[0] not in _CONJUNCTIONS and after[0] not in self._entries):
                break
            after = after[1:]
        return False


def check_lexicon(groups: Mapping[str, Members], finder: MentionFinder, location: str) -> None:
    """Raise an InputError for an invalid name, word, pattern or context in a user's lexicon."""
    names = [name for members in groups.values() for name in members]
    check_concept_count(len(names), location)
    if not groups or not all(groups.values()):
        raise InputError(f"{location}: every group needs members, and a pack needs a group.")
    for name in [*groups, *names]:
        if not name or "/" in name or names.count(name) > 1:
            raise InputError(f"{location}: the name {name!r} is empty, has a / or is there twice.")
    for member, entry in finder.members.items():
        if not entry:
            raise InputError(f"{location}: {member!r} has no words. Give some, or remove it.")
        if isinstance(entry, str):
            matching.contains_pattern(
                pl.Series([""]), entry, f"{location}: the pattern of {member!r}"
            )
    owners: dict[str, str] = {}
    entries = _list_entries(finder.members)
    for (member, word), key in zip(entries, _to_keys([word for _, word in entries]), strict=True):
        if not key or "*" in word:
            raise InputError(f"{location}: {member!r} has the word {word!r}. Write it in full.")
        if owners.setdefault(key, member) != member:
            raise InputError(
                f"{location}: {word!r} is under both {owners[key]!r} and {member!r}. Keep one."
            )
    for context in finder.contexts:
        if context.count("_") != 1 or not context.strip("_ "):
            raise InputError(f"{location}: the context {context!r} needs one _, as in `_ people`.")
    if finder.ambiguous and not finder.contexts:
        raise InputError(f"{location}: ambiguous words count only in contexts. List some.")


def _list_entries(members: Members) -> list[tuple[str, str]]:
    return [
        (member, word)
        for member, words in members.items()
        if not isinstance(words, str)
        for word in words
    ]


def _to_keys(phrases: Sequence[str]) -> list[str]:
    distinct_phrases = list(set(phrases))
    spaced_phrases = list(map(matching.replace_inner_hyphens, distinct_phrases))
    keys = matching.to_match_keys(pl.Series(spaced_phrases, dtype=pl.String))
    keys_by_phrase = dict(zip(distinct_phrases, keys, strict=True))
    return [keys_by_phrase[phrase] for phrase in phrases]


def _split_tokens(text: str) -> Phrase:
    return tuple(_CONTEXT_TOKEN.findall(text.lower().replace("\u2019", "'")))
