import geopandas
import numpy as np

import prospect
from tests.districts import make_district
from tests.gis.making import write_raster


def test_a_dem_on_a_much_finer_grid_gives_its_valley_and_no_creases(tmp_path):
    district = make_district(tmp_path, (150, 150))
    rows, cols = np.indices((150, 150))
    valley = -40 * np.exp(-(((rows - cols) / 3) ** 2))
    dem = 500 + valley + np.random.default_rng(0).normal(0, 3, valley.shape)
    write_raster(tmp_path / "dem.tif", dem.astype("float32"), district.grid)
    layers = {"dem": {"kind": "surface", "path": "dem.tif", "detect": ["lineaments"]}}
    recipe = district.variant(layers=layers, grid={"crs": "EPSG:32751", "resolution": 20})
    folder = prospect.write_evidence(recipe, tmp_path / "out").folder
    lines = geopandas.read_file(folder / "dem_lineaments.gpkg")
    along = lines.length_m[(lines.strike - 135).abs() < 8].sum()
    assert along > 0.7 * 15_000 * 2**0.5
    assert along > 0.8 * lines.length_m.sum()
