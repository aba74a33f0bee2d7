"""The penalty of `LogisticRegression`, which scikit-learn 1.10 renames from `C` to `alpha`."""

import numpy as np
import pytest
from sklearn import linear_model

from unshortcut.models.logistic import build_logistic_regression, get_inverse_penalty


class RegressionWithAlpha(linear_model.LogisticRegression):
    """The signature of scikit-learn 1.10. `make latest` runs the real class."""

    def __init__(self, alpha=1.0, C="deprecated", max_iter=100):
        self.alpha = alpha
        self.C = C
        self.max_iter = max_iter


def test_the_installed_class_gets_the_penalty():
    assert get_inverse_penalty(build_logistic_regression(4.0)) == 4.0


def test_alpha_is_set_where_it_exists(monkeypatch):
    monkeypatch.setattr(linear_model, "LogisticRegression", RegressionWithAlpha)
    estimator = build_logistic_regression(4.0, max_iter=7)
    assert estimator.get_params() == {"alpha": 0.25, "C": "deprecated", "max_iter": 7}


@pytest.mark.parametrize(
    ("options", "expected"), [({}, 1), ({"alpha": 0.1}, 10), ({"alpha": 0}, np.inf), ({"C": 3}, 3)]
)
def test_the_inverse_penalty_is_read_from_either_parameter(options, expected):
    assert get_inverse_penalty(RegressionWithAlpha(**options)) == expected
