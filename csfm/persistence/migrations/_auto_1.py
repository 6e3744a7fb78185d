"""The predictor, summary and suggestions of an AutoClassifier from format version 1.

It spread the probabilities of up to 3,000 landmark rows by one kernel regression.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats, Indices, Matrix, Stored
from csfm._native.pairwise import compare
from csfm._native.runtime import Context

NOISE, INTERCEPT_VARIANCE = 0.3, 0.1


@dataclass(frozen=True)
class Interpolant(Stored):
    """p(x) = mean + sum_j coefficients[j] exp(-|(x axes - origin) metric - landmarks[j]|)."""

    encoding: int
    axes: Array
    origin: Array
    metric: Floats
    landmarks: Array
    coefficients: Array
    mean: Floats
    n_labeled: int

    @property
    def n_classes(self) -> int:
        return len(self.mean)

    def probabilities(self, context: Context, encode: Callable[[int], Matrix]) -> Floats:
        encoded = encode(self.encoding)
        # BLAS rounds a row differently in different company: work in float64, which float32 hides.
        rows = encoded if sp.issparse(encoded) else encoded.astype(np.float64)
        points = ((rows @ self.axes - self.origin) @ self.metric).clip(-1e6, 1e6).astype(np.float32)
        values = compare(context, "laplace", points, self.landmarks, self.coefficients) + self.mean
        values = np.maximum(values, 0) + 0.2 / (self.n_labeled * self.n_classes)
        return np.asarray(values / values.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class LandmarkReport(Stored):
    n_rows: int
    n_labeled: int
    landmarks: Array
    landmark_rows: Indices  # in X
    labeled: Indices  # among the landmarks
    doubts: Floats  # the stored name for the uncertainty at each landmark
    n_changed: int  # unlabeled landmarks on which a labels-only model predicts otherwise
    n_missed: int  # labeled landmarks that are predicted wrongly when held out
    trust: float  # the margin refinement's weight

    def summary(self, view_weights: dict[str, float]) -> str:
        n_landmarks, n_held_out = len(self.landmark_rows), len(self.labeled)
        n_compared = n_landmarks - n_held_out
        lines = [f"Fitted on {self.n_rows:,} rows, {self.n_labeled:,} of them labeled."]
        if n_landmarks < self.n_rows:
            lines.append(f"The views, and the counts below, use a sample of {n_landmarks:,} rows.")
        lines.append(
            "Views of the data, weighted by how well each predicts labels that it is not shown:"
        )
        lines += [f"  {w:4.0%}  {name}" for name, w in view_weights.items() if w >= 0.01]
        lines.append(
            f"Held out one at a time, {n_held_out - self.n_missed:,} of {n_held_out:,} labels are "
            "predicted rightly. That is optimistic, since the same labels weighed the views."
        )
        if self.trust >= 0.01:
            lines.append(f"A search for a gap between the classes has {self.trust:.0%} of the say.")
        if n_compared:
            lines.append(
                f"On {self.n_changed:,} of {n_compared:,} unlabeled rows "
                f"({self.n_changed / n_compared:.0%}) the prediction differs from that of logistic "
                "regression on the labeled rows alone."
            )
        return "\n".join(lines)

    def suggest(self, count: int, limit: int) -> Indices:
        """Pick, one by one, the label that most lowers the variance at the uncertain landmarks.

        They are all compared, whatever the memory limit, so that the picks stay the same.
        """
        covariance = self._covariance()
        known = covariance[self.labeled]
        system = known[:, self.labeled] + NOISE * np.eye(len(known), dtype=np.float32)
        covariance -= known.T @ np.linalg.solve(system, known)

        uncertainty = self.doubts.astype(np.float32)
        is_taken = np.zeros(len(covariance), dtype=bool)
        is_taken[self.labeled] = True
        picks = np.empty(min(count, len(covariance) - len(known)), dtype=np.int64)
        for turn in range(len(picks)):
            variances = covariance.diagonal() + NOISE
            gains = np.einsum("ij,ij,j->i", covariance, covariance, uncertainty) / variances
            pick = picks[turn] = np.where(is_taken, -1, gains).argmax()
            is_taken[pick] = True
            covariance -= np.outer(covariance[pick], covariance[pick] / variances[pick])
        return self.landmark_rows[picks]

    def _covariance(self) -> Array:
        points = self.landmarks.astype(np.float64)
        products = points @ points.T
        squared = -2 * products + products.diagonal() + products.diagonal()[:, None]
        covariance: Array = np.exp(-np.sqrt(squared.clip(min=0))).astype(np.float32)
        means = covariance.mean(axis=1)
        covariance -= means
        covariance -= (means - means.mean())[:, None]
        covariance /= max(covariance.diagonal().mean(), 1e-5)
        covariance += INTERCEPT_VARIANCE
        return covariance
