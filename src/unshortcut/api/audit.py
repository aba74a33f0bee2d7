"""`unshortcut.audit`: the audit of labels and predictions held in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from pydantic import PrivateAttr

from unshortcut.analysis.audit import audit_outputs
from unshortcut.analysis.misclassified import MisclassifiedRow
from unshortcut.analysis.results import AuditSummary
from unshortcut.api.displayed import Displayed
from unshortcut.concepts.arguments import label_columns, resolve_entries, tag_concepts
from unshortcut.concepts.languages import AUTO
from unshortcut.data.conversion import collect_iterators, to_texts
from unshortcut.data.options import ScoreScale, parse_python_options
from unshortcut.data.row_sources import build_rows
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.errors import InputError
from unshortcut.evidence.gate import GatePolicy, GateResult
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.predicted_rows import build_rows_by_output
from unshortcut.project.named_models import open_model
from unshortcut.report.audit import render_audit_page
from unshortcut.report.findings import get_metric_name
from unshortcut.report.label_names import LabelNames
from unshortcut.report.plots import PlotInterval, plot_intervals
from unshortcut.search.settings import ScanSettings
from unshortcut.settings import parse
from unshortcut.study.tag_checks import DEFAULT_CHECK_COUNT, AuditedRows, FilledSheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class _AuditContext:
    """What a result needs for its page and its sample. It plays no part in equality."""

    gate: GateResult = field(compare=False)
    audited: AuditedRows = field(compare=False)
    examples: Mapping[str, list[MisclassifiedRow]] = field(compare=False)


class AuditResult(AuditSummary, Displayed):
    """What an audit found. Values are in percentage points, and None where they are undefined."""

    _context: _AuditContext = PrivateAttr()

    def rows_to_check(
        self, count: int = DEFAULT_CHECK_COUNT, path: str | PathLike[str] | None = None
    ) -> pl.DataFrame:
        """Return a random sample that favours the rows whose tags matter most.

        Fill in each concept's empty column from the top, and give the frame to `audit` as
        `checked`. With a `path`, it is written to that new CSV file too.
        """
        return self._context.audited.rows_to_check(count, path)

    def plot(self) -> "Figure":
        """Plot each concept's bias, with its confidence interval."""
        lines = [
            PlotInterval(
                finding.concept, finding.bias, finding.ci_low, finding.ci_high, finding.verdict
            )
            for finding in self.rank_findings()
        ]
        return plot_intervals(lines, f"{get_metric_name(self)}, in points")

    def _render_page(self) -> str:
        return render_audit_page("your rows", self._context.gate, self, self._context.examples)


