"""Which words and word pairs a text contains, as a sparse Boolean matrix."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy.sparse import csc_array, csr_array

from unshortcut.data.words import count_terms, find_words
from unshortcut.errors import InputError


@dataclass(frozen=True)
class Vocabulary:
    """The n-grams of a linear model, in column order."""

    terms: list[str]
    ngrams: int

    @classmethod
    def fit_transform(
        cls, texts: Sequence[str], ngrams: int, size: int
    ) -> tuple["Vocabulary", csr_array]:
        """Select the `size` terms that are in the most `texts`, and return their matrix too."""
        terms, matrix = _count_common_terms(map(_build_analyzer(ngrams), texts))
        return cls(terms[:size], ngrams), csr_array(matrix[:, :size])

    def transform(self, texts: Sequence[str]) -> csr_array:
        """Return the Boolean matrix of texts by terms."""
        return self._encoder.transform(map(_build_analyzer(self.ngrams), texts))

    @cached_property
    def _encoder(self) -> "PresenceEncoder":
        return PresenceEncoder(self.terms)


class PresenceEncoder:
    """Encodes bags of terms as a Boolean matrix. Construction takes time for each term."""

    def __init__(self, terms: Sequence[str]) -> None:
        """Use one column for each of `terms`, in order."""
        from sklearn.feature_extraction.text import CountVectorizer

        self._counter = CountVectorizer(analyzer=list, vocabulary=terms, binary=True).fit([])

    def transform(self, bags: Iterable[Collection[str]]) -> csr_array:
        """Return the matrix of `bags` by terms."""
        return csr_array(self._counter.transform(bags), dtype=bool)


def find_common_terms(bags: Iterable[Collection[str]]) -> list[str]:
    """Return the terms that are in at least two of `bags`, the most frequent first."""
    return _count_common_terms(bags)[0]


def _count_common_terms(bags: Iterable[Collection[str]]) -> tuple[list[str], csc_array]:
    terms, matrix = count_terms(bags, min_count=2)
    if not terms:
        raise InputError(
            "No usable word occurs in two training texts. Check the text column, or add rows."
        )
    return terms, matrix


def _build_analyzer(ngrams: int) -> Callable[[str], list[str]]:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(
        tokenizer=find_words, token_pattern=None, lowercase=False, ngram_range=(1, ngrams)
    ).build_analyzer()
