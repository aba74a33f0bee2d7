"""The options of a scan, and the parameters of its search."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field

from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.evidence.settings import AuditSettings


class ScanSettings(AuditSettings):
    """What a user can set.

    Attributes:
        budget: The most texts to give to the model.
        max_suspects: The length of the displayed list. It does not limit what is tested.
        output_count: The number of model outputs whose scans share the false positive rate.
    """

    budget: int = Field(DEFAULT_QUERY_BUDGET, ge=100)
    max_suspects: int = Field(10, ge=1, le=100)
    output_count: int = 1

    def remove_exemptions(self) -> Self:
        """Return the settings without `expected`, which a review can overrule after the tests."""
        return self.model_copy(update={"expected": ()})


@dataclass(frozen=True)
class SearchSettings:
    """The parameters of the search."""

    # Vocabulary
    min_row_count: int = 15
    """The rows that a candidate needs, both with it and without it."""
    min_document_frequency: int = 3
    """The texts that a term needs to be a member of a cluster."""
    max_word_count: int = 30_000
    """The size of the vocabulary of single words."""
    max_phrase_count: int = 8_000
    """The size of the vocabulary of phrases, for each length."""
    max_phrase_length: int = 8
    """The words in the longest phrase."""
    embedded_word_count: int = 2_500
    """How many of the most frequent words get an embedding."""
    embedded_phrase_count: int = 300
    """How many of the most frequent collocations get an embedding."""
    collocation_ratio: float = 0.3
    """A collocation's document frequency, as a proportion of its rarest word's."""
    containment: float = 0.9
    """The proportion of a set of rows or characters from which it counts as inside another."""

    # Word clusters
    seed_similarity: float = 0.4
    """The cosine radius of a word's neighborhood, which is screened as a cluster."""
    min_similarity: float = 0.33
    """The cosine that a member needs to the rest of its cluster, and two clusters need to merge."""
    min_effective_dimension: int = 100
    """The participation ratio to which the embeddings of the vocabulary are whitened."""
    close_similarity: float = 0.55
    """The radius of a tight cluster. Function and identity words need it to join others."""
    synonym_similarity: float = 0.7
    """The cosine from which a word needs only weak evidence of sharing a cluster's effect."""
    log_odds_per_similarity: float = 4.0
    """The additional evidence that a word needs for each unit of cosine below that."""
    max_neighbor_count: int = 40
    """The most words in a neighborhood, and the most that are tried as additions to a cluster."""
    growth_round_count: int = 3
    """The rounds in which a cluster gains and loses members."""
    effect_spread: float = 0.15
    """The standard deviation of the effects within a cluster, as a proportion of their mean."""

    # Topics and styles
    topic_word_count: int = 5_000
    """The most frequent words, from which topics are learnt."""
    topic_axis_count: int = 20
    """The principal components that start the search for topics."""
    style_token_count: int = 400
    """The most frequent words and punctuation marks, from which styles are learnt."""
    style_axis_count: int = 8
    """The principal components that start the search for styles."""
    topic_row_count: int = 6_000
    """The most texts from which topics and styles are learnt."""
    topic_round_count: int = 4
    """The rounds in which a topic's texts and weights are estimated from each other."""
    min_topic_coherence: float = 0.25
    """The split-half correlation that a topic's score needs on held-out texts."""
    topic_weight_count: int = 300
    """The most weights in a topic's rule."""

    # Structures
    structure_row_count: int = 3_000
    """The most texts from which structures are learnt."""
    max_marker_length: int = 4
    """The tokens in the longest marker."""
    edge_token_count: int = 20
    """How far from the start or the end of a text a marker is sought."""
    footer_length: int = 400
    """The characters in the longest footer."""
    marker_enrichment: float = 10.0
    """How many times as often a marker occurs at an edge as in the middle."""
    min_marker_prevalence: float = 0.02
    """The proportion of the texts that a marker needs."""
    max_structure_count: int = 4
    """The most structures of each type."""

    # Screening and testing
    shortlist_size: int = 100
    """The candidates of each kind that are screened, besides all that have a large effect."""
    min_candidate_count: int = 40
    """The label-associated cues to test, besides all that may have a large reliance."""
    max_candidate_count: int = 200
    """The most label-associated cues to test. The result states how many more there are."""
    min_retained_z_score: float = 0.55
    """The proportion of its z-score that a candidate must keep given the earlier ones."""
    full_test_count: int = 25
    """How many candidates get `full_pair_count` pairs. The others get `short_pair_count`."""
    full_pair_count: int = 120
    short_pair_count: int = 40
    max_edited_characters: int = 24_000_000
    """The total length of the edited texts, which bounds the time for long documents."""
    fold_count: int = 3
    """The cross-fitting folds of the surrogate model."""

    # Display order. None of these exempts a candidate from the gate.
    min_suspect_count: int = 3
    """If fewer candidates are significant, the nearest misses fill the list to this length."""
    duplicate_correlation: float = 0.75
    """The correlation between two sets of rows from which only one is displayed."""
    min_span_coverage: float = 0.75
    """The proportion of a candidate's characters within another's from which it is a duplicate."""
    association_weight: float = 0.5
    """The ranking weight of an association with errors, which overstates reliance."""
    content_weight: float = 0.4
    """The ranking weight of any other candidate, relative to a structure."""
    function_word_weight: float = 0.4
    """The ranking weight of function words, punctuation and incomplete phrases."""
    max_relevance_penalty: float = 0.7
    """The proportion of its ranking weight that a candidate can lose through label relevance."""
    neighbor_z_score: float = 1.5
    """How far similar words must favor the label for a label relevance of 1."""
    label_name_z_score: float = 2.5
    """How near the words must be to the label's name for a label relevance of 1."""
    gradual_slope_ratio: float = 0.7
    """A topic's slope within its clusters, relative to that overall, for a relevance of 1."""
    min_justified_ratio: float = 0.25
    """The effect on labels, relative to that on predictions, below which relevance is low."""
    needed_margin: float = 0.4
    """The proportion of the model's margin that a deletion must remove for a relevance of 1."""


SEARCH = SearchSettings()
