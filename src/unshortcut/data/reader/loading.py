"""Loading a file's bytes, with decompression and within the limits on size and rows."""

import gzip
import zlib
from collections import Counter
from io import BufferedIOBase
from pathlib import Path

from unshortcut.data import limits
from unshortcut.data.reader.json_records import is_json
from unshortcut.errors import InputError

PARQUET_MAGIC = b"PAR1"
ZIP_MAGIC = b"PK\x03\x04"
_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_SIZE = 1 << 20


def load_bytes(path: Path) -> bytes:
    """Return the decompressed content of `path`. The limits are checked in a streaming pass."""
    try:
        limits.check_byte_count(path.stat().st_size, str(path))
        if not path.is_file():  # a pipe can be read only once
            return path.read_bytes()
        with path.open("rb") as file:
            is_gzipped = file.read(2) == _GZIP_MAGIC
        with gzip.open(path) if is_gzipped else path.open("rb") as stream:
            _check_limits(path, stream)
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _check_limits(path: Path, stream: BufferedIOBase) -> None:
    """Bound the rows by counting line ends, and in JSON also opening brackets."""
    block = stream.read(_BLOCK_SIZE)
    delimiters = [b"\n", b"\r"]
    if block.startswith((PARQUET_MAGIC, ZIP_MAGIC)):  # their metadata has the number of rows
        delimiters = []
    elif is_json(path, block):
        delimiters += [b"{", b"["]
    counts = Counter[bytes]()
    while block:
        limits.check_byte_count(stream.tell(), str(path))
        counts.update({delimiter: block.count(delimiter) for delimiter in delimiters})
        limits.check_row_count(max(counts.values(), default=0) - 1, str(path))
        block = stream.read(_BLOCK_SIZE)
