"""Writing a labeled file for other tools, and reading it back."""

import json
from pathlib import Path

import pandas as pd
import pytest
import rispy

WORDS = {"low": "the invoice had a fee of", "high": "my parcel was late by"}


@pytest.fixture
def given(truth):
    given = truth[:10] + [None] * (len(truth) - 10)
    texts = [f"{WORDS[y]} {row} again" for row, y in enumerate(truth)]
    pd.DataFrame({"title": texts, "topic": given}).to_csv("texts.csv", index=False)
    return given


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet", "jsonl", "json", "ris"])
def test_no_guess_comes_back_from_an_output_as_a_label(run, given, extension):
    run(f"fit texts.csv --final --probabilities --out one.{extension}")
    report = json.loads(run(f"fit one.{extension} --final --out two.{extension} --json").out)
    again = json.loads(run(f"fit two.{extension} --json").out)
    for found in (report, again):
        assert (found["rows"], found["classes"]) == (len(given), {"high": 5, "low": 5})
        assert found["columns"] == {"title": "prose"}


def test_label_studio_gets_answers_as_annotations_and_guesses_as_predictions(run, given, truth):
    run("fit texts.csv --out tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    result = {"from_name": "topic", "to_name": "title", "type": "choices"}
    for task, label, right in zip(tasks, given, truth, strict=True):
        expected = [result | {"value": {"choices": [right]}}]
        assert [a["result"] for a in task["annotations"]] == ([expected] if label else [])
        assert (list(task["data"]), task["predictions"][0]["result"]) == (["title"], expected)
        assert 0.5 <= task["predictions"][0]["score"] <= 1
    run("fit tasks.json --out again.json")
    assert json.loads(Path("again.json").read_text()) == tasks


def test_ris_keeps_its_records_and_gains_notes(run, given, truth):
    run("fit texts.csv --out first.ris")
    text = Path("first.ris").read_text().replace("ER  -", "Z9  - 12\nUR  - a;b\nER  -")
    Path("refs.ris").write_text(text)
    run("fit refs.ris --out out.ris")
    for record, label, right in zip(rispy.load(Path("out.ris")), given, truth, strict=True):
        assert record["notes"][:-1] == [f"csfm label: {label}"] * bool(label) + [
            f"csfm predicted: {right}"
        ]
        assert (record["keywords"], record["unknown_tag"]) == (
            [f"csfm class: {right}"],
            {"Z9": ["12"]},
        )


def test_json_lines_keep_their_nesting(run, given):
    rows = [
        {"at": {"x": n % 2 * 9 + n / 99}, "tags": ["a"], "label": y} for n, y in enumerate(given)
    ]
    Path("rows.json").write_text(json.dumps(rows))
    run("fit rows.json --out out.jsonl")
    written = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [{key: row[key] for key in rows[0]} for row in written] == rows
    assert [row["predicted"] for row in written[:10]] == given[:10]
