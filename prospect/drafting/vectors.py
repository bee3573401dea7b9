"""Telling deposits, samples, structures, units and boundaries apart."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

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
from prospect.gis.columns import coordinate_pairs, folded
from prospect.gis.tables import assays, is_table, read_table
from prospect.gis.vectors import read_native

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_DEPOSITS = r"deposit|occurr|mindep|minocc|\bmines?\b|prospects?\b|showing|\bsites?\b|train|yacimiento|矿"
_METALS = r"gold|copper|iron|zinc|nickel|lithium|silver|uranium|\b(au|cu|fe|zn|ni|ag|pb|sn|mo)\b"
_SAMPLES = r"soil|sediment|sample|assay|geochem|\btill\b|rock ?chip"
_STRUCTURES = "fault|shear|thrust|fold|d[yi]ke|doleri|vein|intrus|lineament|\\brings?|contact|breccia"
_NOT_GEOLOGY = r"\b(road|track|rail|river|drainage|contour|graticule|coast|flight)"
_ELEMENTS = "ag|al|as|au|ba|be|bi|ca|cd|ce|co|cr|cs|cu|fe|hg|k|la|li|mg|mn|mo|na|nb|ni|pb|pd|pt|rb|"
_ELEMENTS += "sb|se|sn|sr|ta|te|th|ti|tl|u|v|w|zn|zr"
_ASSAY = re.compile(rf"({_ELEMENTS})(\d?o\d?)?\W?(ppm|ppb|pct|%|g/?t|gpt|mg/?kg)?\W?")
_UNIT_COLUMNS = (
    "unit ?name|map ?unit|^unit$",
    "unit|unidad|formation|strat ?name",
    "lith|rock|geol",
    "code|symb|name",
)


def describe(file: Path, layer: str | None) -> list[Finding]:
    keys = ({"layer": layer} if layer else {}) | (_coordinate_keys(file) if is_table(str(file)) else {})
    frame = read_native(str(file), crs=NO_CRS, layer=layer, x=keys.get("x"), y=keys.get("y"), columns=None)
    finding = Finding("unused", [file], keys=keys, crs=frame.crs, bounds=tuple(frame.total_bounds))
    dimension = np.bincount(shapely.get_dimensions(frame.geometry.to_numpy())).argmax()
    finding.role, reason = (_points, _lines, _polygons)[dimension](finding, frame)
    finding.remarks.insert(0, reason if finding.role == "unused" else GUESS + reason)
    return [finding]


def _coordinate_keys(file: Path) -> dict[str, str]:
    """Longitude and latitude come first, since they need no zone."""
    pairs = coordinate_pairs(read_table(str(file)).columns)
    if any(mentions(pair[0], r"min(ute)?s?\b") for pair in pairs):
        raise InputError(
            f"{file} has degrees and minutes in separate columns. Join them in one for each axis."
        )
    return {"x": pairs[0][0], "y": pairs[0][1]} if pairs else {}


def _points(finding: Finding, frame: GeoDataFrame) -> tuple[str, str]:
    fields, named = _assay_columns(frame), mentions(finding.name, _DEPOSITS)
    if fields and (mentions(finding.name, _SAMPLES) or (not named and len(fields) > 1)):
        finding.keys["fields"] = fields[:12]
        more = f" Also there: {', '.join(fields[12:])}." if fields[12:] else ""
        return "samples", f"{len(frame)} samples. Keep the elements that matter for your deposit type.{more}"
    if mentions(finding.name, _SAMPLES + "|collar|drill") or "dip" in map(folded, frame.columns):
        return "unused", "Its points look like field measurements, with no assay columns that are recognised."
    return _deposits(finding, frame)


def _deposits(finding: Finding, frame: GeoDataFrame) -> tuple[str, str]:
    finding.merit = mentions(finding.name, _DEPOSITS) + mentions(finding.name, _METALS), len(frame)
    for column in frame.columns:
        if mentions(column, r"commod|target com|metal|mineral\b") and frame[column].nunique() > 1:
            counts = frame[column].value_counts()
            listed = ", ".join(f"{value} ({count})" for value, count in counts.head(5).items())
            finding.remarks.append(f"A map is for one type of deposit. '{column}' holds {listed}.")
            finding.offers["where"] = f"`{column}` == '" + str(counts.index[0]).replace("'", "''") + "'"
            break
    return "deposits", f"these {len(frame)} places are the known deposits."


def _assay_columns(frame: GeoDataFrame) -> list[str]:
    found = []
    for column in frame.columns:
        with suppress(InputError):
            if _ASSAY.fullmatch(folded(column)) and assays(frame[column], "")[0].nunique() > 2:
                found.append(column)
    return found


def _lines(finding: Finding, frame: GeoDataFrame) -> tuple[str, str]:
    if mentions(finding.name, _NOT_GEOLOGY):
        return "unused", "By its name it is not geology."
    return "structures", f"nearness to these {len(frame)} lines matters."


def _polygons(finding: Finding, frame: GeoDataFrame) -> tuple[str, str]:
    if mentions(finding.name, "deposit|orebod") and not mentions(finding.name, "surfic|quatern"):
        return _deposits(finding, frame)
    if mentions(finding.name, ANSWER_WORDS):
        return "unused", GIVES_ANSWER
    if mentions(finding.name, AREA_WORDS) and not mentions(finding.name, "geol|litho|alter"):
        return "area", "the study area, by its name."
    if mentions(finding.name, _STRUCTURES):
        return "structures", f"nearness to these {len(frame)} bodies matters."
    return _units(finding, frame)


def _units(finding: Finding, frame: GeoDataFrame) -> tuple[str, str]:
    shapes = frame.geometry.to_numpy()
    hull = shapely.multipoints(shapely.get_coordinates(shapes)).convex_hull
    finding.is_map = len(frame) > 1 and shapely.area(shapes).sum() > 0.7 * hull.area
    if not (columns := _unit_columns(frame)):
        return "categories", "ground is inside or outside these polygons. Name a `field` if they are units."
    finding.keys["field"] = columns[0]
    listed = ", ".join(f"{column} ({frame[column].nunique()})" for column in columns[:5])
    return "categories", f"the first of these columns names the units: {listed}."


def _unit_columns(frame: GeoDataFrame) -> list[str]:
    """Columns that could name units, the likeliest first."""
    ranks = {}
    for column in frame.columns.drop(frame.geometry.name):
        distinct, is_text = frame[column].nunique(), frame[column].dtype.kind == "O"
        rank = next((n for n, words in enumerate(_UNIT_COLUMNS) if mentions(column, words)), None)
        repeats = distinct < len(frame) or (rank is not None and distinct <= 200)
        if (
            2 <= distinct <= 2000
            and repeats
            and frame[column].count() > 0.8 * len(frame)
            and (is_text or rank is not None)
        ):
            ranks[column] = len(_UNIT_COLUMNS) if rank is None else rank
    return sorted(ranks, key=ranks.__getitem__)
