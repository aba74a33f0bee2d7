import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import make_table
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings
from unshortcut.data.splits import build_assignments


def build(rows, columns=("text", "label"), assignments=None, **options):
    """`rows` are dicts, whose `key` the pipeline carries along and never looks at."""
    source = make_table(**{name: [row[name] for row in rows] for name in ("key", *columns)})
    return build_raw(source, DataSettings(path="x", **options), assignments=assignments)


def get_splits(raw):
    return dict(raw.rows.select("column:key", "split").iter_rows())


def build_new_rows(rng, start, count):
    """Texts repeat and groups grow, so that a new row can link rows that were apart."""
    return [
        {
            **dict.fromkeys(["key", "id"], f"r{number}"),
            "text": rng.choice([str.upper, str.lower])(f"a text {rng.randrange(900)}"),
            "label": rng.choice(["good", "bad"]),
            "group": rng.choice([None, f"g{rng.randrange(150)}"]),
        }
        for number in range(start, start + count)
    ]


def simulate_next_month(rng, rows, start):
    relabelled = [{**row, "label": rng.choice([row["label"], "good", "bad"])} for row in rows]
    grown = relabelled + build_new_rows(rng, start, rng.randrange(80))
    return rng.sample(grown, len(grown))


@settings(max_examples=15)
@given(
    st.randoms(use_true_random=True),
    st.sets(st.sampled_from(["id", "group"])),
    st.booleans(),
)
def test_no_appending_reordering_or_relabelling_moves_a_row(rng, optional, stratify):
    columns = ("text", "label", *sorted(optional))
    rows = build_new_rows(rng, 0, 200)
    raw = build(rows, columns, stratify=stratify)
    for month in (1, 2):
        rows = simulate_next_month(rng, rows, 1000 * month)
        before = get_splits(raw)
        raw = build(rows, columns, raw.assignments, stratify=stratify)
        assert get_splits(raw).items() >= before.items()


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_a_new_projects_splits_need_no_record_of_the_last_run(rng):
    rows = build_new_rows(rng, 0, 300)
    before, after = (
        get_splits(build(month, stratify=False))
        for month in (rows, simulate_next_month(rng, rows, 1000))
    )
    assert after.items() >= before.items()


def build_ungrouped_rows(count):
    return [
        {"key": str(n), "id": str(n), "text": f"text {n}", "label": "ab"[n % 2], "group": f"g{n}"}
        for n in range(count)
    ]


def test_an_older_datasets_rows_stand_in_for_its_record_and_new_rows_get_their_shares():
    old = build(build_ungrouped_rows(500), stratify=True)
    rows = build_ungrouped_rows(4000)
    assert (
        not get_splits(build(rows)).items() >= get_splits(old).items()
    )  # split afresh, some would move
    new = build(rows, assignments=build_assignments(old.rows))
    assert get_splits(new).items() >= get_splits(old).items()
    shares = dict(new.rows["split"].value_counts(normalize=True).iter_rows())
    assert shares == pytest.approx({"train": 0.6, "dev": 0.15, "test": 0.25}, abs=0.02)


def test_a_row_keeps_its_split_through_an_edit_and_through_a_month_away():
    columns = ("text", "label", "id")
    rows = build_ungrouped_rows(200)
    first = build(rows, columns)
    second = build(rows[:100], columns, first.assignments)
    edited = [{**row, "text": row["text"] + "!" * (n > 150)} for n, row in enumerate(rows)]
    assert get_splits(build(edited, columns, second.assignments)) == get_splits(first)


def test_rows_that_are_put_in_one_group_meet_in_train_and_that_is_said():
    columns = ("text", "label", "group")
    rows = build_ungrouped_rows(200)
    first = build(rows, columns)
    keys = [
        next(k for k, s in get_splits(first).items() if s == name) for name in ("train", "test")
    ]
    merged = [{**row, "group": "one" if row["key"] in keys else row["group"]} for row in rows]
    second = build(merged, columns, first.assignments)
    assert get_splits(second) == get_splits(first) | dict.fromkeys(keys, "train")
    assert "1 row changed split, to join the rest of their group." in second.notes


@pytest.mark.parametrize("seed", range(6))
def test_a_rare_label_reaches_train_and_a_small_file_fills_every_split(seed):
    rows = [*build_ungrouped_rows(24), {"key": "rare", "text": "the rare one", "label": "c"}]
    raw = build(rows, stratify=False, split_seed=seed, keep_labels=["c"])
    assert get_splits(raw)["rare"] == "train"
    assert raw.rows.group_by("split").agg(pl.col("label").n_unique())["label"].min() > 1
