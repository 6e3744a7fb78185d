import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from csfm.cli import _budget as budget


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(budget, "SMALLEST_PART", 0)
    monkeypatch.setattr(budget, "BATCH_SHARE", 0.001)
    monkeypatch.setattr(budget, "ROWS_SHARE", 0.0003)


@pytest.mark.parametrize("name", ["table.csv", "counts.svm", "letters.fasta"])
def test_a_sampled_file_is_counted_and_labeled_whole(run, cells, truth, little_room, name):
    whole = json.loads(run(f"fit {name} --json --out whole.csv").out)
    command = f"fit {name} --json --memory-limit 100MB"
    report = json.loads(run(f"{command} --out sampled.csv --save model.csfm").out)
    assert report["labeled"] < report["rows_held"] < report["rows"] == whole["rows_held"]
    for key in ("labeled", "unlabeled_by", "classes", "predicted", "missing_cells", "warnings"):
        assert report[key] == whole[key], key
    assert cells("sampled.csv").iloc[:, :-1].equals(cells("whole.csv").iloc[:, :-1])
    assert cells("sampled.csv")["predicted"].tolist() == truth
    assert run(f"predict model.csfm {name}").out == Path("sampled.csv").read_text()
    assert json.loads(run(command).out)["predicted"] == whole["predicted"]
    for row in report["label_next"]:
        assert int(row["place"].split()[1]) == row["index"] + 1 + (name == "table.csv")


def test_a_bad_cell_outside_the_sample_is_refused(run, little_room):
    lines = Path("table.csv").read_text().splitlines()
    Path("long.csv").write_text("\n".join([*lines, *lines[50:] * 100, "1,oops,Bern,0.5,"]))
    printed = run("fit long.csv --ignore id --memory-limit 100MB --out out.csv", status=1)
    assert "line 4192 has 'oops'" in printed.err
    assert not Path("out.csv").exists()


def test_certify_samples_only_the_unlabeled_rows(run, little_room):
    report = json.loads(run("certify table.csv --json --memory-limit 100MB").out)
    assert report["labeled"] == 2 * report["held_out"] == 24 < report["rows_held"] < report["rows"]


def test_the_limit_that_the_labeled_rows_ask_for_holds_them_all(run, little_room):
    needed = run("fit table.csv --memory-limit 20MB", status=1).err.split("--memory-limit ")[1]
    report = json.loads(run(f"fit table.csv --json --memory-limit {needed.split()[0]}").out)
    assert report["rows_held"] >= report["labeled"] == 24


def test_the_least_limit_that_the_model_names_will_do(run):
    least = run("fit table.csv --memory-limit 1000", status=1).err.split("=")[1].split()[0]
    run(f"fit table.csv --memory-limit {least} --save model.csfm")
    run(f"predict model.csfm table.csv --memory-limit {least}")


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_file_four_times_the_limit_stays_within_it():
    limit, rng = 40_000_000, np.random.default_rng(0)
    truth = np.arange(4 * limit // 2000) % 2
    frame = pd.DataFrame(rng.normal(size=(len(truth), 20)) + 2 * truth[:, None]).add_prefix("x")
    frame["photo"] = [rng.bytes(920).hex() for _ in truth]
    frame["class"] = np.where(np.arange(len(truth)) < 40, truth, -1)
    frame.to_parquet("large.parquet", compression=None)
    frame[:100].to_parquet("small.parquet")
    script = f"""
from csfm.cli import main
for name in ("small", "large"):
    flags = "--ignore photo --memory-limit {limit} --out out.parquet".split()
    assert main(["fit", name + ".parquet", *flags]) == 0
    print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    before, after = (1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
    assert after - before <= 1.1 * limit
    assert np.mean(pd.read_parquet("out.parquet")["predicted"] == truth) > 0.99
