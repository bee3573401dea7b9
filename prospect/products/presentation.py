"""Everything that is made for people to look at: the report, printed maps and GIS styles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame

from prospect.gis.vector_file import read_layer
from prospect.products.maps import Map
from prospect.products.palette import LINEAMENT, RING
from prospect.products.pictures import Picture
from prospect.products.printing import Overlay, Sheet, print_sheet, target_colour
from prospect.products.report import verdict, write_report
from prospect.products.styles import GisLayer, raster_layer, write_kml, write_project
from prospect.workers import Workers

_PRINT_DPI, _QUICK_LOOK_DPI = 300, 130
_FINE, _COARSE = 1600, 1000  # cells along a picture's longer side, at most
_STATUSES = {"known": "Target at a known deposit", "new": "New target", "unchecked": "Target"}
_STRUCTURES = {"lineaments": LINEAMENT, "rings": RING}


@dataclass(frozen=True)
class Findings:
    metrics: dict[str, Any]  # as in metrics.json; a prediction has no validation, response or deposits
    maps: dict[str, Map]  # prospectivity, classes, uncertainty, support
    evidence: list[Map]
    targets: GeoDataFrame
    deposits: GeoDataFrame | None


def present_run(findings: Findings, folder: Path) -> None:
    """`folder` already holds the GeoTIFFs and GeoPackages."""
    metrics, targets, deposits = findings.metrics, findings.targets, findings.deposits
    title, grid = metrics["title"] or "Mineral prospectivity", findings.maps["prospectivity"].grid
    pictures = [
        Picture.of(each, _FINE if name in ("prospectivity", "classes") else _COARSE)
        for name, each in findings.maps.items()
    ]
    write_report(title, metrics, pictures, findings.evidence, targets, deposits, folder / "report.html")

    remark = " ".join(["Colours rank the ground and are not a probability of ore.", *verdict(metrics)])
    outlines = [
        Overlay(_STATUSES[status], own.geometry.to_numpy(), target_colour(status))
        for status, own in targets.groupby("status")
    ]
    sheet = Sheet(title, remark, pictures[0], outlines, deposits, targets)
    print_sheet(sheet, folder / "map.png", _PRINT_DPI, folder / "map.pdf")

    write_kml(title, targets, grid, folder / "targets.kml")
    layers = [
        *_deposit_layers(deposits),
        GisLayer("targets.gpkg", "Targets", "targets", table="targets", geometry="Polygon"),
        *(raster_layer(picture, visible=picture is pictures[0]) for picture in pictures),
    ]
    write_project(title, layers, grid, folder)


def _deposit_layers(deposits: GeoDataFrame | None) -> list[GisLayer]:
    """QGIS draws one kind of geometry in a layer, so points mixed with outlines need two."""
    if deposits is None:
        return []
    kinds = np.unique(shapely.get_dimensions(deposits.geometry.to_numpy()))
    names = [("Point", "Line", "Polygon")[kind] for kind in kinds]
    tables = [f"deposits|geometrytype={name.replace('Line', 'LineString')}" for name in names]
    return [
        GisLayer("deposits_used.gpkg", "Known deposits", "deposits", table=table, geometry=name)
        for name, table in zip(names, tables if len(names) > 1 else ["deposits"], strict=False)
    ]


def present_evidence(title: str, maps: list[Map], folder: Path, workers: Workers) -> None:
    """`folder` already holds each map's GeoTIFF, and GeoPackages of any lineaments and rings."""
    vectors: list[GisLayer] = []
    overlays: dict[str, list[Overlay]] = {}
    for layer in dict.fromkeys(map(_layer_of, maps)):
        overlays[layer] = []
        for kind, colour in _STRUCTURES.items():
            if (file := folder / f"{layer}_{kind}.gpkg").exists():
                overlays[layer].append(
                    Overlay(kind.capitalize(), read_layer(str(file), None, None, attributes=False)[1], colour)
                )
                vectors.append(GisLayer(file.name, f"{layer}: {kind}", kind, table=kind, geometry="Line"))
    jobs = [(each, overlays[_layer_of(each)], each is maps[0]) for each in maps]
    rasters = workers.here().map("Drawing quick-looks", _quick_look, (title, folder), jobs)
    write_project(title, [*vectors, *rasters], maps[0].grid, folder)


def _layer_of(evidence: Map) -> str:
    return evidence.band.description.partition(": ")[0]


def present_classes(title: str, maps: list[Map], folder: Path) -> None:
    """`folder` already holds classes.tif and confidence.tif."""
    layers = [_quick_look((title, folder), (each, [], each is maps[0])) for each in maps]
    write_project(title, layers, maps[0].grid, folder)


def _quick_look(setting: tuple[str, Path], job: tuple[Map, list[Overlay], bool]) -> GisLayer:
    (title, folder), (source, overlays, visible) = setting, job
    picture = Picture.of(source, _COARSE)
    sheet = Sheet(source.band.description, title, picture, overlays)
    print_sheet(sheet, folder / f"{source.name}.png", _QUICK_LOOK_DPI)
    return raster_layer(picture, visible)
