"""The commands and their flags."""

import argparse
import io
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import csfm
from csfm.io import EXTENSIONS, SPACES, Options

EXAMPLES = {
    "fit": """
  csfm fit patients.csv --out labeled.csv --save model.csfm
  csfm fit survey.xlsx --target answer --ignore comment --out labeled.xlsx
  csfm fit photos/ --image-model facebook/dinov2-small --out labeled.csv
  csfm fit proteins.fasta --labels known.tsv --method sfm --json""",
    "suggest": """
  csfm suggest tickets.csv -n 20
  csfm suggest tickets.csv --author north --id ticket --max-error 0.02
  csfm suggest papers.ris --find relevant --recall 0.95""",
    "classes": """
  csfm classes tickets.csv --rename "pin change=pin_change"
  csfm classes tickets.csv --split other --add "fraud=a payment that the customer did not make\"""",
    "report": """
  csfm report tickets.csv --out report.html""",
    "label": """
  csfm label tickets.csv
  csfm label photos/ --classes cat,dog --image-model facebook/dinov2-small""",
    "predict": """
  csfm predict model.csfm new.csv --out labeled.csv
  csfm predict model.csfm new.svm.gz | head""",
    "export": """
  csfm export model.csfm patients.csv --out model.onnx""",
    "certify": """
  csfm certify patients.csv --delta 0.01 --save certified.csfm""",
    "batch": """
  csfm batch jobs.toml --threads 4""",
}
JOBS_EXAMPLE = """

jobs.toml holds the flags of `csfm fit`; those above the first job apply to all:
  seed = 1
  [[job]]
  file = "patients.csv"
  out = "labeled.csv"
  [[job]]
  file = "proteins.fasta"
  save = "proteins.csfm"
"""


