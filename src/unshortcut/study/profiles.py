"""Each concept's words and label counts in training, and the input of a model's inspection."""

import polars as pl

from unshortcut.concepts.association import find_concept_words, rank_words_by_pmi
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, list_concept_names
from unshortcut.data.sampling import draw
from unshortcut.models.inspection import InspectionInput
from unshortcut.study.records import AnnotatedData, ConceptProfile

_DEV_SAMPLE_SIZE = 500
_MAX_EXAMPLE_COUNT = 6
_MAX_EXAMPLE_LENGTH = 600
_MAX_PLOTTED_CONCEPTS = 6
_PROFILE_WORD_COUNT = 10
_MIN_DOCUMENT_FREQUENCY = 10


def compute_concept_profiles(train_rows: pl.DataFrame, labels: Labels) -> dict[str, ConceptProfile]:
    """Return the profile of each concept in `train_rows`, by name."""

    def count_labels(condition: pl.Expr) -> dict[str, int]:
        counts = dict(train_rows.filter(condition)["label"].value_counts().iter_rows())
        return {label: counts.get(label, 0) for label in labels.names}

    return {
        name: ConceptProfile(
            count_labels(pl.col(CONCEPT + name)),
            count_labels(~pl.col(CONCEPT + name)),
            rank_words_by_pmi(
                train_rows["text"],
                train_rows[CONCEPT + name],
                _PROFILE_WORD_COUNT,
                _MIN_DOCUMENT_FREQUENCY,
            ),
        )
        for name in list_concept_names(train_rows)
    }


def build_inspection_input(
    train_rows: pl.DataFrame,
    annotated: AnnotatedData,
    profiles: dict[str, ConceptProfile],
    word_labels: dict[str, bool],
) -> InspectionInput:
    """Return the texts to explain, and the words that are associated with each concept."""
    held_out = annotated.held_out.sort("split", maintain_order=True)
    example_texts: list[str] = []
    for rows in held_out.partition_by("split")[:_MAX_EXAMPLE_COUNT]:
        short_rows = rows.filter(pl.col("text").str.len_chars() <= _MAX_EXAMPLE_LENGTH)
        example_texts.append(draw(short_rows if short_rows.height else rows, 1)["text"][0])
    plotted_names = list(profiles)[:_MAX_PLOTTED_CONCEPTS]
    return InspectionInput(
        example_texts,
        draw(held_out.filter(split="dev"), _DEV_SAMPLE_SIZE)["text"].to_list(),
        {
            name: find_concept_words(
                train_rows["text"], train_rows[CONCEPT + name], train_rows["label"]
            )
            for name in profiles
        },
        word_labels,
        {name: [word for word, _ in profiles[name].words] for name in plotted_names},
    )
