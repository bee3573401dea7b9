"""ASTER band GeoTIFFs: surface reflectance (AST_07, AST_07XT) and Level 1T."""

import math
import re
from dataclasses import replace

import rasterio

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import file_name
from prospect.evidence.imagery.scene import Scene, Source, open_bands, sunlight
from prospect.evidence.imagery.tables import SENSORS, WAVELENGTHS

GRANULE = re.compile(r"AST_(?P<product>\w{2,4}?)_00\d(?P<month>\d\d)(?P<day>\d\d)(?P<year>\d{4})\d{6}", re.I)
_BAND = re.compile(r"(?:[._]B|Band|ImageData)0?([1-9]|3N)\.tiff?$", re.I)
_SWIR_FAILED = "2008-04-01"
# Solar irradiance in W/m²/µm.
_IRRADIANCE = {
    "green": 1848, "red": 1549, "nir": 1114, "swir1": 225.4,
    "aster5": 86.63, "swir2": 81.85, "aster7": 74.85, "aster8": 66.49, "aster9": 59.85,
}  # fmt: skip


def granules(paths: list[str]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """The ASTER band files among some paths, by granule and band, and the paths that are no part of them."""
    found: dict[str, dict[str, str]] = {}
    for path in paths:
        if (granule := GRANULE.match(file_name(path))) and (band := _BAND.search(file_name(path))):
            found.setdefault(granule[0].upper(), {})[band[1].upper()] = path
    return found, [path for path in paths if not (found and GRANULE.match(file_name(path)))]


def _date(granule: re.Match) -> str:
    return "{year}-{month}-{day}".format(**granule.groupdict())


def without_failed_swir(scene: Scene) -> Scene:
    """Date a scene that is named after a granule, and drop its SWIR bands if the detector had failed."""
    if not (granule := GRANULE.search(scene.name)):
        return scene
    if (date := _date(granule)) < _SWIR_FAILED:
        return replace(scene, date=date)
    sources = {role: source for role, source in scene.sources.items() if WAVELENGTHS[role] < 1}
    lacks = f"It is from {date}, and ASTER's SWIR bands are unusable from April 2008; use an earlier scene."
    if not sources:
        raise InputError(f"{scene.name} has no usable band. {lacks}")
    return replace(scene, sources=sources, date=date, lacks=lacks)


def _level1(path: str, band: str, date: str, crs: str | None) -> Source:
    """The gain setting varies from scene to scene, so it cannot be assumed."""
    raster = open_bands([path], crs)
    with rasterio.open(path) as dataset:
        tags = dataset.tags()
    try:
        light = sunlight(float(tags["SOLARDIRECTION"].split(",")[1]), date)
        gain = math.pi * float(tags[f"INCL{band}"]) / (_IRRADIANCE[SENSORS["aster"][band]] * light)
    except (LookupError, ValueError) as error:
        cause = f"it lacks the tag {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} holds ASTER counts that cannot be turned into reflectance: {cause}. "
            "Use the surface reflectance product, AST_07XT, of a daytime scene."
        ) from None
    return Source(raster, 1, gain, -gain)


def open_aster(name: str, paths: dict[str, str], crs: str | None) -> Scene:
    granule = GRANULE.match(name)
    assert granule
    surface = granule["product"] in ("07", "07XT")
    if not (surface or granule["product"] in ("L1T", "L1B")):
        raise InputError(
            f"{name} holds no reflectance. Use the scene's surface reflectance product, AST_07XT."
        )
    sources = {
        role: Source(open_bands([paths[band]], crs), 1, 0.001)
        if surface
        else _level1(paths[band], band, _date(granule), crs)
        for band, role in SENSORS["aster"].items()
        if band in paths
    }
    lacks = "Put its VNIR and SWIR band files in one layer."
    return without_failed_swir(
        Scene(name, "aster", "surface" if surface else "top of atmosphere", sources, lacks=lacks)
    )
