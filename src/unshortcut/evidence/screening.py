"""Association tests for thousands of candidates at once.

A candidate's statistic is the sum of its rows' outcomes, centered within their labels. For a rare
word and rare errors that sum has a much heavier tail than a normal distribution. So the tail
probability is a Chernoff bound from the empirical distribution of the outcomes.
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri

from unshortcut.data.labels import Labels
from unshortcut.evidence.estimates import POWER_Z_SCORE

CANDIDATES_PER_BATCH = 1_000
HISTOGRAM_BIN_COUNT = 64
MIN_TAIL_Z_SCORE = 3.0  # below this, a candidate cannot be significant and needs no tail bound
_TILTS = np.geomspace(0.004, 12, 48)  # per standard deviation of the outcome
_GROUP_SIZE_EDGES = (1, 2, 4, 8, 32)
_EPSILON = 1e-6


@dataclass(frozen=True)
class ScreeningResult:
    """The results of several candidates.

    Attributes:
        z_scores: For the most significant outcome column, the z-score with the same tail.
        columns: The index of that column.
        effects: By column, the mean outcome with the candidate minus that without it.
        standard_errors: Those of `effects`.
    """

    z_scores: np.ndarray
    columns: np.ndarray
    effects: np.ndarray
    standard_errors: np.ndarray

    @property
    def log_p_values(self) -> np.ndarray:
        """The two-sided log p-values, corrected for the choice of column."""
        return log_ndtr(-self.z_scores) + np.log(2 * self.effects.shape[1])


class _Moments(NamedTuple):
    sums: np.ndarray  # candidates by columns
    standard_deviations: np.ndarray  # of the sums
    sample_sizes: np.ndarray  # effective; candidates by strata
    prevalences: np.ndarray  # candidates by strata

    def compute_effects(self) -> tuple[np.ndarray, np.ndarray]:
        totals = np.maximum(self.sample_sizes.sum(axis=1, keepdims=True), _EPSILON)
        return self.sums / totals, self.standard_deviations / totals


def build_label_directions(classes: Labels) -> np.ndarray:
    """Return a row per label and a column per outcome: one-hot, plus the scale if ordered."""
    class_count = len(classes.names)
    if class_count == 2:
        return np.array([[0.0], [1.0]])
    scale = [np.linspace(0, 1, class_count)[:, None]] if classes.is_ordered else []
    return np.hstack([np.eye(class_count), *scale])


class Screen:
    """Tests candidates against some outcomes. A group counts as one row with its mean values."""

    def __init__(self, outcomes: np.ndarray, labels: np.ndarray, group_ids: np.ndarray) -> None:
        """Prepare `outcomes`, a matrix of rows by columns, for comparisons within `labels`."""
        _, first_rows, groups, sizes = np.unique(
            group_ids, return_index=True, return_inverse=True, return_counts=True
        )
        self._group_means = sparse.csc_array((1 / sizes[groups], (groups, np.arange(len(groups)))))
        # A group's variance depends on its size, and on whether it has mixed labels.
        min_labels = labels[first_rows].copy()
        max_labels = labels[first_rows].copy()
        np.minimum.at(min_labels, groups, labels)
        np.maximum.at(max_labels, groups, labels)
        group_labels = np.where(min_labels == max_labels, min_labels, -1)
        size_bins = np.searchsorted(_GROUP_SIZE_EDGES, sizes)
        keys = group_labels * (len(_GROUP_SIZE_EDGES) + 1) + size_bins
        self._strata = np.unique(keys, return_inverse=True)[1]
        self._stratum_matrix = _encode_one_hot(self._strata)
        self._stratum_sizes = self._stratum_matrix.sum(axis=1)
        self._set_outcomes(self._group_means @ _subtract_means(outcomes, labels))

    @property
    def group_count(self) -> int:
        """The number of independent groups."""
        return len(self._strata)

    def adjust_for(self, presence_mask: np.ndarray) -> "Screen":
        """Return a screen of the residuals after a regression on `presence_mask`."""
        feature = _subtract_means((self._group_means @ presence_mask)[:, None], self._strata)
        covariances = self._stratum_matrix @ (feature * self._residuals)
        slopes = covariances / (self._stratum_matrix @ feature**2 + 1e-9)
        adjusted = copy(self)
        adjusted._set_outcomes(self._residuals - feature * slopes[self._strata])
        return adjusted

    def test(self, presence_matrix: sparse.csc_array) -> ScreeningResult:
        """Test each column of `presence_matrix`, which has a row per row."""
        starts = range(0, max(presence_matrix.shape[1], 1), CANDIDATES_PER_BATCH)
        batches = [
            self._test_batch(presence_matrix[:, start : start + CANDIDATES_PER_BATCH])
            for start in starts
        ]
        return ScreeningResult(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))

    def compute_minimum_detectable_effect(self, prevalence: float, alpha: float) -> float:
        """Return the effect that a candidate of this `prevalence` needs for 80% power."""
        column_count = self._residuals.shape[1]
        deviation = float(self._residuals.std(axis=0).max())
        error = deviation / np.sqrt(self.group_count * prevalence * (1 - prevalence))
        normal_bound = float(-ndtri(alpha / 2 / column_count) + POWER_Z_SCORE) * error
        # Nearly constant outcomes still need several deviating rows for significance.
        count_bound = -np.log(alpha) / 2 / (self.group_count * prevalence)
        return max(normal_bound, float(count_bound))

    def _set_outcomes(self, outcomes: np.ndarray) -> None:
        self._residuals = _subtract_means(outcomes, self._strata)
        degrees_of_freedom = np.maximum(self._stratum_sizes - 1, 1)[:, None]
        self._variances = self._stratum_matrix @ self._residuals**2 / degrees_of_freedom
        self._cumulants: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _compute_moments(self, presence_matrix: sparse.csc_array) -> _Moments:
        features = self._group_means @ presence_matrix.astype(float)
        totals = (self._stratum_matrix @ features).toarray().T
        squares = (self._stratum_matrix @ features.power(2)).toarray().T
        prevalences = totals / self._stratum_sizes
        sample_sizes = np.maximum(squares - totals * prevalences, 0)
        deviations = np.sqrt(sample_sizes @ self._variances)
        return _Moments(features.T @ self._residuals, deviations, sample_sizes, prevalences)

    def _test_batch(self, presence_matrix: sparse.csc_array) -> tuple[np.ndarray, ...]:
        moments = self._compute_moments(presence_matrix)
        deviations = moments.standard_deviations
        z_scores = np.abs(moments.sums) / np.maximum(deviations, _EPSILON) * (deviations > _EPSILON)
        # A tail bound only lowers a z-score, so a column that is behind already needs none.
        best_z_scores = np.full(len(z_scores), MIN_TAIL_Z_SCORE)
        for column in np.argsort(-z_scores.max(axis=0, initial=0), kind="stable").tolist():
            is_leading = z_scores[:, column] > best_z_scores
            if is_leading.any():
                bounds = self._compute_tail_z_scores(column, moments, is_leading)
                z_scores[is_leading, column] = np.minimum(z_scores[is_leading, column], bounds)
                best_z_scores = np.maximum(best_z_scores, z_scores[:, column])
        return z_scores.max(axis=1), z_scores.argmax(axis=1), *moments.compute_effects()

    def _compute_tail_z_scores(
        self, column: int, moments: _Moments, mask: np.ndarray
    ) -> np.ndarray:
        """Return the root of twice the Chernoff exponent, for the candidates in `mask`.

        A stratum's rows without the candidate enter with the opposite sign, by their proportion.
        """
        if column not in self._cumulants:
            self._cumulants[column] = self._compute_cumulants(self._residuals[:, column])
        tilts, (upper_cumulants, lower_cumulants) = self._cumulants[column]
        sums = moments.sums[mask, column, None]
        sample_sizes = moments.sample_sizes[mask]
        prevalences = moments.prevalences[mask]
        upper_weights = np.where(sums > 0, 1 - prevalences, prevalences)
        cumulants = (sample_sizes * upper_weights) @ upper_cumulants
        cumulants += (sample_sizes * (1 - upper_weights)) @ lower_cumulants
        return np.sqrt(2 * np.maximum((np.abs(sums) * tilts - cumulants).max(axis=1), 0))

    def _compute_cumulants(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the tilts t, and log E exp(t r) and log E exp(-t r) in each stratum."""
        tilts = _TILTS / residuals.std()
        positions = (residuals - residuals.min()) / np.ptp(residuals) * (HISTOGRAM_BIN_COUNT - 1)
        keys = self._strata * HISTOGRAM_BIN_COUNT + positions.round().astype(int)
        bin_keys, bins = np.unique(keys, return_inverse=True)
        counts = np.bincount(bins)
        bin_strata = bin_keys // HISTOGRAM_BIN_COUNT
        signs = np.array([1, -1]).reshape(2, 1, 1)
        exponents = signs * np.outer(np.bincount(bins, residuals) / counts, tilts)
        starts = np.searchsorted(bin_strata, np.arange(len(self._stratum_sizes)))
        maxima = np.maximum.reduceat(exponents, starts, axis=1)
        frequencies = (counts / self._stratum_sizes[bin_strata])[:, None]
        terms = frequencies * np.exp(exponents - maxima[:, bin_strata])
        return tilts, maxima + np.log(np.add.reduceat(terms, starts, axis=1))


def _encode_one_hot(indices: np.ndarray) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(indices)), (indices, np.arange(len(indices)))))


def _subtract_means(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    indicators = _encode_one_hot(indices)
    means = indicators @ values / np.maximum(indicators.sum(axis=1), 1)[:, None]
    return values - means[indices]
