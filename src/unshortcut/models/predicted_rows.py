"""Querying a user's model on rows, and on edits of them, within a query budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from unshortcut.analysis.flip import FlipTest, run_flip_test
from unshortcut.concepts.concept import Tags
from unshortcut.data.labels import Labels, infer_output_labels
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.multi_label import build_rows_by_label
from unshortcut.data.options import ValueOptions
from unshortcut.data.prediction_map import apply_map
from unshortcut.data.rows import Rows
from unshortcut.data.sampling import sample_rows
from unshortcut.data.score_columns import align_scores
from unshortcut.data.scores import Scores
from unshortcut.data.values import is_number, map_distinct, to_code_key
from unshortcut.errors import InputError, format_values
from unshortcut.evidence.settings import AuditSettings
from unshortcut.models.adapters.output_kinds import NO_AND_YES, SINGLE_OUTPUT
from unshortcut.models.adapters.user_model import RECHECK_COUNT, UserModel, select_output

MakeRows = Callable[[ValueOptions], Rows]


@dataclass(frozen=True)
class PredictedRows:
    """Rows with one of a model's outputs, and that output as a `Classifier` of their labels."""

    rows: Rows
    model: UserModel
    output: str
    read_scores: Callable[[Scores], np.ndarray] | None

    @property
    def classes(self) -> Sequence[str]:
        """The rows' labels."""
        return self.rows.classes.names

    def predict_batch(self, texts: Sequence[str] | pl.Series) -> ModelOutput:
        """Return the model's output for `texts`, in terms of `classes`."""
        output_batch = _align_output(
            self.model.predict_batch(texts, self.output), self.rows, self.model
        )
        scores = None
        if output_batch.scores and self.read_scores:
            scores = Scores(
                self.read_scores(output_batch.scores),
                tuple(self.classes),
                output_batch.scores.location,
            )
            if not output_batch.has_explicit_labels:
                return ModelOutput(
                    pl.Series(self.classes).gather(scores.values.argmax(axis=1)), scores
                )
        labels = apply_map(output_batch.labels, self.rows.options.prediction_map)
        class_names = pl.Series(self.classes).gather(self.rows.classes.encode(labels))
        return ModelOutput(class_names.fill_null(labels), scores)


def predict_rows(
    model: UserModel, make_rows: MakeRows, options: ValueOptions, max_row_count: int
) -> dict[str, PredictedRows]:
    """Return, for each output, a sample of up to `max_row_count` rows with the model's results."""
    # A label such as -1 is a class if the model has it.
    options = replace(options, keep_labels=[*options.keep_labels, *model.classes])
    by_name = build_rows_by_label(make_rows, options)
    first = next(iter(by_name.values()))
    if (texts := first.texts) is None or not texts.count():
        raise InputError("A model needs texts, and no row has one.")
    is_unsampled = texts.is_not_null().to_numpy(writable=True)
    is_unsampled[sample_rows(texts, first.label_indices, max_row_count - RECHECK_COUNT)] = False
    outputs_by_name = model.predict_outputs(texts.filter(~is_unsampled).drop_nulls())
    selected_output = options.score_of or options.one_label
    if not first.has_labels:
        first = _exclude_unsampled(first, is_unsampled)
        outputs = [selected_output] if selected_output else list(outputs_by_name)
        return {
            "" if selected_output else name: _attach_as_labels(first, model, name)
            for name in outputs
        }
    if SINGLE_OUTPUT in outputs_by_name and SINGLE_OUTPUT not in by_name:
        raise InputError(
            f"The rows have several labels each ({format_values(by_name)}), but the model has one "
            "output. Name its label, as in "
            f"{options.format_option('one_label', next(iter(by_name)))}."
        )
    if SINGLE_OUTPUT not in outputs_by_name and not selected_output:
        labels = first.classes.names if SINGLE_OUTPUT in by_name else tuple(by_name)
        output_names = Labels(tuple(outputs_by_name), "unordered")
        if not (
            matched := {label: name for label in labels if (name := output_names.find_name(label))}
        ):
            raise InputError(
                f"The model has the independent outputs {format_values(outputs_by_name, 8)}, and "
                f"the labels ({format_values(labels)}) name none of them. Say which one they are "
                f"for, as in {options.format_option('score_of', next(iter(outputs_by_name)))}."
            )
        unmatched_labels = [label for label in labels if label not in matched]
        notes = []
        if unmatched_labels:
            names = format_values(unmatched_labels)
            notes.append(f"Not tested, as the model has no such output: {names}.")
        rows_by_label = {
            name: by_name.get(label) or make_rows(replace(options, one_label=label))
            for label, name in matched.items()
        }
        by_name = {
            name: replace(rows, table=rows.table.with_notes(notes))
            for name, rows in rows_by_label.items()
        }

    def attach_output(rows: Rows, output: str) -> PredictedRows:
        rows = _exclude_unsampled(rows, is_unsampled)
        if SINGLE_OUTPUT not in outputs_by_name:  # `score_of` named the output, and not a label
            rows = replace(rows, options=replace(rows.options, score_of=None))
        output_batch = _align_output(select_output(outputs_by_name, output), rows, model)
        rows = rows.with_model(
            output_batch.labels if output_batch.has_explicit_labels else None, output_batch.scores
        )
        predictions = rows.predictions if output_batch.has_explicit_labels else None
        alignment = output_batch.scores and align_scores(
            output_batch.scores, rows.classes, rows.label_indices, predictions, rows.options
        )
        return PredictedRows(rows, model, output, alignment.convert if alignment else None)

    return {
        name: attach_output(rows, name or selected_output or SINGLE_OUTPUT)
        for name, rows in by_name.items()
    }


