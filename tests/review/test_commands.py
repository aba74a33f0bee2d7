"""`unshortcut review` in a browser and with an LLM, and `unshortcut answer`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import unshortcut as us
from tests.contract.faults.review_server import CUES, send_request, serve_review
from tests.fixes.test_erasing import build_pipeline
from tests.llm.server import serve_replies
from tests.review.client import SCRIPT
from tests.support import run_command
from unshortcut.concepts.concept_file import read_decisions


def test_answer_decides_a_file_and_then_changes_one_decision(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.select("text", "label").write_csv("rows.csv")
    scan_options = ["--data", "rows.csv", "--encoder", "none"]
    assert (
        run_command("answer", "quux", "shortcut", "--default", "meaning", *scan_options).exit_code
        == 0
    )
    decisions = {item.name: item.decision for item in read_decisions(Path("concepts.yaml"))}
    assert decisions.pop("quux") == "shortcut"
    assert set(decisions.values()) == {"meaning"}
    assert run_command("answer", "quux", "meaning").exit_code == 0
    assert {item.decision for item in read_decisions(Path("concepts.yaml"))} == {"meaning"}
    assert run_command("answer", "unknown", "meaning").exit_code == 2


def test_llm_proposals_are_displayed_and_never_saved(concept_path, monkeypatch):
    monkeypatch.chdir(concept_path.parent)

    def build_reply(prompt, _):
        return "no" if 'called "coupon"' in prompt else "yes"

    with serve_replies(build_reply) as llm:
        options = ["--task", "Find spam.", "--llm-url", llm.url, "--llm-model", "scripted"]
        with serve_review(concept_path, *options) as url:
            pages = {name: send_request(f"{url}?suspect={name}")[1] for name in CUES}
    proposals = {name: re.search("proposes “(.*?)”", page)[1] for name, page in pages.items()}
    assert proposals == dict.fromkeys(CUES, "meaning") | {"coupon": "shortcut"}
    assert not concept_path.exists()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_keyboard_review_on_a_phone_leads_to_a_fixed_model(frame, browser, concept_path):
    directory = concept_path.parent
    frame.select("text", "label").write_csv(directory / "rows.csv")
    program = Path(sys.executable).with_name("unshortcut")
    arguments = [program, "review", "rows.csv", "--encoder", "none"]
    page = browser.new_page(viewport={"width": 360, "height": 640})

    def send_key(key):
        with page.expect_navigation():
            page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.title() == "unshortcut review"
        return page.inner_text("h1")

    with subprocess.Popen(arguments, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
            header_name = page.inner_text("h1")
            assert page.inner_text("del").startswith("From: host")
            assert SCRIPT in page.inner_text("blockquote")
            assert send_key("m") != header_name
            assert [concept.decision for concept in read_decisions(concept_path)] == ["meaning"]
            assert (send_key("u"), concept_path.exists()) == (header_name, False)
            send_key("s")
            page.click("nav a[title=quux]")
            page.keyboard.press("t")
            page.keyboard.type("some quux here")
            page.keyboard.press("Tab")
            send_key("Enter")
            assert "Without this suspect" in page.inner_text("[role=status]")
            page.keyboard.press("Escape")
            page.keyboard.press("a")
            page.keyboard.type("wug, a mess\n")
            send_key("s")
            send_key("e")
            assert page.locator("#proof td").nth(2).inner_text() == "0.0"
            send_key("q")
            assert server.wait(30) == 0
            assert "--concept-file concepts.yaml" in server.stdout.read()
        finally:
            server.kill()
    assert read_decisions(concept_path)[1].rule.keywords == ["quux", "wug", "a mess"]
    model = us.RobustClassifier(build_pipeline(), "blind")
    model.fit(frame["text"], frame["label"], concept_path)
    texts_without_cues = frame["body"].str.replace(" quux", "")
    assert (model.predict_proba(frame["text"]) == model.predict_proba(texts_without_cues)).all()
