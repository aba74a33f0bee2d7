"""A study's text pairs: the flip test's on test rows, and the perturbations for selection."""

import json
from collections.abc import Collection
from functools import cache, partial

import polars as pl

from unshortcut.data import schemas
from unshortcut.data.dataset import Dataset, find_groups
from unshortcut.data.labels import Labels
from unshortcut.data.names import list_concept_names
from unshortcut.data.sampling import draw
from unshortcut.edits.controls import select_control_words
from unshortcut.edits.counterfactuals import generate_counterfactuals
from unshortcut.edits.eraser import Eraser
from unshortcut.edits.explicit_pairs import build_addition_pairs
from unshortcut.edits.planning import PlanOptions, build_pair_plan
from unshortcut.edits.runner import select_valid_pairs
from unshortcut.evidence.reliance import PairPredictions
from unshortcut.evidence.selection_metrics import (
    CounterfactualMetrics,
    compute_counterfactual_metrics,
)
from unshortcut.fixes.contract import FixTask, NotApplicableError
from unshortcut.fixes.splice import find_neutral_sentences
from unshortcut.fixes.text_checks import TextChecks
from unshortcut.reasons import Reason
from unshortcut.study.params import FlipSettings
from unshortcut.study.records import IS_SOURCE_TRAIN_ROW, AnnotatedData, RawData
from unshortcut.study.resources import Resources

_COUNTERFACTUAL_TEST = "moved"  # the test of the pairs that only rank fixes
_COUNTERFACTUAL_OPERATIONS = ("erased", "transplanted")
_BUDGET_PER_COUNTERFACTUAL = 7  # each takes 3 texts, which leaves 4 of 7 for reliance
PACK_BUDGET_FACTOR = 5  # reliance on a pack is ruled out only once each of its words is tested
_CONTROL_SAMPLE_SIZE = 2_000


def build_flip_pairs(
    raw: RawData,
    annotated: AnnotatedData,
    train_rows: pl.DataFrame,
    task: FixTask,
    settings: FlipSettings,
    resources: Resources,
) -> pl.DataFrame:
    """Return the user's pairs, and generated ones for each concept of `task` that has none."""
    pairs = pl.DataFrame(schema=dict.fromkeys(schemas.PAIRS.columns, pl.String))
    if raw.pairs is not None:
        pairs = raw.pairs.filter(pl.col("concept").is_in(list_concept_names(annotated.rows)))
        if unused_count := raw.pairs.height - pairs.height:
            resources.log_progress(Reason("pairs unused", count=unused_count))
    test_rows = annotated.rows.filter(pl.col("split").str.starts_with("test"))
    get_control_words = cache(partial(sample_control_words, train_rows))
    for concept_task in task.split_by_concept():
        name = concept_task.concept
        if not settings.made_pairs or name in pairs["concept"]:
            continue
        try:
            checks = TextChecks(train_rows, concept_task)
            sentences = [sentence for sentence, _ in find_neutral_sentences(checks)]
        except NotApplicableError as error:
            resources.log_progress(Reason("no pairs", concept=name, why=str(error)))
            continue
        absent_rows = test_rows.filter(~pl.col(concept_task.column))
        sample = draw(absent_rows, settings.made_pairs, by="id")
        generated_pairs = build_addition_pairs(sample, name, sentences, get_control_words())
        pairs = pl.concat([pairs, generated_pairs.with_columns(origin=pl.lit("generated"))])
    return pairs


def sample_control_words(train_rows: pl.DataFrame) -> list[str]:
    """Return label-neutral words from a sample of `train_rows`."""
    sample = draw(train_rows, _CONTROL_SAMPLE_SIZE)
    return select_control_words(sample["text"], sample["label"])


def build_validation_pairs(
    annotated: AnnotatedData, rows: pl.DataFrame, query_budget: int, targets: Collection[str]
) -> pl.DataFrame:
    """Return the pairs that test the reliance on each erasable concept, within `query_budget`.

    Further pairs have the cues of all `targets` erased or transplanted at once, to rank fixes.
    """
    indices = annotated.rows["id"].is_in(rows["id"].implode()).arg_true()
    rows = annotated.rows[indices]
    rules = {name: rule for name, rule in annotated.erase_rules.items() if name in targets}
    counterfactuals = generate_counterfactuals(
        rows["text"],
        rows["label"],
        Eraser.from_rules(rules.values()),
        query_budget // _BUDGET_PER_COUNTERFACTUAL,
    )
    counterfactual_pairs = [
        counterfactuals.with_columns(
            concept=pl.lit(json.dumps(list(rules))),
            test=pl.lit(_COUNTERFACTUAL_TEST),
            group=rows["group"].gather(counterfactuals["row"]),
            operation=pl.lit(operation),
            source_label=rows["label"].gather(counterfactuals["row"]),
            text_with="original",
            text_without=operation,
        ).drop("original", *_COUNTERFACTUAL_OPERATIONS)
        for operation in _COUNTERFACTUAL_OPERATIONS
    ]
    concept_tags = [
        tags.select_rows(indices) for tags in annotated.tags if tags.name in annotated.erase_rules
    ]
    if any(tags.concept.substitutes for tags in concept_tags):
        query_budget *= PACK_BUDGET_FACTOR
    classes = annotated.info.labels
    groups, _ = find_groups(rows.height, rows["group"], rows["text"])
    pairs = build_pair_plan(
        Dataset(classes, classes.encode(rows["label"]).to_numpy(), groups, rows["text"]),
        concept_tags,
        PlanOptions(partial(sample_control_words, annotated.rows.filter(IS_SOURCE_TRAIN_ROW))),
        query_budget - 3 * counterfactuals.height,
    )
    return pl.concat([pairs, *counterfactual_pairs], how="diagonal")


def select_reliance_pairs(edits: pl.DataFrame, classes: Labels) -> PairPredictions | None:
    """Return the predicted pairs of `edits` that test reliance, or None if there are none."""
    pairs = select_valid_pairs(edits.filter(pl.col("test") != _COUNTERFACTUAL_TEST), classes)
    return pairs if pairs.frame.height else None


def summarize_counterfactuals(edits: pl.DataFrame) -> CounterfactualMetrics | None:
    """Return the metrics of the counterfactual pairs in `edits`, which has predictions."""
    pairs = edits.filter(test=_COUNTERFACTUAL_TEST)
    if pairs.is_empty():
        return None
    erased = pairs.filter(operation="erased").select(
        "row", label="source_label", original="prediction_with", erased="prediction_without"
    )
    transplanted = pairs.filter(operation="transplanted").select(
        "row", transplanted="prediction_without"
    )
    predictions = erased.join(transplanted, on="row", maintain_order="left")
    return compute_counterfactual_metrics(predictions, json.loads(pairs["concept"][0]))
