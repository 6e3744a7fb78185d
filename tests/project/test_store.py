"""The store, against a plain model of a project, and under kills and other writers."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import csfm
from csfm.project import _project

pytestmark = pytest.mark.filterwarnings("ignore::csfm.DataWarning")

ROWS = pd.DataFrame({"x": np.arange(60) / 7, "town": [f"secret{row % 5}" for row in range(60)]})
AUTHORS = ("north", "south")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "rows.csfm-project"


class PlainProject:
    """Each call is kept whole, and a row's label is worked out from the start."""

    def __init__(self):
        self.calls = []

    def label(self, author, answers):
        self.calls.append((author, answers, {r for r in answers if len(self.labels_of(r)) > 1}))

    def undo(self, author):
        if own := [i for i, call in enumerate(self.calls) if call[0] == author]:
            del self.calls[own[-1]]

    def rename(self, old, new):
        for _, answers, _ in self.calls:
            answers.update({row: new for row, label in answers.items() if label == old})

    def labels_of(self, row):
        standing = {}
        for author, answers, settled in self.calls:
            if row in answers:
                standing = {} if row in settled or answers[row] is None else standing
                standing[author] = answers[row]
                standing = {name: label for name, label in standing.items() if label}
        return set(standing.values())


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(6))
def test_no_acknowledged_answer_is_lost_or_moved(seed, store, monkeypatch):
    rng, plain, rows = np.random.default_rng(seed), PlainProject(), ROWS.iloc[:30]
    write_events = _project.write_events

    def write_or_die(connection, events):
        write_events(connection, events)
        if events and rng.random() < 0.15:
            raise Killed

    def open_all():
        ids = rows.index if seed % 2 else None
        return {a: csfm.Labeler(rows, store=store, author=a, ids=ids) for a in AUTHORS}

    labelers = open_all()
    for _ in range(50):
        author, action = str(rng.choice(AUTHORS)), rng.choice(4, p=[0.55, 0.2, 0.1, 0.15])
        labeler, is_reopened = labelers[author], action == 3
        with monkeypatch.context() as patch:
            patch.setattr(_project, "write_events", write_or_die)
            try:
                if action == 0:
                    chosen = rng.choice(12, 3, replace=False)
                    labels = rng.choice(["a", "b", "c", "d", None], 3).tolist()
                    labeler.label(chosen, labels)
                    plain.label(author, dict(zip(rows.index[chosen], labels, strict=True)))
                elif action == 1:
                    labeler.undo()
                    plain.undo(author)
                elif action == 2 and labeler.classes:
                    old, new = (
                        str(rng.choice(list(labeler.classes))),
                        str(rng.choice(list("abcde"))),
                    )
                    labeler.rename({old: new})
                    plain.rename(old, new)
            except Killed:
                is_reopened = rng.random() < 0.5
        if action == 3:
            rows = ROWS.iloc[rng.permutation(40)[: rng.integers(20, 40)]]
            rows = rows.assign(more=rows.index % 4) if rng.random() < 0.5 else rows
        labelers = open_all() if is_reopened else labelers
        expected = [plain.labels_of(row) for row in rows.index]
        for labeler in labelers.values():
            assert labeler.labels_.tolist() == [min(e) if len(e) == 1 else None for e in expected]
            assert labeler.conflicts().tolist() == [i for i, e in enumerate(expected) if len(e) > 1]


WRITER = """
import sys
from pathlib import Path
from csfm.project import Project
project = Project(Path(sys.argv[1]))
for turn in range(10**6):
    project.add("answer", sys.argv[2], rows=[turn % 60], labels=[f"{sys.argv[2]} {turn % 100}"])
    print(turn, flush=True)
"""


def test_two_writers_that_are_killed_lose_nothing_that_they_acknowledged(store):
    labeler = csfm.Labeler(ROWS, store=store)
    commands = ([sys.executable, "-c", WRITER, store, author] for author in AUTHORS)
    writers = [subprocess.Popen(line, stdout=subprocess.PIPE, text=True) for line in commands]
    for writer in writers:
        for _ in range(20):
            assert writer.stdout.readline()
        writer.kill()
    counts = labeler.history()["author"].value_counts()
    for author, writer in zip(AUTHORS, writers, strict=True):
        with writer:
            assert counts[author] - 20 - len(writer.stdout.read().split()) in (0, 1)


