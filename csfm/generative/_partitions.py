"""Running a model's methods where its rows lie: in this process, or on each Dask partition."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from csfm._base import Indices, first_row, for_a_task, open_context, whole_rows
from csfm._native.runtime import Context

Task: TypeAlias = Callable[..., Any]


class Partitions:
    """A Dask array as a model reads it. On a cluster, each partition is read once and stays there.

    Whatever a worker holds can be made again from the array, so a worker may die in mid-fit.
    """

    def __init__(self, model: Any, X: Any) -> None:
        self._X, self._reader = whole_rows(X), for_a_task(model)
        self.shape: tuple[int, int] = self._X.shape
        self.sizes: tuple[int, ...] = self._X.chunks[0]

    @classmethod
    def read(cls, model: Any, X: Any, *, reset: bool) -> Self:
        """Let the model learn or check its columns on the first row."""
        model._read(first_row(X), reset=reset)
        return cls(model, X)

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self._reader, self._X[rows])

    def take(self, rows: Indices) -> Any:
        return self._reader._read(self._X[rows].compute(), reset=False)

    def split(self, values: Any) -> list[Any]:
        """Cut an array with an element for each row as the rows are cut."""
        return np.split(values, np.cumsum(self.sizes)[:-1])

    @cached_property
    def parts(self) -> Sequence[Any]:
        import dask

        reader, read = dask.delayed(self._reader, traverse=False), dask.delayed(_read)
        parts = [read(reader, rows) for rows in self._X.to_delayed(optimize_graph=False).ravel()]
        # Without a cluster the array may be larger than memory, so every pass reads it again.
        return dask.persist(*parts) if dask.base.get_scheduler() else parts


def delay(task: Task, model: Any, shared: tuple[Any, ...], *each: Sequence[Any]) -> list[Any]:
    """Return a lazy task(model, context, *an element of each, *shared) for every partition."""
    import dask

    # The copy keeps later changes from a task that is run again.
    given = dask.delayed(deepcopy((task, for_a_task(model), shared)), traverse=False)
    return [dask.delayed(_call)(given, *elements) for elements in zip(*each, strict=True)]


def on_rows(context: Context, model: Any, task: Task, data: Any, *shared: Any) -> list[Any]:
    """Return task(model, context, rows, *shared) for each partition. Data in memory is one."""
    if not isinstance(data, Partitions):
        return [task(model, context, data, *shared)]
    import dask

    return list(dask.compute(*delay(task, model, shared, data.parts)))


def sample_for(data: Any, choose_rows: Callable[..., Indices], *arguments: int) -> Any:
    """Return the data for a function that samples it: of partitions, only that sample."""
    if not isinstance(data, Partitions):
        return data
    return data.take(choose_rows(*data.shape, *arguments))


def _read(model: Any, partition: Any) -> Any:
    data = model._read(partition, reset=False)
    # An array that came over the network lies at any address, and each pass would copy it.
    return np.require(data, requirements="A") if isinstance(data, np.ndarray) else data


def _call(given: tuple[Task, Any, tuple[Any, ...]], *elements: Any) -> Any:
    task, model, shared = given
    with open_context(model) as context:
        return task(model, context, *elements, *shared)
