"""Sentences about an audit's findings and a gate's result, for the terminal and the pages."""

import re
import shlex
from collections.abc import Sequence

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.concepts.packs import has_identity_words
from unshortcut.errors import format_count
from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.gate import GateResult
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import (
    format_decimal,
    format_estimate,
    format_p_value,
    format_percent,
    format_range,
    format_signed,
)
from unshortcut.stored.bias import CategoricalFeatureSchema

FIX_ADVICE = (
    "Retrain with `unshortcut.RobustClassifier`, or let `unshortcut init` and `dvc repro` compare "
    "fixes. Then test the new model in the same way."
)


def get_metric_name(summary: AuditSummary) -> str:
    """Return the name of the metric in the field `bias` of the findings of `summary`."""
    return "Bias@C" if summary.ordered else "One-vs-rest bias"


def describe_verdict(finding: BiasResult) -> str:
    """Return the verdict for a table. If Bias@C does not show a shortcut, name what does."""
    if finding.wrong_tags_allowed is not None:
        return "clear (tags unchecked)"
    if finding.verdict != "shortcut":
        return finding.verdict
    if finding.rests_on_part:
        return f"shortcut (in {finding.rests_on_part})"
    if finding.evidence == "edits":
        return "shortcut (by reliance)"
    if finding.rests_on == "label gap":
        return "shortcut (only one label could be tested)"
    if finding.rests_on == "errors" and finding.error_route:
        return f"shortcut (sends errors to {finding.error_route.towards!r})"
    includes_zero = (finding.ci_low or 0) <= 0 <= (finding.ci_high or 0)
    effects = [(row.label, row.pull) for row in finding.labels if row.pull]
    if effects and (includes_zero or abs(finding.bias or 0) < finding.tolerance):
        label, effect = min(effects, key=lambda item: (item[1].p_adjusted, -item[1].value))
        direction = "towards" if effect.value > 0 else "away from"
        return f"shortcut ({abs(effect.value):.0f} points {direction} {label!r})"
    return "shortcut"


def format_headline(summary: AuditSummary) -> str:
    """Return the main result of an audit."""
    if summary.one_class:
        return "The model predicts one class only"
    verdicts = [finding.verdict for finding in summary.findings]
    if "shortcut" not in verdicts and not summary.beats_chance:
        return "The model is not clearly better than chance"
    is_untested = all(
        finding.detectable is None or finding.verdict == "expected" for finding in summary.findings
    )
    return summarize_verdicts(verdicts, is_untested)


def summarize_verdicts(verdicts: Sequence[str], is_untested: bool) -> str:
    """Return a headline that counts `verdicts`. `is_untested` means that no test was possible."""
    scope = f"among {format_count(len(verdicts), 'concept')}"
    if "shortcut" in verdicts:
        return f"{format_count(verdicts.count('shortcut'), 'shortcut')} found {scope}"
    if "accepted" in verdicts:
        return f"No shortcut found {scope}, apart from an accepted association"
    if is_untested:
        return "No concept could be tested"
    if list(verdicts) == ["inconclusive"]:
        return "No shortcut found, but the rows cannot rule one out"
    if "inconclusive" in verdicts:
        return f"No shortcut found {scope}, but {verdicts.count('inconclusive')} inconclusive"
    return f"No shortcut {scope}"


def describe_rows(summary: AuditSummary) -> str:
    """Return the size of the audited dataset, and the model's accuracy on it."""
    size = format_count(summary.rows, "row")
    if summary.groups < summary.rows:
        size += f" in {format_count(summary.groups, 'group')}"
    return (
        f"{size}, {len(summary.labels)} labels. Accuracy {summary.accuracy:.1f}%, balanced "
        f"accuracy {summary.balanced_accuracy:.1f}%."
    )


def describe_gate(gate: GateResult) -> str:
    """Return the outcome of `gate` with its reasons."""
    return f"{describe_gate_outcome(gate)} {describe_gate_reasons(gate)}"


def describe_gate_reasons(gate: GateResult) -> str:
    """Return the reasons of `gate` as one paragraph."""
    return " ".join(map(format_message, gate.reasons))


