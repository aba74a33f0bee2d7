import pytest

from tests.support import make_exact_rows
from unshortcut.report.findings import describe_verdict


@pytest.mark.parametrize(
    ("with_concept", "expected"),
    [
        ([0.7, 0.85, 1.0], "shortcut"),
        ([0.7, 1.0, 0.7], "shortcut (30 points towards '1')"),
        ([0.85, 0.85, 0.85], "inconclusive"),
    ],
)
def test_a_shortcut_beside_a_small_bias_names_the_effect_that_shows_it(with_concept, expected):
    (finding,) = make_exact_rows([[0.85] * 3, with_concept], rows=200).findings
    assert describe_verdict(finding) == expected
