"""Topics and styles: binary clusterings of the texts, each stored as a linear rule.

The texts of a topic share many less frequent words. Those of a style share punctuation and the most
frequent words.
"""

import warnings

import numpy as np
from scipy import sparse

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rules import LinearRule
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.corpus import Corpus
from unshortcut.search.naming import MAX_NAME_WORD_COUNT, describe_term
from unshortcut.search.settings import SEARCH

PRIOR_TEXT_COUNT = 10  # shrinks the log-odds of rare tokens
_EPSILON = 1e-9


def generate_topics(corpus: Corpus) -> CandidateSet:
    """Propose clusterings of the texts by their words."""
    words = np.flatnonzero((corpus.term_lengths == 1) & corpus.is_alphanumeric)
    return _generate(corpus, "topic", words[: SEARCH.topic_word_count], SEARCH.topic_axis_count)


def generate_styles(corpus: Corpus) -> CandidateSet:
    """Propose clusterings of the texts by their most frequent tokens."""
    tokens = np.flatnonzero(corpus.term_lengths == 1)
    return _generate(corpus, "style", tokens[: SEARCH.style_token_count], SEARCH.style_axis_count)


def _generate(corpus: Corpus, kind: str, term_indices: np.ndarray, axis_count: int) -> CandidateSet:
    features = sparse.csr_array(corpus.matrix[:, term_indices] * corpus.length_scales[:, None])
    step = -(-features.shape[0] // SEARCH.topic_row_count)
    weights, thresholds = _fit_rules(features[::step], axis_count)
    memberships = (features @ weights).round(9) > thresholds

    def build_concept(column: int) -> Concept:
        mask = memberships[:, column]
        differences = (mask / mask.sum() - ~mask / (~mask).sum()) @ features
        order = np.argsort(-np.abs(differences) * weights[:, column], kind="stable")
        order = order[weights[order, column] != 0]
        terms = [corpus.terms[index] for index in term_indices[order]]
        rule = LinearRule(
            weights=dict(zip(terms, weights[order, column].tolist(), strict=True)),
            threshold=float(thresholds[column]),
        )
        name_words = sorted(
            rule.words[: 4 * MAX_NAME_WORD_COUNT],
            key=lambda word: corpus.has_function_edge[corpus.term_indices[word]],
        )
        name = "/".join(sorted(map(describe_term, name_words[:MAX_NAME_WORD_COUNT])))
        return Concept.from_candidate(f"{kind}: {name}", kind, rule)

    return CandidateSet(sparse.csc_array(memberships), build_concept)


def _fit_rules(features: sparse.csr_array, axis_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, as tokens by rules, and the thresholds of the coherent clusterings."""
    is_held_out = np.arange(features.shape[0]) % 4 == 0
    train_features = features[~is_held_out]
    if min(train_features.shape) <= 2 * axis_count:
        return np.zeros((features.shape[1], 0)), np.zeros(0)
    axes = _compute_axes(train_features, axis_count)
    refined_weights = axes
    for _ in range(SEARCH.topic_round_count):
        refined_weights = _update_weights(train_features, refined_weights)
    coherences = _compute_coherences(features[is_held_out], np.hstack([axes, refined_weights]))
    weights = np.hstack([axes, _update_weights(features, refined_weights)])
    weights = _prune_weights(weights[:, coherences >= SEARCH.min_topic_coherence], features)

    # The smaller cluster is the concept. Where the two are about equally large, both are.
    proportions = _split_texts(features, weights)[0].mean(axis=0)
    weights = np.hstack([weights[:, proportions < 0.6], -weights[:, proportions > 0.4]])
    memberships, thresholds = _split_texts(features, weights)
    columns = _select_distinct_columns(memberships)
    return weights[:, columns], thresholds[columns].round(3)


def _compute_axes(features: sparse.csr_array, axis_count: int) -> np.ndarray:
    """Return principal axes, which find even splits, and independent ones, for minorities."""
    from sklearn.decomposition import PCA, FastICA

    row_count, token_count = features.shape
    frequencies = np.maximum(np.bincount(features.indices, minlength=token_count), 1)
    idf = 1 + np.log(row_count / frequencies)
    with warnings.catch_warnings(action="ignore"):  # any rotation serves, converged or not
        pca = PCA(axis_count, svd_solver="arpack", tol=1e-3, random_state=0)
        scores = pca.fit_transform(sparse.csr_array(features * idf))
        is_varying = scores.std(axis=0) > 1e-6
        axes = pca.components_[is_varying].T * idf[:, None]
        if is_varying.sum() < 2:
            return axes
        ica = FastICA(random_state=0, max_iter=100, tol=1e-3).fit(scores[:, is_varying])
    return np.hstack([axes, axes @ ica.components_.T])


def _split_texts(features: sparse.csr_array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Threshold the scores of each column of `weights` by Otsu's method.

    Returns:
        Whether each text is above each threshold, and the thresholds.
    """
    scores = features @ weights
    sorted_scores = np.sort(scores, axis=0)
    lower_counts = np.arange(1, len(scores))[:, None]
    deviations = np.cumsum(sorted_scores - sorted_scores.mean(axis=0), axis=0)[:-1]
    indices = (deviations**2 / (lower_counts * (len(scores) - lower_counts))).argmax(axis=0)
    columns = np.arange(scores.shape[1])
    thresholds = (sorted_scores[indices, columns] + sorted_scores[indices + 1, columns]) / 2
    return scores > thresholds, thresholds


def _update_weights(features: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Return each token's log-odds ratio for the clusters that `weights` give."""
    presence = features.astype(bool).astype(float)
    counts = presence.T @ _split_texts(features, weights)[0]
    totals = presence.sum(axis=0)[:, None]
    priors = np.clip(counts.sum(axis=0) / totals.sum(), 1e-3, 1 - 1e-3)
    odds = (counts + PRIOR_TEXT_COUNT * priors) / (
        totals - counts + PRIOR_TEXT_COUNT * (1 - priors)
    )
    return np.log(odds * (1 - priors) / priors)


def _compute_coherences(features: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Return the correlation between the scores from two halves of the tokens, less its error.

    Any weights split the texts in two, but only a real topic or style shows in both halves.
    """
    correlations = []
    for mask in np.random.default_rng(0).random((5, len(weights), 1)) < 0.5:
        scores = np.array([features @ (weights * mask), features @ (weights * ~mask)])
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= np.linalg.norm(scores, axis=1, keepdims=True) + _EPSILON
        correlations.append((scores[0] * scores[1]).sum(axis=0))
    return np.median(correlations, axis=0) - 1 / np.sqrt(features.shape[0])


def _prune_weights(weights: np.ndarray, features: sparse.csr_array) -> np.ndarray:
    """Keep the most influential weights, with two decimals, so that a person can edit them."""
    influences = np.abs(weights) * np.sqrt(features.sum(axis=0))[:, None]
    ranks = np.argsort(np.argsort(-influences, axis=0), axis=0)
    weights = weights * (ranks < SEARCH.topic_weight_count)
    return (weights / (np.abs(weights).max(axis=0) + _EPSILON)).round(2)


def _select_distinct_columns(memberships: np.ndarray) -> np.ndarray:
    counts = memberships.sum(axis=0)
    columns = np.flatnonzero(np.minimum(counts, len(memberships) - counts) >= SEARCH.min_row_count)
    if len(columns) < 2:
        return columns
    is_duplicate = np.corrcoef(memberships[:, columns].T) >= np.sqrt(SEARCH.containment)
    return columns[~np.tril(is_duplicate, -1).any(axis=1)]
