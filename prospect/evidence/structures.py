"""Nearness to faults, rings, intrusions or any other geometry, also those beyond the grid."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import feature_names, in_natural_order, unit_names
from prospect.evidence.sources import attach_features, require_metres
from prospect.gis.density import density_of
from prospect.gis.distance import distance_to
from prospect.gis.grid import Grid, Window
from prospect.gis.junctions import junctions
from prospect.gis.polygons import POINT, POLYGON, Polygons, edges_of, in_cells, lines_of, single_parts
from prospect.recipe.schema import StructuresSpec

if TYPE_CHECKING:
    from pandas import Series

MAX_SETS = 12
MAX_REACH = 5e6  # metres; the plane stretches by 1% at 1,500 km from its centre and 11% here


def default_radius(grid: Grid) -> float:
    """Rounded, so that the same ground in another CRS or format gets the same radius."""
    return float(f"{grid.cell_metres * max(2, math.sqrt(grid.height * grid.width) / 80):.2g}")


@dataclass(frozen=True)
class Traces:
    """Straight pieces, ready to be measured. A point is a piece of no length."""

    plane: np.ndarray  # x0, y0, x1, y1 in metres
    cells: np.ndarray  # the same in rows and columns
    strikes: np.ndarray  # degrees clockwise from grid north
    interiors: Polygons | None = None

    @classmethod
    def of(cls, geometries: np.ndarray, grid: Grid) -> "Traces":
        parts, _ = single_parts(geometries)
        kind = shapely.get_dimensions(parts)
        edges = edges_of(grid.bendable(lines_of(parts)))[0]
        edges = np.vstack([edges, np.tile(shapely.get_coordinates(parts[kind == POINT]), 2)])
        plane = np.column_stack(grid.to_plane(edges[:, 0::2].ravel(), edges[:, 1::2].ravel())).reshape(-1, 4)
        on_earth = np.isfinite(plane).all(axis=1)
        cells = in_cells(edges[on_earth], grid)
        height, width = grid.cell_sides(*np.clip(cells[:, :2], 0, np.subtract(grid.shape, 1)).T)
        down, across = (cells[:, 2:] - cells[:, :2]).T
        # Rounded, so that a line along the limit of a set is in it whatever CRS it came through.
        strikes = np.degrees(np.arctan2(across * width, -down * height)).round(3) % 180
        interiors = Polygons(parts, 0, grid) if (kind == POLYGON).any() else None
        return cls(plane[on_earth], cells, strikes, interiors)

    @property
    def kilometres(self) -> np.ndarray:
        return np.hypot(*(self.plane[:, 2:] - self.plane[:, :2]).T) / 1000

    def striking(self, start: float, stop: float) -> "Traces":
        """The pieces whose strike lies clockwise from `start` to `stop`. 10° and 190° are one strike."""
        chosen = ((self.strikes - start) % 180 <= ((stop - start) % 180 or 180)) & (self.kilometres > 0)
        return Traces(self.plane[chosen], self.cells[chosen], self.strikes[chosen])


class Nearness:
    """The distance to one set of traces, and their density."""

    def __init__(self, prefix: str, traces: Traces, radius: float, grid: Grid) -> None:
        self.traces, self.radius, self.grid = traces, radius, grid
        has_length = traces.kilometres.any()
        self.amounts = traces.kilometres if has_length else np.ones(len(traces.plane))
        self.features = (
            Feature(f"{prefix}distance", "distance", "m"),
            Feature(f"{prefix}density", "density", "km/km²" if has_length else "per km²"),
        )

    def read(self, window: Window) -> list[np.ndarray]:
        distance = distance_to(self.traces.plane, self.grid, window)
        if self.traces.interiors:
            distance = distance * self.traces.interiors.burn(window, 1)
        return [distance, density_of(self.traces.cells, self.amounts, self.radius, self.grid, window)]


class Structures(Layer):
    def __init__(self, name: str, spec: StructuresSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        radius = spec.radius or default_radius(grid)
        edge, centre = np.column_stack(grid.to_plane(*grid.outline())), grid.to_plane(*grid.centre)
        if not np.linalg.norm(edge - centre, axis=1).max() < MAX_REACH:
            raise InputError(
                f"The grid reaches over {MAX_REACH / 1000:,.0f} km from its centre, too far for distances to "
                f"layer '{name}' to be measured on a plane. Map a smaller area."
            )
        require_metres(self, radius)
        frame = attach_features(self, spec.path, spec, [spec.split], grid.cell_metres * max(grid.shape) / 2)
        shapes = frame.geometry.to_numpy()
        everything = Traces.of(shapes, grid)
        parts = _split(shapes, frame[spec.split], spec, grid) if spec.split else []
        parts += [(f"strike {label}", everything.striking(*ends)) for label, ends in spec.strikes.items()]
        if spec.intersections:
            parts.append(("intersection", Traces.of(junctions(shapes, grid), grid)))

        self.sets = [] if spec.split else [Nearness("", everything, radius, grid)]
        for label, (_, traces) in zip(feature_names(label for label, _ in parts), parts, strict=True):
            if len(traces.plane):
                self.sets.append(Nearness(f"{label}_", traces, radius, grid))
            else:
                self.notes.append(f"Layer '{name}' has nothing in the set '{label}', which is left out.")
        self.features = tuple(feature for nearness in self.sets for feature in nearness.features)
        self.facts |= {
            "coverage": 1.0,
            "shapes": len(frame),
            "radius": radius,
            "strikes": {label: [end % 180 for end in ends] for label, ends in spec.strikes.items()},
            "rose": rose(everything),
        }

    def read(self, window: Window) -> np.ndarray:
        return np.stack([values for nearness in self.sets for values in nearness.read(window)])


def _split(
    shapes: np.ndarray, column: "Series", spec: StructuresSpec, grid: Grid
) -> list[tuple[str, Traces]]:
    """One set for each value of the column. "Major" and "major" are one."""
    labels = np.array([name.casefold() for name in unit_names(column, spec.path)], object)
    values = in_natural_order(labels)
    if len(values) > MAX_SETS:
        raise InputError(
            f"{spec.path}: `split` column '{spec.split}' has {len(values)} different values, and at "
            f"most {MAX_SETS} are allowed. Choose a column of types, such as major and minor."
        )
    return [(value, Traces.of(shapes[labels == value], grid)) for value in values]


def rose(traces: Traces) -> list[float]:
    """Kilometres of line in each 10° of strike, clockwise from grid north."""
    return np.histogram(traces.strikes, 18, (0, 180), weights=traces.kilometres)[0].round(3).tolist()
