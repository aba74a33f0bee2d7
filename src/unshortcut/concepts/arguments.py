"""The argument `concepts`, which has the same forms in every Python call."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.concept_file import check_file_reviewed, parse_rule, read_concept_file
from unshortcut.concepts.described import tag_with_encoder
from unshortcut.concepts.languages import AUTO, AutoEncoder
from unshortcut.concepts.packs import PACKS, resolve_packs
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import Rule
from unshortcut.data.conversion import to_categories, to_column_dict, to_flags
from unshortcut.data.limits import check_concept_count
from unshortcut.data.values import MISSING_MARKERS, to_value_key
from unshortcut.errors import InputError, format_values

_ARGUMENT = "`concepts`"
_USAGE = (
    '`concepts` needs at least one entry. Give a dict of Boolean columns, like {"food": [True, '
    'False, None]}, of keywords, like {"food": ["pizza"]}, or of descriptions; a scan\'s result; '
    f"the name of a pack ({', '.join(PACKS)}); or the path of a pack or a concept file."
)
_NO_SUSPECT = "`concepts` is a scan that found no suspect, so there is no concept."
_NONE_LEFT = "No suspect in `concepts` is answered as a shortcut, so there is no concept."


def check_reviewed(concepts: Any) -> None:
    """Reject an unreviewed scan, or its saved file, as the `concepts` of a fix.

    Raises:
        InputError: The scan has suspects, and none has a review decision.
    """
    if isinstance(concepts, str | Path):
        if Path(concepts).is_file() and not resolve_packs(concepts):
            check_file_reviewed(Path(concepts))
    elif _is_scan_result(concepts) and concepts.suspects and not concepts.is_reviewed:
        names = [suspect.name for suspect in concepts.suspects]
        raise InputError(
            "`concepts` is a scan with no answers, and fixing every suspect would also remove the "
            f'label\'s meaning. Answer "shortcut" or "meaning" for {format_values(names)}, '
            'and pass the result, as in `concepts=found.answer({"NAME": "shortcut"})`.'
        )


def _is_scan_result(concepts: Any) -> bool:
    """Test by attribute, because the result's class is in a higher layer."""
    return hasattr(type(concepts), "accepted")


def has_no_shortcuts(concepts: Any) -> bool:
    """Return whether `concepts` is a scan or a concept file that leaves nothing to fix."""
    if _is_scan_result(concepts):
        return not concepts.accepted
    is_file = isinstance(concepts, str | Path) and Path(concepts).is_file()
    return is_file and not resolve_packs(concepts) and not read_concept_file(Path(concepts))


def tag_concepts(
    concepts: Any,
    texts: pl.Series | None,
    reference: tuple[str, int] | None = None,
    *,
    encoder: str = AUTO,
    checked: pl.DataFrame | None = None,
) -> list[Tags]:
    """Return the tags of each of `concepts`, in their order.

    Args:
        concepts: The user's argument.
        texts: The texts, unless every concept is a column.
        reference: The name and the length of an argument whose length the columns must have.
        encoder: The encoder of the local tagger.
        checked: Verified tags. The tagger learns each text's tag from the other texts.
    """
    reference = reference or ("texts", 0 if texts is None else len(texts))
    tags_by_name: dict[str, Tags] = {}
    rule_concepts = []
    described_concepts = []
    entries = resolve_entries(concepts)
    for name, entry in entries.items():
        if isinstance(entry, Mapping):
            entry = parse_rule(name, entry, _ARGUMENT)
        elif _is_keyword_list(entry, reference[1]):
            entry = parse_rule(name, {"keywords": list(entry)}, _ARGUMENT)
        if isinstance(entry, Concept) and entry.has_tagger:
            described_concepts.append(replace(entry, name=name, detail=encoder))
        elif isinstance(entry, Concept):
            rule_concepts.append(replace(entry, name=name))
        elif isinstance(entry, Rule):
            rule_concepts.append(Concept.from_rule(name, entry, _ARGUMENT))
        elif isinstance(entry, str | None):
            described_concepts.append(Concept(name, "local", encoder, description=entry or ""))
        else:
            flags = to_flags(f"concepts[{name!r}]", entry, reference)
            tags_by_name[name] = Tags(Concept(name, "column", name), flags)
    if rule_concepts or described_concepts:
        if texts is None:
            names = format_values(concept.name for concept in [*rule_concepts, *described_concepts])
            raise InputError(
                f"The concepts {names} have to be found in the texts. Give `texts`, or give each "
                "as a list with True, False or None for every row."
            )
        text_tags = tag_by_rules(texts, rule_concepts)
        if described_concepts:
            sentence_encoder = AutoEncoder(texts, encoder, "`encoder` in `tag` or `audit`")
            text_tags += tag_with_encoder(
                sentence_encoder, texts, described_concepts, checked, held_out=True
            )
            for note in text_tags[-1].notes:
                warnings.warn(note, stacklevel=3)
        tags_by_name |= {tags.concept.name: tags for tags in text_tags}
    return [tags_by_name[name] for name in entries]


def resolve_entries(concepts: Any) -> dict[str, Any]:
    """Return each concept's column, keywords, description, rule or pack, by name."""
    concepts = to_column_dict(concepts)
    if _is_scan_result(concepts):
        if not concepts.accepted:
            raise InputError(_NONE_LEFT if concepts.suspects else _NO_SUSPECT)
        concepts = {concept.name: concept for concept in concepts.accepted}
    elif packs := resolve_packs(concepts):
        concepts = {pack.name: pack for pack in packs}
    elif isinstance(concepts, str | Path):
        if not Path(concepts).is_file():
            raise InputError(f"There is no concept file {format_values([str(concepts)])}. {_USAGE}")
        if not (concepts := read_concept_file(Path(concepts))):
            raise InputError(_NONE_LEFT)
    elif isinstance(concepts, list | tuple) and all(isinstance(name, str) for name in concepts):
        concepts = dict.fromkeys(concepts)
    if not hasattr(concepts, "items") or not (entries := dict(concepts.items())):
        raise InputError(_USAGE)
    check_concept_count(len(entries), _ARGUMENT)
    names = to_categories("concepts", list(entries))
    return dict(zip(names, entries.values(), strict=True))


def label_columns(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Return `entries` under the names that an error about pandas indexes shows."""
    return {f"concepts[{name!r}]": entry for name, entry in entries.items()}


def _is_keyword_list(entry: Any, row_count: int) -> bool:
    """Distinguish keywords from a column of flags as strings, which repeats its values."""
    if not isinstance(entry, list | tuple | set | frozenset) or not _has_only_strings(entry):
        return False
    is_column = len(entry) == row_count and len(set(entry)) < row_count
    return not is_column and not {"0", "1", *MISSING_MARKERS}.issuperset(
        map(to_value_key, set(entry))
    )


def _has_only_strings(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
