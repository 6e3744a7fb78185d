"""Bringing a journal, in which the commands once kept their answers, into a project."""

import json
from pathlib import Path
from typing import Any

from csfm.project._ledger import EARLIER
from csfm.project._project import Project


def read_journal_header(path: Path) -> dict[str, Any] | None:
    """Return the first record, or None if there is none."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        line = file.readline(2**20)
    match _parse(line):
        case {"format": "csfm-journal", "version": 1, "fingerprint": str(), "target": str() | None}:
            return dict(_parse(line))
    if line:
        raise ValueError(f"{path} is not a journal of csfm's answers; move it away.")
    return None


def import_journal(path: Path, project: Project) -> None:
    """The project must be open on the rows that the journal was written for, in their order."""
    with path.open("rb") as file, project.changing():
        next(file)
        for number, line in enumerate(file, 2):
            event = _parse(line)
            if event is None and not line.endswith(b"\n"):
                break  # Its writer was killed, and so never acknowledged it.
            try:
                if line.strip():
                    _import_event(event, project)
            except (ValueError, LookupError) as error:
                raise ValueError(f"Line {number} of {path} is damaged. {error}") from None


def _import_event(event: Any, project: Project) -> None:
    match event:
        case {"event": "label", "row": row, "label": str(label)} if label:
            project.add("answer", EARLIER, rows=[row], labels=[label])
        case {"event": "skip", "row": row}:
            project.add("skip", EARLIER, rows=[row])
        case {"event": "undo" | "end_audit" as kind}:
            project.add(kind, EARLIER)
        case {"event": "classes", "names": list(names)}:
            for name in names:
                project.add("class", EARLIER, name=str(name))
        case {"event": "sheet", "path": str(sheet)}:
            # A journal remembered what it had merged from its last sheet alone.
            project.add("sheet", EARLIER, path=sheet.replace("\\", "/"), questioned=[], alone=True)
        case {"event": "merge", "rows": list(rows), "labels": list(labels)}:
            project.add("answer", EARLIER, rows=rows, labels=list(map(str, labels)))
            for sheet in project.ledger.sheets:
                project.add("merged", EARLIER, path=sheet, rows=rows, texts=labels)
        case {"event": "audit", "classes": list(classes)}:
            fields = "number", "step", "max_error", "delta", "pool", "drawn", "predicted"
            project.add("audit", EARLIER, labels=classes, **{name: event[name] for name in fields})
        case {"event": "progress"}:
            pass  # a point of a plot, which is worked out anew
        case _:
            raise ValueError("It is no event that a journal can hold.")


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
