"""Tagging concepts from their names and descriptions, on this machine.

Each sentence is scored by its own vector and by its words, and a text by its best sentence. The
weights were fitted on the development sets by benchmarks/tagging/weights.py; see
docs/benchmarks.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit

from unshortcut.concepts.correction import Correction
from unshortcut.concepts.encoder import (
    DEFAULT_ENCODER,
    LARGER_ENCODER,
    MULTILINGUAL_ENCODER,
    SentenceEncoder,
    normalize_vectors,
)
from unshortcut.concepts.lexicon import (
    ConceptTerms,
    EntailmentModel,
    EntailmentUnavailableError,
    Lexicon,
    build_lexicon,
)
from unshortcut.concepts.passages import Passages
from unshortcut.data.words import get_stop_words
from unshortcut.errors import InputError

# A weight for each of `SIGNALS`. The fitted constant is raised by 0.25 for the English encoders and
# by 0.4 for the multilingual one, which was more accurate on the development sets. Only the English
# encoders use the entailment model. For the others, the weight of "opposition" is set by hand,
# since the development tasks ask for one concept at a time, and so have no competing concept.
WEIGHTS = {
    DEFAULT_ENCODER: (-3.15, 4.6, 1.8, -1.8, 0.9, 3.5, -4.9, -0.3, 1.4),
    LARGER_ENCODER: (-3.05, 3.8, 2.0, -0.3, 1.1, 3.3, -4.4, -0.5, 1.6),
    MULTILINGUAL_ENCODER: (-2.5, 3.1, 4.5, -2.0, 1.1, 0, -3.0, -0.5, 2.2),
}
OTHER_WEIGHTS = (-2.0, 5.2, 2.7, -4.0, 0.8, 0, -4.3, -0.2, 2.8)
_MIN_WORD_STRENGTH = 0.15  # a word less similar than this is not shown
# The weights were fitted where unrelated words have a cosine of about 0.3.
_MAX_BASELINE_COSINE = 0.6
_REPORTED_WORD_COUNT = 3
_ENTAILMENT_MODEL = EntailmentModel()
SIGNALS = (
    *("constant", "direction", "closeness", "opposition", "synonymy", "support"),
    *("domain", "length", "feedback"),
)
# With this many passages, and this many confident tags, what is learnt from them counts half.
_PRIOR_PASSAGE_COUNT = 200
_PRIOR_TAG_COUNT = 10
_MAX_PASSAGE_COUNT = 20  # in a text, beyond which its length no longer raises the bar


@dataclass(frozen=True)
class LocalTags:
    """The local tagger's result for one concept."""

    present: pl.Series
    words: pl.Series  # behind each tag, the closest first; empty where the concept is absent
    logits: np.ndarray
    notes: tuple[str, ...]


def tag_locally(
    encoder: SentenceEncoder,
    texts: Sequence[str],
    concepts: Mapping[str, str],
    examples: pl.DataFrame | None = None,
    *,
    held_out: bool = False,
) -> dict[str, LocalTags]:
    """Tag `texts` with each of `concepts`.

    Args:
        encoder: The sentence encoder.
        texts: The texts.
        concepts: The description of each concept, by name.
        examples: The column `text`, and a Boolean column for any of the concepts.
        held_out: Whether to keep each text's own example out of its tag.
    """
    if encoder.name not in WEIGHTS and (cosine := encoder.baseline_cosine) > _MAX_BASELINE_COSINE:
        raise InputError(
            f"The encoder {encoder.name} gives even unrelated words a cosine of {cosine:.2f}, so "
            f"the tagger cannot tell from it what a text is about. Use {DEFAULT_ENCODER}, or "
            f"{MULTILINGUAL_ENCODER} for other languages."
        )
    all_texts = [*texts, *([] if examples is None else examples["text"])]
    concept_terms = [
        ConceptTerms.from_concept(name, description) for name, description in concepts.items()
    ]
    ignored = get_stop_words().difference(*(terms.keywords for terms in concept_terms))
    passages = Passages(encoder, all_texts, ignored)
    entailment_model = (
        _ENTAILMENT_MODEL if encoder.name in (DEFAULT_ENCODER, LARGER_ENCODER) else None
    )
    weights = WEIGHTS.get(encoder.name, OTHER_WEIGHTS)
    notes = tuple(encoder.notes)
    try:
        lexicons = _build_lexicons(concept_terms, passages, encoder, entailment_model)
    except EntailmentUnavailableError as error:
        weights = OTHER_WEIGHTS
        notes = (*notes, str(error))
        lexicons = _build_lexicons(concept_terms, passages, encoder, None)
    tags = {}
    correction = None
    for name, lexicon in zip(concepts, lexicons, strict=True):
        columns = compute_signals(passages, lexicon, np.array(weights))
        logits = passages.reduce_by_text(scores := columns @ weights)
        if examples is not None and name in examples.columns and examples[name].count():
            correction = correction or Correction(passages)
            logits = correction.compute_logits(
                columns, scores, examples[name], all_texts if held_out else None
            )
        logits = logits[: len(texts)]
        word_lists = _find_indicative_words(passages, lexicon, logits > 0)
        tags[name] = LocalTags(pl.Series(name, logits > 0), word_lists, logits, notes)
    return tags


