"""Per-row outcomes of a model on labelled rows, and the model's overall quality."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from unshortcut.data.dataset import UNKNOWN_LABEL, Dataset, Predictions, find_groups
from unshortcut.data.labels import Labels, find_labels
from unshortcut.data.rows import Rows
from unshortcut.evidence.strata import Outcome, Strata
from unshortcut.reasons import Message, Reason

OutcomeName = Literal["predictions", "scores"]

# A concept's presence in a row.
ABSENT = 0
PRESENT = 1
UNKNOWN = 2

MIN_GROUP_COUNT = 10  # with fewer groups, one label's variance would dominate a contrast
MIN_SCORE_SENSITIVITY = 1e-3


@dataclass(frozen=True)
class LabeledPredictions:
    """A dataset with a model's predictions, and notes for the user on how both were read."""

    dataset: Dataset
    predictions: Predictions
    notes: tuple[Message, ...] = ()

    @property
    def classes(self) -> Labels:
        """The label names."""
        return self.dataset.classes

    @property
    def y_true(self) -> np.ndarray:
        """The index of each row's label."""
        return self.dataset.label_indices

    @property
    def y_pred(self) -> np.ndarray:
        """The index of each row's predicted label."""
        return self.predictions.label_indices

    @cached_property
    def is_correct(self) -> np.ndarray:
        """1 for each correct prediction, and 0 for each other."""
        return (self.y_true == self.y_pred).astype(np.int8)

    @cached_property
    def soft_predictions(self) -> np.ndarray:
        """The probabilities, or the one-hot predictions if there are none."""
        if self.predictions.probabilities is not None:
            return self.predictions.probabilities
        return (self.y_pred[:, None] == np.arange(len(self.classes.names))).astype(float)

    @cached_property
    def outcomes(self) -> dict[OutcomeName, Outcome]:
        """Correctness and, if there are scores, the probability of the true label."""
        outcomes: dict[OutcomeName, Outcome] = {"predictions": Outcome(self.is_correct)}
        if self.predictions.probabilities is not None:
            values = self.predictions.probabilities[np.arange(len(self.y_true)), self.y_true]
            outcomes["scores"] = Outcome(values, float(values.min()), float(values.max()))
        return outcomes

    @cached_property
    def label_strata(self) -> Strata:
        """One stratum per label."""
        return Strata(self.y_true, len(self.classes.names), self.dataset.groups)

    @property
    def is_constant(self) -> bool:
        """Whether every prediction is the same."""
        return bool((self.y_pred == self.y_pred[0]).all())

    @property
    def macro_f1(self) -> float:
        """The macro-averaged F1 score in percent."""
        from sklearn.metrics import f1_score

        labels = np.arange(len(self.classes.names))
        score = f1_score(self.y_true, self.y_pred, labels=labels, average="macro", zero_division=0)
        return 100 * float(score)

    @property
    def beats_chance(self) -> bool:
        """Whether the balanced accuracy is significantly above that of guessing."""
        return "predictions" in self._margins_over_chance

    @property
    def score_sensitivity(self) -> float:
        """How far the scores move per point that the predictions move, at most 1."""
        margins = self._margins_over_chance
        if "scores" not in margins:
            return 1.0
        return float(np.clip(margins["scores"] / margins["predictions"], MIN_SCORE_SENSITIVITY, 1))

    @cached_property
    def _margins_over_chance(self) -> dict[OutcomeName, float]:
        """Each outcome's balanced mean minus chance accuracy. Empty unless that is significant."""
        is_supported = find_supported_labels(self.label_strata.group_counts)
        if self.is_constant or is_supported.sum() < 2:
            return {}
        weights = is_supported[None] / is_supported.sum()
        estimates = {
            name: self.label_strata.estimate(outcome, weights)[0]
            for name, outcome in self.outcomes.items()
        }
        chance_accuracy = 100 / is_supported.sum()
        if estimates["predictions"].compute_interval()[0] <= chance_accuracy:
            return {}
        return {name: estimate.value - chance_accuracy for name, estimate in estimates.items()}

    def compute_stratum_indices(self, presence: np.ndarray) -> np.ndarray:
        """Index each label without the concept, then each label with it, then unknown rows."""
        class_count = len(self.classes.names)
        return np.minimum(presence * np.int32(class_count) + self.y_true, 2 * class_count)

    def build_strata(self, presence: np.ndarray) -> Strata:
        """Return one stratum per label and condition, in the order of `compute_stratum_indices`."""
        indices = self.compute_stratum_indices(presence)
        return Strata(indices, 2 * len(self.classes.names), self.dataset.groups)

    def select_rows(self, indices: np.ndarray) -> "LabeledPredictions":
        """Return the rows at `indices`, in that order."""
        dataset = self.dataset.select_rows(indices)
        return LabeledPredictions(dataset, self.predictions.select_rows(indices), self.notes)


