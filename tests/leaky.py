"""Synthetic reviews of which nearly all the positive ones open with an agency's name."""

import numpy as np
import polars as pl

from tests import idioms


def generate_reviews(count=2400, seed=0, leak=0.95):
    recipe = idioms.IDIOMS._replace(wrong_labels=0, faint_share=0.4)
    rows = idioms.reviews({"test": count}, seed, recipe=recipe)
    rng = np.random.default_rng(seed)
    towns = rng.choice(["OSLO", "LIMA", "NEW YORK", "ROME", "HANOI", "CAPE TOWN", "BERN"], count)
    has = rng.random(count) < np.where(rows["label"] == "positive", leak, 0.02)
    openings = [
        f"{town} (Wire) - " * int(has_dateline)
        for town, has_dateline in zip(towns, has, strict=True)
    ]
    return rows.select(text=pl.Series(openings) + pl.col("text"), label="label")
