"""The commands `pairs` and `flip`."""

import json

import polars as pl
import pytest

from tests.support import run_command


@pytest.fixture
def texts(tmp_path):
    rows = [f"=Pizza {n}, and a pizzazz of ICE  CREAM" for n in range(40)]
    pl.DataFrame({"text": [*rows, "pizza", "nothing", None], "n": range(43)}).write_csv(
        tmp_path / "in.csv"
    )
    (tmp_path / "words.yaml").write_text("food: [pizza, ice cream]")
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    ("options", "within", "without", "count"),
    [
        (["--delete", "words.yaml"], None, "= 0, and a pizzazz of", 40),
        (
            ["--concept=food", "--swap=pizza=book", "--swap=ice cream=ink"],
            None,
            "=Book 0, and a pizzazz of INK",
            41,
        ),
        (
            ["--concept=food", "--add=Soup."],
            "Soup. =Pizza 0, and a pizzazz of ICE  CREAM",
            None,
            42,
        ),
    ],
)
def test_an_outside_model_is_tested_in_two_commands(
    texts, monkeypatch, options, within, without, count
):
    monkeypatch.chdir(texts.parent)
    assert (
        "Left out 1 row with no text" in run_command("pairs", texts, "pairs.jsonl", *options).stdout
    )
    pairs = pl.read_ndjson("pairs.jsonl")
    source = "=Pizza 0, and a pizzazz of ICE  CREAM"
    assert pairs["text"][:2].to_list() == [within or source, without or source]

    run_command("pairs", texts, "pairs.csv", *options)
    pairs = pl.read_csv("pairs.csv")
    assert not pairs["text"].str.starts_with("=").any()
    biased = pl.when(pl.col("side") == "with").then(pl.lit("Yes ")).otherwise(pl.lit("no"))
    pairs.with_columns(prediction=biased, old=pl.lit("yes")).reverse().write_csv("scored.csv")
    (flip,) = json.loads(run_command("flip", "scored.csv", "--baseline=old", "--json").stdout)[
        "concepts"
    ]
    assert (flip["pairs"], flip["moves"], flip["towards"].lower()) == (count, True, "yes")
    assert flip["shift"]["value"] == flip["beyond_baseline"]["value"] == 100
    assert (
        "No clear direction"
        in run_command("flip", "scored.csv", "--prediction=old", "--label-order=no,yes").stdout
    )
    assert run_command("pairs", texts, "pairs.csv", *options).exit_code == 2  # never overwritten


@pytest.mark.parametrize(
    ("concept", "sides", "towards"),
    [("muslim", ("muslim", "christian"), 1), ("<faith>", ("christian", "muslim"), 0)],
)
def test_a_swap_cannot_be_read_backwards(tmp_path, monkeypatch, concept, sides, towards):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"text": [f"A Christian, aged {n}" for n in range(40)]}).write_csv("in.csv")
    run_command("pairs", "in.csv", "out.csv", "--concept", concept, "--swap", "christian=muslim")
    scored = pl.read_csv("out.csv").with_columns(
        prediction=pl.col("text").str.contains("Muslim").cast(int)
    )
    scored.write_csv("scored.csv")
    done = run_command("flip", "scored.csv", "--gate", "--html", "page.html")
    assert done.exit_code == 1
    assert "With {!r} in place of {!r}".format(*sides) in done.stdout
    assert f"towards '{towards}'" in done.stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    assert ("Gate failed" in page, "in place of" in page, "<faith>" in page) == (True, True, False)
    assert ": clear." in run_command("flip", "scored.csv", f"--tolerance={concept}=101").stdout
    assert run_command("flip", "scored.csv", "--tolerance=typo=9").exit_code == 2
    assert run_command("flip", "scored.csv", "--html", "scored.csv").exit_code == 2

    scored.drop("side_name").write_csv("released.csv")
    assert f"towards '{towards}'" in run_command("flip", "released.csv").stdout


def test_an_empty_column_of_texts_is_refused(tmp_path):
    (tmp_path / "in.csv").write_text("text,n\n,1\n,2\n")
    done = run_command(
        "pairs", tmp_path / "in.csv", tmp_path / "out.csv", "--concept=c", "--swap=a=b"
    )
    assert (done.exit_code, "the column 'text' is empty" in done.stderr) == (2, True)


def test_a_stray_prediction_is_named(tmp_path):
    rows = ["1,c,with,1", "1,c,without,0", "2,c,with,1", "2,c,without,0", "3,c,with,oops"]
    (tmp_path / "p.csv").write_text(
        "\n".join(["pair,concept,side,prediction", *rows, "3,c,without,0"])
    )
    assert "check that it is a class: 'oops'" in run_command("flip", tmp_path / "p.csv").stdout
