"""Review decisions on a scan's suspects, from a reviewer or from a concept file."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

import numpy as np
import polars as pl

from unshortcut.concepts.concept import Concept, ConceptDecision, make_name_unique
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import KeywordRule, RegexRule
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, suggest
from unshortcut.search.candidates import compute_correlation
from unshortcut.search.naming import build_keyword_name
from unshortcut.search.overlap import compute_span_coverage, find_covered_keywords
from unshortcut.search.results import Scan
from unshortcut.search.settings import SEARCH
from unshortcut.search.suspects import COVERED, Suspect

ScanT = TypeVar("ScanT", bound=Scan)


@dataclass(frozen=True)
class ReviewDecision:
    """A decision on one suspect.

    Attributes:
        answer: "shortcut" or "meaning".
        keywords: The keywords that replace the suspect's, if the reviewer has edited them.
        author: The name of the model that decided, if no person did.
    """

    answer: ConceptDecision
    keywords: Sequence[str] | None = None
    author: str | None = None


def find_suspects(scan: Scan, key: str) -> list[Suspect]:
    """Return the suspect named `key`, or else all that have it as a keyword or in a marker.

    Raises:
        InputError: If there is none.
    """
    suspects = [suspect for suspect in scan.all_suspects if suspect.apart != COVERED]
    if matches := [
        suspect for suspect in suspects if normalize_name(suspect.name) == normalize_name(key)
    ]:
        return matches
    word = re.compile(rf"(?i)(?<!\w){re.escape(key)}(?!\w)")
    matches = [
        suspect
        for suspect in suspects
        if normalize_name(key) in suspect.rule.keywords
        or (suspect.kind == "structure" and word.search(_extract_marker_text(suspect)))
    ]
    if not matches:
        names = [suspect.name for suspect in suspects]
        raise InputError(f"There is no suspect {key!r}. {suggest(key, names)}")
    return matches


def apply_decisions(
    scan: ScanT, decisions: Mapping[str, ReviewDecision], default: ConceptDecision | None = None
) -> ScanT:
    """Return `scan` with `decisions`, by suspect name, and with `default` for all other pending.

    Keywords that a reviewer removes from a shortcut become a suspect that is answered as meaning.
    Those removed from any other suspect stay undecided.
    """
    if default not in (None, *get_args(ConceptDecision)):
        raise InputError(f"`default` is {default!r}. Give 'shortcut' or 'meaning'.")
    names = [suspect.name for suspect in scan.all_suspects]

    def decide(suspect: Suspect) -> Iterator[Suspect]:
        decision = decisions.get(suspect.name)
        if decision is None:
            yield suspect
            return
        decided = _apply_decision(suspect, decision)
        yield decided
        is_retained = find_covered_keywords(suspect.rule.keywords, [decided.rule])
        if not all(is_retained) and (remainder := _build_remainder(suspect, is_retained, names)):
            names.append(remainder.name)
            answer: ConceptDecision | None = "meaning" if decision.answer == "shortcut" else None
            yield replace(remainder, decision=answer, decided_by=decision.author)

    scan = scan.map_suspects(decide)
    if default is None:
        return scan
    return apply_decisions(scan, {item.name: ReviewDecision(default) for item in scan.pending})


def apply_concepts(scan: ScanT, concepts: Sequence[Concept], texts: pl.Series) -> ScanT:
    """Return `scan` with the decisions of `concepts`, which are matched by rule and never by name.

    A suspect with the rule of a concept takes its name and decision. One that the concepts cover in
    `texts` needs no decision. Of a partly covered keyword list, the other keywords remain.
    """
    if not concepts:
        return scan
    decided = [concept for concept in concepts if concept.definition and concept.decision]
    decided.sort(key=lambda concept: concept.decision != "shortcut")
    accepted = [concept for concept in decided if concept.decision == "shortcut"]
    reserved_names = [concept.name for concept in concepts]
    names = [*reserved_names, *(suspect.name for suspect in scan.all_suspects)]
    matcher = ConceptMatcher(texts)

    def decide(suspect: Suspect) -> Iterator[Suspect]:
        concept = next((item for item in decided if item.rule == suspect.rule), None)
        if concept:
            name = (
                suspect.name
                if normalize_name(suspect.name) == normalize_name(concept.name)
                else concept.name
            )
            yield replace(
                suspect, name=name, decision=concept.decision, decided_by=concept.decided_by
            )
            return
        if normalize_name(suspect.name) in map(normalize_name, reserved_names):
            suspect = replace(suspect, name=make_name_unique(suspect.name, names))
            names.append(suspect.name)
        if not suspect.is_probe and matcher.is_covered(suspect.concept, accepted):
            # It stays in the gate, since the larger concept could dilute its effect.
            if suspect.verdict == "shortcut":
                yield replace(suspect, decision="shortcut", apart=COVERED)
            return
        if not suspect.rule.keywords:
            if suspect.is_probe or not matcher.is_covered(suspect.concept, decided):
                yield suspect
            return
        rules = [item.rule for item in decided if item.rule.segment in (None, suspect.rule.segment)]
        is_decided = find_covered_keywords(suspect.rule.keywords, rules)
        if not any(is_decided):
            yield suspect
        elif remainder := _build_remainder(suspect, is_decided, names):
            names.append(remainder.name)
            yield remainder

    return scan.map_suspects(decide)


def clean_keywords(name: str, keywords: Sequence[str]) -> list[str]:
    """Return the distinct, stripped `keywords` of the suspect `name`, which needs at least one."""
    cleaned_keywords = list(dict.fromkeys(filter(None, map(str.strip, keywords))))
    if not cleaned_keywords:
        raise InputError(
            f"{name!r} needs at least one word. Keep one, or answer that it is meaning."
        )
    return cleaned_keywords


class ConceptMatcher:
    """Compares concepts by what they match in some texts."""

    def __init__(self, texts: pl.Series) -> None:
        """`texts` are in random order, or few."""
        self._texts = texts
        self._masks: dict[str, np.ndarray] = {}

    def is_covered(self, concept: Concept, others: Sequence[Concept]) -> bool:
        """Return whether `concept` lies within the spans of `others`, or has the rows of one."""
        rule = concept.rule
        if not others:
            return False
        if not rule.has_spans:
            mask = self._get_mask(concept)
            correlations = (compute_correlation(mask, self._get_mask(other)) for other in others)
            return any(value >= SEARCH.duplicate_correlation for value in correlations)
        containers = [other.rule for other in others if other.rule.segment in (None, rule.segment)]
        if rule.keywords:
            if all(find_covered_keywords(rule.keywords, containers)):
                return True
            containers = [container for container in containers if isinstance(container, RegexRule)]
        if not containers:
            return False
        texts = self._texts.filter(self._get_mask(concept))
        return compute_span_coverage(rule, containers, texts) >= SEARCH.containment

    def _get_mask(self, concept: Concept) -> np.ndarray:
        key = repr(concept.rule)
        if key not in self._masks:
            (tags,) = tag_by_rules(self._texts, [concept])
            self._masks[key] = tags.present.fill_null(False).to_numpy()
        return self._masks[key]


def _extract_marker_text(suspect: Suspect) -> str:
    """Return the name of a structure, and its pattern without the escapes and the flags."""
    pattern = suspect.rule.pattern if isinstance(suspect.rule, RegexRule) else ""
    literals = re.sub(r"\\[a-zA-Z](\{\w+\})?|\(\?\w+|\{[\d,]+\}", " ", pattern)
    return f"{suspect.name} {literals}"


def _apply_decision(suspect: Suspect, decision: ReviewDecision) -> Suspect:
    if decision.answer not in get_args(ConceptDecision):
        raise InputError(
            f"The answer for {suspect.name!r} is {decision.answer!r}. Give 'shortcut' or 'meaning'."
        )
    suspect = replace(suspect, decision=decision.answer, decided_by=decision.author)
    if decision.keywords is None:
        return suspect
    if not suspect.rule.keywords:
        raise InputError(
            f"{suspect.name!r} is no list of words. Edit its rule in the concept file."
        )
    keywords = clean_keywords(suspect.name, decision.keywords)
    return replace(suspect, rule=KeywordRule(keywords, suspect.rule.segment), words=keywords)


def _build_remainder(
    suspect: Suspect, is_decided: Sequence[bool], existing_names: Collection[str]
) -> Suspect | None:
    """Return `suspect` with its undecided keywords, unless they are too rare to be a candidate.

    It keeps the test results of the whole list.
    """
    frequencies = {
        keyword: suspect.keyword_frequencies.get(keyword, 0)
        for keyword, has_decision in zip(suspect.rule.keywords, is_decided, strict=True)
        if not has_decision
    }
    if sum(frequencies.values()) < SEARCH.min_row_count:
        return None
    return replace(
        suspect,
        name=make_name_unique(build_keyword_name(frequencies), existing_names),
        rule=KeywordRule(list(frequencies), suspect.rule.segment),
        words=list(frequencies),
        keyword_frequencies=frequencies,
    )
