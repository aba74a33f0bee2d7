"""The accuracy that a patch costs, against the model that it wraps."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels
from unshortcut.data.prediction_map import count_confusions
from unshortcut.errors import InputError, format_values
from unshortcut.models.adapters.output_kinds import NO_AND_YES
from unshortcut.models.patched import PatchedModel

UNLIMITED_BUDGET = 100.0  # points
# Below it, predictions outside the labels are errors of the model, such as abstentions.
_MAX_UNKNOWN_PROPORTION = 0.25


def check_accuracy_cost(
    model: PatchedModel,
    texts: Sequence[str],
    labels: pl.Series,
    patched_predictions: Sequence[str],
    accuracy_budget: float,
) -> None:
    """Compare `patched_predictions` with those of the unpatched model on `texts`.

    Raises:
        InputError: The loss exceeds `accuracy_budget` points, or the model's outputs cannot be
            compared with `labels`.
    """
    predictions = pl.Series([*model.inner.predict(texts), *patched_predictions], dtype=pl.String)
    classes = Labels(tuple(labels.unique().sort()), "unordered")
    label_indices = classes.encode(labels).to_numpy()
    predicted_indices = _encode_predictions(predictions, classes, model.classes, label_indices)
    before, after = 100 * (predicted_indices.reshape(2, -1) == label_indices).mean(axis=1)
    if round(before - after, 9) > accuracy_budget:
        raise InputError(
            f"The patch lowers the accuracy on `texts` from {before:.1f}% to {after:.1f}%. That is "
            f"{before - after:.1f} points, and `accuracy_budget` is {accuracy_budget:g}. Check "
            "that no concept is part of the label's meaning. If these rows share the shortcut, "
            f"some loss is expected: pass accuracy_budget={np.ceil(before - after):g} to accept it."
        )


def _encode_predictions(
    predictions: pl.Series, classes: Labels, model_classes: Sequence[str], label_indices: np.ndarray
) -> np.ndarray:
    """Return each prediction's index in `classes`, or -1. The unpatched model's come first."""
    indices = classes.encode(predictions).fill_null(-1).to_numpy()
    unpatched_indices = indices[: len(label_indices)]
    column_names = [str(index) for index in range(len(model_classes))]
    has_unnamed_columns = list(model_classes) in (column_names, list(NO_AND_YES))
    if has_unnamed_columns and len(model_classes) == len(classes.names):
        columns = predictions.cast(pl.Enum(model_classes), strict=False).to_physical()
        if classes.encode(pl.Series(model_classes)).has_nulls() and not columns.has_nulls():
            return _match_columns(columns.to_numpy(), label_indices, len(model_classes))
    scores = predictions.cast(pl.Float64, strict=False)
    ratings = pl.Series(classes.names).cast(pl.Int64, strict=False)
    if not scores.has_nulls() and not ratings.has_nulls() and (scores % 1 != 0).any():
        return np.asarray(np.abs(scores.to_numpy()[:, None] - ratings.to_numpy()).argmin(axis=1))
    is_unknown = unpatched_indices < 0
    predicts_every_class = len(set(unpatched_indices[~is_unknown])) == len(classes.names)
    if is_unknown.mean() > _MAX_UNKNOWN_PROPORTION and not predicts_every_class:
        raise InputError(
            f"The model returns {format_values(predictions.unique(maintain_order=True))}, but "
            f"`labels` has {format_values(classes.names)}, so the patch's cost cannot be "
            "measured. Give `labels` as the model spells them, or pass "
            f"accuracy_budget={UNLIMITED_BUDGET:g}."
        )
    return indices


def _match_columns(columns: np.ndarray, label_indices: np.ndarray, class_count: int) -> np.ndarray:
    """Map unnamed columns to the classes that maximize the unpatched model's accuracy."""
    from scipy.optimize import linear_sum_assignment

    labeled_columns = columns[: len(label_indices)]
    confusion = count_confusions(labeled_columns, class_count, label_indices, class_count)
    return np.asarray(linear_sum_assignment(confusion, maximize=True)[1][columns])
