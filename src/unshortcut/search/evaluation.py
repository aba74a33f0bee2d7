"""From a candidate and its tests to a suspect."""

from collections import Counter
from dataclasses import replace
from math import exp, inf, sqrt

import numpy as np
from scipy.special import ndtri

from unshortcut.concepts.rules import LexiconRule, LongerRule, Rule
from unshortcut.evidence.contrasts import ConceptSpec, Contrast
from unshortcut.evidence.estimates import ALPHA, Estimate
from unshortcut.evidence.findings import build_findings
from unshortcut.evidence.outcomes import MIN_GROUP_COUNT
from unshortcut.search.association import Association
from unshortcut.search.candidates import Candidate
from unshortcut.search.context import ScanContext
from unshortcut.search.excerpts import EXCERPT_COUNT, Excerpt, build_excerpts
from unshortcut.search.probes import Probe
from unshortcut.search.relevance import (
    HIGH_RELEVANCE,
    LOW_RELEVANCE,
    TOPIC_WORD_COUNT,
    combine_scores,
    score_necessity,
)
from unshortcut.search.reliance import RelianceTest
from unshortcut.search.settings import SEARCH
from unshortcut.search.suspects import ConditionalCounts, Suspect

MIN_ERROR_COUNT = 5  # that a candidate must account for, if there are no scores
MIN_RANKING_PREVALENCE = 0.01
_Z_SCORE_RANGE = (0.1, 30.0)  # keeps a standard error finite and positive


def evaluate_candidate(
    context: ScanContext, candidate: Candidate, test: RelianceTest | None, label_relevance: float
) -> Suspect:
    """Describe `candidate` by its reliance if `test` has measured that, or by its association."""
    rows = context.rows
    concept = candidate.concept
    mask = candidate.presence_mask[: len(rows)]
    if (
        test
        and isinstance(concept.rule, LongerRule)
        and not _is_padding_confirmed(context, candidate, test)
    ):
        test = None
    if test:
        suspect = _describe_reliance(context, candidate, test, label_relevance)
    else:
        suspect = _describe_association(context, candidate, label_relevance)

    label_counts = None
    error_counts = None
    if suspect.target_label is not None:
        target = rows.outputs.classes.names.index(suspect.target_label)
        label_test = context.label_test
        label_mask = candidate.presence_mask[label_test.rows]
        label_counts = _count_matches(label_test.outputs.y_true == target, label_mask)
        is_other = rows.outputs.y_true != target
        if rows.has_labels and (mask & is_other).any():
            error_counts = _count_matches(rows.outputs.y_pred[is_other] == target, mask[is_other])
    corpus = context.corpus.get_segment_corpus(concept.rule.segment)
    terms = [
        corpus.term_indices[word] for word in concept.rule.keywords if word in corpus.term_indices
    ]
    frequencies = corpus.frequencies[terms]
    is_function_word = bool(
        2 * frequencies[corpus.has_function_edge[terms]].sum() > frequencies.sum()
    )
    effect = test.ranking_effect if test else SEARCH.association_weight * suspect.reliance
    return replace(
        suspect,
        evidence=suspect.evidence if rows.has_model else "data",
        words=_list_words(context, concept.rule, mask),
        is_function_word=is_function_word,
        label_counts=label_counts,
        error_counts=error_counts,
        keyword_frequencies={corpus.terms[term]: int(corpus.frequencies[term]) for term in terms},
        priority=_compute_priority(suspect, effect, is_function_word),
    )


def evaluate_probe(probe: Probe, prevalence: float) -> Suspect:
    """Describe the pack of `probe` by the template that shows the largest effect."""
    concept = probe.concept
    pairs = probe.test.pairs
    summary = probe.test.summary
    target = summary.towards or 0
    with_cue, without_cue = (100 * outputs[:, target] for outputs in probe.test.get_outputs())
    index = int((with_cue - without_cue).argmax())
    (excerpt,) = build_excerpts(pairs.frame["text_with"].gather(index), concept.rule)
    label = pairs.classes.names[target]
    return Suspect(
        concept.name,
        concept.kind,
        concept.rule,
        test_verdict=probe.test.finding.verdict,
        evidence="edits",
        p_adjusted=summary.p,
        target_label=label,
        reliance=summary.points,
        prevalence=prevalence,
        words=probe.members,
        excerpts=[_add_probabilities(excerpt, label, with_cue[index], without_cue[index])],
        edit_summary=summary,
        is_probe=True,
        priority=SEARCH.content_weight * summary.points * sqrt(MIN_RANKING_PREVALENCE),
    )


