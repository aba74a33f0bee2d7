"""An audit as a page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from unshortcut.analysis.misclassified import MisclassifiedRow
from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.concepts.concept import TAGGER_SOURCES
from unshortcut.concepts.topics import Topic
from unshortcut.evidence.gate import Decision, GateResult
from unshortcut.report import effects, findings
from unshortcut.report.effects import LabelErrorRates
from unshortcut.report.numbers import format_estimate
from unshortcut.report.pages import render
from unshortcut.report.summary import Chart, Summary
from unshortcut.report.text import join_names, join_sentences

Examples = Mapping[str, Sequence[MisclassifiedRow]]  # by concept


def render_audit_page(
    name: str,
    gate: GateResult,
    result: AuditSummary,
    examples: Examples,
    topics: Sequence[Topic] = (),
    *,
    shows_gate: bool = False,
) -> str:
    """Render an audit. `gate` decides the first screen, and `shows_gate` adds its own card."""
    return render(
        "audit.html.jinja",
        name=name,
        gate=gate if shows_gate else None,
        summary=_build_summary(result, gate, examples),
        result=result,
        examples=examples,
        topics=topics,
    )


def _build_summary(result: AuditSummary, gate: GateResult, examples: Examples) -> Summary:
    ranked = result.rank_findings()
    shortcuts = [finding for finding in ranked if finding.verdict == "shortcut"]
    decision, reason, next_step = _describe_decision(result, gate, shortcuts)
    accuracy = f"Accuracy is {result.accuracy:.1f}% on {result.rows:,} texts."
    if result.baseline:
        accuracy += f" That is {format_estimate(result.baseline.gain)} points against the baseline."
    summary = Summary(decision, findings.format_headline(result), reason, next_step, accuracy)
    if shortcuts:
        return replace(
            summary,
            effects=list(map(effects.describe_bias_effect, shortcuts)),
            quotes=effects.build_quotes(shortcuts[0], examples.get(shortcuts[0].concept, ())),
            chart=_build_chart(shortcuts[0], result),
        )
    improved_names = [change.concept for change in result.changes if change.outcome == "better"]
    charted = [finding for finding in ranked if finding.concept in improved_names] or ranked
    return replace(
        summary,
        accuracy=join_sentences(accuracy, effects.describe_worst_gap(result.findings)),
        chart=_build_chart(charted[0], result) if charted else None,
    )


def _describe_decision(
    result: AuditSummary, gate: GateResult, shortcuts: Sequence[BiasResult]
) -> tuple[Decision, str, str]:
    """Return the decision, its reason and the next step."""
    if shortcuts:
        names = join_names([finding.concept for finding in shortcuts])
        reason = f"The model's errors are associated with {names}."
        if gate.passed:
            reason += " The baseline's are too, and so the gate passes."
        return "do not ship", reason, findings.FIX_ADVICE
    if not result.beats_chance:
        reason = "It is not clearly better than chance."
        return "do not ship", reason, findings.list_next_steps(result)[0]
    gated = [item for item in result.findings if item.verdict not in ("expected", "accepted")]
    uncertain_names = [item.concept for item in gate.underpowered]
    uncertain_names += [item.concept for item in gated if _needs_checked_tags(item)]
    uncertain_names = list(dict.fromkeys(uncertain_names))
    gate_reasons = findings.describe_gate_reasons(gate)
    is_worse = any(change.outcome in ("worse", "new shortcut") for change in result.changes)
    if not gate.passed and (is_worse or (result.baseline and not uncertain_names)):
        return "do not ship", gate_reasons, "Keep the baseline."
    if uncertain_names or not gate.passed:
        reason = f"These rows cannot rule out a large shortcut on {join_names(uncertain_names)}."
        next_step = "Add test rows that have each concept under every label, and audit again."
        return "not enough evidence", reason if uncertain_names else gate_reasons, next_step
    sentences = []
    if accepted_names := [item.concept for item in result.findings if item.verdict == "accepted"]:
        sentences.append(f"The association with {join_names(accepted_names)} is accepted.")
    if gated:
        names = join_names([finding.concept for finding in gated])
        sentences.append(f"A large shortcut on {names} is ruled out.")
    if any(finding.wrong_tags_allowed is not None for finding in gated):
        sentences.append("That assumes that the unchecked automatic tags are right.")
    next_step = "Scan for shortcuts that nobody has named, and keep this audit as a gate in CI."
    return "ship", join_sentences(*sentences, "No other concept was tested."), next_step


def _needs_checked_tags(finding: BiasResult) -> bool:
    """Wrong tags shrink a bias, so with unchecked automatic tags only "clear" is enough."""
    is_unchecked = finding.tag_check is None and finding.source_kind in TAGGER_SOURCES
    return is_unchecked and finding.verdict != "clear"


def _build_chart(finding: BiasResult, result: AuditSummary) -> Chart | None:
    if not result.baseline:
        return effects.build_error_chart([("", LabelErrorRates.from_finding(finding))])
    baseline_rows = [
        row.model_copy(
            update={"wrong_c": row.baseline_wrong_c, "wrong_noc": row.baseline_wrong_noc}
        )
        for row in finding.labels
    ]
    baseline = finding.model_copy(update={"labels": baseline_rows, "favours": None})
    worst = LabelErrorRates.from_finding(finding if finding.verdict == "shortcut" else baseline)
    if worst is None:
        return None
    before = LabelErrorRates.from_finding(baseline, worst.label)
    return effects.build_error_chart(
        [
            ("The baseline", replace(before, is_highlighted=False) if before else None),
            ("This model", LabelErrorRates.from_finding(finding, worst.label)),
        ]
    )
