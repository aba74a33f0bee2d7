"""The user's model behind a patch, read so that no output depends on the rest of the batch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import softmax
from typing_extensions import override

from unshortcut.data.conversion import convert_tensors
from unshortcut.data.model_output import ModelOutput
from unshortcut.errors import InputError
from unshortcut.models.adapters.containers import Container, bind_first_container
from unshortcut.models.adapters.libraries import adapt, is_cross_encoder
from unshortcut.models.adapters.output_kinds import NO_AND_YES, Outputs
from unshortcut.models.adapters.replies import CLASS_SCORE, INDEXED_SCORE, LABEL, TEXT, read_reply
from unshortcut.models.adapters.stored import AdaptedModel
from unshortcut.models.adapters.user_model import UserModel

BATCH_SIZE = 256
_BINARY_CLASSES = ["0", "1"]
_ROUNDING_ERROR = 1e-4
_SUM_TOLERANCE = 0.1


class _Outputs(NamedTuple):
    """A label or a score for each text, and its probabilities if the model gives all of them."""

    values: list[Any]
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class WrappedModel(AdaptedModel):
    """An `AdaptedModel` that preserves the type of its outputs, and reads each on its own."""

    # The most recent output of each type. A patch computes on labels as strings.
    _output_examples: dict[type, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_adapted(cls, adapted: AdaptedModel) -> Self:
        """Wrap the same model with the same options."""
        return cls(adapted.model, adapted.outputs, adapted.output, adapted.classes)

    @classmethod
    def probe(cls, model: Any, outputs: Outputs | None, output: str | None, text: str) -> Self:
        """Validate the output of `model` for `text`, and detect its classes."""
        wrapped = cls.from_adapted(AdaptedModel.from_model(model, outputs, output, text))
        is_described = hasattr(model, "classes_") or wrapped._call_predict is None
        if is_described or wrapped.classes not in ([], _BINARY_CLASSES):
            return wrapped
        # One number is ambiguous: 1.0 can be a probability, and a top label's score is none.
        candidate = replace(wrapped, classes=_BINARY_CLASSES)
        has_probabilities = candidate._query([text]).probabilities is not None
        return replace(wrapped, classes=_BINARY_CLASSES if has_probabilities else [])

    @property
    def is_score(self) -> bool:
        """Whether the user or the model's library declares the output a continuous score."""
        return self._adapter.outputs == "score"

    def predict_values(self, texts: Sequence[str]) -> list[Any]:
        """Return the model's own label or score for each text."""
        return self._query(texts, needs_probabilities=False).values

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return self._format_labels(self.predict_values(texts))

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        model_classes = list(map(str, getattr(self._raw_model, "classes_", ())))
        if not (len(texts) and self.classes and model_classes == self.classes):
            return super().predict_proba(texts)
        # The adapter would call `predict` too, which doubles the time.
        replies = map(self._call_predict_proba, self._split_batches(texts))
        return np.vstack([np.asarray(convert_tensors(reply), float) for reply in replies])

    @override
    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        outputs = self._query(texts)
        return self._format_labels(outputs.values), outputs.probabilities

    @override
    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        if self.classes:
            return super().predict_batch(texts)
        return adapt(self.model, self.outputs).predict_batch(texts, self.output)

    def restore_values(self, labels: list[str], probabilities: np.ndarray | None) -> list[Any]:
        """Convert the result of a patch to the kind of output that `predict_values` returns."""
        if self._has_attributes("classes_"):
            values = {str(value): value for value in self._raw_model.classes_}
            return [values.get(label, label) for label in labels]
        examples = self._output_examples.values()
        if self.classes == _BINARY_CLASSES and any(map(_is_float, examples)):
            assert probabilities is not None
            return list(probabilities[:, 1])
        values = {label: _parse_label(label, list(examples)) for label in set(labels)}
        return [values[label] for label in labels]

    def _format_labels(self, values: list[Any]) -> list[str]:
        """Return `values` as strings. A single probability becomes the label "0" or "1"."""
        if self.classes == _BINARY_CLASSES:
            values = [
                int(value > 0.5) if _is_float(value) and 0 <= value <= 1 else value
                for value in values
            ]
        return list(map(str, values))

    def _query(self, texts: Sequence[str], needs_probabilities: bool = True) -> _Outputs:
        batches = [
            self._query_batch(batch, needs_probabilities) for batch in self._split_batches(texts)
        ]
        values = [value for batch in batches for value in batch.values]
        self._output_examples.update({type(value): value for value in values})
        matrices = [batch.probabilities for batch in batches if batch.probabilities is not None]
        if not self.classes or len(matrices) < len(batches):
            return _Outputs(values)
        return _Outputs(values, np.vstack([np.empty((0, len(self.classes))), *matrices]))

    def _split_batches(self, texts: Sequence[str]) -> list[list[str]]:
        """Split `texts`, except for a scikit-learn estimator, which takes all at once."""
        size = max(len(texts), 1) if self._has_attributes("__sklearn_tags__") else BATCH_SIZE
        return [list(texts[start : start + size]) for start in range(0, len(texts), size)]

    def _query_batch(self, texts: list[str], needs_probabilities: bool) -> _Outputs:
        has_separate_probabilities = self._has_attributes("predict_proba") and self.classes
        if self._call_predict is None or (needs_probabilities and has_separate_probabilities):
            return self._read_table(self._adapter.call(texts), has_top_labels=False)
        reply = self._call_predict(texts)
        reply = convert_tensors(list(reply) if isinstance(reply, Iterator) else reply)
        if hasattr(reply, "toarray"):
            reply = reply.toarray()
        if (values := _read_scalars(reply, len(texts))) is not None:
            return _Outputs(values, self._get_binary_probabilities(values))
        table = read_reply(reply, texts)
        return self._read_table(table, _has_top_labels(reply) and not self.is_score)

    def _read_table(self, table: pl.DataFrame, has_top_labels: bool) -> _Outputs:
        """Interpret each row of a table from `read_reply` by its own numbers."""
        columns = sorted(set(table.columns) - {TEXT, LABEL}, key=lambda name: (len(name), name))
        names = [column.removeprefix(CLASS_SCORE).removeprefix(INDEXED_SCORE) for column in columns]
        scores = table.select(columns).to_numpy().reshape(table.height, len(names))
        if LABEL in table.columns:
            return _Outputs(table[LABEL].to_list(), self._normalize_scores(scores, names))
        is_single = len(names) == 1 and not (has_top_labels or self.classes == list(NO_AND_YES))
        if is_single and not np.isnan(scores).any():
            numbers = scores[:, 0].tolist()
            if not (self.classes or self.is_score):  # the table stores integer labels as floats
                numbers = [int(number) if number.is_integer() else number for number in numbers]
            return _Outputs(numbers, self._get_binary_probabilities(numbers))
        if self.output and (self.is_score or self.classes == list(NO_AND_YES)):
            return self._read_chosen_output(scores, names)
        if np.isnan(scores).all(axis=1).any():
            raise InputError("The model returned no label for some texts. Return one for each.")
        indices = np.nanargmax(scores, axis=1).tolist()
        is_numbered = columns[0].startswith(INDEXED_SCORE) and not columns[0].startswith(
            CLASS_SCORE
        )
        values = indices if is_numbered else [names[index] for index in indices]
        return _Outputs(values, self._normalize_scores(scores, names))

    def _read_chosen_output(self, scores: np.ndarray, names: list[str]) -> _Outputs:
        """Read `output` among independent outputs. A row with any other range has logits."""
        has_output = self.output in names
        column = scores[:, names.index(str(self.output))] if has_output else np.zeros(len(scores))
        if self.is_score:
            return _Outputs(list(column))
        logits = np.column_stack([np.zeros(len(column)), column])
        positive = np.where(_is_in_unit_range(scores), column, softmax(logits, axis=1)[:, 1])
        positive = np.nan_to_num(positive)
        values = [NO_AND_YES[int(probability > 0.5)] for probability in positive]
        return _Outputs(values, np.column_stack([1 - positive, positive]))

    def _normalize_scores(self, scores: np.ndarray, names: list[str]) -> np.ndarray | None:
        """Return the probabilities of `classes`, from probabilities, percentages or logits."""
        if not self.classes or not set(self.classes) <= set(names) or np.isnan(scores).any():
            return None
        totals = scores.sum(axis=1, keepdims=True)
        has_full_sum = np.isclose(totals, [1, 100], rtol=_SUM_TOLERANCE).any(axis=1)
        is_proportion = has_full_sum & (scores >= -_ROUNDING_ERROR).all(axis=1)
        normalized = softmax(scores, axis=1)
        normalized[is_proportion] = scores[is_proportion] / totals[is_proportion]
        return normalized[:, [names.index(name) for name in self.classes]]

    def _get_binary_probabilities(self, values: list[Any]) -> np.ndarray | None:
        if self.classes != _BINARY_CLASSES or self.is_score or not all(map(_is_float, values)):
            return None
        positive = np.array(values, float)[:, None]
        return np.hstack([1 - positive, positive]) if _is_in_unit_range(positive).all() else None

    def _has_attributes(self, *names: str) -> bool:
        return all(hasattr(self._raw_model, name) for name in names)

    @cached_property
    def _raw_model(self) -> Any:
        """The model, or the scikit-learn estimator inside an MLflow model."""
        is_logged = hasattr(self.model, "unwrap_python_model")
        has_estimator = is_logged and "sklearn" in self.model.metadata.flavors
        return self.model.get_raw_model() if has_estimator else self.model

    @cached_property
    def _adapter(self) -> UserModel:
        return adapt(self.model, self.outputs)

    @cached_property
    def _call_predict(self) -> Callable[[Sequence[str]], Any] | None:
        """The call that returns the model's own outputs, or None if it needs an adapter."""
        if self._has_attributes("task", "tokenizer") or self._has_attributes("unwrap_python_model"):
            return None
        if is_cross_encoder(self.model):
            return None
        if self._has_attributes("predict"):
            return self._bind_method("predict")
        return self.model if callable(self.model) else None

    @cached_property
    def _call_predict_proba(self) -> Callable[[Sequence[str]], Any]:
        return self._bind_method("predict_proba")

    def _bind_method(self, name: str) -> Callable[[Sequence[str]], Any]:
        is_estimator = self._has_attributes("__sklearn_tags__")
        containers = (
            Container.list_for_estimator(self._raw_model) if is_estimator else [Container()]
        )
        method = getattr(self._raw_model, name)
        return bind_first_container(
            containers, lambda container, texts: method(container.wrap(texts))
        )

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached closures, which cannot be pickled."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def build_array(values: list[Any]) -> np.ndarray:
    """Return `values` as an array, without converting numbers to strings or Booleans to numbers."""
    types = set(map(type, values))
    kinds = {np.dtype(value_type).kind for value_type in types}
    is_uniform = len(kinds) <= 1 or kinds <= set("iuf")
    return np.array(values, None if is_uniform and "O" not in kinds else object)


