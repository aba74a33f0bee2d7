"""An audit: estimate the bias, build findings, and describe them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import polars as pl

from unshortcut.analysis.bias_results import BiasDescriber
from unshortcut.analysis.categorical import describe_column
from unshortcut.analysis.misclassified import MisclassifiedRow, sample_misclassified_rows
from unshortcut.analysis.results import AuditSummary
from unshortcut.analysis.specs import build_specs, list_tagged_parts, select_concept_findings
from unshortcut.concepts.concept import Tags
from unshortcut.data.dataset import UNKNOWN_LABEL
from unshortcut.data.rows import Rows
from unshortcut.evidence.bias import estimate_bias
from unshortcut.evidence.comparison import EffectChange, compare_effects, estimate_accuracy_gains
from unshortcut.evidence.estimates import ALPHA, DECIMALS, Interval, compute_additional_sample_size
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR, Finding, build_findings
from unshortcut.evidence.gate import GatePolicy, GateResult, check_gate
from unshortcut.evidence.label_statistics import LabelStatistics, is_label_correlated
from unshortcut.evidence.outcomes import LabeledPredictions, encode_rows, find_supported_labels
from unshortcut.evidence.reliance import PairPredictions, estimate_reliance
from unshortcut.evidence.selection_metrics import compute_mean_recalls
from unshortcut.evidence.settings import AuditSettings
from unshortcut.reasons import Message, Reason
from unshortcut.stored.bias import BaselineAccuracySchema
from unshortcut.stored.findings import IntervalSchema
from unshortcut.stored.mapping import convert_record

ACCURACY_ALPHA = ALPHA / 5  # the part of the false-alarm rate for a loss against a baseline
MIN_OUTCOME_VARIANCE = 0.05


@dataclass(frozen=True)
class Audit:
    """The findings of an audit, their changes from any baseline, and both for display."""

    findings: list[Finding]
    changes: dict[str, EffectChange]
    summary: AuditSummary

    def check_gate(self, policy: GatePolicy) -> GateResult:
        """Return the gate's decision under `policy`."""
        summary = self.summary
        single_label_names = [
            result.concept
            for result in summary.findings
            if result.verdict != "expected" and result.detectable is not None
            if len(result.labels) - len(result.labels_left_out) == 1
        ]
        warnings = []
        if single_label_names:
            warnings.append(Reason("one label tested", concepts=single_label_names))
        failures = find_model_failures(summary, policy.accuracy_budget)
        gate = check_gate(
            self.findings, policy, changes=self.changes, model_failures=failures, warnings=warnings
        )
        unverified_names = [
            result.concept for result in summary.findings if result.wrong_tags_allowed is not None
        ]
        if gate.passed and unverified_names:
            caveat = Reason("trusts tags", concepts=unverified_names)
            return replace(gate, reasons=[*gate.reasons, caveat])
        return gate


