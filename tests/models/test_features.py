import codecs
import gzip

import numpy as np
import pytest

from unshortcut.errors import InputError
from unshortcut.models.contract import Examples
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.settings import TsetlinSettings
from unshortcut.models.tsetlin.terms import iter_term_spans

PRAISE = ["great", "wonderful", "superb", "lovely", "brilliant", "delightful"]
BLAME = ["awful", "horrible", "dreadful", "poor", "lousy", "disappointing"]
TOPICS = (["tuesday", "granite"], ["bicycle", "harbour"])


def fit(texts, labels, options=None, **settings):
    examples = Examples(texts, labels, [1.0] * len(texts), options=options or {})
    return TextFeatures.fit(examples, TsetlinSettings(**{"neighbours": 0, **settings}))


def generate_confounded_examples(change=str):
    """Each label has two topic words that go with it more strongly than any sentiment word."""
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=600)
    texts = [
        f"the {rng.choice((BLAME, PRAISE)[side])} {rng.choice(TOPICS[side])}" for side in sides
    ]
    return list(map(change, texts)), list(map(str, sides))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("It wasn’t a good film at all", "it wasn't not_a not_good not_film at all"),
        ("Not good. Fun", "not not_good fun"),
        ("never dull but long", "never not_dull but long"),
        ("do n't go", "do n't not_go"),
    ],
)
def test_a_negation_governs_three_words_or_its_clause(text, terms):
    assert [term for term, _ in iter_term_spans(text, True)] == terms.split()
    assert [t for t, _ in iter_term_spans(text, False)] == terms.replace("not_", "").split()


@pytest.mark.slow
def test_counts_alone_pick_the_topics_and_anchors_pick_the_sentiment():
    assert "the" in fit(*generate_confounded_examples(), vocabulary=4, selection="frequency").terms
    assert set(fit(*generate_confounded_examples(), vocabulary=4, encoder=None).terms) == {
        *TOPICS[0],
        *TOPICS[1],
    }
    anchors = {1: ["good", "excellent"], 0: ["bad", "terrible"]}
    assert set(fit(*generate_confounded_examples(), vocabulary=8, anchors=anchors).terms) <= {
        *PRAISE,
        *BLAME,
    }


@pytest.mark.slow
def test_words_that_the_encoder_cannot_read_are_chosen_by_their_counts():
    encoded_examples = generate_confounded_examples(lambda text: codecs.encode(text, "rot13"))
    assert fit(*encoded_examples, vocabulary=4) == fit(
        *encoded_examples, vocabulary=4, encoder=None
    )


VECTORS = "good 1 0\nfine 0.9 0.1\n. . . 0 0\nbad -1 0\nawful -0.9 0.1\n"
SMALL = (["good", "bad", "not good"] * 2 + ["fine", "awful"], list("10010010"))


@pytest.mark.parametrize(
    "stored",
    [VECTORS.encode(), gzip.compress(f"5 2\r\n{VECTORS}".encode("utf-8-sig"))],
    ids=["plain", "zipped"],
)
def test_a_word_brings_its_neighbours_and_passes_on_its_negation(stored, tmp_path):
    (tmp_path / "vectors").write_bytes(stored)
    features = fit(*SMALL, neighbours=1, vectors=str(tmp_path / "vectors"), encoder=None)

    def list_terms(text):
        return {features.terms[column] for column in features.transform([text]).indices}

    assert list_terms("Fine") == {"fine", "good"}
    assert list_terms("no fine") == {"not_fine", "not_good"}


@pytest.mark.slow
def test_the_encoder_finds_neighbours_too():
    assert fit(*SMALL, neighbours=1).neighbours["awful"] == ["bad"]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (b"good 1 0\nbad 1\n", "line 2 is not a word followed by 2 numbers"),
        (b"good 1 0\nbad 1 x\n", "line 2"),
        (b"good,1,0\n", "line 1"),
        (b"gut 1 0\n", "no vectors for the words"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_a_faulty_file_of_vectors_is_named(stored, message, tmp_path):
    (tmp_path / "v.txt").write_bytes(stored)
    with pytest.raises(InputError, match=rf"v\.txt.*{message}"):
        fit(*SMALL, neighbours=1, vectors=str(tmp_path / "v.txt"))


def test_the_balanced_selection_gives_each_label_as_much_evidence():
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=2000)
    # Each word of label 0 is in twice as many texts as one of label 1.
    texts = [
        " ".join(
            f"{'ab'[side]}{word}" for word in np.flatnonzero(rng.random(30) < 0.2 / (1 + side))
        )
        for side in sides
    ]

    def get_label_1_terms(selection):
        features = fit(
            texts, list(map(str, sides)), selection=selection, vocabulary=24, encoder=None
        )
        return sum(term.startswith("b") for term in features.terms)

    assert get_label_1_terms("supervised") == 0
    assert get_label_1_terms("balanced") == pytest.approx(16, abs=1)
