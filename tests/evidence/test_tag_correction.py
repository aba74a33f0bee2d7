"""The correction of Bias@C by a sample of verified tags."""

import numpy as np
import pytest

from benchmarks.evidence.tag_errors import (
    REFERENCE,
    Case,
    generate_rows,
    simulate,
    summarize_estimates,
)
from unshortcut.concepts.concept import TagChecks
from unshortcut.evidence.outcomes import to_stratum_weights
from unshortcut.evidence.tag_correction import (
    CorrectedStrata,
    compute_inclusion_probabilities,
    sample_systematically,
)


def estimate_bias(rows, strata):
    return strata.estimate(rows.outcomes["predictions"], to_stratum_weights([[-1, 1]]))[0]


@pytest.mark.slow
@pytest.mark.parametrize("case", [Case(bias=20), Case(bias=0, follows_prediction=True)])
def test_correction_restores_coverage(case):
    rng = np.random.default_rng(0)
    uncorrected, corrected = zip(*(simulate(case, rng) for _ in range(200)), strict=True)
    assert summarize_estimates(uncorrected, case.bias)[2] < 20
    mean, margin, coverage = summarize_estimates(corrected, case.bias)
    assert mean == pytest.approx(case.bias, abs=2)
    assert coverage >= 93
    assert margin < 20


def test_interval_matches_ppi_py():
    """`benchmarks.evidence.tag_errors reference` prints this interval of `ppboot` 0.2.3."""
    rows, is_present, tags = generate_rows(REFERENCE, np.random.default_rng(0))
    indices = np.arange(REFERENCE.checked)
    probabilities = np.full(len(indices), len(indices) / REFERENCE.rows)
    strata = CorrectedStrata(rows, tags, TagChecks(indices, is_present[indices], probabilities))
    assert estimate_bias(rows, strata).compute_interval() == pytest.approx((4.4, 17.9), abs=1)


def test_tags_have_no_effect_if_every_row_is_verified():
    rows, is_present, tags = generate_rows(Case(follows_prediction=True), np.random.default_rng(0))
    checks = TagChecks(np.arange(len(tags)), is_present, np.ones(len(tags)))
    corrected = estimate_bias(rows, CorrectedStrata(rows, tags, checks))
    expected = estimate_bias(rows, rows.build_strata(is_present.astype(int)))
    assert corrected.value == pytest.approx(expected.value)
    assert corrected.compute_interval() == pytest.approx(expected.compute_interval(), abs=0.1)


def test_sampling_follows_inclusion_probabilities_and_prefers_errors():
    rng = np.random.default_rng(0)
    rows, _, tags = generate_rows(Case(rows=200), rng)
    probabilities = compute_inclusion_probabilities(rows, [tags], 120)
    is_error = rows.is_correct == 0
    assert probabilities.sum() == pytest.approx(120)
    assert probabilities[is_error].mean() > 1.5 * probabilities[~is_error].mean()
    samples = np.concatenate([sample_systematically(probabilities, rng) for _ in range(2000)])
    assert np.bincount(samples) / 2000 == pytest.approx(probabilities, abs=0.05)
