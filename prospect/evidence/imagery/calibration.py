"""Bring a scene to surface reflectance: remove haze, and work out the units of a plain file."""

import math
from dataclasses import replace

import numpy as np

from prospect.errors import InputError
from prospect.evidence.imagery.masks import FILL
from prospect.evidence.imagery.scene import Scene
from prospect.evidence.imagery.tables import WAVELENGTHS
from prospect.gis.grid import Window
from prospect.gis.raster_file import reading
from prospect.workers import Workers

_SAMPLE = 2**19
_DARK_SHARE = 0.001
_DARKEST_GROUND = 0.01


def _sample(job: tuple[Scene, int], tiles: list[Window]) -> np.ndarray:
    scene, step = job
    parts = []
    with reading():
        for tile in tiles:
            bands = scene.reflectance(tile, list(scene.sources))[:, ::step, ::step]
            whole = ~np.isnan(bands).any(axis=0) & (scene.flags(tile)[::step, ::step] & FILL == 0)
            parts.append(bands[:, whole])
    return np.hstack(parts)


def haze(dark: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """Dark-object subtraction. A desert has no black ground, so haze must also fade with wavelength."""
    excess = np.maximum(dark - _DARKEST_GROUND, 0)
    return np.minimum(excess, excess[wavelengths.argmin()] * (wavelengths / wavelengths.min()) ** -2)


def _units(scene: Scene, dark: np.ndarray, bright: float) -> tuple[float, np.ndarray, str]:
    """A plain file's likely gain and offsets, from the range of its values, and what they were taken for."""
    if 2 < bright <= 255 or dark.min() > 4000:  # 8-bit counts, or Landsat's 16-bit ones with their offset
        gain = 1 / 400 if bright <= 255 else 2.5e-5
        return gain, _DARKEST_GROUND - gain * dark, "raw counts, and each band's darkest value was subtracted"
    gain = 1 if bright <= 2 else 1e-3 if scene.sensor == "aster" else 1e-4
    taken = "reflectance" if gain == 1 else f"reflectance × {1 / gain:g}"
    if scene.sensor != "sentinel2" or gain * dark.min() < 0.095:
        return gain, np.zeros(len(dark)), taken if gain != 1 else ""
    # No real ground is equally bright at its darkest in every band; water under the offset is.
    if len(dark) > 3 and gain * dark.max() < 0.13:
        return gain, np.full(len(dark), -0.1), f"{taken} with Sentinel-2's offset of 0.1 left in"
    return gain, np.zeros(len(dark)), f"{taken}, though they are bright enough to hold Sentinel-2's offset"


def calibrated(scene: Scene, rows: list[list[Window]], workers: Workers) -> tuple[Scene, list[str]]:
    """The scene in surface reflectance, judged from some rows of its tiles, and what the user should know."""
    if scene.level == "surface":
        return scene, []
    roles, cells = list(scene.sources), sum(math.prod(tile.shape) for row in rows for tile in row)
    step = max(1, math.isqrt(cells // _SAMPLE))
    sample: np.ndarray = np.hstack(workers.map("Calibrating imagery", _sample, (scene, step), rows))
    if not sample.size:
        raise InputError(
            f"No cell of {scene.name} has a value in every band. Check that they are one scene's."
        )
    dark, bright = np.quantile(sample, [_DARK_SHARE, 0.99], axis=1).astype(float)
    if scene.level == "top of atmosphere":
        gain, offsets, taken = 1.0, -haze(dark, np.array([WAVELENGTHS[role] for role in roles])), ""
        scene = replace(scene, facts={"haze": dict(zip(roles, (0 - offsets).round(4).tolist(), strict=True))})
    else:
        gain, offsets, taken = _units(scene, dark, bright.max())
    note = f"The values of {scene.name} were taken as {taken}. If that is wrong, set `scale` and `offset`."
    return scene.rescaled(roles, np.full(len(roles), gain), offsets), [note] if taken else []
