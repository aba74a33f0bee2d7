"""Upsampling without an LLM: inserting a neutral training sentence that has the concept."""

import random
import re
from collections import Counter

import numpy as np
import polars as pl

from unshortcut.fixes.added_rows import (
    append_generated_rows,
    build_generated_row,
    build_upsampling_fix,
    count_missing_rows,
    sample_parent_rows,
)
from unshortcut.fixes.contract import FixTask, NotApplicableError, TrainingSet
from unshortcut.fixes.text_checks import TextChecks

_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|\n+")
_MAX_SENTENCE_COUNT = 4000
_MIN_CONCEPT_PROBABILITY = 0.8
_NEUTRAL_QUANTILE = 0.5
_MAX_PARENT_USE_COUNT = 3


def insert_sentences(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Add copies of rows that lack the concept, with a sentence that has it inserted."""
    missing_counts = count_missing_rows(rows, task)
    parent_rows = sample_parent_rows(rows, task, missing_counts, _MAX_PARENT_USE_COUNT)
    sentences = find_neutral_sentences(TextChecks(rows, task))
    generated_rows = {}
    rejection_counts: Counter[str] = Counter()
    for index, parent in enumerate(parent_rows):
        rng = random.Random(f"{task.settings.seed}:{parent['id']}:{index}")
        sentence, source_id = sentences[int(rng.random() * len(sentences))]
        text = parent["text"]
        offsets = [0, *(match.end() for match in _SENTENCE_BOUNDARY.finditer(text)), len(text)]
        offset = offsets[int(rng.random() * len(offsets))]
        spliced_text = (
            f"{text} {sentence}"
            if offset == len(text)
            else f"{text[:offset]}{sentence} {text[offset:]}"
        )
        generated_row = build_generated_row(
            parent, spliced_text, task, "splice", f"a sentence of the row {source_id}"
        )
        if generated_row["id"] in generated_rows:
            rejection_counts["they are duplicates"] += 1
        generated_rows[generated_row["id"]] = generated_row
    added_rows = pl.DataFrame(list(generated_rows.values()), schema=rows.schema)
    return append_generated_rows(rows, added_rows, task, missing_counts, rejection_counts)


def find_neutral_sentences(checks: TextChecks) -> list[tuple[str, str]]:
    """Return the less polar half of the sentences that have the concept, with their rows' ids."""
    source_ids: dict[str, str] = {}
    for row_id, text in checks.rows_with_concept.select("id", "text").iter_rows():
        for sentence in map(str.strip, _SENTENCE_BOUNDARY.split(text)):
            if 3 <= len(sentence.split()) <= 40 and len(source_ids) < _MAX_SENTENCE_COUNT:
                source_ids.setdefault(sentence if sentence[-1] in ".!?" else f"{sentence}.", row_id)
    probabilities = checks.predict_concept(list(source_ids)) if source_ids else np.empty(0)
    sentences = [
        sentence
        for sentence, probability in zip(source_ids, probabilities, strict=True)
        if probability >= _MIN_CONCEPT_PROBABILITY
    ]
    if not sentences:
        raise NotApplicableError("no single sentence in train clearly carries the concept")
    polarities = checks.compute_polarity(sentences)
    threshold = np.quantile(polarities, _NEUTRAL_QUANTILE)
    return [
        (sentence, source_ids[sentence])
        for sentence, polarity in zip(sentences, polarities, strict=True)
        if polarity <= threshold
    ]


SPLICE = build_upsampling_fix(insert_sentences)
