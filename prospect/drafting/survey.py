"""Going through a folder and its subfolders to see what is there."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import shapely
from pyproj import CRS

from prospect.drafting import rasters, vectors
from prospect.drafting.findings import GUESS, NEEDED, Finding
from prospect.errors import InputError
from prospect.gis.crs import crs_code
from prospect.gis.tables import is_table
from prospect.gis.vector_file import CONTAINERS, VECTORS, layer_names
from prospect.gis.vectors import RASTERS, is_raster
from prospect.products.publishing import written_files

MAX_FILES = 5000
_OTHERS = {".zip", ".vrt", ".dat", ".xyz"}
_NOT_DATA = re.compile(r"(readme|licen[cs]e|source|notes?)\.txt|~\$.*|\..*|(?!hdr).*\.adf", re.IGNORECASE)


def survey(folder: Path) -> list[Finding]:
    findings, files = rasters.delivered_scenes(sorted(set(_files(folder)) - written_files(folder)))
    grids = []
    for file in filter(_may_be_data, files):
        if is_raster(str(file)):
            grids.append(file)
        else:
            findings += _attempt(file, partial(_vector_layers, file))
    for group in rasters.grouped(grids):
        findings += _attempt(group[0], partial(rasters.describe, group))
    for finding in findings:
        if finding.role != "unused" and (finding.crs is None or finding.crs.is_engineering):
            _guess_crs(finding, findings)
    return findings


def _files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        inside = [Path(parent, name) for name in folders if not name.startswith((".", "__MACOSX"))]
        whole = [each for each in inside if each.suffix.lower() in (".gdb", ".safe")]
        folders[:] = [
            each.name for each in inside if each not in whole and not os.path.lexists(each / ".prospect")
        ]
        found += [*whole, *(Path(parent, name) for name in names if not _NOT_DATA.fullmatch(name))]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name the folder of one project.")
    return sorted(found)


def _may_be_data(file: Path) -> bool:
    if file.suffix.lower() == ".dat":  # ENVI's cells, or MapInfo's attributes
        return file.with_suffix(".hdr").exists()
    return is_table(str(file)) or file.suffix.lower() in RASTERS | VECTORS | CONTAINERS | _OTHERS


def _attempt(file: Path, describe: Callable[[], list[Finding]]) -> list[Finding]:
    try:
        return describe()
    except InputError as error:
        return [Finding("unused", [file], [str(error).replace(str(file), "It", 1)])]


def _vector_layers(file: Path) -> list[Finding]:
    layers = [] if is_table(str(file)) else list(layer_names(str(file)))
    if len(layers) < 2:
        return vectors.describe(file, None)
    return [found for layer in layers for found in _attempt(file, partial(vectors.describe, file, layer))]


def _guess_crs(finding: Finding, findings: list[Finding]) -> None:
    """A file without a CRS probably shares that of a file with coordinates like its own."""
    for other in findings:
        known = other.crs is not None and not other.crs.is_engineering and "crs" not in other.keys
        if (
            other.crs
            and known
            and shapely.box(*other.bounds).intersects(shapely.box(*finding.bounds).envelope)
        ):
            finding.crs, finding.keys["crs"] = other.crs, crs_text(other.crs)
            finding.remarks.append(f"{GUESS}it has no CRS; this is that of {other.files[0].name}.")
            return
    if max(map(abs, finding.bounds[::2])) <= 360 and max(map(abs, finding.bounds[1::2])) <= 90:
        finding.crs, finding.keys["crs"] = CRS("EPSG:4326"), "EPSG:4326"
        finding.remarks.append(
            f"{GUESS}it has no CRS, and looks like longitude and latitude. Check the datum."
        )
        return
    finding.crs, finding.offers["crs"] = None, "EPSG:32750"
    finding.remarks.append(f"{NEEDED}{finding.files[0].name} has no CRS. Give the right one as `crs`.")


def crs_text(crs: CRS) -> str:
    return crs_code(crs) or crs.to_wkt()
