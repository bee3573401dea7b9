"""Where ground falls on a page or screen, with its graticule, scale and north."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from prospect.gis.crs import LON_LAT, Coordinates, near_longitude, reproject
from prospect.gis.grid import Grid

_ARC_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18000, 36000, 108000, 216000)


def on_earth(grid: Grid) -> bool:
    """A local mine grid is not."""
    return grid.crs.geodetic_crs is not None


def round_below(value: float) -> float:
    """The largest of 1, 2, 5, 10, 20... that does not exceed `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= value)


def round_ticks(low: float, high: float, count: int) -> np.ndarray:
    """About `count` round numbers from `low` to `high`."""
    step = round_below(2 * (high - low) / count)
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step


@dataclass(frozen=True)
class Frame:
    """The grid as a rectangle with its origin at the top left, and the same scale both ways at its centre."""

    grid: Grid
    width: float
    height: float

    @classmethod
    def fitted(cls, grid: Grid, width: float, height: float) -> "Frame":
        tall, wide = np.multiply(grid.shape, grid.cell_size).tolist()
        scale = min(width / wide, height / tall)
        return cls(grid, wide * scale, tall * scale)

    @property
    def metres_per_unit(self) -> float:
        return self.grid.cell_size[1] * self.grid.width / self.width

    def place(self, x: ArrayLike, y: ArrayLike) -> Coordinates:
        rows, cols = self.grid.rowcol(x, y)
        return cols * self.width / self.grid.width, rows * self.height / self.grid.height

    def size_of(self, coarse: Grid) -> tuple[float, float]:
        width, height = self.place(*coarse.xy(coarse.height, coarse.width))
        return float(width), float(height)

    def lines(self, geometries: ArrayLike, tolerance: float) -> list[np.ndarray]:
        """The (n, 2) vertices of every line and polygon ring, less any detail finer than `tolerance`."""
        parts = shapely.get_parts(shapely.transform(np.asarray(geometries), self.place, interleaved=False))
        lines = np.r_[shapely.get_rings(parts), parts[shapely.get_dimensions(parts) == 1]]
        lines = shapely.simplify(
            lines[shapely.length(lines) > 4 * tolerance], tolerance, preserve_topology=False
        )
        return [shapely.get_coordinates(line) for line in lines if not line.is_empty]

    def dots(self, geometries: ArrayLike, tolerance: float) -> np.ndarray:
        """(n, 2) points, one on each geometry, less those that would hide each other."""
        points = shapely.get_coordinates(shapely.point_on_surface(np.asarray(geometries)))
        placed = np.column_stack(self.place(*points.T))
        return placed[np.unique((placed / tolerance).round(), axis=0, return_index=True)[1]]

    def north(self) -> float:
        """Degrees clockwise from the top to true north at the centre, or to grid north on a local grid."""
        if not on_earth(self.grid):
            return 0
        longitude, latitude = map(float, reproject(*self.grid.centre, self.grid.crs, LON_LAT))
        x, y = self.place(*self.grid.receive([longitude] * 2, [latitude - 1e-4, latitude], LON_LAT))
        return float(np.nan_to_num(np.degrees(np.arctan2(x[1] - x[0], y[0] - y[1]))))

    @cached_property
    def graticule(self) -> list[tuple[str, bool, np.ndarray]]:
        """Each piece of a meridian or parallel in the frame: its label, whether a meridian, and vertices."""
        return list(self._graticule()) if on_earth(self.grid) else []

    def _graticule(self) -> Iterator[tuple[str, bool, np.ndarray]]:
        grid, along = self.grid, np.linspace(0, 1, 17)
        inside = grid.xy(*np.meshgrid(along * grid.height, along * grid.width))
        longitude, latitude = reproject(*inside, grid.crs, LON_LAT)
        known = np.isfinite(longitude)
        spans = near_longitude(longitude, longitude[8, 8])[known], latitude[known]
        for meridian, own, other, room in ((True, *spans, self.width), (False, *spans[::-1], self.height)):
            wanted = np.ptp(own) * 3600 / max(room / 65, 2)
            step = next((each for each in _ARC_SECONDS if each >= wanted), _ARC_SECONDS[-1])
            reach = np.linspace(other.min() - 0.02 * np.ptp(other), other.max() + 0.02 * np.ptp(other), 65)
            for seconds in range(math.ceil(own.min() * 3600 / step) * step, int(own.max() * 3600) + 1, step):
                fixed = np.full(len(reach), seconds / 3600)
                for piece in self._clipped(*((fixed, reach) if meridian else (reach, fixed))):
                    yield _angle_label(seconds, step, meridian), meridian, piece

    def _clipped(self, longitude: np.ndarray, latitude: np.ndarray) -> list[np.ndarray]:
        with np.errstate(invalid="ignore"):
            points = np.column_stack(
                self.place(*self.grid.receive(longitude, latitude.clip(-90, 90), LON_LAT))
            )
        points = points[np.isfinite(points).all(axis=1)]
        if len(points) < 2:
            return []
        inside = shapely.clip_by_rect(shapely.LineString(points), 0, 0, self.width, self.height)
        return [shapely.get_coordinates(part) for part in shapely.get_parts(inside)]


def _angle_label(seconds: int, step: int, meridian: bool) -> str:
    seconds = (seconds + 648_000) % 1_296_000 - 648_000
    degrees, rest = divmod(abs(seconds), 3600)
    parts = f"{degrees}°", f"{rest // 60:02}′" * (step < 3600), f"{rest % 60:02}″" * (step < 60)
    side = "" if seconds % 648_000 == 0 else ("WE" if meridian else "SN")[seconds > 0]
    return "".join(parts) + side
