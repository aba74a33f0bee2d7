"""`unshortcut.rebalance`: rows, weights and offsets for a training loop of the caller's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from unshortcut.api.displayed import Displayed
from unshortcut.concepts.arguments import check_reviewed
from unshortcut.data.names import CONCEPT, OFFSET
from unshortcut.errors import InputError
from unshortcut.fixes import get_fix, supports_method
from unshortcut.fixes.contract import FixTask, MethodSettings, NotApplicableError, TrainingSet
from unshortcut.fixes.offset import scale_offsets
from unshortcut.reasons import Reason
from unshortcut.report.fix import plot_rebalanced, render_rebalanced_page
from unshortcut.report.messages import format_message
from unshortcut.report.text import escape_controls
from unshortcut.settings import parse
from unshortcut.stored.fix_report import RebalancedDocumentSchema
from unshortcut.stored.mapping import dump_record
from unshortcut.study.fit_record import FitSettings, check_method
from unshortcut.study.python_rows import annotate_rows, read_training_rows
from unshortcut.study.records import AnnotatedData


@dataclass(frozen=True, repr=False, eq=False)
class Rebalanced(Displayed):
    """A changed training set.

    Attributes:
        texts: The texts to train on.
        labels: The label of each.
        weights: The weight of each, with a mean of 1.
        offsets: A column for each of `classes`. Add them to the logits in training only.
        classes: The labels, sorted as in scikit-learn's `classes_`.
        sources: The position of the given row that each row is, or was made from.
        note: A sentence on what was changed.
        table: A row for each concept and label, with its share before and after.
    """

    texts: list[str]
    labels: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    classes: np.ndarray
    sources: np.ndarray
    note: str
    table: pl.DataFrame

    @property
    def targets(self) -> np.ndarray:
        """Each row's position among `classes`."""
        return np.searchsorted(self.classes, self.labels)

    def dataset(self, tokenizer: Any, **options: Any) -> list[dict[str, Any]]:
        """Return the `train_dataset` of a Hugging Face Trainer whose `compute_loss_func` is `loss`.

        The Trainer passes only `labels` to a loss, so each holds the row's index plus the number of
        classes. Any other loss rejects those.
        """
        encoded = tokenizer(self.texts, **{"truncation": True, **options})
        return [
            {**{key: rows[row] for key, rows in encoded.items()}, "labels": len(self.classes) + row}
            for row in range(len(self.texts))
        ]

    def loss(self, outputs: Any, labels: Any, num_items_in_batch: Any = None) -> Any:
        """Return the cross-entropy with the weights and offsets.

        Rows for evaluation, which are labelled with their index among `classes`, get neither.
        """
        import torch

        logits = outputs["logits"].float()
        count = len(self.classes)
        if logits.shape[-1] != count:
            raise InputError(f"The network needs num_labels={count}, and has {logits.shape[-1]}.")
        label_ids = labels.cpu().numpy()
        rows = np.maximum(label_ids - count, 0)
        is_training_row = label_ids >= count
        targets = np.where(
            is_training_row, np.searchsorted(self.classes, self.labels[rows]), label_ids
        )
        losses = torch.nn.functional.cross_entropy(
            logits + logits.new_tensor(self.offsets[rows] * is_training_row[:, None]),
            labels.new_tensor(targets),
            reduction="none",
        )
        weights = logits.new_tensor(np.where(is_training_row, self.weights[rows], 1))
        return (losses * weights).sum() / (num_items_in_batch or len(label_ids))

    def to_dict(self) -> dict[str, Any]:
        """Return the rows, weights, offsets and table as JSON values."""
        arrays = ("labels", "weights", "offsets", "classes", "sources")
        lists = {name: getattr(self, name).tolist() for name in arrays}
        return dump_record(RebalancedDocumentSchema, self, strata=self.table.to_dicts(), **lists)

    def _render_page(self) -> str:
        return render_rebalanced_page(self.note, self.table)

    def plot(self) -> Any:
        """Plot the percentage of each label's weight that has each concept."""
        return plot_rebalanced(self.table)

    def __repr__(self) -> str:
        return f"{len(self.texts):,} rows. {escape_controls(self.note)}\n{self.table}"


