"""Known faults in how a review writes to a concept file that a person has edited."""

import pytest
import yaml

import unshortcut as us
from tests.contract.faults.harness import require
from tests.contract.faults.review_server import send_request, serve_review


@pytest.fixture(scope="module")
def running_review(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "concepts.yaml"
    with serve_review(path) as url:
        yield url, path


@pytest.fixture
def concept_path(running_review):
    """The path of the review's concept file, which does not exist yet."""
    _, path = running_review
    path.unlink(missing_ok=True)
    return path


@pytest.fixture
def accept_candidate(running_review):
    """A function that marks "coupon" as a shortcut, and returns the HTTP status code."""
    url, _ = running_review
    return lambda: send_request(url, action="shortcut", suspect="coupon")[0]


def is_readable(path):
    try:
        us.tag(["any text"], str(path))
    except us.InputError:
        return False
    return True


def test_decision_is_saved_in_a_new_file(concept_path, accept_candidate):
    """This is the control for the tests below: the request itself is valid."""
    assert accept_candidate() == 200
    assert yaml.safe_load(concept_path.read_text())["coupon"]["answer"] == "shortcut"


def test_decision_preserves_an_entry_of_the_same_name(concept_path, accept_candidate):
    concept_path.write_text("coupon:  # from the sales team\n  keywords: [coupon, rebate]\n")
    accept_candidate()
    assert "rebate" in concept_path.read_text()
    assert "# from the sales team" in concept_path.read_text()


@pytest.mark.parametrize(
    "content",
    [
        pytest.param('{\n"outlet": {"keywords": ["stall"]}\n}\n', id="json"),
        pytest.param("---\noutlet:\n  keywords: [stall]\n...\n", id="document end marker"),
        pytest.param("outlet:\u00a0{keywords: [stall], answer: shortcut}\n", id="no-break space"),
    ],
)
def test_decision_leaves_the_file_readable(concept_path, accept_candidate, content):
    concept_path.write_text(content, encoding="utf-8")
    require(is_readable(concept_path), "The file must be readable before the decision.")
    assert accept_candidate() < 500
    assert is_readable(concept_path)


def test_decision_is_saved_in_a_file_that_has_only_a_comment(concept_path, accept_candidate):
    concept_path.write_text("# Reviewed every quarter.\n")
    assert accept_candidate() == 200
    assert "coupon" in yaml.safe_load(concept_path.read_text())


def test_decision_is_written_through_a_symbolic_link(concept_path, accept_candidate, tmp_path):
    target_path = tmp_path / "shared.yaml"
    target_path.write_text("outlet:\n  keywords: [stall]\n")
    concept_path.symlink_to(target_path)
    require(accept_candidate() == 200, "The decision was rejected.")
    assert set(yaml.safe_load(target_path.read_text())) == {"outlet", "coupon"}
