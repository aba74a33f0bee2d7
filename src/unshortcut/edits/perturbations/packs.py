"""Perturbations of a pack's members: fill templates, and substitute one member for another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, product, zip_longest
from random import Random
from typing import Any, NamedTuple, TypeVar

import polars as pl

from unshortcut.concepts.concept import Concept, Forms, Substitutes, Tags
from unshortcut.concepts.packs import SLOT
from unshortcut.data.dataset import Dataset
from unshortcut.edits.perturbations import build_pair_table, get_texts
from unshortcut.edits.spans import append_word

Item = TypeVar("Item")

MAX_PARTNER_COUNT = 3  # the other members that each text is tried with
MAX_TEXTS_PER_GROUP = 400


class _Mention(NamedTuple):
    start: int
    end: int
    form: str
    pack_word: str


class _Source(NamedTuple):
    row: int
    member: str
    mentions: list[_Mention]
    partners: list[str]


class Template:
    """Fills a pack's templates with each word of each member, and with control words."""

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Return `fill_templates`, which needs no rows."""
        return fill_templates(concept.concept)


class Substitute:
    """Replaces a member by other members of its group, in texts that mention it."""

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Compare the versions of each text in a ring, and two control words with each other.

        Groups and members alternate in rank, so that a small budget still reaches the rare ones.
        """
        pack = concept.concept
        substitutes = _get_substitutes(pack)
        texts = get_texts(dataset)
        sources = _find_sources(pack, texts, rng)
        sources_by_group = (
            _merge_round_robin(sources[member] for member in members)[:MAX_TEXTS_PER_GROUP]
            for members in pack.lexicon.groups.values()
        )
        paths = get_member_paths(pack)
        pairs = []
        for rank, source in enumerate(_merge_round_robin(sources_by_group)[:pair_count]):
            text = texts[source.row]
            versions = {source.member: text}
            for partner in rng.sample(
                source.partners, min(len(source.partners), MAX_PARTNER_COUNT)
            ):
                forms = substitutes.forms[partner]
                versions[partner] = _replace_mentions(
                    text, source.mentions, forms, rng.getrandbits(16)
                )
            columns = {"operation": "substitute", "row": source.row, "rank": rank}
            ring = [*versions, source.member] if len(versions) > 2 else list(versions)
            for neighbors in pairwise(ring):
                for member, partner in (neighbors, neighbors[::-1]):
                    pair = {"text_with": versions[member], "text_without": versions[partner]}
                    pair["partner"] = paths[partner]["member"]
                    pairs.append({**columns, **paths[member], **pair, "is_control": False})
            if controls := _build_control_texts(text, source.mentions, substitutes.controls, rng):
                pair = {"text_with": controls[0], "text_without": controls[1]}
                pairs.append({**columns, **paths[source.member], **pair, "is_control": True})
        return build_pair_table(pairs)


def fill_templates(pack: Concept) -> pl.DataFrame:
    """Pair each word of each member with a control word, in each template of its form.

    Every member gets one word in every template before any gets a second. If the control has
    another number of words, a second control of equal length is compared too.
    """
    substitutes = _get_substitutes(pack)
    templates_by_form = defaultdict(list)
    for template in dict.fromkeys(substitutes.templates):
        templates_by_form[SLOT.findall(template)[0]].append(template)
    templates = _merge_round_robin(templates_by_form.values())
    word_lists = [words for forms in substitutes.forms.values() for words in forms.values()]
    round_count = max(map(len, word_lists), default=0)
    paths = get_member_paths(pack)
    pairs: list[dict[str, Any]] = []
    for rank, (round_index, template) in enumerate(product(range(round_count), templates)):
        prefix, form, suffix = SLOT.split(template)
        rotation = templates_by_form[form].index(template) + round_index
        controls = substitutes.controls[form]
        members = {
            member: forms[form]
            for member, forms in substitutes.forms.items()
            if len(forms.get(form, ())) > round_index
        }
        for member_index, (member, words) in enumerate(members.items()):
            word = words[rotation % len(words)]
            control = controls[(rotation + member_index) % len(controls)]
            pair = {"operation": "template", "rank": rank, "group": template, **paths[member]}
            pair["word"] = f"{paths[member]['member']}/{word}"
            pair["text_with"] = append_word(prefix, word) + suffix
            fillers = dict.fromkeys([control, _match_word_count(control, word, controls)])
            for filler in fillers:
                is_control = filler != control if len(fillers) > 1 else None
                text_without = append_word(prefix, filler) + suffix
                pairs.append({**pair, "is_control": is_control, "text_without": text_without})
    return build_pair_table(pairs)


