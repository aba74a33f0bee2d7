"""Concepts that are lists of keywords, and the file that lists them."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import polars as pl

from unshortcut.concepts import matching
from unshortcut.concepts.concept import Concept, Tags, count_words
from unshortcut.concepts.yaml_files import parse_list, read_mapping
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, format_values

_USAGE = 'Write one line per concept, with marks in quotes: `food: [ice cream, "burger*", "!"]`.'


def read_keywords(path: Path) -> dict[str, list[str]]:
    """Read each concept's keywords. Their case is kept, because I has two lowercase forms."""
    keywords: dict[str, list[str]] = {}
    for key, entry in read_mapping(path, _USAGE).items():
        name = normalize_name(key)
        words = [
            re.sub("[\u200b\ufeff]", "", word) for word in parse_list(path, key, entry, _USAGE)
        ]
        keywords.setdefault(name, []).extend(filter(None, map(str.strip, words)))
        if not keywords[name]:
            raise InputError(f"{path}: {name!r} lacks keywords. {_USAGE}")
    return keywords


def tag_keyword_file(texts: pl.Series, path: Path) -> list[Tags]:
    """Return the tags of each concept in the keyword file `path`."""
    return tag_keywords(texts, read_keywords(path), path.name)


def tag_keywords(
    texts: pl.Series, keywords: Mapping[str, Collection[str]], source_name: str
) -> list[Tags]:
    """Return the tags of each concept. A keyword that no text has is in `matched`, with 0 rows."""
    if not keywords:
        return []
    searchable_texts = matching.to_searchable(texts)
    concept_tags = []
    for name, words in keywords.items():
        is_present = matching.contains_keywords(searchable_texts, words)
        matching_texts = searchable_texts.filter(is_present)
        counts = count_words(matching.extract_keywords(matching_texts, words))
        matched_words = {word for word, _ in counts}
        other_words = [word for word in words if word not in matched_words]
        zero_counts = [(word, 0) for word in matching.find_unmatched(matching_texts, other_words)]
        concept = Concept(name, "keywords", source_name)
        concept_tags.append(Tags(concept, is_present, (*counts, *zero_counts)))
    return concept_tags


def describe_unmatched(concept_tags: Iterable[Tags]) -> list[str]:
    """Return a note for each concept that has keywords without a match."""
    return [
        f"{tags.name!r}: no text has the keyword {format_values(unmatched_words, 20)}."
        for tags in concept_tags
        if (unmatched_words := [word for word, row_count in tags.matched if not row_count])
    ]
