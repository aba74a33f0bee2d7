"""Cross-fitting: predictions on training rows, each from a model that did not train on the row."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from unshortcut.data.model_output import ModelOutput
from unshortcut.data.names import OFFSET, SCORE, TARGET_ORIGIN
from unshortcut.data.sampling import assign_folds
from unshortcut.data.splits import TEXT_KEY, link_groups

DEFAULT_FOLD_COUNT = 3
_SINGLE_FOLD_DIVISOR = 4  # a single fold is a quarter of the rows
_SCORE_DECIMALS = 6

# The predicted "labels", and the "scores" of each label, as JSON values.
PredictionValues = dict[str, Any]
# Takes a fold's index, the rows to train on and the texts to predict.
FitPredict = Callable[[int, pl.DataFrame, list[str]], PredictionValues]


def split_folds(train_rows: pl.DataFrame, fold_count: int, seed: int = 0) -> list[pl.DataFrame]:
    """Return the validation rows of each fold.

    Groups and repeated texts share a fold. Target rows are in no fold, and neither is a label that
    only one fold would have.
    """
    if not fold_count:
        return []
    rows = train_rows.filter(pl.col("origin") != TARGET_ORIGIN)
    rows = rows.with_columns(unit=link_groups(rows))
    unit_keys = rows.select(pl.col("text").min().over("unit")).to_series()
    part_count = fold_count if fold_count > 1 else _SINGLE_FOLD_DIVISOR
    rows = rows.with_columns(fold=assign_folds(unit_keys, part_count, seed))
    rows = rows.with_columns(is_rare=pl.col("fold").n_unique().over("label") == 1)
    rows = rows.filter(~pl.col("is_rare").any().over("unit"), pl.col("fold") < fold_count)
    return rows.sort("fold", maintain_order=True).partition_by("fold")


def predict_out_of_fold(
    fit_predict: FitPredict, training_rows: pl.DataFrame, folds: Sequence[pl.DataFrame]
) -> list[pl.DataFrame]:
    """Return the predictions for each of `folds` that leaves two labels to train on."""
    predictions = []
    for index, fold in enumerate(folds):
        remaining_rows = exclude_fold(training_rows, fold)
        if remaining_rows["label"].n_unique() > 1:
            values = fit_predict(index, remaining_rows, fold["text"].to_list())
            predictions.append(build_prediction_table(fold, values))
    return predictions


def exclude_fold(training_rows: pl.DataFrame, fold: pl.DataFrame) -> pl.DataFrame:
    """Drop the groups and texts of `fold`. An edited or generated row is in its parent's group."""
    fold_texts = fold.select(TEXT_KEY).to_series().implode()
    remaining_rows = training_rows.filter(
        ~pl.col("group").is_in(fold["group"].implode()), ~TEXT_KEY.is_in(fold_texts)
    )
    lost_labels = set(training_rows["label"].unique()) - set(remaining_rows["label"].unique())
    return remaining_rows.drop((OFFSET + label for label in lost_labels), strict=False)


def serialize_predictions(predictions: ModelOutput) -> PredictionValues:
    """Return a model's output as JSON values."""
    scores_by_label = {}
    if (scores := predictions.scores) is not None:
        columns = scores.values.T.round(_SCORE_DECIMALS).tolist()
        scores_by_label = dict(zip(scores.names or (), columns, strict=True))
    return {"labels": predictions.labels.to_list(), "scores": scores_by_label}


def build_prediction_table(rows: pl.DataFrame, values: PredictionValues) -> pl.DataFrame:
    """Return the `id` and `split` of `rows`, with the prediction and any scores of each."""
    columns = [pl.Series("prediction", values["labels"], pl.String)]
    for label, scores in values["scores"].items():
        columns.append(pl.Series(SCORE + label, scores, pl.Float64))
    return rows.select("id", "split").hstack(columns)
