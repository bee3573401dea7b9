"""ASTER band GeoTIFFs: surface reflectance (AST_07, AST_07XT) and Level 1T."""

import math
import re
from dataclasses import replace
from pathlib import PurePosixPath

import rasterio

from prospect.errors import InputError
from prospect.evidence.imagery.scene import Level, Scene, Source, files_of, open_bands
from prospect.evidence.imagery.tables import SENSORS, WAVELENGTHS

GRANULE = re.compile(r"AST_(?P<product>\w{2,4}?)_00\d(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d{4})\d{6}", re.I)
_BAND = re.compile(r"(?:[._]B|Band|ImageData)0?(\d[N]?)\.tiff?$", re.I)
_SWIR_FAILED = "2008-04-01"
# Solar irradiance in W/m²/µm.
_IRRADIANCE = {
    "green": 1848, "red": 1549, "nir": 1114, "swir1": 225.4,
    "aster5": 86.63, "swir2": 81.85, "aster7": 74.85, "aster8": 66.49, "aster9": 59.85,
}  # fmt: skip


def granules(paths: list[str]) -> dict[str, dict[str, str]]:
    """The ASTER band files among some paths, by granule and band."""
    found: dict[str, dict[str, str]] = {}
    for path in paths:
        name = PurePosixPath(path.replace("\\", "/")).name
        if (granule := GRANULE.match(name)) and (band := _BAND.search(name)):
            found.setdefault(granule[0], {})[band[1].upper()] = path
    return found


def without_failed_swir(scene: Scene) -> Scene:
    """Drop the SWIR bands of a scene whose name is that of a granule from after the detector failed."""
    if not (granule := GRANULE.search(scene.name)):
        return scene
    date = "{year}-{month}-{day}".format(**granule.groupdict())
    if date < _SWIR_FAILED:
        return replace(scene, date=date)
    sources = {role: source for role, source in scene.sources.items() if WAVELENGTHS[role] < 1}
    lacks = f"It is from {date}, and ASTER's SWIR bands are unusable from April 2008; use an earlier scene."
    if not sources:
        raise InputError(f"{scene.name} has no usable band. {lacks}")
    return replace(scene, sources=sources, date=date, lacks=lacks)


def _level1_gain(path: str, band: str, role: str) -> float:
    """The gain setting varies from scene to scene, so it cannot be assumed."""
    with rasterio.open(path) as dataset:
        tags = dataset.tags()
    try:
        sunlight = math.sin(math.radians(float(tags["SOLARDIRECTION"].split(",")[1])))
        return math.pi * float(tags[f"INCL{band}"]) / (_IRRADIANCE[role] * sunlight)
    except (LookupError, ValueError, ZeroDivisionError):
        raise InputError(
            f"{path} holds ASTER counts without their gain (the tags INCL{band} and SOLARDIRECTION). "
            "Use the scene's surface reflectance product, AST_07XT."
        ) from None


def open_aster(name: str, paths: dict[str, str], crs: str | None) -> Scene:
    reflectance = name.upper().startswith("AST_07")
    sources = {}
    for band, role in SENSORS["aster"].items():
        if band in paths:
            raster = open_bands([paths[band]], crs)
            gain = 0.001 if reflectance else _level1_gain(paths[band], band, role)
            sources[role] = Source(raster, 1, gain, 0 if reflectance else -gain)
    files = files_of([source.raster for source in sources.values()])
    level: Level = "surface" if reflectance else "top of atmosphere"
    return without_failed_swir(Scene(name, "aster", level, sources, files))
