"""Training by the fuzzy rule, in batches."""

from typing import Any

import jax
import numpy as np
from scipy.sparse import csr_array

from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.fuzzy_clauses import FuzzyClauses
from unshortcut.models.tsetlin.fuzzy_rule import (
    INCLUDED,
    LANES,
    NOISE_RANGE,
    WINDOWS,
    Batch,
    Rule,
    build_learner,
    build_state,
)
from unshortcut.models.tsetlin.schedule import CALIBRATION_ROWS, compute_vote_offsets, draw_rows
from unshortcut.models.tsetlin.settings import MachineSettings
from unshortcut.progress import create_progress_bar

_ROWS_PER_CALL = 4096
_VECTOR_CLAUSES = 32  # clauses


def train_fuzzy(
    features: csr_array,
    targets: np.ndarray,
    weights: np.ndarray,
    settings: MachineSettings,
    seed: int,
    offsets: np.ndarray | None = None,
) -> FuzzyClauses:
    """Train clauses as `training.train` describes.

    An example trains the clauses of its class to vote, and those of one other class not to.
    """
    rng = np.random.default_rng(seed)
    classes = int(targets.max()) + 1
    feature_count = features.shape[1]
    # With more slack than that, a clause over few features would almost never have a vote of 0.
    settings = settings.model_copy(
        update={"slack": min(settings.slack, max(feature_count // 4, 1))}
    )
    clause_classes = np.repeat(np.arange(classes), settings.clauses)
    threshold = settings.get_threshold(len(targets), classes)
    learn = build_learner(
        Rule(float(threshold), settings.slack, settings.literal_budget, 1 / settings.s)
    )
    # The padding lets similar fits share one compilation. Its clauses belong to no class.
    columns = np.append(
        clause_classes, [-1] * (_pad_clause_count(len(clause_classes)) - len(clause_classes))
    )
    automata = np.zeros((LANES * -(-feature_count // LANES), len(columns)), np.uint8)
    automata[:feature_count] = INCLUDED - 1
    noise = rng.integers(NOISE_RANGE, size=2 * automata.size + WINDOWS, dtype=np.int16)
    state, noise = jax.device_put((build_state(automata, automata), noise), jax.devices("cpu")[0])
    shifts = np.zeros((len(targets), classes), np.float32)
    if offsets is not None:
        shifts[:] = threshold * compute_vote_offsets(offsets, np.bincount(targets, weights))

    shape = max(_ROWS_PER_CALL // settings.batch_size, 1), settings.batch_size
    order = np.concatenate(
        [
            rng.permutation(draw_rows(weights, rng))
            for _ in range(settings.get_epoch_count(len(targets)))
        ]
    )
    calls = np.split(order, range(0, len(order), shape[0] * shape[1])[1:])
    lengths = np.diff(features.indptr)
    is_class = (np.arange(classes)[:, None] == columns).astype(np.int8)
    feature_capacity = 1 << int(max(lengths[call_rows].sum() for call_rows in calls)).bit_length()
    with create_progress_bar("training clauses", len(order), "step") as bar:
        for call_rows in calls:
            rows = np.resize(call_rows, shape)
            call_features = features[call_rows]
            true_classes = targets[rows]
            negative_classes = (true_classes + rng.integers(1, classes, shape)) % classes
            clause_targets = is_class[true_classes] - is_class[negative_classes]
            clause_targets.reshape(rows.size, -1)[len(call_rows) :] = 0
            starts = np.pad(call_features.indptr, (0, rows.size - len(call_rows)), "edge").astype(
                np.uint32
            )
            parts: tuple[Any, ...] = (
                np.lib.stride_tricks.sliding_window_view(starts, shape[1] + 1)[:: shape[1]],
                clause_targets,
                (shifts[rows, true_classes] - shifts[rows, negative_classes]) / 2,
                rng.random(clause_targets.shape, np.float32),
                rng.integers(WINDOWS, size=shape[0], dtype=np.uint32),
            )
            present = np.zeros(feature_capacity, np.uint32)
            present[: call_features.nnz] = call_features.indices
            # The next batches are prepared during this call, but no more are queued.
            state = jax.block_until_ready(state)
            state = learn(
                state, Batch(*parts), np.uint32(-(-len(call_rows) // shape[1])), present, noise
            )
            bar.update(len(call_rows))
    included = (
        np.array(state[:2])
        .reshape(2, *automata.shape)[:, :feature_count, : len(clause_classes)]
        .transpose(2, 0, 1)
        >= INCLUDED
    )
    include = np.stack(
        [Clauses.pack(class_includes) for class_includes in np.split(included, classes)], axis=2
    )
    clauses = FuzzyClauses(
        include, np.ones((classes, settings.clauses), np.int32), 1.0, settings.slack
    )
    return clauses.calibrate(features[order[:CALIBRATION_ROWS]], targets[order[:CALIBRATION_ROWS]])


def _pad_clause_count(clause_count: int) -> int:
    """Round `clause_count` up to a power of two, or to a multiple of the vector size."""
    return min(
        1 << (clause_count - 1).bit_length(), _VECTOR_CLAUSES * -(-clause_count // _VECTOR_CLAUSES)
    )
