"""A flip test: run perturbations, estimate the reliance, build findings, and describe them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from unshortcut.analysis.reliance_results import RelianceDescriber
from unshortcut.analysis.results import FlipSummary
from unshortcut.analysis.specs import build_specs, describe_coverage_gaps, select_concept_findings
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.concepts.association import find_concept_words
from unshortcut.concepts.concept import Concept, Tags, format_output_name
from unshortcut.concepts.rules import KeywordRule
from unshortcut.data.dataset import UNKNOWN_LABEL, Dataset, find_groups
from unshortcut.data.labels import Labels, infer_output_labels
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.pairs import UNCONTROLLED_SUFFIX, compute_pair_groups
from unshortcut.data.sampling import sample_rows
from unshortcut.edits.controls import select_control_words
from unshortcut.edits.perturbations import build_pair_table
from unshortcut.edits.perturbations.packs import find_unsubstitutable_members
from unshortcut.edits.planning import PlanOptions, build_pair_plan, list_texts
from unshortcut.edits.runner import predict_pairs, select_valid_pairs
from unshortcut.errors import InputError
from unshortcut.evidence.comparison import EffectChange, compare_effects
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR, Finding, build_findings
from unshortcut.evidence.gate import GatePolicy, GateResult, check_gate
from unshortcut.evidence.reliance import LEVEL_COLUMNS, PairPredictions, estimate_reliance
from unshortcut.evidence.settings import AuditSettings
from unshortcut.reasons import Message, Reason

# Returns the model's results for some texts, for each of its outputs.
PredictOutputs = Callable[[pl.Series], Mapping[str, ModelOutput]]

CONTROL_SAMPLE_SIZE = 1_000  # unedited texts whose predictions select the control words
MIN_SAMPLE_SIZE = 100  # unedited texts that show whether the model has more than one prediction
COLUMN_SAMPLE_SIZE = 20_000
COLUMN_WORD_COUNT = 30


@dataclass(frozen=True)
class FlipTest:
    """The findings of a flip test, their changes from any baseline, and both for display."""

    findings: list[Finding]
    changes: dict[str, EffectChange]
    summary: FlipSummary

    def check_gate(self, policy: GatePolicy) -> GateResult:
        """Return the gate's decision under `policy`."""
        flips = self.summary.flips
        parts = [part.flip for part in self.summary.parts]
        conclusive_names = {part.concept for part in parts if part.verdict != "inconclusive"}
        names_by_code = {
            "unstable predictions": [
                flip.concept
                for flip in flips
                if flip.verdict in ("clear", "inconclusive")
                if flip.changed >= LARGE_EFFECT_FACTOR * flip.tolerance
            ],
            "parts underpowered": list(
                dict.fromkeys(
                    part.concept for part in parts if part.concept not in conclusive_names
                )
            ),
        }
        is_constant = any(flip.one_class for flip in flips)
        return check_gate(
            self.findings,
            policy,
            changes=self.changes,
            model_failures=[Reason("one class in edits")] if is_constant else [],
            warnings=[
                Reason(code, concepts=names) for code, names in names_by_code.items() if names
            ],
        )

    def with_summary_values(self, **values: Any) -> "FlipTest":
        """Return the same findings with other notes or counts in the summary."""
        return replace(self, summary=self.summary.model_copy(update=values))


def tag_flip_concepts(concepts: Any, texts: pl.Series, settings: AuditSettings) -> list[Tags]:
    """Tag and validate `concepts`, which should precede the slow loading of the model."""
    concept_tags = tag_concepts(concepts, texts)
    packs = filter(None, (tags.concept.substitutes for tags in concept_tags))
    if not texts.count() and not any(pack.templates for pack in packs):
        raise InputError("`texts` is empty. Give some texts to edit.")
    settings.check_names([tags.concept for tags in concept_tags])
    return concept_tags