def compute_label_p_value(context: ScanContext, candidate: Candidate) -> float:
    """Return the corrected p-value of the association between `candidate` and the label."""
    return _correct_p_value(context.label_test.measure(candidate.presence_mask), candidate)


def _describe_reliance(
    context: ScanContext, candidate: Candidate, test: RelianceTest, label_relevance: float
) -> Suspect:
    rows = context.rows
    outputs = rows.outputs
    concept = candidate.concept
    mask = candidate.presence_mask[: len(rows)]
    summary = test.summary
    edited_rows, outputs_with, outputs_without = test.get_removal_outputs(mask)
    if concept.kind not in ("structure", "pack", "half", "comparison"):
        necessity = score_necessity(outputs, mask, edited_rows, outputs_without)
        label_relevance = combine_scores([label_relevance, necessity])

    # The examples are the texts whose output falls most when the cue is deleted.
    labels = outputs.y_true[edited_rows]
    if summary.towards is not None:
        labels = np.full(len(edited_rows), summary.towards)
    with_cue = 100 * outputs_with[np.arange(len(labels)), labels]
    without_cue = 100 * outputs_without[np.arange(len(labels)), labels]
    indices = np.argsort(without_cue - with_cue, kind="stable")[:EXCERPT_COUNT]
    excerpts = build_excerpts(rows.texts.gather(edited_rows[indices]), concept.rule)
    names = outputs.classes.names
    has_cost = rows.has_labels and concept.rule.has_spans
    return Suspect(
        concept.name,
        concept.kind,
        concept.rule,
        test_verdict=test.finding.verdict,
        evidence="edits",
        p_adjusted=summary.p,
        target_label=None if summary.towards is None else names[summary.towards],
        reliance=summary.points,
        prevalence=float(mask.mean()),
        label_relevance=label_relevance,
        excerpts=[
            _add_probabilities(excerpt, names[labels[index]], with_cue[index], without_cue[index])
            for index, excerpt in zip(indices, excerpts, strict=True)
        ],
        edit_summary=summary,
        accuracy_cost=test.compute_accuracy_cost(mask, outputs.y_true) if has_cost else None,
    )


def _describe_association(
    context: ScanContext, candidate: Candidate, label_relevance: float
) -> Suspect:
    """Turn the screening test of the model's errors into a finding."""
    rows = context.rows
    outputs = rows.outputs
    concept = candidate.concept
    mask = candidate.presence_mask[: len(rows)]
    spec = context.settings.remove_exemptions().build_spec(concept)
    label_association = context.label_test.measure(candidate.presence_mask)
    association = replace(label_association, effect=0.0, row_count=int(mask.sum()))
    contrasts = []
    if context.error_test:
        association = context.error_test.measure(candidate.presence_mask)
        p_value = _correct_p_value(association, candidate)
        if candidate.log_p_value is not None:
            p_value = max(p_value, exp(candidate.log_p_value))
        if not rows.has_model:
            p_value = max(p_value, _correct_p_value(label_association, candidate))
        # A cue in nearly every row is judged by the few rows that lack it.
        row_count = min(association.row_count, association.other_row_count)
        error_count = association.effect / 100 * row_count
        has_few_errors = not association.uses_scores and error_count < MIN_ERROR_COUNT
        if has_few_errors or len(np.unique(rows.group_ids[mask])) < SEARCH.min_row_count:
            p_value = 1.0
        contrasts = [_build_contrast(spec, association, p_value / candidate.test_count, len(rows))]
    (finding,) = build_findings(contrasts, [spec], candidate.test_count)
    suspect = Suspect(
        concept.name,
        concept.kind,
        concept.rule,
        test_verdict=finding.verdict,
        evidence="scores" if association.uses_scores else "predictions" if contrasts else "data",
        p_adjusted=min((test.p_adjusted for test in finding.tests), default=1.0),
        target_label=outputs.classes.names[association.target_label_index],
        reliance=association.effect,
        prevalence=association.row_count / len(rows),
        label_relevance=label_relevance,
    )
    if finding.verdict != "shortcut" and rows.has_model:
        suspect = _mark_untestable(context, candidate, suspect, label_association)
    if context.error_test and not suspect.lacks_evidence:
        label_relevance = _adjust_relevance(context, candidate, association, label_relevance)

    # The examples on which the candidate seems to mislead the model come first.
    target = outputs.classes.names.index(str(suspect.target_label))
    indices = np.flatnonzero(mask)
    is_misled = (outputs.y_pred[indices] == target) & (outputs.y_true[indices] != target)
    indices = indices[np.argsort(~is_misled, kind="stable")[:EXCERPT_COUNT]]
    excerpts = build_excerpts(rows.texts.gather(indices), concept.rule)
    return replace(suspect, label_relevance=label_relevance, excerpts=excerpts)


