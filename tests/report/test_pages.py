"""The pages of an audit and a scan, in a real browser."""

import re

import polars as pl
import pytest

import unshortcut as us
from tests.search.cases import generate_rows, insert_cue
from tests.support import audit_json, write_predictions_file

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="document.title=1"></p><script>document.title=1</script>{{7*7}}'


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    names = {0: "<b>low", 1: '"><i>high'}
    write_predictions_file().with_columns(
        pl.col("label", "prediction", "fair").replace_strict(names),
        pl.col("brand").replace("cog", HOSTILE),
        text=pl.col("text") + HOSTILE + "w" * 300,
    ).write_csv(directory / "rows.csv")
    options = ("--concept-column", "concepts", "--metadata-column", "brand", "--baseline", "fair")
    result = audit_json(
        directory / "rows.csv",
        *options,
        "--label-order",
        ",".join(names.values()),
        "--html",
        directory / "page.html",
    )
    return result, (directory / "page.html").as_uri()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_stands_alone_fits_the_screen_and_keeps_text_as_text(browser, audit, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(audit[1])
    assert requests == [audit[1]]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, img, b").count() == 0
    assert page.locator("h1").inner_text() == "1 shortcut found among 5 concepts"
    assert page.locator("#opening .example").count() == 2
    assert not page.locator(".card").first.is_visible()
    page.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".card h3").first.inner_text().split() == ["food", "shortcut"]
    assert page.locator("h2").all_inner_texts() == [
        "Bias@C by concept",
        "Against the baseline",
        "Label mix",
        "By brand",
        "Misclassified texts",
        "What to do next",
    ]
    quotes = page.locator("blockquote:not(.example):has-text('predicted')").all_inner_texts()
    assert len(quotes) == 5
    for quote in quotes:
        assert HOSTILE in quote
        assert "crème brûlée" in quote
        assert 'Labelled <b>low, predicted "><i>high' in quote


def test_the_opening_fits_one_screen_and_is_all_that_is_printed(browser, audit):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(audit[1])
    box = page.locator("#opening").bounding_box()
    assert box["y"] + box["height"] < 720
    assert page.locator(".decision").inner_text() == "Do not ship"
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1


def test_the_plot_draws_the_interval_where_the_figures_say(browser, audit):
    page = browser.new_page()
    page.goto(audit[1])
    page.get_by_text("Bias by concept", exact=True).click()
    reach = float(page.locator("#intervals .ticks span").last.inner_text())
    track, bar = (
        page.locator(f"#intervals {part}").first.bounding_box() for part in (".track", ".range")
    )
    ends = [
        reach * (2 * (x - track["x"]) / track["width"] - 1)
        for x in (bar["x"], bar["x"] + bar["width"])
    ]
    food = audit[0]["concepts"][0]
    assert ends == pytest.approx([food["ci_low"], food["ci_high"]], abs=0.2)


def test_the_scans_page_fits_a_phone_and_keeps_text_as_text(browser, tmp_path):
    rows = insert_cue(generate_rows(), HOSTILE.replace("{", "{{").replace("}", "}}") + " {}")
    names = {0: "<b>low", 1: '"><i>high'}
    labels, predictions = (rows[name].replace_strict(names) for name in ("label", "prediction"))
    result = us.scan(texts=rows["text"], labels=labels, predictions=predictions, encoder=None)
    result.to_html(tmp_path / "scan.html")
    page = browser.new_page(viewport={"width": 360, "height": 800}, offline=True)
    page.goto((tmp_path / "scan.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("script, img, b, i").count() == 0
    assert page.locator("h1").inner_text() == "1 suspect to review"
    assert HOSTILE in page.locator("#opening .example").first.inner_text()
