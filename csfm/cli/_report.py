"""``csfm report``."""

from argparse import Namespace

from csfm.cli import _reports as reports
from csfm.cli._messages import saying_warnings
from csfm.cli._methods import check_resources
from csfm.cli._outputs import check_distinct
from csfm.cli._projects import FileProject, beside, has_project
from csfm.persistence import replacing

OWN_MARK = b'<meta name="generator" content="csfm">'


def run(arguments: Namespace) -> int:
    check_resources(arguments)
    out = arguments.out or (None if arguments.json else beside(arguments.file, ".report.html"))
    if out and not arguments.out and out.exists() and OWN_MARK not in out.read_bytes():
        raise ValueError(f"{out} is not a report of csfm's, and is left as it is; pass --out.")
    if arguments.file.exists() and not has_project(arguments):
        raise ValueError(f"{arguments.file} has no project yet. `csfm suggest` begins one.")
    with saying_warnings():
        project = FileProject.open(arguments, writes=False)
        check_distinct(project.inputs, [out])
        report = project.labeler.report()
    if out:
        with replacing(out) as file:
            file.write(report.to_html(f"The labels of {arguments.file.absolute().name}").encode())
    lines = [reports.entry("Statement", report.statement), reports.entry("Wrote", str(out))]
    reports.show(report.to_dict(), lambda _: iter(lines), as_json=arguments.json)
    return 0
