"""Removing duplicates, and dividing the suspects into the main list, `apart` and the overflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unshortcut.concepts.rules import ColumnRule, LinearRule
from unshortcut.data.table import normalize_name
from unshortcut.search.candidates import compute_correlation
from unshortcut.search.overlap import compute_span_coverage
from unshortcut.search.relevance import HIGH_RELEVANCE
from unshortcut.search.settings import SEARCH, ScanSettings
from unshortcut.search.suspects import LOOKS_LIKE_MEANING, MARKED_EXPECTED, Suspect
from unshortcut.search.vocabulary import contains_term


class SuspectLists(NamedTuple):
    """The suspects by where they are displayed, each list in order."""

    main: list[Suspect]
    apart: list[Suspect]
    overflow: list[Suspect]


def get_sort_key(suspect: Suspect) -> tuple[bool, bool, bool, float]:
    """Return the key that sorts shortcuts first, then significant suspects, each by priority."""
    is_shortcut = suspect.test_verdict == "shortcut"
    return (
        not is_shortcut,
        not suspect.lacks_evidence,
        not suspect.is_significant,
        -suspect.priority,
    )


def remove_duplicates(
    suspects: Sequence[Suspect], masks: Mapping[str, np.ndarray], texts: pl.Series
) -> list[Suspect]:
    """Return `suspects` without those that decisions on others would decide too.

    Such a duplicate lies within the others' spans, or has no spans and nearly the same rows. The
    others inherit `has_large_effect`, so the gate still requires those decisions.

    Args:
        suspects: The tested candidates.
        masks: By name, which of `texts` have each. A probe and the order have no entry.
        texts: The corpus.
    """

    def get_precedence(suspect: Suspect) -> tuple[bool, bool, bool, float]:
        is_structure = suspect.kind in ("structure", "half")
        is_shortcut = suspect.test_verdict == "shortcut"
        return not is_shortcut, not is_structure, not suspect.rule.has_spans, -suspect.mean_effect

    # Of the suspects that show nothing, only the first few can be displayed.
    misses = [
        suspect for suspect in sorted(suspects, key=get_sort_key) if not suspect.is_unreviewed
    ]
    suspects = [suspect for suspect in suspects if suspect.is_unreviewed]
    suspects += misses[: 3 * SEARCH.min_suspect_count]
    distinct: list[Suspect] = []
    for suspect in sorted(suspects, key=get_precedence):
        indices = _find_containers(suspect, distinct, masks, texts) if suspect.name in masks else []
        if not indices:
            distinct.append(suspect)
        for index in indices if suspect.has_large_effect else ():
            distinct[index] = replace(distinct[index], has_large_effect=True)
    return distinct


def build_suspect_lists(
    suspects: Sequence[Suspect], masks: Mapping[str, np.ndarray], settings: ScanSettings
) -> SuspectLists:
    """Rank `suspects`, and drop those that show nothing. `masks` is as in `remove_duplicates`."""
    main: list[Suspect] = []
    apart: list[Suspect] = []
    overflow: list[Suspect] = []
    # Of two suspects in nearly the same rows, one that looks like meaning is the last to be shown.
    for suspect in sorted(
        suspects, key=lambda item: (item.label_relevance >= HIGH_RELEVANCE, get_sort_key(item))
    ):
        is_similar = suspect.name in masks and any(
            compute_correlation(masks[suspect.name], masks[other.name])
            >= SEARCH.duplicate_correlation
            for other in [*main, *apart]
            if other.name in masks and other.is_unreviewed
        )
        is_filler = suspect.is_function_word and len(main) >= SEARCH.min_suspect_count
        if _is_expected(suspect, settings):
            apart.append(replace(suspect, apart=MARKED_EXPECTED))
        elif suspect.label_relevance >= HIGH_RELEVANCE:
            destination = overflow if is_similar else apart
            if suspect.is_unreviewed:
                destination.append(replace(suspect, apart=LOOKS_LIKE_MEANING))
        elif is_similar or (is_filler and not suspect.has_large_effect):
            overflow.append(suspect)
        elif suspect.is_unreviewed or len(main) < SEARCH.min_suspect_count:
            main.append(suspect)
    main, excess = truncate_suspects(main, settings.max_suspects)
    overflow = sorted([*excess, *overflow], key=get_sort_key)
    return SuspectLists(main, apart, [suspect for suspect in overflow if suspect.is_unreviewed])


def truncate_suspects(
    suspects: Sequence[Suspect], count: int
) -> tuple[list[Suspect], list[Suspect]]:
    """Return the first `count` of the sorted `suspects`, and the others.

    A shortcut with identity words harms few rows, and many words compete with a comparison of two
    segments. So the first of each takes the last position if it would not be displayed.
    """
    reserved = [
        next((item for item in suspects if item.verdict == "shortcut" and is_reserved(item)), None)
        for is_reserved in (
            lambda suspect: suspect.has_identity_words,
            lambda suspect: suspect.kind == "comparison",
            lambda suspect: suspect.kind == "order",
        )
    ]
    preferred = [*suspects[: SEARCH.min_suspect_count], *filter(None, reserved), *suspects]
    names = list(dict.fromkeys(suspect.name for suspect in preferred))[:count]
    return (
        [suspect for suspect in suspects if suspect.name in names],
        [suspect for suspect in suspects if suspect.name not in names],
    )


def _find_containers(
    suspect: Suspect, others: Sequence[Suspect], masks: Mapping[str, np.ndarray], texts: pl.Series
) -> list[int]:
    """Return the indices of those of `others` that together cover `suspect`, if any do."""
    mask = masks[suspect.name]
    other_masks = {
        index: masks[other.name]
        for index, other in enumerate(others)
        if other.name in masks and (other.is_unreviewed or not suspect.is_unreviewed)
    }
    if not suspect.rule.has_spans:
        # A topic may be no more than one or two cues.
        indices = sorted(
            other_masks, key=lambda index: -compute_correlation(mask, other_masks[index])
        )
        for count in range(
            1, min(2 if isinstance(suspect.rule, LinearRule) else 1, len(indices)) + 1
        ):
            union = np.any([other_masks[index] for index in indices[:count]], axis=0)
            if compute_correlation(mask, union) >= SEARCH.duplicate_correlation:
                return indices[:count]
        return []
    indices = [index for index in other_masks if _can_contain(others[index], suspect)]
    if not indices or not mask.any():
        return []
    if (
        np.any([other_masks[index][mask] for index in indices], axis=0).mean()
        < SEARCH.min_span_coverage
    ):
        return []
    rules = [others[index].rule for index in indices]
    coverage = compute_span_coverage(suspect.rule, rules, texts.filter(mask))
    return indices if coverage >= SEARCH.min_span_coverage else []


def _can_contain(container: Suspect, suspect: Suspect) -> bool:
    # A format can enclose any content, and a weak whole must not hide a strong part.
    if container.kind == "form" or 2 * container.mean_effect < suspect.mean_effect:
        return False
    if not container.rule.keywords:
        return container.rule.has_spans
    phrases = container.rule.keywords
    words = suspect.rule.words
    return any(contains_term(phrase, word) for phrase in phrases for word in words)


def _is_expected(suspect: Suspect, settings: ScanSettings) -> bool:
    rule = suspect.rule
    names = {suspect.name, *([rule.column] if isinstance(rule, ColumnRule) else rule.keywords[:1])}
    return not set(map(normalize_name, names)).isdisjoint(map(normalize_name, settings.expected))
