"""Texts as sentences, with the vectors of those and of their words."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.data.words import find_words

_BREAK = re.compile(r"(?<=[.!?;])\s+|(?<=[\u3002\uff01\uff1f\uff1b])|\n|<br ?/?>")


class Passages:
    """The sentences of some texts. Every text has at least one."""

    def __init__(
        self, encoder: SentenceEncoder, texts: Sequence[str], ignored: Collection[str]
    ) -> None:
        passage_lists = [
            [part for part in _BREAK.split(text) if find_words(part)] or [text] for text in texts
        ]
        passages = [passage for parts in passage_lists for passage in parts]
        bags = [
            sorted({word for word in find_words(passage) if word not in ignored})
            for passage in passages
        ]
        # The empty word is in every passage, and is near nothing.
        self.vocabulary = ["", *sorted(set().union(*bags))]
        word_indices = {word: index for index, word in enumerate(self.vocabulary)}
        self._words = np.array([word_indices[word] for bag in bags for word in ("", *bag)], int)
        self._word_starts = np.cumsum([0, *(len(bag) + 1 for bag in bags)])
        self._starts = np.cumsum([0, *map(len, passage_lists)])
        counts = np.diff(self._starts)
        self.passage_counts = np.repeat(counts, counts)  # how many passages each one's text has
        self.vectors = encoder.encode(passages)
        self.vectors[[not passage.strip() for passage in passages]] = 0
        self.embeddings = encoder.embed_words(self.vocabulary)
        self.embeddings[0] = 0

    @property
    def bags(self) -> sparse.csr_array:
        """Whether each text has each word."""
        return self._build_bags(self._word_starts[self._starts])

    @property
    def passage_bags(self) -> sparse.csr_array:
        """Whether each passage has each word."""
        return self._build_bags(self._word_starts)

    def _build_bags(self, starts: np.ndarray) -> sparse.csr_array:
        shape = len(starts) - 1, len(self.vocabulary)
        bags = sparse.csr_array((self._words > 0, self._words, starts), shape, copy=True)
        bags.sum_duplicates()
        return bags

    def reduce_max(self, word_values: np.ndarray) -> np.ndarray:
        """Return the maximum of `word_values` over each passage's words."""
        return np.maximum.reduceat(word_values[self._words], self._word_starts[:-1])

    def find_best_words(self, word_values: np.ndarray) -> np.ndarray:
        """Return the word of each passage that has the highest of `word_values`."""
        order = np.argsort(word_values, kind="stable")
        return order[self.reduce_max(np.argsort(order))]

    def reduce_by_text(
        self, passage_values: np.ndarray, reduce: np.ufunc = np.maximum
    ) -> np.ndarray:
        """Reduce `passage_values` to one value per text."""
        return reduce.reduceat(passage_values, self._starts[:-1])
