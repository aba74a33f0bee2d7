"""A study's findings: each run audited on dev and on each test set, beside its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import polars as pl

from unshortcut.analysis.misclassified import MisclassifiedRow, sample_errors
from unshortcut.analysis.results import AuditSummary, BiasResult, RelianceResult
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.settings import AuditSettings
from unshortcut.stored.mapping import ResultSchema, map_to_key
from unshortcut.stored.study import FindingsSchema
from unshortcut.study.budgets import Losses, estimate_losses
from unshortcut.study.comparisons import (
    BaselineComparison,
    MethodSkewRemoval,
    PredictionGrid,
    attach_causes,
    evaluate_flip_pairs,
)
from unshortcut.study.evaluation import POOLED_SPLIT, Evaluation, add_test_evidence, evaluate_model
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.records import AnnotatedData, ReviewState, Run, TrainedRun

VALIDATION_SPLIT = "validation"  # the name for dev and the cross-fitted training rows together


@dataclass(frozen=True)
class RunAudit:
    """All evidence on one run.

    Attributes:
        run: The model, training set and seed.
        results: The audit of dev and of each test set, by split.
        evaluation: The evidence for selection and promotion.
        examples: Misclassified rows, by split and concept.
        flips: The flip test on the study's explicit pairs.
        inspection_metrics: The metrics of the model's inspection.
        vote_shares: Each concept's proportion of a Tsetlin Machine's vote.
        losses: Against the same model and seed without the fix, on each split and on
            `VALIDATION_SPLIT`. Empty for a run that has no fix.
    """

    run: Annotated[Run, map_to_key("cell")]
    results: dict[str, AuditSummary]
    evaluation: Annotated[Evaluation, map_to_key("scrutiny")]
    examples: dict[str, dict[str, list[MisclassifiedRow]]] = field(default_factory=dict)
    flips: list[RelianceResult] = field(default_factory=list)
    inspection_metrics: Annotated[dict[str, float], map_to_key("reading_metrics")] = field(
        default_factory=dict
    )
    vote_shares: dict[str, float] = field(default_factory=dict)
    losses: dict[str, Losses] = field(default_factory=dict)

    @property
    def tests(self) -> dict[str, AuditSummary]:
        """The audit of each test set."""
        return {split: result for split, result in self.results.items() if split != "dev"}

    @property
    def main_test(self) -> str:
        """The test set that a summary shows."""
        return "test" if "test" in self.results else next(iter(self.tests))

    @property
    def shortcuts_on_test(self) -> dict[str, str]:
        """The first test set, or other test, that shows each shortcut, by concept."""
        splits: dict[str, str] = {}
        for split, result in self.tests.items():
            names = [item.concept for item in result.findings if item.verdict == "shortcut"]
            for name in [*names, *self.evaluation.test_shortcuts.get(split, ())]:
                splits.setdefault(name, split)
        for flip in self.flips:
            if flip.verdict == "shortcut":
                splits.setdefault(flip.concept, "the flip test")
        for name in self.evaluation.test_shortcuts.get(POOLED_SPLIT, ()):
            if name not in self.evaluation.shortcuts:
                splits.setdefault(name, POOLED_SPLIT)
        return splits

    @property
    def shortcuts(self) -> list[str]:
        """The concepts that have a shortcut on any rows."""
        return list(dict.fromkeys([*self.evaluation.shortcuts, *self.shortcuts_on_test]))

    def get_finding(self, split: str, concept: str) -> BiasResult:
        """Return the result for `concept` on `split`."""
        return next(item for item in self.results[split].findings if item.concept == concept)


@dataclass(frozen=True)
class Findings:
    """The output of the stage `audit`.

    Attributes:
        audits: One for each run.
        comparisons: Each training set against its baseline, on dev and on each test set.
        skew_removals: For a study that plants a skew, how much of it each method removes.
        validation_comparisons: Each training set against its baseline, on the validation rows.
        unreviewed_names: The concepts that the study discovered, and that have no review decision.
        review: The state of the review of the training rows' scan, if there was a scan.
    """

    stored_schema: ClassVar[type[ResultSchema]] = FindingsSchema

    audits: list[RunAudit]
    comparisons: Annotated[list[BaselineComparison], map_to_key("fixes")]
    skew_removals: Annotated[list[MethodSkewRemoval], map_to_key("repairs")]
    validation_comparisons: Annotated[list[BaselineComparison], map_to_key("fixes_to_choose_by")]
    unreviewed_names: Annotated[list[str], map_to_key("discovered")]
    review: ReviewState | None = None

    def get_audit(self, run_name: str) -> RunAudit:
        """Return the audit of the run `run_name`."""
        return next(audit for audit in self.audits if audit.run.name == run_name)

    def get_baseline(self, audit: RunAudit) -> RunAudit:
        """Return the same model and seed without the fix, or `audit` if it has no fix."""
        return self.get_audit(audit.run.baseline_name or audit.run.name)

    def get_vote_shares(self, audit: RunAudit) -> tuple[dict[str, float], dict[str, float]]:
        """Return the vote shares of `audit`, and those of its baseline if it has a fix."""
        baseline = self.get_baseline(audit)
        return audit.vote_shares, {} if baseline is audit else baseline.vote_shares


def audit_runs(
    runs: Sequence[TrainedRun],
    annotated: AnnotatedData,
    flip_pairs: pl.DataFrame,
    settings: AuditSettings,
) -> Findings:
    """Audit each of `runs`, and compare it with its baseline."""
    planted_labels = {
        info.concept: info.details["keeps"]
        for info in (trained.run.training_set for trained in runs)
        if info.method == "skewed" and info.concept
    }
    evaluator = Evaluator(annotated, settings, planted_labels)
    runs_by_model = defaultdict(list)
    for trained in runs:
        runs_by_model[trained.run.model].append(trained)
    audits = []
    comparisons = []
    skew_removals = []
    for model_runs in runs_by_model.values():
        tables = [trained.scored_predictions for trained in model_runs]
        rows_by_split = evaluator.select_held_out_rows(tables[0])
        rows_by_split[VALIDATION_SPLIT] = evaluator.select_validation_rows(tables)
        grid = PredictionGrid(evaluator, model_runs, rows_by_split)
        audits += [_audit_trained_run(grid, trained, flip_pairs) for trained in model_runs]
        comparisons += grid.compare_to_baselines()
        skew_removals += grid.measure_skew_removals()
    return Findings(
        audits,
        [item for item in comparisons if item.split != VALIDATION_SPLIT],
        [item for item in skew_removals if item.split != VALIDATION_SPLIT],
        [item for item in comparisons if item.split == VALIDATION_SPLIT],
        annotated.unreviewed_names,
        annotated.info.review,
    )


def audit_run(
    evaluator: Evaluator,
    run: Run,
    rows_by_split: dict[str, pl.DataFrame],
    predictions: pl.DataFrame,
    pair_predictions: pl.DataFrame,
) -> RunAudit:
    """Audit a table of `predictions` on each split. One of the splits is `VALIDATION_SPLIT`."""
    held_out_rows = dict(rows_by_split)
    validation_rows = held_out_rows.pop(VALIDATION_SPLIT)
    results = {}
    examples = {}
    for split, rows in held_out_rows.items():
        encoded = evaluator.encode_without_scores(rows, predictions)
        results[split] = evaluator.audit(rows, encoded, checks_length=True).summary
        examples[split] = sample_errors(
            results[split], encoded, evaluator.get_tags(rows), rows["text"], "id " + rows["id"]
        )
    encoded = evaluator.encode(validation_rows, predictions)
    evaluation = evaluate_model(evaluator, validation_rows, encoded, pair_predictions)
    test_rows = {split: rows for split, rows in held_out_rows.items() if split != "dev"}
    evaluation = add_test_evidence(
        evaluation, evaluator, validation_rows, test_rows, predictions, pair_predictions
    )
    return RunAudit(run, results, evaluation, examples)


def _audit_trained_run(
    grid: PredictionGrid, trained: TrainedRun, flip_pairs: pl.DataFrame
) -> RunAudit:
    run = trained.run
    audit = audit_run(
        grid.evaluator, run, grid.rows_by_split, trained.scored_predictions, trained.edits
    )
    baseline = grid.runs.get(run.baseline_name or "")
    flips = evaluate_flip_pairs(grid.evaluator, flip_pairs, trained, baseline)
    baseline_predictions: dict[str, LabeledPredictions] = (
        grid.predictions[baseline.run.name] if baseline else {}
    )
    return replace(
        audit,
        results={split: attach_causes(result, flips) for split, result in audit.results.items()},
        flips=flips,
        inspection_metrics=trained.inspection.to_metrics(),
        vote_shares={vote.concept: vote.share for vote in trained.inspection.concept_votes},
        losses={
            split: estimate_losses(grid.predictions[run.name][split], predictions)
            for split, predictions in baseline_predictions.items()
        },
    )
