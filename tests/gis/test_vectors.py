import codecs
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Transformer
from shapely import LineString, MultiLineString, Point, Polygon, box

from prospect.errors import InputError
from prospect.gis.grid import Grid
from prospect.gis.vector_file import companion_files
from prospect.gis.vectors import is_raster, read_features, read_native, require_overlap
from tests.gis.making import GRID, UTM, write_raster, write_vector

UNITS = [box(500_100, 7_497_000, 501_000, 7_499_000), box(502_000, 7_497_000, 504_000, 7_499_500)]
NAMES = ["花岗岩", "玄武岩"]
FIJI = Grid(CRS(32760), Affine(100, 0, 790_000, 0, -100, 8_130_000), 600, 600)
FIJI_DEGREES = Grid(CRS(4326), Affine(0.001, 0, 179.7, 0, -0.001, -16.9), 600, 600)


def moved(shapes, source, target):
    return shapely.transform(
        shapes, Transformer.from_crs(source, target, always_xy=True).transform, interleaved=False
    )


def assert_is_units(frame):
    assert shapely.hausdorff_distance(frame.geometry.to_numpy(), UNITS).max() < 0.2
    assert (frame["unit"].tolist(), frame.index.tolist(), frame.crs) == (NAMES, [1, 2], UTM)


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("地质 é [1].shp", 4326),
        ("a.gpkg", 32751),
        ("a.geojson", 3857),
        ("a.gdb", 32750),
        ("a.gml", 4326),
        ("a.gpkg", 4979),
    ],
)
def test_any_format_and_crs_gives_the_same_features(tmp_path, name, crs):
    options = {"driver": "OpenFileGDB"} if name.endswith("gdb") else {}
    path = write_vector(
        tmp_path / name, shapely.force_3d(moved(UNITS, UTM, crs), 9), crs, options, UNIT=NAMES
    )
    frame = read_features(path, GRID, columns=["unit"])
    assert_is_units(frame)
    assert not frame.has_z.any()
    assert not is_raster(path)


@pytest.mark.parametrize("folder", ["", "download/data/"])
def test_a_zipped_shapefile(tmp_path, folder):
    files = companion_files(write_vector(tmp_path / "a.shp", UNITS, unit=NAMES))
    assert {Path(file).suffix for file in files} == {".shp", ".shx", ".dbf", ".prj", ".cpg"}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.shp", "")
        for file in files:
            archive.write(file, folder + Path(file).name)
    assert_is_units(read_features(str(tmp_path / "a.zip"), GRID, columns=["unit"]))
    assert not is_raster(str(tmp_path / "a.zip"))


def test_containers_of_rasters_are_rasters(tmp_path):
    assert is_raster(write_raster(tmp_path / "a.gpkg", driver="GPKG"))
    assert is_raster(write_raster(tmp_path / "a.dat", driver="ENVI"))


def test_untidy_geometry(tmp_path):
    bow_tie = Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    spiked = Polygon([(0, 0), (1, 0), (5, 0), (1, 0), (1, 1), (0, 1)])
    parts = MultiLineString([[(0, 0), (1, 0)], [(3, 0), (5, 0)]])
    frame = read_native(
        write_vector(tmp_path / "a.gpkg", [bow_tie, None, spiked, Polygon(), parts, Point(1, 1)])
    )
    assert frame.area.to_dict() == {1: 2, 3: 1, 5: 0, 6: 0}
    assert frame.geom_type.tolist() == ["MultiPolygon", "Polygon", "MultiLineString", "Point"]
    assert frame.attrs["unplaced"] == [2, 4]


def test_several_layers_need_the_key(tmp_path):
    write_vector(tmp_path / "a.gpkg", UNITS[:1], options={"layer": "faults"})
    path = write_vector(tmp_path / "a.gpkg", UNITS, options={"layer": "Geology"}, unit=NAMES)
    with pytest.raises(InputError, match=r"`layer`.*faults, Geology"):
        read_native(path)
    assert_is_units(read_features(path, GRID, layer="geology", columns=["unit"]))
    with pytest.raises(InputError, match=r"no column 'units'\. Did you mean 'unit'"):
        read_native(path, layer="geology", columns=["units"])


@pytest.mark.parametrize(("encoding", "names"), [("gbk", NAMES), ("latin-1", ["Grès", "Grés"])])
def test_a_shapefile_without_its_code_page(tmp_path, encoding, names):
    path = write_vector(
        tmp_path / "a.shp", UNITS, options={"encoding": codecs.lookup(encoding).name}, unit=names
    )
    (tmp_path / "a.cpg").unlink()
    assert read_native(path, columns=["unit"])["unit"].nunique() == 2
    assert read_native(path, columns=["unit"], encoding=encoding)["unit"].tolist() == names


def test_names_that_look_the_same_are_one_unit(tmp_path):
    path = write_vector(tmp_path / "a.gpkg", UNITS, unit=["Grès fin", "Gre\u0300s\u00a0fin "])
    assert set(read_native(path, columns=None)["unit"]) == {"Grès fin"}


