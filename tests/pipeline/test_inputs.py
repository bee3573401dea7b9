"""The same district saved another way gives the same map; a bad input gives one clear error."""

import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from typer.testing import CliRunner

import prospect
from prospect.cli import app
from prospect.gis.grid import Window
from tests.districts import make_district
from tests.gis.making import write_raster, write_vector
from tests.gis.serving import served
from tests.pipeline.running import assert_same, mapped, ranks, visible


def changed(district, name, **keys):
    return {"layers": district.layers(**{name: district.tables["layers"][name] | keys})}


def deposit_frame(district):
    return geopandas.GeoDataFrame(geometry=district.deposits, crs=district.grid.crs)


def mosaic(district):
    for number, part in enumerate(district.grid.whole.split(33, 60)):
        values = district.magnetics[part.within(district.grid.whole)]
        write_raster(district.folder / f"磁 é {9 - number}.tif", values, district.grid.part(part))
    return changed(district, "magnetics", path="磁 é *.tif")


def south_up_doubles(district):
    flipped = district.grid.transform @ Affine(1, 0, 0, 0, -1, district.grid.height)
    values = district.magnetics[::-1].astype("float64")
    write_raster(district.folder / "up.img", values, district.grid, "ENVI", transform=flipped)
    return changed(district, "magnetics", path="up.img")


def larger_with_fill(district):
    grid = district.grid.part(district.grid.whole.padded(7))
    write_raster(district.folder / "more.tif", np.pad(district.noise, 7, constant_values=-9999), grid)
    return changed(district, "noise", path="more.tif")


def class_raster(district):
    coded = zip(district.geology.geometry, [40, 7, 300, 12] * 4, strict=True)
    codes = rasterio.features.rasterize(coded, district.grid.shape, transform=district.grid.transform)
    write_raster(district.folder / "units.tif", codes.astype("int16"), district.grid)
    return {"layers": district.layers(geology={"kind": "categories", "path": "units.tif"})}


def dissolved_shapefile_in_degrees(district):
    units = district.geology.dissolve("unit").reset_index()[::-1].rename(columns={"unit": "UNIT"})
    units.set_geometry(units.segmentize(200)).to_crs(4326).to_file(district.folder / "units.shp")
    return changed(district, "geology", path="units.shp")


def faults_as_one_3d_feature_in_the_next_zone(district):
    lines = shapely.force_3d(shapely.multilinestrings(district.faults.segmentize(500).reverse()), 300)
    geopandas.GeoSeries([lines], crs=32750).to_crs(32751).to_file(district.folder / "lines.fgb")
    return changed(district, "faults", path="lines.fgb")


