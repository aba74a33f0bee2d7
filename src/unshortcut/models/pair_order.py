"""Querying a judge about each pair in both orders, so that the order cannot matter."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels
from unshortcut.data.sampling import shuffle_keys
from unshortcut.data.text_pairs import SEGMENTS, get_segment, swap_segments
from unshortcut.errors import InputError, format_values
from unshortcut.models.contract import Model

_LABEL_SMOOTHING = 0.2  # for a judge without probabilities, so that a shift can take effect
_TIE_BREAK = 0.02


def get_judge_classes(judge: Model, order: Sequence[str]) -> list[str]:
    """Return the classes of the columns of `predict_both_orders`."""
    return list(judge.classes if judge.has_probabilities else order)


def predict_both_orders(
    judge: Model, order: Sequence[str], texts: Sequence[str]
) -> tuple[np.ndarray, dict[int, str]]:
    """Average the judge's probabilities over both orders of each pair.

    If a judge without probabilities contradicts itself, the hashes of the two segments decide, so
    that the same segment wins in either order.

    Args:
        judge: A model that takes pairs.
        order: The labels, of which the first two name the segments.
        texts: The pairs.

    Returns:
        The probabilities, and by row each response that prefers neither segment in both orders.

    Raises:
        InputError: A text is no pair, or the judge names the segments with other labels.
    """
    classes = Labels(tuple(get_judge_classes(judge, order)), "unordered")
    segment_columns = classes.encode(pl.Series(order[:2])).to_list()
    if None in segment_columns:
        raise _build_label_error(classes.names, order)
    pairs = pl.Series(texts, dtype=pl.String)
    segments = [get_segment(pairs, segment) for segment in SEGMENTS]
    if segments[0].has_nulls():
        raise InputError("A patched judge takes pairs. Make them with `unshortcut.text_pairs`.")
    labels, probabilities = judge.predict_with_scores([*texts, *swap_segments(pairs)])
    tie_breaks = np.zeros(len(texts))
    abstentions = {}
    if probabilities is None:
        indices = classes.encode(pl.Series(labels, dtype=pl.String)).fill_null(-1).to_numpy()
        probabilities = _build_smoothed_labels(indices, len(classes.names))
        first_keys, second_keys = (shuffle_keys(column, 0).to_numpy() for column in segments)
        signs = (first_keys > second_keys).astype(int) - (first_keys < second_keys)
        tie_breaks = _TIE_BREAK * signs
        for row in np.flatnonzero((indices < 0).reshape(2, -1).all(axis=0)).tolist():
            if labels[row] != labels[row + len(texts)]:
                raise _build_label_error(labels[row :: len(texts)], order)
            abstentions[row] = labels[row]
            tie_breaks[row] = 0
    forward, backward = np.split(probabilities.copy(), 2)
    backward[:, segment_columns] = backward[:, segment_columns[::-1]]
    mean = (forward + backward) / 2
    mean[:, segment_columns] += np.outer(tie_breaks, [1, -1])
    return mean, abstentions


def _build_smoothed_labels(indices: np.ndarray, class_count: int) -> np.ndarray:
    """Return smoothed one-hot rows. The index -1 gives a uniform row."""
    one_hot = indices[:, None] == np.arange(class_count)
    weights = one_hot * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING / class_count
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _build_label_error(responses: Sequence[str], order: Sequence[str]) -> InputError:
    return InputError(
        f"The judge returns {format_values(responses)}, but the labels that name the two texts are "
        f"{format_values(order[:2])}. Make it return those, or list its labels in `order`."
    )
