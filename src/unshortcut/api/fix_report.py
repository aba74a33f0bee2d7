"""`RobustClassifier.report_`: the selected fix and its evidence."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from unshortcut.api.displayed import Displayed
from unshortcut.report import fix
from unshortcut.report.tables import format_tables
from unshortcut.report.text import escape_controls
from unshortcut.stored.fix_report import FixReportDocumentSchema, TrialSchema
from unshortcut.stored.mapping import dump_record
from unshortcut.study.fit_record import FitRecord

_TEXT_COLUMNS = ("concept", "verdict_before", "verdict_after", "outcome", "method", "standing")


@dataclass(frozen=True, repr=False)
class FixReport(FitRecord, Displayed):
    """What `RobustClassifier.fit` found and did. It prints as a short report."""

    @property
    def table(self) -> pl.DataFrame:
        """A row per concept, with its metrics before and after on the held-out rows."""
        return _build_table(fix.list_concept_rows(self), fix.CONCEPT_COLUMNS)

    @property
    def proof(self) -> pl.DataFrame:
        """Reliance, accuracies and recalls on the held-out rows, before the fix and after it."""
        schema = {"measure": pl.String, "before": pl.Float64, "after": pl.Float64}
        return pl.DataFrame(fix.list_metric_rows(self.metrics), schema, orient="row")

    @property
    def trial_table(self) -> pl.DataFrame:
        """A row for each method and strength that was tried."""
        rows = [dump_record(TrialSchema, row) for row in self.trials]
        return _build_table(rows, tuple(TrialSchema.model_fields))

    def to_dict(self) -> dict[str, Any]:
        """Return the whole report as JSON values."""
        return dump_record(FixReportDocumentSchema, self, table=self.table.to_dicts())

    def plot(self) -> Any:
        """Return a matplotlib figure of each concept's bias, before and after."""
        return fix.plot_fix(self)

    def _render_page(self) -> str:
        return fix.render_fix(self)

    def _repr_html_(self) -> str:
        return fix.render_fix(self, is_fragment=True)

    def __repr__(self) -> str:
        lines = [escape_controls(f"{fix.format_headline(self)}.")]
        if self.metrics:
            lines += ["", format_tables([fix.build_metrics_table(self.metrics)]), ""]
        lines += map(escape_controls, fix.list_paragraphs(self))
        if self.before:
            with pl.Config(float_precision=1, tbl_cols=-1, tbl_width_chars=120):
                lines.append(str(self.table))
        return "\n".join(lines)


def _build_table(rows: list[dict[str, Any]], columns: tuple[str, ...]) -> pl.DataFrame:
    schema = {name: pl.String if name in _TEXT_COLUMNS else pl.Float64 for name in columns}
    return pl.DataFrame(rows, schema=schema)