def shuffled_csv_from_a_spreadsheet(district):
    points = deposit_frame(district).to_crs(4326).sample(frac=1, random_state=0).geometry
    table = pd.DataFrame({"LATITUDE": points.y, "LONGITUDE": points.x, "metal": "Cu"})
    table = pd.concat([table, table[:3], table[:9].assign(LATITUDE=-22.65, metal="Au")])
    table.to_csv(district.folder / "d.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    return {"deposits": {"path": "d.csv", "crs": "EPSG:4326", "where": "metal == 'Cu'"}}


def excel(district):
    table = pd.DataFrame(shapely.get_coordinates(district.deposits), columns=["Easting", "Northing"])
    table.to_excel(district.folder / "d.xlsx", index=False)
    return {"deposits": {"path": "d.xlsx", "crs": 32750}}


def small_outlines(district):
    write_vector(district.folder / "outlines.gpkg", shapely.buffer(district.deposits, 30))
    return {"deposits": {"path": "outlines.gpkg"}}


def grid_spelt_out(district):
    write_vector(district.folder / "all.gpkg", [district.grid.polygon()])
    return {"grid": {"crs": "+proj=utm +zone=50 +south +datum=WGS84", "resolution": 100, "area": "all.gpkg"}}


@pytest.mark.parametrize(
    "save",
    [
        mosaic,
        south_up_doubles,
        larger_with_fill,
        class_raster,
        dissolved_shapefile_in_degrees,
        shuffled_csv_from_a_spreadsheet,
        excel,
        small_outlines,
        grid_spelt_out,
    ],
)
def test_another_way_of_saving_gives_the_same_map(district, full, tmp_path, save):
    assert_same(mapped(district.variant(**save(district)), tmp_path), ranks(full))


def test_faults_saved_another_way_move_the_map_by_rounding_alone(district, full, tmp_path):
    found = mapped(district.variant(**faults_as_one_3d_feature_in_the_next_zone(district)), tmp_path)
    assert found == pytest.approx(ranks(full), abs=0.01)


def test_a_recipe_from_a_windows_editor(district, full, tmp_path):
    shutil.copytree(district.folder, tmp_path / "new data")
    text = district.recipe.read_text().replace('path = "', 'path = "new data\\').replace("\n", "\r\n")
    (tmp_path / "recipe.toml").write_bytes(text.encode("utf-8-sig"))
    assert_same(mapped(tmp_path / "recipe.toml", tmp_path / "out"), ranks(full))


def no_crs(district):
    write_raster(district.folder / "bare.tif", district.noise, district.grid, crs=None)
    return changed(district, "noise", path="bare.tif"), "bare.tif has no CRS"


def missing(district):
    return changed(district, "faults", path="fault.gpkg"), "Did you mean 'faults.gpkg'"


def wrong_zone(district):
    write_raster(district.folder / "zone.tif", district.noise, district.grid, crs="EPSG:32751")
    return changed(district, "noise", path="zone.tif"), "would fit in EPSG:32750"


def swapped(district):
    write_vector(district.folder / "yx.gpkg", deposit_frame(district).to_crs(4326).transform(np.fliplr), 4326)
    return {"deposits": {"path": "yx.gpkg"}}, "look swapped"


def too_few(district):
    write_vector(district.folder / "few.gpkg", district.deposits[:3])
    return {"deposits": {"path": "few.gpkg"}}, "only 3 usable"


def no_deposits(district):
    return {"deposits": None}, "no [deposits] table"


def no_such_field(district):
    return changed(district, "geology", field="units"), "Did you mean 'unit'"


def no_such_band(district):
    return changed(district, "noise", bands=[2]), "has 1 band(s)"


def resolution_in_degrees(district):
    return {"grid": {"resolution": 0.0003}}, "never degrees"


def all_nodata(district):
    write_raster(district.folder / "void.tif", district.noise * np.nan, district.grid)
    return changed(district, "noise", path="void.tif"), "do not overlap"


def truncated_tile(district):
    for name, part in (("a", Window(0, 0, 80, 50)), ("b", Window(0, 50, 80, 50))):
        values = district.noise[part.within(district.grid.whole)]
        write_raster(path := district.folder / f"cut_{name}.tif", values, district.grid.part(part))
    path.write_bytes(path.read_bytes()[:9000])
    return changed(district, "noise", path="cut_*.tif"), "cut_b.tif cannot be read"


def workings_without_imagery(district):
    return {"deposits": {"path": "deposits.gpkg", "workings": "geology.gpkg"}}, "masks only"


def deposits_as_evidence(district):
    return changed(district, "faults", path="deposits.gpkg"), "holds the deposits themselves"


def lines_as_area(district):
    return {"grid": {"area": "faults.gpkg"}}, "has no polygons"


@pytest.mark.parametrize(
    "spoil",
    [
        no_crs,
        missing,
        wrong_zone,
        swapped,
        too_few,
        no_deposits,
        no_such_field,
        no_such_band,
        resolution_in_degrees,
        all_nodata,
        truncated_tile,
        workings_without_imagery,
        deposits_as_evidence,
        lines_as_area,
    ],
)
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
    with served(district.folder) as host:
        layers = {
            name: spec | {"path": f"http://me:hunter2@{host}/{spec['path']}?token=hunter2"}
            for name, spec in district.layers("noise", "faults").items()
        }
        recipe = district.variant(layers=layers)
        recipe.write_text(f"# see http://{host}/about\n#why?\n{recipe.read_text()}")
        result = prospect.run(recipe, tmp_path / "out")
    assert f"http://{host}/noise.tif holds -9999" in result.notes[0]
    assert "#why?" in result.metrics["provenance"]["recipe"] and "hunter2" not in repr(result.metrics)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
