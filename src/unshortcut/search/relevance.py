"""Label relevance: a heuristic score for whether a candidate is part of the label's meaning.

It orders and groups the displayed candidates, and exempts none from a gate. No word list is
involved, so it works for any labels, in any language that the encoder knows.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse
from scipy.special import logit

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.encoder import normalize_vectors
from unshortcut.concepts.rules import LinearRule
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.search.candidates import Candidate, compute_correlation
from unshortcut.search.corpus import Corpus
from unshortcut.search.settings import SEARCH

HIGH_RELEVANCE = 1.0  # from here a candidate is displayed as looking like meaning
LOW_RELEVANCE = 0.5  # below this a candidate may be fixed without a review
TOPIC_WORD_COUNT = 12  # the words that represent a topic or a style
MIN_COMPARISON_COUNT = 5  # of the rows of a label that lack a cue
MAX_REDUNDANCY = 0.8  # the proportion of a cue's texts that have another cue of their label
RIDGE_PENALTY = 0.003  # per word
_EPSILON = 1e-9


class RelevanceScorer:
    """Scores candidates by the texts of `corpus` and their `label_indices`."""

    def __init__(
        self, corpus: Corpus, label_indices: np.ndarray, class_names: Sequence[str]
    ) -> None:
        """`label_indices` has an index into `class_names` for each text of `corpus`."""
        self._corpus = corpus
        self._label_indices = label_indices
        self._class_names = class_names

    def score_candidates(
        self, candidates: Sequence[Candidate], has_labels: bool = True
    ) -> list[float]:
        """Return the label relevance of each of `candidates`.

        If `has_labels` is False, predictions stand in for the labels. A cue is then not excused by
        being their sole evidence.
        """
        shifts = [self._compute_label_shifts(item.presence_mask) for item in candidates]
        labels = [int(label_shifts.argmax()) for label_shifts in shifts]
        scores = [
            self._score_candidate(candidate, label_shifts)
            for candidate, label_shifts in zip(candidates, shifts, strict=True)
        ]
        for label in set(labels) if has_labels else ():
            has_label = self._label_indices == label
            indices = [
                index
                for index, item in enumerate(candidates)
                if labels[index] == label
                and item.concept.rule.keywords
                and not item.concept.rule.segment
                if has_label[item.presence_mask].sum()
                > SEARCH.containment * item.presence_mask.sum()
            ]
            members = [candidates[index] for index in indices]
            for index, score in zip(
                indices, self._score_pure_cues(members, has_label), strict=True
            ):
                scores[index] = combine_scores([scores[index], score])
        # A topic is as relevant as the most relevant of the words that characterize it.
        keyword_scores = {
            keyword: score
            for candidate, score in zip(candidates, scores, strict=True)
            for keyword in candidate.concept.rule.keywords
        }
        for index, candidate in enumerate(candidates):
            if isinstance(candidate.concept.rule, LinearRule):
                words = candidate.concept.rule.words[: TOPIC_WORD_COUNT // 2]
                scores[index] = max(
                    [scores[index], *(keyword_scores.get(word, 0) for word in words)]
                )
        return scores

    def _score_candidate(self, candidate: Candidate, label_shifts: np.ndarray) -> float:
        concept = candidate.concept
        mask = candidate.presence_mask
        has_label = self._label_indices == label_shifts.argmax()
        correlation = abs(compute_correlation(mask, has_label))
        scores = []
        if isinstance(concept.rule, LinearRule):
            if correlation >= SEARCH.duplicate_correlation:
                return HIGH_RELEVANCE + correlation  # nearly a copy of the label
            scores.append(self._score_gradual_topic(concept.rule, mask, has_label))
        # A label that compares two texts cannot be the meaning of words in one of them.
        terms = [] if concept.rule.segment else self._select_terms(concept)
        if terms and len(self._corpus.embedded_indices) >= 2 * TOPIC_WORD_COUNT:
            weights = np.sqrt(self._corpus.frequencies[terms])
            words = [self._corpus.terms[term] for term in terms]
            vector = weights @ self._corpus.embed(words) / weights.sum()
            scores.append(self._score_label_names(vector, label_shifts))
            # The words of a pack are similar by design, so their neighbors show nothing.
            if concept.kind != "pack":
                # The more of the label a candidate decides, the more evidence it takes to excuse.
                score = self._score_neighbors(words, vector, mask, int(label_shifts.argmax()))
                scores.append(score / (1 + correlation))
        return combine_scores(scores)

    def _select_terms(self, concept: Concept) -> list[int]:
        corpus = self._corpus
        words = (
            concept.rule.words[:TOPIC_WORD_COUNT]
            if isinstance(concept.rule, LinearRule)
            else concept.rule.words
        )
        terms = [corpus.term_indices[word] for word in words if word in corpus.term_indices]
        return [term for term in terms if corpus.is_alphanumeric[term]]

    def _compute_label_shifts(self, mask: np.ndarray) -> np.ndarray:
        """Return each label's proportion in the rows of `mask` minus that in all rows."""
        class_count = len(self._class_names)
        counts = np.bincount(self._label_indices[mask], minlength=class_count)
        totals = np.bincount(self._label_indices, minlength=class_count)
        return counts / max(counts.sum(), 1) - totals / totals.sum()

    def _score_label_names(self, vector: np.ndarray, label_shifts: np.ndarray) -> float:
        """Return how near `vector` is to the names of the labels that the candidate favors."""
        weights = np.maximum(label_shifts, 0)
        z_scores = [
            (directions @ vector - offsets).max(initial=0)
            for directions, offsets in self._name_directions
        ]
        return float(weights @ z_scores / (weights.sum() + _EPSILON)) / SEARCH.label_name_z_score

    def _score_neighbors(
        self, words: Sequence[str], vector: np.ndarray, mask: np.ndarray, label: int
    ) -> float:
        """Return how far a ridge regression on all other words expects `vector` to favor the label.

        Each word's association is adjusted for `mask`. Otherwise the words that merely co-occur
        with a shortcut would excuse it.
        """
        corpus = self._corpus
        has_label = self._label_indices == label
        rates = np.bincount(mask, has_label, 2) / np.maximum(np.bincount(mask, minlength=2), 1)
        prior_count = SEARCH.min_row_count
        frequencies = corpus.frequencies[corpus.embedded_indices]
        cooccurrences = self._embedded_matrix[mask].sum(axis=0)
        expected = rates[1] * cooccurrences + rates[0] * (frequencies - cooccurrences)
        counts = np.array([self._label_counts[label], expected]) + prior_count * has_label.mean()
        observed_logits, expected_logits = logit(counts / (frequencies + prior_count))
        associations = np.nan_to_num(observed_logits - expected_logits)
        tokens = {token for word in words for token in word.split()}
        is_left_out = np.array([not tokens.isdisjoint(term) for term in self._term_tokens])
        design, row_weights, inverse_gram = self._ridge_terms
        coefficients = inverse_gram @ ((row_weights * associations * ~is_left_out) @ design)
        # The Woodbury identity removes the candidate's own words from the Gram matrix.
        removed = design[is_left_out]
        projected = removed @ inverse_gram
        capacitance = np.eye(len(removed)) - projected @ removed.T
        coefficients += projected.T @ np.linalg.solve(capacitance, removed @ coefficients)
        directions, offsets = self._scale_directions(normalize_vectors(coefficients)[None])
        return float((directions @ vector - offsets)[0]) / SEARCH.neighbor_z_score

    def _score_gradual_topic(
        self, rule: LinearRule, mask: np.ndarray, has_label: np.ndarray
    ) -> float:
        """Return a high score if a topic is only a threshold on the label's own vocabulary.

        The score of a real topic is bimodal, and predicts nothing within either mode.
        """
        corpus = self._corpus
        words = [word for word in rule.weights if word in corpus.term_indices]
        matrix = corpus.matrix[:, [corpus.term_indices[word] for word in words]]
        scores = matrix @ np.array([rule.weights[word] for word in words]) * corpus.length_scales
        means = np.bincount(mask, scores, 2) / np.maximum(np.bincount(mask, minlength=2), 1)
        within = scores - means[mask.astype(int)]
        overall = scores - scores.mean()
        within_slope, slope = (
            item @ has_label / (item @ item + _EPSILON) for item in (within, overall)
        )
        # The ratio shrinks to 0 unless the overall slope exceeds three standard errors.
        noise = 9 * has_label.var() / (overall @ overall + _EPSILON)
        ratio = within_slope * slope / (slope**2 + noise + _EPSILON)
        # Splitting a normal distribution in two leaves 0.36 of its variance within the parts.
        unimodality = np.interp(within.var() / (overall.var() + _EPSILON), (0.2, 0.34), (0, 1))
        return float((1 - abs(1 - ratio)) * unimodality) / SEARCH.gradual_slope_ratio

    def _score_pure_cues(self, cues: Sequence[Candidate], has_label: np.ndarray) -> Iterator[float]:
        """Yield whether each of `cues`, which each have only one label, is its sole evidence."""
        joint_score = self._score_sole_evidence(cues, has_label)
        token_sets = [_collect_tokens([cue]) for cue in cues]
        for cue, tokens in zip(cues, token_sets, strict=True):
            # A word and a phrase that contains it are one piece of evidence.
            is_nested = [tokens <= other or other <= tokens for other in token_sets]
            if cue.presence_mask[has_label].mean() > 2 / 3:
                # A dominant cue may be a leak, beside which the others are the real evidence.
                yield self._score_sole_evidence(list(compress(cues, is_nested)), has_label)
            else:
                other_cues = compress(cues, np.logical_not(is_nested))
                has_other = np.any(
                    [item.presence_mask[cue.presence_mask] for item in other_cues], 0
                )
                yield 0.0 if np.mean(has_other) >= MAX_REDUNDANCY else joint_score

    def _score_sole_evidence(self, candidates: Sequence[Candidate], has_label: np.ndarray) -> float:
        """Return a high score if `candidates` cover a label's texts, and no other word predicts it.

        Then no deletion can show that the texts need them, because each makes the others redundant.
        """
        is_covered = np.any([item.presence_mask for item in candidates], axis=0)
        if not candidates or is_covered[has_label].mean() < SEARCH.containment:
            return 0.0
        corpus = self._corpus
        tokens = _collect_tokens(candidates)
        terms = np.flatnonzero(corpus.term_lengths == 1)
        matrix = corpus.matrix[:, [term for term in terms if corpus.terms[term] not in tokens]]
        scores = np.zeros(len(has_label))
        for fold in (0, 1):  # naive Bayes, cross-fitted
            is_train = np.arange(len(has_label)) % 2 != fold
            label_rates, other_rates = (
                (mask.astype(np.float32) @ matrix + 1) / (mask.sum() + 2)
                for mask in (is_train & has_label, is_train & ~has_label)
            )
            # The absence of another label's words is no evidence of this one.
            weights = np.maximum(np.log(label_rates / other_rates), 0)
            scores[~is_train] = (matrix @ weights)[~is_train]
        recall = np.mean(scores[has_label] > np.quantile(scores[~has_label], 0.9))  # 0.1 by chance
        return float(np.interp(recall, (0.15, 0.45), (2 * HIGH_RELEVANCE, 0)))

    def _scale_directions(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return scaled `directions` and offsets, which give robust z-scores among all words."""
        projections = self._corpus.embeddings @ directions.T.astype(np.float32)
        lower, median, upper = np.quantile(projections, [0.25, 0.5, 0.75], axis=0)
        deviations = (upper - lower) / 1.35 + _EPSILON
        return directions / deviations[:, None], median / deviations

    @cached_property
    def _name_directions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each label, the standardized directions of its name and of each word in it."""
        word_lists = [re.findall(r"[^\W\d_]+", name.lower()) for name in self._class_names]
        phrase_lists = [[" ".join(words), *words] if words else [] for words in word_lists]
        vectors = self._corpus.embed([phrase for item in phrase_lists for phrase in item] or ["-"])
        boundaries = np.cumsum(list(map(len, phrase_lists)))
        return [self._scale_directions(part) for part in np.split(vectors, boundaries)[:-1]]

    @cached_property
    def _embedded_matrix(self) -> sparse.csr_array:
        matrix = self._corpus.matrix[:, self._corpus.embedded_indices]
        return sparse.csr_array(matrix, dtype=np.int32)

    @cached_property
    def _label_counts(self) -> np.ndarray:
        """The number of texts of each label that have each embedded term."""
        one_hot = np.eye(len(self._class_names), dtype=np.int32)[:, self._label_indices]
        return one_hot @ self._embedded_matrix

    @cached_property
    def _term_tokens(self) -> list[list[str]]:
        return [self._corpus.terms[index].split() for index in self._corpus.embedded_indices]

    @cached_property
    def _ridge_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weighted design matrix, its row weights, and the inverse penalized Gram matrix."""
        frequencies = self._corpus.frequencies[self._corpus.embedded_indices]
        row_weights = np.sqrt(frequencies / (frequencies + SEARCH.min_row_count))
        design = self._corpus.embeddings * row_weights[:, None]
        penalty = RIDGE_PENALTY * (row_weights**2).sum() + 1
        return (
            design,
            row_weights,
            np.linalg.inv(design.T @ design + penalty * np.eye(design.shape[1])),
        )


def _collect_tokens(candidates: Iterable[Candidate]) -> set[str]:
    keywords = (word for item in candidates for word in item.concept.rule.keywords)
    return {token for keyword in keywords for token in keyword.split()}


def combine_scores(scores: Iterable[float]) -> float:
    """Return the root sum of squares of the positive `scores`."""
    return math.hypot(*(max(score, 0) for score in scores))


def score_necessity(
    outputs: LabeledPredictions, mask: np.ndarray, rows: np.ndarray, probabilities: np.ndarray
) -> float:
    """Return a high score if texts say little about their label once a cue is deleted.

    Without a shortcut, they are as easy to classify as the other texts of their label.

    Args:
        outputs: The labels and predictions of all rows.
        mask: Which of those rows have the cue.
        rows: The rows from which the cue was deleted.
        probabilities: The model's output on those edited texts, as rows by classes.
    """
    class_count = len(outputs.classes.names)
    other_labels = outputs.y_true[~mask]
    other_outputs = outputs.soft_predictions[~mask]
    is_true_class = other_labels[:, None] == np.arange(class_count)
    other_counts = is_true_class.sum(axis=0)
    usual = (other_outputs * is_true_class).sum(axis=0) / np.maximum(other_counts, 1)
    floors = (other_outputs * ~is_true_class).sum(axis=0) / np.maximum(
        len(other_labels) - other_counts, 1
    )
    cue_counts = np.bincount(outputs.y_true[mask], minlength=class_count)
    is_favored = cue_counts * len(other_labels) > other_counts * mask.sum()
    labels = outputs.y_true[rows]
    is_compared = (is_favored & (other_counts >= MIN_COMPARISON_COUNT))[labels]
    if is_compared.sum() < MIN_COMPARISON_COUNT:
        return 0.0
    loss = (usual[labels] - probabilities[np.arange(len(rows)), labels])[is_compared].mean()
    # The lower bound keeps a weak model's small margin from inflating the score.
    margin = max((usual - floors)[labels][is_compared].mean(), 0.3)
    return float(loss / margin) / SEARCH.needed_margin
