"""The words of bag-of-words models, word statistics and masking. Stored models depend on them."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

MASK = "[MASK]"
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han: written without spaces, so one by one
# \w leaves out combining marks, which would cut decomposed accents and Indic words to pieces.
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
WORD = re.compile(rf"{re.escape(MASK)}|[{UNSPACED}]|{_LETTER}+(?:['\u2019]{_LETTER}+)*")
_ASCII_WORD = re.compile(r"\w+(?:'\w+)*", re.ASCII)  # `WORD` for ASCII, several times faster


def normalize_word(word: str) -> str:
    """Return `word` in lower case, with a straight apostrophe."""
    return word.lower().replace("\u2019", "'")


def find_words(text: str) -> list[str]:
    """Return the normalized words of `text`."""
    if text.isascii() and MASK not in text:
        return _ASCII_WORD.findall(text.lower())
    return [normalize_word(word) for word in WORD.findall(text)]


@cache
def get_stop_words() -> frozenset[str]:
    """Return the English function words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS


def count_terms(bags: Iterable[Iterable[Any]], min_count: int) -> tuple[list[Any], Any]:
    """Return the terms in at least `min_count` bags, the most frequent first, and their matrix."""
    from scipy.sparse import csc_array
    from sklearn.feature_extraction.text import CountVectorizer

    bags = list(bags)
    vectorizer = CountVectorizer(analyzer=list, binary=True, min_df=min_count)
    try:
        matrix = csc_array(vectorizer.fit_transform(bags), dtype=bool)
    except ValueError:  # how the library says that no term is that common
        return [], csc_array((len(bags), 0), dtype=bool)
    terms = sorted(vectorizer.vocabulary_)
    order = np.argsort(-np.diff(matrix.indptr), kind="stable")
    return [terms[column] for column in order], matrix[:, order]
