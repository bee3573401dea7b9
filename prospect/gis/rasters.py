"""Rasters and mosaics, read onto any grid one window at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine
from numpy.typing import DTypeLike
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.crs import crs_label, near_longitude, note_unknown_shift, reproject
from prospect.gis.geometry import onto_grid
from prospect.gis.grid import STEP, Grid, Window
from prospect.gis.overlap import explain_miss
from prospect.gis.paths import expand
from prospect.gis.raster_file import Band, RasterFile, open_file, reading
from prospect.gis.resample import AVERAGE, BILINEAR, NEAREST, fill_from

_SOURCE_CELLS = 2**23  # the most held at once when a fine raster is averaged onto a coarse grid


def place_on(inner: Grid, outer: Grid) -> Window | None:
    """Where `inner` lies on `outer`, if the two have the same cells."""
    rows, cols = np.array([0, 0, inner.height]), np.array([0, inner.width, 0])
    found = np.array(outer.rowcol(*inner.xy(rows, cols))) - [rows, cols]
    corner = np.round(found[:, 0])
    if np.abs(found - corner[:, None]).max() > 1e-3 or not _same_coordinates(inner, outer):
        return None
    return Window(int(corner[0]), int(corner[1]), *inner.shape)


def _same_coordinates(inner: Grid, outer: Grid) -> bool:
    """Whether the two CRSs are one, under whatever names: going from one to the other moves nothing."""
    if inner.crs.srs == outer.crs.srs or inner.crs.equals(outer.crs, ignore_axis_order=True):
        return True
    with np.errstate(invalid="ignore"):
        moves = np.subtract(inner.rowcol(*inner.outline(outer.crs)), inner.rowcol(*inner.outline()))
    return bool(np.abs(moves).max() <= 1e-3)


def _holds(outer: Grid, inner: Grid) -> bool:
    with np.errstate(invalid="ignore"):
        rows, cols = outer.rowcol(*outer.receive(*inner.outline(), inner.crs))
    return bool(((rows >= 0) & (rows <= outer.height) & (cols >= 0) & (cols <= outer.width)).all())


def _beside(file: RasterFile, first: Grid) -> RasterFile:
    """A tile across the antimeridian from the first, renumbered to lie next to it."""
    if not (file.grid.crs.is_geographic and first.crs.is_geographic):
        return file
    turn = Affine.translation(360 * round((first.centre[0] - file.grid.centre[0]) / 360), 0)
    return replace(file, grid=replace(file.grid, transform=turn @ file.grid.transform))


@dataclass(frozen=True)
class _Request:
    bands: Sequence[int]
    dtype: DTypeLike
    classes: bool
    raw: bool

    def empty(self, window: Window) -> np.ndarray:
        return np.full((len(self.bands), *window.shape), np.nan, self.dtype)


@dataclass(frozen=True)
class _Sheet:
    """Files that share one lattice of cells. They are joined before resampling, so leave no seam."""

    grid: Grid
    placed: list[tuple[Window, RasterFile]]

    @property
    def extent(self) -> Window:
        top, left = (min(place[axis] for place, _ in self.placed) for axis in (0, 1))
        bottom, right = (max(place[axis] + place[axis + 2] for place, _ in self.placed) for axis in (0, 1))
        return Window(top, left, bottom - top, right - left)

    def read(self, window: Window, request: _Request) -> np.ndarray:
        values = None
        for place, file in self.placed:
            if part := window.overlap(place):
                inside = Window(part.row - place.row, part.col - place.col, *part.shape)
                piece = file.read(inside, request.bands, request.dtype, request.raw)
                if values is None and part == window:
                    values = piece
                    continue
                values = request.empty(window) if values is None else values
                target = values[:, *part.within(window)]
                np.copyto(target, piece, where=np.isnan(target))
        return request.empty(window) if values is None else values

    def onto(self, grid: Grid, window: Window, request: _Request) -> np.ndarray:
        place = place_on(grid, self.grid)
        if place and not self._wraps(grid):
            return self.read(Window(window.row + place.row, window.col + place.col, *window.shape), request)
        values = request.empty(window)
        for turn in (0, -360, 360) if self.grid.crs.is_geographic else (0,):
            self._resample(grid, window, request, turn, values)
        return values

    def _wraps(self, grid: Grid) -> bool:
        """Whether the grid meets this sheet under other longitudes, as 181° meets -179°."""
        west, _, east, _ = self.grid.part(self.extent).bounds
        return self.grid.crs.is_geographic and max(grid.bounds[2] - west, east - grid.bounds[0]) > 360 + 1e-6

    def _positions(self, grid: Grid, x: np.ndarray, y: np.ndarray, turn: int = 0) -> tuple[np.ndarray, ...]:
        x, y = reproject(x, y, grid.crs, self.grid.crs)
        if self.grid.crs.is_geographic:
            x = near_longitude(x, float(reproject(*grid.centre, grid.crs, self.grid.crs)[0])) + turn
        with np.errstate(invalid="ignore"):
            return self.grid.rowcol(x, y)

    def is_torn_by(self, grid: Grid) -> bool:
        """Whether neighbours on the grid lie far apart here, as they do across a pole or a map's edge."""
        along = np.linspace(0, 1, 65)
        rows, cols = self._positions(grid, *grid.xy(along[:, None] * grid.height, along * grid.width))
        with np.errstate(invalid="ignore"):
            steps = [np.abs(np.diff(rows + 1j * cols, axis=axis)) for axis in (0, 1)]
        known = [each[np.isfinite(each)] for each in steps]
        return any(each.size and each.max() > 100 * np.median(each) for each in known)

    def _reach(self, grid: Grid) -> tuple[float, float]:
        """Half the grid's central cell, in this sheet's rows and columns."""
        corners = grid.xy(grid.height / 2 + np.array([0, 1, 0]), grid.width / 2 + np.array([0, 0, 1]))
        rows, cols = (math.hypot(*(at[1:] - at[0])) / 2 for at in self._positions(grid, *corners))
        return (rows, cols) if math.isfinite(rows + cols) else (0.5, 0.5)

    def _resample(self, grid: Grid, window: Window, request: _Request, turn: int, out: np.ndarray) -> None:
        rows, cols = self._positions(grid, *grid.lattice(window), turn)
        known = np.isfinite(rows + cols)
        if not known.any():
            return
        reach = self._reach(grid)
        method = NEAREST if request.classes else AVERAGE if max(reach) > 0.75 else BILINEAR
        margin = math.ceil(max(reach)) + 2
        top, left = math.floor(rows[known].min()), math.floor(cols[known].min())
        span = Window(
            top, left, math.ceil(rows[known].max()) - top + 1, math.ceil(cols[known].max()) - left + 1
        )
        if not (needed := span.overlap(self.extent.padded(margin))):
            return
        needed, frame = needed.padded(margin), window.snapped(STEP)
        if math.prod(needed.shape) * len(request.bands) > _SOURCE_CELLS and max(window.shape) > STEP:
            for part in window.split(-(-window.height // 2), -(-window.width // 2)):
                self._resample(grid, part, request, turn, out[:, *part.within(window)])
            return
        skip = window.row - frame.row, window.col - frame.col
        for source, target in zip(self.read(needed, request), out, strict=True):
            filled = np.ascontiguousarray(target)
            fill_from(source, (needed.row, needed.col), (rows, cols), skip, method, reach, filled)
            target[:] = filled


@dataclass(frozen=True)
class Raster:
    """One file or a mosaic. Where files overlap, the first with a value wins."""

    files: tuple[RasterFile, ...]
    sheets: tuple[_Sheet, ...]

    @property
    def bands(self) -> tuple[Band, ...]:
        return self.files[0].bands

    @property
    def name(self) -> str:
        others = len(self.files) - 1
        return self.files[0].path + (f" (and {others} more)" if others else "")

    @property
    def grid(self) -> Grid:
        """The first file's cells, north up, extended to cover every file."""
        first = self.sheets[0]
        base = first.grid.part(first.extent).north_up()
        if len(self.sheets) == 1:
            return base
        edges = [base.rowcol(*base.receive(*file.grid.outline(), file.grid.crs)) for file in self.files]
        rows, cols = np.concatenate(edges, axis=1).round(3)
        top, left = math.floor(rows.min()), math.floor(cols.min())
        return base.part(Window(top, left, math.ceil(rows.max()) - top, math.ceil(cols.max()) - left))

    def coverage(self, grid: Grid) -> float:
        """The share of the grid that lies within the files' extents, from metadata alone."""
        # A world raster's own outline may lie off the Earth, so the grid's is tried first.
        if any(_holds(file.grid, grid) for file in self.files):
            return 1.0
        parts = [onto_grid(np.array([file.grid.polygon()]), file.grid.crs, grid)[0] for file in self.files]
        return shapely.union_all(parts).intersection(grid.polygon()).area / grid.polygon().area

    def require_overlap(self, grid: Grid) -> None:
        if self.coverage(grid) == 0:
            own, along = self.files[0].grid, np.linspace(0, 1, 30)
            points = np.reshape(own.xy(along[:, None] * own.height, along * own.width), (2, -1)).T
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
        request = _Request(numbers, np.float64 if classes else np.float32, classes, raw)
        with reading():
            values = self.sheets[0].onto(grid, window, request)
            for sheet in self.sheets[1:]:
                np.copyto(values, sheet.onto(grid, window, request), where=np.isnan(values))
        return values


@dataclass(frozen=True)
class _Computed:
    """Stands in for a raster file."""

    compute: Callable[[Window], np.ndarray]

    def read(self, window: Window, *_: object) -> np.ndarray:
        return self.compute(window)


def resampled(
    compute: Callable[[Window], np.ndarray],
    count: int,
    source: Grid,
    grid: Grid,
    window: Window,
    nearest: bool,
) -> np.ndarray:
    """`count` bands that are computed for windows of `source`, brought onto `grid` as a file's would be."""
    sheet = _Sheet(source, [(source.whole, _Computed(compute))])  # type: ignore[list-item]
    with reading():
        return sheet.onto(grid, window, _Request(range(count), np.float32, nearest, False))


def open_raster(paths: str | Sequence[str], crs: str | CRS | None = None) -> Raster:
    """Open a path, a glob or a list of them. Only metadata is read."""
    with reading():
        files = tuple(open_file(path, crs) for path in expand(paths))
    for file in files[1:]:
        _require_same_bands(file, files[0])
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


def mosaic_of(files: tuple[RasterFile, ...]) -> Raster:
    sheets: list[_Sheet] = []
    for file in files:
        for sheet in sheets:
            if place := place_on(file.grid, sheet.grid):
                sheet.placed.append((place, file))
                break
        else:
            sheets.append(_Sheet(file.grid, [(file.grid.whole, file)]))
    return Raster(files, tuple(sheets))
