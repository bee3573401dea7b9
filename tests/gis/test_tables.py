import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from prospect.errors import InputError
from prospect.gis.numerals import coordinates
from prospect.gis.tables import assays, numbers, read_table
from prospect.gis.vectors import read_native
from prospect.notes import noting

CLEAN = "name,lon,lat,tonnes\nÉloise,140.5125,-20.25,1500.5\nOsborne,140.75,-22.125,12000\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
DIALECTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + SEMICOLONS,
    "grouped with points": SEMICOLONS.replace("1500", "1.500").replace("12000", "12.000"),
    "grouped with spaces": SEMICOLONS.replace("1500", "1\u00a0500").replace("12000", "12 000"),
    "grouped with commas": CLEAN.replace("1500.5", '"1,500.5"').replace("12000", '"12,000"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "titles": "Sites, easting, northing\nCloncurry,,,\n,,,\n\n"
    + CLEAN.replace("\nO", "\n,,,\n\nO")
    + ",,,\n# end\n",
    "headers": CLEAN.replace("name,lon,lat,tonnes", " NAME ,Longitude (WGS84),Latitude (WGS84),Tonnes"),
    "repeated header": CLEAN.replace("\nO", "\nname,lon,lat,tonnes\nO"),
    "angles": CLEAN.replace("140.5125,-20.25", "140°30′45″E,20°15'S").replace("-22.125", "-22 07 30"),
    "decomposed accent": CLEAN.replace("É", "E\u0301").replace("140.75", "１４０．７５"),
}


def saved(folder, text, encoding="utf-8"):
    (folder / "a.csv").write_bytes(text.encode(encoding))
    return str(folder / "a.csv")


def assert_is_clean(path, **keys):
    frame = read_native(path, crs="EPSG:4326", columns=["name", "tonnes"], **keys)
    assert frame["name"].tolist() == ["Éloise", "Osborne"]
    assert_allclose(frame.get_coordinates(), [[140.5125, -20.25], [140.75, -22.125]])
    assert numbers(frame["tonnes"], path).tolist() == [1500.5, 12000]
    assert frame.attrs["unplaced"] == []
    return frame


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_reads_as_the_clean_table(tmp_path, name):
    assert_is_clean(saved(tmp_path, DIALECTS[name]))


def test_a_workbook_with_titles_notes_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Sites")
    rows = [[], ["Deposits"], ["name", "lon", "lat", "tonnes"], ["Éloise", 140.5125, "-20,25", "1500,5"], []]
    for row in [*rows, ["Osborne", 140.75, -22.125, 12000]]:
        sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    assert assert_is_clean(str(tmp_path / "a.xlsx")).index.tolist() == [4, 6]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"`layer`.*Sites, Sites Copy"):
        read_table(str(tmp_path / "a.xlsx"))
    assert_is_clean(str(tmp_path / "a.xlsx"), layer="sites")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_key(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding)
    with pytest.raises(InputError, match="encoding"):
        read_table(path)
    assert_is_clean(path, encoding=encoding)


def test_rows_without_coordinates_are_listed_by_their_spreadsheet_row(tmp_path):
    frame = read_native(
        saved(tmp_path, "Title\nx,y,n\n1,2,a\n\n,3,b\n0,0,c\nn/a,4,d\n5,6,e"), crs="EPSG:4326"
    )
    assert (frame.index.tolist(), frame.attrs["unplaced"]) == ([3, 8], [5, 6, 7])


