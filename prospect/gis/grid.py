"""The one grid that every layer is brought onto, and true distances on it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike
from pyproj import CRS, Geod
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import AzimuthalEquidistantConversion

from prospect.gis.crs import Bounds, Coordinates, near_longitude, reproject

TILE = 1024  # evidence is computed and kept in tiles of this side
STEP = 16  # coordinates are transformed exactly every STEP cells and interpolated between
TRUE_SCALE = 0.01  # lengths or areas that a projection keeps to 1% are taken from its own coordinates
EDGE_METRES = 2000  # an edge this long bends by centimetres between projections
_AREA_STEPS = 64  # cell areas are measured at this many steps each way, and interpolated between
_EARTH = Geod(ellps="WGS84")


class Window(NamedTuple):
    """A rectangle of cells. It may reach beyond its grid."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @classmethod
    def around(cls, rows: np.ndarray, cols: np.ndarray) -> Window:
        """The cells that hold these positions. One a hair past a cell's edge adds none."""
        places = np.round([rows, cols], 3)
        corner, end = np.floor(places.min(axis=1)), np.ceil(places.max(axis=1))
        return cls(*map(int, corner), *map(int, end - corner))

    def padded(self, cells: int) -> Window:
        return Window(self.row - cells, self.col - cells, self.height + 2 * cells, self.width + 2 * cells)

    def shifted(self, rows: int, cols: int) -> Window:
        return Window(self.row + rows, self.col + cols, self.height, self.width)

    def overlap(self, other: Window) -> Window | None:
        row, col = max(self.row, other.row), max(self.col, other.col)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.col + self.width, other.col + other.width) - col
        return Window(row, col, height, width) if height > 0 and width > 0 else None

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        row, col = self.row - outer.row, self.col - outer.col
        return slice(row, row + self.height), slice(col, col + self.width)

    def split(self, height: int, width: int) -> Iterator[Window]:
        for row in range(0, self.height, height):
            for col in range(0, self.width, width):
                size = min(height, self.height - row), min(width, self.width - col)
                yield Window(self.row + row, self.col + col, *size)

    def snapped(self, step: int) -> Window:
        """The smallest window on multiples of `step` that holds this one."""
        row, col = self.row // step * step, self.col // step * step
        height, width = self.row + self.height - row, self.col + self.width - col
        return Window(row, col, -(-height // step) * step, -(-width // step) * step)


@dataclass(frozen=True)
class Grid:
    """Cells in a CRS. Lengths and areas come from its *plane*: flat coordinates in true metres."""

    crs: CRS
    transform: Affine
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def bounds(self) -> Bounds:
        x, y = self.xy([0, 0, self.height, self.height], [0, self.width, 0, self.width])
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def tiles(self, side: int = TILE) -> list[Window]:
        return list(self.whole.split(side, side))

    def part(self, window: Window) -> Grid:
        return Grid(self.crs, self.transform @ Affine.translation(window.col, window.row), *window.shape)

    def coarser(self, factor: int) -> Grid:
        shape = -(-self.height // factor), -(-self.width // factor)
        return Grid(self.crs, self.transform @ Affine.scale(factor), *shape)

    def xy(self, rows: ArrayLike, cols: ArrayLike) -> Coordinates:
        """CRS coordinates of fractional positions; a cell's centre is at (row + 0.5, col + 0.5)."""
        t, rows, cols = self.transform, np.asarray(rows, float), np.asarray(cols, float)
        return t.a * cols + t.b * rows + t.c, t.d * cols + t.e * rows + t.f

    def rowcol(self, x: ArrayLike, y: ArrayLike) -> Coordinates:
        """The inverse of `xy`."""
        t = self.transform
        x, y = np.asarray(x, float) - t.c, np.asarray(y, float) - t.f
        if t.b == t.d == 0:
            return y / t.e, x / t.a
        return (t.a * y - t.d * x) / t.determinant, (t.e * x - t.b * y) / t.determinant

    @cached_property
    def centre(self) -> tuple[float, float]:
        x, y = self.xy(self.height / 2, self.width / 2)
        return float(x), float(y)

    def receive(self, x: ArrayLike, y: ArrayLike, crs: CRS) -> Coordinates:
        """Coordinates of another CRS in this grid's, on its side of the antimeridian."""
        x, y = reproject(x, y, crs, self.crs)
        return (near_longitude(x, self.centre[0]) if self.crs.is_geographic else x), y

    def holds(self, x: ArrayLike, y: ArrayLike, crs: CRS) -> np.ndarray:
        """Which of these places lie on the grid."""
        with np.errstate(invalid="ignore"):
            rows, cols = self.rowcol(*self.receive(x, y, crs))
        return (rows >= 0) & (rows <= self.height) & (cols >= 0) & (cols <= self.width)

    def spread(self, count: int) -> Coordinates:
        """`count` by `count` points, evenly from edge to edge."""
        along = np.linspace(0, 1, count)
        return self.xy(along[:, None] * self.height, along * self.width)

    def outline(self, crs: CRS | None = None) -> Coordinates:
        """Points around the grid's edge, in `crs` or its own."""
        along, ones = np.linspace(0, 1, 33), np.ones(33)
        rows = np.r_[0 * ones, along, ones, along[::-1]] * self.height
        cols = np.r_[along, ones, along[::-1], 0 * ones] * self.width
        return reproject(*self.xy(rows, cols), self.crs, crs or self.crs)

    def polygon(self) -> shapely.Polygon:
        return shapely.Polygon(np.column_stack(self.outline()))

    def lattice(self, window: Window) -> Coordinates:
        """CRS coordinates of every STEP-th cell centre of `window.snapped(STEP)`, and one more each way."""
        frame = window.snapped(STEP)
        rows = frame.row + np.arange(0, frame.height + 1, STEP) + 0.5
        cols = frame.col + np.arange(0, frame.width + 1, STEP) + 0.5
        return self.xy(rows[:, None], cols[None, :])

    @cached_property
    def _local_projection(self) -> CRS | None:
        """A projection centred on the grid, where the grid's own is in degrees or far from true scale."""
        earth = self.crs.geodetic_crs
        if earth is None or (self.crs.is_projected and self._scale_error < TRUE_SCALE):
            return None
        longitude, latitude = map(float, reproject(*self.centre, self.crs, earth))
        conversion = AzimuthalEquidistantConversion(latitude, float(near_longitude(np.array(longitude), 0)))
        return ProjectedCRS(conversion, geodetic_crs=earth.to_2d())

    def _degrees(self, x: np.ndarray, y: np.ndarray) -> Coordinates:
        earth = cast(CRS, self.crs.geodetic_crs)
        unit = math.degrees(earth.axis_info[0].unit_conversion_factor)
        longitude, latitude = reproject(x, y, self.crs, earth)
        return unit * longitude, unit * latitude

    @cached_property
    def _scale_error(self) -> float:
        x, y = (np.tile(values[::16], 2) for values in self.outline())
        step = 100 / self._metres_per_unit
        east = np.repeat([step, 0], len(x) // 2)
        metres = _EARTH.inv(*self._degrees(x, y), *self._degrees(x + east, y + step - east))[2]
        return float(np.abs(metres / 100 - 1).max())

    @cached_property
    def _metres_per_unit(self) -> float:
        return self.crs.axis_info[0].unit_conversion_factor

    def to_plane(self, x: ArrayLike, y: ArrayLike) -> Coordinates:
        if self.crs.is_geographic:  # a lattice may overhang a pole, and then comes down the other side
            pole = math.pi / 2 / self._metres_per_unit
            x, y, over = np.asarray(x, float), np.asarray(y, float), np.abs(y) > pole
            x, y = x + 2 * pole * over, np.where(over, np.copysign(2 * pole, y) - y, y)
        if self._local_projection is not None:
            return reproject(x, y, self.crs, self._local_projection)
        return np.asarray(x, float) * self._metres_per_unit, np.asarray(y, float) * self._metres_per_unit

    def from_plane(self, x: ArrayLike, y: ArrayLike) -> Coordinates:
        if self._local_projection is not None:
            return self.receive(x, y, self._local_projection)
        return np.asarray(x, float) / self._metres_per_unit, np.asarray(y, float) / self._metres_per_unit

    def bendable(self, geometries: ArrayLike) -> np.ndarray:
        """With vertices added along long edges, if these are curves in the plane."""
        if self._local_projection is None:
            return np.asarray(geometries)
        step = EDGE_METRES / self.cell_metres * math.sqrt(abs(self.transform.determinant))
        return shapely.segmentize(np.asarray(geometries), step)

    def flatten(self, geometries: ArrayLike) -> np.ndarray:
        """Geometries moved from the grid's CRS to its plane, ready to be measured in metres."""
        return shapely.transform(self.bendable(geometries), self.to_plane, interleaved=False)

    def plane_centres(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(n, 2) plane coordinates of whole cells."""
        return np.column_stack(self.to_plane(*self.xy(rows + 0.5, cols + 0.5)))

    def _across_cells(self, rows: ArrayLike, cols: ArrayLike, flat: bool) -> tuple[np.ndarray, np.ndarray]:
        """The steps down and across the cells at these positions, as east + 1j × north in metres.

        Unless `flat`, they are measured on the ellipsoid, since the plane stretches far from its centre.
        """
        rows, cols = np.broadcast_arrays(np.asarray(rows, float) + 0.5, np.asarray(cols, float) + 0.5)
        t = self.transform
        if flat:
            unit = np.full(rows.shape, self._metres_per_unit)
            return unit * complex(t.b, t.e), unit * complex(t.a, t.d)
        centres, steps = self._degrees(*self.xy(rows, cols)), []
        for ends in (self.xy(rows + 0.01, cols), self.xy(rows, cols + 0.01)):
            bearing, _, metres = _EARTH.inv(*centres, *self._degrees(*ends))
            steps.append(100j * np.asarray(metres) * np.exp(-1j * np.radians(bearing)))
        return steps[0], steps[1]

    def cell_sides(self, rows: ArrayLike, cols: ArrayLike) -> Coordinates:
        """Height and width in metres of the cells at these positions."""
        down, across = self._across_cells(rows, cols, self._local_projection is None)
        return np.abs(down), np.abs(across)

    def _areas_at(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """Square metres of the cells at these positions."""
        down, across = self._across_cells(rows, cols, self._cells_are_alike)
        return np.nan_to_num(np.abs((down.conjugate() * across).imag))  # a row may overhang a pole

    @cached_property
    def _cells_are_alike(self) -> bool:
        """An area is out by twice as much as a length."""
        return self.crs.geodetic_crs is None or (self.crs.is_projected and 2 * self._scale_error < TRUE_SCALE)

    def areas(self, window: Window, factor: int = 1) -> np.ndarray:
        """Square metres of each cell, or the typical cell of each block, of a window of `coarser(factor)`.

        It is one column wherever area does not change along a row. Beyond the grid, the edge's holds.
        """
        rows, cols = (
            np.clip((first + np.arange(count) + 0.5) * factor - 0.5, 0, side - 1)
            for first, count, side in zip(window[:2], window.shape, self.shape, strict=True)
        )
        if self._cells_are_alike or self.crs.is_geographic:
            return self._areas_at(rows, (self.width - 1) / 2)[:, None]
        across = _between(self._area_lattice.T, cols / max(self.width - 1, 1))
        return _between(across.T, rows / max(self.height - 1, 1))

    @cached_property
    def _area_lattice(self) -> np.ndarray:
        along = np.linspace(0, 1, _AREA_STEPS + 1)
        return self._areas_at(along[:, None] * (self.height - 1), along * (self.width - 1))

    @cached_property
    def cell_size(self) -> tuple[float, float]:
        """Height and width in metres of the central cell."""
        height, width = self.cell_sides((self.height - 1) / 2, (self.width - 1) / 2)
        return float(height), float(width)

    @property
    def cell_metres(self) -> float:
        """The side of a square as large as the central cell."""
        return math.sqrt(math.prod(self.cell_size))

    def north_up(self) -> Grid:
        """The same cells with north at the top or, if they are rotated, cells as large that cover them."""
        t = self.transform
        if t.b == t.d == 0 and t.a > 0 > t.e:
            return self
        return grid_over(self.crs, self.bounds, math.hypot(t.a, t.d), math.hypot(t.b, t.e))


def _between(lattice: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The lattice's rows, interpolated at these shares of the way down it."""
    above = np.minimum(shares * _AREA_STEPS, _AREA_STEPS - 1).astype(int)
    return lattice[above] + (shares * _AREA_STEPS - above)[:, None] * np.diff(lattice, axis=0)[above]


def grid_over(crs: CRS, bounds: Bounds, cell_width: float, cell_height: float) -> Grid:
    """The north-up grid that starts at the north-west corner of `bounds` and covers them."""
    west, south, east, north = bounds
    height, width = (
        max(1, math.ceil(cells - 1e-6))
        for cells in ((north - south) / cell_height, (east - west) / cell_width)
    )
    return Grid(crs, Affine(cell_width, 0, west, 0, -cell_height, north), height, width)
