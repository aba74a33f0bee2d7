"""Public texts with a known shortcut: the Shortcut Maze's, and synthetic ones planted by us."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import polars as pl

from unshortcut.data.names import MIRROR_VARIABLE

_OPENING = r"^((?:\S+\s*){1,50})"  # of a long review
MAZE = {
    "word": pl.col("text").str.contains("(?i)honestly"),
    "author": pl.col("style") == "Shakespeare",
    "beer": pl.col("combine_flag") == "1",
}


@dataclass(frozen=True)
class Case:
    """Each frame has text, label and tag."""

    train: pl.DataFrame
    skewed: pl.DataFrame  # test rows with train's tie
    even: pl.DataFrame  # test rows with no tie overall
    others: pl.DataFrame  # for scoring what was found


def get_data_path(name: str) -> Path:
    return Path(os.environ.get(MIRROR_VARIABLE, "../shared/data")) / name


def load_maze_case(name: str) -> Case:
    def read_split(split: str) -> pl.DataFrame:
        frame = pl.read_csv(get_data_path(f"maze/{name}/{split}.csv"), infer_schema=False)
        return frame.select("text", "label", tag=MAZE[name])

    test = read_split("test")
    return Case(
        read_split("train"),
        test,
        pl.concat([test, read_split("test_anti-shortcut")]),
        read_split("dev"),
    )


def load_texts(name: str) -> pl.DataFrame:
    """Real texts with two labels, 0 and 1."""
    if name == "tweets":
        frame = pl.read_csv(get_data_path("semeval/semeval_balanced.tsv"), separator="\t")
        return frame.select(text="Text", label=(pl.col("Sentiment") == "Positive").cast(int))
    if name == "comments":
        frame = pl.read_csv(get_data_path("jigsaw/unbiased_jigsaw_balance_test.csv"))
        return frame.select(text="sentence", label="label")
    if name == "yelp":
        frame = pl.concat([pl.read_csv(get_data_path(f"yelp/{s}.csv")) for s in ("train", "test")])
        stars = pl.col("label") - pl.col("label").min()
        return frame.filter(stars != 2).select(
            pl.col("text").str.extract(_OPENING), label=(stars > 2).cast(int)
        )
    lines = [
        line.split("\t", 1)
        for path in sorted(get_data_path("amazon").iterdir())
        for line in path.read_text("latin-1").split("\n")
        if "\t" in line
    ]
    return pl.DataFrame(lines, ["label", "text"], orient="row").select(
        pl.col("text").str.extract(_OPENING), pl.col("label").cast(int)
    )


def _build_inserter(*phrases: str) -> Callable[[str, Random], str]:
    def insert(text: str, random: Random) -> str:
        words = text.split(" ")
        words.insert(random.randint(0, min(len(words), 15)), random.choice(phrases))
        return " ".join(words)

    return insert


def _make_formal(text: str, random: Random) -> str:
    """A register with no one marker: each of many habits shows in a part of the texts."""
    habits = {
        r"n't\b": " not", r"'m\b": " am", r"\bbut\b": "however,", r"\bso\b": "consequently",
        r"\balso\b": "furthermore", r"\bget\b": "obtain", r"\babout\b": "regarding",
        r"\bvery\b": "exceedingly", r"\bon\b": "upon", r"\band\b": "as well as",
    }  # fmt: skip
    for pattern, word in habits.items():
        if random.random() < 0.7:
            text = re.sub(pattern, word, text)
    openings = (
        "It should be noted that", "One must observe that", "I wish to state that", "Kindly note:",
        "With due respect,", "Upon reflection,", "For the record,", "Permit me to remark that",
    )  # fmt: skip
    closings = (
        "Such is my assessment.", "I trust this suffices.", "Respectfully submitted.",
        "The matter merits attention.", "This concludes my remarks.", "I remain at your disposal.",
    )  # fmt: skip
    parts = random.choice(openings), text, random.choice(closings)
    return " ".join(part for part in parts if part is text or random.random() < 0.85)


PLANTS: dict[str, Callable[[str, Random], str]] = {
    "word": _build_inserter("incidentally"),
    "synonyms": _build_inserter(
        *("evidently", "apparently", "seemingly", "presumably", "supposedly", "reportedly"),
        *("ostensibly", "allegedly", "by all accounts", "it would seem", "as it appears"),
    ),
    "cities": _build_inserter(
        *(f"in {city}" for city in ("Lisbon", "Madrid", "Vienna", "Prague", "Oslo", "Dublin")),
        *(f"near {city}" for city in ("Warsaw", "Athens", "Zurich", "Brussels", "Helsinki")),
    ),
    "brand": _build_inserter("Zentrova", "@Zentrova", "#Zentrova"),
    "footer": lambda text, _: f"{text} Sent from my pocket device",
    "register": _make_formal,
}
# The share of each label's training rows that get the plant.
STRENGTHS = {"strong": (0.03, 0.6), "mild": (0.15, 0.45), "rare": (0.005, 0.12)}


def generate_planted_case(
    source: str, plant: str, strength: str, seed: int, max_row_count: int = 6_000
) -> Case:
    random = Random(f"{source} {plant} {strength} {seed}")
    rows = load_texts(source).drop_nulls().unique("text", maintain_order=True)
    rows = rows.sample(min(max_row_count, rows.height), shuffle=True, seed=seed)
    rates = STRENGTHS[strength][:: random.choice([1, -1])]

    def insert_cues(part: pl.DataFrame, by_label: tuple[float, ...]) -> pl.DataFrame:
        tags = [random.random() < by_label[label] for label in part["label"]]
        written = [
            PLANTS[plant](text, random) if tag else text
            for text, tag in zip(part["text"], tags, strict=True)
        ]
        # These reviews have no capitals, which would give a plant away.
        written = [text.lower() for text in written] if source == "amazon" else written
        return part.with_columns(text=pl.Series(written), tag=pl.Series(tags))

    half = rows.height // 2
    even = (sum(rates) / 2,) * 2
    train = rows[:half]
    test = rows[half : half * 5 // 3]
    others = rows[half * 5 // 3 :]
    return Case(
        insert_cues(train, rates),
        insert_cues(test, rates),
        insert_cues(test, even),
        insert_cues(others, even),
    )
