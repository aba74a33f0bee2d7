"""The document-term matrix of some texts, over words and phrases. It does not use labels."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from unshortcut.concepts.encoder import SentenceEncoder, normalize_vectors
from unshortcut.concepts.tokens import find_proper_names, to_lowercase, tokenize
from unshortcut.data.text_pairs import SEGMENTS, Segment, get_segment, has_pairs
from unshortcut.search.settings import SEARCH
from unshortcut.search.vocabulary import UNSPACED_PATTERN, find_function_words, split_words


class _NgramCounts(NamedTuple):
    """The frequent n-grams of one length, by decreasing document frequency."""

    ids: np.ndarray  # for each token, the n-gram that starts there, or -1
    matrix: sparse.csc_array  # texts by n-grams
    first_positions: np.ndarray  # a token at which each n-gram starts

    @property
    def frequencies(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)


@dataclass(frozen=True)
class Corpus:
    """Texts with their terms.

    Attributes:
        texts: The texts.
        terms: Single words by decreasing frequency, and then phrases.
        term_lengths: The number of words in each term.
        matrix: Whether each text, a row, has each term, a column.
        is_fragment: Whether a term occurs almost only inside a longer phrase or word.
        is_collocation: Whether a phrase accounts for much of its rarest word's use.
        has_function_edge: Whether a term starts or ends with a function word, or is one.
        encoder: The source of the embeddings, if there is one.
        segment: If set, a pair has a term only if this segment has it and the other lacks it.
    """

    texts: pl.Series
    terms: list[str]
    term_lengths: np.ndarray
    matrix: sparse.csc_array
    is_fragment: np.ndarray
    is_collocation: np.ndarray
    has_function_edge: np.ndarray
    encoder: SentenceEncoder | None
    segment: Segment | None = None

    @classmethod
    def from_texts(cls, texts: pl.Series, encoder: SentenceEncoder | None = None) -> Self:
        """Count the words and phrases of `texts`."""
        token_lists = split_words(texts)
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), token_lists.list.len().to_numpy())
        tokens = token_lists.explode().drop_nulls()
        keys = tokens.cast(pl.Enum(tokens.unique().sort())).to_physical().to_numpy()
        positions = np.arange(len(keys))
        unigrams = _count_ngrams(keys, positions, rows, len(texts), SEARCH.max_word_count)
        words = tokens.gather(unigrams.first_positions)
        is_function_word = find_function_words(words, unigrams.frequencies)

        levels = [unigrams]
        terms = [words]
        containments = []
        is_collocation = [np.zeros(len(words), bool)]
        has_function_edge = [is_function_word]
        is_word = np.append(words.str.contains(r"^\w").to_numpy(), False)
        ids = np.where(is_word[unigrams.ids], unigrams.ids, -1)
        for length in range(2, SEARCH.max_phrase_length + 1):
            # A phrase can be frequent only if its prefix and its suffix are.
            positions = np.flatnonzero((ids[:-1] >= 0) & (ids[1:] >= 0) & (rows[:-1] == rows[1:]))
            keys = ids[positions].astype(np.int64) * SEARCH.max_word_count + ids[positions + 1]
            level = _count_ngrams(keys, positions, rows, len(texts), SEARCH.max_phrase_count)
            prefixes = ids[level.first_positions]
            suffixes = ids[level.first_positions + 1]
            parts = np.concatenate([prefixes, suffixes])
            phrases = np.tile(np.arange(len(prefixes)), 2)
            coverages = level.frequencies[phrases] / levels[-1].frequencies[parts]
            containments.append(np.array([parts, phrases])[:, coverages >= SEARCH.containment])
            word_ids = unigrams.ids[level.first_positions[:, None] + np.arange(length)]
            min_frequencies = unigrams.frequencies[word_ids].min(axis=1)
            terms.append(_join_words(terms[-1].gather(prefixes), words.gather(word_ids[:, -1])))
            is_collocation.append(level.frequencies >= SEARCH.collocation_ratio * min_frequencies)
            has_function_edge.append(is_function_word[word_ids[:, [0, -1]]].any(axis=1))
            levels.append(level)
            ids = level.ids

        all_terms = pl.concat(terms)
        matrix = sparse.hstack([level.matrix for level in levels], format="csc")
        matrix, is_subword = _match_unspaced_terms(texts, all_terms, matrix)
        # Two segmentations of one string give the same term.
        indices = np.flatnonzero(~is_subword & all_terms.is_first_distinct().to_numpy())
        return cls(
            texts,
            all_terms.gather(indices).to_list(),
            np.repeat(np.arange(len(terms)) + 1, list(map(len, terms)))[indices],
            matrix[:, indices],
            _find_fragments(containments, has_function_edge)[indices],
            np.concatenate(is_collocation)[indices],
            np.concatenate(has_function_edge)[indices],
            encoder,
        )

    @cached_property
    def segment_corpora(self) -> dict[Segment, "Corpus"]:
        """A corpus for each segment if the texts are pairs, and otherwise none."""
        if not has_pairs(self.texts):
            return {}
        segments = pl.concat(get_segment(self.texts, segment).fill_null("") for segment in SEGMENTS)
        corpus = Corpus.from_texts(segments, self.encoder)
        first = corpus.matrix[: len(self.texts)]
        second = corpus.matrix[len(self.texts) :]
        matrices = sparse.csc_array(first > second), sparse.csc_array(second > first)
        return {
            segment: replace(corpus, texts=self.texts, matrix=matrix, segment=segment)
            for segment, matrix in zip(SEGMENTS, matrices, strict=True)
        }

    def get_segment_corpus(self, segment: Segment | None) -> "Corpus":
        """Return the corpus of `segment`, or this one for None."""
        return self.segment_corpora[segment] if segment else self

    @cached_property
    def frequencies(self) -> np.ndarray:
        """The number of texts that have each term."""
        return np.diff(self.matrix.indptr)

    @cached_property
    def term_indices(self) -> dict[str, int]:
        """The column of each term."""
        return {term: index for index, term in enumerate(self.terms)}

    @cached_property
    def is_alphanumeric(self) -> np.ndarray:
        """Whether each term has a letter or a digit."""
        return pl.Series(self.terms, dtype=pl.String).str.contains(r"[\p{L}\p{N}]").to_numpy()

    @cached_property
    def is_function_word(self) -> np.ndarray:
        """Whether each term is a single function word or punctuation mark."""
        return self.has_function_edge & (self.term_lengths == 1)

    @cached_property
    def is_proper_name(self) -> np.ndarray:
        """Whether every word of a term is usually capitalized within a sentence."""
        names = set(find_proper_names(self.texts))
        return np.array([names.issuperset(term.split()) for term in self.terms], bool)

    @cached_property
    def length_scales(self) -> np.ndarray:
        """The factor by which a linear rule scales each text's sum of weights."""
        token_counts = tokenize(self.texts).list.n_unique().to_numpy()
        return 1 / np.sqrt(np.maximum(token_counts, 1))

    @cached_property
    def embedded_indices(self) -> np.ndarray:
        """The terms that have an embedding: the most frequent words, and then collocations."""
        if self.encoder is None:
            return np.zeros(0, int)
        indices = np.argsort(-self.frequencies, kind="stable")
        indices = indices[self.is_alphanumeric[indices]]
        words = indices[self.term_lengths[indices] == 1]
        phrases = indices[self.is_collocation[indices] & ~self.is_fragment[indices]]
        return np.concatenate(
            [words[: SEARCH.embedded_word_count], phrases[: SEARCH.embedded_phrase_count]]
        )

    def start_embedding(self) -> Future[np.ndarray]:
        """Start to compute `embeddings` in another thread, while the caller does other work."""
        return self._embedding_task

    @cached_property
    def embeddings(self) -> np.ndarray:
        """A unit vector for each of `embedded_indices`."""
        return normalize_vectors(self._embedding_task.result() @ self._whitening)

    @cached_property
    def _whitening(self) -> np.ndarray:
        return compute_whitening(self._embedding_task.result())

    @cached_property
    def _embedding_task(self) -> Future[np.ndarray]:
        if self.encoder is not None:
            self.encoder.load()  # imports from two threads can deadlock
        terms = [self.terms[index] for index in self.embedded_indices]
        executor = ThreadPoolExecutor(1)
        task = executor.submit(self._encode, terms)
        executor.shutdown(wait=False)
        return task

    def embed(self, terms: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each of `terms`. Unrelated terms have a cosine near 0."""
        indices = [self._embedding_rows.get(term, -1) for term in terms]
        if indices and min(indices) >= 0:
            return self.embeddings[indices]
        return normalize_vectors(self._encode(terms) @ self._whitening)

    @cached_property
    def _embedding_rows(self) -> dict[str, int]:
        return {self.terms[index]: row for row, index in enumerate(self.embedded_indices)}

    def _encode(self, terms: Sequence[str]) -> np.ndarray:
        if self.encoder is None:
            return np.zeros((len(terms), 1), np.float32)
        return self.encoder.embed_words(terms)

    def find_rows(self, term_indices: Sequence[int]) -> np.ndarray:
        """Return a mask of the texts that have any of the terms at `term_indices`."""
        mask = np.zeros(len(self.texts), bool)
        for index in term_indices:
            mask[get_column_rows(self.matrix, index)] = True
        return mask


def compute_whitening(vectors: np.ndarray) -> np.ndarray:
    """Return a matrix that shrinks the dominant directions of `vectors`, if they have too few.

    A multilingual encoder puts the words of one language into a small subspace, in which unrelated
    words have high cosines. After whitening, one threshold serves every encoder and language.
    """
    if len(vectors) < 10 * SEARCH.min_effective_dimension:  # too few to estimate the directions
        return np.eye(vectors.shape[1], dtype=np.float32)
    variances, directions = np.linalg.eigh(vectors.T @ vectors)
    variances = np.maximum(variances, 1e-9)
    for limit in variances[::-1]:
        limited = np.minimum(variances, limit)
        if limited.sum() ** 2 >= SEARCH.min_effective_dimension * (limited**2).sum():
            break
    return (directions * np.sqrt(limited / variances)).astype(np.float32)


def get_column_rows(matrix: sparse.csc_array, column: int) -> np.ndarray:
    """Return the rows in which `column` of `matrix` has an entry."""
    return matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]


def _count_ngrams(
    keys: np.ndarray, positions: np.ndarray, rows: np.ndarray, text_count: int, max_count: int
) -> _NgramCounts:
    """Count the n-grams that start at the tokens `positions`, and that `keys` identify."""
    _, first_indices, columns = np.unique(keys, return_index=True, return_inverse=True)
    shape = text_count, len(first_indices)
    matrix = sparse.csc_array((np.ones(len(keys), bool), (rows[positions], columns)), shape)
    frequencies = np.diff(matrix.indptr)
    count = min(max_count, int((frequencies >= SEARCH.min_document_frequency).sum()))
    selected_columns = np.argsort(-frequencies, kind="stable")[:count]
    ids_by_column = np.full(len(first_indices), -1, np.int32)
    ids_by_column[selected_columns] = np.arange(count)
    ids = np.full(len(rows), -1, np.int32)
    ids[positions] = ids_by_column[columns]
    first_positions = positions[first_indices[selected_columns]]
    return _NgramCounts(ids, matrix[:, selected_columns], first_positions)


def _find_fragments(
    containments: Sequence[np.ndarray], has_function_edge: Sequence[np.ndarray]
) -> np.ndarray:
    """Return which terms are parts of a longer phrase.

    One function word does not make a phrase, so "Lisbon" is no fragment of "in Lisbon".

    Args:
        containments: For each length, the indices of terms, and of the phrases with one more word
            that nearly all their texts have.
        has_function_edge: The mask of the terms of each length.
    """
    is_fragment = [np.zeros(len(mask), bool) for mask in has_function_edge]
    for level, (parts, phrases) in reversed(list(enumerate(containments))):
        is_complete = ~has_function_edge[level + 1] | is_fragment[level + 1] | (level > 0)
        is_fragment[level][parts[is_complete[phrases] | has_function_edge[level][parts]]] = True
    return np.concatenate(is_fragment)


def _join_words(prefixes: pl.Series, words: pl.Series) -> pl.Series:
    phrases = prefixes + " " + words
    return phrases.str.replace(f"({UNSPACED_PATTERN}) | ({UNSPACED_PATTERN})", "${1}${2}")


def _match_unspaced_terms(
    texts: pl.Series, terms: pl.Series, matrix: sparse.csc_array
) -> tuple[sparse.csc_array, np.ndarray]:
    """Recount the terms of scripts without spaces as substrings, which is how keywords match.

    Returns:
        The new matrix, and a mask of the terms whose matches are mostly parts of other words.
    """
    is_unspaced = terms.str.contains(UNSPACED_PATTERN).to_numpy()
    if not is_unspaced.any():
        return matrix, is_unspaced
    patterns = terms.filter(is_unspaced).unique(maintain_order=True).to_list()
    matches = to_lowercase(texts.fill_null("")).str.extract_many(patterns, overlapping=True)
    occurrences = pl.DataFrame({"term": matches.list.unique()}).with_row_index("row")
    columns = pl.DataFrame({"term": terms}).with_row_index("column")
    entries = occurrences.explode("term").join(columns, on="term").select("row", "column")
    rows, term_indices = entries.to_numpy().astype(np.int32).T
    substrings = sparse.csc_array((np.ones(len(rows), bool), (rows, term_indices)), matrix.shape)
    word_frequencies = np.diff(matrix.indptr)
    substring_frequencies = np.diff(substrings.indptr)
    # Most single characters also form many longer words.
    min_proportions = np.where(terms.str.len_chars() == 1, 0.75, 0.5)
    is_subword = word_frequencies < min_proportions * substring_frequencies
    is_subword |= substring_frequencies == 0
    spaced_matrix = matrix @ sparse.diags_array(~is_unspaced, dtype=bool)
    return sparse.csc_array(spaced_matrix + substrings), is_unspaced & is_subword
