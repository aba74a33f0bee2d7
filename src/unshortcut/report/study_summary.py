"""A study's first screen, and the lines that end a run."""

from dataclasses import replace

from unshortcut.analysis.results import AuditSummary
from unshortcut.errors import format_count
from unshortcut.reasons import join_reasons
from unshortcut.report.effects import describe_worst_gap
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import MISSING
from unshortcut.report.pages import render
from unshortcut.report.scan import build_quotes, build_suspect_table
from unshortcut.report.study_tables import build_concept_table, build_test_table
from unshortcut.report.summary import Summary
from unshortcut.report.tables import Row
from unshortcut.report.text import escape_controls, format_name, join_names, join_sentences
from unshortcut.search.results import Scan
from unshortcut.study.findings import Findings, RunAudit
from unshortcut.study.promotion import Promotion

_MAX_VISIBLE_SUSPECTS = 10
_MIN_RECALL = 50  # percent; below it, most texts of a label are misclassified
_SHIP_ADVICE = "Serve it, and run the study again when new rows arrive."


def build_study_summary(
    findings: Findings, winner: RunAudit, promotion: Promotion, scan: Scan | None
) -> Summary:
    """Return the first screen. While suspects are pending, its first table lists them."""
    baseline = findings.get_baseline(winner)
    tables = [build_test_table(winner, baseline)]
    if winner.evaluation.audit.findings:
        tables.insert(0, build_concept_table(winner, baseline))
    result = winner.tests[winner.main_test]
    unbiased = [finding for finding in result.findings if finding.concept not in winner.shortcuts]
    warning = join_sentences(_describe_missed_labels(result), describe_worst_gap(unbiased))
    summary = Summary(
        promotion.decision,
        _format_headline(winner, baseline),
        reason="",
        next_step="",
        warning=warning and f"On {winner.main_test}: {warning}",
        tables=tables,
    )
    if promotion.decision == "needs review" and findings.review and scan:
        names = findings.review.pending_names
        pending = [suspect for suspect in scan.all_suspects if suspect.name in names]
        table = build_suspect_table(pending, scan, _MAX_VISIBLE_SUSPECTS)
        # The words that a decision leaves of a cluster are a new suspect, which the scan lacks.
        remainder_rows = [
            Row([name, "suspect", *[MISSING] * (len(table.header) - 2)], "suspect", is_folded=True)
            for name in names
            if name not in {suspect.name for suspect in pending}
        ]
        summary = replace(
            summary,
            headline=f"{format_count(len(names), 'suspect')} to review in train",
            tables=[replace(table, rows=[*table.rows, *remainder_rows]), *tables],
            quotes=build_quotes(pending[0])[:1] if pending else [],
        )
    return apply_promotion(summary, promotion)


def apply_promotion(summary: Summary, promotion: Promotion, registry_status: str = "") -> Summary:
    """Return `summary` with the decision of `promotion`, and what the registry made of it."""
    reason = join_reasons(promotion.champion_fault, promotion.reason, registry_status)
    return replace(
        summary,
        decision=promotion.decision,
        reason=format_message(reason),
        next_step=format_message(promotion.advice) or _SHIP_ADVICE,
    )


def format_decision(summary: Summary) -> list[str]:
    """Return the decision, its reason and the next step as lines for the terminal."""
    lines = [f"{summary.decision.capitalize()}. {summary.reason}"]
    if summary.decision != "ship":
        lines.append(f"Next step: {summary.next_step}")
    return list(map(escape_controls, lines))


def format_ending(
    summary: Summary, publication_note: str, promotion: Promotion, registry_status: str
) -> tuple[str, str]:
    """Return the last lines of a run, and the HTML of the report's final first screen."""
    summary = apply_promotion(summary, promotion, registry_status)
    text = "\n".join([escape_controls(publication_note), *format_decision(summary)])
    return text, render("summary.html.jinja", summary=summary)


def _format_headline(winner: RunAudit, baseline: RunAudit) -> str:
    subject = f"The winner, {format_name(winner.run.title)},"
    if winner.shortcuts:
        return f"{subject} has a shortcut on {join_names(winner.shortcuts)}"
    if baseline.shortcuts:
        return f"{subject} no longer shows a shortcut on {join_names(baseline.shortcuts)}"
    if not all(result.beats_chance for result in winner.tests.values()):
        return f"{subject} is not clearly better than chance on every test set"
    return f"{subject} shows no shortcut"


def _describe_missed_labels(result: AuditSummary) -> str:
    """Return a warning if most texts of a label are misclassified, which accuracy can hide."""
    labels = [label for label, recall in result.recalls.items() if recall < _MIN_RECALL]
    if not labels:
        return ""
    labels.sort(key=result.recalls.__getitem__)
    return (
        f"Most texts labelled {join_names(labels)} are misclassified. The lowest recall is "
        f"{result.recalls[labels[0]]:.0f}%."
    )
