"""A rerun reuses finished work and never anything stale, whatever happened in between."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas
import numpy as np
import pytest
import rasterio
from typer.testing import CliRunner

import prospect
from prospect.cli import app
from prospect.errors import InputError
from prospect.evidence.surface import Surface
from tests.districts import make_district, read_map
from tests.gis.making import write_raster
from tests.pipeline.running import Stages, assert_same, mapped, ranks, visible


@pytest.fixture
def own(tmp_path):
    return make_district(tmp_path / "data")


def evidence(recipe, out):
    """Every feature's values, and how many layers had to be computed."""
    result = prospect.write_evidence(recipe, out, workers=1, progress=(stages := Stages()))
    values = {name: read_map(result.folder / f"{name}.tif") for name in result.map_names}
    return values, stages.get("Computing evidence", 0)


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr("prospect.products.presentation.present_evidence", lambda *_: None)


def test_new_model_settings_reuse_all_evidence(own, tmp_path):
    first = mapped(own.recipe, tmp_path / "out")
    recipe = own.variant(model=own.tables["model"] | {"kernel": "linear"})
    second = mapped(recipe, tmp_path / "out", progress=(stages := Stages()))
    assert "Computing evidence" not in stages and (first != second).any()
    assert_same(second, mapped(recipe, tmp_path / "fresh"))


def test_an_edited_layer_alone_is_redone_even_with_its_old_size_and_date(own, tmp_path):
    evidence(own.recipe, tmp_path)
    before = (file := own.folder / "noise.tif").stat()
    write_raster(file, -own.noise, own.grid)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    values, computed = evidence(own.recipe, tmp_path)
    assert computed == 1 and file.stat().st_size == before.st_size
    assert_same(values["noise_value"], -own.noise)


def test_edited_sidecars_are_noticed(own, tmp_path):
    own.geology.to_file(own.folder / "units.shp")
    recipe = own.variant(
        layers=own.layers(geology={"kind": "categories", "path": "units.shp", "field": "unit"})
    )
    before, _ = evidence(recipe, tmp_path)
    table = own.folder / "units.dbf"
    table.write_bytes(table.read_bytes().replace(b"skarn", b"shale"))
    (own.folder / "noise.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    after, computed = evidence(recipe, tmp_path)
    assert computed == 2
    assert_same(after["noise_value"], 2 * own.noise)
    assert_same(after["geology_unit"], np.minimum(before["geology_unit"], 2))


def test_the_sources_of_virtual_files_are_watched(own, tmp_path):
    rasterio.shutil.copy(own.folder / "noise.tif", inner := own.folder / "inner.vrt", driver="VRT")
    (own.folder / "outer.vrt").write_text(inner.read_text().replace("noise.tif", "inner.vrt"))
    (own.folder / "faults.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="faults"><SrcDataSource relativeToVRT="1">faults.gpkg'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    layers = {
        "a": {"kind": "surface", "path": "outer.vrt"},
        "b": {"kind": "structures", "path": "faults.vrt"},
    }
    before, _ = evidence(own.variant(layers=layers), tmp_path)
    write_raster(own.folder / "noise.tif", -own.noise, own.grid)
    own.faults[:1].to_file(own.folder / "faults.gpkg")
    after, _ = evidence(own.variant(layers=layers), tmp_path)
    assert_same(after["a_value"], -own.noise)
    assert after["b_distance"].mean() > 2 * before["b_distance"].mean()


def test_a_file_saved_while_it_is_read_is_not_mapped(own, tmp_path, monkeypatch):
    def save_then_read(layer, window, read=Surface.read):
        write_raster(own.folder / "noise.tif", -own.noise, own.grid)
        return read(layer, window)

    original = (own.folder / "noise.tif").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"noise\.tif changed while"):
        patch.setattr(Surface, "read", save_then_read)
        evidence(own.recipe, tmp_path)
    (own.folder / "noise.tif").write_bytes(original)
    assert_same(evidence(own.recipe, tmp_path)[0]["noise_value"], own.noise)


DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "end zeroed": lambda file: file.write_bytes(file.read_bytes()[:-40] + bytes(40)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_mended(own, tmp_path, damage):
    write_raster(own.folder / "noise.tif", np.where(own.noise > 15, -9999, own.noise), own.grid)
    noise = own.layers()["noise"] | {"detect": ["lineaments"]}
    recipe, out = own.variant(layers={"noise": noise}), tmp_path / "out"
    expected, _ = evidence(recipe, out)
    facts, files = (out / "evidence/evidence.json").read_bytes(), sorted(out.glob(".prospect/work/*/*"))
    assert len(files) == 4 and b"-9999" in facts
    for file in files:
        DAMAGE[damage](file)
        np.testing.assert_equal(evidence(recipe, out)[0], expected)
        assert (out / "evidence/evidence.json").read_bytes() == facts
        assert (out / "evidence/noise_lineaments.gpkg").read_bytes().startswith(b"SQLite")


def test_ctrl_c_at_any_stage_keeps_the_earlier_results(own, full, tmp_path):
    out, ticks = tmp_path / "out", []
    mapped(own.variant(seed=1), out, progress=lambda *_: ticks.append(1))
    before, interrupted = visible(out), 0
    shutil.rmtree(out / ".prospect/work")
    for point in range(0, len(ticks), 2):
        countdown = iter(range(point, -99, -1))

        def interrupt(*_, countdown=countdown):
            if not next(countdown):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            mapped(own.recipe, out, progress=interrupt, workers=2)
        interrupted += visible(out) == before
    assert interrupted == len(ticks[::2]) > 10
    assert_same(mapped(own.recipe, out), ranks(full))


def test_a_killed_run_leaves_the_earlier_results_and_its_finished_work(own, full, tmp_path):
    shutil.copytree(full.folder, out := tmp_path / "out")
    script = (
        "import sys, time, prospect; prospect.run(*sys.argv[1:], progress="
        "lambda stage, done, _: stage == 'Writing maps' and done and (print(flush=True), time.sleep(60)))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, own.variant(seed=1), out], stdout=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout.readline()
            with pytest.raises(InputError, match="in use by another"):
                mapped(own.recipe, out)
        finally:
            run.kill()
    assert visible(out) == visible(full.folder)
    assert_same(mapped(own.recipe, out, progress=(stages := Stages())), ranks(full))
    assert "Computing evidence" not in stages and sorted(visible(out)) == [
        "model.prospect",
        "prospectivity.tif",
    ]


def test_a_batch_goes_on_past_a_failure(own, full, tmp_path):
    shutil.copytree(own.folder, tmp_path / "east" / "data")
    broken = own.variant("broken", deposits={"path": "nothing.gpkg"})
    recipes = [broken, own.recipe, tmp_path / "east/data/recipe.toml", own.variant("Other", seed=1)]
    out = tmp_path / "out"
    result = CliRunner().invoke(app, ["run", *map(str, recipes), "--out", str(out), "--map-only"])
    assert (result.exit_code, result.output.count("FAILED"), result.output.count(" done")) == (2, 1, 3)
    assert "nothing.gpkg does not exist" in result.output
    assert {path.name for path in out.iterdir()} == {f"{tmp_path.name}-data", "east-data", "Other"}
    assert_same(read_map(out / "east-data/prospectivity.tif"), ranks(full))
    assert (read_map(out / "Other/prospectivity.tif") != ranks(full)).any()


def test_a_result_never_shows_a_later_runs_map(own, tmp_path):
    first = prospect.run(own.recipe, tmp_path / "out", map_only=True)
    lazy = first.prospectivity
    mapped(own.variant(seed=1), tmp_path / "out")
    with pytest.raises(InputError, match="replaced since this result was made"):
        lazy.compute()


def test_a_gis_that_holds_the_results_open_keeps_the_old_ones_whole(own, full, tmp_path):
    out = shutil.copytree(full.folder, tmp_path / "out!")
    with (
        rasterio.open(out / "prospectivity.tif") as shown,
        closing(sqlite3.connect(out / "targets.gpkg")) as gis,
    ):
        gis.execute("pragma journal_mode=wal")
        count = gis.execute("select count(*) from targets").fetchone()
        try:
            result = prospect.run(own.variant(seed=1), out)
        except InputError as error:  # Windows will not move an open file
            assert (
                "close it" in str(error)
                and visible(out)["metrics.json"] == visible(full.folder)["metrics.json"]
            )
        else:
            assert geopandas.read_file(shutil.copy(out / "targets.gpkg", tmp_path)).x.equals(result.targets.x)
            assert not list(out.glob("targets.gpkg-*"))
        assert_same(shown.read(1), ranks(full))
        assert gis.execute("select count(*) from targets").fetchone() == count
