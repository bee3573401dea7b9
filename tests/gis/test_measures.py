"""Distance, density, junctions and burning, against Shapely, GDAL, SciPy and geodesics."""

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer
from rasterio.features import rasterize
from scipy import ndimage

from prospect.gis.coarse import Coarse, blur
from prospect.gis.density import density_of
from prospect.gis.distance import distance_to
from prospect.gis.grid import Grid, Window
from prospect.gis.junctions import junctions
from prospect.gis.polygons import Polygons
from prospect.gis.tiles import Tiles
from tests.gis.making import GRID

seeds = st.integers(0, 2**32 - 1)
windows = st.builds(Window, *[st.integers(-40, 60)] * 2, *[st.integers(1, 70)] * 2)


def centres(window, grid=GRID):
    rows, cols = np.indices(window.shape) + 0.5
    return grid.xy(rows + window.row, cols + window.col)


def random_segments(rng, count, spread):
    """In rows and columns: some are points, and many lie beyond the grid."""
    starts = rng.normal(20, spread, (count, 2))
    return np.hstack([starts, starts + rng.normal(size=(count, 2)) * rng.choice([0, 1, 30], (count, 1))])


@given(seeds, windows, st.sampled_from([1, 3, 200]), st.sampled_from([10, 100, 3000]))
def test_distance_is_shapelys(seed, window, count, spread):
    cells = random_segments(np.random.default_rng(seed), count, spread)
    segments = np.column_stack([*GRID.xy(*cells[:, :2].T), *GRID.xy(*cells[:, 2:].T)])
    lines = shapely.multilinestrings(shapely.linestrings(segments.reshape(-1, 2, 2)))
    expected = shapely.distance(shapely.points(*centres(window)), lines)
    assert distance_to(segments, GRID, window) == pytest.approx(expected, rel=1e-5, abs=0.01)


@given(seeds, windows, st.sampled_from([200, 650, 2000]))
def test_density_is_a_gaussian_sum(seed, window, radius):
    cells = random_segments(np.random.default_rng(seed), 20, 30)
    amounts = np.hypot(*(cells[:, 2:] - cells[:, :2]).T) / 10
    along = (np.arange(200) + 0.5)[:, None, None] / 200
    rows, cols = (cells[:, :2] + along * (cells[:, 2:] - cells[:, :2])).reshape(-1, 2).T
    sigma = radius / 100
    down, across = (
        np.exp(-0.5 * ((first + np.arange(size)[:, None] + 0.5 - places) / sigma) ** 2)
        for first, size, places in ((window.row, window.height, rows), (window.col, window.width, cols))
    )
    expected = (down * np.tile(amounts, 200) / 200) @ across.T / (2 * np.pi * (radius / 1000) ** 2)
    one_line = 1 / (np.sqrt(2 * np.pi) * radius / 1000)
    found = density_of(cells, amounts, radius, GRID, window)
    assert found == pytest.approx(expected, rel=0.04, abs=0.03 * one_line)


@given(seeds, st.floats(0.01, 0.99))
def test_density_ignores_extra_vertices_and_direction(seed, share):
    cells = random_segments(np.random.default_rng(seed), 20, 30).round(seed % 3)  # some along cell edges
    middle = cells[:, :2] + share * (cells[:, 2:] - cells[:, :2])
    pieces = np.vstack([np.hstack([middle, cells[:, :2]]), np.hstack([middle, cells[:, 2:]])])
    found = density_of(pieces, np.repeat([share, 1 - share], 20), 300, GRID, GRID.whole)
    assert found == pytest.approx(density_of(cells, np.ones(20), 300, GRID, GRID.whole), abs=1e-5)


@given(seeds, windows, st.integers(5, 40))
def test_no_value_depends_on_the_window(seed, window, side):
    cells = random_segments(np.random.default_rng(seed), 40, 30)
    segments = np.column_stack([*GRID.xy(*cells[:, :2].T), *GRID.xy(*cells[:, 2:].T)])
    for measure in (
        lambda part: distance_to(segments, GRID, part),
        lambda part: density_of(cells, np.ones(40), 700, GRID, part),
    ):
        whole = measure(window)
        for part in window.split(side, side):
            assert measure(part) == pytest.approx(whole[part.within(window)], rel=1e-6, abs=1e-6)


@given(seeds, windows)
def test_burning_is_gdals(seed, window):
    rng = np.random.default_rng(seed)
    rings = shapely.polygons(np.stack(GRID.xy(*rng.normal(20, 30, (2, 6, 7))), axis=-1))
    shapes = shapely.make_valid(rings, method="structure") - shapely.Point(GRID.centre).buffer(700)
    parts, owners = shapely.get_parts(shapes, return_index=True)
    largest_first = np.argsort(-shapely.area(parts))
    burnt = [(parts[index], owners[index]) for index in largest_first if not parts[index].is_empty]
    expected = rasterize(burnt, window.shape, -1, transform=GRID.part(window).transform, dtype="float32")
    assert (Polygons(shapes, np.arange(6), GRID).burn(window, -1) == expected).all()


