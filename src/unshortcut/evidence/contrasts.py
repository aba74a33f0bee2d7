"""The input of `build_findings`: which concepts are tested, and their estimated effects."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.outcomes import OutcomeName

# Each list is in the order of precedence for reporting.
BiasMetric = Literal["bias_at_c", "one_vs_rest_bias", "single_label_gap", "confusion_cell"]
RelianceMetric = Literal["ordinal_shift", "label_shift", "source_label_shift", "change_rate"]
Metric = BiasMetric | RelianceMetric
METRICS: tuple[Metric, ...] = (*get_args(BiasMetric), *get_args(RelianceMetric))

Level = Literal["concept", "value", "group", "member", "word"]


@dataclass(frozen=True)
class ConceptSpec:
    """How to judge one concept, and its parts.

    Attributes:
        name: The concept's name. A part's name is its path, such as "identity/religion".
        tolerance: The largest effect, in points, that does not matter.
        level: "concept" for a root, "value" for a categorical value, or a pack's level.
        is_expected: Whether the user has declared that it should affect the label.
        accepts_association: Whether the user has exempted its Bias@C from the gate.
        is_about_people: Whether a reliance test alone is too little evidence to pass.
        requires_evidence: Whether a large effect must be ruled out. Roots always require it.
        has_untested_parts: Whether the query budget left a keyword or member without pairs.
        untested_sample_size: The additional rows to ask for if Bias@C cannot be bounded. None if
            there are no labelled rows.
        children: The parts.
    """

    name: str
    tolerance: float
    level: Level = "concept"
    is_expected: bool = False
    accepts_association: bool = False
    is_about_people: bool = False
    requires_evidence: bool = True
    has_untested_parts: bool = False
    untested_sample_size: int | None = None
    children: tuple["ConceptSpec", ...] = ()

    def iter_tree(self) -> Iterator["ConceptSpec"]:
        """Yield this spec and all its descendants, depth first."""
        yield self
        for child in self.children:
            yield from child.iter_tree()


class BaselineEstimates(NamedTuple):
    """A contrast of a baseline model, and its difference from and sum with the tested model's."""

    baseline: Estimate
    difference: Estimate
    total: Estimate


@dataclass(frozen=True)
class Contrast:
    """A weighted contrast of per-row outcomes, which measures one effect of one concept.

    Attributes:
        concept: The name of a `ConceptSpec`.
        metric: What is measured.
        estimate: The effect in points.
        sample_size: The number of rows or pairs.
        target_label: The label whose accuracy or rate is measured, if there is one.
        source_label: For a confusion cell, the true label. None pools all true labels.
        outcome: Whether predictions or scores are contrasted.
        perturbation: For reliance, the test that generated the pairs.
        is_primary: Whether the gate needs a large effect on this contrast to be ruled out.
        is_required: Whether a clear verdict needs this contrast to be within the tolerance.
        sensitivity: The measured effect per point of true effect. At 0 it rules out nothing.
        selection_count: The number of contrasts that it was selected from, for its p-value.
        interval_selection_count: The same, for its confidence interval.
        min_p_value: The smallest p-value that its number of independent groups allows.
        effect_variance_factor: The variance that a true effect of p percent would add to the
            estimate, divided by p (100 - p).
        label_weights: For Bias@C, the weight of each label's accuracy difference.
        baseline: The comparison with a baseline model, if there is one.
        estimate_excluding: Estimates it again without the data of the named concepts, or returns
            None if that is not possible.
    """

    concept: str
    metric: Metric
    estimate: Estimate
    sample_size: int
    target_label: str | None = None
    source_label: str | None = None
    outcome: OutcomeName = "predictions"
    perturbation: str | None = None
    is_primary: bool = True
    is_required: bool = True
    sensitivity: float = 1.0
    selection_count: float = 1
    interval_selection_count: int = 1
    min_p_value: float = 0.0
    effect_variance_factor: float = 0.0
    label_weights: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False)
    baseline: BaselineEstimates | None = None
    estimate_excluding: Callable[[Collection[str]], Estimate | None] | None = field(
        default=None, compare=False, repr=False
    )

    @property
    def is_reliance(self) -> bool:
        """Whether it compares perturbed texts, as opposed to rows with and without the concept."""
        return self.metric in get_args(RelianceMetric)

    @property
    def p_value(self) -> float:
        """The p-value, adjusted for the selection of this contrast only."""
        return min(max(self.estimate.p_value, self.min_p_value) * self.selection_count, 1.0)

    def compute_magnitude(self, value: float) -> float:
        """Return the size of an effect `value`. Fewer changes than the control's count as none."""
        return max(value, 0.0) if self.metric == "change_rate" else abs(value)
