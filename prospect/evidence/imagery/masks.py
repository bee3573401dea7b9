"""Why a cell is not bare ground: from the provider's quality band, and from its spectrum."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numba import njit

# A cell takes the first reason that applies. Each reason's bit is 1 << its index.
REASONS = ("clear", "fill", "cloud", "shadow", "snow", "water", "dark", "vegetation", "excluded")
FILL, CLOUD, SHADOW, SNOW, WATER, DARK, VEGETATION, EXCLUDED = (1 << n for n in range(1, len(REASONS)))
OUTSIDE = len(REASONS)  # the code of a cell that no band covers
SATURATED = 2 << OUTSIDE  # counts as fill, but last, because cloud and snow saturate too

_CLOUD_BRIGHTNESS = 0.3
_TOO_BRIGHT = 1.5  # a 16-bit ceiling is above this even when averaged with three cells of ground
_DARKNESS = 0.03  # fresh basalt is about twice as bright


def bits(reasons: Iterable[str]) -> int:
    return sum(1 << REASONS.index(reason) for reason in {"fill", *reasons})


@cache
def quality_table(scheme: str) -> np.ndarray:
    """The reason bits for each value of a quality band."""
    value = np.arange(2**16)
    tests = {
        "QA_PIXEL": {
            FILL: (value & 1) | (value == 0),  # a missing value, as when the file declares 1 its nodata
            CLOUD: value & 0b1110,
            SHADOW: value & 16,
            SNOW: value & 32,
            WATER: value & 128,
        },
        "QA_RADSAT": {FILL: value & 512, SATURATED: value & 0b1011111},  # TM and ETM+, less the thermal band
        "BQA before collections": {
            FILL: value & 7,
            CLOUD: (value >> 14 == 3) | ((value >> 12) & 3 == 3),
            SNOW: (value >> 10) & 3 == 3,
        },
        "BQA": {
            FILL: value & 3,
            CLOUD: (value & 16) | ((value >> 11) & 3 == 3),
            SHADOW: (value >> 7) & 3 == 3,
            SNOW: (value >> 9) & 3 == 3,
        },
        "SCL": {
            FILL: value < 2,
            SHADOW: value == 3,
            WATER: value == 6,
            CLOUD: np.isin(value, (8, 9, 10)),
            SNOW: value == 11,
        },
        "MSK_CLASSI": {CLOUD: value & 3, SNOW: value & 4},
    }[scheme]
    return np.sum([bit * (found != 0) for bit, found in tests.items()], axis=0).astype(np.uint16)


@cache
def _first_reasons(enabled: int) -> np.ndarray:
    """The code for each combination of bits. The bit past the last reason means outside."""
    flags, codes = np.arange(2 * SATURATED), range(1, OUTSIDE)
    order = [1 << OUTSIDE, *(enabled & (1 << code) for code in codes), enabled & SATURATED]
    return np.select([flags & bit > 0 for bit in order], [OUTSIDE, *codes, 1]).astype(np.uint8)


def classify(
    bands: np.ndarray,
    roles: Sequence[str],
    ceilings: Sequence[float],
    flags: np.ndarray,
    enabled: int,
    ndvi: float,
    find_cloud: bool,
) -> np.ndarray:
    """Each cell's index into REASONS, or OUTSIDE. `flags` holds the bits known so far, and is added to."""
    wanted = ("blue" if "blue" in roles else "green", "green", "red", "nir", "swir1")
    places = np.array([roles.index(role) if role in roles else -1 for role in wanted])
    cloud = _CLOUD_BRIGHTNESS if find_cloud else np.inf
    tops = np.minimum(ceilings, _TOO_BRIGHT).astype(np.float32)
    return _classify(bands, places, tops, flags, float(ndvi), cloud, _first_reasons(enabled))


@njit(cache=True, nogil=True)
def _classify(
    bands: np.ndarray,
    places: np.ndarray,
    tops: np.ndarray,
    flags: np.ndarray,
    ndvi: float,
    cloud: float,
    first: np.ndarray,
) -> np.ndarray:
    count, height, width = bands.shape
    codes = np.empty((height, width), np.uint8)
    absent = np.full(width, np.nan, np.float32)  # every test that needs an absent band fails
    missing, full = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for row in range(height):
        missing[:] = full[:] = 0
        for band in range(count):
            line, top = bands[band, row], tops[band]
            for col in range(width):
                missing[col] += np.isnan(line[col])
                full[col] |= line[col] > top
        blue, green, red, nir, swir = [absent if place < 0 else bands[place, row] for place in places]
        found = flags[row]
        for col in range(width):
            spectral = _spectral(blue[col], green[col], red[col], nir[col], swir[col], ndvi, cloud)
            spectral |= SATURATED * full[col]
            found[col] |= spectral | FILL * (missing[col] > 0) | (1 << OUTSIDE) * (missing[col] == count)
        for col in range(width):
            codes[row, col] = first[found[col]]
    return codes


@njit(inline="always")
def _spectral(
    blue: float, green: float, red: float, nir: float, swir: float, ndvi: float, cloud: float
) -> int:
    icy = (3 * green > 7 * swir) & (nir > 0.11)  # a snow index above 0.4, and too bright for water
    white = (blue > cloud) & (blue > 0.95 * red) & (not icy)  # bright rock is redder than cloud
    dark = (nir < _DARKNESS) & (not swir >= _DARKNESS)
    leafy = nir - red > ndvi * (nir + red)
    return CLOUD * white | SNOW * icy | WATER * (green > swir) | DARK * dark | VEGETATION * leafy
