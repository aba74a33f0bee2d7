"""Each word's nearest words, for the feature extension of Yadav et al. 2021."""

import gzip
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from unshortcut.concepts.encoder import normalize_vectors
from unshortcut.errors import InputError

_WORDS_PER_BLOCK = 1000
_MIN_COSINE = 0.5


def find_neighbours(words: Sequence[str], vectors: np.ndarray, count: int) -> dict[str, list[str]]:
    """Return up to `count` neighbours of each word, whose cosine is at least `_MIN_COSINE`."""
    vectors = normalize_vectors(vectors)
    neighbours = {}
    for start in range(0, len(words), _WORDS_PER_BLOCK):
        cosines = vectors[start : start + _WORDS_PER_BLOCK] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        for word, similarities in zip(words[start:], cosines, strict=False):
            related = np.flatnonzero(similarities >= _MIN_COSINE)
            closest = related[np.argsort(-similarities[related], kind="stable")[:count]]
            neighbours[word] = sorted(words[other] for other in closest)
    return neighbours


def read_vectors(path: Path, vocabulary: Collection[str]) -> tuple[list[str], np.ndarray]:
    """Read the vectors of `vocabulary` from a file in GloVe's text format, gzipped or not."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    try:
        with path.open("rb") as raw:
            is_gzipped = raw.read(2) == b"\x1f\x8b"
        with (gzip.open if is_gzipped else open)(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, start=1):
                fields = line.split()
                if not fields or (number == 1 and len(fields) == 2):  # word2vec's sizes
                    continue
                width = width or len(fields) - 1
                # Some of GloVe's entries hold a space, so the word is what precedes the numbers.
                word = " ".join(fields[:-width]).lower()
                if not word or (word in vocabulary and word not in vectors):
                    vectors[word] = _parse_vector(fields[1:], width, f"{path}, line {number}")
    except (OSError, EOFError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or not UTF-8 text"
        raise InputError(f"Cannot read the vectors {path}: {reason}. Check the file.") from None
    if len(vectors) < 2:
        raise InputError(
            f"{path} has no vectors for the words of these texts. Give a file in GloVe's text "
            "format, in their language."
        )
    return list(vectors), np.array(list(vectors.values()))


def _parse_vector(fields: list[str], width: int, where: str) -> np.ndarray:
    try:
        numbers = np.array(fields, np.float32)
    except ValueError:
        numbers = np.empty(0, np.float32)
    if not width or len(numbers) != width or not np.isfinite(numbers).all():
        raise InputError(
            f"{where} is not a word followed by {width or 'its'} numbers, with spaces between "
            "them. Give a file in GloVe's text format."
        )
    return numbers
