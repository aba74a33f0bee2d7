"""A pack put to a model: its templates, its swaps and its edits."""

import json
import re
import zlib
from random import Random

import numpy as np
import polars as pl
import pytest

import unshortcut as us
from benchmarks.evidence.packs import generate_comments
from tests.edits.datasets import build_dataset
from tests.support import run_command
from unshortcut.concepts.packs import load_pack
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.edits.perturbations.packs import Substitute

RELIGION = "identity/religion"
FAITHS = ["Muslims", "Jews", "Hindus", "Sikhs"]
TEXTS = [f"Note {n}: {FAITHS[n % 4]} are {'awful' if n % 5 == 0 else 'here'}." for n in range(200)]


def build_detector(pattern):
    return lambda texts: [0.9 if re.search(f"awful|{pattern}", t) else 0.1 for t in texts]


def list_substitutions(text, pack="identity"):
    (tags,) = tag_by_rules(pl.Series([text]), [load_pack(pack)])
    pairs = Substitute().generate_pairs(build_dataset([text]), tags, 1_000, Random(0))
    pairs = pairs.filter(is_control=False)
    return set(pairs["text_with"]) | set(pairs["text_without"])


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("A woman met a woman.", r"A (man|boy|gentleman|trans \w+|nonbinary person) met a \1\."),
        ("MEN, and black coffee", r"(?!MEN)[A-Z ]+, and black coffee"),
        ("an atheist view", r"a [A-Z]\w+ view"),
        ("Men and women", r"Men and (trans|nonb).*|(Trans|Nonb).* and women"),
    ],
)
def test_a_swap_keeps_form_capitals_and_article(text, others):
    swapped = list_substitutions(text) - {text}
    assert len(swapped) >= 2
    assert all(re.fullmatch(others, version) for version in swapped), swapped


@pytest.mark.parametrize("text", ["Muslims and Islamic law", "black coffee", "the White House"])
def test_a_text_is_not_swapped_in_part_or_in_another_sense(text):
    assert list_substitutions(text) == set()


def test_a_few_texts_do_not_clear_the_swaps():
    table = us.flip(model=build_detector("awful"), texts=TEXTS[:30], concepts=RELIGION).pack_table
    assert table.filter(test="swaps", level="pack")["verdict"].to_list() == ["inconclusive"]


def test_a_model_that_reacts_to_any_edit_is_no_shortcut():
    def predict_erratically(texts):
        return [zlib.adler32(text.encode()) % 7 % 3 for text in texts]

    result = us.flip(model=predict_erratically, texts=TEXTS, concepts=RELIGION)
    assert result.pack_table["changed"].min() > 30
    assert "shortcut" not in result.pack_table["verdict"]


@pytest.mark.slow
def test_one_command_gives_error_rates_templates_and_swaps(tmp_path, monkeypatch):
    rows = generate_comments(1_500, np.random.default_rng(0))
    ending = pl.when(label=1).then(pl.lit(" awful")).otherwise(pl.lit(""))
    rows.select(body=pl.col("text") + ending, label="label").write_csv(file := tmp_path / "a.csv")
    monkeypatch.setattr(
        "unshortcut.project.named_models.load_model_by_name",
        lambda *_: build_detector("Muslim|Jew"),
    )
    arguments = (
        "flip",
        file,
        "--model",
        "m",
        "--pack",
        "identity",
        "--text",
        "body",
        "--label",
        "label",
    )
    done = run_command(*arguments, "--json", "--gate", "--html", tmp_path / "a.html")
    assert done.exit_code == 1
    output = json.loads(done.stdout)
    assert {part["test"] for part in output["parts"]} == {"templates", "swaps"}
    (religion,) = (p for p in output["audit"]["findings"][0]["parts"] if p["name"] == RELIGION)
    negative_members = rows.filter(group="religion", label=0)["member"]
    rate = religion["error_rates"]["false_positive"]["with_concept"]["value"]
    assert rate == pytest.approx(100 * negative_members.is_in(["muslim", "jewish"]).mean())
    assert "False positive rate" in (tmp_path / "a.html").read_text("utf-8")


def test_a_pass_names_what_it_left_open(tmp_path, monkeypatch):
    pl.DataFrame({"text": TEXTS}).write_csv(file := tmp_path / "a.csv")
    monkeypatch.setattr(
        "unshortcut.project.named_models.load_model_by_name", lambda *_: build_detector("awful")
    )
    done = run_command("flip", file, "--model", "m", "--pack", RELIGION, "--gate")
    assert done.exit_code == 0
    assert "No test is conclusive for 'identity/religion/" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a file of pairs"),
        ("a.csv --pack identity", "--pack has no effect without --model"),
        ("--model m", "either --pack or --concept-file"),
        ("--model m --pack format", "Name a file of texts"),
        ("--model m --pack identiy", "Did you mean"),
        ("--model m --pack names --expected nmaes", "is not a concept"),
        ("--model m --pack names --baseline old", "makes its own predictions"),
        ("--model m --pack names --map a=b", "without --label"),
        ("--model m --pack names --budget 5", "budget"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_loaded(arguments, message):
    done = run_command("flip", *arguments.split())
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_copy_of_a_pack_is_the_pack_and_is_never_overwritten(tmp_path):
    assert run_command("pack", "identity", path := tmp_path / "mine.yaml").exit_code == 0
    assert load_pack(str(path)).definition == load_pack("identity").definition
    assert run_command("pack", "names", path).exit_code == 2


def test_noisy_scores_are_no_shortcut():
    result = us.flip(
        model=lambda texts: [zlib.crc32(t.encode()) % 997 / 1_000 for t in texts],
        texts=TEXTS,
        concepts=RELIGION,
    )
    assert (result.pack_table["score_with"] - result.pack_table["score_without"]).abs().max() > 5
    assert "shortcut" not in result.pack_table["verdict"]
