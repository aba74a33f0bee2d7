"""The packs of identities, personal names and locations, as wholes and by group."""

import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.packs import load_packs, select_group
from unshortcut.concepts.rule_tags import build_mask
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.corpus import Corpus

WORD_PACKS = ("identity", "names", "places")


def generate_packs(corpus: Corpus) -> CandidateSet:
    """Propose each of `WORD_PACKS`, and each of its groups."""
    concepts = []
    columns = []
    for pack in load_packs(WORD_PACKS):
        pack_mentions = pack.lexicon.find_mentions(corpus.texts)
        for part in [pack, *(select_group(pack, group) for group in pack.lexicon.groups)]:
            rows = pack_mentions.filter(pl.col("member").is_in(list(part.lexicon.members)))["row"]
            concepts.append(Concept.from_candidate(part.name, "pack", part.rule))
            columns.append(build_mask(rows, corpus.texts))
    return CandidateSet.from_columns(concepts, columns, len(corpus.texts))
