"""Passing weights and offsets to a scikit-learn estimator, by the best route that it supports."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import has_fit_parameter

from unshortcut.errors import InputError
from unshortcut.models.adapters.containers import Container, bind_first_container
from unshortcut.models.logistic import Logistic, get_inverse_penalty
from unshortcut.models.relabelling import WeightedRows, relabel_rows


class Targets(NamedTuple):
    """The training rows of a fit, with their labels `y`."""

    texts: list[str]
    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray | None  # a column for each class, in sorted order


class _CachedTransformer(BaseEstimator):
    """A fitted transformer that transforms each batch of texts only once."""

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer
        self._features: dict[tuple[str, ...], Any] = {}

    def transform(self, texts: Any) -> Any:
        key = tuple(np.asarray(texts, dtype=object).ravel())
        if key not in self._features:
            self._features[key] = self.transformer.transform(texts)
        return self._features[key]


class Fitter:
    """Fits copies of one estimator. Fits on the same rows share their pipeline's first steps."""

    def __init__(
        self, estimator: Any, seed: int, input_texts: Any = None, caches_features: bool = False
    ) -> None:
        """Prepare to fit `estimator`. `input_texts` is the container that the caller has used.

        With `caches_features`, the fitted pipelines also share the features of the texts that they
        predict. They are then suitable for validation only.
        """
        self._caches_features = caches_features
        self.estimator = clone(estimator)
        self.seed = seed
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if value is None and _is_seed(name)
        ]
        self.estimator.set_params(**dict.fromkeys(unseeded, seed))
        self._fitted_rows: tuple[list[str], list[Any]] | None = None
        self._containers = Container.list_for_input(input_texts)

    @property
    def container(self) -> Container:
        """The container of texts that the estimator has been fitted on."""
        return self._containers[0]

    def fit(self, rows: Targets) -> Any:
        """Return a copy of the estimator, fitted on `rows`."""
        try:
            # We pass the weights, whatever the estimator's parts have requested.
            with config_context(enable_metadata_routing=False):
                return bind_first_container(self._containers, self._fit)(rows)
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(
                f"The estimator failed to train: {str(error)[:300].rstrip('.')}. Check that it "
                "takes raw texts, as a pipeline that starts with TfidfVectorizer does."
            ) from error

    def _fit(self, container: Container, rows: Targets) -> Any:
        pipeline = clone(self.estimator)
        texts = container.wrap(rows.texts)
        # A subclass may do more than chain its steps, such as resampling.
        if type(pipeline) is not Pipeline:
            return fit_on_features(pipeline, texts, rows, self.seed)
        if (row_key := (rows.texts, rows.y.tolist())) != self._fitted_rows:
            transformer = pipeline[:-1]
            self._features = transformer.fit_transform(texts, rows.y) if len(transformer) else texts
            self._fitted_rows = row_key
            self._steps = transformer.steps
            if self._caches_features and len(transformer):
                self._steps = [("features", _CachedTransformer(transformer))]
        name, classifier = pipeline.steps[-1]
        fitted = fit_on_features(classifier, self._features, rows, self.seed)
        pipeline.steps = [*self._steps, (name, fitted)]
        return pipeline


def fit_on_features(estimator: Any, features: Any, rows: Targets, seed: int) -> Any:
    """Fit `estimator` on `features`.

    Offsets go to an estimator that takes them, or into our own logistic regression, or else become
    weighted copies of rows. Weights become a weighted sample if the estimator takes none.
    """
    texts, y, weights, offsets = rows
    classes, targets = np.unique(y, return_inverse=True)
    takes_weights = _supports_weights(estimator)
    if offsets is None or not offsets.any():
        if (weights == 1).all():
            return estimator.fit(features, y)
        copies = WeightedRows(np.arange(len(y)), targets, weights)
    elif takes_weights and has_fit_parameter(estimator, "offsets"):
        return estimator.fit(features, y, sample_weight=weights, offsets=offsets)
    elif _is_l2_logistic(estimator):
        return _fit_logistic(estimator, features, y, weights, offsets)
    else:
        copies = relabel_rows(texts, targets, weights, offsets)
    labels = classes[copies.targets]
    if takes_weights:
        return estimator.fit(
            _safe_indexing(features, copies.rows), labels, sample_weight=copies.weights
        )
    indices = _sample_by_weight(copies, len(y), np.random.default_rng(seed))
    return estimator.fit(_safe_indexing(features, copies.rows[indices]), labels[indices])


def _supports_weights(estimator: Any) -> bool:
    """Return whether `estimator` and each learner in it take `sample_weight`."""
    inner_estimators = [
        part for part in estimator.get_params().values() if hasattr(part, "predict")
    ]
    return all(has_fit_parameter(part, "sample_weight") for part in [estimator, *inner_estimators])


def _fit_logistic(
    model: LogisticRegression,
    features: Any,
    y: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
) -> LogisticRegression:
    """Fit `model` with `offsets`.

    scikit-learn's own fit, on one row of each class, validates the settings and sets every
    attribute. The coefficients are then replaced.
    """
    _, first_indices, targets = np.unique(y, return_index=True, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        model.fit(_safe_indexing(features, first_indices), y[first_indices])
    features = check_array(features, accept_sparse="csr", dtype=np.float64)
    by_class = compute_class_weight(
        model.class_weight, classes=y[first_indices], y=y, sample_weight=weights
    )
    weights = weights * by_class[targets]
    inverse_penalty = get_inverse_penalty(model)
    solution = Logistic.fit(
        features, targets, offsets, inverse_penalty, weights, model.fit_intercept, model.tol
    )
    coefficients = solution.coefficients.T
    intercepts = solution.intercepts
    if len(intercepts) == 2:  # scikit-learn keeps only the second class's margin
        coefficients = np.diff(coefficients, axis=0)
        intercepts = np.diff(intercepts)
    model.coef_ = np.ascontiguousarray(coefficients)
    model.intercept_ = intercepts
    return model


def _is_l2_logistic(estimator: Any) -> bool:
    if type(estimator) is not LogisticRegression:
        return False
    penalty = getattr(estimator, "penalty", "l2")
    return not estimator.l1_ratio and penalty in ("l2", "deprecated")


def _is_seed(parameter: str) -> bool:
    return parameter.rpartition("__")[2] == "random_state"


def _sample_by_weight(copies: WeightedRows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a systematic sample of `copies` by weight, with at least one row of each label."""
    indices = []
    for target in np.unique(copies.targets):
        members = np.flatnonzero(copies.targets == target)
        edges = np.cumsum(copies.weights[members])
        size = max(1, round(count * edges[-1] / copies.weights.sum()))
        points = (np.arange(size) + rng.uniform(0.001, 0.999)) * edges[-1] / size
        indices.append(members[np.searchsorted(edges, points)])
    return np.sort(np.concatenate(indices))
