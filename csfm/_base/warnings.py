"""csfm's warning categories, and the one function that raises them."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

# Frames of these packages stand between the user's call and the warning.
_INNER_PACKAGES = ("csfm", "contextlib", "sklearn", "joblib")

_silenced: ContextVar[tuple[type[Warning], ...]] = ContextVar("silenced", default=())
_collected: ContextVar[list[tuple[type[Warning], str]] | None] = ContextVar(
    "collected", default=None
)


class CsfmWarning(UserWarning):
    """The base of all warnings that csfm raises."""


class DataWarning(CsfmWarning):
    """The input may not mean what its owner thinks, or a part of it was left out."""


class FitWarning(CsfmWarning, ConvergenceWarning):
    """A fit stopped at a cap, or gave a model that is probably of no use."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the line of the user's code that called csfm."""
    if issubclass(category, _silenced.get()):
        return
    if (collected := _collected.get()) is not None:
        collected.append((category, message))
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _INNER_PACKAGES:
        frame, level = frame.f_back, level + 1
    try:
        warning = category(message)
    except TypeError:  # Another library's, which cannot be made again from its text.
        warning = UserWarning(message)
    warnings.warn(warning, stacklevel=level)


@contextmanager
def silenced(category: type[CsfmWarning] = CsfmWarning) -> Iterator[None]:
    """Drop csfm's warnings in this thread. ``warnings.catch_warnings`` would affect them all."""
    token = _silenced.set((*_silenced.get(), category))
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def collecting() -> Iterator[list[tuple[type[Warning], str]]]:
    """Put each warning's category and text in a list, instead of showing it.

    Python's filters are for the whole process, so other threads than the main one collect only
    csfm's warnings.
    """
    collected: list[tuple[type[Warning], str]] = []
    if threading.current_thread() is threading.main_thread():
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = lambda text, kind, *_, **__: collected.append((kind, str(text)))
            yield collected
        return
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
