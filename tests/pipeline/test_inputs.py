"""The same district saved another way gives the same map; a bad input gives one clear error."""

import re
import shutil

import numpy as np
import pytest
import shapely
from typer.testing import CliRunner

import prospect
from prospect.cli import app
from tests.districts import make_district
from tests.gis.making import write_raster, write_vector
from tests.gis.serving import served
from tests.pipeline import resaving
from tests.pipeline.running import assert_same, mapped, ranks, visible


@pytest.mark.parametrize("save", resaving.SAME)
def test_another_way_of_saving_gives_the_same_map(district, full, tmp_path, save):
    assert_same(mapped(district.variant(**save(district)), tmp_path), ranks(full))


def test_faults_saved_another_way_move_the_map_by_rounding_alone(district, full, tmp_path):
    found = mapped(district.variant(**resaving.faults_as_one_3d_feature_in_the_next_zone(district)), tmp_path)
    assert found == pytest.approx(ranks(full), abs=0.01)


def test_a_recipe_from_a_windows_editor(district, full, tmp_path):
    shutil.copytree(district.folder, tmp_path / "new data")
    text = district.recipe.read_text().replace('path = "', 'path = "new data\\').replace("\n", "\r\n")
    (tmp_path / "recipe.toml").write_bytes(text.encode("utf-8-sig"))
    assert_same(mapped(tmp_path / "recipe.toml", tmp_path / "out"), ranks(full))


@pytest.mark.parametrize("spoil", [*resaving.SPOILT, resaving.no_deposits])
def test_bad_input_is_one_error_and_spares_earlier_results(district, full, tmp_path, spoil):
    tables, cause = spoil(district)
    shutil.copytree(full.folder, tmp_path / "out")
    result = CliRunner().invoke(app, ["run", str(district.variant(**tables)), "--out", str(tmp_path / "out")])
    assert (result.exit_code, result.output.count("Error:")) == (2, 1)
    assert cause in result.output
    assert visible(tmp_path / "out") == visible(full.folder)


@pytest.mark.parametrize("option", ["--workers=0", "--chunk=1"])
def test_bad_options_are_refused(district, tmp_path, option):
    result = CliRunner().invoke(app, ["run", str(district.recipe), "--out", str(tmp_path / "out"), option])
    assert result.exit_code == 2 and "at least" in result.output and not (tmp_path / "out").exists()


def test_a_grid_too_large_for_the_disk_is_refused_before_it_is_computed(district, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(
        prospect.InputError, match=r"50,000 × 40,000 cells needs .* raise \[grid\] `resolution`"
    ):
        mapped(district.variant(grid={"resolution": 0.2}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_credentials_reach_no_output(tmp_path):
    district = make_district(tmp_path / "data")
    holed = np.pad(district.noise[:-2, :-2], 1, constant_values=-9999)
    write_raster(district.folder / "noise.tif", holed, district.grid)
    write_raster(district.folder / "magnetics.tif", np.pad(district.magnetics[3:-3, 3:-3], 3), district.grid)
    with served(district.folder) as host:
        layers = {
            name: spec | {"path": f"http://me:hunter2@{host}/{spec['path']}?by=O'Neil & co&token=hunter2"}
            for name, spec in district.layers("noise", "magnetics", "faults").items()
        }
        recipe = district.variant(layers=layers)
        recipe.write_text(f"# see http://{host}/about\n#why?\n{recipe.read_text()}")
        result = prospect.run(recipe, tmp_path / "out")
    assert f"http://{host}/noise.tif holds -9999" in result.notes[0]
    assert "#why?" in result.metrics["provenance"]["recipe"] and "hunter2" not in repr(result.metrics)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_a_mine_grid_is_one_crs_in_every_format(tmp_path):
    mine = 'LOCAL_CS["Mine grid",LOCAL_DATUM["Mine",0],UNIT["metre",1]]'
    local, on_earth = make_district(tmp_path / "a", crs=mine), make_district(tmp_path / "b")
    local.faults.to_file(local.folder / "faults.shp")
    recipe = local.variant(**resaving.changed(local, "faults", path="faults.shp"))
    result = prospect.run(recipe, tmp_path / "out", map_only=True)
    assert_same(result.prospectivity.values, mapped(on_earth.recipe, tmp_path / "other"))
    assert prospect.feature_stack(recipe).x[0] == 500_050
    local.faults.set_crs(mine.replace("Mine grid", "Plant grid"), allow_override=True).to_file(
        local.folder / "faults.shp"
    )
    assert "A local mine grid" in prospect.check(recipe).problems[0]


def test_an_area_that_runs_off_the_grid_is_reported(district):
    west, south, east, north = district.grid.bounds
    write_vector(district.folder / "wide.gpkg", [shapely.box(west, south, east + (east - west) / 3, north)])
    notes = prospect.check(district.variant(grid={"area": "wide.gpkg"})).notes
    assert any(note.startswith("25% of the `area`") for note in notes)


def test_ground_in_units_too_small_to_learn_from_is_reported(district):
    rows, cols = np.indices(district.grid.shape)
    write_raster(district.folder / "plots.tif", (rows // 5 * 20 + cols // 5).astype("uint16"), district.grid)
    layers = district.layers("noise", plots={"kind": "categories", "path": "plots.tif"})
    notes = " ".join(prospect.check(district.variant(layers=layers)).notes)
    assert re.search(r"(7\d|80)% of the ground is in units of 'plots' too small", notes)  # 64 of 320 are kept


def test_running_out_of_memory_is_said_plainly(district, tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("prospect.pipeline.mapping.score_area", exhausted)
    result = CliRunner().invoke(app, ["run", str(district.recipe), "--out", str(tmp_path)])
    assert (result.exit_code, visible(tmp_path)) == (1, {}) and "out of memory" in result.output
