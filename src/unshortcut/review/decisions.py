"""The candidates of a review. The concept file is the only state, and is read on every access."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from unshortcut import files
from unshortcut.concepts.concept import Concept, ConceptDecision
from unshortcut.concepts.concept_file import parse_entries
from unshortcut.concepts.concept_writer import format_concept_file, record_decisions, rename_entry
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import KeywordRule, Rule
from unshortcut.concepts.topics import Topic
from unshortcut.concepts.yaml_files import read_text
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, suggest
from unshortcut.search.decisions import (
    ReviewDecision,
    apply_concepts,
    apply_decisions,
    clean_keywords,
    find_suspects,
)
from unshortcut.search.results import Scan
from unshortcut.search.suspects import COVERED, Suspect


class StaleWriteError(InputError):
    """The concept file has changed since the page that sent a decision was rendered."""


@dataclass(frozen=True)
class Candidate:
    """A suspect of the scan, or an entry of the concept file that has a decision.

    Attributes:
        name: Its unique name.
        rule: What it matches.
        decision: The decision in the concept file.
        decided_by: The model that made the decision, if no person did.
        suspect: The scan's results for this rule, if the scan has tested it.
        is_pending: Whether a gate needs its decision.
    """

    name: str
    rule: Rule
    decision: ConceptDecision | None
    decided_by: str | None = None
    suspect: Suspect | None = None
    is_pending: bool = False

    @property
    def is_likely_meaning(self) -> bool:
        """Whether the scan lists it apart, to be confirmed together with the others there."""
        return bool(self.suspect and self.suspect.apart)

    @property
    def concept(self) -> Concept:
        """The concept with its rule and its decision."""
        concept = Concept.from_candidate(self.name, "suspect", self.rule)
        return replace(concept, decision=self.decision, decided_by=self.decided_by)


@dataclass(frozen=True)
class ReviewState:
    """The candidates for one content of the concept file.

    Attributes:
        text: That content, or None if there is no file.
        scan: The scan with the file's decisions.
        candidates: The candidates in display order.
    """

    text: str | None
    scan: Scan | None
    candidates: list[Candidate]

    @property
    def version(self) -> str:
        """A digest of the file's content."""
        return files.hash_value(self.text)[:16]

    @property
    def pending(self) -> list[Candidate]:
        """The candidates that need a decision."""
        return [candidate for candidate in self.candidates if candidate.is_pending]

    @property
    def decided(self) -> list[Candidate]:
        """The candidates that have a decision."""
        return [candidate for candidate in self.candidates if candidate.decision]

    @property
    def shortcuts(self) -> list[Candidate]:
        """The candidates that are marked as shortcuts."""
        return [candidate for candidate in self.candidates if candidate.decision == "shortcut"]

    def find(self, name: str) -> Candidate | None:
        """Return the candidate `name`, in any letter case."""
        key = normalize_name(name)
        return next((item for item in self.candidates if normalize_name(item.name) == key), None)

    def search(self, key: str) -> list[Candidate]:
        """Return the candidate named `key`, or else all that have it as a word."""
        if candidate := self.find(key):
            return [candidate]
        matches = [item for item in self.candidates if normalize_name(key) in item.rule.keywords]
        if not matches and self.scan:
            names = {suspect.name for suspect in find_suspects(self.scan, key)}
            matches = [item for item in self.candidates if item.name in names]
        if not matches:
            valid_names = [item.name for item in self.candidates]
            raise InputError(f"There is no suspect {key!r}. {suggest(key, valid_names)}")
        return matches


class Edit(NamedTuple):
    """A decision on the candidate `name`, with any new keywords and any new name."""

    name: str
    decision: ConceptDecision
    keywords: Sequence[str] | None = None
    new_name: str | None = None


class _Write(NamedTuple):
    description: str
    text_before: str | None
    text_after: str


