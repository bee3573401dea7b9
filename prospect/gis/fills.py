"""The numbers that programs write for "no data" without saying so."""

import numpy as np

HUGE = 1e18  # ±3.4e38 and its roundings, Surfer's 1.7e38, Geosoft's -1e32, netCDF's 1e20
_NINES = [float(f"-{'9' * digits}{tail}") for digits in range(4, 10) for tail in ("", ".9", ".99")]
CERTAIN = (*_NINES, -32767, -32768, 1 - 2**31, -(2**31), -1e10)  # too rare as measurements to matter
# These may also be a ceiling that real values reach, so they count only where they stand alone.
DOUBTFUL = (-999, -999.9, -999.25, 9999, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1)
_LEAST_VALUES = 3
_HIGHEST_BLENDED = -9999  # real ground can plunge toward a nearer fill, and peaks soar toward a ceiling
_PULL = 0.4  # of the way from the data to the fill
_BLEND_WIDTHS, _LEAST_RIM = (4, 16), 16  # cells


def standing_alone(sample: np.ndarray) -> list[float]:
    """The doubtful fills that lie further from a sample's other values than half of their range."""
    usual = np.isin(sample, np.array([*CERTAIN, *DOUBTFUL], sample.dtype))
    others = np.unique(sample[~usual & (np.abs(sample) < HUGE)]).astype(float)
    if len(others) < _LEAST_VALUES:
        return []
    margin = np.ptp(others) / 2
    return [fill for fill in DOUBTFUL if not others[0] - margin <= fill <= others[-1] + margin]


def is_blended(values: np.ndarray, holes: np.ndarray, fill: float) -> bool:
    """Whether the cells beside a fill were averaged with it, by a GIS that resampled it as data.

    They then lie far toward the fill, further than any ground away from it does.
    """
    if fill > _HIGHEST_BLENDED:
        return False
    extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    near, far = sorted(abs(float(value) - fill) for value in extremes)
    if not near < (1 - _PULL) * far:
        return False
    from scipy import ndimage

    known = ~(holes | np.isnan(values))
    gaps, steps = np.abs(values[known] - fill), ndimage.distance_transform_cdt(~holes)[known]
    rim, inland = gaps[steps == 1], gaps[steps > np.clip(steps.max() // 2, *_BLEND_WIDTHS)]
    if min(len(rim), len(inland)) < _LEAST_RIM:
        return False
    low, high = np.quantile(inland, [0.01, 0.99])  # a small hole may be blended away altogether
    return bool((rim < low - max(high - low, _PULL * low)).sum() >= _LEAST_RIM)
