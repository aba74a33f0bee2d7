"""Completing a word with the words that have a similar meaning and the same effect."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unshortcut.concepts.encoder import normalize_vectors
from unshortcut.concepts.packs import has_identity_words
from unshortcut.search.association import AssociationTest
from unshortcut.search.corpus import Corpus
from unshortcut.search.settings import SEARCH
from unshortcut.search.vocabulary import contains_term

MIN_LOG_ODDS = 1.0  # for a word to join
BACKGROUND_WORD_COUNT = 300
# The prior on an unrelated word's effect: mixture weights, and multiples of the usual variance.
_BACKGROUND_MIXTURE = ((0.9, 1), (0.1, 9))


class _Outcome(NamedTuple):
    """An outcome column, on the rows of the strata in which it varies."""

    residuals: np.ndarray
    matrix: sparse.csc_array  # those rows of the document-term matrix
    background_variance: float  # of the true effects of frequent words


@dataclass
class ClusterGrower:
    """Grows clusters of the terms of `corpus`, by their effects on the outcomes of `test`."""

    corpus: Corpus
    test: AssociationTest
    _outcomes: dict[int, _Outcome] = field(default_factory=dict)

    def expand_cluster(
        self, seed: Sequence[int], column: int, excluded: Collection[int]
    ) -> list[int]:
        """Return the terms of the cluster that starts from the terms `seed`.

        Args:
            seed: Term indices.
            column: The outcome on which the members must have equal effects.
            excluded: The terms that cannot join, because they belong to another candidate.
        """
        corpus = self.corpus
        members = list(seed)
        if not len(corpus.embedded_indices) or not corpus.is_alphanumeric[members].all():
            return members
        for _ in range(SEARCH.growth_round_count):
            previous_members = members
            members = self._update_members(members, column, excluded)
            if members == previous_members:
                break
        return members

    def _update_members(
        self, members: list[int], column: int, excluded: Collection[int]
    ) -> list[int]:
        corpus = self.corpus
        neighbors, similarities = self._find_neighbors(members, excluded)
        if len(members) + len(neighbors) == 1:
            return members
        log_odds = self._compute_log_odds(members, neighbors, column)
        is_retained = log_odds[: len(members)] > 0
        if is_retained.any():
            penalties = SEARCH.log_odds_per_similarity * np.maximum(
                SEARCH.synonym_similarity - similarities, 0
            )
            is_joining = log_odds[len(members) :] - penalties > MIN_LOG_ODDS
            members = np.array(members)[is_retained].tolist()
            members += [
                term
                for term in neighbors[is_joining].tolist()
                if not self.contains_any(term, excluded)
            ]
        return remove_outliers(corpus, remove_nested_terms(corpus, members))

    def contains_any(self, phrase: int, terms: Collection[int]) -> bool:
        """Return whether the term `phrase` has several words, and one of `terms` matches in it."""
        corpus = self.corpus
        return corpus.term_lengths[phrase] > 1 and any(
            contains_term(corpus.terms[phrase], corpus.terms[term]) for term in terms
        )

    @cached_property
    def _matrix(self) -> sparse.csc_array:
        return self.test.select_rows(self.corpus.matrix)

    def _find_neighbors(
        self, members: list[int], excluded: Collection[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest terms that could join `members`, and their similarities."""
        corpus = self.corpus
        indices = corpus.embedded_indices
        vectors = corpus.embed([corpus.terms[member] for member in members])
        centroid = normalize_vectors(np.sqrt(corpus.frequencies[members]) @ vectors).astype(
            vectors.dtype
        )
        cosines = corpus.embeddings @ np.vstack([centroid, vectors]).T
        similarities = (cosines[:, 0] + cosines[:, 1:].max(axis=1)) / 2
        # The embedding of a function word says little about its use, so it must be much nearer.
        is_function = corpus.is_function_word[indices] | corpus.is_function_word[members].all()
        thresholds = np.where(is_function, SEARCH.close_similarity, SEARCH.min_similarity)
        is_near = (similarities >= thresholds) & ~np.isin(indices, [*members, *excluded])
        # A far more frequent word would replace the cluster instead of completing it.
        is_near &= corpus.frequencies[indices] <= 3 * corpus.frequencies[members].max()
        order = np.argsort(-similarities[is_near], kind="stable")[: SEARCH.max_neighbor_count]
        return indices[is_near][order], similarities[is_near][order]

    def _compute_log_odds(
        self, members: list[int], neighbors: np.ndarray, column: int
    ) -> np.ndarray:
        """Return each term's log-likelihood ratio for the cluster's effect over an unrelated one.

        A term's effect is estimated on the rows that have no other member.
        """
        residuals, all_terms, background_variance = self._get_outcome(column)
        matrix = all_terms[:, [*members, *neighbors]]
        is_member = np.arange(matrix.shape[1]) < len(members)
        member_rows = matrix.indices[: matrix.indptr[len(members)]]
        member_counts = np.bincount(member_rows, minlength=len(residuals))
        is_covered = member_counts > 0
        if is_covered.all() or not is_covered.any():
            return np.where(is_member, 1.0, -1.0)
        baseline = residuals[~is_covered].mean()
        cluster_effect = residuals[is_covered].mean() - baseline

        sizes = np.diff(matrix.indptr)
        terms = np.repeat(np.arange(len(sizes)), sizes)
        is_exclusive = member_counts[matrix.indices] == is_member[terms]
        # A member that rarely occurs without the others is judged on all of its rows.
        is_dependent = is_member & (np.bincount(terms, is_exclusive, len(sizes)) < sizes / 4)
        is_exclusive |= is_dependent[terms]
        counts = np.bincount(terms, is_exclusive, len(sizes)) + 1e-6
        deviations = (residuals[matrix.indices] - baseline) * is_exclusive
        effects = np.bincount(terms, deviations, len(sizes)) / counts
        variances = (residuals - cluster_effect * is_covered).var() / counts + 1e-6

        # Where many words have such an effect, sharing it is weak evidence.
        prior_variances = background_variance * ~is_member
        background = [
            np.log(weight) + _compute_log_density(effects, variances + scale * prior_variances)
            for weight, scale in _BACKGROUND_MIXTURE
        ]
        cluster_variances = variances + (SEARCH.effect_spread * cluster_effect) ** 2
        cluster = _compute_log_density(effects - cluster_effect, cluster_variances)
        return cluster - np.logaddexp(*background)

    def _get_outcome(self, column: int) -> _Outcome:
        if column not in self._outcomes:
            residuals = self.test.compute_residuals(column)
            is_informative = ~np.isnan(residuals)
            residuals = residuals[is_informative]
            matrix = self._matrix if is_informative.all() else self._matrix[is_informative]
            frequent_words = matrix[:, self.corpus.embedded_indices[:BACKGROUND_WORD_COUNT]]
            counts = np.diff(frequent_words.indptr)
            sample_sizes = np.maximum(counts * (1 - counts / len(residuals)), 1)
            effects = residuals @ frequent_words / sample_sizes
            variance = float(np.mean(effects**2 - residuals.var() / sample_sizes))
            self._outcomes[column] = _Outcome(residuals, matrix, max(variance, 0))
        return self._outcomes[column]


