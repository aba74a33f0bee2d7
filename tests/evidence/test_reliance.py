"""The reliance estimator, on pairs with known predictions."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from unshortcut.analysis.flip import evaluate_explicit_pairs
from unshortcut.data.labels import Labels
from unshortcut.evidence.gate import GatePolicy
from unshortcut.evidence.settings import AuditSettings

BINARY_CLASSES = Labels(("no", "yes"), "words")
UNCHANGED = {("no", "no"): 150, ("yes", "yes"): 150}
INDEX = pl.int_range(pl.len())


def evaluate_counts(pair_counts, classes=BINARY_CLASSES, **columns):
    """Test `pair_counts`, whose keys are the predictions without and with the cue."""
    rows = [pair for pair, count in pair_counts.items() for _ in range(count)]
    frame = pl.DataFrame(rows, ["prediction_without", "prediction_with"], orient="row")
    defaults = {"concept": pl.lit("c"), "pair": INDEX.cast(str), "group": INDEX}
    return evaluate_explicit_pairs(
        frame.with_columns(**defaults | columns), classes, AuditSettings()
    )


def get_result(pair_counts, classes=BINARY_CLASSES, **columns):
    return evaluate_counts(pair_counts, classes, **columns).summary.flips[0]


def test_reliance_is_net_shift_of_predictions():
    result = get_result({("no", "yes"): 30, ("yes", "no"): 10, ("no", "no"): 160})
    assert (result.changed, result.shift.value, result.towards) == (20, 10, "yes")
    assert result.moves
    assert result.shift.ci_low == pytest.approx(10 - 1.97 * 100 * np.sqrt(0.19 / 200), abs=0.6)
    assert not get_result({("no", "yes"): 50, ("yes", "no"): 50}).moves


def test_significance_requires_independent_groups():
    assert not get_result({("no", "yes"): 200}, group=INDEX // 100).moves
    assert get_result({("no", "yes"): 1}).p_adjusted is None


@pytest.mark.parametrize("ordering", ["given", "unordered"])
def test_shift_to_middle_label_is_detected(ordering):
    classes = Labels(("a", "b", "c"), ordering)
    result = get_result({("a", "b"): 20, ("c", "b"): 20, ("a", "a"): 60}, classes)
    assert (result.verdict, result.towards, result.gain.value) == ("shortcut", "b", 40)
    assert result.shift is None if ordering == "unordered" else result.shift.value == 0


@pytest.mark.parametrize(
    ("pair_counts", "verdict", "passed", "is_weak"),
    [
        ({**UNCHANGED, ("no", "yes"): 40}, "shortcut", False, False),
        (UNCHANGED, "clear", True, False),
        ({("no", "no"): 3000, ("no", "yes"): 60}, "clear", True, False),
        ({("no", "no"): 10, ("yes", "yes"): 10}, "inconclusive", False, False),
        ({("no", "no"): 25, ("yes", "yes"): 25}, "inconclusive", True, False),
        ({("no", "yes"): 4}, "inconclusive", False, False),
        ({("no", "no"): 300}, "inconclusive", False, False),
        ({("no", "yes"): 2000, ("yes", "no"): 2000}, "clear", True, True),
    ],
)
def test_gate_on_reliance(pair_counts, verdict, passed, is_weak):
    flip_test = evaluate_counts(pair_counts)
    gate = flip_test.check_gate(GatePolicy())
    assert (flip_test.findings[0].verdict, gate.passed, gate.is_weak) == (verdict, passed, is_weak)
    strict_gate = flip_test.check_gate(GatePolicy(fail_on_inconclusive=True))
    assert strict_gate.passed == (verdict == "clear")


def test_duplicate_texts_form_one_group():
    number = (INDEX // 10).cast(str)
    pair_counts = {("no", "yes"): 30, ("no", "no"): 170}
    result = get_result(pair_counts, text_with="soup " + number, text_without=number)
    assert (result.groups, result.verdict) == (20, "inconclusive")
    assert get_result(pair_counts).verdict == "shortcut"


@pytest.mark.parametrize("pair_count", [30, 200])
def test_minimum_detectable_effect_has_80_percent_power(pair_count):
    effect = get_result({("no", "no"): pair_count - 1, ("yes", "yes"): 1}).detectable / 100
    min_change_count = next(
        count
        for count in range(pair_count)
        if get_result({("no", "yes"): count, ("no", "no"): pair_count - count}).verdict
        == "shortcut"
    )
    assert 0.8 <= binom.sf(min_change_count - 1, pair_count, effect) <= 0.97
