import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from prospect.errors import InputError, without_credentials
from prospect.gis.grid import Grid, Window
from prospect.gis.rasters import open_raster
from prospect.gis.vectors import is_raster, read_native
from tests.gis.making import GRID, VALUES, write_raster, write_vector
from tests.gis.serving import served

LARGE = Grid(GRID.crs, GRID.transform, 1024, 1024)
CELLS = np.random.default_rng(0).random(LARGE.shape, "float32")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    (web := root / "web").mkdir()
    write_raster(web / "a.tif", CELLS, LARGE, tiled=True, blockxsize=128, blockysize=128)
    for name in ("a.gpkg", "a.shp"):
        write_vector(web / name, [GRID.polygon()], unit=["granite"])
    shutil.make_archive(root / "a", "zip", web, "a.gpkg")
    (web / "a.csv").write_text("x;y;unit\n1,5;2;granite\n")
    (web / "cut.tif").write_bytes((web / "a.tif").read_bytes()[:100_000])
    for name in ("bad.tif", "bad.gpkg", "bad.xlsx"):
        (web / name).write_bytes(b"II*\0 and nothing more")
    shutil.copytree(web, root / "bucket")
    with served(root) as host, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "AWS_S3_ENDPOINT": host,
            "AWS_HTTPS": "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "CPL_AWS_AUTODETECT_EC2": "NO",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        yield root, host


PLACES = ["http://{host}/web/{name}", "http://ann:SECRET@{host}/web/{name}?sig=SECRET", "s3://bucket/{name}"]


@pytest.mark.parametrize("place", PLACES)
def test_a_window_of_a_raster_costs_only_its_tiles(site, place):
    root, host = site
    (root / "sent.log").write_text("")
    path, window = place.format(host=host, name="a.tif"), Window(500, 300, 60, 70)
    assert is_raster(path)
    assert_array_equal(open_raster(path).read(LARGE, window)[0], CELLS[window.within(LARGE.whole)])
    assert 0 < sum(map(int, (root / "sent.log").read_text().split()[1::2])) < CELLS.nbytes / 8


@pytest.mark.parametrize(
    ("place", "name"),
    [*((place, "a.gpkg") for place in PLACES), *((place, "a.shp") for place in PLACES[::2])],
)
def test_vectors(site, place, name):
    path = place.format(host=site[1], name=name)
    frame = read_native(path, columns=["unit"])
    assert not is_raster(path)
    assert (frame["unit"][1], frame.area[1], frame.crs) == ("granite", 2e7, GRID.crs)


def test_a_zip_and_a_table(site):
    assert read_native(f"http://{site[1]}/a.zip").area[1] == 2e7
    assert read_native(PLACES[1].format(host=site[1], name="a.csv"), crs="EPSG:4326").geometry[2].x == 1.5


@pytest.mark.parametrize(
    "name", ["cut.tif", "bad.tif", "no.tif", "bad.gpkg", "no.gpkg", "bad.xlsx", "no.csv", "a.csv"]
)
def test_messages_name_the_file_but_not_the_credentials(site, name, capfd):
    path = PLACES[1].format(host=site[1], name=name)
    with pytest.raises(InputError, match=name) as raised:
        open_raster(path).read(LARGE, LARGE.whole) if is_raster(path) else read_native(path)
    assert "SECRET" not in f"{raised.value} {capfd.readouterr()}"


def test_a_file_that_changed_on_the_server_is_read_anew(tmp_path):
    with served(tmp_path) as host:
        for factor in (1, 2):
            write_raster(tmp_path / "a.tif", VALUES * factor)
            write_vector(tmp_path / "a.geojson", [GRID.polygon()], size=[factor])
            assert (open_raster(f"http://{host}/a.tif").read(GRID, GRID.whole) == VALUES * factor).all()
            assert read_native(f"http://{host}/a.geojson", columns=["size"])["size"][1] == factor


def test_a_signed_zip_opens_and_formats_that_hide_a_lost_end_do_not(tmp_path):
    write_vector(tmp_path / "a.gpkg", [GRID.polygon()])
    shutil.make_archive(tmp_path / "a", "zip", tmp_path, "a.gpkg")
    write_raster(tmp_path / "a.asc", driver="AAIGrid")
    with served(tmp_path) as host:
        assert read_native(f"http://{host}/a.zip?sig=1").area[1] == 2e7
        with pytest.raises(InputError, match="Download it"):
            open_raster(f"http://{host}/a.asc")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("/work/http:/me:SECRET@host/a.toml?sig=SECRET is gone", "/work/http:/host/a.toml is gone"),
        ("path = ['https://host/a.tif?sig=SECRET', 'b.tif']", "path = ['https://host/a.tif', 'b.tif']"),
        ('path = "https://host/a.tif?by=O\'Neil &sig=SECRET"', 'path = "https://host/a.tif"'),
        ("a.tif?sig=SECRET, band 1: IReadBlock failed", "a.tif band 1: IReadBlock failed"),
        ("/vsicurl?url=SECRET PG:user=me password=SECRET", "/vsicurl PG:user=me password=..."),
        ("Did you mean 'a.tif'? See https://host/@me.", "Did you mean 'a.tif'? See https://host/@me."),
    ],
)
def test_secrets_are_cut_from_text_and_the_rest_stays(text, kept):
    assert without_credentials(text) == kept
