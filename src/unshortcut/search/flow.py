"""One whole scan. The Python call, the commands and the pipeline all use `run_scan`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from unshortcut.analysis.results import AuditSummary, BiasResult
from unshortcut.concepts.concept import Concept, Tags, make_name_unique
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import OrderRule
from unshortcut.data.text_pairs import SEGMENTS
from unshortcut.edits.planning import TEXTS_PER_PAIR
from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.findings import LARGE_EFFECT_FACTOR, MIN_PAIR_COUNT
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.models.contract import Classifier
from unshortcut.reasons import Reason
from unshortcut.search import probes
from unshortcut.search.bias import audit_concepts
from unshortcut.search.candidates import Candidate
from unshortcut.search.context import ScanContext
from unshortcut.search.decisions import apply_concepts
from unshortcut.search.drift import measure_drift
from unshortcut.search.evaluation import compute_label_p_value, evaluate_candidate, evaluate_probe
from unshortcut.search.ranking import SuspectLists, build_suspect_lists, remove_duplicates
from unshortcut.search.relevance import HIGH_RELEVANCE
from unshortcut.search.reliance import RelianceTest, measure_reliance
from unshortcut.search.results import Scan
from unshortcut.search.rows import ScanRows
from unshortcut.search.screening import select_candidates
from unshortcut.search.segments import SegmentBaseline, add_unchanged_rate, fit_segment_baseline
from unshortcut.search.settings import SEARCH, ScanSettings
from unshortcut.search.suspects import Suspect

MAX_SEGMENT_QUERY_COUNT = 300


class _QueryBudget(NamedTuple):
    """The texts that each step may give to the model."""

    edits: int
    segments: int  # for the order of a pair, or else for blank segments
    probes: int
    drift: int


def run_scan(
    rows: ScanRows,
    settings: ScanSettings,
    encoder: SentenceEncoder | None,
    *,
    train_rows: ScanRows | None = None,
    model: Classifier | None = None,
    baseline: LabeledPredictions | None = None,
    decided_concepts: Sequence[Concept] = (),
) -> Scan:
    """Generate, screen, test, deduplicate and rank the candidates.

    Args:
        rows: The rows to scan.
        settings: The options. `budget` is what `model` may still be given.
        encoder: The source of word embeddings.
        train_rows: The rows that the model was trained on.
        model: The model. Without it and without predictions, a surrogate is fitted.
        baseline: Another model's predictions on `rows`.
        decided_concepts: The entries of a concept file that have a decision. They are tested too.
    """
    # The matrices are small, and more BLAS threads would compete with the encoder's.
    with threadpool_limits(1, "blas"):
        context = ScanContext(rows, train_rows, model, encoder, settings)
        discovered = select_candidates(context)
    budget = _allocate_budget(context)
    candidates = _assign_unique_names(
        [*discovered, *_list_entries(context, decided_concepts, discovered)]
    )
    relevances = context.relevance.score_candidates(candidates, rows.has_labels or bool(train_rows))
    testable = _order_for_testing(context, candidates, relevances, decided_concepts)
    fold_ids = context.surrogate.fold_ids if context.surrogate else None
    tests = measure_reliance(
        context.predict, context.rows, testable, settings, budget.edits, fold_ids
    )

    suspects = [
        evaluate_candidate(context, candidate, tests.get(candidate.concept.name), relevance)
        for candidate, relevance in zip(candidates, relevances, strict=True)
    ]
    masks = {candidate.concept.name: candidate.presence_mask for candidate in candidates}
    entry_suspects = suspects[len(discovered) :]
    suspects = _add_special_suspects(context, suspects[: len(discovered)], masks, budget)
    suspects = [_mark_large_effect(suspect, settings) for suspect in suspects]
    distinct_suspects = remove_duplicates(suspects, masks, context.corpus.texts)
    lists = build_suspect_lists(distinct_suspects, masks, settings)
    lists = _add_entries(context, lists, [*suspects, *entry_suspects], decided_concepts, tests)

    test_count = context.family_count * max(len(context.candidate_sets["word"]), 1)
    # The surrogate has predictions for the sampled rows only.
    audited_rows = rows if rows.has_model else context.rows
    audit, bias_results = _audit_suspects(
        context, audited_rows, lists, masks, tests, test_count, baseline
    )
    drifts = None
    if model and train_rows:
        names = {suspect.name for suspect in [*distinct_suspects, *entry_suspects]}
        cues = [candidate for candidate in candidates if candidate.concept.name in names]
        drifts = measure_drift(context, cues, tests, budget.drift)
    screen = ((rows.has_model and context.error_test) or context.label_test).screen
    untested_count = sum(
        candidate.concept.name not in tests and candidate.presence_mask[: len(context.rows)].any()
        for candidate in testable
    )
    scan = Scan(
        lists.main,
        lists.apart,
        audit,
        candidate_counts={kind: len(item) for kind, item in context.candidate_sets.items()},
        minimum_detectable_effect=100
        * screen.compute_minimum_detectable_effect(0.1, ALPHA / test_count),
        has_model=rows.has_model,
        has_labels=rows.has_labels,
        segment_baselines=_fit_segment_baselines(context, budget.segments),
        tolerance=settings.tolerance,
        overflow=lists.overflow,
        bias_results=bias_results,
        drifts=drifts,
        untested_count=context.unscreened_count + int(untested_count),
    )
    return apply_concepts(scan, decided_concepts, context.rows.texts)


def _allocate_budget(context: ScanContext) -> _QueryBudget:
    total = context.settings.budget
    mean_length = max(int(context.rows.texts.str.len_chars().sum()) // len(context.rows), 1)
    min_edit_count = TEXTS_PER_PAIR * MIN_PAIR_COUNT * SEARCH.full_test_count
    max_edit_count = max(SEARCH.max_edited_characters // mean_length, min_edit_count)
    segments = min(MAX_SEGMENT_QUERY_COUNT, total // 4) if context.has_pairs else 0
    if context.model is None:
        return _QueryBudget(max_edit_count, segments, probes=0, drift=0)
    # A template is a single sentence, so a model of pairs gets none.
    probe_count = probes.BUDGET if total >= 2 * probes.BUDGET and not context.has_pairs else 0
    if not probe_count and not context.has_pairs:
        context.notes.append(Reason("no probes"))
    drift = total // 10 if context.train_rows else 0
    edits = min(max_edit_count, total - segments - probe_count - drift)
    return _QueryBudget(edits, segments, probe_count, drift)


def _list_entries(
    context: ScanContext, concepts: Sequence[Concept], discovered: Sequence[Candidate]
) -> list[Candidate]:
    """Return a candidate for each of `concepts` whose rule the search has not found."""
    rules = [candidate.concept.rule for candidate in discovered]
    entries = []
    for concept in concepts:
        if concept.rule not in rules and not isinstance(concept.rule, OrderRule):
            rules.append(concept.rule)
            entries.append(Concept.from_candidate(concept.name, "concept", concept.rule))
    return list(map(Candidate, entries, context.tag_concepts(entries)))


def _assign_unique_names(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Add a number to repeated names. Entries of the concept file keep theirs."""
    names = [item.concept.name for item in candidates if item.concept.kind == "concept"]
    renamed = []
    for candidate in candidates:
        if candidate.concept.kind != "concept":
            names.append(make_name_unique(candidate.concept.name, names))
            candidate = replace(candidate, concept=replace(candidate.concept, name=names[-1]))
        renamed.append(candidate)
    return renamed


