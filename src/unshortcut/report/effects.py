"""The effect of a shortcut on a model's errors: as a sentence, as examples and as a chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from unshortcut.analysis.misclassified import MisclassifiedRow
from unshortcut.analysis.results import BiasResult, RelianceResult
from unshortcut.report.summary import Bar, Chart, Quote
from unshortcut.report.text import format_name, get_last_segment, truncate_text
from unshortcut.stored.bias import ErrorRatesSchema, LabelMetricsSchema, RateSchema

_MAX_PART_COUNT = 2
_QUOTE_COUNT = 2


@dataclass(frozen=True)
class LabelErrorRates:
    """The error rate on the texts of `label` with a concept and without it, in percent."""

    finding: BiasResult
    label: str
    with_concept: float
    without_concept: float
    is_highlighted: bool = True

    @classmethod
    def from_finding(cls, finding: BiasResult, label: str | None = None) -> Self | None:
        """Return the rates of `label`, by default of the label with the most significant rise."""
        rows = [row for row in finding.labels if None not in (row.wrong_c, row.wrong_noc)]
        if label is None:
            rows = [row for row in rows if row.label != finding.favours and _get_rise(row) > 0]
        else:
            rows = [row for row in rows if row.label == label]
        if not rows:
            return None
        row = max(rows, key=lambda row: _get_rise(row) * min(row.rows_c, row.rows_noc) ** 0.5)
        return cls(finding, row.label, row.wrong_c or 0, row.wrong_noc or 0)

    @property
    def error_phrase(self) -> str:
        """What happens to a misclassified text."""
        labels = [row.label for row in self.finding.labels if row.label != self.label]
        return f"predicted as {format_name(labels[0])}" if len(labels) == 1 else "misclassified"

    def describe(self) -> str:
        """Return both rates, and those of a pack's worst members."""
        finding = self.finding
        text = (
            f"Texts labelled {format_name(self.label)} {_describe_presence(finding)} are "
            f"{self.error_phrase} {self.with_concept:.0f}% of the time, others "
            f"{self.without_concept:.0f}%."
        )
        if len(finding.labels) > 2 and finding.favours is not None:
            text += f" The bias is towards {format_name(finding.favours)}."
        part_rates = [
            (rate.value, get_last_segment(part.name))
            for part in finding.parts
            if part.level != "pack" and part.verdict == "shortcut" and part.error_rates
            if (rate := _select_rate(part.error_rates, self.label).with_concept)
            if rate.value > self.with_concept
        ]
        phrases = [
            f"{rate:.0f}% for {format_name(name)}"
            for rate, name in sorted(part_rates, reverse=True)[:_MAX_PART_COUNT]
        ]
        return f"{text} It is {' and '.join(phrases)}." if phrases else text

    def build_bars(self) -> list[Bar]:
        """Return a bar for each rate."""
        is_harmful = self.finding.verdict == "shortcut" and self.with_concept > self.without_concept
        status = "shortcut" if is_harmful and self.is_highlighted else "expected"
        return [
            Bar(f"with {self.finding.concept}", self.with_concept, status),
            Bar("others", self.without_concept),
        ]


def describe_bias_effect(finding: BiasResult) -> str:
    """Return the effect of a shortcut, by the test that shows it."""
    if finding.evidence == "edits":
        return f"Editing {format_name(finding.concept)} alone changes the model's predictions."
    for part in finding.parts:
        if part.name != finding.rests_on_part:
            continue
        name = format_name(get_last_segment(part.name))
        if part.error_rates and part.favours is not None:
            label = next(row.label for row in finding.labels if row.label != part.favours)
            rate = _select_rate(part.error_rates, label)
            if rate.with_concept and rate.without_concept:
                return (
                    f"Texts labelled {format_name(label)} that mention {name} are predicted as "
                    f"{format_name(part.favours)} {rate.with_concept.value:.0f}% of the time, "
                    f"others {rate.without_concept.value:.0f}%."
                )
        return f"Predictions for texts that mention {name} are {_describe_direction(part.favours)}."
    presence = _describe_presence(finding)
    if finding.rests_on == "errors" and (cell := finding.error_route):
        return (
            f"Of 100 texts {presence}, {abs(cell.change.value):.0f} "
            f"{'more' if cell.change.value > 0 else 'fewer'} are wrongly predicted as "
            f"{format_name(cell.towards)} than of other texts."
        )
    if rates := LabelErrorRates.from_finding(finding):
        return rates.describe()
    return f"Predictions for texts {presence} are {_describe_direction(finding.favours)}."


def describe_worst_gap(findings: Iterable[BiasResult]) -> str:
    """Return the largest significant drop in accuracy with a concept, which Bias@C cannot show."""

    def get_drop(finding: BiasResult) -> float:
        return (finding.acc_noc or 0) - (finding.acc_c or 0)

    worst = max((finding for finding in findings if finding.has_gap), key=get_drop, default=None)
    if worst is None or get_drop(worst) <= 0:
        return ""
    return (
        f"On texts {_describe_presence(worst)} the accuracy is only {worst.acc_c:.0f}%, and on "
        f"others {worst.acc_noc:.0f}%."
    )


def describe_reliance_effect(flip: RelianceResult) -> str:
    """Return what the edits of a flip test do to the predictions."""
    name = format_name(get_last_segment(flip.concept))
    if flip.towards is None:
        return f"Editing {name} changes the prediction for {flip.changed:.0f}% of the texts."
    edit = f"With a mention of {name}"
    if flip.sides:
        edit = "With {} in place of {}".format(*map(format_name, flip.sides))
    label = format_name(flip.towards)
    if flip.share_with is None or flip.share_with <= (flip.share_without or 0):
        return f"{edit}, the same text gets a higher score for {label}."
    return (
        f"{edit}, a text is predicted as {label} {flip.share_with:.0f}% of the time, and "
        f"otherwise {flip.share_without:.0f}%."
    )


def build_error_chart(rates_by_model: Iterable[tuple[str, LabelErrorRates | None]]) -> Chart | None:
    """Return a chart of the error rates of one label, with a group of bars for each model."""
    groups = [(name, rates) for name, rates in rates_by_model if rates]
    if not groups:
        return None
    _, first = groups[0]
    title = f"Texts labelled {format_name(first.label)} that are {first.error_phrase}"
    return Chart(title, [(name, rates.build_bars()) for name, rates in groups])


def build_quotes(finding: BiasResult, examples: Sequence[MisclassifiedRow]) -> list[Quote]:
    """Return the shortest of the misclassified `examples`, around the concept's words."""
    words = [word for word, _ in finding.matched_words] or [finding.concept]
    return [
        Quote(
            truncate_text(row.text, words),
            f"Labelled {format_name(row.label)}, predicted {format_name(row.prediction)}.",
        )
        for row in sorted(examples, key=lambda row: len(row.text))[:_QUOTE_COUNT]
    ]


def _get_rise(row: LabelMetricsSchema) -> float:
    return (row.wrong_c or 0) - (row.wrong_noc or 0)


def _select_rate(rates: ErrorRatesSchema, label: str) -> RateSchema:
    return rates.false_negative if label == rates.positive_label else rates.false_positive


def _describe_presence(finding: BiasResult) -> str:
    name = format_name(finding.concept)
    if finding.parts:
        return f"that mention {'a group of people' if finding.concept == 'identity' else name}"
    is_attribute = "=" in finding.concept or finding.source_kind == "rule"
    return f"with {name}" if is_attribute else f"that mention {name}"


def _describe_direction(label: str | None) -> str:
    return f"biased towards {'another label' if label is None else format_name(label)}"
