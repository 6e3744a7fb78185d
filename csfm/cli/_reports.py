"""Reports, as data for --json and as text for people."""

import json
import sys
import textwrap
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from csfm._base import Array, Indices
from csfm.auto import DISPUTED_BELOW, AutoClassifier, Learner
from csfm.datasets import CATEGORY, NUMBER, Dataset, Layout
from csfm.encoders import advise_on_images, advise_on_prose, count_strands

Report: TypeAlias = dict[str, Any]
WIDTH, MARGIN, MAX_SHOWN = 100, 16, 20
TITLES = {
    **{NUMBER: "Numbers", CATEGORY: "Categories", "date": "Dates", "duration": "Durations"},
    **{
        "prose": "Prose",
        "image": "Images",
        "sequence": "Sequences",
        "vector": "Vectors",
        "guess": "Guesses",
    },
}
GLUE = "\N{NO-BREAK SPACE}"  # keeps an item of a list on one line


def describe_data(arguments: Namespace, data: Dataset) -> Report:
    labels, layout = data.labels, data.layout
    return {
        "file": str(arguments.file),
        "kind": layout.kind,
        "rows": labels.n_rows,
        "rows_held": len(labels.y),
        "labeled": labels.n_labeled,
        "unlabeled": sum(labels.unlabeled.values()),
        "unlabeled_by": labels.unlabeled,
        "labels_from": data.target,
        "classes": labels.counts,
        "columns": {feature.column: feature.role for feature in layout.features},
        "left_out": data.left_out,
        "n_features": None if layout.kind == "sequences" else data.X.shape[1],
        "advice": _advise(arguments, data),
        "missing_cells": count_missing(data.X, layout),
        "method": arguments.method,
        "seed": arguments.seed,
        "save": arguments.save and str(arguments.save),
    }


def _advise(arguments: Namespace, data: Dataset) -> list[str]:
    kinds, advice = set(data.kinds.values()), []
    if "prose" in kinds and not arguments.text_model:
        advice.append(advise_on_prose("--text-model "))
    if "image" in kinds and not arguments.image_model:
        advice.append(advise_on_images("--image-model "))
    if data.layout.kind == "sequences" and not arguments.both_strands and count_strands(data.X):
        advice.append("If the reads may come from either strand of the DNA, pass --both-strands.")
    return advice


def count_missing(X: Any, layout: Layout) -> int:
    def n_empty(cells: Any) -> int:
        return sum(isinstance(cell, str) and not cell for cell in cells.tolist())

    return sum(
        int(X[f.column].isna().sum()) + (0 if f.role == NUMBER else n_empty(X[f.column]))
        for f in layout.features
        if f.role not in ("guess", "confidence")
    )


def describe_predictions(data: Dataset, predicted: Array, estimator: Any) -> Report:
    is_labeled = data.labels.is_labeled
    if isinstance(estimator, AutoClassifier):
        disputed = Learner.mistakes(estimator, DISPUTED_BELOW)
    else:  # The other methods hold no label out.
        disputed = np.flatnonzero(is_labeled & (predicted != data.labels.y))
    counts = Counter(predicted[~is_labeled].tolist())
    return {
        "predicted": {name: counts[name] for name in data.labels.counts},
        "disputed": locate(data, disputed),
    }


def locate(data: Dataset, rows: Indices) -> list[Report]:
    """Say where rows are: ``index`` counts the rows of data from 0, and ``place`` is for people."""
    return [
        {
            "index": int(data.sample.positions[row]) if data.sample else row,
            "place": f"{data.source.unit} {data.rows.lines[row]}",
            "id": data.identify(row),
        }
        for row in rows.tolist()
    ]


def show(report: Report, lines: Callable[[Report], Iterator[str]], *, as_json: bool) -> None:
    text = json.dumps(report, indent=2) if as_json else "\n".join(lines(report))
    # The outputs are written by now, so a terminal that lacks a letter must not fail the command.
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def fit_lines(report: Report) -> Iterator[str]:
    yield from _data_lines(report)
    if report["unlabeled"]:
        yield entry("Predicted", f"{_counts(report['predicted'])}, among the unlabeled rows")
    else:
        yield entry("Unlabeled rows", "none; --target and --unlabeled say how to find them")
    if effect := report["unlabeled_effect"]:
        sampled = " sampled" * (effect["compared"] < report["unlabeled"])
        yield entry(
            "Unlabeled rows",
            f"changed {effect['changed']:,} of {effect['compared']:,}{sampled} predictions, "
            "against the same method on the labeled rows alone",
        )
    if report["disputed"]:
        yield entry(
            "Check", f"the model disagrees with the label of {_list_rows(report['disputed'])}"
        )
    if report["label_next"]:
        yield entry("Label next", _list_rows(report["label_next"]))
    yield from (entry("Advice", advice) for advice in report["advice"])
    if report["statement"]:
        yield entry("Statement", report["statement"])
    written = [report[key] for key in ("out", "save") if report[key]]
    yield entry("Wrote", ", ".join(written) or "nothing; --out keeps the rows, --save the model")


