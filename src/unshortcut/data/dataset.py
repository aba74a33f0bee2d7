"""The core types for rows and for a model's output on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels
from unshortcut.data.splits import TEXT_KEY
from unshortcut.reasons import Reason

UNKNOWN_LABEL = -1


@dataclass(frozen=True)
class RowGroups:
    """Groups of dependent rows. They are numbered by sorted id, so row order has no effect.

    Attributes:
        clustered_rows: Indices of the rows whose group has more than one row.
        cluster_ids: The group of each of those rows, numbered from 0.
        group_count: The number of groups, where an independent row counts as one.
        row_count: The number of rows.
    """

    clustered_rows: np.ndarray
    cluster_ids: np.ndarray
    group_count: int
    row_count: int

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Self:
        """Build the groups from non-negative `ids`, where -1 marks an independent row."""
        sizes = np.bincount(ids[ids >= 0], minlength=1)
        is_cluster = sizes > 1
        rows = np.flatnonzero((ids >= 0) & is_cluster[ids])
        rows = rows[np.argsort(ids[rows], kind="stable")]
        cluster_ids = (np.cumsum(is_cluster) - 1)[ids[rows]]
        return cls(rows, cluster_ids, len(ids) - len(rows) + int(is_cluster.sum()), len(ids))

    @cached_property
    def ids(self) -> np.ndarray:
        """A group id for every row, including the independent ones."""
        ids = np.arange(self.row_count) + self.row_count
        ids[self.clustered_rows] = self.cluster_ids
        return ids


def find_groups(
    row_count: int, group_column: pl.Series | None, texts: pl.Series | None
) -> tuple[RowGroups, list[Reason]]:
    """Group rows by `group_column`, and rows without a value in it by equal text.

    Returns:
        The groups, and notes for the user on how they were formed.
    """
    ids = np.full(row_count, -1)
    notes = []
    if group_column is not None:
        ids = group_column.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy().copy()
        if 0 < group_column.null_count() < row_count:
            notes.append(Reason("no group", count=group_column.null_count()))
    if texts is not None:
        is_ungrouped = (ids < 0) & texts.is_not_null().to_numpy()
        hashes = texts.filter(is_ungrouped).to_frame("text").select(TEXT_KEY.hash()).to_series()
        distinct_hashes, text_ids = np.unique(hashes.to_numpy(), return_inverse=True)
        if duplicate_count := len(hashes) - len(distinct_hashes):
            ids[is_ungrouped] = text_ids + row_count + 1
            notes.append(Reason("equal texts", count=duplicate_count))
    return RowGroups.from_ids(ids), notes


@dataclass(frozen=True)
class Dataset:
    """Rows with their labels and dependencies.

    Attributes:
        classes: The label names, in their order if they have one.
        label_indices: Each row's index in `classes`, or `UNKNOWN_LABEL`.
        groups: Which rows depend on each other.
        texts: Each row's text, if texts are available.
    """

    classes: Labels
    label_indices: np.ndarray
    groups: RowGroups
    texts: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.label_indices)

    def select_rows(self, indices: np.ndarray) -> "Dataset":
        """Return the rows at `indices`, in that order."""
        groups = RowGroups.from_ids(self.groups.ids[indices])
        texts = None if self.texts is None else self.texts.gather(indices)
        return Dataset(self.classes, self.label_indices[indices], groups, texts)


@dataclass(frozen=True)
class Predictions:
    """A model's output on some rows.

    Attributes:
        label_indices: Each predicted class's index, or `UNKNOWN_LABEL` if it is not a label.
        probabilities: A row per row and a column per class, if the model gives any.
    """

    label_indices: np.ndarray
    probabilities: np.ndarray | None = None

    def select_rows(self, indices: np.ndarray) -> "Predictions":
        """Return the predictions at `indices`, in that order."""
        probabilities = None if self.probabilities is None else self.probabilities[indices]
        return Predictions(self.label_indices[indices], probabilities)