def describe_gate_outcome(gate: GateResult) -> str:
    """Return whether `gate` has passed."""
    if gate.passed:
        return "Gate passed, on weak evidence." if gate.is_weak else "Gate passed."
    return "Gate failed."


def describe_baseline(summary: AuditSummary) -> str:
    """Return the change in accuracy from the baseline, or "" if there is no baseline."""
    if summary.baseline is None:
        return ""
    return (
        f"Accuracy is {summary.accuracy:.1f}% against the baseline's "
        f"{summary.baseline.accuracy:.1f}%, a change of {format_estimate(summary.baseline.gain)} "
        "points. The confidence intervals are corrected for multiple testing."
    )


def describe_error_rates(finding: BiasResult) -> str:
    """Return the error rates with the concept and without it, if there are two labels."""
    rates = finding.error_rates
    if rates is None:
        return ""
    sentences = [
        f"False {name} rate: {format_percent(rate.with_concept, '%')} with the concept, and "
        f"{format_percent(rate.without_concept, '%')} without."
        for name, rate in (("positive", rates.false_positive), ("negative", rates.false_negative))
        if rate.with_concept and rate.without_concept
    ]
    if rates.auc_c is not None and rates.auc_noc is not None:
        sentences.append(f"AUC: {rates.auc_c:.1f}% with it, and {rates.auc_noc:.1f}% without.")
    if sentences:
        sentences.append(f"The positive label is {rates.positive_label!r}.")
    return " ".join(sentences)


def explain_finding(finding: BiasResult) -> str:
    """Return the reason for the verdict, and what limits it."""
    sentences = [format_message(finding.reason)]
    if finding.verdict == "shortcut" and not finding.rests_on_part and finding.evidence != "edits":
        if finding.favours is not None:
            sentences.insert(0, f"It biases predictions towards the label {finding.favours!r}.")
        tested_rows = [row for row in finding.labels if row.label not in finding.labels_left_out]
        worst_row = min(tested_rows, key=lambda row: row.delta or 0)
        if (worst_row.delta or 0) < 0 and finding.rests_on != "errors":
            metric = "mean probability" if finding.evidence == "scores" else "recall"
            sentences.append(
                f"The {metric} of {worst_row.label!r} is {format_decimal(worst_row.acc_c)}% with "
                f"the concept, and {format_decimal(worst_row.acc_noc)}% without."
            )
    if finding.evidence == "scores":
        sentences.append(
            "This rests on scores: each accuracy is the mean probability of the true label."
        )
    if finding.verdict == "inconclusive" and finding.detectable is not None:
        sentences.append(f"The minimum detectable bias is about {finding.detectable:.0f} points.")
    if (finding.rows_needed or 0) > 100 * (finding.rows_c + finding.rows_noc):
        sentences.append("A conclusive test would need over 100 times as many rows.")
    elif finding.rows_needed:
        sentences.append(f"A conclusive test would need about {finding.rows_needed:,} more rows.")
    if finding.rows_unknown:
        row_count = format_count(finding.rows_unknown, "row")
        sentences.append(f"Left out {row_count} where it is unknown.")
    return " ".join([*sentences, *_describe_tag_quality(finding)])


def _describe_tag_quality(finding: BiasResult) -> list[str]:
    if finding.wrong_tags_allowed is not None:
        return [
            "This assumes that the automatic tags are nearly right, since wrong tags shrink a "
            "bias: their errors must be independent of the predictions, and their error rates "
            "among the tagged texts and among the others must add up to at most "
            f"{int(finding.wrong_tags_allowed)}%. To find out, check a sample with `unshortcut "
            "audit --to-check`."
        ]
    check = finding.tag_check
    if check is None:
        return []
    sentences = [
        f"The estimates are corrected by {format_count(check.rows, 'checked row')}.",
        f"The tags are about {check.accuracy:.0f}% right.",
    ]
    if check.uncorrected_bias is not None:
        sentences.append(f"The uncorrected bias is {format_signed(check.uncorrected_bias)}.")
    if finding.verdict == "inconclusive":
        sentences.append("Checking more rows would narrow the confidence interval.")
    return sentences


