"""Decision values of a fitted model, for millions of cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prospect.svm import microkernel
from prospect.svm.kernels import Kernel

_ROWS_AT_A_TIME = 3840  # transposed while they are still in cache
_VALUES_AT_A_TIME = 2**16


@dataclass(frozen=True, eq=False)
class Expansion:
    """k functions of the form Σ weight · kernel(centre, x) + bias that share their centres.

    Scoring releases the GIL and uses one thread. On one machine a cell's score is the same to the
    last bit wherever the cell lies in the array. A cell with a NaN feature scores NaN.
    """

    kernel: Kernel
    centres: np.ndarray  # (m, d)
    weights: np.ndarray  # (m, k)
    bias: np.ndarray  # (k,)

    def __post_init__(self) -> None:
        shapes = np.shape(self.centres), np.shape(self.weights), np.shape(self.bias)
        if [len(shape) for shape in shapes] != [2, 2, 1] or shapes[1] != (shapes[0][0], shapes[2][0]):
            raise ValueError(f"Expected centres (m, d), weights (m, k) and bias (k,), got {shapes}.")

    def score_columns(self, features: np.ndarray) -> np.ndarray:
        """Feature-major (d, n) in, float32 (k, n) out."""
        out = np.empty((len(self.bias), features.shape[-1]), np.float32)
        out[:] = self.bias[:, None]
        for term, weights in self._packed:
            microkernel.add_weighted_sums(term, weights, features, out)
        return out

    def score(self, rows: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """(n, d) in, float32 (n, k) out. `origin` is taken from each row before it is rounded to float32."""
        out = np.empty((len(rows), len(self.bias)), np.float32)
        for first in range(0, len(rows), _ROWS_AT_A_TIME):
            part = slice(first, first + _ROWS_AT_A_TIME)
            out[part] = self.score_columns((rows[part] if origin is None else rows[part] - origin).T).T
        return out

    def score_in_float64(self, rows: np.ndarray) -> np.ndarray:
        """Like `score`, for a model whose `rounding_error` is too large. Slower, and not exact to the bit."""
        out, step = np.empty((len(rows), len(self.bias))), 1 + _VALUES_AT_A_TIME // (1 + len(self.centres))
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            out[part] = self.kernel.matrix_in_float64(rows[part], self.centres) @ self.weights + self.bias
        return out

    @cached_property
    def rounding_error(self) -> float:
        """About how far float32 may move a score near the centres."""
        if self.kernel.name == "linear":
            return 0.0
        longest = self.centres[np.argsort(np.square(self.centres).sum(axis=1))[-1:]]
        largest = np.abs(self.kernel.matrix_in_float64(longest, longest)).sum()
        return 3e-7 * float(largest * np.linalg.norm(self.weights, axis=0).max())

    @cached_property
    def _packed(self) -> list[tuple[microkernel.Term, np.ndarray]]:
        # Mixing the classes keeps the running float32 sums, and so their rounding, small.
        order = np.argsort(np.arange(len(self.centres)) * 0.6180339887 % 1)
        centres, weights = self.centres[order], self.weights[order]
        if self.kernel.name == "linear":  # each function is a single plane
            centres, weights = np.einsum("mk,md->kd", weights, centres, dtype=float), np.eye(len(self.bias))
        return [
            (term, microkernel.pack_weights(share * weights)) for share, term in self.kernel.terms(centres)
        ]


def nearest_squared_distance(centres: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For feature-major cells (d, n), the float32 squared distance to the nearest of `centres` (m, d)."""
    term = microkernel.pack(microkernel.NEAREST, centres, np.zeros(centres.shape[1]), 1.0)
    return microkernel.nearest(term, features)
