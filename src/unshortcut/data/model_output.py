"""A model's output in its own class names, before it is matched with a dataset's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from unshortcut.data.scores import Scores


@dataclass(frozen=True)
class ModelOutput:
    """A model's output for some texts.

    Attributes:
        labels: The predicted classes.
        scores: The scores, if the model gives any.
        has_explicit_labels: If false, the model gave only scores, and `labels` names the highest.
        score_range: For a rating or a reward, its range over all texts so far.
    """

    labels: pl.Series
    scores: Scores | None
    has_explicit_labels: bool = True
    score_range: tuple[float, float] | None = None

    def select_rows(self, indices: np.ndarray) -> "ModelOutput":
        """Return the output at `indices`, in that order."""
        scores = self.scores and self.scores.select_rows(indices)
        return replace(self, labels=self.labels.gather(indices), scores=scores)

    @property
    def score_names(self) -> tuple[str, ...]:
        """The classes that have a score. A single score stands for two classes."""
        if self.scores is None:
            return ()
        if self.score_range:
            return "low", "high"
        if self.scores.names and self.scores.column_count > 1:
            return self.scores.names
        return tuple(map(str, range(max(self.scores.column_count, 2))))

    def get_class_scores(self, class_names: Sequence[str]) -> np.ndarray | None:
        """Return a column for each of `class_names`, or None unless each has a score."""
        if self.scores is None or not set(class_names) <= set(self.score_names):
            return None
        values = self.scores.values
        if self.scores.column_count == 1:
            values = np.interp(values, self.score_range or (0, 1), (0, 1))
            values = np.hstack([1 - values, values])
        return values[:, [self.score_names.index(name) for name in class_names]]
