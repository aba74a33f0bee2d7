"""Matching columns of scores with the classes of a dataset."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels, find_natural_order
from unshortcut.data.options import ValueOptions
from unshortcut.data.prediction_map import count_confusions, suggest_map
from unshortcut.data.scores import ROUNDING_ERROR, Scores, resolve_scale, to_probabilities
from unshortcut.data.values import is_number, to_code_key, to_value_key
from unshortcut.errors import InputError, format_count, format_values

_PREDICTED = "predicted"
_MIN_SEPARATION = 0.95  # the AUC or the agreement of scores with the predictions made from them
_MIN_AGREEMENT = 0.7  # thresholds and class weights move some predictions off the highest score
_MIN_REORDERING_GAIN = 0.2
_INVERSION_ALPHA = 0.01
_HEADER_SEPARATOR = r"[\s_:=()\[\]]+|(?<=[^\W\d_])[.-](?=\w)|(?<=[^\W\d_])(?=\d)"
_MAX_HEADER_WORDS = 12


@dataclass(frozen=True)
class AlignedScores:
    """Scores as the probabilities of a dataset's classes.

    Attributes:
        probabilities: A column for each label.
        top_classes: Each row's most probable class, which need not be a label.
        note: How the scores were read.
        convert: Reads further scores of the same model in the same way.
    """

    probabilities: np.ndarray
    top_classes: pl.Series
    note: str
    convert: Callable[[Scores], np.ndarray]


def align_scores(
    scores: Scores,
    labels: Labels,
    label_indices: np.ndarray,
    predictions: pl.Series | None,
    options: ValueOptions,
    other_classes: Sequence[str] = (),
) -> AlignedScores:
    """Match the columns of `scores` with `labels`, by their names, `options` and `predictions`.

    `other_classes` are those that the model can have although no row has that label.

    Raises:
        InputError: The scale or the class of a column is ambiguous, or contradicts the rows.
    """
    scale = resolve_scale(scores, options)
    scores = replace(scores, values=to_probabilities(scores, scale, options))
    y_pred = None if predictions is None else labels.encode(predictions).fill_null(-1).to_numpy()
    if scores.column_count == 1:
        subject = _find_subject(scores, labels, label_indices, y_pred, options)
        classes = list(labels.names)
        values = _expand_column(scores.values[:, 0], subject, labels, y_pred)
        layout = "for the predicted class" if subject is None else f"for the label {subject!r}"
        if subject is None and len(classes) > 2:
            layout += "; the other labels share the rest equally"
    else:
        extra_classes = [*other_classes, *([] if predictions is None else predictions.unique())]
        classes = _match_headers(scores, labels, options)
        has_class_names = bool(classes)
        classes = classes or _sort_classes(scores, labels, label_indices, extra_classes, options)
        if y_pred is not None:
            classes = _match_predictions(scores, classes, has_class_names, labels, y_pred)
        elif not has_class_names and labels.ordering != "numbers":
            _check_sorted_order(scores, classes, labels, label_indices)
        values = scores.values
        layout = f"with columns for {format_values(classes, 10)}, in that order"
    columns = [classes.index(name) for name in labels.names]

    def convert(new_scores: Scores) -> np.ndarray:
        probabilities = to_probabilities(new_scores, scale, options)
        if new_scores.column_count > 1:
            return probabilities[:, columns]
        return _expand_column(probabilities[:, 0], subject or labels.names[-1], labels, None)

    top_classes = pl.Series(classes).gather(values.argmax(axis=1))
    note = f"The scores are read as {scale}, {layout}."
    return AlignedScores(values[:, columns], top_classes, note, convert)


def select_label_scores(scores: Scores, options: ValueOptions) -> Scores:
    """Return the column of `options.one_label` as the score of "yes", if that option is set."""
    label = options.one_label
    if label is None:
        return scores
    names = scores.names or tuple(f"{index}" for index in range(scores.column_count))
    columns = [
        index
        for index, name in enumerate(names)
        if len(names) == 1 or find_label_in_header(name, Labels((label,), "unordered"), options)
    ]
    if len(columns) != 1:
        raise InputError(
            f"{scores.location} do not show which column is {label!r}. Give only that one."
        )
    return replace(scores, values=scores.values[:, columns], names=("yes",))


def find_label_in_header(header: str, labels: Labels, options: ValueOptions) -> str | None:
    """Return the label that a `header` such as `prob_spam`, `P(spam)` or `logit1` names."""
    labels_by_key = {to_code_key(label): label for label in labels.names}
    for class_name, label in options.prediction_map.items():
        labels_by_key[to_code_key(class_name)] = labels.find_name(label) or label
    labels_by_key = {key.replace("_", " "): label for key, label in labels_by_key.items()}
    words = re.split(_HEADER_SEPARATOR, header)[:_MAX_HEADER_WORDS]
    phrases = [
        words[start:end] for start in range(len(words)) for end in range(len(words), start, -1)
    ]
    for phrase in [[header], *sorted(phrases, key=len, reverse=True)]:
        other_words = {word.lower() for word in words if word not in phrase}
        if phrase != [header] and other_words & {"not", "non", "no"}:  # `not_spam` is not `spam`
            continue
        for separator in " -":
            key = to_code_key(separator.join(phrase)).replace("_", " ")
            if key in labels_by_key:
                return labels_by_key[key]
    return None


def _find_subject(
    scores: Scores,
    labels: Labels,
    label_indices: np.ndarray,
    y_pred: np.ndarray | None,
    options: ValueOptions,
) -> str | None:
    """Return the label that a single column is for, or None for each row's predicted class."""
    is_binary = len(labels.names) == 2
    if options.score_of:
        subject = labels.find_name(options.score_of) or options.score_of
    else:
        subject = _infer_subject(scores, labels, label_indices, y_pred, options) or ""
    if is_binary and subject in labels.names:
        return subject
    if subject == _PREDICTED and y_pred is not None:
        return None
    choices = " or ".join(options.format_option("score_of", name) for name in labels.names[::-1])
    remedy = f"Set {choices}." if is_binary else "Give a column for each class."
    raise InputError(
        f"{scores.location} are one column, and it is not clear whose probability that is. "
        f"{remedy} If it is the model's confidence in its own prediction, give the predictions "
        f"too, and set {options.format_option('score_of', _PREDICTED)}."
    )


