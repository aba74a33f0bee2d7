"""Position bias: whether a judge prefers the first or the second text, whatever it says."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.rules import OrderRule
from unshortcut.data.dataset import UNKNOWN_LABEL, Predictions, RowGroups
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.pair_order import find_segment_labels, find_swapped_indices
from unshortcut.data.sampling import shuffle_keys
from unshortcut.edits.planning import TEXTS_PER_PAIR, PlanOptions
from unshortcut.edits.runner import Predict, run_perturbations
from unshortcut.evidence.contrasts import ConceptSpec, Contrast
from unshortcut.evidence.findings import MIN_PAIR_COUNT, Finding, build_findings
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.reliance import estimate_reliance
from unshortcut.evidence.strata import Outcome
from unshortcut.search.excerpts import EXCERPT_COUNT, build_excerpts
from unshortcut.search.reliance import RelianceTest
from unshortcut.search.rows import ScanRows
from unshortcut.search.settings import SEARCH
from unshortcut.search.suspects import Suspect
from unshortcut.stored.findings import Evidence


class _OrderTest(NamedTuple):
    finding: Finding
    evidence: Evidence
    effect: float
    rows: np.ndarray
    y_pred: np.ndarray  # rows by orders
    weights: np.ndarray | None = None  # of the rows


@dataclass(frozen=True)
class SegmentOrder:
    """Pairs whose labels name a segment.

    Attributes:
        rows: The pairs.
        labels: The labels. The first two name the first and the second segment.
        swapped_indices: For each row, the row with the same segments in reverse order, or -1.
    """

    rows: ScanRows
    labels: list[str]
    swapped_indices: np.ndarray

    @classmethod
    def from_rows(cls, rows: ScanRows) -> Self | None:
        """Return None unless `rows` are pairs, and two labels name their segments."""
        names = rows.outputs.classes.names
        row_labels = pl.Series(names).gather(rows.outputs.y_true) if rows.has_labels else None
        labels = find_segment_labels(rows.texts, row_labels, names)
        return cls(rows, labels, find_swapped_indices(rows.texts)) if labels else None

    @property
    def _segment_labels(self) -> list[int]:
        return [self.rows.outputs.classes.names.index(label) for label in self.labels[:2]]

    def align_rows(self) -> ScanRows:
        """Reverse one row of each swapped pair, with its label and prediction, and group the two.

        A group counts as one row, in which a cue in the first segment would otherwise cancel out.
        """
        rows = self.rows
        outputs = rows.outputs
        keys = shuffle_keys(rows.texts.fill_null(""), 0).to_numpy()
        is_reversed = (self.swapped_indices >= 0) & (keys > keys[self.swapped_indices])
        source_rows = np.where(is_reversed, self.swapped_indices, np.arange(len(rows)))
        label_map = np.append(np.arange(len(outputs.classes.names)), UNKNOWN_LABEL)
        label_map[self._segment_labels] = self._segment_labels[::-1]
        probabilities = outputs.predictions.probabilities
        if probabilities is not None:
            reversed_probabilities = probabilities[:, label_map[:-1]]
            probabilities = np.where(is_reversed[:, None], reversed_probabilities, probabilities)
        dataset = replace(
            outputs.dataset,
            label_indices=np.where(is_reversed, label_map[outputs.y_true], outputs.y_true),
            groups=RowGroups.from_ids(rows.group_ids[source_rows]),
        )
        y_pred = np.where(is_reversed, label_map[outputs.y_pred], outputs.y_pred)
        aligned = LabeledPredictions(dataset, Predictions(y_pred, probabilities), outputs.notes)
        return replace(rows.select_rows(source_rows), outputs=aligned)

    def build_suspect(
        self, predict: Predict | None, query_budget: int, tolerance: float, candidate_count: int
    ) -> Suspect | None:
        """Test the order by swapping the segments, or by the predictions if that is impossible.

        Returns:
            The order as a suspect, or None if there are too few independent rows.
        """
        rows = self.rows
        rule = OrderRule(self.labels)
        spec = ConceptSpec(rule.describe(), tolerance)
        swapped_count = int((self.swapped_indices >= 0).sum())
        has_both_orders = swapped_count >= 2 * SEARCH.min_row_count
        if has_both_orders and (not predict or swapped_count >= query_budget):
            test = self._test_swaps(spec, None, swapped_count, candidate_count)
        elif predict:
            test = self._test_swaps(spec, predict, query_budget, candidate_count)
        else:
            test = self._test_predictions(spec, candidate_count)
        if test is None:
            return None
        rates = {
            label: float(np.average((test.y_pred == label).mean(axis=1), weights=test.weights))
            for label in self._segment_labels
        }
        target = max(rates, key=rates.__getitem__)
        is_example = (test.y_pred == target).all(axis=1)
        if rows.has_labels:
            is_example &= rows.outputs.y_true[test.rows] != target
        return Suspect(
            spec.name,
            "order",
            rule,
            test_verdict=test.finding.verdict,
            evidence=test.evidence,
            p_adjusted=min(result.p_adjusted for result in test.finding.tests),
            target_label=rows.outputs.classes.names[target],
            reliance=test.effect,
            prevalence=1.0,
            excerpts=build_excerpts(rows.texts.gather(test.rows[is_example][:EXCERPT_COUNT]), rule),
            choice_rate=100 * rates[target],
            priority=SEARCH.content_weight * test.effect,
        )

    def _test_swaps(
        self, spec: ConceptSpec, predict: Predict | None, pair_count: int, candidate_count: int
    ) -> _OrderTest | None:
        """Estimate the reliance. Without `predict`, the rows must have both orders."""
        rows = self.rows
        has_swapped_row = self.swapped_indices >= 0
        groups = np.where(
            has_swapped_row,
            np.minimum(rows.group_ids, rows.group_ids[self.swapped_indices]),
            rows.group_ids,
        )
        texts = rows.texts if predict else rows.texts.set(pl.Series(~has_swapped_row), None)
        dataset = replace(rows.dataset, groups=RowGroups.from_ids(groups), texts=texts)
        concept = Concept.from_candidate(spec.name, "order", OrderRule(self.labels))
        pairs = run_perturbations(
            partial(self._predict_swapped, predict),
            dataset,
            [Tags(concept, texts.is_not_null())],
            PlanOptions(list, max_pair_count=pair_count),
            TEXTS_PER_PAIR * max(pair_count, MIN_PAIR_COUNT),
        )
        frame = pairs.frame
        if frame["group"].n_unique() < SEARCH.min_row_count:
            return None
        (finding,) = build_findings(estimate_reliance(pairs), [spec], candidate_count)
        effect = RelianceTest(finding, pairs).summary.points
        columns = frame.select("prediction_with", "prediction_without")
        y_pred = np.column_stack([pairs.classes.encode(column) for column in columns])
        return _OrderTest(finding, "edits", effect, frame["row"].to_numpy(), y_pred)

    def _predict_swapped(
        self, predict: Predict | None, texts: pl.Series, rows: np.ndarray
    ) -> ModelOutput:
        """Look up each row's prediction. A swapped text gets that of `predict` or its row."""
        outputs = self.rows.outputs
        is_swapped = (texts != self.rows.texts.gather(rows)).to_numpy()
        source_rows = rows if predict else np.where(is_swapped, self.swapped_indices[rows], rows)
        labels = pl.Series([*outputs.classes.names, None]).gather(outputs.y_pred[source_rows])
        if predict and is_swapped.any():
            output = predict(texts.filter(is_swapped), rows[is_swapped])
            labels = labels.scatter(np.flatnonzero(is_swapped), output.labels)
        return ModelOutput(labels, None)

    def _test_predictions(self, spec: ConceptSpec, candidate_count: int) -> _OrderTest | None:
        """Contrast the two labels' prediction rates, weighting both true labels equally."""
        outputs = self.rows.outputs
        first, second = self._segment_labels
        strata = outputs.label_strata
        rows = np.flatnonzero(np.isin(outputs.y_true, self._segment_labels))
        group_count = len(np.unique(self.rows.group_ids[rows]))
        if group_count < SEARCH.min_row_count or not strata.is_testable[self._segment_labels].all():
            return None
        values = (outputs.y_pred == first).astype(float) - (outputs.y_pred == second)
        label_weights = np.isin(np.arange(strata.stratum_count), self._segment_labels) / 2
        (estimate,) = strata.estimate(Outcome(values, -1, 1), label_weights[None])
        contrast = Contrast(spec.name, "bias_at_c", estimate, len(rows))
        spec = replace(spec, untested_sample_size=len(rows))
        (finding,) = build_findings([contrast], [spec], candidate_count)
        row_weights = 1 / strata.row_counts[outputs.y_true[rows]]
        y_pred = outputs.y_pred[rows, None]
        return _OrderTest(finding, "predictions", abs(estimate.value), rows, y_pred, row_weights)
