import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import prospect
from prospect.drafting import draft_recipe, open_needs
from prospect.errors import InputError
from prospect.evidence.gridding import choose_grid
from prospect.recipe.reading import read_recipe
from tests.districts import make_district
from tests.gis.making import GRID, VALUES, write_raster, write_vector


def kinds(recipe):
    return {Path(np.ravel(layer.path)[0]).name: layer.kind for layer in recipe.layers.values()}


def without_recipe(source, tmp_path):
    ignore = shutil.ignore_patterns("recipe.toml")
    for file in source.rglob("*"):
        if file.is_file() and not ignore(source, [file.name]):
            (tmp_path / file.relative_to(source)).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, tmp_path / file.relative_to(source))
    return tmp_path


@pytest.mark.parametrize("district", ["hamersley_fe", "cloncurry_iocg"])
def test_a_real_folder_gives_the_layers_of_its_own_recipe(real_data, tmp_path, district):
    path = draft_recipe(without_recipe(real_data / district, tmp_path))
    draft, written = read_recipe(path), read_recipe(real_data / district)
    assert (kinds(draft), open_needs(path)) == (kinds(written), [])
    assert Path(draft.deposits.path).name == Path(written.deposits.path).name
    assert {getattr(each, "field", None) for each in draft.layers.values()} == {
        getattr(each, "field", None) for each in written.layers.values()
    }
    ours, theirs = choose_grid(draft.grid, draft.layers), choose_grid(written.grid, written.layers)
    assert ours.bounds == pytest.approx(theirs.bounds, abs=100)
    assert ours.cell_metres == pytest.approx(theirs.cell_metres, rel=0.2)


def test_real_files_without_a_crs_are_not_guessed_at(real_data, tmp_path):
    path = draft_recipe(without_recipe(real_data / "murchison_au", tmp_path))
    assert "gold.shp has no CRS" in " ".join(open_needs(path))
    assert read_recipe(path).deposits.crs is None


def test_a_delivered_scene_is_one_layer(real_data, tmp_path):
    path = draft_recipe(without_recipe(real_data / "scene_l8_c2l2_south_australia", tmp_path))
    assert list(kinds(read_recipe(path)).values()) == ["imagery"]
    assert "deposits" in open_needs(path)[0]


def test_a_mixed_synthetic_folder(tmp_path):
    for name in ("srtm", "out/.prospect"):
        (tmp_path / name).mkdir(parents=True)
    for number, window in enumerate(GRID.whole.split(40, 25)):
        write_raster(
            tmp_path / "srtm" / f"S23E11{number}.tif", VALUES[window.within(GRID.whole)], GRID.part(window)
        )
    codes = np.random.default_rng(0).integers(1, 20, (8, 10)).repeat(5, 0).repeat(5, 1).astype("uint8")
    write_raster(tmp_path / "磁 [1] 'a'.tif", codes)
    for name in ("mag1.tif", "mag2.tif", "old_prospectivity.tif", "out/classes.tif"):
        write_raster(tmp_path / name, VALUES / 7)
    (tmp_path / "broken.tif").write_text("not a raster")
    line = shapely.LineString([(500_000, 7_497_000), (504_000, 7_499_000)])
    for layer, shape in (("faults", line), ("roads", line), ("tenement", GRID.polygon())):
        write_vector(tmp_path / "map.gpkg", [shape], options={"layer": layer})
    rows = "".join(f"{501_000 + n};7498000;{n},5;<{n + 1};{n}\n" for n in range(5))
    (tmp_path / "survey.csv").write_text("East;North;Cu_ppm;Au (ppb);depth\n" + rows)
    (tmp_path / "mines.csv").write_text('lon,lat,commodity\n117.01,-22.62,"Cu\n[grid]"\n117.02,-22.63,Au\n')

    path = draft_recipe(tmp_path)
    recipe = read_recipe(path)
    assert kinds(recipe) == {
        "S23E110.tif": "surface",
        "磁 [1] 'a'.tif": "categories",
        "mag1.tif": "surface",
        "mag2.tif": "surface",
        "map.gpkg": "structures",
        "survey.csv": "samples",
    }
    assert len(recipe.layers["srtm"].path) == 2
    assert (recipe.layers["faults"].layer, recipe.grid.layer) == ("faults", "tenement")
    assert (recipe.layers["survey"].fields, recipe.layers["survey"].crs) == (
        ["Cu_ppm", "Au (ppb)"],
        "EPSG:32750",
    )
    assert (recipe.deposits.x, recipe.deposits.crs, recipe.deposits.where) == ("lon", "EPSG:4326", None)
    assert "Not used: broken.tif" in path.read_text(encoding="utf-8")


def test_nothing_is_overwritten_and_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        draft_recipe(tmp_path)
    (tmp_path / "recipe.toml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        draft_recipe(tmp_path)
    assert (tmp_path / "recipe.toml").read_text() == "mine"


def test_outlines_of_ore_own_outputs_and_half_a_map_are_not_drafted(tmp_path):
    district = make_district(tmp_path)
    prospect.write_evidence(district.variant(layers=district.layers("noise")), tmp_path)
    district.recipe.unlink()
    write_vector(tmp_path / "resource_outlines.gpkg", shapely.buffer(district.deposits, 300))
    district.geology.set_geometry(district.geology.translate(11_000)).to_file(tmp_path / "geology_east.gpkg")
    recipe = read_recipe(draft_recipe(tmp_path))
    assert recipe.grid.area is None
    assert set(recipe.layers) == {"magnetics", "noise", "geology", "geology_east", "faults"}


def test_coordinates_that_would_be_misread_and_pictures_are_not_drafted(tmp_path):
    write_raster(tmp_path / "magnetics.tif", VALUES / 7)
    write_raster(tmp_path / "hillshade.tif")
    (tmp_path / "mines.csv").write_text("lon_deg,lon_min,lat_deg,lat_min\n117,1,-22,37\n117,2,-22,38\n")
    path = draft_recipe(tmp_path)
    assert (kinds(read_recipe(path)), read_recipe(path).deposits) == ({"magnetics.tif": "surface"}, None)
    assert "degrees and minutes in separate columns" in path.read_text(encoding="utf-8")


def test_masks_stacks_and_named_codes_are_told_apart(tmp_path):
    write_raster(tmp_path / "tenement.tif", (VALUES > 9).astype("uint8"))
    write_raster(tmp_path / "radiometrics.tif", np.stack([VALUES / 7] * 3))
    for name in ("zones.tif", "counts.tif"):
        write_raster(tmp_path / name, (np.indices(GRID.shape)[1] // 10).astype("uint8"))
    table = pd.DataFrame({"Value": range(5), "Zone": list("abcde")})
    pyogrio.write_dataframe(table, tmp_path / "zones.tif.vat.dbf", driver="ESRI Shapefile")
    recipe = read_recipe(draft_recipe(tmp_path))
    assert kinds(recipe) == {
        "radiometrics.tif": "surface",
        "zones.tif": "categories",
        "counts.tif": "surface",
    }
    assert Path(recipe.grid.area).name == "tenement.tif"
