"""A model behind a patch, which erases cues, shifts scores, and averages both orders of a pair."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from typing_extensions import override

from unshortcut.concepts.comparisons import compute_length_ratio
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import LongerRule, Rule
from unshortcut.data.model_output import ModelOutput
from unshortcut.edits.eraser import Eraser
from unshortcut.models.contract import Examples, Model, Services, compute_softmax
from unshortcut.models.inspection import Explanation, Inspection, InspectionInput
from unshortcut.models.pair_order import get_judge_classes, predict_both_orders
from unshortcut.models.shifts import fit_shift_logits
from unshortcut.stored.models import StoredPatch, StoredShift

ERASE = "erase"  # the option of a fix that lists the rules to erase, as JSON values
PATCH = "patch"  # the option that holds a whole patch, whose shifts are still to be fitted
MAX_SHIFT_ROW_COUNT = 2_000
_MIN_PROBABILITY = 1e-12
_JUDGE_INVERSE_TEMPERATURE = 10  # brings a judge's probabilities close to its predicted labels
# Whitespace other than a single space, so that most texts have no match.
_IRREGULAR_WHITESPACE = re.compile(r"\s{2,}|[^\S ]")


class UnshiftedPredictions(NamedTuple):
    """The wrapped model's probabilities behind the eraser.

    Attributes:
        probabilities: A row for each text and a column for each class.
        abstentions: By row, a judge's response that is none of the classes, such as "tie".
    """

    probabilities: np.ndarray
    abstentions: dict[int, str]


@dataclass(frozen=True)
class Shift:
    """The `logits`, one for each class, that are subtracted for a text that matches `rule`."""

    concept: str
    rule: Rule
    logits: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Patch:
    """What happens before and after the wrapped model predicts.

    Attributes:
        erase: The rules whose cues the model never receives.
        shifts: The corrections for concepts that erasing does not remove.
        is_trained_on: Whether the model was trained on the output of `preprocess`.
        order: A judge's labels, of which the first two name the segments of a pair. If there are
            any, each pair is predicted in both orders.
    """

    erase: list[Rule] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    is_trained_on: bool = False
    order: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, values: dict[str, Any]) -> Self:
        """Build a patch from the JSON values of a `StoredPatch`."""
        stored = StoredPatch.model_validate(values)
        shifts = [
            Shift(concept=shift.concept, rule=Rule.from_stored(shift.rule), logits=shift.logits)
            for shift in stored.shifts
        ]
        return cls(
            erase=[Rule.from_stored(rule) for rule in stored.erase],
            shifts=shifts,
            is_trained_on=stored.is_trained_on,
            order=stored.order,
        )

    @property
    def values(self) -> dict[str, Any]:
        """The JSON values of its `StoredPatch`."""
        shifts = [
            StoredShift(concept=shift.concept, rule=shift.rule.to_stored(), logits=shift.logits)
            for shift in self.shifts
        ]
        stored = StoredPatch(
            erase=[rule.to_stored() for rule in self.erase],
            shifts=shifts,
            is_trained_on=self.is_trained_on,
            order=self.order,
        )
        return stored.model_dump(exclude_defaults=True)

    @property
    def changes_outputs(self) -> bool:
        """Whether the patch computes on the model's outputs, beyond erasing its inputs."""
        return bool(self.shifts or self.order)

    @cached_property
    def eraser(self) -> Eraser:
        """The eraser of the rules `erase`."""
        return Eraser(self.erase)

    def preprocess(self, texts: Sequence[str]) -> list[str]:
        """Return `texts` as the wrapped model receives them.

        A model that is trained behind the eraser could learn where a cue was from whitespace or a
        lowercase first letter. So both are canonical in all its texts, in training and afterwards.
        """
        erased_texts = self.eraser.erase(texts)
        if self.is_trained_on and self.erase:
            return list(map(_normalize_text, erased_texts))
        return erased_texts

    def predict_unshifted(self, model: Model, texts: Sequence[str]) -> UnshiftedPredictions:
        """Query `model` for the probabilities that the shifts apply to."""
        erased_texts = self.preprocess(texts)
        if self.order:
            return UnshiftedPredictions(*predict_both_orders(model, self.order, erased_texts))
        return UnshiftedPredictions(model.predict_proba(erased_texts), {})

    def tag_texts(self, texts: Sequence[str]) -> list[pl.Series]:
        """Return, for each shift, which of `texts` match its rule."""
        concepts = [Concept.from_rule(shift.concept, shift.rule, "") for shift in self.shifts]
        return [tags.present for tags in tag_by_rules(pl.Series(texts, dtype=pl.String), concepts)]

    def compute_shift_weights(self, texts: Sequence[str], tags: Sequence[pl.Series]) -> np.ndarray:
        """Return a matrix of texts by shifts: the tag, or the length ratio for a length shift."""
        text_column = pl.Series(texts, dtype=pl.String)
        columns = [
            compute_length_ratio(text_column, shift.rule.longer_segment)
            if isinstance(shift.rule, LongerRule)
            else is_present
            for shift, is_present in zip(self.shifts, tags, strict=True)
        ]
        return np.column_stack([column.cast(pl.Float64).fill_null(0) for column in columns])

    def apply_shifts(
        self, unshifted: np.ndarray, texts: Sequence[str], weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the shifted probabilities. `weights` replaces what the shifts' rules give."""
        if not self.shifts or not len(texts):
            return unshifted
        if weights is None:
            weights = self.compute_shift_weights(texts, self.tag_texts(texts))
        return _subtract_logits(unshifted, weights @ [shift.logits for shift in self.shifts])

    def fit_shifts(
        self,
        unshifted: np.ndarray,
        texts: Sequence[str],
        labels: Sequence[str],
        tags: Sequence[pl.Series],
    ) -> Self:
        """Return the patch with logits that equalize each label's mean probabilities across tags.

        Args:
            unshifted: The probabilities from `predict_unshifted`.
            texts: The original texts.
            labels: The true label of each text.
            tags: For each shift, which texts have its concept.
        """
        weights = self.compute_shift_weights(texts, tags)

        def predict_shifted(logits: np.ndarray) -> np.ndarray:
            shifted = _subtract_logits(unshifted, weights @ logits)
            if not self.order:
                return shifted
            # A judge is used for its labels, and often has no true probabilities.
            log_probabilities = np.log(shifted.clip(_MIN_PROBABILITY))
            return compute_softmax(_JUDGE_INVERSE_TEMPERATURE * log_probabilities, shifted.shape[1])

        logits = fit_shift_logits(tags, np.array(labels), unshifted.shape[1], predict_shifted)
        shifts = [
            replace(shift, logits=row)
            for shift, row in zip(self.shifts, logits.tolist(), strict=True)
        ]
        return replace(self, shifts=shifts)


class PatchedModel(Model):
    """The model `inner` behind `patch`."""

    def __init__(self, inner: Model, patch: Patch) -> None:
        self.inner = inner
        self.patch = patch
        self.classes = (
            get_judge_classes(inner, patch.order) if patch.order else getattr(inner, "classes", [])
        )

    @property
    @override
    def has_probabilities(self) -> bool:
        return self.inner.has_probabilities or bool(self.patch.order)

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        if self.patch.changes_outputs:
            return self.predict_with_scores(texts)[0]
        return self.inner.predict(self.patch.preprocess(texts))

    def predict_proba(self, texts: Sequence[str], weights: np.ndarray | None = None) -> np.ndarray:
        """Return the probabilities of `classes`. `weights` is as in `Patch.apply_shifts`."""
        unshifted = self.patch.predict_unshifted(self.inner, texts)
        return self.patch.apply_shifts(unshifted.probabilities, texts, weights)

    @override
    def predict_with_scores(
        self, texts: Sequence[str], weights: np.ndarray | None = None
    ) -> tuple[list[str], np.ndarray | None]:
        if not self.patch.changes_outputs:
            return self.inner.predict_with_scores(self.patch.preprocess(texts))
        unshifted = self.patch.predict_unshifted(self.inner, texts)
        shifted = self.patch.apply_shifts(unshifted.probabilities, texts, weights)
        return self.select_labels(shifted, unshifted.abstentions), shifted

    def select_labels(self, shifted: np.ndarray, abstentions: dict[int, str]) -> list[str]:
        """Return the most probable class of each row, unless the judge abstained."""
        indices = shifted.argmax(axis=1)
        return [abstentions.get(row, self.classes[index]) for row, index in enumerate(indices)]

    @override
    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        if self.patch.changes_outputs:
            return super().predict_batch(texts)
        return self.inner.predict_batch(self.patch.preprocess(list(texts)))

    @override
    def with_services(self, services: Services) -> Self:
        return type(self)(self.inner.with_services(services), self.patch)

    @override
    def explain(self, text: str) -> Explanation:
        return self.inner.explain(self.patch.preprocess([text])[0])

    @override
    def inspect(self, inspection_input: InspectionInput) -> Inspection:
        return self.inner.inspect(inspection_input)

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        return {**self.inner.save(directory), "patch": self.patch.values}


def with_stored_patch(model: Model, state: dict[str, Any]) -> Model:
    """Return `model` behind the patch in `state`, the content of its `model.json`, if any."""
    if "patch" not in state:
        return model
    if state.get("kind") == "adapted":
        # Imported here, since serving any other kind does not need the adapters.
        from unshortcut.models.adapters.stored import AdaptedModel
        from unshortcut.models.wrapped import WrappedModel

        assert isinstance(model, AdaptedModel)
        model = WrappedModel.from_adapted(model)
    return PatchedModel(model, Patch.read(state["patch"]))


def unwrap_patch(model: Model) -> tuple[Model, Callable[[Sequence[str]], list[str]]]:
    """Return the model inside any patch, and the function that preprocesses its texts."""
    if isinstance(model, PatchedModel):
        return model.inner, model.patch.preprocess
    return model, list


def fit_fixed(fit: Callable[[Examples], Model], examples: Examples) -> Model:
    """Train as `examples.options` specify: behind a patch, on erased texts, or in two steps."""
    if PATCH in examples.options:
        model = fit(replace(examples, options={}))
        patch = Patch.read(examples.options[PATCH])
        if not patch.shifts or not (model.has_probabilities or patch.order):
            return PatchedModel(model, replace(patch, shifts=[]))
        rows = examples.sample(MAX_SHIFT_ROW_COUNT, 0)
        unshifted = patch.predict_unshifted(model, rows.texts).probabilities
        tags = patch.tag_texts(rows.texts)
        return PatchedModel(model, patch.fit_shifts(unshifted, rows.texts, rows.labels, tags))
    if ERASE in examples.options:
        patch = Patch.read({"erase": examples.options[ERASE], "is_trained_on": True})
        options = {name: value for name, value in examples.options.items() if name != ERASE}
        erased_examples = replace(examples, texts=patch.preprocess(examples.texts), options=options)
        return PatchedModel(fit_fixed(fit, erased_examples), patch)
    first_examples = examples.before_refit
    return fit(examples) if first_examples is None else fit(first_examples).refit(examples)


def _subtract_logits(unshifted: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return compute_softmax(np.log(unshifted.clip(_MIN_PROBABILITY)) - logits, unshifted.shape[1])


def _normalize_text(text: str) -> str:
    """Collapse each run of whitespace, and capitalize an ASCII first letter."""
    text = _IRREGULAR_WHITESPACE.sub(lambda run: "\n" if "\n" in run[0] else " ", text.strip())
    return text[:1].upper() + text[1:] if text[:1].isascii() else text
