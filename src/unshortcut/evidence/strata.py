"""Weighted sums of stratum means, with cluster-robust confidence intervals.

The variance is the CR2 sandwich estimator of Bell and McCaffrey (2002), with Satterthwaite degrees
of freedom. Two pseudo-observations at each end of the outcome's range, divided among the strata by
variance weight, keep the interval of a small or constant stratum from collapsing.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from unshortcut.data.dataset import RowGroups
from unshortcut.evidence.estimates import DECIMALS, Estimate

PSEUDO_COUNT = 2


class Outcome(NamedTuple):
    """A value for each row, and the range of possible values."""

    values: np.ndarray
    minimum: float = 0
    maximum: float = 1

    def add(self, other: "Outcome") -> "Outcome":
        """Return the row-wise sum of two outcomes."""
        minimum = self.minimum + other.minimum
        return Outcome(self.values + other.values, minimum, self.maximum + other.maximum)

    def subtract(self, other: "Outcome") -> "Outcome":
        """Return the row-wise difference of two outcomes."""
        minimum = self.minimum - other.maximum
        return Outcome(self.values - other.values, minimum, self.maximum - other.minimum)


class Strata:
    """An assignment of rows to strata, on which any outcome can be contrasted.

    A cell is the part of one cluster that lies in one stratum. A singleton is an independent row.

    Attributes:
        indices: Each row's stratum. The index `stratum_count` excludes a row.
        row_counts: The number of rows in each stratum.
        group_counts: The number of independent groups in each stratum.
    """

    def __init__(self, indices: np.ndarray, stratum_count: int, groups: RowGroups) -> None:
        self.indices = indices.astype(np.intp)
        self.stratum_count = stratum_count
        self.row_counts = self.sum_values(None).astype(int)

        is_included = self.indices[groups.clustered_rows] < stratum_count
        self._clustered_rows = groups.clustered_rows[is_included]
        keys = groups.cluster_ids[is_included] * stratum_count + self.indices[self._clustered_rows]
        cell_keys, self._row_cells = np.unique(keys, return_inverse=True)
        cell_clusters, self._cell_strata = np.divmod(cell_keys, stratum_count)
        self._cluster_offsets = np.concatenate([[0], np.cumsum(np.bincount(cell_clusters))])
        self._cell_sizes = np.bincount(self._row_cells)
        self._singleton_counts = self.row_counts - self._sum_cells(self._cell_sizes)
        self.group_counts = (self._singleton_counts + self._sum_cells(None)).astype(int)

    @property
    def is_testable(self) -> np.ndarray:
        """Whether each stratum has the two groups that a variance estimate needs."""
        return self.group_counts >= 2

    def sum_values(self, values: np.ndarray | None) -> np.ndarray:
        """Return the sum of `values` in each stratum, or the row count for None."""
        return np.bincount(self.indices, values, self.stratum_count + 1)[: self.stratum_count]

    def compute_means(self, outcome: Outcome) -> np.ndarray:
        """Return each stratum's mean in percent, or NaN if it is empty."""
        with np.errstate(invalid="ignore"):
            return 100 * self.sum_values(outcome.values) / self.row_counts

    def estimate(self, outcome: Outcome, weights: np.ndarray) -> list[Estimate]:
        """Estimate a weighted sum of the stratum means for each row of `weights`.

        Every stratum with a non-zero weight must be testable.
        """
        values = outcome.values.astype(float)
        row_counts = np.maximum(self.row_counts, 1)
        sums = self.sum_values(values)
        variance_weights = weights**2 / row_counts
        total_variance_weights = variance_weights.sum(axis=1, keepdims=True)
        pseudo_counts = PSEUDO_COUNT * variance_weights / total_variance_weights
        padded_counts = row_counts + 2 * pseudo_counts
        means = (sums + pseudo_counts * (outcome.minimum + outcome.maximum)) / padded_counts
        row_weights = weights / padded_counts

        clustered_values = values[self._clustered_rows]
        cell_sums = np.bincount(self._row_cells, clustered_values)
        cell_squares = np.bincount(self._row_cells, clustered_values**2)
        singleton_sums = sums - self._sum_cells(cell_sums)
        singleton_squares = self.sum_values(values**2) - self._sum_cells(cell_squares)
        residual_squares = singleton_squares - 2 * means * singleton_sums
        residual_squares = np.maximum(residual_squares + self._singleton_counts * means**2, 0)
        extreme_squares = (outcome.maximum - means) ** 2 + (means - outcome.minimum) ** 2
        squares = residual_squares * self._singleton_adjustments**2
        squares += pseudo_counts * extreme_squares
        cluster_variances, fourth_moments = self._sum_cluster_terms(cell_sums, row_weights, means)
        variances = (row_weights**2 * squares).sum(axis=1) + cluster_variances

        # Bell and McCaffrey's count assumes independent rows, and is too high if one cluster
        # dominates a stratum. The count from each cluster's observed variance is not.
        observed_freedom = np.full(len(weights), np.inf)
        np.divide(variances**2, fourth_moments, observed_freedom, where=fourth_moments > 0)
        traces = ((weights**2 @ self._gram_matrix) * weights**2).sum(axis=1)
        assumed_freedom = total_variance_weights[:, 0] ** 2 / traces

        columns = [
            100 * weights @ (sums / row_counts),
            100 * (weights * means).sum(axis=1),
            np.maximum(100 * np.sqrt(variances), 10.0**-DECIMALS),
            np.maximum(np.minimum(assumed_freedom, observed_freedom), 1),
        ]
        return [Estimate(*row) for row in (np.round(columns, DECIMALS) + 0.0).T.tolist()]

    def _sum_cluster_terms(
        self, cell_sums: np.ndarray, row_weights: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the second and fourth moments of the cluster residuals, for each contrast."""
        variances = np.zeros(len(row_weights))
        fourth_moments = np.zeros(len(row_weights))
        if not len(self._clustered_rows):
            return variances, fourth_moments
        adjusted_sums = self._to_cluster_matrix(cell_sums * self._cell_adjustments)
        adjusted_sizes = self._to_cluster_matrix(self._cell_sizes * self._cell_adjustments)
        has_several_rows = self._to_cluster_matrix(self._cell_sizes).sum(axis=1) > 1
        for index, weights in enumerate(row_weights):
            squares = (adjusted_sums @ weights - adjusted_sizes @ (weights * means[index])) ** 2
            variances[index] = squares.sum()
            fourth_moments[index] = (has_several_rows * squares**2).sum()
        return variances, fourth_moments

    def _sum_cells(self, cell_values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self._cell_strata, cell_values, self.stratum_count)

    def _to_cluster_matrix(self, cell_values: np.ndarray) -> csr_array:
        shape = len(self._cluster_offsets) - 1, self.stratum_count
        data = cell_values.astype(float), self._cell_strata, self._cluster_offsets
        return csr_array(data, shape)

    @cached_property
    def _cell_adjustments(self) -> np.ndarray:
        return _compute_leverage_adjustment(self._cell_sizes, self.row_counts[self._cell_strata])

    @cached_property
    def _singleton_adjustments(self) -> np.ndarray:
        return _compute_leverage_adjustment(1, self.row_counts)

    @cached_property
    def _gram_matrix(self) -> np.ndarray:
        """The quadratic form of tr(G^2), for the group covariance G = diag(d) - c c'."""
        diagonal, common = _compute_covariance_terms(1, np.maximum(self.row_counts, 1))
        first_term = np.diag(self._singleton_counts * diagonal * (diagonal - 2 * common**2))
        second_term = np.diag(self._singleton_counts * common**2)
        if len(self._clustered_rows):
            stratum_sizes = self.row_counts[self._cell_strata]
            diagonal, common = _compute_covariance_terms(self._cell_sizes, stratum_sizes)
            corrected_matrix = self._to_cluster_matrix(diagonal - 2 * common**2)
            common_matrix = self._to_cluster_matrix(common)
            first_term += (self._to_cluster_matrix(diagonal).T @ corrected_matrix).toarray()
            second_term += (common_matrix.T @ common_matrix).toarray()
        return first_term + second_term**2


def _compute_leverage_adjustment(
    cell_sizes: np.ndarray | int, stratum_sizes: np.ndarray
) -> np.ndarray:
    """Return the CR2 factor that undoes a cell's influence on the mean of its own stratum."""
    return np.sqrt(stratum_sizes / np.maximum(stratum_sizes - cell_sizes, 1))


def _compute_covariance_terms(
    cell_sizes: np.ndarray | int, stratum_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's contribution to d and to c in the group covariance."""
    adjustments = _compute_leverage_adjustment(cell_sizes, stratum_sizes)
    diagonal = cell_sizes * (adjustments / stratum_sizes) ** 2
    return diagonal, cell_sizes * adjustments / stratum_sizes**1.5
