"""Fitting the logits that a patch subtracts for the texts with each concept."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

_HALF_WEIGHT_SAMPLE_SIZE = 10  # the effective sample size at which a label has half weight
_PENALTY = 0.01  # for each logit, so that a shift which changes nothing stays at 0


def fit_shift_logits(
    tags: Sequence[pl.Series],
    labels: np.ndarray,
    class_count: int,
    predict_shifted: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return a matrix of concepts by classes.

    With it, `predict_shifted` gives each label's texts the same mean probabilities with a concept
    and without it.
    """
    from scipy.optimize import least_squares

    weights = np.vstack([build_contrast_weights(present, labels) for present in tags])

    def compute_residuals(flat: np.ndarray) -> np.ndarray:
        probabilities = predict_shifted(flat.reshape(len(tags), class_count))
        return np.concatenate([(weights @ probabilities).ravel(), _PENALTY * flat])

    return (
        least_squares(compute_residuals, np.zeros(len(tags) * class_count))
        .x.round(4)
        .reshape(-1, class_count)
    )


def build_contrast_weights(present: pl.Series, labels: np.ndarray) -> np.ndarray:
    """Return the row weights of each label's mean with the concept minus its mean without."""
    masks = [(present == condition).fill_null(False).to_numpy() for condition in (True, False)]
    rows = []
    for label in np.unique(labels):
        with_concept, without_concept = (condition & (labels == label) for condition in masks)
        if with_concept.any() and without_concept.any():
            effective_size = (
                with_concept.sum()
                * without_concept.sum()
                / (with_concept.sum() + without_concept.sum())
            )
            weight = effective_size / (effective_size + _HALF_WEIGHT_SAMPLE_SIZE)
            rows.append(
                weight
                * (with_concept / with_concept.sum() - without_concept / without_concept.sum())
            )
    return np.array(rows).reshape(len(rows), len(labels))