def run_audit(
    rows: LabeledPredictions,
    concept_tags: Sequence[Tags],
    settings: AuditSettings,
    *,
    texts: pl.Series | None = None,
    baseline: LabeledPredictions | None = None,
    pairs: PairPredictions | None = None,
    correlated_parts: Collection[str] = (),
    candidate_count: int = 1,
) -> Audit:
    """Test each concept's association with the model's errors.

    Args:
        rows: The labelled rows, with the model's predictions.
        concept_tags: Which rows have each concept.
        settings: Tolerances and expected concepts.
        texts: The rows' texts, to check findings against length.
        baseline: Another model's predictions on the same rows.
        pairs: The same model's outputs on perturbed texts. Reliance is then tested too.
        correlated_parts: The parts that are associated with the label in the training rows. They
            need evidence, like those that are associated with it in `rows`.
        candidate_count: The number of candidates that these rows selected each concept from.
    """
    concepts = [tags.concept for tags in concept_tags]
    settings.check_names(concepts)
    parts = list_tagged_parts(concept_tags)
    tolerances: dict[str, float] = {}
    for tags in concept_tags:
        names = [*(part.name for part in tags.iter_parts()), tags.name]
        tolerances |= dict.fromkeys(names, settings.get_tolerance(tags.concept))
    estimates = estimate_bias(rows, [*concept_tags, *parts], tolerances, baseline)
    specs = build_specs(
        concepts,
        settings,
        tagged_parts=parts,
        pairs=pairs.frame if pairs else None,
        untested_sample_sizes={
            name: _estimate_untested_sample_size(statistics, tolerances[name])
            for name, statistics in estimates.statistics.items()
        },
        correlated_parts={*correlated_parts, *find_correlated_parts(parts, rows.y_true)},
    )
    contrasts = [*estimates.contrasts, *(estimate_reliance(pairs) if pairs else [])]
    findings = select_concept_findings(build_findings(contrasts, specs, candidate_count), concepts)
    changes = compare_effects(findings, candidate_count) if baseline else {}

    describer = BiasDescriber(rows, concept_tags, estimates, changes, baseline, texts)
    results = [describer.describe(*item) for item in zip(findings, concept_tags, strict=True)]
    labels = rows.classes.names
    recalls = rows.label_strata.compute_means(rows.outcomes["predictions"])
    is_supported = find_supported_labels(rows.label_strata.group_counts)
    low_support_labels = np.array(labels)[~is_supported].tolist()
    notes: list[Message] = [*rows.notes]
    notes += dict.fromkeys(note for tags in concept_tags for note in tags.notes)
    if baseline and any(tags.checks for tags in concept_tags):
        notes.append(Reason("changes uncorrected"))
    if low_support_labels:
        notes.append(Reason("low support", labels=low_support_labels))
    columns = dict.fromkeys(concept.family for concept in concepts if concept.family)
    summary = AuditSummary(
        rows=len(rows.y_true),
        groups=rows.dataset.groups.group_count,
        labels=list(labels),
        ordered=rows.classes.is_ordered,
        accuracy=100 * float(rows.is_correct.mean()),
        balanced_accuracy=round(float(recalls.mean()), DECIMALS),
        recalls=dict(zip(labels, recalls.tolist(), strict=True)),
        beats_chance=rows.beats_chance,
        one_class=rows.is_constant,
        strays=int((rows.y_pred == UNKNOWN_LABEL).sum()),
        findings=results,
        notes=notes,
        families=[
            describe_column(
                rows,
                column,
                [concept.name for concept in concepts if concept.family == column],
                estimates,
            )
            for column in columns
        ],
        changes=[result.change for result in results if result.change],
        thin_labels=low_support_labels,
        baseline=_compare_accuracy(rows, baseline) if baseline else None,
        score_sharpness=rows.score_sensitivity,
        macro_f1=rows.macro_f1,
    )
    return Audit(findings, changes, summary)


def audit_rows(
    rows: Rows, concept_tags: Sequence[Tags], settings: AuditSettings, audit_count: int = 1
) -> Audit:
    """Audit the predictions in `rows`. `audit_count` audits share the false-alarm rate."""
    model, baseline = encode_rows(rows)
    return run_audit(
        model,
        concept_tags,
        settings,
        texts=rows.texts,
        baseline=baseline,
        candidate_count=audit_count,
    )


def audit_outputs(
    rows_by_output: Mapping[str, Rows], concept_tags: Sequence[Tags], settings: AuditSettings
) -> tuple[Audit, dict[str, list[MisclassifiedRow]]]:
    """Audit each output of a model on the same rows, and sample the errors behind each finding."""
    settings.check_names([tags.concept for tags in concept_tags])
    audits = {}
    examples: dict[str, list[MisclassifiedRow]] = {}
    for output, rows in rows_by_output.items():
        output_tags = [tags.with_output(output) for tags in concept_tags]
        output_settings = settings.expand_for_outputs([output])
        audits[output] = audit_rows(rows, output_tags, output_settings, len(rows_by_output))
        examples |= sample_misclassified_rows(rows, audits[output].summary, output_tags)
    findings = [finding for audit in audits.values() for finding in audit.findings]
    changes = {name: change for audit in audits.values() for name, change in audit.changes.items()}
    summary = merge_summaries({output: audit.summary for output, audit in audits.items()})
    return Audit(findings, changes, summary), examples


