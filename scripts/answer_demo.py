"""Write the demo's concepts.yaml, with a scripted decision on each suspect.

Run `python scripts/answer_demo.py` in the checkout after a change to the demo or to the scan.
"""

from dataclasses import replace
from pathlib import Path

import polars as pl

import unshortcut as us
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import KeywordRule
from unshortcut.data import demo
from unshortcut.search.decisions import apply_concepts
from unshortcut.search.suspects import Suspect

MIN_PRECISION = 0.8
AUTHOR = "a script"


def select_planted(suspects: list[Suspect], texts: pl.Series, mask: pl.Series) -> list[Suspect]:
    """Return the `suspects` whose texts are mostly among those of `mask`."""
    tag_lists = tag_by_rules(texts, [suspect.concept for suspect in suspects])
    return [
        suspect
        for suspect, tags in zip(suspects, tag_lists, strict=True)
        if mask.filter(tags.present).mean() >= MIN_PRECISION
    ]


def main() -> None:
    rows = pl.read_csv("data/demo.csv")
    texts, concepts = rows.filter(split="train").select("text", "concepts")
    scan = us.run_study(rows, {"concepts": {"discover": 0, "offer": 10}}).scan
    heading, *_ = select_planted(scan.pending, texts, texts.str.contains(demo.LEAK))
    food_suspects = select_planted(scan.pending, texts, concepts.str.contains(demo.PLANTED))
    food_rule = KeywordRule([word for suspect in food_suspects for word in suspect.rule.keywords])
    shortcuts = [
        replace(heading, name="form heading", decision="shortcut"),
        replace(food_suspects[0], name="dishes", rule=food_rule, decision="shortcut"),
    ]
    reviewed_scan = apply_concepts(scan, [suspect.concept for suspect in shortcuts], texts)
    others = [replace(suspect, decision="meaning") for suspect in reviewed_scan.pending]
    topics = [replace(suspect, decided_by=AUTHOR).to_topic() for suspect in [*shortcuts, *others]]
    Path("concepts.yaml").write_text(format_concept_file(topics), "utf-8")


if __name__ == "__main__":
    main()
