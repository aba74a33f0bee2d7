"""Unicode normalization and tokenization, which the scan and all rules share."""

import re
from collections.abc import Callable

import polars as pl

from unshortcut.data.words import UNSPACED

# Thai, Lao, Burmese and Khmer, in which a letter takes combining vowels and tone marks.
CLUSTERED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# With the iteration marks and the supplementary Han planes.
UNSPACED_SCRIPTS = UNSPACED + CLUSTERED_SCRIPTS + "\u3005-\u3007\U00020000-\U0003ffff"
_PICTOGRAPH = r"\p{Extended_Pictographic}\p{gcb=Extend}*"
# The grapheme clusters of Unicode Standard Annex 29 that are a flag, an emoji or a keycap.
FLAG_PATTERN = r"\p{Regional_Indicator}{2}"
EMOJI_PATTERN = rf"{FLAG_PATTERN}|{_PICTOGRAPH}(?:\x{{200D}}{_PICTOGRAPH})*|[0-9#*]\x{{20E3}}"
_JOINED_EMOJI = rf"{FLAG_PATTERN}|{_PICTOGRAPH}(?:\x{{200D}}{_PICTOGRAPH})+"
_LETTER = rf"[\w--[{UNSPACED_SCRIPTS}]]"
_SYMBOL = r"[^\s\p{C}\p{M}\p{Emoji_Modifier}][\p{M}\x{E0020}-\x{E007F}]*"
TOKEN_PATTERN = rf"{_LETTER}+(?:'{_LETTER}+)*|{_JOINED_EMOJI}|{_SYMBOL}"


def normalize_texts(texts: pl.Series) -> pl.Series:
    """Return `texts` in NFKC, with straight apostrophes and without variation selectors."""

    def normalize(texts: pl.Series) -> pl.Series:
        texts = texts.str.normalize("NFKC").str.replace_all("[\ufe0e\ufe0f]", "")
        return texts.str.replace_many(["\u2019", "\u02bc", "i\u0307"], ["'", "'", "i"])

    return transform_non_ascii(texts, normalize)


def to_lowercase(texts: pl.Series) -> pl.Series:
    """Return `texts` normalized and in lower case. A word of the result matches as a keyword."""
    return normalize_texts(texts).str.replace_all("\u0130", "i").str.to_lowercase()


def tokenize(texts: pl.Series) -> pl.Series:
    """Return each text's lowercase words, symbols and emoji. Each is a keyword of that text."""
    return to_lowercase(texts.fill_null("")).str.extract_all(TOKEN_PATTERN)


def transform_non_ascii(texts: pl.Series, transform: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `transform`, which must not change an ASCII text, only to the other texts."""
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    return texts if rows.is_empty() else texts.clone().scatter(rows, transform(texts.gather(rows)))


def compute_linear_scores(
    texts: pl.Series, tokens: pl.Series, weights: dict[str, float]
) -> pl.Series:
    """Sum the `weights` of each text's distinct `tokens`, and divide by the root of their number.

    A word of a script without spaces has several tokens, and matches as a substring of `texts`.
    """
    terms = tokens.list.unique(maintain_order=True)
    scales = terms.list.len().clip(1).sqrt()
    unspaced_words = [word for word in weights if re.match(f"[{UNSPACED_SCRIPTS}].", word)]
    if unspaced_words:
        lowercase_texts = to_lowercase(texts.fill_null(""))
        matches = lowercase_texts.str.extract_many(unspaced_words, overlapping=True)
        terms = terms.list.concat(matches).list.unique(maintain_order=True)
    weight = pl.element().replace_strict(weights, default=0.0, return_dtype=pl.Float64)
    return terms.list.eval(weight).list.sum() / scales


def find_proper_names(texts: pl.Series, min_count: int = 3) -> list[str]:
    """Return the lowercase words that are mostly capitalized within a sentence, or follow an @."""

    def count_words(pattern: str) -> dict[str, int]:
        words = texts.str.extract_all(pattern).explode().str.extract(r"(\w+)$")
        return dict(words.drop_nulls().str.to_lowercase().value_counts().iter_rows())

    capitalized_counts = count_words(r"(?:[\p{Ll},] \p{Lu}|@\w)\w+")
    lowercase_counts = count_words(r"(?:^| )\p{Ll}\w+")
    return [
        word
        for word, count in capitalized_counts.items()
        if count >= max(min_count, 2 * lowercase_counts.get(word, 0))
    ]
