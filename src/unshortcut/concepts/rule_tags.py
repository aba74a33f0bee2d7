"""Tagging texts by the rules of their concepts."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from unshortcut.concepts import comparisons, rules
from unshortcut.concepts.columns import read_categories
from unshortcut.concepts.concept import Concept, Tags, count_words
from unshortcut.concepts.keywords import tag_keywords
from unshortcut.concepts.matching import contains_pattern
from unshortcut.concepts.tokens import compute_linear_scores, tokenize
from unshortcut.data.table import Table
from unshortcut.data.text_pairs import get_other_segment, get_segment

_BATCH_BYTES = 10_000_000
_MAX_REPORTED_WORDS = 40
_MAX_COUNTED_ROWS = 20_000


def tag_by_rules(
    texts: pl.Series, concepts: Sequence[Concept], table: Table | None = None
) -> list[Tags]:
    """Return the tags of each of `concepts`. A column rule is unknown unless `table` has it."""
    # The rules of these two types share one normalization of the texts.
    keywords = {
        concept.name: concept.rule.keywords
        for concept in concepts
        if concept.rule.keywords and not concept.rule.segment
    }
    batch_tags = tag_keywords(texts, keywords, "the concepts") + _tag_linear(texts, concepts)
    tags_by_name = {tags.name: tags for tags in batch_tags}
    return [
        replace(tags_by_name[concept.name], concept=concept)
        if concept.name in tags_by_name
        else _tag_concept(texts, concept, table)
        for concept in concepts
    ]


def tag_parts(texts: pl.Series, pack: Concept) -> list[Tags]:
    """Return the tags of each group and each member of `pack`."""
    return list(_tag_hierarchy(texts, pack, pack.lexicon.find_member_rows(texts)).iter_parts())


def build_mask(rows: pl.Series, texts: pl.Series) -> pl.Series:
    """Return a mask that is true at `rows`, and null where `texts` is."""
    mask = pl.repeat(False, len(texts), eager=True).scatter(rows.sort(), True)
    return mask.set(texts.is_null(), None)


def _tag_concept(texts: pl.Series, concept: Concept, table: Table | None) -> Tags:
    rule = concept.rule
    if rule.segment:
        unrestricted = [replace(concept, definition=rule.drop_segment())]
        in_segment, in_other = (
            tag_by_rules(get_segment(texts, segment), unrestricted)[0].present
            for segment in (rule.segment, get_other_segment(rule.segment))
        )
        return Tags(concept, in_segment & ~in_other)
    if isinstance(rule, rules.LexiconRule):
        member_rows = rule.find_member_rows(texts)
        words = member_rows.drop_nulls().group_by("row").agg(pl.col("word").str.to_lowercase())
        tags = _tag_hierarchy(texts, concept, member_rows)
        # A scan has tested its candidate as a whole, and an audit of it does the same.
        parts = tags.parts if concept.source == "pack" else ()
        return replace(tags, matched=count_words(words["word"]), parts=parts)
    if isinstance(rule, rules.RegexRule):
        is_present = contains_pattern(texts, rule.pattern, f"The pattern of {concept.name!r}")
        matches = texts.filter(is_present).head(_MAX_COUNTED_ROWS).str.extract_all(rule.pattern)
        return Tags(concept, is_present, count_words(matches)[:_MAX_REPORTED_WORDS])
    return Tags(concept, _evaluate_property(texts, rule, table))


def _evaluate_property(texts: pl.Series, rule: rules.Rule, table: Table | None) -> pl.Series:
    """Return the mask of a rule that has no spans."""
    match rule:
        case rules.LengthRule("over", character_count):
            return texts.str.len_chars() > character_count
        case rules.LengthRule("under", character_count):
            return texts.str.len_chars() < character_count
        case rules.LongerRule(segment):
            return comparisons.compute_length_ratio(texts, segment) > 0
        case rules.OverlapRule(min_proportion):
            return comparisons.compute_word_overlap(texts) >= min_proportion
        case rules.ContainmentRule(segment):
            return comparisons.is_contained(texts, segment)
        case rules.OrderRule():
            return get_segment(texts, "first").str.len_chars() >= 0
        case rules.ColumnRule(column, value) if table and (header := table.find(column)):
            return read_categories(table, header) == value
    return pl.repeat(None, len(texts), dtype=pl.Boolean, eager=True)


def _tag_hierarchy(texts: pl.Series, concept: Concept, member_rows: pl.DataFrame) -> Tags:
    if parts := concept.parts:
        return Tags.from_parts(
            concept, (_tag_hierarchy(texts, part, member_rows) for part in parts)
        )
    rows = member_rows.filter(member=concept.name.rpartition("/")[2])["row"]
    return Tags(concept, build_mask(rows, texts))


def _tag_linear(texts: pl.Series, concepts: Sequence[Concept]) -> list[Tags]:
    """Return the tags of those `concepts` that have a linear rule, tokenizing in batches."""
    linear_rules = [
        (concept, concept.rule)
        for concept in concepts
        if isinstance(concept.rule, rules.LinearRule)
    ]
    if not linear_rules:
        return []
    batch_size = max(_BATCH_BYTES * len(texts) // max(int(texts.str.len_bytes().sum()), 1), 1)
    mask_batches: list[list[pl.Series]] = [[] for _ in linear_rules]
    word_counts = []
    for start in range(0, max(len(texts), 1), batch_size):
        batch = texts.slice(start, batch_size)
        tokens = tokenize(batch)
        for (_, rule), masks in zip(linear_rules, mask_batches, strict=True):
            # Rounding keeps the order of summation from moving a text across the threshold.
            scores = compute_linear_scores(batch, tokens, rule.weights).round(9)
            masks.append(scores > rule.threshold)
            if start == 0:
                top_words = pl.element().filter(
                    pl.element().is_in(rule.words[:_MAX_REPORTED_WORDS])
                )
                word_counts.append(count_words(tokens.filter(masks[0]).list.eval(top_words)))
    return [
        Tags(concept, pl.concat(masks).set(texts.is_null(), None), counts)
        for (concept, _), masks, counts in zip(linear_rules, mask_batches, word_counts, strict=True)
    ]
