import polars as pl
import pytest

import unshortcut as us
from unshortcut.concepts import lexicon
from unshortcut.concepts.concept_file import read_concept_file
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.concepts.described import TagQuality, score_tags
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.local import tag_locally
from unshortcut.concepts.topics import Topic

DESCRIBED = {
    "food": "dishes and meals",
    "service": "the staff and how they treat guests",
    "parking": "where to leave a car",
}


def get_reference_tags(rows, name):
    return rows["concepts"].str.contains(name)


@pytest.mark.slow
def test_descriptions_alone_tag_the_demo(corpus):
    rows = corpus.head(300)
    tags = us.tag(rows["text"], concepts=DESCRIBED)
    assert tags.schema == dict.fromkeys(DESCRIBED, pl.Boolean)
    assert min((tags[name] == get_reference_tags(rows, name)).mean() for name in DESCRIBED) > 0.85


@pytest.mark.slow
@pytest.mark.exhaustive
def test_labelled_rows_improve_a_poor_description(corpus):
    train = corpus.head(100)
    test = corpus.tail(200)
    concepts = {"topic 1": "travel", "food": "dishes and meals"}
    alone, corrected = (
        us.tag(test["text"], concepts, examples=e)
        for e in (None, {"text": train["text"], "topic 1": get_reference_tags(train, "parking")})
    )
    before, after = (
        (tags["topic 1"] == get_reference_tags(test, "parking")).mean()
        for tags in (alone, corrected)
    )
    assert after > max(before + 0.05, 0.9)
    assert (corrected["food"] == alone["food"]).mean() > 0.95


@pytest.mark.slow
def test_tags_show_their_words():
    texts = [
        "The men were loud.",
        "Three women came in.",
        "Men and women alike.",
        "It rained.",
        "",
        None,
    ]
    tags = us.tag(texts, ["men", "women"], explain=True)
    assert tags["men"].to_list() == [True, False, True, False, False, None]
    assert tags["women"].to_list() == [False, True, True, False, False, None]
    assert tags["women_words"].to_list() == [[], ["women"], ["women"], [], [], []]


@pytest.mark.slow
def test_a_concept_asked_for_alone_leaves_its_neighbours():
    texts = ["My cat sleeps.", "Two kittens played.", "The dog barked.", "Our rabbit ate a carrot."]
    for concepts in ({"cats": "cats or kittens"}, ["cats"]):
        assert us.tag(texts, concepts)["cats"].to_list() == [True, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    "concepts",
    [
        {"service": "the staff and how they treat guests", "food": "meals and dishes"},
        ["service", "food"],
    ],
)
def test_a_waiter_is_service_and_not_food(concepts):
    texts = ["The waiter was rude.", "The staff ignored us.", "The pasta was cold.", "We parked."]
    tags = us.tag(texts, concepts)
    assert tags["service"].to_list() == [True, True, False, False]
    assert tags["food"].to_list() == [False, False, True, False]


@pytest.mark.slow
def test_tags_depend_neither_on_the_order_of_texts_nor_on_other_concepts(corpus):
    texts = corpus["text"].head(40)
    together = us.tag(texts, DESCRIBED)
    assert us.tag(texts.reverse(), DESCRIBED).reverse().equals(together)
    assert us.tag(texts, {"food": DESCRIBED["food"]}).equals(together.select("food"))
    assert us.tag([], DESCRIBED).shape == (0, 3)


@pytest.mark.slow
def test_a_tagger_without_the_entailment_model_works_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(lexicon, "ENTAILMENT_MODEL", str(tmp_path))
    monkeypatch.setattr(lexicon, "_load_model", lexicon._load_model.__wrapped__)
    with pytest.warns(UserWarning, match="did without it"):
        tags = us.tag(["The train was late.", "I like soup."], ["trains"])
    assert tags["trains"].to_list() == [True, False]


@pytest.mark.slow
def test_a_held_out_text_learns_nothing_from_its_own_label():
    texts = [f"The {word} was late." for word in ("train", "bus", "tram", "ferry", "taxi", "plane")]

    def compute_first_logit(label, held_out):
        examples = pl.DataFrame({"text": texts, "trains": [label, *[False] * 5]})
        tags = tag_locally(encoder, texts, {"trains": ""}, examples, held_out=held_out)
        return tags["trains"].logits[0]

    encoder = SentenceEncoder()
    assert (
        compute_first_logit(True, held_out=False) > compute_first_logit(False, held_out=False) + 1
    )
    assert compute_first_logit(True, held_out=True) == pytest.approx(
        compute_first_logit(False, held_out=True)
    )


@pytest.mark.slow
def test_a_mention_at_the_end_of_a_long_text_is_found():
    assert us.tag(["We walked on. " * 500 + "The parking was free."], ["parking"])["parking"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "one text"}, "`texts` must be a list"),
        ({"concepts": "food"}, "no concept file 'food'"),
        ({"concepts": {"food": 3}}, r"\['food'\]` must be"),
        ({"examples": {"text": ["a"], "fod": [True]}}, "Did you mean 'food'"),
        ({"examples": {"text": ["a"], "food": [True, False]}}, "has 2 values"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(us.InputError, match=message):
        us.tag(**{"texts": ["a"], "concepts": ["food"], **arguments})


def test_the_concept_file_reads_back_whatever_its_examples_hold(tmp_path):
    topics = [
        Topic("null", ["null", "no"], ['x"\nevil: yes\u2028also: bad'], 0.5, 0.2, "a\nb: c"),
        Topic("great", ["great"], [], 0.5, exclusion_reason="it restates the label"),
    ]
    (tmp_path / "c.yaml").write_text(format_concept_file(topics) + "mine:\n", "utf-8")
    assert read_concept_file(tmp_path / "c.yaml") == {"null": "null, no", "mine": ""}


def test_quality_against_reference_labels():
    tags = pl.Series([True, True, True, False, False, False, None, True])
    reference = pl.Series([True, False, False, True, False, False, True, None])
    assert score_tags(tags, reference) == TagQuality(6, 1, 50, 50, 100 / 3, 50)
