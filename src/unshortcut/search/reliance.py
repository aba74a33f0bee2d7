"""The reliance on a scan's candidates, with the perturbations and the estimator of a flip test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import copysign

import numpy as np
import polars as pl

from unshortcut.analysis.flip import CONTROL_SAMPLE_SIZE
from unshortcut.analysis.reliance_results import find_target_label, select_decisive_test
from unshortcut.analysis.specs import build_specs
from unshortcut.concepts.concept import Tags
from unshortcut.edits.controls import select_control_words
from unshortcut.edits.planning import TEXTS_PER_PAIR, PlanOptions
from unshortcut.edits.runner import Predict, run_perturbations
from unshortcut.evidence.contrasts import Contrast
from unshortcut.evidence.findings import Finding, build_findings
from unshortcut.evidence.reliance import PairPredictions, estimate_reliance
from unshortcut.search.candidates import Candidate
from unshortcut.search.rows import ScanRows
from unshortcut.search.settings import SEARCH, ScanSettings
from unshortcut.stored.reliance import RelianceSchema


@dataclass(frozen=True)
class RelianceTest:
    """The finding on one candidate, which has at least one test, and the pairs behind it."""

    finding: Finding
    pairs: PairPredictions

    @cached_property
    def summary(self) -> RelianceSchema:
        """The effect that a flip test would report for these pairs."""
        parts = self.finding.iter_tree()
        part = next((part for part in parts if part.shortcut_tests), self.finding)
        test = select_decisive_test(part)
        assert test
        labels = self.pairs.classes.names
        target_label = find_target_label(part, labels)
        effects = self._estimate_by_operation(test.contrast)
        return RelianceSchema(
            points=abs(test.value),
            at_most=max(abs(test.ci_low), abs(test.ci_high)),
            p=min(result.p_adjusted for result in part.tests),
            deleted=effects.get("delete"),
            moved=effects.get("insert"),
            texts=test.contrast.sample_size,
            towards=None if target_label is None else labels.index(target_label),
        )

    @property
    def ranking_effect(self) -> float:
        """The largest effect on probabilities, which is less noisy than that on predictions."""
        tests = [test for test in self.finding.tests if test.contrast.outcome == "scores"]
        effects = [test.contrast.compute_magnitude(test.value) for test in tests]
        return max(effects, default=self.summary.points)

    def compute_accuracy_cost(self, presence_mask: np.ndarray, y_true: np.ndarray) -> float | None:
        """Return the points of accuracy on all rows that deleting the cue loses, if measured."""
        is_removal = self._find_removals(presence_mask)
        if not is_removal.any():
            return None
        labels = y_true[self.pairs.frame["row"].to_numpy()[is_removal]]
        losses = self.pairs.differences["prediction"][is_removal, labels]
        return 100 * float(presence_mask.mean() * losses.mean())

    def get_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, or one-hot predictions, with the cue and without it."""
        prefix = "scores" if "scores" in self.pairs.differences else "prediction"
        return self.pairs.get_outputs(prefix, "with"), self.pairs.get_outputs(prefix, "without")

    def get_removal_outputs(
        self, presence_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows whose own cue was removed, and `get_outputs` for those pairs."""
        is_removal = self._find_removals(presence_mask)
        outputs_with, outputs_without = self.get_outputs()
        rows = self.pairs.frame["row"].to_numpy()
        return rows[is_removal], outputs_with[is_removal], outputs_without[is_removal]

    def compute_change_rate(self, presence_mask: np.ndarray) -> float:
        """Return the proportion of predictions that change when a row's own cue is removed."""
        has_changed = self.pairs.has_changed[self._find_removals(presence_mask)]
        return float(has_changed.mean()) if len(has_changed) else 0.0

    def _find_removals(self, presence_mask: np.ndarray) -> np.ndarray:
        frame = self.pairs.frame
        is_transplant = (frame["test"] == "transplants").to_numpy()
        return presence_mask[frame["row"].to_numpy()] & self.pairs.is_uncontrolled & ~is_transplant

    def _estimate_by_operation(self, pooled: Contrast) -> dict[str | None, float]:
        """Return the effect of `pooled` in its deletions and its insertions, in its direction."""
        frame = self.pairs.frame.filter(
            pl.col("operation").is_in(["delete", "insert"]), test=pooled.perturbation
        )
        pairs = replace(self.pairs, frame=frame.with_columns(test="operation"))
        sign = copysign(1, pooled.estimate.value)
        return {
            contrast.perturbation: sign * contrast.estimate.value + 0.0
            for contrast in estimate_reliance(pairs)
            if _get_effect_key(contrast) == _get_effect_key(pooled)
        }


def measure_reliance(
    predict: Predict,
    rows: ScanRows,
    candidates: Sequence[Candidate],
    settings: ScanSettings,
    query_budget: int,
    fold_ids: np.ndarray | None = None,
) -> dict[str, RelianceTest]:
    """Test the reliance on each of `candidates`, and return the tests by name.

    A candidate that the rows or the budget leave without pairs is omitted.

    Args:
        predict: The model, or the cross-fitted surrogate.
        rows: The rows to edit, in random order, with the model's predictions.
        candidates: The candidates. The first ones get more pairs. Their masks begin with `rows`.
        settings: The tolerances.
        query_budget: The most texts to give to `predict`.
        fold_ids: Each row's fold, if `predict` is cross-fitted.
    """
    sample_labels = pl.Series(rows.outputs.y_pred[:CONTROL_SAMPLE_SIZE]).cast(pl.String)
    sample_texts = rows.texts.head(CONTROL_SAMPLE_SIZE)
    get_control_words = cache(partial(select_control_words, sample_texts, sample_labels))
    tests = {}
    for batch, pair_count, budget in _split_into_batches(candidates, query_budget):
        if not batch:
            continue
        concept_tags = [
            Tags(item.concept, pl.Series(item.presence_mask[: len(rows)])) for item in batch
        ]
        options = PlanOptions(get_control_words, max_pair_count=pair_count, fold_ids=fold_ids)
        batch_pairs = run_perturbations(predict, rows.dataset, concept_tags, options, budget)
        for candidate in batch:
            concept = candidate.concept
            pairs = replace(batch_pairs, frame=batch_pairs.frame.filter(concept=concept.name))
            (spec,) = build_specs([concept], settings.remove_exemptions(), pairs=pairs.frame)
            # Screening has already corrected for the candidates that it selected from.
            is_screened = candidate.log_p_value is not None
            test_count = (
                len(candidates) * settings.output_count if is_screened else candidate.test_count
            )
            (finding,) = build_findings(estimate_reliance(pairs), [spec], test_count)
            if finding.tests:
                tests[concept.name] = RelianceTest(finding, pairs)
    return tests


def _split_into_batches(
    candidates: Sequence[Candidate], query_budget: int
) -> list[tuple[Sequence[Candidate], int, int]]:
    """Return the candidates, the pair count and the query budget of each batch."""
    # The effect of a frequent structure varies with its wording, and takes the most pairs to show.
    structures = [
        candidate
        for candidate in candidates
        if candidate.concept.kind == "structure" and candidate.presence_mask.mean() > 0.25
    ]
    others = [candidate for candidate in candidates if candidate not in structures]
    first = others[: SEARCH.full_test_count]
    last = others[SEARCH.full_test_count :]
    # Each structure has two tests. A small budget is not divided, since a test needs many pairs.
    structure_budget = 2 * TEXTS_PER_PAIR * SEARCH.full_pair_count * len(structures)
    if 2 * structure_budget > query_budget:
        first = [*structures, *first]
        structures = []
        structure_budget = 0
    remaining_budget = query_budget - structure_budget
    last_budget = min(
        TEXTS_PER_PAIR * SEARCH.short_pair_count * len(last),
        max(remaining_budget - TEXTS_PER_PAIR * SEARCH.short_pair_count * len(first), 0),
        2 * remaining_budget // 3,
    )
    return [
        (structures, SEARCH.full_pair_count, structure_budget),
        (first, SEARCH.full_pair_count, remaining_budget - last_budget),
        (last, SEARCH.short_pair_count, last_budget),
    ]


def _get_effect_key(contrast: Contrast) -> tuple[str | None, ...]:
    return contrast.concept, contrast.metric, contrast.target_label, contrast.outcome
