"""Scoring how much each word of some texts indicates a concept, from its name and description.

An encoder puts "dog" as near to "cat" as "pizza" is to "food". A small entailment model
distinguishes the two cases. It is too slow for texts, so it gets only words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from unshortcut.concepts.encoder import SentenceEncoder, normalize_vectors
from unshortcut.concepts.passages import Passages
from unshortcut.data.table import normalize_name
from unshortcut.data.words import find_words, get_stop_words
from unshortcut.errors import InputError
from unshortcut.pretrained import load_network, load_tokenizer

_NAME_WEIGHT = 0.4  # in a concept's direction, beside the mean of its words
_PHRASE_WEIGHT = 0.7
_FULL_WEIGHT_COSINE = 0.7  # a description's word counts in full if it is this near the direction
_COMMON_WORD_COUNT = 150  # that the entailment model tests, whatever their cosine
_SUFFICIENT_WORD_COUNT = 5  # listed words, with which a concept needs no more
_NEAR_COSINE = 0.3
_VERY_NEAR_COSINE = 0.6
_MEMBER_PROBABILITY = 0.8  # of entailment, in both directions
_SYNONYM_PROBABILITY = 0.97
_RELATED_COSINE = 0.1
_UNIT_VOTE_COSINE = 0.35  # a word this similar weighs as much as the default, "no"
_VOTE_SCALE = 0.08
ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
_TEMPLATES = "A comment on the {}.", "A comment on {}."
_MAX_TOKENS = 32
_BATCH_SIZE = 32


class EntailmentUnavailableError(Exception):
    """The entailment model cannot be loaded. The message is a note for the user."""


class _Entailment(NamedTuple):
    """The probabilities of contradiction and of entailment, for each pair."""

    contradiction: np.ndarray
    entailment: np.ndarray


class EntailmentModel:
    """An entailment model that loads on first use, and caches its predictions."""

    def __init__(self) -> None:
        self._cache: dict[tuple[str, str], np.ndarray] = {}

    def predict(self, pairs: Sequence[tuple[str, str]]) -> _Entailment:
        """Predict whether a comment on each pair's first term is one on its second."""
        new_pairs = sorted(set(pairs) - self._cache.keys())
        # Sorting by length reduces padding.
        new_pairs.sort(key=lambda pair: len(_load_model()[0].tokenize(" ".join(pair))))
        for start in range(0, len(new_pairs), _BATCH_SIZE):
            batch = new_pairs[start : start + _BATCH_SIZE]
            self._cache.update(zip(batch, _compute_probabilities(batch), strict=True))
        return _Entailment(*np.array([self._cache[pair] for pair in pairs]).reshape(-1, 2).T)


def _compute_probabilities(pairs: list[tuple[str, str]]) -> np.ndarray:
    import torch

    tokenizer, network = _load_model()
    sides = (
        [template.format(pair[side]) for pair in pairs] for side, template in enumerate(_TEMPLATES)
    )
    inputs = tokenizer(
        *sides, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
    )
    with torch.inference_mode():
        probabilities = network(**inputs.to(network.device)).logits.softmax(dim=1).cpu().numpy()
    return probabilities[
        :, [network.config.label2id[label] for label in ("contradiction", "entailment")]
    ]


@cache
def _load_model() -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification

    try:
        network = load_network(AutoModelForSequenceClassification, ENTAILMENT_MODEL, new_head=False)
        tokenizer = load_tokenizer(ENTAILMENT_MODEL, None)
    except InputError as error:
        raise EntailmentUnavailableError(
            f"Cannot load {ENTAILMENT_MODEL}, so the tagger did without it, and mixes up "
            "neighbouring concepts more. Check the connection to huggingface.co."
        ) from error
    return tokenizer, network


@dataclass(frozen=True)
class ConceptTerms:
    """A concept's normalized name, and its description."""

    name: str
    description: str

    @classmethod
    def from_concept(cls, name: str, description: str) -> "ConceptTerms":
        """Return the terms of the concept `name`."""
        return cls(normalize_name(name.replace("_", " ")), description)

    @property
    def keywords(self) -> set[str]:
        """The name, and the single words between commas. They count even if they are stop words."""
        items = [self.name, *map(normalize_name, self.description.split(","))]
        return {item for item in items if find_words(item) == [item]}

    @property
    def anchors(self) -> list[str]:
        """The name, followed by the words of the description."""
        ignored = get_stop_words() - self.keywords
        description_words = [word for word in find_words(self.description) if word not in ignored]
        return list(dict.fromkeys([self.name, *description_words]))


@dataclass(frozen=True)
class Lexicon:
    """A concept's direction, and scores of at most 1 for each word of the vocabulary.

    Attributes:
        direction: The concept's unit vector.
        closeness: The word's cosine with the concept.
        synonymy: Its similarity to a synonym of the concept.
        support: The confidence that it, and words like it, are about the concept.
        opposition: The confidence that it is about something else.
    """

    direction: np.ndarray
    closeness: np.ndarray
    synonymy: np.ndarray
    support: np.ndarray
    opposition: np.ndarray