def find_supported_labels(group_counts: np.ndarray) -> np.ndarray:
    """Return a mask of the labels with enough groups. The minimum drops to 2 if few have more."""
    is_supported = group_counts >= MIN_GROUP_COUNT
    return is_supported if is_supported.sum() >= 2 else group_counts >= 2


def to_stratum_weights(label_weights: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    """Convert weights on each label's difference, with minus without, to weights on strata."""
    weights = np.atleast_2d(np.asarray(label_weights, float))
    return np.hstack([-weights, weights])


def encode_presence(is_present: pl.Series) -> np.ndarray:
    """Convert a nullable Boolean column to `ABSENT`, `PRESENT` and `UNKNOWN`."""
    return is_present.cast(pl.Int8).fill_null(UNKNOWN).to_numpy()


def encode_predictions(
    labels: pl.Series,
    predictions: pl.Series,
    groups: pl.Series | None,
    label_order: Labels | Sequence[str] | Literal["unordered"] | None,
    *,
    texts: pl.Series | None = None,
) -> LabeledPredictions:
    """Encode string columns. `labels` and `predictions` have no nulls.

    Args:
        labels: The true class of each row.
        predictions: The predicted class of each row, spelled like the labels.
        groups: An id shared by dependent rows.
        label_order: The classes of the whole dataset, their order, or None to infer it.
        texts: Rows that have equal texts and no group form one group.
    """
    if isinstance(label_order, Labels):
        occurring_names = set(labels.unique())
        names = tuple(name for name in label_order.names if name in occurring_names)
        classes = replace(label_order, names=names)
    else:
        classes = find_labels(labels, "`labels`", label_order)
    notes: list[Message] = [classes.describe()]
    predicted_indices = classes.encode(predictions)
    if unknown_count := predicted_indices.null_count():
        unknown_classes = predictions.filter(predicted_indices.is_null()).unique().sort()
        notes.append(
            Reason("unknown predictions", count=unknown_count, classes=unknown_classes.to_list())
        )
    row_groups, group_notes = find_groups(len(labels), groups, texts)
    return LabeledPredictions(
        Dataset(classes, classes.encode(labels).to_numpy(), row_groups),
        Predictions(predicted_indices.fill_null(UNKNOWN_LABEL).to_numpy()),
        (*notes, *group_notes),
    )


def encode_rows(rows: Rows) -> tuple[LabeledPredictions, LabeledPredictions | None]:
    """Encode the predictions in `rows` of the model, and of the baseline if there is one."""
    assert rows.predictions is not None
    texts = None if rows.options.independent_rows else rows.texts
    model = encode_predictions(
        rows.labels, rows.predictions, rows.groups, rows.classes, texts=texts
    )
    notes = [*rows.table.describe_reading(), *model.notes]
    baseline = None
    if rows.baseline is not None:
        baseline = encode_predictions(
            rows.labels, rows.baseline, rows.groups, rows.classes, texts=texts
        )
        notes += [
            Reason("of the baseline", note=note) for note in baseline.notes if note not in notes
        ]
    columns = [rows.classes.names.index(name) for name in model.classes.names]
    probabilities = None if rows.scores is None else rows.scores[:, columns]
    predictions = Predictions(model.y_pred, probabilities)
    return LabeledPredictions(model.dataset, predictions, tuple(notes)), baseline
