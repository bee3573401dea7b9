"""Map units from polygons or a class raster. A unit is a name, never a number to do sums with."""

import re

import numpy as np
import pandas as pd
import shapely

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import in_natural_order, unit_key, unit_name, unit_names
from prospect.evidence.screening import require_tiles
from prospect.evidence.sources import attach_features, attach_raster
from prospect.gis.columns import folded
from prospect.gis.datasets import reading
from prospect.gis.grid import Grid, Window
from prospect.gis.legends import class_names, legend_files
from prospect.gis.polygons import Polygons
from prospect.gis.rasters import Raster
from prospect.gis.vectors import is_raster
from prospect.notes import noting
from prospect.recipe.schema import CategoriesSpec, LabelsSpec
from prospect.workers import Workers

MAX_UNITS = 2000
OUTSIDE, INSIDE = "(outside)", "(inside)"
# A dissolved map also has one polygon to a unit, so a column's name decides how many of those are believed.
_MOST_DISSOLVED, _MOST_IDS = 200, 12
_ID_COLUMN = re.compile(
    r"(object|global|feature|poly|polygon|orig|ogc|uu|[fgo])?f?id\d*|shape(area|leng(th)?)"
)
_MOST_FRACTIONS = 50  # codes that are not whole numbers
_WALL_TO_WALL = 0.7  # polygons that fill this share of their hull are a map, and what they leave is unmapped


def open_categories(name: str, spec: CategoriesSpec, grid: Grid) -> Layer:
    return ClassRaster(name, spec, grid) if is_raster(spec.path[0]) else UnitPolygons(name, spec, grid)


class UnitPolygons(Layer):
    def __init__(self, name: str, spec: CategoriesSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        path, field = spec.path[0], spec.field
        if len(spec.path) > 1:
            raise InputError(f"Layer '{name}' lists several vector files. Merge them, or give each a layer.")
        frame = attach_features(self, path, spec, [field])
        names = unit_names(frame[field], path) if field else np.full(len(frame), INSIDE, object)
        extent = shapely.box(*grid.bounds)
        on_grid = frame.intersects(extent).to_numpy()
        shapes, labels = frame.geometry.to_numpy()[on_grid], names[on_grid]
        if not shapely.area(shapes).any():
            raise InputError(
                f'{path} has no polygons on the grid. For lines or points use kind = "structures".'
            )
        units = in_natural_order(filter(None, labels))
        _require_plausible(units, names, path, field)

        clipped = shapely.clip_by_rect(shapes, *grid.bounds)
        covered = shapely.area(clipped).sum()
        hull = shapely.convex_hull(shapely.geometrycollections(shapely.convex_hull(clipped)))
        looks_complete = len(units) > 1 and covered >= _WALL_TO_WALL * hull.area
        is_map = looks_complete if spec.complete is None else spec.complete
        self.elsewhere = np.nan if is_map else len(units)
        codes = {unit: code for code, unit in enumerate(units)}
        self.polygons = Polygons(shapes, [codes.get(label, np.nan) for label in labels], grid)
        self.features = (Feature("unit", "class", classes=units if is_map else (*units, OUTSIDE)),)
        self.facts |= {
            "coverage": min(1.0, covered / extent.area) if is_map else 1.0,
            "polygons": len(shapes),
            "units": len(units),
        }

    def read(self, window: Window) -> np.ndarray:
        return self.polygons.burn(window, self.elsewhere)[None]


def _require_plausible(units: tuple[str, ...], names: np.ndarray, path: str, field: str | None) -> None:
    """`units` are those on the grid, and `names` those of every polygon in the file."""
    if not units:
        raise InputError(
            f"{path}: the column '{field}' is empty. Set `field` to the one that names the units."
        )
    distinct = len(set(names))
    is_id = _ID_COLUMN.fullmatch(folded(field)) or re.fullmatch(r"-?\d+\.\d{3,}", units[-1])
    # The parts of one feature share its ID once they are split.
    is_unique = (
        distinct > max(_MOST_IDS, len(names) / 2) if is_id else distinct == len(names) > _MOST_DISSOLVED
    )
    if len(units) > MAX_UNITS or is_unique:
        raise InputError(
            f"{path}: the column '{field}' has {distinct:,} different values in {len(names):,} polygons, "
            f"so it looks like an ID. Set `field` to the column that names the units (at most {MAX_UNITS:,})."
        )


class ClassRaster(Layer):
    def __init__(self, name: str, spec: CategoriesSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        self.raster = attach_raster(self, spec.path, spec.crs, spec.nodata)
        if spec.nodata is None and self.raster.bands[0].nodata is not None:  # then 9999 is just a code
            self.raster = self.raster.with_fills([])
        self.legend = Legend(self.raster, spec)
        self.files += self.legend.files

    def prepare(self, workers: Workers) -> None:
        require_tiles(self.raster, 1)
        rows = list(self.grid.whole.split(1024, self.grid.width))
        found = workers.map(f"Listing the units of {self.name}", _codes_in, (self.raster, self.grid), rows)
        self.codes = _distinct(found, self.raster)
        with noting(self.notes):
            names = self.legend.names_of(self.codes)
        units = in_natural_order(names)
        self.indices = np.array([*map(units.index, names), np.nan], np.float32)  # NaN sorts last
        self.features = (Feature("unit", "class", classes=units),)
        self.facts["units"] = len(units)

    def read(self, window: Window) -> np.ndarray:
        codes = self.raster.read(self.grid, window, classes=True)
        starts = _run_starts(codes.ravel())
        values = codes.ravel()[starts]
        index = self.indices[np.searchsorted(self.codes, values)]
        return np.repeat(index, np.diff(starts, append=codes.size)).reshape(codes.shape)


class Legend:
    """A class raster's names for its codes. Two districts often number one unit differently."""

    def __init__(self, raster: Raster, spec: CategoriesSpec | LabelsSpec) -> None:
        if len(raster.bands) > 1:
            raise InputError(
                f"{raster.name} has {len(raster.bands)} bands, so it is a picture or a stack. "
                "A class raster has one band of codes."
            )
        if spec.where:
            raise InputError(f"{raster.name} is a raster, so `where` does not apply. Remove it.")
        self.source, self.names = raster.name, dict[float, str]()
        self.files = [name for file in raster.files for name in legend_files(file.path)]
        for file in raster.files:
            for code, cell in class_names(file.path, spec.field, spec.encoding).items():
                name = unit_name(cell)
                if unit_key(self.names.setdefault(code, name)) != unit_key(name):
                    raise InputError(
                        f"Code {code:g} is '{name}' in {file.path} but '{self.names[code]}' in an earlier "
                        "tile. Give the tiles the same codes in a GIS."
                    )

    def names_of(self, codes: np.ndarray) -> np.ndarray:
        """A code with no name stands for itself."""
        names = pd.Series([self.names.get(code, code) for code in codes], dtype=object, name="classes")
        return unit_names(names, self.source)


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
    if len(codes) > (most := _MOST_FRACTIONS if (codes % 1).any() else MAX_UNITS):
        raise InputError(
            f"{raster.name} has more than {most:,} different values, too many for map units. "
            'If it is a measurement, use kind = "surface".'
        )
    return codes
