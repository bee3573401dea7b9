import numpy as np
import pytest
import rasterio.shutil

from prospect.errors import InputError
from prospect.gis.cog import BandInfo, write_cog
from prospect.gis.grid import Grid, Window
from prospect.products.folder import output_folder
from tests.districts import read_map
from tests.gis.making import GRID

WIDE = Grid(GRID.crs, GRID.transform, 100, 1500)
VALUES = np.random.default_rng(0).integers(0, 300, (100, 200)).astype("float32")


@pytest.mark.parametrize("units", [0, 300])
def test_ground_that_no_piece_covers_is_nodata(tmp_path, units):
    band = BandInfo("test", classes={code: (str(code), (0, 0, 0)) for code in range(units)})
    write_cog(tmp_path / "a.tif", WIDE, band, [(Window(0, 0, 100, 200), VALUES)])
    expected = np.pad(VALUES, [(0, 0), (0, 1300)], constant_values=np.nan)
    np.testing.assert_array_equal(read_map(tmp_path / "a.tif"), expected)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize("kept", [-1, -4096, 100])
def test_a_file_that_a_full_disk_cut_short_unseen_is_not_published(tmp_path, monkeypatch, kept):
    def copy_in_part(source, target, copy=rasterio.shutil.copy, **options):
        copy(source, target, **options)
        target.write_bytes(target.read_bytes()[:kept])

    monkeypatch.setattr(rasterio.shutil, "copy", copy_in_part)
    with pytest.raises(InputError, match="is full"), output_folder(tmp_path) as folder:
        write_cog(folder.draft / "a.tif", WIDE, BandInfo("test"), [(Window(0, 0, 100, 200), VALUES)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("megabytes", [3.5, 4.5, 5.5, 6.5])
def test_a_disk_that_is_full_for_a_moment_leaves_no_blank_overviews(tmp_path, monkeypatch, megabytes):
    """Maps are written side by side, so one may free the space that another has just run out of."""
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def copy_with_room(*files, copy=rasterio.shutil.copy, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        copy(*files, **options)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_with_room)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(megabytes * 2**20), usual[1]))
    try:
        with pytest.raises(InputError, match="is full"), output_folder(tmp_path) as folder:
            write_cog(
                folder.draft / "a.tif", WIDE, BandInfo("test"), [(WIDE.whole, np.ones(WIDE.shape, "f4"))]
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(tmp_path.iterdir())
