"""The tables of a pack in an audit: a row for the pack, and for each group and member."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from unshortcut.analysis.results import BiasResult
from unshortcut.report.numbers import MISSING, format_percent, format_signed, format_with_range
from unshortcut.report.tables import Row, Table
from unshortcut.report.text import get_last_segment
from unshortcut.stored.bias import PartBiasSchema
from unshortcut.stored.findings import ChangeSchema, Level

_DEPTHS = {"pack": 0, "group": 1, "member": 2, "word": 3}
_NOTABLE_STATUSES = ("shortcut", "worse", "new shortcut", "better")


def build_pack_tables(finding: BiasResult) -> list[Table]:
    """Return the biases of the parts of `finding`, and any changes from a baseline."""
    if not finding.parts:
        return []
    caption = (
        "Each row compares its texts with all the others, with 95% confidence intervals. The "
        "verdicts are corrected for multiple testing."
    )
    rate_headings = []
    if finding.error_rates:
        rate_headings = ["False positive rate, %", "In other texts, %"]
        caption += f" The positive label is {finding.error_rates.positive_label!r}."
    bias_table = Table(
        [finding.concept, "Verdict", "Favours", "Rows", *rate_headings, "Bias"],
        list(map(_build_bias_row, finding.parts)),
        f"{finding.concept} by group and member",
        caption,
        text_column_count=3,
    )
    tables = [mark_mixed_rows(bias_table, [part.level for part in finding.parts])]
    if rows := [_build_change_row(part, part.change) for part in finding.parts if part.change]:
        header = [finding.concept, "Outcome", "Baseline", "This model", "Change in size"]
        title = f"{finding.concept} against the baseline"
        caption = "The confidence intervals are corrected for multiple testing."
        tables.append(Table(header, rows, title, caption, text_column_count=2))
    return tables


def build_part_row(path: str, level: Level, status: str, cells: Sequence[str]) -> Row:
    """Return the row of a pack's part. A member is folded unless its `status` needs attention."""
    name = get_last_segment(path)
    names = {"pack": "pooled", "group": name, "member": f"- {name}", "word": f"-- {name}"}
    is_folded = level == "member" and status not in _NOTABLE_STATUSES
    return Row([names[level], status, *cells], status, is_folded)


def mark_mixed_rows(table: Table, levels: Sequence[Level]) -> Table:
    """Display "mixed" for a clear row that contains a shortcut. `levels` has each row's level."""
    nodes = [(_DEPTHS[level], row) for level, row in zip(levels, table.rows, strict=True)]
    rows = []
    for index, (depth, row) in enumerate(nodes):
        if row.status == "clear" and _contains_shortcut(depth, nodes[index + 1 :]):
            row = replace(row, cells=[row.cells[0], "mixed", *row.cells[2:]], status="mixed")
        rows.append(row)
    if rows == table.rows:
        return table
    caption = f"{table.caption} A mixed row is clear on average, but a part of it is a shortcut."
    return replace(table, caption=caption, rows=rows)


def _contains_shortcut(depth: int, later_nodes: Sequence[tuple[int, Row]]) -> bool:
    descendants = takewhile(lambda node: node[0] > depth, later_nodes)
    return any(row.status == "shortcut" for _, row in descendants)


def _build_bias_row(part: PartBiasSchema) -> Row:
    cells = [part.favours or MISSING, f"{part.rows:,}"]
    if part.error_rates:
        rate = part.error_rates.false_positive
        cells += [format_percent(rate.with_concept), format_percent(rate.without_concept)]
    cells.append(format_with_range(part.bias, part.ci_low, part.ci_high))
    return build_part_row(part.name, part.level, part.verdict, cells)


def _build_change_row(part: PartBiasSchema, change: ChangeSchema) -> Row:
    cells = [
        format_signed(change.before),
        format_signed(change.after),
        format_with_range(change.change, change.ci_low, change.ci_high),
    ]
    return build_part_row(part.name, part.level, change.outcome, cells)
