import json
import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from rio_cogeo import cog_validate

from prospect.gis.cog import BandInfo
from prospect.products.maps import PRIORITIES, unit_legend, write_maps
from prospect.products.palette import RANK_RAMP, RING
from prospect.products.presentation import present_classes, present_evidence, present_run
from prospect.workers import start_workers
from tests.districts import read_map
from tests.products.presenting import LAYER, TITLE, UNIT, awkward_run, grid_of, map_of

QGIS_PYTHON = os.environ.get("PROSPECT_QGIS_PYTHON", "/usr/bin/python3")
RASTERS = "prospectivity", "classes", "uncertainty", "support"
SHOWN_UNIT = UNIT.replace("\x0b", " ")


@pytest.fixture
def run(tmp_path_factory):
    return awkward_run(tmp_path_factory)


@cache
def has_qgis():
    check = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('qgis'))"
    return shutil.which(QGIS_PYTHON) and subprocess.run([QGIS_PYTHON, "-c", check]).returncode == 0


def in_qgis(folder):
    """What QGIS made of the project, and the picture that it drew."""
    if not has_qgis():
        pytest.skip("QGIS is not installed: set PROSPECT_QGIS_PYTHON to the Python that has it")
    script = Path(__file__).parents[1] / "qgis" / "render_project.py"
    command = [QGIS_PYTHON, script, folder / "project.qgs", folder / "qgis.png"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("GDAL", "PROJ"))}
    seen = json.loads(subprocess.run(command, capture_output=True, check=True, env=clean).stdout)
    assert not seen["errors"]
    for layer in seen["layers"]:
        assert layer["valid"] and layer["crs_as_file"], layer
        assert layer["look"] == layer["look_alone"]
    return seen, np.array(Image.open(folder / "qgis.png").convert("RGB"), int)


def as_gdal_reads(raster, tmp_path):
    """A VRT holds all that GDAL found in the file and its sidecar."""
    rasterio.shutil.copy(raster, tmp_path / "seen.vrt", driver="VRT")
    return ElementTree.parse(tmp_path / "seen.vrt")


@pytest.fixture
def evidence(tmp_path):
    grid, rng = grid_of(4326, 20, 70, 0.005), np.random.default_rng(0)
    units = BandInfo("geology: unit", classes=unit_legend(["granite", UNIT]))
    maps = [
        map_of(f"{LAYER}_value", rng.random(grid.shape), grid, BandInfo(f"{LAYER}: value", "nT")),
        map_of("geology_unit", rng.integers(2, size=grid.shape), grid, units),
        map_of("geology_empty", np.full(grid.shape, np.nan), grid, BandInfo("geology: empty")),
    ]
    rings = geopandas.GeoSeries([shapely.Point(grid.centre).buffer(0.1).boundary], crs=grid.crs)
    rings.to_file(tmp_path / f"{LAYER}_rings.gpkg", layer="rings")
    with start_workers(2, None, None) as workers:
        write_maps(maps, tmp_path, workers)
        present_evidence(TITLE, maps, tmp_path, workers)
    return maps


@pytest.mark.parametrize("name", RASTERS)
def test_rasters_are_valid_cogs_with_true_statistics_beside_them(run, name):
    assert cog_validate(run.out / f"{name}.tif", strict=True, quiet=True) == (True, [], [])
    told = {
        each.get("key"): each.text for each in ElementTree.parse(run.out / f"{name}.tif.aux.xml").iter("MDI")
    }
    values = read_map(run.out / f"{name}.tif")
    for key, measure in {"MINIMUM": np.nanmin, "MAXIMUM": np.nanmax, "MEAN": np.nanmean}.items():
        assert float(told[f"STATISTICS_{key}"]) == pytest.approx(measure(values), abs=1e-5)


def test_gdal_reads_the_class_names_and_attribute_table(run, tmp_path):
    seen = as_gdal_reads(run.out / "classes.tif", tmp_path)
    assert [each.text for each in seen.iter("Category")] == [None, *PRIORITIES]
    with rasterio.open(run.out / "classes.tif") as file:
        rows = [
            [str(code), name, *map(str, file.colormap(1)[code][:3])]
            for code, name in enumerate(PRIORITIES, 1)
        ]
    assert [[field.text for field in row] for row in seen.iter("Row")] == rows


