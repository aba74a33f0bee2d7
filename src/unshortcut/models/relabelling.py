"""The effect of logit offsets, for a learner that takes only rows and weights.

Offsets model the training set as an unbiased sample from which rows were dropped, more of them
where a label and a concept disagree. Here each row shares its weight with the labels of the dropped
rows, as estimated by an auxiliary model that is trained with the offsets. If that model is right,
the expected weights equal each label's probability in the unbiased sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unshortcut.data.sampling import assign_folds
from unshortcut.models.logistic import Logistic, compute_word_features

_FOLD_COUNT = 3
_INVERSE_PENALTY = 10.0
_MIN_LABEL_WEIGHT = 0.02


class WeightedRows(NamedTuple):
    """Row indices, which can repeat, each with a class index and a weight."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def relabel_rows(
    texts: Sequence[str], targets: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> WeightedRows:
    """Return a weighted copy of each row for each label that gets a part of its weight."""
    features = compute_word_features(texts)
    probabilities = np.empty(offsets.shape)
    folds = assign_folds(texts, _FOLD_COUNT, 0)
    for is_held_out in (folds == fold for fold in np.unique(folds)):
        is_training = is_held_out if is_held_out.all() else ~is_held_out
        auxiliary_model = Logistic.fit(
            features[is_training],
            targets[is_training],
            offsets[is_training],
            _INVERSE_PENALTY,
            weights[is_training],
        )
        probabilities[is_held_out] = auxiliary_model.predict_proba(features[is_held_out])
    label_weights = compute_label_weights(probabilities, targets, offsets)
    # A row always keeps its own label, so that no class can vanish.
    rows, labels = np.nonzero(
        (label_weights >= _MIN_LABEL_WEIGHT) | np.eye(label_weights.shape[1], dtype=bool)[targets]
    )
    return WeightedRows(rows, labels, weights[rows] * label_weights[rows, labels])


def compute_label_weights(
    probabilities: np.ndarray, targets: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Split each row's weight over the labels. `probabilities` are those of an unbiased sample."""
    retention = np.exp(offsets - offsets.max(axis=1, keepdims=True))
    retained_mass = (probabilities * retention).sum(axis=1, keepdims=True)
    return probabilities * (1 - retention) + retained_mass * np.eye(offsets.shape[1])[targets]
