"""Checks for other causes of an association: text length, and correlated concepts."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from unshortcut.evidence.bias import get_outcome
from unshortcut.evidence.contrasts import Contrast
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.outcomes import ABSENT, PRESENT, UNKNOWN, LabeledPredictions
from unshortcut.evidence.strata import Strata

MAX_LENGTH_BIN_COUNT = 10
ROWS_PER_LENGTH_BIN = 25  # of the rarer condition
MIN_CORRELATION = 0.4
MIN_MARGINAL_COUNT = 10


class Overlap(NamedTuple):
    """Another concept, and its prevalence with and without the concept in question."""

    concept: str
    prevalence_with: float
    prevalence_without: float


def estimate_at_equal_length(
    rows: LabeledPredictions, presence: np.ndarray, lengths: np.ndarray, contrast: Contrast
) -> Estimate | None:
    """Estimate `contrast` within length bins, or return None if the lengths hardly overlap."""
    lengths_by_condition = lengths[presence == PRESENT], lengths[presence == ABSENT]
    min_row_count = min(map(len, lengths_by_condition))
    quantile_count = int(np.clip(min_row_count // ROWS_PER_LENGTH_BIN, 2, MAX_LENGTH_BIN_COUNT))
    # The quantiles of both conditions are edges, or a rare concept would fill a single bin.
    quantiles = np.arange(1, quantile_count) / quantile_count
    edges = np.unique(
        [np.quantile(values, quantiles, method="lower") for values in lengths_by_condition]
    )
    bin_count = len(edges) + 1
    strata_per_bin = 2 * len(contrast.label_weights)
    stratum_count = bin_count * strata_per_bin
    indices = np.searchsorted(edges, lengths) * strata_per_bin
    indices += rows.compute_stratum_indices(presence)
    indices[presence == UNKNOWN] = stratum_count
    strata = Strata(indices, stratum_count, rows.dataset.groups)

    # Mantel-Haenszel weights: a bin counts by the precision of its comparison.
    row_counts = strata.row_counts.reshape(bin_count, 2, -1)
    is_comparable = strata.is_testable.reshape(bin_count, 2, -1).all(axis=1)
    bin_weights = is_comparable * row_counts.prod(axis=1) / np.maximum(row_counts.sum(axis=1), 1)
    total_weights = bin_weights.sum(axis=0)
    if not total_weights[contrast.label_weights != 0].all():
        return None
    weights = contrast.label_weights * bin_weights / np.maximum(total_weights, 1e-9)
    outcome = get_outcome(contrast, rows, rows.build_strata(presence))
    return strata.estimate(outcome, np.hstack([-weights, weights]).reshape(1, -1))[0]


class OverlapIndex:
    """Finds correlated concepts, by the phi coefficient over the rows where both are known."""

    def __init__(self, presence: Mapping[str, np.ndarray]) -> None:
        self._names = list(presence)
        self._present_bits = [_to_bitset(codes == PRESENT) for codes in presence.values()]
        self._absent_bits = [_to_bitset(codes == ABSENT) for codes in presence.values()]

    def find_overlaps(self, name: str, excluded_names: Collection[str]) -> list[Overlap]:
        """Return the concepts that correlate strongly with `name`, the strongest first."""
        index = self._names.index(name)
        both = _count_intersections(self._present_bits[index], self._present_bits)
        first_only = _count_intersections(self._present_bits[index], self._absent_bits)
        second_only = _count_intersections(self._absent_bits[index], self._present_bits)
        neither = _count_intersections(self._absent_bits[index], self._absent_bits)
        present_counts = both + first_only
        absent_counts = neither + second_only
        margins = np.array(
            [present_counts, absent_counts, both + second_only, neither + first_only]
        )
        covariances = np.abs(both * neither - first_only * second_only)
        correlations = covariances / np.sqrt(margins.prod(axis=0) + 1e-9)
        is_strong = (margins.min(axis=0) >= MIN_MARGINAL_COUNT) & (correlations >= MIN_CORRELATION)
        return [
            Overlap(
                self._names[other],
                both[other] / present_counts[other],
                second_only[other] / absent_counts[other],
            )
            for other in np.argsort(-correlations, kind="stable")
            if is_strong[other] and self._names[other] not in excluded_names
        ]


def _to_bitset(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())


def _count_intersections(bitset: int, other_bitsets: list[int]) -> np.ndarray:
    return np.array([(bitset & other).bit_count() for other in other_bitsets], float)
