"""Means and covariances of bands over clear cells, gathered a tile at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit


@dataclass(frozen=True)
class Moments:
    products: np.ndarray  # summed outer products of (1, *bands)

    @classmethod
    def of(cls, bands: np.ndarray, codes: np.ndarray) -> Moments:
        """Over the cells whose code is zero."""
        lower = _products(bands, codes)
        return cls(lower + np.tril(lower, -1).T)

    @classmethod
    def total(cls, parts: list[Moments]) -> Moments:
        return cls(np.sum([part.products for part in parts], axis=0))

    def rescaled(self, gains: np.ndarray, offsets: np.ndarray) -> Moments:
        change = np.diag(np.r_[1, gains])
        change[1:, 0] = offsets
        return Moments(change @ self.products @ change.T)

    @property
    def count(self) -> int:
        return round(self.products[0, 0])

    @property
    def mean(self) -> np.ndarray:
        return self.products[0, 1:] / self.count

    @property
    def covariance(self) -> np.ndarray:
        return self.products[1:, 1:] / self.count - np.outer(self.mean, self.mean)

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _products(bands: np.ndarray, codes: np.ndarray) -> np.ndarray:
    count, height, width = bands.shape
    lower, lines = np.zeros((count + 1, count + 1)), np.empty((count + 1, width))
    for row in range(height):
        for col in range(width):
            lines[0, col] = codes[row, col] == 0
        for band in range(count):
            for col in range(width):
                value = bands[band, row, col]
                lines[band + 1, col] = value if codes[row, col] == 0 else 0
        for one in range(count + 1):
            for other in range(one + 1):
                total = 0.0
                for col in range(width):
                    total += lines[one, col] * lines[other, col]
                lower[one, other] += total
    return lower
