"""One model's evidence on rows that it did not train on, for selection and promotion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import polars as pl

from unshortcut.analysis.reliance_results import RelianceDescriber
from unshortcut.analysis.results import AuditSummary, RelianceResult
from unshortcut.data.names import CONCEPT
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.findings import Finding, find_widest_test
from unshortcut.evidence.gate import (
    GatePolicy,
    GateResult,
    describe_ungated_bias,
    find_underpowered,
)
from unshortcut.evidence.outcomes import LabeledPredictions, encode_presence
from unshortcut.evidence.selection_metrics import (
    CounterfactualMetrics,
    compute_stratum_recalls,
    estimate_signed_bias,
)
from unshortcut.reasons import Message, Reason
from unshortcut.stored.mapping import map_to_key
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.pairs import select_reliance_pairs, summarize_counterfactuals

POOLED_SPLIT = "validation and test together"  # the name for the validation and test rows together


@dataclass(frozen=True)
class Evaluation:
    """A model's evidence. The validation rows are dev and any cross-fitted training rows.

    Attributes:
        audit: Bias@C on the validation rows. Its verdicts also cover reliance.
        gate: The gate's result on `audit`, without the evidence requirement.
        stratum_recalls: By concept, each label's recall where the concept is of no help.
        reliance: The reliance tests alone, by concept.
        cross_fitted_count: The number of training rows among the validation rows.
        signed_biases: By concept, how far it moves predictions towards its labels in training. If
            no label has rows with the concept and without it, this is its reliance.
        counterfactual: The metrics with the cues of all concepts erased or transplanted at once.
        accepted_associations: The concepts that have `accept_association`.
        joint_shortcuts: The concepts that show a shortcut only when they are tested together.
        test_shortcuts: Why a concept is a shortcut by predictions or scores, on each test set and
            on `POOLED_SPLIT`. Selection never reads this field or the later ones.
        underpowered: The largest possible bias of each concept that lacks evidence.
        required_sample_size: The additional rows that would give all of them enough evidence.
        ungated_bias: Each Bias@C that a pass leaves open, the largest first.
    """

    audit: Annotated[AuditSummary, map_to_key("result")]
    gate: GateResult
    stratum_recalls: dict[str, dict[str, float]]
    reliance: Annotated[dict[str, RelianceResult], map_to_key("edits")] = field(
        default_factory=dict
    )
    cross_fitted_count: Annotated[int, map_to_key("cross_fitted")] = 0
    signed_biases: Annotated[dict[str, Estimate], map_to_key("leans")] = field(default_factory=dict)
    counterfactual: Annotated[CounterfactualMetrics | None, map_to_key("proof")] = None
    accepted_associations: list[str] = field(default_factory=list)
    joint_shortcuts: list[str] = field(default_factory=list)
    test_shortcuts: Annotated[dict[str, dict[str, Message]], map_to_key("on_test")] = field(
        default_factory=dict
    )
    underpowered: Annotated[dict[str, float | None], map_to_key("open_concepts")] = field(
        default_factory=dict
    )
    required_sample_size: Annotated[int | None, map_to_key("rows_to_settle")] = None
    ungated_bias: list[Message] = field(default_factory=list)

    @property
    def reliance_shortcuts(self) -> dict[str, RelianceResult]:
        """The reliance tests that show a shortcut, by concept."""
        return {name: test for name, test in self.reliance.items() if test.verdict == "shortcut"}

    @property
    def shortcuts(self) -> list[str]:
        """The concepts that have a shortcut on the validation rows, by any test."""
        names = [item.concept for item in self.audit.findings if item.verdict == "shortcut"]
        return list(dict.fromkeys([*names, *self.reliance_shortcuts, *self.joint_shortcuts]))


def evaluate_model(
    evaluator: Evaluator,
    rows: pl.DataFrame,
    predictions: LabeledPredictions,
    pair_predictions: pl.DataFrame,
) -> Evaluation:
    """Evaluate a model's `predictions` on the validation `rows`, and those on perturbed texts."""
    annotated = evaluator.annotated
    pairs = select_reliance_pairs(pair_predictions, annotated.info.labels)
    audit = evaluator.audit(rows, predictions, pairs)
    reliance = {}
    if pairs:
        describer = RelianceDescriber(pairs, {})
        perturbed_findings = (
            finding for finding in audit.findings if finding.concept in pairs.frame["concept"]
        )
        reliance = {finding.concept: describer.describe(finding) for finding in perturbed_findings}
    stratum_recalls = {
        name: compute_stratum_recalls(predictions, encode_presence(rows[CONCEPT + name]))
        for name in (concept.name for concept in annotated.info.concepts)
    }
    # Every text can have a header. So for a cue that is only its spans, the strata are the texts
    # with their own cues and with those of another label.
    if counterfactual := summarize_counterfactuals(pair_predictions):
        for name in set(annotated.span_only_names) & set(counterfactual.concepts):
            stratum_recalls[name] = counterfactual.recalls
    return Evaluation(
        audit.summary,
        audit.check_gate(GatePolicy(accept_weak=True)),
        stratum_recalls,
        reliance,
        rows.filter(split="train").height,
        _estimate_signed_biases(evaluator, rows, predictions, audit.findings),
        counterfactual,
        [concept.name for concept in evaluator.gated_concepts if concept.accepts_association],
        evaluator.find_joint_shortcuts(rows, predictions, audit),
    )