def describe_accuracy_gap(finding: BiasResult) -> str:
    """Return the difference in accuracy with the concept and without it, if it is significant."""
    effect = finding.accuracy_gap
    if not finding.has_gap or effect is None:
        return ""
    return (
        f"Accuracy gap: the model is {abs(effect.value):.1f} points "
        f"{'more' if effect.value > 0 else 'less'} accurate on texts with it "
        f"({format_decimal(finding.acc_c)}% against {format_decimal(finding.acc_noc)}%; "
        f"95% confidence interval {format_range(effect.ci_low, effect.ci_high)})."
    )


def describe_tag_source(finding: BiasResult) -> str:
    """Return where the tags come from, and the most frequent matched words."""
    text = f"Tags from {finding.source}; {format_message(finding.cause)}."
    words = ", ".join(f"{word} ({count:,})" for word, count in finding.matched_words[:12])
    return f"{text} Words matched: {words}." if words else text


def can_be_expected(finding: BiasResult) -> bool:
    """Return whether to ask if the concept should affect the label. Groups of people never may."""
    words = [word for word, _ in finding.matched_words[:5]]
    words += re.findall(r"[^\W_]+", finding.concept)
    return finding.verdict == "shortcut" and not finding.parts and not has_identity_words(words)


def format_expected_question(finding: BiasResult, *, in_pipeline: bool = False) -> str:
    """Ask whether the concept should affect the label, and name the option that declares it."""
    action = f"pass --expected {shlex.quote(finding.concept)}"
    if in_pipeline:
        action = "list it under audit.expected in params.yaml"
    return f"Should {finding.concept!r} affect the label? If so, {action}."


def describe_categorical_feature(feature: CategoricalFeatureSchema) -> str:
    """Return the joint test of a metadata column, and its most different pair of values."""
    if feature.p_joint is None:
        return f"No value of {feature.name!r} has enough rows of every label for a joint test."
    subject = "Some value" if feature.p_joint < ALPHA else "No sign that any value"
    p_value = format_p_value(feature.p_joint)
    relation = "" if p_value.startswith("<") else "= "
    text = (
        f"{subject} of {feature.name!r} biases the predictions (joint test, p {relation}{p_value})."
    )
    if pair := feature.worst_pair:
        direction = "" if pair.favours is None else f" towards {pair.favours!r}"
        text += (
            f" Worst pair: {pair.value!r} against {pair.against!r}, {format_signed(pair.bias)} "
            f"points{direction} ({format_range(pair.ci_low, pair.ci_high)}, corrected for the "
            "choice of pair)."
        )
    return text


def list_next_steps(summary: AuditSummary) -> list[str]:
    """Return what to do about the findings of `summary`, the most urgent first."""
    verdicts = {finding.verdict for finding in summary.findings}
    steps = []
    if not summary.beats_chance:
        steps.append("Get the model clearly above chance first. Until then no concept is clear.")
    if any(map(can_be_expected, summary.findings)):
        steps.append("A concept that is part of the label's meaning can be marked as expected.")
    if "shortcut" in verdicts:
        steps += [
            "Read the misclassified texts, and check their tags. Bias@C is an association: length, "
            "a related concept or tagging errors can produce it too. `unshortcut pairs` and "
            "`unshortcut flip` test the cause.",
            "Look at the label mix of the training data for that concept, and rebalance it. The "
            "unshortcut pipeline compares ways of doing so.",
            "Audit the new model with the old one's predictions as --baseline.",
        ]
    if any(finding.has_gap for finding in summary.findings):
        steps.append("For an accuracy gap, add training texts of the less accurate kind.")
    if "inconclusive" in verdicts:
        steps.append(
            "For an inconclusive concept, add test rows, above all in its smallest stratum (a "
            "label, with or without the concept). Inconclusive does not mean unbiased."
        )
    return steps or ["Nothing to fix. Run this audit with --gate in CI to catch a regression."]
