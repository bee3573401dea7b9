import json

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Geod, Transformer
from rio_cogeo import cog_validate
from scipy import stats

import prospect
from prospect.errors import InputError
from prospect.gis.grid import Grid
from tests.districts import make_district, read_map
from tests.evidence.scenes import NUMBERED, desert
from tests.gis.making import write_raster, write_vector
from tests.pipeline.running import Stages, assert_same, mapped, ranks

LIKE = {"like": "magnetics.tif"}


def test_the_map_finds_the_planted_truth_and_is_a_rank(district, full):
    rank = ranks(full)
    assert stats.spearmanr(rank.ravel(), district.truth.ravel())[0] > 0.6
    assert np.sort(rank, None) == pytest.approx(np.arange(rank.size) / rank.size, abs=1e-3)
    classes = read_map(full.folder / "classes.tif")
    assert np.bincount(classes.astype(int).ravel())[1:] / rank.size == pytest.approx(
        [0.8, 0.1, 0.05, 0.04, 0.01], abs=1e-3
    )


def test_the_result_holds_what_the_files_do(full):
    assert_same(full.prospectivity.values, ranks(full))
    assert list(full.maps) == ["prospectivity", "classes", "uncertainty", "support"]
    written = json.loads((full.folder / "metrics.json").read_bytes())
    assert written["validation"]["auc"] == full.metrics["validation"]["auc"] > 0.7
    assert geopandas.read_file(full.folder / "targets.gpkg").geom_equals(full.targets).all()
    assert pd.read_csv(full.folder / "targets.csv").area_km2.tolist() == full.targets.area_km2.tolist()


