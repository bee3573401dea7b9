"""Rasters and mosaics, read onto any grid one window at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.band_units import measures_differ
from prospect.gis.crs import crs_label, note_unknown_shift
from prospect.gis.datasets import reading
from prospect.gis.geometry import onto_grid
from prospect.gis.grid import Grid, Window
from prospect.gis.overlap import explain_miss
from prospect.gis.paths import expand
from prospect.gis.raster_file import Band, RasterFile, open_file
from prospect.gis.sheets import Request, Sheet, place_on


def _beside(file: RasterFile, first: Grid) -> RasterFile:
    """A tile across the antimeridian from the first, renumbered to lie next to it."""
    if not (file.grid.crs.is_geographic and first.crs.is_geographic):
        return file
    turn = Affine.translation(360 * round((first.centre[0] - file.grid.centre[0]) / 360), 0)
    return replace(file, grid=replace(file.grid, transform=turn @ file.grid.transform))


@dataclass(frozen=True)
class Raster:
    """One file or a mosaic. Where files overlap, the first with a value wins."""

    files: tuple[RasterFile, ...]
    sheets: tuple[Sheet, ...]

    @property
    def bands(self) -> tuple[Band, ...]:
        return self.files[0].bands

    @property
    def name(self) -> str:
        others = len(self.files) - 1
        return self.files[0].path + (f" (and {others} more)" if others else "")

    @property
    def files_read(self) -> list[str]:
        """Everything GDAL reads for it, sidecars too."""
        return [name for file in self.files for name in file.files or [file.path]]

    @property
    def grid(self) -> Grid:
        """The first file's cells, north up, extended to cover every file."""
        first = self.sheets[0]
        base = first.grid.part(first.extent).north_up()
        if len(self.sheets) == 1:
            return base
        edges = [base.rowcol(*base.receive(*file.grid.outline(), file.grid.crs)) for file in self.files]
        return base.part(Window.around(*np.concatenate(edges, axis=1)))

    def coverage(self, grid: Grid) -> float:
        """The share of the grid that lies within the files' extents, from metadata alone."""
        # A world raster's own outline may lie off the Earth, so the grid's is tried first.
        if any(file.grid.holds(*grid.outline(), grid.crs).all() for file in self.files):
            return 1.0
        parts = [onto_grid(np.array([file.grid.polygon()]), file.grid.crs, grid)[0] for file in self.files]
        return shapely.union_all(parts).intersection(grid.polygon()).area / grid.polygon().area

    def require_overlap(self, grid: Grid) -> None:
        if self.coverage(grid) == 0:
            own = self.files[0].grid
            points = np.reshape(own.spread(30), (2, -1)).T
            raise InputError(explain_miss(self.name, own.bounds, own.crs, points, grid))
        for sheet in self.sheets:
            path, crs = sheet.placed[0][1].path, sheet.grid.crs
            note_unknown_shift(path, crs, grid.crs)
            if sheet.is_torn_by(grid):
                raise InputError(
                    f"The grid spans a pole or the edge of the map in {crs_label(crs)}, the CRS of {path}, "
                    f"so it cannot be resampled. Reproject it to {crs_label(grid.crs)} in a GIS."
                )

    def with_fills(self, fills: Sequence[float]) -> Raster:
        """The same raster, with these stored values missing too, and no doubtful ones."""
        return mosaic_of(tuple(replace(file, fills=tuple(fills)) for file in self.files))

    def read(
        self,
        grid: Grid,
        window: Window,
        bands: Sequence[int] | None = None,
        *,
        classes: bool = False,
        raw: bool = False,
    ) -> np.ndarray:
        """(bands, height, width) float32 for any window of any grid, with NaN where there is no data.

        Values are interpolated, or averaged where the grid is coarser. With `classes` they come from
        the nearest cell, as float64 so that long codes stay distinct. `raw` leaves out the file's own
        scale and offset. Bands count from 1.
        """
        numbers = bands or range(1, len(self.bands) + 1)
        if wrong := [number for number in numbers if not 1 <= number <= len(self.bands)]:
            raise InputError(f"{self.name} has no band {wrong[0]}. Its bands are 1 to {len(self.bands)}.")
        request = Request(numbers, np.float64 if classes else np.float32, classes, raw)
        with reading():
            values = self.sheets[0].onto(grid, window, request)
            for sheet in self.sheets[1:]:
                np.copyto(values, sheet.onto(grid, window, request), where=np.isnan(values))
        return values


def open_raster(paths: str | Sequence[str], crs: str | CRS | None = None) -> Raster:
    """Open a path, a glob or a list of them. Only metadata is read."""
    with reading():
        files = tuple(open_file(path, crs) for path in expand(paths))
    for file in files[1:]:
        _require_same_bands(file, files[0])
    _require_same_units(files)
    return mosaic_of(tuple(_beside(file, files[0].grid) for file in files))


def _require_same_bands(file: RasterFile, first: RasterFile) -> None:
    names, usual = ([band.description.casefold() for band in each.bands] for each in (file, first))
    if len(names) != len(usual):
        problem = f"has {len(names)} bands but {first.path} has {len(usual)}"
    elif names != usual and sorted(names) == sorted(usual):
        problem = f"has its bands in the order {', '.join(names)} but {first.path} has {', '.join(usual)}"
    else:
        return
    raise InputError(
        f"{file.path} {problem}. The tiles of a mosaic need the same bands; give other files their own layer."
    )


def _require_same_units(files: Sequence[RasterFile]) -> None:
    for bands in zip(*(file.bands for file in files), strict=True):
        examples = {band.unit: file.path for band, file in zip(bands, files, strict=True) if band.unit}
        if measures_differ(*examples):
            told = " but ".join(f"{path} is in {unit}" for unit, path in examples.items())
            raise InputError(f"{told}. Convert the tiles of a mosaic to one unit, under one name.")


def mosaic_of(files: tuple[RasterFile, ...]) -> Raster:
    sheets: list[Sheet] = []
    for file in files:
        for sheet in sheets:
            if place := place_on(file.grid, sheet.grid):
                sheet.placed.append((place, file))
                break
        else:
            sheets.append(Sheet(file.grid, [(file.grid.whole, file)]))
    return Raster(files, tuple(sheets))
