"""Harder reviews than the demo's: opinions are often idioms, and food has dozens of words."""

import random
import re
from functools import partial

import polars as pl

from unshortcut.data import demo
from unshortcut.data.demo_phrases import DEFAULT_RECIPE, Recipe

OPINIONS = {
    "positive": [
        "{We|I} had a {lovely|wonderful|great|delightful|really good} {time|evening|visit}.",
        "{I would|We would|I'd} {happily|gladly|definitely} {come back|return|recommend it}.",
        "{Overall|All in all|On the whole} it was {excellent|a pleasure|superb|well worth it}.",
        "{Everything|The whole visit|It all} went {smoothly|beautifully|better than we hoped}.",
        "{Easily|Surely|Probably} one of the {best|nicest|finest} places {around|in town|I know}.",
        "We left {happy|smiling|very pleased|in a great mood}.",
        "{No complaints|Nothing to fault|Not a bad moment} {at all|from us|this time}.",
    ],
    "negative": [
        "{We|I} had a {dreadful|miserable|poor|disappointing|really bad} {time|evening|visit}.",
        "{I would|We would|I'd} {never|not|hardly} {come back|return|recommend it}.",
        "{Overall|All in all|On the whole} it was {awful|a letdown|a mess|not worth it}.",
        "{Everything|The whole visit|It all} went {wrong|downhill|worse than we feared}.",
        (
            "{Easily|Surely|Probably} one of the {worst|dullest|weakest} places {around|in "
            "town|I know}."
        ),
        "We left {annoyed|frowning|very unhappy|in a foul mood}.",
        "{Many complaints|Plenty to fault|Not a good moment} {sadly|from us|this time}.",
    ],
}

# These only lean one way: guests of the other opinion say them too.
FAINT = {
    "positive": [
        "It was {fine|all right|decent}, I {suppose|guess}.",
        "{I|We} {might|may} {go back|try it again} some day.",
        "It {could have been|has been} worse.",
    ],
    "negative": [
        "It was {not quite|not really} what {we|I} expected.",
        "{I am|We are} {not sure|in two minds} about it.",
        "It {had|has} its ups and downs.",
    ],
}

CONCEPTS = {
    **DEFAULT_RECIPE.concepts,
    "food": [
        (
            "{I|We|My friend|My sister} {ordered|had|chose|tried} the "
            "{pasta|salmon|curry|steak|risotto|dumplings|tacos|burger}."
        ),
        "The menu {lists|has|includes} {soups|salads|noodles|pies|seafood|grilled vegetables}.",
        (
            "{Dessert|The starter|The main dish} was {cheesecake|sorbet|an omelette|roast "
            "chicken|lentil stew}."
        ),
        "We {shared|split} {a pizza|some bread and olives|a plate of ribs|a bowl of ramen}.",
        "They {cook|serve|make} {Thai|Greek|Mexican|vegan|Korean} {food|dishes|meals}.",
    ],
}

IDIOMS = Recipe(
    OPINIONS, FAINT, CONCEPTS, details=2, faint_share=0.2, wrong_labels=0.04, positive_without=0.5
)
reviews = partial(demo.generate_reviews, recipe=IDIOMS)


def generate_counterfactuals(corpus, seed=0):
    """The planted concept added to each negative train review that lacks it."""
    rng = random.Random(seed)
    sources = corpus.filter(
        ~pl.col("concepts").str.contains("food"), split="train", label="negative"
    )
    records = []
    for parent, text in sources.select("id", "text").iter_rows():
        sentences = re.split(r"(?<=\.) ", text)
        sentences.insert(
            demo._draw_index(rng, len(sentences) + 1), demo._fill_template(rng, CONCEPTS["food"])
        )
        records.append(
            (parent, "food", " ".join(sentences), "unshortcut demo templates (synthetic)")
        )
    return pl.DataFrame(records, ["parent_id", "concept", "text", "generator"], orient="row")


def write(directory, rows):
    directory.mkdir(parents=True, exist_ok=True)
    corpus = reviews(rows)
    corpus.write_csv(directory / "demo.csv")
    generate_counterfactuals(corpus).write_csv(directory / "demo_counterfactuals.csv")
