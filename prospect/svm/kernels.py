"""Kernel functions."""

import math
from dataclasses import dataclass

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.svm import microkernel

KERNELS = ("rbf", "poly", "linear", "mixed")
_LARGEST_SAFE_EXPONENT = 64.0  # up to here, expanding |c - x|² in float32 costs under 1e-5


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters.

    rbf     exp(-gamma |a - b|²)
    poly    (gamma a·b + coef0)**degree
    linear  a·b
    mixed   mix exp(-gamma |a - b|²) + (1 - mix) (a·b + coef0)**degree
    """

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    mix: float = 0.5

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise InputError(f"Unknown kernel '{self.name}'. {suggestion(str(self.name), KERNELS)}")
        if not 0 < self.gamma < math.inf:
            raise InputError(f"gamma must be a positive number, not {self.gamma}.")
        if not (1 <= self.degree <= 100 and self.degree == int(self.degree)):
            raise InputError(f"degree must be a whole number from 1 to 100, not {self.degree}.")
        if not math.isfinite(self.coef0):
            raise InputError(f"coef0 must be a finite number, not {self.coef0}.")
        if not 0 <= self.mix <= 1:
            raise InputError(f"mix must lie between 0 and 1, not {self.mix}.")

    def matrix(self, a: np.ndarray, b: np.ndarray | None = None, out: np.ndarray | None = None) -> np.ndarray:
        """The float32 kernel values between the rows of `a` and those of `b` (default: `a`)."""
        a = np.asarray(a)
        b = a if b is None else np.asarray(b)
        if out is None:
            out = np.empty((len(a), len(b)), np.float32)
        elif out.shape != (len(a), len(b)) or out.dtype != np.float32 or not out.flags.c_contiguous:
            raise ValueError(f"out must be C-ordered float32 of shape {(len(a), len(b))}.")
        microkernel.write_pairs(self.terms(a, exact=True), b.T, out, symmetric=b is a)
        return out

    def matrix_in_float64(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        product = a @ b.T
        if self.name == "linear":
            return product
        if self.name == "poly":
            return _power(self.gamma * product + self.coef0, self.degree)
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * product
        radial = np.exp(-self.gamma * np.maximum(squares, 0))
        if self.name == "rbf":
            return radial
        return self.mix * radial + (1 - self.mix) * _power(product + self.coef0, self.degree)

    def terms(self, centres: np.ndarray, exact: bool = False) -> list[tuple[float, microkernel.Term]]:
        """The kernel as a weighted sum of microkernel terms. `exact` rules out the shortcut that cancels."""
        zero = np.zeros(centres.shape[1])
        if self.name == "linear":
            return [(1.0, microkernel.pack(microkernel.POWER, centres, zero, 1.0))]
        if self.name == "rbf":
            return [(1.0, self._radial(centres, exact))]
        scale = math.sqrt(self.gamma) if self.name == "poly" else 1.0
        power = microkernel.pack(microkernel.POWER, centres, zero, scale, self.coef0, self.degree)
        if self.name == "poly":
            return [(1.0, power)]
        parts = [(self.mix, self._radial(centres, exact)), (1 - self.mix, power)]
        return [(share, term) for share, term in parts if share > 0]

    def _radial(self, centres: np.ndarray, exact: bool) -> microkernel.Term:
        scale = math.sqrt(self.gamma / math.log(2))
        origin = centres.sum(axis=0, dtype=np.float64) / max(len(centres), 1)
        exact = exact or (
            np.square(centres - origin).sum(axis=1).max(initial=0) * scale**2 > _LARGEST_SAFE_EXPONENT
        )
        mode = microkernel.RBF_BY_DIFFERENCE if exact else microkernel.RBF_BY_PRODUCT
        return microkernel.pack(mode, centres, origin, scale)


def _power(base: np.ndarray, degree: int) -> np.ndarray:
    return math.prod([base] * (int(degree) - 1), start=base)  # NumPy's general power is far slower


def mean_squared_distance(rows: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean |a - b|² over all pairs of rows, the natural unit of 1 / gamma; 1 if all are alike."""
    rows = np.asarray(rows, np.float64)
    spread = np.square(rows - np.average(rows, axis=0, weights=weights)).sum(axis=1)
    return 2 * float(np.average(spread, weights=weights)) if np.ptp(rows, axis=0).any() else 1.0