def _build_lexicons(
    concept_terms: list[ConceptTerms],
    passages: Passages,
    encoder: SentenceEncoder,
    entailment_model: EntailmentModel | None,
) -> list[Lexicon]:
    if entailment_model:
        return [
            build_lexicon(terms, passages, encoder, entailment_model) for terms in concept_terms
        ]
    # Without that model, a word counts for the nearest concept, and for any that lists it.
    lexicons = [build_lexicon(terms, passages, encoder, None) for terms in concept_terms]
    nearest = np.max([lexicon.closeness for lexicon in lexicons], axis=0, initial=0)
    return [
        replace(lexicon, opposition=(lexicon.closeness < nearest) * (1 - lexicon.synonymy))
        for lexicon in lexicons
    ]


def _find_indicative_words(passages: Passages, lexicon: Lexicon, present: np.ndarray) -> pl.Series:
    strength = lexicon.closeness * (1 - lexicon.opposition)
    strength += (lexicon.synonymy + lexicon.support) / 4
    bags = passages.bags
    word_lists = [list[str]() for _ in present]
    for row in np.flatnonzero(present):
        word_indices = bags.indices[bags.indptr[row] : bags.indptr[row + 1]]
        best = word_indices[
            np.argsort(-strength[word_indices], kind="stable")[:_REPORTED_WORD_COUNT]
        ]
        min_strength = max(_MIN_WORD_STRENGTH, 0.6 * strength[best[0]])
        word_lists[row] = [
            passages.vocabulary[word] for word in best if strength[word] >= min_strength
        ]
    return pl.Series(word_lists, dtype=pl.List(pl.String))


def compute_signals(passages: Passages, lexicon: Lexicon, weights: np.ndarray) -> np.ndarray:
    """Return a row for each passage, and a column for each of `SIGNALS`."""
    vectors = passages.vectors
    closest = passages.find_best_words(lexicon.closeness)
    shrinkage = len(vectors) / (len(vectors) + _PRIOR_PASSAGE_COUNT)
    domain = normalize_vectors(vectors.sum(axis=0))
    direct = np.column_stack(
        [
            np.ones(len(vectors)),
            vectors @ lexicon.direction,
            lexicon.closeness[closest],
            # "The dog barked" is near *cats* only because of a word that is about something else.
            (lexicon.closeness * lexicon.opposition)[closest],
            passages.reduce_max(lexicon.synonymy),
            passages.reduce_max(lexicon.support),
            # Every restaurant review is somewhat near *service*, for being about a restaurant.
            shrinkage * (vectors @ domain) * (domain @ lexicon.direction),
            # The more sentences a text has, the likelier it is that one comes near by chance.
            np.log(np.minimum(passages.passage_counts, _MAX_PASSAGE_COUNT)),
        ]
    )
    return np.column_stack(
        [direct, shrinkage * _score_by_class_means(vectors, direct @ weights[:-1])]
    )


def _score_by_class_means(vectors: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Score by a nearest-mean classifier that is fitted on `logits`. Its means score 1 apart."""
    positive_weights = expit(2 * logits)
    negative_weights = expit(-2 * logits)
    positive_count = positive_weights[logits > 0].sum()
    negative_count = negative_weights[logits < 0].sum()
    if not positive_count or not negative_count:
        return np.zeros(len(logits))
    means = np.array(
        [weights @ vectors / weights.sum() for weights in (positive_weights, negative_weights)]
    )
    difference = means[0] - means[1]
    min_count = min(positive_count, negative_count)
    return (
        (vectors - means.mean(axis=0))
        @ difference
        / max(difference @ difference, 1e-3)
        * min_count
        / (min_count + _PRIOR_TAG_COUNT)
    )
