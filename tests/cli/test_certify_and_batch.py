import json
import signal
import sys
import warnings
from pathlib import Path

import pytest
from scipy.stats import beta

import csfm
from csfm.certificates._fitting import final_step


@pytest.mark.parametrize("method", ["auto", "sfm", "margin"])
@pytest.mark.parametrize("file", ["table.csv", "counts.svm", "letters.fasta"])
def test_certify_bounds_the_model_that_it_saves(run, cells, truth, file, method):
    command = f"certify {file} --method {method} --delta 0.1 --save model.csfm --json"
    report = json.loads(run(command).out)
    assert (report["held_out"], report["held_out_error"]) == (12, 0)
    assert report["bound"] == pytest.approx(beta.ppf(0.9, 1, 12), abs=1e-6)
    assert len(final_step(csfm.load("model.csfm")).transduction_) == 90 - 12
    run(f"predict model.csfm {file} --out out.csv")
    assert cells("out.csv")["predicted"].tolist() == truth


def test_certify_prints_a_sentence_and_its_encoder_sees_no_held_out_row(run):
    printed = run("certify table.csv --method margin --save model.csfm").out
    assert "With 95% confidence, this model is wrong on at most 22.1% of new rows" in printed
    encoder = csfm.load("model.csfm")[0]._export_state()["encoder"]
    assert len(encoder.columns[2].knots) <= 90 - 12


def test_a_certified_model_may_know_one_class(run, cells):
    Path("rare.csv").write_text("x,class\n" + "".join(f"{x}.5,a\n" for x in range(9)) + "99,b\n")
    classes = set()
    for seed in range(4):
        run(f"certify rare.csv --seed {seed} --method margin --save model.csfm")
        run("predict model.csfm rare.csv --out out.csv")
        classes.add("".join(cells("out.csv")["predicted"].unique()))
    assert "a" in classes


JOBS = """
method = "margin"
[[job]]
file = "../table.csv"
out = "table.csv"
ignore = ["y"]
[[job]]
name = "lost"
file = "../nowhere.csv"
[[job]]
file = "../letters.fasta"
method = "auto"
save = "letters.csfm"
"""


@pytest.fixture
def jobs():
    Path("work").mkdir()
    Path("work/jobs.toml").write_text(JOBS)
    return Path("work/jobs.toml")


def test_a_batch_finishes_its_other_jobs_and_gives_what_fit_gives(run, cells, truth, jobs):
    lines = run(f"batch {jobs} --threads 1", status=1).out.splitlines()
    assert lines[1].split()[:5] == ["../table.csv", "done", "90", "24", "2"]
    assert lines[2].split()[:2] == ["lost", "failed"]
    assert "No such file" in lines[2]
    assert lines[-1] == "2 done, 1 failed"
    run("fit table.csv --method margin --ignore y --out alone.csv")
    assert Path("work/table.csv").read_bytes() == Path("alone.csv").read_bytes()
    run("predict work/letters.csfm letters.fasta --out out.csv")
    assert cells("out.csv")["predicted"].tolist() == truth


def test_a_batch_fits_again_only_what_has_changed(run, jobs, monkeypatch):
    def refuse(self, X, y):
        raise ValueError("fitted again")

    def errors():
        report = json.loads(run(f"batch {jobs} --threads 1 --json", status=1).out)
        return [job.get("error") for job in report["jobs"][::2]]

    assert errors() == [None, None]
    Path("work/table.csv").unlink()
    monkeypatch.setattr(csfm.AutoClassifier, "fit", refuse)
    monkeypatch.setattr(csfm.EfficientMarginClassifier, "fit", refuse)
    assert errors() == [None, None]
    assert Path("work/table.csv").exists()
    Path("letters.fasta").write_text(Path("letters.fasta").read_text().replace("s50|", "s50|low"))
    assert errors() == [None, "fitted again"]


def test_a_warning_from_a_fit_names_its_job(run, jobs, monkeypatch):
    def fit_and_warn(self, X, y, fit=csfm.AutoClassifier.fit):
        warnings.warn("Look out.", stacklevel=1)
        return fit(self, X, y)

    monkeypatch.setattr(csfm.AutoClassifier, "fit", fit_and_warn)
    printed = run(f"batch {jobs} --threads 1", status=1)
    assert printed.err == "csfm: warning: ../letters.fasta: Look out.\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[job]\nfile = 'table.csv'", "no job"),
        ("[[job]]\nfile = table.csv", "line 2"),
        ("[[job]]\nout = 'a.csv'", "Job 1: It needs a line"),
        ("[[job]]\nfile = 'table.csv'\ntraget = 'x'", "Job 1: 'traget' is not one of"),
        ("[[job]]\nfile = 'table.csv'\nseed = -1", "Job 1: argument --seed"),
        ("[[job]]\nfile = 'table.csv'\nno_header = 'no'", "true or false"),
        ("out = 'a.csv'\n[[job]]\nfile = 'table.csv'\n[[job]]\nfile = 'counts.svm'", "two outputs"),
        (
            "[[job]]\nfile = 'table.csv'\n[[job]]\nfile = 'counts.svm'\nout = 'table.csv'",
            "an input",
        ),
    ],
)
def test_a_bad_list_is_refused_before_any_fit(run, text, message):
    Path("jobs.toml").write_text(text)
    assert message in run("batch jobs.toml", status=1).err
    assert not Path("jobs.checkpoint").exists()


def test_a_jobs_file_may_begin_with_a_tilde(run):
    Path("table.csv").rename("~table.csv")
    Path("jobs.toml").write_text("[[job]]\nfile = '~table.csv'")
    assert "1 done" in run("batch jobs.toml --threads 1").out


@pytest.mark.skipif(sys.platform == "win32", reason="It cannot catch the signal.")
def test_sigterm_unwinds_and_leaves_no_output(run, folder, monkeypatch):
    monkeypatch.setattr(
        "csfm.cli._delivery.write_file", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    before = set(folder.iterdir())
    assert run("fit table.csv --out out.csv", status=143).err == "csfm: terminated\n"
    assert set(folder.iterdir()) == before
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
