"""`unshortcut.patch`: fix a model that cannot be retrained."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl

from unshortcut import files
from unshortcut.concepts.arguments import check_reviewed, has_no_shortcuts, tag_concepts
from unshortcut.concepts.concept import Tags
from unshortcut.concepts.rules import OrderRule, RegexRule
from unshortcut.data.conversion import (
    check_indexes,
    to_categories,
    to_column_dict,
    to_complete_texts,
    to_flags,
)
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.text_pairs import PAIR_SEPARATOR
from unshortcut.edits.eraser import find_erasable_rules
from unshortcut.edits.formatting import detect_formats
from unshortcut.errors import InputError, format_values
from unshortcut.evidence.gate import ACCURACY_BUDGET
from unshortcut.fixes.patch_cost import UNLIMITED_BUDGET, check_accuracy_cost
from unshortcut.fixes.patching import build_patch_plan, shift_out_of_fold
from unshortcut.models import save_model
from unshortcut.models.adapters.libraries import is_cross_encoder
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.adapters.stored import PROBE_TEXT, AdaptedModel
from unshortcut.models.arguments import to_label_array
from unshortcut.models.patched import Patch, PatchedModel
from unshortcut.models.wrapped import WrappedModel, build_array
from unshortcut.project.named_models import resolve_model
from unshortcut.stored.models import MODEL_FILE

_KIND = "adapted"
_MAX_DESCRIPTION_LENGTH = 200


class PatchedClassifier:
    """A model behind a patch. Give it as `model` to `scan`, `flip` or `audit` like any other.

    Attributes:
        classes: The model's labels as text, in the order of `predict_proba`. Empty if it gives no
            probabilities.
    """

    def __init__(self, wrapped: WrappedModel, patch: Patch) -> None:
        self._wrapped = wrapped
        self._patch = patch
        self._model = PatchedModel(wrapped, patch)
        self.classes = self._model.classes

    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        """Return the labels and any scores of `texts`, as every `Classifier` does."""
        return self._model.predict_batch(texts)

    def predict(self, texts: Iterable[str], tags: Any = None) -> np.ndarray:
        """Return the model's own kind of output for each text: a label in its type, or a score.

        For a model that returns a score for each class, it is the best class's name or index.
        `tags` is as in `predict_proba`.
        """
        text_list = to_complete_texts("texts", texts).to_list()
        weights = self._read_tags(tags, text_list)
        if not self._patch.changes_outputs:
            return build_array(self._wrapped.predict_values(self._patch.preprocess(text_list)))
        labels, probabilities = self._model.predict_with_scores(text_list, weights)
        return build_array(self._wrapped.restore_values(labels, probabilities))

    def predict_proba(self, texts: Iterable[str], tags: Any = None) -> np.ndarray:
        """Return a column of probabilities for each of `classes`.

        `tags` can give a Boolean column for each shifted concept, in place of what its rule finds.
        """
        text_list = to_complete_texts("texts", texts).to_list()
        return self._model.predict_proba(text_list, self._read_tags(tags, text_list))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the patch into `folder`, with the model if that is an estimator or a pipeline."""
        save_model(self._model, _KIND, Path(folder))

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], model: Any = None, trusted: Collection[str] = ()
    ) -> Self:
        """Open a saved patch.

        `model` brings back a model that could not be stored, such as a function or an endpoint.
        `trusted` names the classes and functions of your own that an estimator holds.
        """
        state = files.read_document(Path(folder) / MODEL_FILE)
        if state.get("kind") != _KIND:
            raise InputError(f"{folder} holds no patch. Name a directory that `save` has written.")
        adapted = AdaptedModel.load(Path(folder), state, trusted, resolve_model(model))
        return cls(WrappedModel.from_adapted(adapted), Patch.read(state["patch"]))

    def log_model(self, name: str = "model", **options: Any) -> Any:
        """Log it to the active MLflow run. `options` go to `mlflow.pyfunc.log_model`."""
        from unshortcut.project.tracking.packaging import log_model

        libraries = self._wrapped.libraries_to_serve
        if libraries is None:
            raise InputError(
                "MLflow needs the model itself, and only a scikit-learn estimator or a "
                "transformers pipeline can be stored. Use `save`, and give it again to `load`."
            )
        with TemporaryDirectory() as directory:
            self.save(directory)
            return log_model(Path(directory), libraries, name=name, **options)

    def __repr__(self) -> str:
        lines = []
        for rule in self._patch.erase:
            is_format = isinstance(rule, RegexRule) and detect_formats(rule.pattern)
            verb = "normalizes" if is_format else "erases"
            lines.append(f"It {verb} {rule.describe()[:_MAX_DESCRIPTION_LENGTH]}.")
        for shift in self._patch.shifts:
            lines.append(f"It shifts the scores of texts with {shift.concept!r}.")
        if self._patch.order:
            lines.append("It asks about each pair in both orders.")
        return "\n".join(["A patched model.", *(lines or ["It changes nothing."])])

    def _read_tags(self, tags: Any, texts: list[str]) -> np.ndarray | None:
        """Convert the argument `tags` to the weights of the shifts."""
        if tags is None:
            return None
        columns = dict(to_column_dict(tags).items())
        names = [shift.concept for shift in self._patch.shifts]
        if set(columns) != set(names):
            raise InputError(
                f"`tags` needs a column for each of {format_values(names)}, and no other."
            )
        masks = [
            to_flags(f"tags[{name!r}]", columns[name], ("texts", len(texts))) for name in names
        ]
        return self._patch.compute_shift_weights(texts, masks) if masks else None


