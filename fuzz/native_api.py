"""The check of the C entry points, which are called through ctypes with buffers of the right size.

Models can be made only in Python, so libFuzzer reaches C through it. `make fuzz` builds the core
for this with coverage and the address and undefined-behaviour sanitizers.
"""

import ctypes
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import csfm

OK, OVER_LIMIT, BAD_ARGUMENT = 0, 2, 4
WIDTH = 5
ODD_NUMBERS = [np.nan, np.inf, -1e100, 1e100, 1e101, 1e30, -1e30, 1e12, 1e-30, 5e-324, 1000.0]
ODD_INTEGERS = [-1, 0, -(2**63), 2**63 - 1, 2**31, 2**32 + 1]


class Choices:
    """Reads the fuzzer's bytes as choices. Zeros, which follow the last byte, make a valid call."""

    def __init__(self, data: bytes) -> None:
        self._bytes: Iterator[int] = chain(data, repeat(0))

    def pick(self, options: Sequence[Any]) -> Any:
        return options[next(self._bytes) % len(options)]

    def spoil(self, value: Any, odd: Sequence[Any]) -> Any:
        return self.pick(odd) if next(self._bytes) == 255 else value

    def integer(self, usual: Sequence[int]) -> int:
        return self.spoil(self.pick(usual), ODD_INTEGERS)

    def numbers(self, count: int, usual: Sequence[float] = (1, 0, -1, 0.5, 2, -3.25, 40)) -> Any:
        return np.array([self.spoil(self.pick(usual), ODD_NUMBERS) for _ in range(count)], float)


class Model(NamedTuple):
    native: csfm.capi.Model | None
    form: str
    n_classes: int
    n_columns: int
    n_hidden: int
    n_features: int
    n_outputs: int


class Call(NamedTuple):
    function: str
    inputs: list[Any]
    outputs: list[Any]


def check_call(data: bytes, folder: Path | None = None) -> int:
    """A call is refused or gives sound results, and the same bits on one thread as on three."""
    choices = Choices(data)
    limit = choices.spoil(0, [-1, 1, 1000, 10_000, 100_000])
    make = choices.pick(
        [_predict, _risk, _hidden, _tilted, None, _check_margin_fit, _check_sfm_fit]
    )
    if make in (_check_margin_fit, _check_sfm_fit):
        return int(make(choices, limit))
    if make is None:
        call = _qp(choices)
    else:
        model = choices.pick(_models())
        batch, n_rows, n_entries = _batch(choices, model)
        call = make(choices, model, n_rows, n_entries)
        call.inputs[:0] = [model.native, batch]
    arguments = [
        choices.spoil(given, [None]) if isinstance(given, np.ndarray | list) else given
        for given in call.inputs
    ]

    results = []
    for n_threads in (1, 3):
        status = _call(call.function, [n_threads, limit], *arguments, *call.outputs)
        assert status in (OK, BAD_ARGUMENT, OVER_LIMIT if limit else OK)
        if status != OK:
            return status
        results.append([output.tobytes() for output in call.outputs])
    assert results[0] == results[1]
    assert not any(np.isnan(output).any() for output in call.outputs), call
    if call.function == "predict_proba":
        assert np.allclose(call.outputs[0].sum(axis=1), 1)
    if call.function == "sample_hidden":
        assert np.all(call.outputs[0] >= 0)
    return OK


def call_seeds() -> list[bytes]:
    return [bytes([0, function, model, 3]) for function in range(7) for model in range(10)]


def _check_margin_fit(choices: Choices, limit: int) -> int:
    """A fit is refused, or its model gives probabilities, in C and in Python."""
    form, n_classes = choices.pick(["dense", "sparse"]), choices.pick([2, 3])
    batch, n_rows, _ = _batch(choices, Model(None, form, n_classes, WIDTH, 0, 0, 0))
    # Zeros give each class a label in turn.
    usual = [[row % n_classes, -1, -1, 0] for row in range(n_rows)]
    codes = np.array([choices.spoil(choices.pick(each), [-2, 7]) for each in usual], np.int32)
    weights = choices.pick([None, choices.numbers(n_rows, (1, 0, 3, 1e-9))])
    prior = choices.pick([None, np.full(n_classes, 1 / n_classes), choices.numbers(n_classes)])
    # The method, start, kernel, solver, recipe, keeps_scale, probability and max_iter.
    settings: list[Any] = [choices.integer(range(count)) for count in (6, 6, 3, 3, 2, 2, 2, 3)]
    settings[1] *= settings[0] == 0
    C, gamma = choices.numbers(2, (0, 1, 0.01, 30))
    settings += [C, choices.numbers(1, (0,))[0], gamma, 0.1, 0]

    results, data = [], [*batch, WIDTH, n_classes, codes, weights, prior]
    for n_threads in (1, 3):
        model, chances = np.ones(1, np.uintp), np.full((n_rows, n_classes), np.nan)
        status = _call("fit_margin", [n_threads, limit, 0, 0], data, settings, model)
        assert status in (OK, BAD_ARGUMENT, OVER_LIMIT if limit else OK)
        assert (status == OK) == bool(address := int(model[0]))
        if status != OK:
            return status
        assert _call("predict_proba", None, address, batch, chances) == OK
        assert len(csfm.capi.to_estimator(address).transduction_) == n_rows
        assert _call("free_model", address) == OK
        assert np.allclose(chances.sum(axis=1), 1), (data, settings)
        results.append(chances.tobytes())
    assert results[0] == results[1]
    return OK


