"""A flip test as sentences and as a page."""

from collections.abc import Sequence
from functools import partial

from unshortcut.analysis.results import (
    AuditSummary,
    FlipSummary,
    PartRelianceResult,
    RelianceResult,
)
from unshortcut.errors import format_count
from unshortcut.evidence.findings import VERDICTS_BY_SEVERITY
from unshortcut.evidence.gate import GatePolicy, GateResult
from unshortcut.report import pack_flips
from unshortcut.report.effects import describe_reliance_effect
from unshortcut.report.findings import FIX_ADVICE, describe_gate_reasons, summarize_verdicts
from unshortcut.report.numbers import format_estimate, format_p_value
from unshortcut.report.pages import Axis, render
from unshortcut.report.summary import Bar, Chart, Quote, Summary
from unshortcut.report.text import format_name, join_names, truncate_text
from unshortcut.stored.reliance import PredictionShiftSchema

STRICT_POLICY = GatePolicy(fail_on_inconclusive=True)


def rank_flips(flips: Sequence[RelianceResult]) -> list[RelianceResult]:
    """Return `flips` by severity, and within a verdict the largest effect first."""

    def get_sort_key(flip: RelianceResult) -> tuple[int, float]:
        effect = abs(flip.decisive.size.value) if flip.decisive else 0
        return VERDICTS_BY_SEVERITY.index(flip.verdict), -effect

    return sorted(flips, key=get_sort_key)


def describe_flip(flip: RelianceResult, parts: Sequence[PartRelianceResult]) -> str:
    """Return the result of one concept as a paragraph. `parts` has those of all packs."""
    if paragraph := pack_flips.describe_pack(flip.concept, parts):
        return paragraph
    size = format_count(flip.pairs, "pair")
    if flip.groups and flip.groups < flip.pairs:
        size += f" in {format_count(flip.groups, 'group')}"
    sentences = [f"The prediction changes in {flip.changed:.1f}% of {size}."]
    shift = flip.decisive
    if flip.p_adjusted is None or shift is None:
        return f"{sentences[0]} A test needs two independent pairs or more."
    confidence = f"at {flip.confidence:.4g}% confidence"
    if flip.is_by_content:
        sentences.append(
            "Each text got the cue of a text with another prediction. Against a control edit, the "
            f"rate of that prediction changes by {format_estimate(shift.size)} points, "
            f"{confidence}."
        )
    else:
        edit = (
            "With {!r} in place of {!r}".format(*flip.sides) if flip.sides else "With the concept"
        )
        direction = "No clear direction"
        if flip.moves:
            direction = f"That shifts predictions towards {flip.towards!r}"
        sentences.append(f"{edit}, {_describe_shift(shift)}, {confidence}.")
        sentences.append(f"{direction} (adjusted p-value {format_p_value(flip.p_adjusted)}).")
    if shift.beyond_baseline:
        sentences.append(f"Minus the baseline's: {format_estimate(shift.beyond_baseline)}.")
    if flip.verdict == "clear":
        sentences.append(f"Any shift is within the tolerance of {flip.tolerance:g} points.")
    elif flip.verdict == "inconclusive" and flip.one_class:
        sentences.append("The model predicts one class only, so a small shift proves nothing.")
    elif flip.verdict == "inconclusive":
        sentences.append(
            f"The pairs cannot rule out a shift over the tolerance of {flip.tolerance:g}."
        )
    return " ".join(sentences)


def render_flip_page(
    name: str,
    test: FlipSummary,
    strict_gate: GateResult,
    gate: GateResult | None = None,
    audit: AuditSummary | None = None,
) -> str:
    """Render a flip test.

    Args:
        name: The model's name.
        test: The results.
        strict_gate: The result under `STRICT_POLICY`, which decides the first screen.
        gate: The result of a gate that the user asked for.
        audit: An audit of the same model on labelled rows.
    """
    return render(
        "flips.html.jinja",
        name=name,
        summary=_build_summary(test, strict_gate, audit),
        flips=rank_flips(test.flips),
        notes=test.notes,
        gate=gate,
        describe_flip=partial(describe_flip, parts=test.parts),
        tables=pack_flips.build_flip_tables(test.parts),
        examples=pack_flips.list_examples(test.parts),
        audit=audit,
        axis=Axis.from_values(
            bound
            for flip in test.flips
            if flip.decisive
            for bound in (flip.decisive.size.ci_low, flip.decisive.size.ci_high, flip.tolerance)
        ),
    )


def _build_summary(test: FlipSummary, gate: GateResult, audit: AuditSummary | None) -> Summary:
    accuracy = f"Accuracy is {audit.accuracy:.1f}% on {audit.rows:,} texts." if audit else ""
    build = partial(Summary, headline=_format_headline(test.flips), accuracy=accuracy)
    shortcuts = [flip for flip in rank_flips(test.flips) if flip.verdict == "shortcut"]
    if not shortcuts and (not gate.passed or gate.is_weak):
        next_step = "Test more texts, and some that the model gives another label."
        return build("not enough evidence", reason=describe_gate_reasons(gate), next_step=next_step)
    if not shortcuts:
        reason = "These edits do not change the predictions. No other concept was tested."
        return build("ship", reason=reason, next_step="Keep this test as a gate in CI.")
    members = [
        part
        for part in test.parts
        if part.level in ("member", "word") and part.flip.verdict == "shortcut"
    ]
    flips = [part.flip for part in members]
    flips.sort(key=lambda flip: (flip.share_without or 0) - (flip.share_with or 0))
    pack_names = {part.pack for part in members}
    flips += [flip for flip in shortcuts if flip.concept not in pack_names]
    names = join_names([flip.concept for flip in shortcuts])
    return build(
        "do not ship",
        reason=f"Changing only {names} changes its predictions.",
        next_step=FIX_ADVICE,
        effects=list(map(describe_reliance_effect, flips)),
        quotes=[
            Quote(truncate_text(text), f"Predicted {format_name(prediction)}.")
            for pair in flips[0].examples[:1]
            for text, prediction in (
                (pair.text_without, pair.answer_without),
                (pair.text_with, pair.answer_with),
            )
        ],
        chart=_build_chart(flips[0]),
    )


def _build_chart(flip: RelianceResult) -> Chart | None:
    if flip.towards is None or flip.share_with is None:
        return None
    bars = [Bar("without", flip.share_without or 0), Bar("with", flip.share_with, "shortcut")]
    title = f"The same texts predicted as {format_name(flip.towards)}, before and after the edit"
    return Chart(title, [(flip.concept, bars)])


def _format_headline(flips: Sequence[RelianceResult]) -> str:
    verdicts = [flip.verdict for flip in flips]
    # A pack's scores can show a shortcut although no prediction changes.
    if any(flip.one_class for flip in flips) and "shortcut" not in verdicts:
        return "The model predicts one class only"
    is_untested = all(flip.detectable is None or flip.verdict == "expected" for flip in flips)
    return summarize_verdicts(verdicts, is_untested)


def _describe_shift(shift: PredictionShiftSchema) -> str:
    size = format_estimate(shift.size)
    if shift.label is None:
        return (
            f"predictions shift by {size} points, where 100 is from the lowest label to the highest"
        )
    return f"the rate of {shift.label!r} changes by {size} points"
