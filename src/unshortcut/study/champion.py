"""The comparison of a study's winner with the current champion, both on today's rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

import polars as pl

from unshortcut.data.model_output import ModelOutput
from unshortcut.edits.planning import list_texts
from unshortcut.edits.runner import attach_predictions
from unshortcut.evidence.estimates import Interval
from unshortcut.evidence.seeds import PairedComparison
from unshortcut.evidence.selection_metrics import compute_mean_recalls
from unshortcut.reasons import Reason
from unshortcut.study.budgets import is_over_budget
from unshortcut.study.cross_fitting import build_prediction_table, serialize_predictions
from unshortcut.study.evaluation import evaluate_model
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.findings import VALIDATION_SPLIT, RunAudit, audit_run
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import AnnotatedData, TrainedRun


@dataclass(frozen=True)
class ModelOutputs:
    """A model's predictions on the study's rows that it did not train on, and on perturbed texts.

    `error_message` says why there are none, if the model could not be queried.
    """

    name: str
    predictions: pl.DataFrame = field(default_factory=pl.DataFrame)
    pair_predictions: pl.DataFrame = field(default_factory=pl.DataFrame)
    error_message: str | None = None

    @classmethod
    def from_run(cls, trained: TrainedRun, name: str | None = None) -> Self:
        """Return the stored outputs of `trained`."""
        return cls(name or trained.run.name, trained.scored_predictions, trained.edits)

    def query_other_model(
        self,
        name: str,
        predict: Callable[[list[str]], ModelOutput],
        training_texts: Collection[str],
        annotated: AnnotatedData,
    ) -> "ModelOutputs":
        """Return another model's outputs on the same texts, except its own `training_texts`.

        `predict` returns null for a text that the model cannot be given.
        """
        rows = annotated.rows.filter(
            pl.col("id").is_in(self.predictions["id"].implode()),
            ~pl.col("text").is_in(list(training_texts)),
        )
        values = serialize_predictions(predict(rows["text"].to_list()))
        texts = list_texts(self.pair_predictions)
        labels_by_text = dict(zip(texts, predict(texts).labels, strict=True))
        pair_predictions = attach_predictions(self.pair_predictions, labels_by_text)
        return ModelOutputs(
            name,
            build_prediction_table(rows, values).drop_nulls("prediction"),
            pair_predictions.drop_nulls(["prediction_with", "prediction_without"]),
        )


@dataclass(frozen=True)
class Margins:
    """The challenger minus the champion, on the same dev rows.

    Attributes:
        challenger: The audit of the study's winner.
        champion: The champion's audit on today's rows.
        paired: The changes in bias and in each label's recall.
        accuracy: The change in accuracy.
        stratum_loss: The loss of stratum accuracy on the reviewed concepts, if there are any.
    """

    challenger: RunAudit
    champion: RunAudit
    paired: PairedComparison
    accuracy: Interval
    stratum_loss: float | None

    @property
    def improved_names(self) -> list[str]:
        """The concepts on which the challenger has significantly less bias, or no reliance."""
        names = [
            change.concept
            for change in self.paired.changes
            if change.concept in self._tolerances and change.outcome == "better"
        ]
        reliances = self.champion.evaluation.reliance_shortcuts
        names += [name for name in reliances if name not in self.challenger.shortcuts]
        return list(dict.fromkeys(names))

    def find_regressions(self, settings: SelectSettings) -> list[Reason]:
        """Return each way in which the challenger is worse than the budgets allow."""
        # A significant increase has nearly always failed the gate, so a large one counts too.
        names = [
            change.concept
            for change in self.paired.changes
            if change.concept in self._tolerances
            if change.outcome == "worse" or (change.change or 0) > self._tolerances[change.concept]
        ]
        names += [name for name in self.challenger.shortcuts if name not in self.champion.shortcuts]
        reasons = [Reason("more biased", concepts=list(dict.fromkeys(names)))] if names else []
        loss = -self.accuracy.value
        if self.improved_names and self.stratum_loss is not None:
            loss = min(loss, self.stratum_loss)
        # A significant loss needs less bias in return, or each champion could lose another budget.
        is_unearned_loss = (self.accuracy.ci_high or 0) < 0 and not self.improved_names
        if is_unearned_loss or is_over_budget(loss, settings.accuracy_budget):
            reasons.append(Reason("points less accurate", cost=loss))
        rare_labels = self.challenger.results["dev"].thin_labels
        for label, change in self.paired.recalls.items():
            if label not in rare_labels and is_over_budget(-change.value, settings.recall_budget):
                reasons.append(Reason("points less recall", cost=-change.value, label=label))
        return reasons

    def find_possible_regressions(self, settings: SelectSettings) -> list[Reason]:
        """Return the regressions that the confidence intervals do not rule out."""
        reasons = [
            Reason("more bias", concept=change.concept)
            for change in self.paired.changes
            if change.concept in self._tolerances
            if change.ci_high is None or change.ci_high > self._tolerances[change.concept]
        ]
        if is_over_budget(-(self.accuracy.ci_low or 0), settings.accuracy_budget):
            reasons.append(Reason("a loss beyond the budget"))
        return reasons

    @property
    def _tolerances(self) -> dict[str, float]:
        """The tolerance of each concept whose Bias@C is gated."""
        evaluation = self.challenger.evaluation
        return {
            finding.concept: finding.tolerance
            for finding in evaluation.audit.findings
            if finding.verdict != "expected"
            and finding.concept not in evaluation.accepted_associations
        }


@dataclass(frozen=True)
class ChampionComparison:
    """The champion beside the challenger. `margins` is None if they could not be compared."""

    name: str
    dev_row_count: int = 0
    margins: Margins | None = None
    error_message: str | None = None


def compare_to_champion(
    evaluator: Evaluator, audit: RunAudit, challenger: ModelOutputs, champion: ModelOutputs
) -> ChampionComparison:
    """Audit `champion` on today's rows, and compare `challenger`, whose audit is `audit`."""
    if champion.error_message:
        return ChampionComparison(champion.name, error_message=champion.error_message)
    rows_by_split = evaluator.select_held_out_rows(champion.predictions)
    if (dev_rows := rows_by_split.get("dev")) is None:
        return ChampionComparison(champion.name)
    after = evaluator.encode(dev_rows, challenger.predictions)
    before = evaluator.encode(dev_rows, champion.predictions)
    paired = evaluator.compare(dev_rows, [after], [before])
    if paired.accuracy is None:
        return ChampionComparison(champion.name, dev_rows.height)

    reviewed_names = [concept.name for concept in evaluator.gated_concepts if concept.decision]
    stratum_recalls = []
    for predictions, outputs in ((after, challenger), (before, champion)):
        evaluation = evaluate_model(evaluator, dev_rows, predictions, outputs.pair_predictions)
        recalls = map(evaluation.stratum_recalls.__getitem__, reviewed_names)
        stratum_recalls.append(compute_mean_recalls(recalls))
    new_recalls, old_recalls = stratum_recalls
    losses = [old_recalls[label] - new_recalls[label] for label in old_recalls.keys() & new_recalls]

    rows_by_split[VALIDATION_SPLIT] = evaluator.select_validation_rows([champion.predictions])
    champion_audit = audit_run(
        evaluator, audit.run, rows_by_split, champion.predictions, champion.pair_predictions
    )
    margins = Margins(
        audit, champion_audit, paired, paired.accuracy, fmean(losses) if losses else None
    )
    return ChampionComparison(champion.name, dev_rows.height, margins)


def find_incumbent(
    runs: Sequence[TrainedRun], winner_name: str, settings: SelectSettings
) -> ModelOutputs | None:
    """Return the first run of `settings.incumbent`, unless there is none or it is the winner."""
    first_run = next((item for item in runs if item.run.model == settings.incumbent), None)
    if first_run is None or first_run.run.name == winner_name:
        return None
    return ModelOutputs.from_run(first_run, f"your model {settings.incumbent!r}")


def list_training_texts(annotated_rows: pl.DataFrame, training_rows: pl.DataFrame) -> set[str]:
    """Return the texts of `training_rows`, and those of the rows that they were made from."""
    parents = annotated_rows.filter(pl.col("id").is_in(training_rows["parent_id"].implode()))
    return {*training_rows["text"], *parents["text"]}
