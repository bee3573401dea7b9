import pickle

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Geod
from scipy import ndimage

from prospect.errors import InputError
from prospect.evidence.detection.lineaments import find_lineaments
from prospect.evidence.detection.patches import SIDE
from prospect.gis.grid import TILE, Grid
from prospect.workers import Workers
from tests.evidence import planted_terrain as planted

COLUMNS = ["length_m", "strike", "strength", "order", "geometry"]


def detect(values, grid=None, workers=1, **options):
    image = pickle.loads(pickle.dumps(planted.ArrayImage(values)))
    return find_lineaments(image, grid or planted.utm_grid(values.shape), Workers(workers), **options)


def with_valley(surface, start, end):
    """A deep, straight valley between two (column, row) positions, and its line."""
    start, end = complex(*start), complex(*end)
    rows, cols = np.ogrid[: surface.shape[0], : surface.shape[1]]
    place = (cols + 1j * rows - start) / (end - start)
    distance = abs(place - np.clip(place.real, 0, 1)) * abs(end - start)
    line = shapely.LineString([(start.real, start.imag), (end.real, end.imag)])
    return surface - 4 * planted.relief(surface) * np.exp(-0.5 * (distance / 1.5) ** 2), line


@pytest.mark.parametrize("name", ["Kalimantan DEM", "Hamersley DEM"])
def test_faults_planted_in_real_terrain_are_found(real_data, name):
    surface, grid = planted.real_surface(real_data, name)
    natural, shares = planted.lines_in_cells(detect(surface, grid), grid), []
    for seed in range(500, 504):
        values, faults = planted.plant_faults(surface, max(2, surface.size // 45_000), seed)
        lines = planted.lines_in_cells(detect(values, grid), grid)
        shares.append([planted.length_found(faults, found) for found in (lines, natural)])
    recall, chance = np.mean(shares, axis=0)
    assert recall >= 0.8
    assert chance < 0.15


def test_a_valley_is_the_boldest_line_with_its_own_strike_and_length():
    lengths = [boldest_length(strike, seed) / 140 / 30 for seed, strike in enumerate(np.arange(0, 181, 7.5))]
    assert np.median(lengths) == pytest.approx(1, abs=0.15)
    assert (np.array(lengths) > 1.35).mean() < 0.2  # the terrain's own valleys prolong some


def boldest_length(strike, seed):
    half = 70 * np.array([np.sin(np.radians(strike)), -np.cos(np.radians(strike))])
    values, truth = with_valley(planted.fractal((200, 200), seed), 100 - half, 100 + half)
    found = detect(values).sort_values("strength", ascending=False, ignore_index=True)
    assert abs((found.strike[0] - strike + 90) % 180 - 90) < 3
    assert 0 <= found.strike[0] <= 180
    assert (
        planted.length_found([truth], planted.lines_in_cells(found[:1], planted.utm_grid((200, 200))), 1.5)
        > 0.9
    )
    assert (found.strength[1:] < 0.8 * found.strength[0]).all()
    return found.length_m[0]


@pytest.mark.parametrize(
    "ends",
    [
        ((100, 60), (SIDE + 200, 150)),
        ((SIDE - 0.5, 20), (SIDE - 0.5, 200)),
        ((TILE - 4, 20), (TILE + 4, 200)),
    ],
)
def test_a_line_across_or_along_tile_borders_is_whole_for_any_workers(ends):
    values, truth = with_valley(planted.fractal((220, SIDE + 300), 1), *ends)
    found = detect(values)
    lines = planted.lines_in_cells(found, planted.utm_grid(values.shape))
    assert planted.length_found([truth], lines[:1]) > 0.95
    assert planted.length_found([truth], lines[1:], cells=8) == 0
    assert found.length_m[0] == pytest.approx(30 * truth.length, abs=30 * 30)
    assert found.equals(detect(values, workers=3))


@pytest.mark.parametrize(
    "grid",
    [
        Grid(CRS("EPSG:4326"), Affine(0.001, 0, 20, 0, -0.001, 62), 260, 520),
        Grid(CRS("EPSG:3857"), Affine(100, 0, 2e6, 0, -100, 8e6), 260, 520),
        Grid(CRS("EPSG:32719"), Affine(20, 0, 5e5, 0, -30, 8e6), 260, 520),
        Grid(CRS("EPSG:2229"), Affine(100, 0, 6.5e6, 0, -100, 1.9e6), 260, 520),
    ],
    ids=["degrees", "mercator", "oblong", "feet"],
)
def test_length_and_strike_are_true_on_any_grid(grid):
    values, truth = with_valley(planted.fractal(grid.shape, 2), (60, 220), (460, 40))
    found = detect(values, grid)
    assert found.crs == grid.crs
    assert planted.length_found([truth], planted.lines_in_cells(found[:1], grid), 2) > 0.9
    line, earth = found.to_crs("EPSG:4326").geometry[0], Geod(ellps="WGS84")
    assert found.length_m[0] == pytest.approx(earth.geometry_length(line), rel=0.005)
    assert found.strike[0] == pytest.approx(earth.inv(*line.coords[0], *line.coords[-1])[0] % 180, abs=0.5)


def featureless():
    noise = np.random.default_rng(3).normal(size=(500, 500))
    rows, cols = np.mgrid[:500, :500]
    return {
        "white noise": noise,
        "fractal": planted.fractal(noise.shape, 3),
        "rounded hills": ndimage.gaussian_filter(noise, 3),
        "smooth": ndimage.gaussian_filter(noise, 25),
        "plane": 50_000 + 0.013 * rows + 0.007 * cols,
        "plane in whole metres": np.round(100 + 0.03 * cols + 0.011 * rows),
        "waves": 500 + 100 * np.sin(cols / 60) * np.cos(rows / 90),
    }


@pytest.mark.parametrize("name", featureless())
def test_featureless_ground_gives_next_to_nothing(name):
    assert len(detect(featureless()[name])) <= 3


@pytest.mark.parametrize("order", [0, 1], ids=["nearest", "bilinear"])
def test_an_enlarged_raster_does_not_become_a_lattice(order):
    found = detect(ndimage.zoom(planted.fractal((50, 50), 3), 10, order=order))
    creases = 2 * 50 * 500 * 30
    assert found.length_m.sum() < 0.03 * creases


def test_structures_on_perfectly_flat_ground_are_found():
    rows, cols = np.mgrid[:300, :300]
    values = 100 - 30 * np.exp(-((cols + rows - 150) ** 2) / 30) + 20 * (cols > 240) + 9 * (rows > 250)
    assert sorted((detect(values).strike + 10) % 180 - 10) == pytest.approx([0, 45, 90], abs=2)


@pytest.mark.parametrize("fill", [np.nan, np.inf, 0])
def test_no_line_follows_a_data_edge_or_hole(fill):
    rows, cols = np.mgrid[:400, :400]
    values = planted.fractal((400, 400), 4) + 2000 + 30 * rows
    missing = (cols < 30 + 0.2 * rows) | ((abs(rows - 200) < 41) & (abs(cols - 250) < 90)) | (rows > 370)
    values[missing] = fill
    edges = [
        [(30, 0), (104, 370), (399, 370), (399, 0), (30, 0)],
        shapely.box(160, 159, 340, 241).exterior.coords,
    ]
    lines = planted.lines_in_cells(detect(values), planted.utm_grid(values.shape))
    assert planted.length_found([shapely.LineString(edge) for edge in edges], lines, cells=12) == 0


def test_scattered_missing_cells_do_not_hide_a_line():
    values, truth = with_valley(planted.fractal((200, 200), 5), (30, 40), (170, 150))
    values[np.random.default_rng(5).random(values.shape) < 0.05] = np.nan
    assert (
        planted.length_found([truth], planted.lines_in_cells(detect(values), planted.utm_grid((200, 200))))
        > 0.9
    )


@pytest.mark.parametrize(("gain", "offset"), [(1e-5, 0), (1e4, 0), (-1, 0), (1, 50_000)])
def test_units_do_not_matter(gain, offset):
    values, _ = planted.plant_faults(planted.fractal((300, 300), 6), 4, 6, height=(2, 3))
    expected, found = detect(values), detect(values * gain + offset)
    assert len(expected) >= 4
    np.testing.assert_allclose(found.length_m, expected.length_m, rtol=0.02)


def test_the_longest_lines_are_major_and_short_ones_can_be_left_out():
    values, _ = planted.plant_faults(planted.fractal((500, 500), 7), 10, 7, height=(2, 3))
    found = detect(values)
    major, minor = (found.length_m[found.order == order] for order in ("major", "minor"))
    assert major.min() >= minor.max()
    assert major[:-1].sum() < found.length_m.sum() / 3 <= major.sum()
    assert list(detect(values, min_length=6000).length_m) == [
        length for length in found.length_m if length >= 6000
    ]


@pytest.mark.parametrize(
    "values", [np.full((90, 90), 7.0), np.full((90, 90), np.nan), np.ones((1, 1)), np.eye(3, 500)]
)
@pytest.mark.parametrize("crs", ["EPSG:32719", "EPSG:4326"])
def test_nothing_found_is_an_empty_table(values, crs):
    grid = Grid(CRS(crs), Affine(0.001, 0, 20, 0, -0.001, 62), *values.shape)
    found = detect(values, grid)
    assert (len(found), list(found.columns), found.crs) == (0, COLUMNS, grid.crs)


@pytest.mark.parametrize("length", [0, -5, np.nan])
def test_a_senseless_length_is_refused(length):
    with pytest.raises(InputError, match="positive number of metres"):
        detect(np.ones((50, 50)), min_length=length)
