"""Correcting the local tagger with labelled rows.

A label belongs to a text, but one sentence is usually its reason. So a logistic regression corrects
the score of each passage, and is fitted through a soft maximum over each text's passages.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from unshortcut.concepts.passages import Passages
from unshortcut.data.sampling import assign_folds

_FOLD_COUNT = 10
_COMMON_WORDS = 300
_UNRELATED_PASSAGE = 0.2
_UNRELATED_WORD = 0.3
_TEMPERATURE = 0.5  # of the maximum, in logits
_PENALTY = 2.0  # with few rows it keeps the corrections near 0, so the description decides
_MAX_ITERATIONS = 60


class Correction:
    """The features of some passages, which the corrections of all concepts share."""

    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._bags = passages.passage_bags
        # Similarity to common words lets a labelled row generalize to its paraphrases.
        order = np.argsort(-passages.bags.sum(axis=0), kind="stable")
        common = passages.embeddings[order[:_COMMON_WORDS]]
        passage_features = np.maximum(passages.vectors @ common.T - _UNRELATED_PASSAGE, 0)
        word_similarities = np.maximum(common @ passages.embeddings.T - _UNRELATED_WORD, 0)
        word_features = np.column_stack(
            [passages.reduce_max(similarities) for similarities in word_similarities]
        )
        # A larger factor weakens the penalty on those features. A word has the factor 1.
        self._dense = np.hstack([3 * passages.vectors, 3 * passage_features, 2 * word_features])

    def compute_logits(
        self,
        signals: np.ndarray,
        scores: np.ndarray,
        flags: pl.Series,
        held_out_by: Sequence[str] | None,
    ) -> np.ndarray:
        """Return each text's corrected logit. `flags` has the labels of the last texts.

        With `held_out_by`, which has all texts, each fold is corrected only by the others.
        """
        sizes = self._passages.reduce_by_text(self._passages.passage_counts)
        y_true = np.full(len(sizes), np.nan)
        y_true[len(sizes) - len(flags) :] = flags.cast(pl.Float64).to_numpy()
        labelled = ~np.isnan(y_true)
        if held_out_by is None:
            folds_to_fit = [(labelled, np.ones(len(sizes), bool))]
        else:
            folds = assign_folds(held_out_by, _FOLD_COUNT, 0)
            folds_to_fit = [
                (labelled & (folds != fold), folds == fold) for fold in range(_FOLD_COUNT)
            ]

        def select_texts(texts: np.ndarray) -> _PassageModel:
            rows = np.repeat(texts, sizes)
            features = [2 * signals[rows], self._dense[rows], self._bags[rows]]
            return _PassageModel(features, scores[rows], sizes[texts])

        logits = self._passages.reduce_by_text(scores)
        for is_training, is_predicted in folds_to_fit:
            if is_training.any() and is_predicted.any():
                parameters = select_texts(is_training).fit(y_true[is_training])
                logits[is_predicted] = select_texts(is_predicted).compute_logits(parameters)[0]
        return logits


class _PassageModel:
    """The passages of some texts. With zero weights, a text's logit is its best passage's score."""

    def __init__(self, features: list[np.ndarray], scores: np.ndarray, sizes: np.ndarray) -> None:
        self._features = features
        self._scores = scores
        self._sizes = sizes
        self._starts = np.cumsum(sizes) - sizes
        self._edges = np.cumsum([block.shape[1] for block in features])
        self._excess = self._compute_soft_maximum(scores) - np.maximum.reduceat(
            scores, self._starts
        )

    def compute_logits(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's logit, and each passage's weight in it."""
        parts = zip(self._features, np.split(weights, self._edges[:-1]), strict=True)
        scores = self._scores + sum(block @ part for block, part in parts)
        pooled = self._compute_soft_maximum(scores)
        return pooled - self._excess, np.exp(
            (scores - np.repeat(pooled, self._sizes)) / _TEMPERATURE
        )

    def fit(self, y_true: np.ndarray) -> np.ndarray:
        from scipy.optimize import minimize

        def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, attention = self.compute_logits(weights)
            errors = np.repeat(expit(logits) - y_true, self._sizes) * attention
            gradient = np.concatenate([block.T @ errors for block in self._features])
            log_loss = (np.logaddexp(0, logits) - y_true * logits).sum()
            return log_loss + _PENALTY / 2 * weights @ weights, gradient + _PENALTY * weights

        start = np.zeros(self._edges[-1])
        return minimize(
            compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _MAX_ITERATIONS}
        ).x

    def _compute_soft_maximum(self, scores: np.ndarray) -> np.ndarray:
        return _TEMPERATURE * np.logaddexp.reduceat(scores / _TEMPERATURE, self._starts)
