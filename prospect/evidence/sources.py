"""Opening a layer's file: checking that it meets the grid, and recording where it came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prospect.errors import InputError
from prospect.evidence.layer import Layer
from prospect.gis.crs import crs_label
from prospect.gis.rasters import Raster, open_raster
from prospect.recipe.inputs import VectorKeys

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def attach_raster(layer: Layer, paths: list[str], crs: str | None, nodata: list[float] | None) -> Raster:
    raster = open_raster(paths, crs)
    raster = raster if nodata is None else raster.with_fills(nodata)
    raster.require_overlap(layer.grid)
    own = raster.files[0].grid
    layer.is_raster = True
    layer.files += raster.files_read
    layer.facts |= {
        "crs": crs_label(own.crs),
        "resolution": round(own.cell_metres, 2),
        "coverage": raster.coverage(layer.grid),
    }
    return raster


def attach_features(
    layer: Layer, path: str, keys: VectorKeys, columns: Sequence[str | None], margin: float = 0.0
) -> GeoDataFrame:
    """Some feature must come within `margin` metres of the grid."""
    from prospect.gis.vectors import read_features, require_overlap

    frame = read_features(path, layer.grid, **keys.reader_keys(), columns=list(filter(None, columns)))
    require_overlap(frame, layer.grid, path, margin)
    layer.files += frame.attrs["files"]
    layer.facts["crs"] = frame.attrs["crs"]
    # A line or polygon with nothing left is a digitising slip, but a point without a place is a lost record.
    if (rows := frame.attrs["unplaced"]) and (frame.geom_type == "Point").all():
        layer.notes.append(
            f"{len(rows):,} row(s) of '{layer.name}' have no position (first: {rows[0]}) and are left out."
        )
    return frame


def require_metres(layer: Layer, radius: float | None) -> None:
    if radius and radius < layer.grid.cell_metres / 10:
        raise InputError(
            f"Layer '{layer.name}' has a `radius` of {radius:g} m, far less than a cell "
            f"({layer.grid.cell_metres:.0f} m). It is in metres, never degrees or kilometres."
        )
