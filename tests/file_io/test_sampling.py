import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from csfm.io._cells import as_text
from csfm.io._options import Options
from csfm.io._sampling import LabeledRowsDoNotFit, hold_rows
from csfm.io._source import batches_within, join
from csfm.io.readers import _parquet as parquet
from csfm.io.readers._formats import open_source

N_ROWS, MAX_BYTES = 4000, 200_000
LABELS = [{7: "a", 150: "b"}.get(row % 200, "") for row in range(N_ROWS)]
pytestmark = pytest.mark.filterwarnings("error")


def hold(path, target=None, room=10**6, **flags):
    options = Options(max_held_bytes=MAX_BYTES, **flags)
    with batches_within(room):
        return hold_rows(open_source(path, options), target, options, ValueError)


def table(labels):
    return "row,class\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize("form", ["csv", "svm", "fa", "in order", "by name"])
def test_every_labeled_row_is_held_with_a_sample_of_the_others(write, form):
    rows = list(enumerate(LABELS))
    fasta = write("a.fa", "".join(f">{row} |{label}\nACGT\n" for row, label in rows))
    if form == "csv":
        held = hold(write("a.csv", table(LABELS)), 1)
    elif form == "svm":
        held = hold(write("a.svm", "".join(f"{y or -1} {row + 1}:1\n" for row, y in rows)), 0)
        assert held.batch.features.indices.tolist() == (held.sample.positions + 1).tolist()
    elif form == "in order":
        labels = write("y.txt", "".join(f"{label}\n" for label in LABELS))
        held = hold(write("a.csv", table("?" * N_ROWS)), labels=labels)
    else:
        labels = write("y.txt", "".join(f"{row},{label}\n" for row, label in rows if label))
        held = hold(fasta, labels=labels if form == "by name" else None)
    assert (held.labels.counts, held.labels.n_rows) == ({"a": 20, "b": 20}, N_ROWS)
    assert held.labels.y.tolist() == [LABELS[row] or None for row in held.sample.positions]
    assert held.labels.is_labeled.sum() == 40
    assert np.ptp(held.batch.lines - held.sample.positions) == 0
    assert held.nbytes == pytest.approx(MAX_BYTES, rel=0.15)
    assert held.sample.positions.mean() == pytest.approx(N_ROWS / 2, rel=0.1)


def test_the_sample_follows_the_seed_and_not_the_batches(write):
    path = write("a.csv", table(LABELS))
    first, again, other = hold(path, 1), hold(path, 1, room=10**5), hold(path, 1, seed=1)
    assert first.batch.lines.tolist() == again.batch.lines.tolist() != other.batch.lines.tolist()
    assert hold(write("a.csv", table(LABELS[:300])), 1).sample is None


def test_a_marker_means_what_the_whole_file_says(write):
    labels = ["-1", "1"] * 10 + ["-1"] * N_ROWS + ["0"]
    assert hold(write("a.csv", table(labels)), 1).labels.counts == {"0": 1, "1": 10}


def test_long_rows_count_for_their_length(write):
    lines = [f">s|{label}\n{'A' * (500 if label else 10)}\n" for label in LABELS]
    held = hold(write("a.fa", "".join(lines)))
    assert held.nbytes == pytest.approx(MAX_BYTES, rel=0.15)


def test_labeled_rows_are_never_left_out(write):
    path = write("a.csv", table(["a", "b", ""] * N_ROWS))
    with pytest.raises(LabeledRowsDoNotFit) as refusal:
        hold(path, 1)
    options = Options(max_held_bytes=refusal.value.nbytes)
    held = hold_rows(open_source(path, options), 1, options, ValueError)
    assert held.labels.is_labeled.sum() == refusal.value.n_rows == 2 * N_ROWS
    assert held.nbytes == pytest.approx(refusal.value.nbytes, rel=0.05)


def test_a_column_of_names_is_not_counted_to_its_end(write):
    with pytest.raises(ValueError, match="over 20,000 values"):
        hold(write("a.csv", table(range(30_000))), 1)


def test_the_end_of_a_long_file_is_still_warned_of(write):
    with pytest.warns(match="row of totals"):
        assert hold(write("a.csv", table(LABELS) + "Total,\n"), 1).labels.n_rows == N_ROWS


def test_parquet_is_read_a_few_columns_at_a_time_in_little_room(tmp_path, monkeypatch):
    rows = np.arange(500)
    columns = {
        "x": rows / 3,
        "x.y": rows,
        "kind": pd.Categorical(rows % 3).rename_categories(["a", "b", "c"]),
        "list": [[row] * (row % 3) for row in rows],
        "at": [{"lat": row, "lon": -row} for row in rows],
    }
    written = pa.table(columns)
    pq.write_table(written, tmp_path / "a.parquet", row_group_size=300)
    widths, append = [], parquet._append
    monkeypatch.setattr(
        parquet, "_append", lambda *given: widths.append(given[1].num_columns) or append(*given)
    )
    with batches_within(50_000):
        found = join(list(open_source(tmp_path / "a.parquet", Options()).batches))
    assert max(widths) < len(columns)
    assert found.lines.tolist() == (rows + 1).tolist()
    assert [as_text(c).to_pylist() for c in found.columns] == [
        as_text(c.combine_chunks()).to_pylist() for c in written.columns
    ]