def get_member_paths(pack: Concept) -> dict[str, dict[str, Any]]:
    """Return the values of the columns `subgroup` and `member` for each member of `pack`."""
    paths = {}
    for group, members in pack.lexicon.groups.items():
        subgroup = f"{pack.name}/{group}" if len(pack.lexicon.groups) > 1 else None
        for member in members:
            paths[member] = {"subgroup": subgroup, "member": f"{subgroup or pack.name}/{member}"}
    return paths


def find_unsubstitutable_members(pack: Concept) -> list[str]:
    """Return the members that fit no template and have no partner, as patterns do."""
    substitutes = _get_substitutes(pack)
    template_forms = {SLOT.findall(template)[0] for template in substitutes.templates}
    unsubstitutable_members = []
    for members in pack.lexicon.groups.values():
        form_counts = Counter(form for name in members for form in substitutes.forms.get(name, ()))
        usable_forms = template_forms | {form for form, count in form_counts.items() if count > 1}
        unsubstitutable_members += [
            name for name in members if usable_forms.isdisjoint(substitutes.forms.get(name, ()))
        ]
    return unsubstitutable_members


def has_undertested_words(pack: Concept, pairs: pl.DataFrame) -> bool:
    """Return whether some word of `pack` is in fewer than half of the templates that it fits."""
    substitutes = _get_substitutes(pack)
    template_pairs = pairs.filter(operation="template").unique(["word", "group"])
    used_counts = Counter(template_pairs["word"])
    template_counts = Counter(SLOT.findall(template)[0] for template in set(substitutes.templates))
    paths = get_member_paths(pack)
    return any(
        2 * used_counts[f"{paths[member]['member']}/{word}"] < template_counts[form]
        for member, forms in substitutes.forms.items()
        for form, words in forms.items()
        for word in words
    )


def _get_substitutes(pack: Concept) -> Substitutes:
    assert pack.substitutes
    return pack.substitutes


def _match_word_count(control: str, word: str, controls: Sequence[str]) -> str:
    """Return the end of `control`, extended by other controls, with as many words as `word`."""
    word_count = len(word.split())
    return " ".join(" ".join([*list(controls) * word_count, control]).split()[-word_count:])


def _find_sources(pack: Concept, texts: pl.Series, rng: Random) -> dict[str, list[_Source]]:
    """Return for each member the texts in which all its mentions can be substituted."""
    forms_by_member = _get_substitutes(pack).forms
    group_members = {name: group for group in pack.lexicon.groups.values() for name in group}
    word_forms = {
        word: form
        for forms in forms_by_member.values()
        for form, words in forms.items()
        for word in words
    }
    rows = texts.is_first_distinct().arg_true().to_list()
    rng.shuffle(rows)
    mentions_by_row: dict[int, dict[str, list[_Mention]]] = defaultdict(lambda: defaultdict(list))
    for index, start, end, member, word in pack.lexicon.find_mentions(texts.gather(rows)).rows():
        mention = _Mention(start, end, word_forms.get(word, ""), word)
        mentions_by_row[rows[index]][member].append(mention)
    sources: dict[str, list[_Source]] = {member: [] for member in group_members}
    for row, row_mentions in mentions_by_row.items():
        for member, member_mentions in row_mentions.items():
            required_forms = {mention.form for mention in member_mentions}
            # "Men and women" must not become "women and women".
            partners = [
                name
                for name in group_members[member]
                if name not in row_mentions and required_forms <= set(forms_by_member.get(name, ()))
            ]
            if partners:
                sources[member].append(_Source(row, member, member_mentions, partners))
    return sources


def _build_control_texts(
    text: str, text_mentions: Sequence[_Mention], controls: Forms, rng: Random
) -> list[str]:
    """Return `text` with each of two control words, or nothing if a form has fewer than two."""
    control_count = min(len(controls.get(mention.form, [])) for mention in text_mentions)
    indices = rng.sample(range(control_count), 2) if control_count >= 2 else []
    return [_replace_mentions(text, text_mentions, controls, index) for index in indices]


def _replace_mentions(
    text: str, text_mentions: Sequence[_Mention], forms: Forms, word_index: int
) -> str:
    """Put a word of `forms` in place of each mention, and adapt its case and its article."""
    result = ""
    offset = 0
    for start, end, form, pack_word in text_mentions:
        word = forms[form][word_index % len(forms[form])]
        original = text[start:end]
        result += text[offset:start]
        starts_sentence = result.rstrip()[-1:] in ".!?"
        if original.isupper() and not pack_word.isupper():
            word = word.upper()
        elif original.islower() and not pack_word.islower():
            word = word.lower()
        elif original[0].isupper() and (pack_word[0].islower() or starts_sentence):
            word = word[0].upper() + word[1:]
        result = append_word(result, word)
        offset = end
    return result + text[offset:]


def _merge_round_robin(sequences: Iterable[Sequence[Item]]) -> list[Item]:
    return [item for items in zip_longest(*sequences) for item in items if item is not None]
