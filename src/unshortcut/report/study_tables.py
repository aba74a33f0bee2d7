"""The two tables of a study's first screen: the winner beside the same model without the fix."""

from collections.abc import Callable, Sequence

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.report.findings import describe_verdict, get_metric_name
from unshortcut.report.numbers import (
    MISSING,
    format_decimal,
    format_estimate,
    format_signed,
    format_with_range,
)
from unshortcut.report.tables import Row, Table
from unshortcut.study.findings import VALIDATION_SPLIT, RunAudit

_MAX_VISIBLE_CONCEPTS = 10  # a shortcut is never folded


def build_concept_table(winner: RunAudit, baseline: RunAudit) -> Table:
    """Return a row for each concept, with its reliance and Bias@C before the fix and after it."""
    split = winner.main_test
    audits = _list_audits(winner, baseline)
    metric = get_metric_name(winner.tests[split])
    header = [
        "Concept",
        "Verdict" if baseline is winner else "Verdict after",
        *_format_headings("Reliance", VALIDATION_SPLIT, audits),
        *_format_headings(metric, split, audits),
    ]
    rows = []
    for finding in baseline.evaluation.audit.rank_findings():
        name = finding.concept
        status, verdict = _describe_overall_verdict(winner, name)
        cells = [name, verdict, *(_format_reliance(audit, name) for audit in audits)]
        cells += [_format_bias(audit.get_finding(split, name)) for audit in audits]
        rows.append(Row(cells, status))
    rows.sort(key=lambda row: row.status != "shortcut")
    rows = [
        Row(row.cells, row.status, index >= _MAX_VISIBLE_CONCEPTS and row.status != "shortcut")
        for index, row in enumerate(rows)
    ]
    caption = (
        "In points, with confidence intervals; 0 is best. Reliance is how far editing the cue "
        f"shifts predictions. {metric} is how far errors shift on texts with the concept. The "
        "verdict uses the validation set and every test set."
    )
    return Table(header, rows, caption=caption, text_column_count=2)


def build_test_table(winner: RunAudit, baseline: RunAudit) -> Table:
    """Return a row for each test set, with accuracy and worst recall before the fix and after."""
    audits = _list_audits(winner, baseline)
    has_fix = baseline is not winner
    header = [
        "Test set",
        "Rows",
        *_format_headings("Accuracy", "%", audits),
        *_format_headings("Worst recall", "%", audits),
        *(["Largest loss\nof recall, %"] if has_fix else []),
    ]
    rows = []
    for split, result in winner.tests.items():
        results = [audit.tests[split] for audit in audits]
        cells = [split, f"{result.rows:,}", *(format_decimal(item.accuracy) for item in results)]
        cells += map(_format_worst_recall, results)
        rows.append(Row([*cells, _format_recall_loss(*results)] if has_fix else cells))
    counterfactuals = [audit.evaluation.counterfactual for audit in audits]
    if all(counterfactuals):
        metrics = list(filter(None, counterfactuals))
        cells = [f"{VALIDATION_SPLIT}, cues moved to another label", f"{metrics[-1].row_count:,}"]
        cells += [format_decimal(item.transplanted_accuracy) for item in metrics]
        rows.append(Row(cells + [MISSING] * (len(header) - len(cells))))
    return Table(header, rows)


def _list_audits(winner: RunAudit, baseline: RunAudit) -> list[RunAudit]:
    return [winner] if baseline is winner else [baseline, winner]


def _format_headings(metric: str, qualifier: str, audits: Sequence[RunAudit]) -> list[str]:
    if len(audits) == 1:
        return [f"{metric}\n({qualifier})"]
    return [f"{metric}\n{stage} ({qualifier})" for stage in ("before", "after")]


def _describe_overall_verdict(audit: RunAudit, concept: str) -> tuple[str, str]:
    """Return the verdict by all evidence, and a description that names where a shortcut shows."""
    evaluation = audit.evaluation
    finding = next(item for item in evaluation.audit.findings if item.concept == concept)
    if finding.verdict == "shortcut":
        details = describe_verdict(finding).removeprefix("shortcut")
        if not details:
            source = " in probabilities" if finding.evidence == "scores" else ""
            details = f" (bias {format_signed(finding.bias)}{source})"
        return "shortcut", f"shortcut on {VALIDATION_SPLIT}{details}"
    if concept in evaluation.shortcuts:
        return "shortcut", f"shortcut with other concepts on {VALIDATION_SPLIT}"
    if split := audit.shortcuts_on_test.get(concept):
        return "shortcut", f"shortcut on {split}"
    descriptions = {"inconclusive": "no shortcut shown", "accepted": "association accepted"}
    return finding.verdict, descriptions.get(finding.verdict, describe_verdict(finding))


def _format_reliance(audit: RunAudit, concept: str) -> str:
    result = audit.evaluation.reliance.get(concept)
    return format_estimate(result.decisive.size, "\n") if result and result.decisive else MISSING


def _format_bias(finding: BiasResult) -> str:
    return format_with_range(finding.bias, finding.ci_low, finding.ci_high, "\n")


def _select_label(result: AuditSummary, get_value: Callable[[str], float]) -> str:
    """Return the label with the lowest value, among those with enough rows if there are any."""
    labels = [label for label in result.recalls if label not in result.thin_labels]
    return min(labels or result.recalls, key=get_value)


def _format_worst_recall(result: AuditSummary) -> str:
    label = _select_label(result, result.recalls.__getitem__)
    return f"{result.recalls[label]:.1f} ({label})"


def _format_recall_loss(before: AuditSummary, after: AuditSummary) -> str:
    label = _select_label(after, lambda label: after.recalls[label] - before.recalls[label])
    if after.recalls[label] >= before.recalls[label]:
        return "none"
    return f"{before.recalls[label]:.1f} to {after.recalls[label]:.1f} ({label})"
