"""Correction for tagging errors, from a random sample of rows that a person has verified.

This is prediction-powered inference (Angelopoulos et al. 2023) with unequal inclusion
probabilities (Zrnic and Candès 2024). Each row counts towards the concept by its expected presence,
and a verified row adds its residual divided by its inclusion probability. The totals are then
unbiased for any tagger, even one whose errors correlate with the model's.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from unshortcut.concepts.concept import TagChecks
from unshortcut.evidence.estimates import DECIMALS, Estimate
from unshortcut.evidence.outcomes import PRESENT, LabeledPredictions
from unshortcut.evidence.strata import PSEUDO_COUNT, Outcome, Strata

UNIFORM_PROPORTION = 0.25  # of the sample, so that no inclusion probability is near zero
PRIOR_ROW_COUNT = 4  # the weight of a coarser cell's mean in a finer cell's
PSEUDO_ERROR_COUNT = 0.5  # for each combination of tag and correctness
MIN_VERIFIED_COUNT = 2


def compute_inclusion_probabilities(
    rows: LabeledPredictions, presences: Sequence[np.ndarray], sample_size: int
) -> np.ndarray:
    """Return each row's probability of being verified, which grows with its tags' influence."""
    recalls = rows.label_strata.compute_means(rows.outcomes["predictions"]) / 100
    label_counts = rows.label_strata.row_counts[rows.y_true]
    leverages = np.abs(rows.is_correct - recalls[rows.y_true]) / label_counts
    # The rarer of a concept's two tags is more likely to be wrong.
    uncertainties = np.sqrt(sum(1 / np.bincount(presence)[presence] for presence in presences))
    weights = leverages * uncertainties + 1e-30
    row_count = len(weights)
    weights = (1 - UNIFORM_PROPORTION) * weights / weights.sum() + UNIFORM_PROPORTION / row_count
    if sample_size >= row_count:
        return np.ones(row_count)
    # Rows whose probability would exceed 1 are always included, and the others share the rest.
    descending_weights = np.sort(weights)[::-1]
    remaining_weights = np.cumsum(descending_weights[::-1])[::-1]
    scales = (sample_size - np.arange(row_count)) / remaining_weights
    return np.minimum(scales[np.argmax(scales * descending_weights <= 1)] * weights, 1)


def sample_systematically(
    inclusion_probabilities: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the sampled row indices in random order, so that any prefix is a valid sample."""
    order = rng.permutation(len(inclusion_probabilities))
    steps = np.floor(np.cumsum(inclusion_probabilities[order]) + rng.random())
    return rng.permutation(order[np.diff(steps, prepend=0) > 0])