def _read_scalars(reply: Any, text_count: int) -> list[Any] | None:
    """Return the items of `reply` if it holds one label or number for each text."""
    if hasattr(reply, "__array__"):
        reply = np.asarray(reply)
        reply = list(reply.ravel()) if reply.shape in [(text_count,), (text_count, 1)] else None
    if not isinstance(reply, list | tuple) or len(reply) != text_count:
        return None
    values = [item[0] if isinstance(item, list) and len(item) == 1 else item for item in reply]
    is_scalar = all(issubclass(kind, str | Real | np.bool_) for kind in set(map(type, values)))
    return values if is_scalar else None


def _has_top_labels(reply: Any) -> bool:
    """Return whether `reply` names a label for each text, and has no fixed set of outputs."""
    first = reply[0] if isinstance(reply, list) else None
    return isinstance(first, list | tuple) or (isinstance(first, Mapping) and LABEL in first)


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def _is_in_unit_range(scores: np.ndarray) -> np.ndarray:
    """Return whether each row could hold probabilities."""
    return np.asarray(~(np.abs(scores - 0.5) > 0.5 + _ROUNDING_ERROR).any(axis=1))


def _parse_label(label: str, examples: list[Any]) -> Any:
    """Return `label` in the type of the first of `examples` that can represent it."""
    for example in examples:
        if isinstance(example, bool | np.bool_):
            if label.lower() in ("true", "false", "1", "0"):
                return label.lower() in ("true", "1")
        elif isinstance(example, Real) and label.removeprefix("-").replace(".", "", 1).isdecimal():
            return float(label) if _is_float(example) else int(float(label))
    return label
