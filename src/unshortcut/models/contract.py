"""The interface of every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl

from unshortcut.data.model_output import ModelOutput
from unshortcut.data.scores import Scores
from unshortcut.errors import InputError
from unshortcut.models.inspection import Explanation, Inspection, InspectionInput
from unshortcut.settings import Settings

if TYPE_CHECKING:
    from unshortcut.llm.client import Client


@dataclass(frozen=True)
class Services:
    """What a study provides to a model, besides its rows and settings."""

    llm: "Client | None" = None  # with the run's cache and budget
    checkpoints: Path | None = None  # a directory that persists for a retry of the same fit


NO_SERVICES = Services()
# The option of a training set that holds several versions of a text: their mean number.
ROWS_PER_TEXT = "rows_per_text"
# What a fix can require of a model, with a phrase for error messages.
CAPABILITIES = {
    "offsets": "a model that takes offsets",
    "refit": "a transformer",
    "patch": "a model that is trained already",
}


@dataclass(frozen=True)
class Examples:
    """A training set, as a model receives it."""

    texts: list[str]
    labels: list[str]
    weights: list[float]
    present: list[bool | None] | None = None  # the set's concept, for a model that `sees_concept`
    # From a fix, by the capability that it needs.
    options: dict[str, Any] = field(default_factory=dict)
    # Added to each row's logits in training only, with a column for each of the sorted classes.
    offsets: list[list[float]] | None = None

    @property
    def before_refit(self) -> "Examples | None":
        """The examples for a first, unweighted fit, if these only refit the last layer."""
        if not self.options.get("refit"):
            return None
        return replace(self, weights=[1.0] * len(self.texts), options={})

    def encode_labels(self) -> tuple[list[str], np.ndarray]:
        """Return the sorted classes, and each row's class index."""
        classes, targets = np.unique(self.labels, return_inverse=True)
        return classes.tolist(), targets

    def sample(self, max_row_count: int, seed: int) -> "Examples":
        """Return up to `max_row_count` random rows."""
        rows = np.random.default_rng(seed).permutation(len(self.texts))[:max_row_count]
        row_fields = {
            name: values for name, values in vars(self).items() if isinstance(values, list)
        }
        sampled_fields: dict[str, Any] = {
            name: [values[row] for row in rows] for name, values in row_fields.items()
        }
        return replace(self, **sampled_fields)

    def to_offset_matrix(self) -> np.ndarray | None:
        """Return `offsets` as an array, or None."""
        return None if self.offsets is None else np.array(self.offsets)


class NoProbabilitiesError(InputError):
    """`predict_proba` was called on a model whose `has_probabilities` is False."""


def compute_softmax(logits: Any, class_count: int) -> np.ndarray:
    """Return the softmax of each row of `logits`. Rounding never changes its argmax."""
    logits = np.asarray(logits, np.float64).reshape(-1, class_count)
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = exponentials / exponentials.sum(axis=1, keepdims=True)
    best_indices = logits.argmax(axis=1)
    tie_rows = np.flatnonzero(probabilities.argmax(axis=1) != best_indices)  # by rounding
    probabilities[tie_rows, best_indices[tie_rows]] = np.nextafter(
        probabilities[tie_rows, best_indices[tie_rows]], 1
    )
    return probabilities


class Classifier(Protocol):
    """Anything that classifies texts: a `Model`, or a user's model in an adapter."""

    @property
    def classes(self) -> Sequence[str]:
        """The class names, in the order of the scores."""
        ...

    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        """Return the labels of `texts`, and any scores."""
        ...


class Model(ABC):
    """A trained classifier from raw texts to label names."""

    settings: ClassVar[type[Settings]]
    libraries: ClassVar[tuple[str, ...]]  # the packages whose versions can change its results
    prediction_libraries: ClassVar[tuple[str, ...]] = ()  # those of them that serving needs too
    path_settings: ClassVar[tuple[str, ...]] = ()  # the settings that may name a file or directory
    sees_concept: ClassVar[bool] = False
    # Keys of `CAPABILITIES`. The model gets no fix that needs another.
    capabilities: ClassVar[tuple[str, ...]] = ()
    is_cheap: ClassVar[bool] = False  # to fit, so that a study may fit it again on parts of train
    explains: ClassVar[bool] = False
    inspects: ClassVar[bool] = False  # whether `inspect` has a use for its input

    classes: list[str]  # of a model that `has_probabilities`

    @classmethod
    def resolve_base_revision(cls, settings: Any, services: Services) -> str | None:
        """Return the identity of the pretrained weights that training starts from, if any."""
        return None

    @classmethod
    def hash_user_code(cls, settings: Any) -> str | None:
        """Return a hash of any user code that defines the model, so that an edit retrains it."""
        return None

    @classmethod
    def list_user_modules(cls, settings: Any) -> list[Path]:
        """Return the modules and packages in the project's directory that serving needs."""
        return []

    @classmethod
    def fit(
        cls, examples: Examples, settings: Any, seed: int, services: Services = NO_SERVICES
    ) -> Self:
        """Train a model. Every kind in `KINDS` implements this, and a wrapper does not."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, texts: Sequence[str]) -> list[str]:
        """Return the label of each of `texts`."""
        ...

    @property
    def has_probabilities(self) -> bool:
        """Whether `predict_proba` is available."""
        return False

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        """Return a matrix of texts by `classes`. Its argmax is the result of `predict`."""
        raise NoProbabilitiesError(
            "This kind of model gives labels only. Ask for labels, or train another kind."
        )

    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        """Return the labels and any probabilities, from one pass over `texts`."""
        if not self.has_probabilities:
            return self.predict(texts), None
        scores = self.predict_proba(texts)
        return [self.classes[index] for index in scores.argmax(axis=1)], scores

    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        """Return the labels and any probabilities as a `ModelOutput`."""
        labels, scores = self.predict_with_scores(list(texts)) if len(texts) else ([], None)
        scored_output = (
            None if scores is None else Scores(scores, tuple(self.classes), "The scores")
        )
        return ModelOutput(pl.Series(labels, dtype=pl.String), scored_output)

    @abstractmethod
    def save(self, directory: Path) -> dict[str, Any]:
        """Write the arrays, without pickle, and return the rest as JSON values."""

    @classmethod
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        """Load the model from the files of `save` and its JSON `state`."""
        raise NotImplementedError

    def with_services(self, services: Services) -> Self:
        """Return the model, set to predict through `services` if it needs any."""
        return self

    def refit(self, examples: Examples) -> Self:
        """Train only the last layer again, for a model with the option `refit`."""
        raise NotImplementedError

    def explain(self, text: str) -> Explanation:
        """Return the prediction for `text` with a weight for each word, if the model `explains`."""
        raise NotImplementedError

    def inspect(self, inspection_input: InspectionInput) -> Inspection:
        """Return what the model can report about itself."""
        return Inspection(
            [self.explain(text) for text in inspection_input.example_texts if self.explains]
        )