def audit(
    *,
    labels: Iterable[Any],
    predictions: Iterable[Any] | None = None,
    concepts: Any,
    texts: Iterable[str | None] | None = None,
    scores: Any = None,
    model: Any = None,
    outputs: Outputs | None = None,
    budget: int = DEFAULT_QUERY_BUDGET,
    baseline: Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    independent_rows: bool = False,
    label_order: Sequence[Any] | Literal["unordered"] | None = None,
    tolerance: float = 5.0,
    tolerances: Mapping[str, float] | None = None,
    expected: Sequence[str] = (),
    no_label: Iterable[Any] = (),
    keep_labels: Iterable[Any] = (),
    one_label: Any = None,
    prediction_map: Mapping[Any, Any] | None = None,
    baseline_map: Mapping[Any, Any] | None = None,
    score_of: Any = None,
    score_scale: ScoreScale | None = None,
    encoder: str = AUTO,
    checked: Any = None,
    label_names: Mapping[Any, str] | None = None,
) -> AuditResult:
    """Test whether each concept moves a classifier's predictions towards some label.

    Args:
        labels: The true class of each row.
        predictions: The predicted class of each row. By default, the one with the highest score.
        concepts: For each name, whether each row has it: True, False, or None if unknown. With
            `texts`, a name can instead have a list of keywords or a description, and `concepts`
            can be a scan's result, a pack such as "identity", or the path of a concept file.
        texts: The texts, to check findings against length and to group equal texts.
        scores: Probabilities or logits: one column, or one per class. Columns without names are
            in sorted order, as from scikit-learn's `predict_proba`.
        model: Any form of model that `scan` takes, in place of `predictions` and `scores`.
        outputs: What the model's numbers are, as in `flip`.
        budget: How many texts the model may be given. Of more rows, a sample is audited.
        baseline: Another model's predictions for the same rows.
        groups: An id shared by rows that depend on each other, such as edits of one review.
        independent_rows: Count equal texts as separate evidence.
        label_order: The labels from lowest to highest, or "unordered". By default numbers and
            common words get their natural order, and `notes` says so.
        tolerance: The bias, in percentage points, below which it does not matter.
        tolerances: Exceptions to `tolerance`, by concept.
        expected: Concepts that should affect the label. They are measured but not judged.
        no_label: Values that mean that a row has no label, such as -1. Those rows are left out.
        keep_labels: Real classes that look like such values.
        one_label: Where rows have lists of labels, the one to audit. By default, all are.
        prediction_map: The label that each prediction, or column of scores, stands for.
        baseline_map: The same for a baseline that has codes of its own.
        score_of: The label whose probability a single column is, or "predicted".
        score_scale: "probabilities", "percentages" or "logits", where the values leave doubt.
        encoder: For described concepts, as in `tag`.
        checked: The sample from an earlier result's `rows_to_check`, filled in: a frame, or a
            file's path. The tagger learns from it, and the figures are corrected for wrong tags.
        label_names: What the result calls each label, such as {1: "toxic"}.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    raw_settings = {"tolerance": tolerance, "tolerances": tolerances or {}, "expected": expected}
    settings = parse(ScanSettings, raw_settings | {"budget": budget}, where="audit()")
    if (model is None) == (predictions is None and scores is None):
        raise InputError("Give either a `model`, or its `predictions`, its `scores` or both.")
    entries = resolve_entries(concepts)
    columns = {"labels": labels, "predictions": predictions, "scores": scores, "texts": texts}
    columns = collect_iterators(columns | {"baseline": baseline, "groups": groups})
    options = parse_python_options(
        label_order=label_order,
        no_label=no_label,
        keep_labels=keep_labels,
        one_label=one_label,
        prediction_map=prediction_map,
        baseline_map=baseline_map,
        score_of=score_of,
        score_scale=score_scale,
        independent_rows=independent_rows,
    )
    make_rows = partial(build_rows, **columns, alongside=label_columns(entries))
    adapted_model = None if model is None else open_model(model, outputs)
    by_output = build_rows_by_output(adapted_model, make_rows, options, settings.budget)
    rows = next(iter(by_output.values()))
    reference = ("labels", rows.table.input_row_count)
    row_indices = rows.table.positions
    all_texts = None if texts is None else to_texts("texts", columns["texts"], reference)
    sheet = (
        None if checked is None else FilledSheet.read(checked, rows, _list_checkable_names(entries))
    )
    examples = sheet.examples if sheet else None
    tags = [
        tags.select_rows(row_indices)
        for tags in tag_concepts(entries, all_texts, reference, encoder=encoder, checked=examples)
    ]
    tags = sheet.attach(tags) if sheet else tags
    completed_audit, errors = audit_outputs(by_output, tags, settings)
    names = LabelNames(label_names, completed_audit.summary.labels, "`label_names`")
    summary, errors = names.apply((completed_audit.summary, errors))
    result = AuditResult(**dict(summary))
    gate = completed_audit.check_gate(GatePolicy())
    result._context = _AuditContext(gate, AuditedRows(rows, tags), errors)
    return result


def _list_checkable_names(entries: Mapping[str, Any]) -> list[str]:
    return [name for name, entry in entries.items() if getattr(entry, "can_be_checked", True)]
