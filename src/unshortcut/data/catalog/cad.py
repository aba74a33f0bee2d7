"""Counterfactually augmented IMDB reviews, and the out-of-domain test sets of Yadav et al."""

import polars as pl

from unshortcut.data.catalog.entry import Entry, Fetch, RemoteFile, build_github_url, build_table
from unshortcut.data.catalog.yelp import read_polar_reviews
from unshortcut.data.reader import read_table
from unshortcut.data.table import Table

_CAD = build_github_url(
    "acmi-lab/counterfactually-augmented-data", "6f232a1d2a11462a30ce08fb4825b734ab30828e"
)
_AMAZON = build_github_url("ccsasuke/man", "b57b4c14340db1ca7bffb5d9737b7c2601dc8df2")
_REVIEWS = {
    "orig/train.tsv": "adccf2763b67ddbfbd4571b7ee96c9bb689e98c4295e779151148c014b2b1050",
    "new/train.tsv": "c9f65a2425e9aa358082040961d9d0e215fb8631b85242cbb410b82f9c62c0d4",
    "orig/test.tsv": "35e8fab251220685ae47f95ef86bad1fd7fa0017a6ce4afe803ab18a71ff61ff",
    "new/test.tsv": "28d32ca405131d87ef095109cc1764d6e917a3df63584b2f16e9465020b7f29d",
}
_PRODUCTS = {
    "apparel": "8e591ec14fa0e3d26837b9a40c99d3a93b49f47e7a3fbe4d0afe1b4e1dd45439",
    "baby": "8763bb4b8bbf83b93b6aab03706719fc742fb7d89830a6bd95ea1c2490ea58f7",
    "electronics": "a4d2e7d2a5b8b501a6611e45e1b241aa0d601388b79265cfc94c203cb52f8b8c",
    "health_personal_care": "07f289177da7ebe71f1ac2ee3d5a25f190913e2a11116f0fb55862e01b60a331",
    "magazines": "620ecd0ccd7b7f73483b8cdcef5ca07dff92e2d57c9cf4b6e9f7d669a681f6c3",
    "software": "3b92617a5b3ad618b7aaab98546d49c2a69f46dedbceb4ec14dee1cbb4ff02d3",
}
_DEV_PAIRS = RemoteFile(
    "cad/paired/dev_paired.tsv",
    "4c2d8a70cbce23eba27fb1f0bb5043cf044811912435cf8d10c3ea6fc7a51363",
    f"{_CAD}/sentiment/combined/paired/dev_paired.tsv",
    credit="Kaushik, Hovy and Lipton 2020; revised by their crowd workers",
    licence="Apache-2.0",
)
_TWITTER = RemoteFile(
    "semeval/semeval_balanced.tsv",
    "fa3d67c90473333320a69f19d6786693db7c0ad8b61f28b5051fde90fff74e22",
    build_github_url(
        "maarten-deraedt/EMNLP2022-robustifying-sentiment-classification",
        "cfac31f85626966bf9cb531a92ffe3f4835c1adf",
    )
    + "/datasets/OOD/semeval_balanced.tsv",
    credit="Rosenthal et al. 2017; balanced by Kaushik et al.",
    licence=None,
)
_WORDS = RemoteFile(
    "word-labels/imdb_vocab_antonym_causal.csv",
    "117b405497910ef1cc33669fa3449a7e70878a4347f80c0eb149698af2025ca5",
    build_github_url(
        "tapilab/aaai-2021-counterfactuals", "0fa8717ab9572398674699e7dff507508a907a8d"
    )
    + "/data/Step2_data/imdb_vocab_antonym_causal.csv",
    credit="Wang and Culotta 2021; marked by their annotators",
    licence=None,
)
_LABELS = ("negative", "positive")
_YELP_PER_LABEL = 1000


def _read(fetch: Fetch) -> Table:
    """Read all splits. `part` marks original and revised reviews. In dev, a pair is a group."""
    parts = []

    def add(name: str, split: str, part: str, frame: pl.DataFrame) -> None:
        ids = f"{name}:" + pl.int_range(1, pl.len() + 1).cast(str)
        group = "pair:" + pl.col("batch_id") if "batch_id" in frame.columns else ids
        columns = {"id": ids, "split": pl.lit(split), "group": group, "part": pl.lit(part)}
        parts.append(
            frame.select(**columns, text="Text", label=pl.col("Sentiment").str.to_lowercase())
        )

    for path, sha256 in _REVIEWS.items():
        remote = RemoteFile(
            f"cad/{path}", sha256, f"{_CAD}/sentiment/{path}", _DEV_PAIRS.credit, _DEV_PAIRS.licence
        )
        part = "original" if path.startswith("orig") else "revised"
        split = "train" if "train" in path else f"test_{part}"
        add(path.removesuffix(".tsv"), split, part, read_table(fetch(remote)).frame)
    add("dev", "dev", "both", read_table(fetch(_DEV_PAIRS)).frame)

    for domain, sha256 in _PRODUCTS.items():
        name = f"{domain}.task.test"
        credit = "Blitzer et al. 2007; split by Liu et al. 2017"
        remote = RemoteFile(
            f"amazon/{name}", sha256, f"{_AMAZON}/data/fdu-mtl/{name}", credit, "MIT"
        )
        lines = fetch(remote).read_bytes().decode("cp1252", "replace").rstrip().split("\n")
        rows = [(_LABELS[int(line[0])], line[2:]) for line in lines]
        add(
            domain, "test_amazon", "amazon", pl.DataFrame(rows, ["Sentiment", "Text"], orient="row")
        )
    add("twitter", "test_twitter", "twitter", read_table(fetch(_TWITTER)).frame)
    yelp = read_polar_reviews(fetch, "test", _YELP_PER_LABEL)
    add("yelp", "test_yelp", "yelp", yelp.select(Sentiment="label", Text="text"))

    frame = pl.concat(parts)
    return build_table("cad", frame)


ENTRY = Entry(_read, word_labels=lambda fetch: read_table(fetch(_WORDS), ["term", "causal"]))