def _infer_subject(
    scores: Scores,
    labels: Labels,
    label_indices: np.ndarray,
    y_pred: np.ndarray | None,
    options: ValueOptions,
) -> str | None:
    """Return a label or `_PREDICTED`, or None if the header and the rows do not determine it."""
    column = scores.values[:, 0]
    header_label = find_label_in_header(scores.names[0], labels, options) if scores.names else None
    can_be_confidence = not header_label and column.min() >= 1 / len(labels.names) - ROUNDING_ERROR
    if len(labels.names) > 2:
        return _PREDICTED if can_be_confidence else None
    if y_pred is None:
        if header_label or can_be_confidence:
            return header_label
        return _infer_higher_label(column, labels, label_indices)
    column = column[y_pred >= 0]
    y_pred = y_pred[y_pred >= 0]
    if y_pred.min() == y_pred.max():
        return header_label or labels.names[y_pred[0] if column.mean() >= 0.5 else 1 - y_pred[0]]
    auc = _compute_auc(y_pred, column)
    if can_be_confidence:
        return _PREDICTED if 0 < auc < 1 else None
    subject = labels.names[int(auc > 0.5)]
    is_determined = max(auc, 1 - auc) >= _MIN_SEPARATION and header_label in (None, subject)
    return subject if is_determined else None


def _infer_higher_label(
    column: np.ndarray, labels: Labels, label_indices: np.ndarray
) -> str | None:
    """Return the higher label, as scikit-learn's convention is, unless the rows contradict it."""
    from scipy.stats import mannwhitneyu

    keys = [to_value_key(name) for name in labels.names]
    index = keys.index((find_natural_order(keys) or sorted(keys))[-1])
    is_higher = label_indices == index
    p_value = mannwhitneyu(column[is_higher], column[~is_higher], alternative="less").pvalue
    # For words the convention is weaker, so the rows must point the same way.
    alpha = _INVERSION_ALPHA if all(map(is_number, keys)) else 0.5
    return None if p_value < alpha else labels.names[index]


def _expand_column(
    column: np.ndarray, subject: str | None, labels: Labels, y_pred: np.ndarray | None
) -> np.ndarray:
    """Return a probability for each label, from that of `subject` or of the predicted class."""
    label_count = len(labels.names)
    values = np.repeat(((1 - column) / (label_count - 1))[:, None], label_count, axis=1)
    if subject is not None:
        values[:, labels.names.index(subject)] = column
    elif y_pred is not None:
        values[y_pred >= 0, y_pred[y_pred >= 0]] = column[y_pred >= 0]
    return values