class UsageError(ValueError):
    pass


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        # An abbreviation that works today would break when a flag is added.
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def make_parser() -> Parser:
    parser = Parser(
        prog="csfm",
        description="Label the rest of a file in which a few rows are labeled.",
        epilog="examples:" + "".join("\n" + lines.splitlines()[1] for lines in EXAMPLES.values()),
    )
    parser.add_argument("--version", action="version", version=f"csfm {csfm.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, more: str = "") -> Parser:
        epilog = f"examples:{EXAMPLES[name]}{more}"
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    fit = add_command("fit", "train on a partly labeled file, and label its rows")
    add_fit_arguments(fit)
    _add_running(fit)

    suggest = add_command(
        "suggest", "write a sheet of rows to label, and merge the last one's answers"
    )
    _add_suggesting(suggest)
    _add_running(suggest)

    label = add_command("label", "label rows in a browser, one key a row")
    _add_labeling(label)
    _add_running(label, has_report=False)

    classes = add_command("classes", "list, add, rename, merge or split a project's classes")
    _add_files(classes)
    for flag, metavar, meaning in (
        ("--add", "NAME[=DESCRIPTION]", "offer a class, or describe one"),
        ("--rename", "OLD=NEW", "onto a known class, it merges the two"),
        ("--split", "NAME", "ask for a class's rows again"),
    ):
        meaning = f"{meaning} (repeatable)"
        classes.add_argument(flag, action="append", default=[], metavar=metavar, help=meaning)

    report = add_command("report", "write a page that says what a project's labels are worth")
    _add_files(report)
    report.add_argument("--out", type=Path, metavar="FILE", help="(default: NAME.report.html)")
    for command in (classes, report):
        _add_project(command)
        _add_running(command)

    predict = add_command("predict", "label the rows of a file with a saved model")
    predict.add_argument("model", type=Path, metavar="MODEL", help="from `csfm fit --save`")
    _add_files(predict, out="by default, standard output")
    _add_reading(predict)
    _add_running(predict, has_report=False)

    export = add_command("export", "distill a saved model on a file's rows, and write it as ONNX")
    export.add_argument("model", type=Path, metavar="MODEL", help="from `csfm fit --save`")
    _add_files(export)
    export.add_argument("--out", type=Path, required=True, metavar="FILE", help="the .onnx file")
    _add_seed(export.add_argument)
    _add_reading(export)
    _add_running(export)

    certify = add_command("certify", "train on half the labels, and bound the error on new rows")
    _add_files(certify)
    _add_delta(certify.add_argument, 0.05)
    _add_training(certify)
    _add_reading(certify)
    _add_running(certify)

    batch = add_command("batch", "run a list of fits side by side, resumably", JOBS_EXAMPLE)
    batch.add_argument("jobs", type=Path, metavar="JOBS.toml")
    batch.add_argument(
        "--checkpoint",
        type=Path,
        metavar="FOLDER",
        help="where finished fits are kept (default: JOBS.checkpoint)",
    )
    _add_running(batch)
    return parser


def add_fit_arguments(parser: Parser) -> None:
    """Add all that a job of `csfm batch` may also say."""
    _add_files(parser, out="by default, only the report is printed")
    add = parser.add_argument
    add("--final", action="store_true", help="also write each row's final label and its source")
    _add_probabilities(parser)
    _add_store(add)
    meaning = "of all the rows, if you know them (default: estimated)"
    add("--class-shares", metavar="A=0.9,B=0.1", help=meaning)
    meaning = "how much each class matters, or `balanced` (default: 1 each)"
    add("--class-weights", metavar="A=1,B=5", help=meaning)
    _add_training(parser)
    _add_sources(parser.add_argument_group("ids, guesses and several labels").add_argument)
    _add_reading(parser)


def _add_suggesting(parser: Parser) -> None:
    _add_files(parser)
    add = parser.add_argument
    add("-n", type=_count, default=20, metavar="N", help="how many rows (default: 20)")
    meaning = "the sheet: .csv, .tsv or .xlsx (default: the last one, or NAME.to-label.csv)"
    add("--out", type=Path, metavar="FILE", help=meaning)
    _add_goal(parser)
    add = parser.add_argument_group("a fixed audit, in place of a goal").add_argument
    add("--audit", type=_count, metavar="N", help="freeze the model, and test it on N rows in all")
    add("--end-audit", action="store_true", help="give the audit up, and train on its answers")
    _add_project(parser)


def _add_labeling(parser: Parser) -> None:
    _add_files(parser, out="by default, the page's export goes to NAME.labeled.csv")
    _add_probabilities(parser)
    add = parser.add_argument
    port = _checked(int, lambda port: 0 <= port < 2**16, "a whole number from 0 to 65535")
    add("--port", type=port, default=0, metavar="N", help="(default: any that is free)")
    add("--no-browser", action="store_true", help="only print the page's address")
    _add_goal(parser)
    _add_project(parser)


def _add_goal(parser: Parser) -> None:
    group = parser.add_argument_group("the goal")
    add = group.add_mutually_exclusive_group().add_argument
    meaning = "finish the file, with at most this share of its labels wrong (default: 0.05)"
    add("--max-error", type=_share, metavar="SHARE", help=meaning)
    add("--find", metavar="CLASS", help="search for the rows of one class instead")
    add = group.add_argument
    add("--recall", type=_share, metavar="SHARE", help="of them, to be found (default: 0.95)")
    _add_delta(add, None)
    meaning = "classes to offer from the start; with --text-model, their names give first guesses"
    add("--classes", type=lambda text: text.split(","), default=[], metavar="A,B", help=meaning)


def _add_project(parser: Parser) -> None:
    remembered = "It remembers the goal, and the flags for columns, models and reading."
    add = parser.add_argument_group("the project", remembered).add_argument
    _add_store(add)
    add("--author", metavar="NAME", help="who answers (default: your login name)")
    meaning = "of each author's rows, repeats another's to measure their agreement (default: 0)"
    add("--overlap", type=_share, metavar="SHARE", help=meaning)
    add("--forget", action="store_true", help="drop the remembered flags, but for --target")
    add("--trust-journal", action="store_true", help="take an old journal's answers by position")
    _add_sources(add)
    _add_training(parser, is_for_labeler=True)
    _add_reading(parser)


def _add_store(add: Callable[..., object]) -> None:
    add("--store", type=Path, metavar="FILE", help="the project (default: FILE.csfm-project)")


def _add_sources(add: Callable[..., object]) -> None:
    add("--id", metavar="COLUMN", help="names each row (default: one that is found, or the cells)")
    meaning = "another source's answers, such as an LLM's (repeatable)"
    add("--guesses", action="append", default=[], metavar="COLUMN[:CONFIDENCE]", help=meaning)
    add("--multi-label", metavar="SEPARATOR", help="a row may have several classes, parted by this")


def _add_probabilities(parser: Parser) -> None:
    meaning = "also write each class's probability"
    parser.add_argument("--probabilities", action="store_true", help=meaning)


def _add_seed(add: Callable[..., object]) -> None:
    seed = _checked(int, lambda seed: 0 <= seed < 2**32, "a whole number from 0 to 4294967295")
    add("--seed", type=seed, default=0, metavar="N", help="(default: 0)")


def _add_delta(add: Callable[..., object], default: float | None) -> None:
    wanted = "above 0 and at most 0.5 (0.05 is 95% confidence)"
    delta = _checked(float, lambda delta: 0 < delta <= 0.5, wanted)
    meaning = "the chance that the bound is wrong (default: 0.05)"
    add("--delta", type=delta, default=default, metavar="D", help=meaning)


def options_of(arguments: argparse.Namespace) -> Options:
    names = {field.name for field in fields(Options)}
    return Options(**{name: value for name, value in vars(arguments).items() if name in names})


def _add_files(parser: Parser, out: str | None = None) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV, TSV, text, xlsx, xls, ods, JSON, JSON Lines, RIS, ARFF, Parquet, svmlight, "
        "FASTA, .npy or .npz, or a folder of images, .txt or Parquet files; text may be gzipped",
    )
    if out:
        parser.add_argument(
            "--out",
            type=Path,
            metavar="FILE",
            help="write the rows with their predictions to .csv, .tsv, .xlsx, .parquet, .jsonl, "
            f".ris or, for Label Studio, .json; {out}",
        )