def _batch(
    choices: Choices, model: Model, sizes: Sequence[int] = (1, 2, 3, 8, 17, 70, 0)
) -> tuple[list[Any], int, int]:
    """Return the fields of a csfm_batch, and its numbers of rows and entries."""
    n_rows = choices.pick(sizes)
    form = choices.spoil(model.form, ["dense", "counts", "sequences", "sparse"])
    if form == "dense":
        return [n_rows, choices.numbers(n_rows * WIDTH), None, None], n_rows, 0
    if form == "sequences":
        lengths = [choices.pick([3, 0, 1, 9, 40]) for _ in range(n_rows)]
        rows = [[choices.integer(b"ACGT?") for _ in range(length)] for length in lengths]
    else:
        rows = [
            [choices.integer([column]) for column in range(WIDTH) if choices.pick([True, False])]
            for _ in range(n_rows)
        ]
    indices, starts = np.array([*chain(*rows)], np.int64), np.cumsum([0, *map(len, rows)])
    # The last start is the buffers' length, which C cannot check.
    starts[:-1] = [choices.integer([start]) for start in starts[:-1]]
    values = None if form == "sequences" else choices.numbers(len(indices), (1, 2, 7, 30))
    return [n_rows, values, starts, indices], n_rows, len(indices)


def _predict(choices: Choices, model: Model, n_rows: int, n_entries: int) -> Call:
    return Call("predict_proba", [], [np.full((n_rows, model.n_classes), np.nan)])


def _risk(choices: Choices, model: Model, n_rows: int, n_entries: int) -> Call:
    size = model.n_features * model.n_outputs
    inputs = [_codes(choices, model, n_rows), *choices.numbers(2, (1, 0, 50))]
    u = np.resize(choices.numbers(7), size)
    return Call("risk_and_gradient", [*inputs, u], [np.full(1, np.nan), np.full(size, np.nan)])


def _hidden(choices: Choices, model: Model, n_rows: int, n_entries: int) -> Call:
    n_draws = choices.integer([1, 2, 9])
    size = {"counts": n_rows * model.n_hidden, "sequences": n_entries}.get(model.form, n_rows)
    draws = np.full(size * n_draws if 0 < n_draws < 10 else 0, -1, np.int32)
    return Call("sample_hidden", [n_draws, choices.integer([0, 1])], [draws])


def _tilted(choices: Choices, model: Model, n_rows: int, n_entries: int) -> Call:
    sampler, n_draws = choices.integer([1, 2, 0]), choices.integer([1, 2, 9])
    settings = [sampler, n_draws, choices.pick([5, 1, 50, 0]), *choices.numbers(1, (1, 0, 50)), 0]
    heights = {"counts": model.n_columns, "sequences": 1 + model.n_hidden + model.n_columns}
    statistics = np.full((heights.get(model.form, n_rows), model.n_hidden), np.nan)
    inputs = [_codes(choices, model, n_rows), settings]
    return Call("sample_tilted", inputs, [statistics, np.full(4, np.nan)])


