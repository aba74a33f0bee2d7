"""The rows, tags and settings that all models of a study are audited on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from unshortcut.analysis.audit import Audit, find_correlated_parts, run_audit
from unshortcut.analysis.specs import list_tagged_parts
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.data.dataset import Predictions
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, SCORE
from unshortcut.data.splits import IS_UNGROUPED
from unshortcut.evidence.outcomes import LabeledPredictions, encode_predictions, encode_presence
from unshortcut.evidence.reliance import PairPredictions
from unshortcut.evidence.seeds import PairedComparison, compare_seeds
from unshortcut.evidence.selection_metrics import compute_label_skew
from unshortcut.evidence.settings import AuditSettings
from unshortcut.fixes.settings import find_skewed_concepts
from unshortcut.study.records import IS_SOURCE_TRAIN_ROW, AnnotatedData

_ROW_INDEX = "row_index"


class Evaluator:
    """Audits tables of predictions, which have the columns `id`, `prediction` and any scores.

    Attributes:
        annotated: The study's rows and concepts.
        settings: The tolerances and exemptions.
        gated_concepts: The concepts that are not expected to affect the label.
        label_skews: The result of `compute_label_skew` on the training rows, by concept.
    """

    def __init__(
        self,
        annotated: AnnotatedData,
        settings: AuditSettings,
        planted_labels: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`planted_labels` has the labels that an experiment has skewed each concept towards."""
        self.annotated = annotated
        self.settings = settings
        concepts = annotated.info.concepts
        self.gated_concepts = [item for item in concepts if not settings.is_expected(item)]
        self._rows = annotated.rows.with_row_index(_ROW_INDEX)
        train_rows = self._rows.filter(IS_SOURCE_TRAIN_ROW)
        self.label_skews = {
            concept.name: compute_label_skew(
                train_rows["label"], train_rows[CONCEPT + concept.name]
            )
            for concept in self.gated_concepts
        }
        train_tags = [tags for tags in self.get_tags(train_rows) if tags.name in self.label_skews]
        label_indices = annotated.info.labels.encode(train_rows["label"]).to_numpy()
        self._correlated_parts = find_correlated_parts(list_tagged_parts(train_tags), label_indices)
        names = [concept.name for concept in self.gated_concepts if not concept.accepts_association]
        self._unions = group_by_skewed_label(train_rows, find_skewed_concepts(train_rows, names))
        for name, labels in (planted_labels or {}).items():
            self.label_skews[name] = dict.fromkeys(labels, 1.0)

    def select_validation_rows(self, predictions: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """Return the dev and training rows that every table of `predictions` covers."""
        filters = (pl.col("id").is_in(table["id"].implode()) for table in predictions)
        return self._rows.filter(pl.col("split").is_in(["train", "dev"]), *filters)

    def select_held_out_rows(self, predictions: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Return the rows of dev and of each test set that `predictions` covers, by split."""
        is_predicted = pl.col("id").is_in(predictions["id"].implode())
        rows = self._rows.filter(is_predicted, pl.col("split") != "train")
        return {split: rows.filter(split=split) for split in rows["split"].unique().sort()}

    def get_tags(self, rows: pl.DataFrame) -> list[Tags]:
        """Return each concept's tags in `rows`, which one of the `select` methods returned."""
        return [tags.select_rows(rows[_ROW_INDEX]) for tags in self.annotated.tags]

    def encode(self, rows: pl.DataFrame, predictions: pl.DataFrame) -> LabeledPredictions:
        """Return the labels of `rows`, with the predictions and scores that have the same ids."""
        rows = rows.join(predictions.drop("split"), on="id", maintain_order="left")
        return encode_split(rows, rows["prediction"], self.annotated.info.labels)

    def encode_without_scores(
        self, rows: pl.DataFrame, predictions: pl.DataFrame
    ) -> LabeledPredictions:
        """Return `encode` of the predicted labels alone, on which Zhou et al. define Bias@C."""
        return self.encode(rows, predictions.select("id", "split", "prediction"))

    def audit(
        self,
        rows: pl.DataFrame,
        predictions: LabeledPredictions,
        pairs: PairPredictions | None = None,
        *,
        baseline: LabeledPredictions | None = None,
        checks_length: bool = False,
    ) -> Audit:
        """Audit Bias@C on `rows`, and reliance if there are `pairs`."""
        return run_audit(
            predictions,
            self.get_tags(rows),
            self.settings,
            texts=rows["text"] if checks_length else None,
            baseline=baseline,
            pairs=pairs,
            correlated_parts=self._correlated_parts,
        )

    def find_joint_shortcuts(
        self, rows: pl.DataFrame, predictions: LabeledPredictions, audit: Audit
    ) -> list[str]:
        """Return the concepts that show a shortcut together, although `audit` finds it in none.

        Each of several concepts can be too rare to show a bias that is significant in their union.
        """
        specs = {finding.concept: finding.spec for finding in audit.findings}
        shortcut_names = {item.concept for item in audit.findings if item.verdict == "shortcut"}
        joint_names = []
        for names in filter(shortcut_names.isdisjoint, self._unions):
            is_present = rows.select(pl.any_horizontal(pl.col(CONCEPT + name) for name in names))
            union = Tags(Concept("union", "column", ""), is_present.to_series())
            settings = AuditSettings(tolerance=max(specs[name].tolerance for name in names))
            # The union is corrected as if it were one more of the audit's concepts.
            union_audit = run_audit(predictions, [union], settings, candidate_count=len(specs) + 1)
            if union_audit.findings[0].verdict == "shortcut":
                joint_names += names
        return joint_names

    def compare(
        self,
        rows: pl.DataFrame,
        after: Sequence[LabeledPredictions],
        before: Sequence[LabeledPredictions],
    ) -> PairedComparison:
        """Compare two models on `rows`. Each has one set of predictions per seed."""
        concepts = self.annotated.info.concepts
        presence = {item.name: encode_presence(rows[CONCEPT + item.name]) for item in concepts}
        tolerances = {item.name: self.settings.get_tolerance(item) for item in concepts}
        return compare_seeds(after, before, presence, tolerances)


def group_by_skewed_label(train_rows: pl.DataFrame, concepts: Sequence[str]) -> list[list[str]]:
    """Return each group of two or more `concepts` that are most frequent under the same label."""
    names_by_label = defaultdict(list)
    for name in concepts:
        tags = pl.col(CONCEPT + name)
        excess = train_rows.select("label", excess=tags - tags.mean()).group_by("label").sum()
        names_by_label[excess.sort("excess", "label")["label"][-1]].append(name)
    return [names for names in names_by_label.values() if len(names) > 1]


def encode_split(rows: pl.DataFrame, y_pred: pl.Series, labels: Labels) -> LabeledPredictions:
    """Encode a study's `rows` with the predicted labels `y_pred` and any score columns.

    A row that the source put in no group is grouped with the rows that have the same text.
    """
    groups = rows["group"].set(rows.select(IS_UNGROUPED).to_series(), None)
    encoded = encode_predictions(rows["label"], y_pred, groups, labels, texts=rows["text"])
    if not any(name.startswith(SCORE) for name in rows.columns):
        return encoded
    # A model that never saw a label has no column for it.
    zeros = pl.repeat(0.0, rows.height, eager=True)
    columns = [rows.get_column(SCORE + label, default=zeros) for label in encoded.classes.names]
    probabilities = np.column_stack([column.fill_null(0) for column in columns])
    return replace(encoded, predictions=Predictions(encoded.y_pred, probabilities))
