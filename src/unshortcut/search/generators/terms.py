"""Words, phrases, proper names, and clusters of similar words."""

import numpy as np
from scipy import sparse

from unshortcut.search.candidates import (
    CandidateSet,
    build_indicator_matrix,
    build_keyword_concept,
)
from unshortcut.search.corpus import Corpus
from unshortcut.search.settings import SEARCH


def generate_words(corpus: Corpus) -> CandidateSet:
    """Propose each frequent word and punctuation mark."""
    return CandidateSet.from_terms(corpus, (corpus.term_lengths == 1) & ~corpus.is_proper_name)


def generate_phrases(corpus: Corpus) -> CandidateSet:
    """Propose each frequent phrase."""
    return CandidateSet.from_terms(corpus, (corpus.term_lengths > 1) & ~corpus.is_proper_name)


def generate_names(corpus: Corpus) -> CandidateSet:
    """Propose each frequent proper name."""
    return CandidateSet.from_terms(corpus, corpus.is_proper_name)


def generate_clusters(corpus: Corpus) -> CandidateSet:
    """Propose the neighborhoods of each content word in the embedding space."""
    is_content = ~corpus.is_function_word[corpus.embedded_indices]
    term_indices = corpus.embedded_indices[is_content]
    embeddings = corpus.embeddings[is_content]
    clusters: dict[tuple[int, ...], None] = {}
    is_covered = np.zeros(len(term_indices), bool)
    for center, similarities in enumerate(embeddings @ embeddings.T):
        if is_covered[center]:
            continue
        is_covered |= similarities >= SEARCH.synonym_similarity
        neighbors = np.flatnonzero(similarities >= SEARCH.seed_similarity)
        neighbors = neighbors[np.argsort(-similarities[neighbors], kind="stable")]
        neighbors = neighbors[: SEARCH.max_neighbor_count]
        for radius in (SEARCH.seed_similarity, SEARCH.close_similarity):
            members = term_indices[neighbors[similarities[neighbors] >= radius]]
            if len(members) > 1:
                clusters[tuple(sorted(members.tolist()))] = None
    member_lists = list(clusters)
    memberships = build_indicator_matrix(member_lists, len(corpus.terms))
    return CandidateSet(
        sparse.csc_array(corpus.matrix @ memberships),
        lambda column: build_keyword_concept(corpus, member_lists[column]),
    )
