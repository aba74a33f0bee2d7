"""The Tsetlin Machine as a model kind."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from typing_extensions import override

from unshortcut.data.words import find_words
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services, compute_softmax
from unshortcut.models.inspection import Explanation, Inspection, InspectionInput
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.fuzzy_clauses import load_clauses
from unshortcut.models.tsetlin.inspector import Inspector
from unshortcut.models.tsetlin.settings import TsetlinSettings
from unshortcut.models.tsetlin.terms import split_term
from unshortcut.pretrained import resolve_revision
from unshortcut.stored import migrations
from unshortcut.stored.models import StoredTsetlinFeatures, TsetlinState


@dataclass(frozen=True)
class TsetlinModel(Model):
    """Trained clauses with their vocabulary."""

    settings = TsetlinSettings
    libraries = (
        "numpy",
        "scipy",
        "jax",
        "onnxruntime",
        "torch",
        "transformers",
        "sentence-transformers",
        "tokenizers",
    )
    path_settings = ("encoder", "vectors")
    capabilities = ("offsets",)
    explains = inspects = True

    classes: list[str]
    features: TextFeatures
    clauses: Clauses

    @classmethod
    @override
    def resolve_base_revision(cls, settings: TsetlinSettings, services: Services) -> str | None:
        uses_encoder = settings.selection != "frequency" or (
            settings.neighbour_count and not settings.vectors
        )
        if settings.vectors and not Path(settings.vectors).is_file():
            raise InputError(f"vectors: there is no file {settings.vectors}. Check the path.")
        used = filter(None, [uses_encoder and settings.encoder, settings.vectors])
        return ", ".join(resolve_revision(str(name), None) for name in used) or None

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: TsetlinSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        from unshortcut.models.tsetlin.training import train

        classes, targets = examples.encode_labels()
        features = TextFeatures.fit(examples, settings)
        rows = features.transform(examples.texts)
        weights = np.array(examples.weights)
        offsets = examples.to_offset_matrix()
        model = cls(classes, features, train(rows, targets, weights, settings, seed, offsets))
        if settings.kept_terms is None:
            return model
        used = np.asarray(model.clauses.include.any(axis=(0, 2, 3)))
        return model._select_features(used) if used.any() else model

    def without(self, words: Collection[str]) -> Self:
        """Return a copy that ignores `words`, and is otherwise the same."""
        removed_words = {word for entry in words for word in find_words(entry)}
        neighbours = {
            word: near
            for word, near in self.features.neighbours.items()
            if word not in removed_words
        }
        features = replace(self.features, neighbours=neighbours)
        mask = np.array([removed_words.isdisjoint(split_term(term)) for term in features.terms])
        if mask.all() and len(neighbours) == len(self.features.neighbours):
            known = sorted({word for term in features.terms for word in split_term(term)})
            raise InputError(
                f"No rule has {format_values(words)}. "
                f"{suggest(min(removed_words, default=''), known)}"
            )
        return replace(self, features=features)._select_features(mask)

    def _select_features(self, mask: np.ndarray) -> Self:
        clauses = self.clauses
        features = self.features.select_terms(list(compress(self.features.terms, mask)))
        return replace(
            self,
            features=features,
            clauses=replace(clauses, include=np.ascontiguousarray(clauses.include[:, mask])),
        )

    def votes(self, texts: Sequence[str]) -> np.ndarray:
        """Return each text's vote sum for each class."""
        return self.clauses.votes(self.features.transform(texts))

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return [self.classes[index] for index in self.votes(texts).argmax(axis=1)]

    @property
    @override
    def has_probabilities(self) -> bool:
        return True

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        return compute_softmax(self.votes(texts) / self.clauses.scale, len(self.classes))

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        self.clauses.save(directory)
        features = StoredTsetlinFeatures(
            terms=self.features.terms,
            negation=self.features.negation,
            neighbours=self.features.neighbours,
            word_pairs=self.features.word_pairs,
        )
        return TsetlinState(classes=self.classes, features=features).dump()

    @classmethod
    @override
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        stored = TsetlinState.parse(migrations.add_tsetlin_word_pairs(state), directory)
        features = TextFeatures(
            terms=stored.features.terms,
            negation=stored.features.negation,
            neighbours=stored.features.neighbours,
            word_pairs=stored.features.word_pairs,
        )
        return cls(stored.classes, features, load_clauses(directory))

    @cached_property
    def inspector(self) -> Inspector:
        """The interpretation of the clauses."""
        return Inspector(self.classes, self.features, self.clauses)

    @override
    def explain(self, text: str) -> Explanation:
        return self.inspector.explain(text)

    @override
    def inspect(self, inspection_input: InspectionInput) -> Inspection:
        return self.inspector.inspect(inspection_input)


MODEL = TsetlinModel
