"""The rows that a scan works on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from unshortcut.data.dataset import Dataset
from unshortcut.data.sampling import sample_rows
from unshortcut.data.table import Table
from unshortcut.evidence.outcomes import LabeledPredictions


@dataclass(frozen=True)
class ScanRows:
    """Texts with labels and predictions.

    Attributes:
        texts: The texts.
        outputs: The labels, groups and predictions.
        has_model: If False, the labels stand in for the predictions.
        metadata: The other columns of the source.
        has_labels: If False, the predictions stand in for the labels.
    """

    texts: pl.Series
    outputs: LabeledPredictions
    has_model: bool
    metadata: Table | None = None
    has_labels: bool = True

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def group_ids(self) -> np.ndarray:
        """An id for each row, which dependent rows share."""
        return self.outputs.dataset.groups.ids

    @property
    def dataset(self) -> Dataset:
        """The labels and groups, with the texts."""
        return replace(self.outputs.dataset, texts=self.texts)

    def select_rows(self, indices: np.ndarray) -> Self:
        """Return the rows at `indices`, in that order."""
        metadata = self.metadata and self.metadata.select_rows(indices)
        outputs = self.outputs.select_rows(indices)
        return replace(self, texts=self.texts.gather(indices), outputs=outputs, metadata=metadata)

    def sample(self, max_row_count: int, max_character_count: int) -> Self:
        """Return a random sample, in an order that does not depend on the order of the rows."""
        indices = sample_rows(self.texts, self.outputs.y_true, max_row_count, max_character_count)
        return self.select_rows(indices)
