"""The explanation of a selection, and the next step if its winner still has a shortcut."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.study.budgets import is_over_budget
from unshortcut.study.candidates import CandidateModel
from unshortcut.study.evaluation import Evaluation
from unshortcut.study.params import SelectSettings

# The candidates that only a budget excludes, each with its cost.
CostlyCandidates = Sequence[tuple[CandidateModel, Reason]]

_STRENGTH_STEP = 1.5
_STRENGTH_RANGE = (0.1, 6.0)  # beyond it, no further step is suggested


def describe_winner(
    winner: CandidateModel,
    candidates: Sequence[CandidateModel],
    costly: CostlyCandidates,
    settings: SelectSettings,
    is_better_than_chance: bool,
) -> Message:
    """Return why `winner` was selected, and what it costs or leaves unfixed."""
    reasons: list[Message | None] = [_describe_metrics(winner, candidates)]
    less_biased = [
        (item, cost)
        for item, cost in costly
        if item.baseline and (item.bias or 0) < (winner.bias or 0)
    ]
    if less_biased and winner.baseline is None:
        best, cost = min(less_biased, key=lambda pair: pair[0].bias or 0)
        reasons.append(
            Reason("too costly", name=best.title or best.name, bias=best.bias or 0, cost=cost)
        )
    reasons.append(describe_losses(winner, settings))
    if shortcut_names := winner.evaluation.shortcuts:
        reasons.append(Reason("fails the gate", concepts=shortcut_names))
    if not is_better_than_chance:
        reasons.append(Reason("all are chance"))
    return join_reasons(*reasons)


def describe_losses(candidate: CandidateModel, settings: SelectSettings) -> Message:
    """Return a warning if the fix loses more overall accuracy or recall than the budgets."""
    reasons = []
    loss = candidate.baseline.accuracy - candidate.accuracy if candidate.baseline else 0
    if is_over_budget(loss, settings.accuracy_budget):
        reasons.append(Reason("overall cost", cost=loss, budget=settings.accuracy_budget))
    if recall_loss := check_recall_loss(candidate, settings):
        reasons.append(Reason("on held-out rows", fault=recall_loss))
    return join_reasons(*reasons)


def check_recall_loss(candidate: CandidateModel, settings: SelectSettings) -> Reason | None:
    """Return the largest loss of recall against the baseline, if it is over `recall_budget`."""
    losses = candidate.compute_recall_losses(candidate.baseline or candidate)
    loss, label = max(((loss, label) for label, loss in losses.items()), default=(0, ""))
    if is_over_budget(loss, settings.recall_budget):
        return Reason("costs recall", cost=loss, label=label, measure="recall")
    return None


def suggest_next_step(
    winner: CandidateModel, candidates: Sequence[CandidateModel], costly: CostlyCandidates
) -> Message:
    """Return the step that is most likely to remove the shortcuts of `winner`, if it has any."""
    shortcut_names = winner.evaluation.shortcuts
    if not shortcut_names:
        return ""
    if unreviewed_names := [name for name in shortcut_names if name in winner.unreviewed_names]:
        return Reason("name the concepts", concepts=unreviewed_names)
    if complete_fixes := [pair for pair in costly if not pair[0].evaluation.shortcuts]:
        best, cost = max(complete_fixes, key=lambda pair: pair[0].accuracy)
        return Reason("widen the budgets", name=best.title or best.name, cost=cost)
    costly_names = {item.name for item, _ in costly}
    acceptances = (
        suggest_acceptance(item.evaluation, item.evaluation.shortcuts)
        for item in [winner, *candidates]
        if item.name not in costly_names
    )
    acceptance = next(filter(None, acceptances), None)
    if winner.untried_methods:
        return join_reasons(Reason("add methods", methods=list(winner.untried_methods)), acceptance)
    if acceptance:
        return acceptance
    if strength := _find_next_strength(winner, candidates):
        return Reason("add a strength", strength=strength)
    names = [name for name in shortcut_names if name not in winner.evaluation.reliance_shortcuts]
    return Reason("check the labels", concepts=names) if names else Reason("try another model")


def suggest_acceptance(evaluation: Evaluation, shortcut_names: Sequence[str]) -> Reason | None:
    """Return the advice to set `accept_association`, if no shortcut shows any reliance."""
    tests = [evaluation.reliance.get(name) for name in shortcut_names]
    if tests and all(test and test.verdict != "shortcut" and not test.moves for test in tests):
        return Reason("accept the association", concepts=list(shortcut_names))
    return None


def _describe_metrics(winner: CandidateModel, candidates: Sequence[CandidateModel]) -> Message:
    name = winner.title or winner.name
    facts: dict[str, Any] = {"name": name, "accuracy": winner.accuracy, "bias": winner.bias}
    findings = [
        finding
        for run in winner.runs
        for finding in run.evaluation.audit.findings
        if finding.concept in run.targets and finding.verdict != "expected"
    ]
    if winner.bias is None:
        return Reason("most accurate" if findings else "nothing to fix", **facts)
    facts["concepts"] = list(winner.signed_biases)
    baseline = winner.baseline
    if baseline is None or baseline.bias is None:
        has_fixes = any(item.baseline for item in candidates)
        return Reason(
            "keep: no fix is better" if has_fixes else "keep: no model is better", **facts
        )
    reasons = [Reason("use", **facts, bias_before=baseline.bias, accuracy_before=baseline.accuracy)]
    if baseline.stratum_accuracy is not None and winner.stratum_accuracy is not None:
        values = {"before": baseline.stratum_accuracy, "after": winner.stratum_accuracy}
        reasons.append(Reason("stratum accuracy", **values))
    biased_names = [
        name
        for name, tolerance in {item.concept: item.tolerance for item in findings}.items()
        if fmean(item.magnitude for item in findings if item.concept == name) >= tolerance
    ]
    if biased_names:
        reasons.append(Reason("partial: bias left", concepts=biased_names))
    elif winner.training_set.partial:
        reasons.append(Reason("partial: unbalanced"))
    improved_names = (
        baseline.evaluation.reliance_shortcuts.keys() - winner.evaluation.reliance_shortcuts.keys()
    )
    improved_names.update(winner.list_changed_concepts("better"))
    if improved_names.isdisjoint(winner.signed_biases):
        reasons.append(Reason("gain may be chance"))
    return join_reasons(*reasons)


def _find_next_strength(
    winner: CandidateModel, candidates: Sequence[CandidateModel]
) -> float | None:
    """Return a strength beyond those tried, if all biases of `winner` point in that direction."""
    strength = winner.training_set.details.get("strength")
    biases = winner.significant_biases.values()
    if not (winner.fix and winner.fix.has_strength and strength and biases):
        return None
    strengths = [
        item.training_set.details["strength"]
        for item in candidates
        if item.training_set.method == winner.training_set.method
    ]
    if min(biases) > 0 and max(strengths) == strength < _STRENGTH_RANGE[1]:
        return round(strength * _STRENGTH_STEP, 2)
    if max(biases) < 0 and min(strengths) == strength > _STRENGTH_RANGE[0]:
        return round(strength / _STRENGTH_STEP, 2)
    return None
