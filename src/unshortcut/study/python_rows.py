"""A Python caller's texts, labels and concepts, as the annotated train rows of a study."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from unshortcut.concepts.arguments import label_columns, tag_concepts
from unshortcut.data.conversion import (
    check_indexes,
    to_categories,
    to_column_dict,
    to_complete_texts,
)
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, PROBABILITY, SAMPLE_WEIGHT, TARGET_ORIGIN
from unshortcut.data.row_sources import build_training_rows
from unshortcut.data.rows import Rows
from unshortcut.data.splits import TEXT_KEY
from unshortcut.errors import InputError, format_values
from unshortcut.fixes.contract import build_original_set
from unshortcut.models.arguments import to_label_array
from unshortcut.study.records import AnnotatedData, AnnotatedInfo

MIN_OOD_ROW_COUNT = 2  # a standard error needs two


def read_training_rows(
    texts: Any, labels: Any, concepts: Any, groups: Any, names: tuple[str, str]
) -> tuple[Rows, np.ndarray]:
    """Return the rows, and the sorted classes in the caller's own type."""
    columns = label_columns(_read_columns(concepts) or {})
    check_indexes({names[0]: texts, names[1]: labels, "groups": groups, **columns})
    raw_values = to_label_array(labels, names[1])
    return build_training_rows(texts, raw_values, groups, names), np.unique(raw_values)


def select_concept_rows(concepts: Any, texts: Any) -> Any:
    """Reduce each column in the dict `concepts` to the rows of `texts`, in cross-validation."""
    if not isinstance(concepts, Mapping):
        return concepts

    def select_rows(name: str, entry: Any) -> Any:
        if (
            not hasattr(entry, "__array__")
            or not hasattr(texts, "__len__")
            or len(entry) <= len(texts)
        ):
            return entry
        if (
            hasattr(entry, "loc")
            and hasattr(texts, "loc")
            and entry.index.is_unique
            and texts.index.isin(entry.index).all()
        ):
            return entry.loc[texts.index]
        raise InputError(
            f"`concepts[{name!r}]` has {len(entry):,} values, but there are {len(texts):,} texts. "
            "Under cross-validation, give the concepts as a frame, which is split with the texts."
        )

    return {name: select_rows(name, entry) for name, entry in concepts.items()}


def annotate_rows(rows: Rows, concepts: Any) -> AnnotatedData:
    """Tag `rows` with `concepts`, or with nothing if that is None. An id is a row's index.

    A column of probabilities is a soft tag, which counts as present from 0.5.
    """
    ids = pl.int_range(len(rows.labels), eager=True).cast(pl.String)
    groups = (
        "row:" + ids if rows.groups is None else ("group:" + rows.groups).fill_null("row:" + ids)
    )
    frame = pl.DataFrame({"text": rows.texts, "label": rows.labels, "group": groups, "id": ids})
    frame = build_original_set(
        frame.with_columns(split=pl.lit("train"), origin=pl.lit("source"))
    ).rows
    if rows.weights is not None:
        frame = frame.with_columns(pl.Series(SAMPLE_WEIGHT, rows.weights))
    columns = _read_columns(concepts)
    probabilities = {}
    for name, values in (columns or {}).items():
        if (soft_tags := _read_probabilities(name, values, frame.height)) is not None:
            probabilities[name] = soft_tags
    if columns and probabilities:
        concepts = columns | {name: soft_tags >= 0.5 for name, soft_tags in probabilities.items()}
    tags = [] if concepts is None else tag_concepts(concepts, frame["text"])
    for tag in tags:
        if tag.concept.rule.keywords and not tag.present.any():
            raise InputError(
                f"No text has a keyword of {tag.name!r} "
                f"({format_values(tag.concept.rule.keywords)}), so there is nothing to fix. "
                "Correct the keywords, or leave the concept out."
            )
    frame = frame.with_columns(
        *(tag.present.alias(CONCEPT + tag.name) for tag in tags),
        *(soft_tags.alias(f"{PROBABILITY}{name}") for name, soft_tags in probabilities.items()),
    )
    matched = {tag.name: list(tag.matched) for tag in tags}
    return AnnotatedData(
        frame, AnnotatedInfo(rows.classes, [tag.concept for tag in tags], matched, {}, [])
    )


def _read_columns(concepts: Any) -> dict[str, Any] | None:
    concepts = to_column_dict(concepts)
    is_table = isinstance(concepts, Mapping) or hasattr(concepts, "iloc")
    return dict(concepts.items()) if is_table else None


def _read_probabilities(name: str, values: Any, row_count: int) -> pl.Series | None:
    if not isinstance(values, list | tuple) and not hasattr(values, "__array__"):
        return None
    if not any(isinstance(value, float | np.floating) and value % 1 > 0 for value in values):
        return None
    argument_name = f"concepts[{name!r}]"
    raw_values = to_categories(argument_name, values, ("texts", row_count))
    numbers = raw_values.cast(pl.Float64, strict=False)
    if (is_invalid := raw_values.is_not_null() & ~numbers.is_between(0, 1).fill_null(False)).any():
        row = is_invalid.arg_true()[0]
        raise InputError(
            f"`{argument_name}` holds {format_values([raw_values[row]])} at index {row}. Use True "
            "and False, or probabilities from 0 to 1."
        )
    return numbers


def read_labeled_pair(name: str, pair: Any, classes: Labels) -> pl.DataFrame | None:
    """Return the argument `name`, a pair of texts and labels, or None if it has no rows."""
    if pair is None:
        return None
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"`{name}` takes a pair: the texts, and their labels.")
    if all(isinstance(part, Sized) and not len(part) for part in pair):
        return None
    check_indexes({f"{name}[0]": pair[0], f"{name}[1]": pair[1]})
    texts = to_complete_texts(f"{name}[0]", pair[0])
    labels = to_categories(
        f"{name}[1]", to_label_array(pair[1], f"{name}[1]"), (f"{name}[0]", len(texts))
    )
    if (indices := classes.encode(labels)).null_count():
        unknown_labels = format_values(labels.filter(indices.is_null()).unique(maintain_order=True))
        raise InputError(f"`{name}` has labels that `y` lacks: {unknown_labels}. Write both alike.")
    return pl.DataFrame({"text": texts, "label": pl.Series(classes.names).gather(indices)})


def read_other_sources(
    target_data: Any, elsewhere: Any, classes: Labels
) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """Return the target rows of a training set, and the out-of-domain rows not among them."""
    target_rows = read_labeled_pair("target_data", target_data, classes)
    ood_rows = read_labeled_pair("elsewhere", elsewhere, classes)
    if target_rows is not None and ood_rows is not None:
        ood_rows = ood_rows.filter(
            ~TEXT_KEY.is_in(target_rows.select(TEXT_KEY).to_series().implode())
        )
    if ood_rows is not None and ood_rows.height < MIN_OOD_ROW_COUNT:
        raise InputError(
            f"`elsewhere` needs at least {MIN_OOD_ROW_COUNT} rows that are not in `target_data`, "
            f"and has {ood_rows.height}. Add rows, or leave it out."
        )
    if target_rows is not None:
        ids = pl.format("target:{}", pl.int_range(pl.len()))
        target_rows = target_rows.with_columns(id=ids, group=ids, origin=pl.lit(TARGET_ORIGIN))
    return target_rows, ood_rows
