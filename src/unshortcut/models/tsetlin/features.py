"""From texts to the Boolean features of a Tsetlin Machine."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.data.values import to_value_key
from unshortcut.data.words import get_stop_words
from unshortcut.errors import InputError, suggest
from unshortcut.models.contract import Examples
from unshortcut.models.tsetlin import selection
from unshortcut.models.tsetlin.neighbours import find_neighbours, read_vectors
from unshortcut.models.tsetlin.settings import TsetlinSettings
from unshortcut.models.tsetlin.terms import (
    NOT,
    extract_terms,
    iter_term_spans,
    join_pair,
    strip_negation,
)
from unshortcut.models.vocabulary import PresenceEncoder, find_common_terms

_EXTENDED_WORDS = 10_000

# A study's cells, and a grid search's fits, meet the same words again and again.
_encoder = lru_cache(maxsize=1)(SentenceEncoder)


@dataclass(frozen=True)
class TextFeatures:
    """The vocabulary of a Tsetlin Machine. It needs no encoder or file of vectors after fitting."""

    terms: list[str]
    negation: bool
    neighbours: dict[str, list[str]]
    word_pairs: bool = False

    @classmethod
    def fit(cls, examples: Examples, settings: TsetlinSettings) -> "TextFeatures":
        """Select the terms from `examples`, and find their neighbours."""
        classes, targets = examples.encode_labels()
        anchors = _index_anchors(settings, classes)
        bags = [
            extract_terms(text, settings.negation, settings.word_pairs) for text in examples.texts
        ]
        draft = cls([], settings.negation, _compute_neighbours(bags, settings), settings.word_pairs)
        if draft.neighbours:
            bags = list(map(draft._add_neighbours, bags))
        terms = find_common_terms(bags)
        size = settings.get_vocabulary_size(len(bags), len(classes))
        if settings.selection == "frequency":
            return draft.select_terms(terms[:size])

        rows = replace(draft, terms=terms)._build_matrix(bags)
        association = selection.compute_association(rows, targets, np.array(examples.weights))
        pool = selection.select_top_terms(np.abs(association), max(size, selection.CANDIDATES))
        terms = [terms[index] for index in pool]
        association = association[pool]
        scores = np.abs(association)
        guidance = selection.GUIDANCE[settings.selection]
        if settings.encoder and (anchors or len(terms) > size):
            scores = selection.score_by_embeddings(
                association, terms, anchors, _encoder(settings.encoder), guidance
            )
        if settings.selection == "balanced":
            selected_indices = selection.select_balanced_terms(
                scores, association, rows.sum(axis=0)[pool] / len(bags), size
            )
        else:
            selected_indices = selection.select_top_terms(scores, size)
        useful_indices = [index for index in selected_indices if scores[index].any()]
        return draft.select_terms([terms[index] for index in useful_indices] or terms[:size])

    def transform(self, texts: Sequence[str]) -> csr_array:
        """Return the Boolean matrix of texts by terms."""
        bags = (extract_terms(text, self.negation, self.word_pairs) for text in texts)
        if self.neighbours:
            bags = (self._add_neighbours(bag) for bag in bags)
        return self._build_matrix(bags)

    def locate_features(self, text: str) -> dict[int, list[tuple[int, int]]]:
        """Return the spans of the words that give `text` each of its features."""
        spans: dict[int, list[tuple[int, int]]] = {}
        located = list(iter_term_spans(text, self.negation))
        for pair in list(pairwise(located)) if self.word_pairs else ():
            located += [(join_pair(term for term, _ in pair), span) for _, span in pair]
        for term, span in located:
            for expanded_term in self._expand_term(term):
                if expanded_term in self._columns:
                    spans.setdefault(self._columns[expanded_term], []).append(span)
        return spans

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    @cached_property
    def _encoder(self) -> PresenceEncoder:
        return PresenceEncoder(self.terms)

    def _build_matrix(self, bags: Iterable[Collection[str]]) -> csr_array:
        return self._encoder.transform(bags)

    @cached_property
    def _near_terms(self) -> dict[str, list[str]]:
        return {
            prefix + word: [prefix + other for other in others]
            for word, others in self.neighbours.items()
            for prefix in ("", NOT)
        }

    def _add_neighbours(self, bag: frozenset[str]) -> frozenset[str]:
        return bag.union(*filter(None, map(self._near_terms.get, bag)))

    def _expand_term(self, term: str) -> list[str]:
        return [term, *self._near_terms.get(term, ())]

    def select_terms(self, terms: list[str]) -> "TextFeatures":
        """Return a copy with only `terms`, and the neighbours that are among them."""
        used = set(map(strip_negation, terms))
        near = {
            word: [neighbour for neighbour in near_words if neighbour in used]
            for word, near_words in self.neighbours.items()
        }
        return replace(
            self,
            terms=sorted(terms),
            neighbours={word: neighbour for word, neighbour in near.items() if neighbour},
        )


def _compute_neighbours(
    bags: list[frozenset[str]], settings: TsetlinSettings
) -> dict[str, list[str]]:
    if not (count := settings.neighbour_count):
        return {}
    counts = Counter[str]()
    for term, texts in Counter(chain.from_iterable(bags)).items():
        if " " not in term:
            counts[strip_negation(term)] += texts
    ranked = sorted(counts.keys() - get_stop_words(), key=lambda word: (-counts[word], word))
    words = ranked[:_EXTENDED_WORDS]
    if settings.vectors:
        return find_neighbours(*read_vectors(Path(settings.vectors), set(words)), count)
    return find_neighbours(words, _encoder(settings.encoder).embed_words(words), count)


def _index_anchors(settings: TsetlinSettings, classes: list[str]) -> dict[int, list[str]]:
    indices = {to_value_key(label): index for index, label in enumerate(classes)}
    indices.update({label: index for index, label in enumerate(classes)})
    anchors = {}
    for label, words in (settings.anchors or {}).items():
        if (index := indices.get(label, indices.get(to_value_key(label)))) is None:
            raise InputError(f"anchors: there is no label {label!r}. {suggest(label, classes)}")
        anchors[index] = words
    return anchors
