"""Splitting texts into words in any script, and recognizing function words."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import stopwordsiso
from icu4py.breakers import WordBreaker

from unshortcut.concepts.tokens import TOKEN_PATTERN, UNSPACED_SCRIPTS, to_lowercase
from unshortcut.data.words import get_stop_words

UNSPACED_PATTERN = f"[{UNSPACED_SCRIPTS}]"
_UNSPACED_RUN = re.compile(f"{UNSPACED_PATTERN}+")
_LANGUAGE_SAMPLE_SIZE = 200  # of the most frequent words


def split_words(texts: pl.Series) -> pl.Series:
    """Return the lowercase words and punctuation marks of each text.

    Chinese, Japanese, Thai and other scripts without spaces are segmented by ICU's dictionaries.
    """
    texts = texts.fill_null("")
    rows = texts.str.contains(UNSPACED_PATTERN).arg_true()
    if not rows.is_empty():
        segmented_texts = [_UNSPACED_RUN.sub(_split_run, text) for text in texts.gather(rows)]
        texts = texts.clone().scatter(rows, segmented_texts)
    return to_lowercase(texts).str.extract_all(f"{UNSPACED_PATTERN}+|{TOKEN_PATTERN}")


def find_function_words(words: pl.Series, document_frequencies: np.ndarray) -> np.ndarray:
    """Return a mask of the stop words, punctuation marks and single letters among `words`.

    Args:
        words: The vocabulary, by decreasing frequency.
        document_frequencies: The number of texts that have each word.
    """
    language_words = _select_stop_words(words.head(_LANGUAGE_SAMPLE_SIZE), document_frequencies)
    is_stop_word = words.str.replace("'.*", "").is_in(sorted(language_words))
    is_symbol = words.str.contains(rf"^(?:\p{{P}}|[\p{{L}}--{UNSPACED_PATTERN}]|.*n't)$")
    return (is_stop_word | is_symbol).to_numpy()


def contains_term(phrase: str, term: str) -> bool:
    """Return whether the keyword `term` matches within `phrase`."""
    return term in phrase if _UNSPACED_RUN.match(term) else f" {term} " in f" {phrase} "


def _split_run(match: re.Match[str]) -> str:
    return " ".join(WordBreaker(match[0], "und"))


def _select_stop_words(words: pl.Series, document_frequencies: np.ndarray) -> frozenset[str]:
    """Return the stop words of the language whose list covers the most occurrences of `words`."""
    frequencies = dict(zip(words, document_frequencies.tolist(), strict=False))
    # The ISO list for English has content words, such as "great" and "research".
    word_lists: Sequence[frozenset[str]] = [
        get_stop_words() if language == "en" else frozenset(stopwordsiso.stopwords(language))
        for language in sorted(stopwordsiso.langs())
    ]
    return max(
        word_lists,
        key=lambda entries: sum(
            count for word, count in frequencies.items() if word in entries and word.isalpha()
        ),
    )
