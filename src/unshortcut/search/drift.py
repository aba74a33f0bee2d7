"""Whether the cues that a model relies on are as frequent in new texts as in its training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.multiple_testing import adjust_p_values
from unshortcut.search.candidates import Candidate
from unshortcut.search.context import ScanContext
from unshortcut.search.reliance import RelianceTest, measure_reliance
from unshortcut.stored.mapping import map_to_key


@dataclass(frozen=True)
class Drift:
    """A cue's frequency in the training rows and in the scanned rows.

    Attributes:
        name: The cue's name.
        train_count: The training rows that have it.
        current_count: The scanned rows that have it.
        train_rate: `train_count` in percent.
        current_rate: `current_count` in percent.
        dependent_rate: The percentage of all predictions that deleting the cue would change.
        has_changed: Whether the two rates differ significantly.
    """

    name: str
    train_count: Annotated[int, map_to_key("texts_before")]
    current_count: Annotated[int, map_to_key("texts_now")]
    train_rate: Annotated[float, map_to_key("before")]
    current_rate: Annotated[float, map_to_key("now")]
    dependent_rate: Annotated[float, map_to_key("resting")]
    has_changed: bool


def measure_drift(
    context: ScanContext,
    candidates: Sequence[Candidate],
    tests: Mapping[str, RelianceTest],
    query_budget: int,
) -> list[Drift]:
    """Return the drift of each of `candidates` that the model relies on, changed ones first.

    A candidate that is not in `tests` is tested in the training rows, within `query_budget`.
    """
    from scipy.stats import fisher_exact

    assert context.train_rows
    row_count = len(context.rows)
    candidates = [
        item for item in candidates if context.is_editable(item.concept) and item.needs_test
    ]
    untested = [
        replace(item, presence_mask=item.presence_mask[row_count:])
        for item in candidates
        if item.concept.name not in tests
    ]
    train_tests = measure_reliance(
        context.predict, context.train_rows, untested, context.settings, query_budget
    )
    drifts = []
    p_values = []
    for candidate in candidates:
        name = candidate.concept.name
        test = tests.get(name) or train_tests.get(name)
        if test is None or test.finding.verdict != "shortcut":
            continue
        mask, train_mask = np.split(candidate.presence_mask, [row_count])
        change_rate = test.compute_change_rate(mask if name in tests else train_mask)
        table = [np.bincount(train_mask, minlength=2), np.bincount(mask, minlength=2)]
        p_values.append(fisher_exact(table).pvalue)
        rate = 100 * float(mask.mean())
        train_rate = 100 * float(train_mask.mean())
        counts = int(train_mask.sum()), int(mask.sum())
        drifts.append(Drift(name, *counts, train_rate, rate, rate * change_rate, False))
    drifts = [
        replace(drift, has_changed=bool(p_value < ALPHA))
        for drift, p_value in zip(drifts, adjust_p_values(p_values), strict=True)
    ]
    return sorted(drifts, key=lambda item: (not item.has_changed, -item.dependent_rate, item.name))
