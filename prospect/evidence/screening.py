"""Rasters that open well but are not the surface that they seem: padded, stacked or merely a picture."""

import math
from dataclasses import replace

import numpy as np

from prospect.errors import InputError
from prospect.gis.grid import Grid, Window
from prospect.gis.overlap import overlapping
from prospect.gis.rasters import Raster, mosaic_of

_PADDINGS = 0, -1, -99, 255  # ordinary values too, so only their shape gives them away
_SAMPLE = 2**16  # cells
_MOST_CELLS = 4 * 10**8  # sampling decodes the whole of one band
_LEAST_VALUES = 30  # with fewer, the raster is of classes, and any may lie at its edge


def without_padding(raster: Raster, band: int) -> tuple[Raster, list[str]]:
    """The raster with any padding that `band` shows made missing, and a note that says so."""
    found = [_padding(mosaic_of((file,)), band) for file in raster.files]
    padded = [(file, fill) for file, fill in zip(raster.files, found, strict=True) if fill is not None]
    if not padded:
        return raster, []
    files = (
        replace(file, padding=None if fill is None else (band, fill))
        for file, fill in zip(raster.files, found, strict=True)
    )
    name = mosaic_of(tuple(file for file, _ in padded)).name
    return mosaic_of(tuple(files)), [
        f"{name} is padded with {padded[0][1]:g} without declaring it as nodata; those cells are treated as "
        "missing. If they are data, set `nodata = []`."
    ]


def _padding(raster: Raster, band: int) -> float | None:
    """What a GIS padded a clipped or reprojected file with, if it declares no nodata.

    As data it would count as barren ground, inflating every rank and the validation too. It holds three
    corners, surrounds one body of data, and is not where that data fades out.
    """
    grid = raster.files[0].grid
    if raster.bands[band - 1].nodata is not None or grid.height * grid.width > _MOST_CELLS:
        return None
    corners = [Window(row, col, 1, 1) for row in (0, grid.height - 1) for col in (0, grid.width - 1)]
    found = [raster.read(grid, corner, [band], classes=True, raw=True).item() for corner in corners]
    fill = max(found, key=found.count)
    if found.count(fill) < 3 or fill not in _PADDINGS:
        return None
    coarse = _thinned(grid)
    values = raster.read(coarse, coarse.whole, [band], classes=True, raw=True)[0]
    padding, data = values == fill, (values != fill) & ~np.isnan(values)
    if len(np.unique(values[data])) < _LEAST_VALUES or not _surrounds(padding, data):
        return None
    return None if _fades(np.abs(values - fill), padding, data) else fill


def _thinned(grid: Grid) -> Grid:
    return grid.coarser(math.ceil(math.sqrt(grid.height * grid.width / _SAMPLE)))


def _fades(departure: np.ndarray, padding: np.ndarray, data: np.ndarray) -> bool:
    """Land nears sea level at the coast, and a density zero at its fringe. Padding starts at a step."""
    from scipy import ndimage

    rim = data & ndimage.binary_dilation(padding)
    return not rim.any() or bool(np.median(departure[rim]) < np.median(departure[data]) / 3)


def _surrounds(padding: np.ndarray, data: np.ndarray) -> bool:
    """A map of anomalies alone is also zero elsewhere, but its values are scattered and few."""
    from scipy import ndimage

    largest = np.bincount(ndimage.label(data)[0].ravel())[1:].max()
    outside = padding & ~ndimage.binary_fill_holes(data)
    is_one_body = largest > 0.9 * data.sum() and data.mean() > 0.25
    return bool(is_one_body and outside.sum() > max(0.8 * padding.sum(), 0.005 * data.size))


def require_tiles(raster: Raster, band: int) -> None:
    """A list such as K.tif and Th.tif would lose the second, and fill the first's gaps with another thing."""
    for upper, lower in _stacked(raster):
        grid = _thinned(lower.files[0].grid)
        over, under = (each.read(grid, grid.whole, [band], classes=True)[0] for each in (upper, lower))
        both = ~np.isnan(over + under)
        if both.sum() > 0.9 * np.isfinite(under).sum() and _differ(over[both], under[both]):
            raise InputError(
                f"{lower.name} lies under {upper.name} and holds other values. A list or glob is one mosaic, "
                "where the first file wins: give different things their own layers."
            )


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    """By more than a survey does from its own coarser copy."""
    return bool(np.sqrt(np.square(one - other).mean()) > 0.75 * max(one.std(), other.std()))


def _stacked(raster: Raster) -> list[tuple[Raster, Raster]]:
    files = raster.files
    pairs = overlapping([file.grid for file in files]) if len(files) > 1 else []
    above = {lower: upper for lower, upper, share in sorted(pairs)[::-1] if upper < lower and share > 0.9}
    return [(mosaic_of((files[upper],)), mosaic_of((files[lower],))) for lower, upper in above.items()]


def picture_notes(raster: Raster, band: int) -> list[str]:
    """A palette whose order means nothing shows as wild steps between neighbouring cells."""
    first = raster.files[0]
    if first.bands[band - 1].colour == "palette":
        codes = first.patches([band])
        cells = np.where(np.isnan(codes), np.nan, np.searchsorted(np.unique(codes), codes))
        steps = np.abs(np.diff(cells))
        if (steps > 0).any() and np.median(steps[steps > 0]) > max(2, float(np.nanstd(cells)) / 2):
            raise InputError(
                f"{raster.name} holds the numbers of colours, not measurements. Use the grid that the "
                'picture was made from or, if the colours are map units, set kind = "categories".'
            )
    names = [each.description.casefold() or each.colour for each in first.bands]
    if names != ["red", "green", "blue"] or first.bands[0].dtype != "uint8":
        return []
    return [f"{raster.name} is a colour picture. If it shows one quantity, its grid would give a better map."]
