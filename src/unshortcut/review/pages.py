"""Rendering the screens of the review app."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from unshortcut.errors import format_count
from unshortcut.evidence.selection_metrics import HeldOutMetrics
from unshortcut.report.fix import build_metrics_table
from unshortcut.report.pages import render
from unshortcut.report.suspects import describe_cost, describe_effect
from unshortcut.report.text import join_names
from unshortcut.review.decisions import Candidate, ReviewState
from unshortcut.review.details import CandidateDetails, Prediction
from unshortcut.review.traffic import MIN_LABELS_FOR_ESTIMATE, ROUND_SIZES, TrafficLabeling
from unshortcut.search.decisions import ReviewDecision
from unshortcut.study.preview import Preview

_MAX_MIX_LABELS = 5


@dataclass(frozen=True)
class Notice:
    """The outcome of an action, for the screen that follows it.

    Attributes:
        message: What to tell the user.
        status_code: The HTTP status of that screen.
        query: A text that the user has typed for the model.
        predictions: The predictions for it, as typed and without the candidate.
    """

    message: str
    status_code: int = 200
    query: str | None = None
    predictions: Sequence[Prediction] = ()


def render_candidate(
    candidate: Candidate,
    details: CandidateDetails,
    preview: Preview,
    proposal: ReviewDecision | None,
    next_url: str,
    frame: dict[str, Any],
) -> str:
    """Return the screen of `candidate`. `frame` has the values that all screens share."""
    scan = frame["state"].scan
    suspect = candidate.suspect
    labels = preview.rows.classes.names
    if len(labels) > _MAX_MIX_LABELS:
        labels = tuple(
            label for label, _ in Counter(details.counts_with).most_common(_MAX_MIX_LABELS)
        )
    return render(
        "review/candidate.html.jinja",
        **frame,
        candidate=candidate,
        details=details,
        effect=describe_effect(suspect, scan) if suspect else None,
        cost=describe_cost(suspect, details.is_erasable),
        mix_labels=labels,
        has_labels=preview.rows.has_labels,
        is_surrogate=preview.user_model is None,
        proposal=proposal,
        next_url=next_url,
    )


def render_meaning(frame: dict[str, Any]) -> str:
    """Return the screen on which the candidates that look like meaning are confirmed."""
    candidates = [item for item in frame["state"].pending if item.is_likely_meaning]
    return render("review/meaning.html.jinja", **frame, candidates=candidates)


def render_traffic(traffic: TrafficLabeling, frame: dict[str, Any]) -> str:
    """Return the next text to label, or after the last one the estimated gain."""
    next_text = traffic.find_next()
    return render(
        "review/traffic.html.jinja",
        **frame,
        traffic=traffic,
        version=traffic.compute_version(),
        next_text=next_text,
        saved_count=len(traffic.read_current_rows()),
        round_sizes=ROUND_SIZES,
        gain=None if next_text else traffic.estimate_gain(),
        min_label_count=MIN_LABELS_FOR_ESTIMATE,
    )


def render_summary(
    metrics: Sequence[HeldOutMetrics],
    preview: Preview,
    steps: Sequence[tuple[str, str]],
    frame: dict[str, Any],
) -> str:
    """Return the last screen: what is pending, the estimate of the fix, and the next commands."""
    counterfactual = metrics[0].counterfactual if metrics else None
    erased_names = counterfactual.concepts if counterfactual else []
    other_names = [item.name for item in frame["state"].shortcuts if item.name not in erased_names]
    notes = []
    if erased_names:
        subject = "your model" if preview.user_model else "a linear surrogate model"
        notes.append(
            f"The table shows {subject} before and after erasing {join_names(erased_names)}."
        )
        if not preview.rows.has_labels:
            notes.append("The rows have no labels, so the model's predictions count as correct.")
    if other_names:
        notes.append(f"The effect of fixing {join_names(other_names)} is measured when you train.")
    table = build_metrics_table(frame["label_names"].apply(list(metrics)))
    return render(
        "review/summary.html.jinja", **frame, metrics_table=table, notes=notes, steps=steps
    )


def render_message(title: str, message: str) -> str:
    """Return a page that has only `title` and `message`."""
    return render("review/message.html.jinja", title=title, message=message)


def describe_pending_changes(
    before: ReviewState, after: ReviewState, decided_names: Collection[str]
) -> Notice | None:
    """Return a notice if a decision has added other pending candidates, or has covered some."""
    old_names = [candidate.name for candidate in before.pending]
    new_names = [candidate.name for candidate in after.pending]
    added_names = [name for name in new_names if name not in old_names]
    covered_names = [name for name in old_names if name not in {*new_names, *decided_names}]
    sentences = []
    if covered_names:
        sentences.append(f"That decision also covers {join_names(covered_names)}.")
    if added_names:
        sentences.append(
            "It leaves words that no decision covers, as "
            f"{format_count(len(added_names), 'new suspect')}: {join_names(added_names)}."
        )
    return Notice(" ".join(sentences)) if sentences else None
