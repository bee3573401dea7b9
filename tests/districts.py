"""A small synthetic district with a planted truth: ore lies near faults, in skarn, on magnetic highs."""

from dataclasses import dataclass, field
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
import tomli_w
from affine import Affine
from pyproj import CRS

from prospect.gis.grid import Grid
from tests.gis.making import write_raster, write_vector

UNITS = "granite", "shale", "skarn", "basalt"
QUICK_MODEL = {"particles": 4, "iterations": 2}


@dataclass
class District:
    folder: Path
    grid: Grid
    magnetics: np.ndarray
    noise: np.ndarray  # a surface that has nothing to do with ore
    geology: geopandas.GeoDataFrame  # with a `unit` column
    faults: geopandas.GeoDataFrame  # with a `type` column
    truth: np.ndarray  # each cell's favourability
    deposit_cells: tuple[np.ndarray, np.ndarray]
    tables: dict = field(default_factory=dict)  # of the recipe

    @property
    def recipe(self):
        return self.folder / "recipe.toml"

    @property
    def deposits(self):
        rows, cols = self.deposit_cells
        return shapely.points(*self.grid.xy(rows + 0.5, cols + 0.5))

    def variant(self, name="variant", **tables):
        """Another recipe beside the first, with these tables replaced. None removes a table."""
        kept = {key: value for key, value in (self.tables | tables).items() if value is not None}
        path = self.folder / f"{name}.toml"
        path.write_text(tomli_w.dumps(kept), encoding="utf-8")
        return path

    def layers(self, *names, **more):
        """A `layers` table for `variant`: the named layers, or all of them, with others added or replaced."""
        return {name: self.tables["layers"][name] for name in names or self.tables["layers"]} | more


def make_district(
    folder,
    shape=(80, 100),
    crs="EPSG:32750",
    corner=(500_000, 7_500_000),
    cell=100,
    deposits=40,
    seed=0,
    model=QUICK_MODEL,
):
    """Write the layers `magnetics`, `noise`, `geology` and `faults`, the deposits and recipe.toml.

    `corner` (north-west) and `cell` are in the units of `crs`; cell for cell, the ground is the same in any.
    `deposits` is how many to draw from the truth, or their own (rows, cols).
    """
    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    grid = Grid(CRS(crs), Affine(cell, 0, corner[0], 0, -cell, corner[1]), *shape)
    down, across = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))

    def on_ground(shapes):  # from shares of the width and height
        return shapely.transform(shapes, lambda x, y: grid.xy(y * shape[0], x * shape[1]), interleaved=False)

    magnetics, noise = _waves(down, across, rng), _waves(down, across, rng)
    sites = shapely.multipoints(rng.random((16, 2)))
    blocks = shapely.get_parts(shapely.voronoi_polygons(sites, extend_to=shapely.box(-1, -1, 2, 2)))
    blocks = shapely.intersection(blocks, shapely.box(-0.05, -0.05, 1.05, 1.05))
    skarn = shapely.contains_xy(shapely.union_all(blocks[2::4]), across, down)
    slopes, offsets = rng.uniform(-0.6, 0.6, 4), np.array([0.2, 0.7, 0.35, 0.8])
    ends = np.array([[(-0.1, b - 0.6 * a), (1.1, b + 0.6 * a)] for a, b in zip(slopes, offsets, strict=True)])
    ends[2:] = ends[2:, :, ::-1]
    away = [
        np.abs(second - b - a * (first - 0.5)) / np.hypot(1, a)
        for a, b, (first, second) in zip(
            slopes, offsets, [(across, down)] * 2 + [(down, across)] * 2, strict=True
        )
    ]
    truth = 1.2 * magnetics + 2 * skarn + 4 * np.exp(-np.min(away, axis=0) / 0.04)
    if isinstance(deposits, int):
        chosen = np.argsort(-(1.5 * truth + rng.gumbel(size=shape)), axis=None)[:deposits]
        deposits = np.unravel_index(chosen, shape)

    district = District(
        folder,
        grid,
        (50_000 + 200 * magnetics).astype("float32"),
        (10 * noise).astype("float32"),
        geopandas.GeoDataFrame({"unit": UNITS * 4}, geometry=on_ground(blocks), crs=crs),
        geopandas.GeoDataFrame(
            {"type": ["major", "minor"] * 2}, geometry=on_ground(shapely.linestrings(ends)), crs=crs
        ),
        truth,
        tuple(np.asarray(axis) for axis in deposits),
    )
    write_raster(folder / "magnetics.tif", district.magnetics, grid)
    write_raster(folder / "noise.tif", district.noise, grid)
    district.geology.to_file(folder / "geology.gpkg")
    district.faults.to_file(folder / "faults.gpkg")
    write_vector(folder / "deposits.gpkg", district.deposits, grid.crs)
    district.tables = {
        "deposits": {"path": "deposits.gpkg"},
        "layers": {
            "magnetics": {"kind": "surface", "path": "magnetics.tif"},
            "noise": {"kind": "surface", "path": "noise.tif"},
            "geology": {"kind": "categories", "path": "geology.gpkg", "field": "unit"},
            "faults": {"kind": "structures", "path": "faults.gpkg"},
        },
        "model": model,
    }
    district.variant("recipe")
    return district


def _waves(down, across, rng):
    """A smooth field with a spread of about 1."""
    waves = zip(*rng.normal(0, 12, (2, 8)), rng.uniform(0, 7, 8), strict=True)
    return sum(np.sin(a * down + b * across + phase) for a, b, phase in waves) / 2


def read_map(path):
    """The first band as float32, with NaN for nodata."""
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True).astype("float32").filled(np.nan)
