"""Local contrast: the one measure, free of units, in which lines and rings are sought."""

import numpy as np
from numba import njit

from prospect.evidence.detection.patches import block_means, sample

FLANK = 2.0  # cells from a structure's axis to where its sides are sampled
EVEN_GAIN, ODD_GAIN = 0.42, 0.72  # bring both profiles to a spread of about 1 on natural ground

_SIGMA = 1.2
_OFFSETS = np.arange(-4, 5)
_BLUR = np.exp(-0.5 * (_OFFSETS / _SIGMA) ** 2).astype(np.float32)
_BLUR /= _BLUR.sum()
_MARGIN = 5  # the reach of the blur and the Laplacian
_BLOCK = 4
_TEXTURE_SIGMA = 10  # cells
_CALM = 0.25  # ground is never taken as calmer than this share of its patch's usual texture


def local_contrast(values: np.ndarray) -> np.ndarray:
    """Curvature (a Laplacian of Gaussian) over its size nearby. Zero at and beside missing data.

    Curvature ignores regional slope and favours no direction, as a hillshade would.
    """
    from scipy.ndimage import gaussian_filter

    curvature = _curvature(values)
    energy = block_means(np.square(curvature), _BLOCK, _BLOCK, 0.5)
    known = np.isfinite(energy)
    if not known.any() or not energy[known].any():
        return np.zeros_like(values)
    floor = _CALM**2 * np.median(energy[known]) + _rounding(values) ** 2
    total, weight = (
        gaussian_filter(part, _TEXTURE_SIGMA / _BLOCK, truncate=3)
        for part in (np.where(known, energy, 0), known.astype(np.float32))
    )
    gain = (total / np.maximum(weight, 1e-6) + np.float32(floor)) ** -0.5
    return _scaled(curvature, gain)


def _rounding(values: np.ndarray) -> float:
    """The curvature that rounding alone can make: whole metres turn a gentle slope into terraces."""
    some = values[::7, ::7]
    levels = np.unique(some[np.isfinite(some)])
    if len(levels) == 0:
        return 0.0
    step = float(np.diff(levels).min()) if len(levels) > 2 else 0.0
    return max(0.25 * step, 1e-6 * float(np.abs(levels[[0, -1]]).max()))


@njit(cache=True, nogil=True, fastmath={"contract"})
def _curvature(values: np.ndarray) -> np.ndarray:
    height, width = values.shape
    out = np.empty((height, width), np.float32)
    out.fill(np.nan)
    rough, column = np.empty((height, width), np.float32), np.empty(width, np.float32)
    # Differences come first, so that a large constant (a total magnetic field) costs no precision.
    for row in range(height - 2):
        for col in range(width - 2):
            centre = values[row + 1, col + 1]
            rough[row, col] = ((values[row, col + 1] - centre) + (values[row + 2, col + 1] - centre)) + (
                (values[row + 1, col] - centre) + (values[row + 1, col + 2] - centre)
            )
    for row in range(height - 2 * _MARGIN):
        for col in range(width - 2):
            total = np.float32(0)
            for tap in range(len(_BLUR)):
                total += _BLUR[tap] * rough[row + tap, col]
            column[col] = total
        for col in range(width - 2 * _MARGIN):
            total = np.float32(0)
            for tap in range(len(_BLUR)):
                total += _BLUR[tap] * column[col + tap]
            out[row + _MARGIN, col + _MARGIN] = total
    return out


@njit(cache=True, nogil=True, error_model="numpy")
def _scaled(curvature: np.ndarray, gain: np.ndarray) -> np.ndarray:
    gains = np.empty(curvature.shape[1], np.float32)
    for row in range(curvature.shape[0]):
        if row % _BLOCK == 0:
            for col in range(len(gains)):
                gains[col] = gain[min(row // _BLOCK, len(gain) - 1), min(col // _BLOCK, gain.shape[1] - 1)]
        for col in range(len(gains)):
            value = curvature[row, col] * gains[col]
            # A soft limit, so that one peak or pit cannot stand in for a length of structure.
            value /= np.sqrt(np.float32(1) + np.float32(0.1) * value * value)
            curvature[row, col] = value if value == value else np.float32(0)
    return curvature


@njit(cache=True, nogil=True, fastmath={"contract"})
def profile(contrast: np.ndarray, row: float, col: float, down: float, across: float) -> tuple[float, float]:
    """How much the section along the unit vector (down, across) is like a valley, and like a step."""
    before = sample(contrast, row - FLANK * down, col - FLANK * across, 0.0)
    after = sample(contrast, row + FLANK * down, col + FLANK * across, 0.0)
    return EVEN_GAIN * (2 * sample(contrast, row, col, 0.0) - before - after), ODD_GAIN * (before - after)
