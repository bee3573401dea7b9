"""Nearness to faults, rings, intrusions or any other geometry, also those beyond the grid."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import feature_names, in_natural_order, unit_name
from prospect.gis.density import density_of
from prospect.gis.distance import distance_to
from prospect.gis.grid import Grid, Window
from prospect.gis.polygons import LINE, POINT, POLYGON, Polygons, edges_of, in_cells, single_parts
from prospect.gis.vectors import companion_files, read_features, require_overlap
from prospect.recipe.schema import StructuresSpec

MAX_SETS = 12


def default_radius(grid: Grid) -> float:
    """Rounded, so that the same ground in another CRS or format gets the same radius."""
    return float(f"{grid.cell_metres * max(2, math.sqrt(grid.height * grid.width) / 80):.2g}")


@dataclass(frozen=True)
class Traces:
    """Straight pieces, ready to be measured. A point is a piece of no length."""

    plane: np.ndarray  # x0, y0, x1, y1 in metres
    cells: np.ndarray  # the same in rows and columns
    interiors: Polygons | None = None

    @classmethod
    def of(cls, geometries: np.ndarray, grid: Grid) -> "Traces":
        parts, _ = single_parts(geometries)
        kind = shapely.get_dimensions(parts)
        lines = np.concatenate([parts[kind == LINE], shapely.get_rings(parts[kind == POLYGON])])
        edges = np.vstack([edges_of(lines)[0], np.tile(shapely.get_coordinates(parts[kind == POINT]), 2)])
        plane = np.column_stack(grid.to_plane(edges[:, 0::2].ravel(), edges[:, 1::2].ravel())).reshape(-1, 4)
        return cls(
            plane, in_cells(edges, grid), Polygons(parts, 0, grid) if (kind == POLYGON).any() else None
        )

    @property
    def kilometres(self) -> np.ndarray:
        return np.hypot(*(self.plane[:, 2:] - self.plane[:, :2]).T) / 1000

    def striking(self, start: float, stop: float) -> "Traces":
        """The pieces whose strike lies clockwise from `start` to `stop`. 10° and 190° are one strike."""
        strike = np.degrees(np.arctan2(*(self.plane[:, 2:] - self.plane[:, :2]).T))
        chosen = ((strike - start) % 180 <= ((stop - start) % 180 or 180)) & (self.kilometres > 0)
        return Traces(self.plane[chosen], self.cells[chosen])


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


def crossings(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """Points where three or more arms meet. Two lines end to end are one line, however it was digitised."""
    parts, _ = single_parts(geometries)
    kind = shapely.get_dimensions(parts)
    lines = np.concatenate([parts[kind == LINE], shapely.boundary(parts[kind == POLYGON])])
    noded = shapely.node(shapely.multilinestrings(single_parts(lines)[0]))
    arms = shapely.get_parts(noded)
    ends = shapely.get_coordinates(np.concatenate([shapely.get_point(arms, 0), shapely.get_point(arms, -1)]))
    _, first, count = np.unique(
        np.round(np.column_stack(grid.to_plane(*ends.T)), 1), axis=0, return_index=True, return_counts=True
    )
    return shapely.points(ends[first[count >= 3]])


class Structures(Layer):
    def __init__(self, name: str, spec: StructuresSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        frame = read_features(
            spec.path, grid, **spec.reader_keys(), columns=[spec.split] if spec.split else []
        )
        require_overlap(frame, grid, spec.path, margin=grid.cell_metres * max(grid.shape) / 2)
        shapes, radius = frame.geometry.to_numpy(), spec.radius or default_radius(grid)
        everything = Traces.of(shapes, grid)
        sets = {"": everything}
        if spec.split:
            labels = frame[spec.split].astype(object).map(unit_name, na_action="ignore").fillna("").to_numpy()
            values = in_natural_order(labels)
            if len(values) > MAX_SETS:
                raise InputError(
                    f"{spec.path}: `split` column '{spec.split}' has {len(values)} different values, and at "
                    f"most {MAX_SETS} are allowed. Choose a column of types, such as major and minor."
                )
            sets = {
                f"{prefix}_": Traces.of(shapes[labels == value], grid)
                for prefix, value in zip(feature_names(values), values, strict=True)
            }
        for prefix, (start, stop) in zip(feature_names(spec.strikes), spec.strikes.values(), strict=True):
            sets[f"strike_{prefix}_"] = everything.striking(start, stop)
        if spec.intersections:
            sets["intersection_"] = Traces.of(crossings(shapes, grid), grid)

        self.sets = [
            Nearness(prefix, traces, radius, grid) for prefix, traces in sets.items() if len(traces.plane)
        ]
        self.notes = [
            f"Layer '{name}' has nothing in the set '{prefix[:-1]}', which is left out."
            for prefix, traces in sets.items()
            if not len(traces.plane)
        ]
        self.features = tuple(feature for nearness in self.sets for feature in nearness.features)
        self.files = companion_files(spec.path)
        self.facts = {
            "crs": frame.attrs["crs"],
            "coverage": 1.0,
            "shapes": len(frame),
            "radius": radius,
            "rose": rose(everything),
        }

    def read(self, window: Window) -> np.ndarray:
        return np.stack([values for nearness in self.sets for values in nearness.read(window)])


def rose(traces: Traces) -> list[float]:
    """Kilometres of line in each 10° of strike, clockwise from grid north."""
    strike = np.degrees(np.arctan2(*(traces.plane[:, 2:] - traces.plane[:, :2]).T)) % 180
    return np.histogram(strike, 18, (0, 180), weights=traces.kilometres)[0].round(3).tolist()
