"""Feature selection for a Tsetlin Machine.

A word such as "horror" can be associated with a label as strongly as "awful". Embeddings separate
them: each label has a direction among the word vectors, and a term is preferred if its direction
agrees with its association. The direction comes from the user's anchor words, or else from the
label's most associated terms, whose shared meaning outweighs their noise.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from unshortcut.concepts.encoder import SentenceEncoder, normalize_vectors
from unshortcut.models.tsetlin.terms import NOT, strip_negation

CANDIDATES = 5000
_MIN_COHERENCE = 0.15  # two halves of a label's terms agree less in a language the encoder lacks


class Guidance(NamedTuple):
    """The parameters of `score_by_embeddings` when there are no anchors."""

    seed_term_count: int  # terms that stand in for a label's anchors
    floor: float  # keeps a term with strong counts in the running when no anchors are given


GUIDANCE = {"supervised": Guidance(40, 0.6), "balanced": Guidance(100, 0.2)}


def compute_association(rows: csr_array, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (terms, classes): the signed root of chi-squared, for each class against the rest."""
    weights = weights / weights.mean()
    memberships = np.eye(targets.max() + 1)[targets] * weights[:, None]
    joint_counts = rows.T @ memberships
    prior = memberships.mean(axis=0)
    frequencies = joint_counts.sum(axis=1, keepdims=True)
    variance = frequencies * (1 - frequencies / len(targets)) * prior * (1 - prior)
    return (joint_counts - frequencies * prior) / np.sqrt(np.maximum(variance, 1e-6))


def select_top_terms(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of the `count` terms with the highest score for any class."""
    return np.sort(np.argsort(-scores.max(axis=1), kind="stable")[:count])


def select_balanced_terms(
    scores: np.ndarray, association: np.ndarray, frequencies: np.ndarray, count: int
) -> np.ndarray:
    """Return each class's best terms, so that every class gets the same total evidence.

    Otherwise the class with less evidence would win every short text. `frequencies` has the
    proportion of the rows with each term.
    """
    best_classes = association.argmax(axis=1)
    # The product is a difference in rates.
    evidence = association.max(axis=1) * np.sqrt(frequencies * (1 - frequencies))
    prior_evidence = np.full(len(scores), np.inf)
    ranked = np.argsort(-scores.max(axis=1), kind="stable")
    for class_index in range(association.shape[1]):
        class_terms = ranked[(best_classes[ranked] == class_index) & scores[ranked].any(axis=1)]
        prior_evidence[class_terms] = np.cumsum(evidence[class_terms]) - evidence[class_terms]
    return np.sort(np.argsort(prior_evidence, kind="stable")[:count])


def score_by_embeddings(
    association: np.ndarray,
    terms: Sequence[str],
    anchors: Mapping[int, Sequence[str]],
    encoder: SentenceEncoder,
    guidance: Guidance,
) -> np.ndarray:
    """Return `association` weighted by agreement in direction. `anchors` is by class index."""
    vectors = encoder.embed_words([strip_negation(term) for term in terms])
    vectors *= np.array([-1 if term.startswith(NOT) else 1 for term in terms])[:, None]
    seed_terms = np.argsort(-association, axis=0, kind="stable")[: guidance.seed_term_count]
    weighted_vectors = (
        vectors[seed_terms] * np.take_along_axis(association, seed_terms, 0).clip(0)[..., None]
    )
    if not anchors and _compute_coherence(weighted_vectors) < _MIN_COHERENCE:
        return np.abs(association)
    directions = normalize_vectors(weighted_vectors.sum(axis=0))
    for index, anchor_words in anchors.items():
        directions[index] = normalize_vectors(encoder.embed_words(anchor_words).mean(axis=0))
    projections = vectors @ _subtract_mean_direction(directions).T
    agreement = np.maximum(
        np.sign(association) * projections / np.maximum(projections.std(axis=0), 1e-9), 0
    )
    if len(anchors) == association.shape[1]:
        return np.abs(association) * agreement**4
    return np.abs(association) * (guidance.floor + agreement) ** 2


def _subtract_mean_direction(directions: np.ndarray) -> np.ndarray:
    return normalize_vectors(directions - directions.mean(axis=0))


def _compute_coherence(weighted_vectors: np.ndarray) -> float:
    first, second = (
        _subtract_mean_direction(normalize_vectors(weighted_vectors[half::2].sum(axis=0)))
        for half in (0, 1)
    )
    return float((first * second).sum(axis=1).mean())