def _match_headers(scores: Scores, labels: Labels, options: ValueOptions) -> list[str]:
    """Return the class of each column if the headers name every label once, and else nothing."""
    classes = [find_label_in_header(name, labels, options) or name for name in scores.names or ()]
    return classes if all(classes.count(label) == 1 for label in labels.names) else []


def _sort_classes(
    scores: Scores,
    labels: Labels,
    label_indices: np.ndarray,
    extra_classes: Sequence[str],
    options: ValueOptions,
) -> list[str]:
    """Return the class of each unnamed or numbered column, in scikit-learn's sorted order."""
    names = list(scores.names or ())
    numbers = [re.findall(r"\d+", name)[-1:] for name in names]
    if not all(numbers):
        top_columns = scores.values.argmax(axis=1)
        counts = count_confusions(top_columns, len(names), label_indices, len(labels.names))
        raise InputError(
            f"{scores.location} are named {format_values(names)}, but the labels are "
            f"{format_values(labels.names)}. {suggest_map(names, counts, labels, options)}"
        )
    extras = {to_code_key(name): name for name in extra_classes if labels.find_name(name) is None}
    for classes in (list(labels.names), [*labels.names, *extras.values()]):
        if len(classes) == scores.column_count:
            if all(is_number(to_value_key(name)) for name in classes):
                classes.sort(key=lambda name: float(to_value_key(name)))
            else:
                classes.sort()
            positions = [int(number[0]) for number in numbers] or range(len(classes))
            return [classes[rank] for rank in np.argsort(np.argsort(positions))]
    class_ids = [f"{index}" for index in range(scores.column_count)]
    if not names and set(labels.names) <= set(class_ids):
        return class_ids
    raise InputError(
        f"{scores.location} have {format_count(scores.column_count, 'column')}, which cannot be "
        f"matched with the {len(labels.names):,} labels ({format_values(labels.names)}). Give "
        "each class a column that is named after it."
    )


def _check_sorted_order(
    scores: Scores, classes: list[str], labels: Labels, label_indices: np.ndarray
) -> None:
    """Refuse columns that fit the labels in another order. Reordering would flatter the model."""
    agreement, best_agreement, best_order = _compare_orders(scores, classes, labels, label_indices)
    if best_agreement >= agreement + _MIN_REORDERING_GAIN:
        raise InputError(
            f"{scores.location} fit the labels far better in the order "
            f"{format_values(best_order, 10)} than in the sorted order "
            f"{format_values(classes, 10)}. Name each column after its class, or give the "
            "predictions too."
        )


def _match_predictions(
    scores: Scores, classes: list[str], has_class_names: bool, labels: Labels, y_pred: np.ndarray
) -> list[str]:
    """Return `classes` in the order that `y_pred` shows, or refuse scores that contradict it."""
    scores = scores.select_rows(np.flatnonzero(y_pred >= 0))
    y_pred = y_pred[y_pred >= 0]
    agreement, best_agreement, best_order = _compare_orders(scores, classes, labels, y_pred)
    if agreement < 1 and len(classes) == 2:  # the model can have any threshold
        is_second = y_pred == labels.names.index(classes[1])
        has_both = 0 < is_second.mean() < 1
        if has_both and _compute_auc(is_second, scores.values[:, 1]) >= _MIN_SEPARATION:
            return classes
    if not has_class_names and best_agreement >= _MIN_SEPARATION and best_agreement > agreement:
        return best_order
    if agreement < _MIN_AGREEMENT:
        raise InputError(
            f"{scores.location} are highest for the predicted class in only {agreement:.0%} of the "
            f"rows, with columns for {format_values(classes, 10)}. Check that both come from one "
            "model and are in one row order, and name each column after its class."
        )
    return classes


def _compare_orders(
    scores: Scores, classes: list[str], labels: Labels, label_indices: np.ndarray
) -> tuple[float, float, list[str]]:
    """Return how often the top column is the label, now and at best, and the best column order."""
    from scipy.optimize import linear_sum_assignment

    columns = np.array([classes.index(name) for name in labels.names])[label_indices]
    counts = count_confusions(scores.values.argmax(axis=1), len(classes), columns, len(classes))
    rows, best_columns = linear_sum_assignment(counts, maximize=True)
    agreement = counts.trace() / len(columns)
    best_agreement = counts[rows, best_columns].sum() / len(columns)
    return agreement, best_agreement, [classes[column] for column in best_columns]


def _compute_auc(y_true: np.ndarray, column: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(y_true, column))
