"""A study of one model in memory, as `RobustClassifier` runs it.

For each fix it builds the training set, predicts out of fold and evaluates. It then selects one,
and trains on all rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.errors import InputError
from unshortcut.evidence.outcomes import LabeledPredictions, encode_predictions
from unshortcut.evidence.selection_metrics import HeldOutMetrics
from unshortcut.fixes import get_fix, supports_method
from unshortcut.fixes.contract import JOINT_SUFFIX, FixTask, TrainingSet
from unshortcut.fixes.settings import find_skewed_concepts
from unshortcut.models.contract import CAPABILITIES, Model
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.search.fix_targets import FixTargets
from unshortcut.study.budgets import check_ood_losses, estimate_losses
from unshortcut.study.candidates import CandidateModel
from unshortcut.study.cross_fitting import DEFAULT_FOLD_COUNT, split_folds
from unshortcut.study.fit_record import SELECTED, CandidateRow, FitRecord, FitSettings
from unshortcut.study.fold_validator import FoldValidator
from unshortcut.study.learners import LearnerFactory
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import ORIGINAL_SET, AnnotatedData, TrainingSetInfo
from unshortcut.study.selection import Selection, is_dominated, select_model
from unshortcut.study.selection_reasons import describe_losses
from unshortcut.study.trainer import build_examples
from unshortcut.study.training_sets import TrainingSetBuilder

_SINGLE_FOLD_ROW_COUNT = 20_000  # from this size, one fold has enough rows to select on


@dataclass(frozen=True)
class FitTask:
    """The model to fit, and the labelled rows from other sources, with `text` and `label`.

    Attributes:
        factory: Creates the learners of the model.
        settings: The method and its budget.
        target_rows: Rows that every candidate trains on.
        ood_rows: Rows that no candidate trains on, and that can veto a fix.
    """

    factory: LearnerFactory
    settings: FitSettings
    target_rows: pl.DataFrame | None = None
    ood_rows: pl.DataFrame | None = None


@dataclass(frozen=True)
class FitResult:
    """A selected fix.

    Attributes:
        get_model: Returns the model that is trained with it on all rows.
        record: The fix and its evidence.
        warning: What the caller must be told.
        halves_bias: Whether it removes at least half of the bias on the validation rows.
        is_limited_by_cost: Whether every fix that halves the bias was excluded.
    """

    get_model: Callable[[], Model]
    record: FitRecord
    warning: Message = ""
    halves_bias: bool = False
    is_limited_by_cost: bool = False


def fit_unreviewed(
    annotate: Callable[[list[Concept]], AnnotatedData], targets: FixTargets, task: FitTask
) -> FitResult:
    """Erase a scan's `targets`. While no fix is affordable, drop the costliest of them."""
    result = select_fix(annotate(targets.concepts), task)
    is_fixed = result.record.method != "original"
    if not is_fixed and len(result.record.trials) > 1 and (fewer := targets.drop_costliest()):
        return fit_unreviewed(annotate, fewer, task)
    notes = result.record.notes + targets.build_notes(is_fixed)
    return replace(result, record=replace(result.record, notes=notes))


