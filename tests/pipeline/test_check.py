from typer.testing import CliRunner

import prospect
from prospect.cli import app
from tests.districts import make_district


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
