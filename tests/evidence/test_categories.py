import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.shutil
import shapely

from prospect.errors import InputError
from prospect.evidence.categories import open_categories
from prospect.gis.grid import Window
from prospect.notes import noting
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


LEGEND = {
    "Value": [3, 1, 2],
    "Count": [9, 9, 9],
    "Era": ["old", "old", "young"],
    "Rock": ["页岩", "tuff", "till"],
}


def tabled_raster(folder, form, legend=LEGEND):
    """Codes 1, 2 and 3 from west to east, with an attribute table as ArcGIS, QGIS or Imagine saves it."""
    path = write_raster(folder / "a.tif", (1 + np.indices(GRID.shape)[1] // 20).astype("uint8"))
    table = pd.DataFrame(legend)
    if form == "dbf":
        pyogrio.write_dataframe(table, f"{path}.vat.dbf", driver="ESRI Shapefile")
        return path
    binning = ""
    if form == "img":
        table = table.set_index("Value").drop(columns="Count").reindex(range(4)).fillna("")
        binning = 'Row0Min="0" BinSize="1"'
    fields = "".join(
        f"<FieldDefn><Name>{name}</Name><Type>{0 if table[name].dtype == int else 2}</Type></FieldDefn>"
        for name in table
    )
    rows = "".join(
        f'<Row index="{index}">{"".join(f"<F>{cell}</F>" for cell in row)}</Row>'
        for index, row in enumerate(table.to_numpy())
    )
    content = f"<GDALRasterAttributeTable {binning}>{fields}{rows}</GDALRasterAttributeTable>"
    (folder / "a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{content}</PAMRasterBand></PAMDataset>', encoding="utf-8"
    )
    if form == "img":
        rasterio.shutil.copy(path, path := str(folder / "b.img"), driver="HFA")
    return path


@pytest.mark.parametrize("form", ["dbf", "xml", "img"])
def test_an_attribute_table_names_the_units(tmp_path, form):
    path = tabled_raster(tmp_path, form)
    assert units(path)[0, ::20].tolist() == ["tuff", "till", "页岩"]
    assert units(path, field="era")[0, ::20].tolist() == ["old", "young", "old"]
    with pytest.raises(InputError, match="Did you mean 'Rock'"):
        units(path, field="rocks")


@pytest.mark.parametrize("form", ["dbf", "xml"])
def test_columns_that_follow_the_code_do_not_name_the_units(tmp_path, form):
    decoys = {"Colour": ["#a00", "#0a0", "#00a"], "UNIT_ID": ["U3", "U1", "U2"], "Note": list("xyz")}
    with noting([]) as notes:
        found = units(tabled_raster(tmp_path, form, decoys | LEGEND))
    assert found[0, ::20].tolist() == ["tuff", "till", "页岩"] and "by the column 'Rock'" in notes[0]


def test_codes_as_text_and_numbers_as_names_are_read_from_a_table_in_capitals(tmp_path):
    path = tabled_raster(tmp_path, "dbf", {"VALUE": ["3", "1", "2"], "STRATNO": [103.0, 101.0, None]})
    (tmp_path / "a.tif.vat.dbf").rename(tmp_path / "A.TIF.VAT.DBF")
    assert units(path, field="stratno")[0, ::20].tolist() == ["101", "2", "103"]
    assert units(path, field="value")[0, ::20].tolist() == ["1", "2", "3"]


def test_imagine_rows_are_not_codes_where_a_column_gives_them(tmp_path):
    rasterio.shutil.copy(tabled_raster(tmp_path, "xml"), tmp_path / "b.img", driver="HFA")
    assert units(str(tmp_path / "b.img"))[0, ::20].tolist() == ["tuff", "till", "页岩"]


def test_names_in_another_encoding_stay_apart_until_it_is_given(tmp_path):
    path = tabled_raster(tmp_path, "xml", LEGEND | {"Rock": ["页岩", "砂岩", "灰岩"]})
    sidecar = tmp_path / "a.tif.aux.xml"
    sidecar.write_bytes(sidecar.read_text(encoding="utf-8").encode("gbk"))
    assert len(np.unique(units(path))) == 3
    assert units(path, encoding="gbk")[0, ::20].tolist() == ["砂岩", "灰岩", "页岩"]


def test_the_recipe_can_say_whether_polygons_are_a_whole_map(tmp_path):
    for right, complete, between in ((25, False, "(outside)"), (45, True, "gap")):
        path = write_vector(tmp_path / "a.gpkg", [box(0, 0, 40, 20), box(0, right, 40, 50)], unit=["a", "b"])
        assert units(path, field="unit", complete=complete)[0, 22] == between
        assert units(path, field="unit")[0, 22] != between


def test_a_column_that_would_merge_units_is_used_only_when_asked_for(tmp_path):
    path = tabled_raster(tmp_path, "dbf", LEGEND | {"Rock": ["", "see report", ""]})
    assert units(path)[0, ::20].tolist() == ["1", "2", "3"]


def test_an_attribute_table_counts_as_an_input_and_merged_names_are_noted(tmp_path):
    path = tabled_raster(tmp_path, "dbf", LEGEND | {"Rock": ["Tuff", "TUFF", "till"]})
    layer = open_categories("geology", CategoriesSpec(kind="categories", path=path), GRID)
    layer.prepare(Workers())
    assert f"{path}.vat.dbf" in layer.files and "are taken as one" in layer.notes[0]


def test_a_field_needs_an_attribute_table(tmp_path):
    with pytest.raises(InputError, match="no attribute table"):
        units(write_raster(tmp_path / "a.tif", VALUES // 50), field="unit")


def test_measurements_are_not_taken_for_units(tmp_path):
    with pytest.raises(InputError, match='use kind = "surface"'):
        units(write_raster(tmp_path / "a.tif", VALUES / 7))


def test_9999_is_a_code_unless_it_is_the_only_sign_of_nodata(tmp_path):
    codes = np.where(np.indices(GRID.shape)[1] < 9, 9999, VALUES // 50).astype("int16")
    assert units(write_raster(tmp_path / "a.tif", codes, nodata=-1))[0, 0] == "9999"
    path = write_raster(tmp_path / "b.tif", codes)
    assert (units(path)[0, 0], units(path, nodata=[])[0, 0]) == ("gap", "9999")
