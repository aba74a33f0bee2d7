"""Building `Rows` from the columns of a file, or from the arguments of a Python call."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from unshortcut.data import columns, conversion
from unshortcut.data.labels import Labels, find_labels
from unshortcut.data.options import ValueOptions
from unshortcut.data.reader import read_table
from unshortcut.data.rows import Rows
from unshortcut.data.score_columns import select_label_scores
from unshortcut.data.scores import Scores, convert_scores, parse_score_columns
from unshortcut.data.table import Table
from unshortcut.errors import InputError, format_values

Need = Literal["texts", "outputs", "no outputs", "any labels"]
# Takes a table, a mask of its rows that lack a value, and that value's role, such as "score".
HandleMissing = Callable[[Table, pl.Series, str], Table]


@dataclass(frozen=True)
class FileColumns:
    """The options of a command that select a file's columns.

    `text` and `prediction` default to the column of that name, if the file has one. An item of
    `scores` is one column, or several with commas between them.
    """

    text: str | None = None
    label: str = "label"
    prediction: str | None = None
    baseline: str | None = None
    group: str | None = None
    header: bool = True
    scores: Sequence[str] = ()
    encoding: str | None = None

    @property
    def expected_names(self) -> list[str]:
        """The column names by which `read_table` finds the header."""
        names = [self.text or "text", self.label, self.prediction or "prediction"]
        names += [name for item in self.scores for name in item.split(",")]
        return list(filter(None, [*names, self.baseline, self.group]))

    def read(self, path: Path, other_names: Sequence[str] = ()) -> Table:
        """Read the file `path`, which should also have the columns `other_names`."""
        names = [*self.expected_names, *other_names]
        return read_table(
            path, names, header=self.header, encoding=self.encoding, text_column=self.text
        )


def read_rows(
    path: Path,
    names: FileColumns,
    options: ValueOptions,
    *,
    needs: Collection[Need] = (),
    other_roles: Sequence[tuple[str, str]] = (),
) -> Rows:
    """Read the rows of a file. A row that lacks a required value is excluded, and listed.

    Args:
        path: The file.
        names: Its columns.
        options: How to read the values.
        needs: "texts" and "outputs" require those columns. "no outputs" ignores the predictions,
            because a model will make its own. "any labels" allows a file without labels.
        other_roles: Further pairs of an option and a column. No two roles may share a column.
    """
    table = names.read(path, [column for _, column in other_roles])
    ignored_header = table.find("prediction") if "no outputs" in needs else None
    if ignored_header and ignored_header != table.find(names.label):
        table = replace(table, frame=table.frame.drop(ignored_header))
    if "any labels" in needs and names.label == "label" and not table.find("label"):
        return _attach_other_columns(_build_unlabeled_rows(table, options), names, needs)

    score_headers = _find_score_headers(table, names.scores)
    prediction = names.prediction or table.find("prediction")
    if "outputs" in needs and not score_headers:
        prediction = prediction or "prediction"
    if not names.prediction and prediction in score_headers:
        prediction = None
    outputs = {
        role: table.get_column(name, f"--{role}").name
        for role, name in [("prediction", prediction), ("baseline", names.baseline)]
        if name
    }
    roles = [("--label", names.label), *((f"--{role}", name) for role, name in outputs.items())]
    _check_roles(table, [*roles, *(("--scores", name) for name in score_headers), *other_roles])
    scores = None
    if score_headers:
        cells = [table.frame[header] for header in score_headers]
        scores = parse_score_columns(cells, f"{table.name}: the scores", table.locate_row)

    def exclude_missing(table: Table, mask: pl.Series, role: str) -> Table:
        if role == "score":
            return columns.exclude_missing(table, mask, score_headers[0], "--scores", role)
        return columns.exclude_missing(table, mask, outputs[role], f"--{role}", role)

    label = table.get_column(names.label, "--label").name
    rows = _build_labeled_rows(
        table, label, outputs, scores, options, table.locate_column, exclude_missing
    )
    return _attach_other_columns(rows, names, needs)


def build_rows(
    options: ValueOptions,
    *,
    labels: Any,
    predictions: Any = None,
    scores: Any = None,
    baseline: Any = None,
    groups: Any = None,
    texts: Any = None,
    metadata: Mapping[str, Any] | None = None,
    alongside: Mapping[str, Any] | None = None,
) -> Rows:
    """Build rows from the arguments of a Python call. A missing label or output is an error.

    `alongside` has the caller's other columns, whose pandas indexes must agree with these. The
    indices of the remaining rows are `rows.table.positions`.
    """
    outputs = {"predictions": predictions, "baseline": baseline}
    outputs = {name: values for name, values in outputs.items() if values is not None}
    metadata = metadata or {}
    arguments = {"labels": labels, **outputs, "scores": scores, "groups": groups, "texts": texts}
    arguments |= {f"metadata[{name!r}]": values for name, values in metadata.items()}
    if isinstance(scores, Mapping):
        arguments |= {f"scores[{name!r}]": values for name, values in scores.items()}
    conversion.check_indexes({**arguments, **(alongside or {})})
    if labels is None:
        texts = first_column = conversion.to_texts("texts", texts).rename("texts")
    else:
        first_column = conversion.to_label_cells("labels", labels)
    if first_column.is_empty():
        raise InputError(f"`{first_column.name}` is empty. Give one value per row.")
    reference = first_column.name, len(first_column)
    cells = [conversion.to_label_cells(name, values, reference) for name, values in outputs.items()]
    if scores is not None:
        scores = convert_scores(scores)
        conversion.check_length("scores", len(scores.values), reference)
    headers = {name.removesuffix("s"): name for name in outputs}

    def reject_missing(table: Table, mask: pl.Series, role: str) -> Table:
        conversion.check_complete(headers.get(role, f"{role}s"), table.positions.filter(mask))
        return table

    table = _build_argument_table([first_column, *cells])
    if labels is None:
        rows = _build_unlabeled_rows(table, options)
    else:
        locate = "`{}`".format
        rows = _build_labeled_rows(
            table, "labels", headers, scores, options, locate, reject_missing
        )
    indices = rows.table.positions
    if texts is not None:
        rows = replace(rows, texts=conversion.to_texts("texts", texts, reference).gather(indices))
    if groups is not None:
        group_ids = conversion.to_group_ids(groups, reference)
        rows = replace(rows, groups=group_ids.gather(indices))
    if metadata:
        frame = pl.DataFrame(
            conversion.to_categories(f"metadata[{name!r}]", values, reference).rename(name)
            for name, values in metadata.items()
        )
        rows = replace(rows, columns=Table("`metadata`", frame[indices], indices, "index"))
    return rows


def build_training_rows(
    texts: Any, labels: np.ndarray, groups: Any, names: tuple[str, str]
) -> Rows:
    """Build an estimator's training rows. All are kept, and each label keeps its spelling.

    `names` has the caller's names for the arguments `texts` and `labels`.
    """
    texts_name, labels_name = names
    text_column = conversion.to_complete_texts(texts_name, texts)
    reference = texts_name, len(text_column)
    conversion.check_length(labels_name, len(labels), reference)
    distinct_labels, label_indices = np.unique(labels, return_inverse=True)
    if len(distinct_labels) < 2:
        raise InputError(
            f"`{labels_name}` needs two or more classes, and has {len(distinct_labels)}."
        )
    # Stored models name their classes by the `str` of scikit-learn's `classes_`.
    label_column = pl.Series([str(label) for label in distinct_labels]).gather(label_indices)
    if groups is not None:
        groups = conversion.to_group_ids(groups, reference)
    classes = _find_exact_labels(label_column, f"`{labels_name}`")
    table = _build_argument_table([label_column])
    return Rows(table, ValueOptions(interface="python"), classes, label_column, text_column, groups)


def _build_labeled_rows(
    table: Table,
    label_header: str,
    output_headers: Mapping[str, str],
    scores: Scores | None,
    options: ValueOptions,
    locate: Callable[[str], str],
    handle_missing: HandleMissing,
) -> Rows:
    """Validate the labels and the outputs, whose headers `output_headers` has by role."""
    input_positions = table.positions.to_numpy()
    is_file = options.interface != "python"
    location = locate(label_header)
    prediction_header = output_headers.get("prediction")
    scores = scores and select_label_scores(scores, options)
    table = columns.flatten_label_columns(
        table, label_header, output_headers.values(), locate, options
    )
    if not is_file:
        is_blank = table.frame[label_header].str.strip_chars() == ""
        handle_missing(table, is_blank.fill_null(True), "label")
    score_column_count = scores.column_count if scores else 0
    table = columns.exclude_unlabeled(
        table, label_header, location, options, prediction_header, score_column_count
    )
    for role, header in output_headers.items():
        mask = columns.find_missing_predictions(
            table.frame[header], table.frame[label_header], options
        )
        table = handle_missing(table, mask, role)

    def select_scores(scores: Scores) -> Scores:
        return scores.select_rows(np.searchsorted(input_positions, table.positions.to_numpy()))

    if scores:
        mask = pl.Series(np.isnan(select_scores(scores).values).any(axis=1))
        table = handle_missing(table, mask, "score")
    all_labels = []
    if is_file:
        all_labels = table.frame[label_header].unique().to_list()
        table = columns.exclude_rare_labels(table, label_header)
    classes, labels = columns.normalize_labels(table.frame[label_header], location, options)
    rows = Rows(table, options, classes, labels).with_model(
        table.frame[prediction_header] if prediction_header else None,
        scores and select_scores(scores),
        locate(prediction_header or ""),
        all_labels,
    )
    if baseline_header := output_headers.get("baseline"):
        rows = rows.with_baseline(table.frame[baseline_header], locate(baseline_header))
    return rows


def _build_unlabeled_rows(table: Table, options: ValueOptions) -> Rows:
    blank_labels = pl.repeat("", table.frame.height, eager=True)
    return Rows(table, options, Labels(("",), "unordered"), blank_labels, has_labels=False)


def _build_argument_table(cells: list[pl.Series]) -> Table:
    indices = pl.int_range(len(cells[0]), eager=True)
    return Table("The arguments", pl.DataFrame(cells), indices, "index")


def _attach_other_columns(rows: Rows, names: FileColumns, needs: Collection[Need]) -> Rows:
    table = rows.table
    if "texts" in needs or names.text or table.find("text"):
        rows = replace(rows, texts=columns.read_texts(table, names.text or "text", "--text"))
    if names.group:
        rows = replace(rows, groups=columns.read_groups(table, names.group, "--group"))
    used_headers = {table.find(name) for name in [*names.expected_names, *names.scores]}
    frame = table.frame.drop(filter(None, used_headers))
    return replace(rows, columns=replace(table, frame=frame) if frame.width else None)


def _find_score_headers(table: Table, items: Sequence[str]) -> list[str]:
    names = [name for item in items for name in ([item] if table.find(item) else item.split(","))]
    return list(dict.fromkeys(table.get_column(name, "--scores").name for name in names))


def _check_roles(table: Table, roles: Iterable[tuple[str, str]]) -> None:
    """Refuse one column in two roles, because comparing it with itself shows no error."""
    options_by_header: dict[str, str] = {}
    for option, name in dict.fromkeys(roles):
        header = table.get_column(name, option).name
        if header in options_by_header:
            raise InputError(
                f"{options_by_header[header]} and {option} both name the column {header!r}. Change "
                "one of them."
            )
        options_by_header[header] = option


def _find_exact_labels(column: pl.Series, location: str) -> Labels:
    """Return the classes in the spelling of `column`, which must have one spelling for each."""
    classes = find_labels(column, location)
    spellings = column.unique().sort()
    indices = classes.encode(spellings)
    if duplicates := spellings.filter(indices.is_duplicated()).to_list():
        raise InputError(
            f"{location} spells a class in several ways: {format_values(duplicates)}. Choose one."
        )
    return replace(classes, names=tuple(spellings.gather(indices.arg_sort())))
