"""The one decision whether a study's winner is promoted. Test rows can veto it, and no more."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Literal

from unshortcut.analysis.audit import find_model_failures
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR
from unshortcut.evidence.gate import ACCURACY_BUDGET, Decision
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.study.budgets import find_significant_losses, is_over_budget
from unshortcut.study.champion import ChampionComparison, Margins
from unshortcut.study.findings import VALIDATION_SPLIT, RunAudit
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import ReviewState
from unshortcut.study.scorecard import find_unmet_minimums
from unshortcut.study.selection import Selection
from unshortcut.study.selection_reasons import suggest_acceptance

PromotionOutcome = Literal["proven", "unproven", "refused"]
_MAX_REPORTED_FAILURES = 3
_MAX_REPORTED_BIASES = 2  # the report has a table of all concepts


@dataclass(frozen=True)
class Promotion:
    """The decision on a study's winner.

    Attributes:
        outcome: "proven" if every concept is clear, "unproven" for any other promotion, or
            "refused".
        reason: Why.
        decision: What the report's first screen says.
        advice: The next step, unless the decision is to ship.
        final: False if another run on the same evidence could decide differently.
        champion_fault: Why the champion fails the gate on today's rows, if it does.
    """

    outcome: PromotionOutcome
    reason: Message
    decision: Decision = "ship"
    advice: Message = ""
    final: bool = True
    champion_fault: Message = ""

    @property
    def promoted(self) -> bool:
        """Whether the winner becomes the champion."""
        return self.outcome != "refused"


def decide_promotion(
    challenger: RunAudit, selection: Selection, champion: ChampionComparison | None = None
) -> Promotion:
    """Decide on `challenger` by the gate and the budgets, and then against any `champion`."""
    promotion = _check_model(challenger, selection)
    if champion is None or promotion.decision == "needs review":
        return promotion
    champion_name = Reason("the champion", name=champion.name, rows=champion.dev_row_count)
    if margins := champion.margins:
        return _check_margins(promotion, margins, selection, champion.name, champion_name)
    if not promotion.promoted:
        return promotion
    if champion.error_message:
        reason = Reason("champion unavailable", fault=champion.error_message)
        return Promotion(
            "refused", reason, "not enough evidence", Reason("repair the champion"), final=False
        )
    reason = Reason("too few to compare", champion=champion_name)
    return Promotion(
        "refused", reason, "not enough evidence", Reason("add rows new to the champion")
    )


def _check_model(audit: RunAudit, selection: Selection) -> Promotion:
    """Decide on `audit` without regard to any champion."""
    review = selection.review
    if review and review.pending_names:
        reason = Reason("suspects pending", concepts=review.pending_names)
        return Promotion("refused", reason, "needs review", Reason("review"))
    failure = _check_gate_failures(audit, selection)
    budget_failure = _check_budgets(audit, selection.settings)
    if failure and budget_failure:
        return replace(failure, reason=join_reasons(failure.reason, budget_failure.reason))
    return failure or budget_failure or _check_evidence(audit, selection)


def _reject(reason: Message, advice: Message) -> Promotion:
    return Promotion("refused", reason, "do not ship", advice)


def _check_gate_failures(audit: RunAudit, selection: Selection) -> Promotion | None:
    """Refuse a model that has a shortcut, is no better than chance, or misses a minimum."""
    evaluation = audit.evaluation
    if find_model_failures(evaluation.audit, ACCURACY_BUDGET):
        return _reject(_describe_gate_failure(audit), Reason("try another model"))
    if evaluation.shortcuts:
        return _reject(_describe_gate_failure(audit), selection.advice)
    for split in filter(audit.results.get, ("dev", "test")):
        if failures := find_unmet_minimums(audit.results[split], selection.settings):
            reason = Reason(
                "minimums missed", split=split, faults=failures[:_MAX_REPORTED_FAILURES]
            )
            return _reject(reason, Reason("reach the minimums"))
    if vetoes := audit.shortcuts_on_test:
        names = list(vetoes)
        reason = Reason(
            "vetoed", splits=" and ".join(dict.fromkeys(vetoes.values())), concepts=names
        )
        advice = suggest_acceptance(evaluation, names) or Reason("after a veto", concepts=names)
        methods = selection.untried_methods
        return _reject(
            reason,
            join_reasons(advice, Reason("add methods", methods=methods) if methods else None),
        )
    test = audit.tests.get("test")
    if test and (failures := find_model_failures(test, ACCURACY_BUDGET)):
        return _reject(
            join_reasons(Reason("vetoed on test"), failures[0]), Reason("check the test rows")
        )
    return None


def _check_budgets(audit: RunAudit, settings: SelectSettings) -> Promotion | None:
    """Refuse a fix that loses recall on any test set, or accuracy on one from another source.

    The split `test` shares the skew of the training rows, where a correct fix can lose accuracy.
    """
    if not audit.losses:
        return None
    confirmed_labels = [
        label
        for label, loss in audit.losses[VALIDATION_SPLIT].recalls.items()
        if is_over_budget(loss.value, settings.recall_budget)
    ]
    failures = []
    required_budgets: dict[str, int] = {}

    def add_failure(setting: str, code: str, loss: float, **facts: str) -> None:
        failures.append(Reason(code, cost=loss, **facts))
        required_budgets[setting] = max(required_budgets.get(setting, 0), ceil(loss))

    for split in audit.tests:
        losses = audit.losses[split]
        recalls = find_significant_losses(losses.recalls, settings.recall_budget, confirmed_labels)
        for label, loss in recalls.items():
            add_failure("recall_budget", "loses recall", loss, label=label, split=split)
        accuracies = find_significant_losses(losses.accuracies, settings.accuracy_budget)
        if accuracies and split != "test":
            metric = max(accuracies, key=accuracies.__getitem__)
            add_failure(
                "accuracy_budget", "loses accuracy", accuracies[metric], metric=metric, split=split
            )
    if not failures:
        return None
    settings_text = [f"`select.{name}: {value}`" for name, value in required_budgets.items()]
    return _reject(
        Reason("over budget", faults=failures[:_MAX_REPORTED_FAILURES]),
        Reason("accept the loss", settings=settings_text),
    )


def _check_evidence(audit: RunAudit, selection: Selection) -> Promotion:
    """Decide on a model that shows no failure, by whether its tests could have shown one."""
    evaluation = audit.evaluation
    findings = {finding.concept: finding for finding in evaluation.audit.findings}
    review = selection.review
    if review and all(finding.verdict == "expected" for finding in findings.values()):
        return _check_scan_power(review, selection)
    if not evaluation.gate.passed:
        advice = Reason("name a testable concept")
        return Promotion("refused", _describe_gate_failure(audit), "not enough evidence", advice)

    passed = Reason("gate passed", count=evaluation.audit.rows)
    qualify = partial(Reason, passed=passed)
    if names := list(evaluation.underpowered):
        owners = {part.name: item for item in findings.values() for part in item.parts} | findings
        tolerance = min(
            (owners.get(name) or owners[name.split("/")[0]]).tolerance for name in names
        )
        steps = [Reason("add rows", concepts=names)]
        if row_count := evaluation.required_sample_size:
            steps.append(Reason("more rows needed", count=row_count, unit="row"))
        reason = qualify("but underpowered", limit=LARGE_EFFECT_FACTOR * tolerance, concepts=names)
        return _require_evidence(reason, steps, selection)
    outcome: PromotionOutcome = "unproven"
    if evaluation.accepted_associations:
        reason = qualify("but accepted", concepts=evaluation.accepted_associations)
    elif names := [name for name, item in findings.items() if item.verdict == "inconclusive"]:
        reason = qualify("but inconclusive", concepts=names)
    elif labels := {label for item in findings.values() for label in item.labels_left_out}:
        reason = qualify("but low support", labels=sorted(labels))
    else:
        outcome = "proven"
        reason = qualify("all clear")
    return Promotion(
        outcome,
        join_reasons(
            reason, *evaluation.ungated_bias[:_MAX_REPORTED_BIASES], _describe_unreviewed(review)
        ),
    )


def _check_scan_power(review: ReviewState, selection: Selection) -> Promotion:
    """With no gated concept, the test that could have failed is the scan of the training rows."""
    search = review.search
    if search.rows_to_settle is None:
        passed = Reason("scan passed", detectable=search.detectable)
        return Promotion("unproven", join_reasons(passed, _describe_unreviewed(review)))
    reason = Reason("scan too weak", limit=LARGE_EFFECT_FACTOR * search.tolerance)
    step = Reason("more rows needed", count=search.rows_to_settle, unit="train row")
    return _require_evidence(reason, [step], selection)


def _require_evidence(reason: Reason, steps: list[Reason], selection: Selection) -> Promotion:
    if selection.require_evidence:
        advice = join_reasons(*steps, Reason("accept the risk"))
        return Promotion("refused", reason, "not enough evidence", advice)
    return Promotion("unproven", reason, "not enough evidence", join_reasons(*steps))


def _check_margins(
    promotion: Promotion, margins: Margins, selection: Selection, name: str, description: Reason
) -> Promotion:
    """Revise `promotion` by the comparison. If both fail, the clearly better one stands."""
    settings = selection.settings
    champion_promotion = _check_model(margins.champion, selection)
    # The champion has no cross-fitted rows, so it alone can lack evidence.
    neither_passes = not (champion_promotion.promoted or promotion.promoted)
    if champion_promotion.decision == "do not ship" or neither_passes:
        failure = Reason("champion fails", name=name, reason=champion_promotion.reason)
        promotion = replace(promotion, champion_fault=failure)
    if not promotion.promoted and (
        not neither_passes or _check_budgets(margins.challenger, settings)
    ):
        return promotion

    regressions = margins.find_regressions(settings)
    challenger_failure_count, champion_failure_count = (
        len(find_unmet_minimums(audit.results["dev"], settings))
        for audit in (margins.challenger, margins.champion)
    )
    code = "fairer than the champion" if margins.improved_names else "beside the champion"
    difference = Reason(
        code, champion=description, gain=margins.accuracy.value, concepts=margins.improved_names
    )
    if neither_passes:
        is_ahead = margins.improved_names or (margins.accuracy.ci_low or 0) > 0
        if regressions or not is_ahead or challenger_failure_count > champion_failure_count:
            return replace(
                promotion, reason=join_reasons(promotion.reason, Reason("not clearly better"))
            )
        reason = join_reasons(promotion.reason, difference, Reason("the better stands"))
        return replace(promotion, outcome="unproven", reason=reason)
    # A champion that misses a minimum sets no bar.
    if regressions and not champion_failure_count:
        refusal = _reject(
            Reason("worse than the champion", champion=description, faults=regressions),
            Reason("choose by hand" if promotion.champion_fault else "keep the champion"),
        )
        return replace(refusal, champion_fault=promotion.champion_fault)
    promotion = replace(promotion, reason=join_reasons(promotion.reason, difference))
    if risks := margins.find_possible_regressions(settings):
        reason = join_reasons(promotion.reason, Reason("cannot rule out", doubts=risks))
        return replace(promotion, outcome="unproven", reason=reason)
    return promotion


def _describe_gate_failure(audit: RunAudit) -> Message:
    evaluation = audit.evaluation
    reasons = [] if evaluation.gate.passed else list(evaluation.gate.reasons)
    if evaluation.joint_shortcuts:
        reasons.append(Reason("joint shortcut", concepts=evaluation.joint_shortcuts))
    return join_reasons(Reason("gate failed"), *reasons)


def _describe_unreviewed(review: ReviewState | None) -> Reason | None:
    if review is None or not review.unreviewed:
        return None
    max_reliance = max(review.unreviewed.values())
    return Reason("not reviewed", concepts=list(review.unreviewed), reliance=max_reliance)
