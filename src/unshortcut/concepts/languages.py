"""Choosing an encoder for the language of the texts."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import polars as pl

from unshortcut.concepts.encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, SentenceEncoder
from unshortcut.errors import format_values

AUTO = "auto"
_SAMPLE_SIZE = 300
_SAMPLE_LENGTH = 300
_MAX_SORTED_TEXT_COUNT = 100_000
_MIN_MARGIN = 3  # over English, in log-odds
_MIN_BYTE_COUNT = 20  # a shorter text, such as "pizza", needs the margin of one of this size
_NO_LANGUAGE = "zxx"
_MULTILINGUAL_PROPORTION = 0.25
_WARNING_PROPORTION = 0.05


class AutoEncoder(SentenceEncoder):
    """The encoder that the user has named with `setting`, or else one for the texts' languages.

    The languages are detected on first use. Show the `notes` to the user.
    """

    def __init__(
        self, texts: Iterable[str | None], name: str = AUTO, setting: str = "`encoder`"
    ) -> None:
        super().__init__(name)
        self._texts = texts
        self._setting = setting

    @cached_property
    def _non_english(self) -> tuple[float, list[str]]:
        return (0, []) if self._name == MULTILINGUAL_ENCODER else _detect_non_english(self._texts)

    @property
    def name(self) -> str:
        """The user's encoder, or the one that was chosen."""
        if self._name != AUTO:
            return self._name
        return (
            MULTILINGUAL_ENCODER
            if self._non_english[0] >= _MULTILINGUAL_PROPORTION
            else DEFAULT_ENCODER
        )

    @property
    def notes(self) -> list[str]:
        """A note on the languages, unless nearly all texts are English."""
        proportion, languages = self._non_english
        if proportion < _WARNING_PROPORTION:
            return []
        observation = (
            f"About {proportion:.0%} of the texts are not English (they look like "
            f"{format_values(languages, 3)})"
        )
        if self.name == MULTILINGUAL_ENCODER:
            return [
                f"{observation}, so the encoder is {self.name}. It is less accurate than the "
                "English one, and mixes up neighbouring concepts more. Name another with "
                f"{self._setting}."
            ]
        return [
            f"{observation}. Unless the encoder {self.name} knows their language, it misses the "
            f"concepts in them. Set {self._setting} to {MULTILINGUAL_ENCODER} to read about 50 "
            "languages."
        ]


def _detect_non_english(texts: Iterable[str | None]) -> tuple[float, list[str]]:
    """Return the non-English proportion of a sample, and its ISO codes by frequency."""
    import py3langid

    column = texts if isinstance(texts, pl.Series) else pl.Series(list(texts), dtype=pl.String)
    column = column.gather_every(len(column) // _MAX_SORTED_TEXT_COUNT + 1)
    prefixes = column.str.head(_SAMPLE_LENGTH).unique()
    with_letters = prefixes.filter(prefixes.str.contains(r"\p{L}")).sort()
    sample = with_letters.gather_every(len(with_letters) // _SAMPLE_SIZE + 1)
    languages = Counter[str]()
    for text in sample:
        ranked = py3langid.rank(text)
        language, score = ranked[0]
        # The scores add up over the bytes, and so overstate what a long text shows.
        margin = (score - dict(ranked)["en"]) / math.sqrt(max(len(text.encode()), _MIN_BYTE_COUNT))
        if language != _NO_LANGUAGE and margin > _MIN_MARGIN:
            languages[language] += 1
    return languages.total() / max(len(sample), 1), [code for code, _ in languages.most_common()]
