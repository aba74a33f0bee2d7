"""Choosing the suspects that `RobustClassifier.fit` erases when it is given no concepts.

Most words that predict the label deserve their effect. So an unreviewed suspect is erased only if
its label relevance is low, and a surrogate model is about as accurate without it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.data.dataset import find_groups
from unshortcut.data.sampling import sample_rows
from unshortcut.edits.eraser import Eraser, find_erasable_rules
from unshortcut.reasons import Message, Reason
from unshortcut.search.relevance import LOW_RELEVANCE
from unshortcut.search.results import Scan
from unshortcut.search.settings import SEARCH
from unshortcut.search.surrogate import SurrogateModel
from unshortcut.search.suspects import Suspect

MIN_ODDS_RATIO = 8.0  # ordinary wording rarely changes a label's odds this much
MAX_SUBGROUP_LOSS = 5.0  # in points, for a label's recall and for the texts that have the cue
MAX_ROW_COUNT = 6_000
MAX_CHARACTER_COUNT = 4_000_000


@dataclass(frozen=True)
class FixTargets:
    """A scan, and the surrogate's loss of accuracy in points for each suspect to erase, by name."""

    scan: Scan
    costs: dict[str, float]

    @property
    def concepts(self) -> list[Concept]:
        """The concepts to erase."""
        return [concept for concept in self.scan.concepts if concept.name in self.costs]

    def drop_costliest(self) -> Self | None:
        """Return the targets without the one of highest cost, or None if no other is left."""
        names = sorted(self.costs, key=self.costs.__getitem__)[:-1]
        return replace(self, costs={name: self.costs[name] for name in names}) if names else None

    def build_notes(self, is_fixed: bool) -> list[Message]:
        """State which suspects were erased, and which still need a decision."""
        erased_names = list(self.costs) if is_fixed else []
        pending = [suspect for suspect in self.scan.pending if suspect.name not in erased_names]
        names_by_code = {
            "scan found": erased_names,
            "waiting": [suspect.name for suspect in pending if not suspect.apart],
            "left as meaning": [suspect.name for suspect in pending if suspect.apart],
        }
        return [Reason(code, concepts=names) for code, names in names_by_code.items() if names]


def select_fix_targets(
    scan: Scan,
    texts: pl.Series,
    labels: pl.Series,
    groups: pl.Series | None,
    accuracy_budget: float,
) -> FixTargets:
    """Select suspects greedily, structures first, while the loss is within `accuracy_budget`."""
    y_true = labels.rank("dense").to_numpy().astype(int) - 1
    indices = sample_rows(texts, y_true, MAX_ROW_COUNT, MAX_CHARACTER_COUNT)
    group_ids = find_groups(len(texts), groups, texts)[0].ids[indices]
    texts = texts.gather(indices)
    y_true = y_true[indices]
    concept_tags = tag_by_rules(texts, scan.concepts)
    rules = find_erasable_rules(concept_tags, texts)
    masks = {tags.name: tags.present.fill_null(False).to_numpy() for tags in concept_tags}
    suspects = [
        suspect
        for suspect in scan.suspects
        if suspect.name in rules and _is_likely_shortcut(suspect, masks[suspect.name], y_true)
    ]

    def compute_accuracies(names: list[str]) -> np.ndarray:
        erased_texts = pl.Series(Eraser.from_rules(rules[name] for name in names).erase(texts))
        surrogate = SurrogateModel(erased_texts, y_true, group_ids, y_true.max() + 1)
        return 100.0 * (surrogate.probabilities.argmax(axis=1) == y_true)

    costs: dict[str, float] = {}
    baseline_accuracies = compute_accuracies([]) if suspects else np.zeros(0)
    for suspect in sorted(suspects, key=lambda item: (item.kind != "structure", -item.prevalence)):
        accuracies = compute_accuracies([*costs, suspect.name])
        losses = baseline_accuracies - accuracies
        total_cost = float(losses.mean())
        recall_loss = (np.bincount(y_true, losses) / np.bincount(y_true)).max()
        subgroup_loss = _compute_subgroup_loss(accuracies, masks[suspect.name], y_true)
        if total_cost <= accuracy_budget and max(recall_loss, subgroup_loss) <= MAX_SUBGROUP_LOSS:
            costs[suspect.name] = total_cost - sum(costs.values())
    return FixTargets(scan, costs)


def _is_likely_shortcut(suspect: Suspect, mask: np.ndarray, y_true: np.ndarray) -> bool:
    """Boilerplate and names carry no meaning. Other cues need a strong label association."""
    if not suspect.is_unreviewed or suspect.label_relevance >= LOW_RELEVANCE:
        return False
    if suspect.kind in ("structure", "name", "pack"):
        return True
    return _compute_min_odds_ratio(mask, y_true) >= MIN_ODDS_RATIO


def _compute_subgroup_loss(accuracies: np.ndarray, mask: np.ndarray, y_true: np.ndarray) -> float:
    """Return how much less accurate the rows in `mask` are than other rows of the same label."""
    other_counts = np.bincount(y_true[~mask], minlength=y_true.max() + 1)
    other_sums = np.bincount(y_true[~mask], accuracies[~mask], len(other_counts))
    losses = (other_sums / np.maximum(other_counts, 1))[y_true] - accuracies
    is_comparable = mask & (other_counts[y_true] >= SEARCH.min_row_count)
    return float(losses[is_comparable].sum() / max(mask.sum(), 1))


def _compute_min_odds_ratio(mask: np.ndarray, y_true: np.ndarray) -> float:
    """Return the lower 95% bound of the largest odds ratio, or its inverse, of any label."""
    label_counts = np.array([np.bincount(y_true, mask), np.bincount(y_true, ~mask)])
    other_counts = label_counts.sum(axis=1, keepdims=True) - label_counts
    counts = np.concatenate([label_counts, other_counts]) + 0.5
    log_ratios = np.array([1, -1, -1, 1]) @ np.log(counts)
    return float(np.exp((np.abs(log_ratios) - 1.96 * np.sqrt((1 / counts).sum(axis=0))).max()))