def test_the_crs_chooses_between_two_pairs_of_coordinates(tmp_path):
    path = saved(tmp_path, "Long,Lat,MGA_East,MGA_North,strike_e\n117,-22,500000,7500000,1")
    assert read_native(path, crs="EPSG:4283").geometry[2].x == 117
    assert read_native(path, crs="EPSG:28350").geometry[2].x == 500_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n1,2", "`x` and `y`"),
        ("x_old,y_old,x_new,y_new\n1,2,3,4", "several pairs"),
        ("x,y,x\n1,2,3", "2 columns named 'x'"),
        ("x,y\n1.5,2\n140,5,-20,5", "row 3 has 4 cells"),
        ("id x y cu\n1 2 3 4\n5 6 7", "row 3 has 3 cells"),
        ("x,y\n1,2\nabout 3,4", "column 'x', row 3, holds 'about 3'"),
        ("x\ty\n140,125\t20", "decimals or thousands"),
        ('x,y,note\n1,2,"core\n3,4,b\n', "unclosed quote"),
        ('x,y,note\n1,2,"core\n3,4,b\n5,6,"b"\n7,8,c\n', "unclosed quote"),
        ("x,y\n20 75 00,3", "not a coordinate"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_native(saved(tmp_path, text), crs="EPSG:4326")


def test_codes_that_differ_only_as_text_stay_distinct(tmp_path):
    assert read_table(saved(tmp_path, "x,y,unit\n1,1,1.1\n2,2,1.10"))["unit"].tolist() == ["1.1", "1.10"]


def test_assays_are_censored_not_negative(tmp_path):
    cells = ["12,5", "<0,5", "< 2", "-0,5", "BDL", "n.d.", "", "NS", "-9999", ">10000", "0"]
    column = read_table(saved(tmp_path, "x;y;cu\n" + "".join(f"1;2;{cell}\n" for cell in cells)))["cu"]
    values, below = assays(column, "a.csv")
    assert_array_equal(values, [12.5, 0.5, 2, 0.5, *[np.nan] * 5, 10000, 0])
    assert below.tolist() == [False, *[True] * 5, *[False] * 5]
    with pytest.raises(InputError, match=r"row 3, holds '<0\.5'"):
        numbers(column, "a.csv")
    with pytest.raises(InputError, match="holds 'lost'"):
        assays(pd.Series(["1", "lost"]), "a.csv")


@given(
    st.integers(0, 179),
    st.integers(0, 59),
    st.integers(0, 599),
    st.sampled_from(
        [
            ("{}°{}'{}\"E", 1),
            ("-{} {} {}", -1),
            ("W {}:{}:{}", -1),
            ("{}d{}m{}s", 1),
            ("{}d{}m{}sS", -1),
            ("{}度{}分{}秒", 1),
        ]
    ),
)
def test_angles(degrees, minutes, tenths, style):
    text = style[0].format(degrees, minutes, tenths / 10)
    expected = style[1] * (degrees + minutes / 60 + tenths / 36000)
    assert coordinates(pd.Series([text]), "a.csv")[0] == pytest.approx(expected)


def test_merged_cells_count_in_each_of_their_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Metal", "Place"],
        [None, "lon", "lat"],
        ["Cu", 140, -20],
        [None, 141, -21],
        ["Au", 142, -22],
    ]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:C1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert read_native(tmp_path / "a.xlsx", crs="EPSG:4326", where="metal == 'Cu'").geometry.x.tolist() == [
        140,
        141,
    ]


def test_geometries_written_as_text_are_read(tmp_path):
    long = shapely.Point(0, 0).buffer(1, 5000)
    text = f'WKT,x,y\n"{long.wkt}",0,0\n,,1\n"LINESTRING Z (0 0 5, 3 4 5)",1,2\n'
    frame = read_native(saved(tmp_path, text), crs="EPSG:32750")
    assert shapely.length(frame.geometry.to_numpy()) == pytest.approx([2 * np.pi, 5])
    leased = 'x,y,lease\n3,4,"POLYGON ((0 0, 9 0, 9 9, 0 0))"\n'
    assert read_native(saved(tmp_path, leased), crs="EPSG:32750").geometry[2] == shapely.Point(3, 4)
    assert read_native(saved(tmp_path, "geom,id\nPOINT (3 4),1\n"), crs="EPSG:32750").geometry[2].y == 4
    with pytest.raises(InputError, match="row 4, is not a geometry"):
        read_native(saved(tmp_path, text.replace("4 5)", "4")), crs="EPSG:32750")


def test_northings_saved_as_displayed_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"'Northing' was saved rounded, as in 7\.49E\+06"):
        read_table(saved(tmp_path, "Easting,Northing\n512345,7.49E+06\n523456,7.5E+06\n"))
    assert read_table(saved(tmp_path, "x,y\n5.12345E+05,7.491234E+06\n")).y[2] == 7_491_234


@pytest.mark.parametrize("crs", ["EPSG:28350", "EPSG:32750", "+proj=utm +zone=50 +south"])
def test_rows_of_another_zone_are_refused(tmp_path, crs):
    path = saved(tmp_path, "x,y,MGA_Zone\n512345,7491234,50K\n523456,7495678,MGA94_51\n523456,7495678,0\n")
    with pytest.raises(InputError, match="row 3 in zone 51, but `crs` is zone 50"):
        read_native(path, crs=crs)
    assert len(read_native(path, crs=crs, where="MGA_Zone == '50K'")) == 1
    assert len(read_native(saved(tmp_path, "x,y,zone\n512345,7491234,1\n523456,7495678,2\n"), crs=crs)) == 2


def test_laboratory_codes_are_not_detection_limits():
    values, below = assays(pd.Series(["-5555", "-99", "-1e32", "-9999.99", "-22", "55"], name="Cu"), "a.csv")
    assert_array_equal(values, [np.nan] * 4 + [22, 55])
    assert below.tolist() == [False] * 4 + [True, False]


def test_a_mistyped_value_in_a_filter_is_pointed_out(tmp_path):
    with noting([]) as notes:
        assert len(read_native(saved(tmp_path, CLEAN), crs="EPSG:4326", where="name != 'Osbourne'")) == 2
    assert "no row has that in 'name'. Did you mean 'Osborne'?" in notes[0]
