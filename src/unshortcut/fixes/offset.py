"""Logit offsets: training starts from the log-odds that the concepts alone give each label.

The model then gains nothing by learning the concepts. This is the logit correction of Liu et al.
2023, with a small logistic regression in place of a table of groups.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, log_softmax, softmax

from unshortcut.concepts import matching
from unshortcut.concepts.rule_tags import tag_parts
from unshortcut.data.names import CONCEPT, OFFSET, PROBABILITY
from unshortcut.data.sampling import assign_folds
from unshortcut.data.text_pairs import SEGMENTS, get_segment, has_pairs
from unshortcut.errors import format_values
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    mark_skipped_concepts,
)
from unshortcut.fixes.support import MIN_ROW_COUNT, select_supported_concepts
from unshortcut.models.logistic import Logistic, compute_word_features

_FOLD_COUNT = 5
# The weakest penalty leaves an empty stratum about as likely as one with a single row.
_INVERSE_PENALTIES = (0.03, 0.3, 3.0)
_TAGGER_INVERSE_PENALTY = 30.0
_SEGMENT_INVERSE_PENALTY = 1.0
_CENTERING_STEP_COUNT = 30
_DECIMALS = 6


def add_offsets(rows: pl.DataFrame, task: FixTask, uses_segments: bool = False) -> TrainingSet:
    """Return `rows` with a column of offsets for each label, at strength 1.

    With `uses_segments`, the offsets also cover what one segment of a text pair predicts.
    """
    task, skip_reasons = select_supported_concepts(rows, task)
    label_indices = np.unique(rows["label"].to_list(), return_inverse=True)[1]
    fold_ids = assign_folds(rows["text"], _FOLD_COUNT, task.settings.seed)
    features = np.column_stack(
        [*_estimate_tags(rows, task.concepts, label_indices), *_tag_pack_parts(rows["text"], task)]
    )
    log_odds = _estimate_log_odds(features, label_indices, fold_ids)
    note = f"Offsets for {format_values(task.concepts, 2)}."
    if uses_segments:
        log_odds += _estimate_segment_logits(rows["text"], label_indices, log_odds)
        note += " They also cover what one text of a pair predicts."
    if not log_odds.any():
        note = f"The offsets are 0, since {format_values(task.concepts)} cannot predict the label."
    training_set = TrainingSet(_set_offsets(rows, log_odds), note, options={"offsets": True})
    return mark_skipped_concepts(training_set, skip_reasons)


def scale_offsets(training_set: TrainingSet, strength: float) -> TrainingSet:
    """Return `training_set` with its offsets multiplied by `strength`, if it has any."""
    if not training_set.options.get("offsets"):
        return training_set
    rows = training_set.rows
    columns = [OFFSET + label for label in sorted(set(rows["label"]))]
    if strength != 1:
        rows = _set_offsets(rows, strength * rows.select(columns).to_numpy())
    offsets = rows.select(columns).to_numpy()
    note = (
        f"{training_set.note} At strength {strength:g}, the offsets range from "
        f"{offsets.min():+.1f} to {offsets.max():+.1f}."
    )
    return replace(training_set, rows=rows, note=note, details={"strength": strength})


def fit_concept_tagger(
    features: Any, is_present: np.ndarray, label_indices: np.ndarray, inverse_penalty: float
) -> Logistic:
    """Fit a logistic regression that predicts `is_present` from `features`.

    Each row's offset is the concept's log-odds under its label. So the model learns the concept's
    words, and not the label's.
    """
    present_counts = np.bincount(label_indices, is_present) + 1
    absent_counts = np.bincount(label_indices, ~is_present) + 1
    prior_log_odds = np.log(present_counts.sum() / absent_counts.sum())
    log_odds = np.log(present_counts / absent_counts)[label_indices] - prior_log_odds
    offsets = np.column_stack([np.zeros(len(log_odds)), log_odds])
    return Logistic.fit(features, is_present.astype(int), offsets, inverse_penalty)


def _set_offsets(rows: pl.DataFrame, offsets: np.ndarray) -> pl.DataFrame:
    """Store `offsets`, centered so that the model keeps the label distribution of `rows`."""
    labels, counts = np.unique(rows["label"].to_list(), return_counts=True)
    priors = counts / counts.sum()
    for _ in range(_CENTERING_STEP_COUNT):
        offsets = offsets + np.log(priors / softmax(np.log(priors) + offsets, axis=1).mean(axis=0))
    columns = offsets.round(_DECIMALS).T + 0.0
    return rows.with_columns(
        pl.Series(OFFSET + label, column)
        for label, column in zip(labels.tolist(), columns, strict=True)
    )


def _estimate_tags(
    rows: pl.DataFrame, concepts: Sequence[str], label_indices: np.ndarray
) -> list[np.ndarray]:
    """Return each concept's probability in each row. An unknown tag is predicted from the text."""
    get_features = cache(lambda: compute_word_features(rows["text"].to_list()))
    columns = []
    for name in concepts:
        column = rows.get_column(PROBABILITY + name, default=rows[CONCEPT + name])
        probabilities = column.cast(pl.Float64).to_numpy(writable=True)
        is_known = ~np.isnan(probabilities)
        is_present = probabilities[is_known] >= 0.5
        if not is_known.all() and min(is_present.sum(), (~is_present).sum()) >= MIN_ROW_COUNT:
            tagger = fit_concept_tagger(
                get_features()[is_known],
                is_present,
                label_indices[is_known],
                _TAGGER_INVERSE_PENALTY,
            )
            probabilities[~is_known] = expit(
                tagger.compute_logits(get_features()[~is_known]) @ [-1, 1]
            )
        else:
            probabilities[~is_known] = probabilities[is_known].mean() if is_known.any() else 0
        columns.append(probabilities)
    return columns


