"""Reading the concept file, in which each concept has a description or a rule."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from unshortcut import files
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.languages import AUTO
from unshortcut.concepts.rules import LexiconRule, Rule
from unshortcut.concepts.yaml_files import parse_list, parse_mapping, read_mapping, read_text
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, format_values
from unshortcut.settings import parse
from unshortcut.stored.concept_file import ConceptFileDecision, ConceptFileRule

VERSION_KEY = "format_version"
_USAGE = "Write one line per concept, like `service: the staff and how they treat guests`."


class Entry(NamedTuple):
    """A concept's rule or description, with its review keys."""

    definition: Rule | str
    review: ConceptFileDecision

    @property
    def is_decided(self) -> bool:
        """Whether the entry is marked as a shortcut or as meaning."""
        return self.review.answer not in (None, "open")


def read_concept_file(path: Path) -> dict[str, str | Concept]:
    """Return the concepts that should not affect the model, by name.

    Those are all entries until one has a decision. From then on, an entry that is `open` or marked
    as meaning is omitted. An entry that has only a description is returned as that string.
    """
    entries = _validate_entries(read_mapping(path, _USAGE), path)
    is_reviewed = any(entry.is_decided for entry in entries.values())
    concepts: dict[str, str | Concept] = {}
    for name, (definition, review) in entries.items():
        if is_reviewed and review.answer in ("meaning", "open"):
            continue
        if isinstance(definition, Rule):
            concepts[name] = replace(
                Concept.from_rule(name, definition, path.name),
                kind="suspect" if review.answer else "",
                decided_by=review.answered_by,
                accepts_association=review.accept_association,
            )
        elif review.accept_association:
            concept = Concept(name, "local", AUTO, description=definition)
            concepts[name] = replace(concept, accepts_association=True)
        else:
            concepts[name] = definition
    return concepts


def read_decisions(path: Path) -> list[Concept]:
    """Return the concepts of the file `path` that have a rule and a review decision."""
    return [
        replace(
            Concept.from_rule(name, definition, path.name),
            decision=review.answer,
            decided_by=review.answered_by,
            accepts_association=review.accept_association,
        )
        for name, (definition, review) in parse_entries(read_text(path), path).items()
        if isinstance(definition, Rule) and review.answer is not None and review.answer != "open"
    ]


def check_file_reviewed(path: Path) -> None:
    """Reject a saved scan that has open suspects and no review decision.

    Raises:
        InputError: An entry has `answer: open`, and none has `shortcut` or `meaning`.
    """
    entries = parse_entries(read_text(path), path)
    pending_names = [name for name, entry in entries.items() if entry.review.answer == "open"]
    if pending_names and not any(entry.is_decided for entry in entries.values()):
        raise InputError(
            f"{path} is a scan with no answers, and fixing every suspect would also remove the "
            f"label's meaning. For {format_values(pending_names)}, change `answer: open` to "
            "`answer: shortcut` or `answer: meaning`, in the file or with `unshortcut review`."
        )


def parse_entries(text: str, path: Path) -> dict[str, Entry]:
    """Return the entries of the concept file `path` with the content `text`, by normalized name."""
    return _validate_entries(parse_mapping(text, path, _USAGE), path)


def parse_rule(name: str, values: Any, location: str) -> Rule:
    """Validate the keys `values` of the concept `name`, and return its rule."""
    rule = Rule.from_stored(parse(ConceptFileRule, values, where=location, under=name))
    if isinstance(rule, LexiconRule):
        rule.validate(f"{location}: {name}")
    return rule


def _validate_entries(document: dict[str, Any], path: Path) -> dict[str, Entry]:
    version = document.pop(VERSION_KEY, "1")
    if version not in [f"{number}" for number in range(1, files.FORMAT_VERSION + 1)]:
        raise InputError(f"{path} has the format version {version!r}. Upgrade unshortcut.")
    entries: dict[str, Entry] = {}
    for key, values in document.items():
        name = normalize_name(key)
        entry = _parse_entry(key, values, path)
        if earlier := entries.get(name):
            if isinstance(values, dict) or isinstance(earlier.definition, Rule):
                raise InputError(f"{path} has the concept {key!r} twice. Rename one.")
            descriptions = filter(None, [earlier.definition, f"{entry.definition}"])
            entry = Entry(", ".join(descriptions), earlier.review)
        entries[name] = entry
    return entries


def _parse_entry(name: str, values: Any, path: Path) -> Entry:
    if not isinstance(values, dict):
        items = [item.strip() for item in parse_list(path, name, values, _USAGE)]
        description = "" if items in (["null"], ["~"]) else ", ".join(filter(None, items))
        return Entry(description, ConceptFileDecision())
    values = dict(values)
    review_values = {
        key: values.pop(key) for key in ConceptFileDecision.model_fields if key in values
    }
    if isinstance(answer := review_values.get("answer"), str):
        review_values["answer"] = normalize_name(answer).rstrip(".") or "open"
    review = parse(ConceptFileDecision, review_values, where=str(path), under=name)
    if values.keys() == {"description"} and isinstance(values["description"], str):
        return Entry(values["description"].strip(), review)
    return Entry(parse_rule(name, values, str(path)), review)