def _order_for_testing(
    context: ScanContext,
    candidates: Sequence[Candidate],
    relevances: Sequence[float],
    decided_concepts: Sequence[Concept],
) -> list[Candidate]:
    """Return the candidates to edit. Accepted entries come first, and likely meaning last."""
    accepted_rules = [
        concept.rule for concept in decided_concepts if concept.decision == "shortcut"
    ]
    first = []
    middle = []
    last = []
    for candidate, relevance in zip(candidates, relevances, strict=True):
        concept = candidate.concept
        is_accepted = concept.rule in accepted_rules
        is_qualified = candidate.needs_test and concept.kind != "concept"
        if is_qualified and context.surrogate and candidate.log_p_value is not None:
            # A surrogate reacts to any frequent word, so the label must be associated with it.
            is_qualified = compute_label_p_value(context, candidate) < ALPHA
        if not context.is_editable(concept) or not (is_qualified or is_accepted):
            continue
        if not is_qualified:
            first.append(candidate)
        elif relevance < HIGH_RELEVANCE:
            middle.append(candidate)
        else:
            last.append(candidate)
    return [*first, *middle, *last]


def _add_special_suspects(
    context: ScanContext,
    suspects: list[Suspect],
    masks: dict[str, np.ndarray],
    budget: _QueryBudget,
) -> list[Suspect]:
    """Add the order of a pair, and the packs that templates show to be shortcuts."""
    suspects = list(suspects)
    settings = context.settings
    if context.order and context.rows.has_model:
        predict = context.predict if context.model else None
        order = context.order.build_suspect(
            predict, budget.segments, settings.tolerance, context.family_count
        )
        suspects += filter(None, [order])
    classes = context.rows.outputs.classes
    for probe in (
        probes.run_pack_probes(context.predict, classes, settings) if budget.probes else ()
    ):
        tested = next((item for item in suspects if item.rule == probe.concept.rule), None)
        if tested and tested.verdict == "shortcut":
            continue
        if tested:
            suspects.remove(tested)
            del masks[tested.name]
        (mask,) = context.tag_concepts([probe.concept])
        suspect = evaluate_probe(probe, float(mask.mean()))
        suspects.append(replace(suspect, name=make_name_unique(suspect.name, masks)))
    return suspects


