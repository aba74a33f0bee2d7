"""Seeded simulations of coverage and power, and a reference implementation of the variance."""

from functools import partial

import numpy as np
import pytest

from benchmarks.evidence import gates, intervals
from unshortcut.data.dataset import RowGroups
from unshortcut.evidence import strata as strata_module
from unshortcut.evidence.strata import Outcome, Strata


@pytest.mark.slow
@pytest.mark.exhaustive
def test_intervals_have_nominal_coverage():
    """One scenario's 150 runs have a margin of 5 points, so the mean has the tighter bounds."""
    coverage = {
        name: intervals.compute_rate(partial(intervals.is_covered, scenario=name), runs=150)
        for name in intervals.COVERAGE
        if "1,000" not in name
    }
    assert 93 <= np.mean(list(coverage.values())) <= 98
    assert min(coverage.values()) >= 90, coverage


@pytest.mark.slow
def test_ignoring_groups_loses_coverage():
    scenario = partial(intervals.is_covered, scenario="300 groups, 2 labels", use_groups=False)
    assert intervals.compute_rate(scenario, runs=100) < 90


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "runs", "low", "high"),
    [
        ("false alarm: 10 innocent concepts", 100, 0, 6),
        ("found: 15-point shortcut", 60, 95, 100),
        ("found: pull to the middle label", 10, 100, 100),
        ("clear: innocent, 16,000 rows", 10, 70, 100),
        ("found: 15 points of errors redirected", 10, 90, 100),
        ("found: 15 points beside a label with six rows", 10, 90, 100),
        ("clear: a 10-point bias behind timid scores", 20, 0, 0),
        ("gate fails: -15 to 15 points", 10, 100, 100),
        ("false alarm: 3 labels, texts 15 points harder", 60, 0, 7),
        ("false alarm: scores", 60, 0, 7),
        ("gate fails: equal models, 20 points, 600 rows", 100, 0, 7),
        ("paired covers: 15 to 0", 100, 93, 100),
        ("paired called worse: 10 to 10", 100, 0, 5),
        ("paired called worse: 10 to 20", 30, 70, 100),
    ],
)
@pytest.mark.exhaustive
def test_verdict_rates(scenario, runs, low, high):
    scenarios = intervals.RATES | gates.RATES
    assert low <= intervals.compute_rate(scenarios[scenario], runs) <= high


def test_variance_and_degrees_of_freedom_match_matrix_definitions(monkeypatch):
    monkeypatch.setattr(strata_module, "PSEUDO_COUNT", 0)
    rng = np.random.default_rng(0)
    stratum_indices = rng.integers(4, size=120)
    group_ids = rng.integers(60, size=120)
    values = rng.integers(2, size=120)
    weights = np.array([1.0, -1, -1, 1])

    def estimate_contrast(ids):
        strata = Strata(stratum_indices, 4, RowGroups.from_ids(ids))
        return strata.estimate(Outcome(values), weights[None])[0]

    design = np.eye(4)[stratum_indices]
    inverse_gram = np.linalg.inv(design.T @ design)
    annihilator = np.eye(120) - design @ inverse_gram @ design.T
    columns = []
    for mask in (group_ids == group_id for group_id in np.unique(group_ids)):
        eigenvalues, eigenvectors = np.linalg.eigh(annihilator[np.ix_(mask, mask)])
        adjustment = eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T
        columns.append(annihilator[:, mask] @ adjustment @ design[mask] @ inverse_gram @ weights)
    scores = np.array(columns) @ values
    gram = np.array(columns) @ np.array(columns).T
    is_cluster = np.unique(group_ids, return_counts=True)[1] > 1
    assumed_freedom = np.trace(gram) ** 2 / (gram**2).sum()
    observed_freedom = (scores**2).sum() ** 2 / (scores[is_cluster] ** 4).sum()
    estimate = estimate_contrast(group_ids)
    assert estimate.standard_error == pytest.approx(100 * np.sqrt((scores**2).sum()))
    assert estimate.degrees_of_freedom == pytest.approx(min(assumed_freedom, observed_freedom))

    # Independent rows have Welch's degrees of freedom for equal variances.
    sizes = np.bincount(stratum_indices)
    welch_freedom = (1 / sizes).sum() ** 2 / (1 / sizes**2 / (sizes - 1)).sum()
    assert estimate_contrast(np.full(120, -1)).degrees_of_freedom == pytest.approx(welch_freedom)
