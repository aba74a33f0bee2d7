"""The eraser, which removes concepts from texts before a model sees them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from unshortcut.concepts.concept import Tags
from unshortcut.concepts.matching import Spans
from unshortcut.concepts.rules import KeywordRule, LexiconRule, RegexRule, Rule
from unshortcut.edits.cue_spans import (
    find_cue_spans,
    get_keywords,
    has_deletable_spans,
    is_positional,
)
from unshortcut.edits.formatting import detect_formats, normalize_spans
from unshortcut.edits.spans import erase_spans, has_words

MAX_PASS_COUNT = 16
ERASABILITY_SAMPLE_SIZE = 50


@dataclass(frozen=True)
class Eraser:
    """Deletes the cues of `rules`, and normalizes their formats. Nothing else changes."""

    rules: Sequence[Rule]

    @classmethod
    def from_rules(cls, rules: Iterable[Rule]) -> Self:
        """Merge all keywords into one rule, and drop the word senses that only tagging needs."""
        rules = list(rules)
        keywords = list(dict.fromkeys(keyword for rule in rules for keyword in rule.keywords))
        merged_rules: list[Rule] = [KeywordRule(keywords)] if keywords else []
        for rule in rules:
            if isinstance(rule, LexiconRule):
                merged_rules.append(LexiconRule(rule.groups))
            elif not rule.keywords:
                merged_rules.append(rule)
        return cls(merged_rules)

    def find_spans(self, texts: pl.Series) -> dict[int, Spans]:
        """Return the spans that the first pass deletes, for each row that has any."""
        return find_cue_spans(texts, self._keywords, self._cue_patterns)

    def erase(self, texts: Iterable[str]) -> list[str]:
        """Return `texts` without the concepts.

        A deletion can assemble a new cue from its neighbors, so changed texts are erased again.
        A positional pattern, such as "the first line", would then consume the text, and is applied
        once. The number of passes is bounded, which keeps the time linear.
        """
        results = list(texts)
        pending_rows: Sequence[int] = range(len(results) if self.rules else 0)
        keywords = self._keywords
        patterns = self._cue_patterns
        for pass_index in range(MAX_PASS_COUNT):
            if not pending_rows:
                break
            if pass_index == MAX_PASS_COUNT - 2:
                # Only deliberately nested phrases get here. Without their words none can remain.
                keywords = [word for phrase in keywords for word in phrase.split()]
            batch = [results[row] for row in pending_rows]
            changed_texts = self._run_pass(batch, keywords, patterns)
            pending_rows = [pending_rows[index] for index in changed_texts]
            for row, text in zip(pending_rows, changed_texts.values(), strict=True):
                results[row] = text
            patterns = [pattern for pattern in patterns if not is_positional(pattern)]
        return results

    def _run_pass(
        self, texts: list[str], keywords: Sequence[str], patterns: Sequence[str]
    ) -> dict[int, str]:
        """Return the texts that one pass changes, by index."""
        column = pl.Series(texts, dtype=pl.String)
        edited_texts = {
            index: erase_spans(texts[index], spans)
            for index, spans in find_cue_spans(column, keywords, patterns).items()
        }
        changed_indices = list(edited_texts)
        for pattern in self._format_patterns:
            if changed_indices:
                column.scatter(changed_indices, [edited_texts[index] for index in changed_indices])
            indices = column.str.contains(pattern).arg_true()
            changed_indices = indices.to_list()
            if not changed_indices:
                continue
            matching_texts = column.gather(indices)
            matches = RegexRule(pattern).find_spans(matching_texts)
            for index, text, spans in zip(indices, matching_texts, matches, strict=True):
                edited_texts[index] = normalize_spans(text, spans, detect_formats(pattern))
        return {index: text for index, text in edited_texts.items() if text != texts[index]}

    @cached_property
    def _keywords(self) -> list[str]:
        return [keyword for rule in self.rules for keyword in get_keywords(rule)]

    @cached_property
    def _cue_patterns(self) -> list[str]:
        patterns = (pattern for rule in self.rules for pattern in rule.patterns)
        return [pattern for pattern in patterns if not detect_formats(pattern)]

    @cached_property
    def _format_patterns(self) -> list[str]:
        patterns = (pattern for rule in self.rules for pattern in rule.patterns)
        return [pattern for pattern in patterns if detect_formats(pattern)]


def find_erasable_rules(concept_tags: Iterable[Tags], texts: pl.Series) -> dict[str, Rule]:
    """Return the rule of each concept that can be erased from `texts`, by name.

    The words behind a column's or a tagger's tags are a guess, so such a concept has none. A cue in
    one segment of a pair, such as a negation, matters to the pair, and is not erased either.
    """
    rules = {}
    for tags in concept_tags:
        rule = tags.rule if tags.concept.source == "keywords" else tags.concept.rule
        if rule.has_spans and not rule.segment and _is_erasable(rule, tags.present, texts):
            rules[tags.name] = rule
    return rules


def find_span_only_concepts(
    concept_tags: Iterable[Tags], erasable_names: Iterable[str]
) -> list[str]:
    """Return the concepts that consist of their spans: a pattern, or a scan's candidate.

    A user's keywords can stand for a topic, and a group of people has other words too.
    """
    names = set(erasable_names)
    return [
        tags.name
        for tags in concept_tags
        if tags.name in names and not tags.concept.is_about_people
        if isinstance(tags.rule, RegexRule) or tags.concept.is_suspect
    ]


def _is_erasable(rule: Rule, is_present: pl.Series, texts: pl.Series) -> bool:
    """Return whether erasing changes most texts with a pattern, and leaves words in them."""
    patterns = rule.patterns
    if not all(detect_formats(pattern) or has_deletable_spans(pattern) for pattern in patterns):
        return False
    if not patterns:
        return True
    sample = texts.filter(is_present.fill_null(False)).head(ERASABILITY_SAMPLE_SIZE)
    erased_texts = Eraser([rule]).erase(sample)
    edited_count = sum(
        erased != text and has_words(erased)
        for text, erased in zip(sample, erased_texts, strict=True)
    )
    return 2 * edited_count >= len(sample)
