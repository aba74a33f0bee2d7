"""Predictions that name the classes differently from the labels."""

from collections.abc import Mapping
from math import lgamma, log

import numpy as np
import polars as pl

from unshortcut.data import limits
from unshortcut.data.labels import Labels
from unshortcut.data.options import ValueOptions
from unshortcut.data.values import is_number, to_value_key
from unshortcut.errors import InputError, format_values

_MIN_RENAMED_PROPORTION = 0.01  # of rows that have an unknown class for an unpredicted label
_MIN_PERMUTATION_GAIN = 0.2  # in balanced accuracy
_PERMUTATION_ALPHA = 0.01


def apply_map(column: pl.Series, mapping: Mapping[str, str]) -> pl.Series:
    """Replace the keys of `mapping` at once, so that 0=1,1=2 turns 0 into 1 and not into 2."""
    if not mapping or column.n_unique() > limits.LABEL_SPELLINGS:
        return column
    indices = Labels(tuple(mapping), "unordered").encode(column)
    return pl.Series(column.name, list(mapping.values())).gather(indices).fill_null(column)


def check_prediction_classes(
    predictions: pl.Series,
    mapping: Mapping[str, str],
    label_indices: np.ndarray,
    labels: Labels,
    location: str,
    options: ValueOptions,
    option_name: str = "prediction_map",
) -> list[str]:
    """Check that `predictions`, after `mapping`, use the same names or ids as `labels`.

    Returns:
        A note if two ids seem to be swapped. That is not an error, because a model that relies on a
        shortcut is also wrong on most rows where the cue is reversed.

    Raises:
        InputError: They do not. The message has the map that agrees best with the rows.
    """
    max_unknown_count = max(limits.SPARSE_CATEGORIES, 10 * len(labels.names))
    values = predictions.unique().sort().head(2 * max_unknown_count + 100)
    targets = labels.encode(apply_map(values, mapping)).fill_null(-1).to_numpy()
    unknown_values = values.filter(targets < 0)
    _reject_scores(unknown_values, labels, location, options)
    problem = (
        f"{location} holds {format_values(unknown_values if len(unknown_values) else values)}, "
        f"but the labels are {format_values(labels.names)}."
    )
    if len(unknown_values) > max_unknown_count:
        raise InputError(f"{problem} Write both the same way.")

    value_indices = predictions.cast(pl.Enum(values)).to_physical().to_numpy()
    counts = count_confusions(value_indices, len(values), label_indices, len(labels.names))
    confirmed_values = [value for value, label in mapping.items() if value == label]
    is_confirmed = unknown_values.str.strip_chars().is_in(confirmed_values).any()
    is_mostly_unknown = counts[targets < 0].sum() > counts.sum() / 2
    has_numeric_ids = not mapping and all(map(is_number, map(to_value_key, labels.names)))
    is_renamed = is_mostly_unknown or (not is_confirmed and _has_renamed_class(counts, targets))
    if not is_renamed:
        if not (has_numeric_ids and _is_permuted(counts, targets)):
            return []
        problem = (
            f"{location} agrees with the labels in only {_compute_accuracy(counts, targets):.1%} "
            "of the rows, so it may number the classes differently."
        )
    names = values.str.strip_chars().to_list()
    message = f"{problem} {suggest_map(names, counts, labels, options, option_name)}"
    if len(labels.names) == 2 and not len(unknown_values):
        return [" ".join(message.split())]
    if not is_mostly_unknown:
        identity = {name: name for name in unknown_values.str.strip_chars().to_list() or names[:1]}
        confirmation = options.format_option(option_name, identity)
        message += f"\nIf they are meant as written, say so: {confirmation}"
    raise InputError(message)


def count_confusions(
    value_indices: np.ndarray, value_count: int, label_indices: np.ndarray, label_count: int
) -> np.ndarray:
    """Return the number of rows with each predicted value, a row, and each label, a column."""
    cells = value_indices.astype(np.int64) * label_count + label_indices
    return np.bincount(cells, minlength=value_count * label_count).reshape(value_count, -1)


