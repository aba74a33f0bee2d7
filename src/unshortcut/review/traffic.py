"""The labelling step: which unlabelled text comes next, and what the labels gain.

The file of labels is the only state. Each round's texts follow from the labels of earlier rounds.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import polars as pl

from unshortcut import files
from unshortcut.api.select_examples import select_examples
from unshortcut.data.names import LABELED_BY
from unshortcut.data.reader import read_table
from unshortcut.data.sampling import assign_folds
from unshortcut.errors import InputError
from unshortcut.review.decisions import StaleWriteError
from unshortcut.study.preview import Preview

ROUND_SIZES = (20, 15, 15)
MIN_LABELS_FOR_ESTIMATE = 10
_FOLD_COUNT = 5


class TrafficRow(NamedTuple):
    """A line of the file of labels. `label` is None for a text that was skipped."""

    text: str
    label: str | None
    labeled_by: str | None


class NextText(NamedTuple):
    """The text to label, by its index in the traffic, and its round, counted from 1."""

    text_index: int
    round_number: int


class GainEstimate(NamedTuple):
    """The surrogate model's correct predictions on the labelled texts, by cross-validation."""

    label_count: int
    correct_before: int
    correct_after: int


@dataclass
class TrafficLabeling:
    """Selects texts in the rounds of `select_examples`, and saves their labels.

    Attributes:
        texts: The unlabelled texts.
        path: The JSON Lines file of labels, which a project takes as `data.target_data`.
        preview: The training rows, and the surrogate model that selects the texts.
        labeled_by: The person who labels.
        on_save: Called after each write that leaves a label in the file.
    """

    texts: pl.Series
    path: Path
    preview: Preview
    labeled_by: str
    on_save: Callable[[], None] | None = None
    _rounds: dict[tuple[TrafficRow, ...], list[int]] = field(default_factory=dict, init=False)
    _estimates: dict[tuple[TrafficRow, ...], GainEstimate] = field(default_factory=dict, init=False)

    @property
    def classes(self) -> Sequence[str]:
        """The labels to choose from."""
        return self.preview.rows.classes.names

    def read_rows(self) -> list[TrafficRow]:
        """Return the saved rows, in the order in which they were labelled."""
        if not self.path.exists() or not self.path.stat().st_size:
            return []
        table = read_table(self.path, ["text", "label"])
        columns = [table.get_column(name, "a key of that name") for name in TrafficRow._fields]
        return list(map(TrafficRow, *columns))

    def read_current_rows(self) -> list[TrafficRow]:
        """Return the saved rows whose text is in this traffic. Others are from earlier traffic."""
        rows = self.read_rows()
        is_current = pl.Series([row.text for row in rows], dtype=pl.String).is_in(
            self.texts.implode()
        )
        return [row for row, flag in zip(rows, is_current, strict=True) if flag]

    def compute_version(self) -> str:
        """Return a digest of the saved rows."""
        return files.hash_value(self.read_rows())[:16]

    def find_next(self) -> NextText | None:
        """Return the text to label next, or None after the last round."""
        rows = self.read_current_rows()
        saved_texts = {row.text for row in rows}
        starts = accumulate(ROUND_SIZES, initial=0)
        for number, (start, size) in enumerate(zip(starts, ROUND_SIZES, strict=False), start=1):
            if len(rows) < start + size:
                indices = self._select_round(tuple(rows[:start]), size)
                index = next(
                    (item for item in indices if self.texts[item] not in saved_texts), None
                )
                return None if index is None else NextText(index, number)
        return None

    def save_label(self, text_index: int, label: str | None, version: str | None) -> None:
        """Append the text at `text_index` with `label`, or as skipped if that is None."""
        self._check_version(version)
        if not 0 <= text_index < len(self.texts) or label not in (None, *self.classes):
            raise InputError("There is no such text or label. Nothing was saved.")
        text = self.texts[text_index]
        other_rows = [row for row in self.read_rows() if row.text != text]
        self._write([*other_rows, TrafficRow(text, label, self.labeled_by)])

    def undo(self, version: str | None) -> None:
        """Remove the last row of this traffic, so that its text is shown again."""
        self._check_version(version)
        removed_rows = self.read_current_rows()[-1:]
        self._write([row for row in self.read_rows() if row not in removed_rows])

    def estimate_gain(self) -> GainEstimate | None:
        """Predict each label with and without training on the other folds' labels."""
        rows = tuple(row for row in self.read_current_rows() if row.label is not None)
        if len(rows) < MIN_LABELS_FOR_ESTIMATE:
            return None
        if rows not in self._estimates:
            fold_ids = assign_folds([row.text for row in rows], _FOLD_COUNT, 0)
            correct_after = 0
            for fold_id in set(fold_ids):
                in_fold = [row for row, item in zip(rows, fold_ids, strict=True) if item == fold_id]
                other_rows = [row for row in rows if row not in in_fold]
                correct_after += self._count_correct(other_rows, in_fold)
            correct_before = self._count_correct([], rows)
            self._estimates[rows] = GainEstimate(len(rows), correct_before, correct_after)
        return self._estimates[rows]

    def _count_correct(
        self, training_rows: Sequence[TrafficRow], test_rows: Sequence[TrafficRow]
    ) -> int:
        model = self.preview.train_with_target_rows(_list_labeled(training_rows))
        predictions = model.predict_batch([row.text for row in test_rows]).labels
        return sum(row.label == label for row, label in zip(test_rows, predictions, strict=True))

    def _select_round(self, earlier_rows: tuple[TrafficRow, ...], size: int) -> list[int]:
        if earlier_rows not in self._rounds:
            is_saved = self.texts.is_in([row.text for row in earlier_rows])
            self._rounds[earlier_rows] = select_examples(
                model=self.preview.train_with_target_rows(_list_labeled(earlier_rows)),
                texts=self.texts,
                count=size,
                labeled_indices=is_saved.arg_true(),
            )
        return self._rounds[earlier_rows]

    def _check_version(self, version: str | None) -> None:
        if version is not None and version != self.compute_version():
            raise StaleWriteError(
                f"Nothing was saved, because {self.path} was changed in another tab or by hand. "
                "This is the text that comes next now."
            )

    def _write(self, rows: Sequence[TrafficRow]) -> None:
        records = ({"text": text, "label": label, LABELED_BY: name} for text, label, name in rows)
        files.write_file(self.path, "".join(f"{json.dumps(record)}\n" for record in records))
        if self.on_save and _list_labeled(rows):
            self.on_save()


def _list_labeled(rows: Sequence[TrafficRow]) -> list[tuple[str, str]]:
    return [(row.text, row.label) for row in rows if row.label is not None]
