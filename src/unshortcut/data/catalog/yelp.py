"""The Yelp reviews of the Shortcut Maze benchmark, as positive and negative."""

from dataclasses import replace

import polars as pl

from unshortcut.data.catalog.entry import Entry, Fetch, RemoteFile, build_github_url, build_table
from unshortcut.data.catalog.zhou import YELP
from unshortcut.data.reader import read_table
from unshortcut.data.sampling import draw
from unshortcut.data.splits import TEXT_KEY
from unshortcut.data.table import Table

_BASE_URL = (
    build_github_url(
        "yuqing-zhou/shortcut-learning-in-text-classification",
        "f553a29e0898ab8091ba3f14429f341622e28f5b",
    )
    + "/Dataset/yelp_review_full_csv/style"
)
_CHECKSUMS = {
    "train": "b5021fba6d1c5758ea8ffbfadd92e71a5b6871b416de0118e3d17bebca3c93bc",
    "test": "6eca9528994fbfc473981098dd8a814dd3d2a8138688ed420f222d2847ea1b64",
}
_CREDIT = "Zhang et al. 2015; sampled by Zhou et al. (Shortcut Maze)"
_STARS = {"negative": ["1", "2"], "positive": ["4", "5"]}


def read_polar_reviews(fetch: Fetch, split: str, per_label: int | None = None) -> pl.DataFrame:
    """Return the texts and the labels of `split`, without the three-star reviews."""
    name = f"{split}.csv"
    remote = RemoteFile(f"yelp/{name}", _CHECKSUMS[split], f"{_BASE_URL}/{name}", _CREDIT, None)
    reviews = read_table(fetch(remote)).frame
    return pl.concat(
        draw(reviews.filter(pl.col("label").is_in(stars)), per_label or reviews.height).select(
            label=pl.lit(label), text=_restore_line_breaks("text")
        )
        for label, stars in _STARS.items()
    )


def _read(fetch: Fetch) -> Table:
    frame = pl.concat(
        read_polar_reviews(fetch, split).with_columns(split=pl.lit(split)) for split in _CHECKSUMS
    )
    return build_table("yelp-maze", frame)


def _read_counterfactuals(fetch: Fetch) -> list[Table]:
    """Read the counterfactuals of Zhou et al. 2024, in the format of these reviews."""
    label = pl.col("label").replace_strict({"0": "negative", "1": "positive"})
    return [
        replace(
            table, frame=table.frame.with_columns(_restore_line_breaks("text", "source"), label)
        )
        for table in YELP.read_counterfactuals(fetch)
    ]


def _read_with_sources(fetch: Fetch) -> Table:
    """Read the reviews, and add to train those counterfactuals' sources that no split has."""
    sources = pl.concat(table.frame for table in _read_counterfactuals(fetch))
    sources = sources.select("label", text="source", split=pl.lit("train"))
    reviews = _read(fetch).frame
    sources = sources.filter(
        TEXT_KEY.is_first_distinct(),
        ~TEXT_KEY.is_in(reviews.select(TEXT_KEY).to_series().implode()),
    )
    frame = pl.concat([reviews, sources])
    return build_table("yelp-sources", frame)


def _restore_line_breaks(*columns: str) -> pl.Expr:
    return pl.col(columns).str.replace_all(r"\n", "\n", literal=True)


ENTRY = Entry(_read)
WITH_SOURCES = Entry(_read_with_sources, _read_counterfactuals)
