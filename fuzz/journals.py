"""Journals and a project's events: any bytes are refused, or are read and can be added to."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csfm.project import Event, Project, Table, import_journal, read_journal_header

HEADER = b'{"format":"csfm-journal","version":1,"fingerprint":"abc","target":"class"}\n'
EVENTS = [
    b'{"event":"classes","names":["b","a"]}\n',
    b'{"event":"sheet","path":"rows.to-label.csv"}\n',
    b'{"event":"merge","rows":[0,1],"labels":["a","b"]}\n',
    b'{"event":"label","row":1,"label":"a"}\n{"event":"undo"}\n{"event":"skip","row":2}\n',
    b'{"event":"progress","labels":2,"changed":null,"confidence":0.75}\n',
    b'{"event":"audit","number":1,"step":1,"max_error":0.05,"delta":0.1,"classes":["a","b"],'
    b'"drawn":[4],"pool":[5,4,3,2],"predicted":[0,0,1,1]}\n',
    b'{"event":"label","row":4,"label":"a"}\n',
    b'{"event":"end_audit"}\n',
]
PROJECT_EVENTS = [
    b'answer {"rows":[0,1],"labels":["a","b"]}\n',
    b'skip {"rows":[2]}\nundo {}\nrename {"pairs":[["a","c"]]}\n',
    b'goal {"max_error":0.2,"delta":0.1}\n',
    b'round {"sought":null,"target":1,"pool":[2,3,4],"labels":["b"],"guesses":[0,0,0]}\n',
    b'draw {"round_event":7,"removed":[],"rows":[3],"chances":[0.3],'
    b'"min_chance":0.3,"stake":0.1}\n',
    b'reopen {"rows":[1]}\n',
]


def journal_seeds() -> Iterator[bytes]:
    yield from (HEADER + b"".join(EVENTS[:count]) for count in range(len(EVENTS) + 1))
    yield from (b"".join(PROJECT_EVENTS[: count + 1]) for count in range(len(PROJECT_EVENTS)))


def check_journal(data: bytes, folder: Path) -> None:
    (path := folder / "rows.csfm-journal").write_bytes(data)
    project = Project()
    project.attach(Table(6, {"x": np.arange(6.0)}))
    try:
        if data.startswith(b"{"):
            if read_journal_header(path):
                import_journal(path, project)
        else:
            lines = (line.partition(" ")[::2] for line in data.decode("latin-1").splitlines())
            events = [Event(n, 0.0, "north", *line) for n, line in enumerate(lines, 2)]
            project = Project(None, project.events + events)
            project.use_rows(np.arange(6))
    except ValueError as error:
        if str(path) not in str(error) and "damaged" not in str(error):
            raise
        return
    before = project.answers().codes[:5].tolist()
    project.add("skip", "south", rows=[5])
    (again := Project(None, project.events)).use_rows(np.arange(6))
    assert again.answers().codes[:5].tolist() == before
    assert again.answers().is_skipped[5]
