"""Evidence and finished maps as lazy xarray datasets."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import xarray
from odc.geo.geobox import GeoBox
from odc.geo.xr import wrap_xr

from prospect.errors import InputError, without_credentials
from prospect.evidence.naming import require_distinct
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.paths import stamp
from prospect.gis.rasters import Raster, open_raster
from prospect.notes import noting
from prospect.pipeline.district import District
from prospect.recipe.reading import read_recipe
from prospect.workers import start_workers


def feature_stack(recipe: str | Path, *, chunk: int | None = None) -> xarray.Dataset:
    """The recipe's evidence on its grid: a Dask-backed float32 variable `<layer>_<feature>` for each feature.

    Gaps are NaN. A map of units holds indices into its `classes` attribute. What needs a whole layer
    (its list of units, Crosta's components, lineaments and rings) is worked out now; cells are not.
    Notes on the inputs come as Python warnings.
    """
    district = District(recipe, read_recipe(recipe))
    side, variables = district.chunk_side(chunk), []
    with start_workers(None, None, None) as workers:
        for name, layer in district.layers.items():
            layer.prepare(workers)
            bands = _lazy(layer.read, len(layer.features), district.grid, side)
            for feature, band in zip(layer.features, bands, strict=True):
                described = {"units": feature.unit, "role": feature.role, "classes": list(feature.classes)}
                band.attrs |= {key: value for key, value in described.items() if value}
                variables.append((f"{name}_{feature.name}", band))
    require_distinct([name for name, _ in variables], recipe)
    _warn([*district.notes, *(note for layer in district.layers.values() for note in layer.notes)])
    return xarray.Dataset(dict(variables))


def written_maps(stamps: Mapping[Path, object]) -> xarray.Dataset:
    """`stamps` has each file's `stamp` from when it was written."""
    maps = {}
    for path, written in stamps.items():
        raster = open_raster(str(path))
        maps[path.stem] = _lazy(partial(_read_unchanged, raster, written), 1, raster.grid, TILE)[0]
    return xarray.Dataset(maps)


def _read_unchanged(raster: Raster, written: object, window: Window) -> np.ndarray:
    values = raster.read(raster.grid, window)
    if stamp(raster.name) != written:
        raise InputError(
            f"{raster.name} has been replaced since this result was made. Give each run its own `out`, "
            "or keep a result's maps in memory with `.maps.load()` before running again."
        )
    return values


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(without_credentials(note), stacklevel=3)


def _lazy(read: Callable[[Window], np.ndarray], bands: int, grid: Grid, side: int) -> list[xarray.DataArray]:
    chunks = dask.array.core.normalize_chunks((bands, side, side), (bands, *grid.shape))
    # One node holds the reader, so it travels once; a random name saves hashing all its geometry.
    reader = dask.delayed(partial(read), pure=False, traverse=False)
    cube = dask.array.map_blocks(_block, reader, chunks=chunks, meta=np.empty((0, 0, 0), np.float32))
    crs = grid.crs.to_wkt() if grid.crs.geodetic_crs else None  # a mine grid gets none
    box = GeoBox(grid.shape, grid.transform, crs)
    return [wrap_xr(band, box, dims=("y", "x")) for band in cube]


def _block(read: Callable[[Window], np.ndarray], block_info: dict) -> np.ndarray:
    _, (top, bottom), (left, right) = block_info[None]["array-location"]
    with noting([]) as notes:
        values = read(Window(top, left, bottom - top, right - left))
    _warn(notes)
    return values
