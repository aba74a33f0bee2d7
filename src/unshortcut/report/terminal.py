"""An audit in the terminal."""

from dataclasses import replace

from rich.padding import Padding
from rich.text import Text

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.evidence.gate import GateResult
from unshortcut.report import audit_tables, findings
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import format_decimal
from unshortcut.report.packs import build_pack_tables
from unshortcut.report.tables import STYLES, create_console, print_tables
from unshortcut.report.text import escape_controls

_MAX_DETAILED_FINDINGS = 20
_MAX_LABEL_ROWS = 10


def print_audit(summary: AuditSummary, gate: GateResult | None) -> None:
    """Print the table of findings, the details of those that need attention, and any `gate`."""
    console = create_console()

    def print_line(text: str = "", style: str = "", indent: int = 0) -> None:
        line = Text(escape_controls(text), style)
        console.print(Padding(line, (0, 0, 0, indent), expand=False) if indent else line)

    print_line(f"{findings.format_headline(summary)}.", "bold")
    for line in [findings.describe_rows(summary), *map(format_message, summary.notes)]:
        print_line(line)
    print_tables([audit_tables.build_findings_table(summary)], console)
    detailed = list(filter(_has_details, summary.rank_findings()))
    for finding in detailed[:_MAX_DETAILED_FINDINGS]:
        print_line()
        print_line(f"{finding.concept}: {finding.verdict}", STYLES.get(finding.verdict, "bold"))
        for line in _list_details(finding):
            print_line(line, indent=2)
        if finding.verdict == "shortcut" and len(finding.labels) <= _MAX_LABEL_ROWS:
            print_tables([audit_tables.build_labels_table(finding)], console)
    if omitted_count := len(detailed[_MAX_DETAILED_FINDINGS:]):
        print_line(f"The details of {omitted_count} more concepts are in --json and --html.")
    tables = [table for finding in summary.findings for table in build_pack_tables(finding)]
    tables += [audit_tables.build_feature_table(item, summary.labels) for item in summary.families]
    if summary.changes:
        table = audit_tables.build_changes_table(summary.changes)
        title = "Against the baseline, on the same rows"
        tables.append(replace(table, title=title, caption=findings.describe_baseline(summary)))
    print_tables(tables, console)
    if gate:
        print_line()
        print_line(findings.describe_gate(gate), "bold")


def _has_details(finding: BiasResult) -> bool:
    return bool(
        finding.is_flagged
        or finding.verdict == "inconclusive"
        or finding.matched_words
        or finding.warnings
        or finding.tag_check
        or finding.wrong_tags_allowed is not None
    )


def _list_details(finding: BiasResult) -> list[str]:
    lines = [
        findings.explain_finding(finding),
        findings.describe_accuracy_gap(finding),
        findings.describe_error_rates(finding),
        *map(format_message, finding.warnings),
    ]
    if finding.is_flagged or finding.matched_words:
        accuracy = format_decimal(finding.worst_group_accuracy)
        lines.append(f"Worst-group accuracy {accuracy}%. {findings.describe_tag_source(finding)}")
    if findings.can_be_expected(finding):
        lines.append(findings.format_expected_question(finding))
    return list(filter(None, lines))
