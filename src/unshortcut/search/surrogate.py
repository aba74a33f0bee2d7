"""The surrogate model, which shows what a classifier would learn from some rows."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from unshortcut.concepts.comparisons import compute_length_ratio, compute_word_overlap
from unshortcut.concepts.tokens import tokenize
from unshortcut.data.text_pairs import SEGMENTS, get_segment, has_pairs
from unshortcut.models.logistic import build_logistic_regression
from unshortcut.search.settings import SEARCH

INVERSE_PENALTY = 10


class SurrogateModel:
    """Cross-fitted logistic regression on TF-IDF. No fit predicts a group that it was trained on.

    Attributes:
        fold_ids: The fold of each row. Rows of one group share a fold.
        probabilities: The out-of-fold probabilities, as rows by classes.
    """

    def __init__(
        self, texts: pl.Series, label_indices: np.ndarray, group_ids: np.ndarray, class_count: int
    ) -> None:
        """Fit on `texts`, which must be in random order."""
        tokens = tokenize(texts)
        counts = tokens.list.unique().explode().drop_nulls().rename("token").value_counts()
        counts = counts.filter(pl.col("count") >= SEARCH.min_document_frequency)
        counts = counts.sort("count", "token", descending=[True, False]).head(SEARCH.max_word_count)
        self._vocabulary = pl.Enum(counts["token"])
        self._idf = 1 + np.log(len(texts) / counts["count"].to_numpy())
        self._class_count = class_count
        self._has_pairs = has_pairs(texts)
        self.fold_ids = assign_group_folds(group_ids)
        features = self._extract_features(texts) if self._has_pairs else self._compute_tfidf(tokens)
        self._estimators = [
            self._fit_fold(features, label_indices, fold) for fold in range(SEARCH.fold_count)
        ]
        self.probabilities = self._predict_features(features, self.fold_ids)
        self._mean_values = features.sum(axis=0) / np.maximum((features != 0).sum(axis=0), 1)

    def predict_proba(self, texts: pl.Series, source_rows: np.ndarray) -> np.ndarray:
        """Return the probabilities of `texts`, which are edits of the rows `source_rows`."""
        return self._predict_features(self._extract_features(texts), self.fold_ids[source_rows])

    def estimate_reliances(self, phrases: pl.Series) -> np.ndarray:
        """Return the points by which each of `phrases` moves a text at the decision boundary.

        The estimate comes from the coefficients, and needs no edited texts.
        """
        weights = [np.abs(item.coef_).max(axis=0) for item in self._estimators if item]
        shifts = self._mean_values * (np.mean(weights, axis=0) if weights else 0)
        token_count = len(self._idf)
        if self._has_pairs:
            shifts = np.maximum(shifts[:token_count], shifts[token_count : 2 * token_count])
        return 100 * np.tanh((self._compute_tfidf(tokenize(phrases)) != 0) @ shifts / 4)

    def _fit_fold(self, features: sparse.csr_array, label_indices: np.ndarray, fold: int) -> Any:
        """Return the estimator for `fold`, or None if the other folds give nothing to learn."""
        from sklearn.exceptions import ConvergenceWarning

        is_train = self.fold_ids != fold
        if not len(self._idf) or len(np.unique(label_indices[is_train])) < 2:
            return None
        tolerance = 1e-3 / self._class_count
        estimator = build_logistic_regression(INVERSE_PENALTY, max_iter=60, tol=tolerance)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return estimator.fit(features[is_train], label_indices[is_train])

    def _predict_features(self, features: sparse.csr_array, fold_ids: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(fold_ids), self._class_count))
        for fold, estimator in enumerate(self._estimators):
            mask = fold_ids == fold
            if estimator is None:
                probabilities[mask] = 1 / self._class_count
            elif mask.any():
                cells = np.ix_(mask, estimator.classes_)
                probabilities[cells] = estimator.predict_proba(features[mask])
        return probabilities

    def _extract_features(self, texts: pl.Series) -> sparse.csr_array:
        """Return TF-IDF features. A pair has them for each segment, and two comparisons."""
        if not self._has_pairs:
            return self._compute_tfidf(tokenize(texts))
        blocks = [
            self._compute_tfidf(tokenize(get_segment(texts, segment))) for segment in SEGMENTS
        ]
        comparisons = [
            compute_length_ratio(texts, "first").clip(-1, 1),
            compute_word_overlap(texts),
        ]
        blocks.append(
            sparse.csr_array(np.column_stack([item.fill_null(0) for item in comparisons]))
        )
        return sparse.hstack(blocks, format="csr")

    def _compute_tfidf(self, tokens: pl.Series) -> sparse.csr_array:
        column = pl.col("token").cast(self._vocabulary, strict=False).to_physical()
        entries = pl.DataFrame({"token": tokens}).with_row_index().explode("token")
        rows, columns = entries.select("index", column).drop_nulls().to_numpy().astype(np.int32).T
        shape = len(tokens), len(self._idf)
        features = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
        features.data = (1 + np.log(features.data)) * self._idf[features.indices]
        norms = np.sqrt(features.power(2).sum(axis=1))
        features.data /= np.repeat(norms, np.diff(features.indptr))
        return features


def assign_group_folds(group_ids: np.ndarray) -> np.ndarray:
    """Return a fold for each row. Groups take turns, in the order of their first rows."""
    _, first_rows, groups = np.unique(group_ids, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[groups] % SEARCH.fold_count
