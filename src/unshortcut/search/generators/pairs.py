"""For pairs of texts: comparisons of the two segments, and cues that only one of them has."""

import polars as pl

from unshortcut.concepts.comparisons import compute_word_overlap
from unshortcut.concepts.rules import ContainmentRule, LongerRule, OverlapRule, Rule
from unshortcut.data.text_pairs import SEGMENTS, get_segment
from unshortcut.search.candidates import CandidateSet, build_segment_concept
from unshortcut.search.corpus import Corpus
from unshortcut.search.generators import terms
from unshortcut.search.generators.formats import load_format_rules
from unshortcut.search.generators.structures import infer_structure_rules

OVERLAP_QUANTILES = (0.25, 0.5, 0.75, 0.9)


def generate_comparisons(corpus: Corpus) -> CandidateSet:
    """Propose which segment is longer, their word overlap, and whether one contains the other."""
    overlaps = compute_word_overlap(corpus.texts)
    thresholds = {round(overlaps.quantile(quantile) or 0, 2) for quantile in OVERLAP_QUANTILES}
    rules: list[Rule] = [LongerRule("first")]
    rules += [OverlapRule(threshold) for threshold in sorted(thresholds - {0})]
    rules += [ContainmentRule(segment) for segment in SEGMENTS]
    return CandidateSet.from_rules(corpus, "comparison", {rule.describe(): rule for rule in rules})


def generate_segment_cues(corpus: Corpus) -> CandidateSet:
    """Propose each term, cluster, format and structure as a cue in one segment only."""
    segments = pl.concat(get_segment(corpus.texts, segment) for segment in SEGMENTS).drop_nulls()
    rules = load_format_rules() | infer_structure_rules(segments)
    concepts = [
        build_segment_concept(name, rule, segment)
        for name, rule in rules.items()
        for segment in SEGMENTS
    ]
    term_sets = [
        generate(segment_corpus)
        for segment_corpus in corpus.segment_corpora.values()
        for generate in (terms.generate_words, terms.generate_phrases, terms.generate_clusters)
    ]
    return CandidateSet.concatenate([*term_sets, CandidateSet.from_concepts(corpus, concepts)])
