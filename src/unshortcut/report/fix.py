"""The report of `RobustClassifier.fit` and of `rebalance`: as text, as a page and as a plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.errors import format_count, format_values
from unshortcut.evidence.selection_metrics import HeldOutMetrics
from unshortcut.reasons import join_reasons
from unshortcut.report.findings import get_metric_name
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import format_decimal
from unshortcut.report.pages import render
from unshortcut.report.plots import create_axes
from unshortcut.report.tables import Row, Table
from unshortcut.report.text import format_name
from unshortcut.study.fit_record import SELECTED, FitRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONCEPT_COLUMNS = (
    *("concept", "bias_before", "bias_after", "lean_before", "lean_after"),
    *("verdict_before", "verdict_after", "outcome"),
)
_COLORS = {"before": "#d9822b", "after": "#2f6db5"}
_MAX_PLOTTED_ROWS = 25
_MAX_RECALL_ROWS = 8
_LEGEND_POSITION = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def format_headline(record: FitRecord) -> str:
    """Return the selected method and the concepts that it treats."""
    if record.method == "original":
        return "Trained with no fix"
    strength = f" at strength {record.strength:g}" if record.strength else ""
    return f"Trained with {record.method}{strength}, against {format_values(record.concepts)}"


def list_paragraphs(record: FitRecord) -> list[str]:
    """Return the reason for the selection, and the limits of its evidence."""
    paragraphs = [format_message(join_reasons(record.reason, *record.notes))]
    if record.before is None and record.concepts:
        paragraphs.append("There is no validation set, so the effect is not measured. Set `folds`.")
    if record.before is None or record.after is None:
        return paragraphs
    baseline = record.trials[0]
    selected = next(trial for trial in record.trials if trial.standing == SELECTED)
    if not record.metrics or record.metrics[0].counterfactual is None:
        paragraphs.append(
            f"Group-balanced accuracy goes from {baseline.stratum_accuracy:.1f} to "
            f"{selected.stratum_accuracy:.1f}%, and overall accuracy from {baseline.accuracy:.1f} "
            f"to {selected.accuracy:.1f}%."
        )
    paragraphs.append(
        f"The validation set has {format_count(record.before.rows, 'row')}. It shares the skew of "
        "the training rows, which favours a shortcut. It also selected the fix, so confirm the "
        "result on a test set."
    )
    if names := [item.concept for item in record.after.findings if item.verdict == "shortcut"]:
        paragraphs.append(f"The fix is partial: the audit still flags {format_values(names)}.")
    return paragraphs


def list_metric_rows(metrics: Sequence[HeldOutMetrics]) -> list[tuple[str, float, float | None]]:
    """Return each metric's name and values. `metrics` has the baseline's, and then any fix's."""
    if not metrics:
        return []
    recalls = metrics[0].recalls
    labels_by_loss = sorted(recalls, key=lambda label: metrics[-1].recalls[label] - recalls[label])
    labels = sorted(labels_by_loss[:_MAX_RECALL_ROWS])
    before = _label_metrics(metrics[0], labels)
    after = _label_metrics(metrics[1], labels) if len(metrics) > 1 else {}
    return [(name, value, after.get(name)) for name, value in before.items()]


def _label_metrics(metrics: HeldOutMetrics, labels: Sequence[str]) -> dict[str, float]:
    values = {}
    counterfactual = metrics.counterfactual
    if counterfactual:
        name = "Reliance: predictions that change when the cues are moved"
        values[name] = counterfactual.change_rate.value
    if metrics.accuracy is not None:
        values["Accuracy on the validation set"] = metrics.accuracy
    if counterfactual:
        name = f"Accuracy on {counterfactual.row_count:,} texts that have a cue or get one"
        values[name] = counterfactual.accuracy
        values["The same, with the cues removed"] = counterfactual.erased_accuracy
        name = "The same, with the cues moved to another label"
        values[name] = counterfactual.transplanted_accuracy
    if metrics.out_of_domain_accuracy is not None:
        values["Accuracy on the rows from another source"] = metrics.out_of_domain_accuracy
    return values | {f"Recall of {format_name(label)}": metrics.recalls[label] for label in labels}


