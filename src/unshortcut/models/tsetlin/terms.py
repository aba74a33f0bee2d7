"""A text's terms: its words, marked where a negation governs them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from sys import intern

from unshortcut.data.words import WORD, normalize_word

NOT = "not_"
_CACHE_SIZE = 30_000
_SCOPE = 3  # words
_NEGATIONS = frozenset(
    {"not", "no", "never", "cannot", "without", "nothing", "neither", "nor", "hardly", "barely"}
)
_SCOPE_ENDS = frozenset([*".,;:!?()\n", "but"])
_TOKEN = re.compile(rf"{WORD.pattern}|[.,;:!?()\n]")


def iter_term_spans(text: str, negation: bool) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each term of `text` with the span of its word."""
    remaining_scope = 0
    for match in (_TOKEN if negation else WORD).finditer(text):
        word = normalize_word(match[0])
        if negation and word in _SCOPE_ENDS:
            remaining_scope = 0
            if word != "but":
                continue
        if negation and (word in _NEGATIONS or word.endswith("n't")):
            remaining_scope = _SCOPE
        elif remaining_scope:
            word = NOT + word
            remaining_scope -= 1
        yield word, match.span()


@lru_cache(maxsize=_CACHE_SIZE)
def extract_terms(text: str, negation: bool, word_pairs: bool) -> frozenset[str]:
    """Return the terms of `text`. The runs and folds of a study share this function's cache."""
    terms = [intern(term) for term, _ in iter_term_spans(text, negation)]
    pairs = map(join_pair, pairwise(terms)) if word_pairs else ()
    return frozenset([*terms, *map(intern, pairs)])


def join_pair(terms: Iterable[str]) -> str:
    """Return the term for two adjacent `terms`."""
    return " ".join(map(strip_negation, terms))


def split_term(term: str) -> list[str]:
    """Return the words of `term`."""
    return strip_negation(term).split(" ")


def strip_negation(term: str) -> str:
    """Return `term` without the prefix `NOT`."""
    return term.removeprefix(NOT)
