"""Tests of a candidate's association with the labels, or with a model's errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.screening import Screen, build_label_directions
from unshortcut.search.candidates import build_indicator_matrix
from unshortcut.search.settings import SEARCH

SINGLE_LABEL_Z_SCORE_RATIO = 0.9  # from which one label's errors account for a pooled effect


@dataclass(frozen=True)
class Association:
    """The result of a test on one candidate.

    Attributes:
        target_label_index: The label that becomes more frequent with the candidate.
        effect: The size of that change, in points.
        row_count: The rows with the candidate, among those that `effect` describes.
        other_row_count: The rows without it, among the same.
        log_p_value: The two-sided log p-value, not corrected for other candidates.
        column: The most significant outcome column.
        uses_scores: Whether `effect` is a change in probability.
    """

    target_label_index: int
    effect: float
    row_count: int
    other_row_count: int
    log_p_value: float
    column: int
    uses_scores: bool = False


@dataclass(frozen=True)
class AssociationTest:
    """A screen on some rows of a corpus.

    Attributes:
        rows: Those rows.
        outputs: Their labels and predictions.
        outcomes: Rows by outcome columns: a block for predictions or labels, one for any scores,
            and then a column for the errors on each of `error_labels`.
        strata: The stratum of each row. Rows are compared only within a stratum.
        screen: The tests on these outcomes.
        error_labels: The labels whose errors are tested separately.
    """

    rows: slice
    outputs: LabeledPredictions
    outcomes: np.ndarray
    strata: np.ndarray
    screen: Screen
    error_labels: tuple[int, ...] = ()

    @classmethod
    def from_labels(cls, rows: slice, outputs: LabeledPredictions) -> Self:
        """Return the test of association with the labels."""
        return cls._build(rows, outputs, build_label_directions(outputs.classes)[outputs.y_true])

    @classmethod
    def from_predictions(cls, rows: slice, outputs: LabeledPredictions) -> Self:
        """Return the test of association with the model's scores, or else its predictions."""
        return cls._build(rows, outputs, _encode_outputs(outputs)[-1])

    @classmethod
    def from_errors(cls, rows: slice, outputs: LabeledPredictions, tests_each_label: bool) -> Self:
        """Return the test of association with the model's output, among rows of one label.

        With `tests_each_label`, neither a rare label nor two opposite effects can hide an effect.
        """
        y_true = outputs.y_true
        is_tested = (np.bincount(y_true) >= 2 * SEARCH.min_row_count) & tests_each_label
        labels = np.flatnonzero(is_tested)
        errors = (y_true[:, None] == labels) & (outputs.y_pred != y_true)[:, None]
        outcomes = np.hstack([*_encode_outputs(outputs), errors])
        screen = Screen(outcomes, y_true, outputs.dataset.groups.ids)
        return cls(rows, outputs, outcomes, y_true, screen, tuple(labels.tolist()))

    @classmethod
    def _build(cls, rows: slice, outputs: LabeledPredictions, outcomes: np.ndarray) -> Self:
        strata = np.zeros(len(outcomes), int)
        screen = Screen(outcomes, strata, outputs.dataset.groups.ids)
        return cls(rows, outputs, outcomes, strata, screen)

    def select_rows(self, matrix: sparse.csc_array) -> sparse.csc_array:
        """Return this test's rows of `matrix`, which has a row for each text of the corpus."""
        return matrix if matrix.shape[0] == len(self.strata) else matrix[self.rows]

    def compute_residuals(self, column: int) -> np.ndarray:
        """Return the outcome `column`, centered within each stratum. NaN where it is constant."""
        values = self.outcomes[:, column]
        means = np.bincount(self.strata, values) / np.maximum(np.bincount(self.strata), 1)
        residuals = values - means[self.strata]
        is_constant = np.bincount(self.strata, np.abs(residuals)) < 1e-9
        return np.where(is_constant[self.strata], np.nan, residuals)

    def measure(self, presence_mask: np.ndarray) -> Association:
        """Test one candidate, whose `presence_mask` covers the whole corpus."""
        mask = presence_mask[self.rows]
        result = self.screen.test(build_indicator_matrix([np.flatnonzero(mask)], len(mask)))
        column = int(result.columns[0])
        effects = result.effects[0]
        log_p_value = float(result.log_p_values[0])
        z_scores = np.abs(effects) / np.maximum(result.standard_errors[0], 1e-9)
        error_z_scores = z_scores[len(effects) - len(self.error_labels) :]
        # If one label's errors show the effect, the other labels must not dilute its size.
        if (
            self.error_labels
            and error_z_scores.max() >= SINGLE_LABEL_Z_SCORE_RATIO * z_scores[column]
        ):
            label = self.error_labels[int(error_z_scores.argmax())]
            has_label = self.outputs.y_true == label
            shifts = self._compute_rates(has_label & mask) - self._compute_rates(has_label & ~mask)
            effect = 100 * abs(float(shifts[label]))
            row_counts = int((has_label & mask).sum()), int((has_label & ~mask).sum())
            return Association(int(shifts.argmax()), effect, *row_counts, log_p_value, column)

        class_count = len(self.outputs.classes.names)
        block_size = build_label_directions(self.outputs.classes).shape[1]
        effects = effects[column - column % block_size :][:block_size]
        target = int(effects[0] > 0 if class_count == 2 else effects[:class_count].argmax())
        effect = 100 * float(np.abs(effects).max())
        uses_scores = column >= block_size
        row_counts = int(mask.sum()), int((~mask).sum())
        return Association(target, effect, *row_counts, log_p_value, column, uses_scores)

    def _compute_rates(self, mask: np.ndarray) -> np.ndarray:
        """Return the proportion of the rows in `mask` that are predicted as each class."""
        class_count = len(self.outputs.classes.names)
        counts = np.bincount(self.outputs.y_pred[mask] + 1, minlength=class_count + 1)
        return counts[1:] / max(counts.sum(), 1)


def _encode_outputs(outputs: LabeledPredictions) -> list[np.ndarray]:
    """Return a block of outcome columns for the predictions, and one for any probabilities."""
    directions = build_label_directions(outputs.classes)
    # A prediction that is no label has the index -1, and gets the mean direction.
    blocks = [np.vstack([directions, directions.mean(axis=0)])[outputs.y_pred]]
    if outputs.predictions.probabilities is not None:
        blocks.append(outputs.predictions.probabilities @ directions)
    return blocks