def _exclude_unsampled(rows: Rows, is_unsampled: np.ndarray) -> Rows:
    rows = rows.exclude_rows(pl.Series(is_unsampled), "at random, to keep within the budget")
    assert rows.texts is not None
    return rows.exclude_rows(rows.texts.is_null(), "with no text")


def _attach_as_labels(rows: Rows, model: UserModel, output: str) -> PredictedRows:
    """Return unlabelled `rows` with the model's predictions in place of labels."""
    assert rows.texts is not None
    output_batch = model.predict_batch(rows.texts, output)
    if output_batch.labels.n_unique() < 2:
        raise InputError(
            f"The model predicts {output_batch.labels[0]!r} for every text, so the texts cannot "
            "show what it relies on. Add texts that get another prediction, or test it with "
            "`flip` and a pack."
        )
    classes = infer_output_labels(set(output_batch.labels))

    def read_scores(scores: Scores) -> np.ndarray:
        batch = replace(output_batch, scores=scores)
        names = classes.names if scores.column_count > 1 else batch.score_names
        class_scores = batch.get_class_scores(names)
        assert class_scores is not None
        return class_scores

    scores = read_scores(output_batch.scores) if output_batch.scores else None
    options = replace(rows.options, one_label=None, score_scale="probabilities")
    rows = replace(
        rows,
        classes=classes,
        labels=output_batch.labels,
        predictions=output_batch.labels,
        scores=scores,
        options=options,
    )
    return PredictedRows(rows, model, output, read_scores)


def build_rows_by_output(
    model: UserModel | None, make_rows: MakeRows, options: ValueOptions, max_row_count: int
) -> dict[str, Rows]:
    """Return the rows with the predictions of `model`, or without one those of their file."""
    if model is None:
        return build_rows_by_label(make_rows, options)
    return {
        name: predicted.rows
        for name, predicted in predict_rows(model, make_rows, options, max_row_count).items()
    }


def _align_output(model_output: ModelOutput, rows: Rows, model: UserModel) -> ModelOutput:
    """Convert `model_output` so that it can be matched with the labels of `rows`."""
    scores = model_output.scores
    labels = rows.classes
    options = rows.options
    if options.one_label is not None and (
        model_output.has_explicit_labels
        or (scores and scores.names and scores.values.shape[1] > 1 and scores.names != NO_AND_YES)
    ):
        return _convert_to_yes_no(model_output, options.one_label)
    if scores and scores.names == NO_AND_YES and not labels.find_name(NO_AND_YES[1]):
        return replace(
            model_output, scores=replace(scores, values=scores.values[:, 1:], names=None)
        )
    if not (scores and model_output.score_range) or options.score_scale:
        return model_output
    low, high = model_output.score_range
    if labels.ordering != "numbers" or (len(labels.names) == 2 and model.outputs != "score"):
        logits, percent = (
            options.format_option("score_scale", scale) for scale in ("logits", "percentages")
        )
        raise InputError(
            f"The model gives one number for each text, from {low:.3g} to {high:.3g}, and the "
            f"labels are {format_values(labels.names)}. Say what the number is, with {logits} or "
            f"{percent}. If it is a rating, write the labels as numbers on its scale, and set "
            f"{options.format_option('outputs', 'score')}."
        )
    # A rating between two labels is shared between them, and the nearer one is its prediction.
    label_values = [float(name) for name in labels.names]
    probabilities = [
        np.interp(scores.values[:, 0], label_values, weights)
        for weights in np.eye(len(label_values))
    ]
    return ModelOutput(
        model_output.labels,
        Scores(np.column_stack(probabilities), labels.names, scores.location),
        False,
    )


def _convert_to_yes_no(model_output: ModelOutput, label: str) -> ModelOutput:
    """Return "yes" for each prediction of `label` or of a positive class, and else "no"."""
    positive_keys = (
        {to_code_key(label), *map(to_code_key, (NO_AND_YES[1], "1"))}
        if not is_number(label)
        else {to_code_key(label)}
    )
    binary_labels = map_distinct(
        model_output.labels,
        lambda prediction: NO_AND_YES[to_code_key(prediction) in positive_keys],
        pl.String,
    )
    return ModelOutput(binary_labels, None)


def run_model_flip_test(
    model: UserModel,
    texts: pl.Series,
    groups: pl.Series | None,
    tagged: Sequence[Tags],
    settings: AuditSettings,
    budget: int,
    output: str | None = None,
) -> FlipTest:
    """Run a flip test on `model`. Its earlier queries count against `budget`."""

    def predict(batch: pl.Series) -> Mapping[str, ModelOutput]:
        outputs_by_name = model.predict_outputs(batch)
        return (
            {SINGLE_OUTPUT: select_output(outputs_by_name, output)} if output else outputs_by_name
        )

    remaining_budget = budget - model.query_count - 2 * RECHECK_COUNT
    test = run_flip_test(predict, texts, groups, tagged, settings, remaining_budget)
    return test.with_summary_values(texts_asked=model.query_count)
