"""Listing a study's concepts, and tagging its rows with them."""

from dataclasses import replace

import polars as pl

from unshortcut.concepts.columns import tag_column
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.concept_file import check_file_reviewed, read_decisions
from unshortcut.concepts.described import load_concepts, score_tags, tag_with_encoder, tag_with_llm
from unshortcut.concepts.keywords import describe_unmatched
from unshortcut.concepts.packs import is_shipped
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.sources import (
    IN_PARAMS,
    ConceptSettings,
    check_distinct,
    tag_rows,
)
from unshortcut.data.names import CONCEPT, ROW_COLUMNS
from unshortcut.data.sampling import draw
from unshortcut.errors import InputError, format_values
from unshortcut.fixes.settings import resolve_concept_names
from unshortcut.reasons import Reason, join_reasons
from unshortcut.search.decisions import apply_concepts
from unshortcut.search.results import Scan
from unshortcut.study.discovery import discover
from unshortcut.study.params import Params
from unshortcut.study.records import (
    IS_SOURCE_TRAIN_ROW,
    AnnotatedData,
    AnnotatedInfo,
    ConceptList,
    RawData,
    Source,
)
from unshortcut.study.resources import Resources
from unshortcut.study.train_scan import summarize_review


def list_concepts(
    raw: RawData,
    params: Params,
    resources: Resources,
    scan: Scan | None,
    previous_list: ConceptList | None = None,
) -> ConceptList:
    """Return the concepts that the params name, and those from `scan` or `previous_list`."""
    settings = params.concepts
    review = None
    concepts, reviewed_concepts = _read_user_concepts(raw, params, resources)
    if scan:
        texts = raw.rows.filter(IS_SOURCE_TRAIN_ROW)["text"]
        scan = apply_concepts(scan, [*reviewed_concepts, *concepts], texts)
        review = summarize_review(scan, params.audit.expected)
    topics, discovery = discover(
        raw, [*concepts, *reviewed_concepts], scan, params, resources, previous_list
    )
    discovered = [
        Concept.from_rule(topic.name, topic.definition, "the scan of train")
        if topic.definition
        else Concept(
            topic.name, settings.tagger, _get_tagger_name(params), description=topic.description
        )
        for topic in topics
        if not topic.exclusion_reason
    ]
    concepts += [replace(concept, decision=None) for concept in discovered]
    if not concepts and not review:
        raise InputError(
            "The study has no concept to test. Name some under `concepts`, or have train scanned "
            "for suspects with `concepts.offer: 10`."
        )
    check_distinct(concepts, "concepts")
    accepted_names = resolve_concept_names(
        settings.accept_association,
        [concept.name for concept in concepts],
        "concepts.accept_association",
    )
    concepts = [
        replace(concept, accepts_association=True) if concept.name in accepted_names else concept
        for concept in concepts
    ]
    if concepts:
        resources.log_progress(Reason("concepts", concepts=[concept.name for concept in concepts]))
    if review and review.pending_names:
        resources.log_progress(Reason("suspects pending", concepts=review.pending_names))
    pack_files = [name for name in settings.packs if not is_shipped(name)]
    definitions = map(
        resources.locate, filter(None, [settings.keywords, settings.file, *pack_files])
    )
    sources = [Source.from_path(path, "concepts") for path in definitions]
    return ConceptList(concepts, sources, topics, discovery, reviewed_concepts, review)


def _read_user_concepts(
    raw: RawData, params: Params, resources: Resources
) -> tuple[list[Concept], list[Concept]]:
    """Return the concepts to gate, and all reviewed entries of the concept file."""
    settings = params.concepts
    if settings.file:
        check_file_reviewed(resources.locate(settings.file))
    concepts = [tags.concept for tags in _tag_without_model(raw, settings, resources)]
    concepts += load_concepts(settings, _get_tagger_name(params), resources.locate)
    return concepts, read_decisions(resources.locate(settings.file)) if settings.file else []


def _get_tagger_name(params: Params) -> str:
    return str(params.llm.model) if params.concepts.tagger == "llm" else params.concepts.encoder


def annotate(
    raw: RawData, concept_list: ConceptList, params: Params, resources: Resources
) -> AnnotatedData:
    """Tag every row with each concept, and score the tags against any reference columns."""
    concepts = concept_list.concepts
    settings = params.concepts
    texts = raw.rows["text"]
    reference = _read_reference_tags(raw, settings, [concept.name for concept in concepts])
    is_train = raw.rows["split"] == "train"

    tagged = _tag_without_model(raw, settings, resources)
    notes = list[str]()
    unmatched = describe_unmatched(tagged)
    tagged += tag_by_rules(
        texts, [concept for concept in concepts if concept.definition], raw.other_columns
    )
    if described := [concept for concept in concepts if concept.source == settings.tagger]:
        encoder = resources.load_encoder(settings.encoder, texts)
        reference_columns = {
            concept.name: reference[concept.name]
            for concept in described
            if concept.name in reference
        }
        train_rows = pl.DataFrame({**reference_columns, "text": texts}).filter(is_train)
        if settings.tagger == "llm":
            model_tags, notes = tag_with_llm(
                resources.create_llm_client(params.llm), encoder, texts, described, train_rows
            )
        else:
            examples = draw(train_rows, settings.learn_rows) if settings.learn_rows else None
            model_tags = tag_with_encoder(encoder, texts, described, examples)
            notes = list(model_tags[0].notes)
        tagged += model_tags

    columns_by_name = {tags.concept.name: tags.present for tags in tagged}
    quality = {
        name: score_tags(column.filter(~is_train), reference[name].filter(~is_train))
        for name, column in columns_by_name.items()
        if name in reference
    }
    for name, column in columns_by_name.items():
        accuracy = quality[name].accuracy if name in quality else None
        counts = Reason("tagged", concept=name, present=column.sum(), unknown=column.null_count())
        accuracy_note = None if accuracy is None else Reason("tag accuracy", accuracy=accuracy)
        resources.log_progress(join_reasons(counts, accuracy_note))
    for note in [*unmatched, *notes]:
        resources.log_progress(note)
    # Only now is it known which encoder the texts' language chose.
    local_concepts = {
        tags.concept.name: tags.concept for tags in tagged if tags.concept.source == "local"
    }
    concepts = [
        replace(
            local_concepts.get(concept.name, concept),
            accepts_association=concept.accepts_association,
        )
        for concept in concepts
    ]
    columns = [column.rename(CONCEPT + name) for name, column in columns_by_name.items()]
    matched = {tags.concept.name: list(tags.matched) for tags in tagged if tags.matched}
    return AnnotatedData(
        raw.rows.select(*ROW_COLUMNS).hstack(columns),
        AnnotatedInfo(raw.info.labels, concepts, matched, quality, notes, concept_list.review),
    )


def _tag_without_model(raw: RawData, settings: ConceptSettings, resources: Resources) -> list[Tags]:
    return tag_rows(raw.other_columns, raw.rows["text"], settings, IN_PARAMS, resources.locate)


def _read_reference_tags(
    raw: RawData, settings: ConceptSettings, names: list[str]
) -> dict[str, pl.Series]:
    reference: dict[str, pl.Series] = {}
    for column in settings.reference:
        tagged = tag_column(raw.other_columns, column, "concepts.reference")
        columns_by_name = {tags.concept.name: tags.present for tags in tagged}
        if columns_by_name.keys().isdisjoint(names):
            raise InputError(
                f"concepts.reference: {column!r} has labels for {format_values(columns_by_name)}, "
                f"but the concepts are {format_values(names, 15)}. Give them the same names."
            )
        reference |= columns_by_name
    return reference