@dataclass
class Review:
    """Reads and writes the decisions on a scan's suspects.

    Attributes:
        path: The concept file.
        scan: The scan, without any decisions. If None, the file's entries are the candidates.
        texts: A sample of the scanned texts, in which rules are compared.
        packs: A project's packs, which cover some suspects.
        blocking_names: The suspects that block a promotion. They are listed first.
        on_save: Called after each write.
    """

    path: Path
    scan: Scan | None
    texts: pl.Series
    packs: Sequence[Concept] = ()
    blocking_names: Collection[str] = ()
    on_save: Callable[[], None] | None = None
    _state: ReviewState | None = field(default=None, init=False)
    _history: list[_Write] = field(default_factory=list, init=False)

    def read_state(self) -> ReviewState:
        """Return the candidates with the decisions that the concept file has now."""
        text = read_text(self.path) if self.path.exists() else None
        if self._state is None or self._state.text != text:
            self._state = self._build_state(text)
        return self._state

    def describe_undo(self) -> str | None:
        """Return the last write, if the file has not changed since and so it can be undone."""
        if self._history and self._history[-1].text_after == self.read_state().text:
            return self._history[-1].description
        return None

    def decide(self, edits: Sequence[Edit], version: str | None = None) -> None:
        """Save `edits` in one write. With `version`, the file must still have that version."""
        state = self._check_version(version)
        text = state.text or ""
        for edit in edits:
            candidate = state.find(edit.name)
            if candidate is None:
                raise InputError(f"There is no suspect {edit.name!r}. Nothing was saved.")
            topics = list(self._build_topics(state, candidate, edit))
            text = record_decisions(text, self.path, topics, [candidate.rule])
            new_name = " ".join((edit.new_name or "").split())
            if new_name and new_name != candidate.name:
                text = rename_entry(text, self.path, topics[0], new_name)
        files.write_file(self.path, text)
        subject = repr(edits[0].name) if len(edits) == 1 else f"{len(edits)} suspects"
        self._history.append(_Write(f"{subject} as {edits[0].decision}", state.text, text))
        if self.on_save:
            self.on_save()

    def undo(self, version: str | None = None) -> str:
        """Restore the file's content before the last write, and return that write's description."""
        self._check_version(version)
        description = self.describe_undo()
        if description is None:
            raise InputError("There is nothing to undo. Open a suspect to change its decision.")
        text = self._history.pop().text_before
        if text is None and not self.on_save:
            self.path.unlink()
        else:  # a project's params name the file by now
            files.write_file(self.path, text or format_concept_file([]))
        return description

    def _check_version(self, version: str | None) -> ReviewState:
        state = self.read_state()
        if version is not None and version != state.version:
            raise StaleWriteError(
                f"Nothing was saved, because {self.path} was changed in another tab or by hand. "
                "This page shows the file as it is now. Decide again if you still want to."
            )
        return state

    def _build_state(self, text: str | None) -> ReviewState:
        entries = parse_entries(text or "", self.path)
        file_candidates = [
            Candidate(name, rule, review.answer, review.answered_by)
            if review.answer != "open"
            else Candidate(name, rule, None, is_pending=True)
            for name, (rule, review) in entries.items()
            if isinstance(rule, Rule) and review.answer
        ]
        if self.scan is None:
            return ReviewState(text, None, file_candidates)
        decided = [candidate for candidate in file_candidates if candidate.decision]
        concepts = [*self.packs, *(candidate.concept for candidate in decided)]
        scan = apply_concepts(self.scan, concepts, self.texts)
        pending_names = {suspect.name for suspect in scan.pending}
        displayed_names = {suspect.name for suspect in [*scan.suspects, *scan.apart]}
        pack_rules = [pack.rule for pack in self.packs]
        candidates = [
            Candidate(
                item.name,
                item.rule,
                item.decision,
                item.decided_by,
                item,
                item.name in pending_names,
            )
            for item in scan.all_suspects
            if item.apart != COVERED and item.rule not in pack_rules
            if item.decision or item.name in displayed_names | pending_names
        ]
        rules = [candidate.rule for candidate in candidates]
        candidates += [candidate for candidate in decided if candidate.rule not in rules]
        # The scan's order is kept, also for an entry whose keywords were edited.
        positions = {normalize_name(item.name): i for i, item in enumerate(self.scan.all_suspects)}
        base_rules = [suspect.rule for suspect in self.scan.all_suspects]

        def get_sort_key(candidate: Candidate) -> tuple[bool, bool, int]:
            position = positions.get(normalize_name(candidate.name), len(positions))
            if candidate.rule in base_rules:
                position = base_rules.index(candidate.rule)
            return candidate.is_likely_meaning, candidate.name not in self.blocking_names, position

        return ReviewState(text, scan, sorted(candidates, key=get_sort_key))

    def _build_topics(
        self, state: ReviewState, candidate: Candidate, edit: Edit
    ) -> Iterator[Topic]:
        """Yield the entry of `candidate`, and then one for any keywords removed from a shortcut."""
        if state.scan and candidate.suspect:
            decisions = {candidate.name: ReviewDecision(edit.decision, edit.keywords)}
            previous_names = {suspect.name for suspect in state.scan.all_suspects}
            for suspect in apply_decisions(state.scan, decisions).all_suspects:
                is_remainder = suspect.decision and suspect.name not in previous_names
                if suspect.name == candidate.name or is_remainder:
                    yield suspect.to_topic()
            return
        rule = candidate.rule
        if edit.keywords is not None and rule.keywords:
            rule = KeywordRule(clean_keywords(candidate.name, edit.keywords), rule.segment)
        (tags,) = tag_by_rules(self.texts, [replace(candidate, rule=rule).concept])
        proportion = int(tags.present.sum()) / max(len(self.texts), 1)
        yield Topic(candidate.name, [], [], proportion, definition=rule, decision=edit.decision)