def _mark_large_effect(suspect: Suspect, settings: ScanSettings) -> Suspect:
    is_large = suspect.reliance >= LARGE_EFFECT_FACTOR * settings.get_tolerance(suspect.concept)
    return replace(suspect, has_large_effect=is_large and suspect.verdict == "shortcut")


def _add_entries(
    context: ScanContext,
    lists: SuspectLists,
    suspects: Sequence[Suspect],
    decided_concepts: Sequence[Concept],
    tests: Mapping[str, RelianceTest],
) -> SuspectLists:
    """Give each decided concept a suspect. An accepted one is judged like any named concept."""
    rules = [suspect.rule for suspect_list in lists for suspect in suspect_list]
    overflow = list(lists.overflow)
    for suspect in suspects:
        if suspect.rule not in rules and any(
            item.rule == suspect.rule for item in decided_concepts
        ):
            rules.append(suspect.rule)
            overflow.append(suspect)

    def evaluate_accepted(suspect: Suspect) -> Suspect:
        entries = (item for item in decided_concepts if item.decision == "shortcut")
        entry = next((item for item in entries if item.rule == suspect.rule), None)
        if entry is None or suspect.is_probe or isinstance(suspect.rule, OrderRule):
            return suspect
        rows = context.rows
        test = tests.get(suspect.name)
        if rows.has_labels:
            tags = tag_by_rules(rows.texts, [replace(entry, name=suspect.name)], rows.metadata)
            (finding,) = audit_concepts(rows, tags, tests, context.settings).findings
        elif test:
            finding = test.finding
        else:
            return replace(suspect, required_sample_size=MIN_PAIR_COUNT)
        return replace(
            suspect, test_verdict=finding.verdict, required_sample_size=finding.required_sample_size
        )

    return SuspectLists(
        *(list(map(evaluate_accepted, item)) for item in (lists.main, lists.apart, overflow))
    )


def _audit_suspects(
    context: ScanContext,
    rows: ScanRows,
    lists: SuspectLists,
    masks: Mapping[str, np.ndarray],
    tests: Mapping[str, RelianceTest],
    test_count: int,
    baseline: LabeledPredictions | None,
) -> tuple[AuditSummary, dict[str, BiasResult]]:
    """Audit the main list on all of `rows`, and the other suspects on the searched sample."""
    settings = context.settings
    main_tags = tag_by_rules(rows.texts, [suspect.concept for suspect in lists.main], rows.metadata)
    summary = audit_concepts(rows, main_tags, tests, settings, test_count, baseline).summary
    others = [*lists.apart, *lists.overflow]
    other_tags = []
    for suspect in others:
        mask = masks.get(suspect.name)
        mask = context.tag_concepts([suspect.concept])[0] if mask is None else mask
        other_tags.append(Tags(suspect.concept, pl.Series(mask[: len(context.rows)])))
    results = list(summary.findings)
    if others:
        results += audit_concepts(
            context.rows, other_tags, {}, settings, test_count
        ).summary.findings
    results_by_name = {
        suspect.name: result.model_copy(update={"harm": suspect.mean_effect})
        for suspect, result in zip([*lists.main, *others], results, strict=True)
    }
    findings = [results_by_name[suspect.name] for suspect in lists.main]
    notes = [*summary.notes, *context.notes]
    return summary.model_copy(update={"findings": findings, "notes": notes}), results_by_name


def _fit_segment_baselines(context: ScanContext, query_budget: int) -> list[SegmentBaseline]:
    # If the label names a segment, that segment alone may well justify it.
    if not context.has_pairs or not context.rows.has_labels or context.order:
        return []
    baselines = [
        fit_segment_baseline(context.train_rows or context.rows, segment) for segment in SEGMENTS
    ]
    if context.model is None:
        return baselines
    return [
        add_unchanged_rate(item, context.rows, context.predict, query_budget // 2)
        for item in baselines
    ]
