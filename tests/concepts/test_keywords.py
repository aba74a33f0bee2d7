"""Keywords in any script, and edits that change exactly what the keywords match."""

import random

import polars as pl
import pytest

from tests.support import run_command
from unshortcut.concepts.keywords import read_keywords, tag_keywords
from unshortcut.edits.explicit_pairs import build_deletion_pairs, build_swap_pairs
from unshortcut.errors import InputError

# A keyword, a text with it, that text once it is deleted, and a text without it.
CASES = [
    ("ABC", "我在ABC餐厅\uff0c好", "我在餐厅\uff0c好", "我在ABCD餐厅"),
    ("abc", "我在\uff21\uff22\uff23吃", "我在吃", "我在xabc吃"),
    ("abc*", "去ABCs吃饭", "去吃饭", "去AB吃饭"),
    ("T恤", "这件t恤好", "这件好", "这件at恤好"),
    ("寿司*", "この寿司は旨い", "このは旨い", "この寿は旨い"),
    ("ガス", "ｶﾞｽが出る", "が出る", "カスが出る"),
    ("อาหาร", "ร้านนี้อาหารอร่อย", "ร้านนี้อร่อย", "ร้านนี้อร่อย"),
    ("น้ำ", "ดื่มน้ำเย็น", "ดื่มเย็น", "ดื่มชาเย็น"),
    ("kfc", "ไปKFCกัน", "ไปกัน", "ไปกัน"),
    ("kfc", "나는 KFC를 좋아해", "나는 를 좋아해", "나는 좋아해"),
    ("खाना", "यह खाना है", "यह है", "यह खानाबदोश है"),
    ("istanbul", "Bu \u0130STANBUL mu", "Bu mu", "Bu istanbullu mu"),
    ("\u0130zmir", "bu izmir mi", "bu mi", "bu mi"),
    ("s\u0131k", "çok SIK gelir", "çok gelir", "çok sik gelir"),
    ("IŞIK", "az \u0131ş\u0131k var", "az var", "az var"),
    ("καφές", "ΈΝΑΣ ΚΑΦΈΣ ΕΔΏ", "ΈΝΑΣ ΕΔΏ", "ένας καφέ"),
    ("café", "ﬁne cafe\u0301 here", "ﬁne here", "fine cafe here"),
    ("n't", "I DON\u2019T know", "I DO know", "an'tique"),
    ("'ll", "we'll go", "we go", "well go"),
    ("!", "wow\u203c ok\uff01", "wow ok", "wow."),
    ("❤\ufe0f", "so❤good", "so good", "so good"),
    ("❤", "so ❤\ufe0f good", "so good", "so good"),
    ("pizza", "yes ❤\ufe0fpizza", "yes ❤\ufe0f", "pizzas"),
    ("👍", "ok 👍🏽", "ok", "ok 👎"),
    ("$", "for $5", "for 5", "for 5"),
    ("***", "oh *** no", "oh no", "oh * no"),
]


def build_rows(texts):
    return pl.DataFrame({"id": texts, "group": texts, "label": None, "text": texts})


@pytest.mark.parametrize(("keyword", "text", "shorter", "other"), CASES)
def test_a_keyword_is_found_deleted_and_swapped_alike(keyword, text, shorter, other):
    (tags,) = tag_keywords(pl.Series([text, other]), {"c": [keyword]}, "")
    assert tags.present.to_list() == [True, False]
    assert all(rows for _, rows in tags.matched)
    rows = build_rows([text, other])
    pairs = build_deletion_pairs(rows, "c", [keyword])
    assert pairs.select("with", "without").rows() == [(text, shorter)]
    if "\u203c" not in text:
        (edited,) = build_swap_pairs(rows, "c", {keyword: "0"})["without"]
        assert "".join(edited.replace("0", "").split()) == "".join(shorter.split())


def test_exactly_the_tagged_texts_are_edited():
    generator = random.Random(0)
    pieces = [" ", *(piece for case in CASES for piece in case)]
    texts = ["x " + "".join(generator.choices(pieces, k=3)) for _ in range(300)]
    for keyword, *_ in CASES:
        (tags,) = tag_keywords(pl.Series(texts), {"c": [keyword]}, "")
        edited = build_deletion_pairs(build_rows(texts), "c", [keyword])["with"]
        assert edited.to_list() == pl.Series(texts).filter(tags.present).to_list()


def test_only_a_keyword_that_no_text_has_gets_no_rows():
    keywords = ["ice cream", "Ice", "cream cake", "cak*", "piza", "burger*"]
    (tags,) = tag_keywords(pl.Series(["ice cream cake", None]), {"food": keywords}, "")
    assert dict(tags.matched) == {"ice cream": 1, "cake": 1, "piza": 0, "burger*": 0}


def test_pairs_names_a_word_that_no_text_has(tmp_path):
    (tmp_path / "in.csv").write_text("text\nhe ate pizza\n")
    (tmp_path / "k.yaml").write_text("food: pizza、piza", "utf-8")
    edits = "--delete", tmp_path / "k.yaml", "--concept=sex", "--swap=he=she", "--swap=him=her"
    output = run_command("pairs", tmp_path / "in.csv", tmp_path / "out.csv", *edits).stdout
    assert "'food': no text has the keyword 'piza'." in output
    assert "'sex': no text has the keyword 'him'." in output


@pytest.mark.parametrize("entry", ["[wow, !]", "[wow, ! ]", "[wow, !, x]", "!", "\n - a\n - !"])
def test_a_bare_mark_is_never_dropped(tmp_path, entry):
    (tmp_path / "k.yaml").write_text(f"loud: {entry}\n")
    with pytest.raises(InputError, match="marks in quotes"):
        read_keywords(tmp_path / "k.yaml")
