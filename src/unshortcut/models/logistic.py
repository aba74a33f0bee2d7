"""Logistic regression as in scikit-learn, with an offset on each row's logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_softmax, softmax

from unshortcut.data.words import find_words

_MAX_ITERATIONS = 300
_GRADIENT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Logistic:
    """A fitted logistic regression."""

    coefficients: np.ndarray  # features by classes
    intercepts: np.ndarray

    @classmethod
    def fit(
        cls,
        features: Any,
        targets: np.ndarray,
        offsets: np.ndarray,
        c: float,
        weights: np.ndarray | None = None,
        intercept: bool = True,
        tolerance: float = _GRADIENT_TOLERANCE,
    ) -> Self:
        """Minimize the weighted mean cross-entropy until its gradient is within `tolerance`.

        `offsets` has a column for each class, and `c` is the inverse of the L2 penalty.
        """
        from scipy.optimize import minimize

        row_count, class_count = offsets.shape
        weights = np.ones(row_count) if weights is None else weights
        proportions = weights / weights.sum()
        penalty = 1 / (c * weights.sum())
        # Two classes need one score, and scikit-learn penalises it once.
        score_to_logits = np.array([[-0.5, 0.5]]) if class_count == 2 else np.eye(class_count)
        shape = features.shape[1] + 1, len(score_to_logits)
        if class_count == 2:
            offsets = np.diff(offsets)
        transposed_features = features.T

        def compute_loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = flat.reshape(shape)
            losses, errors = _compute_cross_entropy(
                features @ parameters[:-1] + parameters[-1] + offsets, targets
            )
            errors *= proportions[:, None]
            gradients = transposed_features @ errors + penalty * parameters[:-1]
            value = penalty / 2 * np.square(parameters[:-1]).sum() + (proportions * losses).sum()
            return value, np.vstack([gradients, intercept * errors.sum(axis=0)]).ravel()

        options = {"maxiter": _MAX_ITERATIONS, "gtol": tolerance, "maxcor": 5}
        solution = minimize(
            compute_loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        parameters = solution.x.reshape(shape) @ score_to_logits
        return cls(parameters[:-1], parameters[-1])

    def compute_logits(self, features: Any) -> np.ndarray:
        """Return a matrix of rows by classes."""
        return features @ self.coefficients + self.intercepts

    def predict_proba(self, features: Any) -> np.ndarray:
        """Return the softmax of the logits."""
        return softmax(self.compute_logits(features), axis=1)


def _compute_cross_entropy(
    logits: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's loss, and its gradient. One column of `logits` stands for two classes."""
    if logits.shape[1] == 1:
        losses = np.logaddexp(0, logits[:, 0]) - targets * logits[:, 0]
        return losses, expit(logits) - targets[:, None]
    log_probabilities = log_softmax(logits, axis=1)
    target_cells = np.arange(len(targets)), targets
    gradients = np.exp(log_probabilities)
    gradients[target_cells] -= 1
    return -log_probabilities[target_cells], gradients


def build_logistic_regression(inverse_penalty: float, **options: Any) -> Any:
    """Return an unfitted `LogisticRegression` with the L2 penalty `1 / inverse_penalty`.

    scikit-learn 1.10 deprecates the parameter `C` in favour of `alpha = 1 / C`.
    """
    from sklearn.linear_model import LogisticRegression

    estimator = LogisticRegression(**options)
    if "alpha" in estimator.get_params():
        return estimator.set_params(alpha=1 / inverse_penalty)
    return estimator.set_params(C=inverse_penalty)


def get_inverse_penalty(estimator: Any) -> float:
    """Return the `C` of a `LogisticRegression`, whether it was set as `C` or as `alpha`."""
    if getattr(estimator, "C", "deprecated") != "deprecated":
        return estimator.C
    return 1 / estimator.alpha if estimator.alpha else np.inf


def compute_word_features(texts: Sequence[str]) -> Any:
    """Return the TF-IDF matrix of single words, for the auxiliary models of the fixes."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    # The empty word gives every text a feature, so that texts without words are no error.
    return TfidfVectorizer(
        analyzer=lambda text: ["", *find_words(text)], sublinear_tf=True
    ).fit_transform(texts)