def suggest_lines(report: Report) -> Iterator[str]:
    n_labeled = sum(report["classes"].values())
    yield entry("Rows", f"{report['rows']:,}, with {n_labeled:,} labels to train on")
    if report["merged"]:
        yield entry("Merged", f"{report['merged']:,} answers, into {report['project']}")
    if n_labeled:
        yield entry("Labels", _counts(report["classes"]))
    if report["conflicts"]:
        yield entry("Conflicts", f"authors disagree on {_list_rows(report['conflicts'])}")
    if report["disputed"]:
        yield entry(
            "Check", f"the model disagrees with the label of {_list_rows(report['disputed'])}"
        )
    if report["audit"]:
        yield entry("Audit", report["audit"])
    if report["done"]:
        yield entry("Done", report["statement"])
    else:
        yield entry("Progress", f"{report['progress']} {report['forecast'] or ''}")
    if report["out"]:
        kind = "rows of the audit" if report["audit_pending"] else "rows"
        yield entry(
            "Wrote",
            f"{report['out']}, with {len(report['label_next']):,} {kind}. Fill in its column "
            f"{report['label_column']!r} (? skips a row), save it, and run this again.",
        )
    elif not report["done"]:
        yield entry("Wrote", "no sheet, since every row is labeled or skipped")
    if report["done"] or report["audit"] or not report["out"]:
        yield "To finish".ljust(MARGIN) + f"csfm fit {report['arguments']} --out FILE --final"
        yield "For a report".ljust(MARGIN) + f"csfm report {report['arguments']}"


def classes_lines(report: Report) -> Iterator[str]:
    width = max(map(len, report["classes"]), default=0)
    for name, count in report["classes"].items():
        yield f"{name:{width}}  {count:7,}  {report['descriptions'].get(name, '')}".rstrip()
    if not report["classes"]:
        yield "There is no class yet."
    if report["reopened"]:
        yield f"{report['reopened']:,} rows are open again, and will be asked first."


def with_flags(text: str) -> str:
    """Put the library's advice in the command's words."""
    return text.replace("text_model=", "--text-model ").replace("image_model=", "--image-model ")


def certificate_lines(report: Report) -> Iterator[str]:
    yield from _data_lines(report)
    n_wrong = round(report["held_out_error"] * report["held_out"])
    yield entry("Held out", f"{report['held_out']:,} labels, of which {n_wrong:,} were missed")
    if report["save"]:
        yield entry("Wrote", report["save"])
    yield f"\n{report['statement']}"


def batch_lines(report: Report) -> Iterator[str]:
    table = [["job", "status", "rows", "labeled", "classes", "result"]]
    for job in report["jobs"]:
        if job["status"] == "done":
            counts = [f"{n:,}" for n in (job["rows"], job["labeled"], len(job["classes"]))]
            table.append([job["name"], "done", *counts, _counts(job["predicted"], 4)])
        else:
            table.append([job["name"], "failed", "", "", "", job["error"]])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "  ".join(map(str.ljust, row, widths)).rstrip().replace(GLUE, " ")
    yield f"{len(report['jobs']) - report['failed']:,} done, {report['failed']:,} failed"


def _data_lines(report: Report) -> Iterator[str]:
    markers = [
        f"{count:,} marked {marker}" if marker else f"{count:,} empty"
        for marker, count in report["unlabeled_by"].items()
    ]
    yield entry(
        "Rows",
        f"{report['rows']:,}: {report['labeled']:,} labeled, {report['unlabeled']:,} unlabeled"
        + (f" ({_some(markers)})" if markers else ""),
    )
    if report["rows_held"] < report["rows"]:
        yield entry("Learned from", f"{report['rows_held']:,} rows, to keep within --memory-limit")
    if report["classes"]:
        yield entry("Labels", f"{_counts(report['classes'])}, from {report['labels_from']}")
    for role, title in TITLES.items():
        if names := [name for name, other in report["columns"].items() if other == role]:
            yield entry(title, _some(names))
    if report["kind"] == "sparse":
        yield entry("Features", f"{report['n_features']:,}")
    by_reason = defaultdict(list)
    for name, reason in report["left_out"].items():
        by_reason[reason].append(name)
    if by_reason:
        yield entry("Left out", "; ".join(f"{_some(n)} ({why})" for why, n in by_reason.items()))
    if report["missing_cells"]:
        yield entry("Missing cells", f"{report['missing_cells']:,}")
    yield entry("Method", f"{report['method']}, seed {report['seed']}")


def entry(title: str, text: str) -> str:
    lines = textwrap.wrap(text, WIDTH - MARGIN, break_long_words=False, break_on_hyphens=False)
    return title.ljust(MARGIN) + ("\n" + " " * MARGIN).join(lines).replace(GLUE, " ")


def _some(items: Sequence[str], most: int = MAX_SHOWN) -> str:
    shown = (item.replace(" ", GLUE) for item in items[:most])
    return ", ".join(shown) + f" and {len(items) - most:,} more" * (len(items) > most)


def _counts(counts: Mapping[str, int], most: int = MAX_SHOWN) -> str:
    return _some([f"{name}: {count:,}" for name, count in counts.items()], most)


def _list_rows(rows: list[Report]) -> str:
    return _some([row["place"] + f" ({row['id']!s:.40})" * bool(row["id"]) for row in rows], 10)
