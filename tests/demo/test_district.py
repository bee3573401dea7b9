import tomllib

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from prospect.demo import write_district
from prospect.demo.ground import Ground
from prospect.demo.plan import draw_plan
from prospect.errors import InputError
from prospect.recipe.schema import Recipe


@pytest.fixture(scope="module")
def district(tmp_path_factory):
    return write_district(tmp_path_factory.mktemp("demo"), 600, 530).parent


def sample(path, points):
    with rasterio.open(path) as dataset:
        rows, cols = rasterio.transform.rowcol(dataset.transform, *np.transpose(points))
        return dataset.read(1)[np.clip(rows, 0, dataset.height - 1), np.clip(cols, 0, dataset.width - 1)]


@pytest.mark.parametrize(("name", "layers"), [("recipe.toml", 3), ("layers.toml", 6)])
def test_recipes_are_valid_and_labelled(district, name, layers):
    text = (district / name).read_text(encoding="utf-8")
    recipe = Recipe.model_validate(tomllib.loads(text))
    assert "SYNTHETIC" in recipe.title and len(recipe.layers) == layers
    assert all((district / layer["path"]).exists() for layer in tomllib.loads(text)["layers"].values())


def test_alteration_controls_deposits_imperfectly(district):
    clay = sample(district / "hydroxyl.tif", pd.read_csv(district / "deposits.csv")[["x", "y"]].to_numpy())
    with rasterio.open(district / "hydroxyl.tif") as dataset:
        altered = clay > np.quantile(dataset.read(1), 0.9)
    assert 60 <= len(clay) <= 100 and 0.5 < altered.mean() < 0.98


def test_faults_are_valleys(district):
    faults = gpd.read_file(district / "major_lineaments.gpkg").segmentize(300)
    on, east, west = (
        sample(district / "dem.tif", faults.translate(shift).get_coordinates().to_numpy())
        for shift in (0, 450, -450)
    )
    assert np.mean((east + west) / 2 - on) > 20


def test_strata_cover_the_district_once(district):
    strata = gpd.read_file(district / "strata.gpkg")
    assert strata.is_valid.all() and strata["unit"].nunique() >= 6
    assert strata.area.sum() == pytest.approx(600 * 530 * 30**2)
    assert shapely.coverage_is_valid(strata.geometry.values)


def test_ground_does_not_depend_on_the_tile():
    plan, cells = draw_plan(400, 400, 1), np.arange(400) + 0.5
    whole, part = Ground(plan, cells, cells), Ground(plan, cells[130:250], cells[200:])
    np.testing.assert_allclose(part.elevation, whole.elevation[130:250, 200:], atol=0.01)


@pytest.mark.parametrize("size", [(200, 200), (200, 30000), (28000, 22000)])
def test_every_size_has_a_plan(size):
    assert 60 <= len(draw_plan(*size, seed=2).deposits) <= 100


def test_a_rerun_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_district(tmp_path, 200, 200)
    first = (tmp_path / "iron.tif").read_bytes()
    assert write_district(tmp_path, 200, 200, ready_only=True) == tmp_path / "layers.toml"
    assert (tmp_path / "iron.tif").read_bytes() == first and not (tmp_path / "scene.tif").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "layers.toml").write_text("edited")
    with pytest.raises(InputError, match=r"layers\.toml"):
        write_district(tmp_path, 200, 200)
    assert (tmp_path / "layers.toml").read_text() == "edited"


@pytest.mark.parametrize("name", ["recipe.toml", "dem.tif"])
def test_other_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_district(tmp_path, 200, 200)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_sizes_beyond_the_limits_are_refused(tmp_path):
    with pytest.raises(InputError, match="200 to 30000"):
        write_district(tmp_path, 50, 10**6)