def test_at_rest_it_is_one_file_that_holds_no_cell(store):
    csfm.Labeler(ROWS, store=store, author="north").label([3], ["urgent"])
    assert list(store.parent.iterdir()) == [store]
    assert b"urgent" in store.read_bytes()
    assert b"secret" not in store.read_bytes()
    assert csfm.Labeler(ROWS[::-1], store=store).history().iloc[0, :3].tolist() == [
        56,
        "urgent",
        "north",
    ]


@pytest.mark.parametrize("replace", [shutil.copy, lambda _, store: store.unlink()])
def test_an_older_copy_in_its_place_gets_the_answers_back(store, replace):
    labeler = csfm.Labeler(ROWS, store=store)
    shutil.copy(store, old := store.with_name("old"))
    labeler.label([0], ["a"])
    replace(old, store)
    labeler.label([1], ["b"])
    assert csfm.Labeler(ROWS, store=store).labels_[:3].tolist() == ["a", "b", None]


def test_a_copy_with_other_work_is_refused_and_both_are_kept(store):
    labeler = csfm.Labeler(ROWS, store=store)
    shutil.copy(store, other := store.with_name("other"))
    labeler.label([0], ["here"])
    csfm.Labeler(ROWS, store=other).label([1], ["there"])
    other.replace(store)
    for _ in range(2):
        with pytest.raises(OSError, match="rescued-1"):
            labeler.label([2], ["late"])
    for path, expected in ((store, [None, "there"]), (f"{store}.rescued-1", ["here", None])):
        assert csfm.Labeler(ROWS, store=path).labels_[:3].tolist() == [*expected, None]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "newer csfm"),
        ("PRAGMA application_id = 7", "another program"),
        ("DELETE FROM events WHERE id = 1", "damaged"),
        ("""UPDATE events SET fields = '{"rows":[-1],"labels":["a"]}' WHERE id = 2""", "damaged"),
        (None, "no csfm project"),
    ],
)
def test_another_file_is_refused_and_left_as_it_is(store, statement, message):
    csfm.Labeler(ROWS, store=store).label([0], ["a"])
    if statement:
        with closing(sqlite3.connect(store, isolation_level=None)) as connection:
            connection.execute(statement)
    else:
        ROWS.to_csv(store)
    before = store.read_bytes()
    with pytest.raises(ValueError, match=message):
        csfm.Labeler(ROWS, store=store)
    assert store.read_bytes() == before


def test_a_label_corrected_in_the_data_is_a_later_answer(store):
    y = np.array(["a", "a", "b"] + [None] * 57)
    labeler = csfm.Labeler(ROWS, y, store=store)
    labeler.label([0, 1], ["b", "b"])
    labeler.rename({"a": "first"})
    y[1], y[3] = "c", "a"
    assert csfm.Labeler(ROWS, y, store=store).labels_[:4].tolist() == ["b", "c", "b", "first"]


def test_a_copy_of_a_labeler_leaves_the_store_alone_until_it_is_kept(store, tmp_path):
    csfm.save(csfm.Labeler(ROWS, store=store, goal=csfm.Find("a")), tmp_path / "saved")
    twin = csfm.load(tmp_path / "saved")
    twin.label([0], ["a"])
    with pytest.raises(ValueError, match="holds a project already"):
        twin.keep(store)
    twin.keep(tmp_path / "new")
    twin.label([1], ["b"])
    assert csfm.Labeler(ROWS, store=store).history().empty
    again = csfm.Labeler(ROWS, store=tmp_path / "new")
    assert (again.labels_[:2].tolist(), again.goal) == (["a", "b"], csfm.Find("a"))


def test_data_that_have_not_changed_never_undo_a_correction(store):
    y = np.array(["a", "a", "b"] + [None] * 57)
    labeler = csfm.Labeler(ROWS, y, store=store)
    labeler.label([0], ["c"])
    labeler.rename({"a": "b", "b": "a"})
    assert csfm.Labeler(ROWS, [None] * 60, store=store).labels_[:3].tolist() == ["c", None, None]
    assert csfm.Labeler(ROWS, y, store=store).labels_[:3].tolist() == ["c", "b", "a"]
