"""Comparisons of runs with their baselines: paired changes, skew removal and the flip test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from unshortcut.analysis.flip import evaluate_explicit_pairs
from unshortcut.analysis.results import AuditSummary, RelianceResult
from unshortcut.data.names import CONCEPT
from unshortcut.data.pairs import CONDITIONS
from unshortcut.evidence.outcomes import LabeledPredictions, encode_presence
from unshortcut.evidence.seeds import (
    PairedComparison,
    SkewExperiment,
    SkewRemoval,
    measure_skew_removal,
)
from unshortcut.reasons import Reason
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.records import TrainedRun, TrainingSetInfo


@dataclass(frozen=True)
class BaselineComparison:
    """A training set against its baseline on one split. `concept` is None if it treats all."""

    model: str
    training_set: str
    baseline: str
    concept: str | None
    split: str
    comparison: PairedComparison


@dataclass(frozen=True)
class MethodSkewRemoval:
    """How much of a planted skew one model and method remove, on one split."""

    model: str
    method: str
    split: str
    recovery: SkewRemoval


class PredictionGrid:
    """The runs of one model, with their `predictions` by run name and split."""

    def __init__(
        self,
        evaluator: Evaluator,
        runs: Sequence[TrainedRun],
        rows_by_split: dict[str, pl.DataFrame],
    ) -> None:
        self.evaluator = evaluator
        self.rows_by_split = rows_by_split
        self.runs = {trained.run.name: trained for trained in runs}
        self.predictions = {
            name: {
                split: evaluator.encode_without_scores(rows, trained.scored_predictions)
                for split, rows in rows_by_split.items()
            }
            for name, trained in self.runs.items()
        }
        self._model = runs[0].run.model
        self._training_sets = {item.run.training_set.name: item.run.training_set for item in runs}

    def compare_to_baselines(self) -> list[BaselineComparison]:
        """Compare each fixed training set with its baseline on each split, pooled over seeds."""
        comparisons = []
        for info, baseline, split in self._iter_fixed_sets():
            after = self._list_seeds(info.name, split)
            before = self._list_seeds(baseline, split)
            paired = self.evaluator.compare(self.rows_by_split[split], after, before)
            comparisons.append(
                BaselineComparison(self._model, info.name, baseline, info.concept, split, paired)
            )
        return comparisons

    def measure_skew_removals(self) -> list[MethodSkewRemoval]:
        """Measure each method that was applied on top of a planted skew, over all its concepts."""
        labels = self.evaluator.annotated.info.labels.names
        experiments: dict[tuple[str, str], dict[str, SkewExperiment]] = defaultdict(dict)
        for info, baseline, split in self._iter_fixed_sets():
            if not (info.on_skew and info.concept):
                continue
            ranks = list(map(labels.index, self._training_sets[baseline].details["keeps"]))
            experiments[info.variant, split][info.concept] = SkewExperiment(
                encode_presence(self.rows_by_split[split][CONCEPT + info.concept]),
                1 if np.mean(ranks) > (len(labels) - 1) / 2 else -1,
                self._list_seeds("original", split),
                self._list_seeds(baseline, split),
                self._list_seeds(info.name, split),
            )
        return [
            MethodSkewRemoval(self._model, method, split, removal)
            for (method, split), by_concept in experiments.items()
            if (removal := measure_skew_removal(by_concept))
        ]

    def _iter_fixed_sets(self) -> Iterator[tuple[TrainingSetInfo, str, str]]:
        """Yield each training set that has a baseline, with the baseline's name and each split."""
        for info in self._training_sets.values():
            if info.baseline:
                for split in self.rows_by_split:
                    yield info, info.baseline, split

    def _list_seeds(self, training_set: str, split: str) -> list[LabeledPredictions]:
        return [
            self.predictions[name][split]
            for name, trained in self.runs.items()
            if trained.run.training_set.name == training_set
        ]


def evaluate_flip_pairs(
    evaluator: Evaluator, pairs: pl.DataFrame, trained: TrainedRun, baseline: TrainedRun | None
) -> list[RelianceResult]:
    """Return the flip test of `trained` on the study's explicit `pairs`, beside any `baseline`."""
    if pairs.is_empty():
        return []
    pairs = pairs.select("pair", "concept", "group", pl.col(CONDITIONS).name.prefix("text_"))
    pairs = pairs.with_columns(
        source.pair_predictions.filter(split=condition)["prediction"].alias(prefix + condition)
        for prefix, source in (("prediction_", trained), ("baseline_", baseline))
        if source
        for condition in CONDITIONS
    )
    labels = evaluator.annotated.info.labels
    return evaluate_explicit_pairs(pairs, labels, evaluator.settings).summary.flips


def attach_causes(summary: AuditSummary, flips: Sequence[RelianceResult]) -> AuditSummary:
    """Return `summary` with each concept's `cause` described by its flip test. Verdicts stay."""
    causes = {
        flip.concept: Reason("cause: moves", label=flip.towards)
        if flip.moves
        else Reason("cause: no effect", pairs=flip.pairs)
        for flip in flips
        if flip.p_adjusted is not None
    }
    results = [
        result.model_copy(update={"cause": causes.get(result.concept, result.cause)})
        for result in summary.findings
    ]
    return summary.model_copy(update={"findings": results})
