"""The memory that an SFM fit needs."""

from bisect import bisect_right
from dataclasses import replace
from typing import Any

import numpy as np

from csfm._base import Indices, Labels, Plan, first_that_fits
from csfm._native import risk
from csfm._native.errors import MemoryLimitError
from csfm._native.runtime import Context
from csfm.generative import GenerativeModel, Partitions, RowBytes, delay
from csfm.sfm._recipes import Settings

# Any row's code, prediction and masks; more if rows differ in size; a training row's weight and
# indices.
INPUT_ROW_BYTES = 8
ROW_SIZE_BYTES = 24
LABEL_BYTES = 24
# u, the last round's or another start, a spare one, the tilt's, and the rows' mean features.
COPIES_OF_U = 5
# Small arrays, and the headers of the core's blocks.
SPARE_BYTES = 2**14


class _Needs:
    """The bytes that a fit holds, for any choice of the rows to train on."""

    def __init__(
        self, model: GenerativeModel, data: Any, settings: Settings, n_classes: int
    ) -> None:
        n_rows, n_problems = data.shape[0], settings.n_problems(n_classes)
        n_outputs = 1 if n_classes <= 2 or n_problems > 1 else n_classes
        self.footprint = footprint = model._footprint(data, settings.map_choice(), n_outputs)
        u_bytes = 8 * footprint.shape.n_features * n_outputs
        self.n_outputs = n_outputs
        self.fixed = footprint.fixed_bytes + SPARE_BYTES
        self.fixed += n_rows * (INPUT_ROW_BYTES + ROW_SIZE_BYTES * (footprint.starts is not None))
        # Each problem keeps a model and weights of its own, and a round may keep the last model.
        self.kept = (COPIES_OF_U + 2 * (n_problems - 1)) * u_bytes
        self.kept += footprint.model_bytes * (n_problems - 1 + settings.stops_without_gain)
        self.held = footprint.held + RowBytes(LABEL_BYTES + 8 * n_classes)
        if settings.n_rounds:
            self.kept += footprint.feedback_bytes
            self.held += footprint.fed_back

    def of(self, n_rows: int, n_entries: int, *, is_copied: bool = False) -> int:
        training = risk.minimize_bytes(n_rows, self.footprint.shape, self.n_outputs)
        training += self.kept + self.held.of(n_rows, n_entries)
        fitting = self.footprint.fit_bytes + self.footprint.fitted.of(n_rows, n_entries)
        copy = self.footprint.copied.of(n_rows, n_entries) if is_copied else 0
        return self.fixed + copy + max(fitting + LABEL_BYTES * n_rows, training)

    def of_all(self, n_rows: int, *, is_copied: bool = False) -> int:
        return self.of(n_rows, self.footprint.n_entries(0, n_rows), is_copied=is_copied)


def plan_fit(
    model: GenerativeModel, data: Any, labels: Labels, settings: Settings, limit: int
) -> Plan:
    """Train on all rows if they fit, and otherwise on as many unlabeled ones as do."""
    n_rows, n_labeled = data.shape[0], labels.n_labeled
    if isinstance(data, Partitions):
        import dask

        each = dask.compute(*delay(_bytes_of, model, (settings, labels.n_classes), data.parts))
        nbytes = max(each) + n_rows * LABEL_BYTES
        return first_that_fits([Plan("sums over partitions", nbytes, n_rows)], limit)
    needs = _Needs(model, data, settings, labels.n_classes)
    whole = Plan("all rows", needs.of_all(n_rows, is_copied=not labels.weights.all()), n_rows)
    if whole.nbytes <= limit:
        return whole

    max_entries = _max_entries(needs.footprint.starts, labels)

    def bytes_with(n_unlabeled: int) -> int:
        return needs.of(n_labeled + n_unlabeled, int(max_entries[n_unlabeled]), is_copied=True)

    n_unlabeled = max(0, bisect_right(range(n_rows - n_labeled + 1), limit, key=bytes_with) - 1)
    sample = Plan(
        "a sample of the unlabeled rows", bytes_with(n_unlabeled), n_labeled + n_unlabeled
    )
    return first_that_fits([whole, sample], limit)


def plan_batch(
    model: GenerativeModel, data: Any, labels: Labels, settings: Settings, limit: int
) -> Plan:
    """Plan as for a fit with feedback, whose E-step online EM shares, and for what is kept."""
    settings = replace(settings, n_rounds=1)
    needs = _Needs(model, data, settings, labels.n_classes)
    footprint, n_rows = needs.footprint, data.shape[0]
    # The rows joined to the kept ones, the copy of the model, and the weights' start and prior.
    extra = 2 * footprint.copied.of(n_rows, footprint.n_entries(0, n_rows)) + needs.kept
    try:
        plan = plan_fit(model, data, labels, settings, limit - extra)
    except MemoryLimitError as error:
        raise MemoryLimitError(limit, error.required + extra) from None
    return replace(plan, nbytes=plan.nbytes + extra)


def _max_entries(starts: Indices | None, labels: Labels) -> Indices:
    """For each number of unlabeled rows: the entries of the longest so many, and of the labeled."""
    if starts is None:
        return np.broadcast_to(np.int64(0), len(labels.codes) + 1)
    sizes = np.diff(starts)
    unlabeled = np.append(sizes[~labels.is_labeled], sizes.sum(where=labels.is_labeled))
    unlabeled[:-1].sort()
    return np.cumsum(unlabeled[::-1], dtype=np.int64)


def _bytes_of(
    model: GenerativeModel, context: Context, data: Any, settings: Settings, n_classes: int
) -> int:
    return _Needs(model, data, settings, n_classes).of_all(data.shape[0])
