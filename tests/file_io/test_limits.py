import gzip
import os
import sys
import threading
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from csfm.io import _limits as limits
from csfm.io import _source as source
from csfm.io._options import Options
from csfm.io.readers._formats import open_source

TABLE = "x,class\n1.5,a\n2.5,b\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", TABLE + "a" * 1001, "Line 4 of a.csv has over 1,000 characters"),
        ("a.jsonl", " " * 1001, "Line 1 of a.jsonl has over"),
        ("a.arff", "@relation " + "r" * 1000, "Line 1 of a.arff has over"),
        ("a.svm", "a" + " 1:1" * 300, "Line 1 of a.svm has over"),
        ("a.csv", TABLE + '"' + "a\n" * 600, "Line 4 has a quote .* limit of a row is 1,000"),
        ("a.csv", TABLE + "\n" * 1001, "over 1,000 blank lines"),
        ("a.fa", ">a|x\n" + "ACGT\n" * 300, "At line 252 a sequence passes 1,000 letters"),
    ],
    ids=lambda value: value[:20],
)
def test_text_past_a_limit_is_refused(read, monkeypatch, name, text, message):
    for limit in ("MAX_CHARACTERS", "MAX_BLANK_LINES", "MAX_LETTERS"):
        monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(ValueError, match=message):
        read(text, name)


def test_a_file_that_unpacks_too_far_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 3 * 10**6)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((10**6, 2)))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TABLE.encode() + b"1,a\n" * 10**6))
    for name in ("a.npz", "a.csv.gz"):
        with pytest.raises(ValueError, match="over 500 times its size"):
            read(tmp_path / name)


def test_long_rows_make_short_batches(write, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BATCH_CHARACTERS", 5000)
    texts = [f"{row}{'A' * 1000}" for row in range(20)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", np.array(texts)[:, None])
    write("a.csv", "\n".join(["text", *texts]))
    write("a.jsonl", "".join(f'{{"text": "{text}"}}\n' for text in texts))
    write("a.fa", "".join(f">{row}\n{'A' * 1000}\n" for row in range(20)))
    write("a.svm", "".join(f"a 1:1 # {text}\n" for text in texts))
    for path in tmp_path.iterdir():
        sizes = [len(batch.lines) for batch in open_source(path, Options()).batches]
        assert (sum(sizes), max(sizes) <= 5) == (20, True), path.name


def test_a_second_reading_repeats_no_warning_and_notices_a_change(write):
    path = write("a.csv", "Title\n" + TABLE + "Total,\n")
    with pytest.warns(match="header is taken|totals") as caught:
        batches = open_source(path, Options()).batches
    assert len(caught) == 2
    with warnings.catch_warnings(action="error"):
        assert [batch.lines.tolist() for _ in range(3) for batch in batches] == [[3, 4]] * 3
    write("a.csv", TABLE)
    with pytest.raises(ValueError, match="changed while it was being read"):
        list(batches)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such pipes.")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "a.csv")
    threading.Thread(target=path.write_text, args=[TABLE], daemon=True).start()
    batches = open_source(path, Options()).batches
    assert [batch.lines.tolist() for batch in batches] == [[2, 3]]
    with pytest.raises(ValueError, match="a pipe does not allow"):
        list(batches)
