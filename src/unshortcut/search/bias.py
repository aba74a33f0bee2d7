"""The Bias@C of a scan's suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from unshortcut.analysis.audit import Audit, run_audit
from unshortcut.concepts.concept import Tags
from unshortcut.data.dataset import Predictions
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.settings import AuditSettings
from unshortcut.search.reliance import RelianceTest
from unshortcut.search.rows import ScanRows


def audit_concepts(
    rows: ScanRows,
    concept_tags: Sequence[Tags],
    tests: Mapping[str, RelianceTest],
    settings: AuditSettings,
    candidate_count: int = 1,
    baseline: LabeledPredictions | None = None,
) -> Audit:
    """Audit `concept_tags`, with the pairs of those that are in `tests`.

    Args:
        rows: The rows that `concept_tags` describe.
        concept_tags: Which rows have each concept.
        tests: The reliance tests, by concept name.
        settings: The tolerances.
        candidate_count: The number of candidates that all the concepts were selected from.
        baseline: Another model's predictions on the same rows.
    """
    tolerances = {tags.name: settings.get_tolerance(tags.concept) for tags in concept_tags}
    pair_tables = [tests[tags.name].pairs for tags in concept_tags if tags.name in tests]
    pairs = None
    if pair_tables:
        pairs = replace(pair_tables[0], frame=pl.concat(table.frame for table in pair_tables))
    outputs = rows.outputs
    if not rows.has_labels:  # the predictions stand in for the labels, so no error is observable
        outputs = replace(outputs, predictions=Predictions(outputs.y_pred))
    audit = run_audit(
        outputs,
        concept_tags,
        AuditSettings(tolerance=settings.tolerance, tolerances=tolerances),
        texts=rows.texts,
        baseline=baseline,
        pairs=pairs,
        candidate_count=max(candidate_count // max(len(concept_tags), 1), 1),
    )
    if rows.has_labels:
        return audit
    unknown_values: dict[str, Any] = dict.fromkeys(
        ["bias", "ci_low", "ci_high", "acc_c", "acc_noc"]
    )
    unknown_values["warnings"] = []
    results = [result.model_copy(update=unknown_values) for result in audit.summary.findings]
    return replace(audit, summary=audit.summary.model_copy(update={"findings": results}))