def add_test_evidence(
    evaluation: Evaluation,
    evaluator: Evaluator,
    validation_rows: pl.DataFrame,
    test_rows: dict[str, pl.DataFrame],
    predictions: pl.DataFrame,
    pair_predictions: pl.DataFrame,
) -> Evaluation:
    """Return `evaluation` with the evidence of `test_rows`, by split, and of all rows together.

    The gate's evidence requirement applies to all rows together.
    """
    pairs = select_reliance_pairs(pair_predictions, evaluator.annotated.info.labels)
    pooled_rows = pl.concat([validation_rows, *test_rows.values()])
    shortcuts: dict[str, dict[str, Message]] = {}
    for split, rows in (test_rows | {POOLED_SPLIT: pooled_rows}).items():
        encoded = evaluator.encode(rows, predictions)
        audit = evaluator.audit(rows, encoded, pairs if split == POOLED_SPLIT else None)
        results = audit.summary.findings
        shortcuts[split] = {
            item.concept: item.reason for item in results if item.verdict == "shortcut"
        }
        joint_names = evaluator.find_joint_shortcuts(rows, encoded, audit)
        shortcuts[split] |= dict.fromkeys(
            joint_names, Reason("joint shortcut", concepts=joint_names)
        )
    # The last audit is the pooled one.
    underpowered = [item for finding in audit.findings for item in find_underpowered(finding)]
    max_biases = {result.concept: result.at_most for result in results}
    sample_sizes = (item.required_sample_size for item in underpowered)
    return replace(
        evaluation,
        test_shortcuts=shortcuts,
        underpowered={item.concept: max_biases.get(item.concept) for item in underpowered},
        required_sample_size=max(filter(None, sample_sizes), default=None),
        ungated_bias=[
            Reason("on all rows", message=reason)
            for reason in sorted(
                describe_ungated_bias(audit.findings), key=lambda item: -abs(item.facts["value"])
            )
        ],
    )


def _estimate_signed_biases(
    evaluator: Evaluator,
    rows: pl.DataFrame,
    predictions: LabeledPredictions,
    findings: Sequence[Finding],
) -> dict[str, Estimate]:
    reliance_tests = {item.concept: find_widest_test(item.reliance_tests) for item in findings}
    estimates = {}
    for concept in evaluator.gated_concepts:
        estimate = estimate_signed_bias(
            predictions,
            encode_presence(rows[CONCEPT + concept.name]),
            evaluator.label_skews[concept.name],
            # The harm to a pack's members is in the false positives.
            only_harmed_label=bool(concept.lexicon.groups),
        )
        if estimate is None and (test := reliance_tests[concept.name]):
            estimate = test.contrast.estimate.scale(-1 if test.value < 0 else 1)
        if estimate:
            estimates[concept.name] = estimate
    return estimates
