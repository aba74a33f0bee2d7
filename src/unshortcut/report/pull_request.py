"""A study's result as Markdown, for a pull request."""

import re

from unshortcut.analysis.results import AuditSummary
from unshortcut.reasons import join_reasons
from unshortcut.report.findings import describe_verdict
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import format_with_range
from unshortcut.report.text import escape_controls
from unshortcut.study.findings import RunAudit
from unshortcut.study.promotion import Promotion

_MAX_CONCEPT_ROWS = 5


def format_markdown_summary(
    winner: RunAudit, promotion: Promotion, base: RunAudit | None
) -> list[str]:
    """Return the decision and a table. `base` is the winner on the pull request's base branch."""
    audits = {"Before": base, "Now": winner} if base else {"Now": winner}
    results = [audit.tests[audit.main_test] for audit in audits.values()]
    concepts = [finding.concept for finding in results[-1].rank_findings()]
    rows = [
        ["On test", *audits],
        ["Winner", *(audit.run.title for audit in audits.values())],
        ["Accuracy", *(f"{result.accuracy:.1f}% of {result.rows:,} rows" for result in results)],
        *(
            [f"Bias on {concept}", *(_format_bias(result, concept) for result in results)]
            for concept in concepts[:_MAX_CONCEPT_ROWS]
        ),
    ]
    lines = [f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows]
    lines.insert(1, "| --- " * len(rows[0]) + "|")
    if omitted_count := len(concepts[_MAX_CONCEPT_ROWS:]):
        lines += ["", f"The report has {omitted_count} more, none with a more severe verdict."]
    reason = format_message(join_reasons(promotion.reason, promotion.advice)).replace("`", "")
    return [f"**{promotion.decision.capitalize()}.** {_escape_markdown(reason)}", "", *lines]


def _format_bias(result: AuditSummary, concept: str) -> str:
    for finding in result.findings:
        if finding.concept == concept:
            bias = format_with_range(finding.bias, finding.ci_low, finding.ci_high)
            return f"{bias}, {describe_verdict(finding)}"
    return "not tested"


def _escape_markdown(text: str) -> str:
    """Escape `text`, so that it can neither break a table nor create a link or a mention."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", escape_controls(text))
    return escaped.replace("@", "&#64;&#8203;")
