"""Local contrast: the one measure, free of units, in which lines and rings are sought."""

import math

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter

from prospect.evidence.detection.patches import Patch, block_means, sample

FLANK = 2.0  # cells from a structure's axis to where its sides are sampled
EVEN_GAIN, ODD_GAIN = 0.46, 0.72  # the weights of the valley-like and the step-like profile
LEVELS = 32  # to the unit of contrast, where it is summed as integers

_SIGMA = 1.2
_OFFSETS = np.arange(-4, 5)
_BLUR = np.exp(-0.5 * (_OFFSETS / _SIGMA) ** 2).astype(np.float32)
_BLUR /= _BLUR.sum()
_MARGIN = 5  # the reach of the blur and the Laplacian
_BLOCK = 4
_TEXTURE_SIGMA = 10  # cells
_CALM = 0.25  # ground is never taken as calmer than this share of its patch's usual texture
_SPACING = 3  # cells between samples along a stretch
_SECTION = 6  # cells each side of a path in which its axis is sought
_TRIALS = 6000
_USUAL_SPREAD = 0.285
_SPREADS = 0.25, 0.38  # outside these the trials have met dead ground, or little but structures


def local_contrast(patch: Patch) -> np.ndarray:
    """Curvature (a Laplacian of Gaussian) over its size nearby. Zero at and beside missing data.

    Curvature ignores regional slope and favours no direction, as a hillshade would.
    """
    curvature = _curvature(patch.values)
    energy = block_means(np.square(curvature), _BLOCK, _BLOCK, 0.5)
    known = np.isfinite(energy)
    if not known.any() or not energy[known].any():
        return np.zeros_like(patch.values)
    floor = _CALM**2 * np.median(energy[known][::7]) + (patch.rounding / 2) ** 2
    total, weight = (
        gaussian_filter(part, _TEXTURE_SIGMA / _BLOCK, truncate=3)
        for part in (np.where(known, energy, 0), known.astype(np.float32))
    )
    gain = (total / np.maximum(weight, 1e-6) + np.float32(floor)) ** -0.5
    contrast = _scaled(curvature, gain)
    contrast *= np.float32(_USUAL_SPREAD / _chance_spread(contrast) / _creasing(contrast))
    return contrast


def as_integers(contrast: np.ndarray) -> np.ndarray:
    """Contrast in 16 bits, of which a processor adds twice as many at once."""
    return np.multiply(contrast, LEVELS, out=np.empty(contrast.shape, np.int16), casting="unsafe")


def _trials(contrast: np.ndarray, count: int, heading: float | None = None) -> np.ndarray:
    """The size of the even and odd profiles of straight stretches laid at random on the data."""
    trials = np.random.default_rng(0).random((count, 3)) * [*contrast.shape, 2 * np.pi]
    if heading is not None:
        trials[:, 2] = heading
    found = abs(_try_stretches(contrast, trials))
    found = found[found[:, 2] > 0]
    if len(found) == 0:
        return np.zeros((1, 2))
    # Ground beside a great structure has almost no contrast, and would make chance seem smaller than it is.
    return found[found[:, 2] > 0.6 * np.median(found[:, 2]), :2]


