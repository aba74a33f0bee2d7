"""Calling each library's models through their own interface."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from unshortcut.data.conversion import convert_tensors, to_categories
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.text_pairs import to_network_segments
from unshortcut.errors import InputError, format_values
from unshortcut.models.adapters.containers import Container, bind_first_container
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.adapters.replies import CLASS_SCORE, LABEL, TEXT, read_reply
from unshortcut.models.adapters.user_model import UserModel
from unshortcut.pretrained import get_max_token_count

CLASSIFICATION_TASKS = ("text-classification", "sentiment-analysis")


def adapt(model: Any, outputs: Outputs | None = None) -> UserModel:
    """Wrap any supported `model`. The user's `outputs` overrides what its library declares."""
    if outputs not in (None, *get_args(Outputs)):
        raise InputError(f"`outputs` takes one of {format_values(get_args(Outputs))}.")
    if callable(getattr(type(model), "predict_batch", None)):
        adapted = UserModel(lambda texts: _to_reply_table(model.predict_batch(texts), texts))
        adapted.classes = getattr(model, "classes", ())
    elif is_cross_encoder(model):
        adapted = _adapt_cross_encoder(model)
    elif hasattr(model, "task") and hasattr(model, "tokenizer"):
        adapted = _adapt_pipeline(model, {})
    elif hasattr(model, "metadata") and hasattr(model, "unwrap_python_model"):
        adapted = _adapt_mlflow_model(model)
    elif callable(getattr(model, "predict", None)):
        adapted = _adapt_estimator(model)
    elif callable(model):
        adapted = _adapt_function(model)
    else:
        raise InputError(
            "`model` takes a function from a list of texts to labels or probabilities, a fitted "
            "scikit-learn estimator, a transformers pipeline, a hub name or an MLflow model URI."
        )
    return replace(adapted, outputs=outputs or adapted.outputs)


def is_cross_encoder(model: Any) -> bool:
    """Return whether `model` is a `CrossEncoder`, without importing sentence-transformers."""
    return any(
        base.__name__ == "CrossEncoder" and base.__module__.startswith("sentence_transformers")
        for base in type(model).__mro__
    )


def is_onnx_pipeline(model: Any) -> bool:
    """Return whether `model` is a pipeline whose network is not a torch module."""
    return hasattr(model, "task") and not hasattr(model.model, "named_modules")


def _adapt_function(call: Callable[[list[str]], Any], outputs: Outputs | None = None) -> UserModel:
    return UserModel(lambda texts: read_reply(call(texts), texts), outputs)


def _to_reply_table(output: ModelOutput, texts: list[str]) -> pl.DataFrame:
    scores = output.scores
    if scores and output.score_range:  # its labels "low" and "high" depend on the batch
        return read_reply(scores.values[:, 0], texts)
    columns: dict[str, Any] = {TEXT: texts, LABEL: output.labels}
    if scores and scores.names:
        names = [CLASS_SCORE + name for name in scores.names]
        columns |= zip(names, scores.values.T, strict=True)
    return pl.DataFrame(columns)


def _adapt_estimator(model: Any) -> UserModel:
    is_sklearn = hasattr(model, "__sklearn_tags__")
    containers = Container.list_for_estimator(model) if is_sklearn else [Container()]

    def predict_in_container(container: Container, texts: list[str]) -> Any:
        return model.predict(container.wrap(texts))

    predict = bind_first_container(containers, predict_in_container)
    if is_sklearn and model.__sklearn_tags__().estimator_type == "regressor":
        return _adapt_function(predict, "score")
    if getattr(model, "classes_", None) is None:
        return _adapt_function(predict)

    def call(texts: list[str]) -> pl.DataFrame:
        predictions = convert_tensors(predict(texts))
        if hasattr(predictions, "toarray"):
            predictions = predictions.toarray()
        if np.shape(predictions)[1:] > (1,):
            adapted.outputs = adapted.outputs or "independent"
            return read_reply(predictions, texts)
        # Stored patches name their classes by the `str` of `classes_`.
        columns: dict[str, Any] = {TEXT: texts, LABEL: list(map(str, np.ravel(predictions)))}
        if hasattr(model, "predict_proba"):
            probabilities = convert_tensors(model.predict_proba(containers[0].wrap(texts)))
            names = [f"{CLASS_SCORE}{name}" for name in model.classes_]
            columns |= zip(names, np.asarray(probabilities, float).T, strict=True)
        return pl.DataFrame(columns)

    adapted = UserModel(call, classes=list(map(str, model.classes_)))
    return adapted


