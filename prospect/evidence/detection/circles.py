"""Circles in one patch: a circular Radon transform proposes them, and each is then fitted and scored."""

import math
from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy.ndimage import map_coordinates

from prospect.evidence.detection.contrast import (
    LEVELS,
    as_integers,
    axis_offset,
    local_contrast,
    profile,
    stretch,
)
from prospect.evidence.detection.patches import Patch

SMALLEST, LARGEST = 10.0, 40.0  # radii in cells; larger rings are found at a coarser scale

_RADIUS_STEP = 1.5
_STRAIGHT = 0.85  # the contrast of a line that runs on past the ring both ways
_SPACING = 2.0  # cells between samples around a circle
_UNIT, _SLOTS = 2**22, 32  # a proposal is one integer: score × _UNIT, with its radius in the last bits
_PROPOSE = 2.9  # how far below the least score a plain sum of contrast may be
_BORROWED = 0.9  # how much of the least score may come from such lines
_BODY = 1.6  # the most that a raised or sunken inside can add
_CAP = 1.8  # the most that one sample can add
_OVAL = 0.1  # how far out of round a ring may be, as a share of its radius
_HOPEFUL = 2.3  # a fit that falls short by more than this is given up
_SUPPORTED = 0.5  # the contrast, over a few samples, of a supported arc
_LEAST_SUPPORT = 0.5


def find_circles(patch: Patch, smallest: float, largest: float, least_score: float) -> np.ndarray:
    """One row per circle: row, column, radius, score, arc support, mean contrast."""
    contrast, circles = local_contrast(patch), []
    for ring, compass in _proposals(contrast, smallest, largest, least_score - _PROPOSE):
        match = np.empty_like(compass)
        score = _fit(contrast, ring, compass, match, least_score - _HOPEFUL)
        if score + _BODY < least_score:
            continue
        outline, likeness = _outline(ring, compass), np.minimum(match[:, 0], _CAP)
        score += _BODY * _body(patch.values, outline, ring[2])
        if score < least_score or (support := _support(likeness)) < _LEAST_SUPPORT:
            continue
        borrowed = likeness[_on_straight_lines(contrast, outline, ring[2])].clip(0).sum()
        if score - borrowed / math.sqrt(len(likeness)) >= least_score - _BORROWED:
            radius = ring[2] + axis_offset(contrast, outline)
            circles.append((*ring[:2], radius, score, support, match[:, 0].mean()))
    return np.reshape(circles, (-1, 6))


