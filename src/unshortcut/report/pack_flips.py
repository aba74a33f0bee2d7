"""The flip test of a pack, as a paragraph, as tables and as examples."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from unshortcut.analysis.results import PartRelianceResult
from unshortcut.errors import format_count, format_values
from unshortcut.report.numbers import MISSING, format_decimal, format_estimate
from unshortcut.report.packs import build_part_row, mark_mixed_rows
from unshortcut.report.tables import Row, Table
from unshortcut.report.text import get_last_segment
from unshortcut.stored.reliance import ExamplePairSchema

_MAX_EXAMPLES_PER_TEST = 4
_CAPTIONS = {
    "templates": "Neutral sentences, each filled with a member and with a control word. The "
    "effect is the net shift of the predictions with the member.",
    "swaps": "Your texts, with a member replaced by others of its group. For a member, the effect "
    "is the net shift of the predictions against those others. For a group and pooled, it is how "
    "many more predictions change than when one control word replaces another.",
    "edits": "Your texts, with a member inserted or deleted, against a control edit of that size. "
    "The effect is the net shift of the predictions with the member.",
}


def describe_pack(pack: str, parts: Sequence[PartRelianceResult]) -> str:
    """Return the results of `pack` in a paragraph, or "" if `parts` has none of them."""
    parts = [part for part in parts if part.pack == pack]
    sentences = [_describe_pooled(part) for part in parts if part.level == "pack"]
    children = [part for part in parts if part.level != "pack"]
    inconclusive_count = sum(part.flip.verdict == "inconclusive" for part in children)
    if names := dict.fromkeys(map(_get_name, _rank_shortcuts(children))):
        sentences.append(f"Shortcuts: {format_values(names, 8)}.")
    elif parts and parts[0].flip.one_class:
        sentences.append("The model predicted one class for every text, which proves nothing.")
    elif inconclusive_count:
        sentences.append(
            f"Of {len(children)} tests of its parts, {inconclusive_count} are inconclusive."
        )
    return " ".join(sentences)


def build_flip_tables(parts: Sequence[PartRelianceResult]) -> list[Table]:
    """Return a table for each test of each pack."""
    return list(map(_build_table, _group_by_test(parts)))


def list_examples(parts: Sequence[PartRelianceResult]) -> list[tuple[str, ExamplePairSchema]]:
    """Return a title and a pair of texts for the most significant members in each test."""
    examples = []
    for test_parts in _group_by_test(parts):
        members = _rank_shortcuts([part for part in test_parts if part.level in ("member", "word")])
        examples += [
            (f"{part.flip.concept}, in the {part.test}", part.example)
            for part in members
            if part.example
        ][:_MAX_EXAMPLES_PER_TEST]
    return examples


def _group_by_test(parts: Sequence[PartRelianceResult]) -> Iterator[list[PartRelianceResult]]:
    return (list(group) for _, group in groupby(parts, lambda part: (part.pack, part.test)))


def _build_table(parts: Sequence[PartRelianceResult]) -> Table:
    pack = parts[0].pack
    test = parts[0].test
    has_scores = any(part.score_with is not None for part in parts)
    unit = "Templates" if test == "templates" else "Texts"
    header = [pack, "Verdict", "Favours", unit, "Changed, %", "Effect"]
    sentences = [
        _CAPTIONS.get(test, _CAPTIONS["edits"]),
        "It is in points, with a 95% confidence interval. The verdicts are corrected for multiple "
        "testing.",
    ]
    if has_scores:
        header.append("Scores")
        sentences.append(
            "The scores are the higher label's mean probability with and without, in %."
        )
    if any(map(_is_shortcut_by_scores, parts)):
        sentences.append("A star marks a verdict that rests on them.")
    if names := [_get_name(part) for part in parts if part.echo_of]:
        sentences.append(
            "A more significant member that they were swapped with explains "
            f"{format_values(names)}."
        )
    rows = [_build_row(part, has_scores) for part in parts]
    table = Table(header, rows, f"{pack}: {test}", " ".join(sentences), text_column_count=3)
    return mark_mixed_rows(table, [part.level for part in parts])


def _build_row(part: PartRelianceResult, has_scores: bool) -> Row:
    flip = part.flip
    shift = flip.decisive
    effect = format_estimate(shift.size if shift else None)
    if shift and shift.label is not None:
        effect += f" for {shift.label}"
    target_label = flip.towards if flip.moves else None
    cells = [target_label or MISSING, f"{flip.groups or 0:,}", format_decimal(flip.changed), effect]
    if has_scores:
        marker = "*" if _is_shortcut_by_scores(part) else ""
        scores = f"{format_decimal(part.score_with)} / {format_decimal(part.score_without)}{marker}"
        cells.append(MISSING if part.score_with is None else scores)
    return build_part_row(flip.concept, part.level, flip.verdict, cells)


def _describe_pooled(part: PartRelianceResult) -> str:
    flip = part.flip
    size = format_count(flip.groups or 0, "template" if part.test == "templates" else "text")
    edit = {"templates": "a member", "swaps": "a swap"}.get(part.test, "an edit")
    verdict = f"{flip.verdict}, by its scores" if _is_shortcut_by_scores(part) else flip.verdict
    return (
        f"In {size}, {edit} changes {flip.changed:.1f}% of the predictions (on average: {verdict})."
    )


def _rank_shortcuts(parts: Sequence[PartRelianceResult]) -> list[PartRelianceResult]:
    shortcuts = (part for part in parts if part.flip.verdict == "shortcut")
    return sorted(shortcuts, key=lambda part: part.flip.p_adjusted or 0)


def _is_shortcut_by_scores(part: PartRelianceResult) -> bool:
    return part.evidence == "scores" and part.flip.verdict == "shortcut"


def _get_name(part: PartRelianceResult) -> str:
    return get_last_segment(part.flip.concept)
