"""`unshortcut pairs`: edited texts, for a model that the user runs."""

from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Argument, Option

from unshortcut.cli.common import handle_input_errors, print_lines
from unshortcut.cli.options import Encoding
from unshortcut.concepts.keywords import describe_unmatched, read_keywords, tag_keywords
from unshortcut.data import columns
from unshortcut.data.pairs import expand_pairs
from unshortcut.data.reader import read_table
from unshortcut.data.table import Table, normalize_name, to_safe_csv
from unshortcut.edits.controls import select_control_words
from unshortcut.edits.explicit_pairs import (
    build_addition_pairs,
    build_deletion_pairs,
    build_swap_pairs,
)
from unshortcut.errors import InputError, format_count
from unshortcut.files import write_file


def pairs(
    file: Annotated[
        Path, Argument(help="Texts that the model was not trained on.", readable=False)
    ],
    out: Annotated[Path, Argument(help="A new .csv or .jsonl file, with two rows per pair.")],
    delete: Annotated[
        Path | None, Option(help="Delete each concept's words: a keyword file.", metavar="FILE")
    ] = None,
    swap: Annotated[
        list[str] | None, Option(help="Replace a word or phrase. Repeatable.", metavar="OLD=NEW")
    ] = None,
    add: Annotated[
        list[str] | None,
        Option(help="Put a neutral sentence in front. Repeatable.", metavar="SENTENCE"),
    ] = None,
    concept: Annotated[
        str | None, Option(help="What --swap or --add is about.", metavar="NAME")
    ] = None,
    text: Annotated[str, Option(help="The column of texts.", metavar="COL")] = "text",
    group: Annotated[
        str | None, Option(help="An id shared by rows that depend on each other.", metavar="COL")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Write each text with and without a concept, for your model to label."""
    with handle_input_errors():
        if out.suffix.lower() not in (".csv", ".jsonl") or out.exists():
            raise InputError(f"Cannot write {out}. Name a new file that ends in .csv or .jsonl.")
        if not (delete or swap or add):
            raise InputError("Say how to edit the texts: --delete, --swap or --add.")
        if (swap or add) and not (name := normalize_name(concept or "")):
            raise InputError("--swap and --add need a name for what they change. Give --concept.")
        table = read_table(
            file, [text, *filter(None, [group])], encoding=encoding, text_column=text
        )
        table = columns.exclude_rows_without_text(table, text, "--text")
        rows = _build_rows(table, text, group)
        control_words = _select_controls(table, rows["text"]) if delete or add else []
        keywords = read_keywords(delete) if delete else {}
        tagged = tag_keywords(rows["text"], keywords, str(delete))
        edits = [build_deletion_pairs(rows, *item, control_words) for item in keywords.items()]
        if swap:
            tagged += tag_keywords(rows["text"], {name: _parse_swaps(swap)}, "--swap")
            edits.append(_build_swaps(rows, name, _parse_swaps(swap)))
        if add:
            edits.append(build_addition_pairs(rows, name, add, control_words))
        print_lines(describe_unmatched(tagged))
        if (edited := pl.concat(edits, how="diagonal")).is_empty():
            raise InputError(f"No text of {file} has any of those words beside others. Check them.")
        sides = expand_pairs(edited).drop("label")
        write_file(
            out, to_safe_csv(sides) if out.suffix.lower() == ".csv" else sides.write_ndjson()
        )
    print_lines(table.describe_reading())
    for name, count in edited["concept"].value_counts().sort("concept").iter_rows():
        print_lines(
            [f"{name}: {format_count(count, 'pair')} from {format_count(rows.height, 'text')}."]
        )
    print_lines([f"Add a column `prediction` to {out}, then run `unshortcut flip` on it."])


def _select_controls(table: Table, texts: pl.Series) -> list[str]:
    """Return label-neutral words, which only a column of labels or predictions can show."""
    if header := table.find("label") or table.find("prediction"):
        return select_control_words(texts, table.frame[header].fill_null(""))
    print_lines(
        ["There is no column `label` or `prediction`, so the edits are not set against controls."]
    )
    return []


def _build_rows(table: Table, text: str, group: str | None) -> pl.DataFrame:
    ids = f"{table.unit} " + table.positions.cast(str)
    groups = columns.read_groups(table, group, "--group").fill_null(ids) if group else ids
    return pl.DataFrame(
        {"id": ids, "group": groups, "label": None, "text": table.get_column(text, "--text")}
    )


def _build_swaps(rows: pl.DataFrame, concept: str, swaps: dict[str, str]) -> pl.DataFrame:
    """Return the swap pairs. `with` has the old words, unless a new one names the concept."""
    old, new = ([*dict.fromkeys(map(normalize_name, words))] for words in (swaps, swaps.values()))
    edited = build_swap_pairs(rows, concept, swaps)
    if concept in new and concept not in old:
        edited = edited.rename({"with": "without", "without": "with"})
        old, new = new, old
    words_with = ", ".join(old)
    words_without = ", ".join(new)
    print_lines(
        [
            f"{concept}: the side `with` has {words_with!r}, and the side `without` has "
            f"{words_without!r}."
        ]
    )
    if set(old) & set(new):
        print_lines(
            ["A word is on both sides, so moves can cancel out. Swap in one direction only."]
        )
    return edited.with_columns(name_with=pl.lit(words_with), name_without=pl.lit(words_without))


def _parse_swaps(values: list[str]) -> dict[str, str]:
    swaps = {}
    for item in values:
        old, _, new = map(str.strip, item.partition("="))
        if not old or not new or "*" in old:
            raise InputError(
                f"--swap {item!r} needs whole words on both sides, like --swap he=she."
            )
        swaps[old] = new
    return swaps
