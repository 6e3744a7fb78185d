import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from csfm.cli._arguments import EXAMPLES, make_parser

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("fit table.csv --seed x", 2, "--seed: must be a whole number"),
        ("fit table.csv --threads 0", 2, "--threads"),
        ("fit table.csv --encoding klingon", 2, "--encoding"),
        ("certify table.csv --delta 0.95", 2, "--delta"),
        ("fit nowhere.csv", 1, "nowhere.csv: No such file"),
        ("fit table.csv --target klass", 1, "closest is 'class'"),
        ("fit table.csv --memory-limit lots", 1, "--memory-limit must be"),
        ("fit table.csv --memory-limit 1KB", 1, "--memory-limit"),
        ("fit table.csv --out ./table.csv", 1, "never written over"),
        ("fit table.csv --out link.csv", 1, "never written over"),
        ("fit table.csv --save link.csv", 1, "never written over"),
        ("fit table.csv --save other.csv", 1, "--out writes the rows"),
        ("fit table.csv --out out.docx", 1, "must end in"),
        ("fit table.csv --out no/out.csv", 1, "not a folder"),
        ("predict table.csv table.csv", 1, "not a csfm model"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(run, folder, command, status, message):
    Path("link.csv").hardlink_to("table.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    printed = run(command, status)
    (line,) = printed.err.splitlines()
    assert line.startswith("csfm: error: ")
    assert message in line
    assert printed.out == ""
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_predict_refuses_a_file_that_the_model_cannot_read(run, cells):
    run("fit table.csv --save model.csfm")
    cells("table.csv").drop(columns="town").to_csv("less.csv", index=False)
    assert "needs the column 'town'" in run("predict model.csfm less.csv", 1).err
    assert "a table, not to sequences" in run("predict model.csfm letters.fasta", 1).err


def test_a_fault_in_csfm_gives_one_line_too(run, monkeypatch):
    monkeypatch.setattr("csfm.cli._fit.read_dataset", lambda *_: [][0])
    (line,) = run("fit table.csv", 1).err.splitlines()
    assert "IndexError: list index out of range. This is a fault in csfm" in line


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    commands = ["fit table.csv --save model.csfm", "predict model.csfm table.csv"]
    assert [run(command).err for command in commands] == ["", ""]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in run(commands[0]).err
    assert "rows/s" in run(commands[1]).err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "csfm", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "csfm fit patients.csv" in done.stdout
    assert "csfm.cli._arguments" in done.stderr
    assert not re.search(r"\| +(numpy|sklearn|scipy|pandas|pyarrow)\b", done.stderr)


def test_the_examples_in_the_help_parse():
    for name, lines in EXAMPLES.items():
        for line in lines.strip().splitlines():
            assert make_parser().parse_args(shlex.split(line.partition("|")[0])[1:]).command == name


def run_page(page, run):
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # Commands that need no shell run in this process, which has paid for its imports.
    for number, part in enumerate(re.split(r"(?m)^csfm ([^|>\n]*)\n", script)):
        if number % 2:
            assert run(part).err == ""
        else:
            shell = ["bash", "-e", "-o", "pipefail", "-c", part]
            subprocess.run(shell, env=os.environ | {"PATH": path}, check=True)


def test_the_tutorial_runs(run):
    run_page(MANUAL.with_name("tutorial.md"), run)
    assert Path("digits.csfm").exists()


def test_the_manual_runs(run, cells):
    run_page(MANUAL, run)
    assert Path("sfm.csfm").exists()
    growers = ["Rossi"] * 59 + ["Bruno"] * 71 + ["Gallo"] * 48
    assert (cells("labeled.csv")["predicted"] == growers).mean() > 0.93
