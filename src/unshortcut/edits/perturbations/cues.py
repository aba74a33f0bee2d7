"""Perturbations of a concept's spans: delete, insert, transplant and normalize."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Tags
from unshortcut.concepts.matching import Spans
from unshortcut.concepts.rules import RegexRule, Rule
from unshortcut.data.dataset import UNKNOWN_LABEL, Dataset
from unshortcut.edits.controls import build_control
from unshortcut.edits.cue_spans import find_rule_spans, get_keywords
from unshortcut.edits.eraser import Eraser
from unshortcut.edits.formatting import detect_formats
from unshortcut.edits.perturbations import build_pair_table, get_texts, sample_eligible_rows
from unshortcut.edits.spans import (
    INLINE,
    PLACEMENTS,
    Cue,
    erase_spans,
    extract_cues,
    has_words,
    replace_spans,
    transplant_cues,
)

MAX_INSERTED_SPAN_COUNT = 8
MAX_RECASED_WORD_COUNT = 8  # a longer cue is inserted only as it was written
LETTER_CASES = {"lowercase": str.lower, "title case": str.title, "uppercase": str.upper}


class _Insertion(NamedTuple):
    """Cues to put into a target row, whose own `spans` they replace."""

    row: int
    spans: Spans
    cues: list[Cue]
    columns: dict[str, Any]


@dataclass(frozen=True)
class Delete:
    """Deletes the cues from texts that have the concept."""

    control_words: Sequence[str]

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each text with its erased form, and with control words in the cues' positions."""
        pairs = []
        for rank, (row, spans) in enumerate(_sample_sources(dataset, concept, pair_count, rng)):
            text = get_texts(dataset)[row]
            control_text = None
            if self.control_words:
                controls = [
                    build_control(text[start:end], self.control_words, rng) for start, end in spans
                ]
                control_text = replace_spans(text, spans, controls)
            columns = {"operation": "delete", "row": row, "rank": rank}
            pairs += _build_pairs(text, erase_spans(text, spans), control_text, columns)
        return build_pair_table(pairs)


@dataclass(frozen=True)
class Insert:
    """Inserts cues into texts that lack the concept, at a position where the rule matches.

    The cues come from the rows that have the concept, or else from the rule's keywords.

    Attributes:
        control_words: Label-neutral words.
        fold_ids: Each row's cross-fitting fold. A cue stays within its fold.
        varies_case: Also insert each cue in the other letter cases that the rule matches. That is
            always done if no row shows how the cue is written.
    """

    control_words: Sequence[str]
    fold_ids: np.ndarray
    varies_case: bool

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each edited text with the original, and with control words inserted instead."""
        texts = get_texts(dataset)
        cues_by_fold = defaultdict(list)
        for row, spans in _sample_sources(dataset, concept, pair_count, rng):
            cues = extract_cues(texts[row], spans[:MAX_INSERTED_SPAN_COUNT])
            # A keyword matches anywhere, so its position in the source is incidental.
            if not isinstance(concept.rule, RegexRule):
                cues = [Cue(cue.text, INLINE) for cue in cues]
            cues_by_fold[self.fold_ids[row]].append(cues)
        keywords = get_keywords(concept.rule)
        keyword_cues = [[Cue(keyword.rstrip("* ") or keyword, INLINE)] for keyword in keywords]
        varies_case = self.varies_case or not cues_by_fold

        insertions = []
        is_target = ~concept.present & texts.str.contains(r"\w")
        for rank, row in enumerate(sample_eligible_rows(is_target, pair_count, rng)):
            candidates = cues_by_fold.get(self.fold_ids[row], keyword_cues)
            if not candidates:
                continue
            cues = candidates[rank % len(candidates)]
            insertions.append(_Insertion(row, [], cues, {"operation": "insert", "rank": rank}))
            if varies_case:
                insertions += _iter_case_variants(row, cues, rank)
        return _insert_cues(dataset, concept.rule, insertions, self.control_words, rng)


@dataclass(frozen=True)
class Transplant:
    """Gives each text the cues of a text of another label.

    This tests a cue whose effect depends on its wording, as a header's depends on the sender. Such
    a cue favors no label on average.
    """

    control_words: Sequence[str]
    fold_ids: np.ndarray

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each edited text with its erased form, and with control words in place of cues."""
        texts = get_texts(dataset)
        labels = dataset.label_indices
        is_labeled = pl.Series(labels != UNKNOWN_LABEL)
        candidates = sample_eligible_rows(
            is_labeled & texts.str.contains(r"\w"), 4 * pair_count, rng
        )
        candidate_spans = find_rule_spans(texts.gather(candidates), concept.rule)
        unused_targets = dict(enumerate(candidates))
        sources = _sample_sources(dataset, concept, pair_count, rng, is_labeled)
        insertions = []
        for rank, (source, spans) in enumerate(sources):
            matching_indices = (
                index
                for index, row in unused_targets.items()
                if labels[row] != labels[source] and self.fold_ids[row] == self.fold_ids[source]
            )
            index = next(matching_indices, None)
            if index is not None:
                label = dataset.classes.names[labels[source]]
                columns = {"operation": "transplant", "rank": rank, "source_label": label}
                cues = extract_cues(texts[source], spans)
                target_spans = candidate_spans.get(index, [])
                insertions.append(
                    _Insertion(unused_targets.pop(index), target_spans, cues, columns)
                )
        return _insert_cues(dataset, concept.rule, insertions, self.control_words, rng)


