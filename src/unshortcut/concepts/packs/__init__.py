"""Packs: built-in lexicons, each in a data file that users can copy and edit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML

from unshortcut.concepts.concept import Concept, Forms, Substitutes
from unshortcut.concepts.rules import LexiconRule, Rule
from unshortcut.concepts.yaml_files import read_mapping
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, suggest
from unshortcut.settings import Settings, parse

_BUILT_IN = ("identity", "names", "places", "format")
PACKS = {name: Path(__file__).with_name(f"{name}.yaml") for name in _BUILT_IN}
SLOT = re.compile(r"\{(\w+)\}")
_USAGE = "Start from a copy: `unshortcut pack identity mine.yaml`."


def select_group(pack: Concept, group: str) -> Concept:
    """Return one `group` of `pack` as a pack."""
    if group not in (groups := pack.lexicon.groups):
        raise InputError(f"The pack {pack.name} has no group {group!r}. {suggest(group, groups)}")
    assert pack.substitutes
    forms = {
        member: forms for member, forms in pack.substitutes.forms.items() if member in groups[group]
    }
    substitutes = replace(pack.substitutes, forms=forms)
    concept = _build_pack(
        f"{pack.name}/{group}", pack.detail, pack.lexicon.select_group(group), substitutes
    )
    return replace(concept, is_about_people=pack.is_about_people)


def _build_pack(name: str, source_name: str, rule: Rule, substitutes: Substitutes) -> Concept:
    return replace(
        Concept.from_rule(name, rule, source_name), source="pack", substitutes=substitutes
    )


class _PackFile(Settings):
    pack: str
    about_people: bool = False
    groups: dict[str, dict[str, dict[str, list[str] | str] | list[str]]]
    ambiguous: list[str] = Field(default_factory=list)
    contexts: list[str] = Field(default_factory=list)
    ignore: list[str] = Field(default_factory=list)
    templates: list[str] = Field(default_factory=list)
    controls: Forms = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_templates(self) -> Self:
        if not normalize_name(self.pack):
            raise ValueError("the pack has no name. Give one after `pack:`.")
        for template in self.templates:
            slots = SLOT.findall(template)
            if len(slots) != 1 or not self.controls.get(slots[0]):
                raise ValueError(
                    f"the template {template!r} needs exactly one form in braces, and words of "
                    "that form under controls."
                )
        return self


def load_pack(name: str, locate: Callable[[str], Path] = Path) -> Concept:
    """Load a pack by its name or its path, or one group of it, as in "identity/religion"."""
    if is_shipped(name):
        pack_name, _, group = normalize_name(name).partition("/")
        return (
            select_group(_load_built_in(pack_name), group) if group else _load_built_in(pack_name)
        )
    if not (path := locate(name)).is_file():
        raise InputError(f"There is no pack or file {name!r}. {suggest(name, PACKS)}")
    if not _is_pack_file(path):
        raise InputError(f"{path} is no pack: it needs the keys pack and groups. {_USAGE}")
    return _read_pack(path, path.name)


def load_packs(names: Iterable[str], locate: Callable[[str], Path] = Path) -> list[Concept]:
    """Load the packs `names`, which must have distinct names."""
    packs: dict[str, Concept] = {}
    for name in dict.fromkeys(names):
        pack = load_pack(name, locate)
        if packs.setdefault(pack.name, pack) != pack:
            raise InputError(f"Two packs are named {pack.name!r}. Change `pack:` in one of them.")
    return list(packs.values())


@cache
def get_identity_words() -> frozenset[str]:
    """Return the lowercase words of the pack `identity`."""
    return frozenset(word.lower() for word in load_pack("identity").rule.words)


def resolve_packs(concepts: Any) -> list[Concept]:
    """Return the packs that `concepts` names, or nothing unless every item is a pack.

    Beside "plot", "format" is a name for the tagger.
    """
    names = concepts if isinstance(concepts, list | tuple) else [concepts]
    if all(isinstance(name, str | Path) and _is_pack(str(name)) for name in names):
        return load_packs(map(str, names))
    return []


def is_shipped(name: str) -> bool:
    """Return whether `name` is a built-in pack, or a group of one."""
    return normalize_name(name).partition("/")[0] in PACKS and not Path(name).suffix


def _is_pack(name: str) -> bool:
    """Return whether `name` is a pack, and not a concept file or a name for the tagger."""
    try:
        return is_shipped(name) or bool(Path(name).suffix and _is_pack_file(Path(name)))
    except (InputError, OSError):  # the concept file's reader reports the error
        return False


def _is_pack_file(path: Path) -> bool:
    document = read_mapping(path, _USAGE)
    return isinstance(document.get("pack"), str) and isinstance(document.get("groups"), dict)


@cache
def _load_built_in(name: str) -> Concept:
    """Load a built-in pack. Validation would take longer than loading, so a test does that."""
    return _from_document(YAML(typ="base").load(PACKS[name]), PACKS[name], name)


def _read_pack(path: Path, source_name: str) -> Concept:
    pack = _from_document(read_mapping(path, _USAGE), path, source_name)
    pack.lexicon.validate(str(path))
    return pack


def _from_document(document: dict[str, Any], path: Path, source_name: str) -> Concept:
    pack_file = parse(_PackFile, document, where=str(path))
    groups: dict[str, dict[str, list[str] | str]] = {}
    forms: dict[str, Forms] = {}
    for group, members in pack_file.groups.items():
        rules = groups.setdefault(normalize_name(group), {})
        for member, entry in members.items():
            if isinstance(entry, dict) and "pattern" in entry:
                if len(entry) > 1 or not isinstance(entry["pattern"], str):
                    raise InputError(f"{path}: {member!r} takes one pattern in quotes, or words.")
                rules[normalize_name(member)] = entry["pattern"]
                continue
            entries = _group_by_form(entry)
            rules[normalize_name(member)] = [word for words in entries.values() for word in words]
            forms[normalize_name(member)] = {
                form: words for form, words in entries.items() if form != "other" and words
            }
    rule = LexiconRule(
        groups=groups,
        ambiguous=pack_file.ambiguous,
        contexts=pack_file.contexts,
        ignore=pack_file.ignore,
    )
    substitutes = Substitutes(forms, pack_file.templates, pack_file.controls)
    concept = _build_pack(normalize_name(pack_file.pack), source_name, rule, substitutes)
    return replace(concept, is_about_people=pack_file.about_people)


def _group_by_form(entry: Any) -> Forms:
    """Return the words of `entry` by form. A plain list has the form `word`."""
    entries = entry if isinstance(entry, dict) else {"word": entry}
    return {
        form: [word.strip() for word in words.split(",")] if isinstance(words, str) else words
        for form, words in entries.items()
    }


def has_identity_words(words: Iterable[str]) -> bool:
    """Return whether the identity pack lists one of `words`. No gate may depend on this."""
    return not get_identity_words().isdisjoint(map(str.lower, words))
