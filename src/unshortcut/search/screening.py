"""Selecting the candidates to test, by their association with errors and with labels.

The selection depends on neither label relevance, `max_suspects` nor review decisions. So a review
does not change which candidates the next scan of the same rows finds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rules import LinearRule
from unshortcut.data.text_pairs import Segment
from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR
from unshortcut.evidence.outcomes import MIN_GROUP_COUNT
from unshortcut.search.association import AssociationTest
from unshortcut.search.candidates import (
    Candidate,
    CandidateSet,
    build_indicator_matrix,
)
from unshortcut.search.clusters import ClusterGrower
from unshortcut.search.context import ScanContext
from unshortcut.search.corpus import get_column_rows
from unshortcut.search.merging import is_term_list, merge_clusters, replace_keywords
from unshortcut.search.settings import SEARCH

TOPIC_KINDS = ("topic", "style")
MIN_BOILERPLATE_LENGTH = 4  # words
WHOLE_TEXT_KINDS = ("form", "comparison", "column")


class _Entry(NamedTuple):
    """A shortlisted column of a candidate set, with its screening result."""

    candidates: CandidateSet
    column: int
    z_score: float
    outcome_column: int
    log_p_value: float
    test_count: int

    @property
    def rows(self) -> np.ndarray:
        return get_column_rows(self.candidates.matrix, self.column)

    @property
    def is_significant(self) -> bool:
        return self.log_p_value < log(ALPHA)


def select_candidates(context: ScanContext) -> list[Candidate]:
    """Return the significant candidates and a few nearest misses. No two share a keyword."""
    selector = _Selector(context)
    cue_kinds = [kind for kind in context.candidate_sets if kind not in TOPIC_KINDS]
    if context.can_edit:
        # A structure that every text has is associated with nothing, so each one is tested.
        selector.add_all(context.candidate_sets["structure"])
    if context.error_test:
        # A surrogate relies only on cues that are associated with the label.
        error_kinds = cue_kinds if context.rows.has_model else WHOLE_TEXT_KINDS
        selector.add_stepwise(context.error_test, error_kinds)
        # A topic can contain a word's effect, and must not explain it away.
        selector.add_stepwise(context.error_test, TOPIC_KINDS)
    label_test = context.label_test
    if context.model and context.rows.has_labels and not context.train_rows:
        label_test = AssociationTest.from_predictions(label_test.rows, context.rows.outputs)
    selector.add_marginal(label_test, cue_kinds)
    return merge_clusters(context, selector.candidates)


def count_counterexamples(context: ScanContext, matrix: sparse.csc_array) -> np.ndarray:
    """Return how many scanned rows of each column have another label than its most frequent one."""
    outputs = context.rows.outputs
    labels = np.eye(len(outputs.classes.names), dtype=np.float32)[:, outputs.y_true]
    counts = labels @ matrix[: len(context.rows)]
    return counts.sum(axis=0) - counts.max(axis=0)


def _find_similar_columns(matrix: sparse.csc_array, mask: np.ndarray) -> np.ndarray:
    """Return which columns of `matrix` have nearly the rows of `mask`, by the Jaccard index."""
    intersections = mask.astype(np.int32) @ matrix
    unions = np.diff(matrix.indptr) + mask.sum() - intersections
    return intersections >= np.sqrt(SEARCH.containment) * unions


class _Selector:
    """Accumulates the candidates of several screens."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self.candidates: list[Candidate] = []
        self._used_terms: dict[Segment | None, set[int]] = defaultdict(set)

    def add_all(self, candidates: CandidateSet) -> None:
        """Add each of `candidates` without screening."""
        test_count = self._context.family_count * len(candidates)
        for column in range(len(candidates)):
            mask = self._build_mask(get_column_rows(candidates.matrix, column))
            self.candidates.append(Candidate(candidates.build_concept(column), mask, test_count))

    def add_stepwise(self, test: AssociationTest, kinds: Collection[str]) -> None:
        """Add candidates by forward selection: each must explain what the earlier ones do not."""
        entries = self._build_shortlist(test, kinds)
        matrix = build_indicator_matrix(
            [item.rows for item in entries], len(self._context.corpus.texts)
        )
        test_matrix = test.select_rows(matrix)
        growers = self._build_growers(test)
        initial_z_scores = np.array([entry.z_score for entry in entries])
        z_scores = initial_z_scores.copy()
        is_significant = np.array([entry.is_significant for entry in entries], bool)
        is_open = np.ones(len(entries), bool)
        screen = test.screen
        added_count = 0
        while is_open.any():
            is_eligible = is_open & is_significant
            if not is_eligible.any():
                if added_count >= SEARCH.min_suspect_count:
                    break
                is_eligible = is_open
            index = int(np.where(is_eligible, z_scores, -1).argmax())
            index = self._select_widest(index, entries, matrix, is_eligible)
            is_open[index] = False
            candidate = self._add_entry(entries[index], growers)
            if candidate is None:
                continue
            added_count += 1
            mask = candidate.presence_mask
            screen = screen.adjust_for(mask[test.rows])
            is_retested = is_open.copy()
            if isinstance(candidate.concept.rule, LinearRule):
                # The complement of a topic is a candidate too, as "she" is beside "he".
                is_retested &= ~_find_similar_columns(matrix, ~mask)
            z_scores[is_retested] = screen.test(test_matrix[:, is_retested]).z_scores
            is_open &= z_scores > SEARCH.min_retained_z_score * initial_z_scores

    def add_marginal(self, test: AssociationTest, kinds: Collection[str]) -> None:
        """Add the cues that are associated with the label, and so may cause no errors.

        Edits then show which of them the model relies on. If there can be no edits, only the cues
        that have too few counter-examples for the test of errors are added.
        """
        context = self._context
        entries = self._build_shortlist(test, kinds)
        if not context.can_edit:
            matrix = build_indicator_matrix(
                [item.rows for item in entries], len(context.corpus.texts)
            )
            is_untestable = count_counterexamples(context, matrix) < MIN_GROUP_COUNT
            entries = [entries[index] for index in np.flatnonzero(is_untestable)]
        growers = self._build_growers(test)
        miss_count = SEARCH.min_suspect_count if context.surrogate else 0
        concepts = [entry.candidates.build_concept(entry.column) for entry in entries]
        # A word comes before the incomplete phrases that contain it, and so replaces them.
        keys = [
            (not entry.is_significant, self._is_incomplete(concept), -entry.z_score)
            for entry, concept in zip(entries, concepts, strict=True)
        ]
        order = sorted(range(len(entries)), key=keys.__getitem__)
        could_be_large = cache(partial(self._find_large_effects, concepts))
        added_count = 0
        for index in order:
            entry = entries[index]
            if not entry.is_significant and added_count >= miss_count:
                break
            if added_count >= SEARCH.min_candidate_count and not could_be_large()[index]:
                continue
            if added_count >= SEARCH.max_candidate_count:
                context.unscreened_count += 1
            elif self._add_entry(entry, growers, is_marginal=True):
                added_count += 1

    def _find_large_effects(self, concepts: Sequence[Concept]) -> np.ndarray:
        """Return which of `concepts` may have a large reliance, according to a linear proxy."""
        context = self._context
        keyword_lists = [concept.rule.keywords for concept in concepts]
        is_large = np.array([not keywords or not context.can_edit for keywords in keyword_lists])
        if context.can_edit:
            keywords = pl.Series(keyword_lists, dtype=pl.List(pl.String)).explode().drop_nulls()
            indices = np.repeat(np.arange(len(concepts)), list(map(len, keyword_lists)))
            # The threshold is below that of the gate, since the proxy can underestimate.
            threshold = (LARGE_EFFECT_FACTOR - 1) * context.settings.tolerance
            is_large[indices[context.linear_proxy.estimate_reliances(keywords) >= threshold]] = True
        return is_large

    def _build_shortlist(self, test: AssociationTest, kinds: Collection[str]) -> list[_Entry]:
        return [
            entry
            for kind, candidates in self._context.candidate_sets.items()
            if kind in kinds
            for entry in self._screen_set(test, candidates, kind)
        ]

    def _screen_set(
        self, test: AssociationTest, candidates: CandidateSet, kind: str
    ) -> Iterator[_Entry]:
        """Yield the most significant of `candidates`, and all that have a large effect."""
        context = self._context
        matrix = test.select_rows(candidates.matrix)
        counts = np.diff(matrix.indptr)
        is_testable = np.minimum(counts, matrix.shape[0] - counts) >= SEARCH.min_row_count
        if kind in TOPIC_KINDS:
            # A topic that only one label has is that label, and no test can separate the two.
            is_testable &= count_counterexamples(context, candidates.matrix) >= SEARCH.min_row_count
        columns = np.flatnonzero(is_testable)
        if not len(columns):
            return
        result = test.screen.test(matrix[:, columns])
        screen_count = 2 if context.error_test else 1  # of errors and of labels
        test_count = context.family_count * screen_count * len(columns)
        log_p_values = np.minimum(result.log_p_values + log(test_count), 0)
        is_large = 100 * np.abs(result.effects).max(axis=1) >= (
            LARGE_EFFECT_FACTOR * context.settings.tolerance
        )
        is_selected = is_large & (log_p_values < log(ALPHA))
        is_selected[np.argsort(-result.z_scores, kind="stable")[: SEARCH.shortlist_size]] = True
        for index in np.flatnonzero(is_selected):
            yield _Entry(
                candidates,
                int(columns[index]),
                float(result.z_scores[index]),
                int(result.columns[index]),
                float(log_p_values[index]),
                test_count,
            )

    def _select_widest(
        self,
        index: int,
        entries: Sequence[_Entry],
        matrix: sparse.csc_array,
        is_eligible: np.ndarray,
    ) -> int:
        """Of the entries in the same rows as `index`, return the one that spans most of the cue."""
        mask = self._build_mask(entries[index].rows)
        indices = np.flatnonzero(is_eligible & _find_similar_columns(matrix, mask))

        def get_width(other: int) -> tuple[int | bool, ...]:
            concept = entries[other].candidates.build_concept(entries[other].column)
            keywords = concept.rule.keywords
            length = len(keywords[0]) if len(keywords) == 1 else 0
            if self._is_incomplete(concept) and len(keywords[0].split()) < 3:
                length = 0
            return concept.kind == "structure", concept.kind == "pack", length, other == index

        return max(indices.tolist(), key=get_width) if len(indices) > 1 else index

    def _add_entry(
        self, entry: _Entry, growers: dict[Segment | None, ClusterGrower], is_marginal: bool = False
    ) -> Candidate | None:
        """Add and return the candidate of `entry`, unless earlier candidates cover it."""
        concept = entry.candidates.build_concept(entry.column)
        mask = self._build_mask(entry.rows)
        candidate = Candidate(concept, mask, entry.test_count, entry.log_p_value)
        if is_term_list(concept):
            grower = growers[concept.rule.segment]
            terms = self._expand_keywords(entry, concept, grower, is_marginal)
            if not terms:
                return None
            candidate = replace_keywords(self._context, candidate, terms)
            if not np.array_equal(mask, candidate.presence_mask):
                log_p_value = grower.test.measure(candidate.presence_mask).log_p_value
                if entry.is_significant and log_p_value + log(entry.test_count) >= log(ALPHA):
                    return None
            if entry.is_significant:
                self._used_terms[concept.rule.segment].update(terms)
        elif is_marginal and self._context.can_edit and not self._context.is_editable(concept):
            return None
        for index, other in enumerate(self.candidates):
            if other.concept.rule == candidate.concept.rule:
                if other.needs_test or not candidate.needs_test:
                    return None
                del self.candidates[index]
                break
        self.candidates.append(candidate)
        return candidate

    def _expand_keywords(
        self, entry: _Entry, concept: Concept, grower: ClusterGrower, is_marginal: bool
    ) -> list[int]:
        """Return the terms of `concept` that no other candidate has, and those that join them."""
        corpus = grower.corpus
        used_terms = self._used_terms[concept.rule.segment]
        terms = [corpus.term_indices[keyword] for keyword in concept.rule.keywords]
        free_terms = [term for term in terms if term not in used_terms]
        # A short phrase inherits the association of a word in it. Boilerplate is a cue of its own.
        if is_marginal:
            is_boilerplate = corpus.is_collocation & (corpus.term_lengths >= MIN_BOILERPLATE_LENGTH)
            free_terms = [
                term
                for term in free_terms
                if is_boilerplate[term] or not grower.contains_any(term, used_terms)
            ]
        if 2 * corpus.frequencies[free_terms].sum() <= corpus.frequencies[terms].sum():
            return []
        if not entry.is_significant:
            return free_terms
        terms = grower.expand_cluster(free_terms, entry.outcome_column, used_terms)
        return [] if len(terms) == 1 and corpus.is_fragment[terms[0]] else terms

    def _is_incomplete(self, concept: Concept) -> bool:
        """Return whether `concept` is a phrase that starts or ends with a function word."""
        rule = concept.rule
        if not is_term_list(concept) or len(rule.keywords) != 1:
            return False
        corpus = self._context.corpus.get_segment_corpus(rule.segment)
        term = corpus.term_indices[rule.keywords[0]]
        return bool(corpus.term_lengths[term] > 1 and corpus.has_function_edge[term])

    def _build_growers(self, test: AssociationTest) -> dict[Segment | None, ClusterGrower]:
        corpus = self._context.corpus
        corpora = [corpus, *corpus.segment_corpora.values()]
        return {item.segment: ClusterGrower(item, test) for item in corpora}

    def _build_mask(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self._context.corpus.texts), bool)
        mask[rows] = True
        return mask