def patch(
    model: Any,
    *,
    concepts: Any,
    texts: Iterable[str] | None = None,
    labels: Iterable[Any] | None = None,
    outputs: Outputs | None = None,
    score_of: str | None = None,
    accuracy_budget: float = ACCURACY_BUDGET,
) -> PatchedClassifier:
    """Make a model ignore some concepts, with no training.

    A concept with spans is erased before the model predicts, and formatting is normalized. For any
    other, the model's scores are shifted, by an amount that is fitted on `texts` and `labels`.
    Given those, a group of people gets both. A judge of two texts is asked in both orders.

    Args:
        model: Anything that `scan` takes as `model`.
        concepts: What `audit` takes. A scan needs answers, and its shortcuts are used.
        texts: Texts that the model was not trained on. A few hundred will do.
        labels: The true class of each.
        outputs: What the model's numbers are, if they leave doubt.
        score_of: Of several independent outputs, the one to use.
        accuracy_budget: The points of accuracy that the patch may cost on `texts`, with its shifts
            cross-validated. 100 skips the check.

    Raises:
        InputError: An argument is invalid, or the patch costs more than `accuracy_budget`.
    """
    check_reviewed(concepts)
    if not isinstance(accuracy_budget, Real) or not accuracy_budget >= 0:
        raise InputError(f"`accuracy_budget` must be 0 or more points, not {accuracy_budget!r}.")
    text_column, label_column = _read_rows(texts, labels)
    model = resolve_model(model)
    if has_no_shortcuts(concepts):
        concept_tags = []
    else:
        if texts is None:
            _reject_tag_columns(concepts)
        concept_tags = tag_concepts(concepts, text_column)
    takes_pairs = any(tags.concept.rule.compares_segments for tags in concept_tags)
    takes_pairs |= is_cross_encoder(model)
    segment_count = getattr(model, "text_parts", 2 if takes_pairs else 1)
    probe_text = next(iter(text_column), f" {PAIR_SEPARATOR} ".join([PROBE_TEXT] * segment_count))
    wrapped = WrappedModel.probe(model, outputs, score_of, probe_text)
    planned_patch = _build_complete_plan(wrapped, concept_tags, text_column, label_column)
    if text_column.is_empty() or not concept_tags:
        return PatchedClassifier(wrapped, planned_patch)
    planned_model = PatchedModel(wrapped, planned_patch)
    fitted_patch = _fit_within_budget(
        planned_model, concept_tags, text_column, label_column, accuracy_budget
    )
    return PatchedClassifier(wrapped, fitted_patch)


