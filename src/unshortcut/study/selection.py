"""Selection, for `RobustClassifier`, `run_study` and the pipeline. It reads no test row.

It filters the candidates by the budgets, maximizes one objective, and breaks ties within one
standard error by simplicity.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Annotated, Any, ClassVar

from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import Complexity
from unshortcut.reasons import Message, Reason
from unshortcut.stored.mapping import ResultSchema, map_to_key
from unshortcut.stored.study import SelectionSchema
from unshortcut.study.budgets import is_over_budget
from unshortcut.study.candidates import CandidateModel, build_candidates
from unshortcut.study.findings import Findings
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import ReviewState, TrainingSetInfo
from unshortcut.study.scorecard import check_minimum_labels
from unshortcut.study.selection_reasons import check_recall_loss, describe_winner, suggest_next_step

UNREVIEWED_RECALL_BUDGET = 5.0  # points, for a fix of concepts that have no review decision
REFUSAL_PENALTY = 10.0  # points off the score of a candidate that promotion is likely to refuse
MAX_TIE_WIDTH = 2.5  # points; with few rows, simplicity must not excuse any amount of bias
_PROMOTION_KEYS = {"min_accuracy", "min_macro_f1", "min_recall", "accuracy_budget", "recall_budget"}


@dataclass(frozen=True)
class RankingRow:
    """One candidate's metrics on the validation rows, and why it was excluded, if it was."""

    name: str
    bias: float | None
    accuracy: float
    has_fix: Annotated[bool, map_to_key("mitigated")]
    exclusion_reason: Annotated[Message | None, map_to_key("excluded")]
    stratum_accuracy: float | None = None
    run_names: Annotated[list[str], map_to_key("cells")] = field(default_factory=list)
    score: float | None = None


@dataclass(frozen=True)
class Selection:
    """The output of the stage `select`.

    Attributes:
        winner: The first run of the selected candidate.
        candidate_name: The selected candidate.
        reason: Why it was selected.
        ranking: A row for each candidate, in the order given.
        by_model: The candidate that each model would get alone.
        advice: What to try, if the winner still has a shortcut.
        require_evidence: The setting of that name.
        review: The review state that promotion must respect.
        untried_methods: The default methods that the winner's model was not given.
        limits: The minimums and budgets of the section `select`.
    """

    stored_schema: ClassVar[type[ResultSchema]] = SelectionSchema

    winner: str
    candidate_name: Annotated[str, map_to_key("recipe")]
    reason: Message
    ranking: Annotated[list[RankingRow], map_to_key("standings")]
    by_model: dict[str, str] = field(default_factory=dict)
    advice: Message = ""
    require_evidence: bool = True
    review: ReviewState | None = None
    untried_methods: Annotated[list[str], map_to_key("untried")] = field(default_factory=list)
    limits: Annotated[dict[str, Any], map_to_key("floors")] = field(default_factory=dict)

    @property
    def settings(self) -> SelectSettings:
        """The settings that promotion applies."""
        return SelectSettings(**self.limits, require_evidence=self.require_evidence)


