"""Trained fuzzy clauses: each votes for its class, a little less for each false literal."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array
from scipy.special import gammaln
from typing_extensions import override

from unshortcut import files
from unshortcut.models.tsetlin.clauses import EXACT_FILE, FUZZY_FILE, POSITIVE, Clauses


@dataclass(frozen=True, eq=False)
class FuzzyClauses(Clauses):
    """Fuzzy clauses. Every weight is 1, and a vote starts at `slack`."""

    slack: int = 1  # a clause's vote when none of its literals is false

    @override
    def save(self, directory: Path) -> None:
        (directory / EXACT_FILE).unlink(missing_ok=True)
        scalars = {"scale": np.array([self.scale]), "slack": np.array([self.slack])}
        with files.write_atomically(directory / FUZZY_FILE) as temporary_path:
            temporary_path.write_bytes(
                save({"include": self.include, "weights": self.weights, **scalars})
            )

    @classmethod
    @override
    def load(cls, directory: Path) -> "FuzzyClauses":
        try:
            arrays = load_file(directory / FUZZY_FILE)
            scalars = arrays["scale"].item(), arrays["slack"].item()
            return cls(arrays["include"], arrays["weights"], *scalars)
        except (OSError, KeyError, SafetensorError) as error:
            raise files.create_corruption_error(directory / FUZZY_FILE) from error

    @cached_property
    def effects(self) -> np.ndarray:
        """(features, classes, clauses): what a feature's presence adds to the clause's vote."""
        positive, negated = self.unpack(self.include).astype(np.int32)
        return positive - negated

    @cached_property
    def max_votes(self) -> np.ndarray:
        """(classes, clauses): the vote when no literal is false."""
        sizes = self.unpack(self.include).sum(axis=(0, 1), dtype=np.int32)
        return np.where(sizes > 0, np.minimum(sizes, self.slack), self.slack)

    @cached_property
    def starts(self) -> np.ndarray:
        """(classes, clauses): the vote for a text with no feature, before clipping at 0."""
        return self.max_votes - self.unpack(self.include[POSITIVE]).sum(axis=0, dtype=np.int32)

    def compute_clause_votes(self, rows: csr_array) -> np.ndarray:
        """Return the votes as an array (rows, classes, clauses)."""
        bits = int(np.diff(rows.indptr).max(initial=1)).bit_length() + 1
        words, lanes, count = *self._pack_effects(bits), self.weights.size
        ones = csr_array((np.ones(rows.nnz, np.int64), rows.indices, rows.indptr), rows.shape)
        # Each lane starts at its middle, so that no sum borrows from the next one.
        sums = np.stack([ones @ word for word in words]) + (lanes << (bits - 1)).sum()
        lane_sums = (sums[:, None] >> bits * np.arange(len(lanes))[:, None]) & ((1 << bits) - 1)
        votes = lane_sums.reshape(len(words) * len(lanes), -1)[:count] + (
            self.starts.reshape(-1, 1) - (1 << (bits - 1))
        )
        return np.maximum(votes, 0).T.reshape(-1, *self.weights.shape)

    def _pack_effects(self, bits: int) -> tuple[np.ndarray, np.ndarray]:
        """Pack several clauses' effects into each 64-bit word, to add them in one operation.

        Returns the matrix of words by features, and the value of a 1 in each lane.
        """
        lanes = 1 << bits * np.arange(63 // bits)
        if bits not in self._packed:
            effects = self.effects.reshape(self.features, -1).T
            groups = np.split(effects, range(len(lanes), len(effects), len(lanes)))
            self._packed[bits] = np.stack([lanes[: len(group)] @ group for group in groups])
        return self._packed[bits], lanes

    @cached_property
    def _packed(self) -> dict[int, np.ndarray]:
        return {}

    @override
    def votes(self, rows: csr_array) -> np.ndarray:
        return np.concatenate(
            [self.compute_clause_votes(part).sum(axis=2) for part in self._iter_chunks(rows)]
        )

    def compute_shapley_values(self, row: csr_array) -> np.ndarray:
        """Return the Shapley value of each feature of `row`, for each class.

        A clause depends only on the counts of features for it and against it. So all features of
        one sign have the same value: the probability of arriving while the vote is above 0.
        """
        effects = self.effects[row.indices]
        values = np.zeros(effects.shape)
        for class_index, clause_index in np.ndindex(self.weights.shape):
            up = effects[:, class_index, clause_index] > 0
            down = effects[:, class_index, clause_index] < 0
            ups = int(up.sum())
            downs = int(down.sum())
            start = self.starts[class_index, clause_index]
            if ups:
                net_effect, probabilities = _compute_arrival_distribution(ups - 1, downs)
                values[up, class_index, clause_index] = probabilities[start + net_effect >= 0].sum()
            if downs:
                net_effect, probabilities = _compute_arrival_distribution(ups, downs - 1)
                is_positive = start + net_effect >= 1
                values[down, class_index, clause_index] = -probabilities[is_positive].sum()
        return values.sum(axis=2)


def _compute_arrival_distribution(ups: int, downs: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the net effect and the probability of each set of features that can arrive first."""

    def compute_log_binomial(count: int, subset_sizes: np.ndarray) -> np.ndarray:
        return gammaln(count + 1) - gammaln(subset_sizes + 1) - gammaln(count - subset_sizes + 1)

    up = np.arange(ups + 1)[:, None]
    down = np.arange(downs + 1)
    logs = (
        compute_log_binomial(ups, up)
        + compute_log_binomial(downs, down)
        - compute_log_binomial(ups + downs, up + down)
    )
    return up - down, np.exp(logs) / (ups + downs + 1)


def load_clauses(directory: Path) -> Clauses:
    """Load the fuzzy or exact clauses in `directory`."""
    return (FuzzyClauses if (directory / FUZZY_FILE).exists() else Clauses).load(directory)
