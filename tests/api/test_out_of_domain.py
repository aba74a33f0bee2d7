"""Rows from another source veto a fix that loses accuracy on them."""

import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from unshortcut.evidence.estimates import Estimate
from unshortcut.study.budgets import Losses, check_ood_losses

CONCEPTS = {"offer": ["coupon"]}
# In the other source the cue is the only evidence of the label.
OOD_DATA = (["coupon note"] * 30 + ["note"] * 30, [1] * 30 + [0] * 30)


@pytest.fixture(scope="module")
def train_rows():
    index = pl.int_range(600, eager=True)
    labels = index % 2
    has_cue = (labels == 1) ^ (index % 25 == 0)
    is_typical = index % 11 != 0
    words = ((labels == 1) == is_typical).replace_strict({True: "good", False: "bad"})
    cues = has_cue.replace_strict({True: " coupon", False: ""})
    return words + cues + " note item" + index.cast(str), labels


def fit_model(train_rows, method="auto", folds=None, **arguments):
    base = make_pipeline(CountVectorizer(), LogisticRegression())
    model = us.RobustClassifier(base, method, accuracy_budget=15, folds=folds)
    return model.fit(*train_rows, CONCEPTS, **arguments)


def test_fix_that_loses_on_another_source_is_not_returned(train_rows):
    assert fit_model(train_rows).score(*OOD_DATA) < 0.85
    model = fit_model(train_rows, elsewhere=OOD_DATA)
    assert model.score(*OOD_DATA) == 1
    assert model.report_.metrics[-1].out_of_domain_accuracy == 100


@pytest.mark.parametrize("folds", [0, 3])
def test_named_method_is_vetoed_too(train_rows, folds):
    with pytest.warns(UserWarning, match="50.0 points .* `elsewhere`"):
        model = fit_model(train_rows, "blind", folds, elsewhere=OOD_DATA)
    assert (model.method_, model.score(*OOD_DATA)) == ("original", 1)
    assert [item.out_of_domain_accuracy for item in model.report_.metrics] == [100]


def test_reported_accuracy_is_on_the_rows_that_target_data_lacks(train_rows):
    target_data = (["alpha message", "beta message"] * 10, [0, 1] * 10)
    texts = [*target_data[0], "alpha", "beta", "alpha note", "beta note"]
    labels = [*target_data[1], 0, 1, 1, 0]
    model = fit_model(train_rows, "blind", 0, elsewhere=(texts, labels), target_data=target_data)
    assert model.report_.metrics[-1].out_of_domain_accuracy == 50
    with pytest.raises(us.InputError, match="`elsewhere`"):
        fit_model(train_rows, elsewhere=target_data, target_data=target_data)


@pytest.mark.parametrize(
    ("loss", "standard_error", "is_vetoed"),
    [(1, 1, False), (2.1, 0, True), (1, 1.5, True), (0, 5, False), (-1, 5, False)],
)
def test_loss_must_be_within_the_budget_by_a_standard_error(loss, standard_error, is_vetoed):
    accuracies = {
        "accuracy": Estimate(0, 0, 0, 100),
        "balanced accuracy": Estimate(loss, loss, standard_error, 100),
    }
    assert (check_ood_losses(Losses(accuracies, {}), 2) is not None) == is_vetoed
