"""A user's scikit-learn estimator as a model kind."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, field_validator
from typing_extensions import override

from unshortcut import files
from unshortcut.data.words import WORD, normalize_word
from unshortcut.errors import InputError
from unshortcut.models.adapters.containers import Container
from unshortcut.models.contract import NO_SERVICES, Examples, Model, NoProbabilitiesError, Services
from unshortcut.models.estimator.storage import list_user_types, load_estimator, save_estimator
from unshortcut.settings import Settings
from unshortcut.stored import migrations
from unshortcut.stored.models import (
    MODEL_FILE,
    EstimatorState,
    EstimatorWrapperState,
    StoredContainer,
    TsetlinEstimatorState,
)

if TYPE_CHECKING:
    from unshortcut.models.estimator.fitting import Fitter

_FILE = "estimator.skops"
_TSETLIN = "tsetlin"


class EstimatorSettings(Settings):
    """The settings of the kind `estimator`. docs/params.md describes them."""

    estimator: str  # of an estimator on raw texts, or of a function that returns one
    arguments: dict[str, Any] = Field(default_factory=dict)  # for its `set_params`

    @field_validator("estimator")
    @classmethod
    def _validate_import_path(cls, path: str) -> str:
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", path):
            raise ValueError("write it as module:name, such as my_model:pipeline.")
        return path


@dataclass(frozen=True)
class EstimatorModel(Model):
    """A fitted estimator, with the container in which it takes texts."""

    settings = EstimatorSettings
    libraries = prediction_libraries = ("numpy", "scipy", "scikit-learn", "skops")
    capabilities = ("offsets",)
    is_cheap = True

    classes: list[str]
    estimator: Any
    ignored: frozenset[str] = frozenset()  # words; only in a stored model that `blind` made
    container: Container = field(default_factory=Container)

    @classmethod
    @override
    def resolve_base_revision(cls, settings: EstimatorSettings, services: Services) -> str:
        return cls.hash_user_code(settings)

    @classmethod
    @override
    def hash_user_code(cls, settings: EstimatorSettings) -> str:
        import_estimator(settings)
        source = getattr(import_module(settings.estimator.partition(":")[0]), "__file__", None)
        source_hashes = [files.hash_file(path) for path in _find_local_sources(settings)]
        return "".join(source_hashes) or (
            files.hash_file(Path(source)) if source else settings.estimator
        )

    @classmethod
    @override
    def list_user_modules(cls, settings: EstimatorSettings) -> list[Path]:
        return sorted({Path(path.parts[0]) for path in _find_local_sources(settings)})

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: EstimatorSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        from unshortcut.models.estimator.fitting import Fitter

        return cls.fit_with(Fitter(import_estimator(settings), seed), examples)

    @classmethod
    def fit_with(cls, fitter: "Fitter", examples: Examples, values: Sequence[Any] = ()) -> Self:
        """Train with `fitter`.

        The estimator receives each label as the item of `values` with that string form, since its
        parameters can name labels.
        """
        from unshortcut.models.estimator.fitting import Targets

        classes, targets = examples.encode_labels()
        values_by_name = {str(value): value for value in values}
        class_values = np.array([values_by_name.get(name, name) for name in classes])
        offsets = examples.to_offset_matrix()
        offsets = None if offsets is None else offsets[:, np.argsort(class_values)]
        rows = Targets(examples.texts, class_values[targets], np.array(examples.weights), offsets)
        return cls(classes, fitter.fit(rows), container=fitter.container)

    def call_method(self, method: str, texts: Sequence[str]) -> np.ndarray:
        """Return the result of the estimator's method `method` for `texts`."""
        inputs = self.container.wrap(_remove_words(texts, self.ignored))
        return np.asarray(getattr(self.estimator, method)(inputs))

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return [str(label) for label in self.call_method("predict", texts).ravel()] if texts else []

    @property
    @override
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        if not self.has_probabilities:
            raise NoProbabilitiesError("This estimator has no `predict_proba`. Ask for labels.")
        if not texts:
            return np.empty((0, len(self.classes)))
        order = [str(label) for label in self.estimator.classes_]
        return self.call_method("predict_proba", texts)[
            :, [order.index(name) for name in self.classes]
        ]

    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        """Call both methods, since an estimator can have a decision threshold of its own."""
        return self.predict(texts), self.predict_proba(texts) if self.has_probabilities else None

    def dump_wrapper_state(self) -> dict[str, Any]:
        """Return all fields but the estimator, as JSON values."""
        container = StoredContainer(
            columns=self.container.columns, is_series=self.container.is_series
        )
        return EstimatorWrapperState(
            classes=self.classes, ignored=sorted(self.ignored), container=container
        ).dump()

    @classmethod
    def from_state(cls, estimator: Any, state: dict[str, Any]) -> Self:
        """Wrap `estimator`, with the `state` from `dump_wrapper_state`."""
        stored = EstimatorWrapperState.parse(migrations.add_estimator_container(state))
        container = Container(
            columns=stored.container.columns, is_series=stored.container.is_series
        )
        return cls(stored.classes, estimator, frozenset(stored.ignored), container)

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        if type(self.estimator) in _get_tsetlin_classes().values():
            self.estimator.save(directory / _TSETLIN)
            types = None
        else:
            save_estimator(self.estimator, directory / _FILE)
            types = list_user_types(directory / _FILE)
        return EstimatorState(**self.dump_wrapper_state(), types=types).dump()

    @classmethod
    def load(
        cls, directory: Path, state: dict[str, Any], trusted: Collection[str] | None = None
    ) -> Self:
        """Load the estimator. If `trusted` is None, the types that the model lists are trusted."""
        stored = EstimatorState.parse(migrations.add_estimator_container(state), directory)
        if stored.types is None:
            tsetlin_state = files.read_document(directory / _TSETLIN / MODEL_FILE)
            tsetlin_state = migrations.add_tsetlin_rule(tsetlin_state)
            rule = TsetlinEstimatorState.parse(tsetlin_state, directory / _TSETLIN).rule
            estimator = _get_tsetlin_classes()[rule].load(directory / _TSETLIN)
        else:
            trusted_types = stored.types if trusted is None else trusted
            estimator = load_estimator(directory / _FILE, trusted_types)
        return cls.from_state(estimator, state)


