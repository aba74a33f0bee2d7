"""A scan in the terminal and as a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from unshortcut.errors import format_count
from unshortcut.evidence.gate import GatePolicy, GateResult
from unshortcut.report import findings, suspects
from unshortcut.report.messages import format_message
from unshortcut.report.numbers import MISSING
from unshortcut.report.pages import render
from unshortcut.report.summary import Bar, Chart, Quote, Summary
from unshortcut.report.tables import Row, Table, format_tables
from unshortcut.report.text import (
    ELLIPSIS,
    MAX_EXCERPT_LENGTH,
    escape_controls,
    format_name,
    join_names,
    join_sentences,
    truncate_text,
)
from unshortcut.search.drift import Drift
from unshortcut.search.excerpts import Excerpt
from unshortcut.search.results import Scan, describe_segment_baseline
from unshortcut.search.segments import SegmentBaseline
from unshortcut.search.settings import SEARCH
from unshortcut.search.suspects import Suspect

_MAX_PREFIX_LENGTH = 50  # characters before the cue in a quote
_EVIDENCE_NAMES = {"data": "labels", "predictions": "errors", "scores": "errors", "edits": "edits"}
_REVIEW_ADVICE = (
    "Say which of these should not matter: run `unshortcut review` with the same file and model, "
    "or call `answer` on this result."
)


def build_suspect_table(rows: Sequence[Suspect], scan: Scan, max_row_count: int = 0) -> Table:
    """Return a table of the suspects `rows`. With `max_row_count`, the later ones are folded."""
    table_rows = [
        Row(
            [
                suspect.name,
                suspects.describe_status(suspect),
                suspect.target_label or MISSING,
                _EVIDENCE_NAMES[suspect.evidence] if suspect.is_significant else "not significant",
                f"{suspect.reliance:.0f}",
                f"{suspects.count_rows(suspect, scan):,}",
            ],
            suspects.describe_status(suspect),
            is_folded=0 < max_row_count <= index,
        )
        for index, suspect in enumerate(rows)
    ]
    model = "the model" if scan.has_model else "a linear surrogate model"
    caption = f"Reliance is the percentage points by which a suspect shifts the output of {model}."
    header = ["Suspect", "Verdict", "Favours", "Evidence", "Reliance", "Texts"]
    return Table(header, table_rows, caption=caption, text_column_count=4)


def build_quotes(suspect: Suspect) -> list[Quote]:
    """Return the examples of `suspect`, each as one line around its first span."""
    return list(map(_build_quote, suspect.excerpts))


def format_scan(scan: Scan, gate: GateResult | None, *, has_details: bool = False) -> list[str]:
    """Return the lines for the terminal: one table, and with `has_details` all the evidence."""
    lines = [f"{_format_headline(scan)}.", _describe_accuracy(scan)]
    lines += map(_describe_segment, scan.segment_baselines)
    lines += map(format_message, scan.audit.notes)
    if scan.suspects:
        lines += ["", *format_tables([build_suspect_table(scan.suspects, scan)]).split("\n")]
    if has_details:
        lines += _iter_detail_lines(scan)
    groups = {
        "Beyond the table, and also pending": _select_hidden_pending(scan),
        "Likely meaning, to be confirmed": [item for item in scan.apart if item.is_unreviewed],
        "Meaning or expected": [item for item in scan.apart if not item.is_unreviewed],
    }
    for heading, group in groups.items():
        if group:
            entries = (f"{suspect.name} ({suspect.reliance:.0f})" for suspect in group)
            lines += ["", f"{heading} (with reliance): {', '.join(entries)}"]
    if scan.drifts:
        lines += ["", _summarize_drifts(scan.drifts)]
        lines += [f"   {drift.name}: {_describe_drift(drift)}" for drift in scan.drifts]
    lines += ["", *_list_next_steps(scan)]
    if not has_details and scan.suspects:
        lines.append("For each suspect's examples, add --details or --html, or call `to_html`.")
    if gate:
        lines.append(findings.describe_gate(gate))
    return list(map(escape_controls, lines))


def render_scan_page(name: str, scan: Scan, gate: GateResult | None) -> str:
    """Return the page of a scan of the dataset `name`."""
    return render(
        "scan.html.jinja",
        name=name,
        scan=scan,
        gate=gate,
        summary=_build_summary(scan),
        overview=[_describe_search(scan), *map(_describe_segment, scan.segment_baselines)],
        next_steps=_list_next_steps(scan),
        other_suspects=build_suspect_table([*_select_hidden_pending(scan), *scan.apart], scan),
        suspects=suspects,
        summarize_drifts=_summarize_drifts,
        describe_drift=_describe_drift,
    )


def _iter_detail_lines(scan: Scan) -> Iterator[str]:
    yield from ("", _describe_search(scan))
    pairs = zip(scan.suspects, scan.audit.findings, strict=True)
    for rank, (suspect, finding) in enumerate(pairs, start=1):
        yield from ("", f"{rank}. {suspect.name} ({suspect.kind})")
        for line in [
            *suspects.list_evidence(suspect, scan),
            *map(format_message, finding.warnings),
        ]:
            yield f"   {line}"
        for quote in build_quotes(suspect):
            text = quote.text.replace(quote.cue, f"[[{quote.cue}]]", 1) if quote.cue else quote.text
            yield f"   > {text}  {quote.note}".rstrip()


def _format_headline(scan: Scan) -> str:
    if scan.has_model and scan.audit.one_class:
        return "The model predicts one class only"
    parts = []
    if shortcut_count := len(_select_confirmed(scan)):
        parts.append(f"{format_count(shortcut_count, 'shortcut')} confirmed")
    if pending_count := len(scan.pending):
        parts.append(f"{format_count(pending_count, 'suspect')} to review")
    if parts:
        return ", and ".join(parts)
    if scan.predictive_segments:
        return "One half of each pair predicts the label alone"
    if not scan.has_model:
        return "No shortcut found in these rows"
    if scan.audit.beats_chance:
        return "No shortcut found"
    return "The model is not clearly better than chance"


def _select_hidden_pending(scan: Scan) -> list[Suspect]:
    names = {suspect.name for suspect in scan.overflow}
    return [suspect for suspect in scan.pending if suspect.name in names]


def _select_confirmed(scan: Scan) -> list[Suspect]:
    return [item for item in scan.suspects if item.verdict == "shortcut" and item.decision]


def _describe_accuracy(scan: Scan) -> str:
    if not scan.has_labels:
        return f"The {scan.audit.rows:,} texts have no labels, so accuracy was not measured."
    if scan.has_model:
        return findings.describe_rows(scan.audit)
    return (
        f"With no model given, a linear surrogate model was tested. Its cross-validated accuracy "
        f"is {scan.audit.accuracy:.1f}% on {scan.audit.rows:,} rows."
    )


def _describe_search(scan: Scan) -> str:
    candidates = format_count(sum(scan.candidate_counts.values()), "candidate")
    queries = f"The model was given {format_count(scan.query_count, 'text')}."
    return join_sentences(
        f"The tests are corrected for {candidates}.",
        _describe_power(scan),
        queries if scan.query_count else None,
    )


def _describe_power(scan: Scan) -> str:
    if scan.minimum_detectable_effect >= 100:
        return "The independent rows are too few to show a suspect by its errors or its labels."
    return (
        "A word in a tenth of the texts would be found with 80% power if it shifted their "
        f"{'predictions' if scan.has_model else 'labels'} by "
        f"{scan.minimum_detectable_effect:.0f} points."
    )


def _describe_segment(baseline: SegmentBaseline) -> str:
    text = format_message(describe_segment_baseline(baseline))
    if baseline.unchanged_rate is None:
        return text
    return (
        f"{text} With the other text blank, {baseline.unchanged_rate:.0f}% of the model's "
        "predictions stay the same."
    )


def _summarize_drifts(drifts: Sequence[Drift]) -> str:
    changed_count = sum(drift.has_changed for drift in drifts)
    return (
        f"Of {format_count(len(drifts), 'cue')} that the model relies on, "
        f"{changed_count or 'none'} {'is' if changed_count < 2 else 'are'} clearly more or less "
        "common than in train."
    )


def _describe_drift(drift: Drift) -> str:
    change = "More common" if drift.current_rate > drift.train_rate else "Less common"
    return (
        f"{change if drift.has_changed else 'No clear change'}: in {drift.current_rate:.1f}% of "
        f"these texts ({drift.current_count:,}), and {drift.train_rate:.1f}% of train "
        f"({drift.train_count:,}). {drift.dependent_rate:.1f}% of these predictions depend on it."
    )


def _list_next_steps(scan: Scan) -> list[str]:
    steps = []
    if scan.pending:
        steps.append(_REVIEW_ADVICE)
    if _select_confirmed(scan):
        steps.append("Fix the shortcuts with `RobustClassifier`, or with `patch` and no training.")
    if scan.predictive_segments:
        steps.append(
            "If the task needs both texts of a pair, add rows in which the same half has another "
            "label."
        )
    if scan.has_model and not scan.query_count:
        steps.append(
            "Scan with the model itself and its training rows. That shows the cause, and finds "
            "shortcuts that are right on these rows and so cause no errors here."
        )
    if not scan.has_model:
        steps.append("Scan your own model, to see which of these it has learnt.")
    return steps


def _build_summary(scan: Scan) -> Summary:
    build = partial(Summary, headline=_format_headline(scan), accuracy=_describe_accuracy(scan))
    confirmed = _select_confirmed(scan)
    if shortcuts := confirmed or [item for item in scan.pending if item.verdict == "shortcut"]:
        subject = "The model" if scan.has_model else "A surrogate model trained on these rows"
        first = shortcuts[0]
        return build(
            "do not ship" if confirmed else "needs review",
            reason=f"{subject} relies on {join_names([suspect.name for suspect in shortcuts])}.",
            next_step=findings.FIX_ADVICE if confirmed else _REVIEW_ADVICE,
            effects=[f"{format_name(first.name)}: {suspects.describe_effect(first, scan)}"],
            quotes=build_quotes(first),
            chart=_build_chart(first),
            tables=[build_suspect_table(scan.suspects, scan)] if scan.suspects else [],
        )
    if scan.has_model and not scan.audit.beats_chance:
        reason = "It is not clearly better than chance."
        return build("do not ship", reason=reason, next_step="Get it clearly above chance first.")
    gate = scan.check_gate(GatePolicy(accept_weak=True))
    next_step = next(iter(_list_next_steps(scan)), "Keep this scan as a gate in CI.")
    summary = build("not enough evidence", reason=_describe_power(scan), next_step=next_step)
    if not gate.passed or gate.is_weak:
        next_step = next_step if scan.predictive_segments or scan.pending else "Scan more rows."
        return replace(summary, reason=findings.describe_gate_reasons(gate), next_step=next_step)
    return replace(summary, decision="ship") if scan.has_model else summary


def _build_quote(excerpt: Excerpt) -> Quote:
    note = suspects.describe_probabilities(excerpt)
    if not excerpt.spans:
        return Quote(truncate_text(excerpt.text), note)
    prefix, span, *later_pieces = excerpt.pieces
    prefix = re.sub(r"\s+", " ", prefix)
    if len(prefix) > _MAX_PREFIX_LENGTH:
        prefix = ELLIPSIS + re.sub(r"\A\S{1,20}\s+", "", prefix[-_MAX_PREFIX_LENGTH:])
    cue = truncate_text(span)
    suffix = re.sub(r"\s+", " ", span[len(span.rstrip()) :] + "".join(later_pieces))
    max_suffix_length = max(MAX_EXCERPT_LENGTH - len(prefix + cue), 0)
    if len(suffix) > max_suffix_length:
        suffix = suffix[:max_suffix_length] + ELLIPSIS
    return Quote(prefix + cue + suffix, note, cue)


def _build_chart(suspect: Suspect) -> Chart | None:
    """Chart the false positive rates if enough rows show a rise, and else the label rates."""
    counts = suspect.label_counts
    if suspect.target_label is None or counts is None:
        return None
    label = format_name(suspect.target_label)
    title = f"Texts that are labelled {label}"
    errors = suspect.error_counts
    if (
        errors
        and errors.rate_with >= errors.rate_without + 1
        and errors.row_count_with >= SEARCH.min_row_count
    ):
        counts = errors
        title = f"False positive rate for {label}"
    bars = [
        Bar(f"{counts.row_count_with:,} with it", counts.rate_with, "shortcut"),
        Bar(f"{counts.row_count_without:,} others", counts.rate_without),
    ]
    return Chart(title, [("", bars)])
