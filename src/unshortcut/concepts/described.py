"""Concepts with a name and a description, which a tagger finds in the texts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from unshortcut.concepts import llm_tagger
from unshortcut.concepts.concept import Concept, Tags, count_words
from unshortcut.concepts.concept_file import read_concept_file
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.languages import AUTO
from unshortcut.concepts.local import tag_locally
from unshortcut.concepts.packs import load_packs
from unshortcut.concepts.sources import ConceptSettings
from unshortcut.data.sampling import draw
from unshortcut.data.table import normalize_name
from unshortcut.llm.client import Client

_DEMONSTRATION_POOL = 200


def load_concepts(
    settings: ConceptSettings, tagger: str, locate: Callable[[str], Path] = Path
) -> list[Concept]:
    """Return the packs and the file's concepts, with the descriptions that `settings` has."""
    entries = read_concept_file(locate(settings.file)) if settings.file else {}
    for name, description in settings.describe.items():
        entries[normalize_name(name)] = description or entries.get(normalize_name(name), "")
    packs = load_packs(settings.packs, locate)
    concepts = []
    for name, entry in entries.items():
        if isinstance(entry, str):
            concepts.append(Concept(name, settings.tagger, tagger, description=entry))
        elif entry.has_tagger:
            concepts.append(replace(entry, source=settings.tagger, detail=tagger))
        else:
            concepts.append(entry)
    return packs + concepts


def tag_with_encoder(
    encoder: SentenceEncoder,
    texts: pl.Series,
    concepts: Sequence[Concept],
    examples: pl.DataFrame | None = None,
    *,
    held_out: bool = False,
) -> list[Tags]:
    """Tag `concepts` with the local tagger. `examples` and `held_out` are as in `tag_locally`."""
    if not concepts:
        return []
    text_list = texts.fill_null("").to_list()
    local_tags = tag_locally(
        encoder, text_list, _get_descriptions(concepts), examples, held_out=held_out
    )
    return [
        Tags(
            replace(concept, detail=encoder.name) if concept.detail == AUTO else concept,
            tags.present.set(texts.is_null(), None),
            count_words(tags.words),
            notes=tags.notes,
        )
        for concept, tags in zip(concepts, local_tags.values(), strict=True)
    ]


def tag_with_llm(
    client: Client,
    encoder: SentenceEncoder,
    texts: pl.Series,
    concepts: Sequence[Concept],
    train: pl.DataFrame,
) -> tuple[list[Tags], list[str]]:
    """Return the LLM's tags, and notes on them. `train` has texts, and any reference tags."""
    descriptions = _get_descriptions(concepts)
    demonstrations, source = _select_demonstrations(encoder, train, descriptions)
    annotation = llm_tagger.annotate(client, texts.to_list(), descriptions, demonstrations)
    rates = ", ".join(
        f"{name} {'-' if rate is None else f'{rate:.1f}%'}"
        for name, rate in annotation.agreement.items()
    )
    notes = [
        f"The LLM's {len(demonstrations)} demonstrations were labelled by {source}.",
        f"Agreement between its two passes: {rates}. Disagreement is unknown.",
        f"It gave no usable answer for {annotation.unanswered:,} of {len(texts):,} rows, which "
        "are unknown.",
    ]
    return [Tags(concept, annotation.present[concept.name]) for concept in concepts], notes


def _get_descriptions(concepts: Sequence[Concept]) -> dict[str, str]:
    return {concept.name: concept.description for concept in concepts}


def _select_demonstrations(
    encoder: SentenceEncoder, train: pl.DataFrame, concepts: Mapping[str, str]
) -> tuple[list[llm_tagger.Demonstration], str]:
    """Return training rows with confident and varied tags, and the source of those tags."""
    names = list(concepts)
    if set(names) <= set(train.columns) and train.drop_nulls().height >= llm_tagger.DEMONSTRATIONS:
        pool = draw(train.drop_nulls(), _DEMONSTRATION_POOL)
        source = "the reference columns"
        texts = pool["text"].to_list()
        flags = np.column_stack([pool[name] for name in names])
    else:
        texts = draw(train, _DEMONSTRATION_POOL)["text"].to_list()
        source = "the local tagger"
        logits = np.column_stack(
            [tags.logits for tags in tag_locally(encoder, texts, concepts).values()]
        )
        by_confidence = np.argsort(-np.abs(logits).min(axis=1), kind="stable")
        texts = [texts[row] for row in by_confidence]
        flags = logits[by_confidence] > 0
    name_lists = [list(compress(names, row)) for row in flags]
    rows = pl.DataFrame({"text": texts, "names": name_lists})
    interleaved_rows = rows.sort(pl.int_range(pl.len()).over("names"), maintain_order=True)
    return list(interleaved_rows.head(llm_tagger.DEMONSTRATIONS).iter_rows()), source


@dataclass(frozen=True)
class TagQuality:
    """The agreement with reference tags where both are known, in percent, or None if undefined."""

    rows: int
    unknown: int  # rows with a reference label, for which the tagger had no answer
    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None


def score_tags(tags: pl.Series, reference: pl.Series) -> TagQuality:
    """Compare `tags` with `reference`."""

    def compute_percent(flags: pl.Series) -> float | None:
        return 100 * int(flags.sum()) / len(flags) if len(flags) else None

    is_known = tags.is_not_null() & reference.is_not_null()
    predicted = tags.filter(is_known)
    expected = reference.filter(is_known)
    recall = compute_percent(predicted.filter(expected))
    specificity = compute_percent(~predicted.filter(~expected))
    balanced = None if recall is None or specificity is None else (recall + specificity) / 2
    unknown = reference.count() - len(predicted)
    return TagQuality(
        len(predicted),
        unknown,
        compute_percent(predicted == expected),
        balanced,
        compute_percent(expected.filter(predicted)),
        recall,
    )
