import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from unshortcut.data import limits
from unshortcut.data.reader import json_records, loading, read_table
from unshortcut.errors import InputError

HEADER = ["text", "label"]
ROWS = [
    ["Café, crème; a|b", "1"],
    ['She said "no"', "0"],
    ["two\nlines", "1"],
    ["NA", "0"],
    ["€5 – fine", "1"],
]
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


def format_csv(rows, separator=",", end="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end, quoting=csv.QUOTE_MINIMAL).writerows(
        rows
    )
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", expected_names=HEADER, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, expected_names, **options)

    return read


def get_rows(table):
    return [list(row) for row in zip(*(table.get_column(name, "") for name in HEADER), strict=True)]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_separators_encodings_and_line_ends_change_nothing(read, separator, encoding, end):
    text = format_csv([HEADER, *ROWS], separator).replace("\n", end)
    assert get_rows(read(text.encode(encoding))) == ROWS


LAYOUTS = {
    "title": [["Export of reviews"], ["made on", "Monday"], [], HEADER, *ROWS],
    "padded title": [["Export", ""], ["", ""], HEADER, *ROWS],
    "blank rows": [HEADER, [], *ROWS[:2], ["", " "], [" "], *ROWS[2:], []],
    "wrapped header": [["te\nxt", "label"], *ROWS],
    "header case": [[" Text\xa0", "LABEL "], *ROWS],
    "unnamed columns": [
        ["", *HEADER, "", ""],
        *([str(i), *row, "x", ""] for i, row in enumerate(ROWS)),
    ],
    "trailing separator": [HEADER, *([*row, ""] for row in ROWS)],
    "trailing separator in the header": [[*HEADER, ""], *ROWS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found_in_untidy_layouts(read, layout):
    assert get_rows(read(format_csv(LAYOUTS[layout]))) == ROWS


def write_frame(method):
    out = io.BytesIO()
    getattr(FRAME.with_columns(pl.col("label").cast(int)), method)(out)
    return out.getvalue()


FORMATS = {
    "rows.jsonl": write_frame("write_ndjson"),
    "rows.json": write_frame("write_json"),
    "indented.json": json.dumps({"version": 2, "data": FRAME.to_dicts()}, indent=2).encode(),
    "columns.json": json.dumps(FRAME.to_dict(as_series=False)).encode(),
    "pandas.json": FRAME.to_pandas().to_json().encode(),
    "split.json": FRAME.to_pandas().to_json(orient="split").encode(),
    "index.json": FRAME.to_pandas().to_json(orient="index").encode(),
    "named.json": FRAME.to_pandas().set_axis(list("abcde")).to_json(orient="index").encode(),
    "table.json": FRAME.to_pandas().to_json(orient="table", index=False).encode(),
    "lists.json": json.dumps([HEADER, *ROWS]).encode(),
    "rows.parquet": write_frame("write_parquet"),
    "rows.xlsx": write_frame("write_excel"),
    "[odd] name*.txt": write_frame("write_ndjson"),
    "rows.tsv": format_csv([HEADER, *ROWS], "\t").encode(),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("zipped", [False, True])
def test_every_format_gives_the_same_rows(read, name, zipped):
    content = gzip.compress(FORMATS[name]) if zipped else FORMATS[name]
    assert get_rows(read(content, name + ".gz" * zipped)) == ROWS


@pytest.mark.parametrize(("late", "cell"), [("food", "food"), (["food", "view"], "food, view")])
def test_a_key_that_first_appears_late_in_json_lines_is_read(read, monkeypatch, late, cell):
    monkeypatch.setattr(json_records, "_BATCH_SIZE", 2)
    lines = [{"text": "a", "label": 1}] * 9 + [{"text": "b", "label": 0, "concepts": late}]
    table = read("\n".join(map(json.dumps, lines)))
    assert table.frame.rows() == [("a", "1", None)] * 9 + [("b", "0", cell)]


def test_whole_numbers_in_json_lines_lose_their_point(read):
    table = read('{"text": "a", "label": 1.0}\n{"text": "b", "label": 0.5}\n')
    assert get_rows(table) == [["a", "1"], ["b", "0.5"]]


def test_the_sheet_and_header_row_of_a_workbook_are_found(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        for number, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(3 + number, 2, row)
    table = read_table(tmp_path / "book.xlsx", HEADER)
    assert get_rows(table) == ROWS
    assert table.positions.to_list() == [5, 6, 7, 8, 9]
    assert "'Data'" in table.notes[0]


def test_stray_quotes_in_an_unquoted_tsv_do_not_merge_rows(read):
    # Read with quoting, this is valid too, and has one row.
    table = read('text\tlabel\n"Great start\t1\nplain\t0\nit was 12"\t1\n')
    assert get_rows(table) == [['"Great start', "1"], ["plain", "0"], ['it was 12"', "1"]]


def test_a_csv_text_whose_lines_look_like_rows_stays_one_text(read):
    table = read('text,label\n"good, cheap\nand near",1\nbad,0\n')
    assert get_rows(table) == [["good, cheap\nand near", "1"], ["bad", "0"]]


def test_the_restaurant_reviews_keep_all_their_rows_and_quotes(public_data):
    path = public_data / "restaurant" / "Restaurant_Reviews.tsv"
    lines = path.read_text("utf-8").splitlines()[1:]
    table = read_table(path, ["review", "liked"])
    assert table.frame.height == 1000
    assert table.frame["Review"].to_list() == [line.split("\t")[0] for line in lines]


def test_a_quoted_tsv_is_unquoted(public_data):
    texts = read_table(public_data / "cad" / "orig" / "dev.tsv", ["text"]).frame["Text"]
    assert len(texts) == 245
    assert texts.str.contains('"', literal=True).any()
    assert not texts.str.contains('""', literal=True).any()


def test_columns_go_by_position_when_there_is_no_header(read):
    assert read(format_csv(ROWS), header=False).frame.to_dict(as_series=False) == {
        "1": [row[0] for row in ROWS],
        "2": [row[1] for row in ROWS],
    }


def test_pandas_values_are_rows_without_a_header(read):
    values = FRAME.to_pandas().to_json(orient="values")
    assert read(values, "rows.json", header=False).frame.rows() == FRAME.rows()
    with pytest.raises(InputError, match="no header row"):
        read(values, "rows.json")


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS * 10]
COUNTED = {
    "rows.csv": format_csv([HEADER, *ROWS * 10], end="\r"),
    "rows.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "records.json": json.dumps(RECORDS),
    "values.json": json.dumps(ROWS * 10),
}


@pytest.mark.parametrize("name", COUNTED)
@pytest.mark.parametrize(("encoding", "pack"), [("utf-8", bytes), ("utf-16", gzip.compress)])
def test_too_many_rows_are_refused_before_any_is_parsed(
    tmp_path, monkeypatch, name, encoding, pack
):
    (tmp_path / name).write_bytes(pack(COUNTED[name].encode(encoding)))
    monkeypatch.setattr(loading, "_BLOCK_SIZE", 200)
    monkeypatch.setattr(limits, "ROWS", 2 * len(RECORDS))
    assert loading.load_bytes(tmp_path / name) == COUNTED[name].encode(encoding)
    monkeypatch.setattr(limits, "ROWS", len(RECORDS) - 2)
    with pytest.raises(InputError, match=f"more than {len(RECORDS) - 2} rows"):
        loading.load_bytes(tmp_path / name)


def test_positions_are_lines_of_the_file(read):
    assert read(format_csv([["title"], HEADER, *ROWS])).positions.to_list() == [3, 4, 5, 7, 8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no data rows"),
        (format_csv(ROWS), "no header row"),
        ("text,label\nfine,1\nnot, fine,0\n", "line 3: found 3 fields"),
        ("text,label\nfine,1\ncut off\nfine,0\n", "line 3: found 1 field"),
        ('text,label\n"a, b",1\n"never closed,0\nfine,1\n', "line 3: a quoted field"),
        ('{"text": "a", "label": 1}\n{"text": \n', "line 2 is not valid JSON"),
        ('[{"text": "a", "label": 1}, 7]', "record 2 is not an object"),
        ("text,label\ncafé,1\n".encode("utf-16")[:-1], "is not UTF-16 text"),
        (gzip.compress(b"text,label\n" * 99)[:-9], "cut-off gzip"),
        (FORMATS["rows.parquet"][:-20], "cut-off Parquet"),
        (FORMATS["rows.xlsx"][:-200], "damaged workbook"),
        (bytes(range(256)), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"rows\.csv.*{message}"):
        read(content)


def test_a_repeated_header_is_refused_only_if_it_is_used(read):
    table = read("text,label,Label,x,x\na,1,0,1,1\n")
    assert table.get_column("text", "").to_list() == ["a"]
    for name in ("x", "LABEL"):
        with pytest.raises(InputError, match="more than one column"):
            table.get_column(name, "")


@pytest.mark.parametrize("name", ["rows.parquet", "rows.xlsx", "rows.tsv"])
def test_the_size_limit_applies_after_decompression(read, monkeypatch, name):
    frame = pl.DataFrame({"text": [f"{i} {'a' * 1000}" for i in range(200)], "label": 1})
    out = io.BytesIO()
    {
        "rows.parquet": frame.write_parquet,
        "rows.xlsx": frame.write_excel,
        "rows.tsv": frame.write_csv,
    }[name](out)
    content = gzip.compress(out.getvalue()) if name == "rows.tsv" else out.getvalue()
    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    assert len(content) < limits.FILE_BYTES
    with pytest.raises(InputError, match="once unpacked"):
        read(content, name)


texts = st.text('ab ,;|\t"\né', min_size=1, max_size=12).filter(str.strip)


@given(
    st.lists(st.tuples(texts, st.sampled_from("01")).map(list), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_reads_back(tmp_path_factory, rows, separator):
    # In a TSV, a text with both a tab and a line break cannot be told from stray quotes.
    assume(separator != "\t" or not any("\t" in text and "\n" in text for text, _ in rows))
    path = tmp_path_factory.mktemp("csv") / "rows.csv"
    path.write_text(format_csv([HEADER, *rows], separator), "utf-8")
    assert get_rows(read_table(path, HEADER)) == rows


def test_json_columns_are_counted_before_they_become_records(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 3)
    monkeypatch.setattr(
        json_records, "_build_table", lambda *_: pytest.fail("the records were made")
    )
    with pytest.raises(InputError, match="more than 3 rows"):
        json_records.read_json("columns.json", b'{"label": [1, 0, 1, 0]}', ["label"], header=True)
