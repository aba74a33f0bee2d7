import hashlib
import json
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import polars as pl
import pytest

from unshortcut.data.catalog import get_entry, zhou
from unshortcut.data.catalog.entry import RemoteFile
from unshortcut.data.frames import read_frame
from unshortcut.data.names import MIRROR_VARIABLE
from unshortcut.data.pairs import read_pairs
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings
from unshortcut.errors import InputError
from unshortcut.study.ingestion import ROWS, ingest
from unshortcut.study.params import Params
from unshortcut.study.resources import Resources


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.delenv(MIRROR_VARIABLE, raising=False)
    (tmp_path / "site" / "set").mkdir(parents=True)
    (tmp_path / "site" / "set" / "a.csv").write_bytes(b"rows")
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/set/a.csv"
    yield RemoteFile("set/a.csv", hashlib.sha256(b"rows").hexdigest(), url, "", None)
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(remote, tmp_path):
    assert remote.fetch(tmp_path).read_bytes() == b"rows"
    (tmp_path / "site" / "set" / "a.csv").unlink()
    assert remote.fetch(tmp_path).read_bytes() == b"rows"


def test_a_failed_download_says_what_to_put_where_and_that_works(remote, tmp_path):
    (tmp_path / "site" / "set" / "a.csv").unlink()
    target = tmp_path / ".cache" / "downloads" / "set" / "a.csv"
    with pytest.raises(InputError) as error:
        remote.fetch(tmp_path)
    assert remote.url in str(error.value)
    assert str(target) in str(error.value)
    target.write_bytes(b"rows")
    assert remote.fetch(tmp_path) == target


def test_a_wrong_checksum_is_refused_from_the_web_and_from_a_mirror(remote, tmp_path, monkeypatch):
    wrong = replace(remote, checksum="0" * 64)
    with pytest.raises(InputError, match="checksum is wrong"):
        wrong.fetch(tmp_path)
    monkeypatch.setenv(MIRROR_VARIABLE, "site")
    assert remote.fetch(tmp_path) == tmp_path / "site" / "set" / "a.csv"
    with pytest.raises(InputError, match="does not have the SHA-256"):
        wrong.fetch(tmp_path)


def test_cebab_has_its_official_splits_and_three_valued_aspects(public_data, tmp_path):
    entry = get_entry("cebab")
    raw = build_raw(entry.read(lambda file: file.fetch(tmp_path)), DataSettings(catalog="cebab"))
    assert dict(raw.rows["split"].value_counts().iter_rows()) == {
        "train": 9848,
        "dev": 1673,
        "test": 1689,
    }
    assert sum(map(len, raw.left_out.values())) == 1880
    assert raw.labels.names == ("1", "2", "3", "4", "5")
    test = raw.rows.filter(split="test")
    assert dict(test["column:food"].value_counts().iter_rows()) == {
        "true": 1275,
        "false": 314,
        None: 100,
    }
    assert raw.rows.filter(raw.rows["split"] != "train")["group"].n_unique() == 544


def test_cad_has_its_parts_and_five_balanced_test_sets(public_data, tmp_path):
    rows = build_raw(
        get_entry("cad").read(lambda file: file.fetch(tmp_path)), DataSettings(catalog="cad")
    ).rows
    assert dict(rows["split"].value_counts().iter_rows()) == {
        "train": 3414,
        "dev": 490,
        "test_original": 488,
        "test_revised": 488,
        "test_amazon": 2400,
        "test_twitter": 6462,
        "test_yelp": 2000,
    }
    assert (rows.filter(split="train")["column:part"] == "original").sum() == 1707
    assert rows.filter(split="dev")["group"].n_unique() == 245
    for part in rows.partition_by("split"):
        assert (part["label"] == "positive").mean() == pytest.approx(0.5, abs=0.02)


def fetch_into(directory):
    return lambda file: file.fetch(directory)


def test_yelp_has_two_balanced_halves_with_real_line_breaks(public_data, tmp_path):
    rows = get_entry("yelp-maze").read(fetch_into(tmp_path)).frame
    assert rows.group_by("split", "label").len()["len"].to_list() == [2000] * 4
    assert rows["text"].str.contains("\n").any()
    assert not rows["text"].str.contains(r"\n", literal=True).any()


