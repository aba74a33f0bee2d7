"""The validated rows of one call, from a file or from Python arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels
from unshortcut.data.options import ValueOptions
from unshortcut.data.prediction_map import apply_map, check_prediction_classes
from unshortcut.data.score_columns import align_scores
from unshortcut.data.scores import Scores
from unshortcut.data.table import Table


@dataclass(frozen=True)
class Rows:
    """The usable rows, with their source. `evidence` encodes them as a `Dataset`.

    Attributes:
        table: The source, with each row's position and the excluded rows.
        options: How the values were read.
        classes: The distinct labels.
        labels: Each row's label, as spelled in `classes`.
        texts: Each row's text.
        groups: Each row's group id.
        predictions: Each row's predicted class.
        scores: Each row's probabilities, with a column for each of `classes`.
        baseline: The predictions of another model.
        columns: The other columns of the source.
        has_labels: If false, `labels` are blank, or a model's predictions stand in for them.
        weights: Each row's training weight.
    """

    table: Table
    options: ValueOptions
    classes: Labels
    labels: pl.Series
    texts: pl.Series | None = None
    groups: pl.Series | None = None
    predictions: pl.Series | None = None
    scores: np.ndarray | None = None
    baseline: pl.Series | None = None
    columns: Table | None = None
    has_labels: bool = True
    weights: np.ndarray | None = None

    @cached_property
    def label_indices(self) -> np.ndarray:
        """Each label's index in `classes`."""
        return self.classes.encode(self.labels).to_numpy()

    def exclude_rows(self, mask: pl.Series, reason: str) -> Self:
        """Return the rows without those of `mask`, and record their positions."""
        remaining_columns = {
            name: column.filter(~mask)
            for name in ("labels", "texts", "groups", "predictions", "baseline")
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self,
            table=self.table.exclude_rows(mask, reason),
            columns=self.columns and self.columns.exclude_rows(mask, reason),
            scores=None if self.scores is None else self.scores[~mask.to_numpy()],
            weights=None if self.weights is None else self.weights[~mask.to_numpy()],
            **remaining_columns,
        )

    def with_model(
        self,
        predictions: pl.Series | None,
        scores: Scores | None,
        location: str = "The model's output",
        other_classes: Sequence[str] = (),
    ) -> Self:
        """Return the rows with a model's output, which must have no missing value.

        Args:
            predictions: The predicted classes, in the model's own names.
            scores: The scores, in any supported layout.
            location: The name of `predictions` in error messages.
            other_classes: Classes that the model can have although no row has that label.
        """
        notes = []
        probabilities = None
        if predictions is not None:
            mapping = self.options.prediction_map
            notes += check_prediction_classes(
                predictions, mapping, self.label_indices, self.classes, location, self.options
            )
            predictions = apply_map(predictions, mapping)
        if scores is not None:
            aligned = align_scores(
                scores, self.classes, self.label_indices, predictions, self.options, other_classes
            )
            probabilities = aligned.probabilities
            notes.append(aligned.note)
            if predictions is None:
                predictions = aligned.top_classes
                notes.append("The prediction is the class with the highest probability.")
        table = self.table.with_notes(notes)
        return replace(self, table=table, predictions=predictions, scores=probabilities)

    def with_baseline(self, predictions: pl.Series, location: str) -> Self:
        """Return the rows with the `predictions` of a baseline model.

        `prediction_map` applies to them only if they have the model's class names.
        """
        options = self.options
        mapping = options.baseline_map
        unknown_values = predictions.filter(self.classes.encode(predictions).is_null())
        is_mapped = apply_map(unknown_values, options.prediction_map) != unknown_values
        if not mapping and is_mapped.any():
            mapping = options.prediction_map
        notes = check_prediction_classes(
            predictions,
            mapping,
            self.label_indices,
            self.classes,
            location,
            options,
            "baseline_map",
        )
        return replace(
            self, table=self.table.with_notes(notes), baseline=apply_map(predictions, mapping)
        )
