"""The result of a scan, and its gate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from unshortcut.analysis.audit import find_model_failures, merge_summaries
from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.concepts.concept import Concept, format_output_name
from unshortcut.concepts.topics import Topic
from unshortcut.evidence.contrasts import ConceptSpec
from unshortcut.evidence.estimates import compute_additional_sample_size
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR, Finding, assign_verdict
from unshortcut.evidence.gate import GatePolicy, GateResult, check_gate
from unshortcut.reasons import Reason
from unshortcut.search.drift import Drift
from unshortcut.search.ranking import get_sort_key, truncate_suspects
from unshortcut.search.segments import SegmentBaseline
from unshortcut.search.suspects import COVERED, Suspect
from unshortcut.stored.mapping import map_to_key


@dataclass(frozen=True)
class Scan:
    """The suspects of a scan, and what the search could have found.

    Attributes:
        suspects: The main list, in order.
        apart: The suspects that look like the label's meaning, or are marked expected.
        audit: The Bias@C of `suspects`, for the model or else for the surrogate.
        candidate_counts: The number of screened candidates of each kind.
        minimum_detectable_effect: The effect that a cue in a tenth of the texts needs.
        has_model: If False, the results describe the surrogate model.
        has_labels: If False, the model's predictions stand in for the labels.
        query_count: The number of texts that the user's model was given.
        segment_baselines: For pairs of texts, what each segment predicts alone.
        tolerance: The largest effect, in points, that does not matter.
        left_out: The positions of the rows that were not used, by reason.
        overflow: The suspects that are not displayed. The gate sees them too.
        bias_results: The Bias@C of every suspect, by name.
        drifts: The change in each cue's frequency. None without a model and its training rows.
        untested_count: The label-associated cues that the query budget left untested.
    """

    suspects: list[Suspect]
    apart: list[Suspect]
    audit: AuditSummary
    candidate_counts: Annotated[dict[str, int], map_to_key("candidates")]
    minimum_detectable_effect: Annotated[float, map_to_key("detectable")]
    has_model: bool
    has_labels: bool = True
    query_count: Annotated[int, map_to_key("texts_asked")] = 0
    segment_baselines: Annotated[Sequence[SegmentBaseline], map_to_key("halves")] = ()
    tolerance: float = 5.0
    left_out: dict[str, list[int]] = field(default_factory=dict)
    overflow: Annotated[list[Suspect], map_to_key("reserve")] = field(default_factory=list)
    bias_results: Annotated[dict[str, BiasResult], map_to_key("figures")] = field(
        default_factory=dict
    )
    drifts: list[Drift] | None = None
    untested_count: int = 0

    @property
    def all_suspects(self) -> list[Suspect]:
        """The main list, then `apart`, then the overflow."""
        return [*self.suspects, *self.apart, *self.overflow]

    @property
    def pending(self) -> list[Suspect]:
        """The suspects that need an answer before a gate can pass."""
        overflow = [item for item in self.overflow if item.has_large_effect or item.lacks_evidence]
        return [item for item in [*self.suspects, *overflow, *self.apart] if item.is_unreviewed]

    @property
    def is_reviewed(self) -> bool:
        """Whether any suspect has an answer."""
        return any(suspect.decision for suspect in self.all_suspects)

    @property
    def concepts(self) -> list[Concept]:
        """The concept of each suspect in the main list."""
        return [suspect.concept for suspect in self.suspects]

    @property
    def accepted(self) -> list[Concept]:
        """The suspects that are answered as shortcuts. With no answers, all, for testing only."""
        return [
            replace(concept, decision="shortcut")
            for concept in self.concepts
            if concept.decision == "shortcut" or not self.is_reviewed
        ]

    @property
    def topics(self) -> list[Topic]:
        """The entries of a concept file: the displayed, the pending and the decided suspects."""
        names = {suspect.name for suspect in [*self.suspects, *self.apart, *self.pending]}
        return [
            suspect.to_topic()
            for suspect in self.all_suspects
            if suspect.name in names or suspect.decision == "meaning"
        ]

    @property
    def predictive_segments(self) -> list[SegmentBaseline]:
        """The segments of a pair that predict the label alone."""
        return [baseline for baseline in self.segment_baselines if baseline.predicts_label]

    @property
    def search_finding(self) -> Finding:
        """Whether the rows suffice to find a large effect of a cue that is no suspect."""
        row_count = self.audit.rows
        effect = self.minimum_detectable_effect
        name = "a word in a tenth of the texts"
        spec = ConceptSpec(name, self.tolerance, untested_sample_size=row_count)
        growth_factor = (effect / (LARGE_EFFECT_FACTOR * self.tolerance)) ** 2
        required_sample_size = None
        if growth_factor >= 1:
            required_sample_size = compute_additional_sample_size(row_count, growth_factor)
        verdict = assign_verdict(spec, ())
        return Finding(spec, verdict, (), required_sample_size, effect if effect < 100 else None)

    def check_gate(self, policy: GatePolicy) -> GateResult:
        """Return the gate's decision under `policy`. A pending shortcut fails it."""
        pending = self.pending
        failures = []
        if self.has_model and self.has_labels:
            failures = find_model_failures(self.audit, policy.accuracy_budget)
        if names := [suspect.name for suspect in pending if suspect.verdict == "shortcut"]:
            failures.append(Reason("needs review", concepts=names))
        untestable = [suspect for suspect in pending if suspect.lacks_evidence]
        accepted = [suspect for suspect in self.all_suspects if suspect.decision == "shortcut"]
        inconclusive = [
            suspect
            for suspect in self.suspects
            if suspect.verdict == "inconclusive" and not suspect.lacks_evidence
            if suspect.is_significant or suspect.decision
        ]

        warnings = [describe_segment_baseline(item) for item in self.predictive_segments]
        if inconclusive:
            warnings.append(
                Reason("inconclusive suspects", concepts=[suspect.name for suspect in inconclusive])
            )
        if self.untested_count:
            warnings.append(Reason("cues untested", count=self.untested_count))
        search = self.search_finding
        gated = {suspect.name: suspect for suspect in [*accepted, *untestable, *inconclusive]}
        findings = [
            Finding(
                replace(search.spec, name=name),
                suspect.verdict,
                tests=(),  # a stored scan has the verdicts only
                required_sample_size=suspect.required_sample_size,
                minimum_detectable_effect=search.minimum_detectable_effect,
            )
            for name, suspect in gated.items()
        ]
        gate = check_gate([*findings, search], policy, model_failures=failures, warnings=warnings)

        remarks = []
        if untestable and gate.underpowered:
            remarks.append(
                Reason("no counter-examples", concepts=[item.name for item in untestable])
            )
        if gate.passed and (reliances := self.find_unreviewed_reliances()):
            max_reliance = max(reliances.values())
            remarks.append(Reason("not reviewed", concepts=list(reliances), reliance=max_reliance))
        return replace(gate, reasons=[*gate.reasons, *remarks])

    def find_unreviewed_reliances(self) -> dict[str, float]:
        """Return the reliance of each significant suspect without a decision, largest first."""
        suspects = [
            item for item in self.all_suspects if item.is_unreviewed and item.verdict == "shortcut"
        ]
        return {
            item.name: item.reliance for item in sorted(suspects, key=lambda item: -item.reliance)
        }

    def map_suspects(self, transform: Callable[[Suspect], Iterable[Suspect]]) -> Self:
        """Replace each suspect by the results of `transform`, which inherit its Bias@C.

        An accepted suspect moves to the main list, and one that is answered as meaning to its end.
        """
        main: list[Suspect] = []
        apart: list[Suspect] = []
        overflow: list[Suspect] = []
        bias_results = {}
        for source, destination in [
            (self.suspects, main),
            (self.apart, apart),
            (self.overflow, overflow),
        ]:
            for original in source:
                for suspect in transform(original):
                    update = {"concept": suspect.name}
                    bias_results[suspect.name] = self.bias_results[original.name].model_copy(
                        update=update
                    )
                    if suspect.apart == COVERED:
                        overflow.append(suspect)
                    elif suspect.decision == "shortcut":
                        main.append(replace(suspect, apart=None))
                    else:
                        destination.append(suspect)
        main.sort(key=lambda suspect: (suspect.decision == "meaning", get_sort_key(suspect)))
        findings = [bias_results[suspect.name] for suspect in main]
        return replace(
            self,
            suspects=main,
            apart=apart,
            overflow=overflow,
            bias_results=bias_results,
            audit=self.audit.model_copy(update={"findings": findings}),
        )