@pytest.mark.parametrize("ending", [".shp", ".dbf", ".shx"])
def test_a_shapefile_cut_short_is_never_read_in_part(tmp_path, ending):
    path = write_vector(tmp_path / "a.shp", UNITS * 20, n=range(40))
    part = Path(path).with_suffix(ending)
    part.write_bytes(part.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged or incomplete"):
        read_native(path)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_no_crs_needs_the_key(tmp_path, name):
    path = write_vector(tmp_path / name, UNITS, None, unit=NAMES)
    with pytest.raises(InputError, match=rf"{name} has no CRS.*`crs`"):
        read_native(path)
    assert_is_units(read_features(path, GRID, crs=UTM.srs, columns=["unit"]))


def test_geojson_in_metres_takes_the_key(tmp_path):
    (tmp_path / "a.geojson").write_text(json.dumps(UNITS[0].__geo_interface__))
    assert read_features(str(tmp_path / "a.geojson"), GRID, crs=UTM.srs).geometry[1] == UNITS[0]


def test_a_long_edge_follows_its_parallel(tmp_path):
    path = write_vector(tmp_path / "a.gpkg", [LineString([(112, -22.62), (122, -22.62)])], 4326)
    assert read_features(path, GRID).geometry[1].distance(moved(Point(117.02, -22.62), 4326, UTM)) < 0.5


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_far_side_of_the_world_stays_there(tmp_path, crs):
    world, antipode, quarter = box(-179.9, -80, 179.8, 80), box(-70, 15, -55, 30), box(20, -5, 35, 5)
    shapes = [box(-180, -80, 180, 80), world.segmentize(5), antipode, quarter, box(117, -23, 118, -22)]
    frame = read_features(write_vector(tmp_path / "a.gpkg", moved(shapes, 4326, crs), crs), GRID)
    assert frame.attrs["distant"] == [3, 4]
    assert frame.contains(Point(GRID.centre)).all()
    assert np.isfinite(frame.total_bounds).all()


def test_a_polygon_around_the_pole_covers_arctic_ground(tmp_path):
    lapland = Grid(CRS(4326), Affine(0.01, 0, 20, 0, -0.01, 70), 100, 100)
    shapes = [box(-4e6, -4e6, 4e6, 4e6), box(-1e5, -1e5, 1e5, 1e5)]
    frame = read_features(write_vector(tmp_path / "a.gpkg", shapes, 3413), lapland)
    assert frame.index[frame.intersects(lapland.polygon())].tolist() == [1]
    assert frame.geometry[1].contains(lapland.polygon())


@pytest.mark.parametrize("grid", [FIJI, FIJI_DEGREES])
@pytest.mark.parametrize(
    ("line", "crs"),
    [
        (LineString([(179.9, -17), (-179.9, -17)]), 4326),
        (LineString([(179.9, -17), (180.1, -17)]), 4326),
        (MultiLineString([[(179.9, -17), (180, -17)], [(-180, -17), (-179.9, -17)]]), 4326),
        (moved(LineString([(179.9, -17), (-179.9, -17)]), 4326, 32701), 32701),
    ],
)
def test_a_line_across_the_antimeridian_keeps_its_length(tmp_path, grid, line, crs):
    frame = read_features(write_vector(tmp_path / "a.gpkg", [line], crs), grid)
    assert frame.within(grid.polygon()).all()
    assert shapely.length(grid.flatten(frame.geometry))[0] == pytest.approx(21_297, rel=2e-3)


@pytest.mark.parametrize(
    ("row", "crs", "cause"),
    [
        ("-22.62,117.02", 4326, "Longitude and latitude look swapped"),
        ("7498000,502000", 32750, "Easting and northing look swapped"),
        ("117.02,22.62", 4326, "minus sign"),
        ("117.02,-22.62", 32750, "look like degrees"),
        ("502000,7498000", 4326, "look like metres"),
        ("502000,7498000", 32751, "zone looks wrong.*EPSG:32750"),
    ],
)
def test_a_miss_is_explained(tmp_path, row, crs, cause):
    path = tmp_path / "a.csv"
    path.write_text(f"x,y\n{row}\n")
    with pytest.raises(
        InputError, match=rf"a\.csv.*covers x {row.split(',')[0]} to.*x 500000 to 505000.*{cause}"
    ):
        require_overlap(read_features(str(path), GRID, crs=f"EPSG:{crs}"), GRID, str(path))


def test_the_margin_is_in_metres(tmp_path):
    frame = read_features(write_vector(tmp_path / "a.gpkg", [Point(179.69, -17)], 4326), FIJI_DEGREES)
    require_overlap(frame, FIJI_DEGREES, "a", margin=1200)
    with pytest.raises(InputError, match="does not overlap"):
        require_overlap(frame, FIJI_DEGREES, "a", margin=900)


def test_a_real_filter_matches_the_published_subset(real_data):
    folder = real_data / "hamersley_fe"
    where = "TARGET_COM = 'iron ore' AND site_type_ <> 'Infrastructure'"
    sites, expected = (
        read_native(folder / "mindeps_clip.shp", where=where),
        read_native(folder / "iron_sites.geojson"),
    )
    assert sites.get_coordinates().to_numpy() == pytest.approx(
        expected.get_coordinates().to_numpy(), abs=0.01
    )


@pytest.mark.parametrize("name", ["new! data/a.shp", "a;b.gpkg", "a.gml"])
def test_any_name_is_read_and_nothing_is_left_beside_it(tmp_path, name):
    write_vector(tmp_path / f"plain{Path(name).suffix}", UNITS, unit=["a", "b"])
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for file in tmp_path.glob("plain.*"):
        file.unlink() if file.suffix == ".xsd" else file.rename((tmp_path / name).with_suffix(file.suffix))
    before = set(tmp_path.rglob("*"))
    assert read_native(tmp_path / name).area.tolist() == shapely.area(UNITS).tolist()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("kind", ["sqlite", "geojsonl", "mif", "gpkg", "fgb", "geojson"])
def test_a_file_that_has_lost_its_end_is_refused(tmp_path, kind):
    shapes = shapely.buffer(shapely.points(np.arange(300) / 100 + 117, -22), 0.001)
    options = {"driver": "SQLite"} if kind == "sqlite" else {}
    path = Path(write_vector(tmp_path / f"a.{kind}", shapes, 4326, options, unit=list(map(str, range(300)))))
    assert len(read_native(path)) == 300
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match=rf"a\.{kind} cannot be read"):
        read_native(path)
