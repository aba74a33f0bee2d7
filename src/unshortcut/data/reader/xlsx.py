"""Excel workbooks."""

import io
import zipfile
from collections.abc import Collection

from unshortcut.data import limits
from unshortcut.data.reader import layout
from unshortcut.data.table import Table
from unshortcut.errors import InputError, format_values


def read_xlsx(name: str, data: bytes, expected_names: Collection[str], header: bool) -> Table:
    """Read the first of the sheets whose header has the most `expected_names`."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_byte_count(sum(member.file_size for member in archive.infolist()), name)
        book = fastexcel.read_excel(data)
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in book.sheet_names
        }
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise InputError(
            f"{name} is a zip archive or a damaged workbook. Unpack it, or save it again as xlsx."
        ) from None
    samples = {
        title: sheet.head(layout.SAMPLE_ROW_COUNT).rows()
        for title, sheet in sheets.items()
        if sheet.height
    }
    if not samples:
        raise InputError(f"{name} is empty. Check that the export finished.")
    title = max(samples, key=lambda key: layout.count_header_matches(samples[key], expected_names))
    sheet = sheets[title]
    sample = samples.pop(title)
    notes = [f"Read the sheet {title!r}, and not {format_values(samples)}."] if samples else []
    start = layout.find_header(sample, expected_names) + 1 if header else 0
    if header:
        notes += layout.describe_title_rows(sample[: start - 1], "row")
    frame = sheet.slice(start)
    frame.columns = layout.build_column_names(sample[start - 1] if header else [None] * sheet.width)
    return layout.build_table(name, frame, range(start + 1, sheet.height + 1), "row", notes)