def describe_segment_baseline(baseline: SegmentBaseline) -> Reason:
    """Return whether the segment of `baseline` predicts the label, and how well."""
    code = "half predicts" if baseline.predicts_label else "half does not predict"
    return Reason(
        code, which=baseline.segment, accuracy=baseline.accuracy, chance=baseline.chance_accuracy
    )


def merge_scans(scans_by_output: Mapping[str, Scan], max_suspect_count: int) -> Scan:
    """Combine the scans of a model's outputs. Each suspect's name gets its output as a prefix."""
    if len(scans_by_output) == 1:
        return next(iter(scans_by_output.values()))
    scans = [_add_prefix(scan, output) for output, scan in scans_by_output.items()]
    suspects = sorted((item for scan in scans for item in scan.suspects), key=get_sort_key)
    main, excess = truncate_suspects(suspects, max_suspect_count)
    overflow = [item for scan in scans for item in scan.overflow]
    overflow += [item for item in excess if item.decision or item.is_unreviewed]
    merged = replace(
        scans[0],
        suspects=main,
        apart=sorted((item for scan in scans for item in scan.apart), key=get_sort_key),
        overflow=sorted(overflow, key=get_sort_key),
        audit=merge_summaries({output: scan.audit for output, scan in scans_by_output.items()}),
        minimum_detectable_effect=max(scan.minimum_detectable_effect for scan in scans),
        bias_results={name: item for scan in scans for name, item in scan.bias_results.items()},
        drifts=None
        if scans[0].drifts is None
        else [item for scan in scans for item in scan.drifts or ()],
        untested_count=sum(scan.untested_count for scan in scans),
    )
    return merged.map_suspects(lambda suspect: [suspect])


def _add_prefix(scan: Scan, output: str) -> Scan:
    drifts = scan.drifts and [
        replace(item, name=format_output_name(output, item.name)) for item in scan.drifts
    ]
    scan = scan.map_suspects(
        lambda item: [replace(item, name=format_output_name(output, item.name))]
    )
    return replace(scan, drifts=drifts)
