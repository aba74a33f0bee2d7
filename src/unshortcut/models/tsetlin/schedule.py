"""How both learning rules use a row's weight and offsets."""

import numpy as np
from scipy.special import softmax

CALIBRATION_ROWS = 1000


def compute_vote_offsets(offsets: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Convert logit `offsets` to proportions of the threshold.

    Feedback for a class and against it cancel at the vote (p - n) / (p + n), where p and n are the
    probabilities that a row is drawn as its example and as its counter-example.
    """

    def compute_equilibrium(logits: np.ndarray) -> np.ndarray:
        positive_rate = softmax(logits, axis=-1)
        negative_rate = (1 - positive_rate) / (len(class_sizes) - 1)
        return (positive_rate - negative_rate) / (positive_rate + negative_rate)

    prior = np.log(np.maximum(class_sizes, 1e-9))
    return compute_equilibrium(prior + offsets) - compute_equilibrium(prior)


def draw_rows(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a systematic sample of row indices. Equal weights give every row exactly once."""
    edges = np.cumsum(weights) * (len(weights) / weights.sum())
    points = np.arange(len(weights)) + rng.uniform(0.001, 0.999)
    return np.searchsorted(edges, points)