def _add_training(parser: Parser, *, is_for_labeler: bool = False) -> None:
    add = parser.add_argument
    if is_for_labeler:
        parser.set_defaults(save=None, method="auto")
    else:
        add("--save", type=Path, metavar="MODEL", help="keep the model for `csfm predict`")
        add("--method", choices=("auto", "sfm", "margin"), default="auto", help="(default: auto)")
    _add_seed(add)

    group = parser.add_argument_group("labels and columns")
    add = group.add_mutually_exclusive_group().add_argument
    add("--target", metavar="COLUMN", help="the column of labels (default: the last)")
    add(
        "--labels",
        type=Path,
        metavar="FILE",
        help="a file of labels: one a line, or for FASTA a name and a label on each line",
    )
    group.add_argument(
        "--unlabeled",
        metavar="VALUE",
        help="the label that means unlabeled, in place of -1; with '', only an empty one does",
    )
    for flag, meaning in (
        ("--ignore", "leave a column out"),
        ("--text", "use a column, as categories"),
        ("--number", "use a column, as numbers"),
        ("--prose", "use a column, by its words"),
    ):
        group.add_argument(
            flag, action="append", default=[], metavar="COLUMN", help=f"{meaning} (repeatable)"
        )

    add = parser.add_argument_group("prose, images and sequences").add_argument
    for flag, medium in (("--text-model", "prose"), ("--image-model", "images")):
        meaning = f"a pretrained model for {medium}: a name on the Hugging Face hub, or a folder"
        add(flag, action="append", default=[], metavar="NAME", help=f"{meaning} (repeatable)")
    add("--both-strands", action="store_true", help="take DNA and its reverse complement as one")


def _add_reading(parser: Parser) -> None:
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--format", choices=list(EXTENSIONS), help="(default: by the file's extension)")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: UTF-8)")
    add(
        "--delimiter",
        type=_checked(
            _delimiter,
            lambda mark: mark == SPACES or (len(mark) == 1 and mark not in '"\r\n'),
            "one character, tab or spaces",
        ),
        metavar="CHARACTER",
        help="between cells, or `tab` or `spaces` (default: whichever of these and , ; | fits)",
    )
    meaning = "whether quotes enclose cells, or are only text (default: as the file shows)"
    add("--quotes", choices=("yes", "no"), help=meaning)
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: as the file shows)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that holds the table)")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="one more way to write a missing cell, besides NA and ? (repeatable)",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--header-row", type=_count, metavar="N", help="the line of the column names, from 1")
    add("--no-header", action="store_true", help="the columns have no names; call them 1, 2, ...")


def _add_running(parser: Parser, *, has_report: bool = True) -> None:
    add = parser.add_argument_group("running").add_argument
    if has_report:
        add("--json", action="store_true", help="print the report as JSON")
    add("--threads", type=_count, metavar="N", help="(default: all cores)")
    add(
        "--memory-limit",
        metavar="SIZE",
        help="such as 512MB; fit samples a larger file (default: half the machine's memory)",
    )


def _checked(
    convert: Callable[[str], Any], is_valid: Callable[[Any], object], wanted: str
) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            if is_valid(value := convert(text)):
                return value
        except (ValueError, LookupError):
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}; got {text!r}")

    return read


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


_count = _checked(int, lambda count: count >= 1, "a whole number of at least 1")
_share = _checked(float, lambda share: 0 < share < 1, "between 0 and 1 (0.05 is 5%)")
_encoding = _checked(str, lambda name: io.TextIOWrapper(io.BytesIO(), name), "a text encoding")
