"""The model kind `existing`: a user's trained model as a candidate in a study.

Nothing is trained. The run stores a copy of the model, so that its registered version is complete.
"""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field
from typing_extensions import override

from unshortcut import files
from unshortcut.data.labels import Labels
from unshortcut.data.prediction_map import apply_map
from unshortcut.errors import InputError, format_values
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.adapters.stored import AdaptedModel
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services
from unshortcut.models.patched import PATCH
from unshortcut.pretrained import refresh_cached_revision, resolve_revision
from unshortcut.project.named_models import is_uri, load_model_by_name
from unshortcut.settings import Settings, Text
from unshortcut.stored.models import ExistingState, StoredExistingSettings

COPY_NAME = "theirs"
_PROBE_TEXT_COUNT = 50


class ExistingSettings(Settings):
    """The settings of the kind `existing`. `model` is any name that `load_model_by_name` takes."""

    model: str
    outputs: Outputs | None = None
    classes: list[Text] = Field(default_factory=list)
    score_of: Text | None = None
    prediction_map: dict[Text, Text] = Field(default_factory=dict)
    trust: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class ExistingModel(Model):
    """A user's model, with its predictions mapped to the study's labels."""

    settings = ExistingSettings
    libraries = prediction_libraries = ("skops", "torch", "transformers", "openai", "jinja2")
    path_settings = ("model",)
    capabilities = (PATCH,)

    classes: list[str]
    source_settings: ExistingSettings
    adapted: AdaptedModel

    @classmethod
    def hash_user_code(cls, settings: ExistingSettings) -> str:
        """Return the model's URI with any alias resolved, since an alias can be moved."""
        from unshortcut.project.tracking.connection import resolve_model_uri

        return resolve_model_uri(settings.model)

    @classmethod
    @override
    def resolve_base_revision(cls, settings: ExistingSettings, services: Services) -> str:
        if (path := Path(settings.model)).exists():
            return files.hash_path(path)
        if is_uri(settings.model):
            return cls.hash_user_code(settings)
        refresh_cached_revision(settings.model)
        return resolve_revision(settings.model, None)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        settings: ExistingSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        """Load the model, and check that its predictions are among the labels of `examples`."""
        user_model = load_model_by_name(settings.model, settings.classes, settings.trust)
        adapted = AdaptedModel.from_model(
            user_model, settings.outputs, settings.score_of, examples.texts[0]
        )
        model = cls(examples.encode_labels()[0], settings, adapted)
        outputs = model.adapted.classes or model.adapted.predict(
            examples.sample(_PROBE_TEXT_COUNT, 0).texts
        )
        unknown_labels = [
            name for name in model._map_to_labels(outputs) if name not in model.classes
        ]
        if unknown_labels and (model.adapted.classes or 2 * len(unknown_labels) > len(outputs)):
            raise InputError(
                f"The existing model predicts {format_values(dict.fromkeys(unknown_labels))}, but "
                f"the labels are {format_values(model.classes)}. Map the predictions to labels in "
                f"its `prediction_map`, like {{{unknown_labels[0]}: {model.classes[0]}}}."
            )
        return model

    def _map_to_labels(self, predictions: Sequence[str]) -> list[str]:
        outputs = apply_map(
            pl.Series(predictions, dtype=pl.String), self.source_settings.prediction_map
        )
        codes = Labels(tuple(self.classes), "unordered").encode(outputs)
        return pl.Series(self.classes).gather(codes).fill_null(outputs).to_list()

    @override
    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        labels, scores = self.adapted.predict_with_scores(texts)
        return self._map_to_labels(labels), None if scores is None else self._sum_by_label(scores)

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return self.predict_with_scores(texts)[0]

    @property
    @override
    def has_probabilities(self) -> bool:
        return self.adapted.has_probabilities

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return self._sum_by_label(self.adapted.predict_proba(texts))

    def _sum_by_label(self, scores: np.ndarray) -> np.ndarray:
        return scores @ (
            np.array(self._map_to_labels(self.adapted.classes))[:, None] == self.classes
        )

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        source = self.source_settings.model
        copy = directory / (COPY_NAME + (Path(source).suffix if Path(source).is_file() else ""))
        if Path(source).is_file():
            shutil.copyfile(source, copy)
        elif is_uri(source):
            from unshortcut.project.tracking.connection import download_model

            with TemporaryDirectory() as temporary_directory:
                _copy_directory(download_model(source, Path(temporary_directory)), copy)
        elif Path(source).is_dir():
            _copy_directory(Path(source), copy)
        else:
            self.adapted.model.save_pretrained(copy)
        stored_settings = StoredExistingSettings(
            model=copy.name,
            outputs=self.source_settings.outputs,
            classes=self.source_settings.classes,
            score_of=self.source_settings.score_of,
            prediction_map=self.source_settings.prediction_map,
            trust=self.source_settings.trust,
        )
        return ExistingState(
            classes=self.classes, given=stored_settings, own_classes=self.adapted.classes
        ).dump()

    @classmethod
    @override
    def load(
        cls, directory: Path, state: dict[str, Any], trusted: Collection[str] | None = None
    ) -> Self:
        stored = ExistingState.parse(state, directory)
        settings = ExistingSettings(
            model=str(directory / stored.given.model),
            outputs=stored.given.outputs,
            classes=stored.given.classes,
            score_of=stored.given.score_of,
            prediction_map=stored.given.prediction_map,
            trust=stored.given.trust,
        )
        user_model = load_model_by_name(
            settings.model, settings.classes, settings.trust if trusted is None else trusted
        )
        adapted = AdaptedModel(user_model, settings.outputs, settings.score_of, stored.own_classes)
        return cls(stored.classes, settings, adapted)


def _copy_directory(source: Path, target: Path) -> None:
    ignore_generated_files = shutil.ignore_patterns("__pycache__", ".git", "registered_model_meta")
    shutil.copytree(source, target, ignore=ignore_generated_files, copy_function=shutil.copyfile)


MODEL = ExistingModel
