import json
import re

import polars as pl
import pytest

from tests.idioms import CONCEPTS, OPINIONS
from tests.llm.server import build_completion, serve_replies
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.data import schemas
from unshortcut.data.labels import Labels
from unshortcut.data.names import ROW_COLUMNS
from unshortcut.files import hash_value
from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import (
    FixTask,
    MethodSettings,
    NotApplicableError,
    build_original_set,
)

pytestmark = pytest.mark.slow  # the checks on new text need the sentence encoder

ENCODER = SentenceEncoder()


@pytest.fixture(scope="module")
def train(corpus):
    food = pl.col("concepts").str.contains("food").alias("concept:food")
    return build_original_set(
        corpus.head(500).with_columns(group="id").select(*ROW_COLUMNS, food)
    ).rows


def apply(method, train, llm=None, **settings):
    task = FixTask(
        ("food",),
        Labels(("negative", "positive"), "words"),
        MethodSettings(**settings),
        None,
        ENCODER,
        llm,
    )
    training_set = get_fix(method).apply(train, task)
    schemas.check(training_set.rows, schemas.REBALANCED, method)
    added = training_set.rows.filter(origin="generated", method=method).join(
        train, left_on="parent_id", right_on="id"
    )
    assert not added["concept:food_right"].any()
    assert added["label"].equals(added["label_right"])
    return training_set, added


def compute_match_rate(sentences, templates):
    pattern = "|".join(t.replace("{", "(").replace("}", ")") for t in templates)
    return pl.Series(sentences).str.contains(pattern).mean()


@pytest.mark.exhaustive
def test_splice_balances_the_labels_with_neutral_sentences_about_the_concept(train):
    training_set, added = apply("splice", train)
    assert training_set.details["share_filled"] > 0.97
    spliced = [
        new
        for text, old in added.select("text", "text_right").iter_rows()
        for new in re.split(r"(?<=\.) ", text)
        if new not in old
    ]
    assert len(spliced) == added.height
    assert compute_match_rate(spliced, CONCEPTS["food"]) > 0.97
    assert compute_match_rate(spliced, [*OPINIONS["positive"], *OPINIONS["negative"]]) == 0
    assert apply("splice", train)[0].rows.equals(training_set.rows)


def extract_source(prompt):
    return json.loads(re.search(r"(?m)^Text: (.*)$", prompt)[1])


def write_valid_rewrite(text):
    return f'Sure, here it is: "{text} We ordered the pasta and a pizza."'


def test_inject_shows_five_exemplars_each_way_and_records_who_wrote_each_row(train):
    with serve_replies(lambda prompt, _: write_valid_rewrite(extract_source(prompt))) as server:
        training_set, added = apply(
            "inject", train, server.create_client(), max_added=20, inject_attempts=1
        )
    prompts = [request["messages"][0]["content"] for request in server.requests]
    assert added.height >= 16
    assert training_set.partial
    assert training_set.details["yield"] == added.height / 20
    assert added["text"].equals(added["text_right"] + " We ordered the pasta and a pizza.")
    assert set(added["generator"]) == {"scripted"}
    assert set(added["prompt_hash"]) <= set(map(hash_value, prompts))
    within, without = (
        re.findall(r"(?m)^- (.*)$", part) for part in prompts[0].split("These do not")
    )
    assert (len(within), len(without)) == (5, 5)
    assert (
        compute_match_rate(within, CONCEPTS["food"]),
        compute_match_rate(without, CONCEPTS["food"]),
    ) == (1, 0)


BAD = {
    "nothing was added": lambda text: text,
    "most of the source was lost": lambda text: "Pasta.",
    "the concept is not in them": lambda text: f"{text} Meanwhile it drizzled.",
    "the reply was refused": lambda text: build_completion(None),
    "the reply was truncated": lambda text: build_completion(
        write_valid_rewrite(text)[:-9], "length"
    ),
    "the label may have changed": lambda text: (
        "An excellent, wonderful, superb pizza; a pleasure, we left happy and would gladly "
        f"return for such great pasta. {text}"
    ),
}


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_rewrite_is_rejected_counted_and_tried_again(train, reason):
    def generate_response(prompt, body):
        return (write_valid_rewrite if body["temperature"] else BAD[reason])(extract_source(prompt))

    with serve_replies(generate_response) as server:
        training_set, added = apply("inject", train, server.create_client(), max_added=10)
    assert training_set.details["unused"][reason] >= 7
    assert added["text"].str.ends_with("pasta and a pizza.").sum() >= 7


def test_a_retry_is_held_to_its_source_and_a_first_try_is_not(train):
    with (
        serve_replies(lambda prompt, _: extract_source(prompt)) as server,
        pytest.raises(NotApplicableError),
    ):
        apply("inject", train, server.create_client(), max_added=1, inject_attempts=2)
    first, retry = server.requests
    assert "grammar" not in first
    assert retry["grammar"].startswith(
        f'root ::= "{extract_source(retry["messages"][0]["content"])}"'
    )


def test_an_llm_that_never_complies_yields_no_set(train):
    with (
        serve_replies(lambda prompt, _: extract_source(prompt)) as server,
        pytest.raises(NotApplicableError, match="15 not used: nothing was added"),
    ):
        apply("inject", train, server.create_client(), max_added=5)