def _tag_pack_parts(texts: pl.Series, task: FixTask) -> list[np.ndarray]:
    """Return the tags of each frequent group, member and ambiguous word of the task's packs.

    One member can be far more skewed than its pack, and a model shares what it learns from "white"
    in one sense with every other sense.
    """
    packs = [tags.concept for tags in task.tags if tags.name in task.concepts and tags.parts]
    masks = [part.present for pack in packs for part in tag_parts(texts, pack)]
    if ambiguous_words := [word for pack in packs for word in pack.lexicon.ambiguous]:
        searchable_texts = matching.to_searchable(texts)
        masks += [matching.contains_keywords(searchable_texts, [word]) for word in ambiguous_words]
    return [mask.to_numpy() for mask in masks if mask.sum() >= MIN_ROW_COUNT]


def _estimate_log_odds(
    tags: np.ndarray, label_indices: np.ndarray, fold_ids: np.ndarray
) -> np.ndarray:
    """Return log p(label | tags) - log p(label) out of fold, or 0 if the tags predict nothing."""
    log_priors = np.log(np.bincount(label_indices) / len(label_indices))
    prior_logits = np.tile(log_priors, (len(label_indices), 1))
    features = tags - tags.mean(axis=0)
    # The prior is estimated out of fold too, so that both terms omit a row's own label.
    null_logits = _predict_logits(features[:, :0], label_indices, prior_logits, fold_ids, 1)
    candidates = [null_logits] + [
        _predict_logits(features, label_indices, prior_logits, fold_ids, inverse_penalty)
        for inverse_penalty in _INVERSE_PENALTIES
    ]
    best_logits = _select_likeliest_logits(candidates, prior_logits, label_indices)
    null_log_probabilities = log_softmax(prior_logits + null_logits, axis=1)
    return log_softmax(prior_logits + best_logits, axis=1) - null_log_probabilities


def _estimate_segment_logits(
    texts: pl.Series, label_indices: np.ndarray, log_odds: np.ndarray
) -> np.ndarray:
    """Return what the words of the more predictive segment add to `log_odds`, out of fold."""
    if not has_pairs(texts):
        raise NotApplicableError("the texts are not pairs")
    offsets = log_odds + np.log(np.bincount(label_indices) / len(label_indices))
    candidates = [np.zeros(log_odds.shape)]
    for segment in SEGMENTS:
        segments = get_segment(texts, segment).fill_null("")
        features = compute_word_features(segments.to_list())
        fold_ids = assign_folds(segments, _FOLD_COUNT, 0)
        candidates.append(
            _predict_logits(features, label_indices, offsets, fold_ids, _SEGMENT_INVERSE_PENALTY)
        )
    return _select_likeliest_logits(candidates, offsets, label_indices)


def _predict_logits(
    features: Any,
    label_indices: np.ndarray,
    offsets: np.ndarray,
    fold_ids: np.ndarray,
    inverse_penalty: float,
) -> np.ndarray:
    """Return the out-of-fold logits that a logistic regression adds to `offsets`."""
    logits = np.zeros(offsets.shape)
    for fold_id in np.unique(fold_ids):
        is_train = fold_ids != fold_id
        if is_train.any():
            model = Logistic.fit(
                features[is_train], label_indices[is_train], offsets[is_train], inverse_penalty
            )
            logits[~is_train] = model.compute_logits(features[~is_train])
    return logits


def _select_likeliest_logits(
    candidates: Sequence[np.ndarray], offsets: np.ndarray, label_indices: np.ndarray
) -> np.ndarray:
    """Return the first of `candidates` that has the highest log-likelihood."""

    def compute_log_likelihood(logits: np.ndarray) -> float:
        log_probabilities = log_softmax(offsets + logits, axis=1)
        return round(log_probabilities[np.arange(len(logits)), label_indices].sum(), 3)

    return max(candidates, key=compute_log_likelihood)


OFFSET_FIX = Fix(add_offsets, Complexity.LOGITS, ("offsets",), has_strength=True)
OFFSET_HALF = replace(OFFSET_FIX, apply=partial(add_offsets, uses_segments=True), is_default=False)
