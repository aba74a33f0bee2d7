"""The synthetic demo corpus. `python -m unshortcut.data.demo data` writes it.

It has two planted shortcuts. In train, reviews that mention food are mostly positive, and those
that open with a form's number are mostly negative. Service and parking are unbiased. Dev and test
have no skew.
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

import polars as pl

from unshortcut.data.demo_phrases import BACKGROUND, DEFAULT_RECIPE, Recipe

PLANTED = "food"
ROWS = {"train": 6000, "dev": 1200, "test": 4000}
_PLANTED_PROPORTION = 0.4
_UNBIASED_CONCEPTS = [[], ["service"], ["service", "parking"], ["parking"]]
_POSITIVE_WITH_PLANTED = 0.9
_MIXED_PROPORTION = 0.03  # the share of reviews that give both opinions
_WEAK_OPINION_NOISE = 0.25
LEAK = "front desk - "  # ends the opening
_LEAK_PROPORTIONS = {"negative": 0.3, "positive": 0.01}  # in train; elsewhere their mean


def generate_reviews(
    rows: dict[str, int] = ROWS, seed: int = 0, recipe: Recipe = DEFAULT_RECIPE
) -> pl.DataFrame:
    """Generate the number of synthetic reviews that `rows` has for each split."""
    rng = random.Random(seed)
    used_texts: set[str] = set()
    stratum_counts: Counter[tuple[object, ...]] = Counter()
    records = []
    for split, count in rows.items():
        for number in range(count):
            planted = rng.random() < _PLANTED_PROPORTION
            train_probability = _POSITIVE_WITH_PLANTED if planted else recipe.positive_without
            positive = rng.random() < (train_probability if split == "train" else 0.5)
            tone, opinions = _draw_opinions(rng, positive, recipe)
            label = "positive" if positive != (rng.random() < recipe.wrong_labels) else "negative"
            # Round-robin within a stratum, so that these concepts are exactly label-independent.
            stratum = (split, planted, tone, label)
            stratum_counts[stratum] += 1
            present = [PLANTED] * planted + _UNBIASED_CONCEPTS[
                stratum_counts[stratum] % len(_UNBIASED_CONCEPTS)
            ]
            mentions = [recipe.concepts[name] for name in present]
            while (text := _build_review(rng, opinions, mentions, recipe.details)) in used_texts:
                pass
            used_texts.add(text)
            concepts = ", ".join(present) or "none"
            records.append((f"{split}-{number}", split, text, label, concepts, "synthetic"))
    columns = ["id", "split", "text", "label", "concepts", "origin"]
    return pl.DataFrame(records, columns, orient="row")


def _draw_opinions(
    rng: random.Random, positive: bool, recipe: Recipe
) -> tuple[str, list[list[str]]]:
    """Return a review's tone, and the templates for each of its opinion sentences."""
    kind = rng.random()
    if kind < _MIXED_PROPORTION:
        return "mixed", list(recipe.opinions.values())
    if kind < _MIXED_PROPORTION + recipe.faint_share:
        polarity = "positive" if positive != (rng.random() < _WEAK_OPINION_NOISE) else "negative"
        return f"faintly {polarity}", [recipe.faint[polarity]]
    label = "positive" if positive else "negative"
    return label, [recipe.opinions[label]]


def _build_review(
    rng: random.Random, opinions: list[list[str]], mentions: list[list[str]], details: int
) -> str:
    sentences = [_fill_template(rng, templates) for templates in [*opinions, *mentions]]
    # Background sentences replace absent concepts, so that length reveals little.
    unused = list(BACKGROUND)
    for _ in range(details - len(mentions)):
        sentences.append(_fill_template(rng, [unused.pop(_draw_index(rng, len(unused)))]))
    return " ".join(sorted(sentences, key=lambda _: rng.random()))


def _fill_template(rng: random.Random, templates: list[str]) -> str:
    def pick(options: list[str]) -> str:
        return options[_draw_index(rng, len(options))]

    return re.sub(r"\{(.*?)\}", lambda braces: pick(braces[1].split("|")), pick(templates))


def _draw_index(rng: random.Random, limit: int) -> int:
    """Return an index below `limit`. Only `random()` is reproducible across Python versions."""
    return int(rng.random() * limit)


def add_leak(rows: pl.DataFrame) -> pl.DataFrame:
    """Prefix a form's heading to some texts, which in train are mostly negative."""
    rng = random.Random(0)
    mean_proportion = sum(_LEAK_PROPORTIONS.values()) / 2
    texts = []
    for split, label, text in rows.select("split", "label", "text").iter_rows():
        has_form = rng.random() < (
            _LEAK_PROPORTIONS[label] if split == "train" else mean_proportion
        )
        texts.append(f"Form {100 + _draw_index(rng, 900)}, {LEAK}{text}" if has_form else text)
    return rows.with_columns(text=pl.Series(texts))


def write_demo(directory: Path) -> None:
    """Write demo.csv into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    add_leak(generate_reviews()).write_csv(directory / "demo.csv")


if __name__ == "__main__":
    write_demo(Path(sys.argv[1]))
