"""Joining the keyword candidates that screening found separately, but that are one cue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.encoder import normalize_vectors
from unshortcut.search.candidates import Candidate, build_keyword_concept, compute_correlation
from unshortcut.search.clusters import remove_nested_terms, remove_outliers
from unshortcut.search.context import ScanContext
from unshortcut.search.corpus import Corpus
from unshortcut.search.settings import SEARCH

TERM_KINDS = ("word", "phrase", "name", "family", "half")


def is_term_list(concept: Concept) -> bool:
    """Return whether the keywords of `concept` are terms of the corpus, and can be changed."""
    return bool(concept.rule.keywords) and concept.kind in TERM_KINDS


def replace_keywords(context: ScanContext, candidate: Candidate, terms: Sequence[int]) -> Candidate:
    """Return `candidate` with the keywords whose indices in its corpus are `terms`."""
    corpus = context.corpus.get_segment_corpus(candidate.concept.rule.segment)
    concept = build_keyword_concept(corpus, terms)
    # In a pair, one member in each segment means that the concept is absent.
    mask = context.tag_concepts([concept])[0] if corpus.segment else corpus.find_rows(terms)
    return replace(candidate, concept=concept, presence_mask=mask)


def merge_clusters(context: ScanContext, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return `candidates`, in which each union takes the position of its first part."""
    clusters: list[_Cluster] = []
    for candidate in candidates:
        cluster = _Cluster(context, candidate)
        clusters.append(cluster)
        # A union can be near a cluster that neither of its parts was near.
        while match := next(_iter_unions(cluster, clusters), None):
            other, union = match
            first, second = sorted([clusters.index(other), clusters.index(cluster)])
            clusters[first] = union
            del clusters[second]
            cluster = union
    return [cluster.candidate for cluster in clusters]


@dataclass(frozen=True, eq=False)
class _Cluster:
    context: ScanContext
    candidate: Candidate

    @property
    def is_mergeable(self) -> bool:
        return self.candidate.needs_test and is_term_list(self.candidate.concept)

    @property
    def corpus(self) -> Corpus:
        return self.context.corpus.get_segment_corpus(self.candidate.concept.rule.segment)

    @cached_property
    def terms(self) -> list[int]:
        return [self.corpus.term_indices[word] for word in self.candidate.concept.rule.keywords]

    @cached_property
    def centroid(self) -> np.ndarray | None:
        """The mean embedding, or None for punctuation and symbols."""
        if not self.corpus.is_alphanumeric[self.terms].all():
            return None
        return normalize_vectors(
            self.corpus.embed(self.candidate.concept.rule.keywords).sum(axis=0)
        )

    @cached_property
    def effect(self) -> tuple[int, float]:
        """The label that it favors, and the size of its effect."""
        context = self.context
        test = (
            context.error_test
            if context.error_test and not context.can_edit
            else context.label_test
        )
        mask = self.candidate.presence_mask
        association = test.measure(mask)
        # Against the mean of all rows, since a frequent cue changes the mean of the others.
        return association.target_label_index, association.effect * (1 - mask.mean())


def _iter_unions(
    cluster: _Cluster, others: Sequence[_Cluster]
) -> Iterator[tuple[_Cluster, _Cluster]]:
    """Yield each of `others` that is one cue with `cluster`, and their union."""
    for other in others if cluster.is_mergeable else ():
        if other is not cluster and other.is_mergeable and (terms := _join_terms(other, cluster)):
            candidate = replace_keywords(cluster.context, other.candidate, terms)
            yield other, _Cluster(cluster.context, candidate)


def _join_terms(first: _Cluster, second: _Cluster) -> list[int]:
    """Return the terms of both clusters if they are one cue, and otherwise none."""
    if first.corpus is not second.corpus:
        return []
    terms = first.terms + second.terms
    if first.centroid is None and second.centroid is None:  # as opening and closing quotes are
        correlation = compute_correlation(
            first.candidate.presence_mask, second.candidate.presence_mask
        )
        return terms if correlation >= SEARCH.containment else []
    if first.centroid is None or second.centroid is None:
        return []
    if first.centroid @ second.centroid < SEARCH.min_similarity:
        return []
    labels, sizes = zip(first.effect, second.effect, strict=True)
    if labels[0] != labels[1] or min(sizes) < (1 - 2 * SEARCH.effect_spread) * max(sizes):
        return []
    terms = remove_nested_terms(first.corpus, terms)
    return terms if len(remove_outliers(first.corpus, terms)) == len(terms) else []