def suggest_map(
    names: list[str],
    counts: np.ndarray,
    labels: Labels,
    options: ValueOptions,
    option_name: str = "prediction_map",
) -> str:
    """Return advice with the map from `names` to `labels` that fits the confusion `counts` best."""
    targets = _assign_labels(counts)
    mapping = {name: labels.names[target] for name, target in zip(names, targets, strict=True)}
    return (
        f"Say which is which. This map makes {_compute_accuracy(counts, targets):.1%} of the rows "
        f"right; check it against the model:\n  {options.format_option(option_name, mapping)}"
    )


def _assign_labels(counts: np.ndarray) -> np.ndarray:
    """Return the label of each value that maximizes the balanced accuracy, one to one."""
    from scipy.optimize import linear_sum_assignment

    recalls = counts / counts.sum(axis=0).clip(1)
    targets = recalls.argmax(axis=1)  # for the values beyond the number of labels
    value_indices, label_indices = linear_sum_assignment(recalls, maximize=True)
    targets[value_indices] = label_indices
    return targets


def _has_renamed_class(counts: np.ndarray, targets: np.ndarray) -> bool:
    """Return whether an unknown value takes the place of a label that is never predicted."""
    unpredicted_labels = np.setdiff1d(np.arange(counts.shape[1]), targets)
    unknown_counts = counts[targets < 0]
    if len(unpredicted_labels) and len(unknown_counts) == len(unpredicted_labels):
        return bool(unknown_counts.sum() >= _MIN_RENAMED_PROPORTION * counts.sum())
    is_renamed = unknown_counts[:, unpredicted_labels].sum(axis=1) > unknown_counts.sum(axis=1) / 2
    return bool(unknown_counts[is_renamed].sum() >= _MIN_RENAMED_PROPORTION * counts.sum())


def _is_permuted(counts: np.ndarray, targets: np.ndarray) -> bool:
    """Return whether another assignment of ids is much better, and significantly so."""
    recalls = counts / counts.sum(axis=0).clip(1)
    accuracy = _compute_accuracy(recalls, targets)
    if recalls.max(axis=1).sum() / recalls.sum() < accuracy + _MIN_PERMUTATION_GAIN:
        return False
    from scipy.stats import binom

    best_targets = _assign_labels(counts)
    if _compute_accuracy(recalls, best_targets) < accuracy + _MIN_PERMUTATION_GAIN:
        return False
    # A sign test on the rows that the permutation changes, corrected for the choice among them.
    changed = np.flatnonzero(best_targets != targets)
    gain_count = counts[changed, best_targets[changed]].sum()
    loss_count = (counts[changed, targets[changed]] * (targets[changed] >= 0)).sum()
    log_p_value = binom.logcdf(loss_count, gain_count + loss_count, 0.5)
    return bool(log_p_value + lgamma(len(changed) + 1) < log(_PERMUTATION_ALPHA))


def _compute_accuracy(counts: np.ndarray, targets: np.ndarray) -> float:
    return float(counts[targets >= 0, targets[targets >= 0]].sum() / counts.sum())


def _reject_scores(values: pl.Series, labels: Labels, location: str, options: ValueOptions) -> None:
    keys = [to_value_key(value) for value in values]
    has_fractions = any(is_number(key) and "." in key for key in keys)
    has_fractional_labels = any("." in name for name in labels.names)
    if has_fractions and (not has_fractional_labels or len(keys) > len(labels.names)):
        argument = "--scores" if options.interface == "command" else "`scores`"
        raise InputError(
            f"{location} holds scores or probabilities ({format_values(values[:3])}). Turn each "
            f"into one of the labels {format_values(labels.names)}, or give a model's scores as "
            f"{argument}."
        )
