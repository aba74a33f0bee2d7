"""Querying a model on planned pairs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Tags
from unshortcut.data.dataset import Dataset
from unshortcut.data.labels import Labels
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.pairs import CONDITIONS
from unshortcut.edits.planning import PlanOptions, build_pair_plan
from unshortcut.evidence.reliance import PairPredictions

# Takes texts and the indices of the rows that they were edited from, which is -1 for a template.
Predict = Callable[[pl.Series, np.ndarray], ModelOutput]


def run_perturbations(
    predict: Predict,
    dataset: Dataset,
    concepts: Sequence[Tags],
    options: PlanOptions,
    query_budget: int,
) -> PairPredictions:
    """Plan pairs within `query_budget`, and return them with the model's outputs."""
    pairs = build_pair_plan(dataset, concepts, options, query_budget)
    return predict_pairs(predict, pairs, dataset.classes)


def predict_pairs(predict: Predict, pairs: pl.DataFrame, classes: Labels) -> PairPredictions:
    """Query the model once on each distinct text of `pairs`."""
    queries = pairs.unpivot(["text_with", "text_without"], index="row", value_name="text")
    queries = queries.unique("text", keep="first", maintain_order=True).sort("text")
    texts = queries["text"]
    if texts.is_empty():
        return select_valid_pairs(attach_predictions(pairs, {}), classes)
    output = predict(texts, queries["row"].fill_null(-1).to_numpy())
    frame = attach_predictions(pairs, dict(zip(texts, output.labels, strict=True)))
    probabilities = output.get_class_scores(classes.names)
    if probabilities is not None:
        scores = pl.Series(probabilities)
        frame = frame.with_columns(
            scores.gather(texts.search_sorted(pairs[f"text_{side}"])).alias(f"scores_{side}")
            for side in CONDITIONS
        )
    frame = select_valid_pairs(frame, classes).frame
    return PairPredictions(frame, classes, is_rating=output.score_range is not None)


def attach_predictions(pairs: pl.DataFrame, predictions: Mapping[str, str | None]) -> pl.DataFrame:
    """Add the columns `prediction_with` and `prediction_without`, from a label for each text."""
    return pairs.with_columns(
        pl.Series(f"prediction_{side}", map(predictions.get, pairs[f"text_{side}"]), pl.String)
        for side in CONDITIONS
    )


def select_valid_pairs(frame: pl.DataFrame, classes: Labels) -> PairPredictions:
    """Drop the pairs with a prediction outside `classes`, such as an unparseable LLM response."""
    is_valid = pl.col("^(prediction|baseline)_with(out)?$").is_in(classes.names)
    return PairPredictions(frame.filter(pl.all_horizontal(is_valid)), classes)
