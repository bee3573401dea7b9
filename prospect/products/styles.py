"""What makes the outputs open well in QGIS, ArcGIS and Google Earth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame

from prospect.gis.crs import LON_LAT, crs_code, near_longitude, reproject
from prospect.gis.grid import Grid
from prospect.products.frame import on_earth
from prospect.products.pictures import Key, Picture
from prospect.products.templating import write_template

_KML_DETAIL = 4000  # parts of the grid's side; Google Earth is slow with finer outlines


@dataclass(frozen=True)
class GisLayer:
    file: str
    title: str
    style: str  # ramp or classes for a raster; otherwise targets, deposits, lineaments or rings
    visible: bool = True
    keys: Sequence[Key] = ()
    table: str = ""  # within a GeoPackage
    geometry: str = ""  # Point, Line or Polygon


def raster_layer(picture: Picture, visible: bool) -> GisLayer:
    style = "classes" if picture.has_classes else "ramp"
    return GisLayer(f"{picture.map.name}.tif", picture.caption, style, visible, picture.keys)


def write_project(title: str, layers: Sequence[GisLayer], grid: Grid, folder: Path) -> None:
    """project.qgs with `layers` from top to bottom, and each one's own style and sidecar."""
    for layer in layers:
        write_template("style.qml", (folder / layer.file).with_suffix(".qml"), layer=layer)
        if not layer.table:
            _write_sidecar(layer, folder / layer.file)
    crs = {"wkt": grid.crs.to_wkt(), "code": crs_code(grid.crs) or ""}
    write_template(
        "project.qgs", folder / "project.qgs", title=title, layers=layers, crs=crs, bounds=grid.bounds
    )


def _write_sidecar(layer: GisLayer, raster: Path) -> None:
    """ArcGIS looks for statistics and class names beside a GeoTIFF."""
    with rasterio.open(raster) as file:
        statistics = {name: value for name, value in file.tags(1).items() if name.startswith("STATISTICS_")}
    names = {int(key.value): key.label for key in layer.keys if layer.style == "classes"}
    write_template(
        "raster.aux.xml",
        raster.with_name(f"{raster.name}.aux.xml"),
        layer=layer,
        statistics=statistics,
        names=names,
    )


def write_kml(title: str, targets: GeoDataFrame, grid: Grid, path: Path) -> None:
    """Nothing for a local mine grid, which has no place on the globe."""
    if not on_earth(grid):
        return
    outlines = targets.geometry.to_numpy()
    if max(grid.shape) > _KML_DETAIL:
        thinned = shapely.simplify(
            outlines, abs(grid.transform.a) * max(grid.shape) / _KML_DETAIL, preserve_topology=False
        )
        outlines = np.where(shapely.is_empty(thinned), outlines, thinned)
    polygons = [
        [
            [_coordinates(ring, grid) for ring in shapely.get_rings(part)]
            for part in shapely.get_parts(outline)
        ]
        for outline in shapely.orient_polygons(outlines)
    ]
    table = targets.drop(columns="geometry").replace({np.nan: ""}).to_dict("records")
    write_template("targets.kml", path, title=title, targets=zip(table, polygons, strict=True))


def _coordinates(ring: shapely.LinearRing, grid: Grid) -> str:
    x, y = shapely.get_coordinates(ring).T
    longitude, latitude = reproject(x, y, grid.crs, LON_LAT)
    pairs = np.column_stack([near_longitude(longitude, 0), latitude])
    return ("%.6f,%.6f " * len(pairs) % tuple(pairs.ravel().tolist())).strip()
