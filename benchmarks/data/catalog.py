"""The public data that the benchmarks share, downloaded or from UNSHORTCUT_DATA_MIRROR."""

from pathlib import Path

import polars as pl

from unshortcut.data.catalog import get_entry
from unshortcut.data.catalog.entry import RemoteFile
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, PART, ROW_COLUMNS, SOURCE_COLUMN
from unshortcut.data.raw import RawDataset, build_raw
from unshortcut.data.reader import read_table
from unshortcut.data.sampling import draw
from unshortcut.data.settings import DataSettings
from unshortcut.llm.client import Client
from unshortcut.llm.settings import LlmSettings

LLM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # make llm-server
LLM_URL = "http://127.0.0.1:8000/v1"

# Written before any tagger was run, and not changed since.
ASPECTS = {
    "service": "the staff and how they treat guests",
    "food": "the dishes and meals and how they taste",
    "ambiance": "the atmosphere, decor and setting of the place",
}


def fetch(file: RemoteFile) -> Path:
    return file.fetch(Path())


def load_catalog(name: str) -> RawDataset:
    return build_raw(get_entry(name).read(fetch), DataSettings(catalog=name))


def load_cebab() -> tuple[pl.DataFrame, Labels]:
    """Annotated with its crowd workers' aspect labels."""
    raw = load_catalog("cebab")
    aspects = [(pl.col(SOURCE_COLUMN + name) == "true").alias(CONCEPT + name) for name in ASPECTS]
    return raw.rows.select(*ROW_COLUMNS, *aspects), raw.labels


def load_cad() -> dict[str, pl.DataFrame]:
    """The original and revised train reviews, the original dev ones, and each test set."""
    rows = load_catalog("cad").rows
    return {
        **{
            part: rows.filter(pl.col(SOURCE_COLUMN + PART) == part, split="train")
            for part in ("original", "revised")
        },
        # Each is followed by its revision.
        "dev_original": rows.filter(split="dev").gather_every(2),
        **{name: rows.filter(split=name) for name in set(rows["split"]) if name.startswith("test")},
    }


def load_imdb_splits(path: Path) -> dict[str, pl.DataFrame]:
    """20,000 distinct reviews for training, and the rest halved into dev and test."""
    rows = read_table(path).frame.select("text", "label").unique("text", keep="first")
    rows = draw(rows, rows.height).with_columns(
        pl.col("label").replace({"0": "negative", "1": "positive"})
    )
    middle = (20_000 + rows.height) // 2
    return {"train": rows[:20_000], "dev": rows[20_000:middle], "test": rows[middle:]}


def create_client(url: str, model: str) -> Client:
    settings = LlmSettings(base_url=url, model=model, concurrency=1, timeout=600)
    return Client(settings, Path(".cache/llm"))


def print_row(*values: object) -> None:
    cells = [
        f"{value:.1f}" if isinstance(value, float) else "-" if value is None else str(value)
        for value in values
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
