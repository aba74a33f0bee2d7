"""The baselines: logistic regression, an SVM or Naive Bayes, on words and word pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file
from typing_extensions import override

from unshortcut.models.contract import (
    NO_SERVICES,
    Examples,
    Model,
    NoProbabilitiesError,
    Services,
    compute_softmax,
)
from unshortcut.models.vocabulary import Vocabulary
from unshortcut.settings import Settings
from unshortcut.stored import migrations
from unshortcut.stored.models import LinearState, StoredVocabulary


class LinearSettings(Settings):
    """The settings of the kind `linear`. docs/params.md describes them."""

    learner: Literal["logistic", "svm", "naive_bayes"] = "logistic"
    c: float = Field(0.3, gt=0)  # the inverse of the L2 penalty
    ngrams: int = Field(2, ge=1, le=3)
    vocabulary: int = Field(100_000, ge=1)


@dataclass(frozen=True)
class LinearModel(Model):
    """A linear classifier on the presence of n-grams."""

    settings = LinearSettings
    libraries = ("numpy", "scipy", "scikit-learn")
    capabilities = ("offsets",)
    is_cheap = True

    classes: list[str]
    vocabulary: Vocabulary
    coefficients: np.ndarray  # terms by classes
    intercepts: np.ndarray
    learner: str | None  # None if the stored model does not say

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: LinearSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        from sklearn.naive_bayes import MultinomialNB
        from sklearn.svm import LinearSVC

        from unshortcut.models.estimator.fitting import Targets, fit_on_features
        from unshortcut.models.logistic import build_logistic_regression

        classes, targets = examples.encode_labels()
        vocabulary, presence = Vocabulary.fit_transform(
            examples.texts, settings.ngrams, settings.vocabulary
        )
        learners = {
            "logistic": build_logistic_regression(settings.c, max_iter=1000),
            "svm": LinearSVC(C=settings.c, max_iter=10_000, random_state=seed),
            "naive_bayes": MultinomialNB(),
        }
        features = presence.astype(np.float64)
        rows = Targets(
            examples.texts, targets, np.array(examples.weights), examples.to_offset_matrix()
        )
        fitted = fit_on_features(learners[settings.learner], features, rows, seed)
        if settings.learner == "naive_bayes":
            coefficients = fitted.feature_log_prob_
            intercepts = fitted.class_log_prior_
        else:
            coefficients = fitted.coef_
            intercepts = fitted.intercept_
        if len(intercepts) == 1:  # scikit-learn keeps only the second class's score
            coefficients = np.concatenate([-coefficients, coefficients])
            intercepts = np.concatenate([-intercepts, intercepts])
        by_term = np.ascontiguousarray(coefficients.T)
        return cls(classes, vocabulary, by_term, intercepts, settings.learner)

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return [self.classes[index] for index in self._compute_scores(texts).argmax(axis=1)]

    @property
    @override
    def has_probabilities(self) -> bool:
        return self.learner in ("logistic", "naive_bayes")

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        if self.learner is None:
            raise NoProbabilitiesError(
                "This linear model's file does not say which learner made it, so its scores "
                "cannot be read as probabilities. Ask for labels, or train it again."
            )
        if not self.has_probabilities:
            raise NoProbabilitiesError(
                "An SVM gives no probabilities. Ask for labels, or train with `learner: logistic`."
            )
        # With two classes the scores are the log-odds and their negative, twice as far apart.
        is_mirrored = self.learner == "logistic" and len(self.classes) == 2
        return compute_softmax(
            self._compute_scores(texts) / (2 if is_mirrored else 1), len(self.classes)
        )

    def _compute_scores(self, texts: Sequence[str]) -> np.ndarray:
        return self.vocabulary.transform(texts) @ self.coefficients + self.intercepts

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        arrays = {"coefficients": self.coefficients, "intercepts": self.intercepts}
        save_file(arrays, directory / "linear.safetensors")
        vocabulary = StoredVocabulary(terms=self.vocabulary.terms, ngrams=self.vocabulary.ngrams)
        return LinearState(classes=self.classes, vocabulary=vocabulary, learner=self.learner).dump()

    @classmethod
    @override
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        stored = LinearState.parse(migrations.add_linear_learner(state), directory)
        arrays = load_file(directory / "linear.safetensors")
        return cls(
            classes=stored.classes,
            vocabulary=Vocabulary(terms=stored.vocabulary.terms, ngrams=stored.vocabulary.ngrams),
            coefficients=arrays["coefficients"],
            intercepts=arrays["intercepts"],
            learner=stored.learner,
        )


MODEL = LinearModel
