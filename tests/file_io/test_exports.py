"""JSON, the exports of labeling tools, and RIS."""

import json

import pytest

from csfm.io.readers import _json as reader

TEXTS = [f"parcel {row} came {'very ' * (row % 3)}late" for row in range(30)]
Y = ["lost", "late"] * 3 + [None] * 24
ROWS = [{"text": text, "label": y} for text, y in zip(TEXTS, Y, strict=True)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("block", [7, 2**20])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        "\ufeff\n" + json.dumps(ROWS, indent=2) + "\n",
        json.dumps({"count": 30, "results": ROWS}),
        lines(ROWS),
    ],
    ids=["array", "indented", "wrapped", "lines"],
)
def test_json_of_each_shape(read, monkeypatch, text, block):
    monkeypatch.setattr(reader, "BLOCK_CHARACTERS", block)
    data = read(text, "a.json")
    assert (data.X["text"].tolist(), data.labels.y.tolist()) == (TEXTS, Y)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(ROWS)[:-1], "Record 31 .*a comma or ] is missing"),
        (json.dumps(ROWS)[:-9], "Record 30 is not one whole JSON object"),
        (json.dumps(ROWS) * 2, "More follows"),
        ('{"text": {"0": "a"}, "label": {"0": "b"}}', "orient='records'"),
        ("[[1, 2]]", "does not begin with {"),
        ("[]", "no rows"),
    ],
    ids=lambda value: value[-20:],
)
def test_json_that_is_cut_or_is_no_table(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "a.json")


def test_keys_that_are_data_do_not_become_columns(read):
    rows = [{"x": n % 7, "seen": {f"user{n}": 1}, "label": n % 2} for n in range(2000)]
    assert read(lines(rows), "a.jsonl").source.header == ["x", "seen", "label"]
    with pytest.raises(ValueError, match="2,003 different keys"):
        read(lines(row | row["seen"] for row in rows), "a.jsonl")


def answer(*classes, question="topic", **more):
    result = {"from_name": question, "to_name": "body", "value": {"choices": list(classes)}}
    return {"result": [result], "lead_time": 3.5, **more}


def tasks():
    return [
        {
            "id": row,
            "annotations": [answer(y)] if y else [],
            "predictions": [answer("lost")],
            "data": {"text": text},
            "total_annotations": int(bool(y)),
        }
        for row, (text, y) in enumerate(zip(TEXTS, Y, strict=True))
    ]


def test_label_studios_annotations_are_labels_and_its_predictions_are_not(read):
    found = tasks()
    found[6]["annotations"] = [answer("lost", was_cancelled=True)]
    found[7]["annotations"] = [answer("lost"), answer("late")]
    found[0]["annotations"] = [answer("late"), answer("lost", ground_truth=True)]
    data = read(json.dumps(found), "a.json", warns="disagree on 1 tasks")
    assert (data.labels.y.tolist(), list(data.X), data.target) == (Y, ["text"], "column 'topic'")


def test_one_of_label_studios_questions_must_be_named(read):
    found = tasks()
    found[0]["annotations"].append(answer("angry", question="mood"))
    with pytest.raises(ValueError, match=r"answers to 'topic', 'mood'.*--target"):
        read(json.dumps(found), "a.json")
    data = read(json.dumps(found), "a.json", target="topic")
    assert (data.labels.y.tolist(), list(data.X)) == (Y, ["text"])


def test_label_studios_flat_export(read):
    rows = [
        f"{n},{n % 2},{n},{n % 2}.5,{row['label']},{row['text']},2024-01-0{n + 1}"
        for n, row in enumerate(ROWS[:6])
    ]
    header = "annotation_id,annotator,id,lead_time,sentiment,text,updated_at\n"
    data = read(header + "\n".join(rows))
    assert (data.labels.y.tolist(), list(data.X)) == (Y[:6], ["text"])


def test_doccanos_export(read):
    rows = [row | {"label": [row["label"]] if row["label"] else [], "Comments": []} for row in ROWS]
    data = read(lines(rows), "a.jsonl")
    assert (data.labels.y.tolist(), list(data.X)) == (Y, ["text"])


def test_prodigys_choices(read):
    rows = [
        {
            "text": text,
            "_input_hash": n % 3,
            "accept": [y or "lost"],
            "answer": "accept" if y else "ignore",
        }
        for n, (text, y) in enumerate(zip(TEXTS, Y, strict=True))
    ]
    data = read(lines(rows), "a.jsonl")
    assert (data.labels.y.tolist(), list(data.X)) == (Y, ["text"])


def test_a_label_that_prodigys_user_rejected_is_not_given(read):
    answers = {"lost": "accept", "late": "reject", None: "ignore"}
    rows = [row | {"label": "LOST", "answer": answers[row["label"]]} for row in ROWS]
    assert read(lines(rows), "a.jsonl").labels.counts == {"LOST": 3, "not LOST": 3}
    rows[-1] |= {"label": "LATE", "answer": "accept"}
    labels = read(lines(rows), "a.jsonl", warns="rejected label").labels
    assert labels.counts == {"LATE": 1, "LOST": 3}


RIS = """\ufeffProvider: a database

1.
TY  - JOUR
T1  - Sleep and memory
A1  - One, A.
A1  - Two, B.
N2  - It was measured
in mice.
N2  - It helped.
KW  - sleep
memory
ZZ  - unknown
N1  - <p>ASReview_relevant</p>
ER  -

TY - JOUR
TI - A record that lacks its end
N1  - ASReview_relevant
N1  - csfm label: irrelevant
TY  - BOOK
TI  - One that csfm guessed
KW  - csfm class: relevant
N1  - csfm predicted: relevant
"""


@pytest.mark.parametrize("name", ["a.ris", "savedrecs.txt"])
def test_ris_as_reference_managers_write_it(read, name):
    data = read(RIS.replace("\n", "\r\n"), name)
    assert data.X.to_dict("list") == {
        "title": ["Sleep and memory", "A record that lacks its end", "One that csfm guessed"],
        "abstract": ["It was measured in mice. It helped.", "", ""],
        "keywords": ["sleep; memory", "", ""],
    }
    assert data.labels.y.tolist() == ["relevant", "irrelevant", None]


def test_what_is_not_ris_is_refused(read):
    with pytest.raises(ValueError, match="no RIS record"):
        read("title,label\na,b\n", "a.ris")
    with pytest.raises(ValueError, match="Line 1 is outside any RIS record"):
        read("TI  - no type\nER  - \n", "a.ris")
    with pytest.raises(ValueError, match="read as RIS"):
        read("@article{a}", "a.bib")
