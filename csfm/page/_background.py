"""One thread for the calls that may refit, so that no key press waits for a model."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Job: TypeAlias = tuple[Callable[..., Any], tuple[Hashable, ...]]


class Background:
    """Gives the latest result of a call at once, and brings it up to date behind the caller."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._version = 0  # of the answers
        self._oldest_usable = 0
        self._wanted: dict[
            Job, int
        ] = {}  # in order, with the version at which each was last wanted
        self._results: dict[Job, tuple[int, Any]] = {}
        self._errors: dict[Callable[..., Any], str] = {}
        self._running: tuple[Job, int] | None = None
        threading.Thread(target=self._work, name="csfm-page", daemon=True).start()

    @property
    def is_working(self) -> bool:
        with self._changed:
            return bool(self._wanted or self._running)

    @property
    def errors(self) -> list[str]:
        with self._changed:
            return sorted(set(self._errors.values()))

    def latest(self, call: Callable[..., T], *arguments: Hashable, once: bool = False) -> T | None:
        """Return None if there is no result yet. With ``once``, an old result will do."""
        job = call, arguments
        with self._changed:
            version, result = self._results.get(job, (-1, None))
            is_usable = version >= self._oldest_usable
            is_current = version == self._version or (once and is_usable)
            if not is_current and self._running != (job, self._version):
                self._wanted[job] = self._version
                self._changed.notify()
            return result if is_usable else None

    def outdate(self, *, discard: bool = False) -> None:
        """Note a change. With ``discard``, no earlier result is given out again."""
        with self._changed:
            self._version += 1
            if discard:
                self._oldest_usable = self._version

    def _work(self) -> None:
        while True:
            with self._changed:
                self._running = None
                self._changed.wait_for(lambda: self._wanted)
                call, arguments = job = next(iter(self._wanted))
                if (version := self._wanted.pop(job)) < self._version:
                    continue  # The page has moved on, and has not asked for it since.
                self._running = job, version
            result, error = None, None
            try:
                result = call(*arguments)
            except Exception as failure:  # Answers can still be taken, so the page goes on.
                error = f"The model failed: {str(failure) or type(failure).__name__}"
            with self._changed:
                self._results[job] = version, result
                self._errors.pop(call, None)
                if error:
                    self._errors[call] = error
