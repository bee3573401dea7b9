"""The oddities that each real data set's source describes, against GDAL's and Shapely's own answers."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import tomli_w
from rasterio.features import geometry_mask

import prospect
from prospect.evidence.gridding import choose_grid
from prospect.gis.rasters import open_raster
from prospect.gis.vectors import read_native
from prospect.model.labels import LabelFile
from prospect.recipe.reading import read_recipe
from prospect.recipe.schema import LabelsSpec
from prospect.workers import Workers


def some_cells(stack, step=37):
    thinned = stack.isel(x=slice(3, None, step), y=slice(3, None, step)).compute()
    return thinned, shapely.points(*np.meshgrid(thinned.x, thinned.y))


@pytest.mark.parametrize(
    ("name", "inside"),
    [("hamersley_fe", 71), ("murchison_au", 255), ("south_australia_cu_au", 152), ("cloncurry_iocg", 258)],
)
def test_deposits_that_share_a_cell_are_merged_and_listed(real_data, name, inside):
    recipe = read_recipe(real_data / name)
    checked, grid = prospect.check(real_data / name), choose_grid(recipe.grid, recipe.layers)
    places = read_native(recipe.deposits.path, **recipe.deposits.reader_keys()).to_crs(grid.crs).geometry
    places = places.drop([entry["row"] for entry in checked.dropped if "into" not in entry])
    cells = set(zip(*rasterio.transform.rowcol(grid.transform, places.x, places.y), strict=True))
    assert (checked.problems, checked.notes, len(places), checked.deposits) == ([], [], inside, len(cells))


def test_each_cloncurry_raster_keeps_its_own_nodata(real_data):
    for path in (real_data / "cloncurry_iocg").glob("*.tif"):
        raster = open_raster(str(path))
        with rasterio.open(path) as file:
            expected = file.read(1, masked=True).astype("float32").filled(np.nan)
        np.testing.assert_array_equal(raster.read(raster.grid, raster.grid.whole)[0], expected)


def test_gawlers_three_datums_water_polygon_and_broken_dyke(real_data):
    folder = real_data / "south_australia_cu_au"
    stack = prospect.feature_stack(folder / "recipe.toml")
    cells, points = some_cells(stack)
    dykes = geopandas.read_file(folder / "Gairdner Dolerite.shp").to_crs(3107).make_valid().union_all()
    assert cells.dykes_distance.values == pytest.approx(shapely.distance(points, dykes), rel=0.01, abs=20)
    geology = geopandas.read_file(folder / "geology_simp.shp")
    places = geopandas.GeoDataFrame(geometry=points.ravel(), crs=3107).to_crs(geology.crs)
    land = places.sjoin(geology[geology.Map_unit.notna() & (geology.Map_unit != "water")]).Map_unit
    found = np.take(stack.strata_unit.classes, cells.strata_unit.values.ravel()[land.index].astype(int))
    assert len(land) > 200 and found.tolist() == land.tolist()


def test_murchison_has_no_crs_but_the_recipes(real_data):
    folder = real_data / "murchison_au"
    cells, points = some_cells(prospect.feature_stack(folder / "recipe.toml"))
    greenstone, faults = (
        geopandas.read_file(folder / f"{name}.shp").union_all() for name in ("greenstone", "faults")
    )
    assert ((cells.greenstone_unit.values == 0) == greenstone.contains(points)).all()
    assert cells.faults_distance.values == pytest.approx(shapely.distance(points, faults), abs=1)


def test_hamersley_is_mapped_only_where_its_geology_is(real_data, tmp_path):
    result = prospect.run(real_data / "hamersley_fe" / "recipe.toml", tmp_path, map_only=True)
    mapped = geopandas.read_file(real_data / "hamersley_fe" / "geol_clip.shp").union_all().area
    assert result.metrics["study_area"]["km2"] == pytest.approx(mapped / 1e6, rel=0.005)


def test_sistans_zero_is_no_label_and_its_offset_moves_none(real_data):
    folder = real_data / "scene_sistan_l8_lithology"
    grid, path = (
        open_raster(str(folder / "Sistan_Landsat8.tif")).grid,
        folder / "Sistan_Landsat8_Training.tif",
    )
    found = LabelFile(LabelsSpec(path=str(path)), grid).cells(0, Workers())
    with rasterio.open(path) as file:
        codes = file.read(1)
    assert found.classes == tuple("123456789") and len(found.labels) == 4305
    assert (codes[found.rows, found.cols] == found.labels + 1).all()


def test_north_carolinas_labels_are_in_another_crs_and_partly_off_the_image(real_data, tmp_path):
    folder = real_data / "scene_nc_l7_landcover"
    bands = {role: f"lsat7_2000_{n}0" for n, role in enumerate(["blue", "green", "red", "nir", "swir1"], 1)}
    recipe = {
        "labels": {"path": str(folder / "landsat96_polygons.shp"), "field": "label"},
        "layers": {"scene": {"kind": "imagery", "path": str(folder / "lsat7_*.tif"), "bands": bands}},
        "model": {"particles": 4, "iterations": 2},
    }
    (tmp_path / "recipe.toml").write_text(tomli_w.dumps(recipe))
    result = prospect.classify(tmp_path / "recipe.toml", tmp_path / "out")
    assert any("labels lie outside the study area" in note for note in result.notes)
    assert result.metrics["validation"]["untested"] == ["agriculture"]
    water = geopandas.read_file(folder / "landsat96_polygons.shp").query("label == 'water'")
    with rasterio.open(tmp_path / "out" / "classes.tif") as file:
        mapped = file.read(1)[
            geometry_mask(water.to_crs(file.crs).geometry, file.shape, file.transform, invert=True)
        ]
    assert (mapped[mapped < 255] == result.metrics["classes"].index("water") + 1).mean() > 0.9