def fit_reviewed(annotated: AnnotatedData, task: FitTask) -> FitResult:
    """Fix all concepts, or the first half of a scan's, repeatedly, if all would cost too much.

    A scan's concepts are ranked, so the worst shortcut is fixed even if a later decision is wrong.
    A subset replaces the partial fix of all concepts only if its own fix halves its bias.
    """
    result = select_fix(annotated, task)
    concepts = annotated.info.concepts
    count = len(concepts) if all(concept.is_suspect for concept in concepts) else 0
    while result.is_limited_by_cost and (count := count // 2):
        subset = AnnotatedData(annotated.rows, replace(annotated.info, concepts=concepts[:count]))
        subset_result = select_fix(subset, task)
        record = subset_result.record
        if subset_result.halves_bias:
            note = Reason("too costly to fix", concepts=[item.name for item in concepts[count:]])
            record = replace(record, notes=[*record.notes, note])
            return replace(
                subset_result, record=record, warning=join_reasons(subset_result.warning, note)
            )
    return result


def select_fix(annotated: AnnotatedData, task: FitTask) -> FitResult:
    """Select a fix for all concepts of `annotated`: on held-out rows, or else by a rule."""
    method = task.settings.method
    capabilities = task.factory.capabilities
    if method != "auto" and not supports_method(capabilities, method):
        missing = min(set(get_fix(method).required_capabilities) - set(capabilities))
        raise InputError(f"The method {method!r} needs {CAPABILITIES[missing]}. Try 'offset'.")
    study = _SingleModelStudy(annotated, task)
    if method == "original" or not annotated.info.concepts:
        return study.apply_unvalidated(
            [], Reason("asked for" if method == "original" else "no concept")
        )
    folds = split_folds(
        annotated.rows, _choose_fold_count(annotated, task), task.settings.settings.seed
    )
    if len({label for fold in folds for label in fold["label"].unique()}) < 2:
        return study.apply_unvalidated(*_choose_by_rule(annotated, method))
    return study.select_on_folds(FoldValidator(annotated, folds, task.factory))


class _SingleModelStudy:
    """The training sets of one call of `select_fix`, and the models trained on all their rows."""

    def __init__(self, annotated: AnnotatedData, task: FitTask) -> None:
        self._annotated = annotated
        self._task = task
        self._settings = task.settings
        self._budgets = SelectSettings(accuracy_budget=task.settings.accuracy_budget)
        # A fix must earn its place, unless the user has named both the method and the concepts.
        self._force = task.settings.method != "auto" and not annotated.unreviewed_names
        self._builder = TrainingSetBuilder(task.settings.settings, task.target_rows)
        self._builder.add(ORIGINAL_SET, TrainingSet(annotated.rows, Reason("rows unchanged")))
        self._baseline_set = self._builder.sets[0]
        self._model: tuple[str, Model] | None = None
        self._ood_predictions: dict[str, LabeledPredictions] = {}

    def apply_unvalidated(self, methods: list[str], reason: Message) -> FitResult:
        """Apply the first of `methods` that is applicable, unless `ood_rows` veto it."""
        info = self._baseline_set
        for method in methods:
            (info,) = self._build_sets([method], self._settings.strength or 1.0)
            if info.built:
                break
        warning: Message = ""
        if not info.built:
            reason = info.note
            info = self._baseline_set
        elif veto := self._check_ood(info):
            reason = warning = Reason("out-of-domain veto", fault=veto)
            info = self._baseline_set
        record = self._build_record(info, reason)
        if self._task.ood_rows is not None:
            infos = {item.name: item for item in (self._baseline_set, info)}.values()
            metrics = [HeldOutMetrics(None, {}, None, self._score_ood(item)) for item in infos]
            record = replace(record, metrics=metrics)
        return FitResult(partial(self._train, info), record, warning)

    def select_on_folds(self, validator: FoldValidator) -> FitResult:
        """Evaluate the baseline, and the fixes if it needs one. Return the best with no veto."""
        rows = self._builder.rows
        baseline = validator.evaluate_training_set(self._baseline_set, rows["original"])
        candidates = [baseline] if baseline else []
        if baseline and (baseline.biased_names or self._force):
            for info in self._build_candidate_sets(is_needed=bool(baseline.biased_names)):
                if is_dominated(info, candidates, self._budgets):
                    continue
                if candidate := validator.evaluate_training_set(info, rows[info.name], baseline):
                    candidates.append(candidate)
        if baseline is None or (self._force and len(candidates) == 1):
            methods = [self._settings.method] if self._force else []
            return self.apply_unvalidated(methods, Reason("could not be tried"))

        # Only each successive winner is trained on all rows, and scored on `ood_rows`.
        vetoes: dict[str, Reason] = {}
        while True:
            selection = select_model(candidates, self._budgets, force=self._force, vetoes=vetoes)
            winner = next(item for item in candidates if item.name == selection.candidate_name)
            if (veto := self._check_ood(winner.training_set)) is None:
                break
            vetoes[winner.name] = veto
        warning = describe_losses(winner, self._budgets)
        if vetoes and winner is baseline:
            warning = Reason("out-of-domain veto", fault=next(iter(vetoes.values())))
        record = self._describe_selection(selection, candidates, winner, warning)
        after = None if winner is baseline else validator.audit_against_baseline(winner)
        record = replace(record, before=validator.audit_against_baseline(baseline), after=after)
        is_limited = not winner.halves_bias and any(item.halves_bias for item in candidates)
        get_model = partial(self._train, winner.training_set)
        return FitResult(get_model, record, warning, winner.halves_bias, is_limited)

    def _build_candidate_sets(self, is_needed: bool) -> list[TrainingSetInfo]:
        settings = self._settings
        tries_single_fix = self._task.factory.is_slow and settings.folds is None
        methods = [settings.method]
        if settings.method == "auto":
            methods = list(settings.settings.methods[1:])
            if self._annotated.unreviewed_names:
                methods = ["blind"]
            elif tries_single_fix:
                methods = _choose_by_rule(self._annotated, "auto")[0]
        capabilities = self._task.factory.capabilities
        methods = [method for method in methods if supports_method(capabilities, method)]
        strength = settings.strength or (1.0 if tries_single_fix or not is_needed else None)
        infos = [info for info in self._build_sets(methods, strength) if info.built]
        return infos[:1] if tries_single_fix else infos

    def _build_sets(self, methods: list[str], strength: float | None) -> list[TrainingSetInfo]:
        annotated = self._annotated
        fix_task = FixTask.from_tags(
            annotated.tags, annotated.rows["text"], annotated.info.labels, self._settings.settings
        )
        infos = [
            info
            for method in methods
            for info in self._builder.apply(method, None, "original", fix_task, strength)
        ]
        if self._force and not infos[0].built:
            raise InputError(
                f"The method {methods[0]!r} cannot work here: {self._builder.failures[methods[0]]}."
            )
        return infos

    def _train(self, info: TrainingSetInfo) -> Model:
        """Train on all rows of `info`. Only the latest model is retained, to bound the memory."""
        if self._model is None or self._model[0] != info.name:
            examples = build_examples(self._builder.rows[info.name], info.options)
            self._model = info.name, self._task.factory.create_learner(False)(examples)
        return self._model[1]

    def _predict_ood(self, info: TrainingSetInfo, rows: pl.DataFrame) -> LabeledPredictions:
        if info.name not in self._ood_predictions:
            y_pred = pl.Series(self._train(info).predict(rows["text"].to_list()))
            labels = self._annotated.info.labels
            self._ood_predictions[info.name] = encode_predictions(
                rows["label"], y_pred, None, labels
            )
        return self._ood_predictions[info.name]

    def _score_ood(self, info: TrainingSetInfo) -> float | None:
        if (rows := self._task.ood_rows) is None:
            return None
        return 100 * float(self._predict_ood(info, rows).is_correct.mean())

    def _check_ood(self, info: TrainingSetInfo) -> Reason | None:
        if (rows := self._task.ood_rows) is None or info.baseline is None:
            return None
        before = self._predict_ood(self._baseline_set, rows)
        losses = estimate_losses(self._predict_ood(info, rows), before)
        return check_ood_losses(losses, self._settings.accuracy_budget)

    def _build_record(self, info: TrainingSetInfo, reason: Message) -> FitRecord:
        notes = [info.note]
        if (target_rows := self._task.target_rows) is not None:
            notes.append(Reason("target rows", count=target_rows.height))
        names = [concept.name for concept in self._annotated.info.concepts]
        method = info.method.removesuffix(JOINT_SUFFIX)
        return FitRecord(method, info.details.get("strength"), reason, names, notes, [])

    def _describe_selection(
        self,
        selection: Selection,
        candidates: list[CandidateModel],
        winner: CandidateModel,
        warning: Message,
    ) -> FitRecord:
        baseline = candidates[0]
        exclusions = {row.name: row.exclusion_reason for row in selection.ranking}
        reason = _describe_reason(winner, exclusions[winner.name], self._force)
        record = self._build_record(winner.training_set, reason)
        notes = [*record.notes, *filter(None, [warning])]
        if winner.biased_names and (failure := self._builder.failures.get("offset")):
            notes.append(Reason("no offsets", why=failure))
        if winner.baseline and winner.biased_names:
            notes += _describe_stronger_fix(winner, candidates, exclusions)
        rows = [
            CandidateRow(
                item.training_set.method.removesuffix(JOINT_SUFFIX),
                item.training_set.details.get("strength"),
                item.bias,
                item.accuracy if item.stratum_accuracy is None else item.stratum_accuracy,
                item.accuracy,
                SELECTED if item is winner else exclusions[item.name] or "",
            )
            for item in candidates
        ]
        after = {} if winner is baseline else winner.evaluation.signed_biases
        signed_biases = {
            name: (estimate.value, after[name].value if name in after else None)
            for name, estimate in baseline.evaluation.signed_biases.items()
        }
        metrics = [
            HeldOutMetrics(
                item.accuracy,
                item.recalls,
                item.evaluation.counterfactual,
                self._score_ood(item.training_set),
            )
            for item in ([baseline] if winner is baseline else [baseline, winner])
        ]
        return replace(record, notes=notes, trials=rows, leans=signed_biases, metrics=metrics)


def _choose_fold_count(annotated: AnnotatedData, task: FitTask) -> int:
    if task.settings.folds is not None:
        return task.settings.folds
    if task.factory.is_slow:
        return 1 if annotated.unreviewed_names else 0
    return DEFAULT_FOLD_COUNT if annotated.rows.height < _SINGLE_FOLD_ROW_COUNT else 1


def _choose_by_rule(annotated: AnnotatedData, method: str) -> tuple[list[str], Message]:
    """Return the methods to apply without validation, in order of preference, and the reason."""
    names = [concept.name for concept in annotated.info.concepts]
    if annotated.unreviewed_names:
        return [], Reason("cost unmeasured")
    if method != "auto":
        return [method], Reason("asked for")
    if annotated.erase_rules:
        is_span_only = len(annotated.span_only_names) == len(names)
        methods = ["blind"] if is_span_only else ["blind_offset", "blind"]
        return methods, Reason("can be erased", concepts=list(annotated.erase_rules))
    if skewed_names := find_skewed_concepts(annotated.rows, names):
        return ["offset"], Reason("associated", concepts=skewed_names)
    return [], Reason("not associated", concepts=names)


def _describe_stronger_fix(
    winner: CandidateModel,
    candidates: list[CandidateModel],
    exclusions: dict[str, Message | None],
) -> list[Reason]:
    """Name the least biased of the excluded fixes that halve the bias of `winner`, if any."""
    stronger_fixes = [
        item
        for item in candidates
        if exclusions[item.name] and item.bias is not None and 2 * item.bias < (winner.bias or 0)
    ]
    if not stronger_fixes:
        return []
    best = min(stronger_fixes, key=lambda item: item.bias or 0)
    method = best.training_set.method.removesuffix(JOINT_SUFFIX)
    return [Reason("stronger fix", method=method, bias=best.bias, cost=exclusions[best.name])]


def _describe_reason(winner: CandidateModel, exclusion: Message | None, force: bool) -> Message:
    if winner.baseline and force:
        is_excluded = exclusion and winner.bias is not None
        return join_reasons(
            Reason("asked for"),
            Reason("on held-out rows", fault=exclusion) if is_excluded else None,
        )
    if winner.baseline:
        return Reason("best tried")
    if winner.biased_names:
        advice = Reason("name it" if winner.unreviewed_names else "raise the budget")
        return join_reasons(Reason("no fix helps", concepts=winner.biased_names), advice)
    tested_names = list(winner.signed_biases)
    untested_names = [name for name in winner.runs[0].targets if name not in tested_names]
    return join_reasons(
        Reason("no clear bias", concepts=tested_names) if tested_names else None,
        Reason("bias untested", concepts=untested_names) if untested_names else None,
    )
