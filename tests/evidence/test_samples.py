import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS

from prospect.errors import InputError
from prospect.evidence.samples import Samples
from prospect.gis.grid import Grid, Window
from prospect.recipe.derived import SamplesSpec
from prospect.workers import Workers
from tests.gis.making import write_vector

GRID = Grid(CRS(32750), Affine(10, 0, 500000, 0, -10, 7e6), 200, 300)
ROWS, COLS = (axis.ravel() for axis in np.mgrid[10:200:20, 10:150:20])


def gridded(folder, columns, rows=ROWS, cols=COLS, grid=GRID, **keys):
    x, y = GRID.xy(rows + 0.5, cols + 0.5)
    pd.DataFrame({"x": x, "y": y, **columns}).to_csv(folder / "soil.csv", index=False)
    spec = SamplesSpec(
        kind="samples", path=str(folder / "soil.csv"), crs="EPSG:32750", fields=list(columns), **keys
    )
    layer = Samples("soil", spec, grid)
    layer.prepare(Workers())
    return layer


def anomaly(rows, cols):
    return 1 + 2 * np.exp(-((rows - 100) ** 2 + (cols - 70) ** 2) / (2 * 40**2))


def test_a_planted_anomaly_is_recovered_and_unsampled_ground_is_empty(tmp_path):
    found = gridded(tmp_path, {"Cu_ppm": 10 ** anomaly(ROWS, COLS)}).read(GRID.whole)[0]
    assert_allclose(found[ROWS, COLS], anomaly(ROWS, COLS), atol=0.01)
    assert np.abs(found - anomaly(*np.indices(GRID.shape)))[10:190, 10:130].mean() < 0.05
    assert np.isnan(found[:, 170:]).all()


@pytest.mark.parametrize("radius", [150, 900])
def test_the_radius_bounds_the_surface(tmp_path, radius):
    found = gridded(tmp_path, {"Cu": 5}, radius=radius).read(GRID.whole)[0]
    rows, cols = np.indices(GRID.shape)[..., None]
    nearest = 10 * np.hypot(rows - ROWS, cols - COLS).min(axis=2)
    assert np.isnan(found[nearest > radius]).all()
    assert_allclose(found[nearest < 0.9 * radius], np.log10(5), rtol=1e-5)


def test_ground_between_survey_lines_is_filled(tmp_path):
    rows, cols = (axis.ravel() for axis in np.mgrid[0:200:2, 0:300:40])
    assert not np.isnan(gridded(tmp_path, {"Cu": 1 + rows}, rows, cols).read(GRID.whole)[0, :, :280]).any()


def test_one_traverse_stays_a_strip(tmp_path):
    rows = np.arange(0, 200, 5)
    known = ~np.isnan(gridded(tmp_path, {"Cu": 1 + rows}, rows, 0 * rows + 50).read(GRID.whole)[0])
    assert known[:, 50].all() and not known[:, 60:].any()


def test_values_below_detection_and_gaps(tmp_path):
    copper = ["<0.5", "-0.5", "bdl", "0", "<100", ">1000", "", "-9999"] + ["4"] * (len(ROWS) - 8)
    layer = gridded(tmp_path, {"Cu": copper}, radius=100)
    found = 10 ** layer.read(GRID.whole)[0, ROWS[:9], COLS[:9]]
    assert_allclose(found, [0.25, 0.25, 0.25, 0.25, 4, 1000, np.nan, np.nan, 4], rtol=1e-5)
    assert layer.facts["fields"]["Cu"]["below_detection"] == pytest.approx(5 / 68)


def test_log_ratios_ignore_dilution(tmp_path):
    dilution = np.random.default_rng(0).uniform(0.2, 1, len(ROWS))
    found = gridded(tmp_path, {"Cu": 40 * dilution, "Mo": 10 * dilution}, transform="clr").read(GRID.whole)
    assert_allclose(found[:, :, :130].mean(axis=(1, 2)), [np.log(2), -np.log(2)], rtol=1e-4)


def test_signed_measurements_are_not_taken_for_detection_limits(tmp_path):
    gravity = {"mgal": np.linspace(-30, 5, len(ROWS))}
    with pytest.raises(InputError, match='transform = "none"'):
        gridded(tmp_path, gravity)
    found = gridded(tmp_path, gravity, transform="none", radius=100).read(GRID.whole)[0]
    assert_allclose(found[ROWS, COLS], gravity["mgal"], atol=1e-4)


def test_a_grid_in_degrees_has_the_same_reach_in_metres(tmp_path):
    x, y = GRID.outline(CRS(4326))
    grid = Grid(CRS(4326), Affine(1e-4, 0, x.min(), 0, -1e-4, y.max()), 200, 300)
    known = ~np.isnan(gridded(tmp_path, {"Cu": 5}, grid=grid, radius=80).read(grid.whole))
    assert known.sum() * grid.cell_metres**2 == pytest.approx(len(ROWS) * np.pi * 80**2, rel=0.03)


@pytest.fixture(scope="module", params=[200, 800])
def layer(tmp_path_factory, request):
    made = gridded(tmp_path_factory.mktemp("soil"), {"Cu": anomaly(ROWS, COLS)}, radius=request.param)
    return pickle.loads(pickle.dumps(made))


@given(st.builds(Window, st.integers(0, 150), st.integers(0, 250), st.integers(1, 50), st.integers(1, 50)))
def test_values_do_not_depend_on_the_window(layer, window):
    assert_array_equal(layer.read(window), layer.read(GRID.whole)[:, *window.within(GRID.whole)])


@pytest.mark.parametrize(
    ("copper", "keys", "message"),
    [
        ("<1", {}, "no value above detection"),
        ("high", {}, "row 2"),
        (5, {"transform": "clr"}, "two `fields`"),
        ([5] * 3 + [None] * 67, {}, "at 3 places"),
    ],
)
def test_unusable_tables_are_refused(tmp_path, copper, keys, message):
    with pytest.raises(InputError, match=message):
        gridded(tmp_path, {"Cu": copper}, **keys)


def test_each_point_of_a_multipoint_is_a_sample(tmp_path):
    values = 1 + np.arange(len(ROWS)) // 2 % 9
    pairs = shapely.multipoints(np.column_stack(GRID.xy(ROWS + 0.5, COLS + 0.5)).reshape(-1, 2, 2))
    path = write_vector(tmp_path / "soil.gpkg", pairs, Cu=values[::2])
    layer = Samples("soil", SamplesSpec(kind="samples", path=path, fields=["Cu"]), GRID)
    layer.prepare(Workers())
    assert_array_equal(layer.read(GRID.whole), gridded(tmp_path, {"Cu": values}).read(GRID.whole))


def test_a_radius_in_kilometres_is_refused(tmp_path):
    with pytest.raises(InputError, match="never degrees or kilometres"):
        gridded(tmp_path, {"Cu": anomaly(ROWS, COLS)}, radius=0.5)