def test_map_only_writes_the_same_map_and_model(district, full, tmp_path):
    mapped(district.folder, tmp_path)
    names = sorted(path.name for path in tmp_path.iterdir() if path.is_file())
    assert names == ["model.prospect", "prospectivity.tif"]
    assert all((tmp_path / name).read_bytes() == (full.folder / name).read_bytes() for name in names)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Three tiles across, with a reprojected layer and an area that leaves nodata."""
    district = make_district(tmp_path_factory.mktemp("wide"), (130, 2100), cell=30)
    degrees = Grid(district.grid.crs.geodetic_crs, Affine(0.0005, 0, 116.99, 0, -0.0005, -22.59), 140, 1300)
    write_raster(district.folder / "noise.tif", np.random.default_rng(0).random(degrees.shape, "f"), degrees)
    district.area = district.grid.polygon().buffer(-300) - shapely.Point(district.grid.centre).buffer(900)
    write_vector(district.folder / "area.gpkg", [district.area])
    recipe = district.variant("recipe", grid={"area": "area.gpkg"})
    return district, prospect.run(recipe, district.folder / "out", workers=1)


@pytest.mark.parametrize("name", ["prospectivity", "classes", "uncertainty", "support"])
def test_maps_are_cogs_on_the_exact_grid(wide, name):
    district, path, grid = wide[0], wide[1].folder / f"{name}.tif", wide[0].grid
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    inside = shapely.contains_xy(district.area, *grid.xy(*np.indices(grid.shape) + 0.5))
    with rasterio.open(path) as file:
        assert (file.crs.to_epsg(), file.transform, file.shape) == (32750, grid.transform, grid.shape)
        assert file.descriptions[0] and len(file.overviews(1)) >= 3
        values = file.read(1, masked=True)
        assert_same(~values.mask, inside)
        assert float(file.tags(1)["STATISTICS_MEAN"]) == pytest.approx(values.mean(), rel=1e-4)


def test_chunks_and_workers_change_nothing(wide, tmp_path):
    assert_same(mapped(wide[0].recipe, tmp_path, chunk=100, workers=3), ranks(wide[1]))


def test_predicting_the_training_ground_gives_the_same_maps(wide, tmp_path):
    district, trained = wide
    result = prospect.predict(trained.folder / "model.prospect", district.recipe, tmp_path, chunk=700)
    for name in trained.map_names:
        assert_same(read_map(tmp_path / f"{name}.tif"), read_map(trained.folder / f"{name}.tif"))
    pd.testing.assert_frame_equal(result.targets, trained.targets)


def test_only_tiles_near_the_area_are_computed(wide, tmp_path):
    district, grid = wide[0], wide[0].grid
    write_vector(district.folder / "west.gpkg", [shapely.box(*grid.xy(130, 0), *grid.xy(0, 300))])
    write_vector(district.folder / "some.gpkg", shapely.points(*grid.xy(np.arange(9, 99, 9), 150)))
    recipe = district.variant(grid={"area": "west.gpkg"}, deposits={"path": "some.gpkg"})
    assert np.isfinite(mapped(recipe, tmp_path, chunk=1024, progress=(stages := Stages()))).sum() == 130 * 300
    assert {path.name for path in tmp_path.rglob("*.npy")} == {"0_0.npy"}
    assert stages["Scoring the ground"] == 1


def test_evidence_is_written_with_no_invented_classes(wide, tmp_path):
    district = wide[0]
    codes = np.random.default_rng(0).choice([1, 3], district.grid.shape, p=[0.6, 0.4]).astype("uint8")
    codes[0, 0] = 2
    write_raster(district.folder / "codes.tif", codes, district.grid)
    layers = district.layers("magnetics", codes={"kind": "categories", "path": "codes.tif"})
    result = prospect.write_evidence(district.variant(deposits=None, layers=layers), tmp_path)
    assert_same(read_map(result.folder / "magnetics_value.tif"), district.magnetics)
    assert_same(result.maps["codes_unit"].values, codes - 1)
    for level in range(3):
        with rasterio.open(result.folder / "codes_unit.tif", overview_level=level) as file:
            assert set(np.unique(file.read(1)[1:])) == {0, 2}


def test_the_feature_stack_is_lazy_and_georeferenced(district, tmp_path, monkeypatch):
    import rioxarray  # noqa: F401

    from prospect.gis.raster_file import RasterFile

    reads, read = [], RasterFile.read
    monkeypatch.setattr(RasterFile, "read", lambda *args: reads.append(args[1]) or read(*args))
    stack = prospect.feature_stack(district.recipe, chunk=32)
    assert list(stack) == [
        "magnetics_value",
        "noise_value",
        "geology_unit",
        "faults_distance",
        "faults_density",
    ]
    assert all(window.shape == (1, 1) for window in reads)  # corners, which would show padding
    assert_same(stack.magnetics_value[:9, 33:40].values, district.magnetics[:9, 33:40])
    assert [window for window in reads if window.shape != (1, 1)] == [(0, 32, 32, 32)]
    assert stack.rio.crs.to_epsg() == stack.odc.geobox.crs.epsg == 32750
    assert stack.rio.transform() == stack.odc.geobox.affine == district.grid.transform
    centres = shapely.points(*np.meshgrid(stack.x, stack.y))
    assert stack.faults_distance.values == pytest.approx(
        district.faults.union_all().distance(centres), abs=0.01
    )
    assert stack.geology_unit.classes == ["basalt", "granite", "shale", "skarn"]
    stack.noise_value.rio.to_raster(tmp_path / "noise.tif")
    assert_same(read_map(tmp_path / "noise.tif"), district.noise)


PLACES = {
    "degrees, far north": (4326, (20, 78), 0.05),
    "feet": (2227, (6e6, 2e6), 300),
    "web mercator": (3857, (2.8e6, 1.15e7), 8000),
    "across a utm zone's edge": (32750, (790_000, 7_500_000), 500),
    "across the antimeridian": (4326, (179.7, -17), 0.006),
}


@pytest.mark.parametrize("place", PLACES)
def test_ranks_areas_and_distances_are_true_anywhere(full, tmp_path, place):
    code, corner, cell = PLACES[place]
    district, earth = make_district(tmp_path, crs=code, corner=corner, cell=cell), Geod(ellps="WGS84")
    grid, degrees = district.grid, Transformer.from_crs(code, 4326, always_xy=True).transform
    longitudes, latitudes = degrees(*shapely.get_coordinates(district.deposits).T)
    write_vector(tmp_path / "deposits.gpkg", shapely.points((longitudes + 180) % 360 - 180, latitudes), 4326)
    mapped(district.recipe, tmp_path / "out")
    result = prospect.predict(tmp_path / "out" / "model.prospect", district.recipe, tmp_path / "out")

    rings = (degrees(*grid.xy(row + np.array([0, 1, 1, 0]), [50, 50, 51, 51])) for row in range(80))
    square_km = np.repeat([abs(earth.polygon_area_perimeter(*ring)[0]) / 1e6 for ring in rings], 100)
    rank = ranks(result).ravel()
    assert stats.spearmanr(rank, ranks(full).ravel())[0] > 0.8
    assert result.metrics["study_area"]["km2"] == pytest.approx(square_km.sum(), rel=3e-3)
    for share in (0.2, 0.5, 0.8, 0.98):
        assert square_km[rank < share].sum() / square_km.sum() == pytest.approx(share, abs=1e-3)
    for target in result.targets.itertuples():
        outline = shapely.transform(target.geometry.segmentize(cell / 20), degrees, interleaved=False)
        outline = shapely.orient_polygons(outline)
        assert target.area_km2 == pytest.approx(earth.geometry_area_perimeter(outline)[0] / 1e6, rel=3e-3)
        x, y = shapely.get_coordinates(outline).T
        metres = earth.inv(*np.broadcast_arrays(x[:, None], y[:, None], longitudes, latitudes))[2].min()
        holds_one = target.geometry.intersects(district.deposits).any()
        assert target.deposit_distance_m == pytest.approx(0 if holds_one else metres, rel=0.01)
        assert earth.inv(target.longitude, target.latitude, *degrees(target.x, target.y))[2] < 1


@pytest.mark.parametrize("name", ["magnetics", "geology", "faults"])
def test_one_layer_is_enough(district, tmp_path, name):
    rank = mapped(district.variant(layers=district.layers(name), grid=LIKE), tmp_path)
    assert np.isfinite(rank).all() and rank[district.deposit_cells].mean() > 0.6


def test_a_map_of_units_alone_has_one_rank_for_each(district, tmp_path):
    skarn = district.geology[district.geology.unit == "skarn"].union_all()
    inside = shapely.contains_xy(skarn, *district.grid.xy(*np.indices(district.grid.shape) + 0.5))
    write_vector(district.folder / "hosted.gpkg", district.deposits[inside[district.deposit_cells]])
    model, layers = district.tables["model"] | {"method": "published"}, district.layers("geology")
    recipe = district.variant(layers=layers, grid=LIKE, model=model, deposits={"path": "hosted.gpkg"})
    result = prospect.run(recipe, tmp_path, chunk=37)
    rank = ranks(result)
    assert len(np.unique(rank)) <= 4 and rank[inside] == pytest.approx(1 - inside.mean(), abs=1e-5)
    assert result.targets.area_km2.sum() == pytest.approx(inside.sum() / 100, rel=0.01)


def test_a_constant_layer_is_left_out(district, full, tmp_path):
    write_raster(district.folder / "flat.tif", np.full(district.grid.shape, 7, "float32"), district.grid)
    flat = {"kind": "surface", "path": "flat.tif"}
    result = prospect.run(district.variant(layers=district.layers(flat=flat)), tmp_path, map_only=True)
    assert "'flat_value' is the same everywhere" in result.notes[0]
    assert_same(ranks(result), ranks(full))
    with pytest.raises(InputError, match="No layer varies"):
        mapped(district.variant(layers={"flat": flat}), tmp_path)


def test_a_small_survey_limits_the_map_unless_there_is_an_area(district, tmp_path):
    write_raster(district.folder / "strip.tif", district.noise[:, :40], district.grid)
    layers = district.layers(noise={"kind": "surface", "path": "strip.tif", "bands": [1, 1]})
    result = prospect.run(district.variant(layers=layers), tmp_path, map_only=True)
    assert "60% of the grid lies outside layer 'noise'" in result.notes[0]
    assert_same(np.isfinite(ranks(result)).mean(axis=0), np.arange(100) < 40)
    assert np.isfinite(
        mapped(district.variant(layers=layers, grid={"area": "magnetics.tif"}), tmp_path)
    ).all()


@pytest.mark.parametrize("has_crs", [True, False])
def test_imagery_in_workings_cannot_reach_the_map(tmp_path, has_crs):
    district, bands, maps = make_district(tmp_path), desert(80, 100), []
    pits = shapely.buffer(district.deposits[:20], 150)
    write_vector(tmp_path / "pits.shp", pits)
    deposits = {"path": "deposits.gpkg", "workings": "pits.shp"}
    if not has_crs:
        (tmp_path / "pits.prj").unlink()
        deposits["crs"] = "EPSG:32750"
    mined = shapely.contains_xy(shapely.union_all(pits), *district.grid.xy(*np.indices((80, 100)) + 0.5))
    scene = {
        "kind": "imagery",
        "path": "scene.tif",
        "bands": NUMBERED,
        "alteration": [],
        "ratios": ["hydroxyl"],
    }
    layers = district.layers("magnetics", scene=scene)
    recipe = district.variant(layers=layers, deposits=deposits)
    for swir2 in (1, 0.7):
        bands[5, mined] *= swir2
        write_raster(tmp_path / "scene.tif", bands, district.grid)
        maps.append(mapped(recipe, tmp_path / "out"))
    assert np.isfinite(maps[0]).all()
    assert_same(*maps)
    assert_same(np.isnan(prospect.feature_stack(recipe).scene_hydroxyl_ratio.values), mined)


def test_samples_lead_to_a_map(district, tmp_path):
    rows, cols = np.mgrid[1:80:3, 1:100:3].reshape(2, -1)
    x, y = district.grid.xy(rows + 0.5, cols + 0.5)
    soil = pd.DataFrame({"x": x, "y": y, "Cu": np.exp(district.truth[rows, cols])})
    soil.to_csv(district.folder / "soil.csv", index=False)
    layers = {"soil": {"kind": "samples", "path": "soil.csv", "crs": 32750, "fields": ["Cu"]}}
    assert mapped(district.variant(layers=layers, grid=LIKE), tmp_path)[district.deposit_cells].mean() > 0.85


def test_ranks_are_shares_of_true_area_across_several_utm_zones(tmp_path):
    district = make_district(tmp_path, corner=(500_000, 9e6), cell=20_000)
    result, grid = prospect.run(district.recipe, tmp_path / "out", map_only=True), district.grid
    projection = pyproj.Proj(grid.crs)
    centres = projection(*grid.xy(*np.indices(grid.shape) + 0.5), inverse=True)
    km2 = 400 / projection.get_factors(*centres).areal_scale
    assert result.metrics["study_area"]["km2"] == pytest.approx(km2.sum(), rel=1e-4) != 400 * km2.size
    for cut in (0.5, 0.9):
        assert km2[ranks(result) < cut].sum() / km2.sum() == pytest.approx(cut, abs=3e-4)
