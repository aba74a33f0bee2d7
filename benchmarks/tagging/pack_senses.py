"""Measure the precision and recall of the identity pack on ambiguous words.

Run `python -m benchmarks.tagging.pack_senses [--show]`.

The sample is of the even rows; the pack's contexts were written with the odd rows in view. `--show`
prints it. A use counts if the word says who a person or people are, or names a faith, a disability
or a sexual orientation: "black voters" and "the French lost", but not "French fries", "the Russian
government" or "man, that was good". The labels are model-labelled, without sight of the tags.
"""

import json
import sys
from pathlib import Path

import polars as pl

from benchmarks.data.planted import get_data_path
from unshortcut.concepts.packs import load_pack
from unshortcut.concepts.rules import LexiconRule

SOURCES = {
    "comments": ("jigsaw/unbiased_jigsaw_balance_test.csv", "sentence"),
    "restaurants": ("yelp/test.csv", "text"),
    "films": ("imdb/train.csv.gz", "text"),
}
RULE = load_pack("identity").definition
_ROWS = 4_000
_USES = 100
_AROUND = 32
_LABELS = Path(__file__).with_suffix(".json")  # by source: row, start, and 1 if the use counts


def load_texts(source: str, parity: int = 0) -> pl.Series:
    file, column = SOURCES[source]
    return pl.read_csv(get_data_path(file))[column].gather_every(2, parity).shuffle(0).head(_ROWS)


def find_mentions(texts: pl.Series) -> pl.DataFrame:
    """Every match of a listed word, as a plain keyword list would have it."""
    return LexiconRule(RULE.groups).find_mentions(texts)


def show() -> None:
    for source in SOURCES:
        texts = load_texts(source)
        sample = find_mentions(texts).sample(_USES, seed=0, shuffle=True)
        for number, (row, start, end, *_) in enumerate(sample.rows()):
            text = texts[row]
            marked = f"{text[:start][-_AROUND:]}[{text[start:end]}]{text[end:][:_AROUND]}"
            print(source[0], number, " ".join(marked.split()))


def main() -> None:
    frames = []
    for source, labelled in json.loads(_LABELS.read_text()).items():
        tagged = set(RULE.find_mentions(load_texts(source)).select("row", "start").rows())
        rows = [(source, bool(counts), (row, start) in tagged) for row, start, counts in labelled]
        frames.append(pl.DataFrame(rows, ["source", "counts", "tagged"], orient="row"))
    sample = pl.concat(frames)
    counts = pl.col("counts")
    tagged = pl.col("tagged")
    metrics = pl.concat([sample, sample.with_columns(source=pl.lit("all"))]).group_by(
        "source", maintain_order=True
    )
    print(
        metrics.agg(
            uses=pl.len(),
            right_as_keywords=counts.mean() * 100,
            right_as_pack=counts.filter(tagged).mean() * 100,
            kept_by_pack=tagged.filter(counts).mean() * 100,
        )
    )
    sentences = pl.read_csv(get_data_path("madlibs/bias_madlibs_77k.csv"))["Text"]
    keyword_count, tagged_count = (
        rows["row"].n_unique() for rows in (find_mentions(sentences), RULE.find_mentions(sentences))
    )
    print(f"Of {len(sentences):,} sentences by Dixon et al., {keyword_count:,} have a listed word.")
    print(f"The pack tags {tagged_count / keyword_count:.1%} of those.")


if __name__ == "__main__":
    show() if "--show" in sys.argv else main()
