"""One reader for users' tables: delimited text, JSON, Parquet and xlsx."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from unshortcut.data.decoding import check_encoding, decode_text
from unshortcut.data.reader import delimited, exports, json_records, layout, parquet, xlsx
from unshortcut.data.reader.loading import PARQUET_MAGIC, ZIP_MAGIC, load_bytes
from unshortcut.data.table import Table
from unshortcut.data.text_pairs import add_pair_column, parse_pair_columns
from unshortcut.errors import InputError

_ENCODING_REMEDY = "name its encoding with --encoding (data.encoding in params.yaml)"
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"


def read_table(
    path: Path,
    expected_names: Collection[str] = (),
    *,
    header: bool = True,
    encoding: str | None = None,
    text_column: str | None = None,
) -> Table:
    """Read a file in the format that its content shows, or a directory of Parquet shards.

    Args:
        path: The file or the directory.
        expected_names: The columns that the caller will read. They identify the header row, the
            separator and the sheet.
        header: If false, the columns are named 1, 2, 3 and so on.
        encoding: The encoding of a text file. By default it is detected.
        text_column: If it has the form `a,b`, those columns are joined to a pair of texts.
    """
    names = [*expected_names, *parse_pair_columns(text_column or "")]
    if encoding is not None:
        check_encoding(encoding)
    table = (
        parquet.read_shards(path) if path.is_dir() else _read_file(path, names, header, encoding)
    )
    if table.frame.is_empty():
        raise InputError(f"{path} has no data rows. Check that the export finished.")
    if header:
        layout.check_header(table, names)
    return add_pair_column(exports.apply_export_rules(table), text_column or "")


def _read_file(path: Path, names: Collection[str], header: bool, encoding: str | None) -> Table:
    name = str(path)
    data = load_bytes(path)
    if data.startswith(_OLE_MAGIC):
        raise InputError(f"{name} is an old or password-protected Excel file. Save it as xlsx.")
    if data.startswith(PARQUET_MAGIC):
        return parquet.read_parquet(name, data)
    if data.startswith(ZIP_MAGIC):
        return xlsx.read_xlsx(name, data, names, header)
    try:
        text, notes = decode_text(name, data, encoding, _ENCODING_REMEDY)
    except InputError as error:
        raise InputError(f"{error} If it is not a table, save it as CSV or xlsx.") from None
    data = text.encode(errors="replace")
    del text  # it can be four times the size of the file
    if json_records.is_json(path, data):
        table = json_records.read_json(name, data, names, header)
    elif exports.is_fasttext(data):
        table = exports.read_fasttext(name, data)
    else:
        table = delimited.read_delimited(name, data, names, header)
    return replace(table, notes=(*notes, *table.notes))
