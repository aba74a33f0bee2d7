"""`unshortcut.tag` and `unshortcut.text_pairs`, which prepare texts for the other calls."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from unshortcut.concepts.arguments import resolve_entries, tag_concepts
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.languages import AUTO, AutoEncoder
from unshortcut.concepts.local import tag_locally
from unshortcut.concepts.packs import resolve_packs
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.data.conversion import (
    check_indexes,
    to_column_dict,
    to_flags,
    to_texts,
)
from unshortcut.data.text_pairs import join_segments
from unshortcut.errors import InputError, format_values, suggest


def tag(
    texts: Iterable[str | None],
    concepts: Any,
    *,
    examples: Mapping[str, Any] | pl.DataFrame | None = None,
    explain: bool = False,
    encoder: str = AUTO,
) -> pl.DataFrame:
    """Tag the concepts that each text mentions: a Boolean column each, null for a missing text.

    Args:
        texts: The texts to tag.
        concepts: Names, or each name with a short description, which helps. Or a pack, such as
            "identity", which gives a column for itself, each group and each member. Keywords, a
            scan's result and a concept file work too.
        examples: Labelled rows to learn from: a column `text`, and for any of the concepts a
            column of True, False or None.
        explain: Add a column `<name>_words` with the words behind a description's or a pack's tags.
        encoder: A sentence encoder's name on the Hugging Face hub, or its directory. By default the
            language of the texts chooses one, and a warning says if they are not English.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    column = to_texts("texts", texts, None)
    if packs := resolve_packs(concepts):
        if examples is not None:
            raise InputError("A pack learns nothing from `examples`. Edit a copy of it instead.")
        return pl.DataFrame(
            [part for pack in packs for part in _build_pack_columns(pack, column, explain)]
        )
    if isinstance(concepts, Iterable) and not isinstance(concepts, str | Mapping):
        concepts = list(concepts)
    entries = resolve_entries(concepts)
    if not all(name.strip() for name in entries):
        raise InputError("A concept in `concepts` has an empty name. Give it one.")
    described = {
        name: entry or "" for name, entry in entries.items() if isinstance(entry, str | None)
    }
    rules = {name: entry for name, entry in entries.items() if name not in described}
    columns = (
        {tags.concept.name: tags.present for tags in tag_concepts(rules, column)} if rules else {}
    )
    if explain and (
        conflicting_names := [name for name in described if f"{name}_words" in entries]
    ):
        raise InputError(
            f"The words behind {format_values(conflicting_names)} would overwrite a concept. "
            "Rename it."
        )
    example_rows = None if examples is None else _read_examples(examples, described)
    words = {}
    if described:
        text_list = column.fill_null("").to_list()
        tagged = tag_locally(AutoEncoder(text_list, encoder), text_list, described, example_rows)
        for note in next(iter(tagged.values())).notes:
            warnings.warn(note, stacklevel=2)
        columns |= {name: tags.present.set(column.is_null(), None) for name, tags in tagged.items()}
        words = {f"{name}_words": tags.words for name, tags in tagged.items() if explain}
    return pl.DataFrame({name: columns[name] for name in entries} | words)


def _build_pack_columns(pack: Concept, texts: pl.Series, explain: bool) -> list[pl.Series]:
    """Return tags for the pack, its groups and its members, and with `explain` their words."""
    (pack_tags,) = tag_by_rules(texts, [pack])
    columns = [tags.present.rename(tags.name) for tags in (pack_tags, *pack_tags.iter_parts())]
    if explain:
        words: list[list[str]] = [[] for _ in range(len(texts))]
        for row, member, word in pack.lexicon.find_member_rows(texts).iter_rows():
            words[row].append(word or member)
        columns.append(pl.Series(f"{pack.name}_words", words, pl.List(pl.String)))
    return columns


def _read_examples(examples: Any, concepts: Mapping[str, str]) -> pl.DataFrame:
    columns = dict(to_column_dict(examples).items())
    if "text" not in columns or len(columns) < 2:
        raise InputError(
            "`examples` needs a column `text`, and a Boolean column named as a concept."
        )
    check_indexes({f"examples[{name!r}]": values for name, values in columns.items()})
    text = to_texts("examples['text']", columns.pop("text"), None).rename("text")
    for name in columns:
        if name not in concepts:
            raise InputError(
                f"`examples` has a column {name!r}, which is no concept. {suggest(name, concepts)}"
            )
    tag_columns = [
        to_flags(f"examples[{name!r}]", values, ("examples['text']", len(text))).rename(name)
        for name, values in columns.items()
    ]
    return pl.DataFrame([text, *tag_columns]).drop_nulls("text")


def text_pairs(
    first: Iterable[str | None],
    second: Iterable[str | None],
    context: Iterable[str | None] | None = None,
) -> list[str | None]:
    """Join pairs, such as passages and questions, into the `texts` that every other call takes.

    Each is one string with a `\u241e` between its halves, and another before any `context`, such as
    the question that both halves answer. A transformer reads it as two segments.
    """
    first_texts = to_texts("first", first, None)
    reference = "first", len(first_texts)
    contexts = None if context is None else to_texts("context", context, reference)
    return join_segments(first_texts, to_texts("second", second, reference), contexts).to_list()