def build_lexicon(
    terms: ConceptTerms,
    passages: Passages,
    encoder: SentenceEncoder,
    entailment_model: EntailmentModel | None,
) -> Lexicon:
    """Score the vocabulary of `passages` for the concept `terms`."""
    vocabulary = np.array(passages.vocabulary, object)
    embeddings = passages.embeddings
    anchors = encoder.embed_words(terms.anchors)
    phrase = encoder.embed_words([": ".join(filter(None, [terms.name, terms.description]))])[0]
    direction = normalize_vectors(
        anchors.mean(axis=0) + _NAME_WEIGHT * anchors[0] + _PHRASE_WEIGHT * phrase
    )
    anchor_weights = np.minimum(anchors @ direction / _FULL_WEIGHT_COSINE, 1)
    to_anchors = embeddings @ anchors.T
    is_keyword = np.isin(vocabulary, list(terms.keywords))
    synonymy, support, opposition = np.zeros((3, len(vocabulary)))

    def compute_closeness() -> np.ndarray:
        return np.maximum(
            ((to_anchors * anchor_weights).max(axis=1) + embeddings @ direction) / 2, 0
        )

    if entailment_model is None:
        return Lexicon(direction, compute_closeness(), 1.0 * is_keyword, support, opposition)
    subject = _select_subject(terms, entailment_model)

    def test_words(indices: np.ndarray) -> None:
        contradiction, support[indices] = entailment_model.predict(
            [(word, subject) for word in vocabulary[indices]]
        )
        opposition[indices] = np.maximum(contradiction - support[indices], 0)

    if len(terms.keywords) <= _SUFFICIENT_WORD_COUNT:
        test_words(
            np.argsort(-passages.bags.sum(axis=0)[1:], kind="stable")[:_COMMON_WORD_COUNT] + 1
        )
        entailing_words = np.flatnonzero(support > _SYNONYM_PROBABILITY)
        synonyms = entailing_words[
            entailment_model.predict(
                [(subject, word) for word in vocabulary[entailing_words]]
            ).entailment
            > _SYNONYM_PROBABILITY
        ]
        members = np.flatnonzero(
            (support > _MEMBER_PROBABILITY) & (embeddings @ direction > _RELATED_COSINE)
        )
        related_embeddings = embeddings[np.union1d(synonyms, members)]
        direction = normalize_vectors(
            direction + 2 * related_embeddings.sum(axis=0) / (len(related_embeddings) + 2)
        )
        synonymy = 2 * (embeddings @ embeddings[synonyms].T).max(axis=1, initial=0.5) - 1

    closeness_values = compute_closeness()
    decisive_words = np.unique(passages.find_best_words(closeness_values))
    test_words(decisive_words := decisive_words[closeness_values[decisive_words] > _NEAR_COSINE])
    # "Puppy" is not about *cats*, but it is about "cats or dogs".
    nearest = to_anchors.argmax(axis=1)
    contradicted_words = decisive_words[
        (opposition[decisive_words] > 0.5) & (nearest[decisive_words] > 0)
    ]
    contradicted_words = contradicted_words[
        to_anchors[contradicted_words].max(axis=1, initial=0) > _VERY_NEAR_COSINE
    ]
    anchor_results = entailment_model.predict(
        [(vocabulary[word], terms.anchors[nearest[word]]) for word in contradicted_words]
    )
    support[contradicted_words] = (
        anchor_results.entailment * anchor_weights[nearest[contradicted_words]]
    )
    opposition[contradicted_words] = np.maximum(
        anchor_results.contradiction - anchor_results.entailment, 0
    )
    support[is_keyword] = 1
    synonymy[is_keyword] = 1
    opposition[is_keyword] = 0
    # "Men" is so near "women" that it would share in its support, despite a contradiction.
    retention = 1 - opposition * (closeness_values > _NEAR_COSINE)
    support = _aggregate_support(support, opposition, embeddings)
    return Lexicon(
        direction, closeness_values, retention * synonymy, retention * support, opposition
    )


def _aggregate_support(
    support: np.ndarray, opposition: np.ndarray, embeddings: np.ndarray
) -> np.ndarray:
    """Return each word's support as a mean over the tested words near it.

    That outvotes isolated errors of the entailment model, and covers the untested words.
    """
    tested_words = np.flatnonzero(support + opposition)
    similarity = np.minimum(embeddings @ embeddings[tested_words].T, _VERY_NEAR_COSINE)
    votes = np.exp((similarity - _UNIT_VOTE_COSINE) / _VOTE_SCALE)
    return votes @ support[tested_words] / (votes.sum(axis=1) + 1) * embeddings.any(axis=1)


def _select_subject(terms: ConceptTerms, entailment_model: EntailmentModel) -> str:
    """Return the name, or the description if the name is a code such as "topic 3"."""
    if terms.description and len(terms.keywords) <= _SUFFICIENT_WORD_COUNT:
        (contradiction,) = entailment_model.predict([(terms.description, terms.name)]).contradiction
        if contradiction > 0.5 or any(map(str.isdigit, terms.name)):
            return terms.description
    return terms.name
