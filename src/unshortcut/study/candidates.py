"""A candidate is one model with one fix, and the metrics by which selection compares it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot
from statistics import fmean
from typing import NamedTuple

from unshortcut.data.table import normalize_name
from unshortcut.evidence.comparison import EffectChange
from unshortcut.evidence.estimates import ALPHA, DECIMALS, Estimate
from unshortcut.evidence.multiple_testing import adjust_p_values
from unshortcut.evidence.selection_metrics import compute_mean_recalls
from unshortcut.fixes import get_fix, list_default_methods, supports_method
from unshortcut.fixes.contract import JOINT_SUFFIX, Fix
from unshortcut.fixes.settings import resolve_concept_names
from unshortcut.models import KINDS, get_model_class
from unshortcut.reasons import Reason
from unshortcut.study.evaluation import Evaluation
from unshortcut.study.findings import Findings, RunAudit
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import ORIGINAL_SET, TrainingSetInfo
from unshortcut.study.scorecard import find_unmet_minimums


class EvaluatedRun(NamedTuple):
    """One run of a candidate, with the concepts that it is scored on."""

    name: str
    evaluation: Evaluation
    targets: Sequence[str]


@dataclass(frozen=True)
class CandidateModel:
    """One model with one fix. Its metrics are means over its runs, in points.

    Attributes:
        name: Its name in the ranking.
        runs: One for each seed. The first is the one that can be promoted.
        training_set: That of the first run.
        baseline: The same model without the fix, or None if it has no fix.
        changes: The change in each concept's bias from `baseline`.
        unreviewed_names: The concepts that it treats, and that have no review decision.
        omits_targets: Whether it treats one concept of several.
        model_rank: The index of its kind in `KINDS`, which lists the simplest first.
        accuracy_shift: What to add to its accuracies to compare them with another model's.
        untried_methods: The default methods that its model supports and was not given.
        unmet_minimums: The `min_` settings that it fails on dev.
        title: Its display name, if that differs from `name`.
    """

    name: str
    runs: Sequence[EvaluatedRun]
    training_set: TrainingSetInfo = ORIGINAL_SET
    baseline: "CandidateModel | None" = None
    changes: Sequence[EffectChange] = ()
    unreviewed_names: Sequence[str] = ()
    omits_targets: bool = False
    model_rank: int = 0
    accuracy_shift: float = 0.0
    untried_methods: Sequence[str] = ()
    unmet_minimums: Sequence[Reason] = ()
    title: str = ""

    @property
    def evaluation(self) -> Evaluation:
        """The evaluation of the first run."""
        return self.runs[0].evaluation

    @property
    def fix(self) -> Fix | None:
        """The method that it applies."""
        return get_fix(self.training_set.method) if self.baseline else None

    @property
    def accuracy(self) -> float:
        """The accuracy on the validation rows."""
        return fmean(run.evaluation.audit.accuracy for run in self.runs) + self.accuracy_shift

    @cached_property
    def recalls(self) -> dict[str, float]:
        """Each label's recall on the validation rows."""
        return self._compute_shifted_means([run.evaluation.audit.recalls for run in self.runs])

    @cached_property
    def stratum_recalls(self) -> dict[str, float]:
        """Each label's recall where the targets are of no help. Empty if there are no targets."""
        return self._compute_shifted_means(
            [
                run.evaluation.stratum_recalls.get(name, {})
                for run in self.runs
                for name in run.targets
            ]
        )

    @property
    def stratum_accuracy(self) -> float | None:
        """The mean of `stratum_recalls`."""
        return fmean(self.stratum_recalls.values()) if self.stratum_recalls else None

    @cached_property
    def signed_biases(self) -> dict[str, list[Estimate]]:
        """Each measurable target's signed bias, in each run."""
        estimates = defaultdict(list)
        for run in self.runs:
            for name in filter(run.evaluation.signed_biases.get, run.targets):
                estimates[name].append(run.evaluation.signed_biases[name])
        return dict(estimates)

    @cached_property
    def significant_biases(self) -> dict[str, float]:
        """The signed biases of the first run that are significant and reach their tolerance."""
        estimates = {name: by_run[0] for name, by_run in self.signed_biases.items()}
        tolerances = {item.concept: item.tolerance for item in self.evaluation.audit.findings}
        p_values = adjust_p_values([estimate.p_value for estimate in estimates.values()])
        return {
            name: estimate.value
            for (name, estimate), p_value in zip(estimates.items(), p_values, strict=True)
            if p_value < ALPHA and abs(estimate.value) >= tolerances[name]
        }

    @cached_property
    def biased_names(self) -> list[str]:
        """The concepts that need a fix. A signed bias shows some that Bias@C has no rows for."""
        exempt_names = self.evaluation.accepted_associations if self.baseline else ()
        names = (name for name in self.significant_biases if name not in exempt_names)
        return list(dict.fromkeys([*self.evaluation.shortcuts, *names]))

    @cached_property
    def bias(self) -> float | None:
        """The weighted mean of the absolute signed biases, or None if none is measurable."""
        terms = [
            weight * fmean(abs(estimate.value) for estimate in self.signed_biases[name])
            for name, weight in self._bias_weights.items()
        ]
        return round(sum(terms), DECIMALS) if terms else None

    @property
    def standard_error(self) -> float:
        """The standard error of `bias`. Runs share their rows, so more seeds do not lower it."""
        weights = self._bias_weights
        return hypot(
            *(weights[name] * self.signed_biases[name][0].standard_error for name in weights)
        )

    @property
    def halves_bias(self) -> bool:
        """Whether it removes at least half of its baseline's `bias`."""
        return self.baseline is not None and 2 * (self.bias or 0) <= (self.baseline.bias or 0)

    @property
    def score(self) -> float:
        """What selection maximizes. Subtracting the standard error penalizes weak evidence."""
        accuracy = self.accuracy if self.stratum_accuracy is None else self.stratum_accuracy
        counterfactual = self.evaluation.counterfactual
        change_rate = counterfactual.change_rate.value if counterfactual else 0
        return round(accuracy - (self.bias or 0) - self.standard_error - change_rate, 6)

    @property
    def complexity(self) -> tuple[bool, int, int]:
        """The order among ties. A tuned strength can fit the rows by chance, so it comes last."""
        info = self.training_set
        is_tuned = self.baseline is not None and info.variant != info.method
        return is_tuned, self.fix.complexity if self.fix else 0, self.model_rank

    def compute_recall_losses(
        self, reference: "CandidateModel", includes_rare_labels: bool = False
    ) -> dict[str, float]:
        """Return each label's loss of recall against `reference`.

        Rare labels are omitted by default, since one row can move their recall by over a budget.
        """
        rare_labels = () if includes_rare_labels else reference.evaluation.audit.thin_labels
        return {
            label: recall - self.recalls.get(label, recall)
            for label, recall in reference.recalls.items()
            if label not in rare_labels
        }

    def list_changed_concepts(self, outcome: str) -> list[str]:
        """Return the gated concepts whose change from the baseline has `outcome`."""
        findings = self.evaluation.audit.findings
        exempt_names = {item.concept for item in findings if item.verdict == "expected"}
        exempt_names.update(self.evaluation.accepted_associations)
        return sorted(
            {item.concept for item in self.changes if item.outcome == outcome} - exempt_names
        )

    @cached_property
    def _bias_weights(self) -> dict[str, float]:
        """Inverse-variance weights over the baseline's significant biases, or else over all."""
        baseline = self.baseline or self
        precisions = {
            name: baseline.signed_biases[name][0].standard_error ** -2
            for name in baseline.significant_biases or baseline.signed_biases
            if name in self.signed_biases
        }
        return {name: value / sum(precisions.values()) for name, value in precisions.items()}

    def _compute_shifted_means(self, recalls: Sequence[Mapping[str, float]]) -> dict[str, float]:
        means = compute_mean_recalls(recalls)
        return {label: recall + self.accuracy_shift for label, recall in means.items()}


