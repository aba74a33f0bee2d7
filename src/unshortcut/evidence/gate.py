"""The gate: pass or fail, from findings. A pass needs a test that could have failed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Annotated, Literal

from unshortcut.evidence.comparison import EffectChange
from unshortcut.evidence.findings import (
    LARGE_EFFECT_FACTOR,
    Finding,
    find_widest_test,
    is_reliance_ruled_out,
    is_within_tolerance,
)
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.stored.mapping import map_to_key

Decision = Literal["ship", "do not ship", "not enough evidence", "needs review"]
ACCURACY_BUDGET = 2.0


@dataclass(frozen=True)
class GatePolicy:
    """How strict the gate is.

    Attributes:
        fail_on_inconclusive: Fail unless every concept is clear.
        accept_weak: Pass although a large effect is not ruled out.
        accuracy_budget: The points of accuracy that a model may lose against its baseline.
    """

    fail_on_inconclusive: bool = False
    accept_weak: bool = False
    accuracy_budget: float = ACCURACY_BUDGET


@dataclass(frozen=True)
class UnderpoweredConcept:
    """A concept for which the data cannot rule out an effect of `limit` points."""

    concept: str
    limit: float
    required_sample_size: Annotated[int | None, map_to_key("more_rows")]


@dataclass(frozen=True)
class GateResult:
    """The gate's decision.

    Attributes:
        passed: Whether the model passes.
        reasons: The failures, or the limits of a pass.
        minimum_detectable_effect: The largest among the tested concepts.
        is_weak: Whether a pass comes with warnings.
        underpowered: The concepts without enough evidence, if nothing else has failed.
    """

    passed: bool
    reasons: list[Message]
    minimum_detectable_effect: Annotated[float | None, map_to_key("detectable")]
    is_weak: Annotated[bool, map_to_key("weak")] = False
    underpowered: Annotated[list[UnderpoweredConcept], map_to_key("unsettled")] = field(
        default_factory=list
    )


def check_gate(
    findings: Sequence[Finding],
    policy: GatePolicy,
    *,
    changes: Mapping[str, EffectChange] = MappingProxyType({}),
    model_failures: Sequence[Reason] = (),
    warnings: Sequence[Reason] = (),
) -> GateResult:
    """Decide whether a model passes.

    Args:
        findings: One finding per concept.
        policy: How strict to be.
        changes: By concept, the change from a baseline model. A shortcut that the baseline has too
            passes unless it has grown.
        model_failures: Failures that concern no concept, such as chance accuracy.
        warnings: Other limits of the evidence, which make a pass weak.
    """
    gated = [finding for finding in findings if finding.verdict != "expected"]
    detectable_effects = {
        finding.concept: changes.get(finding.concept, finding).minimum_detectable_effect
        for finding in gated
    }
    effects = [effect for effect in detectable_effects.values() if effect is not None]
    max_effect = max(effects, default=None)
    if failures := [*model_failures, *_find_failures(gated, policy, changes)]:
        return GateResult(False, list(failures), max_effect)

    underpowered = [item for finding in gated for item in find_underpowered(finding, changes)]
    has_rows = any(finding.spec.untested_sample_size is not None for finding in gated)
    unit = "row" if has_rows else "pair"
    evidence_warnings = [_describe_underpowered(underpowered, unit)] if underpowered else []
    if not effects:
        reason = Reason("nothing tested", unit=unit) if gated else Reason("all expected")
        return GateResult(False, [reason, *evidence_warnings], None, underpowered=underpowered)
    if underpowered and not policy.accept_weak:
        reasons = [*evidence_warnings, Reason("accept weak")]
        return GateResult(False, reasons, max_effect, underpowered=underpowered)

    untested_names = [name for name, effect in detectable_effects.items() if effect is None]
    all_warnings = [
        *evidence_warnings,
        *_list_concepts("untested", untested_names),
        *_list_concepts("old shortcut", _select_names(gated, "shortcut")),
        *warnings,
    ]
    subject = "worsening" if changes else "bias"
    reasons = [
        Reason("detectable effect", subject=subject, sizes=(min(effects), max(effects))),
        *describe_ungated_bias(gated),
        *all_warnings,
    ]
    return GateResult(True, reasons, max_effect, bool(all_warnings), underpowered)


def find_underpowered(
    finding: Finding, changes: Mapping[str, EffectChange] = MappingProxyType({})
) -> Iterator[UnderpoweredConcept]:
    """Yield the concept, and each part that requires evidence, if a large effect is possible.

    Against a baseline, it is enough to rule out a large increase.
    """
    spec = finding.spec
    limit = LARGE_EFFECT_FACTOR * spec.tolerance
    needs_bias_bound = spec.is_about_people and not spec.accepts_association
    is_decided_by_reliance = is_reliance_ruled_out(spec, finding.tests) and not needs_bias_bound
    for part in [finding] if is_decided_by_reliance else finding.iter_tree():
        change = changes.get(part.concept)
        if change and change.ci_high is not None and change.ci_high < limit:
            continue
        if part.spec.requires_evidence and part.required_sample_size is not None:
            yield UnderpoweredConcept(part.concept, limit, part.required_sample_size)


def describe_ungated_bias(findings: Iterable[Finding]) -> Iterator[Reason]:
    """State each Bias@C that a pass leaves open: accepted, or inconclusive beside reliance."""
    for finding in findings:
        test = find_widest_test(finding.bias_tests)
        is_bounded = is_within_tolerance(finding.bias_tests, finding.spec.tolerance)
        if finding.verdict == "accepted":
            code = "association accepted"
            test = next(iter(finding.shortcut_tests), test)
        elif finding.verdict == "inconclusive" and finding.reliance_tests and not is_bounded:
            code = "association inconclusive"
        else:
            continue
        if test:
            bounds = {"low": test.ci_low, "high": test.ci_high}
            yield Reason(code, concept=finding.concept, value=test.value, **bounds)


def _find_failures(
    findings: Sequence[Finding], policy: GatePolicy, changes: Mapping[str, EffectChange]
) -> list[Reason]:
    failures = []
    for outcome in ("worse", "new shortcut"):
        names = [
            finding.concept
            for finding in findings
            for part in finding.iter_tree()
            if part.concept in changes and changes[part.concept].outcome == outcome
            if not finding.spec.accepts_association
        ]
        failures += _list_concepts(outcome, list(dict.fromkeys(names)))
    shortcut_names = [name for name in _select_names(findings, "shortcut") if name not in changes]
    failures += _list_concepts("shortcut", shortcut_names)
    if policy.fail_on_inconclusive:
        failures += _list_concepts("inconclusive", _select_names(findings, "inconclusive"))
    return failures


def _select_names(findings: Sequence[Finding], verdict: str) -> list[str]:
    return [finding.concept for finding in findings if finding.verdict == verdict]


def _list_concepts(code: str, names: list[str]) -> list[Reason]:
    return [Reason(code, concepts=names)] if names else []


def _describe_underpowered(underpowered: Sequence[UnderpoweredConcept], unit: str) -> Message:
    limit = min(item.limit for item in underpowered)
    sample_size = max(item.required_sample_size or 0 for item in underpowered)
    names = [item.concept for item in underpowered]
    return join_reasons(
        Reason("not enough evidence", limit=limit, concepts=names),
        Reason("more rows needed", count=sample_size, unit=unit) if sample_size else None,
    )