def _check_sfm_fit(choices: Choices, limit: int) -> int:
    """Fit SFM or a generative model, then predict the same rows and hand the model to Python."""
    kind, n_classes, has_labels = (
        choices.integer(range(4)),
        choices.pick([2, 3]),
        choices.pick([1, 0]),
    )
    form = {2: "counts", 3: "sequences"}.get(kind) or choices.pick(["dense", "sparse"])
    model = _models()[0]._replace(form=form, n_classes=n_classes)
    batch, n_rows, _ = _batch(choices, model, [17, 1, 3, 70, 0])
    codes = np.where(
        np.arange(n_rows) < 3, np.arange(n_rows) % n_classes, _codes(choices, model, n_rows)
    )
    weights = choices.pick([None, choices.numbers(n_rows, (1, 0, 2.5))])
    prior = choices.pick([None, choices.numbers(n_classes, [1 / n_classes])])
    n_columns = 128 if form == "sequences" else WIDTH
    data = [*batch, n_columns, choices.integer([n_classes]), codes.astype(np.int32), weights, prior]
    sizes = [choices.integer([2, 1, 9]), choices.spoil(0, [3, -1]), *[0] * 6]
    settings = [kind, *sizes, choices.pick([3, 1, 12, -1]), *choices.numbers(3, (0, 0.5))]
    settings += [choices.pick([0, 1]), choices.integer([0, 1]), *choices.numbers(3, (0, 1, 50, -1))]
    settings += [choices.integer([0, 1, 2]) for _ in range(3)]
    settings += [choices.pick([-1, 1, 0, -2]), choices.pick([0, 1, -1])]

    results, address = [], np.zeros(1, np.uintp)
    for n_threads in (1, 3):
        function = "fit_sfm" if has_labels else "fit_generative"
        status = _call(function, [n_threads, limit, None, None], data, settings, address)
        assert status in (OK, BAD_ARGUMENT, OVER_LIMIT if limit else OK)
        if status != OK:
            return status
        fitted, shape = int(address[0]), np.zeros(5, np.int64)
        _call("get_shape", fitted, shape)
        probabilities = np.full((n_rows, shape[0]), np.nan)
        assert _call("predict_proba", None, fitted, batch, probabilities) == OK
        assert np.allclose(probabilities.sum(axis=1), 1)
        csfm.capi.to_estimator(fitted)
        assert _call("free_model", fitted) == OK
        results.append(probabilities.tobytes())
    assert results[0] == results[1]
    return OK


def _qp(choices: Choices) -> Call:
    n_rows = choices.pick([2, 1, 3, 9, 20, 0])
    points = choices.numbers(2 * n_rows).reshape(n_rows, 2)
    with np.errstate(all="ignore"):
        kernel = choices.spoil(points @ points.T, [-points @ points.T, points @ points[::-1].T])
    a, b, c = (choices.numbers(n_rows, usual) for usual in ((1, 0, 100), (1, 0, 100), (0,)))
    intercept, tolerance = choices.numbers(1), choices.numbers(1, (1e-3, 1))[0]
    problem = [n_rows, kernel, a, b, choices.pick([c, None]), choices.pick([None, intercept])]
    return Call("solve_qp", [[*problem, tolerance]], [np.full(n_rows, np.nan), np.zeros(5)])


def _codes(choices: Choices, model: Model, n_rows: int) -> Any:
    usual, odd = range(-1, model.n_classes), [-2, model.n_classes, 2**31 - 1]
    return np.array([choices.spoil(choices.pick(usual), odd) for _ in range(n_rows)], np.int32)


def _call(function: str, *arguments: Any) -> int:
    converted = list(map(_for_c, arguments))
    signature = ctypes.CFUNCTYPE(ctypes.c_int, *map(type, converted))
    return signature(csfm.capi.function_address(function))(*converted)


def _for_c(value: Any) -> Any:
    """A list stands for a pointer to a struct, all of whose fields take eight bytes."""
    if isinstance(value, list):
        fields = b"".join(bytes(_for_c(field)) for field in value)
        return ctypes.pointer(ctypes.create_string_buffer(fields, len(fields)))
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, csfm.capi.Model):
        return ctypes.c_void_p(value.address)
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value or 0)


@cache
def _models() -> list[Model]:
    rng, models = np.random.default_rng(0), []
    for n_classes in (2, 3):
        y = np.arange(30) % n_classes
        counts = rng.poisson(1 + 5 * (np.arange(WIDTH) == y[:, None]))
        sequences = ["".join(np.repeat(list("ACGT"), row[:4] + 1)) for row in counts]
        for classifier, X, form in (
            (csfm.SFMClassifier(csfm.GMM(2)), counts, "dense"),
            (csfm.SFMClassifier(csfm.LDA(3, max_iter=10)), sp.csr_array(counts), "counts"),
            (csfm.SFMClassifier(csfm.HMM(3, max_iter=10)), sequences, "sequences"),
            (csfm.EfficientMarginClassifier(kernel="linear"), counts, "sparse"),
            (csfm.EfficientMarginClassifier(kernel="rbf"), counts, "dense"),
        ):
            native = csfm.capi.Model(classifier.set_params(random_state=0).fit(X, y))
            shape = np.zeros(5, np.int64)
            _call("get_shape", native, shape)
            models.append(Model(native, form, *shape.tolist()))
    return models
