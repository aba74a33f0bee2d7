"""Regression tests of the review pages and of the reports."""

import html
import random
import re
import shlex

import polars as pl
import pytest
import yaml

import unshortcut as us
from tests.contract.faults.harness import build_text, require, run_command, sample_sentiment
from tests.contract.faults.review_server import (
    CUES,
    generate_review_rows,
    send_request,
    serve_review,
)

pytestmark = pytest.mark.slow


class ReviewTab:
    """A browser tab on a review. Only this class knows the selectors of the pages."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.goto(url)

    @property
    def candidate_name(self):
        return self.page.inner_text("h1")

    @property
    def pending_count(self):
        match = re.search(r"(\d+) to go", self.page.inner_text("body"))
        return int(match[1]) if match else 0

    @property
    def word_checkbox(self):
        return self.page.locator("input[name=word]").first

    @property
    def trial_text_box(self):
        return self.page.locator("textarea")

    def submit(self, key):
        """Press a documented shortcut `key`, and wait for the next page."""
        self.page.evaluate("document.activeElement.blur()")
        with self.page.expect_navigation():
            self.page.keyboard.press(key)

    def replace_first_word(self, new_words):
        self.word_checkbox.uncheck()
        self.page.fill("input[name=added]", ", ".join(new_words))

    def query_model(self, text):
        self.trial_text_box.fill(text)
        with self.page.expect_navigation():
            self.page.click("button[value=try]")

    def has_control_for(self, name):
        """Return whether the page has a link, a button or a form for the candidate `name`."""
        return self.page.locator("a, button, form").filter(has_text=name).count() > 0


@pytest.fixture
def concept_path(tmp_path):
    return tmp_path / "concepts.yaml"


@pytest.fixture
def review_url(concept_path):
    with serve_review(concept_path) as url:
        yield url


@pytest.fixture(scope="module")
def browser_context(browser):
    return browser.new_context(viewport={"width": 1366, "height": 625})


@pytest.fixture
def open_tab(browser_context):
    """A function that opens a URL in a new `ReviewTab`."""
    yield lambda url: ReviewTab(browser_context, url)
    for page in browser_context.pages:
        page.close()


@pytest.fixture
def tab(open_tab, review_url):
    return open_tab(review_url)


def read_entries(concept_path):
    return yaml.safe_load(concept_path.read_text()) if concept_path.exists() else {}


def extract_text(page_html):
    """Return the visible text of `page_html`."""
    body = re.sub(r"(?s)<(style|script)\b.*?</\1>", " ", page_html)
    return html.unescape(re.sub(r"<[^>]*>", " ", body))


def test_word_edits_survive_a_model_query(tab, concept_path):
    name = tab.candidate_name
    tab.replace_first_word(["rebate", "gift card"])
    tab.query_model("any text")
    tab.submit("s")
    assert read_entries(concept_path)[name]["keywords"] == ["rebate", "gift card"]


def test_word_edits_do_not_carry_over_after_going_back(tab):
    # The second candidate is a topic, which has no word checkboxes.
    tab.submit("k")
    tab.submit("k")
    edited_name = tab.candidate_name
    tab.replace_first_word(["rebate"])
    tab.submit("s")
    tab.page.go_back()
    # The browser restores form state asynchronously, after the load event.
    tab.page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    assert tab.candidate_name == edited_name or tab.word_checkbox.is_checked()


def test_going_back_after_a_model_query_loads_a_page(tab):
    from playwright.sync_api import Error as PlaywrightError

    tab.query_model("any text")
    tab.submit("k")
    try:
        tab.page.go_back()
    except PlaywrightError as error:
        require("ERR_CACHE_MISS" in str(error), error)
        raise AssertionError(error) from error
    assert tab.candidate_name in CUES


def test_decision_can_be_changed_after_a_restart(open_tab, concept_path):
    concept_path.write_text("coupon: {keywords: [coupon], answer: shortcut}\n")
    with serve_review(concept_path) as url:
        tab = open_tab(url)
        has_control = tab.has_control_for("coupon")
        tab.submit("e")
        assert has_control or tab.has_control_for("coupon")


def test_candidate_is_pending_again_after_its_entry_is_deleted(tab, concept_path):
    initial_count = tab.pending_count
    tab.submit("m")
    require(tab.pending_count == initial_count - 1, "The decision was not counted.")
    concept_path.unlink()
    tab.page.reload()
    assert tab.pending_count == initial_count


def test_stale_tab_does_not_overwrite_a_decision(tab, open_tab, review_url, concept_path):
    name = tab.candidate_name
    stale_tab = open_tab(review_url)
    tab.submit("s")
    stale_tab.submit("m")
    assert read_entries(concept_path)[name]["answer"] == "shortcut"


def test_stale_tab_does_not_undo_a_newer_decision(tab, open_tab, review_url, concept_path):
    tab.submit("s")
    stale_tab = open_tab(review_url)
    name = tab.candidate_name
    tab.submit("m")
    require(name in read_entries(concept_path), "The second decision was not saved.")
    stale_tab.submit("u")
    assert name in read_entries(concept_path)


def test_last_page_reports_the_pending_count(tab, concept_path):
    pending_count = tab.pending_count
    require(pending_count >= len(CUES), f"Only {pending_count} candidates are pending.")
    tab.submit("e")
    text = tab.page.inner_text("body").replace(str(concept_path), "")
    assert str(pending_count) in re.findall(r"\w+", text)


def test_pending_count_falls_with_each_decision(open_tab, concept_path):
    with serve_review(concept_path, "--max-suspects", 2) as url:
        tab = open_tab(url)
        initial_count = tab.pending_count
        require(initial_count > 0, "No candidate is pending.")
        tab.submit("s")
        assert tab.pending_count == initial_count - 1


def test_focused_text_box_is_visible(tab):
    """The height at which the bar covers the box depends on the fonts, so several are tried."""
    is_on_top_script = """(element) => {
        const box = element.getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === element;
    }"""
    covered_heights = []
    for height in range(475, 676, 50):
        tab.page.set_viewport_size({"width": 1366, "height": height})
        tab.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        tab.page.keyboard.press("t")
        if not tab.trial_text_box.evaluate(is_on_top_script):
            covered_heights.append(height)
    assert covered_heights == []


@pytest.fixture(scope="module")
def last_page_html(tmp_path_factory):
    """The last page of a review with options that describe the rows, after one decision."""
    rows = generate_review_rows().with_columns(
        label=pl.when(pl.int_range(pl.len()) < 5)
        .then(pl.lit("unrated"))
        .otherwise(pl.format("code{}", "label")),
        customer=pl.format("{} {}", pl.int_range(pl.len()) // 4, "label"),
    )
    options = ["--group", "customer", "--no-label", "unrated"]
    options += ["--label-names", "code0=rejected,code1=approved"]
    path = tmp_path_factory.mktemp("options") / "concepts.yaml"
    with serve_review(path, *options, rows=rows) as url:
        send_request(url, action="shortcut", suspect="coupon")
        status_code, page_html = send_request(f"{url}?screen=summary")
    require(status_code == 200 and "unshortcut init" in page_html, page_html)
    return page_html


def test_suggested_init_command_has_the_options_of_the_review(last_page_html):
    command = re.search(r"unshortcut init .*", extract_text(last_page_html))[0]
    assert {"--group", "--no-label", "--label-names"} <= set(shlex.split(command))


def test_last_page_uses_the_display_names_of_the_labels(last_page_html):
    text = re.sub(r"unshortcut init .*", "", extract_text(last_page_html))
    assert re.findall(r"code[01]", text) == []


def test_rules_page_is_not_dominated_by_numbers(tmp_path):
    rng = random.Random(0)
    labels = [index % 2 for index in range(400)]
    ticket_numbers = [str(number) for number in range(7000, 7060)]
    texts = [
        build_text(rng, sample_sentiment(rng, label) + rng.sample(ticket_numbers, 2 * (1 - label)))
        for label in labels
    ]
    model = us.TsetlinClassifier(clauses=10, epochs=2, encoder=None).fit(texts, labels)
    model.save(tmp_path / "model")
    result = run_command("explain", tmp_path / "model", "--html", tmp_path / "rules.html")
    require(result.exit_code == 0, result.stderr)
    page_html = (tmp_path / "rules.html").read_text(encoding="utf-8")
    unfolded_text = extract_text(re.sub(r"(?s)<details>.*?</details>", " ", page_html))
    assert len(set(unfolded_text.replace(",", " ").split()) & set(ticket_numbers)) <= 20