def import_estimator(settings: EstimatorSettings) -> Any:
    """Return an unfitted copy of the estimator that `settings` names, with its arguments."""
    name = settings.estimator
    try:
        imported_object = resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"estimator: cannot import {name!r}: {error}. Write it as module:name, for a module "
            "that is installed or lies in the project's directory."
        ) from error
    is_instance = hasattr(imported_object, "fit") and not isinstance(imported_object, type)
    estimator = (
        imported_object() if callable(imported_object) and not is_instance else imported_object
    )
    check_estimator(estimator, f"estimator: {name!r}")
    try:
        from sklearn.base import clone

        return clone(estimator).set_params(**settings.arguments)
    except ValueError as error:
        raise InputError(f"arguments: {error}") from error


def _find_local_sources(settings: EstimatorSettings) -> list[Path]:
    """Return the files in the working directory that the estimator's module depends on."""
    source_paths = set[Path]()
    pending = [settings.estimator.partition(":")[0]]
    while pending:
        parts = pending.pop().split(".")
        stems = [Path(*parts[:end]) for end in range(1, len(parts) + 1) if all(parts)]
        module_paths = {
            path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py")
        }
        for path in filter(Path.is_file, module_paths - source_paths):
            source_paths.add(path)
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    pending += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom):
                    start = [*path.parts[: -node.level], *filter(None, [node.module])]
                    pending += [".".join([*start, alias.name]) for alias in node.names]
    return sorted(source_paths)


def check_estimator(estimator: Any, where: str) -> None:
    """Raise an InputError that names `where`, unless `estimator` is a classifier instance."""
    methods = ("fit", "predict", "get_params")
    if isinstance(estimator, type) or not all(hasattr(type(estimator), name) for name in methods):
        raise InputError(
            f"{where} is no scikit-learn classifier. Give one that takes raw texts, such as "
            "make_pipeline(TfidfVectorizer(), LogisticRegression())."
        )


def _remove_words(texts: Sequence[str], ignored: frozenset[str]) -> list[str]:
    if not ignored:
        return list(texts)
    return [
        WORD.sub(lambda match: "" if normalize_word(match[0]) in ignored else match[0], text)
        for text in texts
    ]


def _get_tsetlin_classes() -> dict[str, Any]:
    from unshortcut.models.tsetlin.classifier import TsetlinClassifier
    from unshortcut.models.tsetlin.fuzzy_estimators import FuzzyTsetlinClassifier

    return {"exact": TsetlinClassifier, "fuzzy": FuzzyTsetlinClassifier}


MODEL = EstimatorModel