def test_ones_own_rows_can_borrow_an_entrys_counterfactuals(public_data, tmp_path):
    rows = read_frame("rows", {"text": [f"Review {n}" for n in range(200)], "label": [0, 1] * 100})
    settings = {"data": {"path": "rows", "counterfactuals_of": "imdb"}}
    raw = ingest(
        Params.from_sections(settings), Resources(tmp_path, tmp_path / "ledger"), {ROWS: rows}
    )
    assert dict(raw.counterfactuals["concept"].value_counts().iter_rows()) == {
        "acting": 677,
        "comedy": 665,
        "music": 498,
    }


def test_cebabs_pairs_are_the_edits_that_remove_an_aspect_and_keep_the_rating(
    public_data, tmp_path
):
    pairs = read_pairs(get_entry("cebab").pairs(fetch_into(tmp_path)), {"": "text"})
    sizes = dict(pairs["concept"].value_counts().iter_rows())
    assert [sizes[name] for name in ("food", "service", "ambiance")] == [211, 176, 83]


def test_the_papers_split_of_cebab_is_refused_unless_its_overlap_is_allowed(public_data, tmp_path):
    table = get_entry("cebab-paper").read(fetch_into(tmp_path))
    with pytest.raises(InputError, match="allow_shared_groups"):
        build_raw(table, DataSettings(catalog="cebab-paper"))
    raw = build_raw(table, DataSettings(catalog="cebab-paper", allow_shared_groups=True))
    assert dict(raw.rows["split"].value_counts().iter_rows()) == {
        "train": 6350,
        "dev": 1000,
        "test": 2000,
    }
    assert any(note.startswith("94.6% of the test rows share their group") for note in raw.notes)


@pytest.mark.parametrize("name", ["boolq", "boolq-pairs"])
def test_boolqs_counterfactuals_are_written_like_its_rows(name, public_data, tmp_path):
    rows = get_entry(name).read(fetch_into(tmp_path)).frame
    assert dict(rows["split"].value_counts().iter_rows()) == {
        "train": 1594,
        "dev": 300,
        "test": 2000,
    }
    for table in get_entry(name).counterfactuals(fetch_into(tmp_path)):
        assert set(table.frame["source"]) <= set(rows["text"])


@pytest.mark.parametrize("dataset", [zhou.AMAZON_SHOE, zhou.IMDB, zhou.YELP], ids=lambda d: d.name)
def test_the_large_files_load_from_a_small_one_of_their_form(dataset, tmp_path, monkeypatch):
    first, second, _ = dataset.concepts
    entries = [f"{first}, {second.title()}", "none", f"{second}, something else"]
    lines = [
        json.dumps({"label": n % 2, "text": f"Text {n}", "concepts": entries[n % 3]})
        for n in range(60)
    ]
    path = tmp_path / "zhou" / f"chatgpt_concepts_{dataset.name}_exp.jsonl"
    path.parent.mkdir()
    path.write_text("\n".join(lines))
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=f"does not have the git blob id {dataset.checksum}"):
        dataset.read(fetch_into(tmp_path))
    blob = subprocess.check_output(["git", "hash-object", "--no-filters", path], text=True).strip()
    frame = (
        replace(dataset, checksum=blob, test_rows=20, dev_rows=10).read(fetch_into(tmp_path)).frame
    )
    assert dict(frame["split"].value_counts().iter_rows()) == {"train": 30, "dev": 10, "test": 20}
    assert frame.select(first, second).head(3).rows() == [
        ("true", "true"),
        ("false", "false"),
        ("false", "true"),
    ]
    assert frame["label"][0] == str(dataset.first_label)


def test_each_yelp_counterfactual_has_its_source_and_none_of_those_is_new_to_test(
    public_data, tmp_path
):
    entry = get_entry("yelp-sources")
    fetch = fetch_into(tmp_path)
    rows = entry.read(fetch).frame
    expected = get_entry("yelp-maze").read(fetch).frame
    rewrites = pl.concat(table.frame for table in entry.counterfactuals(fetch))
    assert rewrites.height == 3440
    assert rows.filter(split="test").equals(expected.filter(split="test"))
    linked = rewrites.join(
        rows.filter(split="train"),
        left_on=["source", "label"],
        right_on=["text", "label"],
        how="semi",
    )
    assert linked.height > 0.98 * rewrites.height
