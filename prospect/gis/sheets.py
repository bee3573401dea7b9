"""Files that share one lattice of cells, brought onto any grid."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from prospect.gis.crs import near_longitude, reproject
from prospect.gis.datasets import reading
from prospect.gis.grid import STEP, Grid, Window
from prospect.gis.raster_file import RasterFile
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


@dataclass(frozen=True)
class Request:
    bands: Sequence[int]
    dtype: DTypeLike
    classes: bool
    raw: bool

    def empty(self, window: Window) -> np.ndarray:
        return np.full((len(self.bands), *window.shape), np.nan, self.dtype)


@dataclass(frozen=True)
class Sheet:
    """Files that share one lattice of cells. They are joined before resampling, so leave no seam."""

    grid: Grid
    placed: list[tuple[Window, RasterFile]]

    @property
    def extent(self) -> Window:
        top, left = (min(place[axis] for place, _ in self.placed) for axis in (0, 1))
        bottom, right = (max(place[axis] + place[axis + 2] for place, _ in self.placed) for axis in (0, 1))
        return Window(top, left, bottom - top, right - left)

    def read(self, window: Window, request: Request) -> np.ndarray:
        values = None
        for place, file in self.placed:
            if part := window.overlap(place):
                inside = part.shifted(-place.row, -place.col)
                piece = file.read(inside, request.bands, request.dtype, request.raw)
                if values is None and part == window:
                    values = piece
                    continue
                values = request.empty(window) if values is None else values
                target = values[:, *part.within(window)]
                np.copyto(target, piece, where=np.isnan(target))
        return request.empty(window) if values is None else values

    def onto(self, grid: Grid, window: Window, request: Request) -> np.ndarray:
        place = place_on(grid, self.grid)
        if place and not self._wraps(grid):
            return self.read(window.shifted(place.row, place.col), request)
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
        rows, cols = self._positions(grid, *grid.spread(65))
        with np.errstate(invalid="ignore"):
            steps = [np.abs(np.diff(rows + 1j * cols, axis=axis)) for axis in (0, 1)]
        known = [each[np.isfinite(each)] for each in steps]
        return any(each.size and each.max() > 100 * np.median(each) for each in known)

    def _reach(self, grid: Grid) -> tuple[float, float]:
        """Half the grid's central cell, in this sheet's rows and columns."""
        corners = grid.xy(grid.height / 2 + np.array([0, 1, 0]), grid.width / 2 + np.array([0, 0, 1]))
        rows, cols = (math.hypot(*(at[1:] - at[0])) / 2 for at in self._positions(grid, *corners))
        return (rows, cols) if math.isfinite(rows + cols) else (0.5, 0.5)

    def _resample(self, grid: Grid, window: Window, request: Request, turn: int, out: np.ndarray) -> None:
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
    sheet = Sheet(source, [(source.whole, _Computed(compute))])  # type: ignore[list-item]
    with reading():
        return sheet.onto(grid, window, Request(range(count), np.float32, nearest, False))
