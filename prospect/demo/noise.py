"""Smooth random fields that are a function of position alone, so tiles meet exactly."""

from dataclasses import dataclass

import numpy as np


def _spline(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lattice nodes around some positions, and each position's cubic B-spline weights on them."""
    nodes = np.unique(np.floor(positions).astype(np.int64)[:, None] + np.arange(-1, 3))
    away = np.abs(positions[:, None] - nodes).astype(np.float32)
    outer, inner = np.maximum(2 - away, 0), np.maximum(1 - away, 0)
    return nodes, (outer * outer * outer - 4 * inner * inner * inner) / 6


@dataclass(frozen=True)
class Patch:
    """Every crossing of some ascending rows and columns, in cells."""

    rows: np.ndarray
    cols: np.ndarray
    seed: int

    def full(self, value: float = 0) -> np.ndarray:
        return np.full((len(self.rows), len(self.cols)), value, np.float32)

    def around(self, row: float, col: float, down: float, across: float) -> tuple:
        """The slices within reach of a point, and their rows and columns measured from it."""
        rows = slice(*np.searchsorted(self.rows, [row - down, row + down]))
        cols = slice(*np.searchsorted(self.cols, [col - across, col + across]))
        return (rows, cols), np.float32(self.rows[rows, None] - row), np.float32(self.cols[cols] - col)

    def white(self, rows: np.ndarray, cols: np.ndarray, stream: int) -> np.ndarray:
        """Independent values with mean 0 and spread 1 at whole positions: a hash of each."""
        salt = np.random.SeedSequence([self.seed, stream]).generate_state(1)[0]
        bits = rows.astype(np.uint32)[:, None] * np.uint32(0x9E3779B1) + salt
        bits = (bits ^ (bits >> 15)) + cols.astype(np.uint32) * np.uint32(0x85EBCA77)
        for odd in (0x7FEB352D, 0x846CA68B):
            bits = (bits ^ (bits >> 16)) * np.uint32(odd)
        return (bits.astype(np.float32) / 2**32 - 0.5) * 12**0.5

    def smooth(self, size: float, stream: int) -> np.ndarray:
        """Bumps about `size` cells apart, with a spread near 1."""
        (rows, down), (cols, across) = _spline(self.rows / size), _spline(self.cols / size)
        return down @ (2 * self.white(rows, cols, stream)) @ across.T

    def fractal(self, size: float, octaves: int, stream: int, falloff: float = 0.5) -> np.ndarray:
        total = self.full()
        for octave in range(octaves):
            total += falloff**octave * self.smooth(size / 2.17**octave, 100 * stream + octave)
        return total