class Normalize:
    """Undoes a format, such as capitals or brackets, and applies it to texts that lack it.

    The words stay the same, so there is no control edit.
    """

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Pair each formatted text with its normalized form."""
        texts = get_texts(dataset)
        (pattern,) = concept.rule.patterns
        formats = detect_formats(pattern)
        formatted_rows = sample_eligible_rows(concept.present, pair_count, rng)
        formatted_texts = texts.gather(formatted_rows).to_list()
        normalized_texts = Eraser([concept.rule]).erase(formatted_texts)
        other_rows = sample_eligible_rows(~concept.present, pair_count, rng)
        other_texts = texts.gather(other_rows).to_list()
        edited_texts = [rng.choice(formats).apply(text, rng) for text in other_texts]
        pairs = pl.DataFrame(
            {
                "row": [*formatted_rows, *other_rows],
                "rank": [*range(len(formatted_rows)), *range(len(other_rows))],
                "text_with": pl.Series([*formatted_texts, *edited_texts], dtype=pl.String),
                "text_without": pl.Series([*normalized_texts, *other_texts], dtype=pl.String),
            }
        )
        pairs = pairs.filter(pl.col("text_with").str.contains(pattern))
        pairs = pairs.sort("rank", maintain_order=True).head(pair_count)
        return build_pair_table(pairs.with_columns(operation=pl.lit("normalize")).to_dicts())


def _sample_sources(
    dataset: Dataset,
    concept: Tags,
    row_count: int,
    rng: Random,
    is_eligible: pl.Series | None = None,
) -> list[tuple[int, Spans]]:
    """Return random rows that have the concept and other words too, with their spans."""
    is_source = concept.present if is_eligible is None else concept.present & is_eligible
    rows = sample_eligible_rows(is_source, row_count, rng)
    texts = get_texts(dataset).gather(rows)
    return [
        (rows[index], spans)
        for index, spans in find_rule_spans(texts, concept.rule).items()
        if has_words(erase_spans(texts[index], spans))
    ]


def _iter_case_variants(row: int, cues: list[Cue], rank: int) -> Iterator[_Insertion]:
    if any(len(cue.text.split()) > MAX_RECASED_WORD_COUNT for cue in cues):
        return
    for case_name, convert in LETTER_CASES.items():
        recased_cues = [Cue(convert(cue.text), cue.placement) for cue in cues]
        if recased_cues != cues:
            columns = {"operation": "insert_case", "rank": rank, "word": case_name}
            yield _Insertion(row, [], recased_cues, columns)


def _insert_cues(
    dataset: Dataset,
    rule: Rule,
    insertions: Sequence[_Insertion],
    control_words: Sequence[str],
    rng: Random,
) -> pl.DataFrame:
    """Perform each insertion with the first placement at which `rule` matches exactly the cues."""
    texts = get_texts(dataset)
    pairs = []
    base_seed = rng.getrandbits(32)
    for placement in (None, *PLACEMENTS):
        if not insertions:
            break
        if placement:
            insertions = [
                item._replace(cues=[Cue(cue.text, placement) for cue in item.cues])
                for item in insertions
            ]
        # A seed per row gives the control, and each letter case, the same offsets as the cue.
        edited_texts = [
            transplant_cues(texts[item.row], item.spans, item.cues, Random(base_seed + item.row))
            for item in insertions
        ]
        matches = find_rule_spans(pl.Series(edited_texts, dtype=pl.String), rule)
        failed_insertions = []
        for index, (item, text) in enumerate(zip(insertions, edited_texts, strict=True)):
            original = texts[item.row]
            body = erase_spans(original, item.spans)
            if erase_spans(text, matches.get(index, [])).split() != body.split():
                failed_insertions.append(item)
                continue
            control_text = None
            if control_words:
                controls = [
                    Cue(build_control(cue.text, control_words, rng), cue.placement)
                    for cue in item.cues
                ]
                seeded_rng = Random(base_seed + item.row)
                control_text = transplant_cues(original, item.spans, controls, seeded_rng)
            pairs += _build_pairs(text, body, control_text, {"row": item.row, **item.columns})
        insertions = failed_insertions
    return build_pair_table(pairs)


def _build_pairs(
    text_with: str, text_without: str, control_text: str | None, columns: dict[str, Any]
) -> list[dict[str, Any]]:
    pair = {**columns, "text_with": text_with, "text_without": text_without}
    if control_text is None:
        return [pair]
    control_pair = {**pair, "is_control": True, "text_without": control_text}
    return [{**pair, "is_control": False}, control_pair]