def test_kml_holds_the_same_targets(run):
    placemarks, targets = geopandas.read_file(run.out / "targets.kml"), run.findings.targets
    assert list(placemarks["Name"]) == [f"Target {rank}" for rank in targets["rank"]]
    for drawn, target in zip(placemarks.to_crs(targets.crs).geometry, targets.itertuples(), strict=True):
        peak, outline = drawn.geoms
        assert peak.distance(shapely.Point(target.x, target.y)) < 0.2
        assert outline.symmetric_difference(target.geometry).area < 0.01 * target.geometry.area
    assert ElementTree.parse(run.out / "targets.kml").findtext("*/{*}name") == TITLE


def test_qgis_opens_a_moved_project_and_draws_the_rank_in_its_colours(run, tmp_path):
    folder = shutil.copytree(run.out, tmp_path / "moved 矿")
    assert str(run.out) not in (folder / "project.qgs").read_text(encoding="utf-8")
    seen, pixels = in_qgis(folder)
    assert (seen["title"], seen["crs"]) == (TITLE, "EPSG:32750")
    assert [layer["features"] for layer in seen["layers"][:2]] == [40, len(run.findings.targets)]
    assert [layer["visible"] for layer in seen["layers"]] == [True] * 3 + [False] * 3
    assert seen["layers"][3]["legend"][-5:] == list(PRIORITIES)

    rank, (west, south, east, north) = read_map(folder / "prospectivity.tif"), seen["extent"]
    x, y = run.district.grid.xy(*np.indices(rank.shape) + 0.5)
    rows, cols = (north - y) / (north - south) * pixels.shape[0], (x - west) / (east - west) * pixels.shape[1]
    stops, colours, _ = zip(*RANK_RAMP, strict=True)
    expected = np.dstack([np.interp(rank, stops, channel) for channel in np.transpose(colours)])
    agrees = np.abs(pixels[rows.astype(int), cols.astype(int)] - expected).max(axis=2) < 4
    assert 0.97 < agrees.mean() < 1  # deposits and numbers cover the rest


def test_qgis_shows_deposits_that_mix_points_and_outlines(run, tmp_path):
    folder, deposits = shutil.copytree(run.out, tmp_path / "mixed"), run.findings.deposits.copy()
    deposits.loc[:9, "geometry"] = deposits.geometry[:10].buffer(150)
    deposits.to_file(folder / "deposits_used.gpkg", layer="deposits")
    present_run(replace(run.findings, deposits=deposits), folder)
    assert [layer["features"] for layer in in_qgis(folder)[0]["layers"][:2]] == [30, 10]


def test_rings_are_drawn_over_their_own_layer_only(evidence, tmp_path):
    looks = [np.array(Image.open(tmp_path / f"{each.name}.png").convert("RGB"), int) for each in evidence]
    assert [(np.abs(look - RING).max(axis=2) < 25).sum() > 300 for look in looks] == [True, False, False]
    assert [
        each.text for each in as_gdal_reads(tmp_path / "geology_unit.tif", tmp_path).iter("Category")
    ] == [
        "granite",
        SHOWN_UNIT,
    ]


def test_qgis_opens_the_evidence(evidence, tmp_path):
    seen, pixels = in_qgis(tmp_path)
    names = [f"{LAYER}: rings", f"{LAYER}: value (nT)", "geology: unit", "geology: empty"]
    assert [layer["name"] for layer in seen["layers"]] == names
    assert seen["layers"][2]["legend"][-2:] == ["granite", SHOWN_UNIT]
    assert (pixels == RING).all(axis=2).sum() > 300


def test_a_class_map_gets_quick_looks_styles_and_a_project(tmp_path):
    grid = grid_of(32750, 500_000, 7_500_000, 30)
    band = BandInfo("Class", classes=unit_legend(["basalt", UNIT], 1))
    codes = 1 + (np.indices(grid.shape)[1] >= 25)
    maps = [map_of("classes", codes, grid, band), map_of("confidence", codes / 2, grid)]
    with start_workers(1, None, None) as workers:
        write_maps(maps, tmp_path, workers)
    present_classes(TITLE, maps, tmp_path)
    look = np.array(Image.open(tmp_path / "classes.png").convert("RGB"))
    first, second = ((look == colour).all(axis=2).sum() for _, colour in band.classes.values())
    assert second / first == pytest.approx(3, rel=0.03)
    entries = ElementTree.parse(tmp_path / "classes.qml").iter("paletteEntry")
    assert [(each.get("value"), each.get("label")) for each in entries] == [
        ("1", "basalt"),
        ("2", SHOWN_UNIT),
    ]
    sources = ElementTree.parse(tmp_path / "project.qgs").iter("datasource")
    assert [each.text for each in sources] == ["./classes.tif", "./confidence.tif"]
