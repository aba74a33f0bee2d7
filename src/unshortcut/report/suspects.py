"""Descriptions of one suspect, for the review app and for a scan's report."""

from unshortcut.concepts.rules import LongerRule
from unshortcut.errors import format_count, format_values
from unshortcut.report.text import format_name
from unshortcut.search.excerpts import Excerpt
from unshortcut.search.results import Scan
from unshortcut.search.suspects import ConditionalCounts, Suspect

_MIN_LABEL_RATE_DIFFERENCE = 5  # points; a smaller difference is not worth a sentence
_MAX_WORD_COUNT = 12


def describe_status(suspect: Suspect) -> str:
    """Return the verdict for display. Only a review can make a suspect a shortcut."""
    is_unconfirmed = suspect.verdict == "shortcut" and suspect.decision is None
    return "suspect" if is_unconfirmed else suspect.verdict


def count_rows(suspect: Suspect, scan: Scan) -> int:
    """Return the number of scanned rows that have `suspect`."""
    counts = (item.rows_c for item in scan.audit.findings if item.concept == suspect.name)
    return next(counts, round(suspect.prevalence * scan.audit.rows))


def describe_effect(suspect: Suspect, scan: Scan) -> str:
    """Return the strongest evidence on `suspect` as one sentence."""
    label = suspect.target_label
    edits = suspect.edit_summary
    size = _format_points(suspect.reliance)
    subject = {0: "it", 1: "this word"}.get(len(suspect.rule.keywords), "these words")
    if suspect.choice_rate is not None:
        rate = suspect.choice_rate
        return f"The model predicts {format_name(label or '')} for {rate:.0f}% of pairs."
    if edits and label is None:
        return f"Editing {subject} changes the predicted probabilities by {size}."
    if edits and isinstance(suspect.rule, LongerRule):
        return f"Padding that text by repeating it raises P({label}) by {size}."
    if edits and suspect.is_probe:
        return (
            f"In template sentences, {format_name(suspect.words[0])} raises P({label}) by {size}."
        )
    if edits and edits.deleted is not None and edits.deleted >= suspect.reliance / 2:
        return f"Removing {subject} lowers P({label}) by {_format_points(edits.deleted)}."
    if edits:
        return f"Adding {subject} to other texts raises P({label}) by {size}."
    errors = suspect.error_counts
    if label and scan.has_model and errors and errors.rate_with > errors.rate_without:
        return (
            f"Texts of other labels are predicted as {format_name(label)} in "
            f"{errors.rate_with:.0f}% of cases with {subject}, and {errors.rate_without:.0f}% "
            "without."
        )
    if label and (counts := suspect.label_counts):
        return (
            f"The label is {format_name(label)} for {counts.rate_with:.0f}% of the texts with "
            f"{subject}, and {counts.rate_without:.0f}% of the others."
        )
    return f"It shifts the predictions by {size}."


def describe_cost(suspect: Suspect | None, is_erasable: bool) -> str:
    """Return what a fix of `suspect` does, and the accuracy that it is estimated to cost."""
    if not is_erasable:
        return "A fix leaves the texts unchanged and rebalances the rows. Training shows its cost."
    if suspect is None or suspect.accuracy_cost is None:
        return "A fix makes the edits below. The last screen estimates their cost."
    if abs(suspect.accuracy_cost) < 0.05:
        return "A fix makes the edits below. Without retraining, they leave accuracy unchanged."
    verb = "cost" if suspect.accuracy_cost > 0 else "gain"
    return (
        f"A fix makes the edits below. Without retraining, they {verb} "
        f"{abs(suspect.accuracy_cost):.1f} points of accuracy on these rows."
    )


def list_evidence(suspect: Suspect, scan: Scan) -> list[str]:
    """Return `describe_effect`, and then a sentence for each other measurement of `suspect`."""
    sentences = [describe_effect(suspect, scan)]
    label = format_name(suspect.target_label or "")
    if edits := suspect.edit_summary:
        effects = {"deletion": edits.deleted, "insertion": edits.moved}
        parts = [f"{value:.0f} by {edit}" for edit, value in effects.items() if value is not None]
        details = f" ({', '.join(parts)})" if parts else ""
        size = format_count(edits.texts, "template" if suspect.is_probe else "text")
        sentences.append(f"Reliance is {_format_points(suspect.reliance)}{details}, on {size}.")
    counts = suspect.label_counts
    if counts and counts.rate_with >= counts.rate_without + _MIN_LABEL_RATE_DIFFERENCE:
        verb = "Labelled" if scan.has_labels else "Predicted"
        sentences.append(f"{verb} {label}: {_format_counts(counts)}.")
    errors = suspect.error_counts
    if errors and errors.rate_with > errors.rate_without:
        sentences.append(f"False positives for {label}: {_format_counts(errors)}.")
    if suspect.lacks_evidence and not suspect.decision:
        sentences.append("Too few texts have it with another label to show errors that it causes.")
    if suspect.accuracy_cost is not None:
        verb = "costs" if suspect.accuracy_cost >= 0 else "gains"
        sentences.append(f"Deleting it {verb} {abs(suspect.accuracy_cost):.1f} points of accuracy.")
    if not suspect.is_significant:
        sentences.append("It is not significant after the correction for multiple testing.")
    if suspect.words and set(suspect.words) != set(suspect.name.split("/")):
        sentences.append(f"Words: {format_values(suspect.words, _MAX_WORD_COUNT)}.")
    if suspect.decision:
        author = f" by {suspect.decided_by}, and not by a person" if suspect.decided_by else ""
        sentences.append(f"Answered as {suspect.decision}{author}.")
    return sentences


def describe_probabilities(excerpt: Excerpt) -> str:
    """Return the model's output for `excerpt` with the cue and without it, if it was edited."""
    if excerpt.label is None:
        return ""
    return (
        f"P({excerpt.label}) is {excerpt.probability_with:.0f}% with it, and "
        f"{excerpt.probability_without:.0f}% without."
    )


def _format_counts(counts: ConditionalCounts) -> str:
    return (
        f"{counts.match_count_with:,} of {counts.row_count_with:,} texts with it "
        f"({counts.rate_with:.0f}%), and {counts.match_count_without:,} of "
        f"{counts.row_count_without:,} without ({counts.rate_without:.0f}%)"
    )


def _format_points(value: float) -> str:
    return "1 point" if round(value) == 1 else f"{value:.0f} points"
