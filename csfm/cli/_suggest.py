"""``csfm suggest``."""

import re
import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np

from csfm._base import Indices
from csfm.auto import DISPUTED_BELOW
from csfm.cli import _reports as reports
from csfm.cli._messages import saying_warnings
from csfm.cli._methods import check_resources
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import FileProject, beside
from csfm.io import format_of
from csfm.labeling import Finish, Labeler, SheetChangedError, check_sheet_name


def run(arguments: Namespace) -> int:
    check_resources(arguments)
    with saying_warnings() as said:
        project = FileProject.open(arguments)
        labeler, out = project.labeler, arguments.out or _default_sheet(project)
        check_sheet_name(out)
        check_distinct([arguments.file, arguments.labels, project.path], [out])
        check_writable(out, None)
        n_merged = project.n_merged
        if out.resolve() not in project.sheets.merged:
            n_merged += project.sheets.merge_all(out)
        _set_audit(labeler, arguments)
        rows = None
        with suppress(SheetChangedError):
            rows = _hand_out(project, out)
        if rows is None:  # It was saved again while the model was being fitted.
            n_merged += project.sheets.merge_all(out)
            rows = _hand_out(project, out)
        store = ["--store", str(arguments.store)] if arguments.store else []
        report = _describe(project) | {
            "merged": n_merged,
            "label_next": reports.locate(project.data, rows),
            "label_column": project.sheets.label_name,
            "out": str(out) if len(rows) else None,
            "arguments": shlex.join([str(arguments.file), *store]),
            "warnings": said,
        }
    reports.show(report, reports.suggest_lines, as_json=arguments.json)
    return 0


def _default_sheet(project: FileProject) -> Path:
    """That is the author's last. Each author's has a name of its own."""
    arguments, author, sheets = project.arguments, project.labeler.author, project.sheets.paths()
    names = (author,) if arguments.author else (author, None)
    if earlier := [
        path for path, name in sheets.items() if name in names and ".kept-" not in path.name
    ]:
        return (
            earlier[-1].relative_to(Path.cwd())
            if earlier[-1].is_relative_to(Path.cwd())
            else earlier[-1]
        )
    ending = ".to-label.xlsx" if format_of(arguments.file) == "xlsx" else ".to-label.csv"
    plain = beside(arguments.file, ending)
    if not arguments.author and plain.resolve() not in sheets:
        return plain
    name = re.sub(r"[^\w-]+", "_", author)
    while (path := beside(arguments.file, f".{name}{ending}")).resolve() in sheets:
        name += "_"
    return path


def _set_audit(labeler: Labeler, arguments: Namespace) -> None:
    if arguments.end_audit:
        labeler.end_audit()
    goal = labeler.goal if isinstance(labeler.goal, Finish) else Finish()
    # The flag gives the size in all, so that to repeat a command does not enlarge the audit.
    with labeler.project.reading() as ledger:
        n_more = (arguments.audit or 0) - ledger.count_current_draws()
    if n_more > 0:
        labeler.audit(n_more, max_error=goal.max_error, delta=goal.delta)
    if labeler.goal is None and not labeler.project.ledger.open_audit:
        labeler.goal = goal


def _pending_audit(labeler: Labeler) -> Indices:
    with labeler.project.reading() as ledger:
        answers, record = labeler.project.answers(), ledger.open_audit
    rows = answers.positions(record.audit.drawn if record else [])
    return answers.without_copies(rows[np.isin(rows, labeler.open_rows())])


def _hand_out(project: FileProject, out: Path) -> Indices:
    """An audit's rows go out together, unless authors share them."""
    labeler, n = project.labeler, project.arguments.n
    rows = _pending_audit(labeler)
    if len(rows) == 0 or (project.arguments.author and labeler.goal):
        rows = labeler.suggest(n)
    questioned = project.sheets.questioned_rows(out)
    rows = np.append(questioned, rows[~np.isin(rows, questioned)])
    if len(rows):
        project.sheets.write(out, rows)
    return rows


def _describe(project: FileProject) -> reports.Report:
    labeler, goal, changes = project.labeler, project.labeler.goal, project.labeler.changes
    progress, n_pending, accepted = labeler.progress(), len(_pending_audit(labeler)), None
    if (record := labeler.project.ledger.open_audit) and not n_pending:
        max_error = goal.max_error if isinstance(goal, Finish) else record.audit.max_error
        accepted = labeler.accept(max_error, record.delta)
    is_done, forecast = labeler.is_done, labeler.remaining() if goal else None
    disputed = labeler.doubtful(len(labeler.project.numbers), odds=DISPUTED_BELOW)
    return {
        "file": str(project.arguments.file),
        "project": str(project.path),
        "rows": len(labeler.project.numbers),
        "changes": {"new": len(changes.new), "gone": changes.n_gone, "edited": len(changes.edited)},
        "classes": progress.counts,
        "conflicts": reports.locate(project.data, labeler.conflicts()),
        "progress": str(progress),
        "settled": progress.is_settled,
        "disputed": reports.locate(project.data, disputed),
        "audit_pending": n_pending,
        "audit": accepted and str(accepted),
        "accepted": accepted and len(accepted.rows),
        "goal": goal and vars(goal),
        "done": is_done,
        "remaining": None if forecast is None else int(forecast),
        "statement": str(labeler.result()) if is_done else None,
        "forecast": None if forecast is None else reports.with_flags(str(forecast)),
    }
