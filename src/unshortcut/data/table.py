"""A user's table as strings, with the position of each row in its file."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from unshortcut.errors import InputError, format_count, format_values, suggest

FILE_STRIDE = 10**10  # a position in the n-th update file is raised by n times this
HEADER_REMEDY = "a header of that name"  # how to select a column that has no setting
_FORMULA_PREFIX = r"^([=+\-@\t\r])"


def normalize_name(name: str) -> str:
    """Return `name` in NFKC and lower case, with single spaces and no zero-width characters."""
    visible_name = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return " ".join(visible_name.split()).lower()


def to_header_key(name: str) -> str:
    """Return a key that is equal for `Review ID`, `review_id` and `review-id`."""
    return re.sub(r"[\s_-]+", "", normalize_name(name))


@dataclass(frozen=True)
class Table:
    """The rows of a file or a frame.

    Attributes:
        name: The source, for messages.
        frame: The cells, as strings. An empty cell is null.
        positions: Each row's position in the source.
        unit: What `positions` counts, such as "line".
        notes: What the user should know about how the source was read.
        left_out: The positions of the excluded rows, by reason.
        updates: The name and the unit of each file that was merged into the table.
        non_text_columns: The columns with nested or binary values, which cannot be texts.
    """

    name: str
    frame: pl.DataFrame
    positions: pl.Series
    unit: str = "line"
    notes: tuple[str, ...] = ()
    left_out: dict[str, list[int]] = field(default_factory=dict)
    updates: tuple[tuple[str, str], ...] = ()
    non_text_columns: frozenset[str] = frozenset()

    @property
    def input_row_count(self) -> int:
        """The number of rows, including the excluded ones."""
        return self.frame.height + sum(map(len, self.left_out.values()))

    def find(self, name: str) -> str | None:
        """Return the header that matches the column `name`, or None."""
        headers = self.frame.columns
        matches = [header for header in headers if to_header_key(header) == to_header_key(name)]
        is_repeated = any(f"{header} (2)" in headers for header in matches)
        if name in matches and not is_repeated:
            return name
        if len(matches) > 1 or is_repeated:
            raise InputError(
                f"{self.name} has more than one column named {name!r}. Rename all but one."
            )
        if matches:
            return matches[0]
        task_field = f"data.{name}"  # of a Label Studio export
        return task_field if task_field in headers else None

    def get_column(self, name: str, setting: str) -> pl.Series:
        """Return the column `name`, or raise an InputError that advises to change `setting`."""
        header = self.find(name)
        if header is None:
            raise InputError(
                f"{self.name} has no column {name!r}. {suggest(name, self.frame.columns)} "
                f"Name the right one with {setting}."
            )
        return self.frame[header]

    def locate_row(self, row: int) -> str:
        """Return the file and the position of `row`, for a message."""
        if not self.updates:
            return f"{self.name}, {self.unit} {self.positions[row]}"
        file_index, position = divmod(self.positions[row], FILE_STRIDE)
        name, unit = [(self.name, self.unit), *self.updates][file_index]
        return f"{name}, {unit} {position}"

    def locate_column(self, header: str) -> str:
        """Return the source and `header`, for a message."""
        return f"{self.name}: the column {header!r}"

    def group_exclusions_by_file(self) -> dict[str, list[int]]:
        """Return `left_out`, with the name of any update file in the reason."""
        if not self.updates:
            return self.left_out
        exclusions: dict[str, list[int]] = {}
        for reason, positions in self.left_out.items():
            for merged_position in positions:
                file_index, position = divmod(merged_position, FILE_STRIDE)
                suffix = f" in {self.updates[file_index - 1][0]}" if file_index else ""
                exclusions.setdefault(reason + suffix, []).append(position)
        return exclusions

    def exclude_rows(self, mask: pl.Series, reason: str) -> "Table":
        """Return the table without the rows of `mask`, and record their positions."""
        if not mask.any():
            return self
        excluded_positions = [*self.left_out.get(reason, []), *self.positions.filter(mask)]
        return replace(
            self,
            frame=self.frame.filter(~mask),
            positions=self.positions.filter(~mask),
            left_out={**self.left_out, reason: excluded_positions},
        )

    def select_rows(self, indices: np.ndarray) -> "Table":
        """Return the rows at `indices`, in that order."""
        frame = self.frame[indices] if self.frame.width else self.frame
        return replace(self, frame=frame, positions=self.positions.gather(indices))

    def with_notes(self, notes: Iterable[str]) -> "Table":
        """Return the table with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    def describe_reading(self) -> list[str]:
        """Return the notes, and a sentence for each group of excluded rows."""
        exclusions = [
            f"Left out {format_count(len(positions), 'row')} {reason}: {self.unit} "
            f"{format_values(positions)}."
            for reason, positions in self.group_exclusions_by_file().items()
        ]
        return [*self.notes, *exclusions]


def to_safe_csv(rows: pl.DataFrame) -> str:
    """Return `rows` as CSV, with a space before each value that a spreadsheet would evaluate."""
    escaped_rows = rows.with_columns(pl.col(pl.String).str.replace(_FORMULA_PREFIX, " ${1}"))
    return escaped_rows.rename(lambda name: re.sub(_FORMULA_PREFIX, r" \1", name)).write_csv()
