"""Candidates: the many that a generator proposes, and a single one that screening selects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import KeywordRule, RegexRule, Rule
from unshortcut.data.text_pairs import Segment
from unshortcut.evidence.estimates import ALPHA
from unshortcut.search.corpus import Corpus
from unshortcut.search.naming import build_keyword_name
from unshortcut.search.settings import SEARCH


@dataclass(frozen=True)
class CandidateSet:
    """Concepts with their presence in a corpus.

    Attributes:
        matrix: Whether each text, a row, has each candidate, a column.
        build_concept: Returns the concept of a column. It is called only for selected columns.
    """

    matrix: sparse.csc_array
    build_concept: Callable[[int], Concept]

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    @classmethod
    def from_terms(cls, corpus: Corpus, term_mask: np.ndarray) -> Self:
        """Return a candidate for each frequent, complete term that `term_mask` selects."""
        is_frequent = corpus.frequencies >= SEARCH.min_row_count
        indices = np.flatnonzero(term_mask & is_frequent & ~corpus.is_fragment)
        matrix = corpus.matrix[:, indices]
        return cls(matrix, lambda column: build_keyword_concept(corpus, [indices[column]]))

    @classmethod
    def from_rules(cls, corpus: Corpus, kind: str, rules: Mapping[str, Rule]) -> Self:
        """Return a candidate of `kind` for each of `rules`, which are keyed by name."""
        concepts = [Concept.from_candidate(name, kind, rule) for name, rule in rules.items()]
        return cls.from_concepts(corpus, concepts)

    @classmethod
    def from_concepts(cls, corpus: Corpus, concepts: Sequence[Concept]) -> Self:
        """Return a candidate for each of `concepts`."""
        columns = [tags.present for tags in tag_by_rules(corpus.texts, concepts)]
        return cls.from_columns(concepts, columns, len(corpus.texts))

    @classmethod
    def from_columns(
        cls, concepts: Sequence[Concept], columns: Sequence[pl.Series], row_count: int
    ) -> Self:
        """Return `concepts` with their Boolean `columns`. Rows past a column's end lack it."""
        rows = [column.arg_true().to_numpy() for column in columns]
        return cls(build_indicator_matrix(rows, row_count), concepts.__getitem__)

    @classmethod
    def concatenate(cls, parts: Sequence["CandidateSet"]) -> Self:
        """Return the candidates of all `parts`, in order."""
        starts = np.cumsum([0, *map(len, parts)])

        def build_concept(column: int) -> Concept:
            index = int(np.searchsorted(starts, column, "right")) - 1
            return parts[index].build_concept(int(column - starts[index]))

        return cls(sparse.hstack([part.matrix for part in parts], format="csc"), build_concept)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A concept that is selected for testing.

    Attributes:
        concept: The concept.
        presence_mask: Whether each text of the corpus has it.
        test_count: The number of tests that its p-value must be corrected for.
        log_p_value: The corrected result of screening, or None if it is tested without screening.
    """

    concept: Concept
    presence_mask: np.ndarray
    test_count: int = 1
    log_p_value: float | None = None

    @property
    def needs_test(self) -> bool:
        """Whether it is significant in screening, or exempt from screening."""
        return self.log_p_value is None or self.log_p_value < log(ALPHA)


def build_indicator_matrix(
    columns: Sequence[Sequence[int] | np.ndarray], row_count: int
) -> sparse.csc_array:
    """Return a Boolean matrix from the sorted row indices of each of its `columns`."""
    pointers = np.cumsum([0, *map(len, columns)])
    indices = np.concatenate([np.zeros(0, np.int32), *columns])
    shape = row_count, len(columns)
    return sparse.csc_array((np.ones(len(indices), bool), indices, pointers), shape)


def build_keyword_concept(corpus: Corpus, term_indices: Sequence[int]) -> Concept:
    """Return the concept whose keywords are the terms at `term_indices`, by frequency."""
    indices = sorted(term_indices, key=lambda index: (-corpus.frequencies[index], index))
    frequencies = {corpus.terms[index]: int(corpus.frequencies[index]) for index in indices}
    name = build_keyword_name(frequencies)
    rule = KeywordRule(list(frequencies))
    if corpus.segment:
        return build_segment_concept(name, rule, corpus.segment)
    if corpus.is_proper_name[indices].all():
        kind = "name"
    elif len(indices) > 1:
        kind = "family"
    else:
        kind = "phrase" if corpus.term_lengths[indices[0]] > 1 else "word"
    return Concept.from_candidate(name, kind, rule)


def build_segment_concept(name: str, rule: KeywordRule | RegexRule, segment: Segment) -> Concept:
    """Return the concept that `segment` of a pair matches `rule`, and the other does not."""
    return Concept.from_candidate(
        f"{name} in the {segment} text only", "half", replace(rule, only_in=segment)
    )


def compute_correlation(first_mask: np.ndarray, second_mask: np.ndarray) -> float:
    """Return the phi coefficient of two Boolean vectors, or 0 if one is constant."""
    row_count = len(first_mask)
    first = np.count_nonzero(first_mask) / row_count
    second = np.count_nonzero(second_mask) / row_count
    covariance = np.count_nonzero(first_mask & second_mask) / row_count - first * second
    return covariance / (np.sqrt(first * (1 - first) * second * (1 - second)) or 1)