def _proposals(
    contrast: np.ndarray, smallest: float, largest: float, least: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rings worth fitting, each with the compass of its samples."""
    radii = np.arange(smallest, largest + _RADIUS_STEP / 2, _RADIUS_STEP)
    compasses = [_compass(radius) for radius in radii]
    margin = math.ceil(radii[-1]) + 1
    padded = np.pad(as_integers(contrast), margin)
    offsets = np.rint(np.concatenate(list(map(np.multiply, radii, compasses)))) + margin
    starts = np.cumsum([0, *map(len, compasses)])
    best = np.zeros(contrast.shape, np.int32)
    _best_circles(padded, (offsets @ [padded.shape[1], 1]).astype(np.uint64), starts, best)
    for row, col in zip(*_peaks(best, least * _UNIT), strict=True):
        which = best[row, col] % _SLOTS
        yield np.array([row, col, radii[which], 0, 0]), compasses[which]


def _outline(ring: np.ndarray, compass: np.ndarray) -> np.ndarray:
    down, across = compass.T
    radius = ring[2] + ring[3] * (across**2 - down**2) + ring[4] * 2 * down * across
    return np.column_stack([ring[:2] + radius[:, None] * compass, compass])


def _on_straight_lines(contrast: np.ndarray, outline: np.ndarray, radius: float) -> np.ndarray:
    """Where a ring only touches a straight structure. A circle fits well between any three faults."""
    clear, length = math.sqrt(6 * radius), 15.0  # a tangent is three cells from the ring after `clear`
    touches = np.zeros(len(outline), bool)
    for at, (row, col, across, up) in enumerate(outline):
        ahead, behind = (
            stretch(contrast, row - along * up, col + along * across, -up, across, length)
            for along in (clear, -clear - length)
        )
        touches[at] = ahead[0] * behind[0] + ahead[1] * behind[1] > _STRAIGHT**2
    reach = round(math.sqrt(3 * radius) / _SPACING)
    return np.any([np.roll(touches, shift) for shift in range(-reach, reach + 1)], axis=0)


def _body(values: np.ndarray, outline: np.ndarray, radius: float) -> float:
    """0 to 1: how steadily the inside stands above or below the outside, as in a dome or a basin."""
    inside, outside = (
        map_coordinates(values, (outline[:, :2] + reach * radius * outline[:, 2:]).T, order=1, cval=np.nan)
        for reach in (-0.5, 0.2)
    )
    if not np.isfinite([inside, outside]).all():
        return 0.0
    rise = inside.astype(float) - outside
    tilt = outline[:, 2:] @ (2 * rise @ outline[:, 2:] / len(rise))
    scatter = (rise - tilt).std()
    steadiness = np.clip((abs(rise.mean()) / scatter - 1) / 2.5, 0, 1) if scatter else 0.0
    # In a small ring this is the evidence of its edge over again, and any hill would pass.
    return float(steadiness * np.clip(radius / SMALLEST - 1.3, 0, 1))


def _support(match: np.ndarray) -> float:
    return float(np.mean(np.roll(match, 1) + match + np.roll(match, -1) > 3 * _SUPPORTED))


def _compass(radius: float) -> np.ndarray:
    """Unit vectors to the samples around a circle, a multiple of four of them."""
    angles = np.linspace(0, 2 * np.pi, 4 * round(np.pi / 2 * radius / _SPACING), endpoint=False)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _peaks(best: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = np.divmod(np.flatnonzero(best > int(least)), best.shape[1])
    for down, across in np.ndindex(5, 5):
        beside = (
            np.clip(rows + down - 2, 0, best.shape[0] - 1),
            np.clip(cols + across - 2, 0, best.shape[1] - 1),
        )
        highest = best[rows, cols] >= best[beside]
        rows, cols = rows[highest], cols[highest]
    return rows, cols


@njit(cache=True, nogil=True, fastmath=True)
def _best_circles(padded: np.ndarray, offsets: np.ndarray, starts: np.ndarray, best: np.ndarray) -> None:
    """For each centre, the radius whose sum of contrast is furthest from zero for its length."""
    cells, total = padded.reshape(padded.size), np.empty(best.shape[1], np.int16)
    for row in range(len(best)):
        origin = np.uint64(row * padded.shape[1])
        for radius in range(len(starts) - 1):
            for col in range(len(total)):
                total[col] = 0
            for at in range(starts[radius], starts[radius + 1], 4):
                a, b = origin + offsets[at], origin + offsets[at + 1]
                c, d = origin + offsets[at + 2], origin + offsets[at + 3]
                for col in range(len(total)):
                    step = np.uint64(col)  # unsigned indices let the loop be vectorised
                    total[col] += cells[a + step] + cells[b + step] + cells[c + step] + cells[d + step]
            gain = int(_UNIT / _SLOTS / LEVELS / math.sqrt(starts[radius + 1] - starts[radius])) * _SLOTS
            for col in range(len(total)):
                best[row, col] = max(best[row, col], np.int32(abs(total[col]) * gain + radius))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _around(contrast: np.ndarray, ring: np.ndarray, compass: np.ndarray, match: np.ndarray) -> float:
    """A ring's score. Each sample's likeness to the ring's mean profile is left in `match[:, 0]`."""
    even = odd = score = 0.0
    for at in range(len(compass)):
        down, across = compass[at, 0], compass[at, 1]
        radius = ring[2] + ring[3] * (across * across - down * down) + ring[4] * 2 * down * across
        valley, step = profile(contrast, ring[0] + radius * down, ring[1] + radius * across, down, across)
        match[at, 0], match[at, 1] = valley, step
        even += valley
        odd += step
    size = math.sqrt(even * even + odd * odd) + 1e-9
    for at in range(len(compass)):
        match[at, 0] = (match[at, 0] * even + match[at, 1] * odd) / size
        score += min(match[at, 0], _CAP)
    return score / math.sqrt(len(compass))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit(
    contrast: np.ndarray, ring: np.ndarray, compass: np.ndarray, match: np.ndarray, least: float
) -> float:
    """Climb to the best ring nearby: row, column, radius and two terms that make it an oval."""
    best, stride = _around(contrast, ring, compass, match), 1.0
    for _ in range(10):
        before = best
        for move in range(10):
            term, shift = (2 + move // 2) % 5, stride if move % 2 else -stride
            ring[term] += shift
            round_enough = math.hypot(ring[3], ring[4]) <= _OVAL * ring[2]
            score = _around(contrast, ring, compass, match) if round_enough else 0.0
            if score > best:
                best = score
            else:
                ring[term] -= shift
            if move >= 1 and best < least:
                return best
        if best == before:
            stride /= 2
        if stride < 0.5:
            break
    return _around(contrast, ring, compass, match)
