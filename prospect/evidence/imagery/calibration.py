"""Bring a scene to surface reflectance: settle its units from its values where need be, and remove haze."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prospect.errors import InputError
from prospect.evidence.imagery.masks import FILL
from prospect.evidence.imagery.products import Products
from prospect.evidence.imagery.scene import Level, Scene
from prospect.evidence.imagery.tables import WAVELENGTHS
from prospect.gis.datasets import reading
from prospect.gis.grid import Window
from prospect.gis.paths import suffix
from prospect.workers import Workers

_SAMPLE = 2**19
_DARKEST_GROUND = 0.01
_UNSCALED = 2  # stored values that stay under this are reflectance already
_UNDER_OFFSET = 0.08  # with Sentinel-2's offset of 0.1 left in, hardly a cell is darker
# Reflectance for each 8-bit count under a typical sun. ETM+ and ASTER switch gains, so get middling ones.
_TM_COUNT = {"blue": 0.0016, "green": 0.0033, "red": 0.0028, "nir": 0.0034, "swir1": 0.0023, "swir2": 0.0032}
_ANY_COUNT = _TM_COUNT | {"green": 0.0024, "red": 0.0024}


class _Values(NamedTuple):
    """Quantiles of each band's stored values."""

    dark: np.ndarray  # 0.1%
    low: np.ndarray  # 1%
    median: np.ndarray
    bright: np.ndarray  # 99.9%
    whole: bool  # whether all are whole numbers


class _Units(NamedTuple):
    gain: float | list[float]
    offset: float = 0.0
    level: Level | None = None  # where the values tell
    note: str = ""  # what was guessed


def _sample(job: tuple[Scene, int], tiles: list[Window]) -> np.ndarray:
    scene, step = job
    parts = []
    with reading():
        for tile in tiles:
            bands = scene.reflectance(tile, list(scene.sources))[:, ::step, ::step]
            known = (bands < 65535).all(axis=0) & (scene.flags(tile)[::step, ::step] & FILL == 0)
            parts.append(bands[:, known])
    return np.hstack(parts)


