"""The numbers that programs write for "no data" without saying so."""

import numpy as np

HUGE = 1e18  # ±3.4e38 and its roundings, Surfer's 1.7e38, Geosoft's -1e32, netCDF's 1e20
_NINES = [float(f"-{'9' * digits}{tail}") for digits in range(4, 10) for tail in ("", ".9", ".99")]
CERTAIN = (*_NINES, -32767, -32768, 1 - 2**31, -(2**31), -1e10)  # too rare as measurements to matter
# These may also be a ceiling that real values reach, so they count only where they stand alone.
DOUBTFUL = (-999, -999.9, -999.25, 9999, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1)
_LEAST_VALUES = 3


def standing_alone(sample: np.ndarray) -> list[float]:
    """The doubtful fills that lie further from a sample's other values than half of their range."""
    usual = np.isin(sample, np.array([*CERTAIN, *DOUBTFUL], sample.dtype))
    others = np.unique(sample[~usual & (np.abs(sample) < HUGE)]).astype(float)
    if len(others) < _LEAST_VALUES:
        return []
    margin = np.ptp(others) / 2
    return [fill for fill in DOUBTFUL if not others[0] - margin <= fill <= others[-1] + margin]