def _mark_untestable(
    context: ScanContext, candidate: Candidate, suspect: Suspect, label_association: Association
) -> Suspect:
    """Ask for more rows if a label-associated cue has too few counter-examples to cause errors."""
    rows = context.rows
    mask = candidate.presence_mask[: len(rows)]
    target = label_association.target_label_index
    counterexample_count = int((rows.outputs.y_true[mask] != target).sum())
    p_value = _correct_p_value(label_association, candidate)
    if counterexample_count >= MIN_GROUP_COUNT or p_value >= ALPHA:
        return suspect
    return replace(
        suspect,
        evidence="data",
        p_adjusted=p_value,
        target_label=rows.outputs.classes.names[target],
        prevalence=float(mask.mean()),
        required_sample_size=MIN_GROUP_COUNT - counterexample_count,
    )


def _adjust_relevance(
    context: ScanContext, candidate: Candidate, association: Association, label_relevance: float
) -> float:
    """Compare a candidate's effect on the predictions with its association with the label."""
    rows = context.rows
    has_label = rows.outputs.y_true == association.target_label_index
    counts = _count_matches(has_label, candidate.presence_mask[: len(rows)])
    ratio = (counts.rate_with - counts.rate_without) / max(association.effect, 1)
    if ratio < SEARCH.min_justified_ratio:
        return min(label_relevance, LOW_RELEVANCE)
    if context.can_edit or candidate.concept.rule.compares_segments:
        return label_relevance
    # Even an optimal model errs toward the label that a word is associated with.
    return max(label_relevance, min(ratio, np.nextafter(HIGH_RELEVANCE, 0)))


def _is_padding_confirmed(context: ScanContext, candidate: Candidate, test: RelianceTest) -> bool:
    """Return whether the errors agree. A judge that prefers long texts may reject padded ones."""
    if context.error_test is None:
        return True
    target = context.error_test.measure(candidate.presence_mask).target_label_index
    return test.summary.towards == target and test.finding.verdict == "shortcut"


def _compute_priority(suspect: Suspect, effect: float, is_function_word: bool) -> float:
    """Return the root mean square of `effect` over all texts, weighted by the kind of cue."""
    priority = effect * sqrt(max(suspect.prevalence, MIN_RANKING_PREVALENCE))
    if suspect.kind == "structure" and suspect.edit_summary:
        return priority
    penalty = SEARCH.max_relevance_penalty * min(suspect.label_relevance / HIGH_RELEVANCE, 1)
    priority *= SEARCH.content_weight * (1 - penalty)
    return priority * SEARCH.function_word_weight if is_function_word else priority


def _correct_p_value(association: Association, candidate: Candidate) -> float:
    return min(exp(association.log_p_value) * candidate.test_count, 1.0)


def _build_contrast(
    spec: ConceptSpec, association: Association, p_value: float, row_count: int
) -> Contrast:
    """Express a screening test as a contrast, with the standard error that gives `p_value`.

    The p-value is a tail bound, so the contrast can show an effect but cannot rule one out.
    """
    z_score = float(np.clip(-ndtri(p_value / 2), *_Z_SCORE_RANGE))
    effect = association.effect
    estimate = Estimate(effect, effect, effect / z_score, degrees_of_freedom=inf)
    return Contrast(
        spec.name, "one_vs_rest_bias", estimate, row_count, is_primary=False, sensitivity=0.0
    )


def _list_words(context: ScanContext, rule: Rule, mask: np.ndarray) -> list[str]:
    if not isinstance(rule, LexiconRule):
        return rule.words[:TOPIC_WORD_COUNT]
    texts = context.rows.texts.filter(mask).head(100)
    counts = Counter(
        text[start:end].lower()
        for text, spans in zip(texts, rule.find_spans(texts), strict=True)
        for start, end in spans
    )
    return [word for word, _ in counts.most_common(TOPIC_WORD_COUNT)]


def _count_matches(condition: np.ndarray, mask: np.ndarray) -> ConditionalCounts:
    return ConditionalCounts(
        row_count_with=int(mask.sum()),
        match_count_with=int((condition & mask).sum()),
        row_count_without=int((~mask).sum()),
        match_count_without=int((condition & ~mask).sum()),
    )


def _add_probabilities(
    excerpt: Excerpt, label: str, with_cue: float, without_cue: float
) -> Excerpt:
    return replace(
        excerpt,
        label=label,
        probability_with=float(with_cue),
        probability_without=float(without_cue),
    )
