"""The choice of grid, and of the study area on it."""

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Geod, Transformer

from prospect.errors import InputError
from prospect.evidence.gridding import choose_grid
from prospect.evidence.store import Stored
from prospect.evidence.study_area import Boundary, Footprints, find_study_area
from prospect.gis.grid import Grid
from prospect.gis.tiles import Tiles
from prospect.recipe.schema import GridSpec, StructuresSpec, SurfaceSpec
from prospect.workers import Workers
from tests.gis.making import GRID, UTM, write_raster, write_vector


@pytest.fixture
def layers(tmp_path):
    faults = write_vector(tmp_path / "faults.gpkg", [GRID.polygon().buffer(9000).boundary])
    return {
        "faults": StructuresSpec(kind="structures", path=faults),
        "field": SurfaceSpec(kind="surface", path=write_raster(tmp_path / "field.tif")),
    }


def test_the_grid_is_like_else_the_first_rasters(tmp_path, layers):
    like = write_raster(tmp_path / "like.tif", np.ones((20, 25), "uint8"), GRID.coarser(2))
    assert choose_grid(GridSpec(), layers) == GRID
    assert choose_grid(GridSpec(like=like), layers) == GRID.coarser(2)
    assert choose_grid(GridSpec(resolution=500), layers) == GRID.coarser(5)


def test_the_extent_comes_from_bounds_or_area(tmp_path, layers):
    bounds = 501_000, 7_497_000, 503_000, 7_498_000
    area = write_vector(tmp_path / "area.gpkg", [shapely.box(*bounds)])
    expected = Grid(UTM, Affine(50, 0, 501_000, 0, -50, 7_498_000), 20, 40)
    assert choose_grid(GridSpec(crs="EPSG:32750", resolution=50, bounds=bounds), layers) == expected
    assert choose_grid(GridSpec(resolution=50, area=area), layers) == expected


@pytest.mark.parametrize(
    ("code", "bounds"),
    [
        (4326, (20, 70, 21, 70.3)),
        (4326, (179.8, -17, -179.8, -16.7)),
        (2227, (6e6, 2e6, 6.1e6, 2.1e6)),
        (3857, (2.8e6, 1.05e7, 2.9e6, 1.06e7)),
    ],
)
def test_resolution_is_true_metres(layers, code, bounds):
    grid = choose_grid(GridSpec(crs=code, resolution=200, bounds=bounds), layers)
    steps = grid.xy(grid.height / 2 + np.array([1, 0, 0]), grid.width / 2 + np.array([0, 0, 1]))
    degrees = Transformer.from_crs(code, 4326, always_xy=True).transform(*steps)
    assert Geod(ellps="WGS84").line_lengths(*degrees) == pytest.approx([200, 200], rel=2e-3)
    assert max(grid.shape) < 300


def test_vectors_in_degrees_get_their_utm_zone(tmp_path):
    path = write_vector(tmp_path / "a.gpkg", [shapely.LineString([(179.5, -17), (-179.9, -16.5)])], 4326)
    grid = choose_grid(GridSpec(), {"faults": StructuresSpec(kind="structures", path=path)})
    assert grid.crs == CRS(32760) and 50_000 < grid.width * grid.cell_metres < 80_000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resolution": 0.0003}, "never degrees"),
        ({"resolution": 30_000}, "only 1 × 1"),
        ({"crs": 4326, "resolution": 100, "bounds": GRID.bounds}, "not a piece of ground"),
        ({"bounds": (5, 1, 2, 3)}, "not a piece of ground"),
    ],
)
def test_slips_are_refused(layers, keys, message):
    with pytest.raises(InputError, match=message):
        choose_grid(GridSpec(**keys), layers)


def area_of(source, folder):
    area = find_study_area(source, folder / "area", Workers())
    return area, area.mask.read(area.grid.whole)[0]


def footprints(grid, folder, *missing):
    layers = []
    for number, cells in enumerate(missing):
        tiles = Tiles(folder / str(number), tuple(grid.tiles()))
        for tile in tiles.windows:
            tiles.save(tile, np.where(cells[tile.within(grid.whole)], np.float32(np.nan), 1))
        layers.append(Stored(str(number), (), True, {}, [], tiles))
    return Footprints.of(layers, grid, Workers())


@pytest.mark.parametrize("shape", [(61, 83), (1301, 1703)])
def test_a_collar_is_outside_but_an_enclosed_hole_is_inside(tmp_path, shape):
    down, across = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    tilted = np.maximum(abs(down + 0.2 * across), abs(across - 0.2 * down)) > 0.43
    hole, rim = (
        np.hypot(down, across) < 0.15,
        np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=1),
    )
    grid = Grid(UTM, GRID.transform, *shape)
    area, inside = area_of(footprints(grid, tmp_path, tilted | hole, rim), tmp_path)
    assert (inside == ~(tilted | rim)).all()
    assert (area.cells, area.square_metres) == (inside.sum(), pytest.approx(inside.sum() * 1e4))


def test_footprints_that_do_not_meet_are_refused(tmp_path):
    west = np.indices(GRID.shape)[1] < 24
    with pytest.raises(InputError, match="do not overlap"):
        area_of(footprints(GRID, tmp_path, west, ~west), tmp_path)


def test_polygons_and_masks_give_the_same_area(tmp_path):
    ring = shapely.Point(GRID.centre).buffer(1700) - shapely.Point(GRID.centre).buffer(500)
    expected = shapely.contains_xy(ring, *GRID.xy(*np.indices(GRID.shape) + 0.5))
    for path in (
        write_vector(tmp_path / "area.gpkg", [ring]),
        write_raster(tmp_path / "zero.tif", expected.astype("uint8")),
        write_raster(tmp_path / "nodata.tif", np.where(expected, 7, -1).astype("int16"), nodata=-1),
    ):
        assert (area_of(Boundary(path, GridSpec(), GRID), tmp_path)[1] == expected).all()


def test_the_sample_follows_true_area(tmp_path):
    grid = Grid(CRS(4326), Affine(0.1, 0, 0, 0, -0.1, 80), 600, 50)
    area, _ = area_of(footprints(grid, tmp_path, np.zeros(grid.shape, bool)), tmp_path)
    top, middle, bottom = np.sin(np.radians([80, 50, 20]))
    northern = area.sample(20_000, np.random.default_rng(0))[0] < 300
    assert northern.mean() == pytest.approx((top - middle) / (top - bottom), abs=0.005)


def test_a_small_lease_on_a_large_grid_is_sampled_in_full(tmp_path):
    grid = Grid(UTM, GRID.transform, 1100, 1100)
    lease = write_vector(tmp_path / "lease.gpkg", [shapely.box(*grid.xy(1030, 1018), *grid.xy(1018, 1030))])
    area, inside = area_of(Boundary(lease, GridSpec(), grid), tmp_path)
    rows, cols = area.sample(40_000, np.random.default_rng(0))
    assert len(rows) == 40_000 and inside[rows, cols].all() and len(set(zip(rows, cols, strict=True))) == 144
