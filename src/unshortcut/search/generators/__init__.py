"""Candidate generators. Each maps a `Corpus` to a `CandidateSet`, and sees no label."""

# Clusters come last, because they wait for the embeddings.
GENERATORS = {
    "word": "unshortcut.search.generators.terms:generate_words",
    "phrase": "unshortcut.search.generators.terms:generate_phrases",
    "name": "unshortcut.search.generators.terms:generate_names",
    "topic": "unshortcut.search.generators.topics:generate_topics",
    "style": "unshortcut.search.generators.topics:generate_styles",
    "form": "unshortcut.search.generators.formats:generate_formats",
    "structure": "unshortcut.search.generators.structures:generate_structures",
    "pack": "unshortcut.search.generators.packs:generate_packs",
    "family": "unshortcut.search.generators.terms:generate_clusters",
}
PAIR_GENERATORS = {
    "comparison": "unshortcut.search.generators.pairs:generate_comparisons",
    "half": "unshortcut.search.generators.pairs:generate_segment_cues",
}
