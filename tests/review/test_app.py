"""The review app's guards and decisions, in memory."""

import html
import re

import pytest

from tests.review.client import get_field
from unshortcut.concepts.concept_file import read_decisions


def read_answers(path):
    return {concept.name: concept.decision for concept in read_decisions(path)}


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1:8000/", "http://127.0.0.1:8000/secreT/", "http://other.test:8000/secret/"],
)
def test_request_without_the_token_or_for_another_host_is_forbidden(client, concept_path, url):
    response = client.submit(url, action="shortcut", suspect="quux")
    assert (response.status_code, concept_path.exists()) == (403, False)
    assert "quux" not in response.text


def test_tunnel_on_another_port_can_save_a_decision(client, concept_path):
    response = client.submit("http://localhost:9123/secret/", action="shortcut", suspect="quux")
    assert (response.status_code, response.request.host) == (200, "localhost:9123")
    assert read_answers(concept_path) == {"quux": "shortcut"}


def test_invalid_decision_leaves_no_file(client, concept_path):
    assert client.submit(action="shortcut", suspect="quux", added=" ").status_code == 400
    assert client.submit(action="shortcut", suspect="unknown").status_code == 400
    assert not concept_path.exists()


def test_manual_edit_blocks_undo_and_a_write_from_an_older_page(client, concept_path):
    version = get_field(client.submit(action="meaning", suspect="quux"), "version")
    edited_text = concept_path.read_text() + "# A comment.\n"
    concept_path.write_text(edited_text)
    assert client.submit(action="undo").status_code == 400
    assert client.submit(action="shortcut", suspect="quux", version=version).status_code == 409
    assert concept_path.read_text() == edited_text


def test_renamed_candidate_keeps_its_decision_and_can_be_changed(app, client, concept_path):
    pending_count = len(app.review.read_state().pending)
    client.submit(action="shortcut", suspect="quux", name="marker word")
    assert read_answers(concept_path) == {"marker word": "shortcut"}
    assert len(app.review.read_state().pending) == pending_count - 1
    client.submit(action="meaning", suspect="marker word")
    assert read_answers(concept_path) == {"marker word": "meaning"}


def test_examples_show_the_edit_of_the_fix(client):
    deletions = re.findall("<del>(.*?)</del>", client.get(suspect="quux").text)
    assert [html.unescape(text).strip() for text in deletions] == ["quux"] * 3
