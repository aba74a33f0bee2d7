"""Evaluating training sets in memory, by cross-fitting on the training rows."""

import polars as pl

from unshortcut.analysis.results import AuditSummary
from unshortcut.edits.planning import list_texts
from unshortcut.edits.runner import attach_predictions
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.settings import AuditSettings
from unshortcut.study.candidates import CandidateModel, EvaluatedRun
from unshortcut.study.cross_fitting import (
    PredictionValues,
    predict_out_of_fold,
    serialize_predictions,
)
from unshortcut.study.evaluation import evaluate_model
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.learners import LearnerFactory
from unshortcut.study.pairs import build_validation_pairs, select_reliance_pairs
from unshortcut.study.params import FlipSettings
from unshortcut.study.records import AnnotatedData, TrainingSetInfo
from unshortcut.study.trainer import build_examples


class FoldValidator:
    """Builds candidates. The first fold's model also predicts perturbed texts of that fold."""

    def __init__(
        self, annotated: AnnotatedData, folds: list[pl.DataFrame], factory: LearnerFactory
    ) -> None:
        self._annotated = annotated
        self._folds = folds
        self._learners = [factory.create_learner(True) for _ in folds]
        self._pairs = build_validation_pairs(
            annotated, folds[0], FlipSettings().edits, annotated.erase_rules
        )
        self._evaluator = Evaluator(annotated, AuditSettings())
        self._rows = self._evaluator.select_validation_rows([pl.concat(folds)])
        self._predictions: dict[str, LabeledPredictions] = {}
        self._pair_predictions: dict[str, pl.DataFrame] = {}

    def evaluate_training_set(
        self, info: TrainingSetInfo, rows: pl.DataFrame, baseline: CandidateModel | None = None
    ) -> CandidateModel | None:
        """Return the candidate that trains on `rows`, or None if a fold leaves too few of them."""
        pair_texts = list_texts(self._pairs)
        labels_by_text: dict[str, str] = {}

        def fit_predict(index: int, train_rows: pl.DataFrame, texts: list[str]) -> PredictionValues:
            model = self._learners[index](build_examples(train_rows, info.options))
            if index == 0 and pair_texts:
                labels_by_text.update(zip(pair_texts, model.predict(pair_texts), strict=True))
            return serialize_predictions(model.predict_batch(texts))

        tables = predict_out_of_fold(fit_predict, rows, self._folds)
        if len(tables) < len(self._folds):
            return None
        table = pl.concat(tables, how="diagonal")
        predictions = self._evaluator.encode(self._rows, table)
        pair_predictions = attach_predictions(self._pairs, labels_by_text)
        self._predictions[info.name] = self._evaluator.encode_without_scores(self._rows, table)
        self._pair_predictions[info.name] = pair_predictions
        evaluation = evaluate_model(self._evaluator, self._rows, predictions, pair_predictions)
        changes = []
        if baseline:
            before = self._predictions[baseline.name]
            changes = self._evaluator.compare(self._rows, [predictions], [before]).changes
        names = [concept.name for concept in self._annotated.info.concepts]
        runs = [EvaluatedRun(info.name, evaluation, names)]
        return CandidateModel(
            info.name, runs, info, baseline, changes, self._annotated.unreviewed_names
        )

    def audit_against_baseline(self, candidate: CandidateModel) -> AuditSummary:
        """Return the audit of `candidate` without scores, and its changes from any baseline."""
        labels = self._annotated.info.labels
        pairs = select_reliance_pairs(self._pair_predictions[candidate.name], labels)
        baseline = self._predictions[candidate.baseline.name] if candidate.baseline else None
        predictions = self._predictions[candidate.name]
        return self._evaluator.audit(self._rows, predictions, pairs, baseline=baseline).summary
