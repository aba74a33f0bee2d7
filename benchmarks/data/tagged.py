"""Public data in which a concept is tied to the label, for benchmarks/fixes/methods.py."""

from dataclasses import dataclass

import polars as pl

from benchmarks.data import catalog
from unshortcut.data.catalog.entry import RemoteFile, build_github_url
from unshortcut.data.names import CONCEPT
from unshortcut.data.sampling import draw, shuffle_keys

_MAZE = build_github_url(
    "yuqing-zhou/shortcut-learning-in-text-classification",
    "f553a29e0898ab8091ba3f14429f341622e28f5b",
)
_MAZE_SPLITS = ("train", "test", "test_anti-shortcut")
# Each case's folder, its true tag, and the hash of each split.
_MAZE_CASES = {
    "word": (
        "go_emotions/occurrence/split/single-word/single-word1",
        pl.col("text").str.contains(r"(?i)\bhonestly\b"),
        "1fcc18cbb0e27af27193d752b7817e1b1cbc6992d224021ff5a36fe29902563a",
        "84761c4258a59f787c97a9245c54fd4470ff3ff198cabfa67e758813d05c9313",
        "e5b609c5732f2fb32db8dd5543a5099bab4e753f04fc694150a1a942f9b913f2",
    ),
    "author": (
        "go_emotions/style/split/author/author1",
        pl.col("style") == "Shakespeare",
        "2811b6b34c5dcb4f88d51d783ff18ada27ff90ae02c2f227367cfe1409cdc264",
        "efae0f0ce0b8c5fbc581ab402f29edd2f1dcb707c1c296f449b03870b9d74126",
        "2c24cb016054ccef219f4d73e65522e817c3238127841bcc28a694dead5b4d0f",
    ),
    "beer": (
        "beer_new/target/concept/split/occurrence/occurrence1",
        pl.col("combine_flag") == 1,
        "aadce07e79f195b86791be2b6c4f0ace4e609fdba6994540f3e780e5974b8117",
        "db51e011835008695b3053026e908740fd81fad015296ef70c535c09627e63fb",
        "10c6b948a5bffb0cf554ae5a673bb5030228e2227158597a6d6c0a2e3f9b998b",
    ),
}
_JIGSAW = RemoteFile(
    "jigsaw/unbiased_jigsaw_balance_test.csv",
    "7cfa6db1bdb26c99a3b15eb561e8601c51f7663c90eb9034610a994f7dfa7752",
    build_github_url(
        "oscarchew/doNt-Forget-your-Language", "fae73504a50f3b6ae45fda9b98a09ef5a5230f70"
    )
    + "/data/unbiased_jigsaw_balance_test.csv",
    "Jigsaw and its raters; sampled by Chew et al. 2024",
    None,
)
# Jigsaw's sample has no identity labels. These words are its tag, and are not the pack's list.
_IDENTITY = (
    r"(?i)\b(black|white|gay|lesbian|homosexual|transgender|muslim|islam|christian|catholic|jew|"
    r"jewish|wom[ae]n|female|male|mexican|asian|immigrant)s?\b"
)
_SKEW = 0.95


@dataclass(frozen=True)
class Case:
    """Both frames have `text`, `label` and the true `tag`. `test` also has `group`."""

    name: str
    train: pl.DataFrame
    test: pl.DataFrame


def load_maze_case(name: str) -> Case:
    """A text of `test` and its twin in the reversed test are one group, in the emotion cases."""
    directory, tag, *hashes = _MAZE_CASES[name]
    frames = []
    for split, checksum in zip(_MAZE_SPLITS, hashes, strict=True):
        url = f"{_MAZE}/Dataset/{directory}/{split}.csv"
        file = RemoteFile(f"maze/{name}/{split}.csv", checksum, url, "Zhou et al. 2024", None)
        rows = pl.read_csv(catalog.fetch(file))
        frames.append(rows.select("text", pl.col("label").cast(pl.String), tag=tag))
    train, *tests = frames
    test = pl.concat(rows.with_row_index("group") for rows in tests)
    return Case(name, train, test.with_columns(group="text") if name == "beer" else test)


def load_cebab_case() -> Case:
    """One or two stars against four or five, less most negative train rows about service."""
    rows = catalog.load_cebab()[0].filter(pl.col("label") != "3")
    rows = rows.select(
        "id",
        "split",
        "group",
        "text",
        label=(pl.col("label") > "3").cast(pl.Int8).cast(pl.String),
        tag=CONCEPT + "service",
    ).drop_nulls("tag")
    train = rows.filter(split="train")
    against = train.filter("tag", label="0")
    dropped = draw(against, round(_SKEW * against.height), by="id")
    skewed_train = train.join(dropped, on="id", how="anti", maintain_order="left")
    return Case("cebab", skewed_train, rows.filter(pl.col("split") != "train"))


def load_jigsaw_case() -> Case:
    """A random half trains, and the other half tests."""
    rows = pl.read_csv(catalog.fetch(_JIGSAW)).select(
        text="sentence",
        label=pl.col("label").cast(pl.String),
        tag=pl.col("sentence").str.contains(_IDENTITY),
        group="sentence",
    )
    trains = shuffle_keys(rows["text"], 0) < "8"
    return Case("jigsaw", rows.filter(trains), rows.filter(~trains))


def load_all_cases() -> list[Case]:
    return [*map(load_maze_case, _MAZE_CASES), load_cebab_case(), load_jigsaw_case()]
