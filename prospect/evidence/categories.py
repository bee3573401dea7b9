"""Map units from polygons or a class raster. A unit is a name, never a number to do sums with."""

import numpy as np
import shapely

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import in_natural_order, unit_name
from prospect.evidence.surface import attach_raster
from prospect.gis.grid import Grid, Window
from prospect.gis.polygons import Polygons
from prospect.gis.raster_file import reading
from prospect.gis.rasters import Raster
from prospect.gis.vectors import companion_files, is_raster, read_features, require_overlap
from prospect.recipe.schema import CategoriesSpec
from prospect.workers import Workers

MAX_UNITS = 2000
OUTSIDE, INSIDE = "(outside)", "(inside)"
_WALL_TO_WALL = 0.7  # polygons that fill this share of their hull are a map, and what they leave is unmapped


def open_categories(name: str, spec: CategoriesSpec, grid: Grid) -> Layer:
    return ClassRaster(name, spec, grid) if is_raster(spec.path[0]) else UnitPolygons(name, spec, grid)


class UnitPolygons(Layer):
    def __init__(self, name: str, spec: CategoriesSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        path, field = spec.path[0], spec.field
        if len(spec.path) > 1:
            raise InputError(f"Layer '{name}' lists several vector files. Merge them, or give each a layer.")
        frame = read_features(path, grid, **spec.reader_keys(), columns=[field] if field else [])
        require_overlap(frame, grid, path)
        extent = shapely.box(*grid.bounds)
        frame = frame[frame.intersects(extent)]
        shapes = frame.geometry.to_numpy()
        if not shapely.area(shapes).any():
            raise InputError(
                f'{path} has no polygons on the grid. For lines or points use kind = "structures".'
            )
        names = frame[field].astype(object).map(unit_name, na_action="ignore").fillna("") if field else None
        labels = [INSIDE] * len(frame) if names is None else list(names)
        units = in_natural_order(filter(None, labels))
        _require_plausible(units, labels, path, field)

        clipped = shapely.clip_by_rect(shapes, *grid.bounds)
        covered = shapely.area(clipped).sum()
        hull = shapely.convex_hull(shapely.geometrycollections(shapely.convex_hull(clipped)))
        is_map = len(units) > 1 and covered >= _WALL_TO_WALL * hull.area
        self.elsewhere = np.nan if is_map else len(units)
        codes = {unit: code for code, unit in enumerate(units)}
        self.polygons = Polygons(shapes, [codes.get(label, np.nan) for label in labels], grid)
        self.features = (Feature("unit", "class", classes=units if is_map else (*units, OUTSIDE)),)
        self.files = companion_files(path)
        self.facts = {
            "crs": frame.attrs["crs"],
            "coverage": min(1.0, covered / extent.area) if is_map else 1.0,
            "polygons": len(frame),
            "units": len(units),
        }

    def read(self, window: Window) -> np.ndarray:
        return self.polygons.burn(window, self.elsewhere)[None]


def _require_plausible(units: tuple[str, ...], labels: list[str], path: str, field: str | None) -> None:
    if not units:
        raise InputError(
            f"{path}: the column '{field}' is empty. Set `field` to the one that names the units."
        )
    if len(units) > MAX_UNITS or len(units) == len(labels) > 200:
        raise InputError(
            f"{path}: the column '{field}' has {len(units):,} different values in {len(labels):,} polygons, "
            f"so it looks like an ID. Set `field` to the column that names the units (at most {MAX_UNITS:,})."
        )


class ClassRaster(Layer):
    def __init__(self, name: str, spec: CategoriesSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        self.raster = attach_raster(self, spec.path, spec.crs)
        if len(self.raster.bands) > 1:
            raise InputError(
                f"{self.raster.name} has {len(self.raster.bands)} bands, so it is a picture or a stack. "
                "A class raster has one band of unit codes."
            )
        if spec.field or spec.where:
            raise InputError(
                f"{self.raster.name} is a raster, so `field` and `where` do not apply. Remove them."
            )

    def prepare(self, workers: Workers) -> None:
        rows = list(self.grid.whole.split(1024, self.grid.width))
        found = workers.map(f"Listing the units of {self.name}", _codes_in, (self.raster, self.grid), rows)
        self.codes = _distinct(found, self.raster)
        self.features = (Feature("unit", "class", classes=tuple(map(unit_name, self.codes))),)
        self.facts["units"] = len(self.codes)

    def read(self, window: Window) -> np.ndarray:
        codes = self.raster.read(self.grid, window, classes=True)
        starts = _run_starts(codes.ravel())
        values = codes.ravel()[starts]
        index = np.where(np.isnan(values), np.nan, np.searchsorted(self.codes, values)).astype(np.float32)
        return np.repeat(index, np.diff(starts, append=codes.size)).reshape(codes.shape)


def _run_starts(codes: np.ndarray) -> np.ndarray:
    """Maps are long runs of one code, so working on the runs is many times quicker."""
    bits = codes.view(np.int64)
    return np.flatnonzero(np.r_[True, bits[1:] != bits[:-1]])


def _codes_in(source: tuple[Raster, Grid], row: Window) -> np.ndarray:
    raster, grid = source
    found = np.empty(0)
    with reading():
        for tile in row.split(1024, 1024):
            codes = raster.read(grid, tile, classes=True).ravel()
            found = _distinct([found, codes[_run_starts(codes)]], raster)
    return found


def _distinct(parts: list[np.ndarray], raster: Raster) -> np.ndarray:
    codes = np.concatenate(parts)
    codes = np.unique(codes[~np.isnan(codes)])
    if len(codes) > MAX_UNITS:
        raise InputError(
            f"{raster.name} has more than {MAX_UNITS:,} different values, too many for map units. "
            'If it is a measurement, use kind = "surface".'
        )
    return codes
