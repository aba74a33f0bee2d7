"""Schemas of `model.json`.

The file holds `format_version`, `kind`, the keys of that kind's state, and an optional `patch`.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from unshortcut.errors import InputError
from unshortcut.stored.concept_file import StoredRule

MODEL_FILE = "model.json"

OutputType = Literal["classes", "independent", "score"]


class ModelState(BaseModel):
    """Some top-level keys of `model.json`. Validation ignores the other keys."""

    @classmethod
    def parse(cls, state: Mapping[str, Any], directory: str | PathLike[str] = "") -> Self:
        """Validate `state`, which was read from the `model.json` in `directory`.

        Raises:
            InputError: A key is missing or invalid. The message names the file and the key.
        """
        try:
            return cls.model_validate(state)
        except ValidationError as error:
            first_error = error.errors()[0]
            key = ".".join(map(str, first_error["loc"]))
            reason = first_error["msg"].removeprefix("Value error, ")
            detail = f"{key}: {reason}" if key else reason
            raise InputError(
                f"{Path(directory, MODEL_FILE)} is damaged ({detail}). Save the model again. If "
                "the pipeline made it, restore it with `dvc checkout`."
            ) from error

    def dump(self) -> dict[str, Any]:
        """Return the keys to store. An optional key that was never set is omitted."""
        return self.model_dump(exclude_unset=True)


class StoredShift(BaseModel):
    """The logits, one per class, that are subtracted for a text that matches `rule`."""

    concept: str
    rule: StoredRule
    logits: list[float] = Field(default_factory=list)


class StoredPatch(BaseModel):
    """The value of `patch`. Keys at their default are omitted, at every level."""

    erase: list[StoredRule] = Field(default_factory=list)
    shifts: list[StoredShift] = Field(default_factory=list)
    is_trained_on: bool = False
    order: list[str] = Field(default_factory=list)


class CommonState(ModelState):
    """The keys that do not depend on the kind."""

    kind: str
    patch: StoredPatch = Field(default_factory=StoredPatch)


class SavedPatchState(CommonState):
    """The same keys in a saved `unshortcut.patch`, which requires `patch`."""

    patch: StoredPatch


class StoredVocabulary(BaseModel):
    """The n-grams of a linear model, in the order of its coefficients."""

    terms: list[str]
    ngrams: int


class LinearState(ModelState):
    """The kind `linear`."""

    classes: list[str]
    vocabulary: StoredVocabulary
    learner: str | None  # None if unknown


class StoredTsetlinFeatures(BaseModel):
    """The mapping from a text to the Boolean features of a Tsetlin Machine."""

    terms: list[str]
    negation: bool
    neighbours: dict[str, list[str]]
    word_pairs: bool


class TsetlinState(ModelState):
    """The kind `tsetlin`."""

    classes: list[str]
    features: StoredTsetlinFeatures


class TsetlinMachineState(ModelState):
    """The kind `tsetlin-machine`."""

    columns: list[str]  # empty unless it was fitted on a data frame


class TsetlinEstimatorState(ModelState):
    """The keys that a scikit-learn Tsetlin estimator adds to either Tsetlin kind."""

    params: dict[str, Any]  # the constructor's arguments
    labels: list[Any]  # `classes_`, in their original type
    rule: Literal["exact", "fuzzy"]


class BiLstmState(ModelState):
    """The kind `bilstm`."""

    classes: list[str]
    terms: list[str]
    max_tokens: int
    width: int


class TransformerState(ModelState):
    """The kinds `encoder` and `lora`."""

    classes: list[str]
    max_tokens: int


class StoredEndpoint(BaseModel):
    """The `llm` params of an in-context model. It never holds an API key."""

    base_url: str | None
    model: str | None
    key_variable: str | None
    reasoning_tokens: int
    # These two are stored only if the params set them.
    constrain: bool = True
    custom_headers: bool = False


class InContextState(ModelState):
    """The kind `icl`."""

    answers: dict[str, str]  # the expected response for each label
    prompt: list[str]  # the prefix and the suffix of the input text
    max_characters: int
    endpoint: StoredEndpoint | None
    local: tuple[str, str | None] | None  # a pretrained model's name and revision
    scores: bool
    earlier_turns: list[str]
    key_is_named: bool


class StoredContainer(BaseModel):
    """The input type of an estimator: a data frame with `columns`, a Series, or else a list."""

    columns: tuple[Any, ...]  # pandas also allows integer names
    is_series: bool


class EstimatorWrapperState(ModelState):
    """The keys of the kind `estimator` that a pickled `RobustClassifier` also holds."""

    classes: list[str]
    ignored: list[str]  # words that are deleted before prediction
    container: StoredContainer


class EstimatorState(EstimatorWrapperState):
    """The kind `estimator`."""

    types: list[str] | None  # the skops file's untrusted types; None for a Tsetlin classifier


class AdaptedState(ModelState):
    """The kind `adapted`: the user's model in a saved `unshortcut.patch`."""

    outputs: OutputType | None
    output: str | None
    classes: list[str]
    stored_as: Literal["estimator.skops", "network", "cross_encoder"] | None
    types: list[str] = Field(default_factory=list)  # the skops file's untrusted types
    options: dict[str, Any] = Field(default_factory=dict)  # of the transformers pipeline

    @model_validator(mode="after")
    def _check_storage_key(self) -> Self:
        required_key = {"network": "options", "estimator.skops": "types"}.get(self.stored_as or "")
        if required_key and required_key not in self.model_fields_set:
            raise ValueError(f"stored_as {self.stored_as!r} requires the key {required_key!r}")
        return self


class StoredExistingSettings(BaseModel):
    """The params of an `existing` model."""

    model: str  # the name of its copy, beside `model.json`
    outputs: OutputType | None
    classes: list[str]
    score_of: str | None
    prediction_map: dict[str, str]
    trust: list[str]


class ExistingState(ModelState):
    """The kind `existing`."""

    classes: list[str]
    given: StoredExistingSettings
    own_classes: list[str]  # the model's own, before `prediction_map`
