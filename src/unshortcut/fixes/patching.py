"""A patch, for a model that cannot be retrained: what it erases, and what it shifts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from unshortcut.concepts.concept import Tags
from unshortcut.concepts.rules import ColumnRule, LinearRule, OrderRule, Rule
from unshortcut.concepts.tokens import tokenize
from unshortcut.data.names import CONCEPT
from unshortcut.data.pair_order import find_segment_labels
from unshortcut.data.sampling import shuffle_keys
from unshortcut.edits.eraser import Eraser, find_erasable_rules
from unshortcut.errors import format_values
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    mark_skipped_concepts,
)
from unshortcut.fixes.offset import fit_concept_tagger
from unshortcut.fixes.support import MIN_ROW_COUNT
from unshortcut.models.patched import PATCH, Patch, Shift
from unshortcut.models.shifts import build_contrast_weights
from unshortcut.models.vocabulary import PresenceEncoder, find_common_terms

FOLD_COUNT = 5
# With the concept and without it, from which a group of people is shifted as well as erased.
MIN_PEOPLE_ROW_COUNT = 50
_MAX_TOKEN_COUNT = 10_000
_MAX_WEIGHT_COUNT = 2_000
_INVERSE_PENALTY = 30.0


def build_patch_plan(
    concept_tags: Sequence[Tags], texts: pl.Series, labels: pl.Series
) -> tuple[Patch, dict[str, str]]:
    """Return a patch whose shifts have no logits yet, and why it skips any concept, by name."""
    erasable_rules = find_erasable_rules(concept_tags, texts)
    label_indices = np.unique(labels, return_inverse=True)[1]
    rules = [tags.concept.rule for tags in concept_tags]
    order = next((rule.labels for rule in rules if isinstance(rule, OrderRule)), [])
    if not order and any(tags.concept.rule.compares_segments for tags in concept_tags):
        order = find_segment_labels(texts, labels, sorted(set(labels)))
    shifts = []
    skip_reasons = {}
    for tags in concept_tags:
        is_erased = tags.name in erasable_rules
        # Other words can stand in for the erased names of a group of people.
        if isinstance(tags.concept.rule, OrderRule) or (
            is_erased and not tags.concept.is_about_people
        ):
            continue
        min_row_count = MIN_PEOPLE_ROW_COUNT if is_erased else MIN_ROW_COUNT
        row_count = min(int(tags.present.sum()), int((~tags.present).sum()))
        if row_count >= min_row_count and len(build_contrast_weights(tags.present, label_indices)):
            shifts.append(Shift(tags.name, _get_or_learn_rule(tags, texts, label_indices)))
        elif not is_erased:
            skip_reasons[tags.name] = (
                f"a shift needs {MIN_ROW_COUNT} texts with it and {MIN_ROW_COUNT} without, and a "
                "label that has both"
            )
    erase = list(Eraser.from_rules(erasable_rules.values()).rules)
    return Patch(erase, shifts, order=order), skip_reasons


def shift_out_of_fold(
    patch: Patch,
    unshifted: np.ndarray,
    texts: pl.Series,
    labels: pl.Series,
    shift_tags: Sequence[Tags],
) -> np.ndarray:
    """Shift each row of `unshifted` with logits and rules that were fitted on the other folds.

    Args:
        patch: The result of `build_patch_plan`, with at least one shift.
        unshifted: The probabilities from `Patch.predict_unshifted`.
        texts: The original texts.
        labels: The true label of each text.
        shift_tags: The tags of each shift's concept.
    """
    label_indices = np.unique(labels, return_inverse=True)[1]
    # Stratified, and independent of the order of the rows.
    keys = [*(tags.present for tags in shift_tags), labels, shuffle_keys(texts, 0)]
    table = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    sorted_rows = table.select(pl.arg_sort_by(table.columns)).to_series().to_numpy()
    shifted = unshifted.copy()
    for fold in range(FOLD_COUNT):
        test_rows = sorted_rows[fold::FOLD_COUNT]
        train_rows = np.delete(sorted_rows, np.s_[fold::FOLD_COUNT])
        train_texts = texts.gather(train_rows)
        train_tags = [tags.select_rows(train_rows) for tags in shift_tags]
        shifts = [
            Shift(tags.name, _get_or_learn_rule(tags, train_texts, label_indices[train_rows]))
            for tags in train_tags
        ]
        fold_patch = replace(patch, shifts=shifts).fit_shifts(
            unshifted[train_rows],
            train_texts.to_list(),
            labels.gather(train_rows).to_list(),
            [tags.present for tags in train_tags],
        )
        test_texts = texts.gather(test_rows).to_list()
        shifted[test_rows] = fold_patch.apply_shifts(unshifted[test_rows], test_texts)
    return shifted


def build_patch_set(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Return `rows` unchanged, with the planned patch as an option."""
    concept_tags = [
        replace(tags, present=rows[CONCEPT + tags.name], parts=()) for tags in task.tags
    ]
    patch, skip_reasons = build_patch_plan(concept_tags, rows["text"], rows["label"])
    patched_names = [tags.name for tags in concept_tags if tags.name not in skip_reasons]
    if not patched_names:
        raise NotApplicableError(next(iter(skip_reasons.values())))
    note = f"The model stays as it is, behind a patch against {format_values(patched_names)}."
    return mark_skipped_concepts(
        TrainingSet(rows, note, options={PATCH: patch.values}), skip_reasons
    )


def _get_or_learn_rule(tags: Tags, texts: pl.Series, label_indices: np.ndarray) -> Rule:
    """Return the concept's rule, or learn a linear one from its tags, since new texts have none."""
    if tags.concept.definition and not isinstance(tags.concept.rule, ColumnRule):
        return tags.concept.rule
    is_known = tags.present.is_not_null().to_numpy()
    token_sets = tokenize(texts.filter(is_known)).list.unique().to_list()
    is_present = tags.present.drop_nulls().to_numpy()
    scale = sparse.diags_array([max(len(token_set), 1) ** -0.5 for token_set in token_sets])

    def fit_weights(tokens: list[str]) -> tuple[np.ndarray, float]:
        features = scale @ PresenceEncoder(tokens).transform(token_sets).astype(float)
        model = fit_concept_tagger(features, is_present, label_indices[is_known], _INVERSE_PENALTY)
        return model.coefficients @ [-1, 1], float(model.intercepts @ [1, -1])

    tokens = find_common_terms(token_sets)[:_MAX_TOKEN_COUNT]
    ranking = np.argsort(-np.abs(fit_weights(tokens)[0]), kind="stable")
    tokens = [tokens[index] for index in ranking[:_MAX_WEIGHT_COUNT]]
    weights, threshold = fit_weights(tokens)
    weights_by_token = dict(zip(tokens, weights.round(3).tolist(), strict=True))
    return LinearRule(weights=weights_by_token, threshold=round(threshold, 3))


PATCH_FIX = Fix(build_patch_set, Complexity.ERASER, (PATCH,), is_default=False)
