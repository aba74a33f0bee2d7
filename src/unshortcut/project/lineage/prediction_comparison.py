"""Two versions' accuracy and biases on the same rows, and the texts on which they disagree."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from unshortcut.analysis.audit import run_audit
from unshortcut.analysis.results import BiasResult
from unshortcut.concepts.concept import Tags
from unshortcut.data.names import CONCEPT
from unshortcut.data.sampling import draw
from unshortcut.errors import InputError
from unshortcut.evidence.comparison import estimate_accuracy_gains
from unshortcut.evidence.estimates import Interval
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.settings import AuditSettings
from unshortcut.evidence.strata import Strata
from unshortcut.project.lineage.archive import Archive
from unshortcut.project.lineage.predictions import predict_unseen_texts
from unshortcut.project.tracking.registry import RegisteredVersion
from unshortcut.stored.mapping import map_to_key
from unshortcut.study.evaluator import encode_split

_EXAMPLE_COUNT = 3  # of corrected predictions, and of other changed ones


@dataclass(frozen=True)
class MetricChange:
    """One metric of two versions."""

    name: str  # "accuracy", or a concept
    before: Interval | None
    after: Interval | None
    change: Interval | None  # for a bias, of its absolute value
    outcome: str = ""


@dataclass(frozen=True)
class ChangedPrediction:
    """A row for which two versions predict different labels."""

    id: str
    text: str
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class PredictionComparison:
    """Two versions' results on the test rows, labels and tags of the version under review."""

    row_count: Annotated[int, map_to_key("rows")]
    # Rows that either version trained on, or has no prediction for.
    excluded_count: Annotated[int, map_to_key("left_out")]
    accuracy: MetricChange
    biases: list[MetricChange]
    changed_count: Annotated[int, map_to_key("changed")]
    corrected_count: Annotated[int, map_to_key("put_right")]
    regressed_count: Annotated[int, map_to_key("made_wrong")]
    examples: list[ChangedPrediction]


def compare_predictions(
    version: RegisteredVersion, other: RegisteredVersion, archive: Archive
) -> PredictionComparison:
    """Compare `other` with `version` on the test rows that neither was trained on."""
    manifest = version.manifest
    test = archive.read_rows(manifest.datasets[1]).filter(pl.col("split").str.starts_with("test"))
    test = test.filter(split="test") if "test" in test["split"] else test
    rows = test.with_columns(
        pl.Series(
            condition,
            map(predict_unseen_texts(registered, test, archive).get, test["text"]),
            pl.String,
        )
        for condition, registered in (("before", other), ("after", version))
    ).drop_nulls(["before", "after"])
    if rows["label"].n_unique() < 2:
        raise InputError(f"Too few test rows of {version.uri} are new to both versions.")
    before, after = (
        encode_split(rows, rows[side], manifest.labels) for side in ("before", "after")
    )
    tags = [Tags(concept, rows[CONCEPT + concept.name]) for concept in manifest.concepts]
    settings = AuditSettings(**manifest.params["audit"])
    old = run_audit(before, tags, settings, texts=rows["text"]).summary
    new = run_audit(after, tags, settings, texts=rows["text"], baseline=before).summary
    biases = [
        MetricChange(
            new_finding.concept,
            _get_bias_interval(old_finding),
            _get_bias_interval(new_finding),
            None if c.change is None else Interval(c.change, c.ci_low, c.ci_high),
            c.outcome + (f" ({c.part or f'label {c.pull_of}'})" if c.part or c.pull_of else ""),
        )
        for old_finding, new_finding, c in zip(old.findings, new.findings, new.changes, strict=True)
    ]
    (gain,) = estimate_accuracy_gains([after], [before], np.zeros(rows.height, int), 1)
    changed = rows.filter(pl.col("before") != pl.col("after"))
    is_correct = changed["after"] == changed["label"]
    examples = pl.concat(
        draw(changed.filter(condition), _EXAMPLE_COUNT) for condition in (~is_correct, is_correct)
    )
    return PredictionComparison(
        rows.height,
        test.height - rows.height,
        MetricChange("accuracy", _estimate_accuracy(before), _estimate_accuracy(after), gain),
        biases,
        changed.height,
        int(is_correct.sum()),
        int((changed["before"] == changed["label"]).sum()),
        [
            ChangedPrediction(*row)
            for row in examples["id", "text", "label", "before", "after"].rows()
        ],
    )


def _get_bias_interval(finding: BiasResult) -> Interval | None:
    return None if finding.bias is None else Interval(finding.bias, finding.ci_low, finding.ci_high)


def _estimate_accuracy(predictions: LabeledPredictions) -> Interval | None:
    single_stratum = Strata(np.zeros(len(predictions.y_true), int), 1, predictions.dataset.groups)
    if not single_stratum.is_testable.all():
        return None
    return Interval.from_estimate(
        single_stratum.estimate(predictions.outcomes["predictions"], np.eye(1))[0]
    )
