import numpy as np
import pytest
import shapely

from prospect.errors import InputError
from prospect.evidence.categories import open_categories
from prospect.gis.grid import Window
from prospect.recipe.schema import CategoriesSpec
from prospect.workers import Workers
from tests.gis.making import GRID, VALUES, write_raster, write_vector


def box(top, left, bottom, right):
    return shapely.box(*GRID.xy(bottom, left), *GRID.xy(top, right))


def units(path, grid=GRID, **keys):
    layer = open_categories("geology", CategoriesSpec(kind="categories", path=path, **keys), grid)
    layer.prepare(Workers())
    names = np.array([*layer.features[0].classes, "gap"])
    return names[np.nan_to_num(layer.read(grid.whole)[0], nan=-1).astype(int)]


def test_what_a_geological_map_leaves_out_is_a_gap(tmp_path):
    shapes = [box(5, 5, 9, 9), box(0, 0, 40, 20), box(0, 20, 40, 40), box(20, 25, 22, 27)]
    found = units(write_vector(tmp_path / "a.gpkg", shapes, unit=["plug", "A", "a", None]), field="unit")
    assert found[[6, 30, 30, 21, 30], [6, 6, 30, 26, 45]].tolist() == ["plug", "A", "a", "gap", "gap"]


@pytest.mark.parametrize("count", [1, 2])
def test_ground_around_lone_intrusions_is_outside_them(tmp_path, count):
    shapes, names = [box(5, 5, 9, 9), box(30, 30, 35, 35)][:count], ["granite", "diorite"][:count]
    path = write_vector(tmp_path / "a.gpkg", shapes, unit=names)
    assert units(path, field="unit")[[6, 20], [6, 20]].tolist() == ["granite", "(outside)"]
    assert units(path)[[6, 20], [6, 20]].tolist() == ["(inside)", "(outside)"]


def test_a_class_raster_on_another_grid_gains_no_classes(tmp_path):
    codes = np.random.default_rng(0).choice([0, 10, 30, 20_000_001, 20_000_002], GRID.shape).astype("int32")
    path = write_raster(tmp_path / "a.tif", codes, nodata=0)
    expected = np.where(codes == 0, "gap", codes.astype(str))
    assert (units(path) == expected).all()
    assert (units(path, GRID.coarser(5)) == expected[2::5, 2::5]).all()


def test_slips_are_refused(tmp_path):
    cells = [box(row, col, row + 1, col + 1) for row in range(20) for col in range(20)]
    with pytest.raises(InputError, match="looks like an ID"):
        units(write_vector(tmp_path / "a.gpkg", cells, code=range(400)), field="code")
    with pytest.raises(InputError, match='kind = "structures"'):
        units(write_vector(tmp_path / "b.gpkg", shapely.boundary(cells)))
    with pytest.raises(InputError, match="3 bands"):
        units(write_raster(tmp_path / "c.tif", np.ones((3, *GRID.shape), "uint8")))


def test_names_are_one_unit_in_any_case_but_map_symbols_are_not(tmp_path):
    spelt = ["GRANITE", "Granite", "mcrae  bif", "McRae BIF", "Kg", "KG", "pCgn", "Pcgn"]
    shapes = [box(0, 5 * place, 40, 5 * place + 5) for place in range(8)]
    for step in (1, -1):
        found = units(write_vector(tmp_path / "a.gpkg", shapes[::step], unit=spelt[::step]), field="unit")
        assert found[0, :40:5].tolist() == ["Granite"] * 2 + ["McRae BIF"] * 2 + spelt[4:]


@pytest.mark.parametrize("column", [{"OBJECTID": range(20)}, {"size": np.arange(1, 21) ** 0.5 * np.pi}])
def test_an_id_or_a_measurement_is_no_unit_even_on_a_small_map(tmp_path, column):
    shapes = [box(0, 2 * place, 40, 2 * place + 2) for place in range(20)]
    path = write_vector(tmp_path / "a.gpkg", shapes, code=range(20), **column)
    assert len(np.unique(units(path, field="code")[:, :40])) == 20
    with pytest.raises(InputError, match="looks like an ID"):
        units(path, field=next(iter(column)))


def named_raster(path, codes, names, grid=GRID):
    listed = "".join(f"<Category>{name}</Category>" for name in names)
    band = f'<PAMRasterBand band="1"><CategoryNames>{listed}</CategoryNames></PAMRasterBand>'
    write_raster(path, codes.astype("uint8"), grid)
    path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    return str(path)


def test_a_class_raster_gives_its_units_by_name(tmp_path):
    codes = np.indices(GRID.shape)[1] // 20
    one = named_raster(tmp_path / "a.tif", codes, ["shale", "basalt"])
    other = named_raster(tmp_path / "b.tif", np.choose(codes, [1, 0, 2]), ["basalt", "shale"])
    assert units(one)[0, ::20].tolist() == units(other)[0, ::20].tolist() == ["shale", "basalt", "2"]
    beside = named_raster(tmp_path / "c.tif", codes, ["basalt", "shale"], GRID.part(Window(0, 40, 40, 50)))
    with pytest.raises(InputError, match=r"Code 0 is 'basalt' in .*c\.tif but 'shale'"):
        units([one, beside])


def test_measurements_are_not_taken_for_units(tmp_path):
    with pytest.raises(InputError, match='use kind = "surface"'):
        units(write_raster(tmp_path / "a.tif", VALUES / 7))


def test_9999_is_a_code_unless_it_is_the_only_sign_of_nodata(tmp_path):
    codes = np.where(np.indices(GRID.shape)[1] < 9, 9999, VALUES // 50).astype("int16")
    assert units(write_raster(tmp_path / "a.tif", codes, nodata=-1))[0, 0] == "9999"
    path = write_raster(tmp_path / "b.tif", codes)
    assert (units(path)[0, 0], units(path, nodata=[])[0, 0]) == ("gap", "9999")
