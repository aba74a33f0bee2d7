"""Whether one segment of a text pair predicts the label without the other."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from unshortcut.data.dataset import UNKNOWN_LABEL
from unshortcut.data.splits import merge_groups
from unshortcut.data.text_pairs import Segment, get_other_segment, get_segment
from unshortcut.edits.perturbations.segments import clear_segment
from unshortcut.edits.runner import Predict
from unshortcut.search.rows import ScanRows
from unshortcut.search.surrogate import SurrogateModel
from unshortcut.stored.mapping import map_to_key

MIN_Z_SCORE = 3
MIN_ACCURACY_GAIN = 2  # points above chance


@dataclass(frozen=True)
class SegmentBaseline:
    """What one segment shows without the other.

    Attributes:
        segment: "first" or "second".
        accuracy: The balanced accuracy of a surrogate model that sees only this segment.
        chance_accuracy: That of guessing.
        predicts_label: Whether the difference is significant and reaches `MIN_ACCURACY_GAIN`.
        unchanged_rate: The percentage of the model's predictions that stay when the other segment
            is blank, if there is a model.
    """

    segment: Annotated[Segment, map_to_key("which")]
    accuracy: float
    chance_accuracy: Annotated[float, map_to_key("chance")]
    predicts_label: bool
    unchanged_rate: Annotated[float | None, map_to_key("unchanged")] = None


def fit_segment_baseline(rows: ScanRows, segment: Segment) -> SegmentBaseline:
    """Cross-fit a surrogate model on `segment` of `rows`, and compare it with guessing."""
    texts = get_segment(rows.texts, segment).fill_null("")
    # Rows that share this segment are dependent, like the rows of one group.
    group_ids = merge_groups(rows.group_ids, texts.rank("dense").to_numpy())
    y_true = np.unique(rows.outputs.y_true, return_inverse=True)[1]
    label_counts = np.bincount(y_true)
    class_count = len(label_counts)
    y_pred = SurrogateModel(texts, y_true, group_ids, class_count).probabilities.argmax(axis=1)
    guess_rates = np.bincount(y_pred, minlength=class_count)[y_true] / len(y_true)
    gains = 100 * ((y_pred == y_true) - guess_rates) / (label_counts[y_true] * class_count)
    standard_error = np.linalg.norm(np.bincount(group_ids, gains))
    gain = float(gains.sum())
    predicts_label = bool(gain > max(MIN_Z_SCORE * standard_error, MIN_ACCURACY_GAIN))
    return SegmentBaseline(segment, 100 / class_count + gain, 100 / class_count, predicts_label)


def add_unchanged_rate(
    baseline: SegmentBaseline, rows: ScanRows, predict: Predict, query_budget: int
) -> SegmentBaseline:
    """Query the model on up to `query_budget` pairs whose other segment is blank."""
    indices = np.arange(min(len(rows), query_budget))
    other_segment = get_other_segment(baseline.segment)
    labels = predict(clear_segment(rows.texts.gather(indices), other_segment), indices).labels
    y_pred = rows.outputs.classes.encode(labels).fill_null(UNKNOWN_LABEL).to_numpy()
    unchanged_rate = 100 * float(np.mean(y_pred == rows.outputs.y_pred[indices]))
    return replace(baseline, unchanged_rate=unchanged_rate)
