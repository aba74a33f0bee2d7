"""A user's model as a `Model`, so that it can be patched, saved and served."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from typing_extensions import override

from unshortcut.errors import InputError
from unshortcut.models.adapters.libraries import (
    CLASSIFICATION_TASKS,
    adapt,
    is_cross_encoder,
    is_onnx_pipeline,
)
from unshortcut.models.adapters.networks import can_save_network, load_pipeline, save_pipeline
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.contract import Model, NoProbabilitiesError
from unshortcut.models.estimator.storage import list_user_types, load_estimator, save_estimator
from unshortcut.pretrained import load_pretrained
from unshortcut.stored.models import AdaptedState, SavedPatchState

_ESTIMATOR = "estimator.skops"
_NETWORK = "network"
_CROSS_ENCODER = "cross_encoder"
PROBE_TEXT = "This is a text."


@dataclass(frozen=True)
class AdaptedModel(Model):
    """A user's model, with what is known about its output.

    Attributes:
        model: The user's object.
        outputs: The declared kind of output.
        output: The selected output, if it has several.
        classes: Its classes, if it gives a probability for each.
    """

    model: Any
    outputs: Outputs | None
    output: str | None
    classes: list[str]

    @classmethod
    def from_model(
        cls, model: Any, outputs: Outputs | None, output: str | None, text: str = PROBE_TEXT
    ) -> Self:
        """Wrap `model`, and detect its classes from its output for `text`."""
        model_without_classes = cls(model, outputs, output, [])
        return replace(
            model_without_classes, classes=list(model_without_classes._predict_scores([text])[1])
        )

    def _predict_scores(self, texts: Sequence[str]) -> tuple[list[str], dict[str, np.ndarray]]:
        output = adapt(self.model, self.outputs).predict_batch(texts, self.output)
        labels = output.labels.to_list()
        values = output.get_class_scores(output.score_names)
        if values is None or output.score_range:
            return labels, {}
        if values.min() < 0 or not np.allclose(values.sum(axis=1), 1, atol=0.01):
            return labels, {}
        return labels, dict(zip(output.score_names, values.T, strict=True))

    @override
    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        if not texts:
            return [], np.zeros((0, len(self.classes))) if self.classes else None
        labels, scores = self._predict_scores(texts)
        if not self.classes or not scores.keys() >= set(self.classes):
            return labels, None
        return labels, np.column_stack([scores[name] for name in self.classes])

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return self.predict_with_scores(texts)[0]

    @property
    @override
    def has_probabilities(self) -> bool:
        return bool(self.classes)

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        if (scores := self.predict_with_scores(texts)[1]) is None:
            raise NoProbabilitiesError("The model gives no probability for each of its classes.")
        return scores

    @property
    def stored_as(self) -> str | None:
        """The name under which the model is saved, or None for a function or an endpoint."""
        if hasattr(self.model, "__sklearn_tags__"):
            return _ESTIMATOR
        if is_cross_encoder(self.model):
            return _CROSS_ENCODER
        is_pipeline = getattr(self.model, "task", None) in CLASSIFICATION_TASKS
        return _NETWORK if is_pipeline and can_save_network(self.model.model) else None

    @property
    def libraries_to_serve(self) -> tuple[str, ...] | None:
        """The packages that loading the model needs, or None if it cannot be saved."""
        if self.stored_as == _CROSS_ENCODER:
            return "torch", "transformers", "sentence-transformers"
        if self.stored_as == _NETWORK:
            runtimes = ["onnxruntime"] if is_onnx_pipeline(self.model) else []
            return "torch", "transformers", *runtimes
        return ("skops",) if self.stored_as else None

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        storage: dict[str, Any] = {}
        if self.stored_as == _ESTIMATOR:
            save_estimator(self.model, directory / _ESTIMATOR)
            storage["types"] = list_user_types(directory / _ESTIMATOR)
        elif self.stored_as == _NETWORK:
            save_pipeline(self.model, directory / _NETWORK)
            options = {**self.model._preprocess_params, **self.model._postprocess_params}
            storage["options"] = {
                name: getattr(value, "value", value)
                for name, value in options.items()
                if not name.startswith("_")
            }
        elif self.stored_as == _CROSS_ENCODER:
            self.model.save_pretrained(str(directory / _CROSS_ENCODER))
        return AdaptedState(
            outputs=self.outputs,
            output=self.output,
            classes=self.classes,
            stored_as=self.stored_as,
            **storage,
        ).dump()

    @classmethod
    def load(
        cls,
        directory: Path,
        state: dict[str, Any],
        trusted: Collection[str] | None = None,
        model: Any = None,
    ) -> Self:
        """Load a saved model, or wrap `model` if the saved one could not be stored."""
        SavedPatchState.parse(state, directory)  # the caller reads `patch`
        stored = AdaptedState.parse(state, directory)
        if model is None and stored.stored_as == _ESTIMATOR:
            model = load_estimator(
                directory / _ESTIMATOR, stored.types if trusted is None else trusted
            )
        elif model is None and stored.stored_as == _NETWORK:
            option_names = ("truncation", "max_length", "padding", "function_to_apply")
            options = {
                name: value for name, value in stored.options.items() if name in option_names
            }
            model = load_pipeline(str(directory / _NETWORK), "text-classification", **options)
        elif model is None and stored.stored_as == _CROSS_ENCODER:
            from sentence_transformers import CrossEncoder

            model = load_pretrained(CrossEncoder, str(directory / _CROSS_ENCODER), None)
        elif model is None:
            raise InputError(
                f"{directory} holds a patch without its model, which could not be stored. Open it "
                "with `unshortcut.PatchedClassifier.load(folder, model=...)`."
            )
        return cls(model, stored.outputs, stored.output, stored.classes)
