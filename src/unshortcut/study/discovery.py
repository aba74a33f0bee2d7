"""Discovering concepts in the training rows. A concept in use keeps its definition."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from unshortcut import files
from unshortcut.concepts.concept import Concept, make_name_unique
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.topics import OFFERED, Topic, limit_topics
from unshortcut.data.table import normalize_name
from unshortcut.reasons import Reason
from unshortcut.search.decisions import ConceptMatcher
from unshortcut.search.llm import discover_with_llm
from unshortcut.search.relevance import LOW_RELEVANCE
from unshortcut.search.results import Scan
from unshortcut.stored import migrations
from unshortcut.stored.datasets import DiscoverySchema
from unshortcut.stored.mapping import dump_record, load_record
from unshortcut.study.params import Params
from unshortcut.study.records import IS_SOURCE_TRAIN_ROW, ConceptList, Discovery, RawData
from unshortcut.study.resources import Resources

_MAX_OVERLAP = 0.8


def discover(
    raw: RawData,
    user_concepts: Sequence[Concept],
    scan: Scan | None,
    params: Params,
    resources: Resources,
    previous_list: ConceptList | None,
) -> tuple[list[Topic], Discovery | None]:
    """Return the topics and their origin. The study uses those that are not set aside.

    Without a `scan`, an LLM finds them. `user_concepts` are those that the user has named or
    reviewed.
    """
    settings = params.concepts
    train_rows = raw.rows.filter(IS_SOURCE_TRAIN_ROW)
    if not settings.to_review:
        return [], None
    topic_count = settings.to_discover
    llm = params.llm if settings.tagger == "llm" else None
    inputs = files.hash_value(
        [train_rows.select("text", "label").rows(), repr([settings, llm, user_concepts])]
    )
    origin = Discovery(params.study, settings.tagger, topic_count, inputs)
    previous_origin = (
        previous_list and previous_list.topics and _migrate_origin(previous_list.discovery, origin)
    )
    retained_topics = list[Topic]()
    remaining_count = topic_count
    user_names = {normalize_name(concept.name) for concept in user_concepts}
    if previous_list and previous_origin and settings.keep_discovered:
        if previous_origin == origin:
            return previous_list.topics, origin
        if (previous_origin.study, previous_origin.tagger) == (origin.study, origin.tagger):
            retained_topics = [
                topic
                for topic in previous_list.topics
                if not topic.exclusion_reason and normalize_name(topic.name) not in user_names
            ]
            retained_topics = retained_topics[:topic_count]
            remaining_count = (
                max(topic_count - previous_origin.count, 0)
                if retained_topics or user_concepts
                else topic_count
            )

    if scan:
        suspects = _select_fixable_topics(scan, train_rows["text"])
    else:
        encoder = resources.load_encoder(settings.encoder, raw.rows["text"])
        sample = train_rows.select("text", "label"), settings.discovery_sample
        max_count = len(retained_topics) + max(
            topic_count, settings.offer + len(user_concepts) * bool(settings.offer)
        )
        suspects = discover_with_llm(
            resources.create_llm_client(params.llm), encoder, *sample, max_count
        )
    matcher = ConceptMatcher(train_rows["text"])
    repeated_names = {
        item.name
        for item in _to_concepts(suspects)
        if matcher.is_covered(item, _to_concepts(retained_topics))
    }
    new_topics = [
        _rename_if_taken(topic, retained_topics, user_names)
        for topic in suspects
        if topic.name not in repeated_names
    ]
    new_topics = limit_topics(new_topics, len(new_topics))
    usable_topics = [topic for topic in new_topics if not topic.exclusion_reason]
    offered_topics = usable_topics[remaining_count:][
        : settings.offer or topic_count - remaining_count
    ]
    if retained_topics:
        resources.log_progress(
            Reason("definitions kept", concepts=[topic.name for topic in retained_topics])
        )
    if offered_topics and not scan:
        resources.log_progress(
            Reason("new suspects", concepts=[topic.name for topic in offered_topics])
        )
    other_topics = limit_topics(
        [topic for topic in new_topics if topic not in offered_topics], remaining_count
    )
    return [
        *retained_topics,
        *other_topics[:remaining_count],
        *(topic.exclude(OFFERED) for topic in offered_topics),
        *other_topics[remaining_count:],
    ], origin


def _migrate_origin(origin: Discovery | None, current_origin: Discovery) -> Discovery:
    """Return the stored `origin` of a concept list, or its default for an older list."""
    values = migrations.add_discovery_origin(
        None if origin is None else dump_record(DiscoverySchema, origin),
        dump_record(DiscoverySchema, current_origin),
    )
    return load_record(DiscoverySchema, values, Discovery)


def _to_concepts(topics: Sequence[Topic]) -> list[Concept]:
    return [
        Concept.from_rule(topic.name, topic.definition, "") for topic in topics if topic.definition
    ]


def _select_fixable_topics(scan: Scan, texts: pl.Series) -> list[Topic]:
    """Set aside each unreviewed suspect that may be label-relevant, or overlaps an earlier one."""
    topics = []
    is_covered = pl.repeat(False, len(texts), eager=True)
    for suspect, tags in zip(scan.suspects, tag_by_rules(texts, scan.concepts), strict=True):
        topic = suspect.to_topic()
        is_present = tags.present.fill_null(False)
        if suspect.decision:
            continue
        if suspect.label_relevance >= LOW_RELEVANCE and not suspect.has_identity_words:
            topic = topic.exclude("it may be the label's own meaning")
        elif not suspect.is_unreviewed:
            topic = topic.exclude("the surrogate model was not shown to rely on it")
        elif suspect.kind != "structure" and (is_present & is_covered).sum() > _MAX_OVERLAP * int(
            is_present.sum()
        ):
            topic = topic.exclude("most of its texts have a concept that ranks higher")
        elif suspect.kind != "structure" or 2 * int(is_present.sum()) < len(texts):
            is_covered |= is_present
        topics.append(topic)
    topics += [suspect.to_topic() for suspect in scan.apart if not suspect.decision]
    return [replace(topic, decision=None) for topic in topics]


def _rename_if_taken(topic: Topic, retained_topics: Sequence[Topic], user_names: set[str]) -> Topic:
    """Rename or set aside `topic`, so that a name in use never changes its meaning."""
    if normalize_name(topic.name) in user_names:
        return topic.exclude("the params name it already")
    names = {item.name for item in retained_topics}
    if topic.name in names and not topic.definition:
        return replace(topic, name=f"{topic.name} (again)").exclude("it is in use already")
    return replace(topic, name=make_name_unique(topic.name, names))
