"""A quick estimate of what erasing some concepts gains and costs, for the review."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.data.rows import Rows
from unshortcut.data.sampling import assign_folds, sample_rows
from unshortcut.data.table import Table
from unshortcut.edits.counterfactuals import generate_counterfactuals
from unshortcut.edits.eraser import Eraser, find_erasable_rules
from unshortcut.evidence.selection_metrics import HeldOutMetrics, compute_counterfactual_metrics
from unshortcut.fixes.target_data import add_target_rows
from unshortcut.models.contract import Classifier, Examples
from unshortcut.models.linear import LinearModel, LinearSettings
from unshortcut.models.patched import ERASE, Patch, fit_fixed

QUERIES_PER_TEXT = 5  # for each text that the preview uses
MAX_TEXT_COUNT = 400
_MAX_ROW_COUNT = 8_000
_MAX_CHARACTER_COUNT = 6_000_000
_FOLD_COUNT = 4
_CONDITIONS = ("original", "erased", "transplanted")


@dataclass(frozen=True)
class Preview:
    """Patches `user_model`, or else trains a surrogate model with the fix and without it."""

    rows: Rows
    user_model: Classifier | None
    text_count: int = MAX_TEXT_COUNT

    @cached_property
    def model(self) -> Classifier:
        """The model before the fix."""
        return self.user_model or self._train_surrogate(Eraser([]))

    def measure_fix(self, concepts: Sequence[Concept]) -> list[HeldOutMetrics]:
        """Return the metrics before and after erasing `concepts`, or none if no text has a span."""
        texts, labels = self._splits[1]
        rules = find_erasable_rules(tag_by_rules(texts, concepts), texts)
        eraser = Eraser.from_rules(rules.values())
        counterfactuals = generate_counterfactuals(texts, labels, eraser, self.text_count)
        if counterfactuals.is_empty():
            return []
        fixed_model = self.user_model or self._train_surrogate(eraser)

        def compute_metrics(predict: Callable[[pl.Series], pl.Series]) -> HeldOutMetrics:
            predictions = pl.DataFrame(
                {condition: predict(counterfactuals[condition]) for condition in _CONDITIONS}
            )
            predictions = predictions.with_columns(label=labels.gather(counterfactuals["row"]))
            recalls = predictions.group_by("label").agg(
                100 * (pl.col("original") == pl.col("label")).mean()
            )
            metrics = compute_counterfactual_metrics(predictions, list(rules))
            return HeldOutMetrics(None, dict(sorted(recalls.rows())), metrics, None)

        erase = eraser.erase if self.user_model else list
        return [
            compute_metrics(lambda batch: self.model.predict_batch(batch).labels),
            compute_metrics(lambda batch: fixed_model.predict_batch(erase(batch.to_list())).labels),
        ]

    def train_with_target_rows(self, target_rows: Sequence[tuple[str, str]]) -> Classifier:
        """Train a surrogate model on `sample`, and on the texts and labels of `target_rows`."""
        texts, labels = (column.to_list() for column in self.sample)
        examples = Examples(texts, labels, [1.0] * len(texts))
        if target_rows:
            examples = add_target_rows(examples, *zip(*target_rows, strict=True))
        return LinearModel.fit(examples, LinearSettings(), 0)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The texts and the labels of a sample of the rows, in random order."""
        return pl.DataFrame({"text": self.rows.texts, "label": self.rows.labels})[self._indices]

    @property
    def sample_columns(self) -> Table | None:
        """The other columns of `sample`."""
        table = self.rows.columns
        return table and table.select_rows(self._indices)

    @cached_property
    def _indices(self) -> np.ndarray:
        assert self.rows.texts is not None
        return sample_rows(
            self.rows.texts, self.rows.label_indices, _MAX_ROW_COUNT, _MAX_CHARACTER_COUNT
        )

    @cached_property
    def _splits(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows that a surrogate model trains on, and the validation rows."""
        rows = self.sample
        if self.user_model:
            return rows.clear(), rows
        groups = (
            rows["text"] if self.rows.groups is None else self.rows.groups.gather(self._indices)
        )
        is_validation = assign_folds(groups.fill_null(rows["text"]), _FOLD_COUNT, 0) == 0
        return rows.filter(~is_validation), rows.filter(is_validation)

    def _train_surrogate(self, eraser: Eraser) -> Classifier:
        texts, labels = (column.to_list() for column in self._splits[0])
        options = {ERASE: Patch(list(eraser.rules)).values["erase"]} if eraser.rules else {}
        fit = partial(LinearModel.fit, settings=LinearSettings(), seed=0)
        return fit_fixed(fit, Examples(texts, labels, [1.0] * len(texts), options=options))
