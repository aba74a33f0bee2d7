"""Metrics on held-out rows in which a stratum can be empty."""

import numpy as np
import polars as pl
import pytest

from tests.evidence.audits import encode_columns
from unshortcut.evidence.selection_metrics import (
    compute_label_skew,
    compute_stratum_recalls,
    estimate_signed_bias,
)


def build_rows(sizes, accuracies):
    """Return rows and presence codes. The strata are labels 0 and 1 without, then with."""
    strata = np.repeat(np.arange(4), sizes)
    is_correct = np.concatenate(
        [np.arange(size) < size * value for size, value in zip(sizes, accuracies, strict=True)]
    )
    return encode_columns(strata % 2, (strata + ~is_correct) % 2), strata // 2


def test_strata_have_equal_weight():
    rows = build_rows([900, 100, 100, 900], [0.9, 0.6, 0.5, 1.0])
    assert compute_stratum_recalls(*rows) == pytest.approx({"0": 70, "1": 80})


def test_empty_stratum_is_imputed_from_other_label():
    unbiased_rows = build_rows([500, 500, 0, 500], [0.8, 0.8, 0, 0.8])
    biased_rows = build_rows([500, 500, 0, 500], [0.8, 0.8, 0, 0.99])
    assert compute_stratum_recalls(*unbiased_rows)["0"] == pytest.approx(80, abs=1)
    assert compute_stratum_recalls(*biased_rows)["0"] < 55


def test_bias_is_signed_by_label_skew():
    rows = build_rows([900, 100, 100, 900], [0.9, 0.8, 0.6, 0.9])
    skew = compute_label_skew(pl.Series(["0", "1", "1"]), pl.Series([False, True, None]))
    assert estimate_signed_bias(*rows, skew).value == pytest.approx(30 + 10)
    assert estimate_signed_bias(*rows, {"0": 1.0}).value == pytest.approx(-40)
    assert estimate_signed_bias(*rows, skew, only_harmed_label=True).value == pytest.approx(2 * 30)
    assert estimate_signed_bias(*rows, {}) is None
