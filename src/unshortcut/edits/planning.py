"""Choosing each concept's perturbations, and dividing the query budget among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import NamedTuple

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import KeywordRule, LongerRule, OrderRule, RegexRule, Rule
from unshortcut.data.dataset import Dataset
from unshortcut.edits.controls import exclude_cue_words
from unshortcut.edits.cue_spans import find_rule_spans, get_keywords
from unshortcut.edits.formatting import detect_formats
from unshortcut.edits.perturbations import Perturbation, build_pair_table, get_texts
from unshortcut.edits.perturbations.cues import Delete, Insert, Normalize, Transplant
from unshortcut.edits.perturbations.packs import (
    Substitute,
    Template,
    find_unsubstitutable_members,
    get_member_paths,
)
from unshortcut.edits.perturbations.segments import Pad, SwapOrder, WithinSegment
from unshortcut.evidence.findings import MIN_PAIR_COUNT

DEFAULT_QUERY_BUDGET = 20_000
TEXTS_PER_PAIR = 3  # with the cue, without it, and with the control
MAX_PAIR_COUNT = 500
MAX_PAIRS_PER_MEMBER = 200
WORDING_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class PlanOptions:
    """What to perturb, besides the concepts.

    Attributes:
        get_control_words: Returns label-neutral words. It is called only if they are needed.
        tests_parts: Test each keyword and each letter case by itself too.
        max_pair_count: The most rows to edit per concept and test. Packs have no such limit.
        fold_ids: Each row's fold, if the model is cross-fitted.
    """

    get_control_words: Callable[[], Sequence[str]]
    tests_parts: bool = False
    max_pair_count: int = MAX_PAIR_COUNT
    fold_ids: np.ndarray | None = None


class _Job(NamedTuple):
    concept: str
    test: str
    generate_pairs: Callable[[int, Random], pl.DataFrame]  # takes the query budget
    budget_weight: int = 1


def build_pair_plan(
    dataset: Dataset, concepts: Sequence[Tags], options: PlanOptions, query_budget: int
) -> pl.DataFrame:
    """Return a table of `PAIR_SCHEMA` with at most `query_budget` distinct texts.

    The pairs depend on neither the order of the rows nor the names of the concepts. If the budget
    cannot test all concepts, the first ones get it.
    """
    keys = pl.DataFrame({"text": get_texts(dataset), "label": dataset.label_indices})
    rows = keys.with_row_index().drop_nulls().sort("text", "label")["index"].to_numpy()
    fold_ids = np.zeros(len(rows), int) if options.fold_ids is None else options.fold_ids[rows]
    planner = _Planner(dataset.select_rows(rows), options, fold_ids)
    jobs = [job for concept in concepts for job in planner.list_jobs(concept.select_rows(rows))]
    jobs = jobs[: max(query_budget // (TEXTS_PER_PAIR * MIN_PAIR_COUNT), 0)]
    tables = [build_pair_table([])]
    for index, job in enumerate(jobs):
        remaining_weight = sum(later_job.budget_weight for later_job in jobs[index:])
        job_budget = query_budget * job.budget_weight // remaining_weight
        pairs = job.generate_pairs(job_budget, Random(0))
        pairs = pairs.filter(pl.col("text_with") != pl.col("text_without"))
        pairs = _truncate_to_budget(pairs, job_budget)
        query_budget -= len(list_texts(pairs))
        tables.append(pairs.with_columns(concept=pl.lit(job.concept), test=pl.lit(job.test)))
    pairs = pl.concat(tables).drop("rank")
    original_rows = pl.Series(rows, dtype=pl.Int64).gather(pairs["row"])
    group_ids = pl.Series(dataset.groups.ids).gather(original_rows).cast(pl.String)
    return pairs.with_columns(row=original_rows, group=pl.col("group").fill_null(group_ids))


def list_texts(pairs: pl.DataFrame) -> list[str]:
    """Return the distinct texts of `pairs`, sorted."""
    return pl.concat([pairs["text_with"], pairs["text_without"]]).unique().sort().to_list()


def get_part_paths(concept: Concept) -> dict[str, dict[str, str | None]]:
    """Return the columns `subgroup` and `member` for each part that is tested by itself.

    The parts are a pack's members, or else several keywords that a user has listed.
    """
    if concept.substitutes:
        return get_member_paths(concept)
    keywords = list(dict.fromkeys(concept.rule.keywords))
    if len(keywords) < 2 or concept.source == "column" or concept.rule.segment:
        return {}
    return {word: {"subgroup": None, "member": f"{concept.name}/{word}"} for word in keywords}


def _truncate_to_budget(pairs: pl.DataFrame, query_budget: int) -> pl.DataFrame:
    """Keep the lowest ranks whose distinct texts fit into `query_budget`."""
    texts = pairs.unpivot(["text_with", "text_without"], index="rank").sort("rank")
    first_ranks = texts.filter(pl.col("value").is_first_distinct())["rank"]
    if len(first_ranks) <= query_budget:
        return pairs
    return pairs.filter(pl.col("rank") < first_ranks[query_budget])


@dataclass(frozen=True)
class _Planner:
    dataset: Dataset
    options: PlanOptions
    fold_ids: np.ndarray

    @cached_property
    def control_words(self) -> Sequence[str]:
        return self.options.get_control_words()

    def list_jobs(self, tags: Tags) -> Iterator[_Job]:
        concept = tags.concept
        rule = tags.rule
        if concept.substitutes and concept.substitutes.templates:
            yield _Job(tags.name, "templates", partial(self._run, Template(), tags), 2)
        if not len(self.dataset):
            return
        if concept.substitutes:
            members = find_unsubstitutable_members(concept)
            if len(members) < len(concept.lexicon.members):
                yield _Job(tags.name, "swaps", partial(self._run, Substitute(), tags))
            if members:
                yield _Job(tags.name, "edits", partial(self._edit_members, concept, members))
        elif isinstance(concept.rule, OrderRule):
            yield _Job(tags.name, "order", partial(self._run, SwapOrder(), tags))
        elif isinstance(concept.rule, LongerRule):
            yield _Job(tags.name, "padding", partial(self._run, Pad(), tags))
        elif self.options.tests_parts and (keywords := list(get_part_paths(concept))):
            yield _Job(tags.name, "edits", partial(self._edit_members, concept, keywords))
        elif rule.has_spans:
            yield _Job(tags.name, "edits", partial(self._edit_concept, tags))
            if self._has_varied_cues(tags):
                yield _Job(tags.name, "transplants", partial(self._transplant, tags))

    def _run(
        self, perturbation: Perturbation, tags: Tags, query_budget: int, rng: Random
    ) -> pl.DataFrame:
        pair_count = query_budget // 2
        if not tags.concept.substitutes:
            pair_count = min(pair_count, self.options.max_pair_count)
        if tags.rule.segment:
            perturbation = WithinSegment(perturbation)
        return perturbation.generate_pairs(self.dataset, tags, pair_count, rng)

    def _transplant(self, tags: Tags, query_budget: int, rng: Random) -> pl.DataFrame:
        control_words = exclude_cue_words(self.control_words, get_keywords(tags.rule))
        return self._run(Transplant(control_words, self.fold_ids), tags, query_budget, rng)

    def _edit_concept(self, tags: Tags, query_budget: int, rng: Random) -> pl.DataFrame:
        pair_count = min(query_budget // TEXTS_PER_PAIR, self.options.max_pair_count)
        control_words = exclude_cue_words(self.control_words, get_keywords(tags.rule))
        pairs = self._edit_cues(tags, control_words, pair_count, rng)
        return pairs.with_columns(word=f"{tags.name}/" + pl.col("word"))

    def _edit_members(
        self, concept: Concept, members: Sequence[str], query_budget: int, rng: Random
    ) -> pl.DataFrame:
        """Give each member as many pairs, so that a rare one is tested as well as a common one."""
        members = members[: query_budget // (TEXTS_PER_PAIR * MIN_PAIR_COUNT)]
        pair_count = min(query_budget // (TEXTS_PER_PAIR * len(members) or 1), MAX_PAIRS_PER_MEMBER)
        control_words = exclude_cue_words(self.control_words, get_keywords(concept.rule))
        member_concepts = []
        for member in members:
            entry = concept.lexicon.members.get(member, [member])
            rule = RegexRule(entry) if isinstance(entry, str) else KeywordRule(entry)
            member_concepts.append(Concept.from_rule(member, rule, concept.detail))
        paths = get_part_paths(concept)
        tables = [build_pair_table([])]
        for tags in tag_by_rules(get_texts(self.dataset), member_concepts):
            pairs = self._edit_cues(tags, control_words, pair_count, rng)
            columns = {name: pl.lit(path, pl.String) for name, path in paths[tags.name].items()}
            tables.append(
                pairs.with_columns(**columns, word=columns["member"] + "/" + pl.col("word"))
            )
        return pl.concat(tables)

    def _edit_cues(
        self, tags: Tags, control_words: Sequence[str], pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Normalize a format, or delete a cue in half of the pairs and insert it in the others."""
        counts: list[tuple[Perturbation, int]] = [(Normalize(), pair_count)]
        if not _is_format(tags.rule):
            absent_count = int((~tags.present).sum())
            delete_count = max(pair_count // 2, pair_count - absent_count)
            delete_count = min(delete_count, int(tags.present.sum()))
            insert = Insert(control_words, self.fold_ids, self.options.tests_parts)
            counts = [(Delete(control_words), delete_count), (insert, pair_count - delete_count)]
        tables = []
        for perturbation, count in counts:
            if tags.rule.segment:
                perturbation = WithinSegment(perturbation)
            tables.append(perturbation.generate_pairs(self.dataset, tags, count, rng))
        return pl.concat(tables)

    def _has_varied_cues(self, tags: Tags) -> bool:
        """Return whether a pattern or a lexicon has matches of more than one wording."""
        if tags.rule.keywords or tags.rule.segment or _is_format(tags.rule):
            return False
        texts = get_texts(self.dataset).filter(tags.present)
        texts = texts.gather_every(len(texts) // WORDING_SAMPLE_SIZE + 1)
        wordings = {
            texts[index][start:end].lower()
            for index, spans in find_rule_spans(texts, tags.rule).items()
            for start, end in spans
        }
        return len(wordings) > 1


def _is_format(rule: Rule) -> bool:
    return isinstance(rule, RegexRule) and bool(detect_formats(rule.pattern))
