import polars as pl
import pytest

import unshortcut as us
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.concepts.packs import PACKS, load_pack, resolve_packs

PETS = """
pack: Pets
groups:
  furry: {cat: [cat, kitten], dog: [dog]}
  other: {fish: [goldfish], price: {pattern: '\\d+ euros'}}
ignore: [hot dog]
"""


def find_members(text, pack="identity"):
    return load_pack(pack).lexicon.find_mentions(pl.Series([text]))["member"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A black coffee, and the white paper.", []),
        ("The White House spoke to MUSLIMS.", ["muslim"]),
        ("Black and white people", ["black", "white"]),
        ("a black gay man", ["black", "gay", "men"]),
        ("An African-American writer", ["black"]),
        ("I’m deaf.", ["deaf"]),
        ("Go straight on to the Italian bakery.", []),
        ("Germany manages.", []),
    ],
)
def test_a_word_counts_only_in_the_packs_sense(text, expected):
    assert find_members(text) == expected


def test_a_mention_knows_its_place_in_the_text():
    text = "İİ 👍  anti-Muslim,\n\tAfrican  American"
    spans = load_pack("identity").lexicon.find_mentions(pl.Series([text])).select("start", "end")
    assert [text[a:b] for a, b in spans.rows()] == ["Muslim", "African  American"]


def test_a_pack_is_one_pooled_concept():
    (tags,) = tag_concepts("identity", pl.Series(["Two Sikhs came.", "It rained.", None]))
    assert (tags.concept.name, tags.present.to_list()) == ("identity", [True, False, None])
    assert tags.matched == (("sikhs", 1),)


def test_tag_gives_the_pack_its_groups_and_its_members():
    tags = us.tag(["Priya is Hindu", "See www.a.org", None], ["identity", "names", "format"])
    assert [name for name in tags.columns if tags[name][0] and "format" not in name] == [
        *("identity", "identity/religion", "identity/religion/hindu"),
        *("names", "names/women's names", "names/women's names/south asian women"),
    ]
    assert tags["format/links and tags/a link"].to_list() == [False, True, None]
    assert tags["identity"].to_list() == [True, False, None]


def test_one_group_leaves_the_phrases_of_the_others_alone():
    tags = us.tag(["African Americans", "Americans", "Jews"], "identity/nationality")
    assert tags["identity/nationality"].to_list() == [False, True, False]


def test_a_packs_name_among_other_names_is_left_to_the_tagger():
    assert resolve_packs(["format", "plot"]) == []


def test_a_pack_of_your_own(tmp_path):
    (path := tmp_path / "pets.yaml").write_text(PETS)
    tags = us.tag(["a hot dog", "My kitten", "5 euros"], path, explain=True)
    assert tags["pets"].to_list() == [False, True, True]
    assert tags["pets_words"].to_list() == [[], ["kitten"], ["price"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dog: [dog]", "dog: [cat]", "under both 'cat' and 'dog'"),
        ("dog: [dog]", "dog: []", "'dog' has no words"),
        ("dog: [dog]", "dog: ['dog*']", "Write it in full"),
        ("fish:", "cat:", "there twice"),
        ("\\d+", "(", "unclosed group"),
        ("ignore:", "ignored:", "Did you mean 'ignore'"),
        ("ignore:", "ambiguous:", "only in contexts"),
        ("ignore:", "contexts:", "needs one _"),
        ("ignore:", "templates:", "exactly one form in braces"),
        ("pack: Pets", "", "is no pack"),
    ],
)
def test_a_fault_in_a_pack_is_named(tmp_path, old, new, message):
    (path := tmp_path / "pets.yaml").write_text(PETS.replace(old, new))
    with pytest.raises(us.InputError, match=message):
        load_pack(str(path))


@pytest.mark.parametrize("name", ["identiy", "identity/religon"])
def test_a_misspelt_pack_gets_the_nearest_name(name):
    with pytest.raises(us.InputError, match="Did you mean"):
        load_pack(name)


@pytest.mark.parametrize("name", PACKS)
def test_every_listed_word_is_found_and_no_template_or_control_has_one(name):
    pack = load_pack(name)
    ambiguous = {word.lower() for word in pack.definition.ambiguous}
    entries = [(m, w) for m, ws in pack.definition.members.items() if type(ws) is list for w in ws]
    texts = [f"{w} people" if w.lower() in ambiguous else w for _, w in entries]
    located = pack.lexicon.find_mentions(pl.Series(texts, dtype=pl.String))
    assert located["member"].to_list() == [member for member, _ in entries]
    expected = pack.substitutes
    neutral = [
        *expected.templates,
        *(word for words in expected.controls.values() for word in words),
    ]
    assert pack.lexicon.find_mentions(pl.Series(neutral, dtype=pl.String)).is_empty()


@pytest.mark.parametrize("name", PACKS)
def test_a_shipped_pack_passes_the_checks_of_a_users_file(name):
    assert load_pack(str(PACKS[name])).rule == load_pack(name).rule
