"""Small jobs, and how their results are checked."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.base import clone

import csfm


def make_job(seed):
    y = np.arange(60) % 2
    X = np.random.default_rng(seed).normal(3 * y[:, None], size=(60, 2))
    y[12:] = -1
    return csfm.SFMClassifier(csfm.GMM(2), random_state=seed), X, y


def make_hasty_job():
    """One that warns that it has not converged."""
    return csfm.GMM(3, max_iter=1, tol=1e-12, random_state=0), make_job(0)[1]


def assert_fitted_as_alone(model, job):
    if isinstance(model, Exception):
        raise model
    estimator, X, y = job
    np.testing.assert_array_equal(model.coef_, clone(estimator).fit(X, y).coef_)


def start_script(module, *arguments):
    """Run a module of tests/batch in a new process."""
    command = [sys.executable, "-m", f"batch.{module}", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    )
