"""Landsat 4 to 9, Levels 1 and 2, from the MTL file."""

import math
import re
from pathlib import PurePosixPath

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import Delivery, folder_of
from prospect.evidence.imagery.scene import Quality, Scene, Source, open_bands, sunlight
from prospect.evidence.imagery.tables import SENSORS
from prospect.gis.rasters import open_raster

_SENSOR_IDS = {"TM": "tm", "ETM": "etm", "OLI": "oli", "OLI_TIRS": "oli"}
# Solar irradiance in W/m²/µm, for old MTL files that give only radiance: what newer ones' factors imply.
_IRRADIANCE = {
    "tm": {"1": 1944, "2": 1759, "3": 1490, "4": 1033, "5": 209.6, "7": 82.24},
    "etm": {"1": 2036, "2": 1856, "3": 1525, "4": 1071, "5": 221.6, "7": 81.36},
}
_ENTRY = re.compile(r'\b([A-Z][A-Z0-9_]+)(?:"?\s*[=:]\s*"?|>)([\w.+-]+)')  # the same in all three formats
_LEVEL1_GROUP = re.compile(
    r'GROUP = (LEVEL1_\w+).*?END_GROUP = \1|<(LEVEL1_\w+)>.*?</\2>|"LEVEL1_\w+":\s*\{.*?\}', re.S
)


def _entries(text: str) -> dict[str, str]:
    """A Level 2 file repeats its keys for the Level 1 product that it came from, so those groups go."""
    return dict(reversed(_ENTRY.findall(_LEVEL1_GROUP.sub("", text) if "LEVEL2_" in text else text)))


def _factors(entries: dict[str, str], sensor: str, band: str, level2: bool) -> tuple[float, float]:
    kind = "REFLECTANCE" if f"REFLECTANCE_MULT_BAND_{band}" in entries else "RADIANCE"
    gain, offset = (float(entries[f"{kind}_{part}_BAND_{band}"]) for part in ("MULT", "ADD"))
    if level2:
        return gain, offset
    elevation = float(entries["SUN_ELEVATION"])
    if kind == "REFLECTANCE":  # these factors already allow for the sun's distance
        light = sunlight(elevation)
    else:
        light = sunlight(elevation, entries["DATE_ACQUIRED"]) * _IRRADIANCE[sensor][band] / math.pi
    return gain / light, offset / light


def open_landsat(delivery: Delivery, mtl: str, crs: str | None) -> Scene:
    entries = _entries(delivery.metadata(mtl).decode("ascii", "replace"))
    if entries.get("SENSOR_ID") in ("MSS", "TIRS"):
        raise InputError(
            f"{delivery.address(mtl)} is from {entries['SENSOR_ID']}, which has no blue or shortwave "
            "infrared band. Use a TM, ETM+ or OLI scene."
        )
    try:
        return _scene(delivery, mtl, entries, crs)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{delivery.address(mtl)} cannot be used: {cause}. "
            "Download a daytime scene from Collection 2, or list the band files without the MTL."
        ) from None


def _scene(delivery: Delivery, mtl: str, entries: dict[str, str], crs: str | None) -> Scene:
    def beside(name: str) -> list[str]:
        return list(map(delivery.address, delivery.find(folder_of(mtl) + re.escape(name))[:1]))

    def quality(key: str, scheme: str) -> Quality | None:
        found = beside(entries.get(key, "/"))
        return Quality(open_raster(found, crs), scheme) if found else None

    sensor, level2 = _SENSOR_IDS[entries["SENSOR_ID"]], entries.get("PROCESSING_LEVEL", "").startswith("L2")
    sources, absent = {}, []
    for band, role in SENSORS[sensor].items():
        if found := beside(name := entries[f"FILE_NAME_BAND_{band}"]):
            sources[role] = Source(open_bands(found, crs), 1, *_factors(entries, sensor, band, level2))
        else:
            absent.append(name)
    lacks = f"Put {', '.join(absent)} beside the MTL file." if absent else ""
    if not sources:
        raise InputError(
            f"{delivery.address(mtl)} has no band files with it. {lacks} "
            "If they have other names, list them without the MTL."
        )
    bqa = "BQA" if "COLLECTION_NUMBER" in entries else "BQA before collections"
    # Level 1 shows saturation as 255, and OLI's 12 bits leave room for any rock.
    clipped = level2 and sensor != "oli"
    cover = float(entries.get("CLOUD_COVER_LAND", entries.get("CLOUD_COVER", -1)))  # -1: not worked out
    return Scene(
        PurePosixPath(mtl).stem[: -len("_MTL")],
        sensor,
        "surface" if level2 else "top of atmosphere",
        sources,
        metadata=delivery.address(mtl),
        quality=quality("FILE_NAME_QUALITY_L1_PIXEL", "QA_PIXEL") or quality("FILE_NAME_BAND_QUALITY", bqa),
        saturation=quality("FILE_NAME_QUALITY_L1_RADIOMETRIC_SATURATION", "QA_RADSAT") if clipped else None,
        date=entries["DATE_ACQUIRED"],
        cloud_cover=cover if cover >= 0 else None,
        lacks=lacks,
    )