def rebalance(
    *,
    texts: Iterable[str],
    labels: Iterable[Any],
    concepts: Any,
    method: str = "offset",
    strength: float = 1.0,
    random_state: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Rebalanced:
    """Change a training set so that a model gains nothing by learning the concepts.

    Args:
        texts: The training texts.
        labels: The true class of each.
        concepts: Names with Boolean columns, probabilities, keywords or descriptions; a pack's
            name; an answered scan; or a concept file.
        method: "offset", "reweight", "swap", "downsample", "mask", "splice" or "original".
        strength: Multiplies the offsets. `RobustClassifier` can choose it on held-out rows.
        random_state: Seeds the folds, the samples and the edits.
        settings: Other keys of `training_sets` in params.yaml, such as `max_weight`.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    check_method(method)
    values = {"strength": strength, "settings": {**(settings or {}), "seed": random_state}}
    fit_settings = parse(FitSettings, {**values, "method": method}, where="rebalance()")
    if not supports_method(["offsets"], method) or (
        method != "original" and get_fix(method).needs_eraser
    ):
        raise InputError(f"{method!r} changes the model, not the rows. Use `RobustClassifier`.")
    if method != "original":
        check_reviewed(concepts)
    input_rows, classes = read_training_rows(texts, labels, concepts, None, ("texts", "labels"))
    annotated = annotate_rows(input_rows, {} if concepts is None else concepts)
    training_set = scale_offsets(_apply_method(annotated, method, fit_settings.settings), strength)
    rows = training_set.rows
    names = [str(label) for label in classes]
    offsets = np.zeros((rows.height, len(names)))
    if training_set.options.get("offsets"):
        offsets = np.column_stack([rows[OFFSET + name] for name in names])
    targets = rows["label"].replace_strict(names, range(len(names))).to_numpy()
    weights = rows["weight"].to_numpy()
    sources = rows["parent_id"].fill_null(rows["id"]).cast(pl.Int64).to_numpy()
    rows = rows.with_columns(own_offset=offsets[np.arange(rows.height), targets])
    return Rebalanced(
        rows["text"].to_list(),
        classes[targets],
        weights / weights.mean(),
        offsets,
        classes,
        sources,
        format_message(training_set.note),
        _build_strata_table(
            annotated.rows, rows, [concept.name for concept in annotated.info.concepts]
        ),
    )


def _apply_method(annotated: AnnotatedData, method: str, settings: MethodSettings) -> TrainingSet:
    if method == "original":
        return TrainingSet(annotated.rows, Reason("rows unchanged"))
    task = FixTask.from_tags(
        annotated.tags, annotated.rows["text"], annotated.info.labels, settings
    )
    try:
        return get_fix(method).apply(annotated.rows, task)
    except NotApplicableError as error:
        raise InputError(f"The method {method!r} cannot work here: {error}.") from None


def _build_strata_table(
    before: pl.DataFrame, after: pl.DataFrame, concepts: Iterable[str]
) -> pl.DataFrame:
    """Return the percentage of each label's weight that has each concept, and its offset."""
    tables = []
    for concept in concepts:
        is_present = pl.col(CONCEPT + concept)
        weight = pl.col("weight")
        percentage = (
            100 * weight.filter(is_present).sum() / weight.filter(is_present.is_not_null()).sum()
        ).fill_nan(None)
        before_table = before.group_by("label").agg(share_before=percentage)
        after_table = after.group_by("label").agg(
            share_after=percentage, offset=pl.col("own_offset").filter(is_present).mean()
        )
        joined = before_table.join(after_table, on="label", how="left").sort("label")
        tables.append(joined.select(pl.lit(concept).alias("concept"), pl.all()))
    columns = dict.fromkeys(["share_before", "share_after", "offset"], pl.Float64)
    empty = pl.DataFrame(schema={"concept": pl.String, "label": pl.String, **columns})
    return pl.concat([empty, *tables])
