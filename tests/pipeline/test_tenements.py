"""A district's model on a small part of it gives that part the order which it has on the district's map."""

import numpy as np
import pytest
import rasterio
import shapely
import shapely.ops
from scipy import stats

import prospect
from prospect.gis.grid import Window
from tests.districts import make_district, read_map
from tests.gis.making import write_raster, write_vector
from tests.pipeline.running import mapped, ranks

TENEMENTS = Window(60, 70, 20, 24), Window(0, 0, 25, 20), Window(110, 30, 18, 30)


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    return make_district(tmp_path_factory.mktemp("tenements"), (160, 200), deposits=60)


def agreement(found, district_map, box):
    return stats.spearmanr(found.ravel(), district_map[box.within(Window(0, 0, 0, 0))].ravel())[0]


def on_tenement(ground, box, model, out, by="area", **tables):
    part = ground.grid.part(box)
    write_vector(ground.folder / "tenement.gpkg", [part.polygon()])
    extent = {"area": "tenement.gpkg"} if by == "area" else {"bounds": list(part.bounds)}
    recipe = ground.variant("tenement", grid={"crs": "EPSG:32750", "resolution": 100, **extent}, **tables)
    return prospect.predict(model / "model.prospect", recipe, out, workers=1)


@pytest.fixture(scope="module")
def trained(ground):
    return mapped(ground.recipe, ground.folder / "out")


@pytest.mark.parametrize(("box", "by"), list(zip(TENEMENTS, ["area", "area", "bounds"], strict=True)))
def test_the_order_of_cells_is_the_districts(ground, trained, tmp_path, box, by):
    result = on_tenement(ground, box, ground.folder / "out", tmp_path, by)
    assert agreement(ranks(result), trained, box) > 0.995 and not result.notes
    assert ranks(result).mean() == pytest.approx(0.5, abs=0.01)
    part = ground.grid.part(box)
    assert (result.metrics["grid"]["bounds"], result.metrics["study_area"]["cells"]) == (
        list(part.bounds),
        box.height * box.width,
    )
    for name in result.map_names:
        with rasterio.open(tmp_path / f"{name}.tif") as file:
            assert (file.shape, file.transform) == (part.shape, part.transform)
    for target in result.targets.itertuples():
        row, col = map(int, part.rowcol(target.x, target.y))
        assert ranks(result)[row, col] == pytest.approx(target.peak_score, abs=1e-5)


@pytest.mark.parametrize("names", [("magnetics", "noise"), ("magnetics", "bodies")], ids="+".join)
def test_rasters_alone_and_separate_bodies_carry_over_too(ground, tmp_path, names):
    box = TENEMENTS[0]
    middle = shapely.Point(ground.grid.part(box).centre)
    far = shapely.points(*ground.grid.xy([10, 150, 20, 140], [15, 20, 180, 190]))
    ring = middle.buffer(2500).difference(middle.buffer(700))
    halves = shapely.get_parts(shapely.ops.split(ring, shapely.LineString([(middle.x, 0), (middle.x, 1e7)])))
    shapes = [*halves, *shapely.buffer(far, 900)]
    write_vector(ground.folder / "bodies.gpkg", shapes, unit=["granite", "skarn"] * 3)
    every = ground.layers(bodies={"kind": "categories", "path": "bodies.gpkg", "field": "unit"})
    layers = {name: every[name] for name in names}
    expected = mapped(ground.variant(layers=layers), tmp_path / "model")
    result = on_tenement(ground, box, tmp_path / "model", tmp_path / "out", layers=layers)
    assert agreement(ranks(result), expected, box) > 0.995
    assert not (read_map(tmp_path / "out" / "support.tif") % 2).any()


def test_files_cut_to_the_tenement_are_reported(ground, trained, tmp_path):
    box, layers = TENEMENTS[0], ground.layers()
    part = ground.grid.part(box)
    for name in ("magnetics", "noise"):
        values = getattr(ground, name)[box.within(ground.grid.whole)]
        layers[name] = layers[name] | {"path": write_raster(tmp_path / f"{name}.tif", values, part)}
    for name in ("geology", "faults"):
        frame = getattr(ground, name).clip(part.polygon().buffer(1, join_style="mitre"))
        frame.to_file(path := tmp_path / f"{name}.gpkg")
        layers[name] = layers[name] | {"path": str(path)}
    result = on_tenement(ground, box, ground.folder / "out", tmp_path / "out", layers=layers)
    assert "Give layers that reach further" in result.notes[0] and np.isfinite(ranks(result)).all()
