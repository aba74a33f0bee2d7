"""The statistics beside Bias@C: small labels, length, error rates and scores."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import confusion_matrix, roc_auc_score

import unshortcut as us
from benchmarks.evidence import gates, intervals


def test_label_with_one_row_does_not_reduce_model_to_chance():
    labels = np.repeat([0, 0, 1, 1, 2], [800, 100, 100, 800, 1])
    predictions = np.repeat([0, 1, 0, 1, 0], [800, 100, 100, 800, 1])
    concepts = {"c": np.arange(len(labels)) % 2 == 1}
    result = us.audit(labels=labels, predictions=predictions, concepts=concepts)
    assert (result.beats_chance, result.thin_labels) == (True, ["2"])


@pytest.mark.parametrize(("cause", "outcome"), [("concept", "holds"), ("length", "fades")])
def test_length_check_separates_concept_from_length(cause, outcome):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=8000)
    lengths = rng.integers(10, 200, size=8000)
    is_present = rng.random(8000) < expit((lengths - 120) / 25)
    is_forced = rng.random(8000) < 0.5 * (is_present if cause == "concept" else lengths / 200)
    predictions = np.where(is_forced, 1, np.where(rng.random(8000) < 0.9, labels, 1 - labels))
    texts = [str(row).ljust(length, "x") for row, length in enumerate(lengths)]
    (finding,) = us.audit(
        labels=labels, predictions=predictions, concepts={"c": is_present}, texts=texts
    ).findings
    assert (finding.verdict, finding.length.outcome) == ("shortcut", outcome)


@pytest.mark.parametrize("seed", range(3))
def test_error_rates_and_auc_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=600)
    is_present = rng.random(600) < 0.4
    scores = expit(2 * labels - 1 + is_present + rng.normal(size=600)).round(2) * 0.998 + 0.0005
    (finding,) = us.audit(labels=labels, scores=scores, concepts={"c": is_present}).findings
    rates = finding.error_rates
    for mask, condition, auc in (
        (is_present, "with_concept", rates.auc_c),
        (~is_present, "without_concept", rates.auc_noc),
    ):
        expected = 100 * confusion_matrix(labels[mask], scores[mask] > 0.5, normalize="true")
        false_positive = getattr(rates.false_positive, condition)
        assert false_positive.value == pytest.approx(expected[0, 1])
        assert false_positive.ci_low < false_positive.value < false_positive.ci_high
        assert getattr(rates.false_negative, condition).value == pytest.approx(expected[1, 0])
        assert auc == pytest.approx(100 * roc_auc_score(labels[mask], scores[mask]))


def test_scores_give_narrower_interval_than_predictions():
    rows = intervals.generate_independent_rows(
        np.random.default_rng(0), intervals.build_accuracies(2, 15), 2000
    )
    widths = {}
    for use_scores in (False, True):
        audit = gates.audit_scores(np.random.default_rng(1), rows, use_scores)
        finding = audit.findings[0]
        widths[finding.evidence] = finding.ci_high - finding.ci_low
    assert widths["scores"] < 0.7 * widths["predictions"]
