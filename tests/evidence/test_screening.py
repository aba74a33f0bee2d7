"""The association test for many candidates."""

import numpy as np
import pytest
from scipy import sparse, stats

from unshortcut.evidence.screening import Screen


@pytest.mark.parametrize(
    ("match_count", "overlap_count"), [(10, 3), (10, 6), (40, 7), (400, 25), (400, 0)]
)
def test_p_value_of_rare_word_is_near_exact_test(match_count, overlap_count):
    row_count = 2000
    error_count = 50
    indices = np.arange(row_count)
    start = error_count - overlap_count
    is_present = (indices >= start) & (indices < start + match_count)
    screen = Screen((indices < error_count)[:, None] * 1.0, np.zeros(row_count, int), indices)
    p_value = np.exp(screen.test(sparse.csc_array(is_present[:, None])).log_p_values[0])
    distribution = stats.hypergeom(row_count, error_count, match_count)
    exact_p_value = min(distribution.sf(overlap_count - 1), distribution.cdf(overlap_count))
    assert exact_p_value / 2 <= p_value <= 30 * exact_p_value


def test_word_that_depends_only_on_label_has_no_effect_within_labels():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    presence = sparse.csc_array((rng.random(4000) < 0.1 + 0.6 * labels)[:, None])
    outcomes = (labels ^ (rng.random(4000) < 0.1))[:, None] * 1.0
    assert Screen(outcomes, labels, np.arange(4000)).test(presence).z_scores[0] < 2
    assert Screen(outcomes, 0 * labels, np.arange(4000)).test(presence).z_scores[0] > 20
