"""``csfm batch``: a TOML list of jobs, each of which holds the flags of ``csfm fit``."""

import os
import sys
import tomllib
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from csfm._base import read_n_threads
from csfm.batch import Batch, Checkpoint
from csfm.cli import _reports as reports
from csfm.cli._arguments import Parser, add_fit_arguments
from csfm.cli._fit import fit_file
from csfm.cli._messages import blaming, describe
from csfm.cli._methods import check_resources
from csfm.cli._outputs import check_distinct


def run(arguments: Namespace) -> int:
    check_resources(arguments)
    with blaming(arguments.jobs):
        # Workers keep the folder that they started in.
        jobs = read_jobs(arguments.jobs.absolute())
        check_distinct(
            [arguments.jobs, *(path for job in jobs for path in (job.file, job.labels))],
            [path for job in jobs for path in (job.out, job.save)],
        )
    checkpoint = Checkpoint.open(arguments.checkpoint or arguments.jobs.with_suffix(".checkpoint"))
    n_threads = read_n_threads(arguments.threads)
    with threadpool_limits(n_threads, "csfm"):
        batch = Batch(jobs, n_threads, arguments.memory_limit, verbose=sys.stderr.isatty())
    results = {task.position: done.result for task, done in batch.run(partial(_run, checkpoint))}
    rows = [_row(job, results[position]) for position, job in enumerate(jobs)]
    n_failed = sum(row["status"] == "failed" for row in rows)
    reports.show({"jobs": rows, "failed": n_failed}, reports.batch_lines, as_json=arguments.json)
    return 1 if n_failed else 0


def _run(checkpoint: Checkpoint, job: Namespace) -> reports.Report:
    """Do all of ``csfm fit`` in a worker, within its share of the threads and the memory."""
    return fit_file(job, fit=checkpoint.fit, prefix=f"{job.name}: ")


def _row(job: Namespace, result: reports.Report | Exception) -> reports.Report:
    if isinstance(result, Exception):
        return {"name": job.name, "status": "failed", "error": describe(result)}
    return {"name": job.name, "status": "done", **result}


def read_jobs(path: Path) -> list[Namespace]:
    try:
        defaults = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise ValueError("The file is not UTF-8 text, as TOML must be.") from None
    tables = defaults.pop("job", None)
    if not (isinstance(tables, list) and tables and all(isinstance(t, dict) for t in tables)):
        raise ValueError("There is no job. Begin each with a line [[job]].")
    parser = Parser(prog="csfm fit")
    add_fit_arguments(parser)
    jobs = []
    for number, table in enumerate(tables, 1):
        try:
            jobs.append(_read_job(parser, _dashed(defaults) | _dashed(table), path.parent))
        except ValueError as error:
            raise ValueError(f"Job {number}: {error}") from None
    return jobs


def _dashed(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in table.items()}


def _read_job(parser: Parser, table: dict[str, Any], folder: Path) -> Namespace:
    file = table.pop("file", None)
    if not isinstance(file, str):
        raise ValueError('It needs a line such as file = "rows.csv".')
    name = str(table.pop("name", file))
    words = [word for key, value in table.items() for word in _as_flags(parser, key, value)]
    job = parser.parse_args(
        [*words, "--", file], Namespace(name=name, threads=None, memory_limit=None)
    )
    for key, value in vars(job).items():
        if isinstance(value, Path):
            # Unlike Path's, this leaves alone a name that begins with ~ and is no user's.
            setattr(job, key, folder / os.path.expanduser(value))
    return job


def _as_flags(parser: Parser, key: str, value: Any) -> list[str]:
    defaults = _dashed(vars(parser.parse_args(["file"])))
    if key not in defaults:
        raise ValueError(f"{key!r} is not one of name, {', '.join(defaults)}.")
    is_switch, is_repeatable = isinstance(defaults[key], bool), isinstance(defaults[key], list)
    values = value if is_repeatable and isinstance(value, list) else [value]
    if not all(type(item) in ((bool,) if is_switch else (str, int, float)) for item in values):
        wanted = "true or false" if is_switch else "text or a number"
        raise ValueError(f"{key} must be {wanted}; got {value!r}.")
    return [f"--{key}"] * value if is_switch else [f"--{key}={item}" for item in values]
