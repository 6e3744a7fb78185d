"""Training a small network on a teacher's probabilities, and handing it to scikit-learn."""

import warnings
from itertools import pairwise

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from csfm._base import Array, Matrix

# Chosen with bench/serving/distillation.py, on the sets that it names.
BATCH_ROWS, RATE = 256, 0.01
N_STEPS, N_WIDE_STEPS, MAX_NARROW = 3000, 1000, 1000  # Many features take fewer, dearer steps.
MOMENTUM, SQUARES_MOMENTUM, EPSILON = 0.9, 0.99, 1e-6


def train_network(
    features: Matrix,
    probabilities: Array,
    classes: Array | None,
    hidden_widths: tuple[int, ...],
    rng: np.random.Generator,
) -> MLPClassifier:
    """Return a fitted MLPClassifier. Without ``classes``, each column is a label of its own.

    Its own ``fit`` takes one class a row, which would lose how sure the teacher is.
    """
    is_binary = classes is not None and len(classes) == 2
    targets = (probabilities[:, 1:] if is_binary else probabilities).astype(np.float32)
    widths = features.shape[1], *hidden_widths, targets.shape[1]
    weights = [
        rng.normal(0, (1 / n) ** 0.5, (n, m)).astype(np.float32) for n, m in pairwise(widths)
    ]
    biases = [np.zeros(width, np.float32) for width in widths[1:]]
    # A feature that no row has is never trained, and must have no say.
    weights[0][np.asarray(abs(features).sum(axis=0)).ravel() == 0] = 0
    _descend(weights, biases, features, targets, classes is None or is_binary, rng)

    network = MLPClassifier(hidden_widths, max_iter=1, random_state=0)
    y = np.eye(targets.shape[1], dtype=int) if classes is None else classes
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # One step on empty rows sets the classes and the shapes. L-BFGS keeps no state after it.
        network.set_params(solver="lbfgs").fit(np.zeros((len(y), widths[0]), np.float32), y)
    network.coefs_, network.intercepts_ = weights, biases
    for scratch in ("_best_coefs", "_best_intercepts"):
        vars(network).pop(scratch, None)  # These copies would double the size of a pickle.
    return network


def _descend(
    weights: list[Array],
    biases: list[Array],
    features: Matrix,
    targets: Array,
    is_logistic: bool,
    rng: np.random.Generator,
) -> None:
    """Lower the cross-entropy by Adam, at a rate that falls to zero."""
    n_steps = N_WIDE_STEPS if features.shape[1] > MAX_NARROW else N_STEPS
    parameters = weights + biases
    means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    for step in range(1, n_steps + 1):
        rows = rng.integers(len(targets), size=BATCH_ROWS)
        gradients = _gradients(weights, biases, features[rows], targets[rows], is_logistic)
        correction = (1 - SQUARES_MOMENTUM**step) ** 0.5 / (1 - MOMENTUM**step)
        length = RATE * (1 - step / n_steps) * correction
        for array, gradient, mean, square in zip(
            parameters, gradients, means, squares, strict=True
        ):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARES_MOMENTUM) * (gradient * gradient + EPSILON**2 - square)
            array -= length * mean / np.sqrt(square)


def _gradients(
    weights: list[Array], biases: list[Array], rows: Matrix, targets: Array, is_logistic: bool
) -> list[Array]:
    layers = [rows]
    for weight, bias in zip(weights[:-1], biases, strict=False):
        layers.append(np.maximum(layers[-1] @ weight + bias, 0))
    scores = layers[-1] @ weights[-1] + biases[-1]
    errors = [
        ((expit(scores) if is_logistic else softmax(scores, axis=1)) - targets) / len(targets)
    ]
    for weight, layer in zip(weights[:0:-1], layers[:0:-1], strict=True):
        errors.insert(0, errors[0] @ weight.T * (layer > 0))
    of_weights = [layer.T @ error for layer, error in zip(layers, errors, strict=True)]
    return of_weights + [error.sum(axis=0) for error in errors]