def build_candidates(
    findings: Findings, settings: SelectSettings, methods_by_model: Mapping[str, Sequence[str]]
) -> dict[str, list[CandidateModel]]:
    """Return a study's candidates by model, without reading any result on a test set.

    A study with a planted skew asks what a user who had only the skewed rows should do. There a
    candidate is a method, scored on each concept's own set, and `original` is no candidate.

    Args:
        findings: The study's findings.
        settings: The section `select`.
        methods_by_model: The methods that the params list, including those that did not apply.
    """
    audits_by_model = defaultdict(list)
    for audit in findings.audits:
        audits_by_model[audit.run.model].append(audit)
    has_skew = any(audit.run.training_set.on_skew for audit in findings.audits)
    builder = _CandidateBuilder(findings, settings, has_skew)
    candidates = {}
    for model, audits in audits_by_model.items():
        template = CandidateModel(
            model,
            [],
            model_rank=list(KINDS).index(audits[0].run.kind),
            accuracy_shift=_compute_accuracy_shift(audits[0], findings),
            untried_methods=_find_untried_methods(audits, methods_by_model.get(model, ())),
        )
        candidates[model] = builder.build_model_candidates(template, audits)
    return candidates


@dataclass(frozen=True)
class _CandidateBuilder:
    findings: Findings
    settings: SelectSettings
    has_skew: bool

    def build_model_candidates(
        self, template: CandidateModel, audits: Sequence[RunAudit]
    ) -> list[CandidateModel]:
        audits_by_name = defaultdict(list)
        for audit in audits:
            info = audit.run.training_set
            if self.has_skew and (info.on_skew or info.method == "skewed"):
                audits_by_name[info.variant].append(audit)
            elif not self.has_skew and not info.is_skew:
                audits_by_name[info.name].append(audit)
        return [self._build(template, name, group) for name, group in audits_by_name.items()]

    def _build(
        self, template: CandidateModel, set_name: str, audits: Sequence[RunAudit]
    ) -> CandidateModel:
        infos = [audit.run.training_set for audit in audits]
        runs = [
            EvaluatedRun(
                audit.run.name,
                audit.evaluation,
                [name for name in self._targets if not self.has_skew or name == info.concept],
            )
            for audit, info in zip(audits, infos, strict=True)
        ]
        treated_names = {name for info in infos for name in info.concepts or self._targets}
        treated_names -= set(map(normalize_name, self.settings.concepts or ()))
        candidate = replace(
            template,
            name=f"{template.name}.{set_name}",
            title=audits[0].run.title,
            runs=runs,
            training_set=infos[0],
            unreviewed_names=sorted(treated_names.intersection(self.findings.unreviewed_names)),
            omits_targets=not self.has_skew and bool(infos[0].concept) and len(self._targets) > 1,
            unmet_minimums=find_unmet_minimums(audits[0].results["dev"], self.settings),
        )
        if not infos[0].baseline or infos[0].is_skew:
            return candidate
        changes = [
            change
            for item in self.findings.validation_comparisons
            if item.model == template.name and item.training_set in {info.name for info in infos}
            for change in item.comparison.changes
        ]
        baseline_name = "skewed" if self.has_skew else infos[0].baseline
        baseline_audits = list(map(self.findings.get_baseline, audits))
        baseline = self._build(template, baseline_name, baseline_audits)
        return replace(candidate, baseline=baseline, changes=changes)

    @cached_property
    def _targets(self) -> list[str]:
        """The concepts of `select.concepts`, or else those that some fix treats, or else all."""
        audits = self.findings.audits
        names = [finding.concept for finding in audits[0].results["dev"].findings]
        if self.settings.concepts is not None:
            return resolve_concept_names(self.settings.concepts, names, "select.concepts")
        treated_names = {name for audit in audits for name in audit.run.training_set.concepts}
        return [name for name in names if name in treated_names] or names


def _compute_accuracy_shift(unfixed: RunAudit, findings: Findings) -> float:
    """Return the dev accuracy minus the validation accuracy, unless all models are cross-fitted.

    A cross-fitted model learns from fewer rows, and would seem less accurate than the others.
    """
    if all(audit.evaluation.cross_fitted_count for audit in findings.audits):
        return 0.0
    return unfixed.results["dev"].accuracy - unfixed.evaluation.audit.accuracy


def _find_untried_methods(audits: Sequence[RunAudit], methods: Sequence[str]) -> list[str]:
    tried_methods = [*methods, *(audit.run.training_set.method for audit in audits)]
    tried_names = {method.removesuffix(JOINT_SUFFIX) for method in tried_methods}
    capabilities = get_model_class(audits[0].run.kind).capabilities
    return [
        method
        for method in list_default_methods()
        if method.removesuffix(JOINT_SUFFIX) not in tried_names
        and supports_method(capabilities, method)
    ]
