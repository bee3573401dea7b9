"""Landsat 4 to 9, Levels 1 and 2, from the MTL file."""

import math
import re
from pathlib import PurePosixPath

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import Delivery, folder_of
from prospect.evidence.imagery.scene import Quality, Scene, Source, open_bands
from prospect.evidence.imagery.tables import SENSORS
from prospect.gis.rasters import open_raster

METADATA = r".*_MTL\.(txt|xml|json)"
_SENSOR_IDS = {"TM": "tm", "ETM": "etm", "OLI": "oli", "OLI_TIRS": "oli"}
# Solar irradiance in W/m²/µm, for old products whose MTL gives only radiance.
_IRRADIANCE = {
    "tm": {"1": 1983, "2": 1796, "3": 1536, "4": 1031, "5": 220.0, "7": 83.44},
    "etm": {"1": 1997, "2": 1812, "3": 1533, "4": 1039, "5": 230.8, "7": 84.9},
}
_ENTRY = re.compile(r'\b([A-Z][A-Z0-9_]+)(?:"?\s*[=:]\s*"?|>)([\w.+-]+)')  # the same in all three formats


def _entries(text: str) -> dict[str, str]:
    """A Level 2 file repeats its keys for the Level 1 product that it came from, so those groups go."""
    text = (
        re.sub(
            r"GROUP = (LEVEL1_\w+).*?END_GROUP = \1|<(LEVEL1_\w+)>.*?</\2>|\"LEVEL1_\w+\":\s*\{.*?\}",
            "",
            text,
            flags=re.S,
        )
        if "LEVEL2_" in text
        else text
    )
    return dict(reversed(_ENTRY.findall(text)))


def _factors(entries: dict[str, str], sensor: str, band: str, level2: bool) -> tuple[float, float]:
    kind = "REFLECTANCE" if f"REFLECTANCE_MULT_BAND_{band}" in entries else "RADIANCE"
    gain, offset = (float(entries[f"{kind}_{part}_BAND_{band}"]) for part in ("MULT", "ADD"))
    if level2:
        return gain, offset
    sunlight = math.sin(math.radians(float(entries["SUN_ELEVATION"])))
    if sunlight <= 0:
        raise ValueError("the sun was below the horizon")
    if kind == "RADIANCE":  # the sun's distance would scale every band alike, by under 4%
        sunlight *= _IRRADIANCE[sensor][band] / math.pi
    return gain / sunlight, offset / sunlight


def open_landsat(delivery: Delivery, mtl: str, crs: str | None) -> Scene:
    entries = _entries(delivery.metadata(mtl).decode("ascii", "replace"))
    try:
        return _scene(delivery, mtl, entries, crs)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{delivery.address(mtl)} does not describe a daytime TM, ETM+ or OLI scene (at {error}). "
            "Download the scene from Collection 2, or list its band files and set `bands`."
        ) from None


def _scene(delivery: Delivery, mtl: str, entries: dict[str, str], crs: str | None) -> Scene:
    def beside(key: str) -> list[str]:
        return delivery.find(folder_of(mtl) + re.escape(entries[key]))[:1]

    sensor, level2 = _SENSOR_IDS[entries["SENSOR_ID"]], entries.get("PROCESSING_LEVEL", "").startswith("L2")
    sources, used, absent = {}, [mtl], []
    for band, role in SENSORS[sensor].items():
        if found := beside(f"FILE_NAME_BAND_{band}"):
            raster = open_bands([delivery.address(found[0])], crs)
            sources[role] = Source(raster, 1, *_factors(entries, sensor, band, level2))
            used += found
        else:
            absent.append(entries[f"FILE_NAME_BAND_{band}"])
    lacks = f"Put {', '.join(absent)} beside the MTL file." if absent else ""
    if not sources:
        raise InputError(f"{delivery.address(mtl)} has no band files with it. {lacks}")
    quality = None
    # Before Collection 1, the BQA's bits meant other things.
    for key, scheme in (("FILE_NAME_QUALITY_L1_PIXEL", "QA_PIXEL"), ("FILE_NAME_BAND_QUALITY", "BQA")):
        if "COLLECTION_NUMBER" in entries and key in entries and (found := beside(key)):
            quality, used = Quality(open_raster(delivery.address(found[0]), crs), scheme), used + found
    return Scene(
        PurePosixPath(mtl).stem[: -len("_MTL")],
        sensor,
        "surface" if level2 else "top of atmosphere",
        sources,
        delivery.on_disk(used),
        quality,
        entries["DATE_ACQUIRED"],
        lacks,
    )