def build_metrics_table(metrics: Sequence[HeldOutMetrics]) -> Table:
    """Return the table of `list_metric_rows`."""
    rows = [
        Row([name, format_decimal(before), format_decimal(after)])
        for name, before, after in list_metric_rows(metrics)
    ]
    return Table(["In percent", "Before", "After"], rows)


def list_concept_rows(record: FitRecord) -> list[dict[str, Any]]:
    """Return the values of `CONCEPT_COLUMNS` for each concept."""
    changes = record.after.changes if record.after else []
    outcomes = {change.concept: change.outcome for change in changes}
    before = _index_findings(record.before)
    after = _index_findings(record.after)
    rows = []
    for name in record.concepts:
        findings = [before.get(name), after.get(name)]
        values = (
            name,
            *(finding and finding.bias for finding in findings),
            *record.leans.get(name, (None, None)),
            *(finding and finding.verdict for finding in findings),
            outcomes.get(name),
        )
        rows.append(dict(zip(CONCEPT_COLUMNS, values, strict=True)))
    return rows


def render_fix(record: FitRecord, *, is_fragment: bool = False) -> str:
    """Return a page, or a fragment without styles, which would also change a notebook's."""
    return render(
        "fix_tables.html.jinja" if is_fragment else "fix.html.jinja",
        record=record,
        headline=format_headline(record),
        paragraphs=list_paragraphs(record),
        rows=list_concept_rows(record),
        metrics_table=build_metrics_table(record.metrics),
        findings_by_stage={
            "before": _index_findings(record.before),
            "after": _index_findings(record.after),
        },
    )


def render_rebalanced_page(note: str, strata: pl.DataFrame) -> str:
    """Return a page with the table `strata` of a rebalanced training set."""
    return render("rebalanced.html.jinja", note=note, rows=strata.to_dicts())


def plot_fix(record: FitRecord) -> "Figure":
    """Return a figure of each concept's bias before the fix and after it."""
    ranked = record.before.rank_findings() if record.before else []
    names = [finding.concept for finding in ranked[:_MAX_PLOTTED_ROWS]]
    axes = create_axes(names, format_headline(record))
    if record.before is None:
        axes.text(0.5, 0.5, "Not measured", ha="center", transform=axes.transAxes)
        return axes.figure
    for stage, summary, offset in (("before", record.before, -0.12), ("after", record.after, 0.12)):
        by_name = _index_findings(summary)
        findings = [by_name[name] for name in names if name in by_name]
        findings = [finding for finding in findings if finding.ci_low is not None]
        if not findings:
            continue
        positions = [names.index(finding.concept) + offset for finding in findings]
        lows = [finding.ci_low for finding in findings]
        highs = [finding.ci_high for finding in findings]
        biases = [finding.bias for finding in findings]
        axes.hlines(positions, lows, highs, _COLORS[stage])
        axes.plot(biases, positions, "o", color=_COLORS[stage], label=stage)
        axes.legend(**_LEGEND_POSITION)
    metric = get_metric_name(record.before)
    axes.set_xlabel(f"{metric} on the validation set, in points, with 95% confidence intervals")
    return axes.figure


def plot_rebalanced(strata: pl.DataFrame) -> "Figure":
    """Return a figure of each concept's weight within each label, before and after rebalancing."""
    strata = strata.head(_MAX_PLOTTED_ROWS)
    names = [f"{concept}: {label}" for concept, label in strata["concept", "label"].iter_rows()]
    axes = create_axes(names, "Rows with the concept, by label", "Percent of the label's weight")
    for stage, offset in (("before", -0.2), ("after", 0.2)):
        positions = [index + offset for index in range(len(names))]
        values = strata[f"share_{stage}"].fill_null(0)
        axes.barh(positions, values, 0.4, color=_COLORS[stage], label=stage)
    axes.legend(**_LEGEND_POSITION)
    return axes.figure


def _index_findings(summary: AuditSummary | None) -> dict[str, BiasResult]:
    return {finding.concept: finding for finding in summary.findings} if summary else {}