def remove_outliers(corpus: Corpus, members: Sequence[int]) -> list[int]:
    """Remove the member that is farthest from the others' centroid, until all are near enough."""
    members = sorted(members, key=lambda member: (corpus.frequencies[member], member))
    vectors = corpus.embed([corpus.terms[member] for member in members])
    # A group of people must be decided separately from the words that are used against it.
    is_identity = np.array([has_identity_words([corpus.terms[member]]) for member in members])
    is_compatible = is_identity == is_identity[-1]
    is_compatible |= (vectors @ vectors[is_compatible].T).max(axis=1) >= SEARCH.close_similarity
    # A function word is weakly similar to many others.
    nearest_similarities = (vectors @ vectors.T - np.eye(len(members))).max(axis=1)
    is_compatible &= ~corpus.is_function_word[members] | (
        nearest_similarities >= SEARCH.close_similarity
    )
    if not is_compatible.any():
        return members[-1:]
    members = list(compress(members, is_compatible))
    vectors = vectors[is_compatible]
    while len(members) > 1:
        similarities = (
            (normalize_vectors(vectors.sum(axis=0) - vectors) * vectors).sum(axis=1).round(4)
        )
        index = int(similarities.argmin())
        if similarities[index] >= SEARCH.min_similarity:
            break
        del members[index]
        vectors = np.delete(vectors, index, axis=0)
    return members


def remove_nested_terms(corpus: Corpus, members: Sequence[int]) -> list[int]:
    """Of a phrase and a term within it, keep the term, unless that is only a fragment."""
    redundant = set()
    for phrase in (member for member in members if corpus.term_lengths[member] > 1):
        for term in members:
            if term != phrase and contains_term(corpus.terms[phrase], corpus.terms[term]):
                min_frequency = max(
                    SEARCH.containment * corpus.frequencies[term], SEARCH.min_row_count
                )
                is_fragment = (
                    corpus.is_fragment[term] and corpus.frequencies[phrase] >= min_frequency
                )
                redundant.add(term if is_fragment else phrase)
    return [member for member in members if member not in redundant]


def _compute_log_density(deviations: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return -(deviations**2 / variances + np.log(variances)) / 2
