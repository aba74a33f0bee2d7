import pytest

from tests.support import run_command
from unshortcut.concepts.keywords import read_keywords
from unshortcut.data.reader import read_table
from unshortcut.data.settings import DataSettings
from unshortcut.errors import InputError
from unshortcut.settings import parse

POLISH = "Pyszna zupa i miła obsługa, będę wracać częściej"


@pytest.fixture
def save(tmp_path):
    def save(texts, encoding):
        rows = "".join(f'"{text}",{number % 2}\n' for number, text in enumerate(texts))
        (tmp_path / "rows.csv").write_text("text,label\n" + rows, encoding)
        return tmp_path / "rows.csv"

    return save


@pytest.mark.parametrize(
    ("text", "encoding", "codec"),
    [
        ("Un café très agréable, et ça ne coûte que 5 €", "cp1252", "Windows-1252"),
        (POLISH, "cp1250", "Windows-1250"),
        ("Очень вкусный суп и приятные люди", "cp1251", "Windows-1251"),
        ("店員の対応が丁寧で、料理も美味しかったです", "cp932", "CP932"),
    ],
)
def test_a_guessed_encoding_is_named_with_the_way_to_override_it(save, text, encoding, codec):
    table = read_table(save([text] * 4, encoding))
    assert table.frame["text"].to_list() == [text] * 4
    (note,) = table.notes
    assert codec in note
    assert "--encoding" in note


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_after_many_plain_lines_is_kept(save, encoding):
    texts = ["nothing but plain letters here"] * 10_000 + ["it’s crème brûlée"]
    assert read_table(save(texts, encoding)).frame["text"].to_list() == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text", ["plain", "\x1b[31mred\x1b[0m", "+ZeVnLIqe-", "<meta charset=koi8-r> café 寿司"]
)
def test_unicode_is_read_as_it_is_with_no_note(save, text, encoding):
    table = read_table(save([text], encoding))
    assert (table.frame["text"][0], table.notes) == (text, ())


def test_latin_1_with_garbled_runs_is_read_once_it_is_named(save):
    texts = ["a good café with a fine entrée"] * 50 + ["so good \xf0\x9f\x98\x8d\xe2\x80\x9d"]
    assert read_table(save(texts, "latin-1"), encoding="latin-1").frame["text"].to_list() == texts


def test_a_given_encoding_is_used_or_refused_by_line(save):
    path = save(["plain", POLISH], "cp852")
    table = read_table(path, encoding="cp852")
    assert (table.frame["text"][1], table.notes) == (POLISH, ())
    with pytest.raises(InputError, match="line 3 is not utf-8 text"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-9", "base64", ""])
def test_params_refuse_what_is_no_text_encoding(encoding):
    for values in ({"encoding": encoding}, {"extra": {"x": {"path": "b", "encoding": encoding}}}):
        with pytest.raises(InputError, match=r"encoding: .* is not a text encoding"):
            parse(DataSettings, {"path": "a", **values}, where="params.yaml")


@pytest.mark.parametrize(
    "arguments",
    [
        ["audit"],
        ["flip"],
        ["init", "new", "--data"],
        ["pairs", "--add", "Hello.", "--concept", "greeting"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_command_takes_an_encoding(save, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    paths = [str(save([POLISH], "cp1250")), *["out.csv"] * (arguments[0] == "pairs")]
    for encoding, message in [("ascii", "line 2 is not ascii"), ("utf-9", "not a text encoding")]:
        done = run_command(*arguments, *paths, "--encoding", encoding)
        assert done.exit_code == 2
        assert message in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["crème", "jalapeño", "£"])
def test_a_keyword_file_of_one_line_keeps_its_accents(tmp_path, caplog, word, encoding):
    (tmp_path / "words.yaml").write_text(f"food: [pizza, {word}]", encoding)
    assert read_keywords(tmp_path / "words.yaml") == {"food": ["pizza", word]}
    assert ("Windows-1252" in caplog.text) == (encoding == "cp1252")
