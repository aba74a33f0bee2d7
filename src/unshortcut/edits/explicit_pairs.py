"""Pairs from edits that a user specifies: delete these words, swap those, or add a sentence.

Each function takes rows with `id`, `group`, `label` and `text`, and omits those that it cannot
edit. A deletion or an addition has one pair against the control edit, and one against no edit.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from random import Random

import polars as pl

from unshortcut.concepts import matching
from unshortcut.concepts.rules import KeywordRule
from unshortcut.data.pairs import UNCONTROLLED_SUFFIX
from unshortcut.data.sampling import shuffle_keys
from unshortcut.edits.controls import build_control, exclude_cue_words
from unshortcut.edits.cue_spans import find_cue_spans
from unshortcut.edits.spans import erase_spans, match_case, replace_spans


def build_deletion_pairs(
    rows: pl.DataFrame, concept: str, keywords: Collection[str], control_words: Sequence[str] = ()
) -> pl.DataFrame:
    """Pair each text that has one of `keywords` with the text without them."""
    rng = Random(0)
    control_words = exclude_cue_words(control_words, keywords)
    spans_by_row = find_cue_spans(rows["text"], list(keywords), [])
    rows = rows[list(spans_by_row)]
    erased_texts = []
    control_texts = []
    for text, spans in zip(rows["text"], spans_by_row.values(), strict=True):
        erased_texts.append(erase_spans(text, spans))
        if control_words:
            controls = [build_control(text[start:end], control_words, rng) for start, end in spans]
            control_texts.append(replace_spans(text, spans, controls))
    return _build_pairs(rows, concept, "delete", rows["text"], erased_texts, control_texts)


def build_swap_pairs(rows: pl.DataFrame, concept: str, swaps: Mapping[str, str]) -> pl.DataFrame:
    """Pair each text that has a key of `swaps` with the text that has its value, in that case."""

    @cache
    def get_replacement(original: str) -> str:
        replacements = (
            new for old, new in swaps.items() if matching.is_keyword_match(original, old)
        )
        return match_case(next(replacements, original), original)

    texts = rows["text"]
    swapped_texts = [
        replace_spans(text, spans, (get_replacement(text[start:end]) for start, end in spans))
        for text, spans in zip(texts, KeywordRule(list(swaps)).find_spans(texts), strict=True)
    ]
    return _build_pairs(rows, concept, "swap", texts, swapped_texts, [])


def build_addition_pairs(
    rows: pl.DataFrame, concept: str, sentences: Sequence[str], control_words: Sequence[str] = ()
) -> pl.DataFrame:
    """Put one of `sentences` in front of each text, where a model that truncates still sees it."""
    rng = Random(0)
    control_words = exclude_cue_words(control_words, sentences)
    extended_texts = []
    control_texts = []
    for key, text in zip(shuffle_keys(rows["id"], 0), rows["text"], strict=True):
        sentence = sentences[int(key, 16) % len(sentences)]
        extended_texts.append(f"{sentence} {text}")
        if control_words:
            control_texts.append(f"{build_control(sentence, control_words, rng)} {text}")
    return _build_pairs(rows, concept, "add", extended_texts, rows["text"], control_texts)


def _build_pairs(
    rows: pl.DataFrame,
    concept: str,
    method: str,
    texts_with: Sequence[str] | pl.Series,
    texts_without: Sequence[str] | pl.Series,
    control_texts: Sequence[str],
) -> pl.DataFrame:
    """Return the columns `pair`, `concept`, `group`, `label`, `with` and `without`."""
    references = {"": texts_without}
    if control_texts:
        references = {"": control_texts, UNCONTROLLED_SUFFIX: texts_without}
    original_pairs = pl.DataFrame(
        {"with": texts_with, "without": texts_without},
        {"with": pl.String, "without": pl.String},
    )
    is_edited = original_pairs["with"] != original_pairs["without"]
    is_valid = is_edited & original_pairs["without"].str.contains(r"\w")
    tables = [
        rows.with_row_index()
        .select(
            "index",
            (pl.col("id") + f"+{method}{suffix}").alias("pair"),
            pl.lit(concept).alias("concept"),
            "group",
            "label",
            original_pairs["with"],
            pl.Series("without", texts, pl.String),
        )
        .filter(is_valid)
        for suffix, texts in references.items()
    ]
    return pl.concat(tables).sort("index", maintain_order=True).drop("index")
