"""A Tsetlin Machine on raw texts, as a scikit-learn estimator."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted
from typing_extensions import override

from unshortcut.concepts.encoder import DEFAULT_ENCODER
from unshortcut.errors import InputError
from unshortcut.models.arguments import check_order, to_label_array, to_offset_array, to_text_list
from unshortcut.models.contract import Examples
from unshortcut.models.inspection import Explanation, RuleBook
from unshortcut.models.tsetlin.estimator import TsetlinEstimator
from unshortcut.models.tsetlin.settings import Selection, TsetlinSettings
from unshortcut.models.tsetlin.text import TsetlinModel


@dataclass(repr=False, eq=False)
class TsetlinClassifier(TsetlinEstimator):
    """Learns AND-rules over the words of texts. `anchors` gives a few typical words per label.

    Fitting uses a small sentence encoder to choose the words, unless `encoder` is None; predicting
    never does. docs/params.md describes the settings.
    """

    _kind = "tsetlin"

    anchors: Mapping[Any, Sequence[str]] | None = None
    random_state: Any = 0
    _: KW_ONLY
    clauses: int = 1000
    threshold: int | None = None
    s: float = 1.3
    epochs: int | None = 6
    weighted: bool = True
    boost: bool = True
    literal_budget: int | None = None
    dropout: float = 0.0
    negation: bool = True
    selection: Selection = "supervised"
    vocabulary: int | None = None
    encoder: str | None = DEFAULT_ENCODER
    neighbours: int | None = None
    vectors: str | os.PathLike[str] | None = None
    word_pairs: bool = False
    kept_terms: int | None = None

    def fit(self, X: Iterable[str], y: Any, sample_weight: Any = None, offsets: Any = None) -> Self:
        """Learn the clauses. `offsets` are those of `rebalance`: a column for each sorted class."""
        check_order(X=X, y=y, sample_weight=sample_weight, offsets=offsets)
        settings = self._parse_settings(TsetlinSettings)
        texts = to_text_list(X)
        labels = to_label_array(y)
        if len(texts) != len(labels):
            raise InputError(
                f"X has {len(texts):,} texts and y {len(labels):,} labels. Give one each."
            )
        _, weights = self._prepare(labels, sample_weight)
        examples = Examples(texts, list(map(str, labels)), weights.tolist())
        if (matrix := to_offset_array(offsets, len(texts), len(self.classes_))) is not None:
            string_order = np.argsort([str(label) for label in self.classes_])
            examples = replace(examples, offsets=matrix[:, string_order].tolist())
        self._set_model(TsetlinModel.fit(examples, settings, self._seed))
        return self

    @override
    def votes(self, X: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        return self._model.votes(to_text_list(X))[:, self._columns]

    def explain(self, text: str) -> Explanation:
        """Return the votes, the deciding rules, and each word's part in the winner's margin."""
        check_is_fitted(self)
        return self._model.explain(to_text_list([text])[0])

    def rules(self, concepts: Mapping[str, Sequence[str]] | None = None) -> RuleBook:
        """Return all rules if they are few, or the heaviest. `concepts` has each one's words."""
        check_is_fitted(self)
        return self._model.inspector.build_rule_book(concepts or {})

    def without(self, words: str | Iterable[str]) -> Self:
        """Return a copy whose rules lack `words`. Nothing is trained again."""
        check_is_fitted(self)
        edited_copy = copy.copy(self)
        edited_copy._set_model(
            self._model.without([words] if isinstance(words, str) else list(words))
        )
        return edited_copy

    def word_scores(self) -> pl.DataFrame:
        """Return `label`, `word` and `score`: how strongly each word supports each label."""
        check_is_fitted(self)
        words = self._model.features.terms
        scores = self._model.inspector.scores
        return pl.concat(
            pl.DataFrame({"label": label, "word": words, "score": scores[:, column]}).sort(
                "score", "word", descending=[True, False]
            )
            for label, column in zip(self.classes_.tolist(), self._columns, strict=True)
        )

    def _set_model(self, model: TsetlinModel) -> None:
        """Store `model`, which sorts its labels as strings, while `classes_` can be numbers."""
        self._model = model
        self._clauses = model.clauses
        self._columns = [model.classes.index(str(label)) for label in self.classes_]

    def _dump_params(self) -> dict[str, Any]:
        return self._parse_settings(TsetlinSettings).model_dump()

    def _save(self, directory: Path) -> dict[str, Any]:
        return self._model.save(directory)

    def _load(self, directory: Path, state: dict[str, Any]) -> None:
        self._set_model(TsetlinModel.load(directory, state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