class CorrectedStrata(Strata):
    """The strata that true tags would give. Only `indices` follows the unverified tags."""

    def __init__(self, rows: LabeledPredictions, presence: np.ndarray, checks: TagChecks) -> None:
        class_count = len(rows.classes.names)
        self._y_true = rows.y_true
        self._checks = checks
        self._cells = 2 * presence.astype(np.intp) + rows.is_correct
        membership = _estimate_presence(presence, self._cells, rows.y_true, checks)
        membership[checks.rows] += (
            checks.present - membership[checks.rows]
        ) / checks.inclusion_probabilities
        self._memberships = np.array([1 - membership, membership])
        self.indices = rows.compute_stratum_indices(presence)
        self.stratum_count = 2 * class_count
        self._sizes = self.sum_values(None)
        label_counts = rows.label_strata.row_counts
        present_counts = np.clip(self._sizes[class_count:].round(), 0, label_counts).astype(int)
        self.row_counts = np.concatenate([label_counts - present_counts, present_counts])

        group_ids = np.unique(rows.dataset.groups.ids, return_inverse=True)[1]
        row_indices = np.arange(len(group_ids))
        self._group_matrix = csr_array((np.ones(len(group_ids)), (group_ids, row_indices)))
        group_counts = self.row_counts * np.tile(rows.label_strata.group_counts / label_counts, 2)
        verified_strata = checks.present * class_count + rows.y_true[checks.rows]
        verified_counts = np.bincount(verified_strata, minlength=self.stratum_count)
        # The size of a stratum with hardly any verified rows rests on the prior alone.
        is_verified = verified_counts >= MIN_VERIFIED_COUNT
        group_counts = np.where(is_verified, group_counts.round(), verified_counts)
        self.group_counts = np.minimum(group_counts, self.row_counts).astype(int)

    def sum_values(self, values: np.ndarray | None) -> np.ndarray:
        """Return the membership-weighted sum of `values` in each stratum."""
        weighted = self._memberships if values is None else self._memberships * values
        class_count = self.stratum_count // 2
        return np.concatenate([np.bincount(self._y_true, row, class_count) for row in weighted])

    def compute_means(self, outcome: Outcome) -> np.ndarray:
        """Return each stratum's corrected mean in percent, or NaN if it is empty."""
        means = self.sum_values(outcome.values) / np.where(self.row_counts > 0, self._sizes, np.nan)
        return 100 * np.clip(means, outcome.minimum, outcome.maximum)

    def estimate(self, outcome: Outcome, weights: np.ndarray) -> list[Estimate]:
        """Estimate each contrast, with the variance of the linearized ratios summed by group."""
        means = np.nan_to_num(self.compute_means(outcome)) / 100
        sizes = np.maximum(self._sizes, 1)
        residuals = outcome.values - means.reshape(2, -1)[:, self._y_true]
        extreme_squares = (outcome.maximum - means) ** 2 + (means - outcome.minimum) ** 2
        # A sample without a wrong tag does not show that there is none.
        cell_counts = np.bincount(self._cells)
        verified_counts = np.bincount(self._cells[self._checks.rows], minlength=len(cell_counts))
        unverified_ratios = (cell_counts - verified_counts) / np.maximum(verified_counts, 1)
        unobserved_errors = PSEUDO_ERROR_COUNT / (verified_counts + 2) * unverified_ratios

        estimates = []
        for stratum_weights in weights:
            influences = (stratum_weights / sizes).reshape(2, -1)[:, self._y_true] * residuals
            squares = (self._group_matrix @ (influences * self._memberships).sum(axis=0)) ** 2
            variance_weights = stratum_weights**2 / sizes
            pseudo_counts = PSEUDO_COUNT * variance_weights / variance_weights.sum()
            row_weights = stratum_weights / (sizes + 2 * pseudo_counts)
            variance = squares.sum() + row_weights**2 @ (pseudo_counts * extreme_squares)
            variance += unobserved_errors[self._cells] @ (influences[1] - influences[0]) ** 2
            # If a few heavily weighted rows make up the variance, it is itself uncertain.
            freedom = np.clip(variance**2 / max((squares**2).sum(), 1e-300), 1, len(squares))
            value = 100 * stratum_weights @ means
            error = max(100 * np.sqrt(variance), 10.0**-DECIMALS)
            estimates.append(Estimate(*np.round([value, value, error, freedom], DECIMALS).tolist()))
        return estimates


def _estimate_presence(
    presence: np.ndarray, cells: np.ndarray, y_true: np.ndarray, checks: TagChecks
) -> np.ndarray:
    """Return how often similar verified rows have the concept, leaving out each row's own check."""
    is_verified = np.zeros(len(y_true))
    is_verified[checks.rows] = 1
    is_confirmed = np.zeros(len(y_true))
    is_confirmed[checks.rows] = checks.present
    expected = 1.0 * (presence == PRESENT)
    for partition in (presence, cells, cells * (y_true.max() + 1) + y_true):
        confirmed_counts = np.bincount(partition, is_confirmed)[partition] - is_confirmed
        verified_counts = np.bincount(partition, is_verified)[partition] - is_verified
        prior = PRIOR_ROW_COUNT * expected
        expected = (confirmed_counts + prior) / (verified_counts + PRIOR_ROW_COUNT)
    return expected