def _stored_values(scene: Scene, rows: list[list[Window]], workers: Workers) -> _Values:
    stored = scene.with_factors(np.ones(len(scene.sources)), np.zeros(len(scene.sources)))
    step = max(1, math.isqrt(sum(math.prod(tile.shape) for row in rows for tile in row) // _SAMPLE))
    sample: np.ndarray = np.hstack(workers.map("Calibrating imagery", _sample, (stored, step), rows))
    if not sample.size:
        raise InputError(
            f"No cell of {scene.name} has a value in every band. Check that they are one scene's."
        )
    dark, low, median, bright = np.quantile(sample, [0.001, 0.01, 0.5, 0.999], axis=1).astype(float)
    integers = all("int" in source.stored.dtype for source in scene.sources.values())
    return _Values(dark, low, median, bright, integers or not (sample % 1).any())


def haze(dark: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """Dark-object subtraction. A desert has no black ground, so haze must also fade with wavelength."""
    excess = np.maximum(dark - _DARKEST_GROUND, 0)
    return np.minimum(excess, excess[wavelengths.argmin()] * (wavelengths / wavelengths.min()) ** -2)


def _in_doubt(scene: Scene) -> bool:
    """Whoever converts a product may apply its scale or offset, and still pass on the metadata."""
    return scene.scaling == "metadata" and any(
        "float" in source.stored.dtype
        or (
            scene.sensor == "sentinel2"
            and source.offset < source.stored.offset
            and suffix(source.raster.files[0].path) != ".jp2"
        )
        for source in scene.sources.values()
    )


def _turn_negative(values: _Values, gains: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether reflectance would fall further below zero than noise over water and shadow takes it."""
    return bool(((values.low * gains + offsets < -0.05) | (values.median * gains + offsets < -0.005)).any())


def _eight_bit(scene: Scene, values: _Values, products: Products) -> _Units:
    if values.dark.max() > 20 or values.bright.min() < 200:  # haze keeps a sensor's blue far from zero
        note = "8-bit counts with typical gains, so its ratios and masks are rough"
        typical = _TM_COUNT if scene.sensor == "tm" else _ANY_COUNT
        return _Units(
            [typical.get(role, typical["swir2"]) for role in scene.sources],
            level="top of atmosphere",
            note=note,
        )
    if products.compares_bands:
        raise InputError(
            f"Each band of {scene.name} has been stretched to fill 0 to 255, which destroys the contrasts "
            "that show alteration. Use the original scene, or set alteration = [] and give no ratios."
        )
    return _Units(1 / 255, level="stretched")


def _landsat(scene: Scene, values: _Values, products: Products) -> _Units:
    """Zero reflectance is 7,273 in Collection 2's Level 2, and 5,000 in OLI's Level 1."""
    if scene.level == "surface":
        return _Units(2.75e-5, -0.2)
    beyond_haze = values.low[[WAVELENGTHS[role] > 0.6 for role in scene.sources]]
    if products.formulas and scene.level == "unknown" and not (beyond_haze < 7000).any():
        raise InputError(
            f"{scene.name} may be Landsat Level 1 or Level 2, and ratios depend on which. Give its MTL file "
            "or, for Level 2, set scale = 0.0000275 and offset = -0.2."
        )
    note = "Landsat Level 1 under a typical sun"
    return _Units(2.5e-5, -0.125, "top of atmosphere", note)


def _sentinel(scene: Scene, values: _Values, gain: float) -> _Units:
    if gain * values.low.min() < _UNDER_OFFSET:
        return _Units(gain)
    # No real ground is equally bright at its darkest in every band; water under the offset is.
    if len(values.dark) > 3 and gain * values.dark.max() < 0.13:
        return _Units(gain, -0.1, note="holding Sentinel-2's offset of 0.1, which was removed")
    raise InputError(
        f"{scene.name} is too bright to show whether it holds Sentinel-2's offset. Put the product's "
        f"MTD_MSIL file beside the bands, or set scale = {gain:g} and offset = -0.1 for ESA's values "
        "from baseline 04.00 (processed since 25 January 2022), or offset = 0 for older or harmonised ones."
    )


def _judged(scene: Scene, values: _Values, products: Products) -> _Units:
    """A plain file's units, from the range of its values."""
    brightest = values.bright.max()
    if _UNSCALED < brightest <= 255 and values.whole:
        return _eight_bit(scene, values, products)
    if values.median.min() > 5000 and scene.sensor not in ("sentinel2", "aster"):
        return _landsat(scene, values, products)
    gain = 1 if brightest <= _UNSCALED else 1e-3 if scene.sensor == "aster" and brightest < 1500 else 1e-4
    if gain != 1 and not (gain * brightest > 0.1 and gain * values.median.max() < 1):
        raise InputError(
            f"The values of {scene.name} reach {brightest:.5g}, which fits no usual unit. Set `scale` so "
            "that value × scale is reflectance, such as 0.01 for per cent. Radiance cannot be used."
        )
    return _sentinel(scene, values, gain) if scene.sensor == "sentinel2" else _Units(gain)


def calibrated(
    scene: Scene, products: Products, rows: list[list[Window]], workers: Workers
) -> tuple[Scene, list[str]]:
    """The scene in surface reflectance, judged from some rows of its tiles, and what the user should know."""
    doubted = _in_doubt(scene)
    if not (doubted or scene.scaling == "unknown" or scene.level == "top of atmosphere"):
        return scene, []
    values, notes = _stored_values(scene, rows, workers), []
    gains, offsets = np.array([(source.gain, source.offset) for source in scene.sources.values()]).T
    if scene.scaling == "unknown" or (doubted and values.bright.max() <= _UNSCALED):
        units = _judged(scene, values, products)
        gains[:], offsets[:] = units.gain, units.offset
        scene = replace(scene, level=units.level or scene.level)
        if units.note:
            notes = [
                f"{scene.name} was taken as {units.note}. "
                "To be exact, give the scene with its metadata, or set `scale` and `offset`."
            ]
    elif doubted and scene.sensor == "sentinel2" and _turn_negative(values, gains, offsets):
        offsets[:] = 0
    facts = {"scale": gains.tolist(), "offset": offsets.tolist()}
    if scene.level == "top of atmosphere":
        hazes = haze(values.dark * gains + offsets, np.array([WAVELENGTHS[role] for role in scene.sources]))
        facts["haze"], offsets = hazes.round(4).tolist(), offsets - hazes
    facts_by_role = {key: dict(zip(scene.sources, each, strict=True)) for key, each in facts.items()}
    ceiling = 254.5 if values.bright.max() <= 255 else math.inf
    return replace(scene.with_factors(gains, offsets), facts=facts_by_role, ceiling=ceiling), notes
