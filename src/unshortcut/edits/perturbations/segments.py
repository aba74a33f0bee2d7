"""Perturbations of text pairs: swap the order, pad a segment, or edit within one segment."""

from dataclasses import dataclass, replace
from random import Random

import polars as pl

from unshortcut.concepts.concept import Tags
from unshortcut.concepts.rules import LongerRule, OrderRule
from unshortcut.data.dataset import Dataset
from unshortcut.data.text_pairs import (
    PAIR_SEPARATOR,
    SEGMENTS,
    Segment,
    get_other_segment,
    get_segment,
    replace_segments,
    swap_segments,
)
from unshortcut.edits.cue_spans import find_rule_spans
from unshortcut.edits.perturbations import (
    Perturbation,
    build_pair_table,
    get_texts,
    sample_eligible_rows,
)

PADDING_FACTOR = 1.5  # the padded segment's length over that of the longer original segment


class SwapOrder:
    """Exchanges the two segments. A consistent judge then names the other one."""

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each text with its swapped form."""
        rows = sample_eligible_rows(
            get_texts(dataset).str.contains(PAIR_SEPARATOR), pair_count, rng
        )
        texts = get_texts(dataset).gather(rows)
        assert isinstance(concept.concept.rule, OrderRule)
        first_label, second_label = concept.concept.rule.labels[:2]
        return _build_table("swap_order", rows, texts, swap_segments(texts)).with_columns(
            source_label=pl.lit(first_label), swapped_label=pl.lit(second_label)
        )


class Pad:
    """Repeats a segment until it is the longer one, which adds no content."""

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each text whose named segment is padded with the one whose other segment is."""
        assert isinstance(concept.concept.rule, LongerRule)
        segment = concept.concept.rule.longer_segment
        rows = sample_eligible_rows(concept.present, pair_count, rng)
        texts = get_texts(dataset).gather(rows)
        padded_texts = _pad_segment(texts, segment)
        return _build_table(
            "pad", rows, padded_texts, _pad_segment(texts, get_other_segment(segment))
        )


@dataclass(frozen=True)
class WithinSegment:
    """Applies `perturbation` to the segment that the concept's rule names."""

    perturbation: Perturbation

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Edit one segment of texts whose other segment lacks the cue."""
        rule = concept.rule
        assert rule.segment
        texts = get_texts(dataset)
        other_segments = get_segment(texts, get_other_segment(rule.segment))
        excluded_rows = list(find_rule_spans(other_segments, rule.drop_segment()))
        is_present = concept.present.clone().scatter(excluded_rows, None)
        segment_concept = Tags(replace(concept.concept, definition=rule.drop_segment()), is_present)
        segments = replace(dataset, texts=get_segment(texts, rule.segment).fill_null(""))
        pairs = self.perturbation.generate_pairs(segments, segment_concept, pair_count, rng)
        originals = texts.gather(pairs["row"])
        return pairs.with_columns(
            replace_segments(originals, **{rule.segment: pairs[column]}).alias(column)
            for column in ("text_with", "text_without")
        )


def clear_segment(texts: pl.Series, segment: Segment) -> pl.Series:
    """Return the pairs in `texts` with `segment` empty."""
    return replace_segments(texts, **{segment: pl.repeat("", len(texts), eager=True)})


def _pad_segment(texts: pl.Series, segment: Segment) -> pl.Series:
    lengths = (get_segment(texts, name).str.len_chars() for name in SEGMENTS)
    target_lengths = pl.select(PADDING_FACTOR * pl.max_horizontal(*lengths)).to_series()
    padded_segments = [
        " ".join([text] * (int(length / (len(text) + 1)) + 1))
        for text, length in zip(get_segment(texts, segment), target_lengths, strict=True)
    ]
    return replace_segments(texts, **{segment: pl.Series(padded_segments, dtype=pl.String)})


def _build_table(
    operation: str, rows: list[int], texts_with: pl.Series, texts_without: pl.Series
) -> pl.DataFrame:
    pairs = pl.DataFrame({"row": rows, "text_with": texts_with, "text_without": texts_without})
    pairs = pairs.with_row_index("rank").with_columns(operation=pl.lit(operation))
    return build_pair_table(pairs.to_dicts())
