"""``csfm suggest``."""

from argparse import Namespace

from csfm.auto._reasons import find_disputed
from csfm.cli import _reports as reports
from csfm.cli._messages import saying_warnings
from csfm.cli._methods import check_resources
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import Project, beside
from csfm.cli._sheets import check_sheet_name
from csfm.io._options import format_of
from csfm.labeling._session import start_audit


def run(arguments: Namespace) -> int:
    check_resources(arguments)
    with saying_warnings() as said:
        project = Project.read(arguments)
        journal = project.journal
        with journal.writing():
            extension = ".xlsx" if format_of(arguments.file) == "xlsx" else ".csv"
            out = arguments.out or journal.sheet or beside(arguments.file, f".to-label{extension}")
            check_sheet_name(out)
            check_distinct([arguments.file, arguments.labels, journal.path], [out])
            check_writable(out, None)
            n_merged = project.merge_sheets(out)
            report = _next_round(project, arguments)
            rows = report.pop("positions")
            project.write_sheet(out, rows)
        report |= {
            "file": str(arguments.file),
            "merged": n_merged,
            "journal": str(journal.path),
            "label_next": reports.locate(project.data, rows),
            "label_column": project.label_name,
            "out": str(out) if len(rows) else None,
            "warnings": said,
        }
    reports.show(report, reports.suggest_lines, as_json=arguments.json)
    return 0


def _next_round(project: Project, arguments: Namespace) -> reports.Report:
    journal, answers = project.journal, project.journal.answers
    if arguments.end_audit and answers.audit:
        journal.add("end_audit")
    labeler = project.labeler()
    # The flag gives the size in all, so that to repeat a command does not enlarge the audit.
    n_more = (arguments.audit or 0) - len(answers.drawn) * answers.is_audit_current
    if n_more > 0:
        start_audit(labeler, journal, n_more, arguments.max_error, arguments.delta)
    pending = answers.pending[~answers.is_skipped[answers.pending]]
    result = None if len(pending) else project.answered().accepted
    progress = labeler.progress()
    disputed = find_disputed(labeler.classifier_) if len(progress.counts) > 1 else pending[:0]
    return {
        "rows": len(answers.codes),
        "classes": progress.counts,
        "progress": str(progress),
        "settled": progress.is_settled,
        "disputed": reports.locate(project.data, disputed),
        "audit_pending": len(pending),
        "audit": result and str(result),
        "accepted": result and len(result.rows),
        "positions": pending if len(pending) else labeler.suggest(arguments.n),
    }
