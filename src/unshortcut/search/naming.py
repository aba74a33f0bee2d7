"""Short names for candidates, which change little from one sample of texts to another."""

import re
import unicodedata
from collections.abc import Mapping

MAX_NAME_WORD_COUNT = 3
STEM_LENGTH = 4
MIN_RELATIVE_FREQUENCY = 0.25  # rarer members of a cluster vary too much between samples


def build_keyword_name(frequencies: Mapping[str, int]) -> str:
    """Return a name such as `he/his/him`, from the document frequency of each keyword."""
    keywords = sorted(frequencies, key=lambda keyword: (-frequencies[keyword], keyword))
    min_frequency = MIN_RELATIVE_FREQUENCY * frequencies[keywords[0]]
    keywords = [keyword for keyword in keywords if frequencies[keyword] >= min_frequency]
    keywords = [keywords[0], *(keyword for keyword in keywords[1:] if " " not in keyword)]
    # One form of each word suffices, as "health" does beside "healthcare".
    keywords = list({keyword[:STEM_LENGTH]: keyword for keyword in keywords[::-1]}.values())
    keywords.sort(key=lambda keyword: (-frequencies[keyword], keyword))
    # The order by length is stable where two frequencies are close.
    keywords = sorted(keywords[:MAX_NAME_WORD_COUNT], key=len)
    descriptions = list(map(describe_term, keywords))
    if descriptions != keywords:  # "left double quotation mark" and its right form get one name
        descriptions = [re.sub("^(left|right) ", "", description) for description in descriptions]
    return "/".join(dict.fromkeys(descriptions))


def describe_term(term: str) -> str:
    """Return `term`, or the Unicode name of a punctuation mark or an invisible character."""
    if len(term) == 1 and unicodedata.category(term)[0] in "PZC":
        return unicodedata.name(term, f"U+{ord(term):04X}").lower()
    return term
