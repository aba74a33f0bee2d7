"""The sizes past which input is refused. docs/files.md lists them."""

from unshortcut.errors import InputError

FILE_BYTES = 2 * 1024**3  # after decompression
ROWS = 20_000_000
TEXT_CHARACTERS = 1_000_000
LABELS = 1_000
LABEL_SPELLINGS = 10 * LABELS  # a column with more is refused before its values are compared
SPARSE_CATEGORIES = 20  # a column with more categories needs two rows for each, on average
CONCEPTS = 1_000


def check_concept_count(count: int, location: str) -> None:
    """Raise an InputError if `count` is over `CONCEPTS`."""
    if count > CONCEPTS:
        raise InputError(
            f"{location} gives {count:,} concepts, over the limit of {CONCEPTS:,}. Check that "
            "it is not an id or free text, or merge the rare values."
        )


def check_row_count(count: int, name: str) -> None:
    """Raise an InputError if the file `name` has more than `ROWS` rows."""
    if count > ROWS:
        raise InputError(
            f"{name} has more than {ROWS:,} rows, lines or JSON objects, which is the limit. Use a "
            "sample."
        )


def check_byte_count(count: int, name: str) -> None:
    """Raise an InputError if the file `name` has more than `FILE_BYTES` bytes."""
    if count > FILE_BYTES:
        raise InputError(
            f"{name} holds more than {FILE_BYTES / 1024**3:g} GB once unpacked, which is the "
            "limit. Use a sample of its rows, or drop the columns that are not needed."
        )
