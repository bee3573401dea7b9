from typer.testing import CliRunner

import prospect
from prospect.cli import app
from prospect.gis.grid import Window
from tests.districts import make_district
from tests.gis.making import write_raster, write_vector


def test_a_sound_recipe_is_described(tmp_path):
    result = CliRunner().invoke(app, ["check", str(make_district(tmp_path).recipe)])
    assert result.exit_code == 0
    assert result.output.splitlines()[2].split() == ["magnetics", "surface", "EPSG:32750", "100", "m", "100%"]
    assert "40 usable deposits" in result.output


def test_every_problem_is_listed_at_once(tmp_path):
    district = make_district(tmp_path, deposits=3)
    cut = (tmp_path / "noise.tif").read_bytes()
    (tmp_path / "noise.tif").write_bytes(cut[: len(cut) // 2])
    layers = district.layers(
        faults={"kind": "structures", "path": "fault.gpkg"},
        geology={"kind": "categories", "path": "geology.gpkg", "field": "units"},
    )
    result = CliRunner().invoke(app, ["check", str(district.variant(layers=layers))])
    assert result.exit_code == 2
    errors = [line for line in result.output.splitlines() if line.startswith("Error")]
    for error, cause in zip(errors, ["'unit'", "'faults.gpkg'", "noise.tif", "only 3 usable"], strict=True):
        assert cause in error


def test_real_deposits_on_nodata_are_counted_as_the_source_says(real_data):
    checked = prospect.check(real_data / "carlin_au" / "recipe.toml")
    assert (checked.problems, checked.deposits, len(checked.dropped)) == ([], 29, 3)


def test_check_and_run_agree_on_gaps_edges_and_constant_layers(tmp_path):
    district = make_district(tmp_path, deposits=([3, 40, *range(20, 30)], [3, 50, *range(10, 90, 8)]))
    district.magnetics[:8] = district.magnetics[38:43, 48:53] = -9999
    write_raster(tmp_path / "magnetics.tif", district.magnetics, district.grid)
    write_raster(tmp_path / "noise.tif", district.noise * 0, district.grid)
    checked, result = (
        prospect.check(district.recipe),
        prospect.run(district.recipe, tmp_path / "out", map_only=True),
    )
    assert (
        checked.dropped
        == result.metrics["deposits"]["dropped"]
        == [{"row": 1, "reason": "outside the study area"}]
    )
    told = [note.removeprefix(str(tmp_path / "x")[:-1]) for note in checked.notes]
    assert sorted(told) == sorted(result.notes) and len(checked.notes) == 3


def test_a_large_grid_is_checked_without_reading_its_cells(tmp_path):
    district = make_district(tmp_path)
    write_vector(tmp_path / "west.gpkg", [district.grid.part(Window(0, 0, 80, 50)).polygon()])
    recipe = district.variant(grid={"resolution": 0.5, "area": "west.gpkg"})
    result = CliRunner().invoke(app, ["check", str(recipe)])
    assert f"At most {(district.deposit_cells[1] < 50).sum()} usable" in result.output
    (tmp_path / "noise.tif").write_bytes((tmp_path / "noise.tif").read_bytes()[:-500])
    assert "noise.tif cannot be read" in prospect.check(recipe).problems[0]