def _creasing(contrast: np.ndarray) -> float:
    """1, or far more where an enlarged raster is creased along both its rows and its columns."""
    anyhow, rows, cols = (
        np.quantile(np.hypot(*_trials(contrast, _TRIALS // 5, heading).T), 0.9)
        for heading in (None, 0, np.pi / 2)
    )
    return float(max(1, min(rows, cols) / max(1.07 * anyhow, 0.5)) ** 3)


def _chance_spread(contrast: np.ndarray) -> float:
    """How much a random stretch looks like a structure. It is more on rounded ground."""
    even, odd = 1.48 * np.median(_trials(contrast, _TRIALS), axis=0)
    # The even profile is narrower, so it has more places in which to be lucky. Where it all but
    # vanishes the ground is smooth at this scale, and its gentle inflections run a long way.
    smoothness = max(0, 1 - 3 * even / odd) if odd else 0
    return float(np.clip(max(1.13 * even, odd), *_SPREADS) * (1 + 1.5 * smoothness))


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
            value += np.float32(1e-6)  # flat ground is not missing ground
            curvature[row, col] = value if value == value else np.float32(0)
    return curvature


@njit(cache=True, nogil=True, forceinline=True)
def _nearest(contrast: np.ndarray, row: float, col: float) -> float:
    inside = 0 <= row < contrast.shape[0] - 1 and 0 <= col < contrast.shape[1] - 1
    return contrast[np.uint32(row + 0.5), np.uint32(col + 0.5)] if inside else 0.0


@njit(cache=True, nogil=True, fastmath={"contract"}, forceinline=True)
def profile(contrast: np.ndarray, row: float, col: float, down: float, across: float) -> tuple[float, float]:
    """How much the section along the unit vector (down, across) is like a valley, and like a step."""
    y, x = (FLANK + 1) * down, (FLANK + 1) * across
    if _nearest(contrast, row - y, col - x) * _nearest(contrast, row + y, col + x) == 0:
        return 0.0, 0.0  # the drop to zero at a data edge is no step
    before = sample(contrast, row - FLANK * down, col - FLANK * across, 0.0)
    after = sample(contrast, row + FLANK * down, col + FLANK * across, 0.0)
    return EVEN_GAIN * (2 * sample(contrast, row, col, 0.0) - before - after), ODD_GAIN * (before - after)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", forceinline=True)
def stretch(
    contrast: np.ndarray, row: float, col: float, down: float, across: float, length: float
) -> tuple[float, float]:
    """The mean `profile` across a straight stretch that starts here, read from the nearest cells."""
    # Positions are in fixed point, 16 bits to the cell: this is the innermost loop of line tracing.
    y, x = int((row + 0.5 + down * _SPACING / 2) * 65536), int((col + 0.5 + across * _SPACING / 2) * 65536)
    step_y, step_x = int(down * _SPACING * 65536), int(across * _SPACING * 65536)
    flank_y, flank_x = int(-across * FLANK * 65536), int(down * FLANK * 65536)
    rows, cols = np.uint64(contrast.shape[0] - 6), np.uint64(contrast.shape[1] - 6)
    before = middle = after = np.float32(0)
    samples = int(length / _SPACING)
    for _ in range(samples):
        if np.uint64((y >> 16) - 3) < rows and np.uint64((x >> 16) - 3) < cols:
            before += contrast[np.uint64((y - flank_y) >> 16), np.uint64((x - flank_x) >> 16)]
            middle += contrast[np.uint64(y >> 16), np.uint64(x >> 16)]
            after += contrast[np.uint64((y + flank_y) >> 16), np.uint64((x + flank_x) >> 16)]
        y, x = y + step_y, x + step_x
    even, odd = float(2 * middle - before - after), float(before - after)
    return EVEN_GAIN * even / samples, ODD_GAIN * odd / samples


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def axis_offset(contrast: np.ndarray, path: np.ndarray) -> float:
    """How far a structure's axis lies from a path of (row, column, unit normal) that follows it.

    The side of a valley is itself a step, and often the better match, so a path may settle there.
    """
    moment = total = 0.0
    for offset in range(-_SECTION, _SECTION + 1):
        section = 0.0
        for at in range(len(path)):
            section += sample(
                contrast, path[at, 0] + offset * path[at, 2], path[at, 1] + offset * path[at, 3], 0.0
            )
        weight = section**4
        moment += offset * weight
        total += weight
    return moment / (total + 1e-12)


@njit(cache=True, nogil=True)
def _try_stretches(contrast: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Turn each (row, column, heading) into (even, odd, contrast met on the way, or 0 if off the data)."""
    for at in range(len(trials)):
        row, col = trials[at, 0], trials[at, 1]
        down, across = math.sin(trials[at, 2]), math.cos(trials[at, 2])
        trials[at, 0], trials[at, 1] = stretch(contrast, row, col, down, across, 30.0)
        trials[at, 2] = 0
        for along in range(0, 31, 3):
            met = _nearest(contrast, row + along * down, col + along * across)
            trials[at, 2] += abs(met)
            if met == 0:
                trials[at, 2] = 0
                break
    return trials