def _read_rows(
    texts: Iterable[str] | None, labels: Iterable[Any] | None
) -> tuple[pl.Series, pl.Series]:
    """Return the texts and the labels as string columns, which are empty if there are none."""
    if (texts is None) != (labels is None):
        raise InputError("`texts` and `labels` go together. Give both.")
    if texts is None:
        return pl.Series(dtype=pl.String), pl.Series(dtype=pl.String)
    check_indexes({"texts": texts, "labels": labels})
    text_column = to_complete_texts("texts", texts)
    return text_column, to_categories(
        "labels", to_label_array(labels, "labels"), ("texts", len(text_column))
    )


def _build_complete_plan(
    wrapped: WrappedModel, concept_tags: Sequence[Tags], texts: pl.Series, labels: pl.Series
) -> Patch:
    """Return `build_patch_plan`, or raise an InputError if it cannot treat every concept."""
    erasable_rules = find_erasable_rules(concept_tags, texts)
    shifted_names = [
        tags.name
        for tags in concept_tags
        if tags.name not in erasable_rules and not isinstance(tags.concept.rule, OrderRule)
    ]
    if shifted_names and texts.is_empty():
        raise _build_missing_rows_error(shifted_names)
    planned_patch, skip_reasons = build_patch_plan(concept_tags, texts, labels)
    if planned_patch.order and wrapped.is_score:
        raise InputError(
            "A patch against the order needs a judge that returns labels or probabilities, but "
            '`outputs` is "score". Convert the score in a function.'
        )
    can_shift = wrapped.has_probabilities or planned_patch.order
    if shifted_names and not can_shift:
        raise InputError(
            f"{format_values(shifted_names)} cannot be erased, and the model gives no "
            "probabilities to shift. Give the concept as keywords or a pattern, or leave it out."
        )
    for name, reason in skip_reasons.items():
        raise InputError(
            f"For {name!r}, {reason}. Add such rows, or give the concept as keywords or a pattern."
        )
    return planned_patch if can_shift else Patch(planned_patch.erase)


def _fit_within_budget(
    model: PatchedModel,
    concept_tags: Sequence[Tags],
    texts: pl.Series,
    labels: pl.Series,
    accuracy_budget: float,
) -> Patch:
    """Fit the shifts on all rows, after checking the accuracy of out-of-fold predictions."""
    text_list = texts.to_list()
    planned_patch = model.patch
    checks_cost = accuracy_budget < UNLIMITED_BUDGET
    if not planned_patch.shifts:
        if checks_cost:
            check_accuracy_cost(model, text_list, labels, model.predict(text_list), accuracy_budget)
        return planned_patch
    tags_by_name = {tags.name: tags for tags in concept_tags}
    shift_tags = [tags_by_name[shift.concept] for shift in planned_patch.shifts]
    unshifted, abstentions = planned_patch.predict_unshifted(model.inner, text_list)
    if checks_cost:
        shifted = shift_out_of_fold(planned_patch, unshifted, texts, labels, shift_tags)
        predictions = model.select_labels(shifted, abstentions)
        check_accuracy_cost(model, text_list, labels, predictions, accuracy_budget)
    masks = [tags.present for tags in shift_tags]
    return planned_patch.fit_shifts(unshifted, text_list, labels.to_list(), masks)


def _reject_tag_columns(concepts: Any) -> None:
    """Raise an InputError if `concepts` has columns of tags, which need `texts`."""
    if not isinstance(concepts, Mapping | pl.DataFrame):
        return
    names = [
        name
        for name, entry in to_column_dict(concepts).items()
        if not isinstance(entry, str | Mapping) and not all(isinstance(item, str) for item in entry)
    ]
    if names:
        raise _build_missing_rows_error(names)


def _build_missing_rows_error(names: Sequence[str]) -> InputError:
    return InputError(
        f"{format_values(names)} has no place in the text that could be erased, so the scores "
        "have to be shifted. Give `texts` and `labels` to fit that on."
    )
