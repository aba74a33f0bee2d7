"""Formats, unusual characters and lengths."""

import numpy as np

from unshortcut.concepts.packs import load_pack
from unshortcut.concepts.rules import LengthRule, RegexRule, Rule
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.corpus import Corpus
from unshortcut.search.naming import describe_term
from unshortcut.search.settings import SEARCH

LENGTH_QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
# Characters that form no token, or that tokenization replaces.
_UNTOKENIZED_CHARACTER = r"[\p{Z}\p{C}\u2019--[ \n]]"


def generate_formats(corpus: Corpus) -> CandidateSet:
    """Propose the members of the pack `format`, invisible characters, and length thresholds."""
    rules: dict[str, Rule] = dict(load_format_rules())
    characters = corpus.texts.str.extract_all(_UNTOKENIZED_CHARACTER).list.unique()
    for character, row_count in sorted(characters.explode().drop_nulls().value_counts().rows()):
        if row_count >= SEARCH.min_row_count:
            rules[describe_term(character)] = RegexRule(f"\\x{{{ord(character):X}}}")
    lengths = corpus.texts.str.len_chars().to_numpy()
    for quantile in LENGTH_QUANTILES:
        length = int(float(f"{np.quantile(lengths, quantile):.2g}"))
        if quantile < 0.5:
            rules[f"under {length:,} characters"] = LengthRule("under", length)
        else:
            rules[f"over {length:,} characters"] = LengthRule("over", length)
    return CandidateSet.from_rules(corpus, "form", rules)


def load_format_rules() -> dict[str, RegexRule]:
    """Return a rule for each member of the pack `format`, by name."""
    patterns = load_pack("format").lexicon.members
    return {name: RegexRule(str(pattern)) for name, pattern in patterns.items()}
