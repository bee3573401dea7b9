"""What the names of plain files and their bands tell: the sensor, the level and each band's role."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from prospect.evidence.imagery.delivery import file_name
from prospect.evidence.imagery.scene import Level
from prospect.evidence.imagery.tables import ALIASES, SENSORS, WAVELENGTHS
from prospect.gis.rasters import Raster

_NUMBERED = re.compile(r"(?<![a-z0-9])(?:b|band|imagedata)[ _]?0?(\d\d?[an]?)(?![a-z0-9])", re.I)
_SENSOR_SIGNS = {
    "aster": r"AST_\w+_00|ASTER(?![a-z])|B(and)?0?3N|B1[34](?!\d)",
    "sentinel2": r"B(8A|12)(?!\d)|S2[A-D]_|T\d\d[A-Z]{3}_|Sentinel.?2",
    "oli": r"L[CO]0?[89]|SR_B6|Landsat.?[89]|HLS\.L30",
    "etm": r"LE0?7",
    "tm": r"LT0?[45]",
}
_BAND_ONWARDS = re.compile(
    rf"(?<![a-z])((sr_|toa_)?b(and)?[ _]?\d|qa_|bqa|scl|{'|'.join([*WAVELENGTHS, *ALIASES])}|swir).*", re.I
)
# How many bands a stack has if it is the sensor's whole set, in order.
_WHOLE_SETS = {"tm": (7,), "etm": (7,), "oli": range(7, 13), "sentinel2": (12,), "aster": (9, 14)}


class Named(NamedTuple):
    """A band of a file, and the names that it goes by."""

    raster: Raster
    band: int
    names: tuple[str, ...]
    alone: bool  # whether it is its file's only band


def is_browser_band(raster: Raster) -> bool:
    """Whether it is one of Copernicus Browser's raw bands, which may have a data mask as a second band."""
    return "_(Raw)" in file_name(raster.files[0].path) and len(raster.bands) <= 2


def named_bands(raster: Raster) -> list[Named]:
    if len(raster.bands) == 1 or is_browser_band(raster):
        name = file_name(raster.files[0].path)
        return [Named(raster, 1, (PurePosixPath(name).stem, name, raster.bands[0].description), True)]
    return [Named(raster, n, (band.description,), False) for n, band in enumerate(raster.bands, 1)]


def _shows(bands: Sequence[Named], sign: str) -> bool:
    names = [file_name(bands[0].raster.files[0].path), *(name for band in bands for name in band.names)]
    return re.search(rf"(?<![a-z0-9])({sign})", " ".join(names), re.I) is not None


def sensor_of(bands: Sequence[Named]) -> str | None:
    return next((sensor for sensor, sign in _SENSOR_SIGNS.items() if _shows(bands, sign)), None)


def level_of(bands: Sequence[Named]) -> Level:
    if _shows(bands, r"SR_B|L2S[PR]|L2A|HLS\."):
        return "surface"
    # A file of fractions may have been corrected since it was given its Level 1 name.
    untouched = "int" in bands[0].raster.bands[0].dtype or is_browser_band(bands[0].raster)
    signs = r"TOA(?![a-z])" + r"|L1(TP|GT|GS|C)" * untouched
    return "top of atmosphere" if _shows(bands, signs) else "unknown"


def role_of(band: Named, sensor: str | None) -> tuple[str, int] | None:
    """The role that a band's name gives it, and how much it is preferred to others in that role."""
    for name in band.names:
        if sensor and (numbers := _NUMBERED.findall(name)):
            number, table = numbers[-1].upper(), SENSORS[sensor]
            return (table[number], list(table).index(number)) if number in table else None
        whole, last = re.sub(r"[\W_]", "", name.lower()), re.split(r"[\W_]", name.lower())[-1]
        for word in (whole, last):
            if ALIASES.get(word, word) in WAVELENGTHS:
                return ALIASES.get(word, word), int(word == "nir08")
    return None


def are_positions(bands: Sequence[Named], sensor: str | None) -> bool:
    """Whether a stack's names only count its bands, as a GIS's Band_1, Band_2 and so on do."""
    counted = (re.fullmatch(rf"b(and)?[ _]?{band.band}", band.names[0], re.I) for band in bands)
    return not bands[0].alone and all(counted) and len(bands) not in _WHOLE_SETS.get(sensor or "", ())


def family(band: Named) -> tuple[str, str]:
    """What the bands of one scene share: their file, or their folder and the start of their names."""
    path = band.raster.files[0].path.replace("\\", "/").partition("?")[0]
    folder = re.sub(r"/R\d0m$", "", path.rpartition("/")[0], flags=re.I)
    return (folder, _BAND_ONWARDS.sub("", band.names[0])) if band.alone else (path, "")