def select_winner(
    findings: Findings,
    settings: SelectSettings,
    methods_by_model: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> Selection:
    """Select among all candidates of a study. `methods_by_model` is as in `build_candidates`."""
    first_audit = findings.audits[0]
    labels = {label for result in first_audit.results.values() for label in result.labels}
    check_minimum_labels(settings, labels)
    by_model = build_candidates(findings, settings, methods_by_model)
    review = findings.review
    if review and not settings.require_review and first_audit.results["dev"].findings:
        review = replace(review, pending_names=[])
    return replace(
        select_model([item for group in by_model.values() for item in group], settings),
        by_model={
            model: select_model(group, settings).candidate_name for model, group in by_model.items()
        },
        review=review,
    )


def select_model(
    candidates: Sequence[CandidateModel],
    settings: SelectSettings,
    *,
    force: bool = False,
    vetoes: Mapping[str, Reason] = MappingProxyType({}),
) -> Selection:
    """Select one of `candidates`.

    Args:
        candidates: The candidates, of which at least one has no fix.
        settings: The budgets.
        force: Select a fix that has no veto, even if the validation rows exclude all of them.
        vetoes: Why other rows exclude a candidate, by its name.
    """
    # A constant model has no bias, and a high accuracy on imbalanced labels.
    better_than_chance = list(filter(_is_better_than_chance, candidates))
    acceptable = [item for item in better_than_chance if not item.unmet_minimums]
    references = acceptable or better_than_chance or candidates
    unfixed = [item for item in references if item.baseline is None] or list(references)
    costs = {
        item.name: cost for item in candidates if (cost := _check_budgets(item, unfixed, settings))
    }
    costs |= vetoes

    exclusions: dict[str, Message] = {}
    for item in candidates:
        if better_than_chance and not _is_better_than_chance(item):
            exclusions[item.name] = Reason("no better than chance")
        elif acceptable and item.unmet_minimums:
            exclusions[item.name] = item.unmet_minimums[0]
        elif reason := costs.get(item.name) or _check_benefit(item, force):
            exclusions[item.name] = reason
    over_budget = [
        item for item in candidates if exclusions.get(item.name, "") == costs.get(item.name)
    ]

    fixed = [item for item in candidates if item.baseline and item.name not in vetoes]
    competitors = fixed if force and fixed else candidates
    eligible = [item for item in competitors if item.name not in exclusions]
    refusals = {
        item.name: reason for item in candidates if (reason := _predict_refusal(item, settings))
    }
    exclusions |= _find_needless_downsampling(eligible, refusals)
    eligible = [item for item in eligible if item.name not in exclusions]
    winner = _select_simplest_leader(eligible or (fixed if force and fixed else unfixed), refusals)
    if winner.name not in refusals:
        exclusions = refusals | exclusions

    ranking = [
        RankingRow(
            item.name,
            item.bias,
            item.accuracy,
            item.baseline is not None,
            exclusions.get(item.name),
            item.stratum_accuracy,
            [run.name for run in item.runs],
            item.score,
        )
        for item in candidates
    ]
    costly = [(item, costs[item.name]) for item in over_budget]
    return Selection(
        winner.runs[0].name,
        winner.name,
        describe_winner(winner, candidates, costly, settings, bool(better_than_chance)),
        ranking,
        advice=suggest_next_step(winner, candidates, costly),
        require_evidence=settings.require_evidence,
        untried_methods=list(winner.untried_methods),
        limits=settings.model_dump(include=_PROMOTION_KEYS),
    )


def is_dominated(
    info: TrainingSetInfo, candidates: Sequence[CandidateModel], settings: SelectSettings
) -> bool:
    """Return whether `candidates`, of which the first is the baseline, make `info` not worth a fit.

    That holds for dropping rows if another fix works, and for offsets that are stronger than some
    which already reverse every bias.
    """
    baseline, *fixed = candidates
    if get_fix(info.method).complexity == Complexity.DROPS_ROWS:
        return any(
            item.halves_bias
            and not _check_budgets(item, [baseline], settings)
            and not _check_benefit(item, False)
            and not _predict_refusal(item, settings)
            for item in fixed
        )
    return any(
        item.training_set.method == info.method
        and item.training_set.details["strength"] < info.details["strength"]
        and all(estimates[0].value < 0 for estimates in item.signed_biases.values())
        for item in fixed
        if "strength" in info.details
    )


def _is_better_than_chance(candidate: CandidateModel) -> bool:
    return all(run.evaluation.audit.beats_chance for run in candidate.runs)


def _check_budgets(
    candidate: CandidateModel, unfixed: Sequence[CandidateModel], settings: SelectSettings
) -> Reason | None:
    """Return the first budget that `candidate` exceeds against the best of the `unfixed` models.

    A fix of reviewed concepts may lose the rows that only the shortcut got right, so it is excluded
    only for a loss that the stratum metrics show too.
    """
    accuracy_budget = settings.accuracy_budget
    if candidate.unreviewed_names and (baseline := candidate.baseline):
        recall_losses = candidate.compute_recall_losses(baseline, includes_rare_labels=True)
        accuracy_loss = baseline.accuracy - candidate.accuracy
        if reason := _check_losses(
            accuracy_loss, recall_losses, accuracy_budget, UNREVIEWED_RECALL_BUDGET
        ):
            return reason
    reference = max(unfixed, key=lambda item: item.accuracy)
    accuracy_loss = reference.accuracy - candidate.accuracy
    recall_losses = candidate.compute_recall_losses(reference)
    if candidate.unreviewed_names or not all(
        item.stratum_recalls for item in [candidate, *unfixed]
    ):
        return _check_losses(accuracy_loss, recall_losses, accuracy_budget, settings.recall_budget)
    reference = max(unfixed, key=lambda item: item.stratum_accuracy or 0)
    mean_recall = reference.stratum_accuracy or 0
    stratum_gain = (candidate.stratum_accuracy or 0) - mean_recall
    # A shortcut inflates the recall of the label that it favours. So a label is held only to the
    # mean recall, less twice what the fix adds to that mean.
    min_recalls = {
        label: min(recall, mean_recall) - 2 * max(stratum_gain, 0)
        for label, recall in reference.stratum_recalls.items()
    }
    recall_losses = {
        label: min(recall_losses[label], min_recalls[label] - candidate.stratum_recalls[label])
        for label in recall_losses.keys() & min_recalls.keys() & candidate.stratum_recalls.keys()
    }
    accuracy_loss = min(accuracy_loss, -stratum_gain)
    return _check_losses(
        accuracy_loss, recall_losses, accuracy_budget, settings.recall_budget, "group-balanced "
    )


def _check_losses(
    accuracy_loss: float,
    recall_losses: Mapping[str, float],
    accuracy_budget: float,
    recall_budget: float,
    metric_prefix: str = "",
) -> Reason | None:
    if is_over_budget(accuracy_loss, accuracy_budget):
        return Reason("costs accuracy", cost=accuracy_loss, measure=f"{metric_prefix}accuracy")
    loss, label = max(((loss, label) for label, loss in recall_losses.items()), default=(0, ""))
    if is_over_budget(loss, recall_budget):
        return Reason("costs recall", cost=loss, label=label, measure=f"{metric_prefix}recall")
    return None


def _check_benefit(candidate: CandidateModel, force: bool) -> Reason | None:
    """Return why the fix of `candidate` does not improve on its baseline, if it does not."""
    baseline = candidate.baseline
    if baseline is None:
        return None
    if not baseline.biased_names and not force:
        return Reason("not needed")
    removes_shortcut = len(candidate.biased_names) < len(baseline.biased_names)
    if not removes_shortcut and (candidate.bias or 0) >= (baseline.bias or 0):
        return Reason("no less biased")
    if worsened_names := candidate.list_changed_concepts("worse"):
        return Reason("worsens concepts", concepts=worsened_names)
    if candidate.training_set.details.get("tightens_ties"):
        return Reason("raises association")
    if candidate.unreviewed_names and not (removes_shortcut or candidate.halves_bias):
        return Reason("leaves over half")
    return None


def _predict_refusal(candidate: CandidateModel, settings: SelectSettings) -> Reason | None:
    """Return any shortcut or loss of recall on the validation rows that promotion refuses."""
    if candidate.biased_names:
        return Reason("has shortcuts", concepts=candidate.biased_names)
    return check_recall_loss(candidate, settings)


def _find_needless_downsampling(
    candidates: Sequence[CandidateModel], refusals: Mapping[str, Reason]
) -> dict[str, Reason]:
    """Exclude each fix that drops rows, if another halves the bias and is as likely to pass."""
    dropping_names = [
        item.name
        for item in candidates
        if item.fix and item.fix.complexity == Complexity.DROPS_ROWS
    ]
    alternatives = [
        item for item in candidates if item.halves_bias and item.name not in dropping_names
    ]
    return {
        name: Reason("drops rows")
        for name in dropping_names
        if any(name in refusals or item.name not in refusals for item in alternatives)
    }


def _select_simplest_leader(
    candidates: Sequence[CandidateModel], refusals: Mapping[str, Reason]
) -> CandidateModel:
    def compute_objective(candidate: CandidateModel) -> float:
        return candidate.score - (REFUSAL_PENALTY if candidate.name in refusals else 0)

    leader = max(candidates, key=compute_objective)
    if leader.omits_targets:
        # Of many single-concept fixes, some score well on the other concepts by chance.
        threshold = compute_objective(leader) - 2 * leader.standard_error
        joint_fixes = [
            item
            for item in candidates
            if item.baseline and not item.omits_targets and compute_objective(item) >= threshold
        ]
        leader = max(joint_fixes, key=compute_objective, default=leader)
    threshold = compute_objective(leader) - min(leader.standard_error, MAX_TIE_WIDTH)
    ties = [
        item
        for item in candidates
        if compute_objective(item) >= threshold and item.omits_targets <= leader.omits_targets
    ]
    return min(ties, key=lambda item: (item.complexity, -compute_objective(item)))
