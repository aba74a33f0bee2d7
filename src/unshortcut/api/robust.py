"""`unshortcut.RobustClassifier`: the caller's own model, trained so that it takes no shortcut."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from unshortcut import files
from unshortcut.api.fix_report import FixReport
from unshortcut.api.scan import ScanResult, scan
from unshortcut.concepts.arguments import check_reviewed, has_no_shortcuts
from unshortcut.concepts.concept import Concept
from unshortcut.data.conversion import check_indexes, to_complete_texts
from unshortcut.data.rows import Rows
from unshortcut.errors import InputError
from unshortcut.models import load_model, save_model
from unshortcut.models.arguments import resolve_seed, to_label_array, to_weight_array
from unshortcut.models.estimator.model import EstimatorModel
from unshortcut.models.patched import PatchedModel, unwrap_patch, with_stored_patch
from unshortcut.report.label_names import format_messages
from unshortcut.report.messages import format_message
from unshortcut.search.fix_targets import select_fix_targets
from unshortcut.settings import parse
from unshortcut.stored.fix_report import FixReportSchema, RobustFileSchema, RobustStateSchema
from unshortcut.stored.mapping import dump_record, load_record
from unshortcut.study.fit_record import FitSettings, check_method
from unshortcut.study.learners import (
    LearnerFactory,
    build_estimator_factory,
    build_transformer_factory,
)
from unshortcut.study.python_rows import (
    annotate_rows,
    read_other_sources,
    read_training_rows,
    select_concept_rows,
)
from unshortcut.study.records import AnnotatedData
from unshortcut.study.single_model import FitResult, FitTask, fit_reviewed, fit_unreviewed

_STATE_FILE = "robust.json"


def _is_transformer(base: Any) -> bool:
    return isinstance(base, str | os.PathLike)


def _require_base_method(name: str) -> Callable[["RobustClassifier"], bool]:
    def has_method(classifier: "RobustClassifier") -> bool:
        if _is_transformer(classifier.base):
            return name == "predict_proba"
        return hasattr(getattr(classifier, "estimator_", classifier.base), name)

    return has_method


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """Trains `base` on raw texts so that it does not rely on the concepts.

    It needs no tags to predict.

    Args:
        base: A scikit-learn classifier that takes raw texts, or a transformer's hub name or
            directory.
        method: "auto", "original" for no fix, or a method of the pipeline, such as "offset".
        random_state: Seeds the folds and the edits, and the base unless it has a seed.
        strength: Multiplies the offsets. None selects it on held-out rows, if there are any.
        accuracy_budget: The points of accuracy that a fix may cost: of stratum accuracy for the
            concepts that are given to `fit`, and of overall accuracy for those that it finds and
            on the rows of `elsewhere`.
        folds: The number of cross-validation folds that evaluate the fixes. With 1, a quarter of
            the rows is held out, and with 0 nothing is evaluated. By default 3. A transformer
            gets 0 if `fit` is given concepts, and otherwise 1.
        settings: Other keys of `training_sets` in params.yaml, such as `max_weight`.
        fine_tuning: For a transformer, keys of the kind `encoder`, such as `epochs`.

    Attributes:
        classes_: The labels, sorted.
        report_: What was found and done, with metrics from before and after.
        scan_: The scan that `fit` made, if it was given no concepts. It is not saved.
    """

    # With metadata routing on, these reach `fit` and `score` without being requested first.
    __metadata_request__fit: ClassVar = {"concepts": True, "groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        base: Any,
        method: str = "auto",
        random_state: Any = 0,
        *,
        strength: float | None = None,
        accuracy_budget: float = 2.0,
        folds: int | None = None,
        settings: Mapping[str, Any] | None = None,
        fine_tuning: Mapping[str, Any] | None = None,
    ) -> None:
        self.base = base
        self.method = method
        self.random_state = random_state
        self.strength = strength
        self.accuracy_budget = accuracy_budget
        self.folds = folds
        self.settings = settings
        self.fine_tuning = fine_tuning

    @property
    def method_(self) -> str:
        """The method that was used."""
        return self.report_.method

    @property
    def estimator_(self) -> Any:
        """The fitted copy of a scikit-learn base. Alone, it erases nothing."""
        if not isinstance(model := unwrap_patch(self._model)[0], EstimatorModel):
            raise AttributeError("A transformer has no `estimator_`. `save` writes its weights.")
        return model.estimator

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        concepts: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        elsewhere: tuple[Iterable[str], Any] | None = None,
        target_data: tuple[Iterable[str], Any] | None = None,
    ) -> Self:
        """Select a fix on held-out rows, and then train a copy of the base with it on all rows.

        Args:
            X: The texts.
            y: The true class of each.
            concepts: What `rebalance` takes. A scan needs answers, and its shortcuts are fixed.
                With None, a scan finds suspects, and those that cost almost nothing are erased.
            groups: Rows that share one are held out together.
            sample_weight: It multiplies a fix's own weights.
            elsewhere: Texts and labels from another source. A fix that loses more than
                `accuracy_budget` on them is not returned. They are never trained on.
            target_data: Labelled texts from the source that the model will be used on, such as
                those of `select_examples`. Every candidate trains on them too.
        """
        settings = self._validate_params()
        concepts = select_concept_rows(concepts, X)
        if self.method != "original":
            check_reviewed(concepts)
        rows, classes = read_training_rows(X, y, concepts, groups, ("X", "y"))
        if sample_weight is not None:
            check_indexes({"X": X, "sample_weight": sample_weight})
            rows = replace(rows, weights=to_weight_array(sample_weight, len(rows.labels)))
        target_rows, ood_rows = read_other_sources(target_data, elsewhere, rows.classes)
        factory = self._build_factory(X, classes, settings.settings.seed)
        task = FitTask(factory, settings, target_rows, ood_rows)
        scan_result = None
        if self.method == "original" or has_no_shortcuts(concepts):
            result = fit_reviewed(annotate_rows(rows, None), task)
        elif concepts is None:
            scan_result, result = _scan_and_fit(rows, task)
        else:
            result = fit_reviewed(annotate_rows(rows, concepts), task)
        if result.warning:
            warnings.warn(format_message(result.warning), stacklevel=2)
        self._model = result.get_model()
        self._settings = settings
        self.classes_ = classes
        self.report_ = FixReport(**vars(format_messages(result.record)))
        self.scan_ = scan_result
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Return the label of each text, after any erasing that the fix needs."""
        texts = self._read_texts(X)
        indices = {str(label): index for index, label in enumerate(self.classes_)}
        return self.classes_[[indices[label] for label in self._model.predict(texts)]]

    @available_if(_require_base_method("predict_proba"))
    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """Return a column of probabilities for each of `classes_`, if the base has any."""
        texts = self._read_texts(X)
        columns = [self._model.classes.index(str(label)) for label in self.classes_]
        return self._model.predict_proba(texts)[:, columns]

    @available_if(_require_base_method("decision_function"))
    def decision_function(self, X: Iterable[str]) -> np.ndarray:
        """Return the base's decision values, if it has any."""
        texts = self._read_texts(X)
        model, preprocess = unwrap_patch(self._model)
        assert isinstance(model, EstimatorModel)
        return model.call_method("decision_function", preprocess(texts))

    def score(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, as a proportion."""
        check_indexes({"X": X, "y": y, "sample_weight": sample_weight})
        return super().score(X, to_label_array(y), sample_weight)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model and its report into a directory. Nothing is pickled."""
        check_is_fitted(self)
        is_transformer = _is_transformer(self.base)
        save_model(self._model, "encoder" if is_transformer else "estimator", Path(folder))
        params = self._settings.model_dump(mode="json", exclude_unset=True)
        seed = params["settings"].pop("seed")
        params |= {
            "base": os.fspath(self.base) if is_transformer else None,
            "method": self.method,
            "random_state": seed,
            "settings": params["settings"] or None,
            "fine_tuning": dict(self.fine_tuning) if self.fine_tuning else None,
        }
        values = {
            "params": params,
            "labels": np.array(self.classes_.tolist()).tolist(),
            "dtype": self.classes_.dtype.str,
            "report": self.report_,
        }
        files.write_document(Path(folder) / _STATE_FILE, dump_record(RobustFileSchema, values))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], trusted: Collection[str] = ()) -> Self:
        """Open a saved model. `trusted` names the classes and functions of yours that it holds."""
        stored = RobustFileSchema.model_validate(files.read_document(Path(folder) / _STATE_FILE))
        classifier = cls(**stored.params)
        classifier._model = load_model(Path(folder), trusted)
        if not _is_transformer(classifier.base):
            classifier.base = clone(classifier.estimator_)
        classifier._settings = classifier._validate_params()
        classifier.classes_ = np.array(stored.labels, stored.dtype)
        classifier.report_ = load_record(FixReportSchema, stored.report, FixReport)
        classifier.scan_ = None
        return classifier

    def _validate_params(self) -> FitSettings:
        check_method(self.method, ["auto"])
        values = {
            "method": self.method,
            "strength": self.strength,
            "accuracy_budget": self.accuracy_budget,
            "folds": self.folds,
            "settings": {**(self.settings or {}), "seed": resolve_seed(self.random_state)},
        }
        return parse(FitSettings, values, where=type(self).__name__)

    def _build_factory(self, input_texts: Any, classes: np.ndarray, seed: int) -> LearnerFactory:
        if _is_transformer(self.base):
            return build_transformer_factory(os.fspath(self.base), self.fine_tuning or {}, seed)
        if self.fine_tuning:
            raise InputError("`fine_tuning` is for a transformer. Give `base` its own settings.")
        return build_estimator_factory(self.base, classes, seed, input_texts)

    def _read_texts(self, X: Iterable[str]) -> list[str]:
        check_is_fitted(self)
        return to_complete_texts("X", X).to_list()

    def __getstate__(self) -> dict[str, Any]:
        """Store the records as JSON, so that a skops file names no other class of this package."""
        state = dict(super().__getstate__())
        if "_model" in state and isinstance(model := unwrap_patch(self._model)[0], EstimatorModel):
            model_state = model.dump_wrapper_state()
            if isinstance(self._model, PatchedModel):
                model_state["patch"] = self._model.patch.values
            values = {
                "model": model_state,
                "settings": self._settings.model_dump(mode="json", exclude_unset=True),
                "report": state.pop("report_"),
            }
            state_json = json.dumps(dump_record(RobustStateSchema, values))
            state |= {"_model": model.estimator, "_settings": state_json, "scan_": None}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state.get("_settings"), str):
            stored = RobustStateSchema.model_validate(json.loads(state["_settings"]))
            model = EstimatorModel.from_state(state["_model"], stored.model)
            self._model = with_stored_patch(model, stored.model)
            self._settings = FitSettings(**stored.settings)
            self.report_ = load_record(FixReportSchema, stored.report, FixReport)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _scan_and_fit(rows: Rows, task: FitTask) -> tuple[ScanResult, FitResult]:
    """Scan `rows`, and erase the suspects that need no review."""
    assert rows.texts is not None
    scan_result = scan(texts=rows.texts, labels=rows.labels, groups=rows.groups)
    targets = select_fix_targets(
        scan_result, rows.texts, rows.labels, rows.groups, task.settings.accuracy_budget
    )

    def annotate(suspects: list[Concept]) -> AnnotatedData:
        return annotate_rows(rows, {suspect.name: suspect for suspect in suspects} or None)

    return scan_result, fit_unreviewed(annotate, targets, task)
