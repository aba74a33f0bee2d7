"""The tables of an audit, for the terminal and the pages."""

from collections.abc import Sequence

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.evidence.comparison import EffectChange
from unshortcut.report.findings import (
    describe_categorical_feature,
    describe_verdict,
    get_metric_name,
)
from unshortcut.report.numbers import (
    MISSING,
    format_decimal,
    format_p_value,
    format_range,
    format_signed,
    format_with_range,
)
from unshortcut.report.tables import Row, Table
from unshortcut.stored.bias import CategoricalFeatureSchema
from unshortcut.stored.findings import ChangeSchema

_MAX_VISIBLE_RATES = 60


def build_findings_table(summary: AuditSummary) -> Table:
    """Return a row for each concept, the most severe first."""
    metrics = [get_metric_name(summary), "95% CI", "p-value", "Acc@C", "Acc@NoC"]
    rows = [
        Row(
            [
                finding.concept,
                describe_verdict(finding),
                finding.favours or MISSING,
                format_signed(finding.bias),
                format_range(finding.ci_low, finding.ci_high),
                format_p_value(finding.p_adjusted),
                format_decimal(finding.acc_c),
                format_decimal(finding.acc_noc),
            ],
            finding.verdict,
        )
        for finding in summary.rank_findings()
    ]
    return Table(["Concept", "Verdict", "Favours", *metrics], rows, text_column_count=3)


def build_labels_table(finding: BiasResult) -> Table:
    """Return each label's recall with the concept and without it."""
    header = ["Label", "Rows with", "Recall", "Rows without", "Recall", "Difference"]
    has_effects = any(row.pull for row in finding.labels)
    rows = []
    for row in finding.labels:
        cells = [
            row.label,
            f"{row.rows_c:,}",
            format_decimal(row.acc_c),
            f"{row.rows_noc:,}",
            format_decimal(row.acc_noc),
            format_signed(row.delta),
        ]
        if effect := row.pull:
            cells.append(format_with_range(effect.value, effect.ci_low, effect.ci_high))
        elif has_effects:
            cells.append(MISSING)
        rows.append(Row(cells))
    return Table([*header, "One-vs-rest bias"] if has_effects else header, rows)


def build_changes_table(changes: Sequence[ChangeSchema | EffectChange]) -> Table:
    """Return each concept's bias beside that of the baseline."""
    rows = []
    for change in changes:
        name = change.part or change.concept
        label = change.pull_of if isinstance(change, ChangeSchema) else change.target_label
        cells = [
            f"{name} (for {label})" if label else name,
            change.outcome,
            format_signed(change.before),
            format_signed(change.after),
            format_with_range(change.change, change.ci_low, change.ci_high),
        ]
        rows.append(Row(cells, change.outcome))
    header = ["Concept", "Outcome", "Baseline", "This model", "Change in size"]
    return Table(header, rows, text_column_count=2)


def build_feature_table(feature: CategoricalFeatureSchema, labels: Sequence[str]) -> Table:
    """Return the rates for each value of a metadata column. Of two labels, the second suffices."""
    rates = [rate for rate in feature.rates if len(labels) > 2 or rate.label == labels[-1]]
    rows = [
        Row(
            [
                rate.value,
                rate.label,
                f"{rate.rows:,}",
                format_decimal(rate.recall),
                format_decimal(rate.false_positive_rate),
            ],
            is_folded=index >= _MAX_VISIBLE_RATES,
        )
        for index, rate in enumerate(rates)
    ]
    header = [feature.name, "Label", "Rows", "Recall", "False positive rate"]
    caption = describe_categorical_feature(feature)
    return Table(header, rows, f"By {feature.name}", caption, text_column_count=2)
