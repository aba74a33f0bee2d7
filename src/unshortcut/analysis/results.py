"""Findings with their descriptive statistics, as users and reports read them.

Each class is a stored schema with derived properties, so its fields have the stored keys' names.
"""

from typing import Any

import polars as pl
from pydantic import Field

from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.findings import VERDICTS_BY_SEVERITY
from unshortcut.stored.bias import (
    AuditDocumentSchema,
    AuditSchema,
    BiasMetricsSchema,
    BiasSchema,
    RateSchema,
)
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.reliance import FlipSchema, FlipTestSchema, PartFlipSchema

AUDIT_TABLE_SCHEMA = {
    "concept": pl.String,
    **dict.fromkeys(["bias", "ci_low", "ci_high", "p_adjusted"], pl.Float64),
    "favours": pl.String,
    **dict.fromkeys(["acc_c", "acc_noc"], pl.Float64),
    "verdict": pl.String,
}
_PART_COLUMNS = ("level", "rows", "bias", "ci_low", "ci_high", "p_adjusted", "favours", "verdict")
_PACK_TABLE_SCHEMA = {
    "concept": pl.String,
    "level": pl.String,
    "rows": pl.Int64,
    **{name: AUDIT_TABLE_SCHEMA[name] for name in _PART_COLUMNS[2:]},
    **{
        rate + suffix: pl.Float64
        for rate in ("fpr", "fpr_rest", "fpr_gap")
        for suffix in ("", "_low", "_high")
    },
}


class BiasResult(BiasSchema):
    """One concept in an audit."""

    @property
    def is_flagged(self) -> bool:
        """Whether it has a significant bias or accuracy gap."""
        return self.verdict in ("shortcut", "accepted") or self.has_gap

    @property
    def magnitude(self) -> float:
        """The largest absolute value of Bias@C and the other significant effects."""
        effects = [row.pull for row in self.labels]
        effects.append(self.error_route.change if self.error_route else None)
        values = [effect.value for effect in effects if effect and effect.p_adjusted < ALPHA]
        return max(map(abs, [self.bias or 0, *values]))

    def to_metrics(self) -> dict[str, float]:
        """Return the defined metrics, under the names that DVC and MLflow show."""
        metrics = dump_record(BiasMetricsSchema, self, bias_at_c=self.bias)
        return {name: value for name, value in metrics.items() if value is not None}


class AuditSummary(AuditSchema):
    """The results of an audit."""

    findings: list[BiasResult]  # type: ignore[assignment]

    @property
    def table(self) -> pl.DataFrame:
        """A row per concept, in the order given."""
        rows = [[getattr(item, name) for name in AUDIT_TABLE_SCHEMA] for item in self.findings]
        return pl.DataFrame(rows, schema=AUDIT_TABLE_SCHEMA, orient="row")

    @property
    def pack_table(self) -> pl.DataFrame:
        """A row for each pack, group and member. With two labels, it has false-positive rates."""
        rows = [
            [
                part.name,
                *(getattr(part, name) for name in _PART_COLUMNS),
                *_flatten_rate(part.error_rates.false_positive if part.error_rates else None),
            ]
            for finding in self.findings
            for part in finding.parts
        ]
        return pl.DataFrame(rows, schema=_PACK_TABLE_SCHEMA, orient="row")

    def rank_findings(self) -> list[BiasResult]:
        """Return the findings by severity, and within a verdict the largest effect first."""
        return sorted(
            self.findings,
            key=lambda finding: (
                VERDICTS_BY_SEVERITY.index(finding.verdict),
                -(finding.harm or 0),
                -finding.magnitude,
                finding.concept,
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values. `concepts` has the rows of the table, and `findings` the detail."""
        return dump_record(AuditDocumentSchema, self, concepts=self.table.to_dicts())

    def __repr__(self) -> str:
        text = f"AuditResult of {self.rows:,} rows\n{self.table}"
        parts = self.pack_table
        if parts.is_empty():
            return text
        parts = parts.filter((pl.col("level") != "member") | (pl.col("verdict") == "shortcut"))
        columns = "concept", "rows", "bias", "fpr", "fpr_low", "fpr_high", "fpr_rest", "verdict"
        with pl.Config(tbl_rows=-1, fmt_str_lengths=60, float_precision=1):
            return f"{text}\nFrom pack_table:\n{parts.select(columns)}"

    __str__ = __repr__


class RelianceResult(FlipSchema):
    """One concept or part in a flip test."""

    @property
    def moves(self) -> bool:
        """Whether some effect is significant."""
        return self.p_adjusted is not None and self.p_adjusted < ALPHA


class PartRelianceResult(PartFlipSchema):
    """One test of a pack, group, member or word. `flip.concept` is the part's path."""

    flip: RelianceResult


class FlipSummary(FlipTestSchema):
    """The results of a flip test."""

    flips: list[RelianceResult]  # type: ignore[assignment]
    parts: list[PartRelianceResult] = Field(default_factory=list)  # type: ignore[assignment]


def _flatten_rate(rate: RateSchema | None) -> list[float | None]:
    intervals = (rate.with_concept, rate.without_concept, rate.difference) if rate else (None,) * 3
    return [
        getattr(interval, name, None)
        for interval in intervals
        for name in ("value", "ci_low", "ci_high")
    ]
