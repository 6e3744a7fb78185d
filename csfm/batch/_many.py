"""fit_many."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias, TypeVar, overload

import joblib
import sklearn
from sklearn.base import clone
from tqdm.auto import tqdm

from csfm._base import check_flag, read_memory_limit, warn
from csfm.batch._checkpoint import Checkpoint
from csfm.batch._dispatch import run_all
from csfm.batch._shares import Share
from csfm.batch._task import Outcome, Task, detached

Name = TypeVar("Name", bound=Hashable)
Estimator = TypeVar("Estimator")
Fit: TypeAlias = (
    tuple[Estimator, Any] | tuple[Estimator, Any, Any] | tuple[Estimator, Any, Any, Any]
)
Job: TypeAlias = Fit[Estimator] | Callable[[], Fit[Estimator]]


@overload
def fit_many(  # type: ignore[overload-overlap]
    jobs: Mapping[Name, Job[Estimator]],
    *,
    n_jobs: int | None = ...,
    memory_limit: int | str | None = ...,
    checkpoint: str | os.PathLike[str] | None = ...,
    verbose: bool = ...,
) -> dict[Name, Estimator | Exception]: ...
@overload
def fit_many(
    jobs: Iterable[Job[Estimator]],
    *,
    n_jobs: int | None = ...,
    memory_limit: int | str | None = ...,
    checkpoint: str | os.PathLike[str] | None = ...,
    verbose: bool = ...,
) -> list[Estimator | Exception]: ...
def fit_many(
    jobs: Iterable[Any],
    *,
    n_jobs: int | None = -1,
    memory_limit: int | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    verbose: bool = False,
) -> dict[Any, Any] | list[Any]:
    """Fit many estimators side by side, sharing the cores and one memory limit.

    Fits that release the GIL run on threads, and the rest in joblib's processes. Under
    ``with joblib.parallel_config(backend="dask")``, the same call runs on a cluster. Each job's
    warnings are raised in the caller, with the job's name or position.

    Parameters
    ----------
    jobs : iterable, or dict of named jobs
        Each is ``(estimator, X, y)``, ``(estimator, X, y, sample_weight)`` or ``(estimator, X)``,
        or a function of no arguments that returns one of these and is called in the worker. Jobs
        are taken from the iterable as workers come free. A clone of each estimator is fitted.
    n_jobs : int or None, default=-1
        The number of fits at a time, as in joblib: -1 is one for each core.
    memory_limit : int or str, default=None
        For all the fits that run at one time; each gets an equal part. None is half the machine's
        memory, or half of each Dask worker's.
    checkpoint : str or path, default=None
        A folder in which each model is saved as soon as it is fitted. A job whose arguments and
        data match a saved model is loaded instead of fitted.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    list or dict
        For each job, in order, the fitted estimator or the exception that the job raised. A dict
        of jobs gives a dict with the same keys.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from csfm import MarginClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> fit_many({C: (MarginClassifier(C=C), X, y) for C in (10, -1)})
    {10: MarginClassifier(C=10), -1: ValueError('C must be a finite number above 0; got -1.')}
    """
    batch = Batch(jobs, n_jobs, memory_limit, verbose)
    if checkpoint is None:
        outcomes = {task.position: outcome for task, outcome in batch.run(_fit)}
    else:
        outcomes = _resume_or_fit_all(batch, Checkpoint.open(checkpoint))
    names = list(jobs) if isinstance(jobs, Mapping) else range(len(outcomes))
    results = [_result_after_warning(name, outcomes[index]) for index, name in enumerate(names)]
    return dict(zip(names, results, strict=True)) if isinstance(jobs, Mapping) else results


class Batch:
    """Jobs of any kind, and the workers and memory that they share."""

    def __init__(
        self, jobs: Iterable[Any], n_jobs: int | None, memory_limit: object, verbose: bool
    ) -> None:
        check_flag("verbose", verbose)
        self._jobs = jobs.values() if isinstance(jobs, Mapping) else jobs
        self._total = len(jobs) if isinstance(jobs, Sized) else None
        self.n_workers = _count_workers(n_jobs, self._total)
        nbytes = None if memory_limit is None else read_memory_limit(memory_limit)
        self._share = Share.among(self.n_workers, nbytes)
        self._verbose = verbose

    def run(self, work: Callable[[Any], Any]) -> Iterator[tuple[Task, Outcome]]:
        """Call ``work`` on each job, and yield the outcomes as they come."""
        config = sklearn.get_config()
        tasks = (Task(i, work, job, self._share, config) for i, job in enumerate(self._jobs))
        return self.run_tasks(tasks, self._total)

    def run_tasks(self, tasks: Iterator[Task], total: int | None) -> Iterator[tuple[Task, Outcome]]:
        n_failed = 0
        bar = tqdm(total=total, desc="fit_many", unit="fit", disable=not self._verbose)
        with bar, closing(run_all(tasks, self.n_workers, total)) as finished:
            for task, outcome in finished:
                if isinstance(outcome.result, Exception):
                    n_failed += 1
                    bar.set_postfix(failed=n_failed, refresh=False)
                bar.update()
                yield task, outcome


def _fit(job: object) -> Any:
    estimator, data, fit_params = _unpack(job)
    estimator.fit(*data, **fit_params)
    return estimator


def _resume_or_fit(checkpoint: Checkpoint, repeat: int, job: object) -> tuple[Any, str | None]:
    return checkpoint.resume_or_fit(*_unpack(job), repeat)


def _resume_or_fit_all(batch: Batch, checkpoint: Checkpoint) -> dict[int, Outcome]:
    """Identical jobs, which may be meant to differ by chance, must not share one saved model.

    Only the workers see a job's data. So such jobs are found afterwards, and run again as
    numbered repeats.
    """
    outcomes: dict[int, Outcome] = {}
    positions, repeated = defaultdict(list), {}

    def record(outcome: Outcome) -> str | None:
        is_failed = isinstance(outcome.result, Exception)
        result, digest = (outcome.result, None) if is_failed else outcome.result
        outcomes[outcome.position] = replace(outcome, result=result)
        return digest

    for task, outcome in batch.run(partial(_resume_or_fit, checkpoint, 0)):
        if digest := record(outcome):
            positions[digest].append(task.position)
            if len(positions[digest]) > 1:
                repeated[digest] = task
    repeats = [
        replace(task, position=position, work=partial(_resume_or_fit, checkpoint, repeat))
        for digest, task in repeated.items()
        for repeat, position in enumerate(sorted(positions[digest]))
    ]
    if repeats:
        for _, outcome in batch.run_tasks(iter(repeats), len(repeats)):
            record(outcome)
    return outcomes


def _unpack(job: object) -> tuple[Any, Sequence[Any], dict[str, Any]]:
    """Return a clone of the estimator, its X and y, and the other arguments of its fit."""
    job = job() if callable(job) and not hasattr(job, "fit") else job
    match job:
        case [estimator, *data] if hasattr(estimator, "fit") and 1 <= len(data) <= 3:
            return clone(estimator), data[:2], {"sample_weight": data[2]} if data[2:] else {}
    raise TypeError(
        f"A job must be (estimator, X, y), or a function that returns that; got {job!r:.60}."
    )


def _result_after_warning(name: Hashable, outcome: Outcome) -> Any:
    try:
        for category, message in outcome.warnings:
            warn(f"Job {name!r}: {message}", category)
    except Warning as error:  # The caller's filter makes it an error, which is this job's alone.
        return outcome.result if isinstance(outcome.result, Exception) else detached(error)
    return outcome.result


def _count_workers(n_jobs: object, total: int | None) -> int:
    is_integer = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if not (n_jobs is None or (is_integer and n_jobs != 0)):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all; got {n_jobs!r}.")
    n_workers: int = joblib.effective_n_jobs(n_jobs)
    return max(1, n_workers if total is None else min(n_workers, total))
