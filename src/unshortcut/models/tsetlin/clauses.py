"""Trained clauses: all that a stored Tsetlin Machine needs, and their votes. No JAX is needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array
from scipy.special import beta, log_softmax

from unshortcut import files

EXACT_FILE = "clauses.safetensors"
FUZZY_FILE = "fuzzy-clauses.safetensors"
_VALUES_PER_CHUNK = 1_000_000
POSITIVE = 0
NEGATED = 1


@dataclass(frozen=True, eq=False)
class Clauses:
    """The included literals and the weights of all clauses.

    They are indexed by feature first, so that the work for a text depends on its length, and not on
    the size of the vocabulary.
    """

    include: np.ndarray  # uint8 (positive or negated, features, classes, bytes): a bit per clause
    weights: np.ndarray  # int32 (classes, clauses): negative for a clause that votes against
    scale: float = 1.0  # votes per unit of log-odds

    def save(self, directory: Path) -> None:
        """Write the arrays into `directory`."""
        (directory / FUZZY_FILE).unlink(missing_ok=True)  # of a model that was saved here before
        arrays = {"include": self.include, "weights": self.weights, "scale": np.array([self.scale])}
        with files.write_atomically(directory / EXACT_FILE) as temporary_path:
            temporary_path.write_bytes(save(arrays))

    @classmethod
    def load(cls, directory: Path) -> "Clauses":
        """Read the arrays that `save` wrote."""
        try:
            arrays = load_file(directory / EXACT_FILE)
            return cls(arrays["include"], arrays["weights"], arrays["scale"].item())
        except (OSError, KeyError, SafetensorError) as error:
            raise files.create_corruption_error(directory / EXACT_FILE) from error

    def calibrate(self, rows: csr_array, targets: np.ndarray) -> Self:
        """Return a copy with the `scale` that fits `rows` best. Soft targets keep it finite."""
        votes = self.votes(rows)
        soft_targets = 0.98 * np.eye(votes.shape[1])[targets] + 0.02 / votes.shape[1]
        scales = max(votes.std(axis=1).mean(), 1) * np.geomspace(0.05, 20, 60)
        log_likelihoods = [
            (soft_targets * log_softmax(votes / scale, axis=1)).sum() for scale in scales
        ]
        return replace(self, scale=float(scales[np.argmax(log_likelihoods)]))

    def expand_features(self, columns: np.ndarray, count: int) -> Self:
        """Return the clauses over `count` features, with theirs at the indices `columns`."""
        include = np.zeros((2, count, *self.include.shape[2:]), np.uint8)
        include[:, columns] = self.include
        return replace(self, include=include)

    @staticmethod
    def pack(included: np.ndarray) -> np.ndarray:
        """Pack a Boolean array (clauses, positive or negated, features) for `include`."""
        packed = np.zeros((-(-len(included) // 8), *included.shape[1:]), np.uint8)
        for bit in range(8):  # several times faster than np.packbits along the first axis
            clauses = included[bit::8].view(np.uint8)
            packed[: len(clauses)] += clauses * np.uint8(1 << bit)
        return np.ascontiguousarray(np.moveaxis(packed, 0, -1))

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Unpack an array (..., bytes) to Boolean (..., clauses)."""
        count = self.weights.shape[1]
        return np.unpackbits(packed, axis=-1, count=count, bitorder="little").view(bool)

    @cached_property
    def voting(self) -> np.ndarray:
        """The weights, with 0 for a clause that has no literal."""
        return self.weights * self.unpack(np.bitwise_or.reduce(self.include, axis=(0, 1)))

    @cached_property
    def scores(self) -> np.ndarray:
        """The score of each feature for each class, relative to the other classes.

        A feature supports a class if the class's clauses include it, or the other classes' clauses
        include its negation.
        """
        by_class = [
            np.einsum("pfc,c->pf", self.unpack(self.include[:, :, k]), weights, dtype=np.int64)
            for k, weights in enumerate(self.weights)
        ]
        positive, negated = np.stack(by_class, axis=-1)
        net = positive - negated
        count = len(by_class)
        return np.rint((count * net - net.sum(axis=1, keepdims=True)) / (count - 1)).astype(int)

    @cached_property
    def _positive_literals(self) -> tuple[np.ndarray, csr_array, np.ndarray]:
        """The clauses with positive literals, the matrix of those literals, and their counts."""
        used = np.flatnonzero(self.include[POSITIVE].any(axis=(1, 2)))
        positive = self.unpack(self.include[POSITIVE][used]).reshape(len(used), self.weights.size)
        feature, clause = np.divmod(np.flatnonzero(positive), self.weights.size)
        clause_indices, column, counts = np.unique(clause, return_inverse=True, return_counts=True)
        ones = np.ones(len(column), np.int32)
        return (
            clause_indices,
            csr_array((ones, (used[feature], column)), (self.features, len(clause_indices))),
            counts,
        )

    @property
    def features(self) -> int:
        """The number of features."""
        return self.include.shape[1]

    def has_positive_literals(self, rows: csr_array) -> np.ndarray:
        """Return (rows, classes, clauses): whether the row has all positive literals."""
        clause_indices, required_features, counts = self._positive_literals
        satisfied = np.ones((rows.shape[0], self.weights.size), bool)
        satisfied[:, clause_indices] = (rows @ required_features).toarray() == counts
        return satisfied.reshape(-1, *self.weights.shape)

    def compute_outputs(self, rows: csr_array) -> np.ndarray:
        """Return (rows, classes, clauses): whether the row satisfies every literal."""
        negated = self.include[NEGATED]
        blocked = np.zeros((rows.shape[0], *negated.shape[1:]), np.uint8)
        for row_blocked, (start, end) in zip(blocked, pairwise(rows.indptr.tolist()), strict=True):
            np.bitwise_or.reduce(negated[rows.indices[start:end]], out=row_blocked)
        return self.unpack(~blocked) & self.has_positive_literals(rows)

    def votes(self, rows: csr_array) -> np.ndarray:
        """Return each row's vote sum for each class."""
        parts = [
            np.einsum("rkc,kc->rk", self.compute_outputs(part), self.voting)
            for part in self._iter_chunks(rows)
        ]
        return np.concatenate(parts)

    def compute_shapley_values(self, row: csr_array) -> np.ndarray:
        """Return the Shapley value of each feature of `row`, for each class.

        With the vote for an empty text they add up to the row's vote. A clause adds its weight when
        its positive literals are present and its negated ones absent, which has a closed form.
        """
        positive, negated = self.unpack(self.include[:, row.indices])
        # A clause that lacks a positive literal, or is contradictory, fires for no word subset.
        active_weights = self.voting * (
            self.has_positive_literals(row)[0] & ~(positive & negated).any(axis=0)
        )
        positive_counts = positive.sum(axis=0)
        negated_counts = negated.sum(axis=0)
        sizes = np.arange(max(positive_counts.max(), negated_counts.max()) + 2)
        order_probability = beta(np.maximum(sizes, 1)[:, None], sizes + 1)  # (a - 1)! b! / (a + b)!
        gains = np.einsum(
            "fkc,kc->fk",
            positive,
            active_weights * order_probability[positive_counts, negated_counts],
        )
        return gains - np.einsum(
            "fkc,kc->fk",
            negated,
            active_weights * order_probability[negated_counts, positive_counts],
        )

    def _iter_chunks(self, rows: csr_array) -> Iterator[csr_array]:
        size = max(1, _VALUES_PER_CHUNK // self.weights.size)
        if rows.shape[0] <= size:
            return iter([rows])
        return (rows[start : start + size] for start in range(0, rows.shape[0], size))