def run_flip_test(
    predict_outputs: PredictOutputs,
    texts: pl.Series,
    group_column: pl.Series | None,
    concept_tags: Sequence[Tags],
    settings: AuditSettings,
    query_budget: int,
) -> FlipTest:
    """Perturb each concept in unlabelled `texts`. The model's predictions stand in for labels.

    `predict_outputs` must cache its results, since it gets some texts more than once.
    """
    concept_tags = [_attach_column_words(tags, texts) for tags in concept_tags]
    concepts = [tags.concept for tags in concept_tags]
    sample_size = min(MIN_SAMPLE_SIZE, query_budget // 50)
    if any(
        not concept.substitutes or find_unsubstitutable_members(concept) for concept in concepts
    ):
        sample_size = min(CONTROL_SAMPLE_SIZE, query_budget // 4)
    sampled_rows = sample_rows(texts, np.zeros(len(texts), int), sample_size)
    sample = texts.gather(sampled_rows)
    sample_labels = max(
        (batch.labels for batch in predict_outputs(sample).values()), key=_count_minority
    )
    sample_classes = infer_output_labels(set(sample_labels))
    label_indices = np.full(len(texts), UNKNOWN_LABEL)
    label_indices[sampled_rows] = sample_classes.encode(sample_labels).to_numpy()
    groups, _ = find_groups(len(texts), group_column, texts)
    options = PlanOptions(partial(select_control_words, sample, sample_labels), tests_parts=True)
    dataset = Dataset(sample_classes, label_indices, groups, texts)
    pairs = build_pair_plan(dataset, concept_tags, options, query_budget - len(sample))

    batches_by_output = predict_outputs(
        pl.concat([sample, pl.Series(list_texts(pairs), dtype=pl.String)])
    )
    notes = _describe_outputs(batches_by_output, has_texts=bool(texts.count()))
    for concept in concepts:
        notes += _describe_plan(concept, pairs.filter(concept=concept.name), bool(texts.count()))
    test = evaluate_pairs(
        _predict_all_outputs(predict_outputs, batches_by_output, pairs),
        [concept.with_output(output) for output in batches_by_output for concept in concepts],
        settings.expand_for_outputs(batches_by_output),
    )
    return test.with_summary_values(notes=notes)


def evaluate_pairs(
    pairs: PairPredictions, concepts: Sequence[Concept], settings: AuditSettings
) -> FlipTest:
    """Test the reliance on each of `concepts`."""
    specs = build_specs(concepts, settings, pairs=pairs.frame)
    findings = select_concept_findings(build_findings(estimate_reliance(pairs), specs), concepts)
    changes = compare_effects(findings) if "baseline" in pairs.differences else {}
    describer = RelianceDescriber(pairs, changes)
    summary = FlipSummary(
        flips=[describer.describe(finding) for finding in findings],
        parts=[part for finding in findings for part in describer.describe_parts(finding)],
        notes=[],
    )
    return FlipTest(findings, changes, summary)


def evaluate_explicit_pairs(
    frame: pl.DataFrame, classes: Labels, settings: AuditSettings
) -> FlipTest:
    """Test pairs that a user or `unshortcut pairs` has written.

    Args:
        frame: The columns `pair`, `concept`, `group`, `prediction_with` and `prediction_without`.
            It can have texts and a baseline's predictions, named as in `PairPredictions`.
        classes: The labels.
        settings: Tolerances and expected concepts.
    """
    is_constant = pl.concat([frame["prediction_with"], frame["prediction_without"]]).n_unique() == 1
    if "text_with" in frame.columns:
        frame = frame.filter((pl.col("text_with") != pl.col("text_without")).fill_null(True))
    has_twin = pl.len().over("concept", pl.col("pair").str.strip_suffix(UNCONTROLLED_SUFFIX)) == 2
    frame = frame.with_columns(
        test=pl.lit("edits"),
        is_control=pl.when(has_twin).then(~pl.col("pair").str.ends_with(UNCONTROLLED_SUFFIX)),
    )
    tables = [
        table.with_columns(group=pl.Series(compute_pair_groups(table)).cast(pl.String))
        for table in frame.sort("concept", maintain_order=True).partition_by("concept")
    ]
    frame = pl.concat([build_pair_table([]), frame.clear(), *tables], how="diagonal_relaxed")
    pairs = replace(select_valid_pairs(frame, classes), is_constant=is_constant)
    names = pairs.frame["concept"].unique(maintain_order=True)
    return evaluate_pairs(pairs, [Concept(name, "column", "concept") for name in names], settings)


def _predict_all_outputs(
    predict_outputs: PredictOutputs,
    batches_by_output: Mapping[str, ModelOutput],
    pairs: pl.DataFrame,
) -> PairPredictions:
    """Stack the pairs of all outputs, with the output's name in front of each concept's."""
    predicted_names = {name for batch in batches_by_output.values() for name in batch.labels}
    score_names = set(next(iter(batches_by_output.values())).score_names)
    classes = infer_output_labels(
        score_names if predicted_names <= score_names else predicted_names
    )
    name_columns = pl.col(*LEVEL_COLUMNS.values(), "partner")
    results = []
    for output in batches_by_output:
        result = predict_pairs(partial(_predict_output, predict_outputs, output), pairs, classes)
        prefixed_names = (format_output_name(output, "") + name_columns).name.keep()
        results.append(replace(result, frame=result.frame.with_columns(prefixed_names)))
    frame = pl.concat(result.frame for result in results)
    return replace(results[0], frame=frame, is_constant=len(predicted_names) < 2)


def _predict_output(
    predict_outputs: PredictOutputs, output: str, texts: pl.Series, rows: np.ndarray
) -> ModelOutput:
    return predict_outputs(texts)[output]


def _count_minority(labels: pl.Series) -> int:
    return len(labels) - max(labels.unique_counts(), default=0)


def _attach_column_words(tags: Tags, texts: pl.Series) -> Tags:
    """Let the words that are associated with a Boolean column stand for it."""
    if tags.matched or tags.concept.definition:
        return tags
    rows = sample_rows(texts, np.zeros(len(texts), int), COLUMN_SAMPLE_SIZE)
    words = find_concept_words(texts.gather(rows), tags.present.gather(rows), [""] * len(rows))
    rule = KeywordRule(words[:COLUMN_WORD_COUNT])
    return replace(tags, concept=replace(tags.concept, definition=rule))


def _describe_outputs(
    batches_by_output: Mapping[str, ModelOutput], has_texts: bool
) -> list[Message]:
    notes: list[Message] = []
    if len(batches_by_output) > 1:
        notes.append(Reason("several outputs", outputs=list(batches_by_output)))
    for low, high in filter(None, (batch.score_range for batch in batches_by_output.values())):
        if not has_texts:
            raise InputError(
                f"The model gives a score that is no probability ({low:.3g} to {high:.3g}). Give "
                "texts like those that it is used on, so that its range can be measured."
            )
        notes.append(Reason("score range", low=low, high=high))
    return notes


def _describe_plan(concept: Concept, pairs: pl.DataFrame, has_texts: bool) -> list[Reason]:
    """Return what the user should know about the pairs of `concept`."""
    name = concept.name
    notes = describe_coverage_gaps(concept, pairs)
    if not concept.substitutes:
        if concept.source == "column" and concept.rule.keywords:
            notes.append(Reason("words edited", concept=name, words=concept.rule.keywords))
        if pairs.is_empty():
            notes.append(Reason("not edited", concepts=[name]))
        return notes
    template_count = len(set(concept.substitutes.templates))
    filled_count = pairs.filter(test="templates")["group"].n_unique()
    if filled_count < template_count:
        notes.append(Reason("templates cut", pack=name, filled=filled_count, listed=template_count))
    swaps = pairs.filter(test="swaps")
    if uncontrolled_count := swaps["row"].n_unique() - swaps.filter("is_control")["row"].n_unique():
        notes.append(Reason("swaps without controls", pack=name, count=uncontrolled_count))
    can_swap = len(find_unsubstitutable_members(concept)) < len(concept.lexicon.members)
    if swaps.is_empty() and has_texts and can_swap:
        notes.append(Reason("no swaps", pack=name))
    return notes
