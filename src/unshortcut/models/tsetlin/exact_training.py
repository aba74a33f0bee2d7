"""Training by the exact rule, with one thread for each class."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from scipy.sparse import csr_array

from unshortcut.models.tsetlin.automata import (
    PLANES,
    WINDOWS,
    FeedbackNoise,
    Rule,
    State,
    train_step,
)
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.compiling import compile_loop
from unshortcut.models.tsetlin.schedule import CALIBRATION_ROWS, compute_vote_offsets, draw_rows
from unshortcut.models.tsetlin.settings import MachineSettings
from unshortcut.progress import create_progress_bar

_CHUNK_SIZE = 256  # examples per call into compiled code, and per noise table
_VECTOR_BYTES = 32  # bytes; rows are padded to whole CPU vectors
_THREADS_PER_CORE = 4  # so that 5 classes keep 2 cores busy to the end


class Layout:
    """The position of each literal.

    The features fill the first four planes, and their negations the last four. Padding is always
    true.
    """

    def __init__(self, features: int) -> None:
        self.features = features
        self.width = _VECTOR_BYTES * -(-features // (_VECTOR_BYTES * PLANES // 2))
        plane, column = np.divmod(np.arange(features), self.width)
        literal_bits = (0b10001 << plane).astype(np.uint8)
        self._flips = csr_array(
            (literal_bits, (np.arange(features), column)), (features, self.width)
        )
        self.literal_mask = self._flips.sum(axis=0).astype(np.uint8)

    def pack_false_literals(self, rows: csr_array) -> np.ndarray:
        """Return the packed literals that are false for each of `rows`."""
        return (rows @ self._flips).toarray() ^ (self.literal_mask & 0b1111)

    def unpack_includes(self, packed: np.ndarray) -> np.ndarray:
        """Unpack an array (clauses, width) to Boolean (clauses, positive or negated, features)."""
        planes = packed[:, None] & (1 << np.arange(PLANES, dtype=np.uint8))[:, None]
        return planes.reshape(len(packed), 2, -1)[..., : self.features] > 0


def train_exact(
    features: csr_array,
    targets: np.ndarray,
    weights: np.ndarray,
    settings: MachineSettings,
    seed: int,
    offsets: np.ndarray | None = None,
    after_epoch: Callable[[Clauses], None] | None = None,
) -> Clauses:
    """Train clauses as `training.train` describes. `after_epoch` receives them after each epoch."""
    classes = int(targets.max()) + 1
    layout = Layout(features.shape[1])
    on_cpu = jax.default_backend() == "cpu"
    threshold = settings.get_threshold(len(targets), classes)
    learn = build_learner(
        Rule(threshold, settings.weighted, settings.boost, settings.literal_budget, on_cpu)
    )
    vote_offsets = np.zeros((len(targets), classes), np.int32)
    if offsets is not None:
        vote_offsets[:] = np.rint(
            threshold * compute_vote_offsets(offsets, np.bincount(targets, weights))
        )
    # The order and the negative classes are drawn first, so the threads share no state.
    order_rng, *generators = np.random.default_rng(seed).spawn(classes + 1)
    order = np.array(
        [
            order_rng.permutation(draw_rows(weights, order_rng))
            for _ in range(settings.get_epoch_count(len(targets)))
        ]
    )
    negative_classes = (targets[order] + order_rng.integers(1, classes, order.shape)) % classes
    stop = threading.Event()
    compile_lock = threading.Lock()

    # Automata are large, so a class has them only while it learns.
    saved_states: dict[int, State] = {}
    signs = np.where(np.arange(settings.clauses) % 2 == 0, 1, -1).astype(np.int32)
    compiled = None

    def train_class(epochs: slice, class_index: int) -> tuple[np.ndarray, np.ndarray]:
        nonlocal compiled
        rng = generators[class_index]
        state = (
            saved_states.pop(class_index)
            if epochs.start
            else _init_state(settings.clauses, layout.width)
        )
        for epoch_rows, negative_class in zip(order[epochs], negative_classes[epochs], strict=True):
            rows = epoch_rows[
                (targets[epoch_rows] == class_index) | (negative_class == class_index)
            ]
            is_active = rng.random(settings.clauses) >= settings.dropout
            for start in range(0, len(rows), _CHUNK_SIZE):
                if stop.is_set():
                    break
                chunk_rows = rows[start : start + _CHUNK_SIZE]
                padded = np.resize(chunk_rows, _CHUNK_SIZE)
                noise = rng.random(WINDOWS + PLANES * layout.width, np.float32) < 1 / settings.s
                arguments = (
                    layout.pack_false_literals(features[padded]),
                    targets[padded] == class_index,
                    vote_offsets[padded, class_index],
                    rng.integers(2**32, size=_CHUNK_SIZE, dtype=np.uint32),
                    np.int32(len(chunk_rows)),
                    FeedbackNoise(noise.view(np.uint8), is_active, layout.literal_mask),  # type: ignore[arg-type]
                )
                with compile_lock:  # the first thread compiles for all
                    compiled = compiled or learn.lower(state, *arguments).compile()
                state = jax.block_until_ready(compiled(state, *arguments))
                bar.update(len(chunk_rows))
        if epochs.stop < len(order):
            saved_states[class_index] = state
        return Clauses.pack(layout.unpack_includes(np.array(state.include))), np.array(
            state.weights
        )

    epochs_per_call = 1 if after_epoch else len(order)
    with (
        create_progress_bar("training clauses", 2 * order.size, "step") as bar,
        ThreadPoolExecutor(_count_threads()) as pool,
    ):
        try:
            for first in range(0, len(order), epochs_per_call):
                parts = pool.map(
                    partial(train_class, slice(first, first + epochs_per_call)), range(classes)
                )
                include, clause_weights = zip(*parts, strict=True)
                clauses = Clauses(np.stack(include, axis=2), np.stack(clause_weights) * signs)
                if after_epoch:
                    after_epoch(clauses)
        finally:
            stop.set()  # on Ctrl-C, the pool would wait for every epoch
    sample = order[0, :CALIBRATION_ROWS]
    return clauses.calibrate(features[sample], targets[sample])


def _count_threads() -> int:
    return _THREADS_PER_CORE * (os.cpu_count() or 1)


def _init_state(clauses: int, width: int) -> State:
    """Return automata that are all one step short of including their literal."""
    parts = (
        np.full((clauses, PLANES, width), 127, np.uint8),
        np.zeros((clauses, width), np.uint8),
        np.ones(clauses, np.int32),
    )
    return State(*jax.device_put(parts))


@lru_cache(maxsize=16)
def build_learner(rule: Rule) -> Any:
    """Return the jitted function that learns from a chunk of examples."""

    def train_chunk(
        state: State,
        false_literals: Array,
        is_class: Array,
        vote_offsets: Array,
        keys: Array,
        example_count: Array,
        noise: FeedbackNoise,
    ) -> State:
        """Learn the first `example_count` examples. Fixed shapes need only one compilation."""

        def train_example(i: Array, current_state: State) -> State:
            return train_step(
                current_state, false_literals[i], is_class[i], keys[i], noise, rule, vote_offsets[i]
            )

        return lax.fori_loop(0, example_count, train_example, state)

    return (
        compile_loop(train_chunk) if rule.is_sequential else jax.jit(train_chunk, donate_argnums=0)
    )
