import polars as pl
import pytest

from unshortcut import files
from unshortcut.data import schemas
from unshortcut.errors import InputError
from unshortcut.fixes.contract import build_original_set

ROWS = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "split": ["train", "train", "test"],
        "group": ["g", "g", "h"],
        "text": ["x", "y", "z"],
        "label": ["0", "1", "1"],
        "origin": "source",
        "concept:food (hot)": [True, None, False],
    }
)
TRAIN = build_original_set(ROWS).rows


def test_a_dataset_reads_back_and_its_bytes_ignore_chunking(tmp_path):
    schemas.write_dataset(tmp_path / "a", ROWS, schemas.ANNOTATED)
    schemas.write_dataset(
        tmp_path / "b", pl.concat([ROWS[:1], ROWS[1:]], rechunk=False), schemas.ANNOTATED
    )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert schemas.read_dataset(tmp_path / "a", schemas.ANNOTATED).equals(ROWS)


@pytest.mark.parametrize(
    ("rows", "schema", "message"),
    [
        (ROWS.with_columns(id=pl.lit("a")), schemas.ANNOTATED, "not unique"),
        (ROWS.with_columns(group=pl.lit("g")), schemas.ANNOTATED, "no group is in two splits"),
        (ROWS.with_columns(origin=pl.lit("generated")), schemas.ANNOTATED, "origin"),
        (ROWS.with_columns(pl.lit(0.7).alias("concept:x")), schemas.ANNOTATED, "Boolean"),
        (ROWS.with_columns(extra=1), schemas.ANNOTATED, "extra"),
        (ROWS.clear(), schemas.ANNOTATED, "has rows"),
        (TRAIN.with_columns(split=pl.lit("dev")), schemas.REBALANCED, "every row is in train"),
        (TRAIN.with_columns(origin=pl.lit("generated")), schemas.REBALANCED, "have a parent"),
        (TRAIN.with_columns(weight=0.0), schemas.REBALANCED, "weight"),
    ],
)
def test_a_broken_rule_stops_the_write(tmp_path, rows, schema, message):
    with pytest.raises(InputError, match=message):
        schemas.write_dataset(tmp_path / "rows", rows, schema)
    assert not list(tmp_path.iterdir())


def test_reading_checks_the_rules_and_the_format_version(tmp_path, monkeypatch):
    path = tmp_path / "rows"
    schemas.write_dataset(path, ROWS, schemas.ANNOTATED)
    metadata = {k: v for k, v in pl.read_parquet_metadata(path).items() if "unshortcut" in k}
    ROWS.with_columns(id=pl.lit("a")).write_parquet(path, metadata=metadata)
    with pytest.raises(InputError, match="not unique"):
        schemas.read_dataset(path, schemas.ANNOTATED)
    monkeypatch.setattr(files, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade unshortcut"):
        schemas.read_dataset(path, schemas.ANNOTATED)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="damaged"):
        schemas.read_dataset(path, schemas.ANNOTATED)
