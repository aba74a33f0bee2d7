"""Learning structures from texts."""

import numpy as np
import polars as pl
import pytest

from tests.search.cases import WORDS, generate_rows
from unshortcut.edits.eraser import Eraser
from unshortcut.search.generators.structures import infer_structure_rules

TEMPLATES = {
    "header lines": "Von: {first}\nAn: {second}\n\n{body}",
    "dateline: (Agentur)": "{first} (Agentur) - {body}",
    "dateline: (\u0130HA)": "{first} (\u0130HA) - {body}",
    "ending: Bild von": "{body}. Bild von {first} {second}",
    "lines: >": "{body}\n> {first} {second} wrote\n> {second} a {first}\n{body}",
    "footer: --": "{body}\n{body}\n--\n{first} {second}",
    "prefix: @": "@{first} {body}",
}


def generate_texts(*templates):
    """Return bodies, and texts of which every second one applies one of `templates`."""
    rng = np.random.default_rng(0)
    names = [f"N{number}" for number in range(200)]
    bodies = [" ".join(rng.choice(WORDS, 60)) for _ in range(300)]
    texts = bodies.copy()
    for index in range(1, len(texts), 2):
        first, second = rng.choice(names, 2)
        texts[index] = rng.choice(templates).format(body=bodies[index], first=first, second=second)
    return bodies, pl.Series(texts)


@pytest.mark.parametrize(("name", "template"), TEMPLATES.items(), ids=TEMPLATES)
def test_a_structure_spans_the_boilerplate_and_nothing_else(name, template):
    bodies, texts = generate_texts(template)
    erased_texts = Eraser([infer_structure_rules(texts)[name]]).erase(texts)
    expected = [
        body.split() * (template.count("{body}") if index % 2 else 1)
        for index, body in enumerate(bodies)
    ]
    assert [text.replace(".", "").split() for text in erased_texts] == expected


def test_prose_has_no_structure():
    assert infer_structure_rules(generate_rows(600)["text"]) == {}


def test_a_pattern_matches_only_texts_with_the_marker_in_its_name():
    _, texts = generate_texts(
        "{body}. Spoken language: {first} {second}",
        "{body}. Office phone: {first} {second}",
        "{body}. Photo by {first} {second}",
    )
    rules = infer_structure_rules(texts)
    assert len(rules) == 3
    for name, rule in rules.items():
        assert (
            texts.filter(texts.str.contains(rule.pattern))
            .str.contains(name.partition(": ")[2])
            .all()
        )


def test_a_dateline_does_not_erase_a_sentence_before_its_marker():
    _, texts = generate_texts("{first}, front desk - {body}")
    eraser = Eraser(infer_structure_rules(texts).values())
    complaint = "Overall it was terrible, front desk - we had pizza."
    assert eraser.erase(["Anna, front desk - we had pizza.", complaint]) == [
        "we had pizza.",
        complaint,
    ]
