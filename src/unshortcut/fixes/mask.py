"""Masking (Zhou et al. 2024, section 5.1): hide the words most associated with the concept."""

import polars as pl

from unshortcut.concepts.association import rank_words_by_pmi
from unshortcut.data.words import MASK, WORD, normalize_word
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    map_concepts,
    mark_skipped_concepts,
    replace_texts,
)


def mask_words(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Replace the words with the highest PMI for each concept by the mask token."""
    words_by_concept, skip_reasons = map_concepts(_rank_words, rows, task)
    pmi_by_word = {word: pmi for words in words_by_concept.values() for word, pmi in words.items()}
    return mark_skipped_concepts(
        _build_masked_set(rows, pmi_by_word, f"mask:{','.join(words_by_concept)}"), skip_reasons
    )


def _rank_words(rows: pl.DataFrame, task: FixTask) -> dict[str, float]:
    settings = task.settings
    ranked_words = rank_words_by_pmi(
        rows["text"], rows[task.column], settings.mask_words, settings.mask_min_texts
    )
    if not ranked_words:
        raise NotApplicableError(
            f"no word in {settings.mask_min_texts} or more texts goes with the concept"
        )
    return dict(ranked_words)


def _build_masked_set(
    rows: pl.DataFrame, pmi_by_word: dict[str, float], id_suffix: str
) -> TrainingSet:
    masked_texts = [
        WORD.sub(lambda match: MASK if normalize_word(match[0]) in pmi_by_word else match[0], text)
        for text in rows["text"]
    ]
    note = f"Masked: {', '.join(pmi_by_word)}."
    return TrainingSet(
        replace_texts(rows, masked_texts, id_suffix), note, details={"pmi": pmi_by_word}
    )


MASK_FIX = Fix(mask_words, Complexity.TEXTS, is_default=False, is_per_concept=True)
