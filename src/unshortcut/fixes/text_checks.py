"""Small classifiers, fitted on train, that check new text for its concept and its label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unshortcut.data.sampling import draw
from unshortcut.fixes.contract import FixTask, NotApplicableError
from unshortcut.models.logistic import build_logistic_regression

_MAX_ROW_COUNT = 1500  # with the concept, and as many without


class TextChecks:
    """Two logistic regressions on sentence embeddings, for a concept and for the label."""

    def __init__(self, rows: pl.DataFrame, task: FixTask) -> None:
        self._encode = task.encoder.encode
        is_present = pl.col(task.column)
        seed = task.settings.seed
        self.rows_with_concept = draw(rows.filter(is_present), _MAX_ROW_COUNT, seed, by="id")
        self.rows_without_concept = draw(rows.filter(~is_present), _MAX_ROW_COUNT, seed, by="id")
        if self.rows_without_concept["label"].n_unique() < 2:
            raise NotApplicableError(
                "the rows known to lack the concept have fewer than two labels"
            )
        present_embeddings = self._encode(self.rows_with_concept["text"].to_list())
        absent_embeddings = self._encode(self.rows_without_concept["text"].to_list())
        has_concept = np.repeat([True, False], [len(present_embeddings), len(absent_embeddings)])
        options = {"class_weight": "balanced", "max_iter": 1000}
        self._concept_model = build_logistic_regression(10, **options).fit(
            np.vstack([present_embeddings, absent_embeddings]), has_concept
        )
        # Fitted only where the concept is absent, so that this check has not learnt the shortcut.
        self._label_model = build_logistic_regression(10, **options).fit(
            absent_embeddings, self.rows_without_concept["label"].to_list()
        )

    def predict_concept(self, texts: Sequence[str]) -> np.ndarray:
        """Return the probability that each of `texts` has the concept."""
        return self._concept_model.predict_proba(self._encode(texts))[:, 1]

    def predict_label(self, texts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        """Return the probability of each text's entry in `labels`, or 0 for an unseen label."""
        is_label = np.equal.outer(np.array(labels, object), self._label_model.classes_)
        return (self._label_model.predict_proba(self._encode(texts)) * is_label).sum(axis=1)

    def compute_polarity(self, texts: Sequence[str]) -> np.ndarray:
        """Return the spread of each text's log-probabilities, which is 0 for a neutral text."""
        return self._label_model.predict_log_proba(self._encode(texts)).std(axis=1)
