"""Counter-examples from a new source: choosing the rows to label, and training on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unshortcut.models.contract import Examples

TARGET_WEIGHT_FRACTION = 0.1  # of the training rows' total weight
MAX_COPY_COUNT = 50  # keeps a few labels, which may be wrong, from dominating


def select_spread_rows(
    predicted_indices: np.ndarray, margins: np.ndarray, count: int
) -> np.ndarray:
    """Return `count` rows at evenly spaced quantiles of the margin within each predicted label.

    A model's confidence is unreliable on a new source, so the first labels must cover all of it.
    """
    order = np.lexsort((margins, predicted_indices))
    return order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]


def select_uncertain_rows(margins: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` rows with the smallest margins."""
    return np.argsort(margins, kind="stable")[:count]


def add_target_rows(examples: Examples, texts: Sequence[str], labels: Sequence[str]) -> Examples:
    """Return `examples` with the target rows, which get `TARGET_WEIGHT_FRACTION` of the weight.

    The rows are repeated instead of weighted. That works for a model without sample weights, puts
    them into more of a network's batches, and lets their words pass a vectorizer's `min_df`.
    """
    copy_count = round(TARGET_WEIGHT_FRACTION * len(examples.texts) / len(texts))
    copy_count = min(max(copy_count, 1), MAX_COPY_COUNT)
    row_count = copy_count * len(texts)
    offsets = examples.offsets
    if offsets is not None:  # an offset describes the skew of the training source only
        offsets = offsets + [[0.0] * len(offsets[0])] * row_count
    return replace(
        examples,
        texts=examples.texts + list(texts) * copy_count,
        labels=examples.labels + list(labels) * copy_count,
        weights=examples.weights + [float(np.mean(examples.weights))] * row_count,
        present=None if examples.present is None else examples.present + [None] * row_count,
        offsets=offsets,
    )