def merge_summaries(summaries_by_output: Mapping[str, AuditSummary]) -> AuditSummary:
    """Combine the audits of several outputs. The model beats chance only if each output does."""
    summaries = list(summaries_by_output.values())
    if len(summaries) == 1:
        return summaries[0]
    chance_outputs = [name for name, item in summaries_by_output.items() if not item.beats_chance]
    notes: list[Message] = [Reason("several outputs", outputs=list(summaries_by_output))]
    notes += [note for note in summaries[0].notes if all(note in item.notes for item in summaries)]
    if chance_outputs:
        notes.append(Reason("weak outputs", outputs=chance_outputs))
    baselines = [summary.baseline for summary in summaries if summary.baseline]
    merged_values = {
        "accuracy": fmean(summary.accuracy for summary in summaries),
        "balanced_accuracy": min(summary.balanced_accuracy for summary in summaries),
        "macro_f1": fmean(summary.macro_f1 or 0 for summary in summaries),
        "recalls": compute_mean_recalls(summary.recalls for summary in summaries),
        "beats_chance": not chance_outputs,
        "one_class": all(summary.one_class for summary in summaries),
        "strays": sum(summary.strays for summary in summaries),
        "findings": [finding for summary in summaries for finding in summary.findings],
        "families": [column for summary in summaries for column in summary.families],
        "changes": [change for summary in summaries for change in summary.changes],
        "baseline": min(baselines, key=lambda baseline: baseline.gain.value, default=None),
        "notes": notes,
    }
    return summaries[0].model_copy(update=merged_values)


def find_model_failures(summary: AuditSummary, accuracy_budget: float) -> list[Reason]:
    """Return what fails a model whatever its biases are."""
    failures = []
    if summary.one_class:
        failures.append(Reason("one class"))
    elif not summary.beats_chance:
        failures.append(Reason("chance", accuracy=summary.balanced_accuracy))
    baseline = summary.baseline
    if baseline and -baseline.gain.value > accuracy_budget and (baseline.gain.ci_high or 0) < 0:
        accuracies = {"before": baseline.accuracy, "after": summary.accuracy}
        failures.append(Reason("less accurate", **accuracies, budget=accuracy_budget))
    return failures


def find_correlated_parts(parts: Sequence[Tags], label_indices: np.ndarray) -> Collection[str]:
    """Return the names of the `parts` that are associated with the label."""
    return [
        part.name
        for part in parts
        if is_label_correlated(label_indices, part.present.fill_null(False).to_numpy(), len(parts))
    ]


def _estimate_untested_sample_size(statistics: LabelStatistics, tolerance: float) -> int:
    """Return the additional rows that would give two labels enough rows in both conditions."""
    accuracy = np.nan_to_num(statistics.means["predictions"][0], nan=100).mean() / 100
    variance = max(accuracy * (1 - accuracy), MIN_OUTCOME_VARIANCE)
    # Bias@C sums four stratum means, and its 95% margin is 196 standard errors in points.
    stratum_size = 4 * variance * (196 / (LARGE_EFFECT_FACTOR * tolerance)) ** 2
    limiting_count = np.sort(statistics.row_counts.min(axis=0))[-2:][0]
    growth_factor = stratum_size / max(limiting_count, 1)
    return compute_additional_sample_size(int(statistics.row_counts.sum()), growth_factor)


def _compare_accuracy(
    rows: LabeledPredictions, baseline: LabeledPredictions
) -> BaselineAccuracySchema:
    stratum_indices = np.zeros(len(rows.y_true), int)
    (gain,) = estimate_accuracy_gains([rows], [baseline], stratum_indices, 1, ACCURACY_ALPHA)
    gain = gain or Interval(100 * float((rows.is_correct - baseline.is_correct).mean()), None, None)
    accuracy = 100 * float(baseline.is_correct.mean())
    return BaselineAccuracySchema(accuracy=accuracy, gain=convert_record(IntervalSchema, gain))
