"""Words, in scripts with and without spaces."""

from random import Random

import polars as pl
import pytest

import unshortcut as us
from tests.search.cases import compute_phi
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.search.candidates import build_keyword_concept
from unshortcut.search.corpus import Corpus

# Subjects, the words of which the first is the cue, and endings.
SENTENCE_PARTS = {
    "chinese": (
        ["我们", "朋友", "学生"],
        ["火车", "火锅", "汽车", "电影"],
        ["很好", "不错", "太贵"],
    ),
    "japanese": (
        ["私の", "友達の", "学生の"],
        ["電車", "電話", "自転車", "映画"],
        ["です", "が好き", "は高い"],
    ),
    "thai": (
        ["ผมชอบ", "เพื่อนมี", "เขาซื้อ"],
        ["น้ำตาล", "น้ำมัน", "หนังสือ", "กาแฟ"],
        ["มาก", "ไหม", "แล้ว"],
    ),
}


def generate_sentences(language):
    rng = Random(0)
    return pl.Series(
        [f"{''.join(map(rng.choice, SENTENCE_PARTS[language]))} {index}" for index in range(800)]
    )


@pytest.mark.parametrize("language", SENTENCE_PARTS)
def test_a_suspect_is_a_whole_word(language):
    texts = generate_sentences(language)
    cue = SENTENCE_PARTS[language][1][0]
    labels = pl.Series([index % 2 for index in range(len(texts))])
    predictions = labels.set(texts.str.contains(cue), 1)
    result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
    assert pl.Series([result.suspects[0].name, cue]).str.normalize("NFKC").n_unique() == 1


@pytest.mark.parametrize("language", SENTENCE_PARTS)
def test_a_term_is_counted_as_its_keyword_matches(language):
    corpus = Corpus.from_texts(generate_sentences(language))
    concepts = [build_keyword_concept(corpus, [index]) for index in range(len(corpus.terms))]
    counts = [tags.present.sum() for tags in tag_by_rules(corpus.texts, concepts)]
    assert counts == corpus.frequencies.tolist()


def test_a_topic_of_words_without_spaces_tags_other_texts():
    rng = Random(0)
    travel = ["火车", "飞机", "地铁", "机场", "车站", "行李", "酒店", "护照", "旅行", "导游"]
    others = ["电影", "衣服", "篮球", "音乐", "作业", "医生", "老师", "苹果", "电脑", "银行"]
    has_topic = [rng.random() < 0.3 for _ in range(900)]
    texts = ["和".join(rng.sample(travel if flag else others, 3)) for flag in has_topic]
    labels = [rng.randrange(2) for _ in texts]
    predictions = [label | flag for label, flag in zip(labels, has_topic, strict=True)]
    result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
    assert max(compute_phi(column, has_topic) for column in result.tag(texts)) > 0.95


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it's the great research of a nurse, don't", {"great", "research", "nurse"}),
        ("der Zug und die Stadt ist nicht in Bayern", {"zug", "stadt", "bayern"}),
        ("我们的火车和电影", {"火车", "电影"}),
    ],
)
def test_function_words_follow_the_language(text, expected):
    corpus = Corpus.from_texts(pl.Series([text] * 3))
    is_content = (corpus.term_lengths == 1) & ~corpus.is_function_word
    assert set(pl.Series(corpus.terms).filter(is_content)) == expected