def _adapt_cross_encoder(model: Any) -> UserModel:
    config = model.model.config
    names = to_categories(
        "id2label", [config.id2label[index] for index in range(config.num_labels)]
    )
    has_sigmoid = type(model.activation_fn).__name__ == "Sigmoid"

    def predict(texts: list[str]) -> Any:
        pairs = list(map(to_network_segments, texts))
        if None in pairs:
            raise InputError(
                "A CrossEncoder reads pairs of texts. Give `us.text_pairs(first, second)` as the "
                "texts, or name two columns, as in --text query,passage."
            )
        scores = model.predict(pairs, show_progress_bar=False)
        return scores if len(names) == 1 else dict(zip(names, scores.T, strict=True))

    if len(names) == 1:
        return _adapt_function(predict, "classes" if has_sigmoid else "score")
    return _adapt_function(predict, "independent" if has_sigmoid else "classes")


def _adapt_pipeline(pipeline: Any, call_options: Mapping[str, Any]) -> UserModel:
    """Wrap `pipeline`, which gets `call_options` beside the options that it was built with."""
    settings = {**pipeline._preprocess_params, **pipeline._postprocess_params, **call_options}
    if pipeline.task == "zero-shot-classification":
        if not settings.get("candidate_labels"):
            raise InputError(
                "A zero-shot pipeline needs its labels. Make it with "
                'pipeline(..., candidate_labels=["spam", "ham"]), or give a command --classes.'
            )
        outputs: Outputs = "independent" if settings.get("multi_label") else "classes"
        return _adapt_function(lambda texts: pipeline(texts, **call_options), outputs)
    if pipeline.task not in CLASSIFICATION_TASKS:
        raise InputError(
            f"`model` is a pipeline for {pipeline.task}. Give one for text-classification or "
            "zero-shot-classification, or a function from texts to labels."
        )
    options = {**call_options, "top_k": None}
    # Without truncation, a text that exceeds the position embeddings fails.
    has_length_setting = not settings.keys().isdisjoint({"truncation", "max_length"})
    if not has_length_setting and (max_length := get_max_token_count(pipeline.model)):
        if is_onnx_pipeline(pipeline):  # only the tokenizer shows RoBERTa's reserved positions
            max_length = min(max_length, pipeline.tokenizer.model_max_length)
        options |= {"truncation": True, "max_length": max_length}

    def predict(texts: list[str]) -> Any:
        inputs = [
            {"text": segments[0], "text_pair": segments[1]} if segments else text
            for text, segments in zip(texts, map(to_network_segments, texts), strict=True)
        ]
        return pipeline(inputs, **options)

    config = pipeline.model.config
    adapted = _adapt_function(predict, _get_outputs(config, settings.get("function_to_apply")))
    adapted.classes = to_categories("id2label", list(config.id2label.values())).to_list()
    return adapted


def _get_outputs(config: Any, function_to_apply: Any) -> Outputs:
    function = (getattr(function_to_apply, "value", function_to_apply) or "").lower()
    if function in ("sigmoid", "softmax"):
        return "independent" if function == "sigmoid" else "classes"
    if config.problem_type == "regression" or (function == "none" and config.num_labels == 1):
        return "score"
    return "independent" if config.problem_type == "multi_label_classification" else "classes"


def _adapt_mlflow_model(model: Any) -> UserModel:
    """Call the wrapped model directly where possible, because MLflow drops its probabilities."""
    flavors = model.metadata.flavors
    if "transformers" in flavors:
        return _adapt_pipeline(model.get_raw_model(), model.model_config or {})
    if "sklearn" in flavors:
        return _adapt_estimator(model.get_raw_model())
    if "text_column" in (model.model_config or {}):  # a version that a study has registered
        inner_model = getattr(model.unwrap_python_model(), "model", None)
        if hasattr(inner_model, "predict_batch"):
            return adapt(inner_model)
        return _adapt_function(model.predict)
    if (schema := model.metadata.get_input_schema()) is None:
        return _adapt_function(model.predict)
    if schema.is_tensor_spec():
        return _adapt_function(lambda texts: model.predict(np.array(texts)))
    container = Container(tuple(schema.required_input_names()) if schema.has_input_names() else ())
    return _adapt_function(lambda texts: model.predict(container.wrap(texts)))
