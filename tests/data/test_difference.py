import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from unshortcut.data.difference import compare_datasets

ROWS = st.dictionaries(
    st.integers(0, 12), st.tuples(st.sampled_from("ab"), st.booleans()), min_size=1
)


@given(ROWS, ROWS)
def test_the_counts_add_up(before, after):
    def build_frame(rows):
        return pl.DataFrame(
            [(str(key), f"text {key}", "train", "source", *row) for key, row in rows.items()],
            ["id", "text", "split", "origin", "label", "concept:c"],
            orient="row",
        )

    total = compare_datasets(build_frame(before), build_frame(after)).total
    assert (total.added, total.dropped) == (len(after.keys() - before), len(before.keys() - after))
    assert total.changed == sum(before.get(key, row) != row for key, row in after.items())
    assert total.rows == len(after)


def test_a_row_whose_id_follows_its_label_counts_as_relabelled():
    def build_frame(*rows):
        rows = [(label + text, text, label, split, "source") for text, label, split in rows]
        return pl.DataFrame(rows, ["id", "text", "label", "split", "origin"], orient="row")

    before = build_frame(("a", "0", "train"), ("b", "0", "test"), ("c", "0", "dev"))
    after = build_frame(("d", "1", "dev"), ("b", "0", "train"), ("a", "1", "train"))
    assert compare_datasets(before, after).describe() == (
        "3 rows: 1 added, 1 removed, 1 relabelled, 0 with another text, and 1 in another split."
    )