def test_neighbours_whose_edges_pass_through_centres_share_out_every_cell():
    corners = [[(0, 0), (0, 40), (40, 40)], [(0, 0), (40, 40), (40, 0)]]
    halves = [shapely.Polygon(np.column_stack(GRID.xy(*np.transpose(each)))) for each in corners]
    assert (sum(Polygons([half], 1, GRID).burn(Window(0, 0, 40, 40), 0) for half in halves) == 1).all()


@given(seeds)
def test_junctions_are_shapelys_crossings(seed):
    lines = shapely.linestrings(np.stack(GRID.xy(*np.random.default_rng(seed).normal(20, 40, (2, 8, 2))), -1))
    crossings = shapely.intersection(lines[:, None], lines)[np.triu_indices(8, 1)]
    crossings, found = crossings[~shapely.is_empty(crossings)], junctions(lines, GRID)
    assert len(found) == pytest.approx(len(crossings), abs=1)  # one may fall within the touching distance
    assert (shapely.distance(crossings, shapely.multipoints(found)) < 10).all()


@pytest.mark.parametrize(
    ("other", "count"),
    [
        ([(500, 800), (500, 0)], 1),
        ([(500, 800), (500, 0.02)], 1),
        ([(500, 800), (500, -0.02)], 1),
        ([(500, 800), (500, 60)], 0),
        ([(1000, 0), (1500, 300)], 0),
        ([(999.98, -0.01), (1500, 300)], 0),
        ([(0, 0), (1000, 0)], 0),
        ([(0, 300), (500, 0), (1000, -300)], 1),
    ],
    ids=["snapped", "short", "long", "apart", "end to end", "ends cross", "duplicate", "at a vertex"],
)
def test_a_junction_does_not_depend_on_digitising(other, count):
    lines = [shapely.LineString(np.add(line, GRID.centre)) for line in ([(0, 0), (1000, 0)], other)]
    assert len(junctions(np.array(lines), GRID)) == count


def test_points_have_no_junctions():
    assert len(junctions(shapely.points([GRID.centre]), GRID)) == 0


@pytest.mark.parametrize(
    ("code", "west", "north", "cell"),
    [
        (4326, -180, 90, 1),
        (4326, 110, -5, 0.25),
        (3857, 0, 1.5e7, 30_000),
        (3577, -2e6, -1e6, 20_000),
        (32750, -1e6, 9e6, 10_000),
        (3031, -3e6, 1e6, 20_000),
        (7845, 0, -2.9e6, 100),
    ],
)
def test_cell_areas_are_true_on_continental_grids(code, west, north, cell):
    grid = Grid(CRS(code), Affine(cell, 0, west, 0, -cell, north), 180, 200)
    rows, to_degrees = np.array([0, 60, 179]), Transformer.from_crs(code, 4326, always_xy=True).transform
    rings = [to_degrees(*grid.part(Window(row, 10, 1, 1)).outline()) for row in rows]
    expected = [abs(Geod(ellps="WGS84").polygon_area_perimeter(*ring)[0]) for ring in rings]
    assert np.broadcast_to(grid.areas(grid.whole), grid.shape)[rows, 10] == pytest.approx(expected, rel=6e-3)


def test_blur_and_enlarging_are_scipys():
    values = np.random.default_rng(0).random((30, 41), "float32")
    expected = ndimage.gaussian_filter(values, (2, 4), mode="constant", truncate=3.5)
    assert blur(values, (2, 4)) == pytest.approx(expected, abs=1e-5)
    coarse, window = Coarse(values[None], 3), Window(4, 7, 80, 110)
    expected = ndimage.zoom(values, 3, order=1, mode="nearest", grid_mode=True)
    assert coarse.read(window)[0] == pytest.approx(expected[4:84, 7:117], abs=1e-5)
    assert coarse.at(np.array([0, 50]), np.array([122, 9]))[0] == pytest.approx(expected[[0, 50], [122, 9]])


def test_tiles_read_as_the_whole_array(tmp_path):
    grid, rng = Grid(GRID.crs, GRID.transform, 1100, 1030), np.random.default_rng(0)
    values, tiles = rng.random(grid.shape, "float32"), Tiles(tmp_path, tuple(grid.tiles()[:3]))
    values[1024:, 1024:] = np.nan
    for tile in tiles.windows:
        tiles.save(tile, values[tile.within(grid.whole)])
    padded, (rows, cols) = np.pad(values, 50, constant_values=np.nan), rng.integers(-50, 1080, (2, 20_000))
    np.testing.assert_array_equal(tiles.read(grid.whole.padded(50))[0], padded)
    np.testing.assert_array_equal(tiles.at(rows, cols)[0], padded[rows + 50, cols + 50])


WIDE = Grid(CRS(32750), Affine(10_000, 0, -1e6, 0, -10_000, 9e6), 90, 300)


@given(
    window=st.builds(Window, st.integers(0, 60), st.integers(0, 200), st.integers(1, 30), st.integers(1, 100))
)
def test_a_cell_has_one_area_whatever_the_window(window):
    assert (WIDE.areas(window) == WIDE.areas(WIDE.whole)[window.within(WIDE.whole)]).all()
