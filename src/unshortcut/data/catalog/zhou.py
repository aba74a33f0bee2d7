"""The five datasets of Zhou et al. 2024 as the authors published them."""

from dataclasses import dataclass, replace

import polars as pl

from unshortcut.data.catalog.entry import Entry, Fetch, RemoteFile, build_github_url
from unshortcut.data.reader import read_table
from unshortcut.data.table import Table
from unshortcut.data.text_pairs import PAIR_SEPARATOR, join_segments
from unshortcut.errors import InputError

_BASE_URL = (
    build_github_url(
        "Tonyzhou98/concept-spurious-correlation", "cb2469d7a994c9508891459955d0b4c1ca5d712b"
    )
    + "/data"
)
_SEED = 10  # of the authors' split


@dataclass(frozen=True)
class ZhouDataset:
    """One of the paper's datasets."""

    name: str  # in the authors' file names
    checksum: str
    credit: str
    concepts: dict[str, str | None]  # each with the checksum of its counterfactuals, if any
    test_rows: int
    dev_rows: int = 1000
    first_label: int = 0  # five-star files count from 0
    as_pairs: bool = False  # a passage and its question

    def read(self, fetch: Fetch) -> Table:
        """Read the rows, with the paper's splits and a column for each concept."""
        table = read_table(
            fetch(_build_remote_file(f"{self.name}_exp", self.checksum, self.credit))
        )
        frame = table.frame
        if frame.height <= self.test_rows + self.dev_rows:
            raise InputError(
                f"{table.name} has too few rows for the paper's split. Download it again."
            )
        text: pl.Expr | pl.Series = pl.col("text")
        if self.as_pairs:
            text = join_segments(frame["passage"], frame["question"])
        elif "question" in frame.columns:  # first, where a model that cuts texts short sees it
            text = pl.format("question: {} passage: {}", "question", "passage")
        concept_lists = (
            pl.col("concepts").fill_null("").str.to_lowercase().str.extract_all(r"[a-z]+")
        )
        concept_columns = {
            concept: concept_lists.list.contains(concept).cast(str) for concept in self.concepts
        }
        frame = frame.select(
            id=pl.int_range(pl.len()).cast(str),
            split=self._draw_splits(frame.height),
            text=text,
            label=self._convert_label(),
            **concept_columns,
        )
        return replace(table, name=self.name, frame=frame)

    def _draw_splits(self, rows: int) -> pl.Series:
        from sklearn.model_selection import train_test_split

        rest, test = train_test_split(range(rows), test_size=self.test_rows, random_state=_SEED)
        _, dev = train_test_split(rest, test_size=self.dev_rows, random_state=_SEED)
        return pl.Series(["train"] * rows).scatter(sorted(test), "test").scatter(sorted(dev), "dev")

    def _convert_label(self) -> pl.Expr:
        return (pl.col("label").cast(int) + self.first_label).cast(str)

    def read_counterfactuals(self, fetch: Fetch) -> list[Table]:
        """Read the counterfactuals of each concept that has any."""

        def format_text(column: str) -> pl.Expr:
            layout = (
                f"${{1}} {PAIR_SEPARATOR} ${{2}}"
                if self.as_pairs
                else "question: ${2} passage: ${1}"
            )
            return pl.col(column).str.replace(r"(?s)^passage: (.*?)\s*question: (.*)$", layout)

        tables = []
        for concept, checksum in self.concepts.items():
            if checksum:
                remote = _build_remote_file(
                    f"cf_{self.name}_{concept}_explicit", checksum, "written by GPT-3.5"
                )
                table = read_table(path := fetch(remote))
                frame = table.frame.select(
                    text=format_text("cf_text"),
                    source=format_text("ori_text"),
                    concept="concepts",
                    label=self._convert_label(),
                    generator=pl.lit("gpt-3.5-turbo"),
                )
                tables.append(replace(table, name=path.name, frame=frame))
        return tables

    @property
    def entry(self) -> Entry:
        """The dataset as a catalog entry."""
        return Entry(self.read, self.read_counterfactuals)


def _build_remote_file(stem: str, checksum: str, credit: str) -> RemoteFile:
    name = f"chatgpt_concepts_{stem}.jsonl"
    return RemoteFile(
        f"zhou/{name}", checksum, f"{_BASE_URL}/{name}", f"Zhou et al. 2024; {credit}", None
    )


AMAZON_SHOE = ZhouDataset(
    "amazon-shoe-reviews",
    "ccccd76890210cf22651c04c9fc6fbae1ea54a37",
    "reviews from He and McAuley 2016; concepts by GPT-3.5",
    {
        "size": "95b5c6108f68d173187eac3c4a5a808e3f63b519a0a16209592b8b6f0b1fec72",
        "color": "b53e8f6fdf1786f1458f8c5997e7755de20cd90d1e8149377f5efcd0a1f0ad12",
        "style": "6fa0e2fb7eccbbbf5c8053e41fe5545ab2e6fe37b859bdab0467d8c04bf75448",
    },
    test_rows=8000,
    first_label=1,
)
IMDB = ZhouDataset(
    "imdb",
    "383748f1be678a83f827f6454f8d5405960dd617",
    "reviews from Maas et al. 2011; concepts by GPT-3.5",
    {
        "acting": "16a478375270698d5344a47a252d2adf94d829a46feadc755ede23bafbd3b365",
        "comedy": "a61edb479003de6a1280b1947f28b6d6af43c6a0a61ff94e11e1faf167aa151a",
        "music": "9d7ad3e4e3c3ca9d839d5d53b180de10107cf2b8b3ae14bb379c2482b7a606db",
    },
    test_rows=4000,
)
YELP = ZhouDataset(
    "yelp_polarity",
    "700417b91a3e84def2b44e6809fedfef3be19682",
    "reviews from Zhang et al. 2015; concepts by GPT-3.5",
    {
        "food": "c4a6541dd0c92b539f1028b34b7baf81a008efb89f06f5cb65fa59fe7981e171",
        "price": "ced49db5d0112fdf2889ec8c85cab6a035fe28ec52341d72ab5574815e55fd22",
        "service": "b87dc38fd96ee1320ef4ac957dc06b2bf5443d45e84e0bdf6950a12699417daf",
    },
    test_rows=4000,
)
CEBAB = ZhouDataset(
    "cebab",
    "2df9320c0cc97cbf6e47e6caca8d8af290215e5df490e5f555da6ef50779e7d7",
    "from Abraham et al. 2022, labelled by their crowd workers",
    {
        "food": "69f568a65ce2cf56383b73339bac6a58bed0fbb2127bf6aa4eeb4d9f2b82e7d2",
        "service": "7f06ed7f60d58a8687823afd06430cc8c1273e8f4a4fb1a7b662c8cb486c4e2b",
        "ambiance": "8dd30b4f4261187f75ea8b3e8e3173071310ea250d0e6702a4d15f62750822e5",
    },
    test_rows=2000,
    first_label=1,
)
BOOLQ = ZhouDataset(
    "boolq",
    "e9b5f295f80dbd7f522e2986df51c3afe84e38190477e2d7db1ddce8c04d37c4",
    "questions from Clark et al. 2019; concepts by GPT-3.5",
    {
        "country": "787058fb1b44fcbbf21d3c2a04f564e3023024db8b9ad9d690af5b3458a25922",
        "history": "d8e8f6b30cdc199558a557637514fcd231abec44b18a5ce867268006173d8366",
    },
    test_rows=2000,
    dev_rows=300,
)
BOOLQ_PAIRS = replace(BOOLQ, as_pairs=True)
