"""The base class of the scikit-learn estimators."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from unshortcut import files
from unshortcut.errors import InputError, format_values
from unshortcut.models.arguments import check_order, resolve_seed, to_label_array, to_weight_array
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.settings import SettingsT, parse
from unshortcut.stored import migrations
from unshortcut.stored.models import MODEL_FILE, TsetlinEstimatorState, TsetlinState


class TsetlinEstimator(ClassifierMixin, BaseEstimator, ABC):
    """Prediction, scoring and storage, for the estimators on texts and on features."""

    _kind: ClassVar[str]
    _rule: ClassVar[Literal["exact", "fuzzy"]] = "exact"
    classes_: np.ndarray
    _clauses: Clauses

    @abstractmethod
    def votes(self, X: Any) -> np.ndarray:
        """Return the summed clause weights, with a column for each of `classes_`."""

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes."""
        indices = self.votes(X).argmax(axis=1)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a softmax of the votes. It is calibrated on training rows, so overconfident."""
        return softmax(self.votes(X) / self._clauses.scale, axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the votes, or for two classes the second's margin."""
        votes = self.votes(X).astype(float)
        return votes[:, 1] - votes[:, 0] if votes.shape[1] == 2 else votes

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the proportion of rows that are predicted correctly."""
        check_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, to_label_array(y), sample_weight)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.json` and a safetensors file into the directory `folder`, without pickle."""
        check_is_fitted(self)
        labels = [_to_builtin(label) for label in self.classes_]
        params = {
            name: value for name, value in self._dump_params().items() if name in self.get_params()
        }
        estimator_state = TsetlinEstimatorState(
            params={**params, "random_state": self._seed}, labels=labels, rule=self._rule
        )
        state = {"kind": self._kind, **estimator_state.dump(), **self._save(Path(folder))}
        files.write_document(Path(folder) / MODEL_FILE, state)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Load the directory that `save` has written."""
        state = migrations.add_tsetlin_rule(files.read_document(Path(folder) / MODEL_FILE))
        if state.get("kind") != cls._kind:
            raise InputError(
                f"{folder} holds a {state.get('kind')!r} model, which is no {cls.__name__}."
            )
        if "params" in state:
            stored = TsetlinEstimatorState.parse(state, folder)
            if stored.rule != cls._rule:
                raise InputError(
                    f"{folder} holds {stored.rule} clauses, which a {cls.__name__} has not."
                )
            try:
                loaded = cls(**stored.params)
            except TypeError as error:  # an unknown parameter
                raise files.create_corruption_error(Path(folder) / MODEL_FILE) from error
            loaded.classes_ = np.array(stored.labels)
        else:  # saved by a study, and not by an estimator
            loaded = cls()
            study_state = TsetlinState.parse(migrations.add_tsetlin_word_pairs(state), folder)
            loaded.classes_ = np.array(study_state.classes)
        loaded._seed = loaded.random_state
        loaded._load(Path(folder), state)
        return loaded

    @abstractmethod
    def _save(self, directory: Path) -> dict[str, Any]: ...

    @abstractmethod
    def _load(self, directory: Path, state: dict[str, Any]) -> None: ...

    @abstractmethod
    def _dump_params(self) -> dict[str, Any]: ...

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_clauses")

    def _parse_settings(self, settings_class: type[SettingsT]) -> SettingsT:
        params = {name: _to_builtin(value) for name, value in self.get_params().items()}
        del params["random_state"]
        return parse(settings_class, {**params, "rule": self._rule}, where=type(self).__name__)

    def _prepare(self, y: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
        """Set the classes and the seed, and return each row's class index and weight."""
        weights = to_weight_array(sample_weight, len(y))
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"y has only one class, {format_values(classes.tolist())}. Give two or more."
            )
        self.classes_ = classes
        self._seed = resolve_seed(self.random_state)
        return targets, weights


def _to_builtin(value: Any) -> Any:
    if isinstance(value, dict):
        return {_to_builtin(key): item for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
