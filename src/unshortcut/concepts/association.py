"""The words that are most associated with a concept."""

from collections.abc import Iterable

import numpy as np

from unshortcut.data.words import count_terms, find_words, get_stop_words

_MIN_Z_SCORE = 2.5
_MIN_ODDS_RATIO = 3
_MIN_EXCESS_COUNT = 2.5  # of texts, because for a rare concept two chance matches are significant


def rank_words_by_pmi(
    texts: Iterable[str], present: Iterable[bool | None], count: int, min_texts: int
) -> list[tuple[str, float]]:
    """Return the `count` words with the highest positive pointwise mutual information.

    It is log p(word, concept) / (p(word) p(concept)), counted per text. A word that occurs once,
    with the concept, has the maximum. So a word needs `min_texts`, and frequency breaks ties.
    """
    rows = [(text, flag) for text, flag in zip(texts, present, strict=True) if flag is not None]
    vocabulary, matrix = count_terms((find_words(text) for text, _ in rows), max(min_texts, 1))
    is_present = np.array([flag for _, flag in rows], int)
    word_counts = np.diff(matrix.indptr).astype(np.int64)
    joint_counts = is_present @ matrix
    indices = np.flatnonzero(joint_counts * len(rows) > word_counts * is_present.sum())
    pmi = np.log(
        joint_counts[indices] / word_counts[indices] * (len(rows) / max(is_present.sum(), 1))
    )
    order = np.argsort(-pmi, kind="stable")[:count]
    return [(vocabulary[indices[position]], float(pmi[position])) for position in order]


def find_concept_words(
    texts: Iterable[str], present: Iterable[bool | None], labels: Iterable[str]
) -> list[str]:
    """Return the words that are associated with a concept given the label, by significance.

    The Cochran-Mantel-Haenszel test, stratified by label, omits a word that only shares the
    concept's majority label, as "great" does if food reviews are mostly positive. SciPy lacks it.
    """
    rows = [row for row in zip(texts, present, labels, strict=True) if row[1] is not None]
    stop_words = get_stop_words()
    vocabulary, matrix = count_terms((set(find_words(row[0])) - stop_words for row in rows), 1)
    is_present = np.array([row[1] for row in rows], bool)
    label_array = np.array([row[2] for row in rows])
    concordant, discordant, variance = np.zeros((3, len(vocabulary)))
    for label in np.unique(label_array):
        with_concept = 1.0 * ((label_array == label) & is_present)
        without_concept = 1.0 * ((label_array == label) & ~is_present)
        with_size = with_concept.sum()
        without_size = without_concept.sum()
        if not with_size or not without_size:
            continue
        size = with_size + without_size
        with_counts = with_concept @ matrix
        without_counts = without_concept @ matrix
        counts = with_counts + without_counts
        concordant += with_counts * (without_size - without_counts) / size
        discordant += without_counts * (with_size - with_counts) / size
        variance += with_size * without_size / (size**2 * (size - 1)) * counts * (size - counts)
    excess = concordant - discordant
    z_scores = (excess - 0.5) / np.sqrt(np.maximum(variance, 1e-9))
    is_selected = (z_scores >= _MIN_Z_SCORE) & (excess >= _MIN_EXCESS_COUNT)
    is_selected &= concordant >= _MIN_ODDS_RATIO * discordant
    indices = sorted(
        np.flatnonzero(is_selected), key=lambda index: (-z_scores[index], vocabulary[index])
    )
    return [vocabulary[index] for index in indices]
