"""Telling imagery, surfaces and class rasters apart."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from prospect.drafting.findings import (
    ANSWER_WORDS,
    AREA_WORDS,
    GIVES_ANSWER,
    GUESS,
    NO_CRS,
    Finding,
    mentions,
)
from prospect.errors import InputError
from prospect.evidence.imagery import imagery_grid
from prospect.evidence.imagery.finding import find_scenes
from prospect.gis.grid import Grid
from prospect.gis.legends import class_names
from prospect.gis.overlap import overlapping
from prospect.gis.raster_file import RasterFile
from prospect.gis.rasters import open_raster
from prospect.recipe.derived import ImagerySpec

_DELIVERY = re.compile(
    r"(?P<id>.+)_MTL\.(txt|xml|json)|MTD_MSIL..\.xml|.+\.(SAFE|tar|tar\.gz|tgz)|(S2[A-D]_|Browser_images).*\.zip",
    re.I,
)
_BAND = re.compile(
    r"(?<![a-z])(b(and)?_?\d\d?[an]?|blue|green|red|nir\d*|swir\d+|SCL|QA_PIXEL)(_\(Raw\))?$", re.I
)
_RESULTS = "prospectiv|posterior|probabilit|favou?rab|potential map|occurr|mineralis|mineraliz"
_PICTURES = r"hillshade|shaded|\btci\b|\brgb\b|thumb|preview"
_UNITS = "geol|strat|litho|unit|formation"
_ELEVATION = r"\b(dem|dtm|dsm|mdt)|srtm|elev|terrain"
_NEEDS = {"iron": {"green", "red", "nir", "swir1"}, "hydroxyl": {"green", "nir", "swir1", "swir2"}}


def delivered_scenes(files: list[Path]) -> tuple[list[Finding], list[Path]]:
    """Scenes that came with their provider's metadata, and the files that are no part of them."""
    findings, rest = [], set(files)
    for file in sorted(files, key=lambda each: each.suffix != ".txt"):
        if file in rest and (delivery := _DELIVERY.fullmatch(file.name)):
            try:
                findings.append(_imagery([file]))
            except InputError as error:
                findings.append(Finding("unused", [file], [str(error)]))
            if delivery["id"]:
                rest -= {each for each in files if each.name.startswith(delivery["id"])}
            rest -= {file, *(each for each in files if file.parent / "GRANULE" in each.parents)}
    return findings, sorted(rest)


def grouped(files: list[Path]) -> list[list[Path]]:
    """The bands of one image together, the tiles of one mosaic together, and other files alone."""
    families: dict[tuple, list[Path]] = defaultdict(list)
    for file in files:
        stem, is_band = _BAND.subn("", file.stem)
        family = stem if is_band else re.sub(r"[NSEW]?\d+|north|south|east|west", "", stem, flags=re.I)
        families[file.parent, family, is_band, file.suffix].append(file)
    groups = []
    for (_, _, is_band, _), members in families.items():
        together = len(members) > 1 and (_try_imagery(members) if is_band else _are_tiles(members))
        groups += [members] if together else [[member] for member in members]
    return groups


def _are_tiles(files: list[Path]) -> bool:
    with suppress(InputError):
        grids = [each.grid for each in open_raster(list(map(str, files)), NO_CRS).files]
        return all(share < 0.2 for _, _, share in overlapping(grids))
    return False


def _imagery(files: list[Path]) -> Finding:
    spec = ImagerySpec.model_validate({"kind": "imagery", "path": list(map(str, files)), "crs": NO_CRS})
    roles = set(find_scenes(spec)[0].sources)
    finding = _placed("imagery", files, imagery_grid(spec))
    finding.remarks.append(f"Bands found: {', '.join(sorted(roles))}.")
    if (possible := [name for name, needs in _NEEDS.items() if needs <= roles]) != list(_NEEDS):
        finding.keys |= {"alteration": possible, "reflectance": True}
    return finding


def _try_imagery(files: list[Path]) -> Finding | None:
    with suppress(InputError):
        return _imagery(files)
    return None


def _placed(role: str, files: list[Path], grid: Grid) -> Finding:
    return Finding(role, files, crs=grid.crs, bounds=grid.bounds, cell=grid.cell_metres)


def describe(files: list[Path]) -> list[Finding]:
    name = files[0].parent.name if files[0].suffix == ".adf" else files[0].stem
    if mentions(name, f"{_RESULTS}|{ANSWER_WORDS}"):
        return [Finding("unused", files, [GIVES_ANSWER])]
    if mentions(name, _PICTURES):
        return [Finding("unused", files, ["It looks like a picture made for display."])]
    raster = open_raster(list(map(str, files)), NO_CRS)
    several = len(raster.bands) > 2 or (len(files) > 1 and _BAND.search(name))
    if several and (imagery := _try_imagery(files)):
        return [imagery]
    finding = _placed("surface", files, raster.grid)
    if len(raster.bands) > 1:
        finding.remarks.append(
            f'{GUESS}{len(raster.bands)} bands, each a surface. For a satellite image, set kind = "imagery" '
            "and bands = { blue = 1, green = 2, red = 3, nir = 4, swir1 = 5, swir2 = 6 }."
        )
        return [finding]
    finding.role, reason = _kind(name, raster.files[0])
    finding.remarks.append(GUESS + reason)
    if _BAND.search(name):
        finding.remarks.append(
            'If it is a satellite band, list them all in one "imagery" layer with `sensor`.'
        )
    if finding.role == "surface" and mentions(name, _ELEVATION):
        finding.offers["detect"] = ["lineaments", "rings"]
    return [finding]


def _kind(name: str, file: RasterFile) -> tuple[str, str]:
    patches = file.patches([1])[0]
    codes = np.unique(patches[np.isfinite(patches)])
    if len(codes) <= 2 and mentions(name, AREA_WORDS):
        return "area", "a mask of the study area, by its name."
    if (codes % 1).any() or len(codes) > 1000 or mentions(name, _ELEVATION):
        return "surface", "continuous values."
    if len(codes) <= 2 or mentions(name, _UNITS) or class_names(file.path, None, None):
        return "categories", 'codes of units. If their order means something, set kind = "surface".'
    steps = np.abs(np.diff(np.where(np.isnan(patches), np.nan, np.searchsorted(codes, patches))))
    changes = steps[steps > 0]
    # Units come in patches, and any may border any other. Ordered classes mostly border the next.
    if len(changes) < 0.3 * np.isfinite(steps).sum() and (changes > 1).sum() > 0.5 * len(changes):
        return "categories", 'patches of unordered codes. If they are measurements, set kind = "surface".'
    return "surface", 'whole numbers in order. If they are codes of units, set kind = "categories".'
