"""Choosing a prompt's exemplars (Zhou et al. 2024, section 2.4)."""

from itertools import cycle, islice

import numpy as np

from unshortcut.models.contract import Examples


def choose_exemplars(examples: Examples, count: int, rng: np.random.Generator) -> list[int]:
    """Return row indices in random order. With a concept, half of the rows have it.

    If the training set has the concept under every label, both halves get the same labels, which is
    the balanced prompt. Otherwise the half without it gets the labels that never have it, which is
    the biased prompt.
    """
    labels = np.array(examples.labels)
    classes = rng.permutation(np.unique(labels)).tolist()
    all_rows = np.ones(len(labels), bool)
    parts = [(all_rows, classes, count)]
    if examples.present is not None:
        with_concept, without_concept = (
            np.array([flag is condition for flag in examples.present])
            for condition in (True, False)
        )
        associated_labels = [label for label in classes if (with_concept & (labels == label)).any()]
        other_labels = [label for label in classes if label not in associated_labels]
        parts = [
            (with_concept, associated_labels, count // 2),
            (without_concept, other_labels or classes, count - count // 2),
        ]
    indices: list[int] = []
    for mask, part_labels, size in parts:
        for label in islice(cycle(part_labels), size):
            pool = np.setdiff1d(np.flatnonzero(mask & (labels == label)), indices)
            if len(pool):
                indices.append(int(rng.choice(pool)))
    return rng.permutation(indices).tolist()
